//! Computes a kernel's steps for one block of positions at a time.
//!
//! The dispatch on an instruction is paid once for each block. The loop inside is compiled for the
//! widest SIMD that the processor has.

use super::registers::{Allocation, Lane, Registers, Slot};
use super::{Real, with_float_type};
use crate::backend::{HostElement, InputId, Instruction, Launch, StepId, with_element_type};
use crate::buffer::Element;
use crate::ops::{Binary, BinaryVisitor, Unary, UnaryVisitor, uniform};
use crate::simd::{prefetch_bytes, vectorized};
use crate::tuning::BLOCK_LEN;

/// What all threads share while they run one launch.
pub(super) struct Plan<'a> {
    pub launch: &'a Launch<'a>,
    allocation: Allocation,
    /// The steps that are computed anew for each block.
    varying_steps: Vec<StepId>,
    /// The inputs that are read in order.
    streams: Vec<Stream>,
}

struct Stream {
    address: usize,
    element_size: usize,
}

impl<'a> Plan<'a> {
    pub fn new(launch: &'a Launch<'a>) -> Self {
        let mut varying_steps = Vec::new();
        let mut streams = Vec::new();
        for (id, step) in launch.kernel.numbered_steps() {
            match step.streamed_input() {
                Some(input) if launch.len > BLOCK_LEN => streams.push(Stream {
                    address: launch.input(input).address(),
                    element_size: step.element.size(),
                }),
                None if !step.is_uniform => varying_steps.push(id),
                _ => {}
            }
        }
        let allocation = Allocation::new(launch.kernel);
        Self {
            launch,
            allocation,
            varying_steps,
            streams,
        }
    }

    /// Prefetches a part of the block after the one at `start`. There is a part for each step,
    /// because the processor's own prefetcher rests while the steps work within the cache.
    #[inline]
    fn prefetch(&self, start: usize, part: usize) {
        let part_len = BLOCK_LEN.div_ceil(self.varying_steps.len());
        let first = start + BLOCK_LEN + part * part_len;
        for stream in &self.streams {
            prefetch_bytes(
                stream.address + first * stream.element_size,
                part_len * stream.element_size,
            );
        }
    }
}

/// One thread's registers, and the block that they hold.
pub(super) struct Interpreter<'a> {
    plan: &'a Plan<'a>,
    registers: Registers,
    /// The block's first position, and its length.
    start: usize,
    len: usize,
}

impl<'a> Interpreter<'a> {
    /// Allocates the registers, and computes the uniform steps.
    pub fn new(plan: &'a Plan<'a>) -> Self {
        let block_len = plan.launch.len.min(BLOCK_LEN);
        let mut registers = Registers::default();
        for element in Element::ALL {
            let count = plan.allocation.register_count(element);
            with_element_type!(element, T => {
                T::bank_mut(&mut registers).resize_with(count, || vec![T::default(); block_len]);
            });
        }

        let mut interpreter = Self {
            plan,
            registers,
            start: 0,
            len: 1,
        };
        for (id, step) in plan.launch.kernel.numbered_steps() {
            if step.is_uniform {
                interpreter.compute(id);
                with_element_type!(step.element, T => {
                    let register = interpreter.register::<T>(id);
                    let first = register[0];
                    register.fill(first);
                });
            }
        }
        interpreter
    }

    /// Computes all steps for the `len` positions from `start` on.
    #[inline]
    pub fn compute_block(&mut self, start: usize, len: usize) {
        self.start = start;
        self.len = len;
        for (part, &step) in self.plan.varying_steps.iter().enumerate() {
            self.plan.prefetch(start, part);
            self.compute(step);
        }
    }

    /// The block's first position.
    pub fn start(&self) -> usize {
        self.start
    }

    /// The block's elements of the kernel's result.
    #[inline]
    pub fn result<T: Lane>(&self) -> &[T] {
        self.read(self.plan.launch.kernel.result)
    }

    /// The block's elements of a step.
    #[inline]
    pub fn read<T: Lane>(&self, step: StepId) -> &[T] {
        match self.plan.allocation.slot(step) {
            Slot::Input(input) => &self.input(input)[self.start..][..self.len],
            Slot::Register(register) => &T::bank(&self.registers)[register][..self.len],
        }
    }

    #[inline]
    fn input<T: Lane>(&self, input: InputId) -> &'a [T] {
        T::vector_of(self.plan.launch.input(input))
    }

    #[inline]
    fn element(&self, step: StepId) -> Element {
        self.plan.launch.kernel[step].element
    }

    #[inline]
    fn register<T: Lane>(&mut self, step: StepId) -> &mut Vec<T> {
        let Slot::Register(register) = self.plan.allocation.slot(step) else {
            unreachable!("an input is not computed")
        };
        &mut T::bank_mut(&mut self.registers)[register]
    }

    #[inline]
    fn compute(&mut self, step: StepId) {
        match self.plan.launch.kernel[step].instruction {
            Instruction::Unary(Unary::Not, x) => self.map(step, x, |x: bool| !x),
            Instruction::Binary(Binary::And, x, y) => self.zip(step, x, y, |x: bool, y| x & y),
            Instruction::Binary(Binary::Or, x, y) => self.zip(step, x, y, |x: bool, y| x | y),
            Instruction::Unary(op, x) => {
                with_float_type!(self.element(x), T => self.unary::<T>(step, op, x))
            }
            Instruction::Binary(op, x, y) => {
                with_float_type!(self.element(x), T => self.binary::<T>(step, op, x, y));
            }
            other => {
                with_element_type!(self.element(step), T => self.move_elements::<T>(step, other))
            }
        }
    }

    fn unary<T: Real>(&mut self, step: StepId, op: Unary, x: StepId) {
        op.accept::<T>(UnaryLoop {
            interpreter: self,
            step,
            x,
        });
    }

    fn binary<T: Real>(&mut self, step: StepId, op: Binary, x: StepId, y: StepId) {
        match op {
            Binary::Less => self.zip(step, x, y, |x: T, y| x < y),
            Binary::Equal => self.zip(step, x, y, |x: T, y| x == y),
            Binary::Power if self.is_two::<T>(y) => self.map(step, x, |x: T| x * x),
            _ => op.accept::<T>(BinaryLoop {
                interpreter: self,
                step,
                x,
                y,
            }),
        }
    }

    fn is_two<T: Real>(&self, step: StepId) -> bool {
        self.plan.launch.kernel[step].is_uniform
            && HostElement::to_f64(self.read::<T>(step)[0]) == 2.0
    }

    /// The instructions that move or make elements of any type.
    fn move_elements<T: Lane>(&mut self, step: StepId, instruction: Instruction) {
        let launch = self.plan.launch;
        match instruction {
            // Other loads are read in place, so this one is uniform.
            Instruction::Load { input } => self.register(step)[0] = self.input::<T>(input)[0],
            Instruction::Constant { bits } => {
                self.register(step)[0] = T::from_f64(f64::from_bits(launch.argument(bits)));
            }
            Instruction::LoadPadded { input, fill } => {
                let elements = self.input::<T>(input);
                let fill = self.read::<T>(fill)[0];
                self.generate(step, |position| {
                    elements.get(position).copied().unwrap_or(fill)
                });
            }
            Instruction::LoadRepeated {
                input,
                inner,
                period,
            } => {
                let inner = launch.argument(inner) as usize;
                let period = launch.argument(period) as usize;
                self.load_repeated::<T>(step, input, inner, period);
            }
            Instruction::LoadWindow {
                input,
                pitch,
                shift,
                width,
            } => {
                let [pitch, shift, width] =
                    [pitch, shift, width].map(|id| launch.argument(id) as isize);
                self.load_window::<T>(step, input, pitch, shift, width);
            }
            Instruction::Gather { input, index } => self.gather::<T>(step, input, index),
            Instruction::Position => {
                // SIMD converts 32-bit integers, but not 64-bit ones.
                let start = self.start;
                self.generate(step, |position| {
                    T::from_f64(start as f64 + f64::from((position - start) as i32))
                });
            }
            Instruction::Random { seed } => {
                let seed = launch.argument(seed);
                let element = self.element(step);
                self.generate(step, |position| {
                    T::from_f64(uniform(element, seed, position as u64))
                });
            }
            Instruction::Select {
                mask,
                if_true,
                if_false,
            } => self.select::<T>(step, mask, if_true, if_false),
            Instruction::Convert(x) => with_element_type!(self.element(x), X => {
                self.map(step, x, |x: X| T::from_f64(x.to_f64()));
            }),
            Instruction::Unary(..) | Instruction::Binary(..) => {
                unreachable!("`compute` does arithmetic")
            }
        }
    }

    /// Copies whole runs, which spares a division for each element.
    fn load_repeated<T: Lane>(
        &mut self,
        step: StepId,
        input: InputId,
        inner: usize,
        period: usize,
    ) {
        let elements = self.input::<T>(input);
        let mut position = self.start;
        let len = self.len;
        let mut rest = &mut self.register::<T>(step)[..len];
        while !rest.is_empty() {
            let source = position / period * inner + position % inner;
            let run_len = if inner == 1 {
                period - position % period
            } else {
                inner - position % inner
            };
            let (run, later) = rest.split_at_mut(run_len.min(rest.len()));
            if inner == 1 {
                run.fill(elements[source]);
            } else {
                run.copy_from_slice(&elements[source..][..run.len()]);
            }
            position += run_len;
            rest = later;
        }
    }

    fn load_window<T: Lane>(
        &mut self,
        step: StepId,
        input: InputId,
        pitch: isize,
        shift: isize,
        width: isize,
    ) {
        let elements = self.input::<T>(input);
        let mut position = self.start as isize;
        let len = self.len;
        let mut rest = &mut self.register::<T>(step)[..len];
        while !rest.is_empty() {
            let column = position % width + shift;
            let is_inside = (0..pitch).contains(&column);
            let mut run_len = width - position % width;
            if column < pitch {
                run_len = run_len.min(if is_inside { pitch } else { 0 } - column);
            }
            let (run, later) = rest.split_at_mut(rest.len().min(run_len as usize));
            if is_inside {
                let source = (position / width * pitch + column) as usize;
                run.copy_from_slice(&elements[source..][..run.len()]);
            } else {
                run.fill(T::default());
            }
            position += run_len;
            rest = later;
        }
    }

    fn gather<T: Lane>(&mut self, step: StepId, input: InputId, index: StepId) {
        let elements = self.input::<T>(input);
        let nearest = |index: f64| elements[(index.round() as usize).min(elements.len() - 1)];
        match self.element(index) {
            Element::F32 => self.map(step, index, |index: f32| nearest(index.into())),
            Element::F64 => self.map(step, index, nearest),
            _ => self.map(step, index, |index: u32| {
                elements.get(index as usize).copied().unwrap_or_default()
            }),
        }
    }

    fn select<T: Lane>(&mut self, step: StepId, mask: StepId, if_true: StepId, if_false: StepId) {
        self.write(
            step,
            #[inline(always)]
            |block, outputs: &mut [T]| {
                let choices = block
                    .read::<T>(if_true)
                    .iter()
                    .zip(block.read::<T>(if_false));
                let masked = block.read::<bool>(mask).iter().zip(choices);
                for (output, (&is_true, (&if_true, &if_false))) in outputs.iter_mut().zip(masked) {
                    *output = if is_true { if_true } else { if_false };
                }
            },
        );
    }

    /// Lets `fill` write a step's register, in code that is compiled for the processor's SIMD.
    #[inline(always)]
    fn write<T: Lane>(&mut self, step: StepId, fill: impl FnOnce(&Self, &mut [T])) {
        // The register is taken out, so that `fill` can read the others.
        let mut register = std::mem::take(self.register::<T>(step));
        let outputs = &mut register[..self.len];
        let block = &*self;
        vectorized(
            #[inline(always)]
            || fill(block, outputs),
        );
        *self.register(step) = register;
    }

    #[inline(always)]
    fn map<X: Lane, T: Lane>(&mut self, step: StepId, x: StepId, function: impl Fn(X) -> T) {
        self.write(
            step,
            #[inline(always)]
            |block, outputs| {
                for (output, &x) in outputs.iter_mut().zip(block.read(x)) {
                    *output = function(x);
                }
            },
        );
    }

    #[inline(always)]
    fn zip<X: Lane, T: Lane>(
        &mut self,
        step: StepId,
        x: StepId,
        y: StepId,
        function: impl Fn(X, X) -> T,
    ) {
        self.write(
            step,
            #[inline(always)]
            |block, outputs| {
                for ((output, &x), &y) in outputs.iter_mut().zip(block.read(x)).zip(block.read(y)) {
                    *output = function(x, y);
                }
            },
        );
    }

    #[inline(always)]
    fn generate<T: Lane>(&mut self, step: StepId, element_at: impl Fn(usize) -> T) {
        self.write(
            step,
            #[inline(always)]
            |block, outputs| {
                for (offset, output) in outputs.iter_mut().enumerate() {
                    *output = element_at(block.start + offset);
                }
            },
        );
    }
}

struct UnaryLoop<'a, 'plan> {
    interpreter: &'a mut Interpreter<'plan>,
    step: StepId,
    x: StepId,
}

impl<T: Real> UnaryVisitor<T> for UnaryLoop<'_, '_> {
    #[inline(always)]
    fn visit(self, function: impl Fn(T) -> T) {
        self.interpreter.map(self.step, self.x, function);
    }
}

struct BinaryLoop<'a, 'plan> {
    interpreter: &'a mut Interpreter<'plan>,
    step: StepId,
    x: StepId,
    y: StepId,
}

impl<T: Real> BinaryVisitor<T> for BinaryLoop<'_, '_> {
    #[inline(always)]
    fn visit(self, function: impl Fn(T, T) -> T) {
        self.interpreter.zip(self.step, self.x, self.y, function);
    }
}
