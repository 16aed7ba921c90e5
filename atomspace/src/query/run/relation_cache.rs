//! An LRU cache of the tables of large clauses, which a session keeps from one query to the next.
//!
//! A clause's matches depend on its candidates alone, and atoms never change. So a table is still
//! right if the clause matches none of the links that were added or removed since. Each entry
//! subscribes to the change log to learn of those.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Run;
use super::table::Table;
use crate::limits::MAX_CACHED_CANDIDATES;
use crate::query::compile::Term;
use crate::query::ids::ClauseId;
use crate::store::scope::Restriction;
use crate::store::{Atom, Subscription};
use crate::tuning::MAX_CACHED_RELATIONS;
use crate::types::Type;

/// A clause in prefix order, without the names of its variables. Clauses with equal keys have the
/// same table.
#[derive(PartialEq)]
pub(super) struct RelationKey(Vec<KeyPart>);

#[derive(PartialEq)]
enum KeyPart {
    Constant(Atom),
    Variable {
        column: Option<usize>,
        restriction: Restriction,
    },
    Link {
        ty: Type,
        arity: usize,
    },
}

impl RelationKey {
    /// `None` unless the clause has only links, variables and constants, and matches only facts.
    pub fn of(run: &Run<'_>, clause: ClauseId) -> Option<Self> {
        let pattern = run.pattern;
        let clause = &pattern.clauses[clause];
        let mut terms = Vec::new();
        clause.term.walk(&mut |term| terms.push(term));

        let mut parts = Vec::with_capacity(terms.len());
        for term in terms {
            parts.push(match term {
                Term::Constant(constant) => KeyPart::Constant(run.constants[*constant].clone()),
                Term::Variable(variable) if !pattern.meta_variables.contains(variable) => {
                    KeyPart::Variable {
                        column: clause.variables.iter().position(|other| other == variable),
                        restriction: pattern.variables[*variable].restriction.clone(),
                    }
                }
                Term::Link(link) => KeyPart::Link {
                    ty: link.ty,
                    arity: link.members.len(),
                },
                _ => return None,
            });
        }
        Some(Self(parts))
    }
}

pub(super) struct CachedRelation {
    key: RelationKey,
    pub table: Arc<Table>,
    /// The changes to links of the clause's type. It is `None` once one made the table wrong.
    pub changes: Mutex<Option<Subscription>>,
}

#[derive(Default)]
pub(super) struct RelationCache {
    /// The most recently used is last.
    entries: Mutex<VecDeque<Arc<CachedRelation>>>,
}

impl RelationCache {
    /// The entry for a key. The caller must check whether its table is still right.
    pub fn get(&self, key: &RelationKey) -> Option<Arc<CachedRelation>> {
        let mut entries = self.entries.lock();
        let position = entries.iter().position(|entry| entry.key == *key)?;
        let entry = entries.remove(position)?;
        entries.push_back(Arc::clone(&entry));
        Some(entry)
    }

    /// `changes` must have been subscribed to before the table's candidates were read.
    pub fn insert(&self, key: RelationKey, table: Arc<Table>, changes: Subscription) {
        let mut evicted = Vec::new();
        let mut entries = self.entries.lock();
        if let Some(position) = entries.iter().position(|entry| entry.key == key) {
            evicted.extend(entries.remove(position));
        }
        entries.push_back(Arc::new(CachedRelation {
            key,
            table,
            changes: Mutex::new(Some(changes)),
        }));
        while is_over_budget(&entries) {
            evicted.extend(entries.pop_front());
        }

        // Dropping atoms can run foreign code, so that waits until the lock is free.
        drop(entries);
        drop(evicted);
    }
}

fn is_over_budget(entries: &VecDeque<Arc<CachedRelation>>) -> bool {
    let candidates: usize = entries.iter().map(|entry| entry.table.owners.len()).sum();
    entries.len() > MAX_CACHED_RELATIONS || candidates > MAX_CACHED_CANDIDATES
}
