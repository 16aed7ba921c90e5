//! The launches of `kernels/relation`: each operation of a step on a batch that lies on the device.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use relation::plan::Step;
use relation::{Batch, Trie};

use super::descriptor::{MAX_LOOKUPS, StepDescriptor};
use crate::ElementType::{U32, U64};
use crate::array::uploaded_buffer;
use crate::backend::programs::{GeneratedProgram, input, output, scalar};
use crate::device::{Buffer, Operand};
use crate::tuning::{GROUP_SIZE, GROUPS_IN_ONE_WAVE};
use crate::{Device, Error, Result};

/// Rows on a device.
pub struct DeviceBatch {
    pub len: usize,
    /// The columns, one after another, from the word `start` on.
    pub columns: Arc<Buffer>,
    pub start: usize,
    pub weights: Buffer,
}

/// A step with its buffers.
pub struct BoundStep {
    descriptor: Buffer,
    lookups: Vec<Arc<Buffer>>,
    factors: Vec<Arc<Buffer>>,
    messages: Vec<Option<Arc<Buffer>>>,
}

/// The chunks of a batch's candidates.
pub struct Chunks {
    /// Each row's first chunk, and then their number.
    starts: Buffer,
    len: usize,
    pub count: u64,
}

#[derive(Clone)]
pub struct Launcher {
    pub device: Device,
    pub program: Arc<GeneratedProgram>,
}

impl BoundStep {
    /// The first arguments of each kernel that takes a step.
    pub fn operands(&self, batch: &DeviceBatch) -> Vec<Operand> {
        let or_null =
            |buffer: Option<&Arc<Buffer>>| buffer.map_or(Operand::Null, |buffer| input(buffer));
        let mut operands = Vec::with_capacity(32);
        for index in 0..MAX_LOOKUPS {
            operands.push(or_null(self.lookups.get(index)));
            operands.push(or_null(self.factors.get(index)));
            operands.push(or_null(self.messages.get(index).and_then(Option::as_ref)));
        }
        operands.extend([
            input(&self.descriptor),
            input(&batch.columns),
            scalar(U64, batch.start),
            scalar(U32, batch.len),
        ]);
        operands
    }
}

impl Chunks {
    pub fn operands(&self, piece: &Range<u64>) -> [Operand; 4] {
        [
            input(&self.starts),
            scalar(U32, self.len),
            scalar(U64, piece.start),
            scalar(U32, piece.end - piece.start),
        ]
    }
}

impl Launcher {
    /// `messages` are those that have been computed so far.
    pub fn bind(&self, step: &Step, messages: &[Arc<Buffer>]) -> Result<BoundStep> {
        let mut bound = BoundStep {
            descriptor: self.describe(StepDescriptor::new(step))?,
            lookups: Vec::new(),
            factors: Vec::new(),
            messages: Vec::new(),
        };
        for lookup in step.lookups() {
            bound.lookups.push(self.buffer_of(&lookup.trie)?);
        }
        for factor in &step.factors {
            bound.factors.push(self.buffer_of(&factor.trie)?);
            bound
                .messages
                .push(factor.message.map(|index| Arc::clone(&messages[index])));
        }
        Ok(bound)
    }

    /// Uploads a descriptor. There is none for what the kernels have no room for.
    pub fn describe(&self, descriptor: Option<impl Pod>) -> Result<Buffer> {
        let Some(words) = descriptor else {
            return Err(Error::Unsupported {
                place: self.device.info().name.clone(),
                program: "a join".into(),
                cause: "a step has too many clauses or columns",
            });
        };
        let buffer = Buffer::new(self.device, size_of_val(&words))?;
        buffer.upload(0, bytemuck::bytes_of(&words))?;
        Ok(buffer)
    }

    /// A trie is uploaded once, and stays until the device needs the room.
    pub fn buffer_of(&self, trie: &Trie) -> Result<Arc<Buffer>> {
        match trie.device_words().cloned().map(Arc::downcast) {
            Some(Ok(buffer)) => Ok(buffer),
            _ => uploaded_buffer(trie.words(), self.device),
        }
    }

    /// Uploads one row or more of a batch.
    pub fn upload(&self, batch: &Batch, rows: Range<usize>) -> Result<DeviceBatch> {
        let column_bytes = rows.len() * size_of::<u32>();
        let columns = Buffer::new(self.device, batch.columns.len().max(1) * column_bytes)?;
        for (column, ids) in batch.columns.iter().enumerate() {
            columns.upload(
                column * column_bytes,
                bytemuck::cast_slice(&ids[rows.clone()]),
            )?;
        }
        let weights = self.counts(rows.len())?;
        weights.upload(0, bytemuck::cast_slice(&batch.weights[rows.clone()]))?;
        Ok(DeviceBatch {
            len: rows.len(),
            columns: Arc::new(columns),
            start: 0,
            weights,
        })
    }

    /// Room for so many counts or weights.
    pub fn counts(&self, len: usize) -> Result<Buffer> {
        Buffer::new(self.device, len * size_of::<u64>())
    }

    pub fn filled(&self, len: usize, count: u64) -> Result<Buffer> {
        let buffer = self.counts(len)?;
        buffer.fill(U64.encode(count.into())?)?;
        Ok(buffer)
    }

    pub fn group_size(&self) -> usize {
        self.program.max_group_size.min(GROUP_SIZE)
    }

    pub fn run(&self, kernel: &str, items: usize, operands: Vec<Operand>) -> Result<()> {
        self.device.state.dispatcher.make_room()?;
        let groups = items.div_ceil(self.group_size()).max(1);
        self.program
            .launch(kernel, operands, groups, self.group_size())
    }

    /// The sum of each span of the first `len` counts, and the length of a span.
    fn sum_spans(&self, counts: &Buffer, len: usize) -> Result<(Buffer, usize)> {
        let span = len
            .div_ceil(GROUPS_IN_ONE_WAVE)
            .next_multiple_of(self.group_size());
        let groups = len.div_ceil(span);
        let totals = self.counts(groups)?;
        let operands = vec![
            input(counts),
            scalar(U64, len),
            scalar(U64, span),
            output(&totals),
        ];
        self.run("sum_spans", groups * self.group_size(), operands)?;
        Ok((totals, span))
    }

    /// The sum of the first `len` counts.
    pub fn total(&self, counts: &Buffer, len: usize) -> Result<u64> {
        let (totals, _) = self.sum_spans(counts, len)?;
        let totals = totals.download(U64)?.elements::<u64>();
        Ok(totals.iter().copied().fold(0, u64::saturating_add))
    }

    /// Like [`Self::start_scan`], but it waits for the last offset.
    pub fn scan(&self, counts: &Buffer, len: usize) -> Result<u64> {
        self.start_scan(counts, len)?;
        counts.element(len)
    }

    /// Turns `len` counts into `len + 1` offsets.
    pub fn start_scan(&self, counts: &Buffer, len: usize) -> Result<()> {
        let (totals, span) = self.sum_spans(counts, len)?;
        let operands = vec![
            output(counts),
            scalar(U64, len),
            scalar(U64, span),
            input(&totals),
        ];
        self.run(
            "scan_spans",
            len.div_ceil(span) * self.group_size(),
            operands,
        )
    }

    /// Cuts each row's candidates into chunks of `len`.
    pub fn chunks(&self, step: &BoundStep, batch: &DeviceBatch, len: usize) -> Result<Chunks> {
        let starts = self.counts(batch.len + 1)?;
        let mut operands = step.operands(batch);
        operands.extend([input(&batch.weights), scalar(U32, len), output(&starts)]);
        self.run("measure", batch.len, operands)?;
        let count = self.scan(&starts, batch.len)?;
        Ok(Chunks { starts, len, count })
    }

    /// Each row's count, for a step of one lookup and no factor.
    pub fn count_lists(&self, step: &BoundStep, batch: &DeviceBatch) -> Result<Buffer> {
        let counts = self.counts(batch.len)?;
        let mut operands = step.operands(batch);
        operands.push(output(&counts));
        self.run("count_lists", batch.len, operands)?;
        Ok(counts)
    }

    fn count_chunks(
        &self,
        step: &BoundStep,
        batch: &DeviceBatch,
        chunks: &Chunks,
        piece: &Range<u64>,
        is_weighted: bool,
    ) -> Result<Buffer> {
        let len = (piece.end - piece.start) as usize;
        let sums = self.counts(len + 1)?;
        let mut operands = step.operands(batch);
        operands.extend(chunks.operands(piece));
        operands.extend([scalar(U32, u32::from(is_weighted)), output(&sums)]);
        self.run("count_chunks", len, operands)?;
        Ok(sums)
    }

    /// Adds the weights of the matches in a piece of the chunks to their rows' `counts`.
    pub fn add_counts(
        &self,
        step: &BoundStep,
        batch: &DeviceBatch,
        chunks: &Chunks,
        piece: Range<u64>,
        counts: &Buffer,
    ) -> Result<()> {
        let sums = self.count_chunks(step, batch, chunks, &piece, true)?;
        let [starts, _, first, count] = chunks.operands(&piece);
        let operands = vec![
            scalar(U32, batch.len),
            starts,
            first,
            count,
            input(&sums),
            output(counts),
        ];
        self.run("fold_chunks", batch.len, operands)
    }

    pub fn multiply(&self, batch: &DeviceBatch, counts: &Buffer, is_optional: bool) -> Result<()> {
        let least = scalar(U64, u32::from(is_optional));
        let operands = vec![
            scalar(U32, batch.len),
            input(counts),
            least,
            output(&batch.weights),
        ];
        self.run("multiply", batch.len, operands)
    }

    /// The rows of `width` columns that a piece of the chunks gives, if it gives any.
    pub fn extend(
        &self,
        step: &BoundStep,
        batch: &DeviceBatch,
        chunks: &Chunks,
        piece: Range<u64>,
        width: usize,
    ) -> Result<Option<DeviceBatch>> {
        let chunk_count = (piece.end - piece.start) as usize;
        let offsets = self.count_chunks(step, batch, chunks, &piece, false)?;
        let len = self.scan(&offsets, chunk_count)? as usize;
        if len == 0 {
            return Ok(None);
        }

        let columns = Arc::new(Buffer::new(self.device, width * len * size_of::<u32>())?);
        let weights = self.counts(len)?;
        let mut operands = step.operands(batch);
        operands.extend(chunks.operands(&piece));
        operands.extend([
            input(&batch.weights),
            input(&offsets),
            scalar(U32, len),
            output(&columns),
            output(&weights),
        ]);
        self.run("write_chunks", chunk_count, operands)?;
        Ok(Some(DeviceBatch {
            len,
            columns,
            start: 0,
            weights,
        }))
    }
}
