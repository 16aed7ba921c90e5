//! Reading and changing the values on an atom, and choosing the frame that takes a change.
//!
//! `columns` stores them.

use super::arena::Flag;
use super::transaction::{Undo, log_undo};
use super::{Atom, AtomSpace, columns};
use crate::error::{Error, Result};
use crate::limits::MAX_COUNTER_LEN;
use crate::types;
use crate::value::{Value, Vector, plain_vector};

/// The name of the key under which an atom says that it is a key, as in OpenCog.
const KEY_FLAG: &str = "*-IsKeyFlag-*";

impl Atom {
    /// The value under `key`. Keys are compared by content, so any space's copy of one will do.
    #[inline]
    pub fn value(&self, key: &Self) -> Option<Value> {
        if !self.handle.has(Flag::HasValues) {
            return None;
        }
        columns::get(self, key)
    }

    /// What `look` makes of a short FloatValue, which is not copied. `look` runs under a lock.
    #[inline]
    pub(crate) fn peek_floats<T>(
        &self,
        key: &Self,
        look: impl FnOnce(&[f64]) -> Option<T>,
    ) -> Option<T> {
        columns::peek(self, key, look)
    }

    /// Like `value`, but `None` for numbers that lie in a column, which are then not copied.
    #[inline]
    pub(crate) fn boxed_value(&self, key: &Self) -> Option<Value> {
        columns::get_boxed(self, key)
    }

    /// Like `value`, but gives the same vector every time, so that a device can keep its copy.
    pub(crate) fn shared_value(&self, key: &Self) -> Option<Value> {
        columns::get_shared(self, key)
    }

    /// Like `values`, but quicker: each key is whichever copy of it the store has at hand.
    #[inline]
    pub(crate) fn entries(&self) -> Vec<(Self, Value)> {
        if !self.handle.has(Flag::HasValues) {
            return Vec::new();
        }
        columns::entries(self)
    }

    /// Every key with its value. A key that the atom's space does not see belongs to no space.
    pub fn values(&self) -> impl Iterator<Item = (Self, Value)> + use<> {
        let home = self.space();
        self.entries().into_iter().map(move |(key, value)| {
            let key = match home.as_ref().and_then(|home| home.find(&key)) {
                Some(seen) => seen,
                None => key.copy_with_members(key.members()).unwrap_or(key),
            };
            (key, value)
        })
    }

    /// The value under `key`, which becomes `value` if there is none. It changes this very copy.
    pub(crate) fn value_or_attach(&self, key: &Self, value: Value) -> Result<Value> {
        if columns::set_if(self, key, &value, |present| present.is_none())? {
            return Ok(value);
        }
        Ok(self.value(key).unwrap_or(value))
    }

    /// Whether a script has used this atom as a key.
    pub(crate) fn is_marked_key(&self) -> bool {
        self.handle.has(Flag::Pinned)
    }

    /// Whether this is the key under which `mark_as_key` puts its flag.
    pub(crate) fn is_key_flag(&self) -> bool {
        self.atom_type() == types::PredicateNode && self.name() == KEY_FLAG
    }

    /// Records that a script has used this atom as a key. As in OpenCog, it gets a flag value, and
    /// can no longer be extracted.
    #[inline]
    pub(crate) fn mark_as_key(&self) -> Result<()> {
        if self.is_marked_key() {
            return Ok(());
        }
        let Some(home) = self.space().filter(|home| !home.is_read_only()) else {
            return Ok(());
        };

        let flag = home.key_flag()?;
        if !flag.same_content(self) {
            columns::set(self, &flag, true.into())?;
        }
        log_undo(|| Undo::Pinned(self.clone()));
        self.handle.set(Flag::Pinned);
        Ok(())
    }
}

/// Each change returns the atom that took it. That is `atom` itself if it lives in this space. The
/// atom of a parent or of an unrelated space is first copied here, with its values.
impl AtomSpace {
    /// Stores a value under `key`, replacing what was there.
    pub fn set_value(&self, atom: &Atom, key: &Atom, value: impl Into<Value>) -> Result<Atom> {
        let atom = self.writable_copy(atom)?;
        columns::set(&atom, key, value.into())?;
        Ok(atom)
    }

    /// Removes the value under `key`, if there is one.
    pub fn remove_value(&self, atom: &Atom, key: &Atom) -> Result<Atom> {
        let atom = self.writable_copy(atom)?;
        columns::remove(&atom, key)?;
        self.trim_log();
        Ok(atom)
    }

    /// Adds `amounts` to the FloatValue under `key` in one atomic step, from position `start` on.
    /// A missing or shorter vector is padded with zeros. Any other value is an error.
    pub fn increment(
        &self,
        atom: &Atom,
        key: &Atom,
        start: usize,
        amounts: &[f64],
    ) -> Result<Atom> {
        if start > MAX_COUNTER_LEN {
            return Err(Error::Limit {
                what: "positions in a counter",
                limit: MAX_COUNTER_LEN,
            });
        }
        let atom = self.writable_copy(atom)?;
        columns::increment(&atom, key, start, amounts, |_| ())?;
        Ok(atom)
    }

    /// Like `increment` from position 0, and also returns the totals as that step left them.
    pub(crate) fn increment_totals(
        &self,
        atom: &Atom,
        key: &Atom,
        amounts: &[f64],
    ) -> Result<(Atom, Vector<f64>)> {
        let atom = self.writable_copy(atom)?;
        let totals = columns::increment(&atom, key, 0, amounts, |totals| totals.into())?;
        Ok((atom, totals))
    }

    /// Like `increment` from position 0, for a vector of numbers of any type, which becomes a plain one.
    /// Any other value is left alone.
    pub(crate) fn increment_any(&self, atom: &Atom, key: &Atom, amounts: &[f64]) -> Result<Atom> {
        let (atom, _) = self.update(atom, key, |value| {
            let Some(plain) = value.and_then(plain_vector) else {
                return Ok(value.cloned().unwrap_or(Value::Void));
            };
            let mut totals = plain.to_floats()?.to_vec();
            totals.resize(totals.len().max(amounts.len()), 0.0);
            for (total, amount) in totals.iter_mut().zip(amounts) {
                *total += amount;
            }
            Ok(match plain {
                Value::Float32(_) => {
                    Value::Float32(totals.iter().map(|&total| total as f32).collect())
                }
                _ => totals.into(),
            })
        })?;
        Ok(atom)
    }

    /// Replaces the value under `key` by what `change` makes of it, and returns the new value too.
    ///
    /// This is a compare-and-swap loop: `change` runs under no lock, and again if another thread
    /// came between.
    pub(crate) fn update(
        &self,
        atom: &Atom,
        key: &Atom,
        mut change: impl FnMut(Option<&Value>) -> Result<Value>,
    ) -> Result<(Atom, Value)> {
        let atom = self.writable_copy(atom)?;
        loop {
            let old = atom.value(key);
            let new = change(old.as_ref())?;
            let is_unchanged = |present: Option<&Value>| match (present, &old) {
                (Some(present), Some(old)) => present.is_identical(old),
                (None, None) => true,
                _ => false,
            };
            if columns::set_if(&atom, key, &new, is_unchanged)? {
                return Ok((atom, new));
            }
        }
    }

    /// The copy of `atom` that takes this space's changes. It is made if there is none.
    #[inline]
    pub(crate) fn writable_copy(&self, atom: &Atom) -> Result<Atom> {
        self.ensure_writable()?;
        atom.ensure_fresh()?;
        if self.contains_directly(atom) || atom.is_space() {
            return Ok(atom.clone());
        }

        // Frames that are not copy-on-write pass the change down, as far as the atom's home.
        let seen = self.add(atom)?;
        let mut space = self;
        while !space.is_home_of(&seen) {
            match space.parent_to_write(&seen) {
                Some(parent) => space = parent,
                None => return space.copy_here(&seen),
            }
        }
        Ok(seen)
    }

    /// The key of `mark_as_key`'s flag. It belongs to no space if this one refuses it.
    pub(crate) fn key_flag(&self) -> Result<Atom> {
        self.node(types::PredicateNode, KEY_FLAG)
            .or_else(|_| Atom::node(types::PredicateNode, KEY_FLAG))
    }
}
