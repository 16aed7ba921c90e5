//! Recursion over data of any depth.

pub(crate) use tensor::with_enough_stack as deep;
