//! Launches the sparse and the dense products.

use atomspace::Vector;
use atomspace::backend::{Data, Fold, STRIDE, Sparse};

use super::launch::{Library, arguments, room, wide_if};
use crate::{Array, Result};

/// `MARKS` of `sparse.cl`: the marks of one group.
const MARKS_OF_A_TILE: usize = 7;
/// `COLUMNS` of `dense.cl`. A tile has a row for every two work-items.
const TILE_COLUMNS: usize = 128;

impl Library {
    /// Without a dense side, the terms are the entries themselves.
    pub(super) fn fold_sparse(
        &self,
        matrix: Sparse<'_>,
        dense: Option<&Data>,
        width: usize,
        fold: Fold,
    ) -> Result<Array> {
        let (structure, entries) = (matrix.structure, &self.numbers(matrix.entries)?);
        let (marks, starts) = (
            &self.uploaded(structure.marks())?,
            &self.uploaded(&structure.starts)?,
        );
        let (columns, x) = match dense {
            Some(dense) => (self.uploaded(&structure.columns)?, self.numbers(dense)?),
            None => (starts.clone(), entries.clone()),
        };
        let fold = match fold {
            Fold::Sum => "",
            Fold::Greatest => "GREATEST",
            Fold::Least => "LEAST",
        };
        let (element, wide, steps) = (entries.element_type(), wide_if(&[width]), structure.steps());
        let program = self.program(
            "sparse.cl",
            element,
            &[fold, wide, dense.map_or("ENTRIES_ALONE", |_| "")],
        )?;
        let span = if width == 1 { MARKS_OF_A_TILE } else { 1 };
        let workers = steps.div_ceil(span * STRIDE);
        let (out, carries) = (
            room(element, structure.height() * width)?,
            &room(element, workers * width)?,
        );
        if width == 1 {
            program.run(
                "multiply_vector",
                workers * program.group,
                arguments![&out, carries, marks, starts, columns, entries, x, steps],
            )?;
        } else {
            let packs = if wide.is_empty() { width } else { width / 4 };
            let arguments = arguments![
                &out, carries, marks, starts, columns, entries, x, steps, packs
            ];
            program.run("multiply_dense", workers * packs, arguments)?;
        }
        if workers > 1 {
            program.run(
                "add_carries",
                workers * width,
                arguments![&out, carries, marks, starts, steps, span, width],
            )?;
        }
        Ok(out)
    }

    pub(super) fn multiply_dense(&self, a: &Array, b: &Array, inner: usize) -> Result<Array> {
        let (height, width, element) = (a.len() / inner, b.len() / inner, a.element_type());
        if width == 1 {
            let products = self.score("score_rows", "", [a, b], None, inner)?.all;
            return Ok(Array::in_buffer(
                element,
                height,
                products.leading_buffer(self.device)?,
            ));
        }
        let out = room(element, height * width)?;
        let program = self.program("dense.cl", element, &[wide_if(&[inner, width])])?;
        let tiles = height.div_ceil(program.group / 2) * width.div_ceil(TILE_COLUMNS);
        program
            .run(
                "multiply",
                tiles * program.group,
                arguments![&out, a, b, height, inner, width],
            )
            .map(|()| out)
    }

    /// The listed rows of the product, dense, with NaN for 0.
    pub(super) fn multiply_rows(
        &self,
        a: Sparse<'_>,
        listed: &Vector<u32>,
        b: Sparse<'_>,
    ) -> Result<Array> {
        let parts = |it: Sparse<'_>| -> Result<_> {
            Ok((
                self.uploaded(&it.structure.starts)?,
                self.uploaded(&it.structure.columns)?,
                self.numbers(it.entries)?,
            ))
        };
        let (count, a, b) = (b.structure.width, parts(a)?, parts(b)?);
        let (scores, queries) = (
            room(a.2.element_type(), listed.len() * count)?,
            Array::from(listed.clone()),
        );
        let arguments = arguments![&scores, queries, a.0, a.1, a.2, b.0, b.1, b.2, count];
        let program = self.program("overlap.cl", scores.element_type(), &[])?;
        program.run("overlap_rows", listed.len() * program.group, arguments)?;
        Ok(scores)
    }
}
