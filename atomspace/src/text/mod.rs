//! Atoms and values as text.

mod print;

pub(crate) use print::Compact;
