//! Decides which new atoms a commit leaves out, so that asking a question leaves no trace in the
//! database.
//!
//! Running a query adds its pattern to the space, and using storage adds a few predicates. Such
//! atoms are *set aside*. One is *released*, and written after all, once a change that is written
//! refers to it, or once a script adds it for its own sake.

use atomspace::internal::{AtomExt, promotion_count};
use atomspace::{Atom, Value, types};

use super::containers::each_part;
use super::ledger::{Frame, Ledger};
use crate::message::Message;
use crate::records::AtomTable;

/// Why an atom is set aside. Where several reasons apply, the greatest counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// It is a query, or a part of one. It is written only if something needs it.
    Question,
    /// A run that only reads makes it too. It is written as soon as anything else is.
    Incidental,
    /// It was only looked up, like a key that no atom has. It is incidental until a script states
    /// it.
    LookedUp,
}

/// The atoms that are in memory, and left out of the database.
#[derive(Default)]
pub struct SetAside {
    reasons: foldhash::HashMap<Atom, Reason>,
    /// How many implicit atoms had become explicit, in all spaces, when these were last looked
    /// through.
    promotion_count: u64,
}

impl SetAside {
    pub fn add(&mut self, atom: &Atom, reason: Reason) {
        let known = self.reasons.entry(atom.clone()).or_insert(reason);
        *known = reason.max(*known);
    }

    fn contains(&self, atom: &Atom) -> bool {
        self.reasons.contains_key(atom)
    }

    /// Returns whether the atom was set aside.
    fn remove(&mut self, atom: &Atom) -> bool {
        self.reasons.remove(atom).is_some()
    }

    pub fn with_reason(&self, wanted: Reason) -> impl Iterator<Item = &Atom> {
        let matching = self
            .reasons
            .iter()
            .filter(move |(_, reason)| **reason == wanted);
        matching.map(|(atom, _)| atom)
    }

    /// The atoms that are written as soon as anything else is.
    pub fn incidental(&self) -> impl Iterator<Item = &Atom> {
        self.with_reason(Reason::Incidental)
            .chain(self.with_reason(Reason::LookedUp))
    }

    /// Adds to `needed` the atoms that a script has stated since they were set aside.
    fn find_stated(&mut self, needed: &mut Vec<Atom>) {
        let count = promotion_count();
        if std::mem::replace(&mut self.promotion_count, count) == count {
            return;
        }
        for (atom, reason) in &self.reasons {
            let is_stated = match reason {
                Reason::Question => !belongs_to_question(atom),
                Reason::LookedUp => !atom.is_implicit(),
                Reason::Incidental => false,
            };
            if is_stated {
                needed.push(atom.clone());
            }
        }
    }
}

/// The values that only cache the result of a query, and are not saved.
#[derive(Default)]
pub struct CachedAnswers {
    /// Each query's keys, with the answer that was put under each.
    by_query: foldhash::HashMap<Atom, Vec<(Atom, Value)>>,
}

impl CachedAnswers {
    pub fn add(&mut self, query: &Atom, key: &Atom, answer: &Value) {
        self.forget(query, key);
        let answers = self.by_query.entry(query.clone()).or_default();
        answers.push((key.clone(), answer.clone()));
    }

    /// Forgets the answer under one key. Returns whether the query has ever had answers.
    pub fn forget(&mut self, query: &Atom, key: &Atom) -> bool {
        let Some(answers) = self.by_query.get_mut(query) else {
            return false;
        };
        answers.retain(|(known, _)| !known.same_content(key));
        true
    }

    pub fn forget_stale(&mut self) {
        self.by_query.retain(|query, _| !query.is_stale());
    }

    /// Whether an atom's value under a key is a cached answer, and has not been replaced since.
    pub fn contains(&self, atom: &Atom, key: &Atom) -> bool {
        let mut answers = self.by_query.get(atom).into_iter().flatten();
        answers.any(|(known, answer)| {
            known.same_content(key) && atom.value(key).is_none_or(|value| value == *answer)
        })
    }
}

/// What is known about a run besides its changes.
pub struct Purposes<'a> {
    /// The atoms that were given to `store-atom` or `store-value`.
    pub stored_explicitly: Vec<Atom>,
    pub answers: &'a CachedAnswers,
    /// The keys that the database has values under.
    pub stored_keys: AtomTable,
    pub is_read_only: bool,
}

/// Whether using storage adds this atom by itself: a storage node, a message or a stored key.
fn is_plumbing(atom: &Atom, purposes: &Purposes<'_>) -> bool {
    if atom.atom_type() != types::PredicateNode {
        return atom.is_a(types::ObjectNode);
    }
    atom.is_key_flag()
        || Message::named(atom.name()).is_some()
        || purposes.stored_keys.position(atom).is_some()
}

/// Whether a part of a question states nothing by itself.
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

/// Whether a value is the last results that a query keeps under itself and its parts.
fn is_last_results(atom: &Atom, key: &Atom) -> bool {
    atom.is_a(types::SatisfyingLink) && atom.value(key).is_some_and(|value| value.is_last_results())
}

impl Frame {
    /// Drops the changes that are not saved: those of atoms that are gone, and values that are no
    /// data.
    fn drop_transient_changes(&mut self, set_aside: &mut SetAside, answers: &CachedAnswers) {
        // An atom that was never written need not be removed.
        self.changes.removed.retain(|atom| !set_aside.remove(atom));
        self.changes.added.retain(|atom| !atom.is_stale());
        self.changes.values.retain(|(atom, key)| {
            if atom.is_stale() {
                return false;
            }
            if key.is_key_flag() {
                set_aside.add(atom, Reason::Incidental);
                return false;
            }
            !answers.contains(atom, key) && !is_last_results(atom, key)
        });
    }

    /// Sets aside the new atoms that only reading has made, and drops all that are set aside from
    /// the changes.
    fn set_incidentals_aside(&mut self, set_aside: &mut SetAside, purposes: &Purposes<'_>) {
        self.changes.added.retain(|atom| {
            let is_looked_up = atom.is_implicit()
                && is_node_or_list(atom)
                && set_aside.reasons.get(atom) != Some(&Reason::Question)
                && self.space.incoming_count(atom, None) == 0;
            if is_looked_up {
                set_aside.add(atom, Reason::LookedUp);
            } else if atom.is_a(types::VariableNode) {
                set_aside.add(atom, Reason::Question);
            } else if is_plumbing(atom, purposes) {
                set_aside.add(atom, Reason::Incidental);
            }
            !set_aside.contains(atom)
        });
    }
}

impl Ledger {
    /// Takes questions out of the frames' changes, and releases the atoms that are needed after
    /// all.
    pub fn set_questions_aside(&mut self, purposes: &Purposes<'_>) {
        for frame in &mut self.frames {
            frame.drop_transient_changes(&mut self.set_aside, purposes.answers);
        }
        self.find_questions(purposes);
        for frame in &mut self.frames {
            frame.set_incidentals_aside(&mut self.set_aside, purposes);
        }

        let mut needed = purposes.stored_explicitly.clone();
        self.set_aside.find_stated(&mut needed);
        self.find_referenced(&mut needed);
        self.release(needed);
        if !purposes.is_read_only && (self.has_written || self.has_changes()) {
            self.release(self.set_aside.incidental().cloned().collect());
        }
    }

    /// Sets aside each new question, and those of its parts that are new too.
    fn find_questions(&mut self, purposes: &Purposes<'_>) {
        let added = self.frames.iter().flat_map(|frame| &frame.changes.added);
        let mut stack: Vec<&Atom> = added.clone().filter(|atom| atom.is_question()).collect();
        if stack.is_empty() {
            return;
        }
        let mut unvisited: foldhash::HashSet<&Atom> = added.collect();
        while let Some(part) = stack.pop() {
            if !unvisited.remove(part) || part.to_space().is_some() {
                continue;
            }
            if belongs_to_question(part) {
                self.set_aside.add(part, Reason::Question);
            } else if purposes.is_read_only && is_node_or_list(part) {
                self.set_aside.add(part, Reason::Incidental);
            } else {
                continue;
            }
            stack.extend(part.members());
        }
    }

    /// Adds to `needed` the atoms that are set aside, and that a change which is written refers to.
    fn find_referenced(&self, needed: &mut Vec<Atom>) {
        if self.set_aside.reasons.is_empty() {
            return;
        }
        let mut note = |atom: &Atom| {
            if self.set_aside.contains(atom) {
                needed.push(atom.clone());
            }
        };
        for frame in &self.frames {
            for link in frame.changes.added.iter().chain(&frame.changes.hidden) {
                link.members().iter().for_each(&mut note);
            }
            for (atom, key) in &frame.changes.values {
                note(atom);
                if let Some(value) = atom.boxed_value(key) {
                    each_part(&value, |part| {
                        if let Value::Atom(atom) = part {
                            note(atom);
                        }
                    });
                }
            }
        }
    }

    /// Has these atoms written after all, with their members.
    fn release(&mut self, mut needed: Vec<Atom>) {
        if needed.is_empty() {
            return;
        }
        let spaces = self.frames.iter().map(|frame| frame.space.clone());
        let positions: foldhash::HashMap<_, _> = spaces.zip(0_usize..).collect();
        while let Some(atom) = needed.pop() {
            if !self.set_aside.remove(&atom) {
                continue;
            }
            needed.extend_from_slice(atom.members());
            if let Some(&home) = atom.space().and_then(|home| positions.get(&home)) {
                self.frames[home].released.push(atom);
            }
        }
    }
}
