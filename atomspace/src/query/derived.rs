//! Lets a pattern read the relations that rules derive.
//!
//! The join engine takes their rows as they are. The matcher needs atoms, so it searches a frame of its
//! own, in which the derived facts that the pattern can match are links.

use std::sync::Arc;

use super::Executor;
use super::compile::Term;
use super::run::Run;
use crate::error::Result;
use crate::select::Setting;
use crate::select::rules::{DerivedFacts, has_rules};
use crate::store::{Atom, AtomSpace};
use crate::types::{ConceptNode, EdgeLink, ListLink};

/// A part of a clause that is a fact of a derived relation.
pub(super) struct DerivedTerm {
    predicate: Atom,
    /// Its constant members, each after its column.
    given: Vec<(usize, Atom)>,
}

/// The facts of a derived relation that have the `given` atoms, and perhaps others.
pub(super) fn read(
    executor: &dyn Executor,
    predicate: &Atom,
    given: &[(usize, Atom)],
) -> Result<Arc<DerivedFacts>> {
    let setting = Setting {
        session: executor.session(),
        space: executor.space(),
        runtime: executor.runtime(),
        memory_limit: None,
    };
    DerivedFacts::read(&setting, predicate.name(), given).map(Arc::new)
}

impl Run<'_> {
    pub(super) fn derived_terms(&self) -> Vec<DerivedTerm> {
        let mut found = Vec::new();
        for clause in self.pattern.clauses.iter() {
            let mut visit = |term: &Term| found.extend(self.as_derived(term));
            match &clause.term {
                Term::Choice(terms) => terms.iter().for_each(visit),
                term => visit(term),
            }
        }
        found
    }

    fn as_derived(&self, term: &Term) -> Option<DerivedTerm> {
        let Term::Link(link) = term.unwrapped() else {
            return None;
        };
        let [Term::Constant(label), tuple] = &link.members[..] else {
            return None;
        };
        let predicate = &self.constants[*label];
        if link.ty != EdgeLink || !has_rules(&self.space, predicate) {
            return None;
        }

        let mut given = Vec::new();
        if let Term::Link(list) = tuple.unwrapped()
            && list.ty == ListLink
            && !list.has_glob
        {
            for (column, member) in list.members.iter().enumerate() {
                if let Term::Constant(constant) = member {
                    given.push((column, self.constants[*constant].clone()));
                }
            }
        }
        Some(DerivedTerm {
            predicate: predicate.clone(),
            given,
        })
    }
}

/// A frame over the executor's space with the facts that some terms can match.
pub(super) fn frame_with(executor: &dyn Executor, terms: &[DerivedTerm]) -> Result<AtomSpace> {
    let frame = executor.space().scratch()?;
    for (index, DerivedTerm { predicate, given }) in terms.iter().enumerate() {
        let has_all = |other: &DerivedTerm| other.predicate == *predicate && other.given.is_empty();
        if !terms[..index].iter().any(has_all) {
            let facts = read(executor, predicate, given)?;
            frame.add_rows(
                facts.to_links(&frame, |cell| Atom::node(ConceptNode, &cell.to_string()))?,
            )?;
        }
    }
    Ok(frame)
}
