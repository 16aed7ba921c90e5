//! Launches a reduction along one axis.
//!
//! If there are enough results to fill the device, one launch does it. Otherwise the axis is split
//! into parts, and a second launch reduces the parts' results.

use tensor::Reduction;

use super::launch::Launcher;
use crate::backend::loop_bounds;
use crate::backend::programs::{input, output, scalar};
use crate::device::{Buffer, Operand};
use crate::tuning::{
    MAX_REDUCING_GROUPS, MAX_RESULTS_ACROSS, MAX_TERMS_PER_ITEM, MIN_TERMS_PER_ITEM,
};
use crate::{ElementType, Result};

/// How the groups of one launch cover the axis and the results.
struct Tiling {
    extent: usize,
    inner: usize,
    /// The items of a group that work on one result.
    depth: usize,
    /// The parts into which the axis is split.
    parts: usize,
    /// The groups that cover all results once.
    tiles: usize,
}

impl Tiling {
    fn new(result_count: usize, extent: usize, inner: usize, group_size: usize) -> Self {
        let useful_depth = (extent / MIN_TERMS_PER_ITEM).max(1).next_power_of_two();
        // Unless the axis is the last, neighbouring items take neighbouring results, for coalescing.
        let across = if inner == 1 {
            1
        } else {
            result_count.next_power_of_two().min(MAX_RESULTS_ACROSS)
        };
        let depth = useful_depth.min(group_size / across).max(1);
        let tiles = result_count.div_ceil(group_size / depth);

        let useful_parts =
            (MAX_REDUCING_GROUPS / tiles).min(extent / (depth * MIN_TERMS_PER_ITEM * 4));
        let parts = useful_parts.max(extent.div_ceil(depth * MAX_TERMS_PER_ITEM));
        Self {
            extent,
            inner,
            depth,
            parts,
            tiles,
        }
    }

    fn operands(&self, results: &Results) -> [Operand; 6] {
        [
            scalar(ElementType::U64, self.extent),
            scalar(ElementType::U64, self.inner),
            scalar(ElementType::U32, self.depth),
            scalar(ElementType::U64, self.parts),
            output(&results.values),
            output(&results.positions),
        ]
    }
}

struct Results {
    values: Buffer,
    /// For a sum it is empty.
    positions: Buffer,
}

impl Launcher<'_> {
    pub fn reduce_axis(&self, reduction: Reduction, extent: usize, inner: usize) -> Result<Buffer> {
        let result_count = self.launch.output_len;
        let group_size = self.max_group_size;
        let first = Tiling::new(result_count, extent, inner, group_size);
        let terms_per_item = extent.div_ceil(first.parts * first.depth);
        loop_bounds::check(
            self.backend.device,
            "a formula",
            loop_bounds::fused(self.launch.kernel, terms_per_item),
        )?;

        let mut results = self.allocate_results(reduction, first.parts)?;
        let operands = self.operands(first.operands(&results));
        self.program
            .launch("formula", operands, first.tiles * first.parts, group_size)?;

        if first.parts > 1 {
            let partial = std::mem::replace(&mut results, self.allocate_results(reduction, 1)?);
            let second = Tiling {
                parts: 1,
                ..Tiling::new(result_count, first.parts, result_count, group_size)
            };
            let mut operands = vec![
                scalar(ElementType::U64, first.parts * result_count),
                input(&partial.values),
                input(&partial.positions),
            ];
            operands.extend(second.operands(&results));
            self.program
                .launch("combine", operands, second.tiles, group_size)?;
        }
        Ok(if reduction.returns_position() {
            results.positions
        } else {
            results.values
        })
    }

    fn allocate_results(&self, reduction: Reduction, parts: usize) -> Result<Results> {
        let kernel = self.launch.kernel;
        let allocate = |element_size: usize, is_wanted: bool| {
            let bytes = parts * self.launch.output_len * element_size;
            let device = self.backend.device;
            if is_wanted && parts == 1 {
                Buffer::new(device, bytes)
            } else {
                Buffer::scratch(device, bytes)
            }
        };
        let position_size = if reduction == Reduction::Sum {
            0
        } else {
            size_of::<u64>()
        };
        Ok(Results {
            values: allocate(
                kernel[kernel.result].element.size(),
                !reduction.returns_position(),
            )?,
            positions: allocate(position_size, reduction.returns_position())?,
        })
    }
}
