//! Gets a relation for each clause of a conjunction, and pushes what it can into the join.
//!
//! A type restriction or a test of one variable is decided once for each different atom, and not
//! for each row. The atoms that pass become one more relation, so the large ones stay as the
//! catalog has them, with their indexes.

use std::any::Any;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rayon::prelude::*;
use relation::{Clause, Relation, Role, Variable};
use tensor::Monitor;

use super::conjunction::{Leaf, PlainClause};
use super::{Conjunction, JoinRun, Relations, join_variable, until_deadline};
use crate::catalog::{Access, Anchor, Catalog};
use crate::error::Result;
use crate::query::compile::Term;
use crate::query::ids::{ClauseId, TableId, TestId, VariableId};
use crate::query::run::{Halt, Run, Search, finish, is_compared_by_id};
use crate::query::{Executor, Pattern};
use crate::store::Atom;
use crate::store::scope::Restriction;
use crate::tuning::{FACTS_PER_TASK, SEMI_JOIN_RATIO};
use crate::types::Type;

/// How the rows of one clause were found.
pub(crate) struct Load {
    pub clause: ClauseId,
    pub access: Access,
    pub rows: usize,
    pub time: Duration,
}

/// The atoms among some candidates that a variable or a wildcard may stand for.
#[derive(Default)]
struct Domain {
    /// In the order of the candidates.
    ids: Vec<u32>,
    /// Whether a test gave an error. Its atom is kept, since no match may have it.
    is_undecided: bool,
    /// Whether one of them is an atom whose id does not tell what it equals.
    has_computed_atoms: bool,
}

struct Loader<'r, 'a> {
    run: &'r Run<'a>,
    executor: &'r dyn Executor,
    conjunction: &'r Conjunction<'a>,
    clauses: Vec<Clause>,
    facts: Vec<Arc<dyn Any + Send + Sync>>,
    /// The variables that are nodes of one type in all rows of some positive clause.
    node_types: Vec<(VariableId, Type)>,
    loads: Vec<Load>,
    /// The tests that are not in the join.
    tests: Vec<TestId>,
}

impl<'a> JoinRun<'a> {
    /// Loads the relations of a run's conjunction. `pattern` is the run's.
    pub fn load(
        run: Run<'a>,
        pattern: &Arc<Pattern>,
        conjunction: &Conjunction<'a>,
        executor: &dyn Executor,
    ) -> Result<Self> {
        let mut loader = Loader {
            run: &run,
            executor,
            conjunction,
            clauses: Vec::new(),
            facts: Vec::new(),
            node_types: Vec::new(),
            loads: Vec::new(),
            tests: conjunction.tests.clone(),
        };
        until_deadline(&run, executor, |runtime| {
            for clause in &conjunction.clauses {
                loader.load_clause(clause, runtime.monitor())?;
            }
            Ok(())
        })?;

        let mut compared_by_id = Vec::new();
        for variable in conjunction.variables.iter() {
            if !loader.restrict(variable)?.has_computed_atoms {
                compared_by_id.push(variable);
            }
        }
        let not_equal = loader.push_down_inequalities(&compared_by_id);
        loader.mark_selective_clauses();

        let Loader {
            clauses,
            facts,
            loads,
            tests,
            ..
        } = loader;
        Ok(Self {
            relations: Relations {
                pattern: Arc::clone(pattern),
                clauses,
                not_equal,
                _facts: facts,
            },
            run,
            tests,
            loads,
        })
    }
}

impl Loader<'_, '_> {
    fn load_clause(&mut self, clause: &PlainClause<'_>, monitor: Monitor<'_>) -> Result<()> {
        let start = Instant::now();
        let mut given_columns = Vec::new();
        let mut given_ids = Vec::new();
        let mut open_columns = Vec::new();
        let mut open_leaves = Vec::new();
        for (column, leaf) in clause.leaves.iter().enumerate() {
            if let Leaf::Given(atom) = leaf {
                given_columns.push(column);
                given_ids.push(atom.id().number());
            } else {
                open_columns.push(column);
                open_leaves.push(leaf.clone());
            }
        }

        let anchor = self
            .rarest_given(clause, &given_columns)
            .map(|position| Anchor {
                column: given_columns[position],
                ids: &given_ids[position..=position],
                wants_links: clause.names_link,
            });
        let catalog = self.executor.session().extension::<Catalog>();
        let mut relation;
        let mut access = Access::Resident;
        if let Some(derived) = &clause.derived {
            relation = Arc::clone(&derived.rows);
            self.facts.push(derived.clone());
        } else {
            let facts;
            (facts, access) = catalog.facts(&self.run.space, &clause.shape, anchor, monitor)?;
            relation = Arc::clone(facts.relation(clause.names_link));
            if clause.role == Role::Positive && given_columns.is_empty() {
                for (leaf, ty) in clause.leaves.iter().zip(facts.column_types()) {
                    self.node_types.extend(leaf.variable().zip(*ty));
                }
            }
            self.facts.push(facts);
        }
        if !given_columns.is_empty() {
            relation = Arc::new(relation.select(&given_columns, &given_ids, &open_columns)?);
        }

        let joined = self.clause_over(relation, &open_leaves, clause.role)?;
        self.loads.push(Load {
            clause: clause.id,
            access,
            rows: joined.relation.len(),
            time: start.elapsed(),
        });
        self.clauses.push(joined);
        Ok(())
    }

    /// The position among `columns` of the given atom with the smallest incoming set.
    fn rarest_given(&self, clause: &PlainClause<'_>, columns: &[usize]) -> Option<usize> {
        (0..columns.len()).min_by_key(|&position| {
            let column = columns[position];
            match (
                &clause.leaves[column],
                clause.shape.enclosing(column).last(),
            ) {
                (Leaf::Given(atom), Some(&ty)) => self.run.space.estimate_incoming(atom, ty),
                _ => usize::MAX,
            }
        })
    }

    /// The clause for a relation that has a column for each leaf. A column that the join does not
    /// read is checked here: that of a wildcard, of a negation's own variable, or of a repeat.
    fn clause_over(
        &self,
        mut relation: Arc<Relation>,
        leaves: &[Leaf<'_>],
        role: Role,
    ) -> Result<Clause> {
        let mut variables = vec![None; leaves.len()];
        for (column, leaf) in leaves.iter().enumerate() {
            if let Leaf::Wildcard(term) = leaf {
                relation = self.rows_matching(relation, column, term)?;
            }
            let Some(variable) = leaf.variable() else {
                continue;
            };

            let mut earlier = leaves[..column].iter();
            if let Some(first) = earlier.position(|other| other.variable() == Some(variable)) {
                let columns = relation.columns();
                relation =
                    Arc::new(relation.filter(|row| columns[first][row] == columns[column][row]));
            } else if self.conjunction.variables.contains(join_variable(variable)) {
                variables[column] = Some(join_variable(variable));
            } else {
                relation = self.rows_matching(relation, column, &Term::Variable(variable))?;
            }
        }
        Ok(Clause {
            role,
            ..Clause::new(&relation, variables)
        })
    }

    /// The rows in which `term` matches the atom of a column.
    fn rows_matching(
        &self,
        relation: Arc<Relation>,
        column: usize,
        term: &Term,
    ) -> Result<Arc<Relation>> {
        let trie = relation.trie(&[column])?;
        let admitted = self.domain(trie.keys(), term, &[])?.ids;
        if admitted.len() == trie.keys().len() {
            return Ok(relation);
        }
        let ids = &relation.columns()[column];
        Ok(Arc::new(
            relation.filter(|row| admitted.binary_search(&ids[row]).is_ok()),
        ))
    }

    /// Holds a variable to its type, and to the tests that read no other.
    fn restrict(&mut self, variable: Variable) -> Result<Domain> {
        let id = VariableId::new(variable.index());
        let mut own_tests = self.tests.clone();
        own_tests.retain(|&test| self.run.pattern.tests[test].variables == [id]);
        let admits_all = |&(own, ty): &(VariableId, Type)| {
            let restriction = &self.run.pattern.variables[id].restriction;
            own == id
                && is_compared_by_id(ty)
                && [Restriction::Any, Restriction::Exactly(ty)].contains(restriction)
        };
        if own_tests.is_empty() && self.node_types.iter().any(admits_all) {
            return Ok(Domain::default());
        }

        let positive = self
            .clauses
            .iter()
            .filter(|clause| clause.role == Role::Positive);
        let (smallest, column) = positive
            .filter_map(|clause| Some((&clause.relation, clause.column_of(variable)?)))
            .min_by_key(|(relation, _)| relation.len())
            .expect("a positive clause has each variable of a conjunction");
        let trie = smallest.trie(&[column])?;
        let mut domain = self.domain(trie.keys(), &Term::Variable(id), &own_tests)?;

        if domain.ids.len() < trie.keys().len() {
            let admitted = Relation::new(vec![std::mem::take(&mut domain.ids)]);
            self.clauses
                .push(Clause::new(&Arc::new(admitted), [variable]));
        }
        if !domain.is_undecided {
            self.tests.retain(|test| !own_tests.contains(test));
        }
        Ok(domain)
    }

    /// The candidates that `term` matches and that then pass the tests, found on all cores.
    fn domain(&self, candidates: &[u32], term: &Term, tests: &[TestId]) -> Result<Domain> {
        let chunks = candidates.par_chunks(FACTS_PER_TASK).map_init(
            || self.executor.for_another_thread(),
            |executor, chunk| {
                self.run.check_for_stop(executor.as_ref())?;
                domain_of_chunk(
                    &mut Search::new(self.run, executor.as_mut()),
                    chunk,
                    term,
                    tests,
                )
            },
        );
        let mut domain = Domain::default();
        for chunk in chunks.collect::<Result<Vec<Domain>>>()? {
            domain.ids.extend(chunk.ids);
            domain.is_undecided |= chunk.is_undecided;
            domain.has_computed_atoms |= chunk.has_computed_atoms;
        }
        Ok(domain)
    }

    /// Takes the tests that say only that variables differ, where ids can tell. Returns their pairs.
    fn push_down_inequalities(&mut self, compared_by_id: &[Variable]) -> Vec<[Variable; 2]> {
        let mut not_equal = Vec::new();
        self.tests.retain(|&test| {
            let Some(distinct) = &self.run.pattern.tests[test].distinct else {
                return true;
            };
            let variables: Vec<Variable> = distinct.iter().copied().map(join_variable).collect();
            let mut pairs = Vec::new();
            for (position, &later) in variables.iter().enumerate() {
                let earlier = &variables[..position];
                if earlier.contains(&later) || !compared_by_id.contains(&later) {
                    return true;
                }
                pairs.extend(
                    earlier
                        .iter()
                        .map(|&other| [other.min(later), other.max(later)]),
                );
            }
            not_equal.append(&mut pairs);
            false
        });
        not_equal.sort_unstable();
        not_equal.dedup();
        not_equal
    }

    /// Tells the planner which clauses are so small that a search from them may pay.
    fn mark_selective_clauses(&mut self) {
        let sizes = self.clauses.iter().map(|clause| clause.relation.len());
        let largest = sizes.max().unwrap_or(0);
        for clause in &mut self.clauses {
            clause.is_selective =
                clause.role == Role::Positive && clause.relation.len() <= largest / SEMI_JOIN_RATIO;
        }
    }
}

fn domain_of_chunk(
    search: &mut Search<'_, '_>,
    candidates: &[u32],
    term: &Term,
    tests: &[TestId],
) -> Result<Domain> {
    let mut domain = Domain::default();
    for atom in candidates.iter().filter_map(|&id| Atom::from_number(id)) {
        finish(search.match_term(term, &atom, &mut |search| {
            match search.passes_all(tests) {
                Ok(true) => {}
                Ok(false) => return Ok(()),
                Err(Halt::Enough | Halt::Failed(_)) => {
                    search.run.check_for_stop(search.executor)?;
                    domain.is_undecided = true;
                }
            }
            domain.ids.push(atom.id().number());
            domain.has_computed_atoms |= !is_compared_by_id(atom.atom_type());
            Ok(())
        }))?;
    }
    Ok(domain)
}
