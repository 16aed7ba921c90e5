//! The commands of the `sexpr` protocol.

use std::sync::Arc;

use atomspace::internal::text::{Writer, declaration, items};
use atomspace::internal::{AtomExt, TypeExt};
use atomspace::{Atom, Context, Error, Result, Type, types};

use super::connection::error_line;
use super::{Shared, Visitor, frames, request};
use crate::backend::{Backend, Read, Write, within};
use crate::frames::BASE;
use crate::node::Node;
use crate::operations;

/// Commands without a reply. If one fails, the next `(ping)` says so.
const SILENT: &[&str] = &[
    "cog-set-value!",
    "cog-set-values!",
    "cog-update-value!",
    "cog-barrier",
    "cog-declare-type!",
    "cog-frame!",
    "define",
];

/// Commands with a reply that change the space.
const CHANGING: &[&str] = &[
    "cog-extract!",
    "cog-extract-recursive!",
    "cog-atomspace-clear",
    "cog-delete-frame!",
];

pub struct Client<'a> {
    pub shared: &'a Shared,
    pub visitor: &'a Visitor,
    pub context: Context,
    /// The first failure that has not been reported.
    unreported: Option<Error>,
    /// Whether a request may have changed the space since the last reply.
    is_unsaved: bool,
}

/// How many arguments a command has before the frame that it may end with.
fn fixed_arguments(name: &str) -> Option<usize> {
    Some(match name {
        "cog-atomspace-clear" | "cog-delete-frame!" => 0,
        "cog-get-atoms" | "cog-incoming-set" | "cog-keys->alist" | "cog-link" => 1,
        "cog-extract!" | "cog-extract-recursive!" => 1,
        "cog-node"
        | "cog-incoming-by-type"
        | "cog-value"
        | "cog-set-values!"
        | "cog-execute-cache!" => 2,
        "cog-set-value!" | "cog-update-value!" => 3,
        _ => return None,
    })
}

fn list(reply: &mut Writer, mut atoms: impl Iterator<Item = Atom>) -> Result<()> {
    reply.push("(");
    atoms
        .try_for_each(|atom| reply.atom(&atom))
        .map(|()| _ = reply.push(")"))
}

impl<'a> Client<'a> {
    pub fn new(shared: &'a Shared, visitor: &'a Visitor) -> Self {
        Self {
            shared,
            visitor,
            context: Context::new(&visitor.session, shared.space.clone()),
            unreported: None,
            is_unsaved: false,
        }
    }

    /// Carries out a request, and returns the reply.
    pub fn obey(&mut self, request: &str) -> String {
        let all = items(request).unwrap_or_default();
        let (name, arguments) = all
            .split_first()
            .map_or(("", &[][..]), |(name, rest)| (*name, rest));
        let mut reply = Writer::one_line(self.shared.options.max_reply, crate::recipe::recipe);
        let is_a_change =
            CHANGING.contains(&name) || (SILENT.contains(&name) && name != "cog-barrier");
        let kept = self.shared.kept();
        let mut outcome = self.timed(|this| {
            if is_a_change && kept.as_ref().is_some_and(|kept| kept.refuses_changes()) {
                return Err(Error::foreign(
                    "the server's database is open for reading only",
                ));
            }
            let (arguments, space) = match arguments.split_last() {
                Some((last, rest))
                    if fixed_arguments(name).is_some_and(|it| it <= rest.len())
                        && frames::parts(last).is_some() =>
                {
                    (rest, this.shared.define(last)?)
                }
                _ => (arguments, this.shared.space.clone()),
            };
            this.context.set_space(space);
            match SILENT.contains(&name) {
                true => this.change(name, arguments),
                false => reply.line(|reply| this.answer(name, arguments, reply)),
            }
        });
        if is_a_change || name == "cog-execute-cache!" {
            self.is_unsaved = true;
            self.shared
                .is_unsaved
                .store(true, std::sync::atomic::Ordering::SeqCst);
        }
        if let Some(kept) = kept.filter(|_| self.is_unsaved && !SILENT.contains(&name)) {
            outcome = outcome.and(kept.barrier().map(|()| self.is_unsaved = false));
        }
        match outcome {
            Ok(()) => {}
            Err(error) if SILENT.contains(&name) => _ = self.unreported.get_or_insert(error),
            Err(error) => return error_line(&error.to_string(), ""),
        }
        reply.out
    }

    /// The open storage behind the server, if there is any.
    pub fn proxy(&self) -> Option<Arc<dyn Backend>> {
        Node::of(self.shared.proxy.read().as_ref()?)
            .ok()?
            .backend()
            .ok()
    }

    fn read_through(&mut self, read: Read<'_>) -> Result<()> {
        self.proxy().map_or(Ok(()), |proxy| {
            operations::fetch(&mut self.context, &*proxy, read)
        })
    }

    fn write_through(&self, write: Write<'_>) -> Result<()> {
        self.proxy().map_or(Ok(()), |proxy| proxy.write(write))
    }

    fn change(&mut self, name: &str, arguments: &[&str]) -> Result<()> {
        let (space, context) = (self.context.space().clone(), &mut self.context);
        match (name, arguments) {
            ("cog-set-value!", [atom, key, value]) => {
                let (key, value) = (
                    request::content(context, key)?,
                    request::optional_value(context, value)?,
                );
                let atom = match (request::atom(context, atom)?, value) {
                    (atom, Some(value)) => space.set_value(&atom, &key, value)?,
                    (atom, None) => space.remove_value(&atom, &key)?,
                };
                self.write_through(Write::Value(&atom, &key))
            }
            ("cog-set-values!", [atom, pairs]) => {
                let (pairs, mut atom) = (request::pairs(pairs)?, request::atom(context, atom)?);
                for (key, value) in pairs {
                    atom = space.set_value(
                        &atom,
                        &request::content(context, key)?,
                        request::value(context, value)?,
                    )?;
                }
                self.write_through(Write::Atom(&atom))
            }
            ("cog-update-value!", [atom, key, amounts]) => {
                let (atom, key) = (
                    request::atom(context, atom)?,
                    request::content(context, key)?,
                );
                let amounts = request::value(context, amounts)?;
                let amounts = context.contents(&amounts)?.to_floats()?;
                match context.increment(&atom, &key, 0, &amounts) {
                    Err(Error::WrongOperand { .. }) => Ok(()),
                    added => self.write_through(Write::Add(&added?, &key, &amounts)),
                }
            }
            ("cog-barrier", _) => self.shared.barrier(),
            ("cog-declare-type!", [name, parents @ ..]) => {
                let parents: Vec<Type> = parents
                    .iter()
                    .map(|it| request::ty(it))
                    .collect::<Result<_>>()?;
                Type::declare(&request::type_name(name)?, &parents).map(drop)
            }
            ("define", [_, frame]) => self.shared.define(frame).map(drop),
            ("cog-frame!", [name, parents @ ..]) => {
                let parents: Vec<String> = parents
                    .iter()
                    .map(|it| request::string(it))
                    .collect::<Result<_>>()?;
                let name = request::string(name)?;
                if name == BASE {
                    *self.shared.base_name.lock() = parents.into_iter().next();
                    return Ok(());
                }
                let parents: Vec<_> = parents
                    .iter()
                    .map(|it| self.shared.frame(it))
                    .collect::<Result<_>>()?;
                self.shared.make_frame(&name, &parents).map(drop)
            }
            _ => Err(misused(name, arguments)),
        }
    }

    fn answer(&mut self, name: &str, arguments: &[&str], reply: &mut Writer) -> Result<()> {
        let (space, context) = (self.context.space().clone(), &mut self.context);
        let word = match (name, arguments) {
            ("cog-node" | "cog-link", [ty, rest @ ..]) => {
                let atom = request::content(
                    context,
                    &format!("({} {})", request::ty(ty)?, rest.join(" ")),
                )?;
                match space.find(&atom) {
                    Some(found) => return reply.atom(&found),
                    None => "#f\n",
                }
            }
            ("cog-get-atoms", [ty] | [ty, "#f"]) => {
                self.read_through(Read::Type(request::ty(ty)?))?;
                return list(reply, space.atoms_of_type(request::ty(ty)?));
            }
            ("cog-get-atoms", [ty, "#t"]) => {
                let ty = request::ty(ty)?;
                let stored = Type::all().filter(|it| it.is_a(ty) && it.is_a(types::Atom));
                match ty {
                    _ if self.proxy().is_none() => {}
                    types::Atom
                        if self
                            .shared
                            .proxy
                            .read()
                            .iter()
                            .all(|it| !it.is_a(types::ProxyNode)) =>
                    {
                        self.read_through(Read::Everything)?
                    }
                    _ => Vec::from_iter(stored)
                        .into_iter()
                        .try_for_each(|ty| self.read_through(Read::Type(ty)))?,
                }
                return list(reply, space.atoms_under(ty));
            }
            ("cog-incoming-set", [atom]) | ("cog-incoming-by-type", [atom, _]) => {
                let (atom, only) = (
                    request::content(context, atom)?,
                    arguments.get(1).map(|it| request::ty(it)).transpose()?,
                );
                if self.proxy().is_some() {
                    self.read_through(Read::Incoming(&space.add(&atom)?, only))?;
                }
                return match only {
                    Some(ty) => list(reply, space.incoming_of_type(&atom, ty)),
                    None => list(
                        reply,
                        space.incoming(&atom).filter(|it| it.is_a(types::Link)),
                    ),
                };
            }
            ("cog-keys->alist", [atom]) => {
                let atom = request::content(context, atom)?;
                self.read_through(Read::Atom(&atom))?;
                let values = space
                    .find(&atom)
                    .map(|atom| atom.entries())
                    .unwrap_or_default();
                reply.push("(").pairs(&values, ["(", " . ", ")"])?;
                ")"
            }
            ("cog-value", [atom, key]) => {
                let (atom, key) = (
                    request::content(context, atom)?,
                    request::content(context, key)?,
                );
                self.read_through(Read::Value(&atom, &key))?;
                match operations::seen_value(&space, &atom, &key) {
                    Some(value) => return reply.value(&value),
                    None => " #f",
                }
            }
            ("cog-extract!" | "cog-extract-recursive!", [atom]) => {
                let (atom, is_recursive) =
                    (request::content(context, atom)?, name != "cog-extract!");
                let is_free = self.proxy().map_or(Ok(true), |it| {
                    operations::delete(&*it, &space, &atom, is_recursive)
                })?;
                if is_free {
                    if is_recursive {
                        space.extract_recursive(&atom)
                    } else {
                        space.extract(&atom)
                    }?;
                }
                if is_free && space.find(&atom).is_none() {
                    "#t"
                } else {
                    "#f"
                }
            }
            ("cog-execute-cache!", [query, key, rest @ ..]) if rest.len() < 3 => {
                return reply.value(&self.execute(query, key, rest)?);
            }
            ("cog-atomspace", []) => match self.shared.frames().last() {
                Some(top) => return Shared::write_frame(reply, top, &mut (1 << 20)),
                None => "()",
            },
            ("cog-atomspace-clear", []) => space.clear().map(|()| "#t")?,
            ("cog-frames", []) => {
                self.shared.write_catalog(reply);
                return Ok(());
            }
            ("cog-delete-frame!", []) => self.shared.delete_frame(&space).map(|()| "#t")?,
            ("cog-declared-types", []) => {
                reply.push("(").out.extend(
                    Type::all()
                        .filter(|ty| ty.needs_declaring())
                        .map(declaration),
                );
                ")"
            }
            ("cog-set-proxy!", [proxy]) => {
                self.visitor
                    .session
                    .check_access(&request::content(context, proxy)?)?;
                let proxy = within(context, &self.shared.space, |context| {
                    request::atom(context, proxy)
                })?;
                Node::of(&proxy)?;
                *self.shared.proxy.write() = Some(proxy);
                "#t"
            }
            ("cog-proxy-open" | "cog-proxy-close", []) => {
                let proxy = self.shared.proxy.read().clone();
                match proxy.as_ref().map(Node::of).transpose()? {
                    None => "#f",
                    Some(proxy) if name == "cog-proxy-close" => proxy.close().map(|()| "#t")?,
                    Some(proxy) if proxy.is_open() => "#t",
                    Some(proxy) => proxy.open(None, false).map(|()| "#t")?,
                }
            }
            ("cog-version", []) => env!("CARGO_PKG_VERSION"),
            ("ping", []) => self.unreported.take().map_or(Ok("()"), Err)?,
            _ => return Err(misused(name, arguments)),
        };
        reply.push(word);
        Ok(())
    }
}

fn misused(name: &str, arguments: &[&str]) -> Error {
    let name: String = name.chars().take(60).collect();
    Error::foreign(format!(
        "there is no command `{name}` that takes these {} arguments",
        arguments.len()
    ))
}
