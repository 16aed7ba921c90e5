//! Launches dense products: `dense.cl`, or in a narrower precision `matrix_units.cl`.
//!
//! A result with too few tiles to fill the device is split along its inner side (split-K), and the
//! parts are added in order.

use tensor::backend::Product;
use tensor::{Data, Metric, Precision};

use super::blocks::{Blocks, UNIT_GROUP_SIZE, block_columns};
use super::library::{BuiltFile, Library, arguments, uninitialized};
use crate::backend::{loop_bounds, storage_type};
use crate::tuning::{
    MAX_PRODUCT_PARTS, MIN_PART_TERMS, PLAIN_TILE_COSTS, TileCosts, UNIT_TILE_COSTS,
};
use crate::{Array, ElementType, Result};

/// The columns of a tile in both files.
const TILE_COLUMNS: usize = 128;
/// A part is a multiple of so many terms, which suits the steps of both files.
const PART_ALIGNMENT: usize = 64;

/// The programs of one product.
enum Files {
    /// A product with a vector is the scoring of one query.
    Scoring,
    Plain(BuiltFile),
    Units {
        pack: BuiltFile,
        multiply: BuiltFile,
    },
}

pub(super) fn format_macro(precision: Precision) -> Option<&'static str> {
    match precision {
        Precision::Tf32 => Some("TF32"),
        Precision::Bf16 => Some("BF16"),
        Precision::F16 => Some("F16"),
        _ => None,
    }
}

impl Library {
    pub(super) fn build_gemm(&self, product: Product, element: ElementType) -> Result<()> {
        match self.gemm_files(product, element)? {
            Files::Scoring => self
                .score_file(element, Metric::Dot, product.inner, None)
                .map(drop),
            _ => Ok(()),
        }
    }

    /// Whether a work-item has the registers for 16 x 8 results.
    fn has_tall_tiles(&self, element: ElementType) -> bool {
        element == ElementType::F32 && self.device.info().is_nvidia()
    }

    fn gemm_files(&self, product: Product, element: ElementType) -> Result<Files> {
        let Product {
            width,
            is_transposed,
            precision,
            ..
        } = product;
        if width == 1 {
            return Ok(Files::Scoring);
        }
        // The units read TF32 only from blocks whose rows are lines.
        let can_cross = precision != Precision::Tf32;
        let macros = [
            format_macro(precision),
            (can_cross && is_transposed[0]).then_some("A_ACROSS"),
            (can_cross && !is_transposed[1]).then_some("B_ACROSS"),
        ];
        if let Some(pack) = self.pack_file(precision)
            && let Some(multiply) = self.unit_file("matrix_units.cl", &macros)
        {
            return Ok(Files::Units { pack, multiply });
        }
        let [a_row, b_row] = product.stored_widths();
        let macros = [
            is_transposed[0].then_some("A_TRANSPOSED"),
            is_transposed[1].then_some("B_TRANSPOSED"),
            a_row.is_multiple_of(4).then_some("A_WIDE"),
            b_row.is_multiple_of(4).then_some("B_WIDE"),
            width.is_multiple_of(4).then_some("WIDE"),
            self.has_tall_tiles(element).then_some("TALL"),
        ];
        self.file("dense.cl", element, &macros).map(Files::Plain)
    }

    pub(super) fn gemm(&self, [a, b]: [&Data; 2], product: Product) -> Result<Array> {
        let Product {
            height,
            inner,
            width,
            precision,
            ..
        } = product;
        loop_bounds::check(self.device, "dense.cl", loop_bounds::gemm(inner))?;
        let element = storage_type(a.element());
        let file = match self.gemm_files(product, element)? {
            Files::Units { pack, multiply } => {
                return self.gemm_on_units(&pack, &multiply, [a, b], product);
            }
            Files::Plain(file) => Some(file),
            Files::Scoring => None,
        };
        let a = self.rounded(self.array_of(a)?, precision)?;
        let b = self.rounded(self.array_of(b)?, precision)?;
        let Some(file) = file else {
            let scores = self.dot_each_row(a, &b)?;
            return Ok(Array::in_buffer(
                element,
                height,
                scores.leading_buffer(self.device)?,
            ));
        };

        let tile_rows = file.group_size / if self.has_tall_tiles(element) { 1 } else { 2 };
        let tiles = height.div_ceil(tile_rows) * width.div_ceil(TILE_COLUMNS);
        let part_len = self.part_len(tiles, inner, &PLAIN_TILE_COSTS);
        let count = inner.div_ceil(part_len);
        let parts = uninitialized(element, count * height * width)?;
        let arguments = arguments![&parts, a, b, height, inner, width, part_len];
        file.run_groups("multiply", count * tiles, arguments)?;
        self.add_parts(parts, count)
    }

    fn rounded(&self, numbers: Array, precision: Precision) -> Result<Array> {
        let Some(format) = format_macro(precision) else {
            return Ok(numbers);
        };
        let len = numbers.len();
        let rounded = uninitialized(ElementType::F32, len)?;
        let file = self.file("narrow.cl", ElementType::F32, &[Some(format)])?;
        file.run_items("round_all", len, arguments![&rounded, numbers, len])?;
        Ok(rounded)
    }

    fn gemm_on_units(
        &self,
        pack: &BuiltFile,
        file: &BuiltFile,
        inputs: [&Data; 2],
        product: Product,
    ) -> Result<Array> {
        let Product {
            height,
            inner,
            width,
            is_transposed,
            precision,
        } = product;
        let step_len = block_columns(precision);
        let steps = inner.div_ceil(step_len);
        let blocks_of = |side: usize| -> Result<Array> {
            if let Some(blocks) = Blocks::of_data(inputs[side]) {
                return Ok(blocks.words.clone());
            }
            let must_turn = precision == Precision::Tf32 && is_transposed[side] == (side == 0);
            let row_len = if must_turn {
                inner
            } else {
                product.stored_widths()[side]
            };
            Ok(self
                .pack(
                    pack,
                    self.array_of(inputs[side])?,
                    row_len,
                    precision,
                    must_turn,
                )?
                .words)
        };
        let a = blocks_of(0)?;
        let b = blocks_of(1)?;

        let tiles = height.div_ceil(UNIT_GROUP_SIZE) * width.div_ceil(TILE_COLUMNS);
        let part_len = self.part_len(tiles, inner, &UNIT_TILE_COSTS);
        let count = inner.div_ceil(part_len);
        let parts = uninitialized(ElementType::F32, count * height * width)?;
        let arguments = arguments![&parts, a, b, height, width, steps, part_len / step_len];
        file.run_groups("multiply", count * tiles, arguments)?;
        self.add_parts(parts, count)
    }

    /// The terms of each part, for the least estimated time.
    fn part_len(&self, tiles: usize, inner: usize, costs: &TileCosts) -> usize {
        let slots = self.device.info().compute_units * costs.groups_per_unit;
        let time = |&count: &usize| {
            let adding = if count > 1 {
                count * tiles * costs.adding / slots
            } else {
                0
            };
            (count * tiles).div_ceil(slots) * (inner / count + costs.storing) + adding
        };
        let most =
            (inner / MIN_PART_TERMS).clamp(1, MAX_PRODUCT_PARTS.min(4 * slots / tiles).max(1));
        let count = (1..=most).min_by_key(time).unwrap_or(1);
        inner.div_ceil(count).next_multiple_of(PART_ALIGNMENT)
    }

    fn add_parts(&self, parts: Array, count: usize) -> Result<Array> {
        if count == 1 {
            return Ok(parts);
        }
        let len = parts.len() / count;
        let sums = uninitialized(parts.element_type(), len)?;
        let file = self.file("rows.cl", parts.element_type(), &[])?;
        file.run_items("add_parts", len, arguments![&sums, parts, count, len])?;
        Ok(sums)
    }
}
