//! The commands of the `sexpr` protocol.
//!
//! A new command needs a row in [`Signature::of`], and an arm in `change` or in `answer`.

use std::sync::atomic::Ordering::SeqCst;

use atomspace::internal::text::{Writer, declaration, items};
use atomspace::internal::{AtomExt, TypeExt};
use atomspace::select::{Table, describe};
use atomspace::{Atom, Context, Error, Result, Type, types};

use super::arguments::{self, detached_atom};
use super::error::RequestError;
use super::{ClientHandle, Shared, frames};
use crate::backend::{Read, Write, in_space};
use crate::error::FrameError;
use crate::frames::BASE;
use crate::limits::MAX_NESTED_FRAMES;
use crate::node::StorageNode;
use crate::operations;
use crate::protocol::{DOTTED_PAIR, ErrorKind, ErrorLine, PONG};
use crate::recipe::recipe;
use crate::table_text::write_table;

/// What a command does to the space.
#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Reads,
    /// It reads, and runs in the session that all clients' selects share.
    Selects,
    /// It runs a query, which may change the space.
    Executes,
    /// It is refused if the database is read-only.
    Writes,
}

/// What the server must know of a command before it carries it out.
struct Signature {
    effect: Effect,
    has_reply: bool,
    /// How many arguments it has at least, if the name of a frame may follow them.
    arguments_before_frame: Option<usize>,
}

impl Signature {
    fn of(name: &str) -> Self {
        use Effect::{Executes, Reads, Selects, Writes};
        let (effect, has_reply, arguments_before_frame) = match name {
            "cog-set-value!" | "cog-update-value!" => (Writes, false, Some(3)),
            "cog-set-values!" => (Writes, false, Some(2)),
            "cog-declare-type!" | "cog-frame!" | "define" => (Writes, false, None),
            "cog-barrier" | "cog-global-barrier" => (Reads, false, None),
            "cog-extract!" | "cog-extract-recursive!" => (Writes, true, Some(1)),
            "cog-atomspace-clear" | "cog-delete-frame!" => (Writes, true, Some(0)),
            "cog-execute-cache!" => (Executes, true, Some(2)),
            "cog-select" | "cog-select-plan" | "cog-why" => (Selects, true, Some(1)),
            "cog-define-rule!" => (Writes, true, Some(1)),
            "cog-describe" => (Reads, true, Some(0)),
            "cog-get-atoms" | "cog-incoming-set" | "cog-keys->alist" | "cog-link" => {
                (Reads, true, Some(1))
            }
            "cog-node" | "cog-incoming-by-type" | "cog-value" => (Reads, true, Some(2)),
            _ => (Reads, true, None),
        };
        Self {
            effect,
            has_reply,
            arguments_before_frame,
        }
    }
}

/// The state of one client's thread.
pub struct Client<'a> {
    pub shared: &'a Shared,
    pub handle: &'a ClientHandle,
    /// Its space is the frame of the present request.
    pub context: Context,
    /// Whether a command without a reply has failed since the last reply. Later ones then fail in
    /// silence: a client that only writes reads nothing, and their lines would block both sides.
    has_failed_write: bool,
    /// Whether a request may have changed the space since the last reply.
    is_unsaved: bool,
}

impl<'a> Client<'a> {
    pub fn new(shared: &'a Shared, handle: &'a ClientHandle) -> Self {
        Self {
            shared,
            handle,
            context: Context::new(&handle.session.for_call(), shared.space.clone()),
            has_failed_write: false,
            is_unsaved: false,
        }
    }

    /// Carries out a request, and returns the reply, which may be empty. A reply means that all of
    /// this client's changes are in the server's database.
    pub fn handle_request(&mut self, request: &str) -> String {
        let words = items(request).unwrap_or_default();
        let (&name, arguments) = words.split_first().unwrap_or((&"", &[]));
        let signature = Signature::of(name);
        let database = self.shared.database();
        let is_read_only = database
            .as_ref()
            .is_some_and(|database| database.refuses_changes());

        let mut own_context = None;
        if signature.effect == Effect::Selects {
            let call = self.shared.select_session.for_call();
            let context = Context::new(&call, self.shared.space.clone());
            own_context = Some(std::mem::replace(&mut self.context, context));
        }
        let mut reply = Writer::one_line(self.shared.options.max_reply, recipe);
        let mut outcome = self.with_timeout(|client| {
            if signature.effect == Effect::Writes && is_read_only {
                return Err(RequestError::ReadOnly.into());
            }
            let arguments = client.enter_frame(&signature, arguments)?;
            if signature.has_reply {
                reply.line(|reply| client.answer(name, arguments, reply))
            } else {
                client.change(name, arguments)
            }
        });

        if let Some(context) = own_context {
            self.context = context;
        }

        if matches!(signature.effect, Effect::Executes | Effect::Writes) {
            self.is_unsaved = true;
            self.shared.is_unsaved.store(true, SeqCst);
        }
        if signature.has_reply
            && self.is_unsaved
            && let Some(database) = database
        {
            let saved = database.barrier();
            self.is_unsaved = saved.is_err();
            outcome = outcome.and(saved);
        }

        if signature.has_reply {
            self.has_failed_write = false;
        }
        match outcome {
            Ok(()) => reply.out,
            Err(error) if words == ["ping"] => format!("{}{PONG}\n", error_line(&error)),
            Err(_) if self.has_failed_write => String::new(),
            Err(error) => {
                self.has_failed_write = !signature.has_reply;
                error_line(&error).to_string()
            }
        }
    }

    /// Makes the frame that the last argument names current, or else the served space. Returns the
    /// other arguments.
    fn enter_frame<'b>(
        &mut self,
        signature: &Signature,
        arguments: &'b [&'b str],
    ) -> Result<&'b [&'b str]> {
        if let [rest @ .., last] = arguments
            && signature
                .arguments_before_frame
                .is_some_and(|count| count <= rest.len())
            && frames::parts(last).is_some()
        {
            self.context.set_space(self.shared.define_frame(last)?);
            return Ok(rest);
        }
        self.context.set_space(self.shared.space.clone());
        Ok(arguments)
    }

    /// Loads from the storage behind the server, if there is any.
    fn read_through(&mut self, read: Read<'_>) -> Result<()> {
        match self.shared.proxy() {
            Some(proxy) => operations::fetch(&mut self.context, &*proxy, read),
            None => Ok(()),
        }
    }

    pub(super) fn write_through(&self, write: Write<'_>) -> Result<()> {
        match self.shared.proxy() {
            Some(proxy) => proxy.write(write),
            None => Ok(()),
        }
    }

    /// Carries out a command that has no reply.
    fn change(&mut self, name: &str, arguments: &[&str]) -> Result<()> {
        match (name, arguments) {
            ("cog-set-value!", [atom, key, value]) => self.set_value(atom, key, value),
            ("cog-set-values!", [atom, pairs]) => self.set_values(atom, pairs),
            ("cog-update-value!", [atom, key, amounts]) => self.increment(atom, key, amounts),
            ("cog-barrier", []) => self.shared.barrier(),
            ("cog-barrier", [connections, name]) => self.barrier_of_several(connections, name),
            ("cog-global-barrier", []) => self.global_barrier(),
            ("cog-declare-type!", [name, parents @ ..]) => {
                let parents: Vec<Type> = parents
                    .iter()
                    .map(|parent| arguments::ty(parent))
                    .collect::<Result<_>>()?;
                Type::declare(&arguments::type_name(name)?, &parents).map(drop)
            }
            ("define", [_, frame]) => self.shared.define_frame(frame).map(drop),
            ("cog-frame!", [name, parents @ ..]) => self.add_frame(name, parents),
            _ => Err(unknown_command(name, arguments)),
        }
    }

    /// Carries out a command that has a reply, and writes that.
    fn answer(&mut self, name: &str, arguments: &[&str], reply: &mut Writer) -> Result<()> {
        let word = match (name, arguments) {
            ("cog-node" | "cog-link", [ty, rest @ ..]) => return self.find(ty, rest, reply),
            ("cog-get-atoms", [ty] | [ty, "#f"]) => return self.list_type(ty, reply),
            ("cog-get-atoms", [ty, "#t"]) => return self.list_subtypes(ty, reply),
            ("cog-incoming-set", [atom]) => return self.list_incoming(atom, None, reply),
            ("cog-incoming-by-type", [atom, ty]) => {
                return self.list_incoming(atom, Some(ty), reply);
            }
            ("cog-keys->alist", [atom]) => return self.list_values(atom, reply),
            ("cog-value", [atom, key]) => return self.get_value(atom, key, reply),
            ("cog-execute-cache!", [query, key, rest @ ..]) if rest.len() < 3 => {
                return reply.value(&self.execute(query, key, rest)?);
            }
            ("cog-select", [text, rest @ ..]) if rest.len() < 2 => {
                let table = self.select(text, rest)?;
                return self.send_table(&table, reply);
            }
            ("cog-select-plan", [text, rest @ ..]) if rest.len() < 2 => {
                let table = self.select(text, rest)?;
                return self.send_table(&table.plan(), reply);
            }
            ("cog-define-rule!", [text, rest @ ..]) if rest.len() < 2 => {
                self.define_rule(text, rest)?;
                "#t"
            }
            ("cog-why", [text, rest @ ..]) if rest.len() < 2 => match self.why(text, rest)? {
                Some(proof) => {
                    reply.push("(proof").quoted(&proof.to_string());
                    ")"
                }
                None => "#f",
            },
            ("cog-describe", []) => {
                return self.send_table(&describe(self.context.space())?, reply);
            }
            ("cog-extract!", [atom]) => truth(self.extract(atom, false)?),
            ("cog-extract-recursive!", [atom]) => truth(self.extract(atom, true)?),
            ("cog-atomspace-clear", []) => {
                self.context.space().clear()?;
                "#t"
            }

            ("cog-atomspace", []) => match self.shared.frames().last() {
                Some(top) => {
                    let mut budget = MAX_NESTED_FRAMES;
                    return frames::write_nested(reply, top, &mut budget);
                }
                None => "()",
            },
            ("cog-frames", []) => {
                self.shared.write_catalog(reply);
                return Ok(());
            }
            ("cog-delete-frame!", []) => {
                self.shared.delete_frame(self.context.space())?;
                "#t"
            }
            ("cog-declared-types", []) => {
                let declared = Type::all().filter(|ty| ty.needs_declaring());
                reply.push("(").out.extend(declared.map(declaration));
                ")"
            }

            ("cog-set-proxy!", [proxy]) => {
                self.set_proxy(proxy)?;
                "#t"
            }
            ("cog-proxy-open", []) => truth(self.switch_proxy(true)?),
            ("cog-proxy-close", []) => truth(self.switch_proxy(false)?),
            ("cog-version", []) => env!("CARGO_PKG_VERSION"),
            ("ping", []) => PONG,
            _ => return Err(unknown_command(name, arguments)),
        };
        reply.push(word);
        Ok(())
    }

    fn send_table(&self, table: &Table, reply: &mut Writer) -> Result<()> {
        write_table(reply, table, self.context.session())
    }

    fn set_value(&mut self, atom: &str, key: &str, value: &str) -> Result<()> {
        let key = detached_atom(&mut self.context, key)?;
        let value = arguments::optional_value(&mut self.context, value)?;
        let atom = arguments::atom(&mut self.context, atom)?;
        let atom = match value {
            Some(value) => self.context.space().set_value(&atom, &key, value)?,
            None => self.context.space().remove_value(&atom, &key)?,
        };
        self.write_through(Write::Value(&atom, &key))
    }

    fn set_values(&mut self, atom: &str, pairs: &str) -> Result<()> {
        let pairs = arguments::pairs(pairs)?;
        let mut atom = arguments::atom(&mut self.context, atom)?;
        for (key, value) in pairs {
            let key = detached_atom(&mut self.context, key)?;
            let value = arguments::value(&mut self.context, value)?;
            atom = self.context.space().set_value(&atom, &key, value)?;
        }
        self.write_through(Write::Atom(&atom))
    }

    fn increment(&mut self, atom: &str, key: &str, amounts: &str) -> Result<()> {
        let atom = arguments::atom(&mut self.context, atom)?;
        let key = detached_atom(&mut self.context, key)?;
        let amounts = arguments::value(&mut self.context, amounts)?;
        let amounts = self.context.contents(&amounts)?.to_floats()?;
        match self.context.increment(&atom, &key, 0, &amounts) {
            Ok(atom) => self.write_through(Write::Add(&atom, &key, &amounts)),
            // A value that is no vector of numbers is left alone, as in the other stores.
            Err(Error::WrongOperand { .. }) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Takes one entry of a client's catalog of frames.
    fn add_frame(&mut self, name: &str, parents: &[&str]) -> Result<()> {
        let parent_names: Vec<String> = parents
            .iter()
            .map(|parent| arguments::string(parent))
            .collect::<Result<_>>()?;
        let name = arguments::string(name)?;
        if name == BASE {
            *self.shared.base_name.lock() = parent_names.into_iter().next();
            return Ok(());
        }
        let mut parents = Vec::new();
        for parent in parent_names {
            parents.push(
                self.shared
                    .find_frame(&parent)
                    .ok_or(FrameError::Unknown(parent))?,
            );
        }
        self.shared.make_frame(&name, &parents)?;
        Ok(())
    }

    fn find(&mut self, ty: &str, name_or_members: &[&str], reply: &mut Writer) -> Result<()> {
        let text = format!("({} {})", arguments::ty(ty)?, name_or_members.join(" "));
        let atom = detached_atom(&mut self.context, &text)?;
        if let Some(found) = self.context.space().find(&atom) {
            return reply.atom(&found);
        }
        reply.push("#f\n");
        Ok(())
    }

    fn list_type(&mut self, ty: &str, reply: &mut Writer) -> Result<()> {
        let ty = arguments::ty(ty)?;
        self.read_through(Read::Type(ty))?;
        write_list(reply, self.context.space().atoms_of_type(ty))
    }

    fn list_subtypes(&mut self, ty: &str, reply: &mut Writer) -> Result<()> {
        let ty = arguments::ty(ty)?;
        if self.shared.proxy().is_some() {
            // A `ProxyNode` ignores a request for everything, so it is asked for each type.
            let is_proxy_node = self
                .shared
                .proxy
                .read()
                .as_ref()
                .is_some_and(|node| node.is_a(types::ProxyNode));
            if ty == types::Atom && !is_proxy_node {
                self.read_through(Read::Everything)?;
            } else {
                let subtypes =
                    Type::all().filter(|subtype| subtype.is_a(ty) && subtype.is_a(types::Atom));
                for subtype in Vec::from_iter(subtypes) {
                    self.read_through(Read::Type(subtype))?;
                }
            }
        }
        write_list(reply, self.context.space().atoms_under(ty))
    }

    fn list_incoming(&mut self, atom: &str, only: Option<&str>, reply: &mut Writer) -> Result<()> {
        let atom = detached_atom(&mut self.context, atom)?;
        let only = only.map(arguments::ty).transpose()?;
        let space = self.context.space().clone();
        if self.shared.proxy().is_some() {
            self.read_through(Read::Incoming(&space.add(&atom)?, only))?;
        }
        match only {
            Some(ty) => write_list(reply, space.incoming_of_type(&atom, ty)),
            None => write_list(
                reply,
                space.incoming(&atom).filter(|link| link.is_a(types::Link)),
            ),
        }
    }

    fn list_values(&mut self, atom: &str, reply: &mut Writer) -> Result<()> {
        let atom = detached_atom(&mut self.context, atom)?;
        self.read_through(Read::Atom(&atom))?;
        reply.push("(");
        if let Some(found) = self.context.space().find(&atom) {
            reply.pairs(&found.entries(), DOTTED_PAIR)?;
        }
        reply.push(")");
        Ok(())
    }

    fn get_value(&mut self, atom: &str, key: &str, reply: &mut Writer) -> Result<()> {
        let atom = detached_atom(&mut self.context, atom)?;
        let key = detached_atom(&mut self.context, key)?;
        self.read_through(Read::Value(&atom, &key))?;
        if let Some(value) = operations::seen_value(self.context.space(), &atom, &key) {
            return reply.value(&value);
        }
        reply.push(" #f");
        Ok(())
    }

    /// Returns whether the atom is gone.
    fn extract(&mut self, atom: &str, is_recursive: bool) -> Result<bool> {
        let atom = detached_atom(&mut self.context, atom)?;
        let space = self.context.space();
        if let Some(proxy) = self.shared.proxy()
            && !operations::delete(&*proxy, space, &atom, is_recursive)?
        {
            return Ok(false);
        }
        operations::extract(space, &atom, is_recursive)?;
        Ok(space.find(&atom).is_none())
    }

    fn set_proxy(&mut self, node: &str) -> Result<()> {
        let content = detached_atom(&mut self.context, node)?;
        self.handle.session.check_access(&content)?;
        let node = in_space(&mut self.context, &self.shared.space, |context| {
            arguments::atom(context, node)
        })?;
        StorageNode::of(&node)?;
        *self.shared.proxy.write() = Some(node);
        Ok(())
    }

    /// Opens or closes the storage behind the server. Returns `false` if none has been set.
    fn switch_proxy(&self, opens: bool) -> Result<bool> {
        let Some(atom) = self.shared.proxy.read().clone() else {
            return Ok(false);
        };
        let node = StorageNode::of(&atom)?;
        if !opens {
            node.close()?;
        } else if !node.is_open() {
            node.open_shared(&self.handle.session, None, false)?;
        }
        Ok(true)
    }
}

/// Whether a request is a barrier, and so may wait for other connections.
pub fn is_barrier(request: &str) -> bool {
    let name = request.trim_start_matches('(').trim_start();
    name.starts_with("cog-barrier") || name.starts_with("cog-global-barrier")
}

fn error_line(error: &Error) -> ErrorLine {
    let kind = match error {
        Error::Select(error) => ErrorKind::At(error.span.clone()),
        _ => ErrorKind::Plain,
    };
    let message = error.to_string();
    ErrorLine { kind, message }
}

fn truth(is_true: bool) -> &'static str {
    if is_true { "#t" } else { "#f" }
}

fn write_list(reply: &mut Writer, atoms: impl Iterator<Item = Atom>) -> Result<()> {
    reply.push("(");
    for atom in atoms {
        reply.atom(&atom)?;
    }
    reply.push(")");
    Ok(())
}

fn unknown_command(name: &str, arguments: &[&str]) -> Error {
    RequestError::UnknownCommand {
        name: name.into(),
        count: arguments.len(),
    }
    .into()
}
