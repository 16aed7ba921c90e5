//! Upper bounds on the rounds of loops that one work-item takes, for a device that limits those.
//!
//! Each bound holds for the smallest groups, and with no loop unrolled. Kernels that have none here
//! take a few thousand rounds at most, whatever their input.

use atomspace::backend::{Binary, Instruction, Kernel, STRIDE, Sparse, Structure};

use super::library::{MAX_SELECTED, MIN_GROUP};
use crate::{Device, Error, Result};

/// Room for the loops whose lengths do not depend on the input.
const FIXED: usize = 6000;
/// One pass of `select_best` over its buffer, with a bitonic sort of that.
const SELECTION_PASS: usize = 2400;

/// Refuses a call of `program` that may take more `rounds` than the device runs.
pub fn check(device: Device, program: &str, rounds: usize) -> Result<()> {
    let info = device.info();
    if rounds.saturating_add(FIXED) <= info.max_rounds() {
        return Ok(());
    }
    let cause = "its loops are too long";
    Err(Error::Unsupported {
        place: info.name.clone(),
        program: program.into(),
        cause,
    })
}

/// A scan passes over each position four times, and a power loops over its exponent's bits.
pub fn formula(kernel: &Kernel, positions: usize) -> usize {
    let mut each = 5;
    for step in &kernel.steps {
        if matches!(step.instruction, Instruction::Binary(Binary::Power, ..)) {
            each += 8;
        }
    }
    positions.saturating_mul(each)
}

/// Each term updates the 8 x 8 sums of a tile.
pub fn dense_product(inner: usize) -> usize {
    inner.saturating_mul(80)
}

/// A dense product, after which each of the 8 x 8 scores may be rescaled in two passes over its row.
pub fn scoring(width: usize) -> usize {
    dense_product(width).saturating_add(width.saturating_mul(140))
}

/// One row may collect a carry from every mark.
pub fn sparse_product(matrix: Sparse<'_>) -> usize {
    matrix.structure.steps() / STRIDE
}

/// A group clears a row of the product, and walks one row of `a` and the rows of `b` that it names.
pub fn rows_of_product(a: Sparse<'_>, b: Sparse<'_>) -> usize {
    let longest_row = a.structure.width.min(a.entries.count());
    2 * longest_row + (2 * b.structure.width + b.entries.count()) / MIN_GROUP
}

/// The best of each block pass by, and then the `k` best blocks. A larger `k` takes a merge sort.
pub fn selection(count: usize, k: usize) -> usize {
    if k > MAX_SELECTED {
        return 0;
    }
    let passes = (count / MIN_GROUP + k * MIN_GROUP) / MAX_SELECTED + 2;
    passes * SELECTION_PASS
}

/// One team may get the nodes that have all the edges.
pub fn breadth_first_search(graph: &Structure) -> usize {
    graph.steps() / 8
}
