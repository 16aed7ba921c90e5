//! The Scheme bindings of parts that know no Scheme themselves.

#[cfg(feature = "interchange")]
pub mod interchange;
