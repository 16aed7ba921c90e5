//! Frees deeply nested data on a bounded machine stack.

use std::cell::{Cell, RefCell};

use super::Value;

const MAX_DEPTH: usize = 48;

thread_local! {
    static DEPTH: Cell<usize> = const { Cell::new(0) };
    /// What lay too deep, and waits for the outermost call.
    static POSTPONED: RefCell<Vec<Value>> = const { RefCell::new(Vec::new()) };
}

/// Drops a value that a dying container holds.
#[inline(always)]
pub(super) fn release(slot: &mut Value) {
    if !slot.is_immediate() {
        release_owner(slot);
    }
}

fn release_owner(slot: &mut Value) {
    let depth = DEPTH.get();
    if depth >= MAX_DEPTH {
        // While the thread ends, the list may be gone: the value is then dropped by its holder.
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
