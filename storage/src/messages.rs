//! The messages that storage nodes answer, and the shapes of their arguments.

use atomspace::internal::AtomExt;
use atomspace::{Atom, AtomSpace, Context, Error, Object, Result, Type, Value, types};

use super::backend::{Backend, Question, Read, Write, within};
use super::node::{Node, State};
use super::{operations, proxy};

pub const MESSAGES: &[&str] = &[
    "*-open-*",
    "*-open-ro-*",
    "*-close-*",
    "*-connected?-*",
    "*-monitor-*",
    "*-barrier-*",
    "*-erase-*",
    "*-store-atom-*",
    "*-store-value-*",
    "*-update-value-*",
    "*-store-atomspace-*",
    "*-fetch-atom-*",
    "*-fetch-value-*",
    "*-fetch-incoming-set-*",
    "*-fetch-incoming-by-type-*",
    "*-fetch-query-*",
    "*-load-atoms-of-type-*",
    "*-load-atomspace-*",
    "*-delete-*",
    "*-delete-recursive-*",
    "*-store-frames-*",
    "*-load-frames-*",
    "*-delete-frame-*",
    "*-proxy-open-*",
    "*-proxy-close-*",
    "*-set-proxy-*",
    proxy::PARTS,
    proxy::DECAY,
];

impl Object for State {
    fn messages(&self) -> &[&str] {
        MESSAGES
    }

    fn send(&self, context: &mut Context, node: &Atom, message: &str, value: Value) -> Result<()> {
        send(context, Node::of(node)?, message, &value)
    }

    fn ask(&self, context: &mut Context, node: &Atom, message: &str) -> Result<Option<Value>> {
        let node = Node::of(node)?;
        Ok(Some(match message {
            "*-connected?-*" => [node.is_connected()].into(),
            "*-monitor-*" => {
                let state = node
                    .backend()
                    .map_or(Ok("closed".into()), |it| it.describe())?;
                let url = super::address::shown(node.atom.name());
                format!("{} {url}: {state}\n", node.atom.atom_type())
                    .as_str()
                    .into()
            }
            "*-load-frames-*" => {
                let tops = node.backend()?.load_frames(context.space())?;
                Value::Link(tops.iter().map(Value::from).collect())
            }
            proxy::PARTS | proxy::DECAY => return Ok(node.setting(message)),
            _ => return Ok(None),
        }))
    }
}

pub fn send(context: &mut Context, node: Node<'_>, message: &str, value: &Value) -> Result<()> {
    let arguments = match value {
        Value::Void => Vec::new(),
        _ if value.is_a(types::LinkValue) => context
            .contents(value)?
            .as_values()
            .unwrap_or_default()
            .into(),
        _ => vec![value.clone()],
    };
    let leading = arguments
        .first()
        .and_then(Value::as_atom)
        .and_then(Atom::to_space);
    match message {
        "*-open-*" | "*-open-ro-*" => node
            .open(leading, message == "*-open-ro-*")
            .map(|()| node.set_owner(context.session())),
        "*-close-*" => node.close(),
        proxy::PARTS | proxy::DECAY => proxy::configure(context, node, message, value),
        "*-store-atom-*" | "*-store-value-*" | "*-update-value-*" => {
            store(context, &*node.backend()?, message, &arguments)
        }
        _ => {
            let (rest, backend) = (&arguments[leading.iter().len()..], node.backend()?);
            let space = leading.unwrap_or_else(|| node.default_space(context));
            within(context, &space, |context| {
                act(context, &*backend, message, rest)
            })
        }
    }
}

fn atoms(arguments: &[Value]) -> Result<Vec<Atom>> {
    let refusal = |other| Error::wrong_operand("this storage message", "atoms", other);
    arguments
        .iter()
        .map(|it| it.as_atom().ok_or_else(|| refusal(it))?.revived())
        .collect()
}

fn named_type(atom: &Atom) -> Result<Type> {
    let refusal = || Error::wrong_operand("this storage message", "a Type", &atom.into());
    atom.named_type().ok_or_else(refusal)
}

fn misshapen(message: &str, expected: &str) -> Error {
    Error::foreign(format!("{message} takes {expected}"))
}

fn store(
    context: &mut Context,
    backend: &dyn Backend,
    message: &str,
    arguments: &[Value],
) -> Result<()> {
    match (message, arguments) {
        ("*-store-atom-*", _) => atoms(arguments)?
            .iter()
            .try_for_each(|it| backend.write(Write::Atom(it))),
        ("*-store-value-*", _) => {
            let atoms = atoms(arguments)?;
            atoms
                .iter()
                .skip(1)
                .try_for_each(|key| backend.write(Write::Value(&atoms[0], key)))
        }
        (_, [Value::Atom(atom), Value::Atom(key), amounts]) => backend.write(Write::Add(
            atom,
            key,
            &context.contents(amounts)?.to_floats()?,
        )),
        (_, [only]) if only.is_a(types::ListLink) => Ok(()),
        _ => Err(misshapen(message, "an atom, a key and a FloatValue")),
    }
}

/// Acts on a message that concerns the context's space.
fn act(
    context: &mut Context,
    backend: &dyn Backend,
    message: &str,
    arguments: &[Value],
) -> Result<()> {
    let space: AtomSpace = context.space().clone();
    let (flag, arguments) = match arguments {
        [rest @ .., Value::Bool(bits)] if message == "*-fetch-query-*" => {
            (bits.contains(&true), rest)
        }
        _ => (false, arguments),
    };
    let mut fetch = |read: Read<'_>| operations::fetch(context, backend, read);
    match message {
        "*-barrier-*" => {
            backend.note_current(&space);
            return backend.barrier();
        }
        "*-erase-*" => return backend.erase(),
        "*-proxy-open-*" => return backend.control_proxy("cog-proxy-open", None),
        "*-proxy-close-*" => return backend.control_proxy("cog-proxy-close", None),
        "*-connected?-*" | "*-monitor-*" | "*-load-frames-*" => {
            return Err(misshapen(message, "no value: read it with cog-value"));
        }
        _ => {}
    }
    match (message, &atoms(arguments)?[..]) {
        ("*-store-atomspace-*", []) => backend.store_space(&space),
        ("*-load-atomspace-*", []) => fetch(Read::Everything),
        ("*-store-frames-*", []) => backend.store_frames(&space),
        ("*-delete-frame-*", []) => backend.delete_frame(&space),
        ("*-set-proxy-*", [proxy]) => backend.control_proxy("cog-set-proxy!", Some(proxy)),
        ("*-fetch-atom-*", all) => all.iter().try_for_each(|atom| fetch(Read::Atom(atom))),
        ("*-fetch-value-*", [atom, keys @ ..]) => keys
            .iter()
            .try_for_each(|key| fetch(Read::Value(atom, key))),
        ("*-fetch-incoming-set-*", all) => all
            .iter()
            .try_for_each(|atom| fetch(Read::Incoming(atom, None))),
        ("*-fetch-incoming-by-type-*", [atom, ty]) => {
            fetch(Read::Incoming(atom, Some(named_type(ty)?)))
        }
        ("*-load-atoms-of-type-*", all) => all
            .iter()
            .try_for_each(|ty| fetch(Read::Type(named_type(ty)?))),
        ("*-delete-*" | "*-delete-recursive-*", all) => all.iter().try_for_each(|atom| {
            operations::delete(backend, &space, atom, message != "*-delete-*").map(drop)
        }),
        ("*-fetch-query-*", [query, key, time_key @ ..]) if time_key.len() < 2 => {
            let question = Question {
                query,
                key,
                time_key: time_key.first(),
                is_fresh: flag,
            };
            operations::answer(context, backend, &question).map(drop)
        }
        (_, [only]) if only.is_a(types::ListLink) => Ok(()),
        ("*-fetch-query-*", _) => Err(misshapen(
            message,
            "a query and a key, and perhaps a second key and a BoolValue",
        )),
        ("*-fetch-value-*", _) => Err(misshapen(message, "an atom and keys")),
        ("*-fetch-incoming-by-type-*", _) => Err(misshapen(message, "an atom and a Type")),
        ("*-set-proxy-*", _) => Err(misshapen(message, "one proxy")),
        _ => Err(misshapen(message, "one AtomSpace")),
    }
}
