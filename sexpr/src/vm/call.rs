//! Entering a procedure of any kind.

use std::mem::take;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::machine::RECENT_CODE;
use crate::compiler::{Code, Lambda, generate};
use crate::data::{Kind, Native, NativeClosure};
use crate::{Args, Error, Result, Value, Vm};

/// The registers that one thread may use: 256 MiB, or about five million frames.
const MAX_REGISTERS: usize = 1 << 24;
/// How much compiled code a thread keeps.
const MAX_CODE: usize = 1 << 14;

/// How a call began.
pub(super) enum Entered {
    /// The arguments are in place for this code.
    Code(Rc<Code>),
    /// It is over already, and the result has replaced the procedure.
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
    let error = Error::fault(
        "wrong-number-of-args",
        "Wrong number of arguments to ~A".into(),
        std::slice::from_ref(callee),
        false.into(),
    );
    match callee.documentation() {
        Some((signature, _)) => error.with_help(format!(
            "the call has {count}, and the form is ({signature})"
        )),
        None => error,
    }
}

#[inline(always)]
pub(super) fn clear(registers: &mut [Value]) {
    registers.iter_mut().for_each(Value::clear);
}

impl Vm {
    /// Ends a native procedure with a call that takes no stack. Return the result at once.
    #[doc(hidden)]
    pub fn tail_call(
        &mut self,
        procedure: &Value,
        arguments: impl IntoIterator<Item = Value>,
    ) -> Result<Value> {
        self.pending_call.push(procedure.clone());
        self.pending_call.extend(arguments);
        Ok(Value::TailCall)
    }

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

    /// The code of a procedure, if this thread ran it lately.
    #[inline(always)]
    pub(super) fn recent(&self, lambda: &Lambda) -> Option<&Rc<Code>> {
        let is_current = self.epoch == self.runtime.epoch.load(Ordering::Relaxed);
        self.recent_code[lambda.id as usize % RECENT_CODE]
            .as_ref()
            .filter(|code| code.id == lambda.id && is_current)
    }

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
        if std::mem::replace(&mut self.epoch, epoch) != epoch || self.code.len() >= MAX_CODE {
            self.code.clear();
            self.recent_code.fill(None);
        }
        let code = self
            .code
            .entry(lambda.id)
            .or_insert_with(|| Rc::new(generate(&self.runtime, lambda)));
        self.recent_code[lambda.id as usize % RECENT_CODE] = Some(code.clone());
        Ok(code.clone())
    }

    /// Drops code that will not run again, and so its constants.
    pub(crate) fn forget_code(&mut self, id: u64) {
        self.code.remove(&id);
        self.recent_code[id as usize % RECENT_CODE].take_if(|code| code.id == id);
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

    /// Puts a native's tail call at `at`, and returns its number of arguments.
    pub(super) fn place_pending_call(
        &mut self,
        stack: &mut Vec<Value>,
        at: usize,
    ) -> Result<usize> {
        let length = self.pending_call.len();
        self.reserve(stack, at + length)
            .inspect_err(|_| self.pending_call.clear())?;
        stack[at..]
            .iter_mut()
            .zip(self.pending_call.drain(..))
            .for_each(|(register, value)| *register = value);
        Ok(length.saturating_sub(1))
    }

    /// Begins a call of anything. The procedure is at `at`, and `count` arguments follow.
    pub(super) fn enter(
        &mut self,
        stack: &mut Vec<Value>,
        at: usize,
        mut count: usize,
    ) -> Result<Entered> {
        loop {
            let (callee, arguments) = (&stack[at], &stack[at + 1..=at + count]);
            let result = match callee {
                Value::Closure(closure) => {
                    let code = self.code_of(&closure.lambda)?;
                    if !code.lambda.parameters.admits(count) {
                        return Err(wrong_count(callee, count));
                    }
                    self.reserve(stack, at + code.registers)?;
                    if code.exact_arity.is_none() {
                        arrange(&code.lambda, &mut stack[at + 1..], count)?;
                    }
                    return Ok(Entered::Code(code));
                }
                Value::Native(native) => self.run_native(native, arguments)?,
                Value::NativeClosure(native) => self.run_native_closure(native, arguments)?,
                Value::Compound(cases) if cases.kind == Kind::Cases => {
                    let fits = |case: &&Value| matches!(case, Value::Closure(it) if it.lambda.parameters.admits(count));
                    stack[at] = cases
                        .read(|all| all.iter().find(fits).cloned())
                        .ok_or_else(|| wrong_count(callee, count))?;
                    continue;
                }
                Value::Compound(parameter) if parameter.kind == Kind::Parameter => {
                    match arguments {
                        [] => self.parameter(parameter),
                        [value] => {
                            let (old, new) =
                                (self.parameter(parameter), self.convert(parameter, value)?);
                            self.set_parameter(parameter, new);
                            old
                        }
                        _ => return Err(wrong_count(callee, count)),
                    }
                }
                _ => {
                    return Err(Error::fault(
                        "wrong-type-arg",
                        "Wrong type to apply: ~S".into(),
                        std::slice::from_ref(callee),
                        false.into(),
                    ));
                }
            };
            clear(&mut stack[at + 1..=at + count]);
            if !matches!(result, Value::TailCall) {
                stack[at] = result;
                return Ok(Entered::Done);
            }
            self.check_interrupt()
                .inspect_err(|_| self.pending_call.clear())?;
            count = self.place_pending_call(stack, at)?;
        }
    }

    /// Passes a value through a parameter's converter.
    pub(crate) fn convert(
        &mut self,
        parameter: &crate::data::Compound,
        value: &Value,
    ) -> Result<Value> {
        match parameter.field(1) {
            Value::Bool(_) => Ok(value.clone()),
            converter => self.call(&converter, std::slice::from_ref(value)),
        }
    }
}

/// Turns `count` arguments into one value for each optional, keyword and rest parameter.
fn arrange(lambda: &Lambda, registers: &mut [Value], count: usize) -> Result<()> {
    let parameters = &lambda.parameters;
    let positional = parameters.required + parameters.optional;
    let is_keyword =
        |at: &usize| parameters.takes_keywords() && matches!(registers[*at], Value::Keyword(_));
    let given = (parameters.required..count.min(positional))
        .find(is_keyword)
        .unwrap_or(count.min(positional));
    let rest = Value::list(registers[given..count].iter_mut().map(take));
    registers[given..positional + parameters.keywords.len()].fill(Value::Unbound);
    let mut items = rest.iter();
    while let Some(item) = parameters.takes_keywords().then(|| items.next()).flatten() {
        let refuse = |why: &str| {
            Err(
                Error::new("keyword-argument-error", format!("{why}: {}", item.brief()))
                    .with_help(format!("the form is ({})", lambda.signature())),
            )
        };
        match item {
            Value::Keyword(keyword) => {
                match (
                    parameters.keywords.iter().position(|it| *it == keyword),
                    items.next(),
                ) {
                    (_, None) => return refuse("Keyword argument has no value"),
                    (Some(at), Some(value)) => registers[positional + at] = value,
                    (None, _) if parameters.other_keywords => {}
                    (None, _) => return refuse("Unrecognized keyword"),
                }
            }
            _ if parameters.rest => {}
            _ => return refuse("Invalid keyword"),
        }
    }
    if parameters.rest {
        registers[parameters.all.len() - 1] = rest;
    }
    Ok(())
}
