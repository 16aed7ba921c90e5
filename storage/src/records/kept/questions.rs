//! Decides which of the new atoms a commit leaves out, so that asking leaves no trace.

use atomspace::internal::AtomExt;
use atomspace::{Atom, types};

use super::containers::each_part;
use super::ledger::Ledger;
use crate::messages::MESSAGES;

/// What is known about a run besides its changes.
pub struct Purposes<'a> {
    /// Atoms that were stored on purpose.
    pub wanted: &'a [Atom],
    /// Whether an atom's value under a key only caches an answer.
    pub is_answer: &'a dyn Fn(&Atom, &Atom) -> bool,
    /// Whether the database has values under this key.
    pub is_stored_key: &'a dyn Fn(&Atom) -> bool,
    pub is_read_only: bool,
}

/// Whether using storage adds this atom by itself.
fn is_plumbing(atom: &Atom, purposes: &Purposes<'_>) -> bool {
    if atom.atom_type() != types::PredicateNode {
        return atom.is_a(types::ObjectNode);
    }
    atom.is_key_flag() || MESSAGES.contains(&atom.name()) || (purposes.is_stored_key)(atom)
}

/// Whether an atom says nothing by itself, if a question holds it.
fn belongs_to_question(part: &Atom) -> bool {
    if part.is_question() {
        return true;
    }
    // A rule or a number may have been added for its own sake.
    let may_be_stated =
        part.is_a(types::NumberNode) || (part.is_a(types::ScopeLink) && part.is_closed());
    if part.is_syntax() && !may_be_stated {
        return true;
    }
    part.is_implicit() && (part.is_syntax() || is_node_or_list(part))
}

fn is_node_or_list(atom: &Atom) -> bool {
    atom.is_a(types::Node) || [types::ListLink, types::SetLink].contains(&atom.atom_type())
}

impl Ledger {
    /// Moves new atoms to `withheld` and `incidental`, and those that something needs back to the frames.
    pub fn set_questions_aside(&mut self, purposes: &Purposes<'_>) {
        for frame in &mut self.frames {
            frame
                .changes
                .removed
                .retain(|atom| !self.withheld.remove(atom) && !self.incidental.remove(atom));
            frame.changes.added.retain(|atom| !atom.is_stale());
            frame.changes.values.retain(|(atom, key)| {
                if key.is_key_flag() && !atom.is_stale() {
                    self.incidental.insert(atom.clone());
                }
                // A query keeps its last results under itself and its parts.
                let is_last_results = || {
                    atom.is_a(types::SatisfyingLink)
                        && atom.value(key).is_some_and(|value| value.is_last_results())
                };
                !(atom.is_stale()
                    || key.is_key_flag()
                    || (purposes.is_answer)(atom, key)
                    || is_last_results())
            });
        }
        self.withhold_questions(purposes);
        for frame in &mut self.frames {
            // Such as a key that was asked for, and that no atom has.
            let is_looked_up = |atom: &Atom| {
                atom.is_implicit()
                    && is_node_or_list(atom)
                    && !self.withheld.contains(atom)
                    && frame.space.incoming_count(atom, None) == 0
            };
            let looked_up = Vec::from_iter(
                frame
                    .changes
                    .added
                    .iter()
                    .filter(|atom| is_looked_up(atom))
                    .cloned(),
            );
            self.looked_up.extend(looked_up.iter().cloned());
            self.incidental.extend(looked_up);
            frame.changes.added.retain(|atom| {
                if atom.is_a(types::VariableNode) {
                    self.withheld.insert(atom.clone());
                } else if is_plumbing(atom, purposes) {
                    self.incidental.insert(atom.clone());
                }
                !self.withheld.contains(atom) && !self.incidental.contains(atom)
            });
        }
        let mut needed = purposes.wanted.to_vec();
        let promotion_count = atomspace::internal::promotion_count();
        if std::mem::replace(&mut self.promotion_count, promotion_count) != promotion_count {
            needed.extend(
                self.withheld
                    .iter()
                    .filter(|atom| !belongs_to_question(atom))
                    .cloned(),
            );
            needed.extend(
                self.looked_up
                    .iter()
                    .filter(|atom| !atom.is_implicit())
                    .cloned(),
            );
        }
        if !self.withheld.is_empty() || !self.incidental.is_empty() {
            self.find_needed(&mut needed);
        }
        self.release(needed);
        if !purposes.is_read_only && (self.has_written || self.has_changes()) {
            self.release(self.incidental.iter().cloned().collect());
        }
    }

    fn withhold_questions(&mut self, purposes: &Purposes<'_>) {
        let added = || self.frames.iter().flat_map(|frame| &frame.changes.added);
        let mut waiting: Vec<&Atom> = added().filter(|atom| atom.is_question()).collect();
        if waiting.is_empty() {
            return;
        }
        let mut unmet: foldhash::HashSet<&Atom> = added().collect();
        while let Some(part) = waiting.pop() {
            if !unmet.remove(part) || part.to_space().is_some() {
                continue;
            }
            if belongs_to_question(part) {
                self.withheld.insert(part.clone());
            } else if purposes.is_read_only && is_node_or_list(part) {
                self.incidental.insert(part.clone());
            } else {
                continue;
            }
            waiting.extend(part.members());
        }
    }

    /// Adds the atoms that were set aside, and that a change which is written refers to.
    fn find_needed(&self, needed: &mut Vec<Atom>) {
        let is_aside =
            |atom: &&Atom| self.withheld.contains(*atom) || self.incidental.contains(*atom);
        let mut in_values = Vec::new();
        for frame in &self.frames {
            let links = frame.changes.added.iter().chain(&frame.changes.hidden);
            needed.extend(links.flat_map(Atom::members).filter(is_aside).cloned());
            for (atom, key) in &frame.changes.values {
                needed.extend([atom].into_iter().filter(is_aside).cloned());
                if let Some(value) = atom.boxed_value(key) {
                    each_part(&value, |part| in_values.extend(part.as_atom().cloned()));
                }
            }
        }
        needed.extend(in_values.iter().filter(is_aside).cloned());
    }

    /// Has these atoms written after all, with their members.
    fn release(&mut self, mut needed: Vec<Atom>) {
        if needed.is_empty() {
            return;
        }
        let positions: foldhash::HashMap<_, _> = self
            .frames
            .iter()
            .map(|frame| frame.space.clone())
            .zip(0_usize..)
            .collect();
        while let Some(atom) = needed.pop() {
            self.looked_up.remove(&atom);
            let was_withheld = self.withheld.remove(&atom);
            if !self.incidental.remove(&atom) && !was_withheld {
                continue;
            }
            needed.extend_from_slice(atom.members());
            if let Some(&home) = atom.space().and_then(|home| positions.get(&home)) {
                self.frames[home].whole.push(atom);
            }
        }
    }
}
