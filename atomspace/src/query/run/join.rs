//! Joins the present row with a clause, or with the intersection of several.
//!
//! The access method is chosen anew for each row: a probe of the clause's table if it has one by
//! now, and else the cheapest index lookup or scan.

use super::candidates::{Source, prefetch_members};
use super::search::{Flow, Halt, OnSolution, Search};
use crate::query::ids::ClauseId;
use crate::stack::deep;
use crate::store::{Atom, Id};
use crate::tuning::{CANDIDATE_BATCH, FIRST_STAGE, STAGE_GROWTH};

/// How a clause gets its matches for the present row.
struct Access<'a> {
    method: Method<'a>,
    /// About how many rows or candidates that reads.
    estimate: usize,
}

enum Method<'a> {
    /// These rows of the clause's table, from a probe of its hash index.
    Table(&'a [Id]),
    /// All candidates from the store.
    Store(Source<'a>),
    /// Candidates from the store in growing stages, since few of them may be needed.
    Staged(Source<'a>),
}

impl<'a> Search<'a, '_> {
    /// Intersects clauses. The one with the fewest candidates proposes rows, and the others check.
    pub(super) fn join(&mut self, clauses: &[ClauseId], then: OnSolution<'_>) -> Flow {
        if let &[only] = clauses {
            return self.join_one(only, then);
        }

        let mut leader = 0;
        let mut cheapest = self.choose_access(clauses[0])?;
        for (position, &clause) in clauses.iter().enumerate().skip(1) {
            if cheapest.estimate == 0 {
                break;
            }
            let access = self.choose_access(clause)?;
            if access.estimate < cheapest.estimate {
                leader = position;
                cheapest = access;
            }
        }

        self.join_by(clauses[leader], cheapest, &mut |search| {
            search.join_in_order(&clauses[..leader], &mut |search| {
                search.join_in_order(&clauses[leader + 1..], then)
            })
        })
    }

    fn join_in_order(&mut self, clauses: &[ClauseId], then: OnSolution<'_>) -> Flow {
        match clauses {
            [] => then(self),
            [only] => self.join_one(*only, then),
            [first, later @ ..] => {
                deep(|| self.join_one(*first, &mut |search| search.join_in_order(later, then)))
            }
        }
    }

    #[inline]
    fn join_one(&mut self, clause: ClauseId, then: OnSolution<'_>) -> Flow {
        let access = self.choose_access(clause)?;
        self.join_by(clause, access, then)
    }

    #[inline]
    fn choose_access(&mut self, clause: ClauseId) -> Result<Access<'a>, Halt> {
        self.tick()?;
        if let Some(rows) = self.run.probe(clause, &self.bound) {
            return Ok(Access {
                method: Method::Table(rows),
                estimate: rows.len() / self.run.pattern.clauses[clause].variables.len(),
            });
        }

        let (source, estimate) = self.cheapest_source(clause);
        let method = if self.may_end_early && estimate > FIRST_STAGE * STAGE_GROWTH {
            Method::Staged(source)
        } else {
            self.run.charge_lookup(self.executor, clause, estimate)?;
            Method::Store(source)
        };
        Ok(Access { method, estimate })
    }

    #[inline]
    fn join_by(&mut self, clause: ClauseId, access: Access<'_>, then: OnSolution<'_>) -> Flow {
        match access.method {
            Method::Table(rows) => self.join_rows(clause, rows, then),
            Method::Store(source) => {
                let candidates = self.run.candidates(clause, source);
                self.join_candidates(clause, &candidates, then)
            }
            Method::Staged(source) => self.join_in_stages(clause, source, access.estimate, then),
        }
    }

    /// Reads ever more of about `estimate` candidates, so that an early end costs what it used.
    fn join_in_stages(
        &mut self,
        clause: ClauseId,
        source: Source<'_>,
        estimate: usize,
        then: OnSolution<'_>,
    ) -> Flow {
        let mut tried = foldhash::HashSet::default();
        let mut limit = FIRST_STAGE;
        while limit <= estimate / STAGE_GROWTH {
            self.run.charge_lookup(self.executor, clause, limit)?;
            let mut candidates = self.run.some_candidates(clause, &source, limit);
            candidates.retain(|candidate| tried.insert(candidate.clone()));
            self.join_candidates(clause, &candidates, then)?;
            limit *= STAGE_GROWTH;
        }

        self.run.charge_lookup(self.executor, clause, estimate)?;
        let mut candidates = self.run.candidates(clause, source);
        candidates.retain(|candidate| !tried.contains(candidate));
        self.join_candidates(clause, &candidates, then)
    }

    /// Calls `then` for each way in which a clause matches one of these atoms.
    pub fn join_candidates(
        &mut self,
        clause: ClauseId,
        candidates: &[Atom],
        then: OnSolution<'_>,
    ) -> Flow {
        let term = &self.run.pattern.clauses[clause].term;
        for batch in candidates.chunks(CANDIDATE_BATCH) {
            if batch.len() > 2 {
                prefetch_members(batch);
            }
            for candidate in batch {
                self.tick()?;
                if self.run.may_take(clause, candidate) {
                    self.match_term(term, candidate, then)?;
                }
            }
        }
        Ok(())
    }

    /// Calls `then` for each of these rows of a clause's table that agrees with the present row.
    #[inline]
    pub(super) fn join_rows(
        &mut self,
        clause: ClauseId,
        rows: &[Id],
        then: OnSolution<'_>,
    ) -> Flow {
        let variables = &self.run.pattern.clauses[clause].variables[..];
        let point = self.choice_point();
        for row in rows.chunks_exact(variables.len()) {
            let agrees = variables
                .iter()
                .zip(row)
                .all(|(&variable, &id)| self.bound[variable].is_none_or(|bound| bound == id));
            if !agrees {
                continue;
            }
            for (&variable, &id) in variables.iter().zip(row) {
                if self.bound[variable].is_none() {
                    self.bind(variable, id);
                }
            }
            let flow = self.tick().and_then(|()| then(self));
            self.backtrack(point);
            flow?;
        }
        Ok(())
    }
}
