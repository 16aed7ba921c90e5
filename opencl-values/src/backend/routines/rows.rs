//! Launches `rows.cl`: transposition, row lookup and update, and scatter-add.

use tensor::{Data, Packing};

use super::library::{Library, arguments, stored_as, uninitialized};
use super::search::{Order, Sorted};
use crate::backend::loop_bounds;
use crate::tuning::MAX_RANKED_INDICES;
use crate::{Array, ElementType, Result};

/// The side of a tile of `transpose`.
const TILE: usize = 32;
/// The work-items of `rank_indices` for each index.
const COUNTERS: usize = 32;
/// `key_of` makes each index up to this a finite float.
const MAX_KEYED_INDEX: usize = 0x7eff_ffff;

impl Library {
    /// Narrow rows as floats: those at the indices, or all.
    pub(super) fn widen(&self, matrix: &Data, indices: Option<Array>) -> Result<Array> {
        let Data::Narrow(rows) = matrix else {
            return self.array_of(matrix);
        };
        let Packing { format, width } = rows.packing;
        let words = self.array_of(matrix)?;
        let total = indices.as_ref().map_or(rows.height(), Array::len) * width;
        let numbers = uninitialized(ElementType::F32, total)?;
        let has_indices = u32::from(indices.is_some());
        // A kernel needs some buffer even for a parameter that it does not read.
        let indices = indices.unwrap_or_else(|| words.clone());
        let arguments = arguments![
            &numbers,
            words,
            indices,
            has_indices,
            rows.height(),
            width,
            total
        ];
        self.file("widen.cl", ElementType::F32, &[Some(stored_as(format))])?
            .run_items("widen_rows", total, arguments)?;
        Ok(numbers)
    }

    pub(super) fn transpose(&self, matrix: Array, width: usize) -> Result<Array> {
        let element = matrix.element_type();
        let height = matrix.len() / width;
        let transposed = uninitialized(element, matrix.len())?;
        let tiles = height.div_ceil(TILE) * width.div_ceil(TILE);
        self.file("rows.cl", element, &[])?.run_groups(
            "transpose",
            tiles,
            arguments![&transposed, matrix, height, width],
        )?;
        Ok(transposed)
    }

    pub(super) fn take_rows(&self, matrix: Array, indices: Array, width: usize) -> Result<Array> {
        let element = matrix.element_type();
        let height = matrix.len() / width;
        let len = indices.len() * width;
        let rows = uninitialized(element, len)?;
        self.file("rows.cl", element, &[])?.run_items(
            "take_rows",
            len,
            arguments![&rows, matrix, indices, height, width, len],
        )?;
        Ok(rows)
    }

    pub(super) fn put_rows(
        &self,
        matrix: Array,
        indices: Array,
        rows: Array,
        width: usize,
    ) -> Result<Array> {
        let height = matrix.len() / width;
        let len = rows.len();
        let file = self.file("rows.cl", matrix.element_type(), &[])?;
        file.run_items(
            "put_rows",
            len,
            arguments![&matrix, rows, indices, height, width, len],
        )?;
        Ok(matrix)
    }

    /// The keys and the sources of `segments.cl`, for sums of floats of the type `element`.
    pub(super) fn sort_indices(
        &self,
        indices: Array,
        height: usize,
        element: ElementType,
    ) -> Result<Sorted> {
        let count = indices.len();
        // All rows may have the same index.
        loop_bounds::check(self.device, "rows.cl", count)?;
        if height > MAX_KEYED_INDEX {
            return Err(self.unsupported("rows.cl", "the result has too many rows"));
        }
        let file = self.file("rows.cl", element, &[])?;
        let keys = uninitialized(ElementType::F32, count)?;
        if count > MAX_RANKED_INDICES {
            file.run_items(
                "index_keys",
                count,
                arguments![&keys, indices, height, count],
            )?;
            return self.sort(&keys, Order::Ascending);
        }
        let sources = uninitialized(ElementType::U32, count)?;
        let arguments = arguments![&keys, &sources, indices, height, count];
        file.run_items("rank_indices", COUNTERS * count, arguments)?;
        Ok(Sorted {
            keys,
            indices: sources,
        })
    }

    pub(super) fn scatter_add(
        &self,
        indices: Array,
        rows: Array,
        height: usize,
        width: usize,
    ) -> Result<Array> {
        let element = rows.element_type();
        let count = indices.len();
        let sorted = self.sort_indices(indices, height, element)?;
        let file = self.file("rows.cl", element, &[])?;
        let len = height * width;
        let sums = uninitialized(element, len)?;
        file.run_items(
            "add_sorted_rows",
            len,
            arguments![&sums, rows, sorted.keys, sorted.indices, count, width, len],
        )?;
        Ok(sums)
    }
}
