//! Cuts a graph into kernels.
//!
//! Nodes are visited from the root down. An elementwise node joins the kernel of its consumers if
//! they are all in one, and that one has room. Any other node ends a kernel of its own, and is
//! stored. So nothing is computed twice, and maps fuse with each other and with their reduction.

use std::cmp::Reverse;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use smallvec::{SmallVec, smallvec};

use super::backend::{Data, Finish, Instruction, Kernel, Step};
use super::graph::{Graph, Node, Op};

/// Inputs and constants of one kernel. OpenCL promises room for 1,024 bytes of arguments.
const MOST_ARGUMENTS: usize = 56;
/// Operations in one kernel. Longer ones gain little, and take long to build.
const MOST_STEPS: usize = 256;

/// Up to this many nodes, searching them is quicker than keeping a table.
const MOST_SEARCHED: usize = 16;

pub(super) enum Source {
    Given(Data),
    /// The output of an earlier stage.
    Stage(usize),
}

/// A kernel, and where its arguments come from.
pub(super) struct Stage {
    pub kernel: Kernel,
    pub inputs: SmallVec<[Source; 4]>,
    pub arguments: SmallVec<[u64; 4]>,
    pub len: usize,
    pub output_len: usize,
}

/// What is known of one distinct node.
struct Entry<'a> {
    graph: &'a Graph,
    operands: [usize; 3],
    /// The node that ends the kernel in which this one is computed, as far as is known.
    owner: Option<usize>,
    is_stored: bool,
    /// The kernel that last counted this node among its arguments.
    counted_by: usize,
    /// For a stored node: its kernel's arguments and operations so far, and then its stage.
    arguments: usize,
    steps: usize,
    stage: usize,
    /// The last kernel that computed it, and the step at which it did.
    lowered: (usize, usize),
    /// The last kernel that read its elements, and as which input.
    bound: (usize, usize),
}

const NONE: usize = usize::MAX;

/// The stages that compute a graph which is more than an input. The last one gives the result.
pub(super) fn schedule(root: &Graph, fuses: bool) -> SmallVec<[Stage; 1]> {
    let mut entries = operands_first(root);
    for at in (0..entries.len()).rev() {
        assign(&mut entries, at, fuses);
    }
    let mut stages = SmallVec::new();
    for at in 0..entries.len() {
        if entries[at].is_stored && !is_given(&entries[at].graph.0) {
            entries[at].stage = stages.len();
            stages.push(Lowering::stage(&mut entries, at));
        }
    }
    stages
}

fn is_given(node: &Node) -> bool {
    matches!(node.op, Op::Input(_) | Op::Constant(_))
}

/// Lists each node once. Inputs that share their elements count as one node.
///
/// The deepest operand comes first. So a term of a long sum lies next to the addition that takes it:
/// it finds room in that one's kernel, or at least is not stored long before it is read.
fn operands_first(root: &Graph) -> Vec<Entry<'_>> {
    let identity = |graph: &Graph| match &graph.0.op {
        Op::Input(data) => (data.address(), true),
        _ => (std::sync::Arc::as_ptr(&graph.0).addr(), false),
    };
    let (mut entries, mut places) = (Vec::with_capacity(8), HashMap::default());
    let mut searched: SmallVec<[_; MOST_SEARCHED]> = SmallVec::new();
    let mut path: SmallVec<[_; 8]> = smallvec![(root, [NONE; 3])];
    while let Some((graph, operands)) = path.last_mut() {
        let unlisted = graph
            .0
            .operands
            .iter()
            .zip(operands.iter_mut())
            .filter(|it| *it.1 == NONE);
        if let Some((operand, place)) = unlisted.min_by_key(|it| Reverse(it.0.0.depth)) {
            let wanted = identity(operand);
            let early = searched.iter().position(|known| *known == wanted);
            match early.or_else(|| places.get(&wanted).copied()) {
                Some(known) => *place = known,
                None => path.push((operand, [NONE; 3])),
            }
            continue;
        }
        if entries.len() < MOST_SEARCHED {
            searched.push(identity(graph));
        } else {
            places.insert(identity(graph), entries.len());
        }
        entries.push(Entry {
            graph,
            operands: *operands,
            owner: None,
            is_stored: false,
            counted_by: NONE,
            arguments: 0,
            steps: 0,
            stage: NONE,
            lowered: (NONE, 0),
            bound: (NONE, 0),
        });
        path.pop();
    }
    entries
}

/// Decides where a node is computed. All of its consumers have been decided.
fn assign(entries: &mut [Entry<'_>], at: usize, fuses: bool) {
    let node = &*entries[at].graph.0;
    let is_made_on_the_spot = matches!(node.op, Op::Position | Op::Random { .. });
    if is_given(node) || (is_made_on_the_spot && entries[at].owner.is_some()) {
        return;
    }
    let is_elementwise = !matches!(
        node.op,
        Op::Reduce(_) | Op::Along { .. } | Op::RunningSum | Op::Keep
    );
    let has_room = |&owner: &usize| {
        entries[owner].arguments + 2 <= MOST_ARGUMENTS && entries[owner].steps < MOST_STEPS
    };
    let joined = entries[at]
        .owner
        .filter(has_room)
        .filter(|_| fuses && is_elementwise && !entries[at].is_stored);
    let owner = joined.unwrap_or(at);
    entries[at].is_stored = joined.is_none();
    entries[owner].arguments -= usize::from(joined.is_some());
    entries[owner].steps += 1;
    entries[owner].arguments +=
        usize::from(matches!(node.op, Op::Repeat { .. } | Op::Along { .. })) * 2;
    for (position, operand) in entries[at]
        .operands
        .into_iter()
        .enumerate()
        .take(node.operands.len())
    {
        let is_new = std::mem::replace(&mut entries[operand].counted_by, owner) != owner;
        let is_read_whole =
            position == 0 && matches!(node.op, Op::Resize | Op::Gather | Op::Repeat { .. });
        entries[owner].arguments += usize::from(is_new || is_read_whole);
        let operand = &mut entries[operand];
        let is_shared = operand
            .owner
            .replace(owner)
            .is_some_and(|other| other != owner);
        operand.is_stored |= is_read_whole || (is_shared && !operand.graph.0.operands.is_empty());
    }
}

/// Writes the steps of one kernel.
struct Lowering<'a, 'g> {
    entries: &'a mut [Entry<'g>],
    root: usize,
    steps: Vec<Step>,
    inputs: SmallVec<[Source; 4]>,
    arguments: SmallVec<[u64; 4]>,
}

impl<'a, 'g> Lowering<'a, 'g> {
    fn stage(entries: &'a mut [Entry<'g>], root: usize) -> Stage {
        let (node, [first, second, _]) = (&*entries[root].graph.0, entries[root].operands);
        let steps = Vec::with_capacity(16);
        let mut this = Self {
            entries,
            root,
            steps,
            inputs: smallvec![],
            arguments: smallvec![],
        };
        let (result, finish) = match node.op {
            Op::Reduce(reduction) => (this.step(first), Finish::Reduce(reduction)),
            Op::Along {
                reduction,
                extent,
                inner,
            } => (
                this.step(first),
                Finish::Along {
                    reduction,
                    argument: this.counts(extent, inner),
                },
            ),
            Op::RunningSum => (this.step(first), Finish::RunningSum),
            Op::Keep => (
                this.step(first),
                Finish::Keep {
                    mask: this.step(second),
                },
            ),
            _ => (this.step(root), Finish::Store),
        };
        let len = if finish == Finish::Store {
            node.len
        } else {
            node.operands[0].len()
        };
        let kernel = Kernel {
            steps: this.steps,
            result,
            finish,
        };
        Stage {
            kernel,
            inputs: this.inputs,
            arguments: this.arguments,
            len,
            output_len: node.len,
        }
    }

    /// Recursion is bounded by the size of one kernel.
    fn step(&mut self, at: usize) -> usize {
        let entry = &self.entries[at];
        if entry.lowered.0 == self.root {
            return entry.lowered.1;
        }
        let (node, [a, b, c]) = (&*entry.graph.0, entry.operands);
        node.was_lowered.store(true, Relaxed);
        let instruction = match node.op {
            Op::Constant(number) => Instruction::Constant {
                argument: self.argument(number.to_bits()),
            },
            _ if entry.is_stored && at != self.root => Instruction::Load {
                input: self.input(at),
            },
            Op::Position => Instruction::Position,
            Op::Random { seed } => Instruction::Random {
                argument: self.argument(seed),
            },
            Op::Unary(op) => Instruction::Unary(op, self.step(a)),
            Op::Binary(op) => Instruction::Binary(op, self.step(a), self.step(b)),
            Op::Choose => Instruction::Choose(self.step(a), self.step(b), self.step(c)),
            Op::Convert => Instruction::Convert(self.step(a)),
            Op::Resize if node.len < node.operands[0].len() => Instruction::Load {
                input: self.input(a),
            },
            Op::Resize => Instruction::LoadPadded {
                input: self.input(a),
                fill: self.step(b),
            },
            Op::Gather => Instruction::Gather {
                input: self.input(a),
                position: self.step(b),
            },
            Op::Repeat { inner, times } => Instruction::LoadRepeated {
                input: self.input(a),
                argument: self.counts(inner, inner * times),
            },
            Op::Input(_) | Op::Reduce(_) | Op::Along { .. } | Op::RunningSum | Op::Keep => {
                Instruction::Load {
                    input: self.input(at),
                }
            }
        };
        self.steps.push(Step {
            instruction,
            element: node.element,
            is_uniform: node.len == 1,
        });
        self.entries[at].lowered = (self.root, self.steps.len() - 1);
        self.steps.len() - 1
    }

    fn input(&mut self, at: usize) -> usize {
        let entry = &mut self.entries[at];
        if entry.bound.0 != self.root {
            entry.bound = (self.root, self.inputs.len());
            self.inputs.push(
                entry
                    .graph
                    .data()
                    .map_or(Source::Stage(entry.stage), Source::Given),
            );
        }
        entry.bound.1
    }

    /// Adds two arguments, and gives the place of the first.
    fn counts(&mut self, first: usize, second: usize) -> usize {
        self.arguments.extend([first as u64, second as u64]);
        self.arguments.len() - 2
    }

    fn argument(&mut self, bits: u64) -> usize {
        self.arguments.push(bits);
        self.arguments.len() - 1
    }
}
