//! Writes a stage for each root that fusion chose: the steps of a kernel, or a call of a routine.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use smallvec::{SmallVec, smallvec};

use super::order::{NodeId, Order};
use super::{Binding, KernelWork, RoutineWork, Schedule, Source, Stage, StageId, Work};
use crate::backend::{ArgumentId, InputId, Instruction, Kernel, Sink, Step, StepId};
use crate::graph::{Call, Node, Op};

/// What is known of one node while the stages are written.
#[derive(Clone, Copy, Default)]
struct Lowered {
    /// The stage that stores it, and as which of its outputs.
    output: Option<(StageId, u16)>,
    /// The latest stage that has a step for it, and that step.
    step: Option<(StageId, StepId)>,
    /// The latest stage that has it as an input, and that input.
    input: Option<(StageId, InputId)>,
}

struct Lowering<'a> {
    order: Order<'a>,
    lowered: SmallVec<[Lowered; 8]>,
}

pub(super) fn lower(order: Order<'_>) -> Schedule {
    let lowered = smallvec![Lowered::default(); order.len()];
    let mut lowering = Lowering { order, lowered };
    let mut stages = SmallVec::new();
    for id in lowering.order.ids() {
        let entry = &lowering.order[id];
        if entry.is_computed || !entry.is_root {
            continue;
        }
        let node = entry.node;
        let stage = StageId(stages.len() as u32);
        match &node.op {
            // `source` finds it through its call.
            Op::Output(_) => continue,
            Op::Call(call) => stages.push(lowering.routine_stage(id, call)),
            _ => stages.push(KernelBuilder::build(&mut lowering, id, stage)),
        }
        lowering.lowered[id.index()].output = Some((stage, 0));
    }
    let results = lowering
        .order
        .results
        .iter()
        .map(|&id| lowering.source(id))
        .collect();
    Schedule { stages, results }
}

impl Lowering<'_> {
    /// Where the elements of a node that is stored, or computed already, are found.
    fn source(&self, id: NodeId) -> Source {
        let entry = &self.order[id];
        let node = entry.node;
        let output = match node.op {
            Op::Parameter(_) => {
                node.was_scheduled.store(true, Relaxed);
                return Source::Parameter(Arc::clone(node));
            }
            _ if entry.is_computed => None,
            // Another thread may have finished the call while this graph was being listed.
            Op::Output(index) => {
                let call = self.lowered[entry.operand(0).index()].output;
                call.map(|(stage, _)| (stage, index as u16))
            }
            _ => self.lowered[id.index()].output,
        };
        match output {
            Some((stage, index)) => Source::Output {
                stage,
                index,
                bytes: node.len * node.element.size(),
            },
            None => Source::Data(node.data().expect("no stage is needed for it")),
        }
    }

    fn routine_stage(&self, id: NodeId, call: &Call) -> Stage {
        let entry = &self.order[id];
        let node = entry.node;
        let work = RoutineWork {
            routine: call.routine.clone(),
            work: call.work,
            scratch_bytes: call.scratch_bytes,
            element: node.element,
            output_len: node.len,
            outputs: if node.has_parameters {
                Weak::new()
            } else {
                Arc::downgrade(&call.outputs)
            },
        };
        Stage {
            work: Work::Routine(work),
            inputs: entry
                .operands()
                .map(|operand| self.source(operand))
                .collect(),
        }
    }
}

/// Writes the steps of one kernel.
struct KernelBuilder<'a, 'graph> {
    lowering: &'a mut Lowering<'graph>,
    root: NodeId,
    stage: StageId,
    steps: Vec<Step>,
    inputs: SmallVec<[Source; 4]>,
    arguments: SmallVec<[u64; 4]>,
    bindings: Vec<Binding>,
}

impl<'a, 'graph> KernelBuilder<'a, 'graph> {
    fn build(lowering: &'a mut Lowering<'graph>, root: NodeId, stage: StageId) -> Stage {
        let node = lowering.order[root].node;
        let mut builder = Self {
            lowering,
            root,
            stage,
            steps: Vec::with_capacity(16),
            inputs: SmallVec::new(),
            arguments: SmallVec::new(),
            bindings: Vec::new(),
        };
        let result = if node.op.is_sink() {
            builder.operand_step(root, 0)
        } else {
            builder.step(root)
        };
        let sink = builder.sink();
        let side_outputs = builder.side_outputs();

        let work = KernelWork {
            kernel: Kernel {
                steps: builder.steps,
                result,
                sink,
                side_outputs,
            },
            arguments: builder.arguments,
            bindings: builder.bindings,
            len: if sink == Sink::Store {
                node.len
            } else {
                node.operands[0].len
            },
            output_len: node.len,
        };
        Stage {
            work: Work::Kernel(work),
            inputs: builder.inputs,
        }
    }

    fn sink(&mut self) -> Sink {
        match self.lowering.order[self.root].node.op {
            Op::Reduce(reduction) => Sink::Reduce(reduction),
            Op::ReduceAxis {
                reduction,
                extent,
                inner,
            } => Sink::ReduceAxis {
                reduction,
                extent: self.argument(extent as u64),
                inner: self.argument(inner as u64),
            },
            Op::RunningSum => Sink::RunningSum,
            Op::Filter => Sink::Filter {
                mask: self.operand_step(self.root, 1),
            },
            _ => Sink::Store,
        }
    }

    /// Computes and stores the other results that were fused into this kernel.
    fn side_outputs(&mut self) -> SmallVec<[StepId; 4]> {
        let mut steps = SmallVec::new();
        for position in 0..self.lowering.order.results.len() {
            let id = self.lowering.order.results[position];
            let entry = &self.lowering.order[id];
            let is_fused_here =
                entry.kernel == Some(self.root) && !entry.is_root && !entry.is_computed;
            if is_fused_here && self.lowered(id).output.is_none() {
                steps.push(self.step(id));
                self.lowered(id).output = Some((self.stage, steps.len() as u16));
            }
        }
        steps
    }

    fn lowered(&mut self, id: NodeId) -> &mut Lowered {
        &mut self.lowering.lowered[id.index()]
    }

    /// The step that gives a node's elements. The size of a kernel bounds the recursion.
    fn step(&mut self, id: NodeId) -> StepId {
        if let Some((stage, step)) = self.lowered(id).step
            && stage == self.stage
        {
            return step;
        }
        let node = self.lowering.order[id].node;
        node.was_scheduled.store(true, Relaxed);
        let instruction = self.instruction(id);

        let step = StepId::new(self.steps.len());
        self.steps.push(Step {
            instruction,
            element: node.element,
            is_uniform: node.len == 1,
        });
        self.lowered(id).step = Some((self.stage, step));
        step
    }

    fn instruction(&mut self, id: NodeId) -> Instruction {
        let entry = &self.lowering.order[id];
        let node = entry.node;
        let is_stored_elsewhere = entry.is_computed || (entry.is_root && id != self.root);
        match node.op {
            Op::Constant(number) => Instruction::Constant {
                bits: self.argument(number.to_bits()),
            },
            _ if is_stored_elsewhere => Instruction::Load {
                input: self.input(id),
            },
            Op::Position => Instruction::Position,
            Op::Random { seed } => Instruction::Random {
                seed: self.bound_argument(seed, node.operands.first()),
            },
            Op::Argument(_) => Instruction::Constant {
                bits: self.bound_argument(0, Some(node)),
            },
            Op::Unary(op) => Instruction::Unary(op, self.operand_step(id, 0)),
            Op::Binary(op) => {
                Instruction::Binary(op, self.operand_step(id, 0), self.operand_step(id, 1))
            }
            Op::Select => Instruction::Select {
                mask: self.operand_step(id, 0),
                if_true: self.operand_step(id, 1),
                if_false: self.operand_step(id, 2),
            },
            Op::Convert => Instruction::Convert(self.operand_step(id, 0)),
            Op::Resize if node.len < node.operands[0].len => Instruction::Load {
                input: self.first_operand_input(id),
            },
            Op::Resize => Instruction::LoadPadded {
                input: self.first_operand_input(id),
                fill: self.operand_step(id, 1),
            },
            Op::Gather => Instruction::Gather {
                input: self.first_operand_input(id),
                index: self.operand_step(id, 1),
            },
            Op::Repeat { inner, times } => Instruction::LoadRepeated {
                input: self.first_operand_input(id),
                inner: self.argument(inner as u64),
                period: self.argument((inner * times) as u64),
            },
            Op::Window {
                pitch,
                shift,
                width,
            } => Instruction::LoadWindow {
                input: self.first_operand_input(id),
                pitch: self.argument(pitch as u64),
                shift: self.argument(shift as u64),
                width: self.width_argument(width as u64),
            },
            _ => unreachable!("leaves, sinks and routines are stored"),
        }
    }

    fn operand_step(&mut self, id: NodeId, position: usize) -> StepId {
        self.step(self.lowering.order[id].operand(position))
    }

    fn first_operand_input(&mut self, id: NodeId) -> InputId {
        self.input(self.lowering.order[id].operand(0))
    }

    fn input(&mut self, id: NodeId) -> InputId {
        if let Some((stage, input)) = self.lowered(id).input
            && stage == self.stage
        {
            return input;
        }
        let input = InputId::new(self.inputs.len());
        self.inputs.push(self.lowering.source(id));
        self.lowered(id).input = Some((self.stage, input));
        input
    }

    /// Windows of one width share that argument, and so the division by it.
    fn width_argument(&mut self, width: u64) -> ArgumentId {
        for step in &self.steps {
            if let Instruction::LoadWindow { width: known, .. } = step.instruction
                && self.arguments[known.index()] == width
            {
                return known;
            }
        }
        self.argument(width)
    }

    fn bound_argument(&mut self, bits: u64, source: Option<&Arc<Node>>) -> ArgumentId {
        let argument = self.argument(bits);
        if let Some(node) = source {
            node.was_scheduled.store(true, Relaxed);
            let node = Arc::clone(node);
            self.bindings.push(Binding { argument, node });
        }
        argument
    }

    fn argument(&mut self, bits: u64) -> ArgumentId {
        self.arguments.push(bits);
        ArgumentId::new(self.arguments.len() - 1)
    }
}
