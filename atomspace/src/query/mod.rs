//! Pattern matching: the engine behind `Meet`, `Query`, `Satisfaction`, `Filter` and [`Query`].
//!
//! A query goes through three stages. Each is a folder that uses only the ones before it.
//!
//! 1. [`compile`] turns the body into a [`Pattern`], which is a tree of goals over numbered
//!    variables, clauses and tests. It reads no data, so patterns are cached.
//! 2. [`plan`] orders the goals by the counts that the store has now.
//! 3. [`run`] solves the plan by backtracking, with index lookups and hash joins.
//!
//! A large conjunction goes to the join engine in place of the third stage: see [`join`].
//!
//! [`Prepared`] drives the stages. The files beside it put its rows into the forms that callers
//! need: Rust types, the edges of a graph, or the text of a plan.
//!
//! A *variable is grounded* when it is bound to an atom, and a *row* holds the groundings of one
//! solution. The engine executes no atom itself. It hands its tests to an [`Executor`].

mod api;
mod builder;
mod classify;
mod compile;
mod containers;
mod derived;
mod dual;
mod edge_links;
mod edges;
mod executor;
mod explain;
mod from_row;
mod groundings;
mod ids;
mod join;
mod new_matches;
mod plan;
mod prepared;
mod rows;
mod run;
mod substitute;

pub use api::Query;
pub use builder::{Clause, QueryBuilder};
pub(crate) use classify::{is_function, is_test};
pub(crate) use compile::{Pattern, PatternCache, is_pure};
pub(crate) use containers::{Containers, find_containers};
pub(crate) use dual::patterns_matching;
pub(crate) use executor::Executor;
pub use from_row::{FromAtom, FromRow};
pub(crate) use groundings::Groundings;
pub use join::Engine;
pub(crate) use join::{EdgeRelation, Relations};
pub(crate) use prepared::{Matches, Prepared};
pub use rows::Rows;
pub(crate) use run::first_match;
pub(crate) use substitute::{
    Binding, bind_arguments, for_each_replacement, is_among, substitute, with_members,
};
