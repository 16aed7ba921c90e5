//! The bytecode. Operands are registers of the running frame: 0 holds the closure, and the
//! arguments follow.

use std::sync::Arc;

use super::Lambda;
use crate::Value;
use crate::text::Span;

/// A procedure, compiled for one thread.
pub(crate) struct Code {
    pub id: u64,
    pub ops: Vec<Op>,
    pub registers: usize,
    /// The number of arguments, if all are required.
    pub exact_arity: Option<u32>,
    /// Whether register 0 is read.
    pub reads_closure: bool,
    pub constants: Vec<Value>,
    /// The procedures made here, and how many values each captures.
    pub children: Vec<(Arc<Lambda>, u32)>,
    /// One for each op.
    pub spans: Vec<Span>,
    pub lambda: Arc<Lambda>,
}

/// Sets of outcomes of comparing two numbers.
pub(crate) mod orderings {
    pub const LESS: u8 = 1;
    pub const EQUAL: u8 = 2;
    pub const GREATER: u8 = 4;
    pub const UNORDERED: u8 = 8;
}

/// Built-in operations on two values that have no op of their own.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Operation {
    Divide,
    Quotient,
    Remainder,
    Modulo,
}

/// Questions about one value.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Test {
    Even,
    Missing,
}

#[derive(Clone, Copy)]
pub(crate) enum Op {
    Constant {
        to: u32,
        index: u32,
    },
    Int {
        to: u32,
        value: i64,
    },
    Copy {
        to: u32,
        from: u32,
    },
    Move {
        to: u32,
        from: u32,
    },
    Captured {
        to: u32,
        index: u32,
    },
    Global {
        to: u32,
        slot: u32,
    },
    SetGlobal {
        slot: u32,
        from: u32,
    },
    Define {
        slot: u32,
        from: u32,
    },
    /// Puts a register's value in a new cell.
    Box {
        at: u32,
    },
    Unbox {
        to: u32,
        cell: u32,
    },
    SetBox {
        cell: u32,
        from: u32,
    },
    /// The values to capture start at `from`.
    Closure {
        to: u32,
        child: u32,
        from: u32,
    },

    Jump {
        target: u32,
    },
    /// A jump backwards, which heeds an interrupt.
    Repeat {
        target: u32,
    },
    IfTrue {
        a: u32,
        is: bool,
        target: u32,
    },
    IfNull {
        a: u32,
        is: bool,
        target: u32,
    },
    IfPair {
        a: u32,
        is: bool,
        target: u32,
    },
    IfEqv {
        a: u32,
        b: u32,
        is: bool,
        target: u32,
    },
    If {
        test: Test,
        a: u32,
        is: bool,
        target: u32,
    },
    IfOrder {
        a: u32,
        b: u32,
        among: u8,
        target: u32,
    },
    IfOrderInt {
        a: u32,
        b: i32,
        among: u8,
        target: u32,
    },

    /// The procedure is at `at`, its arguments follow, and the result replaces it.
    Call {
        at: u32,
        count: u32,
        tail: bool,
    },
    /// A call of the running procedure that is not a tail call, and has the right arguments.
    CallSelf {
        at: u32,
        count: u32,
    },
    CallGlobal {
        at: u32,
        count: u32,
        tail: bool,
        /// Whether it gives an operand of a link or of a question, so that an atom it adds states nothing.
        is_mention: bool,
        slot: u32,
    },
    Return {
        from: u32,
    },

    Add {
        to: u32,
        a: u32,
        b: u32,
    },
    AddInt {
        to: u32,
        a: u32,
        b: i32,
    },
    Subtract {
        to: u32,
        a: u32,
        b: u32,
    },
    SubtractInt {
        to: u32,
        a: u32,
        b: i32,
    },
    Multiply {
        to: u32,
        a: u32,
        b: u32,
    },
    Operate {
        operation: Operation,
        to: u32,
        a: u32,
        b: u32,
    },
    Car {
        to: u32,
        a: u32,
    },
    Cdr {
        to: u32,
        a: u32,
    },
    /// An operand that is not needed again is moved, which saves counting it.
    Cons {
        to: u32,
        a: u32,
        b: u32,
        move_a: bool,
        move_b: bool,
    },
    VectorRef {
        to: u32,
        a: u32,
        b: u32,
    },
    VectorSet {
        a: u32,
        b: u32,
        from: u32,
    },
}

impl Op {
    pub(super) fn aim(&mut self, at: u32) {
        use Op::*;
        if let Jump { target }
        | IfTrue { target, .. }
        | IfNull { target, .. }
        | IfPair { target, .. }
        | IfEqv { target, .. }
        | If { target, .. }
        | IfOrder { target, .. }
        | IfOrderInt { target, .. } = self
        {
            *target = at;
        }
    }
}
