//! The work of the larger ops, kept out of the loop.

use std::sync::Arc;

use crate::compiler::{Lambda, orderings};
use crate::data::{Closure, Compound, Kind, Shared, copy_with, move_with};
use crate::{Error, Result, Value, number};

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

#[inline(never)]
pub(super) fn mixed_order(a: &Value, b: &Value) -> Result<u8> {
    Ok(number::compare(a, b)?.map_or(orderings::UNORDERED, |order| order_of(order as i8, 0)))
}

#[cold]
pub(super) fn not_a_pair(name: &str, value: &Value) -> Error {
    Error::wrong_type(0, "a pair", value).within(name)
}

/// Fills a blank slot from a register, by a move if that is not needed again.
#[inline(always)]
pub(super) fn pass(register: &mut Value, is_spent: bool, slot: &mut Value) {
    if is_spent {
        move_with!(register, |make| slot.fill(make))
    } else {
        copy_with!(register, |make| slot.fill(make))
    }
}

#[inline(never)]
pub(super) fn cell(register: &mut Value) -> Arc<Compound> {
    Compound::new(Kind::Cell, [std::mem::take(register)])
}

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

/// Copies an item of the container in one register to another, and says whether there is one.
#[inline(always)]
fn copy_item(registers: &mut [Value], to: u32, from: u32, kind: Kind, index: usize) -> bool {
    if let Ok([source, target]) = registers.get_disjoint_mut([from as usize, to as usize]) {
        return source
            .of_kind(kind)
            .is_some_and(|it| it.copy_out(index, target));
    }
    let item = registers[from as usize]
        .of_kind(kind)
        .and_then(|it| it.get(index));
    item.map(|item| registers[to as usize] = item).is_some()
}

#[inline(never)]
pub(super) fn unbox(registers: &mut [Value], to: u32, cell: u32) -> Result<()> {
    if !copy_item(registers, to, cell, Kind::Cell, 0)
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
