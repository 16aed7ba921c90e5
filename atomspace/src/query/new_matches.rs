//! Finds the rows of a pattern in which some clause matches one of a few new atoms.

use super::compile::Goal;
use super::ids::ClauseId;
use super::plan::{Plan, Statistics};
use super::run::{Run, Search, finish};
use super::{Executor, Groundings, Prepared};
use crate::error::Result;
use crate::store::Atom;

/// The statistics of a run, but with one clause as good as known.
struct StartingAt<'a> {
    run: &'a Run<'a>,
    clause: ClauseId,
}

impl Statistics for StartingAt<'_> {
    fn clause_size(&self, clause: ClauseId) -> usize {
        if clause == self.clause {
            0
        } else {
            self.run.clause_size(clause).max(1)
        }
    }
}

/// Appends the goals that must all hold for this one to.
fn conjuncts<'a>(goal: &'a Goal, found: &mut Vec<&'a Goal>) {
    match goal {
        Goal::All(goals) => goals.iter().for_each(|goal| conjuncts(goal, found)),
        _ => found.push(goal),
    }
}

impl Prepared {
    fn conjuncts(&self) -> Vec<&Goal> {
        let mut goals = Vec::new();
        conjuncts(&self.pattern.root, &mut goals);
        goals
    }

    /// Whether only new atoms can give it new rows, and [`Self::new_groundings`] finds all of those.
    pub fn is_incremental(&self, executor: &dyn Executor) -> bool {
        let goals = self.conjuncts();
        let mut matched = Vec::new();
        for goal in &goals {
            if let Goal::Match(clause) = goal {
                matched.extend(&self.pattern.clauses[*clause].certain_variables);
            }
        }
        let is_plain = |goal: &&Goal| match goal {
            Goal::Match(_) => true,
            Goal::Test(test) => {
                let distinct = self.pattern.tests[*test].distinct.as_ref();
                distinct.is_some_and(|own| own.iter().all(|variable| matched.contains(variable)))
            }
            _ => false,
        };
        goals.iter().all(is_plain)
            && self.pattern.always.is_none()
            && self.start_run(executor).derived_terms().is_empty()
    }

    /// Rows that need one of these atoms for a clause that every row matches. Some may come twice.
    pub fn new_groundings(
        &self,
        executor: &mut dyn Executor,
        atoms: &[Atom],
    ) -> Result<Groundings> {
        let mut rows = Groundings::empty(self.pattern.width);
        let run = self.start_run(executor);
        if self.pattern.always.is_some() || !run.derived_terms().is_empty() {
            return Ok(rows);
        }
        for goal in self.conjuncts() {
            let &Goal::Match(clause) = goal else { continue };
            let may_match = |atom: &&Atom| self.pattern.may_match(clause, atom.atom_type());
            let candidates = Vec::from_iter(atoms.iter().filter(may_match).cloned());
            if candidates.is_empty() {
                continue;
            }
            let plan = Plan::new(&self.pattern, &StartingAt { run: &run, clause });
            let mut search = Search::new(&run, executor);
            finish(search.join_candidates(clause, &candidates, &mut |search| {
                search.solve(&plan.steps, &mut |search| {
                    search.append_row(&mut rows.cells);
                    rows.rows += 1;
                    Ok(())
                })
            }))?;
        }
        Ok(rows)
    }
}
