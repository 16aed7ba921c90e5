//! Calls of built-in procedures that compile to ops, such as `car` and `+`.
//!
//! A script may redefine such a procedure. The runtime's epoch then advances, and each thread
//! generates its code again.

use super::{Destination, Generator};
use crate::Value;
use crate::compiler::code::Register;
use crate::compiler::orderings::{EQUAL, GREATER, LESS};
use crate::compiler::tree::{Expr, Node};
use crate::compiler::{Op, Test};
use crate::number::Division;
use crate::tuning::MAX_INLINE_OPERANDS;

/// A built-in procedure that has ops of its own.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Inline {
    Add,
    Subtract,
    Multiply,
    /// Adds a constant, as `1+` does.
    Step(i32),
    Divide(Division),
    /// `car`, `cadr` and the like, by the letters between the `c` and the `r`.
    Path(&'static str),
    Cons,
    VectorRef,
    VectorSet,
    Not,
    Null,
    Pair,
    Eqv,
    /// `even?` if `true`, and `odd?` if `false`.
    Even(bool),
    /// A comparison, by its set of [`orderings`](crate::compiler::orderings).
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
    /// The built-in procedure that a call can be replaced by, if any.
    pub fn inline(&self, call: &[Expr]) -> Option<Inline> {
        use Inline::*;
        let Node::Global(slot) = call[0].node else {
            return None;
        };
        Some(match (self.runtime.built_in_at(slot)?, call.len() - 1) {
            ("+", 2..=MAX_INLINE_OPERANDS) => Add,
            ("-", 2..=MAX_INLINE_OPERANDS) => Subtract,
            ("*", 2..=MAX_INLINE_OPERANDS) => Multiply,
            ("1+", 1) => Step(1),
            ("1-", 1) => Step(-1),
            ("/", 2) => Divide(Division::Divide),
            ("quotient", 2) => Divide(Division::Quotient),
            ("remainder", 2) => Divide(Division::Remainder),
            ("modulo", 2) => Divide(Division::Modulo),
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

    /// Generates an operation that is not a test. It writes `to` only after reading its operands.
    pub fn operation(&mut self, inline: Inline, arguments: &[Expr], to: Register, is_used: bool) {
        let first_temporary = self.top;
        // `(+ a b c)` is generated as `(+ (+ a b) c)`.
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
                let is_last_use =
                    |register| a != b && (register >= first_temporary || register == to);
                match inline {
                    Inline::Add => Op::Add { to, a, b },
                    Inline::Subtract => Op::Subtract { to, a, b },
                    Inline::Multiply => Op::Multiply { to, a, b },
                    Inline::Divide(division) => Op::Divide { division, to, a, b },
                    Inline::Cons => Op::Cons {
                        to,
                        a,
                        b,
                        move_a: is_last_use(a),
                        move_b: is_last_use(b),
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
            self.constant(&Value::Unspecified, Destination::Store(to));
        }
    }

    /// As [`Generator::branch`], if the call is a built-in test. Returns whether it is.
    pub fn inline_branch(&mut self, call: &[Expr], when: bool, jumps: &mut Vec<usize>) -> bool {
        let Some(inline) = self.inline(call).filter(|inline| inline.is_test()) else {
            return false;
        };
        if inline == Inline::Not {
            self.branch(&call[1], !when, jumps);
            return true;
        }

        let a = self.operand(&call[1]);
        // The caller sets the target later.
        let target = 0;
        let op = match inline {
            Inline::Null => Op::IfNull { a, when, target },
            Inline::Pair => Op::IfPair { a, when, target },
            Inline::Even(even) => Op::If {
                test: Test::Even,
                a,
                when: when == even,
                target,
            },
            Inline::Order(among) => {
                let among = if when { among } else { !among };
                // `zero?`, `positive?` and `negative?` compare with 0.
                let constant = match call.get(2) {
                    Some(second) => small_int(second),
                    None => Some(0),
                };
                match constant {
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
                when,
                target,
            },
        };
        jumps.push(self.emit(op));
        true
    }
}
