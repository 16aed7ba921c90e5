//! Numbers the ids of a program densely, so that they can index a bit matrix.
//!
//! Columns that some variable joins are of one *kind*, which a union-find infers. Each kind has its
//! own numbers, so a column of a few labels stays small beside columns of many nodes.

use std::sync::Arc;

use rayon::prelude::*;

use super::Program;
use crate::error::Result;
use crate::limits::MAX_VARIABLES;
use crate::query::{Role, Variable};
use crate::relation::Relation;
use crate::trie::Trie;
use crate::tuning::SORT_CHUNK_LEN;

/// The ids of one kind, as the keys of a trie. An id's number is its rank.
pub(super) type Domain = Arc<Trie>;

/// A union-find over the variables of all rules, and then the columns of all derived relations.
struct Kinds {
    parents: Vec<usize>,
    /// The element of each relation's first column.
    first_columns: Vec<usize>,
}

/// A stored relation with some of its columns numbered, each by a kind.
struct Numbered {
    original: Arc<Relation>,
    kinds: Vec<Option<usize>>,
    relation: Arc<Relation>,
}

impl Kinds {
    fn of(program: &Program) -> Self {
        let mut len = program.rules.len() * MAX_VARIABLES;
        let mut first_columns = Vec::new();
        for seed in &program.seeds {
            first_columns.push(len);
            len += seed.columns().len();
        }
        let mut kinds = Self {
            parents: (0..len).collect(),
            first_columns,
        };
        for (index, rule) in program.rules.iter().enumerate() {
            for literal in rule.derived.iter().chain([&rule.head]) {
                for (column, &variable) in literal.variables.iter().enumerate() {
                    let kind = kinds.of_variable(index, variable);
                    kinds.parents[kind] = kinds.of_column(literal.relation, column);
                }
            }
            for &[left, right] in &rule.not_equal {
                let kind = kinds.of_variable(index, left);
                kinds.parents[kind] = kinds.of_variable(index, right);
            }
        }
        kinds
    }

    fn root(&self, mut element: usize) -> usize {
        while self.parents[element] != element {
            element = self.parents[element];
        }
        element
    }

    fn of_variable(&self, rule: usize, variable: Variable) -> usize {
        self.root(rule * MAX_VARIABLES + variable.index())
    }

    fn of_column(&self, relation: usize, column: usize) -> usize {
        self.root(self.first_columns[relation] + column)
    }
}

impl Program {
    /// Replaces each id by its number. Returns the domain of each column of each derived relation.
    pub(super) fn renumber(&mut self) -> Result<Vec<Vec<Domain>>> {
        let kinds = Kinds::of(self);
        let domains = self.domains(&kinds)?;

        let mut known: Vec<Numbered> = Vec::new();
        for (index, rule) in self.rules.iter_mut().enumerate() {
            for clause in &mut rule.stored {
                let kind_of = |own: &Option<Variable>| Some(kinds.of_variable(index, (*own)?));
                let own_kinds: Vec<Option<usize>> = clause.variables.iter().map(kind_of).collect();
                let is_same = |other: &Numbered| {
                    Arc::ptr_eq(&other.original, &clause.relation) && other.kinds == own_kinds
                };
                let position = known.iter().position(is_same).unwrap_or(known.len());
                if position == known.len() {
                    let own = own_kinds.iter().map(|kind| domains.get(kind.as_ref()?));
                    known.push(Numbered {
                        relation: numbered(&clause.relation, own),
                        original: Arc::clone(&clause.relation),
                        kinds: own_kinds,
                    });
                }
                clause.relation = Arc::clone(&known[position].relation);
                clause.variables.retain(|variable| variable.is_some());
            }
        }
        self.rules.retain_mut(|rule| rule.simplify());

        let mut by_relation = Vec::new();
        for (relation, seed) in self.seeds.iter_mut().enumerate() {
            let columns = 0..seed.columns().len();
            let own = columns.map(|column| domains[&kinds.of_column(relation, column)].clone());
            let own: Vec<Domain> = own.collect();
            *seed = numbered(seed, own.iter().map(Some));
            by_relation.push(own);
        }
        Ok(by_relation)
    }

    /// The ids that the seeds and the positive clauses have, by kind.
    fn domains(&self, kinds: &Kinds) -> Result<foldhash::HashMap<usize, Domain>> {
        let mut columns = foldhash::HashMap::<usize, Vec<&[u32]>>::default();
        for (relation, seed) in self.seeds.iter().enumerate() {
            for (column, ids) in seed.columns().iter().enumerate() {
                let kind = kinds.of_column(relation, column);
                columns.entry(kind).or_default().push(ids);
            }
        }
        for (index, rule) in self.rules.iter().enumerate() {
            for clause in &rule.stored {
                for (variable, ids) in clause.variables.iter().zip(clause.relation.columns()) {
                    let Some(variable) = *variable else { continue };
                    let own = columns
                        .entry(kinds.of_variable(index, variable))
                        .or_default();
                    let is_known = own.iter().any(|known| std::ptr::eq(*known, &ids[..]));
                    if clause.role == Role::Positive && !is_known {
                        own.push(ids);
                    }
                }
            }
        }

        let mut domains = foldhash::HashMap::default();
        for (kind, columns) in columns {
            domains.insert(kind, Relation::new(vec![columns.concat()]).trie(&[0])?);
        }
        Ok(domains)
    }
}

/// The columns that have a domain, as numbers. A row with an id outside its domain is left out.
fn numbered<'a>(
    relation: &Relation,
    domains: impl Iterator<Item = Option<&'a Domain>>,
) -> Arc<Relation> {
    const OUTSIDE: u32 = u32::MAX;
    let mut columns: Vec<Vec<u32>> = Vec::new();
    for (ids, domain) in relation.columns().iter().zip(domains) {
        if let Some(domain) = domain {
            let view = domain.view();
            let number = |&id: &u32| view.rank(id).map_or(OUTSIDE, |rank| rank as u32);
            columns.push(
                ids.par_iter()
                    .with_min_len(SORT_CHUNK_LEN)
                    .map(number)
                    .collect(),
            );
        }
    }
    let mut all = Relation::new(columns);
    if all
        .columns()
        .iter()
        .any(|numbers| numbers.contains(&OUTSIDE))
    {
        all = all.filter(|row| all.columns().iter().all(|numbers| numbers[row] != OUTSIDE));
    }
    Arc::new(all)
}
