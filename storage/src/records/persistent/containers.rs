//! Watches the values that change in place, such as queues and device vectors. The change log does
//! not hear of such changes. Instead each commit compares every container's revision with the one
//! that it had when it was saved.

use std::sync::Arc;

use atomspace::{Atom, ForeignValue, Value};

/// The parts of a value that can change, each with its revision when the value was saved.
type Revisions = Vec<(Arc<dyn ForeignValue>, u64)>;

#[derive(Default)]
pub struct Containers {
    /// Each atom's keys that have containers.
    watched: foldhash::HashMap<Atom, Vec<(Atom, Revisions)>>,
}

/// Visits a value and everything inside it, each list and container once. Atoms are not entered.
pub fn each_part(value: &Value, mut visit: impl FnMut(&Value)) {
    let mut waiting = vec![value.clone()];
    let mut met = foldhash::HashSet::default();
    while let Some(value) = waiting.pop() {
        visit(&value);
        match &value {
            Value::Link(members) | Value::Section(members)
                if met.insert(members.as_ptr().addr()) =>
            {
                waiting.extend_from_slice(members);
            }
            Value::Foreign(foreign) if met.insert(Arc::as_ptr(foreign).addr()) => {
                waiting.extend(foreign.recipe().unwrap_or_default());
            }
            _ => {}
        }
    }
}

impl Containers {
    /// Notes a value that is as the database has it, or is about to be written.
    pub fn watch(&mut self, atom: &Atom, key: &Atom, value: Option<&Value>) {
        if let Some(cells) = self.watched.get_mut(atom) {
            cells.retain(|(watched, _)| !watched.same_content(key));
        }
        let Some(value @ (Value::Foreign(_) | Value::Link(_) | Value::Section(_))) = value else {
            return;
        };
        let mut revisions = Revisions::new();
        each_part(value, |part| {
            if let Value::Foreign(foreign) = part
                && let Some(revision) = foreign.revision()
            {
                revisions.push((foreign.clone(), revision));
            }
        });
        if !revisions.is_empty() {
            self.watched
                .entry(atom.clone())
                .or_default()
                .push((key.clone(), revisions));
        }
    }

    /// The atoms and keys whose values have changed. They are watched again once they are written.
    pub fn take_changed(&mut self) -> Vec<(Atom, Atom)> {
        let has_changed = |(_, revisions): &mut (Atom, Revisions)| {
            revisions
                .iter()
                .any(|(part, revision)| part.revision() != Some(*revision))
        };
        let mut changed = Vec::new();
        self.watched.retain(|atom, cells| {
            for (key, _) in cells.extract_if(.., has_changed) {
                changed.push((atom.clone(), key));
            }
            !cells.is_empty() && !atom.is_stale()
        });
        changed
    }
}
