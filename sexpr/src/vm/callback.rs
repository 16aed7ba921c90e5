//! Calls from native code into Scheme.
//!
//! Each such call runs the bytecode loop again, on a fiber of its own. The loops nest on the native
//! stack, which grows by segments.

use std::cell::Cell;
use std::mem::take;
use std::rc::Rc;

use super::call::{Entered, overflow};
use super::run::Fiber;
use crate::compiler::Code;
use crate::data::copy_with;
use crate::limits::MAX_STACK_SEGMENTS;
use crate::tuning::{
    MAX_SPARE_FIBERS, MAX_SPARE_REGISTERS, STACK_RED_ZONE_BYTES, STACK_SEGMENT_BYTES,
};
use crate::{Result, Value, Vm};

thread_local! {
/// The segments added to this thread's native stack. The count belongs to the thread, because
/// several machines may nest on one stack.
    static SEGMENTS: Cell<usize> = const { Cell::new(0) };
}

/// A procedure that is ready to be called many times, with one number of arguments.
pub(crate) struct Callback<'a> {
    vm: &'a mut Vm,
    procedure: &'a Value,
    fiber: &'a mut Fiber,
    count: usize,
    /// The procedure's code, if it is a closure that takes exactly `count` arguments.
    code: Option<Rc<Code>>,
}

impl Callback<'_> {
    /// Calls the procedure. Multiple values are returned as one. After an error, the callback must
    /// not be called again.
    #[inline(always)]
    pub fn call<'v>(&mut self, arguments: impl IntoIterator<Item = &'v Value>) -> Result<Value> {
        self.vm.check_interrupt()?;
        let stack = &mut self.fiber.stack;
        for (register, argument) in stack[1..].iter_mut().zip(arguments) {
            copy_with!(argument, |make| register.assign_with(make));
        }
        if self.code.as_ref().is_none_or(|code| code.reads_closure) {
            copy_with!(self.procedure, |make| stack[0].assign_with(make));
        }
        let entered = match &self.code {
            Some(code) => Entered::Code(code.clone()),
            None => self.vm.enter(stack, 0, self.count)?,
        };
        match entered {
            Entered::Code(code) => self.vm.run(self.fiber, code),
            Entered::Done => Ok(take(&mut stack[0])),
        }
    }

    /// Whether the first result of a call is true.
    #[inline(always)]
    pub fn holds<'v>(&mut self, arguments: impl IntoIterator<Item = &'v Value>) -> Result<bool> {
        Ok(self.call(arguments)?.first_value().is_true())
    }
}

impl Vm {
    /// Calls a procedure. Calls may nest to any depth that memory allows, and fail past that.
    pub fn call(&mut self, procedure: &Value, arguments: &[Value]) -> Result<Value> {
        self.call_for_values(procedure, arguments)
            .map(Value::first_value)
    }

    /// Calls the procedure that has the top-level name `name`.
    pub fn call_named(&mut self, name: &str, arguments: &[Value]) -> Result<Value> {
        let procedure = self.lookup(name)?;
        self.call(&procedure, arguments)
    }

    /// As [`Vm::call`], but keeps several results: see [`Value::into_values`].
    pub fn call_for_values(&mut self, procedure: &Value, arguments: &[Value]) -> Result<Value> {
        self.with_callback(procedure, arguments.len(), |callback| {
            callback.call(arguments)
        })
    }

    /// Lets `work` call a procedure, each time with `count` arguments.
    pub(crate) fn with_callback<T>(
        &mut self,
        procedure: &Value,
        count: usize,
        work: impl FnOnce(&mut Callback<'_>) -> Result<T>,
    ) -> Result<T> {
        self.with_machine_stack(|vm| {
            let mut fiber = vm.spare_fibers.pop().unwrap_or_default();
            vm.registers += fiber.stack.len();
            vm.nesting += 1;

            let result = vm
                .prepare_callback(procedure, count, &mut fiber)
                .and_then(|mut callback| work(&mut callback));

            vm.nesting -= 1;
            vm.registers -= fiber.stack.len();
            if result.is_ok()
                && fiber.stack.len() <= MAX_SPARE_REGISTERS
                && vm.spare_fibers.len() < MAX_SPARE_FIBERS
            {
                vm.spare_fibers.push(fiber);
            } else {
                drop(fiber);
            }
            result.map_err(|error| vm.dispatch(error))
        })
    }

    fn prepare_callback<'a>(
        &'a mut self,
        procedure: &'a Value,
        count: usize,
        fiber: &'a mut Fiber,
    ) -> Result<Callback<'a>> {
        let mut code = None;
        let mut registers = count + 1;
        if let Value::Closure(closure) = procedure
            && let Ok(compiled) = self.code_of(&closure.lambda)
            && compiled.exact_arity == Some(count as u32)
        {
            registers = compiled.registers;
            code = Some(compiled);
        }
        self.reserve(&mut fiber.stack, registers)?;
        Ok(Callback {
            vm: self,
            procedure,
            fiber,
            count,
            code,
        })
    }

    /// Whether native calls nest so deeply that work should go on in Scheme, whose frames are
    /// small.
    pub(crate) fn is_deeply_nested(&self) -> bool {
        self.nesting >= MAX_SPARE_FIBERS
    }

    /// Runs `work` with enough native stack for one more nested call.
    pub(crate) fn with_machine_stack<T>(
        &mut self,
        work: impl FnOnce(&mut Vm) -> Result<T>,
    ) -> Result<T> {
        if stacker::remaining_stack().is_some_and(|left| left > STACK_RED_ZONE_BYTES) {
            return work(self);
        }
        if SEGMENTS.get() >= MAX_STACK_SEGMENTS {
            return Err(overflow());
        }
        SEGMENTS.set(SEGMENTS.get() + 1);
        let result = stacker::grow(STACK_SEGMENT_BYTES, || work(self));
        SEGMENTS.set(SEGMENTS.get() - 1);
        result
    }
}
