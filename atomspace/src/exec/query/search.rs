//! Solves a plan depth first. Groundings are ids, kept alive by the candidates further up the stack.

use smallvec::{SmallVec, smallvec};

use super::Pattern;
use super::candidates::{Start, warm};
use super::plan::{Action, Step, Ticket};
use super::run::Run;
use super::term::Term;
use crate::error::{Error, Result};
use crate::exec::Context;
use crate::exec::control::{Binding, holds, substitute};
use crate::stack::deep;
use crate::store::{Atom, Id};
use crate::types::*;

/// Why a search ends before it has tried everything.
pub enum Halt {
    Enough,
    Failed(Box<Error>),
}

impl From<Error> for Halt {
    #[cold]
    fn from(error: Error) -> Self {
        Self::Failed(Box::new(error))
    }
}

pub type Flow = Result<(), Halt>;
/// What to do with each solution.
pub type Then<'t> = &'t mut dyn FnMut(&mut Search<'_, '_>) -> Flow;

/// Candidates that are warmed and then matched together.
pub const BATCH: usize = 128;

/// A search that may end early reads so many candidates first, and then `STAGE_GROWTH` times as many.
const FIRST_STAGE: usize = 32;
const STAGE_GROWTH: usize = 8;

/// One thread's part in a run.
pub struct Search<'a, 'c> {
    pub run: &'a Run<'a>,
    pub context: &'c mut Context,
    pub bound: SmallVec<[Option<Id>; 8]>,
    /// The variables that were grounded, oldest first.
    trail: SmallVec<[usize; 8]>,
    /// Groundings that no candidate holds.
    held: Vec<Atom>,
    /// The goals that were postponed on the way to the present row.
    postponed: Vec<Ticket>,
    ticks: u32,
    /// Whether only the first solutions are likely to be wanted.
    pub may_end_early: bool,
    /// How many rows have come out of each step of the plan's top level, last step first.
    pub passed: Vec<u64>,
}

impl<'a, 'c> Search<'a, 'c> {
    pub fn new(run: &'a Run<'a>, context: &'c mut Context) -> Self {
        Self {
            run,
            context,
            bound: smallvec![None; run.pattern.variables.len()],
            trail: SmallVec::new(),
            held: Vec::new(),
            postponed: Vec::new(),
            ticks: 0,
            may_end_early: false,
            passed: Vec::new(),
        }
    }

    #[inline]
    pub fn bind(&mut self, variable: usize, id: Id) {
        self.bound[variable] = Some(id);
        self.trail.push(variable);
    }

    pub fn bind_and_hold(&mut self, variable: usize, atom: Atom) {
        self.bind(variable, atom.id());
        self.held.push(atom);
    }

    #[inline]
    pub fn mark(&self) -> (usize, usize) {
        (self.trail.len(), self.held.len())
    }

    #[inline]
    pub fn undo(&mut self, (trail, held): (usize, usize)) {
        while self.trail.len() > trail {
            self.bound[self.trail.pop().unwrap_or_default()] = None;
        }
        self.held.truncate(held);
    }

    #[inline]
    pub fn grounding(&self, variable: usize) -> Option<Atom> {
        Atom::from_id(self.bound[variable]?)
    }

    pub fn bindings(&self, variables: impl IntoIterator<Item = usize>) -> Vec<Binding<'a>> {
        let nodes = &self.run.pattern.variables;
        variables
            .into_iter()
            .filter_map(|it| Some((&nodes[it].node, self.grounding(it)?)))
            .collect()
    }

    /// Counts a little work, and now and then looks whether the search should stop.
    #[inline]
    pub fn tick(&mut self) -> Flow {
        self.ticks = self.ticks.wrapping_add(1);
        if self.ticks.is_multiple_of(1 << 10) {
            self.run.check(self.context)
        } else {
            Ok(())
        }
    }

    /// Like `solve`, and counts the rows of each step if the run is being explained.
    pub fn solve_top(&mut self, steps: &[Step<'_>], then: Then<'_>) -> Flow {
        let (Some((step, later)), true) = (steps.split_first(), self.run.counts_rows) else {
            return self.solve(steps, then);
        };
        self.step(step, &mut |this| {
            this.passed.resize(this.passed.len().max(steps.len()), 0);
            this.passed[later.len()] += 1;
            deep(|| this.solve_top(later, then))
        })
    }

    pub fn solve(&mut self, steps: &[Step<'_>], then: Then<'_>) -> Flow {
        match steps {
            [] => then(self),
            [last] => self.step(last, then),
            [step, later @ ..] if later.len().is_multiple_of(4) => {
                deep(|| self.step(step, &mut |this| this.solve(later, then)))
            }
            [step, later @ ..] => self.step(step, &mut |this| this.solve(later, then)),
        }
    }

    pub fn has_solution(&mut self, steps: &[Step<'_>]) -> Result<bool, Halt> {
        let mut is_found = false;
        let outer = std::mem::replace(&mut self.may_end_early, true);
        let flow = deep(|| {
            self.solve(steps, &mut |_| {
                is_found = true;
                Err(Halt::Enough)
            })
        });
        self.may_end_early = outer;
        if is_found {
            Ok(true)
        } else {
            flow.map(|()| false)
        }
    }

    fn step(&mut self, step: &Step<'_>, then: Then<'_>) -> Flow {
        let holds = match &step.action {
            Action::Join(clauses) => return self.join(clauses, then),
            Action::Alike(terms) => return self.alike(terms, then),
            Action::Test(test) => self.test(*test)?,
            Action::Claim(variable) => match self.grounding(*variable) {
                Some(call)
                    if call.is_a(EvaluationLink)
                        && call
                            .members()
                            .first()
                            .is_some_and(|it| it.is_a(GroundedPredicateNode)) =>
                {
                    holds(self.context, &call)?
                }
                _ => true,
            },
            Action::Not(inner) => !self.has_solution(inner)?,
            Action::Any {
                branches,
                is_check_with: Some(variables),
            } if variables
                .iter()
                .all(|&variable| self.bound[variable].is_some()) =>
            {
                self.any_has_solution(branches)?
            }
            Action::Postpone(ticket) => {
                self.postponed.push(*ticket);
                let flow = then(self);
                self.postponed.pop();
                return flow;
            }
            Action::Resume(ticket, steps) if self.postponed.contains(ticket) => {
                return deep(|| self.solve(steps, then));
            }
            Action::Resume(..) => true,
            Action::Any { branches, .. } => {
                return branches
                    .iter()
                    .try_for_each(|branch| deep(|| self.solve(branch, then)));
            }
            Action::First(branches) => return self.first(branches, then),
        };
        if holds { then(self) } else { Ok(()) }
    }

    fn any_has_solution(&mut self, branches: &[Vec<Step<'_>>]) -> Result<bool, Halt> {
        for branch in branches {
            if self.has_solution(branch)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn first(&mut self, branches: &[Vec<Step<'_>>], then: Then<'_>) -> Flow {
        let mut is_found = false;
        for branch in branches {
            deep(|| {
                self.solve(branch, &mut |this| {
                    is_found = true;
                    then(this)
                })
            })?;
            if is_found {
                break;
            }
        }
        Ok(())
    }

    fn alike(&mut self, terms: &[Term], then: Then<'_>) -> Flow {
        let [Term::Constant(constant), term] = terms else {
            unreachable!("the first side is a constant")
        };
        self.each_fit(term, &self.run.constants[*constant], then)
    }

    fn test(&mut self, number: usize) -> Result<bool, Halt> {
        self.tick()?;
        let test = &self.run.pattern.tests[number];
        let plain = |&variable: &usize| {
            self.bound[variable].filter(|id| {
                id.ty().is_a(Node)
                    && !id
                        .ty()
                        .is_any(&[VariableNode, NameNode, DefinedProcedureNode])
            })
        };
        if let Some(ids) = test
            .distinct
            .as_ref()
            .and_then(|all| all.iter().map(plain).collect::<Option<SmallVec<[Id; 4]>>>())
        {
            return Ok((1..ids.len()).all(|at| !ids[..at].contains(&ids[at])));
        }
        let bindings = self.bindings(test.variables.iter().copied());
        Ok(passes(
            self.context,
            &substitute(&test.atom, &bindings)?,
            &bindings,
        )?)
    }

    fn join(&mut self, clauses: &[usize], then: Then<'_>) -> Flow {
        if let &[only] = clauses {
            let source = self.source(only)?.0;
            return self.each_match(only, source, then);
        }
        let mut best = (0, self.source(clauses[0])?);
        for (at, &clause) in clauses.iter().enumerate().skip(1) {
            if best.1.1 > 0 {
                let source = self.source(clause)?;
                if source.1 < best.1.1 {
                    best = (at, source);
                }
            }
        }
        let (at, (source, _)) = best;
        self.each_match(clauses[at], source, &mut |this| {
            this.check_each(&clauses[..at], &mut |this| {
                this.check_each(&clauses[at + 1..], then)
            })
        })
    }

    fn check_each(&mut self, clauses: &[usize], then: Then<'_>) -> Flow {
        match clauses {
            [] => then(self),
            [only] => self.join(&[*only], then),
            [first, later @ ..] => {
                deep(|| self.join(&[*first], &mut |this| this.check_each(later, then)))
            }
        }
    }

    /// Where a clause's candidates are, and about how many there are.
    #[inline]
    fn source(&mut self, clause: usize) -> Result<(Source<'a>, usize), Halt> {
        self.tick()?;
        if let Some(rows) = self.run.indexed_rows(clause, &self.bound) {
            return Ok((
                Source::Rows(rows),
                rows.len() / self.run.pattern.clauses[clause].variables.len(),
            ));
        }
        let (start, count) = self.start(clause);
        if self.may_end_early && count > FIRST_STAGE * STAGE_GROWTH {
            return Ok((Source::Stages(start, count), count));
        }
        self.run.note_climb(clause, count, self)?;
        Ok((Source::Store(start), count))
    }

    #[inline]
    fn each_match(&mut self, clause: usize, source: Source<'_>, then: Then<'_>) -> Flow {
        match source {
            Source::Rows(rows) => self.each_row(clause, rows, then),
            Source::Store(start) => {
                let candidates = self.candidates(clause, start);
                self.each_candidate(clause, &candidates, then)
            }
            Source::Stages(start, count) => self.each_match_in_stages(clause, start, count, then),
        }
    }

    /// Reads ever more of about `count` candidates, so that an early end costs what it has used.
    fn each_match_in_stages(
        &mut self,
        clause: usize,
        start: Start<'_>,
        count: usize,
        then: Then<'_>,
    ) -> Flow {
        let mut tried = foldhash::HashSet::default();
        let mut limit = FIRST_STAGE;
        while limit <= count / STAGE_GROWTH {
            self.run.note_climb(clause, limit, self)?;
            let mut candidates = self.some_candidates(clause, &start, limit);
            candidates.retain(|candidate| tried.insert(candidate.clone()));
            self.each_candidate(clause, &candidates, then)?;
            limit *= STAGE_GROWTH;
        }
        self.run.note_climb(clause, count, self)?;
        let mut candidates = self.candidates(clause, start);
        candidates.retain(|candidate| !tried.contains(candidate));
        self.each_candidate(clause, &candidates, then)
    }

    pub fn each_candidate(&mut self, clause: usize, candidates: &[Atom], then: Then<'_>) -> Flow {
        let term = &self.run.pattern.clauses[clause].term;
        for batch in candidates.chunks(BATCH) {
            if batch.len() > 2 {
                warm(batch);
            }
            for candidate in batch {
                self.tick()?;
                if self.may_take(clause, candidate) {
                    self.each_fit(term, candidate, then)?;
                }
            }
        }
        Ok(())
    }

    /// Rows of a table have been matched already, so only ids are compared.
    #[inline]
    pub fn each_row(&mut self, clause: usize, rows: &[Id], then: Then<'_>) -> Flow {
        let (variables, mark) = (&self.run.pattern.clauses[clause].variables[..], self.mark());
        for row in rows.chunks_exact(variables.len()) {
            if variables
                .iter()
                .zip(row)
                .all(|(&variable, &id)| self.bound[variable].is_none_or(|bound| bound == id))
            {
                for (&variable, &id) in variables.iter().zip(row) {
                    if self.bound[variable].is_none() {
                        self.bind(variable, id);
                    }
                }
                let flow = self.tick().and_then(|()| then(self));
                self.undo(mark);
                flow?;
            }
        }
        Ok(())
    }
}

enum Source<'a> {
    Rows(&'a [Id]),
    Store(Start<'a>),
    /// Likewise, with about so many candidates, of which few may be needed.
    Stages(Start<'a>, usize),
}

/// Evaluates a filled-in test. A missing value fails it, and so does a pattern where a number is needed.
pub(in crate::exec) fn passes(
    context: &mut Context,
    test: &Atom,
    bindings: &[Binding<'_>],
) -> Result<bool> {
    let mark = context.memo.checkpoint();
    let outer = std::mem::replace(&mut context.is_in_test, true);
    let holds = holds(context, test);
    context.is_in_test = outer;
    context.memo.rewind(mark);
    match holds {
        Err(Error::MissingValue { .. }) => Ok(false),
        Err(Error::WrongOperand { .. }) if bindings.iter().any(|(_, atom)| atom.is_open()) => {
            Ok(false)
        }
        holds => holds,
    }
}

/// The first way in which a Filter's pattern matches `input` and `accept` agrees.
pub fn match_once<'a>(
    context: &mut Context,
    pattern: &'a Pattern,
    input: &Atom,
    mut accept: impl FnMut(&mut Context, &[Binding<'_>]) -> Result<bool>,
) -> Result<Option<Vec<Binding<'a>>>> {
    let run = Run::for_filter(pattern, context);
    let mut found = None;
    let flow =
        Search::new(&run, context).each_fit(&pattern.clauses[0].term, input, &mut |search| {
            let groundings = pattern.columns().iter().enumerate();
            let bindings: Vec<Binding<'a>> = groundings
                .filter_map(|(at, variable)| Some((&variable.node, search.grounding(at)?)))
                .collect();
            if accept(search.context, &bindings)? {
                found = Some(bindings);
                return Err(Halt::Enough);
            }
            Ok(())
        });
    if let Err(Halt::Failed(error)) = flow {
        Err(*error)
    } else {
        Ok(found)
    }
}
