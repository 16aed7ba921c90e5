//! Runs a kernel's steps over one block of positions at a time.

use std::ops::Range;

use pulp::Arch;

use super::lanes::{Lane, Real, Registers, with_lane};
use crate::formula::backend::{Finish, Instruction, Launch};
use crate::formula::{Binary, Element, Unary};

/// The positions that are computed together.
pub(super) const BLOCK: usize = 256;
const CACHE_LINE: usize = 64;

#[derive(Clone, Copy)]
enum Slot {
    /// The step's elements are read where they lie.
    Input(usize),
    Register(usize),
}

/// Where each step's elements are kept. A register is reused after its last reader.
pub(super) struct Plan<'a> {
    launch: &'a Launch<'a>,
    slots: Vec<Slot>,
    register_counts: [usize; 3],
    /// The steps that are computed anew for each block.
    varying: Vec<usize>,
    /// The address and element size of each input that is read in order.
    streams: Vec<(usize, usize)>,
    pub arch: Arch,
}

impl<'a> Plan<'a> {
    pub fn new(launch: &'a Launch<'a>) -> Self {
        let kernel = launch.kernel;
        let mut last_reader = vec![0; kernel.steps.len()];
        for (at, step) in kernel.steps.iter().enumerate() {
            step.instruction
                .operands()
                .for_each(|operand| last_reader[operand] = at);
        }
        last_reader[kernel.result] = usize::MAX;
        if let Finish::Keep { mask } = kernel.finish {
            last_reader[mask] = usize::MAX;
        }
        let slots = Vec::with_capacity(kernel.steps.len());
        let mut plan = Self {
            launch,
            slots,
            register_counts: [0; 3],
            varying: Vec::new(),
            streams: Vec::new(),
            arch: Arch::new(),
        };
        let mut free: [Vec<usize>; 3] = Default::default();
        for (at, step) in kernel.steps.iter().enumerate() {
            if let (Instruction::Load { input }, false) = (step.instruction, step.is_uniform) {
                plan.slots.push(Slot::Input(input));
                if launch.len > BLOCK {
                    plan.streams
                        .push((launch.inputs[input].address(), step.element.size()));
                }
                continue;
            }
            // A uniform step is computed once, so nothing else may ever use its register.
            let reused = if step.is_uniform {
                None
            } else {
                free[step.element as usize].pop()
            };
            let count = &mut plan.register_counts[step.element as usize];
            plan.slots.push(Slot::Register(reused.unwrap_or(*count)));
            *count += usize::from(reused.is_none());
            plan.varying.extend((!step.is_uniform).then_some(at));
            for operand in step
                .instruction
                .operands()
                .filter(|&operand| !kernel.steps[operand].is_uniform)
            {
                if let (Slot::Register(register), true) =
                    (plan.slots[operand], last_reader[operand] == at)
                {
                    free[kernel.steps[operand].element as usize].push(register);
                    last_reader[operand] = usize::MAX;
                }
            }
        }
        plan
    }

    /// Asks for a part of the block after the one at `start`, before step number `turn` of this one.
    /// The processor's own prefetching rests while the steps work on what is in the cache.
    #[inline]
    fn prefetch(&self, start: usize, turn: usize) {
        #[cfg(target_arch = "x86_64")]
        if let Arch::V3(simd) = self.arch {
            let part = BLOCK.div_ceil(self.varying.len());
            let first = start + BLOCK + turn * part;
            for &(address, size) in &self.streams {
                for offset in (first * size..(first + part) * size).step_by(CACHE_LINE) {
                    let line = std::ptr::without_provenance(address + offset);
                    simd.sse
                        ._mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(line);
                }
            }
        }
        #[cfg(not(target_arch = "x86_64"))]
        let _unused = (start, turn, &self.streams, CACHE_LINE);
    }
}

/// One thread's registers, and the block that they hold.
pub(super) struct Worker<'a> {
    plan: &'a Plan<'a>,
    registers: Registers,
    start: usize,
    len: usize,
}

/// Expands to one loop for each listed variant, in which `$op` is a constant.
macro_rules! specialise {
    ($op:ident: $enum:ident::{$($variant:ident),*} => $body:expr) => {
        match $op {
            $($enum::$variant => {
                const OP: $enum = $enum::$variant;
                $body
            })*
            _ => unreachable!("{:?} does not take this type", $op),
        }
    };
}

impl<'a> Worker<'a> {
    pub fn new(plan: &'a Plan<'a>) -> Self {
        let width = plan.launch.len.min(BLOCK);
        let mut worker = Self {
            plan,
            registers: Registers::default(),
            start: 0,
            len: 1,
        };
        for element in [Element::Bool, Element::F32, Element::F64] {
            let count = plan.register_counts[element as usize];
            with_lane!(element, T => T::registers_mut(&mut worker.registers).resize_with(count, || vec![T::default(); width]));
        }
        for (at, step) in plan
            .launch
            .kernel
            .steps
            .iter()
            .enumerate()
            .filter(|(_, step)| step.is_uniform)
        {
            worker.compute(at);
            with_lane!(step.element, T => {
                let register = worker.register::<T>(at);
                let first = register[0];
                register.fill(first);
            });
        }
        worker
    }

    /// Computes each block of `range` in turn, and shows it to `take`.
    pub fn each_block(&mut self, range: Range<usize>, mut take: impl FnMut(&Self)) {
        for start in range.clone().step_by(BLOCK) {
            (self.start, self.len) = (start, BLOCK.min(range.end - start));
            for (turn, &step) in self.plan.varying.iter().enumerate() {
                self.plan.prefetch(start, turn);
                self.compute(step);
            }
            take(self);
        }
    }

    pub fn start(&self) -> usize {
        self.start
    }

    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn result<T: Lane>(&self) -> &[T] {
        self.read(self.plan.launch.kernel.result)
    }

    #[inline]
    pub fn read<T: Lane>(&self, step: usize) -> &[T] {
        match self.plan.slots[step] {
            Slot::Input(input) => &self.input(input)[self.start..][..self.len],
            Slot::Register(register) => &T::registers(&self.registers)[register][..self.len],
        }
    }

    #[inline]
    fn input<T: Lane>(&self, input: usize) -> &[T] {
        T::slice(&self.plan.launch.inputs[input])
    }

    #[inline]
    fn element(&self, step: usize) -> Element {
        self.plan.launch.kernel.steps[step].element
    }

    #[inline]
    fn register<T: Lane>(&mut self, step: usize) -> &mut Vec<T> {
        let Slot::Register(register) = self.plan.slots[step] else {
            unreachable!("an input is not computed")
        };
        &mut T::registers_mut(&mut self.registers)[register]
    }

    /// Lets `fill` write a step's block, compiled for the widest SIMD that this processor has.
    #[inline(always)]
    fn write<T: Lane>(&mut self, step: usize, fill: impl FnOnce(&Self, &mut [T])) {
        let mut register = std::mem::take(self.register::<T>(step));
        let (this, output) = (&*self, &mut register[..self.len]);
        self.plan.arch.dispatch(
            #[inline(always)]
            || fill(this, output),
        );
        *self.register(step) = register;
    }

    #[inline(always)]
    fn map<A: Lane, T: Lane>(&mut self, step: usize, a: usize, apply: impl Fn(A) -> T) {
        self.write(
            step,
            #[inline(always)]
            |this, output| {
                for (output, &a) in output.iter_mut().zip(this.read(a)) {
                    *output = apply(a);
                }
            },
        );
    }

    #[inline(always)]
    fn zip<A: Lane, T: Lane>(
        &mut self,
        step: usize,
        (a, b): (usize, usize),
        apply: impl Fn(A, A) -> T,
    ) {
        self.write(
            step,
            #[inline(always)]
            |this, output| {
                for ((output, &a), &b) in output.iter_mut().zip(this.read(a)).zip(this.read(b)) {
                    *output = apply(a, b);
                }
            },
        );
    }

    #[inline(always)]
    fn generate<T: Lane>(&mut self, step: usize, at_position: impl Fn(usize) -> T) {
        self.write(
            step,
            #[inline(always)]
            |this, output| {
                for (offset, output) in output.iter_mut().enumerate() {
                    *output = at_position(this.start + offset);
                }
            },
        );
    }

    #[inline]
    fn compute(&mut self, step: usize) {
        match self.plan.launch.kernel.steps[step].instruction {
            Instruction::Unary(Unary::Not, a) => self.map(step, a, |a: bool| !a),
            Instruction::Binary(Binary::And, a, b) => self.zip(step, (a, b), |a: bool, b| a & b),
            Instruction::Binary(Binary::Or, a, b) => self.zip(step, (a, b), |a: bool, b| a | b),
            Instruction::Unary(op, a) if self.element(a) == Element::F32 => {
                self.unary::<f32>(step, op, a)
            }
            Instruction::Unary(op, a) => self.unary::<f64>(step, op, a),
            Instruction::Binary(op, a, b) if self.element(a) == Element::F32 => {
                self.binary::<f32>(step, op, (a, b))
            }
            Instruction::Binary(op, a, b) => self.binary::<f64>(step, op, (a, b)),
            other => with_lane!(self.element(step), T => self.transfer::<T>(step, other)),
        }
    }

    fn unary<T: Real>(&mut self, step: usize, op: Unary, a: usize) {
        specialise!(op: Unary::{Floor, Heaviside, Abs, Sqrt, Exp, Log, Log2, Sine, Cosine, Tan, Tanh} => self.map(step, a, |a: T| OP.apply(a)));
    }

    fn binary<T: Real>(&mut self, step: usize, op: Binary, operands: (usize, usize)) {
        let is_two = |b: usize| {
            self.plan.launch.kernel.steps[b].is_uniform && self.read::<T>(b)[0].to_double() == 2.0
        };
        match op {
            Binary::Less => self.zip(step, operands, |a: T, b| a < b),
            Binary::Equal => self.zip(step, operands, |a: T, b| a == b),
            Binary::Power if is_two(operands.1) => self.map(step, operands.0, |a: T| a * a),
            _ => {
                specialise!(op: Binary::{Add, Subtract, Multiply, Divide, Power, Min, Max} => self.zip(step, operands, |a: T, b| OP.apply(a, b)))
            }
        }
    }

    /// The instructions that move or make elements of any type.
    fn transfer<T: Lane>(&mut self, step: usize, instruction: Instruction) {
        let (launch, element) = (self.plan.launch, self.element(step));
        let input = |input: usize| T::slice(&launch.inputs[input]);
        match instruction {
            Instruction::Load { input: from } => self.register(step)[0] = input(from)[0],
            Instruction::Constant { argument } => {
                self.register(step)[0] = T::from_double(f64::from_bits(launch.arguments[argument]))
            }
            Instruction::LoadPadded { input: from, fill } => {
                let (elements, fill) = (input(from), self.read::<T>(fill)[0]);
                self.generate(step, |position| {
                    elements.get(position).copied().unwrap_or(fill)
                });
            }
            Instruction::LoadRepeated {
                input: from,
                argument,
            } => {
                let [inner, period] =
                    [argument, argument + 1].map(|at| launch.arguments[at] as usize);
                let (elements, mut position, len) = (input(from), self.start, self.len);
                let mut rest = &mut self.register::<T>(step)[..len];
                while !rest.is_empty() {
                    let at = position / period * inner + position % inner;
                    let run = if inner == 1 {
                        period - position % period
                    } else {
                        inner - position % inner
                    };
                    let (output, later) = rest.split_at_mut(run.min(rest.len()));
                    match inner {
                        1 => output.fill(elements[at]),
                        _ => output.copy_from_slice(&elements[at..][..output.len()]),
                    }
                    (position, rest) = (position + run, later);
                }
            }
            Instruction::Gather {
                input: from,
                position,
            } => {
                let elements = input(from);
                let at =
                    |position: f64| elements[(position.round() as usize).min(elements.len() - 1)];
                with_lane!(self.element(position), P => self.map(step, position, |position: P| at(position.to_double())));
            }
            Instruction::Position => {
                let start = self.start;
                self.generate(step, |position| {
                    T::from_double(start as f64 + f64::from((position - start) as i32))
                });
            }
            Instruction::Random { argument } => {
                let seed = launch.arguments[argument];
                self.generate(step, |position| {
                    T::from_double(element.random(seed, position as u64))
                });
            }
            Instruction::Choose(mask, a, b) => self.write(
                step,
                #[inline(always)]
                |this, output: &mut [T]| {
                    let choices = this
                        .read::<bool>(mask)
                        .iter()
                        .zip(this.read(a))
                        .zip(this.read(b));
                    for (output, ((&is_first, &a), &b)) in output.iter_mut().zip(choices) {
                        *output = if is_first { a } else { b };
                    }
                },
            ),
            Instruction::Convert(a) => {
                with_lane!(self.element(a), A => self.map(step, a, |a: A| T::from_double(a.to_double())))
            }
            Instruction::Unary(..) | Instruction::Binary(..) => {
                unreachable!("`compute` does arithmetic")
            }
        }
    }
}
