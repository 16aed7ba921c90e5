//! Rematerialisation: rewrites a graph of small arrays so that it fuses into fewer kernels.
//!
//! Fusion stores a node that two kernels use, and any node that is sliced or padded. On a device, the
//! launch for that costs more than computing a small array again. So here each stored node gets its own
//! copy of the elementwise nodes below it, and windows move through those to where they load.
//! That takes longer than a launch, so only a step that is replayed is worth it.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::buffer::Element;
use crate::graph::{Node, Op, Tensor};
use crate::tuning::{MAX_INLINED_LEN, MAX_INLINED_STEPS};

type Address = *const Node;

/// The fields of an [`Op::Window`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Window {
    pitch: usize,
    shift: i64,
    width: usize,
}

#[derive(Default)]
struct Inliner {
    /// The new form of each node that is not copied.
    stored: HashMap<Address, Arc<Node>>,
    /// The copies for the node that is being rewritten.
    copies: HashMap<(Address, Option<Window>), Arc<Node>>,
}

/// Nodes with the same elements as `roots`. What depends on no parameter stays as it is.
pub(crate) fn inline(roots: &[Arc<Node>]) -> Vec<Arc<Node>> {
    let nodes = operands_first(roots);
    let mut needed: HashSet<Address> = roots.iter().map(address).collect();
    for node in &nodes {
        if window_of(node).is_some() && node.len <= MAX_INLINED_LEN {
            continue;
        }
        let operands = node.operands.iter().enumerate();
        let stored = operands.filter(|&(position, _)| node.op.needs_stored(position));
        needed.extend(stored.map(|(_, operand)| address(operand)));
    }

    let mut inliner = Inliner::default();
    let mut step_counts: HashMap<Address, usize> = HashMap::default();
    for node in nodes {
        let count_of = |operand| step_counts.get(&address(operand)).unwrap_or(&1);
        let step_count = 1 + node.operands.iter().map(count_of).sum::<usize>();
        let is_cheap = step_count <= MAX_INLINED_STEPS && node.len <= MAX_INLINED_LEN;
        let is_copyable = is_pointwise(node) || window_of(node).is_some();
        if is_cheap && is_copyable && !needed.contains(&address(node)) {
            step_counts.insert(address(node), step_count);
        } else {
            inliner.copies.clear();
            let new = inliner.copy(node, None);
            inliner.stored.insert(address(node), new);
        }
    }
    roots.iter().map(|root| inliner.read(root, None)).collect()
}

fn address(node: &Arc<Node>) -> Address {
    Arc::as_ptr(node.resolved())
}

/// Whether it is an operation whose elements can differ from step to step.
fn varies(node: &Node) -> bool {
    node.has_parameters
        && !matches!(
            node.op,
            Op::Parameter(_) | Op::Argument(_) | Op::Random { .. }
        )
}

fn is_pointwise(node: &Node) -> bool {
    matches!(
        node.op,
        Op::Unary(_) | Op::Binary(_) | Op::Select | Op::Convert
    )
}

fn window_of(node: &Node) -> Option<Window> {
    match node.op {
        Op::Window {
            pitch,
            shift,
            width,
        } => Some(Window {
            pitch,
            shift,
            width,
        }),
        _ => None,
    }
}

/// The operations that vary, in topological order.
fn operands_first(roots: &[Arc<Node>]) -> Vec<&Arc<Node>> {
    let mut seen = HashSet::default();
    let mut nodes = Vec::new();
    let mut pending = Vec::from_iter(roots.iter().map(|root| (root.resolved(), false)));
    while let Some((node, has_operands)) = pending.pop() {
        if has_operands {
            nodes.push(node);
        } else if varies(node) && seen.insert(address(node)) {
            pending.push((node, true));
            pending.extend(
                node.operands
                    .iter()
                    .map(|operand| (operand.resolved(), false)),
            );
        }
    }
    nodes
}

impl Inliner {
    /// A node's elements, or a window of them. Where that is past the node's rows, they may be anything.
    fn read(&mut self, node: &Arc<Node>, window: Option<Window>) -> Arc<Node> {
        let node = node.resolved();
        if let Some(known) = self.copies.get(&(address(node), window)) {
            return Arc::clone(known);
        }
        let stored = self.stored.get(&address(node));
        let new = match stored.or((!varies(node)).then_some(node)) {
            Some(stored) => seen_through(Arc::clone(stored), window),
            None => self.copy(node, window),
        };
        self.copies
            .insert((address(node), window), Arc::clone(&new));
        new
    }

    fn copy(&mut self, node: &Arc<Node>, outer: Option<Window>) -> Arc<Node> {
        let len = outer.map_or(node.len, |outer| node.len / outer.pitch * outer.width);
        let Some(own) = window_of(node) else {
            let read =
                |operand: &Arc<Node>| self.read(operand, outer.filter(|_| operand.len == node.len));
            let operands = node.operands.iter().map(read).collect();
            return Node::new(node.op.duplicate(), node.element, len, operands);
        };
        let window = match outer {
            None => own,
            Some(outer) if outer.pitch == own.width => Window {
                pitch: own.pitch,
                shift: own.shift + outer.shift,
                width: outer.width,
            },
            // They disagree on where rows end.
            Some(_) => return seen_through(self.read(node, None), outer),
        };
        let inside = self.read(&node.operands[0], Some(window));
        let is_load = window_of(&inside) == Some(window);
        let is_within = window.shift >= 0 && window.shift as usize + window.width <= window.pitch;
        if is_load || is_within {
            return inside;
        }
        let everywhere = Tensor::scalar(Element::Bool, 1.0).broadcast_to(node.operands[0].len);
        let mask = seen_through(everywhere.into_node(), Some(window));
        let zero = Tensor::scalar(node.element, 0.0);
        let operands = [mask, inside, zero.into_node()];
        Node::new(
            Op::Select,
            node.element,
            len,
            operands.into_iter().collect(),
        )
    }
}

fn seen_through(node: Arc<Node>, window: Option<Window>) -> Arc<Node> {
    let Some(Window {
        pitch,
        shift,
        width,
    }) = window
    else {
        return node;
    };
    Tensor::from_node(node)
        .window(pitch, shift, width)
        .into_node()
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::schedule::Schedule;
    use crate::{Data, Options, Parameter, Reduction, Runtime, Unary};

    const SHAPE: [usize; 2] = [4, 6];

    /// A matrix of the same shape as `x` and `y`.
    fn combine(random: &mut Rng, x: Tensor, y: Tensor) -> crate::Result<Tensor> {
        let axis = random.usize(..2);
        let extent = SHAPE[axis];
        let cut = random.usize(..=extent);
        let axis = axis as i64;
        match random.u8(..7) {
            0 => x.times(y),
            1 => x.unary(Unary::Cosine).plus(y.reduce(Reduction::Max)),
            2 => Tensor::concat(&[x.slice(axis, cut..extent)?, y.slice(axis, 0..cut)?], axis),
            3 => {
                let parts = [
                    x.slice(axis, 0..cut)?.plus(1.0)?,
                    y.slice(axis, cut..extent)?.unary(Unary::Cosine),
                ];
                Tensor::concat(&parts, axis)
            }
            4 => x
                .reshape(&[2, 12])?
                .slice(1, 5..11)?
                .slice(0, 1..2)?
                .plus(y),
            5 => x.transpose()?.reshape(&SHAPE)?.minus(y),
            _ => x.reduce_axis(Reduction::Sum, 0)?.times(y),
        }
    }

    #[test]
    fn it_keeps_the_elements_and_saves_stages() {
        let options = Options::default();
        let elements = |node: &Arc<Node>| {
            let tensor = Tensor::from_node(Arc::clone(node));
            Runtime::new(&options).to_f64s(tensor).unwrap().to_vec()
        };
        let mut stage_counts = [0; 2];
        for seed in 0..500 {
            let mut random = Rng::with_seed(seed);
            let mut draw = || Data::from_f64s(Element::F64, &[(); 24].map(|()| random.f64()));
            let leaves = [Parameter::new(draw()).tensor(), draw().into()];
            let mut all = Vec::from_iter(leaves.map(|leaf| leaf.reshape(&SHAPE).unwrap()));
            for _ in 0..8 {
                let [x, y] =
                    [(); 2].map(|()| random.choice(all.iter().rev().take(3)).unwrap().clone());
                all.push(combine(&mut random, x, y).unwrap());
            }
            let roots = Vec::from_iter(all.drain(8..).map(Tensor::into_node));
            let inlined = inline(&roots);
            for (count, roots) in stage_counts.iter_mut().zip([&roots, &inlined]) {
                *count += Schedule::new(roots, true).unwrap().stages.len();
            }
            for (before, after) in roots.iter().zip(&inlined) {
                assert_eq!(elements(before), elements(after), "seed {seed}");
            }
        }
        assert!(stage_counts[1] < stage_counts[0], "{stage_counts:?}");
    }
}
