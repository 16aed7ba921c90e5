//! Conditionals. A test compiles to jumps, and makes no boolean unless its value is used.

use super::{Destination, Generator};
use crate::Value;
use crate::compiler::tree::{Expr, Node};
use crate::compiler::{Op, Test};

impl Generator<'_> {
    /// Generates an `if`. `arm` generates the code for each outcome of the test.
    pub fn choose(&mut self, test: &Expr, destination: Destination, arm: impl Fn(&mut Self, bool)) {
        let top = self.top;
        let mut to_else = Vec::new();
        self.branch(test, false, &mut to_else);
        arm(self, true);
        self.top = top;
        let mut to_end = None;
        if destination != Destination::Return {
            to_end = Some(self.emit(Op::Jump { target: 0 }));
        }

        self.patch_to_here(to_else);
        arm(self, false);
        self.patch_to_here(to_end);
    }

    pub fn or(&mut self, parts: &[Expr], destination: Destination) {
        let Some((last, tests)) = parts.split_last() else {
            return self.constant(&false.into(), destination);
        };
        let a = self.result_register(destination);
        let mut to_end = Vec::new();
        for test in tests {
            self.expression(test, Destination::Store(a));
            to_end.push(self.emit(Op::IfTrue {
                a,
                when: true,
                target: 0,
            }));
        }
        self.expression(last, destination);
        self.patch_to_here(to_end);
        self.deliver(a, destination);
    }

    /// Jumps if the truth of `test` equals `when`. The jumps are added to `jumps`, to be patched.
    pub fn branch(&mut self, test: &Expr, when: bool, jumps: &mut Vec<usize>) {
        self.scoped(test, |this| match &test.node {
            Node::Constant(value) => {
                if value.is_true() == when {
                    jumps.push(this.emit(Op::Jump { target: 0 }));
                }
            }
            // This is the expansion of `and`.
            Node::If(conditional)
                if matches!(
                    conditional.alternative.node,
                    Node::Constant(Value::Bool(false))
                ) =>
            {
                let first = std::slice::from_ref(&conditional.test);
                this.short_circuit(first, &conditional.consequent, false, when, jumps);
            }
            Node::Or(parts) if !parts.is_empty() => {
                let last = parts.len() - 1;
                this.short_circuit(&parts[..last], &parts[last], true, when, jumps);
            }
            Node::IsMissing(var) => {
                let a = this.storage_of(var);
                jumps.push(this.emit(Op::If {
                    test: Test::Missing,
                    a,
                    when,
                    target: 0,
                }));
            }
            Node::Call(parts) if this.inline_branch(parts, when, jumps) => {}
            _ => {
                let a = this.operand(test);
                jumps.push(this.emit(Op::IfTrue { a, when, target: 0 }));
            }
        });
    }

    /// Branches on an `and` or an `or`. The first part whose truth is `decisive` settles it.
    fn short_circuit(
        &mut self,
        leading: &[Expr],
        last: &Expr,
        decisive: bool,
        when: bool,
        jumps: &mut Vec<usize>,
    ) {
        let mut to_end = Vec::new();
        for part in leading {
            let exits = if decisive == when {
                &mut *jumps
            } else {
                &mut to_end
            };
            self.branch(part, decisive, exits);
        }
        self.branch(last, when, jumps);
        self.patch_to_here(to_end);
    }
}
