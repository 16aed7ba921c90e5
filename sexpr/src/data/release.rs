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
        release_owner(std::mem::take(slot));
    }
}

fn release_owner(value: Value) {
    let depth = DEPTH.get();
    if depth >= MAX_DEPTH {
        // While the thread ends, the list may be gone: the value is then dropped here.
        let _ = POSTPONED.try_with(|postponed| postponed.borrow_mut().push(value));
        return;
    }
    DEPTH.set(depth + 1);
    drop(value);
    if depth == 0 {
        while let Ok(Some(value)) = POSTPONED.try_with(|postponed| postponed.borrow_mut().pop()) {
            drop(value);
        }
    }
    DEPTH.set(depth);
}
