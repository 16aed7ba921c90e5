//! Kernel fusion: decides which nodes are computed together.
//!
//! This is greedy producer-consumer fusion, from the results down. An elementwise node joins its
//! consumers' kernel if they are all in one, and that one has room. Any other node is the root of
//! a stage of its own, and is stored. So nothing is computed twice, and maps fuse with each other
//! and with the reduction that takes them.
//!
//! A result that joins a kernel becomes a side output of it. A result that nothing consumes joins
//! the kernel of a later result of the same length, so that the two share one pass.
//!
//! It is not optimal: a cheap node that two kernels use is stored, even where computing it twice
//! would move less memory.

use super::order::{NodeId, Order};
use crate::graph::Op;
use crate::limits::MAX_KERNEL_ARGUMENTS;
use crate::tuning::MAX_KERNEL_STEPS;

/// Joining a kernel replaces one of its arguments with the node's own, of which there are four
/// at most.
const MAX_ADDED_ARGUMENTS: usize = 3;

/// Sets `is_root` and `kernel` of each entry.
pub(super) fn assign_kernels(order: &mut Order<'_>, fuses: bool) {
    for id in order.ids().rev() {
        let entry = &mut order[id];
        if entry.is_computed {
            continue;
        }
        match entry.node.op {
            Op::Call(_) | Op::Output(_) => {
                entry.is_root = true;
                for operand in entry.operands() {
                    order[operand].is_root = true;
                }
            }
            // These read nothing, so each kernel that needs them makes them anew.
            Op::Position | Op::Random { .. } | Op::Argument(_) if entry.kernel.is_some() => {
                entry.is_root |= entry.is_result;
            }
            _ => {
                let joined = if fuses {
                    kernel_to_join(order, id)
                } else {
                    None
                };
                add_to_kernel(order, id, joined.unwrap_or(id));
            }
        }
    }
}

/// All consumers of the node have their kernels.
fn kernel_to_join(order: &Order<'_>, id: NodeId) -> Option<NodeId> {
    let entry = &order[id];
    if entry.is_root || entry.node.op.is_sink() {
        return None;
    }
    let can_join = |&root: &NodeId| {
        has_room(order, root) && (!entry.is_result || can_store(order, root, entry.node.len))
    };
    match entry.kernel {
        Some(root) => Some(root).filter(can_join),
        // Fusion has passed the later results only, so only they have a kernel.
        None => order
            .results
            .iter()
            .copied()
            .filter(|&result| order[result].step_count > 0)
            .find(can_join),
    }
}

fn has_room(order: &Order<'_>, root: NodeId) -> bool {
    order[root].argument_count + MAX_ADDED_ARGUMENTS <= MAX_KERNEL_ARGUMENTS
        && order[root].step_count < MAX_KERNEL_STEPS
}

/// Whether a kernel can have a side output of `len` elements.
fn can_store(order: &Order<'_>, root: NodeId, len: usize) -> bool {
    let node = order[root].node;
    let kernel_len = match &node.op {
        Op::Reduce(_) => node.operands[0].len,
        other if other.is_sink() => return false,
        _ => node.len,
    };
    len > 1 && len == kernel_len
}

fn add_to_kernel(order: &mut Order<'_>, id: NodeId, root: NodeId) {
    let node = order[id].node;
    let was_an_argument = order[id].kernel == Some(root);
    let is_side_output = order[id].is_result && root != id;
    order[id].is_root = root == id;
    order[id].kernel = Some(root);

    let mut added_arguments = usize::from(is_side_output);
    added_arguments += match node.op {
        Op::Repeat { .. } | Op::ReduceAxis { .. } => 2,
        Op::Window { .. } => 3,
        _ => 0,
    };
    for (position, operand) in order[id].operands().enumerate() {
        let operand = &mut order[operand];
        let other_consumer = operand.kernel.replace(root);
        let needs_stored = node.op.needs_stored(position);
        if other_consumer != Some(root) || needs_stored {
            added_arguments += 1;
        }
        let is_shared = other_consumer.is_some_and(|other| other != root);
        if needs_stored || (is_shared && !operand.node.operands.is_empty()) {
            operand.is_root = true;
        }
    }

    let root = &mut order[root];
    root.argument_count = root.argument_count + added_arguments - usize::from(was_an_argument);
    root.step_count += 1;
}
