//! Calls from native code into Scheme. Each nests on the machine stack, which grows as needed.

use std::cell::Cell;
use std::mem::take;
use std::rc::Rc;

use super::call::{Entered, overflow};
use super::run::Fiber;
use crate::compiler::Code;
use crate::data::copy_with;
use crate::{Result, Value, Vm};

/// The machine stack grows by up to 256 MiB.
const SEGMENT_BYTES: usize = 8 << 20;
const MAX_SEGMENTS: usize = 32;
const RED_ZONE_BYTES: usize = 256 << 10;
/// The fibers that a machine keeps for later calls, and the most registers in each.
const MAX_SPARE_FIBERS: usize = 64;
const MAX_SPARE_REGISTERS: usize = 4096;

thread_local! {
    /// The segments added to this thread's machine stack. Several machines may nest on it.
    static SEGMENTS: Cell<usize> = const { Cell::new(0) };
}

/// A procedure that is ready to be called many times, with one number of arguments.
pub(crate) struct Callback<'a> {
    vm: &'a mut Vm,
    procedure: &'a Value,
    fiber: &'a mut Fiber,
    count: usize,
    /// Known if the arguments need no arranging.
    code: Option<Rc<Code>>,
}

impl Callback<'_> {
    /// After an error, there must be no further call. Several results stay together.
    #[inline(always)]
    pub fn call<'v>(&mut self, arguments: impl IntoIterator<Item = &'v Value>) -> Result<Value> {
        self.vm.check_interrupt()?;
        let stack = &mut self.fiber.stack;
        for (register, argument) in stack[1..].iter_mut().zip(arguments) {
            copy_with!(argument, |make| register.put(make));
        }
        if self.code.as_ref().is_none_or(|code| code.reads_closure) {
            copy_with!(self.procedure, |make| stack[0].put(make));
        }
        match self.code.clone().map_or_else(
            || self.vm.enter(stack, 0, self.count),
            |code| Ok(Entered::Code(code)),
        )? {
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
    #[doc(hidden)]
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
            let code = match procedure {
                Value::Closure(closure) => vm
                    .code_of(&closure.lambda)
                    .ok()
                    .filter(|code| code.exact_arity == Some(count as u32)),
                _ => None,
            };
            let reserved = vm.reserve(
                &mut fiber.stack,
                code.as_ref().map_or(count + 1, |code| code.registers),
            );
            let result = reserved.and_then(|()| {
                work(&mut Callback {
                    vm,
                    procedure,
                    fiber: &mut fiber,
                    count,
                    code,
                })
            });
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

    /// Whether native calls nest so deep that work had better go on in Scheme, whose frames are small.
    pub(crate) fn is_deeply_nested(&self) -> bool {
        self.nesting >= MAX_SPARE_FIBERS
    }

    pub(crate) fn with_machine_stack<T>(
        &mut self,
        work: impl FnOnce(&mut Vm) -> Result<T>,
    ) -> Result<T> {
        if stacker::remaining_stack().is_some_and(|left| left > RED_ZONE_BYTES) {
            return work(self);
        }
        if SEGMENTS.get() >= MAX_SEGMENTS {
            return Err(overflow());
        }
        SEGMENTS.set(SEGMENTS.get() + 1);
        let result = stacker::grow(SEGMENT_BYTES, || work(self));
        SEGMENTS.set(SEGMENTS.get() - 1);
        result
    }
}
