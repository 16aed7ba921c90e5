//! One operation of the graph. A node is flat: shapes and labels belong to the `Tensor` around it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::backend::{Data, Outputs, Routine};
use crate::buffer::Element;
use crate::ops::{Binary, Reduction, Unary};
use crate::stack::with_enough_stack;

/// Dropping a graph of this weight cannot overflow the stack.
const MAX_SHALLOW_WEIGHT: u16 = 16;

pub(crate) type Operands = SmallVec<[Arc<Node>; 2]>;

/// No operand is empty. Those of an elementwise operation have its length, or one element.
pub(crate) struct Node {
    pub op: Op,
    pub operands: Operands,
    pub element: Element,
    pub len: usize,
    /// The operations in this node's tree, each counted as often as it is used. It is `u16::MAX`
    /// if any of them is not elementwise, and 0 for a leaf.
    pub weight: u16,
    /// The longest path to a leaf.
    pub depth: u32,
    /// Whether any input below it is on a device.
    pub reads_device: bool,
    /// Whether any leaf below it is a parameter, so that its result can change.
    pub has_parameters: bool,
    /// Whether some kernel has computed it, or for a parameter, whether some schedule reads it.
    pub was_scheduled: AtomicBool,
    /// The outermost differentiation that its elements depend on.
    pub watch: Option<Arc<Watch>>,
}

/// A differentiation. While it lasts, what depends on its inputs must stay in the graph.
pub(crate) struct Watch {
    /// How many others it is inside.
    pub depth: usize,
    pub is_over: AtomicBool,
}

/// Why a node stands for its first operand. No schedule has such a node.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Alias {
    /// A gradient is taken with respect to it.
    Watched,
    /// No gradient passes through it.
    Stopped,
    /// The caller knows, by this number, its gradient with respect to the other operands.
    Custom(usize),
    /// Its elements are indices below this.
    Below(u32),
}

pub(crate) enum Op {
    // Leaves.
    Input(Data),
    /// One element, which kernels get as an argument and not in a buffer.
    Constant(f64),
    /// An input that can be replaced between runs.
    Parameter(Mutex<Data>),

    // Elementwise operations, which fuse.
    /// 0, 1, 2 and so on.
    Position,
    /// An `Argument` as its operand changes the seed.
    Random {
        seed: u64,
    },
    /// The bits of one `f64`, which can be replaced between runs.
    Argument(AtomicU64),
    Alias(Alias),
    Unary(Unary),
    Binary(Binary),
    /// The operands are the mask, and the elements for true and for false.
    Select,
    /// Converts to the node's type. This also broadcasts an operand of one element.
    Convert,
    /// Truncates the first operand, or pads it with the second.
    Resize,
    /// The first operand's elements at the second's indices.
    Gather,
    /// Repeats each run of `inner` elements so many times.
    Repeat {
        inner: usize,
        times: usize,
    },
    /// From each run of `pitch` elements, `width` from the position `shift` on. Those outside the run are 0.
    Window {
        pitch: usize,
        shift: i64,
        width: usize,
    },

    // Sinks. Each ends a kernel, and the operations before it fuse into that.
    Reduce(Reduction),
    /// Reduces each set of `extent` elements that lie `inner` apart.
    ReduceAxis {
        reduction: Reduction,
        extent: usize,
        inner: usize,
    },
    RunningSum,
    /// The first operand's elements where the second is true.
    Filter,

    // Routines, which read and write whole buffers.
    /// The first output of a routine.
    Call(Box<Call>),
    /// A later output of the operand, which is a `Call`.
    Output(usize),
}

pub(crate) struct Call {
    pub routine: Routine,
    /// Its cost on the CPU, in operations on single elements.
    pub work: usize,
    /// The bytes that it allocates, with its outputs.
    pub scratch_bytes: usize,
    /// Its outputs, once it has run, so that graphs which share the call do not repeat it.
    /// This stays empty if the node has parameters.
    pub outputs: Arc<OnceLock<Outputs>>,
}

impl Op {
    /// The same operation, for other operands. It must have some.
    pub fn duplicate(&self) -> Self {
        match *self {
            Self::Unary(function) => Self::Unary(function),
            Self::Binary(function) => Self::Binary(function),
            Self::Select => Self::Select,
            Self::Convert => Self::Convert,
            Self::Resize => Self::Resize,
            Self::Gather => Self::Gather,
            Self::Repeat { inner, times } => Self::Repeat { inner, times },
            Self::Reduce(reduction) => Self::Reduce(reduction),
            Self::ReduceAxis {
                reduction,
                extent,
                inner,
            } => Self::ReduceAxis {
                reduction,
                extent,
                inner,
            },
            Self::RunningSum => Self::RunningSum,
            Self::Filter => Self::Filter,
            Self::Call(ref call) => Self::Call(Box::new(Call {
                routine: call.routine.clone(),
                outputs: Arc::default(),
                ..**call
            })),
            Self::Output(index) => Self::Output(index),
            _ => unreachable!("inlining makes its own windows, and keeps the others"),
        }
    }

    pub fn is_leaf(&self) -> bool {
        matches!(
            self,
            Self::Input(_) | Self::Constant(_) | Self::Parameter(_)
        )
    }

    pub fn is_sink(&self) -> bool {
        matches!(
            self,
            Self::Reduce(_) | Self::ReduceAxis { .. } | Self::RunningSum | Self::Filter
        )
    }

    fn stops_gradients(&self) -> bool {
        match self {
            Self::Reduce(reduction) | Self::ReduceAxis { reduction, .. } => {
                reduction.returns_position()
            }
            _ => matches!(self, Self::Alias(Alias::Stopped)),
        }
    }

    pub fn is_routine(&self) -> bool {
        matches!(self, Self::Call(_) | Self::Output(_))
    }

    /// Whether it only reads its operand at other positions, which each user does best for itself.
    pub fn is_view(&self) -> bool {
        matches!(self, Self::Repeat { .. } | Self::Window { .. })
    }

    /// Whether it reads this operand at other positions than its own, so that it must be stored.
    pub fn needs_stored(&self, operand: usize) -> bool {
        match self {
            Self::Resize | Self::Gather | Self::Repeat { .. } | Self::Window { .. } => operand == 0,
            _ => self.is_routine(),
        }
    }
}

impl Node {
    /// Any operation without elements becomes an empty input.
    pub fn new(op: Op, element: Element, len: usize, operands: Operands) -> Arc<Self> {
        Self::watched(op, element, len, operands, None)
    }

    /// Like [`Self::new`], for a node that `watch` depends on whatever its operands are.
    pub fn watched(
        op: Op,
        element: Element,
        len: usize,
        operands: Operands,
        mut watch: Option<Arc<Watch>>,
    ) -> Arc<Self> {
        if len == 0 && !matches!(op, Op::Input(_)) {
            return Self::input(Data::from_f64s(element, &[]));
        }
        let weight = match &op {
            op if op.is_leaf() => 0,
            op if op.is_sink() || op.is_routine() => u16::MAX,
            _ => 1,
        };
        for own in operands.iter().filter_map(|operand| operand.live_watch()) {
            if watch.as_ref().is_none_or(|other| own.depth < other.depth) {
                watch = Some(Arc::clone(own));
            }
        }
        let mut node = Self {
            watch: watch.filter(|_| element.is_float() && !op.stops_gradients()),
            reads_device: matches!(op, Op::Input(Data::Device(_))),
            has_parameters: matches!(op, Op::Parameter(_) | Op::Argument(_)),
            op,
            operands,
            element,
            len,
            weight,
            depth: 0,
            was_scheduled: AtomicBool::new(false),
        };
        for operand in &node.operands {
            node.weight = node.weight.saturating_add(operand.weight);
            node.depth = node.depth.max(operand.depth.saturating_add(1));
            node.reads_device |= operand.reads_device;
            node.has_parameters |= operand.has_parameters;
        }
        Arc::new(node)
    }

    /// A single element on the host becomes a constant.
    pub fn input(data: Data) -> Arc<Self> {
        let element = data.element();
        let len = data.len();
        if len == 1
            && let Some(number) = data.first_on_host()
        {
            return Self::constant(element, number);
        }
        Self::new(Op::Input(data), element, len, Operands::new())
    }

    pub fn constant(element: Element, number: f64) -> Arc<Self> {
        Self::new(
            Op::Constant(element.round(number)),
            element,
            1,
            Operands::new(),
        )
    }

    #[inline]
    pub fn live_watch(&self) -> Option<&Arc<Watch>> {
        self.watch
            .as_ref()
            .filter(|watch| !watch.is_over.load(Relaxed))
    }

    /// The node that has its elements, behind any aliases.
    #[inline]
    pub fn resolved(self: &Arc<Self>) -> &Arc<Self> {
        let mut node = self;
        while let Op::Alias(_) = node.op {
            node = &node.operands[0];
        }
        node
    }

    /// Its elements, if there is nothing left to compute.
    pub fn data(&self) -> Option<Data> {
        if self.live_watch().is_some() {
            return None;
        }
        match &self.op {
            Op::Input(data) => Some(data.clone()),
            Op::Constant(number) => Some(Data::from_f64s(self.element, &[*number])),
            Op::Parameter(data) => Some(data.lock().clone()),
            Op::Call(_) => self.finished_output(0),
            Op::Output(index) => self.operands[0].finished_output(*index),
            _ => None,
        }
    }

    /// Whether a schedule needs no stage for it. Once that is so, it stays so.
    pub fn is_computed(&self) -> bool {
        match &self.op {
            Op::Call(call) => call.outputs.get().is_some(),
            Op::Output(_) => self.operands[0].is_computed(),
            op => op.is_leaf(),
        }
    }

    fn finished_output(&self, index: usize) -> Option<Data> {
        let Op::Call(call) = &self.op else {
            return None;
        };
        Some(call.outputs.get()?[index].clone())
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if self.weight > MAX_SHALLOW_WEIGHT {
            with_enough_stack(|| self.operands.clear());
        }
    }
}
