//! Bounds how deeply executions nest on one thread, so that endless recursion is an error.

use std::cell::Cell;

use crate::error::{Error, Result};
use crate::limits::MAX_EXECUTION_DEPTH;
use crate::stack::deep;

// One link inside another counts as one level. These take more stack, and so count as more.

/// A query that runs inside an expression.
pub(crate) const SEARCH_LEVELS: usize = 20;
/// A connective or a defined name in a query's body, while definitions are inlined.
pub(crate) const DEFINITION_LEVELS: usize = 100;
/// A call of a grounded procedure, or the read of a stream, which needs a context of its own.
pub(crate) const CALL_OUT_LEVELS: usize = 100;

thread_local! {
    /// It belongs to the thread, as the stack does. Callbacks and streams make new contexts.
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

/// Restores the thread's depth when it is dropped.
struct DepthGuard {
    outer: usize,
}

impl Drop for DepthGuard {
    #[inline]
    fn drop(&mut self) {
        DEPTH.set(self.outer);
    }
}

/// Runs `work` so many `levels` deeper.
#[inline]
pub(crate) fn descend<T>(levels: usize, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let guard = DepthGuard { outer: DEPTH.get() };
    if guard.outer + levels > MAX_EXECUTION_DEPTH {
        return Err(Error::Limit {
            what: "executions inside each other",
            limit: MAX_EXECUTION_DEPTH,
        });
    }
    DEPTH.set(guard.outer + levels);
    // Four small frames fit in the stack's reserve, so checking it at every level would be waste.
    if levels == 1 && guard.outer % 4 != 3 {
        work()
    } else {
        deep(work)
    }
}

/// Runs `work` with no depth left, so that it can execute nothing. It is `None` if `work` tried to.
pub(crate) fn without_executing<T>(work: impl FnOnce() -> Result<T>) -> Option<Result<T>> {
    match descend(MAX_EXECUTION_DEPTH - DEPTH.get(), work) {
        Err(Error::Limit {
            limit: MAX_EXECUTION_DEPTH,
            ..
        }) => None,
        outcome => Some(outcome),
    }
}
