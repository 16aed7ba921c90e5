//! Cooperative cancellation: long work polls a token, and stops when it is set.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// A flag that asks work to stop. Clones share the flag.
#[derive(Clone, Debug, Default)]
pub struct CancelToken {
    shared: Arc<Shared>,
}

#[derive(Debug, Default)]
struct Shared {
    is_cancelled: AtomicBool,
    parent: Option<CancelToken>,
}

impl CancelToken {
    /// Makes a token that is cancelled whenever this one is, and can also be cancelled alone.
    pub fn child(&self) -> Self {
        let shared = Shared {
            is_cancelled: AtomicBool::new(false),
            parent: Some(self.clone()),
        };
        Self {
            shared: Arc::new(shared),
        }
    }

    /// Asks the work to stop. This is safe to call from a signal handler.
    pub fn cancel(&self) {
        self.shared.is_cancelled.store(true, Relaxed);
    }

    /// Withdraws [`Self::cancel`]. The parent's flag stays as it is.
    pub fn reset(&self) {
        self.shared.is_cancelled.store(false, Relaxed);
    }

    /// Whether this token or one of its ancestors is cancelled.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        let mut token = self;
        loop {
            if token.shared.is_cancelled.load(Relaxed) {
                return true;
            }
            match &token.shared.parent {
                Some(parent) => token = parent,
                None => return false,
            }
        }
    }
}
