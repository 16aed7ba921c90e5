//! The tables and bit matrices of recursive rules on a device. The launches are those of `bits.cl`.

use std::sync::Arc;

use relation::fixpoint::{BitShape, Marked, Tables, Words};
use relation::plan::{Action, Plan};
use relation::{Batch, Demand, Task, Trie};
use tensor::Monitor;

use super::descriptor::MarkingDescriptor;
use super::launch::{DeviceBatch, Launcher};
use super::table::Table;
use super::{Joins, Run};
use crate::ElementType::U32;
use crate::backend::max_buffer_bytes;
use crate::backend::programs::{input, output, scalar};
use crate::device::{Buffer, Operand};
use crate::tuning::{
    BYTES_CLEARED_PER_ROW_ON_CPU, BYTES_CLEARED_PER_ROW_ON_GPU, EXTENDING_CHUNK_LEN,
    MARKING_CHUNK_LEN,
};
use crate::{DeviceKind, Error, Result};

const WORD_BYTES: usize = size_of::<u32>();

pub struct DeviceTables<'a> {
    pub joins: &'a Joins,
    pub launcher: Launcher,
    pub monitor: Monitor<'a>,
}

pub struct DeviceBits {
    shape: BitShape,
    seen: Buffer,
    /// The new bits of this round.
    pending: Buffer,
    /// The addresses of their words.
    list: Buffer,
    /// The length of that list.
    tally: Buffer,
    /// Describes the columns of a packed table.
    packed: Buffer,
}

impl DeviceBits {
    fn operands(&self, marking: &Buffer, has_seen: bool) -> [Operand; 6] {
        [
            input(marking),
            scalar(U32, u32::from(has_seen)),
            input(&self.seen),
            output(&self.pending),
            output(&self.list),
            output(&self.tally),
        ]
    }
}

fn clear(buffer: &Buffer) -> Result<()> {
    buffer.fill(U32.encode(0_u32.into())?)
}

/// Does `work`, and gives its error as the join engine's.
fn lifted<T>(work: impl FnOnce() -> Result<T>) -> relation::Result<T> {
    Ok(work().map_err(tensor::Error::from)?)
}

impl DeviceTables<'_> {
    fn batch_of(&self, table: Option<&Table>) -> Result<DeviceBatch> {
        let Some(table) = table else {
            return self.launcher.upload(&Batch::unit(1), 0..1);
        };
        Ok(DeviceBatch {
            len: table.len,
            columns: Arc::clone(&table.ids),
            start: 0,
            weights: self.launcher.filled(table.len, 1)?,
        })
    }

    /// Calls `work` with a run of the plan, for an input of `width` columns.
    fn with_run<T>(
        &self,
        plan: &Plan,
        width: usize,
        work: impl FnOnce(Run<'_>) -> Result<T>,
    ) -> Result<T> {
        let task = Task {
            plan,
            input: &Batch {
                columns: vec![Vec::new(); width],
                weights: Vec::new(),
            },
            demand: Demand::Groups,
            counters: &plan.counters(),
            monitor: self.monitor,
        };
        work(self.joins.prepare(&task)?)
    }

    /// The rows that a run gives. Repeats are dropped each time that the rows have doubled.
    fn gather(&self, run: &Run<'_>, input: Option<&Table>) -> Result<Vec<Table>> {
        let launcher = &self.launcher;
        let mut capacity = run.piece_len as usize * EXTENDING_CHUNK_LEN;
        let mut parts: Vec<Table> = Vec::new();
        run.run_from(0, &self.batch_of(input)?, &mut |batch| {
            parts.extend(launcher.project(batch, &run.plan.output)?);
            let len: usize = parts.iter().map(|part| part.len).sum();
            if len > capacity {
                self.check_room(len, 4 * (run.plan.output.len() + 4))?;
                let (distinct, _) = launcher.group(launcher.concat(std::mem::take(&mut parts))?)?;
                capacity = capacity.max(2 * distinct.len);
                parts.push(distinct);
            }
            Ok(true)
        })?;
        Ok(parts.into_iter().map(Table::without_weights).collect())
    }

    /// Refuses rows of so many words that the budget cannot hold, or the kernels cannot count.
    fn check_room(&self, rows: usize, words: usize) -> Result<()> {
        let device = self.launcher.device;
        if rows > i32::MAX as usize {
            return Err(Error::Unsupported {
                place: device.info().name.clone(),
                program: "a rule".into(),
                cause: "a round has too many rows",
            });
        }
        device.check_budget(rows * words * WORD_BYTES)
    }

    fn mark_rows(&self, batch: &DeviceBatch, matrix: [Operand; 6]) -> Result<()> {
        let mut operands = Vec::from(matrix);
        operands.extend([
            scalar(U32, batch.len),
            input(&batch.columns),
            input(&batch.weights),
        ]);
        self.launcher.run("mark_rows", batch.len, operands)
    }

    fn mark_matches(&self, mut run: Run<'_>, table: &Table, bits: &DeviceBits) -> Result<()> {
        let launcher = &self.launcher;
        let mut columns = run.plan.output.clone();
        let mut last = None;
        if let Some(Action::Extend { carried }) = run.plan.steps.last().map(|step| &step.action) {
            for column in &mut columns {
                *column = *carried
                    .get(*column)
                    .unwrap_or(&MarkingDescriptor::CANDIDATE);
            }
            last = run.steps.pop();
        }
        let marking = launcher.describe(MarkingDescriptor::new(&bits.shape, &columns))?;

        run.run_from(0, &self.batch_of(Some(table))?, &mut |batch| {
            let Some(step) = &last else {
                self.mark_rows(batch, bits.operands(&marking, true))?;
                return Ok(true);
            };
            let chunks = launcher.chunks(step, batch, MARKING_CHUNK_LEN)?;
            for piece in run.pieces(&chunks) {
                let piece = piece?;
                if piece.start > 0 {
                    // Little may be queued, since an interrupt does not take it back.
                    bits.tally.block.wait(launcher.device)?;
                }
                let mut operands = step.operands(batch);
                operands.extend(chunks.operands(&piece));
                operands.extend(bits.operands(&marking, true));
                launcher.run("mark_chunks", (piece.end - piece.start) as usize, operands)?;
            }
            Ok(true)
        })?;
        Ok(())
    }

    fn take_words(&self, bits: &DeviceBits) -> Result<Option<Marked<Table>>> {
        let launcher = &self.launcher;
        let len = bits.tally.element::<u32>(0)? as usize;
        if len == 0 {
            return Ok(None);
        }
        clear(&bits.tally)?;
        let width = bits.shape.key_lens.len() + 2;
        self.check_room(len, width + 4)?;
        let words = launcher.table(len, width, false)?;
        let counts = launcher.counts(len)?;
        let operands = vec![
            input(&bits.packed),
            output(&bits.seen),
            output(&bits.pending),
            input(&bits.list),
            scalar(U32, len),
            output(&words.ids),
            output(&counts),
        ];
        launcher.run("take_words", len, operands)?;
        let count = launcher.total(&counts, len)?;
        Ok(Some(Marked { words, count }))
    }

    fn unpack_words(&self, packed: &Table, shape: &BitShape) -> Result<Table> {
        let launcher = &self.launcher;
        let key_count = shape.key_lens.len();
        let offsets = launcher.counts(packed.len + 1)?;
        let operands = vec![
            scalar(U32, packed.len),
            scalar(U32, key_count),
            input(&packed.ids),
            output(&offsets),
        ];
        launcher.run("count_bits", packed.len, operands)?;
        let len = launcher.scan(&offsets, packed.len)? as usize;

        self.check_room(len, key_count + 5)?;
        let plain = launcher.table(len, key_count + 1, false)?;
        let operands = vec![
            scalar(U32, packed.len),
            scalar(U32, key_count),
            scalar(U32, shape.packed),
            input(&packed.ids),
            input(&offsets),
            scalar(U32, len),
            output(&plain.ids),
        ];
        launcher.run("unpack_words", packed.len, operands)?;
        Ok(plain)
    }
}

impl Tables for DeviceTables<'_> {
    type Table = Table;
    type Bits = DeviceBits;

    const IS_HOST: bool = false;

    fn bytes_cleared_per_row(&self) -> usize {
        match self.launcher.device.info().kind {
            DeviceKind::Cpu => BYTES_CLEARED_PER_ROW_ON_CPU,
            _ => BYTES_CLEARED_PER_ROW_ON_GPU,
        }
    }

    /// A matrix takes three buffers, and half of the budget is left for tables.
    fn has_room_for(&self, shapes: &[BitShape]) -> bool {
        let device = self.launcher.device;
        let mut sizes = shapes.iter().map(|shape| shape.word_count() * WORD_BYTES);
        6 * sizes.clone().sum::<usize>() <= device.budget()
            && sizes.all(|bytes| bytes <= max_buffer_bytes(device))
    }

    fn len(table: &Table) -> usize {
        table.len
    }

    fn upload(&self, columns: &[Vec<u32>]) -> relation::Result<Table> {
        lifted(|| {
            let len = columns[0].len();
            self.check_room(len, columns.len())?;
            let table = self.launcher.table(len, columns.len(), false)?;
            for (column, ids) in columns.iter().enumerate() {
                table
                    .ids
                    .upload(column * len * WORD_BYTES, bytemuck::cast_slice(ids))?;
            }
            Ok(table)
        })
    }

    fn download(&self, table: Table) -> relation::Result<Vec<Vec<u32>>> {
        lifted(|| table.download_columns())
    }

    fn concat(&self, parts: Vec<Table>) -> relation::Result<Table> {
        lifted(|| {
            self.check_room(parts.iter().map(|part| part.len).sum(), 2 * parts[0].width)?;
            self.launcher.concat(parts)
        })
    }

    fn index(&self, table: &Table, order: &[usize]) -> relation::Result<Trie> {
        Trie::check_size(table.len, order.len())?;
        lifted(|| self.launcher.index(table, order))
    }

    fn join(&self, plan: &Plan, input: Option<&Table>) -> relation::Result<Vec<Table>> {
        let width = input.map_or(0, |table| table.width);
        lifted(|| self.with_run(plan, width, |run| self.gather(&run, input)))
    }

    fn bits(&self, shape: &BitShape) -> relation::Result<DeviceBits> {
        let device = self.launcher.device;
        let bytes = shape.word_count() * WORD_BYTES;
        let columns = Vec::from_iter(0..shape.key_lens.len() + 2);
        lifted(|| {
            let bits = DeviceBits {
                shape: shape.clone(),
                seen: Buffer::new(device, bytes)?,
                pending: Buffer::new(device, bytes)?,
                list: Buffer::new(device, bytes)?,
                tally: Buffer::new(device, WORD_BYTES)?,
                packed: self
                    .launcher
                    .describe(MarkingDescriptor::new(shape, &columns))?,
            };
            for buffer in [&bits.seen, &bits.pending, &bits.tally] {
                clear(buffer)?;
            }
            Ok(bits)
        })
    }

    fn mark(&self, plan: &Plan, input: &Table, bits: &mut DeviceBits) -> relation::Result<()> {
        lifted(|| self.with_run(plan, input.width, |run| self.mark_matches(run, input, bits)))
    }

    fn take_marked(&self, bits: &mut DeviceBits) -> relation::Result<Option<Marked<Table>>> {
        lifted(|| self.take_words(bits))
    }

    fn unpack(&self, packed: &Table, shape: &BitShape) -> relation::Result<Table> {
        lifted(|| self.unpack_words(packed, shape))
    }

    fn coalesce(&self, packed: Table, bits: &mut DeviceBits) -> relation::Result<Table> {
        lifted(|| {
            self.mark_rows(
                &self.batch_of(Some(&packed))?,
                bits.operands(&bits.packed, false),
            )?;
            let marked = self.take_words(bits)?;
            Ok(marked.expect("a table has a row").words)
        })
    }

    fn words(&self, bits: DeviceBits) -> Words {
        let seen = bits.seen;
        Words::on_device(move || {
            relation::MemoryBudget::default().check(seen.size)?;
            let mut words = vec![0; seen.size / WORD_BYTES];
            lifted(|| seen.download_into(0, bytemuck::cast_slice_mut(&mut words)))?;
            Ok(words)
        })
    }
}
