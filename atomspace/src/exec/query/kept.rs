//! Tables of large relations, kept from one query to the next.
//!
//! A clause's matches depend on its candidates alone, and atoms never change. So a table is still
//! right if none of the links that were added or removed since matches.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Pattern;
use super::table::Table;
use super::term::Term;
use crate::limits::KEPT_CANDIDATES;
use crate::store::scope::Restriction;
use crate::store::{Atom, Subscription};
use crate::types::Type;

const MOST_TABLES: usize = 32;

/// A clause without the names of its variables. Equal outlines have the same matches.
#[derive(PartialEq)]
pub struct Outline(Vec<Part>);

#[derive(PartialEq)]
enum Part {
    Constant(Atom),
    Variable {
        column: Option<usize>,
        restriction: Restriction,
    },
    Link(Type, usize),
}

impl Outline {
    /// `None` unless the clause is made of links, variables and constants alone, and matches only facts.
    pub fn of(pattern: &Pattern, constants: &[Atom], clause: usize) -> Option<Self> {
        let (clause, mut parts) = (&pattern.clauses[clause], Vec::new());
        clause.term.walk(&mut |term| {
            parts.push(match term {
                Term::Constant(constant) => Some(Part::Constant(constants[*constant].clone())),
                Term::Variable(variable) if pattern.meta_variables.contains(variable) => None,
                Term::Variable(variable) => Some(Part::Variable {
                    column: clause.variables.iter().position(|other| other == variable),
                    restriction: pattern.variables[*variable].restriction.clone(),
                }),
                Term::Link(link) => Some(Part::Link(link.ty, link.members.len())),
                _ => None,
            });
        });
        parts.into_iter().collect::<Option<_>>().map(Self)
    }
}

pub struct KeptTable {
    pub table: Arc<Table>,
    /// The changes to links of the clause's type, until one makes the table wrong.
    pub changes: Mutex<Option<Subscription>>,
}

/// The most recently used is last.
#[derive(Default)]
pub struct KeptTables(Mutex<VecDeque<(Outline, Arc<KeptTable>)>>);

impl std::fmt::Debug for KeptTables {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("KeptTables").finish_non_exhaustive()
    }
}

impl KeptTables {
    /// The table that was made for this outline, whether or not it is still right.
    pub(super) fn get(&self, outline: &Outline) -> Option<Arc<KeptTable>> {
        let mut all = self.0.lock();
        let at = all.iter().position(|(other, _)| other == outline)?;
        let entry = all.remove(at)?;
        let table = entry.1.clone();
        all.push_back(entry);
        Some(table)
    }

    pub(super) fn keep(&self, outline: Outline, table: Arc<Table>, changes: Subscription) {
        // Dropping atoms can run foreign code, so that waits until the lock is free.
        let mut dropped = Vec::new();
        let mut all = self.0.lock();
        let earlier = all.iter().position(|(other, _)| *other == outline);
        dropped.extend(earlier.and_then(|at| all.remove(at)));
        all.push_back((
            outline,
            Arc::new(KeptTable {
                table,
                changes: Some(changes).into(),
            }),
        ));
        while all.len() > MOST_TABLES
            || all
                .iter()
                .map(|(_, kept)| kept.table.held.len())
                .sum::<usize>()
                > KEPT_CANDIDATES
        {
            dropped.extend(all.pop_front());
        }
    }
}
