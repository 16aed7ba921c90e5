//! Launches the sparse products: SpMV and SpMM (`sparse.cl`), and SpGEMM (`spgemm.cl`).

use tensor::backend::MERGE_PATH_STRIDE;
use tensor::{Aggregate, Csr};

use super::library::{BuiltFile, Library, arguments, uninitialized, wide_loads};
use crate::backend::loop_bounds;
use crate::{Array, ElementType, Result};

/// `MARKS` of `sparse.cl`: the points of the merge path that one group of SpMV takes.
const POINTS_PER_GROUP: usize = 7;

impl Library {
    /// `sparse.cl`, for a dense side of this width or for none.
    pub(super) fn sparse_file(
        &self,
        element: ElementType,
        dense_width: Option<usize>,
        aggregate: Aggregate,
    ) -> Result<BuiltFile> {
        let aggregate = match aggregate {
            Aggregate::Sum => None,
            Aggregate::Max => Some("GREATEST"),
            Aggregate::Min => Some("LEAST"),
        };
        let macros = match dense_width {
            Some(width) => [aggregate, wide_loads(&[width]), None],
            None => [aggregate, None, Some("ENTRIES_ALONE")],
        };
        self.file("sparse.cl", element, &macros)
    }

    /// Without a `dense` side, the terms of a row are its entries themselves.
    pub(super) fn spmm(
        &self,
        csr: &Csr,
        values: &Array,
        dense: Option<Array>,
        width: usize,
        aggregate: Aggregate,
    ) -> Result<Array> {
        loop_bounds::check(self.device, "sparse.cl", loop_bounds::spmv(csr))?;
        let element = values.element_type();
        let wide = wide_loads(&[width]);
        let file = self.sparse_file(element, dense.as_ref().map(|_| width), aggregate)?;

        let path = &self.uploaded(csr.merge_path())?;
        let offsets = &self.uploaded(csr.offsets())?;
        // A kernel needs some buffer even for a parameter that it does not read.
        let columns = if dense.is_some() {
            self.uploaded(csr.columns())?
        } else {
            offsets.clone()
        };
        let dense = dense.unwrap_or_else(|| values.clone());

        let steps = csr.merge_path_len();
        let points_per_worker = if width == 1 { POINTS_PER_GROUP } else { 1 };
        let workers = steps.div_ceil(points_per_worker * MERGE_PATH_STRIDE);
        let product = uninitialized(element, csr.height() * width)?;
        let carries = &uninitialized(element, workers * width)?;
        if width == 1 {
            let arguments = arguments![
                &product, carries, path, offsets, columns, values, dense, steps
            ];
            file.run_groups("multiply_vector", workers, arguments)?;
        } else {
            let packs = if wide.is_some() { width / 4 } else { width };
            let arguments = arguments![
                &product, carries, path, offsets, columns, values, dense, steps, packs
            ];
            file.run_items("multiply_dense", workers * packs, arguments)?;
        }
        if workers > 1 {
            let arguments = arguments![
                &product,
                carries,
                path,
                offsets,
                steps,
                points_per_worker,
                width
            ];
            file.run_items("add_carries", workers * width, arguments)?;
        }
        Ok(product)
    }

    /// Some `rows` of the product of two sparse matrices. They are dense, with NaN in place of 0.
    pub(super) fn spgemm_rows(
        &self,
        (a, a_values): (&Csr, Array),
        (b, b_values): (&Csr, Array),
        rows: Array,
    ) -> Result<Array> {
        loop_bounds::check(self.device, "spgemm.cl", loop_bounds::spgemm(a, b))?;
        let element = a_values.element_type();
        let row_count = rows.len();
        let product = uninitialized(element, row_count * b.width())?;
        let arguments = arguments![
            &product,
            rows,
            self.uploaded(a.offsets())?,
            self.uploaded(a.columns())?,
            a_values,
            self.uploaded(b.offsets())?,
            self.uploaded(b.columns())?,
            b_values,
            b.width(),
        ];
        self.file("spgemm.cl", element, &[])?
            .run_groups("multiply_rows", row_count, arguments)?;
        Ok(product)
    }
}
