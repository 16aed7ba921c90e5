//! The loop that runs bytecode.

use std::mem::take;
use std::rc::Rc;
use std::sync::Arc;

use super::call::{Entered, clear};
use crate::compiler::{Code, Op, Test, orderings};
use crate::data::{Closure, Kind};
use crate::text::Location;
use crate::{Error, Result, Value, Vm, number};

/// The registers and frames of one call from native code. Both live on the heap.
#[derive(Default)]
pub(super) struct Fiber {
    pub stack: Vec<Value>,
    frames: Vec<Frame>,
}

/// A procedure that waits for a result.
struct Frame {
    code: Rc<Code>,
    next: u32,
    base: u32,
}

#[inline(always)]
fn order_of<T: PartialOrd>(a: T, b: T) -> u8 {
    if a < b {
        orderings::LESS
    } else if a == b {
        orderings::EQUAL
    } else if a > b {
        orderings::GREATER
    } else {
        orderings::UNORDERED
    }
}

#[inline(never)]
fn mixed_order(a: &Value, b: &Value) -> Result<u8> {
    Ok(number::compare(a, b)?.map_or(orderings::UNORDERED, |order| order_of(order as i8, 0)))
}

#[cold]
fn not_a_pair(name: &str, value: &Value) -> Error {
    Error::wrong_type(0, "a pair", value).within(name)
}

#[cold]
fn bad_vector_access(name: &str, vector: &Value, index: &Value) -> Error {
    let error = match (vector.of_kind(Kind::Vector), index) {
        (None, _) => Error::wrong_type(0, "a vector", vector),
        (_, Value::Int(_) | Value::Big(_)) => Error::out_of_range(1, index),
        _ => Error::wrong_type(1, "an exact integer", index),
    };
    error.within(name)
}

/// Takes a register's value, and leaves nothing that needs dropping.
#[inline(always)]
fn spend(register: &mut Value) -> Value {
    if let Value::Int(n) = *register { Value::Int(n) } else { take(register) }
}

impl Vm {
    /// Runs `code`, whose frame is at the bottom of the fiber.
    pub(super) fn run(&mut self, fiber: &mut Fiber, mut code: Rc<Code>) -> Result<Value> {
        let Fiber { stack, frames } = fiber;
        let (mut base, mut next) = (0, 0);
        let error = 'frame: loop {
            let (ops, registers) = (&code.ops[..], &mut stack[base..]);
            macro_rules! attempt {
                ($result:expr) => {
                    match $result {
                        Ok(value) => value,
                        Err(error) => break 'frame error,
                    }
                };
            }
            macro_rules! get {
                ($at:expr) => {
                    registers[$at as usize]
                };
            }
            macro_rules! set {
                ($at:expr, $value:expr) => {{
                    let value = $value;
                    get!($at).assign(value)
                }};
            }
            macro_rules! jump_if {
                ($test:expr, $target:expr) => {
                    if $test {
                        next = $target as usize;
                    }
                };
            }
            macro_rules! arithmetic {
                ($to:expr, $a:expr, $b:expr, $checked:ident, $sign:tt, $general:ident) => {
                    match ($a, $b) {
                        (&Value::Int(a), &Value::Int(b)) if a.$checked(b).is_some() => set!($to, Value::Int(a $sign b)),
                        (&Value::Float(a), &Value::Float(b)) => set!($to, Value::Float(a $sign b)),
                        (a, b) => set!($to, attempt!(number::$general(a, b).map_err(|it| it.within(stringify!($sign))))),
                    }
                };
            }

            // Runs until a call needs a frame. `callee` is its code, if that is at hand.
            let (at, count, tail, callee) = loop {
                let op = &ops[next];
                next += 1;
                match *op {
                    Op::Constant { to, index } => set!(to, code.constants[index as usize].copy()),
                    Op::Int { to, value } => set!(to, Value::Int(value)),
                    Op::Copy { to, from } => match get!(from) {
                        Value::Int(n) => set!(to, Value::Int(n)),
                        ref other => set!(to, other.copy()),
                    },
                    Op::Move { to, from } => match get!(from) {
                        Value::Int(n) => set!(to, Value::Int(n)),
                        _ => set!(to, take(&mut get!(from))),
                    },
                    Op::Captured { to, index } => {
                        if let Value::Closure(closure) = &get!(0) {
                            set!(to, closure.captured[index as usize].copy());
                        }
                    }
                    Op::Global { to, slot } => match self.cached(slot) {
                        Some(cached) => set!(to, cached.value.copy()),
                        None => set!(to, attempt!(self.refresh(slot))),
                    },
                    Op::SetGlobal { slot, from } => {
                        attempt!(self.set_global(slot, spend(&mut get!(from))))
                    }
                    Op::Define { slot, from } => self.define_global(slot, take(&mut get!(from))),
                    Op::Box { at } => set!(at, Value::compound(Kind::Cell, [take(&mut get!(at))])),
                    Op::Unbox { to, cell } => {
                        match get!(cell).of_kind(Kind::Cell).and_then(|cell| cell.get(0)) {
                            Some(Value::Unbound) | None => {
                                break 'frame Error::new(
                                    "unbound-variable",
                                    "A variable is used before its definition",
                                );
                            }
                            Some(value) => set!(to, value),
                        }
                    }
                    Op::SetBox { cell, from } => {
                        let value = spend(&mut get!(from));
                        get!(cell).of_kind(Kind::Cell).map(|cell| cell.set(0, value));
                    }
                    Op::Closure { to, child, from } => {
                        let (lambda, count) = &code.children[child as usize];
                        let captured = registers[from as usize..][..*count as usize]
                            .iter_mut()
                            .map(take)
                            .collect();
                        set!(
                            to,
                            Value::Closure(Arc::new(Closure { lambda: lambda.clone(), captured }))
                        );
                    }

                    Op::Jump { target } => next = target as usize,
                    Op::Repeat { target } => {
                        attempt!(self.check_interrupt());
                        next = target as usize;
                    }
                    Op::IfTrue { a, is, target } => jump_if!(get!(a).is_true() == is, target),
                    Op::IfNull { a, is, target } => jump_if!(get!(a).is_nil() == is, target),
                    Op::IfPair { a, is, target } => {
                        jump_if!(matches!(get!(a), Value::Pair(_)) == is, target)
                    }
                    Op::IfEqv { a, b, is, target } => {
                        jump_if!(get!(a).is_eqv(&get!(b)) == is, target)
                    }
                    Op::If { test, a, is, target } => {
                        let holds = match (test, &get!(a)) {
                            (Test::Missing, value) => matches!(value, Value::Unbound),
                            (Test::Even, Value::Int(n)) => n & 1 == 0,
                            (Test::Even, other) => attempt!(number::is_even(other)),
                        };
                        jump_if!(holds == is, target);
                    }
                    Op::IfOrder { a, b, among, target } => {
                        let order = match (&get!(a), &get!(b)) {
                            (Value::Int(a), Value::Int(b)) => order_of(a, b),
                            (Value::Float(a), Value::Float(b)) => order_of(a, b),
                            (a, b) => attempt!(mixed_order(a, b)),
                        };
                        jump_if!(order & among != 0, target);
                    }
                    Op::IfOrderInt { a, b, among, target } => {
                        let order = match &get!(a) {
                            Value::Int(a) => order_of(*a, b.into()),
                            a => attempt!(mixed_order(a, &b.into())),
                        };
                        jump_if!(order & among != 0, target);
                    }

                    Op::Call { at, count, tail } => {
                        let callee = if let Value::Closure(closure) = &get!(at) {
                            self.recent(&closure.lambda)
                        } else {
                            None
                        };
                        break (
                            at,
                            count,
                            tail,
                            callee.filter(|it| it.exact_arity == Some(count)).cloned(),
                        );
                    }
                    Op::CallGlobal { at, count, tail, slot } => {
                        let Some(cached) = self.cached(slot) else {
                            set!(at, attempt!(self.refresh(slot)));
                            break (at, count, tail, None);
                        };
                        let arguments = at as usize + 1..(at + 1 + count) as usize;
                        let result = match (&cached.value, &cached.native) {
                            (Value::Closure(closure), _) => {
                                let callee = self
                                    .recent(&closure.lambda)
                                    .filter(|it| it.exact_arity == Some(count));
                                if callee.is_none_or(|it| it.reads_closure) {
                                    set!(at, Value::Closure(closure.clone()));
                                }
                                break (at, count, tail, callee.cloned());
                            }
                            (&Value::Native(native), _) => {
                                self.run_native(native, &registers[arguments.clone()])
                            }
                            (_, Some(native)) => self
                                .run_native_closure(&native.clone(), &registers[arguments.clone()]),
                            (other, _) => {
                                set!(at, other.clone());
                                break (at, count, tail, None);
                            }
                        };
                        clear(&mut registers[arguments]);
                        match attempt!(result) {
                            Value::TailCall => {
                                break (
                                    at,
                                    attempt!(self.place_pending_call(stack, base + at as usize))
                                        as u32,
                                    tail,
                                    None,
                                );
                            }
                            several @ Value::Values(_) if !tail => set!(at, several.first_value()),
                            value => set!(at, value),
                        }
                    }
                    Op::Return { from } => {
                        match get!(from) {
                            Value::Int(n) => set!(0, Value::Int(n)),
                            _ => registers.swap(0, from as usize),
                        }
                        clear(&mut registers[1..code.registers]);
                        let Some(frame) = frames.pop() else { return Ok(take(&mut get!(0))) };
                        if let Value::Values(_) = get!(0) {
                            set!(0, take(&mut get!(0)).first_value());
                        }
                        (code, next, base) = (frame.code, frame.next as usize, frame.base as usize);
                        continue 'frame;
                    }

                    Op::Add { to, a, b } => {
                        arithmetic!(to, &get!(a), &get!(b), checked_add, +, add)
                    }
                    Op::Subtract { to, a, b } => {
                        arithmetic!(to, &get!(a), &get!(b), checked_sub, -, subtract)
                    }
                    Op::Multiply { to, a, b } => {
                        arithmetic!(to, &get!(a), &get!(b), checked_mul, *, multiply)
                    }
                    Op::AddInt { to, a, b } => match get!(a) {
                        Value::Int(a) if a.checked_add(b.into()).is_some() => {
                            set!(to, Value::Int(a + i64::from(b)))
                        }
                        ref a => set!(
                            to,
                            attempt!(number::add(a, &b.into()).map_err(|it| it.within("+")))
                        ),
                    },
                    Op::SubtractInt { to, a, b } => match get!(a) {
                        Value::Int(a) if a.checked_sub(b.into()).is_some() => {
                            set!(to, Value::Int(a - i64::from(b)))
                        }
                        ref a => set!(
                            to,
                            attempt!(number::subtract(a, &b.into()).map_err(|it| it.within("-")))
                        ),
                    },
                    Op::Operate { operation, to, a, b } => {
                        set!(to, attempt!(number::operate(operation, &get!(a), &get!(b))))
                    }
                    Op::Car { to, a } => match &get!(a) {
                        Value::Pair(pair) => set!(to, pair.car()),
                        other => break 'frame not_a_pair("car", other),
                    },
                    Op::Cdr { to, a } => match &get!(a) {
                        Value::Pair(pair) => set!(to, pair.cdr()),
                        other => break 'frame not_a_pair("cdr", other),
                    },
                    Op::Cons { to, a, b, move_a, move_b } => {
                        let car = if move_a { spend(&mut get!(a)) } else { get!(a).copy() };
                        let cdr = if move_b { take(&mut get!(b)) } else { get!(b).copy() };
                        set!(to, Value::cons(car, cdr));
                    }
                    Op::VectorRef { to, a, b } => {
                        let item = if let Value::Int(at) = get!(b) {
                            get!(a).of_kind(Kind::Vector).and_then(|it| it.get(at as usize))
                        } else {
                            None
                        };
                        set!(
                            to,
                            attempt!(item.ok_or_else(|| bad_vector_access(
                                "vector-ref",
                                &get!(a),
                                &get!(b)
                            )))
                        );
                    }
                    Op::VectorSet { a, b, from } => match (get!(a).of_kind(Kind::Vector), &get!(b))
                    {
                        (Some(vector), &Value::Int(at))
                            if vector.set(at as usize, get!(from).copy()) => {}
                        _ => break 'frame bad_vector_access("vector-set!", &get!(a), &get!(b)),
                    },
                }
            };

            attempt!(self.check_interrupt());
            let at = base + at as usize;
            let callee = match callee {
                Some(callee) => {
                    attempt!(self.reserve(stack, at + callee.registers));
                    callee
                }
                None => match attempt!(self.enter(stack, at, count as usize)) {
                    Entered::Code(callee) => callee,
                    Entered::Done => {
                        if !tail && matches!(stack[at], Value::Values(_)) {
                            stack[at] = take(&mut stack[at]).first_value();
                        }
                        continue;
                    }
                },
            };
            if tail {
                let length = callee.lambda.parameters.all.len() + 1;
                for offset in 0..length {
                    let value = spend(&mut stack[at + offset]);
                    stack[base + offset].assign(value);
                }
                if length < code.registers {
                    clear(&mut stack[base + length..base + code.registers]);
                }
                code = callee;
            } else {
                frames.push(Frame {
                    code: std::mem::replace(&mut code, callee),
                    next: next as u32,
                    base: base as u32,
                });
                base = at;
            }
            next = 0;
        };
        frames.push(Frame { code, next: next as u32, base: 0 });
        Err(locate(error, frames))
    }
}

/// Gives an error the place of the innermost frame that has one.
#[cold]
fn locate(error: Error, frames: &[Frame]) -> Error {
    let place = |frame: &Frame| {
        Location::new(frame.code.lambda.source.as_ref(), frame.code.spans[frame.next as usize - 1])
    };
    let location = frames.iter().rev().find_map(place);
    match &error.0.cause {
        super::Cause::Fault { key, arguments, .. } if key.name() == "unbound-variable" => {
            let name = arguments.iter().next().unwrap_or_default().to_string();
            error.at(location.map(|it| it.narrowed_to(&name)))
        }
        _ => error.at(location),
    }
}
