//! Identities for interpreters, procedures, macro expansions and continuations.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

macro_rules! unique_ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) struct $name(u64);

        impl $name {
            /// An id that is greater than all earlier ones of its type.
            pub fn fresh() -> Self {
                // The counter is static because values can pass from one interpreter to another,
                // where their ids must not match anything.
                static NEXT: AtomicU64 = AtomicU64::new(0);
                Self(NEXT.fetch_add(1, Relaxed))
            }
        }
    )*};
}

unique_ids! {
    /// Identifies an interpreter.
    RuntimeId,
    /// Identifies a `lambda` expression. Compiled code is cached under it.
    LambdaId,
    /// Identifies the macro expansion of one top-level form.
    ExpansionId,
    /// Identifies one call of `call/cc`.
    ContinuationId,
}

impl LambdaId {
    /// The procedure's slot in a direct-mapped cache of `slots` entries.
    #[inline(always)]
    pub fn cache_slot(self, slots: usize) -> usize {
        self.0 as usize % slots
    }
}
