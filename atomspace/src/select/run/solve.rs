//! Solves a group: decides where each of its clauses is applied, and runs its join.
//!
//! As much as can be goes into the join, where matches are counted and need not be listed:
//! inequalities of atoms, a negated fact, an optional fact that is only counted, and tests of one
//! attribute.

use std::time::Instant;

use parking_lot::Mutex;
use relation::{
    Batch, Clause, Demand, Join, PlanCache, Query, Relation, Role, Sink, Variable, VariableSet,
};

use super::Run;
use super::attributes::Filter;
use super::ids::MISSING;
use super::load::Loader;
use super::log::Entry;
use super::rows::{Collector, Column, Consumer, Rows};
use crate::error::{Error, Result};
use crate::select::Cell;
use crate::select::cell::Kind;
use crate::select::syntax::{
    Attribute, Comparison, Expr, Fact, Group, Property, Source, Stage, StageKind, Statement,
};

/// The join orders of a statement's groups, from its earlier runs.
#[derive(Default)]
pub struct Plans {
    caches: Mutex<foldhash::HashMap<PlanKey, PlanCache>>,
}

#[derive(PartialEq, Eq, Hash)]
struct PlanKey {
    group: usize,
    output: VariableSet,
    not_equal: Vec<[Variable; 2]>,
}

/// The parts of a group that are not in its join yet.
struct Remainder<'a> {
    /// Those that are read for each match.
    attributes: Vec<&'a Attribute>,
    /// Those that the join has found to be defined. They are read only if their results are needed.
    filtered: Vec<&'a Attribute>,
    tests: Vec<&'a Expr>,
    stages: Vec<&'a Stage>,
}

/// A group whose relations are loaded.
struct Prepared<'a> {
    clauses: Vec<Clause>,
    not_equal: Vec<[Variable; 2]>,
    /// The variables that the join binds.
    joined: VariableSet,
    rest: Remainder<'a>,
}

/// What a recursive rule has beside its recursive facts.
pub enum StoredPart {
    /// Something without a match.
    Empty,
    Join {
        clauses: Vec<Clause>,
        not_equal: Vec<[Variable; 2]>,
    },
    /// Something that must be evaluated for each match.
    NoJoin,
}

/// Where a group's variables come from.
struct Bindings {
    /// Those that are atoms of facts.
    atoms: VariableSet,
    /// Those that several sources have, or that the input has.
    shared: VariableSet,
}

impl<'a> Run<'a> {
    /// Hands `consumer` the matches of a group that agree with a row of `input`. Their rows have at
    /// least the `wanted` variables.
    pub(super) fn solve<C: Consumer>(
        &'a self,
        group: &'a Group,
        input: Option<Clause>,
        wanted: VariableSet,
        consumer: &mut C,
    ) -> Result<()> {
        if input.is_none()
            && wanted.is_empty()
            && let Some(count) = self.count_derived(group)?
        {
            let mut rows = Rows::new(&[], Batch::unit(count));
            rows.drop_unmatched();
            return consumer.push(rows);
        }
        let Some(Prepared {
            clauses,
            not_equal,
            joined,
            mut rest,
        }) = self.prepare(group, input, wanted, &[])?
        else {
            return Ok(());
        };

        let mut needed = wanted;
        for test in &rest.tests {
            needed |= test.variables();
        }
        for stage in &rest.stages {
            needed |= stage.mentions();
        }
        rest.filtered.retain(|attribute| {
            attribute
                .object
                .is_some_and(|object| needed.contains(object))
        });
        rest.attributes.append(&mut rest.filtered);
        let mut known = joined;
        let mut listed = needed;
        for attribute in &rest.attributes {
            listed |= VariableSet::of(attribute.subject);
            known |= attribute.object.into_iter().collect();
        }
        let query = Query {
            clauses,
            not_equal,
            output: (listed & joined).iter().collect(),
        };

        if rest.stages.is_empty() {
            return self.join(group, &query, &rest.attributes, &rest.tests, consumer);
        }
        let (early, late): (Vec<&Expr>, Vec<&Expr>) = rest
            .tests
            .iter()
            .partition(|test| test.variables().is_subset(known));
        let columns: Vec<Variable> = (needed & known).iter().collect();
        let mut collector = Collector::new(self, &columns);
        self.join(group, &query, &rest.attributes, &early, &mut collector)?;
        let mut matches = collector.into_matches();
        for stage in rest.stages {
            matches = self.apply_stage(stage, matches, needed)?;
        }
        with_pipeline(self, &matches.variables, &[], &late, consumer, |pipeline| {
            matches.batch.feed(pipeline, self.runtime.monitor())
        })
    }

    /// Loads a group's relations, but for the facts in `skipped`. `None` if it has no match.
    fn prepare(
        &'a self,
        group: &'a Group,
        input: Option<Clause>,
        wanted: VariableSet,
        skipped: &[&Fact],
    ) -> Result<Option<Prepared<'a>>> {
        let mut loader = Loader {
            run: self,
            clauses: Vec::from_iter(input),
        };
        let mut rest = Remainder {
            attributes: Vec::new(),
            filtered: Vec::new(),
            tests: group.tests.iter().collect(),
            stages: Vec::new(),
        };
        let bindings = Bindings::of(group, &loader, &rest.tests);
        let is_skipped = |source: &&Source| {
            skipped
                .iter()
                .any(|fact| source.place() == Some(fact.span.start))
        };
        let sources = group.sources.iter().filter(|source| !is_skipped(source));
        self.load_sources(sources.collect(), &bindings, &mut loader, &mut rest)?;
        if loader.is_empty() {
            return Ok(None);
        }

        let mut joined = joined_variables(&loader);
        for fact in skipped {
            joined |= fact.variables();
        }
        let not_equal = self.push_down_tests(&bindings, joined, &mut loader, &mut rest)?;
        push_down_stages(group, joined, wanted, &mut loader, &mut rest)?;
        Ok(Some(Prepared {
            clauses: loader.clauses,
            not_equal,
            joined,
            rest,
        }))
    }

    /// A rule's body without its `recursive` facts, which have only atoms as their members.
    pub fn stored_part(&'a self, recursive: &[&Fact]) -> Result<StoredPart> {
        let Statement { body, output, .. } = &**self.statement;
        Ok(
            match self.prepare(body, None, output.variables, recursive)? {
                None => StoredPart::Empty,
                Some(Prepared { rest, .. })
                    if !(rest.attributes.is_empty()
                        && rest.tests.is_empty()
                        && rest.stages.is_empty()) =>
                {
                    StoredPart::NoJoin
                }
                Some(Prepared {
                    clauses, not_equal, ..
                }) => StoredPart::Join { clauses, not_equal },
            },
        )
    }

    fn load_sources(
        &self,
        mut pending: Vec<&'a Source>,
        bindings: &Bindings,
        loader: &mut Loader<'_>,
        rest: &mut Remainder<'a>,
    ) -> Result<()> {
        while !loader.is_empty() {
            let priority = |index: &usize| {
                let is_indexed = match pending[*index] {
                    Source::Attribute(attribute) => filter_of(attribute, bindings, &rest.tests)
                        .indexed_range(self)
                        .is_some(),
                    _ => false,
                };
                loader.priority(pending[*index], is_indexed)
            };
            let Some(next) = (0..pending.len()).min_by_key(priority) else {
                break;
            };

            match pending.remove(next) {
                Source::Atom { variable, atom } => loader.load_atom(*variable, *atom),
                Source::Fact(fact) => {
                    loader.load_fact(&fact.term, fact.link, &fact.span, Role::Positive)?
                }
                Source::Path(path) => loader.load_path(path)?,
                Source::Table(clause) => loader.load_table(clause)?,
                Source::Union(branches) => loader.load_union(branches)?,
                Source::Attribute(attribute) => {
                    let filter = filter_of(attribute, bindings, &rest.tests);
                    let is_grounded = bindings.atoms.contains(attribute.subject)
                        || joined_variables(loader).contains(attribute.subject);
                    let is_plain_read = filter.tests.is_empty()
                        && !filter.is_joined
                        && !matches!(attribute.property, Property::IsA(_));
                    if is_plain_read && is_grounded {
                        rest.attributes.push(attribute);
                        continue;
                    }
                    if loader.load_attribute(&filter)? {
                        rest.tests.retain(|test| {
                            !filter
                                .tests
                                .iter()
                                .any(|decided| std::ptr::eq(*decided, *test))
                        });
                    }
                    if !filter.is_joined {
                        rest.filtered.push(attribute);
                    }
                }
            }
        }
        Ok(())
    }

    /// Moves `=` and `!=` of two variables into the join, and returns the pairs that must differ.
    fn push_down_tests(
        &self,
        bindings: &Bindings,
        joined: VariableSet,
        loader: &mut Loader<'_>,
        rest: &mut Remainder<'_>,
    ) -> Result<Vec<[Variable; 2]>> {
        let mut not_equal = Vec::new();
        for test in std::mem::take(&mut rest.tests) {
            let Some((comparison, pair)) = variable_comparison(test)
                .filter(|(_, pair)| pair.iter().all(|variable| joined.contains(*variable)))
            else {
                rest.tests.push(test);
                continue;
            };
            let atom_count = pair
                .iter()
                .filter(|variable| bindings.atoms.contains(**variable))
                .count();
            match comparison {
                Comparison::NotEqual if atom_count == 2 => not_equal.push(pair),
                Comparison::Equal
                    if pair
                        .iter()
                        .all(|variable| loader.smallest_with(*variable).is_some())
                        && (atom_count == 2
                            || (atom_count == 0 && self.have_one_kind(pair, loader)?)) =>
                {
                    let domain = loader.domain(pair[0])?.expect("the variable is joined");
                    let identity = Relation::new(vec![domain.ids().to_vec(); 2]);
                    loader.add(identity, &pair.map(Some), domain.is_selective);
                }
                _ => rest.tests.push(test),
            }
        }
        Ok(not_equal)
    }

    /// Whether comparing two variables can give no error, and is true just if their ids are equal.
    fn have_one_kind(&self, pair: [Variable; 2], loader: &Loader<'_>) -> Result<bool> {
        let mut common = None;
        for variable in pair {
            for &id in loader
                .domain(variable)?
                .expect("the variable is joined")
                .ids()
            {
                let cell = self.dictionary.decode(id);
                let is_plain = match &cell {
                    Cell::Number(number) => !number.is_nan(),
                    Cell::Atom(_) => cell.kind() == Kind::Atom,
                    _ => id != MISSING,
                };
                if !is_plain || *common.get_or_insert(cell.kind()) != cell.kind() {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Plans a join of a group's sources, in the order of its last run if that still suits.
    pub(super) fn plan<'q>(&self, group: &Group, query: &'q Query) -> Result<Join<'q>> {
        let key = PlanKey {
            group: group.number,
            output: query.output.iter().copied().collect(),
            not_equal: query.not_equal.clone(),
        };
        let mut cache = self.plans.caches.lock().remove(&key).unwrap_or_default();
        let join = query.plan(&mut cache, &self.runtime)?;
        self.plans.caches.lock().insert(key, cache);
        Ok(join)
    }

    fn join<C: Consumer>(
        &self,
        group: &Group,
        query: &Query,
        attributes: &[&Attribute],
        tests: &[&Expr],
        consumer: &mut C,
    ) -> Result<()> {
        let start = Instant::now();
        let join = self.plan(group, query)?;
        let planning = start.elapsed();

        let report = with_pipeline(
            self,
            &query.output,
            attributes,
            tests,
            consumer,
            |pipeline| join.run(&self.runtime, pipeline),
        )?;
        self.log.lock().push(Entry::Join { planning, report });
        Ok(())
    }
}

impl Bindings {
    fn of(group: &Group, loader: &Loader<'_>, tests: &[&Expr]) -> Self {
        let mut atoms = VariableSet::default();
        let mut seen = joined_variables(loader);
        let mut shared = seen;
        for source in &group.sources {
            let variables = source.variables();
            shared |= seen & variables;
            seen |= variables;
            match source {
                Source::Atom { .. } => atoms |= variables,
                Source::Fact(fact) => atoms |= loader.run.atom_variables(fact),
                Source::Attribute(attribute) if attribute.object == Some(attribute.subject) => {
                    shared |= variables
                }
                Source::Path(_) | Source::Attribute(_) | Source::Table(_) | Source::Union(_) => {}
            }
        }
        // Two results that must be equal are joined, or their atoms would form a cross product.
        for test in tests {
            if let Some((Comparison::Equal, pair)) = variable_comparison(test) {
                shared |= pair.into_iter().collect();
            }
        }
        Self { atoms, shared }
    }
}

pub fn joined_variables(loader: &Loader<'_>) -> VariableSet {
    let positive = loader
        .clauses
        .iter()
        .filter(|clause| clause.role == Role::Positive);
    positive
        .flat_map(|clause| clause.variable_set().iter())
        .collect()
}

/// A comparison of two different variables.
fn variable_comparison(test: &Expr) -> Option<(Comparison, [Variable; 2])> {
    let (comparison, left, right) = test.as_comparison()?;
    let pair = [left.as_variable()?, right.as_variable()?];
    (pair[0] != pair[1]).then_some((comparison, pair))
}

fn filter_of<'a>(attribute: &'a Attribute, bindings: &Bindings, tests: &[&'a Expr]) -> Filter<'a> {
    let own: VariableSet = attribute
        .object
        .into_iter()
        .chain([attribute.subject])
        .collect();
    let reads_result = |variables: VariableSet| {
        attribute
            .object
            .is_some_and(|object| variables.contains(object))
    };
    let is_own = |test: &&Expr| test.variables().is_subset(own) && reads_result(test.variables());
    Filter {
        attribute,
        tests: tests.iter().copied().filter(is_own).collect(),
        is_joined: attribute
            .object
            .is_some_and(|object| bindings.shared.contains(object)),
    }
}

/// Makes clauses of the stages that are one fact, where the join can take them.
fn push_down_stages<'a>(
    group: &'a Group,
    joined: VariableSet,
    wanted: VariableSet,
    loader: &mut Loader<'_>,
    rest: &mut Remainder<'a>,
) -> Result<()> {
    for stage in &group.stages {
        let Some(fact) = stage.only_fact() else {
            rest.stages.push(stage);
            continue;
        };
        let own = fact.variables() - joined;
        let mut elsewhere = wanted | group.binds;
        for test in &group.tests {
            elsewhere |= test.variables();
        }
        for other in group
            .stages
            .iter()
            .filter(|other| !std::ptr::eq(*other, stage))
        {
            elsewhere |= other.mentions();
        }

        match stage.kind {
            StageKind::Not if !own.intersects(group.may_bind) => {
                loader.load_fact(&fact.term, fact.link, &fact.span, Role::Negated)?;
                let clause = loader.clauses.last_mut().expect("it was just loaded");
                for variable in &mut clause.variables {
                    variable.take_if(|variable| own.contains(*variable));
                }
            }
            StageKind::Optional if own.is_empty() => {}
            StageKind::Optional if own.len() == 1 && !own.intersects(elsewhere) => {
                loader.load_fact(&fact.term, fact.link, &fact.span, Role::Optional)?;
            }
            _ => rest.stages.push(stage),
        }
    }
    Ok(())
}

/// Reads attributes and applies tests to a join's rows, on their way to a consumer.
struct Pipeline<'a, C> {
    run: &'a Run<'a>,
    variables: &'a [Variable],
    attributes: &'a [&'a Attribute],
    tests: &'a [&'a Expr],
    consumer: C,
}

fn with_pipeline<'a, C: Consumer, T>(
    run: &'a Run<'a>,
    variables: &'a [Variable],
    attributes: &'a [&'a Attribute],
    tests: &'a [&'a Expr],
    consumer: &mut C,
    feed: impl FnOnce(&mut Pipeline<'a, C>) -> Result<T>,
) -> Result<T> {
    let mut pipeline = Pipeline {
        run,
        variables,
        attributes,
        tests,
        consumer: consumer.fork(),
    };
    let result = feed(&mut pipeline)?;
    consumer.merge(pipeline.consumer)?;
    Ok(result)
}

impl<C: Consumer> Sink for Pipeline<'_, C> {
    type Error = Error;

    fn max_forks(&self) -> usize {
        self.consumer.max_forks()
    }

    fn demand(&self) -> Demand {
        let demand = self.consumer.demand(self.variables);
        if self.attributes.is_empty() && self.tests.is_empty() {
            demand
        } else {
            demand.without_top()
        }
    }

    fn fork(&self) -> Self {
        Self {
            consumer: self.consumer.fork(),
            ..*self
        }
    }

    fn push(&mut self, batch: Batch) -> Result<()> {
        let run = self.run;
        let mut rows = Rows::new(self.variables, batch);
        for attribute in self.attributes {
            if let Some(numbers) = run.read_numbers(attribute, &rows) {
                rows.columns.extend(
                    attribute
                        .object
                        .map(|object| (object, Column::Numbers(numbers))),
                );
                continue;
            }
            let mut cells = Vec::with_capacity(rows.len());
            for row in 0..rows.len() {
                let mut cell = None;
                if let Cell::Atom(atom) = run.cell(&rows, row, attribute.subject) {
                    cell = run.read_attribute(attribute.property, &atom)?;
                }
                if cell.is_none() {
                    rows.weights[row] = 0;
                }
                cells.push(cell.unwrap_or_default());
            }
            rows.columns.extend(
                attribute
                    .object
                    .map(|object| (object, Column::Cells(cells))),
            );
            rows.drop_unmatched();
        }

        for test in self.tests {
            for row in 0..rows.len() {
                if !run.holds(test, &|variable| run.cell(&rows, row, variable))? {
                    rows.weights[row] = 0;
                }
            }
            rows.drop_unmatched();
        }
        self.consumer.push(rows)
    }

    fn merge(&mut self, later: Self) -> Result<()> {
        self.consumer.merge(later.consumer)
    }

    fn is_full(&self) -> bool {
        self.consumer.is_full()
    }
}
