//! The bodies of the larger ops. Keeping them out of line keeps the bytecode loop small.

use std::sync::Arc;

use crate::compiler::{Lambda, orderings};
use crate::data::{Closure, Compound, Kind, Shared, copy_with, field, move_with};
use crate::{Error, Result, Value, number};

/// Compares two numbers without a branch. Returns one bit of [`orderings`].
#[inline(always)]
pub(super) fn order_of<T: PartialOrd>(a: T, b: T) -> u8 {
    let order = (u8::from(a < b) * orderings::LESS)
        | (u8::from(a == b) * orderings::EQUAL)
        | (u8::from(a > b) * orderings::GREATER);
    if order == 0 {
        orderings::UNORDERED
    } else {
        order
    }
}

/// As [`order_of`], for numbers of any two types. `among` is the set of outcomes that the caller
/// tests for. Complex numbers have no order, so they pass only a test of equality.
#[inline(never)]
pub(super) fn mixed_order(a: &Value, b: &Value, among: u8) -> Result<u8> {
    let tests_equality = (among & orderings::LESS == 0) == (among & orderings::GREATER == 0);
    if tests_equality {
        return Ok(if number::are_equal(a, b)? {
            orderings::EQUAL
        } else {
            orderings::UNORDERED
        });
    }
    Ok(match number::compare(a, b)? {
        Some(order) => order_of(order as i8, 0),
        None => orderings::UNORDERED,
    })
}

#[cold]
pub(super) fn not_a_pair(name: &str, value: &Value) -> Error {
    Error::wrong_type(0, "a pair", value).within(name)
}

/// Initialises `slot` from a register. The last use of a register moves its value.
#[inline(always)]
pub(super) fn pass(register: &mut Value, is_last_use: bool, slot: &mut Value) {
    if is_last_use {
        move_with!(register, |make| slot.init_with(make))
    } else {
        copy_with!(register, |make| slot.init_with(make))
    }
}

/// Moves a register's value into a new cell.
#[inline(never)]
pub(super) fn cell(register: &mut Value) -> Arc<Compound> {
    Compound::new(Kind::Cell, [std::mem::take(register)])
}

/// Makes a closure that captures the values of `registers`.
#[inline(never)]
pub(super) fn closure(lambda: &Arc<Lambda>, registers: &mut [Value]) -> Shared<Closure> {
    let mut closure = triomphe::UniqueArc::new(Closure {
        lambda: lambda.clone(),
        captured: Default::default(),
    });
    closure.captured.reserve_exact(registers.len());
    for (at, register) in registers.iter_mut().enumerate() {
        closure.captured.push(Value::Unspecified);
        pass(register, true, &mut closure.captured[at]);
    }
    closure.shareable()
}

/// Copies an item of the container in the register `from` to the register `to`. Returns `false` if
/// that is no container of this kind, or has no such item.
#[inline(always)]
fn copy_item(registers: &mut [Value], to: u32, from: u32, kind: Kind, index: usize) -> bool {
    if let Ok([source, target]) = registers.get_disjoint_mut([from as usize, to as usize]) {
        return source
            .of_kind(kind)
            .is_some_and(|container| container.copy_out(index, target));
    }

    // The item replaces its own container.
    let Some(container) = registers[from as usize].of_kind(kind) else {
        return false;
    };
    let Some(item) = container.get(index) else {
        return false;
    };
    registers[to as usize] = item;
    true
}

#[inline(never)]
pub(super) fn unbox(registers: &mut [Value], to: u32, cell: u32) -> Result<()> {
    if !copy_item(registers, to, cell, Kind::Cell, field::CELL_VALUE)
        || matches!(registers[to as usize], Value::Unbound)
    {
        return Err(Error::new(
            "unbound-variable",
            "A variable is used before its definition",
        ));
    }
    Ok(())
}

#[inline(never)]
pub(super) fn vector_ref(registers: &mut [Value], to: u32, vector: u32, index: u32) -> Result<()> {
    let Value::Int(at) = registers[index as usize] else {
        return Err(bad_access(
            "vector-ref",
            &registers[vector as usize],
            &registers[index as usize],
        ));
    };
    if copy_item(registers, to, vector, Kind::Vector, at as usize) {
        Ok(())
    } else {
        Err(bad_access(
            "vector-ref",
            &registers[vector as usize],
            &at.into(),
        ))
    }
}

#[inline(never)]
pub(super) fn vector_set(vector: &Value, index: &Value, item: &Value) -> Result<()> {
    match (vector.of_kind(Kind::Vector), index) {
        (Some(vector), &Value::Int(at)) if vector.copy_in(at as usize, item) => Ok(()),
        _ => Err(bad_access("vector-set!", vector, index)),
    }
}

#[cold]
fn bad_access(name: &str, vector: &Value, index: &Value) -> Error {
    let error = match (vector.of_kind(Kind::Vector), index) {
        (None, _) => Error::wrong_type(0, "a vector", vector),
        (_, Value::Int(_) | Value::Big(_)) => Error::out_of_range(1, index),
        _ => Error::wrong_type(1, "an exact integer", index),
    };
    error.within(name)
}
