//! Frees deeply nested data on a bounded native stack.
//!
//! Dropping a container drops its items, which recurses. Past a fixed depth, an item goes on a list
//! instead, and the outermost call drops that list in a loop.

use std::cell::{Cell, RefCell};

use super::Value;
use crate::tuning::MAX_DROP_DEPTH;

// `Drop` takes no arguments, so this state has to belong to the thread.
thread_local! {
    static DEPTH: Cell<usize> = const { Cell::new(0) };
/// The values that lay too deep, and wait for the outermost call.
    static POSTPONED: RefCell<Vec<Value>> = const { RefCell::new(Vec::new()) };
}

/// Drops an item of a container that is being dropped.
#[inline(always)]
pub(super) fn release(slot: &mut Value) {
    if !slot.is_immediate() {
        release_owner(slot);
    }
}

fn release_owner(slot: &mut Value) {
    let depth = DEPTH.get();
    if depth >= MAX_DROP_DEPTH {
        // While the thread ends, the list may be gone. The value's owner then drops it.
        let _ = POSTPONED.try_with(|postponed| postponed.borrow_mut().push(std::mem::take(slot)));
        return;
    }
    DEPTH.set(depth + 1);
    slot.clear();
    if depth == 0 {
        while let Ok(Some(mut value)) = POSTPONED.try_with(|postponed| postponed.borrow_mut().pop())
        {
            value.clear();
        }
    }
    DEPTH.set(depth);
}
