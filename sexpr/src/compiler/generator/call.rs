//! Calls and loops. A loop is a label that tail calls jump to.

use std::sync::Arc;

use super::{Destination, Generator, Label};
use crate::compiler::Op;
use crate::compiler::code::Register;
use crate::compiler::tree::{Expr, Node, Var};
use crate::tuning::IN_PLACE_LOOP_VARIABLES;

impl Generator<'_> {
    pub fn start_loop(&mut self, variables: Vec<(Var, Register)>) -> Label {
        let start = self.code.ops.len() as u32;
        for (var, register) in &variables {
            self.bind(var, *register);
        }
        Label { start, variables }
    }

    pub fn call(
        &mut self,
        callee: &Expr,
        arguments: &[Expr],
        destination: Destination,
        is_implicit: bool,
    ) {
        let tail = destination == Destination::Return;
        let count = arguments.len() as u32;

        // A call of a loop's label is a jump. So is a tail call of the procedure itself, whose name
        // has a place as well as a label.
        if let Node::Local(var) = &callee.node
            && let Some(label) = self.labels.get(&Arc::as_ptr(var))
            && (!self.places.contains_key(&Arc::as_ptr(var))
                || (tail && label.variables.len() == arguments.len()))
        {
            return self.repeat(label.clone(), arguments);
        }

        // The call can start in its destination if that is the topmost register.
        let at = if destination == Destination::Store(self.top - 1) {
            self.top - 1
        } else {
            self.allocate()
        };
        let op = if let Node::Global(slot) = callee.node {
            Op::CallGlobal {
                at,
                count,
                tail,
                is_implicit,
                slot,
            }
        } else {
            let is_own = self.code.lambda.itself().is_some_and(|own| callee.is(own));
            self.expression(callee, Destination::Store(at));
            if is_own && self.code.exact_arity == Some(count) {
                Op::CallSelf { at, count }
            } else {
                Op::Call { at, count, tail }
            }
        };

        let operands_are_implicit = is_implicit
            || match callee.node {
                Node::Global(slot) => self.runtime.has_implicit_operands(slot),
                _ => false,
            };
        for argument in arguments {
            self.is_implicit = operands_are_implicit;
            self.evaluate_to_new(argument);
        }
        self.emit(op);
        self.deliver(at, destination);
    }

    /// Assigns a loop's variables in parallel, and jumps to its start.
    fn repeat(&mut self, label: Label, arguments: &[Expr]) {
        let mut moves = Vec::new();
        for (index, (argument, (var, to))) in arguments.iter().zip(&label.variables).enumerate() {
            if argument.is(var) && !var.is_assigned() {
                continue;
            }
            // A variable that no later argument reads can be updated in place.
            if let Node::Call(parts) = &argument.node
                && let Some(inline) = self.inline(parts)
                && !inline.is_test()
                && arguments.len() < IN_PLACE_LOOP_VARIABLES
                && !arguments[index + 1..]
                    .iter()
                    .any(|later| later.mentions(var))
            {
                self.scoped(argument, |this| {
                    this.operation(inline, &parts[1..], *to, true)
                });
            } else {
                moves.push(Op::Move {
                    to: *to,
                    from: self.evaluate_to_new(argument),
                });
            }
        }
        for op in moves {
            self.emit(op);
        }
        self.emit(Op::Repeat {
            target: label.start,
        });
    }
}
