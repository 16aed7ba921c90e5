//! The bytecode loop.
//!
//! Calls between Scheme procedures push a frame on the heap, and take no native stack. A frame's
//! registers are a window of its fiber's stack, which starts where the caller put the procedure.
//!
//! The outer loop runs once for each call and return, and borrows the frame's ops and registers.
//! The inner loop dispatches ops until one needs another frame. Both are one function, with macros
//! for the repeated parts, so that the compiler can keep that state in machine registers.

use std::mem::take;
use std::rc::Rc;

use super::call::{Entered, clear};
use super::operations::{self, mixed_order, not_a_pair, order_of};
use super::suggest::suggest;
use super::{Cause, unsupported};
use crate::compiler::{Code, Op, Test};
use crate::data::{Kind, Pair, copy_with, field, move_with};
use crate::number::{self, Division};
use crate::text::Location;
use crate::tuning::MAX_RETAINED_TAIL_FRAMES;
use crate::{Error, Result, Value, Vm};

/// The registers and frames of one call from native code. Both live on the heap.
#[derive(Default)]
pub(super) struct Fiber {
    pub stack: Vec<Value>,
    frames: Vec<Frame>,
}

/// A procedure that waits for a result.
struct Frame {
    code: Rc<Code>,
    /// The index of the op after the call.
    next: u32,
    /// Where the frame's registers start in the fiber's stack.
    base: u32,
}

impl Frame {
    fn location(&self) -> Option<Location> {
        Location::new(
            self.code.lambda.source.as_ref(),
            self.code.spans[self.next as usize - 1],
        )
    }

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
        let mut base = 0;
        let mut next = 0;
        let error = 'frame: loop {
            let ops = &code.ops[..];
            let registers = &mut stack[base..];

            // Like `?`, but leaves the loop, so that the error gets its location.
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
            // Naming the variant, as in `set!(to, Int(n))`, builds the value in the register.
            macro_rules! set {
                ($at:expr, $kind:ident($payload:expr)) => {{
                    let payload = $payload;
                    get!($at).assign_with(move || Value::$kind(payload))
                }};
                ($at:expr, $value:expr) => {{
                    let value = $value;
                    get!($at).assign_with(move || value)
                }};
            }
            macro_rules! copy {
                ($at:expr, $source:expr) => {
                    copy_with!($source, |make| get!($at).assign_with(make))
                };
            }
            macro_rules! jump_if {
                ($test:expr, $target:expr) => {
                    if $test {
                        next = $target as usize;
                    }
                };
            }
            // Small integers and floats are handled in line, and the rest by `number::$general`.
            macro_rules! arithmetic {
                ($to:expr, $a:expr, $b:expr, $checked:ident, $sign:tt, $general:ident) => {
                    match ($a, $b) {
                        (&Value::Int(a), &Value::Int(b)) if a.$checked(b).is_some() => {
                            set!($to, Int(a $sign b))
                        }
                        (&Value::Float(a), &Value::Float(b)) => set!($to, Float(a $sign b)),
                        (&Value::Float(a), &Value::Int(b)) => set!($to, Float(a $sign b as f64)),
                        (&Value::Int(a), &Value::Float(b)) => set!($to, Float(a as f64 $sign b)),
                        (a, b) => {
                            let result = number::$general(a, b);
                            let result = result.map_err(|error| error.within(stringify!($sign)));
                            set!($to, attempt!(result))
                        }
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

            // Runs until a call needs a frame. `callee` is its code, if that is already known and
            // takes exactly `count` arguments.
            let (at, count, tail, callee) = loop {
                let op = &ops[next];
                next += 1;
                match *op {
                    Op::Constant { to, index } => copy!(to, &code.constants[index as usize]),
                    Op::Int { to, value } => set!(to, Int(value)),
                    Op::Copy { to, from } => copy!(to, &get!(from)),
                    Op::Move { to, from } => {
                        move_with!(&mut get!(from), |make| get!(to).assign_with(make))
                    }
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
                        if let Some(cell) = get!(cell).of_kind(Kind::Cell) {
                            cell.copy_in(field::CELL_VALUE, &get!(from));
                        }
                    }
                    Op::Closure { to, child, from } => {
                        let child = &code.children[child as usize];
                        let captured = &mut registers[from as usize..][..child.captures as usize];
                        set!(to, Closure(operations::closure(&child.lambda, captured)));
                    }

                    Op::Jump { target } => next = target as usize,
                    Op::Repeat { target } => {
                        attempt!(self.check_interrupt());
                        next = target as usize;
                    }
                    Op::IfTrue { a, when, target } => jump_if!(get!(a).is_true() == when, target),
                    Op::IfNull { a, when, target } => jump_if!(get!(a).is_nil() == when, target),
                    Op::IfPair { a, when, target } => {
                        jump_if!(matches!(get!(a), Value::Pair(_)) == when, target)
                    }
                    Op::IfEqv { a, b, when, target } => {
                        jump_if!(get!(a).is_eqv(&get!(b)) == when, target)
                    }
                    Op::If {
                        test,
                        a,
                        when,
                        target,
                    } => {
                        let holds = match (test, &get!(a)) {
                            (Test::Missing, value) => matches!(value, Value::Unbound),
                            (Test::Even, Value::Int(n)) => n & 1 == 0,
                            (Test::Even, other) => attempt!(number::is_even(other)),
                        };
                        jump_if!(holds == when, target);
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
                            (a, b) => attempt!(mixed_order(a, b, among)),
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
                            a => attempt!(mixed_order(a, &b.into(), among)),
                        };
                        jump_if!(order & among != 0, target);
                    }

                    Op::Call { at, count, tail } => {
                        let Value::Closure(closure) = &get!(at) else {
                            break (at, count, tail, None);
                        };
                        let callee = self
                            .recent(&closure.lambda)
                            .filter(|code| code.exact_arity == Some(count));
                        break (at, count, tail, callee.cloned());
                    }
                    Op::CallSelf { at, count } => break (at, count, false, Some(code.clone())),
                    Op::CallGlobal {
                        at,
                        count,
                        tail,
                        is_implicit,
                        slot,
                    } => {
                        let Some(cached) = self.cached(slot) else {
                            // Fill the cache, and run this op again.
                            attempt!(self.refresh(slot));
                            next -= 1;
                            continue;
                        };
                        let arguments = at as usize + 1..(at + 1 + count) as usize;
                        let mut result = match (&cached.value, &cached.native) {
                            (Value::Closure(closure), _) => {
                                let callee = self
                                    .recent(&closure.lambda)
                                    .filter(|code| code.exact_arity == Some(count));
                                if callee.is_none_or(|code| code.reads_closure) {
                                    set!(at, Closure(closure.clone()));
                                }
                                break (at, count, tail, callee.cloned());
                            }
                            (&Value::Native(native), _) => {
                                self.run_native(native, &registers[arguments.clone()])
                            }
                            (_, Some(native)) if is_implicit && native.is_constructor => {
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
                                // Only a tail call passes multiple values on.
                                set!(at, attempt!(result).first_value())
                            }
                            Ok(value) => {
                                move_with!(value, |make| get!(at).assign_with(make));
                                // The value was moved out, so there is nothing to drop.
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
                        move_with!(&mut get!(from), |make| get!(0).assign_with(make));
                        clear(&mut registers[1..code.registers]);
                        if matches!(get!(0), Value::Values(_)) && !frame.is_in_tail_call() {
                            set!(0, take(&mut get!(0)).first_value());
                        }
                        code = frame.code;
                        next = frame.next as usize;
                        base = frame.base as usize;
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
                            attempt!(number::add(a, &b.into()).map_err(|error| error.within("+")))
                        ),
                    },
                    Op::SubtractInt { to, a, b } => match get!(a) {
                        Value::Int(a) if a.checked_sub(b.into()).is_some() => {
                            set!(to, Int(a - i64::from(b)))
                        }
                        ref a => set!(
                            to,
                            attempt!(
                                number::subtract(a, &b.into()).map_err(|error| error.within("-"))
                            )
                        ),
                    },
                    Op::Divide { division, to, a, b } => match (division, &get!(a), &get!(b)) {
                        (Division::Quotient, &Value::Int(a), &Value::Int(b @ 1..)) => {
                            set!(to, Int(a / b))
                        }
                        (Division::Remainder, &Value::Int(a), &Value::Int(b @ 1..)) => {
                            set!(to, Int(a % b))
                        }
                        (Division::Modulo, &Value::Int(a), &Value::Int(b @ 1..)) => {
                            set!(to, Int(a.rem_euclid(b)))
                        }
                        (Division::Divide, &Value::Float(a), &Value::Float(b)) => {
                            set!(to, Float(a / b))
                        }
                        (_, a, b) => set!(to, attempt!(number::divide_as(division, a, b))),
                    },
                    Op::Car { to, a } => half!(to, a, field::CAR, "car"),
                    Op::Cdr { to, a } => half!(to, a, field::CDR, "cdr"),
                    Op::Cons {
                        to,
                        a,
                        b,
                        move_a,
                        move_b,
                    } => {
                        let pair = Pair::build(|halves| {
                            for (half, (from, is_last_use)) in
                                halves.iter_mut().zip([(a, move_a), (b, move_b)])
                            {
                                operations::pass(&mut get!(from), is_last_use, half);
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

            // A library's procedure has no source location, so errors in it need the caller's
            // frame.
            let reuses_frame = tail
                && (callee.lambda.source.is_some() || frames.len() >= MAX_RETAINED_TAIL_FRAMES);
            if reuses_frame {
                let length = callee.lambda.parameters.all.len() + 1;
                for offset in 0..length {
                    move_with!(&mut stack[at + offset], |make| stack[base + offset]
                        .assign_with(make));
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

/// Gives an error the innermost known location, and adds the frames to its backtrace.
#[cold]
fn locate(mut error: Error, frames: &[Frame]) -> Error {
    if !matches!(error.details.cause, Cause::Escape(..) | Cause::Exit(_)) {
        for frame in frames.iter().rev() {
            if let Some(location) = frame.location() {
                error
                    .details
                    .backtrace
                    .push(frame.code.lambda.name, location);
            }
        }
    }

    let mut location = frames.iter().rev().find_map(Frame::location);
    if let Cause::Fault {
        key,
        template,
        arguments,
        ..
    } = &error.details.cause
        && key.name() == "unbound-variable"
    {
        let name = arguments.iter().next().unwrap_or_default().to_string();
        // The name may be a misspelt local variable.
        if error.details.location.is_none()
            && *template != unsupported::NAME_TEMPLATE
            && let Some(innermost) = frames.last()
            && let Some(help) = suggest(&name, innermost.code.lambda.local_names())
        {
            error = error.with_help(help);
        }
        location = location.map(|location| location.narrowed_to(&name));
    }
    error.at(location)
}
