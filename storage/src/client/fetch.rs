//! Brings atoms and values from a server into a space.

use atomspace::internal::AtomExt;
use atomspace::internal::text::{Writer, items};
use atomspace::{Atom, AtomSpace, Context, Error, Result, Value, types};

use super::{Connection, command, frame_argument, misread};
use crate::backend::{Question, Read, within};
use crate::frames::lineage;

/// Atoms whose values are asked for together.
const SHARE: usize = 1 << 14;

impl Connection {
    /// Reads a value into the context's space. A type that is new here is asked about.
    fn parse(&mut self, context: &mut Context, text: &str) -> Result<Value> {
        atomspace::text::read_value(context, text).or_else(|_| {
            let reply = self.ask("cog-declared-types", &[], "")?;
            let declarations = items(&reply).ok_or_else(|| misread(&reply))?;
            // One that clashes with ours matters only if the value has it.
            declarations.iter().for_each(|it| {
                _ = atomspace::text::load_text(context.space(), "reply", it.as_bytes())
            });
            atomspace::text::read_value(context, text)
                .map_err(|error| Error::foreign(error.to_string()))
        })
    }

    fn parse_atom(&mut self, context: &mut Context, text: &str) -> Result<Atom> {
        self.parse(context, text)?
            .as_atom()
            .cloned()
            .ok_or_else(|| misread(text))
    }

    /// The server's frames that a space sees, lowest first.
    fn frames(&mut self, space: &AtomSpace) -> Result<Vec<(String, AtomSpace)>> {
        if self.catalog.frame_of(space).is_none() {
            self.read_catalog()?;
        }
        let known =
            |space: AtomSpace| Some((frame_argument(&self.catalog.frame_of(&space)?), space));
        Ok(lineage(space).into_iter().filter_map(known).collect())
    }

    pub(super) fn fetch(&mut self, context: &mut Context, read: Read<'_>) -> Result<()> {
        let (space, frames) = (context.space().clone(), self.frames(context.space())?);
        let top = frames.last().map_or("", |frame| &frame.0);
        match read {
            Read::Atom(atom) => {
                return self.fetch_values(context, std::slice::from_ref(atom), top, false);
            }
            Read::Value(atom, key) => {
                let reply = self.ask("cog-value", &[atom, key], top)?;
                return if reply == "#f" {
                    Ok(())
                } else {
                    space
                        .set_value(atom, key, self.parse(context, &reply)?)
                        .map(drop)
                };
            }
            _ => {}
        }
        let mut listed = foldhash::HashMap::<&AtomSpace, Vec<Atom>>::default();
        for (frame, home) in &frames {
            let reply = self.wire.ask(|text| {
                let (name, atom, ty, rest) = match read {
                    Read::Incoming(atom, None) => ("cog-incoming-set", Some(atom), None, ""),
                    Read::Incoming(atom, ty) => ("cog-incoming-by-type", Some(atom), ty, ""),
                    Read::Type(ty) => ("cog-get-atoms", None, Some(ty), ""),
                    _ => ("cog-get-atoms", None, Some(types::Atom), " #t"),
                };
                let ty = ty
                    .inspect(|&ty| text.note(ty))
                    .map_or(String::new(), |ty| format!(" '{ty}"));
                command(text, name, atom.as_slice(), &format!("{ty}{rest}{frame}"))
            })?;
            let forms = items(&reply).ok_or_else(|| misread(&reply))?;
            let target = if frames.len() == 1 || home.is_read_only() {
                &space
            } else {
                home
            };
            let atoms = within(context, target, |context| {
                if reply.contains("(AtomSpace ") {
                    // A frame must not be taken for a space without parents.
                    self.read_catalog()?;
                    self.catalog.tops(&space)?;
                }
                let atoms = forms
                    .iter()
                    .map(|form| self.parse_atom(context, form))
                    .collect::<Result<Vec<_>>>()?;
                let here: foldhash::HashSet<_> =
                    atoms.iter().filter(|_| frames.len() > 1).collect();
                let below = home
                    .parents()
                    .iter()
                    .filter_map(|parent| listed.get(parent))
                    .flatten();
                let hidden = below
                    .filter_map(|atom| target.find(atom))
                    .filter(|seen| !here.contains(seen));
                for atom in hidden.filter(|seen| seen.space().as_ref() != Some(target)) {
                    target.extract_recursive(&atom)?;
                }
                atoms.chunks(SHARE).try_for_each(|share| {
                    self.fetch_values(context, share, frame, frames.len() > 1)
                })?;
                Result::<_>::Ok(atoms)
            })?;
            listed.insert(home, atoms);
        }
        Ok(())
    }

    /// With `is_layered`, an atom of a lower frame is copied up only if its values differ.
    fn fetch_values(
        &mut self,
        context: &mut Context,
        atoms: &[Atom],
        frame: &str,
        is_layered: bool,
    ) -> Result<()> {
        let replies = self.wire.ask_each(atoms, |text, atom| {
            command(text, "cog-keys->alist", &[atom], frame)
        })?;
        let (space, mut apart) = (context.space().clone(), None);
        for (atom, reply) in atoms.iter().zip(&replies) {
            let lower = space
                .parents()
                .iter()
                .filter(|_| is_layered)
                .find_map(|it| it.find(atom));
            if let Some(inherited) = lower.map(|lower| lower.entries()) {
                let mut seen = Writer::one_line(usize::MAX, crate::recipe::recipe);
                seen.push("(").pairs(&atom.entries(), ["(", " . ", ")"])?;
                if seen.push(")").out == *reply {
                    continue;
                }
                inherited
                    .iter()
                    .try_for_each(|(key, _)| space.remove_value(atom, key).map(drop))?;
            }
            for pair in items(reply).ok_or_else(|| misread(reply))? {
                let Some(&[key, ".", value]) = items(pair).as_deref() else {
                    return Err(misread(reply));
                };
                // Being a key puts no atom in a space.
                let key = match atomspace::text::read_atom(key) {
                    Ok(key) => key,
                    Err(_) if key.contains("(AtomSpace ") => self.parse_atom(context, key)?,
                    Err(_) => within(context, apart.get_or_insert_with(AtomSpace::new), |it| {
                        self.parse_atom(it, key)
                    })?,
                };
                space.set_value(atom, &key, self.parse(context, value)?)?;
            }
        }
        Ok(())
    }

    /// Has the server run a query.
    pub(super) fn answer(
        &mut self,
        context: &mut Context,
        question: &Question<'_>,
    ) -> Result<Value> {
        let &Question {
            query,
            key,
            time_key,
            is_fresh,
        } = question;
        let frame = self
            .frames(context.space())?
            .pop()
            .map(|frame| frame.0)
            .unwrap_or_default();
        let atoms = Vec::from_iter([query, key].into_iter().chain(time_key));
        let flags = match (is_fresh, time_key) {
            (false, _) => "",
            (true, None) => " #f #t",
            (true, Some(_)) => " #t",
        };
        let reply = self.ask("cog-execute-cache!", &atoms, &format!("{flags}{frame}"))?;
        let result = self.parse(context, &reply)?;
        time_key.map_or(Ok(()), |time_key| {
            self.fetch(context, Read::Value(query, time_key))
        })?;
        Ok(result)
    }
}
