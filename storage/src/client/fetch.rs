//! Loads atoms and values from a server into a space.
//!
//! The server lists what each frame sees, and not what it has or hides. So frames are loaded from
//! the lowest up, and each is compared with its parents.

use atomspace::internal::AtomExt;
use atomspace::internal::text::{Writer, items};
use atomspace::text::{load_text, read_atom, read_value};
use atomspace::{Atom, AtomSpace, Context, Error, Result, Value, types};

use super::{Connection, bad_reply, command, frame_argument};
use crate::backend::{QueryRequest, Read, in_space};
use crate::frames::lineage;
use crate::protocol::DOTTED_PAIR;
use crate::recipe::recipe;
use crate::tuning::FETCH_CHUNK_ATOMS;

/// A frame of the server's, and the space that it is here.
struct Frame {
    /// What sends a command to it.
    argument: String,
    space: AtomSpace,
}

impl Connection {
    /// Reads a value into the context's space. If that fails, it learns the server's types and
    /// tries again.
    fn parse(&mut self, context: &mut Context, text: &str) -> Result<Value> {
        if let Ok(value) = read_value(context, text) {
            return Ok(value);
        }
        self.learn_types(context.space())?;
        read_value(context, text).map_err(Error::foreign)
    }

    /// Declares the server's types in this process.
    pub(super) fn learn_types(&mut self, space: &AtomSpace) -> Result<()> {
        let reply = self.request("cog-declared-types", &[], "")?;
        for declaration in items(&reply).ok_or_else(|| bad_reply(&reply))? {
            // A type that clashes with one of ours matters only if a reply has it.
            let _ = load_text(space, "reply", declaration.as_bytes());
        }
        Ok(())
    }

    fn parse_atom(&mut self, context: &mut Context, text: &str) -> Result<Atom> {
        match self.parse(context, text)? {
            Value::Atom(atom) => Ok(atom),
            _ => Err(bad_reply(text)),
        }
    }

    /// Reads a key, which is added to no space. `scratch` keeps the space that one with a new type
    /// is read into.
    fn parse_key(
        &mut self,
        context: &mut Context,
        text: &str,
        scratch: &mut Option<AtomSpace>,
    ) -> Result<Atom> {
        match read_atom(text) {
            Ok(key) => Ok(key),
            Err(_) if text.contains("(AtomSpace ") => self.parse_atom(context, text),
            Err(_) => {
                let scratch = scratch.get_or_insert_with(AtomSpace::new);
                in_space(context, scratch, |context| self.parse_atom(context, text))
            }
        }
    }

    /// The server's frames that a space sees, lowest first.
    fn frames(&mut self, space: &AtomSpace) -> Result<Vec<Frame>> {
        if self.catalog.frame_of(space).is_none() {
            self.read_catalog()?;
        }
        let mut frames = Vec::new();
        for space in lineage(space) {
            if let Some(name) = self.catalog.frame_of(&space) {
                frames.push(Frame {
                    argument: frame_argument(&name),
                    space,
                });
            }
        }
        Ok(frames)
    }

    /// The argument for the topmost of those frames.
    pub(super) fn top_frame(&mut self, space: &AtomSpace) -> Result<String> {
        let top = self.frames(space)?.pop();
        Ok(top.map(|frame| frame.argument).unwrap_or_default())
    }

    pub(super) fn fetch(&mut self, context: &mut Context, read: Read<'_>) -> Result<()> {
        match read {
            Read::Atom(atom) => {
                let frame = self.top_frame(context.space())?;
                self.fetch_values(context, std::slice::from_ref(atom), &frame, false)
            }
            Read::Value(atom, key) => {
                let frame = self.top_frame(context.space())?;
                let reply = self.request("cog-value", &[atom, key], &frame)?;
                if reply != "#f" {
                    let value = self.parse(context, &reply)?;
                    context.space().set_value(atom, key, value)?;
                }
                Ok(())
            }
            _ => self.fetch_atoms(context, read),
        }
    }

    /// Loads an incoming set, a type or everything, with values.
    fn fetch_atoms(&mut self, context: &mut Context, read: Read<'_>) -> Result<()> {
        let space = context.space().clone();
        let frames = self.frames(&space)?;
        let is_layered = frames.len() > 1;
        let mut listed = foldhash::HashMap::<&AtomSpace, Vec<Atom>>::default();
        for frame in &frames {
            let reply = self
                .wire
                .request(|text| write_listing(text, read, &frame.argument))?;
            let forms = items(&reply).ok_or_else(|| bad_reply(&reply))?;
            if reply.contains("(AtomSpace ") {
                // The frames are made first, or one in the reply would be read as a space without
                // parents.
                self.read_catalog()?;
                self.catalog.tops(&space)?;
            }

            let target = if is_layered && !frame.space.is_read_only() {
                &frame.space
            } else {
                &space
            };
            let atoms = in_space(context, target, |context| {
                let atoms: Vec<Atom> = forms
                    .iter()
                    .map(|form| self.parse_atom(context, form))
                    .collect::<Result<_>>()?;
                if is_layered {
                    let below = frame
                        .space
                        .parents()
                        .iter()
                        .filter_map(|parent| listed.get(parent));
                    hide_missing(target, below.flatten(), &atoms)?;
                }
                for chunk in atoms.chunks(FETCH_CHUNK_ATOMS) {
                    self.fetch_values(context, chunk, &frame.argument, is_layered)?;
                }
                Ok::<_, Error>(atoms)
            })?;
            listed.insert(&frame.space, atoms);
        }
        Ok(())
    }

    /// Loads all values of these atoms. With `is_layered`, an atom of a lower frame is copied up
    /// only if its values differ.
    fn fetch_values(
        &mut self,
        context: &mut Context,
        atoms: &[Atom],
        frame: &str,
        is_layered: bool,
    ) -> Result<()> {
        let replies = self.wire.request_each(atoms, |text, atom| {
            command(text, "cog-keys->alist", &[atom], frame)
        })?;
        let space = context.space().clone();
        let mut scratch = None;
        for (atom, reply) in atoms.iter().zip(&replies) {
            if is_layered
                && let Some(lower) = space.parents().iter().find_map(|parent| parent.find(atom))
            {
                if values_as_reply(atom)? == *reply {
                    continue;
                }
                for (key, _) in lower.entries() {
                    space.remove_value(atom, &key)?;
                }
            }
            for pair in items(reply).ok_or_else(|| bad_reply(reply))? {
                let Some(&[key, ".", value]) = items(pair).as_deref() else {
                    return Err(bad_reply(reply));
                };
                let key = self.parse_key(context, key, &mut scratch)?;
                space.set_value(atom, &key, self.parse(context, value)?)?;
            }
        }
        Ok(())
    }

    /// Has the server run a query, or give the result that it has cached.
    pub(super) fn run_query(
        &mut self,
        context: &mut Context,
        request: &QueryRequest<'_>,
    ) -> Result<Value> {
        let &QueryRequest {
            query,
            key,
            time_key,
            is_fresh,
        } = request;
        let frame = self.top_frame(context.space())?;
        let atoms = Vec::from_iter([query, key].into_iter().chain(time_key));
        let flags = match (is_fresh, time_key) {
            (false, _) => "",
            (true, None) => " #f #t",
            (true, Some(_)) => " #t",
        };
        let reply = self.request("cog-execute-cache!", &atoms, &format!("{flags}{frame}"))?;
        let result = self.parse(context, &reply)?;
        if let Some(time_key) = time_key {
            self.fetch(context, Read::Value(query, time_key))?;
        }
        Ok(result)
    }
}

/// Writes the command that lists the atoms of a read.
fn write_listing(text: &mut Writer, read: Read<'_>, frame: &str) -> Result<()> {
    match read {
        Read::Incoming(atom, None) => command(text, "cog-incoming-set", &[atom], frame),
        Read::Incoming(atom, Some(ty)) => {
            text.note(ty);
            command(
                text,
                "cog-incoming-by-type",
                &[atom],
                &format!(" '{ty}{frame}"),
            )
        }
        Read::Type(ty) => {
            text.note(ty);
            command(text, "cog-get-atoms", &[], &format!(" '{ty}{frame}"))
        }
        _ => command(
            text,
            "cog-get-atoms",
            &[],
            &format!(" '{} #t{frame}", types::Atom),
        ),
    }
}

/// Has a frame hide the atoms that the server listed for its parents, and not for it.
fn hide_missing<'a>(
    frame: &AtomSpace,
    below: impl Iterator<Item = &'a Atom>,
    listed: &[Atom],
) -> Result<()> {
    let listed: foldhash::HashSet<&Atom> = listed.iter().collect();
    for atom in below {
        if let Some(seen) = frame.find(atom)
            && !listed.contains(&seen)
            && seen.space().as_ref() != Some(frame)
        {
            frame.extract_recursive(&seen)?;
        }
    }
    Ok(())
}

/// What the server would reply if its copy of the atom had the values that ours has.
fn values_as_reply(atom: &Atom) -> Result<String> {
    let mut text = Writer::one_line(usize::MAX, recipe);
    text.push("(").pairs(&atom.entries(), DOTTED_PAIR)?;
    text.push(")");
    Ok(text.out)
}
