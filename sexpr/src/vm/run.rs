//! The loop that runs bytecode.

use std::mem::take;
use std::rc::Rc;

use super::call::{Entered, clear};
use super::globals::suggest;
use super::operations::{self, mixed_order, not_a_pair, order_of};
use crate::compiler::{Code, Op, Operation, Test};
use crate::data::{Kind, Pair, copy_with, move_with};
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

/// Past this depth, every tail call gives up its frame.
const MAX_KEPT_FRAMES: usize = 256;

impl Frame {
    fn is_in_tail_call(&self) -> bool {
        matches!(
            self.code.ops[self.next as usize - 1],
            Op::Call { tail: true, .. } | Op::CallGlobal { tail: true, .. }
        )
    }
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
                ($at:expr, $kind:ident($payload:expr)) => {{
                    let payload = $payload;
                    get!($at).put(move || Value::$kind(payload))
                }};
                ($at:expr, $value:expr) => {{
                    let value = $value;
                    get!($at).put(move || value)
                }};
            }
            macro_rules! copy {
                ($at:expr, $source:expr) => {
                    copy_with!($source, |make| get!($at).put(make))
                };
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
                        (&Value::Int(a), &Value::Int(b)) if a.$checked(b).is_some() => set!($to, Int(a $sign b)),
                        (&Value::Float(a), &Value::Float(b)) => set!($to, Float(a $sign b)),
                        (&Value::Float(a), &Value::Int(b)) => set!($to, Float(a $sign b as f64)),
                        (&Value::Int(a), &Value::Float(b)) => set!($to, Float(a as f64 $sign b)),
                        (a, b) => set!($to, attempt!(number::$general(a, b).map_err(|it| it.within(stringify!($sign))))),
                    }
                };
            }
            macro_rules! half {
                ($to:expr, $a:expr, $index:expr, $name:expr) => {
                    match &get!($a) {
                        Value::Pair(pair) => match pair.unchanged() {
                            Some(halves) => copy!($to, &halves[$index]),
                            None => set!($to, pair.half($index)),
                        },
                        other => break 'frame not_a_pair($name, other),
                    }
                };
            }

            // Runs until a call needs a frame. `callee` is its code, if that is at hand.
            let (at, count, tail, callee) = loop {
                let op = &ops[next];
                next += 1;
                match *op {
                    Op::Constant { to, index } => copy!(to, &code.constants[index as usize]),
                    Op::Int { to, value } => set!(to, Int(value)),
                    Op::Copy { to, from } => copy!(to, &get!(from)),
                    Op::Move { to, from } => move_with!(&mut get!(from), |make| get!(to).put(make)),
                    Op::Captured { to, index } => {
                        if let Value::Closure(closure) = &get!(0) {
                            copy!(to, &closure.captured[index as usize]);
                        }
                    }
                    Op::Global { to, slot } => match self.cached(slot) {
                        Some(cached) => copy!(to, &cached.value),
                        None => set!(to, attempt!(self.refresh(slot))),
                    },
                    Op::SetGlobal { slot, from } => attempt!(self.set_global(slot, &get!(from))),
                    Op::Define { slot, from } => self.define_global(slot, take(&mut get!(from))),
                    Op::Box { at } => set!(at, Compound(operations::cell(&mut get!(at)))),
                    Op::Unbox { to, cell } => attempt!(operations::unbox(registers, to, cell)),
                    Op::SetBox { cell, from } => {
                        _ = get!(cell)
                            .of_kind(Kind::Cell)
                            .map(|cell| cell.copy_in(0, &get!(from)))
                    }
                    Op::Closure { to, child, from } => {
                        let (lambda, count) = &code.children[child as usize];
                        set!(
                            to,
                            Closure(operations::closure(
                                lambda,
                                &mut registers[from as usize..][..*count as usize]
                            ))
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
                    Op::If {
                        test,
                        a,
                        is,
                        target,
                    } => {
                        let holds = match (test, &get!(a)) {
                            (Test::Missing, value) => matches!(value, Value::Unbound),
                            (Test::Even, Value::Int(n)) => n & 1 == 0,
                            (Test::Even, other) => attempt!(number::is_even(other)),
                        };
                        jump_if!(holds == is, target);
                    }
                    Op::IfOrder {
                        a,
                        b,
                        among,
                        target,
                    } => {
                        let order = match (&get!(a), &get!(b)) {
                            (Value::Int(a), Value::Int(b)) => order_of(a, b),
                            (Value::Float(a), Value::Float(b)) => order_of(a, b),
                            (a, b) => attempt!(mixed_order(a, b)),
                        };
                        jump_if!(order & among != 0, target);
                    }
                    Op::IfOrderInt {
                        a,
                        b,
                        among,
                        target,
                    } => {
                        let order = match &get!(a) {
                            Value::Int(a) => order_of(*a, b.into()),
                            Value::Float(a) => order_of(*a, b.into()),
                            a => attempt!(mixed_order(a, &b.into())),
                        };
                        jump_if!(order & among != 0, target);
                    }

                    Op::Call { at, count, tail } => {
                        let Value::Closure(closure) = &get!(at) else {
                            break (at, count, tail, None);
                        };
                        let callee = self
                            .recent(&closure.lambda)
                            .filter(|it| it.exact_arity == Some(count));
                        break (at, count, tail, callee.cloned());
                    }
                    Op::CallSelf { at, count } => break (at, count, false, Some(code.clone())),
                    Op::CallGlobal {
                        at,
                        count,
                        tail,
                        is_mention,
                        slot,
                    } => {
                        let Some(cached) = self.cached(slot) else {
                            attempt!(self.refresh(slot));
                            next -= 1;
                            continue;
                        };
                        let arguments = at as usize + 1..(at + 1 + count) as usize;
                        let mut result = match (&cached.value, &cached.native) {
                            (Value::Closure(closure), _) => {
                                let callee = self
                                    .recent(&closure.lambda)
                                    .filter(|it| it.exact_arity == Some(count));
                                if callee.is_none_or(|it| it.reads_closure) {
                                    set!(at, Closure(closure.clone()));
                                }
                                break (at, count, tail, callee.cloned());
                            }
                            (&Value::Native(native), _) => {
                                self.run_native(native, &registers[arguments.clone()])
                            }
                            (_, Some(native)) if is_mention && native.is_constructor => {
                                let native = native.clone();
                                atomspace::internal::add_implicitly(|| {
                                    self.run_native_closure(&native, &registers[arguments.clone()])
                                })
                            }
                            (_, Some(native)) => self
                                .run_native_closure(&native.clone(), &registers[arguments.clone()]),
                            (other, _) => {
                                set!(at, other.clone());
                                break (at, count, tail, None);
                            }
                        };
                        clear(&mut registers[arguments]);
                        match &mut result {
                            Ok(Value::TailCall) => {
                                let count =
                                    attempt!(self.place_pending_call(stack, base + at as usize));
                                break (at, count as u32, tail, None);
                            }
                            Ok(Value::Values(_)) if !tail => {
                                set!(at, attempt!(result).first_value())
                            }
                            Ok(value) => {
                                move_with!(value, |make| get!(at).put(make));
                                std::mem::forget(result);
                            }
                            Err(_) => _ = attempt!(result),
                        }
                    }
                    Op::Return { from } => {
                        let Some(frame) = frames.pop() else {
                            move_with!(&mut get!(from), |make| {
                                clear(&mut registers[..code.registers]);
                                return Ok(make());
                            })
                        };
                        move_with!(&mut get!(from), |make| get!(0).put(make));
                        clear(&mut registers[1..code.registers]);
                        if matches!(get!(0), Value::Values(_)) && !frame.is_in_tail_call() {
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
                            set!(to, Int(a + i64::from(b)))
                        }
                        ref a => set!(
                            to,
                            attempt!(number::add(a, &b.into()).map_err(|it| it.within("+")))
                        ),
                    },
                    Op::SubtractInt { to, a, b } => match get!(a) {
                        Value::Int(a) if a.checked_sub(b.into()).is_some() => {
                            set!(to, Int(a - i64::from(b)))
                        }
                        ref a => set!(
                            to,
                            attempt!(number::subtract(a, &b.into()).map_err(|it| it.within("-")))
                        ),
                    },
                    Op::Operate {
                        operation,
                        to,
                        a,
                        b,
                    } => match (operation, &get!(a), &get!(b)) {
                        (Operation::Quotient, &Value::Int(a), &Value::Int(b @ 1..)) => {
                            set!(to, Int(a / b))
                        }
                        (Operation::Remainder, &Value::Int(a), &Value::Int(b @ 1..)) => {
                            set!(to, Int(a % b))
                        }
                        (Operation::Modulo, &Value::Int(a), &Value::Int(b @ 1..)) => {
                            set!(to, Int(a.rem_euclid(b)))
                        }
                        (Operation::Divide, &Value::Float(a), &Value::Float(b)) => {
                            set!(to, Float(a / b))
                        }
                        (_, a, b) => set!(to, attempt!(number::operate(operation, a, b))),
                    },
                    Op::Car { to, a } => half!(to, a, 0, "car"),
                    Op::Cdr { to, a } => half!(to, a, 1, "cdr"),
                    Op::Cons {
                        to,
                        a,
                        b,
                        move_a,
                        move_b,
                    } => {
                        let pair = Pair::build(|halves| {
                            for (half, (from, is_spent)) in
                                halves.iter_mut().zip([(a, move_a), (b, move_b)])
                            {
                                operations::pass(&mut get!(from), is_spent, half);
                            }
                        });
                        set!(to, Pair(pair));
                    }
                    Op::VectorRef { to, a, b } => {
                        attempt!(operations::vector_ref(registers, to, a, b))
                    }
                    Op::VectorSet { a, b, from } => {
                        attempt!(operations::vector_set(&get!(a), &get!(b), &get!(from)))
                    }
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
            // A library's procedure has no place of its own, so an error in it needs the caller's frame.
            let keeps_place = || callee.lambda.source.is_none() && frames.len() < MAX_KEPT_FRAMES;
            if tail && !keeps_place() {
                let length = callee.lambda.parameters.all.len() + 1;
                for offset in 0..length {
                    move_with!(&mut stack[at + offset], |make| stack[base + offset]
                        .put(make));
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
        frames.push(Frame {
            code,
            next: next as u32,
            base: 0,
        });
        Err(locate(error, frames))
    }
}

/// Gives an error the place of the innermost frame that has one, and adds the frames to its backtrace.
#[cold]
fn locate(mut error: Error, frames: &[Frame]) -> Error {
    let place = |frame: &Frame| {
        Location::new(
            frame.code.lambda.source.as_ref(),
            frame.code.spans[frame.next as usize - 1],
        )
    };
    let location = frames.iter().rev().find_map(place);
    if !matches!(
        error.0.cause,
        super::Cause::Escape(..) | super::Cause::Exit(_)
    ) {
        for frame in frames.iter().rev() {
            if let Some(location) = place(frame) {
                error.0.backtrace.push(frame.code.lambda.name, location);
            }
        }
    }
    match &error.0.cause {
        super::Cause::Fault { key, arguments, .. } if key.name() == "unbound-variable" => {
            let name = arguments.iter().next().unwrap_or_default().to_string();
            let locals = frames
                .last()
                .filter(|_| error.0.location.is_none())
                .map(|it| it.code.lambda.local_names());
            let error = suggest(&name, locals.unwrap_or_default())
                .into_iter()
                .fold(error, Error::with_help);
            error.at(location.map(|it| it.narrowed_to(&name)))
        }
        _ => error.at(location),
    }
}
