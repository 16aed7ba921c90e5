//! Upper bounds on the loop iterations of one work-item.
//!
//! Mesa's llvmpipe silently leaves all loops after 65,535 iterations. Work that might need more is
//! refused there, and runs on the CPU. Each bound holds for the smallest groups, with no loop
//! unrolled. A kernel that has no bound here takes a few thousand at most, whatever its input.

use tensor::backend::{Instruction, Kernel, MERGE_PATH_STRIDE};
use tensor::{Binary, Csr};

use super::routines::{MAX_SELECTED, MIN_GROUP_SIZE};
use crate::{Device, Error, Result};

/// Room for the loops whose lengths do not depend on the input.
const FIXED_ITERATIONS: usize = 6000;
/// One pass of `select_best` over its buffer, with a bitonic sort of that.
const SELECTION_PASS_ITERATIONS: usize = 2400;

/// Refuses a launch of `program` that may take more `iterations` than the device runs.
pub fn check(device: Device, program: &str, iterations: usize) -> Result<()> {
    let info = device.info();
    if iterations.saturating_add(FIXED_ITERATIONS) <= info.max_rounds() {
        return Ok(());
    }
    Err(Error::Unsupported {
        place: info.name.clone(),
        program: program.into(),
        cause: "its loops are too long",
    })
}

/// A scan passes over each position four times, and a power loops over its exponent's bits.
pub fn fused(kernel: &Kernel, positions: usize) -> usize {
    let mut per_position = 5;
    for step in &kernel.steps {
        if matches!(step.instruction, Instruction::Binary(Binary::Power, ..)) {
            per_position += 8;
        }
    }
    positions.saturating_mul(per_position)
}

/// Each term updates the 8 x 8 sums of a tile.
pub fn gemm(inner: usize) -> usize {
    inner.saturating_mul(80)
}

/// A GEMM, after which each of the 8 x 8 scores may be rescaled in two passes over its row.
pub fn scoring(width: usize) -> usize {
    gemm(width).saturating_add(width.saturating_mul(140))
}

/// One row may collect a carry from every point of the merge path.
pub fn spmv(csr: &Csr) -> usize {
    csr.merge_path_len() / MERGE_PATH_STRIDE
}

/// A group clears a row of the product, and walks one row of `a` and the rows of `b` that it names.
pub fn spgemm(a: &Csr, b: &Csr) -> usize {
    let longest_row = a.width().min(a.entry_count());
    2 * longest_row + (2 * b.width() + b.entry_count()) / MIN_GROUP_SIZE
}

/// The maxima of all blocks pass by, and then the `k` best blocks. A larger `k` takes a merge sort.
pub fn top_k(len: usize, k: usize) -> usize {
    if k > MAX_SELECTED {
        return 0;
    }
    let passes = (len / MIN_GROUP_SIZE + k * MIN_GROUP_SIZE) / MAX_SELECTED + 2;
    passes * SELECTION_PASS_ITERATIONS
}

/// One team of work-items may get the nodes that have all the edges.
pub fn bfs(graph: &Csr) -> usize {
    graph.merge_path_len() / 8
}
