//! The general path of a call, for every kind of procedure, and each thread's cache of code.
//!
//! A call occupies consecutive registers: the procedure, then its arguments. They become the first
//! registers of the callee's frame, and the result replaces the procedure.

use std::mem::take;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use crate::compiler::{Code, Lambda, generate};
use crate::data::{Compound, Kind, Native, NativeClosure, field};
use crate::id::LambdaId;
use crate::limits::MAX_REGISTERS;
use crate::tuning::{MAX_COMPILED_PROCEDURES, RECENT_CODE_SLOTS};
use crate::{Args, Error, Result, Value, Vm};

/// How a call began.
pub(super) enum Entered {
    /// The arguments are in place for this code.
    Code(Rc<Code>),
    /// The call has finished, and the result has replaced the procedure.
    Done,
}

#[cold]
pub(super) fn overflow() -> Error {
    Error::new(
        "stack-overflow",
        "Stack overflow: the recursion is too deep",
    )
    .with_help("look for a recursion that never reaches its base case")
}

#[cold]
fn wrong_count(callee: &Value, count: usize) -> Error {
    let template = "Wrong number of arguments to ~A";
    let error = Error::formatted(
        "wrong-number-of-args",
        template,
        std::slice::from_ref(callee),
    );
    match callee.documentation() {
        Some((signature, _)) => error.with_help(format!(
            "the call has {count}, and the form is ({signature})"
        )),
        None => error,
    }
}

/// Drops what the registers own.
#[inline(always)]
pub(super) fn clear(registers: &mut [Value]) {
    for register in registers {
        register.clear();
    }
}

impl Vm {
    /// Ends a native procedure with a tail call. The procedure must return the result at once.
    pub fn tail_call(
        &mut self,
        procedure: &Value,
        arguments: impl IntoIterator<Item = Value>,
    ) -> Result<Value> {
        self.pending_call.push(procedure.clone());
        self.pending_call.extend(arguments);
        Ok(Value::TailCall)
    }

    /// Makes sure that the stack has `length` registers.
    #[inline(always)]
    pub(super) fn reserve(&mut self, stack: &mut Vec<Value>, length: usize) -> Result<()> {
        if stack.len() < length {
            self.grow(stack, length)
        } else {
            Ok(())
        }
    }

    #[cold]
    fn grow(&mut self, stack: &mut Vec<Value>, length: usize) -> Result<()> {
        let extra = length - stack.len() + (length / 2).clamp(8, 1 << 14);
        if self.registers + extra > MAX_REGISTERS {
            return Err(overflow());
        }
        self.registers += extra;
        stack.resize(stack.len() + extra, Value::Unspecified);
        Ok(())
    }

    /// The code of a procedure, if it is in the direct-mapped cache. This is the fast path.
    #[inline(always)]
    pub(super) fn recent(&self, lambda: &Lambda) -> Option<&Rc<Code>> {
        let is_current = self.epoch == self.runtime.epoch.load(Ordering::Relaxed);
        self.recent_code[lambda.id.cache_slot(RECENT_CODE_SLOTS)]
            .as_ref()
            .filter(|code| code.id == lambda.id && is_current)
    }

    /// The code of a procedure, which is generated on this thread's first call.
    pub(super) fn code_of(&mut self, lambda: &Arc<Lambda>) -> Result<Rc<Code>> {
        if let Some(code) = self.recent(lambda) {
            return Ok(code.clone());
        }
        if lambda.runtime != self.runtime.id {
            return Err(Error::new(
                "misc-error",
                "this procedure belongs to another interpreter",
            ));
        }

        let epoch = self.runtime.epoch.load(Ordering::Acquire);
        if self.epoch != epoch || self.code.len() >= MAX_COMPILED_PROCEDURES {
            self.epoch = epoch;
            self.code.clear();
            self.recent_code.fill(None);
        }
        let code = self
            .code
            .entry(lambda.id)
            .or_insert_with(|| Rc::new(generate(&self.runtime, lambda)));
        self.recent_code[lambda.id.cache_slot(RECENT_CODE_SLOTS)] = Some(code.clone());
        Ok(code.clone())
    }

    /// Drops code that will not run again, and so its constants.
    pub(crate) fn forget_code(&mut self, id: LambdaId) {
        self.code.remove(&id);
        self.recent_code[id.cache_slot(RECENT_CODE_SLOTS)].take_if(|code| code.id == id);
    }

    #[inline(always)]
    pub(super) fn run_native(
        &mut self,
        native: &'static Native,
        arguments: &[Value],
    ) -> Result<Value> {
        if !native.arity.admits(arguments.len()) {
            return Err(wrong_count(&Value::Native(native), arguments.len()));
        }
        (native.run)(self, Args(arguments)).map_err(|error| error.within(native.name()))
    }

    #[inline(always)]
    pub(super) fn run_native_closure(
        &mut self,
        native: &Arc<NativeClosure>,
        arguments: &[Value],
    ) -> Result<Value> {
        if !native.arity.admits(arguments.len()) {
            return Err(wrong_count(
                &Value::NativeClosure(native.clone()),
                arguments.len(),
            ));
        }
        (native.run)(self, Args(arguments)).map_err(|error| error.within(native.name()))
    }

    /// Moves a native's tail call to the registers from `at` on. Returns its number of arguments.
    pub(super) fn place_pending_call(
        &mut self,
        stack: &mut Vec<Value>,
        at: usize,
    ) -> Result<usize> {
        let length = self.pending_call.len();
        if let Err(error) = self.reserve(stack, at + length) {
            self.pending_call.clear();
            return Err(error);
        }
        for (register, value) in stack[at..].iter_mut().zip(self.pending_call.drain(..)) {
            *register = value;
        }
        Ok(length.saturating_sub(1))
    }

    /// Begins a call. The procedure is in the register `at`, and `count` arguments follow it.
    pub(super) fn enter(
        &mut self,
        stack: &mut Vec<Value>,
        at: usize,
        mut count: usize,
    ) -> Result<Entered> {
        // Each further round is a tail call by a native, or the chosen clause of a `case-lambda`.
        loop {
            let callee = &stack[at];
            let arguments = &stack[at + 1..=at + count];
            let result = match callee {
                Value::Closure(closure) => {
                    let code = self.code_of(&closure.lambda)?;
                    if !code.lambda.parameters.admits(count) {
                        return Err(wrong_count(callee, count));
                    }
                    self.reserve(stack, at + code.registers)?;
                    if code.exact_arity.is_none() {
                        bind_arguments(&code.lambda, &mut stack[at + 1..], count)?;
                    }
                    return Ok(Entered::Code(code));
                }
                Value::Native(native) => self.run_native(native, arguments)?,
                Value::NativeClosure(native) => self.run_native_closure(native, arguments)?,
                Value::Compound(cases) if cases.kind == Kind::CaseLambda => {
                    stack[at] =
                        select_clause(cases, count).ok_or_else(|| wrong_count(callee, count))?;
                    continue;
                }
                Value::Compound(parameter) if parameter.kind == Kind::Parameter => {
                    match arguments {
                        [] => self.parameter(parameter),
                        [value] => {
                            let old = self.parameter(parameter);
                            let new = self.convert(parameter, value)?;
                            self.set_parameter(parameter, new);
                            old
                        }
                        _ => return Err(wrong_count(callee, count)),
                    }
                }
                _ => {
                    let template = "Wrong type to apply: ~S";
                    return Err(Error::formatted(
                        "wrong-type-arg",
                        template,
                        std::slice::from_ref(callee),
                    ));
                }
            };

            clear(&mut stack[at + 1..=at + count]);
            if !matches!(result, Value::TailCall) {
                stack[at] = result;
                return Ok(Entered::Done);
            }
            if let Err(error) = self.check_interrupt() {
                self.pending_call.clear();
                return Err(error);
            }
            count = self.place_pending_call(stack, at)?;
        }
    }

    /// Passes a value through a parameter's converter.
    pub(crate) fn convert(&mut self, parameter: &Compound, value: &Value) -> Result<Value> {
        match parameter.field(field::PARAMETER_CONVERTER) {
            Value::Bool(_) => Ok(value.clone()),
            converter => self.call(&converter, std::slice::from_ref(value)),
        }
    }
}

/// The first clause of a `case-lambda` that takes `count` arguments.
fn select_clause(cases: &Compound, count: usize) -> Option<Value> {
    cases.read(|clauses| {
        clauses
            .iter()
            .find(|clause| match clause {
                Value::Closure(closure) => closure.lambda.parameters.admits(count),
                _ => false,
            })
            .cloned()
    })
}

/// Rearranges `count` arguments into one register for each parameter. An optional or keyword
/// parameter that got no argument is left `Unbound`, and the procedure's code fills in its default.
fn bind_arguments(lambda: &Lambda, registers: &mut [Value], count: usize) -> Result<()> {
    let parameters = &lambda.parameters;
    let positional = parameters.required + parameters.optional;

    // The first keyword ends the optional arguments.
    let mut given = count.min(positional);
    if parameters.takes_keywords() {
        given = (parameters.required..given)
            .find(|&index| matches!(registers[index], Value::Keyword(_)))
            .unwrap_or(given);
    }
    let rest = Value::list(registers[given..count].iter_mut().map(take));
    registers[given..positional + parameters.keywords.len()].fill(Value::Unbound);

    if parameters.takes_keywords() {
        bind_keywords(lambda, &rest, &mut registers[positional..])?;
    }
    if parameters.rest {
        registers[parameters.all.len() - 1] = rest;
    }
    Ok(())
}

/// Stores the value after each keyword of `arguments` in that keyword's register.
fn bind_keywords(lambda: &Lambda, arguments: &Value, registers: &mut [Value]) -> Result<()> {
    let parameters = &lambda.parameters;
    let mut arguments = arguments.iter();
    while let Some(argument) = arguments.next() {
        let Value::Keyword(keyword) = argument else {
            if parameters.rest {
                continue;
            }
            return Err(keyword_error("Invalid keyword", &argument, lambda));
        };
        let Some(value) = arguments.next() else {
            return Err(keyword_error(
                "Keyword argument has no value",
                &argument,
                lambda,
            ));
        };
        match parameters
            .keywords
            .iter()
            .position(|known| *known == keyword)
        {
            Some(index) => registers[index] = value,
            None if parameters.other_keywords => {}
            None => return Err(keyword_error("Unrecognized keyword", &argument, lambda)),
        }
    }
    Ok(())
}

#[cold]
fn keyword_error(problem: &str, argument: &Value, lambda: &Lambda) -> Error {
    Error::new(
        "keyword-argument-error",
        format!("{problem}: {}", argument.brief()),
    )
    .with_help(format!("the form is ({})", lambda.signature()))
}
