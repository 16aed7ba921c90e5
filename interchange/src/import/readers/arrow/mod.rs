//! Turns Arrow's columns into records: those that the Parquet reader decodes, and record batches
//! that are in memory. The latter are read in pieces, on all cores.

mod column;

use std::borrow::Cow;

use arrow_array::RecordBatch;
use atomspace::Result;
use foldhash::HashMap;
use rayon::prelude::*;

pub use self::column::{Column, columns};
use crate::error::RecordResult;
use crate::import::batch::KeyId;
use crate::import::cell::Cell;
use crate::import::headings::Headings;
use crate::import::layout::Sample;
use crate::import::mapping::Mapping;
use crate::import::sink::Sink;
use crate::progress::Progress;
use crate::tuning::{ARROW_PIECE_BYTES, ARROW_SAMPLE_ROWS, BATCH_ROWS};
use crate::{Fault, Place};

/// A column that is not stored with the others.
#[cfg_attr(not(feature = "parquet"), expect(dead_code))]
pub enum Implied {
    /// A folder's name gives it to every row.
    Partition(String),
    /// pandas describes an index of evenly spaced integers.
    Range { start: i128, step: i128 },
}

impl Implied {
    fn text(&self, row: u64) -> Cow<'_, str> {
        match self {
            Self::Partition(text) => text.into(),
            Self::Range { start, step } => (start + step * i128::from(row)).to_string().into(),
        }
    }
}

/// Some consecutive rows.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub columns: &'a [Column],
    pub implied: &'a [(String, Implied)],
    pub len: usize,
    /// How many rows come before them.
    pub earlier: u64,
}

impl<'a> Rows<'a> {
    fn headings(self) -> impl Iterator<Item = &'a str> {
        let stored = self.columns.iter().map(|column| &*column.heading);
        stored.chain(self.implied.iter().map(|(heading, _)| &**heading))
    }
}

pub struct Reader {
    mapping: Mapping,
    /// The mapping's column for each heading. Parts may differ in their columns and their order.
    positions: HashMap<String, usize>,
}

impl Reader {
    /// Chooses the layout by the first rows. `index` is the heading of a data frame's index.
    pub fn new(first: Rows<'_>, index: Option<&str>, sink: &mut Sink<'_>) -> Result<Self> {
        let mut columns = Vec::new();
        for column in first.columns {
            columns.push((0..first.len).map(|row| column.sample(row)).collect());
        }
        for (_, implied) in first.implied {
            let rows = 0..first.len as u64;
            columns.push(rows.map(|row| implied.text(row).into()).collect());
        }
        let sample = Sample {
            headings: Headings::new(first.headings()),
            has_header: true,
            columns,
            index: first.headings().position(|heading| Some(heading) == index),
        };
        let positions: HashMap<String, usize> =
            first.headings().map(String::from).zip(0..).collect();
        if positions.len() < sample.width() {
            let fault = Fault::mismatch("two columns have the same heading", "rename one");
            return Err(sink.error(fault));
        }
        Ok(Self {
            mapping: Mapping::new(sink, &sample)?,
            positions,
        })
    }

    /// Adds the columns that the first rows did not have.
    pub fn add_headings(&mut self, rows: Rows<'_>, sink: &mut Sink<'_>) {
        for heading in rows.headings() {
            self.positions
                .entry(heading.into())
                .or_insert_with(|| self.mapping.add_column(sink, heading));
        }
    }

    /// The positions of the batch's own columns that give a name or a value.
    pub fn used_roots(&self, columns: &[Column]) -> Vec<usize> {
        let mut roots = Vec::new();
        for column in columns {
            let position = self.positions[&column.heading];
            if self.mapping.keys[position].is_some() || self.mapping.naming.uses(position) {
                roots.push(column.root);
            }
        }
        roots.dedup();
        roots
    }

    pub fn write(&self, rows: Rows<'_>, sink: &mut Sink<'_>) -> Result<()> {
        let positions = Vec::from_iter(rows.headings().map(|heading| self.positions[heading]));
        // The names by the mapping's columns, and the cells. All rows share this memory.
        let mut names = vec![String::new(); self.mapping.keys.len()];
        let mut cells = Vec::new();
        for row in 0..rows.len {
            let place = Place::Row(rows.earlier + row as u64 + 1);
            cells.clear();
            if let Err(cause) = self.decode(rows, &positions, row, sink, &mut names, &mut cells) {
                sink.reject(place, cause)?;
            } else if self
                .mapping
                .begin_row(sink, place, |column| &names[column])?
            {
                for (key, cell) in cells.drain(..) {
                    sink.cell(key, cell);
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn decode<'a>(
        &self,
        rows: Rows<'a>,
        positions: &[usize],
        row: usize,
        sink: &Sink<'_>,
        names: &mut [String],
        cells: &mut Vec<(KeyId, Cell<'a>)>,
    ) -> RecordResult<()> {
        let mapping = &self.mapping;
        for (column, &position) in rows.columns.iter().zip(positions) {
            let in_column = |cause: String| mapping.in_column(position, &cause);
            if let Some(key) = mapping.keys[position] {
                cells.push((key, column.cell(row, sink.hint(key)).map_err(in_column)?));
            } else if mapping.naming.uses(position) {
                column.name(row, &mut names[position]).map_err(in_column)?;
            }
        }

        for ((_, implied), &position) in rows.implied.iter().zip(&positions[rows.columns.len()..]) {
            let text = implied.text(rows.earlier + row as u64);
            match mapping.keys[position] {
                Some(key) if !text.is_empty() => cells.push((key, Cell::Untyped(text))),
                _ => names[position] = text.into(),
            }
        }
        Ok(())
    }
}

/// Rows that one thread reads.
struct Piece {
    batch: RecordBatch,
    earlier: u64,
}

impl Piece {
    fn with_rows<T>(&self, work: impl FnOnce(Rows<'_>) -> T) -> T {
        work(Rows {
            columns: &columns(&self.batch, &|_| false),
            implied: &[],
            len: self.batch.num_rows(),
            earlier: self.earlier,
        })
    }
}

pub fn read_batches(batches: &[RecordBatch], sink: &mut Sink<'_>) -> Result<()> {
    let filled = batches.iter().find(|batch| batch.num_rows() > 0);
    let Some(first) = filled.or(batches.first()) else {
        return Ok(());
    };
    let sample = Piece {
        batch: first.slice(0, first.num_rows().min(ARROW_SAMPLE_ROWS)),
        earlier: 0,
    };
    let mut reader = sample.with_rows(|rows| Reader::new(rows, None, sink))?;

    let mut pieces = Vec::new();
    let mut earlier = 0;
    for batch in batches {
        let empty = Piece {
            batch: batch.slice(0, 0),
            earlier,
        };
        let roots = empty.with_rows(|rows| {
            reader.add_headings(rows, sink);
            reader.used_roots(rows.columns)
        });
        let used = batch.project(&roots).map_err(Fault::malformed);
        let used = used.map_err(|fault| sink.error(fault))?;
        let piece_len = piece_len(&used);
        for start in (0..used.num_rows()).step_by(piece_len) {
            let len = piece_len.min(used.num_rows() - start);
            let batch = used.slice(start, len);
            pieces.push(Piece { batch, earlier });
            earlier += len as u64;
        }
    }

    let progress = Progress::new(sink.session, "rows read", Some(earlier));
    for round in pieces.chunks(2 * rayon::current_num_threads()) {
        let shared = sink.pieces();
        let read =
            |piece: &Piece| shared.collect(|own| piece.with_rows(|rows| reader.write(rows, own)));
        let outcomes: Vec<_> = round.par_iter().map(read).collect();
        for outcome in outcomes {
            for batch in outcome? {
                progress.advance(batch.len());
                sink.emit(batch)?;
            }
        }
    }
    Ok(())
}

/// How many rows of a batch one thread reads at a time.
fn piece_len(batch: &RecordBatch) -> usize {
    let bytes_per_row = batch.get_array_memory_size() / batch.num_rows().max(1);
    (ARROW_PIECE_BYTES / bytes_per_row.max(1)).clamp(ARROW_SAMPLE_ROWS, BATCH_ROWS)
}
