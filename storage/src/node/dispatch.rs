//! Turns a message to a storage node into calls of its back end.
//!
//! A message's value is one argument, or a `LinkValue` of several. If the first is an `AtomSpace`,
//! the message is about that space.

use atomspace::internal::AtomExt;
use atomspace::{Atom, Context, Error, Object, Result, Type, Value, types};

use super::{State, StorageNode, proxy};
use crate::address::without_password;
use crate::backend::{Backend, ProxyCommand, QueryRequest, Read, Write, in_space};
use crate::error::NodeError;
use crate::message::Message;
use crate::operations::{self, fetch};

impl Object for State {
    fn messages(&self) -> &[&str] {
        Message::NAMES
    }

    fn send(&self, context: &mut Context, node: &Atom, message: &str, value: Value) -> Result<()> {
        match Message::named(message) {
            Some(message) => StorageNode::of(node)?.send(context, message, &value),
            None => Err(Error::Unsupported {
                what: format!("{message} on a storage node"),
            }),
        }
    }

    fn ask(&self, context: &mut Context, node: &Atom, message: &str) -> Result<Option<Value>> {
        let node = StorageNode::of(node)?;
        Ok(match Message::named(message) {
            Some(Message::IsConnected) => Some([node.is_connected()].into()),
            Some(Message::Monitor) => Some(node.describe()?.into()),
            Some(Message::LoadFrames) => {
                let tops = node.backend()?.load_frames(context.space())?;
                Some(Value::Link(tops.iter().map(Value::from).collect()))
            }
            Some(Message::ProxyParts | Message::DecayConstant) => node.setting(message),
            _ => None,
        })
    }
}

impl StorageNode<'_> {
    /// Carries out a message.
    pub fn send(self, context: &mut Context, message: Message, value: &Value) -> Result<()> {
        let arguments = match value {
            Value::Void => Vec::new(),
            _ if value.is_a(types::LinkValue) => context
                .contents(value)?
                .as_values()
                .unwrap_or_default()
                .into(),
            _ => vec![value.clone()],
        };
        let given_space = arguments
            .first()
            .and_then(Value::as_atom)
            .and_then(Atom::to_space);

        match message {
            Message::Open => self.open(context.session(), given_space, false),
            Message::OpenReadOnly => self.open(context.session(), given_space, true),
            Message::Close => self.close(),
            Message::ProxyParts | Message::DecayConstant => {
                proxy::configure(context, self, message, value)
            }
            Message::StoreAtom | Message::StoreValue | Message::UpdateValue => {
                store(context, &*self.backend()?, message, &arguments)
            }
            _ => {
                let backend = self.backend()?;
                let rest = &arguments[usize::from(given_space.is_some())..];
                let space = given_space.unwrap_or_else(|| self.default_space(context.space()));
                in_space(context, &space, |context| {
                    send_in_space(context, &*backend, message, rest)
                })
            }
        }
    }

    /// A line on the node's state.
    fn describe(self) -> Result<String> {
        let state = match self.backend() {
            Ok(backend) => backend.describe()?,
            Err(_) => "closed".into(),
        };
        let url = without_password(self.atom.name());
        Ok(format!("{} {url}: {state}\n", self.atom.atom_type()))
    }
}

/// Carries out a message that writes. Each atom goes to the frame that it lives in.
fn store(
    context: &mut Context,
    backend: &dyn Backend,
    message: Message,
    arguments: &[Value],
) -> Result<()> {
    match (message, arguments) {
        (Message::StoreAtom, _) => {
            for atom in &atoms(arguments)? {
                backend.write(Write::Atom(atom))?;
            }
        }
        (Message::StoreValue, _) => {
            if let [atom, keys @ ..] = &atoms(arguments)?[..] {
                for key in keys {
                    backend.write(Write::Value(atom, key))?;
                }
            }
        }
        (_, [Value::Atom(atom), Value::Atom(key), amounts]) => {
            let amounts = context.contents(amounts)?.to_floats()?;
            backend.write(Write::Add(atom, key, &amounts))?;
        }
        // Arguments in a `List`, in place of a `LinkValue`, are accepted and ignored.
        (_, [only]) if only.is_a(types::ListLink) => {}
        _ => return Err(bad_arguments(message)),
    }
    Ok(())
}

/// Carries out a message about the context's space.
fn send_in_space(
    context: &mut Context,
    backend: &dyn Backend,
    message: Message,
    arguments: &[Value],
) -> Result<()> {
    let space = context.space().clone();
    match message {
        Message::Barrier => {
            backend.note_current(&space);
            return backend.barrier();
        }
        Message::Erase => return backend.erase(),
        Message::ProxyOpen => return backend.control_proxy(ProxyCommand::Open),
        Message::ProxyClose => return backend.control_proxy(ProxyCommand::Close),
        Message::IsConnected | Message::Monitor | Message::LoadFrames => {
            return Err(bad_arguments(message));
        }
        _ => {}
    }

    let mut is_fresh = false;
    let mut arguments = arguments;
    if let (Message::FetchQuery, [rest @ .., Value::Bool(bits)]) = (message, arguments) {
        is_fresh = bits.contains(&true);
        arguments = rest;
    }
    match (message, &atoms(arguments)?[..]) {
        (Message::StoreSpace, []) => backend.store_space(&space)?,
        (Message::LoadSpace, []) => fetch(context, backend, Read::Everything)?,
        (Message::StoreFrames, []) => backend.store_frames(&space)?,
        (Message::DeleteFrame, []) => backend.delete_frame(&space)?,
        (Message::SetProxy, [proxy]) => {
            backend.control_proxy(ProxyCommand::Set(&proxy::with_all_parts(proxy)?))?
        }
        (Message::FetchAtom, atoms) => {
            for atom in atoms {
                fetch(context, backend, Read::Atom(atom))?;
            }
        }
        (Message::FetchValue, [atom, keys @ ..]) => {
            for key in keys {
                fetch(context, backend, Read::Value(atom, key))?;
            }
        }
        (Message::FetchIncoming, atoms) => {
            for atom in atoms {
                fetch(context, backend, Read::Incoming(atom, None))?;
            }
        }
        (Message::FetchIncomingByType, [atom, ty]) => {
            fetch(
                context,
                backend,
                Read::Incoming(atom, Some(named_type(ty)?)),
            )?;
        }
        (Message::LoadType, types) => {
            for ty in types {
                fetch(context, backend, Read::Type(named_type(ty)?))?;
            }
        }
        (Message::Delete | Message::DeleteRecursive, atoms) => {
            for atom in atoms {
                operations::delete(backend, &space, atom, message == Message::DeleteRecursive)?;
            }
        }
        (Message::FetchQuery, [query, key, time_key @ ..]) if time_key.len() < 2 => {
            let request = QueryRequest {
                query,
                key,
                time_key: time_key.first(),
                is_fresh,
            };
            operations::answer(context, backend, &request)?;
        }
        (_, [only]) if only.is_a(types::ListLink) => {}
        _ => return Err(bad_arguments(message)),
    }
    Ok(())
}

fn bad_arguments(message: Message) -> Error {
    let expected = match message {
        Message::UpdateValue => "an atom, a key and a FloatValue",
        Message::IsConnected | Message::Monitor | Message::LoadFrames => {
            "no value: read it with cog-value"
        }
        Message::FetchQuery => "a query and a key, and perhaps a second key and a BoolValue",
        Message::FetchValue => "an atom and keys",
        Message::FetchIncomingByType => "an atom and a Type",
        Message::SetProxy => "one proxy",
        _ => "one AtomSpace",
    };
    NodeError::BadArguments {
        message: message.name(),
        expected,
    }
    .into()
}

fn atoms(arguments: &[Value]) -> Result<Vec<Atom>> {
    let mut atoms = Vec::with_capacity(arguments.len());
    for argument in arguments {
        let Some(atom) = argument.as_atom() else {
            return Err(Error::wrong_operand(
                "this storage message",
                "atoms",
                argument,
            ));
        };
        atoms.push(atom.revived()?);
    }
    Ok(atoms)
}

fn named_type(atom: &Atom) -> Result<Type> {
    atom.named_type()
        .ok_or_else(|| Error::wrong_operand("this storage message", "a Type", &atom.into()))
}

/// Executes `(FetchValueOf atom key node [default])` and `(StoreValueOf atom key node)`.
pub fn execute_value_link(context: &mut Context, link: &Atom) -> Result<Value> {
    let [atom, key, node, default @ ..] = link.members() else {
        let expected = "an atom, a key and a StorageNode";
        return Err(Error::wrong_operand("storage", expected, &link.into()));
    };
    context.session().check_access(node)?;
    let backend = StorageNode::of(node)?.backend()?;
    let atom = evaluate_to_atom(context, atom)?;
    let key = evaluate_to_atom(context, key)?;
    let atom = context.space().add(&atom)?;

    if link.is_a(types::StoreValueOfLink) {
        backend.write(Write::Value(&atom, &key))?;
    } else {
        backend.read(context, Read::Value(&atom, &key))?;
    }
    let value = operations::seen_value(context.space(), &atom, &key);
    Ok(value
        .or(default.first().map(Value::from))
        .unwrap_or(Value::Void))
}

/// The atom that a member gives when it is executed, or else the member itself.
fn evaluate_to_atom(context: &mut Context, member: &Atom) -> Result<Atom> {
    if member.is_executable()
        && let Value::Atom(result) = context.compute(member)?
    {
        return Ok(result);
    }
    Ok(member.clone())
}
