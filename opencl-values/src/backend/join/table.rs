//! Tables of ids on a device, and what is done with whole ones: sort, group, top-k and indexing.
//!
//! The launches are those of `radix.cl` and `table.cl`.

use std::ops::RangeInclusive;
use std::sync::Arc;

use relation::{Batch, Top, Trie, TrieLayout};
use tensor::{Vector, VectorMut};

use super::launch::{DeviceBatch, Launcher};
use crate::ElementType::{U32, U64};
use crate::array::{attach_upload, uploaded_buffer};
use crate::backend::programs::{input, output, scalar};
use crate::device::{Buffer, Operand, is_interrupted};
use crate::tuning::GROUPS_IN_ONE_WAVE;
use crate::{Error, Result};

const ID_BYTES: usize = size_of::<u32>();
const WEIGHT_BYTES: usize = size_of::<u64>();
/// The kernels' `RADIX` is 2 to the power of this.
const DIGIT_BITS: usize = 4;
/// Their `RUN`: the rows of one work-item.
const RUN_LEN: usize = 8;

/// One row or more.
pub struct Table {
    pub len: usize,
    pub width: usize,
    /// The columns, one after another.
    pub ids: Arc<Buffer>,
    /// The rows of a relation have none.
    pub weights: Option<Buffer>,
}

/// A word of each row.
#[derive(Clone, Copy)]
enum SortKey {
    Column(usize),
    /// The low half of the weight is 0, and the high half 1.
    WeightHalf(usize),
}

/// The prefix sums of marks on a table's rows.
pub struct Places {
    pub sums: Buffer,
    pub marked: usize,
}

impl Table {
    pub fn weights(&self) -> &Buffer {
        self.weights.as_ref().expect("matches have weights")
    }

    fn key_operands(&self, key: SortKey) -> Vec<Operand> {
        let (words, start, stride) = match key {
            SortKey::Column(column) => (&*self.ids, column * self.len, 1_usize),
            SortKey::WeightHalf(half) => (self.weights(), half, 2),
        };
        vec![
            input(words),
            scalar(U64, start),
            scalar(U32, stride),
            scalar(U32, self.len),
        ]
    }

    /// Copies `len` ids from the word `start` of `source` into a column, from a row on.
    fn write_ids(
        &self,
        column: usize,
        row: usize,
        source: &Buffer,
        start: usize,
        len: usize,
    ) -> Result<()> {
        let to = (column * self.len + row) * ID_BYTES;
        self.ids
            .copy_from(to, source, start * ID_BYTES, len * ID_BYTES)
    }

    pub fn download(&self) -> Result<Batch> {
        let mut rows = Batch {
            columns: self.download_columns()?,
            weights: vec![0; self.len],
        };
        let weights = bytemuck::cast_slice_mut(&mut rows.weights);
        self.weights().download_into(0, weights)?;
        Ok(rows)
    }

    pub fn download_columns(&self) -> Result<Vec<Vec<u32>>> {
        let mut columns = vec![vec![0; self.len]; self.width];
        for (column, ids) in columns.iter_mut().enumerate() {
            let offset = column * self.len * ID_BYTES;
            self.ids
                .download_into(offset, bytemuck::cast_slice_mut(ids))?;
        }
        Ok(columns)
    }

    #[must_use]
    pub fn without_weights(self) -> Self {
        Self {
            weights: None,
            ..self
        }
    }
}

impl Launcher {
    /// A table with unspecified contents.
    pub fn table(&self, len: usize, width: usize, has_weights: bool) -> Result<Table> {
        let mut weights = None;
        if has_weights {
            weights = Some(self.counts(len)?);
        }
        Ok(Table {
            len,
            width,
            ids: Arc::new(Buffer::new(self.device, len * width * ID_BYTES)?),
            weights,
        })
    }

    /// Some columns of a batch's rows that do not weigh 0, if there are any.
    pub fn project(&self, batch: &DeviceBatch, columns: &[usize]) -> Result<Option<Table>> {
        let table = self.table(batch.len, columns.len(), true)?;
        for (target, column) in columns.iter().enumerate() {
            let start = batch.start + column * batch.len;
            table.write_ids(target, 0, &batch.columns, start, batch.len)?;
        }
        let weights = table.weights();
        weights.copy_from(0, &batch.weights, 0, weights.size)?;
        self.keep_weights(table, 1..=u64::MAX)
    }

    /// The rows of one table or more. Either all of them have weights, or none has.
    pub fn concat(&self, mut parts: Vec<Table>) -> Result<Table> {
        if parts.len() == 1 {
            return Ok(parts.remove(0));
        }
        let len = parts.iter().map(|part| part.len).sum();
        let table = self.table(len, parts[0].width, parts[0].weights.is_some())?;
        let mut row = 0;
        for part in parts {
            for column in 0..part.width {
                table.write_ids(column, row, &part.ids, column * part.len, part.len)?;
            }
            if let (Some(all), Some(own)) = (&table.weights, &part.weights) {
                all.copy_from(row * WEIGHT_BYTES, own, 0, own.size)?;
            }
            row += part.len;
        }
        Ok(table)
    }

    /// A stable sort by some keys, of which the last matters most.
    fn sort(&self, mut table: Table, keys: &[SortKey]) -> Result<Table> {
        let masks = Buffer::new(self.device, keys.len() * ID_BYTES)?;
        masks.fill(U32.encode(0_u32.into())?)?;
        let items = table
            .len
            .div_ceil(RUN_LEN)
            .min(GROUPS_IN_ONE_WAVE * self.group_size());
        for (slot, &key) in keys.iter().enumerate() {
            let mut operands = table.key_operands(key);
            operands.extend([scalar(U32, slot), output(&masks)]);
            self.run("find_differing_bits", items, operands)?;
        }
        let masks = masks.download(U32)?.elements::<u32>();

        let mut spare = self.table(table.len, table.width, table.weights.is_some())?;
        for (&key, mask) in keys.iter().zip(masks.iter()) {
            for shift in (0..u32::BITS).step_by(DIGIT_BITS) {
                if (mask >> shift) % (1 << DIGIT_BITS) != 0 {
                    self.sort_by_digit(&table, key, shift, &spare)?;
                    std::mem::swap(&mut table, &mut spare);
                }
            }
        }
        Ok(table)
    }

    fn sort_by_digit(&self, table: &Table, key: SortKey, shift: u32, sorted: &Table) -> Result<()> {
        if is_interrupted() {
            return Err(Error::Interrupted);
        }
        let runs = table.len.div_ceil(RUN_LEN);
        let tiles = runs.div_ceil(self.group_size());
        let digit_operands = || {
            let mut operands = table.key_operands(key);
            operands.push(scalar(U32, shift));
            operands
        };
        let offsets = self.counts((tiles << DIGIT_BITS) + 1)?;
        let mut operands = digit_operands();
        operands.push(output(&offsets));
        self.run("count_digits", runs, operands)?;
        self.start_scan(&offsets, tiles << DIGIT_BITS)?;

        let mut operands = digit_operands();
        operands.extend([
            input(&offsets),
            scalar(U32, table.width),
            scalar(U32, u32::from(table.weights.is_some())),
            input(&table.ids),
            table.weights.as_ref().map_or(Operand::Null, input),
            output(&sorted.ids),
            sorted.weights.as_ref().map_or(Operand::Null, output),
        ]);
        self.run("scatter_rows", runs, operands)
    }

    /// A stable sort by the first column alone.
    pub fn sort_by_first(&self, table: Table) -> Result<Table> {
        self.sort(table, &[SortKey::Column(0)])
    }

    pub fn sort_by_columns(&self, table: Table) -> Result<Table> {
        let keys = Vec::from_iter((0..table.width).rev().map(SortKey::Column));
        self.sort(table, &keys)
    }

    /// Marks rows with a kernel, whose first and last arguments are the rows and the marks.
    fn places(&self, kernel: &str, rows: usize, middle: Vec<Operand>) -> Result<Places> {
        let sums = self.counts(rows + 1)?;
        let mut operands = vec![scalar(U32, rows)];
        operands.extend(middle);
        operands.push(output(&sums));
        self.run(kernel, rows, operands)?;
        let marked = self.scan(&sums, rows)? as usize;
        Ok(Places { sums, marked })
    }

    /// Marks the first of each run of sorted rows that agree in their first `width` columns.
    pub fn heads(&self, table: &Table, width: usize) -> Result<Places> {
        let operands = vec![scalar(U32, width), input(&table.ids)];
        self.places("mark_heads", table.len, operands)
    }

    /// The marked rows of a table, each with its number among `weights`.
    fn keep_marked(&self, table: &Table, places: &Places, weights: &Buffer) -> Result<Table> {
        let marked = self.table(places.marked, table.width, true)?;
        let operands = vec![
            scalar(U32, table.len),
            scalar(U32, table.width),
            input(&places.sums),
            input(&table.ids),
            input(weights),
            scalar(U32, marked.len),
            output(&marked.ids),
            output(marked.weights()),
        ];
        self.run("keep_marked", table.len, operands)?;
        Ok(marked)
    }

    /// The rows whose weight lies in a range, if there are any.
    fn keep_weights(&self, table: Table, range: RangeInclusive<u64>) -> Result<Option<Table>> {
        let operands = vec![
            input(table.weights()),
            scalar(U64, *range.start()),
            scalar(U64, *range.end()),
        ];
        let places = self.places("mark_weights", table.len, operands)?;
        Ok(match places.marked {
            0 => None,
            marked if marked == table.len => Some(table),
            _ => Some(self.keep_marked(&table, &places, table.weights())?),
        })
    }

    /// Makes one row of each set of equal rows, with the sum of their weights. It does not if all
    /// weights together overflow, and says whether it has.
    pub fn group(&self, table: Table) -> Result<(Table, bool)> {
        let table = self.sort_by_columns(table)?;
        let starts = self.counts(table.len + 1)?;
        starts.copy_from(0, table.weights(), 0, table.len * WEIGHT_BYTES)?;
        let total = self.scan(&starts, table.len)?;
        if total == u64::MAX {
            return Ok((table, false));
        }

        let heads = self.heads(&table, table.width)?;
        let mut groups = self.keep_marked(&table, &heads, &starts)?;
        let weights = self.counts(groups.len)?;
        let operands = vec![
            scalar(U32, groups.len),
            input(groups.weights()),
            scalar(U64, total),
            output(&weights),
        ];
        self.run("subtract_starts", groups.len, operands)?;
        groups.weights = Some(weights);
        Ok((groups, true))
    }

    /// The first rows in the order of their weights, with all that tie with the last of them.
    pub fn top(&self, table: Table, top: Top) -> Result<Table> {
        if table.len <= top.len {
            return Ok(table);
        }
        let table = self.sort(table, &[0, 1].map(SortKey::WeightHalf))?;
        let range = if top.is_descending {
            table.weights().element(table.len - top.len)?..=u64::MAX
        } else {
            0..=table.weights().element(top.len - 1)?
        };
        let first = self.keep_weights(table, range)?;
        Ok(first.expect("the range ends at a row's weight"))
    }

    /// Sorts the rows of a relation into a trie, which is downloaded and also stays here.
    pub fn build_trie(&self, columns: &[Vector<u32>]) -> Result<Trie> {
        let rows = columns[0].len();
        // A row is in the uploads, in two tables, in the places of each level, and in the trie.
        self.device
            .check_budget(rows * columns.len() * (5 * ID_BYTES + WEIGHT_BYTES))?;
        let table = self.table(rows, columns.len(), false)?;
        for (column, ids) in columns.iter().enumerate() {
            table.write_ids(column, 0, &*uploaded_buffer(ids, self.device)?, 0, rows)?;
        }
        let (layout, buffer) = self.sort_into_trie(table)?;

        let mut words =
            VectorMut::<u32>::zeroed(layout.word_count).map_err(|_| Error::OutOfMemory {
                place: "the host".into(),
                bytes: buffer.size,
            })?;
        buffer.download_into(0, bytemuck::cast_slice_mut(words.as_mut_slice()))?;
        let words = words.freeze();
        attach_upload(&words, Arc::new(buffer));
        Ok(Trie::from_words(layout, words))
    }

    /// The trie of a table's columns in this order, which is not downloaded.
    pub fn index(&self, table: &Table, order: &[usize]) -> Result<Trie> {
        self.device
            .check_budget(table.len * order.len() * (5 * ID_BYTES + WEIGHT_BYTES))?;
        let copy = self.table(table.len, order.len(), false)?;
        for (target, column) in order.iter().enumerate() {
            copy.write_ids(target, 0, &table.ids, column * table.len, table.len)?;
        }
        let (layout, buffer) = self.sort_into_trie(copy)?;
        Ok(Trie::on_device(layout, Arc::new(buffer)))
    }

    fn sort_into_trie(&self, table: Table) -> Result<(TrieLayout, Buffer)> {
        let table = self.sort_by_columns(table)?;
        let mut places = Vec::with_capacity(table.width);
        for level in 0..table.width {
            places.push(self.heads(&table, level + 1)?);
        }
        let lens = Vec::from_iter(places.iter().map(|level| level.marked as u32));
        let last_key = table.ids.element(table.len - 1)?;
        let layout = TrieLayout::new(&lens, table.ids.element(0)?, last_key);
        let buffer = self.write_trie(&table, &places, &layout)?;
        Ok((layout, buffer))
    }

    fn write_trie(&self, table: &Table, places: &[Places], layout: &TrieLayout) -> Result<Buffer> {
        let words = Buffer::new(self.device, layout.word_count * ID_BYTES)?;
        for (column, level) in layout.levels.iter().enumerate() {
            let next = places.get(column + 1);
            let operands = vec![
                scalar(U32, table.len),
                scalar(U32, column),
                input(&table.ids),
                input(&places[column].sums),
                scalar(U32, u32::from(next.is_none())),
                next.map_or(Operand::Null, |next| input(&next.sums)),
                scalar(U32, level.values),
                scalar(U32, level.offsets),
                output(&words),
            ];
            self.run("write_level", table.len, operands)?;
        }

        let rank_table = layout.rank_table;
        let operands = vec![
            scalar(U32, rank_table.len),
            scalar(U32, rank_table.first_id),
            scalar(U32, layout.levels[0].len),
            output(&words),
        ];
        self.run("write_rank_table", rank_table.len as usize, operands)?;
        Ok(words)
    }
}
