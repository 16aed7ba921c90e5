//! The Scheme module `(opencog persist)`, and one module for each kind of store.
//!
//! Most procedures send one message to a storage node. That node is their last argument, or else
//! the one that was opened last.

use atomspace::internal::AtomExt;
use atomspace::{Atom, AtomSpace, Value as Atomese, types};
use parking_lot::Mutex;
use sexpr::{
    Args, Error, Interpreter, LazyNames, Library, Native, NativeClosure, Result, Value, Vm,
};
use storage::internal::{ALLOW_TRUNCATED, Exit, Message, StorageNode, close_all};

use super::keep::{commit, database_node};

const PERSIST: &[&str] = &["opencog persist"];

const LIBRARIES: [Library; 7] = [
    Library::new("opencog persist")
        .natives(&[NATIVES])
        .scheme(&["\n(define cog-delete cog-delete!)\n(define cog-delete-recursive cog-delete-recursive!)"])
        .lazy(LazyNames {
            resolve: predicate_procedure,
            list: predicate_names,
        }),
    Library::new("opencog persist-file")
        .natives(&[FILE_NATIVES])
        .including(PERSIST),
    Library::new("opencog persist-redb").including(PERSIST),
    Library::new("opencog persist-rocks").including(PERSIST),
    Library::new("opencog persist-valkey").including(PERSIST),
    Library::new("opencog persist-cog").scheme(&[include_str!("persist-cog.scm")]).including(PERSIST),
    Library::new("opencog persist-cog-simple").including(PERSIST),
];

/// Adds the storage modules to an interpreter, which closes its stores when it is dropped.
pub fn install(interpreter: &mut Interpreter) {
    storage::internal::register();
    let session = interpreter.session();
    interpreter.on_drop(move || {
        let exit = if std::thread::panicking() {
            Exit::Failure
        } else {
            Exit::Success
        };
        let _ = close_all(&session, exit);
    });
    for library in LIBRARIES {
        interpreter.add_library(library);
    }
}

/// The interpreter's state: the node that `cog-open` opened last.
#[derive(Default)]
struct LastOpened {
    node: Mutex<Option<Atom>>,
}

const NATIVES: &[Native] = &[
    Native::new(
        "store-atom atom [node]",
        "Stores an atom with all its values.",
        |vm, args| {
            send(vm, args, 1, Message::StoreAtom, vec![atom(args, 0)?])?;
            Ok(args[0].clone())
        },
    ),
    Native::new(
        "store-value atom key [node]",
        "Stores the value under one key.",
        |vm, args| {
            send(
                vm,
                args,
                2,
                Message::StoreValue,
                vec![atom(args, 0)?, atom(args, 1)?],
            )
        },
    ),
    Native::new(
        "update-value atom key amounts [node]",
        "Adds a FloatValue to the stored one, and leaves memory alone.",
        |vm, args| {
            let sent = vec![atom(args, 0)?, atom(args, 1)?, args.atomese(2)?];
            send(vm, args, 3, Message::UpdateValue, sent)
        },
    ),
    Native::new(
        "fetch-atom atom [node]",
        "Loads all of an atom's values.",
        |vm, args| fetch(vm, args, Message::FetchAtom, &[atom(args, 0)?]),
    ),
    Native::new(
        "fetch-value atom key [node]",
        "Loads the value under one key.",
        |vm, args| {
            fetch(
                vm,
                args,
                Message::FetchValue,
                &[atom(args, 0)?, atom(args, 1)?],
            )
        },
    ),
    Native::new(
        "fetch-incoming-set atom [node]",
        "Loads the links that hold an atom.",
        |vm, args| fetch(vm, args, Message::FetchIncoming, &[atom(args, 0)?]),
    ),
    Native::new(
        "fetch-incoming-by-type atom type [node]",
        "Loads the links of one type that hold an atom.",
        |vm, args| {
            let given = [atom(args, 0)?, type_node(args, 1)?];
            fetch(vm, args, Message::FetchIncomingByType, &given)
        },
    ),
    Native::new(
        "load-atoms-of-type type [node]",
        "Loads the atoms of exactly this type.",
        |vm, args| {
            let sent = vec![vm.context().space().into(), type_node(args, 0)?];
            send(vm, args, 1, Message::LoadType, sent)
        },
    ),
    Native::new(
        "load-atomspace [space] [node]",
        "Loads everything.",
        |vm, args| send_space(vm, args, Message::LoadSpace),
    ),
    Native::new(
        "store-atomspace [space] [node]",
        "Stores every atom and value.",
        |vm, args| send_space(vm, args, Message::StoreSpace),
    ),
    Native::new(
        "store-frames [space] [node]",
        "Stores the names and parents of a frame and its ancestors.",
        |vm, args| send_space(vm, args, Message::StoreFrames),
    ),
    Native::new(
        "delete-frame! space [node]",
        "Deletes a topmost frame from storage, with its atoms.",
        |vm, args| send_space(vm, args, Message::DeleteFrame),
    ),
    Native::new(
        "barrier [space] [node]",
        "Returns when all writes so far are durable.",
        barrier,
    ),
    Native::new(
        "cog-erase! [node]",
        "Deletes everything that is stored.",
        |vm, args| send(vm, args, 0, Message::Erase, Vec::new()),
    ),
    Native::new(
        "cog-set-proxy! proxy [node]",
        "Chooses the storage behind a server.",
        |vm, args| send(vm, args, 1, Message::SetProxy, vec![atom(args, 0)?]),
    ),
    Native::new(
        "cog-proxy-open [node]",
        "Opens the storage behind a server.",
        |vm, args| send(vm, args, 0, Message::ProxyOpen, Vec::new()),
    ),
    Native::new(
        "cog-proxy-close [node]",
        "Closes the storage behind a server.",
        |vm, args| send(vm, args, 0, Message::ProxyClose, Vec::new()),
    ),
    Native::new(
        "cog-open node option ...",
        "Opens a storage node, and makes it the default. \
         The options are #:read-only and #:allow-truncated, each with a boolean.",
        open,
    ),
    Native::new(
        "cog-close [node]",
        "Makes all writes durable, and closes the node.",
        close,
    ),
    Native::new(
        "cog-storage-node",
        "The node that was opened last, or #f.",
        |vm, _| match default_node(vm) {
            Some(node) => Ok(node.revived()?.into()),
            None => Ok(false.into()),
        },
    ),
    Native::new(
        "cog-connected? [node]",
        "Whether the node is open.",
        |vm, args| match args.optional(0, given_node)?.or_else(|| default_node(vm)) {
            Some(node) => Ok(StorageNode::of(&node)?.is_connected().into()),
            None => Ok(false.into()),
        },
    ),
    Native::new(
        "cog-delete! atom [node]",
        "Deletes an atom from storage and memory. If it is held, gives #f.",
        |vm, args| {
            let atom = args.atom(0)?;
            let node = receiver(vm, args, 1, Message::Delete)?;
            Ok(StorageNode::of(&node)?
                .delete(vm.context().space(), atom, false)?
                .into())
        },
    ),
    Native::new(
        "cog-delete-recursive! atom [node]",
        "Deletes an atom and all links above it, from storage and memory.",
        |vm, args| {
            let atom = args.atom(0)?;
            let node = receiver(vm, args, 1, Message::DeleteRecursive)?;
            StorageNode::of(&node)?.delete(vm.context().space(), atom, true)?;
            Ok(node.revived()?.into())
        },
    ),
    Native::new(
        "load-frames [node]",
        "Makes the stored frames, empty, and lists the topmost.",
        |vm, args| {
            let tops = ask(vm, args, Message::LoadFrames)?;
            Ok(Value::list(tops.as_values().unwrap_or_default().to_vec()))
        },
    ),
    Native::new(
        "monitor-storage [node]",
        "A line on the node's state.",
        |vm, args| match ask(vm, args, Message::Monitor)? {
            Atomese::String(lines) => Ok(lines.concat().into()),
            other => Ok(other.into()),
        },
    ),
    Native::new(
        "fetch-query query key [time-key] [fresh?] [node]",
        "Leaves the query's result under the key: \
         the one that is there, or a new one from memory and storage.",
        fetch_query,
    )
    .reader(),
    Native::new(
        "store-referrers atom [node]",
        "Stores the topmost links above an atom.",
        |vm, args| {
            let node = receiver(vm, args, 1, Message::StoreAtom)?;
            StorageNode::of(&node)?.store_referrers(vm.context(), args.atom(0)?)?;
            Ok(args[0].clone())
        },
    ),
    Native::new(
        "load-referrers atom [node]",
        "Loads all links above an atom.",
        |vm, args| {
            let node = receiver(vm, args, 1, Message::FetchIncoming)?;
            let atom = args.atom(0)?;
            vm.with_callbacks(|context| StorageNode::of(&node)?.load_referrers(context, atom))?;
            Ok(args[0].clone())
        },
    ),
];

const FILE_NATIVES: &[Native] = &[Native::new(
    "save-file path [space]",
    "Replaces a file with the space's atoms and values, sorted. \
     A crash leaves the old file or the new.",
    |vm, args| {
        let space = args.optional(1, given_space)?;
        let space = space.unwrap_or_else(|| vm.context().space().clone());
        Ok(storage::save_file(&space, &*args.string(0)?)?.into())
    },
)];

/// The names of the procedures that make predicates: `(*-open-*)` makes `(Predicate "*-open-*")`.
fn predicate_names() -> Vec<String> {
    let names = Message::NAMES.iter().chain([&ALLOW_TRUNCATED]);
    names.map(|&name| name.into()).collect()
}

fn predicate_procedure(name: &str) -> Option<Value> {
    let name = match Message::named(name) {
        Some(message) => message.name(),
        None if name == ALLOW_TRUNCATED => ALLOW_TRUNCATED,
        None => return None,
    };
    let make = move |vm: &mut Vm, _: Args<'_>| Ok(predicate(vm, name)?.into());
    let help = "The predicate of this message to storage nodes.";
    Some(NativeClosure::new(name, help, make).into())
}

/// Adds a message's predicate to the current space, where scripts expect it once it has been sent.
/// A read-only space goes without.
fn predicate(vm: &mut Vm, name: &str) -> Result<Atom> {
    let added = vm.context().space().node(types::PredicateNode, name);
    Ok(added.or_else(|_| Atom::node(types::PredicateNode, name))?)
}

fn atom(args: Args<'_>, position: usize) -> Result<Atomese> {
    match &args[position] {
        Value::Atom(_) => Ok(args.atom(position)?.into()),
        _ => Err(args.wrong(position, "an atom")),
    }
}

/// A type, which may be given as its name or as a `Type` node.
fn type_node(args: Args<'_>, position: usize) -> Result<Atomese> {
    match &args[position] {
        Value::Atom(_) => atom(args, position),
        _ => Ok(Atom::node(types::TypeNode, args.atom_type(position)?.name())?.into()),
    }
}

fn as_space(value: &Value) -> Option<AtomSpace> {
    value.to_atomese()?.as_atom()?.to_space()
}

fn given_space(args: Args<'_>, position: usize) -> Result<AtomSpace> {
    args.expect(position, "an AtomSpace", as_space)
}

/// A node stays open when its space is cleared, so this takes an extracted one too.
fn given_node(args: Args<'_>, position: usize) -> Result<Atom> {
    args.expect(position, "a StorageNode", |value| match value {
        Value::Atom(node) if StorageNode::of(node).is_ok() => Some(node.clone()),
        _ => None,
    })
}

/// The node that was opened last, or else that of the interpreter's database.
fn default_node(vm: &Vm) -> Option<Atom> {
    let last_opened = vm.state::<LastOpened>().node.lock().clone();
    last_opened.or_else(|| database_node(vm))
}

/// The node that a message goes to: the argument at `position`, unless that is missing or `#f`.
fn receiver(vm: &mut Vm, args: Args<'_>, position: usize, message: Message) -> Result<Atom> {
    let node = if args.get(position).is_some_and(Value::is_true) {
        given_node(args, position)?
    } else {
        let help = "open one with cog-open, or name one as the last argument";
        default_node(vm).ok_or_else(|| Error::atomese("no storage node is open").with_help(help))?
    };
    predicate(vm, message.name())?;
    Ok(node)
}

/// Sends a message to the node at `position`, or to the default one, and returns that node.
fn deliver(
    vm: &mut Vm,
    args: Args<'_>,
    position: usize,
    message: Message,
    sent: Vec<Atomese>,
) -> Result<Atom> {
    let node = receiver(vm, args, position, message)?;
    vm.with_callbacks(|context| StorageNode::of(&node)?.send(context, message, &sent.into()))?;
    Ok(node)
}

/// Like [`deliver`], for a procedure whose result is the node.
fn send(
    vm: &mut Vm,
    args: Args<'_>,
    position: usize,
    message: Message,
    sent: Vec<Atomese>,
) -> Result<Value> {
    Ok(deliver(vm, args, position, message, sent)?
        .revived()?
        .into())
}

/// The space of a procedure that takes `[space] [node]`, and the position of the node.
fn space_and_node_position(vm: &mut Vm, args: Args<'_>) -> Result<(Atomese, usize)> {
    if args.len() == 2 || args.first().and_then(as_space).is_some() {
        return Ok(((&given_space(args, 0)?).into(), 1));
    }
    Ok((vm.context().space().into(), 0))
}

fn send_space(vm: &mut Vm, args: Args<'_>, message: Message) -> Result<Value> {
    let (space, position) = space_and_node_position(vm, args)?;
    send(vm, args, position, message, vec![space])
}

fn barrier(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let (space, position) = space_and_node_position(vm, args)?;
    let node = deliver(vm, args, position, Message::Barrier, vec![space])?;
    // Unless a node is named, the interpreter's database is saved too.
    if args.len() == position && database_node(vm).as_ref() != Some(&node) {
        commit(vm)?;
    }
    Ok(node.revived()?.into())
}

/// Sends the current space and the `given` arguments. Returns that space's copy of the first.
fn fetch(vm: &mut Vm, args: Args<'_>, message: Message, given: &[Atomese]) -> Result<Value> {
    let mut sent = vec![vm.context().space().into()];
    sent.extend_from_slice(given);
    deliver(vm, args, given.len(), message, sent)?;
    Ok(current_copy(vm, &args[0]))
}

fn current_copy(vm: &mut Vm, given: &Value) -> Value {
    if let Value::Atom(atom) = given
        && let Some(copy) = vm.context().space().find(atom)
    {
        return copy.into();
    }
    given.clone()
}

fn fetch_query(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    // The node may come after any number of the optional arguments.
    let is_node = |position: &usize| given_node(args, *position).is_ok();
    let node_position = (2..args.len()).find(is_node).unwrap_or(args.len().min(4));

    let mut sent: Vec<Atomese> = vec![
        vm.context().space().into(),
        args.atom(0)?.into(),
        args.atom(1)?.into(),
    ];
    if node_position > 2 && args[2].is_true() && !args[2].is_nil() {
        sent.push(args.atom(2)?.into());
    }
    let is_fresh = node_position > 3 && args[3].is_true();
    sent.push([is_fresh].into());
    deliver(vm, args, node_position, Message::FetchQuery, sent)?;
    Ok(current_copy(vm, &args[0]))
}

/// Reads a message's value from the node that is the only argument, or from the default one.
fn ask(vm: &mut Vm, args: Args<'_>, message: Message) -> Result<Atomese> {
    let node = receiver(vm, args, 0, message)?;
    let key = predicate(vm, message.name())?;
    Ok(vm.context().value(&node, &key)?.unwrap_or(Atomese::Void))
}

fn open(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let atom = given_node(args, 0)?;
    let mut is_read_only = false;
    for position in (1..args.len()).step_by(2) {
        match &args[position..] {
            [Value::Keyword(name), value, ..] if name.name() == "read-only" => {
                is_read_only = value.is_true()
            }
            [Value::Keyword(name), value, ..] if name.name() == "allow-truncated" => {
                let key = Atom::node(types::PredicateNode, ALLOW_TRUNCATED)?;
                let home = atom.space().unwrap_or_else(|| vm.context().space().clone());
                home.set_value(&atom, &key, [value.is_true()])?;
            }
            _ => {
                return Err(args.wrong(position, "#:read-only or #:allow-truncated, and a boolean"));
            }
        }
    }
    let message = if is_read_only {
        Message::OpenReadOnly
    } else {
        Message::Open
    };
    predicate(vm, message.name())?;

    let node = StorageNode::of(&atom)?;
    if is_read_only {
        node.open(vm.context().session(), None, true)?;
    } else if !node.is_open() || !node.is_connected() {
        // A server may have gone away and come back. Its loss has been reported already.
        let _ = node.close();
        node.open(vm.context().session(), None, false)?;
    }
    *vm.state::<LastOpened>().node.lock() = Some(atom);
    Ok(args[0].clone())
}

fn close(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    if args.is_empty() && default_node(vm).is_none() {
        return Ok(false.into());
    }
    let node = receiver(vm, args, 0, Message::Close)?;
    vm.state::<LastOpened>()
        .node
        .lock()
        .take_if(|last| last.same_content(&node));
    if database_node(vm).as_ref() == Some(&node) {
        // The interpreter's database stays open, so that what the script does next is saved too.
        commit(vm)?;
    } else {
        StorageNode::of(&node)?.close()?;
    }
    Ok(node.revived()?.into())
}
