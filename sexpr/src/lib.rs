//! The Scheme evaluator and s-expression loader of Atomese.
