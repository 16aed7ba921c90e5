//! The Scheme module `(opencog persist)`: a procedure for each message.

use atomspace::internal::AtomExt;
use atomspace::{Atom, Value as Atomese, types};
use parking_lot::Mutex;
use sexpr::{Args, Error, LazyNames, Library, Native, NativeClosure, Result, Value, Vm};

use storage::internal::{self, ALLOW_TRUNCATED, MESSAGES, Node, Read, Write};

const PERSIST: &[&str] = &["opencog persist"];

/// Adds the storage modules to an interpreter, which closes its stores when it is dropped.
pub fn install(interpreter: &mut sexpr::Interpreter) {
    storage::register();
    let session = interpreter.session();
    interpreter.on_drop(move || {
        let _nobody_to_tell = internal::close_those_of(&session);
    });
    for library in LIBRARIES {
        interpreter.add_library(*library);
    }
}

/// Loads a database into an interpreter's space, and makes it the default storage node. From then on
/// each `(barrier)` saves all that has changed. So does dropping the interpreter.
#[cfg(feature = "redb")]
pub fn keep(
    interpreter: &mut sexpr::Interpreter,
    path: impl AsRef<std::path::Path>,
) -> atomspace::Result<()> {
    keep_with(interpreter.vm(), path.as_ref(), false)
}

/// Like [`keep`], for a database that other readers may share. Saving a change is an error.
#[cfg(feature = "redb")]
pub fn keep_read_only(
    interpreter: &mut sexpr::Interpreter,
    path: impl AsRef<std::path::Path>,
) -> atomspace::Result<()> {
    keep_with(interpreter.vm(), path.as_ref(), true)
}

#[cfg(feature = "redb")]
fn keep_with(vm: &mut Vm, path: &std::path::Path, is_read_only: bool) -> atomspace::Result<()> {
    let node = internal::keep(vm.context(), path, is_read_only)?;
    vm.state::<Keeper>().0.get_or_init(|| node);
    Ok(())
}

const LIBRARIES: &[Library] = &[
    Library::new("opencog persist")
        .natives(&[NATIVES])
        .lazy(LazyNames { resolve, list }),
    Library::new("opencog persist-file")
        .natives(&[FILE_NATIVES])
        .including(PERSIST),
    Library::new("opencog persist-redb").including(PERSIST),
    Library::new("opencog persist-valkey").including(PERSIST),
    Library::new("opencog persist-cog").including(PERSIST),
    Library::new("opencog persist-cog-simple").including(PERSIST),
];

/// The node that procedures use when they are given none.
#[derive(Default)]
struct DefaultNode(Mutex<Option<Atom>>);

/// The node that keeps the interpreter's space between runs. It is the default while no other is.
#[derive(Default)]
pub struct Keeper(pub std::sync::OnceLock<Atom>);

/// Saves what has changed in the space that `keep` has given a database, if there is one.
pub fn commit_kept(vm: &mut Vm) -> atomspace::Result<()> {
    let Some(keeper) = vm.state::<Keeper>().0.get().cloned() else {
        return Ok(());
    };
    note_current_space(vm);
    Node::of(&keeper)?.backend()?.barrier()
}

/// Has the next commit of a kept space include the current one, even if no space lists it.
pub fn note_current_space(vm: &mut Vm) {
    let keeper = vm
        .state::<Keeper>()
        .0
        .get()
        .and_then(|keeper| Node::of(keeper).ok()?.backend().ok());
    keeper.inspect(|backend| backend.note_current(vm.context().space()));
}

/// Makes a table of procedures that send a message: their arguments, and what they return.
macro_rules! senders {
    ($($signature:literal, $message:literal, $shape:ident, $count:literal, $help:literal;)* => $($other:expr),* $(,)?) => {
        &[$(Native::new($signature, $help, |vm, args| send(vm, args, $message, Shape::$shape, $count)),)* $($other),*]
    };
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    /// Sends its arguments, and returns the node.
    Plain,
    /// The same, but returns its first argument.
    Echo,
    /// Sends the current space too, and returns that space's copy of its first argument.
    Fetch,
    /// Sends the current space, or one that is given.
    Space,
}

const NATIVES: &[Native] = senders! {
    "store-atom atom [node]", "*-store-atom-*", Echo, 1, "Stores an atom with all its values.";
    "store-value atom key [node]", "*-store-value-*", Plain, 2, "Stores the value under one key.";
    "update-value atom key amounts [node]", "*-update-value-*", Plain, 3, "Adds a FloatValue to the stored one, and leaves memory alone.";
    "fetch-atom atom [node]", "*-fetch-atom-*", Fetch, 1, "Loads all of an atom's values.";
    "fetch-value atom key [node]", "*-fetch-value-*", Fetch, 2, "Loads the value under one key.";
    "fetch-incoming-set atom [node]", "*-fetch-incoming-set-*", Fetch, 1, "Loads the links that hold an atom.";
    "fetch-incoming-by-type atom type [node]", "*-fetch-incoming-by-type-*", Fetch, 2, "Loads the links of one type that hold an atom.";
    "load-atoms-of-type type [node]", "*-load-atoms-of-type-*", Fetch, 1, "Loads the atoms of exactly this type.";
    "load-atomspace [space] [node]", "*-load-atomspace-*", Space, 0, "Loads everything.";
    "store-atomspace [space] [node]", "*-store-atomspace-*", Space, 0, "Stores every atom and value.";
    "store-frames [space] [node]", "*-store-frames-*", Space, 0, "Stores the names and parents of a frame and its ancestors.";
    "delete-frame! space [node]", "*-delete-frame-*", Space, 0, "Deletes a topmost frame from storage, with its atoms.";
    "barrier [space] [node]", "*-barrier-*", Space, 0, "Returns when all writes so far are durable.";
    "cog-erase! [node]", "*-erase-*", Plain, 0, "Deletes everything that is stored.";
    "cog-set-proxy! proxy [node]", "*-set-proxy-*", Plain, 1, "Chooses the storage behind a server.";
    "cog-proxy-open [node]", "*-proxy-open-*", Plain, 0, "Opens the storage behind a server.";
    "cog-proxy-close [node]", "*-proxy-close-*", Plain, 0, "Closes the storage behind a server.";
    =>
    Native::new(
        "cog-open node option ...",
        "Opens a storage node, and makes it the default. The options are #:read-only and #:allow-truncated, each with a boolean.",
        open,
    ),
    Native::new("cog-close [node]", "Makes all writes durable, and closes the node.", close),
    Native::new("cog-storage-node", "The node that was opened last, or #f.", |vm, _| {
        Ok(default_node(vm).map(|node| node.revived()).transpose()?.into())
    }),
    Native::new("cog-connected? [node]", "Whether the node is open.", |vm, args| {
        let node = args.optional(0, given_node)?.or_else(|| default_node(vm));
        Ok(node.is_some_and(|node| Node::of(&node).is_ok_and(Node::is_connected)).into())
    }),
    Native::new("cog-delete! atom [node]", "Deletes an atom from storage and memory. If it is held, gives #f.", |vm, args| {
        Ok(delete(vm, args, "*-delete-*")?.1.into())
    }),
    Native::new("cog-delete-recursive! atom [node]", "Deletes an atom and all links above it, from storage and memory.", |vm, args| {
        Ok(delete(vm, args, "*-delete-recursive-*")?.0.revived()?.into())
    }),
    Native::new("load-frames [node]", "Makes the stored frames, empty, and lists the topmost.", |vm, args| {
        Ok(Value::list(ask(vm, args, "*-load-frames-*")?.as_values().unwrap_or_default().to_vec()))
    }),
    Native::new("monitor-storage [node]", "A line on the node's state.", |vm, args| {
        match ask(vm, args, "*-monitor-*")? {
            Atomese::String(lines) => Ok(lines.concat().into()),
            other => Ok(other.into()),
        }
    }),
    Native::new(
        "fetch-query query key [time-key] [fresh?] [node]",
        "Leaves the query's result under the key: the one that is there, or a new one from memory and storage.",
        fetch_query,
    ),
    Native::new("store-referrers atom [node]", "Stores the topmost links above an atom.", |vm, args| climb(vm, args, false)),
    Native::new("load-referrers atom [node]", "Loads all links above an atom.", |vm, args| climb(vm, args, true)),
};

const FILE_NATIVES: &[Native] = &[Native::new(
    "save-file path [space]",
    "Replaces a file with the space's atoms and values, sorted. A crash leaves the old file or the new.",
    |vm, args| {
        let space = args.optional(1, |args, at| args.expect(at, "an AtomSpace", space_in))?;
        let space = space.unwrap_or_else(|| vm.context().space().clone());
        Ok(storage::save_file(&space, &*args.string(0)?)?.into())
    },
)];

/// `(*-open-*)` makes `(Predicate "*-open-*")`, and so on.
fn resolve(name: &str) -> Option<Value> {
    let message = *MESSAGES
        .iter()
        .chain([&ALLOW_TRUNCATED])
        .find(|message| **message == name)?;
    let make = move |vm: &mut Vm, _: Args<'_>| Ok(predicate(vm, message)?.into());
    Some(
        NativeClosure::new(
            message,
            "The predicate of this message to storage nodes.",
            make,
        )
        .into(),
    )
}

fn list() -> Vec<String> {
    MESSAGES
        .iter()
        .chain([&ALLOW_TRUNCATED])
        .map(|&message| message.into())
        .collect()
}

/// Scripts count on a message being an atom of the current space, once it has been sent.
fn predicate(vm: &mut Vm, message: &str) -> Result<Atom> {
    let added = vm.context().space().node(types::PredicateNode, message);
    Ok(added.or_else(|_| Atom::node(types::PredicateNode, message))?)
}

fn space_in(value: &Value) -> Option<atomspace::AtomSpace> {
    value.to_atomese()?.as_atom()?.to_space()
}

fn default_node(vm: &Vm) -> Option<Atom> {
    vm.state::<DefaultNode>()
        .0
        .lock()
        .clone()
        .or_else(|| vm.state::<Keeper>().0.get().cloned())
}

/// A node stays open when its space is cleared, so a stale one will do.
fn given_node(args: Args<'_>, at: usize) -> Result<Atom> {
    args.expect(at, "a StorageNode", |it| match it {
        Value::Atom(node) if Node::of(node).is_ok() => Some(node.clone()),
        _ => None,
    })
}

fn addressee(vm: &mut Vm, args: Args<'_>, at: usize, message: &str) -> Result<Atom> {
    let given = args
        .get(at)
        .filter(|it| it.is_true())
        .map(|_| given_node(args, at))
        .transpose()?;
    let node = given.or_else(|| default_node(vm)).ok_or_else(|| {
        Error::atomese("no storage node is open")
            .with_help("open one with cog-open, or name one as the last argument")
    })?;
    predicate(vm, message).map(|_| node)
}

fn send(
    vm: &mut Vm,
    args: Args<'_>,
    message: &str,
    shape: Shape,
    mut count: usize,
) -> Result<Value> {
    let (space, mut sent) = (vm.context().space().clone(), Vec::new());
    match shape {
        Shape::Space if args.len() == 2 || args.first().and_then(space_in).is_some() => {
            sent.push((&args.expect(0, "an AtomSpace", space_in)?).into());
            count = 1;
        }
        Shape::Space | Shape::Fetch => sent.push((&space).into()),
        Shape::Plain | Shape::Echo => {}
    }
    let is_of_type = message.ends_with("-type-*");
    for at in (0..count).filter(|_| shape != Shape::Space) {
        sent.push(match &args[at] {
            Value::Atom(_) => args.atom(at)?.into(),
            _ if is_of_type && at + 1 == count => {
                Atom::node(types::TypeNode, args.atom_type(at)?.name())?.into()
            }
            _ if at == 2 => args.atomese(at)?,
            _ => return Err(args.wrong(at, "an atom")),
        });
    }
    let node = addressee(vm, args, count, message)?;
    vm.with_callbacks(|context| internal::send(context, Node::of(&node)?, message, &sent.into()))?;
    if message == "*-barrier-*" && args.len() == count {
        // The kept space is saved even while another node is the default.
        let keeper = vm
            .state::<Keeper>()
            .0
            .get()
            .filter(|keeper| **keeper != node)
            .cloned();
        if keeper.is_some() {
            commit_kept(vm)?;
        }
    }
    Ok(match shape {
        Shape::Echo => args[0].clone(),
        Shape::Fetch if count == 2 || !is_of_type => seen(vm, args)?,
        _ => node.revived()?.into(),
    })
}

/// The current space's copy of the first argument.
fn seen(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let Value::Atom(atom) = &args[0] else {
        return Err(args.wrong(0, "an atom"));
    };
    Ok(vm
        .context()
        .space()
        .find(atom)
        .map_or_else(|| args[0].clone(), Value::from))
}

fn ask(vm: &mut Vm, args: Args<'_>, message: &str) -> Result<Atomese> {
    let (node, key) = (addressee(vm, args, 0, message)?, predicate(vm, message)?);
    Ok(vm.context().value(&node, &key)?.unwrap_or(Atomese::Void))
}

fn open(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let (atom, mut is_read_only) = (given_node(args, 0)?, false);
    for (option, at) in args[1..].chunks(2).zip((1..).step_by(2)) {
        match option {
            [Value::Keyword(name), value] if name.name() == "read-only" => {
                is_read_only = value.is_true()
            }
            [Value::Keyword(name), value] if name.name() == "allow-truncated" => {
                let key = Atom::node(types::PredicateNode, ALLOW_TRUNCATED)?;
                let home = atom.space().unwrap_or_else(|| vm.context().space().clone());
                home.set_value(&atom, &key, [value.is_true()])?;
            }
            _ => return Err(args.wrong(at, "#:read-only or #:allow-truncated, and a boolean")),
        }
    }
    predicate(
        vm,
        if is_read_only {
            "*-open-ro-*"
        } else {
            "*-open-*"
        },
    )?;
    let node = Node::of(&atom)?;
    if is_read_only || !(node.is_open() && node.is_connected()) {
        // A server may have gone away, and come back.
        let _reported_before = (!is_read_only).then(|| node.close());
        node.open(None, is_read_only)?;
        node.set_owner(vm.context().session());
    }
    *vm.state::<DefaultNode>().0.lock() = Some(atom);
    Ok(args[0].clone())
}

fn close(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    if args.is_empty() && default_node(vm).is_none() {
        return Ok(false.into());
    }
    let node = addressee(vm, args, 0, "*-close-*")?;
    vm.state::<DefaultNode>()
        .0
        .lock()
        .take_if(|default| default.same_content(&node));
    match vm.state::<Keeper>().0.get() == Some(&node) {
        // What the script does next is to be kept as well.
        true => commit_kept(vm)?,
        false => Node::of(&node)?.close()?,
    }
    Ok(node.revived()?.into())
}

fn delete(vm: &mut Vm, args: Args<'_>, message: &str) -> Result<(Atom, bool)> {
    let (atom, node) = (args.atom(0)?, addressee(vm, args, 1, message)?);
    let (backend, space) = (Node::of(&node)?.backend()?, vm.context().space());
    Ok((
        node,
        internal::delete(&*backend, space, atom, message != "*-delete-*")?,
    ))
}

fn fetch_query(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let mut sent: Vec<Atomese> = vec![
        vm.context().space().into(),
        args.atom(0)?.into(),
        args.atom(1)?.into(),
    ];
    let is_node = |at: &usize| given_node(args, *at).is_ok();
    let count = (2..args.len()).find(is_node).unwrap_or(args.len().min(4));
    if count > 2 && args[2].is_true() && !args[2].is_nil() {
        sent.push(args.atom(2)?.into());
    }
    sent.push([count > 3 && args[3].is_true()].into());
    let node = addressee(vm, args, count, "*-fetch-query-*")?;
    vm.with_callbacks(|context| {
        internal::send(context, Node::of(&node)?, "*-fetch-query-*", &sent.into())
    })?;
    seen(vm, args)
}

fn climb(vm: &mut Vm, args: Args<'_>, fetches: bool) -> Result<Value> {
    let message = if fetches {
        "*-fetch-incoming-set-*"
    } else {
        "*-store-atom-*"
    };
    let backend = Node::of(&addressee(vm, args, 1, message)?)?.backend()?;
    let (mut waiting, mut met) = (
        vec![args.atom(0)?.clone()],
        std::collections::HashSet::new(),
    );
    while let Some(atom) = waiting.pop() {
        vm.check_interrupt()?;
        if fetches {
            vm.with_callbacks(|context| {
                internal::fetch(context, &*backend, Read::Incoming(&atom, None))
            })?;
        }
        let holders = vm.context().space().incoming(&atom);
        if holders.len() == 0 && !fetches {
            backend.write(Write::Atom(&atom))?;
        }
        waiting.extend(holders.filter(|holder| met.insert(holder.clone())));
    }
    Ok(args[0].clone())
}
