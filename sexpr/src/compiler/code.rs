//! The bytecode of a register machine.
//!
//! In most ops, `to` is the register that gets the result, and `a`, `b` and `from` are operands.
//! `target` is the index of the op to jump to.

use std::sync::Arc;

use super::Lambda;
use crate::Value;
use crate::id::LambdaId;
use crate::number::Division;
use crate::text::Span;
use crate::vm::Slot;

/// A register of the running frame. Register 0 holds the closure, and the arguments follow.
pub(crate) type Register = u32;

/// A procedure, compiled for one thread.
pub(crate) struct Code {
    pub id: LambdaId,
    pub ops: Vec<Op>,
    /// How many registers a frame needs.
    pub registers: usize,
    /// The number of arguments, if all are required.
    pub exact_arity: Option<u32>,
    /// Whether register 0 is read.
    pub reads_closure: bool,
    pub constants: Vec<Value>,
    /// The `lambda` expressions directly inside this one.
    pub children: Vec<Child>,
    /// The place in the source of each op.
    pub spans: Vec<Span>,
    pub lambda: Arc<Lambda>,
}

pub(crate) struct Child {
    pub lambda: Arc<Lambda>,
    /// How many values a closure of it captures.
    pub captures: u32,
}

/// The outcomes of comparing two numbers, as bits of a set.
pub(crate) mod orderings {
    pub const LESS: u8 = 1;
    pub const EQUAL: u8 = 2;
    pub const GREATER: u8 = 4;
    /// One of the two is NaN.
    pub const UNORDERED: u8 = 8;
}

/// The rarer tests of one value, which share [`Op::If`].
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Test {
    Even,
    /// Whether an optional argument was left out.
    Missing,
}

#[derive(Clone, Copy)]
pub(crate) enum Op {
    Constant {
        to: Register,
        index: u32,
    },
    Int {
        to: Register,
        value: i64,
    },
    Copy {
        to: Register,
        from: Register,
    },
    /// As `Copy`, when `from` is not read again.
    Move {
        to: Register,
        from: Register,
    },
    /// Loads a value that the running closure has captured.
    Captured {
        to: Register,
        index: u32,
    },
    Global {
        to: Register,
        slot: Slot,
    },
    SetGlobal {
        slot: Slot,
        from: Register,
    },
    Define {
        slot: Slot,
        from: Register,
    },
    /// Puts a register's value in a new cell.
    Box {
        at: Register,
    },
    Unbox {
        to: Register,
        cell: Register,
    },
    SetBox {
        cell: Register,
        from: Register,
    },
    /// Makes a closure of a [`Child`]. The values to capture start at `from`.
    Closure {
        to: Register,
        child: u32,
        from: Register,
    },

    Jump {
        target: u32,
    },
    /// A jump backwards. It checks for an interrupt.
    Repeat {
        target: u32,
    },
    /// Jumps if the truth of `a` equals `when`. The next four ops do so for other tests.
    IfTrue {
        a: Register,
        when: bool,
        target: u32,
    },
    IfNull {
        a: Register,
        when: bool,
        target: u32,
    },
    IfPair {
        a: Register,
        when: bool,
        target: u32,
    },
    IfEqv {
        a: Register,
        b: Register,
        when: bool,
        target: u32,
    },
    If {
        test: Test,
        a: Register,
        when: bool,
        target: u32,
    },
    /// Jumps if comparing `a` with `b` has an outcome in the set `among`. See [`orderings`].
    IfOrder {
        a: Register,
        b: Register,
        among: u8,
        target: u32,
    },
    /// As `IfOrder`, where `b` is a constant.
    IfOrderInt {
        a: Register,
        b: i32,
        among: u8,
        target: u32,
    },

    /// Calls the procedure in `at`. Its arguments follow it, and the result replaces it.
    Call {
        at: Register,
        count: u32,
        tail: bool,
    },
    /// A call of the running procedure that is not a tail call, and has the right arguments.
    CallSelf {
        at: Register,
        count: u32,
    },
    /// As `Call`, for the procedure in a global variable.
    CallGlobal {
        at: Register,
        count: u32,
        tail: bool,
        /// Whether an atom that the call adds is implicit. See [`crate::Native::reader`].
        is_implicit: bool,
        slot: Slot,
    },
    Return {
        from: Register,
    },

    Add {
        to: Register,
        a: Register,
        b: Register,
    },
    AddInt {
        to: Register,
        a: Register,
        b: i32,
    },
    Subtract {
        to: Register,
        a: Register,
        b: Register,
    },
    SubtractInt {
        to: Register,
        a: Register,
        b: i32,
    },
    Multiply {
        to: Register,
        a: Register,
        b: Register,
    },
    Divide {
        division: Division,
        to: Register,
        a: Register,
        b: Register,
    },
    Car {
        to: Register,
        a: Register,
    },
    Cdr {
        to: Register,
        a: Register,
    },
    /// An operand that is not read again is moved, which saves a change to its reference count.
    Cons {
        to: Register,
        a: Register,
        b: Register,
        move_a: bool,
        move_b: bool,
    },
    VectorRef {
        to: Register,
        a: Register,
        b: Register,
    },
    VectorSet {
        a: Register,
        b: Register,
        from: Register,
    },
}

impl Op {
    /// Sets the target of a forward jump.
    pub(super) fn set_target(&mut self, index: u32) {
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
            *target = index;
        }
    }
}
