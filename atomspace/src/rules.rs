//! Rules: relations that are derived from others, always current, and each fact with its reason.
//!
//! ```
//! use atomese_atomspace::select::Select;
//! use atomese_atomspace::{AtomSpace, Context, Session, rules, text};
//!
//! let space = AtomSpace::new();
//! text::load_text(&space, "plants", r#"
//!     (Edge (Predicate "isa") (List (Concept "oak") (Concept "tree")))
//!     (Edge (Predicate "isa") (List (Concept "tree") (Concept "plant")))"#.as_bytes())?;
//! let context = Context::new(&Session::new(), space);
//!
//! rules::define(&context, "(define-rule (ancestor ?x ?y) (isa ?x ?y))", &[])?;
//! rules::define(&context, "(define-rule (ancestor ?x ?z) (ancestor ?x ?y) (isa ?y ?z))", &[])?;
//! let table = Select::new("(select ((count)) (ancestor ?x ?y))")?.run(&context, &[])?;
//! assert_eq!(table.column::<u64>(0)?, [3]);
//!
//! let proof = rules::why(&context, r#"(why (ancestor "oak" "plant"))"#, &[])?;
//! assert_eq!(proof.map(|proof| proof.steps().len()), Some(4));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub use crate::exec::saturate;
pub use crate::select::rules::{Proof, Step, define, list, materialize, remove, why};
