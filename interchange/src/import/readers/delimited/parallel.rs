//! Splits the rows of a large file on all cores, by speculation. The text is cut after line ends,
//! on the guess that none of those lies inside a quoted cell. Where one does, the rest of the file
//! is read by one thread, so the records are the same either way.

use atomspace::Result;
use rayon::prelude::*;

use super::split::Cells;
use super::{RowWriter, Skipped};
use crate::import::batch::Batch;
use crate::import::sink::{Pieces, Sink};
use crate::lines::{Lines, Piece};

struct Records {
    batches: Vec<Batch>,
    skipped: Skipped,
}

impl RowWriter {
    /// Writes as many of the next rows as can be read in pieces.
    pub(super) fn write_pieces(
        &self,
        lines: &mut Lines,
        sink: &mut Sink<'_>,
        skipped: &mut Skipped,
    ) -> Result<()> {
        let count = 2 * rayon::current_num_threads();
        let mut pieces = lines.take_pieces(count);
        while !pieces.is_empty() {
            let shared = sink.pieces();
            let mut outcomes = Vec::new();
            let read = |piece| self.read_piece(piece, shared);
            // The next pieces are read from the file while these are split.
            let next = rayon::in_place_scope(|scope| {
                scope.spawn(|_| outcomes = pieces.par_iter().map(read).collect());
                lines.take_pieces(if pieces.len() == count { count } else { 0 })
            });

            for (index, outcome) in outcomes.into_iter().enumerate() {
                let Some(records) = outcome.transpose()? else {
                    lines.put_back_pieces(&next);
                    lines.put_back_pieces(&pieces[index..]);
                    return Ok(());
                };
                sink.flush()?;
                for batch in records.batches {
                    sink.emit(batch)?;
                }
                skipped.comments += records.skipped.comments;
                skipped.repeated_headers += records.skipped.repeated_headers;
            }
            pieces = next;
        }
        Ok(())
    }

    /// `None` if a quote was open at the end of the piece.
    fn read_piece(&self, piece: &Piece, shared: Pieces<'_>) -> Option<Result<Records>> {
        let mut skipped = Skipped::default();
        let mut is_whole = true;
        let batches = shared.collect(|sink| match piece.plain_lines() {
            Some(lines) => self.write_plain(lines, sink, &mut skipped),
            None => {
                let written = self.write_any(piece, sink, &mut skipped);
                is_whole = written.is_some();
                written.unwrap_or(Ok(()))
            }
        });
        is_whole.then(|| {
            Ok(Records {
                batches: batches?,
                skipped,
            })
        })
    }

    fn write_plain<'a>(
        &self,
        lines: impl Iterator<Item = (u64, &'a str)>,
        sink: &mut Sink<'_>,
        skipped: &mut Skipped,
    ) -> Result<()> {
        let mut cells = Cells::default();
        for (number, text) in lines {
            if self.dialect.split_plain(number, text, &mut cells) {
                self.write(&cells, sink, skipped)?;
            }
        }
        Ok(())
    }

    /// `None` if a quote was open at the end of the piece.
    fn write_any(
        &self,
        piece: &Piece,
        sink: &mut Sink<'_>,
        skipped: &mut Skipped,
    ) -> Option<Result<()>> {
        let mut lines = piece.lines(&sink.import.path);
        let mut cells = Cells::default();
        loop {
            let written = match self.dialect.read(&mut lines, &mut cells) {
                Ok(false) if lines.ends_found() == 1 => return Some(Ok(())),
                _ if lines.ends_found() > 0 => return None,
                Ok(_) => self.write(&cells, sink, skipped),
                Err(error) => Err(error),
            };
            if written.is_err() {
                return Some(written);
            }
        }
    }
}
