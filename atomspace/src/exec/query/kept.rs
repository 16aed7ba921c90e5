//! Tables of large relations, kept from one query to the next.
//!
//! A clause's matches depend on its candidates alone, and atoms never change. So a table is still
//! right if its candidates still lead the incoming set that they came from, and none after them matches.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Pattern;
use super::table::Table;
use super::term::Term;
use crate::limits::KEPT_CANDIDATES;
use crate::store::Atom;
use crate::store::scope::Restriction;
use crate::types::Type;

const MOST_TABLES: usize = 32;

/// A clause without the names of its variables. Equal outlines have the same matches.
#[derive(PartialEq)]
pub struct Outline(Vec<Part>);

#[derive(PartialEq)]
enum Part {
    Constant(Atom),
    Variable { column: Option<usize>, restriction: Restriction, is_selected: bool },
    Link(Type, usize),
}

impl Outline {
    /// `None` unless the clause is made of links, variables and constants alone.
    pub fn of(pattern: &Pattern, constants: &[Atom], clause: usize) -> Option<Self> {
        let (clause, mut parts) = (&pattern.clauses[clause], Vec::new());
        clause.term.walk(&mut |term| {
            parts.push(match term {
                Term::Constant(constant) => Some(Part::Constant(constants[*constant].clone())),
                Term::Variable(variable) => Some(Part::Variable {
                    column: clause.variables.iter().position(|other| other == variable),
                    restriction: pattern.variables[*variable].restriction.clone(),
                    is_selected: *variable < pattern.columns,
                }),
                Term::Link(link) => Some(Part::Link(link.ty, link.members.len())),
                _ => None,
            });
        });
        parts.into_iter().collect::<Option<_>>().map(Self)
    }

    /// Whether a match could hold a variable, and so depend on which variables are the query's own.
    pub fn admits_variables(&self) -> bool {
        use crate::types::{GlobNode, UnquoteLink, VariableNode};
        self.0.iter().any(|part| {
            matches!(part, Part::Variable { restriction, .. }
                if [VariableNode, GlobNode, UnquoteLink].iter().any(|&ty| restriction.admits_type(ty)))
        })
    }
}

/// The most recently used is last.
#[derive(Default)]
pub struct KeptTables(Mutex<VecDeque<(Outline, Arc<Table>)>>);

impl std::fmt::Debug for KeptTables {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("KeptTables").finish_non_exhaustive()
    }
}

impl KeptTables {
    /// The table that was made for this outline, whether or not it is still right.
    pub(super) fn get(&self, outline: &Outline) -> Option<Arc<Table>> {
        let mut all = self.0.lock();
        let at = all.iter().position(|(other, _)| other == outline)?;
        let entry = all.remove(at)?;
        let table = entry.1.clone();
        all.push_back(entry);
        Some(table)
    }

    pub(super) fn keep(&self, outline: Outline, table: Arc<Table>) {
        // Dropping atoms can run foreign code, so that waits until the lock is free.
        let mut dropped = Vec::new();
        let mut all = self.0.lock();
        let earlier = all.iter().position(|(other, _)| *other == outline);
        dropped.extend(earlier.and_then(|at| all.remove(at)));
        all.push_back((outline, table));
        while all.len() > MOST_TABLES
            || all.iter().map(|(_, table)| table.held.len()).sum::<usize>() > KEPT_CANDIDATES
        {
            dropped.extend(all.pop_front());
        }
    }
}
