//! Generates register code from a procedure's tree, in one pass.
//!
//! The generation is destination-driven: each expression is told where its value should go, and a
//! test is told where to jump. Registers are allocated as a stack. Forward jumps are emitted with
//! no target, and patched when it is known.

mod branch;
mod call;
mod inline;

use std::sync::Arc;

use hashbrown::HashMap;

use super::code::{Child, Register};
use super::tree::{Expr, Local, Node, Step, Var};
use super::{Code, Lambda, Op};
use crate::Value;
use crate::stack::grow_stack;
use crate::text::Span;
use crate::vm::Runtime;

/// Where a local variable is stored.
#[derive(Clone, Copy)]
enum Place {
    Register(Register),
    /// An index into the closure's captured values.
    Captured(u32),
}

/// Where a loop starts, and the variables that a jump to it assigns.
#[derive(Clone)]
struct Label {
    start: u32,
    variables: Vec<(Var, Register)>,
}

/// What becomes of an expression's value.
#[derive(Clone, Copy, PartialEq)]
enum Destination {
    Return,
    /// It goes to a register that holds no variable yet.
    Store(Register),
    Discard,
}

struct Generator<'a> {
    runtime: &'a Runtime,
    code: Code,
    places: HashMap<*const Local, Place>,
    labels: HashMap<*const Local, Label>,
    /// The first free register.
    top: Register,
    span: Span,
    /// Whether atoms that the next expression adds are implicit. See [`crate::Native::reader`].
    is_implicit: bool,
}

/// Compiles a procedure.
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
        .map(|(var, index)| (Arc::as_ptr(var), Place::Captured(index)))
        .collect();
    let mut generator = Generator {
        runtime,
        code,
        places,
        labels: HashMap::new(),
        top: 1,
        span: Span::default(),
        is_implicit: false,
    };

    // The whole body is a loop, so that a tail call of the procedure itself is a jump.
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

    generator.expression(&lambda.body, Destination::Return);
    generator.code
}

impl Generator<'_> {
    /// Appends an op, and returns its index.
    fn emit(&mut self, op: Op) -> usize {
        self.code.ops.push(op);
        self.code.spans.push(self.span);
        self.code.ops.len() - 1
    }

    /// Makes the next op the target of earlier jumps.
    fn patch_to_here(&mut self, jumps: impl IntoIterator<Item = usize>) {
        let here = self.code.ops.len() as u32;
        for jump in jumps {
            self.code.ops[jump].set_target(here);
        }
    }

    fn allocate(&mut self) -> Register {
        self.top += 1;
        self.code.registers = self.code.registers.max(self.top as usize);
        self.top - 1
    }

    /// Runs `work` at the place of `expr`, and then frees the registers that it allocated.
    fn scoped<T>(&mut self, expr: &Expr, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer_top = self.top;
        let outer_span = std::mem::replace(&mut self.span, expr.span);
        let result = grow_stack(|| work(self));
        self.top = outer_top;
        self.span = outer_span;
        result
    }

    /// The register that holds the variable's value itself, and not its cell.
    fn register_of(&self, var: &Var) -> Option<Register> {
        match self.places[&Arc::as_ptr(var)] {
            Place::Register(at) if at == 0 || !var.is_boxed() => Some(at),
            _ => None,
        }
    }

    /// A register with the value of `expr`, which later operands will not disturb.
    fn operand(&mut self, expr: &Expr) -> Register {
        if let Node::Local(var) = &expr.node
            && !var.is_assigned()
            && let Some(register) = self.register_of(var)
        {
            return register;
        }
        self.evaluate_to_new(expr)
    }

    /// Evaluates `expr` into a new register.
    fn evaluate_to_new(&mut self, expr: &Expr) -> Register {
        let to = self.allocate();
        self.expression(expr, Destination::Store(to));
        to
    }

    /// Copies a variable's storage: its cell if it is boxed, and else its value.
    fn copy_storage(&mut self, var: &Var, to: Register) {
        self.emit(match self.places[&Arc::as_ptr(var)] {
            Place::Register(from) => Op::Copy { to, from },
            Place::Captured(index) => Op::Captured { to, index },
        });
    }

    /// A register that holds the variable's storage.
    fn storage_of(&mut self, var: &Var) -> Register {
        if let Place::Register(at) = self.places[&Arc::as_ptr(var)] {
            return at;
        }
        let to = self.allocate();
        self.copy_storage(var, to);
        to
    }

    fn bind(&mut self, var: &Var, at: Register) {
        self.places.insert(Arc::as_ptr(var), Place::Register(at));
        if var.is_boxed() {
            self.emit(Op::Box { at });
        }
    }

    /// Has `make` put a value in a register, and then sends that to its destination.
    fn produce(&mut self, destination: Destination, make: impl FnOnce(&mut Self, u32)) {
        let to = self.result_register(destination);
        make(self, to);
        self.deliver(to, destination);
    }

    /// As [`Generator::produce`], for a value that takes one op.
    fn produce_op(&mut self, destination: Destination, make: impl FnOnce(Register) -> Op) {
        self.produce(destination, |this, to| {
            this.emit(make(to));
        });
    }

    fn result_register(&mut self, destination: Destination) -> Register {
        match destination {
            Destination::Store(to) => to,
            Destination::Return | Destination::Discard => self.allocate(),
        }
    }

    fn deliver(&mut self, from: Register, destination: Destination) {
        let op = match destination {
            Destination::Return => Op::Return { from },
            Destination::Store(to) if to != from => Op::Move { to, from },
            _ => return,
        };
        self.emit(op);
    }

    fn constant(&mut self, value: &Value, destination: Destination) {
        if destination == Destination::Discard {
            return;
        }
        if let Value::Int(value) = *value {
            return self.produce_op(destination, |to| Op::Int { to, value });
        }
        let index = self.code.constants.len() as u32;
        self.code.constants.push(value.clone());
        self.produce_op(destination, |to| Op::Constant { to, index });
    }

    fn expression(&mut self, expr: &Expr, destination: Destination) {
        self.scoped(expr, |this| this.node(expr, destination));
    }

    fn node(&mut self, expr: &Expr, destination: Destination) {
        let is_implicit = std::mem::take(&mut self.is_implicit);
        match &expr.node {
            Node::Constant(value) => self.constant(value, destination),
            Node::Local(var) => match self.register_of(var) {
                Some(from) if destination == Destination::Return => self.deliver(from, destination),
                None if var.is_boxed() => {
                    let cell = self.storage_of(var);
                    self.produce_op(destination, |to| Op::Unbox { to, cell });
                }
                _ => self.produce(destination, |this, to| this.copy_storage(var, to)),
            },
            Node::Global(slot) => self.produce_op(destination, |to| Op::Global { to, slot: *slot }),
            Node::SetLocal(var, value) => {
                let from = self.evaluate_to_new(value);
                let op = match self.register_of(var) {
                    Some(to) => Op::Move { to, from },
                    None => Op::SetBox {
                        cell: self.storage_of(var),
                        from,
                    },
                };
                self.effect(op, destination);
            }
            Node::SetGlobal(slot, value) => {
                let from = self.evaluate_to_new(value);
                self.effect(Op::SetGlobal { slot: *slot, from }, destination);
            }
            Node::Define(slot, value) => {
                let from = self.evaluate_to_new(value);
                self.effect(Op::Define { slot: *slot, from }, destination);
            }
            Node::If(conditional) => self.choose(&conditional.test, destination, |this, holds| {
                let arm = if holds {
                    &conditional.consequent
                } else {
                    &conditional.alternative
                };
                this.expression(arm, destination);
            }),
            Node::Or(parts) => self.or(parts, destination),
            Node::Block(steps, last) => {
                self.steps(steps);
                self.expression(last, destination);
            }
            Node::Loop {
                label,
                variables,
                body,
            } => {
                let variables = variables
                    .iter()
                    .map(|variable| {
                        (
                            variable.var.clone(),
                            self.evaluate_to_new(&variable.initial),
                        )
                    })
                    .collect();
                let start = self.start_loop(variables);
                self.labels.insert(Arc::as_ptr(label), start);
                self.expression(body, destination);
            }
            Node::Lambda(lambda) => self.closure(lambda, destination),
            Node::Call(parts) => match self.inline(parts) {
                None => self.call(&parts[0], &parts[1..], destination, is_implicit),
                Some(inline) if inline.is_test() => self.test_value(expr, destination),
                Some(inline) => {
                    let is_used = destination != Destination::Discard;
                    self.produce(destination, |this, to| {
                        this.operation(inline, &parts[1..], to, is_used)
                    });
                }
            },
            Node::IsMissing(_) => self.test_value(expr, destination),
        }
    }

    fn closure(&mut self, lambda: &Arc<Lambda>, destination: Destination) {
        let from = self.top;
        for var in lambda.captures() {
            let to = self.allocate();
            self.copy_captured(var, to);
        }

        let child = self.code.children.len() as u32;
        self.code.children.push(Child {
            lambda: lambda.clone(),
            captures: self.top - from,
        });
        self.produce_op(destination, |to| Op::Closure { to, child, from });
    }

    /// Generates `#t` or `#f` from a test that exists only as a branch.
    fn test_value(&mut self, test: &Expr, destination: Destination) {
        self.choose(test, destination, |this, holds| {
            this.constant(&holds.into(), destination)
        });
    }

    /// Copies a variable in the form that a closure expects.
    fn copy_captured(&mut self, var: &Var, to: Register) {
        self.copy_storage(var, to);
        if var.is_boxed() && self.register_of(var).is_some() {
            self.emit(Op::Box { at: to });
        }
    }

    /// Emits an op whose result is unspecified.
    fn effect(&mut self, op: Op, destination: Destination) {
        self.emit(op);
        self.constant(&Value::Unspecified, destination);
    }

    fn steps(&mut self, steps: &[Step]) {
        // The cells of early variables exist before any step runs.
        for step in steps {
            if let Some(var) = &step.var
                && var.is_early()
            {
                let at = self.allocate();
                self.constant(&Value::Unbound, Destination::Store(at));
                self.bind(var, at);
            }
        }

        for Step { var, value } in steps {
            match var {
                None => self.expression(value, Destination::Discard),
                Some(var) if var.is_early() => {
                    let cell = self.storage_of(var);
                    let from = self.evaluate_to_new(value);
                    self.emit(Op::SetBox { cell, from });
                    self.top = from;
                }
                Some(var) => {
                    let at = self.evaluate_to_new(value);
                    self.bind(var, at);
                }
            }
        }
    }
}
