//! Identities for interpreters, procedures, macro expansions and continuations.
//!
//! They are unique in the process, because values can pass from one interpreter to another.

use atomspace::internal::unique_id;

macro_rules! unique_ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) struct $name(u64);

        impl $name {
            /// An id that is greater than all earlier ones of its type.
            pub fn fresh() -> Self {
                Self(unique_id())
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
