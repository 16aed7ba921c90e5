//! The back end of `CogStorageNode`: a client of the `sexpr` protocol.

mod fetch;
mod wire;

use atomspace::internal::text::{Writer, items};
use atomspace::internal::{AtomExt, SpaceExt};
use atomspace::{Atom, AtomSpace, Context, Error, Result, Value};
use parking_lot::Mutex;

#[cfg(feature = "server")]
pub use self::wire::TOKEN;
use self::wire::Wire;
use super::address::Address;
use super::backend::{Backend, Deletion, Question, Read, Write, failure};
use super::frames::{Catalog, dropped_keys, lineage, stored_name};

pub struct Client {
    place: String,
    connection: Mutex<Connection>,
}

struct Connection {
    wire: Wire,
    /// The server's frames, as last heard of.
    catalog: Catalog,
}

/// The last argument of a command that is meant for one frame. For the base it is empty.
fn frame_argument(frame: &str) -> String {
    let mut text = Writer::one_line(usize::MAX, crate::recipe::recipe);
    if !frame.is_empty() {
        text.push(" (AtomSpace").quoted(frame);
        text.push(")");
    }
    text.out
}

/// Writes `(name atom… rest)`.
fn command(text: &mut Writer, name: &str, atoms: &[&Atom], rest: &str) -> Result<()> {
    text.push("(").push(name);
    atoms
        .iter()
        .try_for_each(|atom| text.push(" ").atom(atom))?;
    text.push(rest).push(")");
    Ok(())
}

fn misread(reply: &str) -> Error {
    Error::foreign(format!(
        "the server's reply makes no sense: {}",
        reply.chars().take(80).collect::<String>()
    ))
}

impl Client {
    pub fn connect(address: Address) -> Result<Self> {
        let wire = Wire::connect(&address).map_err(|error| failure(&address.shown, error))?;
        Ok(Self {
            place: address.shown,
            connection: Connection {
                wire,
                catalog: Catalog::default(),
            }
            .into(),
        })
    }

    fn with<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        work(&mut self.connection.lock()).map_err(|error| match error {
            Error::Foreign(cause) => failure(&self.place, cause),
            other => other,
        })
    }
}

impl Connection {
    fn ask(&mut self, name: &str, atoms: &[&Atom], rest: &str) -> Result<String> {
        self.wire.ask(|text| command(text, name, atoms, rest))
    }

    fn read_catalog(&mut self) -> Result<()> {
        let reply = self.ask("cog-frames", &[], "")?;
        let name = |quoted: &&str| {
            Some(
                atomspace::text::read_atom(&format!("(Node {quoted})"))
                    .ok()?
                    .name()
                    .to_owned(),
            )
        };
        let entry = |entry| {
            let mut names = items(entry)?
                .iter()
                .map(name)
                .collect::<Option<Vec<_>>>()?
                .into_iter();
            Some((names.next()?, names.collect()))
        };
        let entries = items(&reply).and_then(|entries| entries.into_iter().map(entry).collect());
        self.catalog = Catalog(entries.ok_or_else(|| misread(&reply))?);
        Ok(())
    }

    fn enrol(&mut self, top: &AtomSpace) -> Result<()> {
        self.read_catalog()?;
        for frame in self.catalog.enrol(top)? {
            let parents = &self.catalog.0[&frame];
            self.wire.tell(|text| {
                text.push("(cog-frame!");
                [&frame]
                    .into_iter()
                    .chain(parents)
                    .for_each(|name| text.quoted(name));
                Ok(_ = text.push(")"))
            })?;
        }
        self.wire.confirm()
    }

    fn frame_for(&mut self, space: Option<&AtomSpace>) -> Result<String> {
        let Some(space) = space else {
            return Ok(String::new());
        };
        let frame = match self.catalog.frame_of(space) {
            Some(frame) => frame,
            None => self.enrol(space).map(|()| stored_name(space))?,
        };
        Ok(frame_argument(&frame))
    }

    fn store(&mut self, atom: &Atom, values: &[(Atom, Value)], frame: &str) -> Result<()> {
        for key in if frame.is_empty() {
            Vec::new()
        } else {
            dropped_keys(atom)
        } {
            self.wire.tell(|text| {
                command(
                    text,
                    "cog-set-value!",
                    &[atom, &key],
                    &format!(" #f{frame}"),
                )
            })?;
        }
        self.wire.tell(|text| {
            text.push("(cog-set-values! ").atom(atom)?;
            text.push(" (alist ").pairs(values, ["(cons ", " ", ")"])?;
            Ok(_ = text.push(")").push(frame).push(")"))
        })
    }

    /// Stores the members, and the atoms in values, that live in lower frames. The server would
    /// otherwise make them in the atom's own.
    fn store_lower_atoms(&mut self, atom: &Atom) -> Result<()> {
        let (home, mut atoms, mut lists) = (
            atom.space(),
            foldhash::HashSet::default(),
            foldhash::HashSet::default(),
        );
        let mut waiting = Vec::from_iter(
            atom.entries()
                .into_iter()
                .map(|it| it.1)
                .chain([atom.into()]),
        );
        while let Some(value) = waiting.pop() {
            match value {
                Value::Atom(atom) if atom.to_space().is_none() && atoms.insert(atom.clone()) => {
                    match atom.space() {
                        lower if lower == home || lower.is_none() => {
                            waiting.extend(atom.members().iter().map(Value::from))
                        }
                        lower => self
                            .frame_for(lower.as_ref())
                            .and_then(|lower| self.store(&atom, &[], &lower))?,
                    }
                }
                Value::Link(members) | Value::Section(members)
                    if lists.insert(members.as_ptr().addr()) =>
                {
                    waiting.extend(members.iter().cloned());
                }
                Value::Foreign(foreign)
                    if lists.insert(std::sync::Arc::as_ptr(&foreign).addr()) =>
                {
                    waiting.extend(foreign.recipe().unwrap_or_default());
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn write(&mut self, write: Write<'_>) -> Result<()> {
        let (atom, home) = (write.atom(), write.atom().space());
        let frame = self.frame_for(home.as_ref())?;
        if !frame.is_empty() {
            self.store_lower_atoms(atom)?;
        }
        let (name, key, value) = match write {
            Write::Atom(_) => return self.store(atom, &atom.entries(), &frame),
            Write::Value(_, key) => ("(cog-set-value! ", key, atom.value(key)),
            Write::Add(_, key, amounts) => ("(cog-update-value! ", key, Some(amounts.into())),
        };
        self.wire.tell(|text| {
            text.push(name).atom(atom)?;
            text.push(" ").atom(key)?;
            match &value {
                Some(value) => text.push(" ").value(value)?,
                None => _ = text.push(" #f"),
            }
            Ok(_ = text.push(&frame).push(")"))
        })
    }
}

impl Backend for Client {
    fn read(&self, context: &mut Context, read: Read<'_>) -> Result<()> {
        self.with(|connection| connection.fetch(context, read))
    }

    fn write(&self, write: Write<'_>) -> Result<()> {
        self.with(|connection| connection.write(write))
    }

    fn delete(&self, space: &AtomSpace, atom: &Atom, is_recursive: bool) -> Result<Deletion> {
        self.with(|connection| {
            let frame = connection.frame_for(Some(space))?;
            let reply = connection.ask(
                if is_recursive {
                    "cog-extract-recursive!"
                } else {
                    "cog-extract!"
                },
                &[atom],
                &frame,
            )?;
            Ok(if reply == "#t" {
                Deletion::Done
            } else {
                Deletion::Held
            })
        })
    }

    fn store_space(&self, top: &AtomSpace) -> Result<()> {
        self.with(|connection| {
            if !top.parents().is_empty() {
                connection.enrol(top)?;
            }
            for space in lineage(top) {
                let (frame, (own, mut hidden)) =
                    (connection.frame_for(Some(&space))?, space.own_and_hidden());
                hidden.retain(|_| !space.parents().is_empty());
                connection.wire.ask_each(&hidden, |text, atom| {
                    command(text, "cog-extract-recursive!", &[atom], &frame)
                })?;
                for atom in &own {
                    let values = atom.entries();
                    if !values.is_empty()
                        || !frame.is_empty()
                        || atom.to_space().is_some()
                        || space.incoming_count(atom, None) == 0
                    {
                        connection.store(atom, &values, &frame)?;
                    }
                }
            }
            connection.wire.confirm()
        })
    }

    fn erase(&self) -> Result<()> {
        self.with(|connection| {
            connection
                .ask("cog-atomspace-clear", &[], "")
                .map(|_| connection.catalog.0.clear())
        })
    }

    fn store_frames(&self, top: &AtomSpace) -> Result<()> {
        self.with(|connection| connection.enrol(top))
    }

    fn load_frames(&self, current: &AtomSpace) -> Result<Vec<AtomSpace>> {
        self.with(|connection| {
            connection
                .read_catalog()
                .and_then(|()| connection.catalog.tops(current))
        })
    }

    fn delete_frame(&self, space: &AtomSpace) -> Result<()> {
        self.with(|connection| {
            connection.read_catalog()?;
            let frame = connection
                .catalog
                .frame_of(space)
                .unwrap_or_else(|| stored_name(space));
            connection.ask("cog-delete-frame!", &[], &frame_argument(&frame))?;
            connection.read_catalog()
        })
    }

    fn prepare(&self, context: &mut Context, question: &Question<'_>) -> Result<Option<Value>> {
        self.with(|connection| connection.answer(context, question).map(Some))
    }

    fn control_proxy(&self, name: &str, proxy: Option<&Atom>) -> Result<()> {
        self.with(|connection| {
            let (mut nodes, mut met) =
                (Vec::from_iter(proxy.cloned()), foldhash::HashSet::default());
            while let Some(node) = nodes.pop() {
                if met.insert(node.clone()) {
                    nodes.extend(super::node::Node::of(&node)?.parts()?);
                    connection.store(&node, &node.entries(), "")?;
                }
            }
            match &*connection.ask(name, proxy.as_slice(), "")? {
                "#t" => Ok(()),
                _ => Err(Error::foreign(format!("the server refused {name}"))),
            }
        })
    }

    fn barrier(&self) -> Result<()> {
        self.with(|connection| {
            connection
                .wire
                .tell(|text| command(text, "cog-barrier", &[], " 1 \"atomese\""))?;
            connection.wire.confirm()
        })
    }

    fn is_connected(&self) -> bool {
        self.connection.lock().wire.fault.is_none()
    }

    fn describe(&self) -> Result<String> {
        self.with(|connection| {
            Ok(format!(
                "a server of version {}",
                connection.ask("cog-version", &[], "")?
            ))
        })
    }
}
