//! Built-in procedures that compile to ops. When a script redefines one, the runtime's epoch
//! moves on, and each thread generates its code again.

use super::generator::{Generator, Then};
use super::orderings::{EQUAL, GREATER, LESS};
use super::tree::{Expr, Node};
use super::{Op, Operation, Test};
use crate::Value;

/// Longer sums and products are ordinary calls.
const MAX_OPERANDS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Inline {
    Add,
    Subtract,
    Multiply,
    Step(i32),
    Operate(Operation),
    /// The letters between the `c` and the `r`.
    Path(&'static str),
    Cons,
    VectorRef,
    VectorSet,
    Not,
    Null,
    Pair,
    Eqv,
    Even(bool),
    Order(u8),
}

impl Inline {
    pub fn is_test(self) -> bool {
        use Inline::*;
        matches!(self, Not | Null | Pair | Eqv | Even(_) | Order(_))
    }
}

fn small_int(expr: &Expr) -> Option<i32> {
    if let Node::Constant(Value::Int(n)) = expr.node {
        n.try_into().ok()
    } else {
        None
    }
}

impl Generator<'_> {
    /// What a call can be replaced by.
    pub fn inline(&self, call: &[Expr]) -> Option<Inline> {
        use Inline::*;
        let Node::Global(slot) = call[0].node else {
            return None;
        };
        Some(match (self.runtime.built_in_at(slot)?, call.len() - 1) {
            ("+", 2..=MAX_OPERANDS) => Add,
            ("-", 2..=MAX_OPERANDS) => Subtract,
            ("*", 2..=MAX_OPERANDS) => Multiply,
            ("1+", 1) => Step(1),
            ("1-", 1) => Step(-1),
            ("/", 2) => Operate(Operation::Divide),
            ("quotient", 2) => Operate(Operation::Quotient),
            ("remainder", 2) => Operate(Operation::Remainder),
            ("modulo", 2) => Operate(Operation::Modulo),
            (name @ ("car" | "cdr" | "caar" | "cadr" | "cdar" | "cddr" | "caddr"), 1) => {
                Path(&name[1..name.len() - 1])
            }
            ("cons", 2) => Cons,
            ("vector-ref", 2) => VectorRef,
            ("vector-set!", 3) => VectorSet,
            ("not", 1) => Not,
            ("null?", 1) => Null,
            ("pair?", 1) => Pair,
            ("eq?" | "eqv?", 2) => Eqv,
            ("even?", 1) => Even(true),
            ("odd?", 1) => Even(false),
            ("=", 2) | ("zero?", 1) => Order(EQUAL),
            ("<", 2) | ("negative?", 1) => Order(LESS),
            (">", 2) | ("positive?", 1) => Order(GREATER),
            ("<=", 2) => Order(LESS | EQUAL),
            (">=", 2) => Order(GREATER | EQUAL),
            _ => return None,
        })
    }

    /// Generates an operation that is not a test. It writes `to` only after it has read its operands.
    pub fn operation(&mut self, inline: Inline, arguments: &[Expr], to: u32, is_used: bool) {
        let first_temporary = self.top;
        let (mut a, arguments) = match arguments {
            [earlier @ .., _] if earlier.len() > 1 && inline != Inline::VectorSet => {
                let partial = self.allocate();
                self.operation(inline, earlier, partial, true);
                (partial, &arguments[earlier.len() - 1..])
            }
            _ => (self.operand(&arguments[0]), arguments),
        };
        let op = match (inline, arguments.get(1).and_then(small_int)) {
            (Inline::Step(b), _) | (Inline::Add, Some(b)) => Op::AddInt { to, a, b },
            (Inline::Subtract, Some(b)) => Op::SubtractInt { to, a, b },
            (Inline::Path(path), _) => {
                for letter in path.bytes().rev() {
                    self.emit(if letter == b'a' {
                        Op::Car { to, a }
                    } else {
                        Op::Cdr { to, a }
                    });
                    a = to;
                }
                return;
            }
            _ => {
                let b = self.operand(&arguments[1]);
                let is_spent = |at| a != b && (at >= first_temporary || at == to);
                match inline {
                    Inline::Add => Op::Add { to, a, b },
                    Inline::Subtract => Op::Subtract { to, a, b },
                    Inline::Multiply => Op::Multiply { to, a, b },
                    Inline::Operate(operation) => Op::Operate {
                        operation,
                        to,
                        a,
                        b,
                    },
                    Inline::Cons => Op::Cons {
                        to,
                        a,
                        b,
                        move_a: is_spent(a),
                        move_b: is_spent(b),
                    },
                    Inline::VectorRef => Op::VectorRef { to, a, b },
                    _ => Op::VectorSet {
                        a,
                        b,
                        from: self.operand(&arguments[2]),
                    },
                }
            }
        };
        self.emit(op);
        if inline == Inline::VectorSet && is_used {
            self.constant(&Value::Unspecified, Then::Store(to));
        }
    }

    /// As [`Generator::branch`], if the call is a built-in test. Says whether it is.
    pub fn inline_branch(&mut self, call: &[Expr], is: bool, jumps: &mut Vec<usize>) -> bool {
        let Some(inline) = self.inline(call).filter(|it| it.is_test()) else {
            return false;
        };
        if inline == Inline::Not {
            self.branch(&call[1], !is, jumps);
            return true;
        }
        let (a, target) = (self.operand(&call[1]), 0);
        let op = match inline {
            Inline::Null => Op::IfNull { a, is, target },
            Inline::Pair => Op::IfPair { a, is, target },
            Inline::Even(even) => Op::If {
                test: Test::Even,
                a,
                is: is == even,
                target,
            },
            Inline::Order(among) => {
                let among = if is { among } else { !among };
                match call.get(2).map_or(Some(0), small_int) {
                    Some(b) => Op::IfOrderInt {
                        a,
                        b,
                        among,
                        target,
                    },
                    None => Op::IfOrder {
                        a,
                        b: self.operand(&call[2]),
                        among,
                        target,
                    },
                }
            }
            _ => Op::IfEqv {
                a,
                b: self.operand(&call[2]),
                is,
                target,
            },
        };
        jumps.push(self.emit(op));
        true
    }
}
