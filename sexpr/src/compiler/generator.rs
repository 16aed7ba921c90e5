//! Turns a procedure's tree into register code.

use std::sync::Arc;

use hashbrown::HashMap;

use super::tree::{Expr, Local, Node, Var};
use super::{Code, Lambda, Op, Test, with_stack};
use crate::Value;
use crate::atomese::only_mentions_operands;
use crate::text::Span;
use crate::vm::Runtime;

#[derive(Clone, Copy)]
enum Place {
    Register(u32),
    Captured(u32),
}

/// Where a loop starts, and the variables that a jump to it fills.
#[derive(Clone)]
struct Label {
    start: u32,
    variables: Vec<(Var, u32)>,
}

/// What becomes of an expression's value.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Then {
    Return,
    /// It goes to a register that holds no variable yet.
    Store(u32),
    Discard,
}

pub(super) struct Generator<'a> {
    pub runtime: &'a Runtime,
    code: Code,
    places: HashMap<*const Local, Place>,
    labels: HashMap<*const Local, Label>,
    /// The first free register.
    pub top: u32,
    span: Span,
    /// Whether the next expression is an operand, at any depth of calls, of a link or of a question.
    is_mention: bool,
}

pub(crate) fn generate(runtime: &Runtime, lambda: &Arc<Lambda>) -> Code {
    let parameters = &lambda.parameters;
    let is_exact = parameters.all.len() == parameters.required && !parameters.other_keywords;
    let code = Code {
        id: lambda.id,
        ops: Vec::new(),
        registers: 1,
        exact_arity: is_exact.then_some(parameters.required as u32),
        reads_closure: !lambda.free.is_empty(),
        constants: Vec::new(),
        children: Vec::new(),
        spans: Vec::new(),
        lambda: lambda.clone(),
    };
    let places = lambda
        .captures()
        .zip(0..)
        .map(|(var, at)| (Arc::as_ptr(var), Place::Captured(at)))
        .collect();
    let mut generator = Generator {
        runtime,
        code,
        places,
        labels: HashMap::new(),
        top: 1,
        span: Span::default(),
        is_mention: false,
    };
    let variables = parameters
        .all
        .iter()
        .map(|var| (var.clone(), generator.allocate()))
        .collect();
    let label = generator.start_loop(variables);
    if let Some(own) = lambda.itself() {
        generator
            .places
            .insert(Arc::as_ptr(own), Place::Register(0));
        if is_exact {
            generator.labels.insert(Arc::as_ptr(own), label);
        }
    }
    generator.expression(&lambda.body, Then::Return);
    generator.code
}

impl Generator<'_> {
    pub fn emit(&mut self, op: Op) -> usize {
        self.code.ops.push(op);
        self.code.spans.push(self.span);
        self.code.ops.len() - 1
    }

    /// Makes earlier jumps land on the next op.
    fn land(&mut self, jumps: impl IntoIterator<Item = usize>) {
        let here = self.code.ops.len() as u32;
        jumps
            .into_iter()
            .for_each(|jump| self.code.ops[jump].aim(here));
    }

    pub fn allocate(&mut self) -> u32 {
        self.top += 1;
        self.code.registers = self.code.registers.max(self.top as usize);
        self.top - 1
    }

    /// Generates code for `expr`, and then frees the registers that it used.
    fn within<T>(&mut self, expr: &Expr, work: impl FnOnce(&mut Self) -> T) -> T {
        let saved = (self.top, std::mem::replace(&mut self.span, expr.span));
        let result = with_stack(|| work(self));
        (self.top, self.span) = saved;
        result
    }

    /// The register that holds the variable's plain value, if there is one.
    fn register_of(&self, var: &Var) -> Option<u32> {
        match self.places[&Arc::as_ptr(var)] {
            Place::Register(at) if at == 0 || !var.is_boxed() => Some(at),
            _ => None,
        }
    }

    /// A register with the value of `expr`, which later operands will not disturb.
    pub fn operand(&mut self, expr: &Expr) -> u32 {
        match &expr.node {
            Node::Local(var) if !var.is_assigned() => self.register_of(var),
            _ => None,
        }
        .unwrap_or_else(|| self.push(expr))
    }

    fn push(&mut self, expr: &Expr) -> u32 {
        let to = self.allocate();
        self.expression(expr, Then::Store(to));
        to
    }

    /// Copies a variable as it is kept, which may be as a cell.
    fn copy_raw(&mut self, var: &Var, to: u32) {
        self.emit(match self.places[&Arc::as_ptr(var)] {
            Place::Register(from) => Op::Copy { to, from },
            Place::Captured(index) => Op::Captured { to, index },
        });
    }

    /// A register with the variable as it is kept.
    fn raw(&mut self, var: &Var) -> u32 {
        if let Place::Register(at) = self.places[&Arc::as_ptr(var)] {
            return at;
        }
        let to = self.allocate();
        self.copy_raw(var, to);
        to
    }

    fn bind(&mut self, var: &Var, at: u32) {
        self.places.insert(Arc::as_ptr(var), Place::Register(at));
        if var.is_boxed() {
            self.emit(Op::Box { at });
        }
    }

    /// Ends an expression with the op that `make` gives for a destination.
    fn produce(&mut self, then: Then, make: impl FnOnce(&mut Self, u32)) {
        let to = if let Then::Store(to) = then {
            to
        } else {
            self.allocate()
        };
        make(self, to);
        self.deliver(to, then);
    }

    fn deliver(&mut self, from: u32, then: Then) {
        match then {
            Then::Return => _ = self.emit(Op::Return { from }),
            Then::Store(to) if to != from => _ = self.emit(Op::Move { to, from }),
            _ => {}
        }
    }

    pub fn constant(&mut self, value: &Value, then: Then) {
        if then == Then::Discard {
            return;
        }
        self.produce(then, |this, to| {
            if let Value::Int(value) = *value {
                this.emit(Op::Int { to, value });
            } else {
                this.emit(Op::Constant {
                    to,
                    index: this.code.constants.len() as u32,
                });
                this.code.constants.push(value.clone());
            }
        });
    }

    fn expression(&mut self, expr: &Expr, then: Then) {
        self.within(expr, |this| this.node(expr, then));
    }

    fn node(&mut self, expr: &Expr, then: Then) {
        let is_mention = std::mem::take(&mut self.is_mention);
        match &expr.node {
            Node::Constant(value) => self.constant(value, then),
            Node::Local(var) => match self.register_of(var) {
                Some(from) if then == Then::Return => self.deliver(from, then),
                None if var.is_boxed() => {
                    let cell = self.raw(var);
                    self.produce(then, |this, to| _ = this.emit(Op::Unbox { to, cell }));
                }
                _ => self.produce(then, |this, to| this.copy_raw(var, to)),
            },
            Node::Global(slot) => self.produce(then, |this, to| {
                _ = this.emit(Op::Global { to, slot: *slot })
            }),
            Node::SetLocal(var, value) => {
                let from = self.push(value);
                let op = match self.register_of(var) {
                    Some(to) => Op::Move { to, from },
                    None => Op::SetBox {
                        cell: self.raw(var),
                        from,
                    },
                };
                self.effect(op, then);
            }
            Node::SetGlobal(slot, value) => {
                let from = self.push(value);
                self.effect(Op::SetGlobal { slot: *slot, from }, then);
            }
            Node::Define(slot, value) => {
                let from = self.push(value);
                self.effect(Op::Define { slot: *slot, from }, then);
            }
            Node::If(parts) => self.choose(&parts[0], then, |this, arm| {
                this.expression(&parts[if arm { 1 } else { 2 }], then)
            }),
            Node::Or(parts) => self.or(parts, then),
            Node::Block(steps, last) => {
                self.steps(steps);
                self.expression(last, then);
            }
            Node::Loop {
                label,
                variables,
                body,
            } => {
                let variables = variables
                    .iter()
                    .map(|(var, first)| (var.clone(), self.push(first)))
                    .collect();
                let start = self.start_loop(variables);
                self.labels.insert(Arc::as_ptr(label), start);
                self.expression(body, then);
            }
            Node::Lambda(lambda) => {
                let from = self.top;
                for var in lambda.captures() {
                    let to = self.allocate();
                    self.copy_captured(var, to);
                }
                let child = self.code.children.len() as u32;
                self.code.children.push((lambda.clone(), self.top - from));
                self.produce(then, |this, to| {
                    _ = this.emit(Op::Closure { to, child, from })
                });
            }
            Node::Call(parts) => match self.inline(parts) {
                Some(it) if !it.is_test() => self.produce(then, |this, to| {
                    this.operation(it, &parts[1..], to, then != Then::Discard)
                }),
                None => self.call(&parts[0], &parts[1..], then, is_mention),
                _ => self.choose(expr, then, |this, arm| this.constant(&arm.into(), then)),
            },
            Node::IsMissing(_) => {
                self.choose(expr, then, |this, arm| this.constant(&arm.into(), then))
            }
        }
    }

    /// Copies a variable in the form that a closure expects.
    fn copy_captured(&mut self, var: &Var, to: u32) {
        self.copy_raw(var, to);
        if var.is_boxed() && self.register_of(var).is_some() {
            self.emit(Op::Box { at: to });
        }
    }

    fn effect(&mut self, op: Op, then: Then) {
        self.emit(op);
        self.constant(&Value::Unspecified, then);
    }

    fn choose(&mut self, test: &Expr, then: Then, arm: impl Fn(&mut Self, bool)) {
        let (top, mut to_else) = (self.top, Vec::new());
        self.branch(test, false, &mut to_else);
        arm(self, true);
        self.top = top;
        let to_end = (then != Then::Return).then(|| self.emit(Op::Jump { target: 0 }));
        self.land(to_else);
        arm(self, false);
        self.land(to_end);
    }

    fn or(&mut self, parts: &[Expr], then: Then) {
        let Some((last, tests)) = parts.split_last() else {
            return self.constant(&false.into(), then);
        };
        let a = if let Then::Store(to) = then {
            to
        } else {
            self.allocate()
        };
        let mut to_end = Vec::new();
        for test in tests {
            self.expression(test, Then::Store(a));
            to_end.push(self.emit(Op::IfTrue {
                a,
                is: true,
                target: 0,
            }));
        }
        self.expression(last, then);
        self.land(to_end);
        self.deliver(a, then);
    }

    fn steps(&mut self, steps: &[(Option<Var>, Expr)]) {
        for var in steps
            .iter()
            .flat_map(|it| &it.0)
            .filter(|var| var.is_early())
        {
            let at = self.allocate();
            self.constant(&Value::Unbound, Then::Store(at));
            self.bind(var, at);
        }
        for (var, value) in steps {
            match var {
                None => self.expression(value, Then::Discard),
                Some(var) if var.is_early() => {
                    let (cell, from) = (self.raw(var), self.push(value));
                    self.emit(Op::SetBox { cell, from });
                    self.top = from;
                }
                Some(var) => {
                    let at = self.push(value);
                    self.bind(var, at);
                }
            }
        }
    }

    /// Jumps if the truth of `test` equals `is`. The jumps are added to `jumps`.
    pub fn branch(&mut self, test: &Expr, is: bool, jumps: &mut Vec<usize>) {
        self.within(test, |this| match &test.node {
            Node::Constant(value) => {
                jumps.extend((value.is_true() == is).then(|| this.emit(Op::Jump { target: 0 })))
            }
            Node::If(parts) if matches!(parts[2].node, Node::Constant(Value::Bool(false))) => {
                this.chain(&parts[..2], false, is, jumps)
            }
            Node::Or(parts) if !parts.is_empty() => this.chain(parts, true, is, jumps),
            Node::IsMissing(var) => {
                let a = this.raw(var);
                jumps.push(this.emit(Op::If {
                    test: Test::Missing,
                    a,
                    is,
                    target: 0,
                }));
            }
            Node::Call(parts) if this.inline_branch(parts, is, jumps) => {}
            _ => {
                let a = this.operand(test);
                jumps.push(this.emit(Op::IfTrue { a, is, target: 0 }));
            }
        });
    }

    /// Branches on `and` or `or`, which the first part whose truth is `decisive` settles.
    fn chain(&mut self, parts: &[Expr], decisive: bool, is: bool, jumps: &mut Vec<usize>) {
        let mut to_end = Vec::new();
        for part in &parts[..parts.len() - 1] {
            self.branch(
                part,
                decisive,
                if decisive == is { jumps } else { &mut to_end },
            );
        }
        self.branch(&parts[parts.len() - 1], is, jumps);
        self.land(to_end);
    }

    fn start_loop(&mut self, variables: Vec<(Var, u32)>) -> Label {
        let start = self.code.ops.len() as u32;
        variables.iter().for_each(|(var, at)| self.bind(var, *at));
        Label { start, variables }
    }

    fn call(&mut self, callee: &Expr, arguments: &[Expr], then: Then, is_mention: bool) {
        let (tail, count) = (then == Then::Return, arguments.len() as u32);
        // A procedure's own name has a place as well as a label, and only tail calls may jump.
        if let Node::Local(var) = &callee.node
            && let Some(label) = self.labels.get(&Arc::as_ptr(var))
            && (!self.places.contains_key(&Arc::as_ptr(var))
                || (tail && label.variables.len() == arguments.len()))
        {
            return self.repeat(label.clone(), arguments);
        }
        let at = if then == Then::Store(self.top - 1) {
            self.top - 1
        } else {
            self.allocate()
        };
        let op = if let Node::Global(slot) = callee.node {
            Op::CallGlobal {
                at,
                count,
                tail,
                is_mention,
                slot,
            }
        } else {
            let is_own = self.code.lambda.itself().is_some_and(|own| callee.is(own));
            self.expression(callee, Then::Store(at));
            if is_own && self.code.exact_arity == Some(count) {
                Op::CallSelf { at, count }
            } else {
                Op::Call { at, count, tail }
            }
        };
        let mentions = is_mention
            || matches!(callee.node, Node::Global(slot) if only_mentions_operands(self.runtime.name_at(slot).name()));
        for argument in arguments {
            self.is_mention = mentions;
            self.push(argument);
        }
        self.emit(op);
        self.deliver(at, then);
    }

    fn repeat(&mut self, label: Label, arguments: &[Expr]) {
        let mut moves = Vec::new();
        for (index, (argument, (var, to))) in arguments.iter().zip(&label.variables).enumerate() {
            if argument.is(var) && !var.is_assigned() {
                continue;
            }
            let is_free = || {
                arguments.len() < 16
                    && !arguments[index + 1..]
                        .iter()
                        .any(|later| later.mentions(var))
            };
            if let Node::Call(parts) = &argument.node
                && let Some(it) = self.inline(parts).filter(|it| !it.is_test() && is_free())
            {
                self.within(argument, |this| this.operation(it, &parts[1..], *to, true));
            } else {
                moves.push(Op::Move {
                    to: *to,
                    from: self.push(argument),
                });
            }
        }
        moves.into_iter().for_each(|op| _ = self.emit(op));
        self.emit(Op::Repeat {
            target: label.start,
        });
    }
}
