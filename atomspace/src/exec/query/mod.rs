//! The join engine behind Meet, Query, Satisfaction and Filter.
//!
//! A body is compiled to a [`Pattern`] of goals, whose data clauses are [`term`]s. Bodies that differ
//! only in their constants share one ([`reuse`]). For each run, [`plan`] orders the goals by the
//! store's counts, and [`search`] solves them depth first, so rows come as a stream.
//!
//! A clause gets its candidates in one of two ways. It climbs from whichever of its known atoms has
//! the fewest holders ([`candidates`]). Once that has cost as much as listing all its matches would,
//! it lists and hashes them ([`table`]). So a selective query never scans a hub, and a broad one
//! scans it once; a large table is [`kept`] for later queries. Where several clauses close a cycle on the same variables, the one with the fewest
//! candidates proposes them, row by row, and the others check.

mod builder;
mod candidates;
mod edge_links;
mod edges;
mod explain;
mod facts;
mod fit;
mod goals;
mod groundings;
mod kept;
mod normalize;
mod pattern;
mod plan;
mod prepared;
mod reuse;
mod rows;
mod run;
mod search;
mod shares;
mod survey;
mod table;
mod term;
mod unify;
mod uses;

pub(super) use search::{match_once, passes};

pub use builder::{Clause, QueryBuilder};
pub(super) use goals::is_test;
pub(super) use groundings::Groundings;
pub(crate) use kept::KeptTables;
pub(super) use pattern::Pattern;
pub(super) use prepared::Prepared;
pub(super) use reuse::Patterns;
pub use rows::{FromAtom, FromRow, Query, Rows};
pub(super) use survey::is_pure;
