//! Sends atoms, values and frames to a server.

use std::sync::Arc;

use atomspace::internal::{AtomExt, SpaceExt};
use atomspace::{Atom, AtomSpace, Result, Value, types};

use super::{Connection, command, frame_argument};
use crate::backend::Write;
use crate::frames::{dropped_keys, lineage, stored_name};

impl Connection {
    /// Has the server make the frames of a space and its ancestors.
    pub(super) fn register(&mut self, top: &AtomSpace) -> Result<()> {
        self.read_catalog()?;
        for frame in self.catalog.register(top)? {
            self.wire.send(|text| {
                text.push("(cog-frame!").quoted(&frame);
                for parent in &self.catalog.entries[&frame] {
                    text.quoted(parent);
                }
                text.push(")");
                Ok(())
            })?;
        }
        self.wire.confirm()
    }

    /// The argument that sends a command to a space's frame. The frame is made if it is new.
    pub(super) fn frame_for(&mut self, space: Option<&AtomSpace>) -> Result<String> {
        let Some(space) = space else {
            return Ok(String::new());
        };
        if let Some(frame) = self.catalog.frame_of(space) {
            return Ok(frame_argument(&frame));
        }
        self.register(space)?;
        Ok(frame_argument(&stored_name(space)))
    }

    pub(super) fn write(&mut self, write: Write<'_>) -> Result<()> {
        let atom = write.atom();
        let frame = self.frame_for(atom.space().as_ref())?;
        if !frame.is_empty() {
            self.store_lower_atoms(atom)?;
        }
        let (name, key, value) = match write {
            Write::Atom(_) => return self.store(atom, &atom.entries(), &frame),
            Write::Value(_, key) => ("cog-set-value!", key, atom.value(key)),
            Write::Add(_, key, amounts) => ("cog-update-value!", key, Some(amounts.into())),
        };
        self.send_value(name, atom, key, value.as_ref(), &frame)
    }

    /// Sends `(name atom key value frame)`. No value is `#f`.
    fn send_value(
        &mut self,
        name: &str,
        atom: &Atom,
        key: &Atom,
        value: Option<&Value>,
        frame: &str,
    ) -> Result<()> {
        self.wire.send(|text| {
            text.push("(").push(name).push(" ").atom(atom)?;
            text.push(" ").atom(key)?;
            if let Some(value) = value {
                text.push(" ").value(value)?;
            } else {
                text.push(" #f");
            }
            text.push(frame).push(")");
            Ok(())
        })
    }

    /// Sends an atom with these values.
    pub(super) fn store(
        &mut self,
        atom: &Atom,
        values: &[(Atom, Value)],
        frame: &str,
    ) -> Result<()> {
        if !frame.is_empty() {
            for key in dropped_keys(atom) {
                self.send_value("cog-set-value!", atom, &key, None, frame)?;
            }
        }
        self.wire.send(|text| {
            text.push("(cog-set-values! ").atom(atom)?;
            text.push(" (alist ").pairs(values, ["(cons ", " ", ")"])?;
            text.push(")").push(frame).push(")");
            Ok(())
        })
    }

    /// Stores an atom's members, and the atoms in its values, if they live in lower frames. The
    /// server would otherwise make them in the atom's own frame.
    fn store_lower_atoms(&mut self, atom: &Atom) -> Result<()> {
        let home = atom.space();
        let mut seen_atoms = foldhash::HashSet::default();
        let mut seen_lists = foldhash::HashSet::default();
        let mut stack: Vec<Value> = atom.entries().into_iter().map(|(_, value)| value).collect();
        stack.push(atom.into());
        while let Some(value) = stack.pop() {
            match value {
                Value::Atom(atom)
                    if atom.to_space().is_none() && seen_atoms.insert(atom.clone()) =>
                {
                    let own_home = atom.space();
                    if own_home.is_none() || own_home == home {
                        stack.extend(atom.members().iter().map(Value::from));
                    } else {
                        let frame = self.frame_for(own_home.as_ref())?;
                        self.store(&atom, &[], &frame)?;
                    }
                }
                Value::Link(members) | Value::Section(members)
                    if seen_lists.insert(members.as_ptr().addr()) =>
                {
                    stack.extend_from_slice(&members);
                }
                Value::Foreign(foreign) if seen_lists.insert(Arc::as_ptr(&foreign).addr()) => {
                    stack.extend(foreign.recipe().unwrap_or_default());
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Sends everything that a space and its ancestors have and hide, lowest frame first.
    pub(super) fn store_space(&mut self, top: &AtomSpace) -> Result<()> {
        if !top.parents().is_empty() {
            self.register(top)?;
        }
        for space in lineage(top) {
            let frame = self.frame_for(Some(&space))?;
            let (own, hidden) = space.own_and_hidden();
            if !space.parents().is_empty() {
                self.wire.request_each(&hidden, |text, atom| {
                    command(text, "cog-extract-recursive!", &[atom], &frame)
                })?;
            }
            for atom in &own {
                let values = atom.entries();
                // In the base, an atom without values arrives as a part of a link that contains it.
                let comes_with_link = values.is_empty()
                    && frame.is_empty()
                    && atom.to_space().is_none()
                    && space.incoming_count(atom, None) > 0;
                // OpenCog's server knows no storage node's type. Every client has such a node, which
                // is no data unless it has values or is in a link.
                let is_only_a_handle = values.is_empty()
                    && atom.is_a(types::StorageNode)
                    && space.incoming_count(atom, None) == 0;
                if !comes_with_link && !is_only_a_handle {
                    self.store(atom, &values, &frame)?;
                }
            }
        }
        self.wire.confirm()
    }
}
