//! Matches a pattern against one given atom, without searching the space.

use super::Run;
use super::search::{Halt, Search, finish, passes};
use crate::error::Result;
use crate::query::ids::{ClauseId, TableId};
use crate::query::{Binding, Executor, Pattern};
use crate::store::Atom;

/// The bindings of the first way in which a pattern of one clause matches `input` and all `tests`
/// pass.
pub(crate) fn first_match<'a>(
    executor: &mut dyn Executor,
    pattern: &'a Pattern,
    tests: &[&Atom],
    input: &Atom,
) -> Result<Option<Vec<Binding<'a>>>> {
    let run = Run::for_filter(pattern, executor.space());
    let term = &pattern.clauses[ClauseId::new(0)].term;
    let mut found = None;
    let flow = Search::new(&run, executor).match_term(term, input, &mut |search| {
        let mut bindings = Vec::new();
        for variable in pattern.column_ids() {
            if let Some(atom) = search.grounding(variable) {
                bindings.push(Binding::new(&pattern.variables[variable].node, atom));
            }
        }
        for test in tests {
            if !passes(search.executor, test, &bindings)? {
                return Ok(());
            }
        }
        found = Some(bindings);
        Err(Halt::Enough)
    });
    finish(flow)?;
    Ok(found)
}
