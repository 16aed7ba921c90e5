//! The current space of a thread, its temporary frames, and the modes of a space.

use std::thread::ThreadId;

use atomspace::AtomSpace;
use parking_lot::Mutex;

use crate::{Args, Native, Result, Value, Vm};

pub(super) static NATIVES: &[Native] = &[
    Native::new(
        "cog-atomspace? object",
        "Whether this is a space.",
        |_, args| Ok(space_in(&args[0]).is_some().into()),
    ),
    Native::new(
        "cog-atomspace [atom]",
        "The current space; or the atom's, or #f if it has none.",
        |vm, args| {
            let space = match args.optional(0, Args::atom)? {
                Some(atom) => atom.space(),
                None => Some(vm.context().space().clone()),
            };
            Ok(space.as_ref().map(space_to_scheme).into())
        },
    ),
    Native::new("%first-space", "", |vm, _| {
        Ok(vm
            .state::<FirstSpace>()
            .space
            .lock()
            .as_ref()
            .map(space_to_scheme)
            .into())
    }),
    Native::new(
        "cog-set-atomspace! space",
        "Makes the space the current one of this thread, and returns the one that was.",
        |vm, args| {
            let Some(space) = space_in(&args[0]) else {
                return Ok(false.into());
            };
            Ok(space_to_scheme(&vm.context().set_space(space)))
        },
    ),
    Native::new(
        "cog-push-atomspace",
        "Enters a temporary frame, and returns the space that was current.",
        push,
    ),
    Native::new(
        "cog-pop-atomspace",
        "Leaves the last temporary frame, and discards its atoms.",
        pop,
    ),
    Native::new(
        "with-transaction thunk",
        "Calls the thunk, and gives its result. If it does not return, all its changes to atoms are taken back.\n\
         Other threads' queries and barriers see all of them or none.",
        |vm, args| {
            let thunk = args.procedure(0)?;
            vm.context()
                .space()
                .clone()
                .transaction(|| vm.call_for_values(thunk, &[]))
        },
    ),
    Native::new(
        "cog-atomspace-env [space]",
        "The space's direct parents.",
        |vm, args| {
            Ok(Value::list(
                args.space(0, vm)?.parents().iter().map(space_to_scheme),
            ))
        },
    ),
    Native::new(
        "cog-atomspace-clear [space]",
        "Removes all of the space's own atoms.",
        |vm, args| {
            args.space(0, vm)?.clear()?;
            Ok(true.into())
        },
    ),
    Native::new(
        "cog-atomspace-readonly? [space]",
        "Whether the space refuses changes.",
        |vm, args| Ok(args.space(0, vm)?.is_read_only().into()),
    ),
    Native::new(
        "cog-atomspace-ro! [space]",
        "Makes the space refuse changes.",
        |vm, args| set(args.space(0, vm)?, AtomSpace::set_read_only, true),
    ),
    Native::new(
        "cog-atomspace-rw! [space]",
        "Lets the space be changed.",
        |vm, args| set(args.space(0, vm)?, AtomSpace::set_read_only, false),
    ),
    Native::new(
        "cog-atomspace-cow? [space]",
        "Whether changes to its parents' atoms stay in the space.",
        |vm, args| Ok(args.space(0, vm)?.is_copy_on_write().into()),
    ),
    Native::new(
        "cog-atomspace-cow! stay [space]",
        "Says whether changes to its parents' atoms stay in the space.",
        |vm, args| {
            set(
                args.space(1, vm)?,
                AtomSpace::set_copy_on_write,
                args[0].is_true(),
            )
        },
    ),
];

fn space_in(value: &Value) -> Option<AtomSpace> {
    value.as_live_atom()?.to_space()
}

fn space_to_scheme(space: &AtomSpace) -> Value {
    space.as_atom().clone().into()
}

fn set(space: AtomSpace, setter: fn(&AtomSpace, bool), state: bool) -> Result<Value> {
    setter(&space, state);
    Ok(true.into())
}

/// The space in which an interpreter's scripts start, until the interpreter is dropped.
#[derive(Default)]
pub(crate) struct FirstSpace {
    pub space: Mutex<Option<AtomSpace>>,
}

/// The temporary frames that threads have entered, oldest first.
#[derive(Default)]
struct PushedFrames {
    frames: Mutex<Vec<(ThreadId, AtomSpace)>>,
}

impl PushedFrames {
    fn push(&self, frame: AtomSpace) {
        self.frames
            .lock()
            .push((std::thread::current().id(), frame));
    }

    /// Removes the calling thread's latest frame.
    fn pop(&self) -> Option<AtomSpace> {
        let thread = std::thread::current().id();
        let mut frames = self.frames.lock();
        let latest = frames.iter().rposition(|(owner, _)| *owner == thread)?;
        let (_, frame) = frames.remove(latest);
        Some(frame)
    }
}

fn push(vm: &mut Vm, _: Args<'_>) -> Result<Value> {
    let frame = vm.context().space().child()?;
    vm.state::<PushedFrames>().push(frame.clone());
    Ok(space_to_scheme(&vm.context().set_space(frame)))
}

fn pop(vm: &mut Vm, _: Args<'_>) -> Result<Value> {
    if let Some(frame) = vm.state::<PushedFrames>().pop() {
        vm.context().set_space(frame.parents()[0].clone());
        frame.set_read_only(false);
        frame.clear()?;
    }
    Ok(Value::Unspecified)
}
