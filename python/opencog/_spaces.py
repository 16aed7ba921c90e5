"""Reads and changes the thread's current space."""

import warnings

from ._atoms import AtomSpace, space_of, wrap_space
from ._current import call, current, state


def get_thread_atomspace() -> AtomSpace:
    """The space that this thread's constructors add to."""
    return wrap_space(current())


def set_thread_atomspace(atomspace: AtomSpace) -> None:
    """Make a space this thread's current one."""
    state.space = space_of(atomspace)


def push_thread_atomspace() -> AtomSpace:
    """Make a temporary child of the current space the current one, and return it."""
    state.pushed_from += (current(),)
    call("cog-push-atomspace")
    return get_thread_atomspace()


def pop_thread_atomspace() -> None:
    """Go back to the space that was current at the last push, and empty the child."""
    state.pushed_from = state.pushed_from[:-1]
    call("cog-pop-atomspace")


def create_child_atomspace(parent: AtomSpace) -> AtomSpace:
    """A deprecated form of `AtomSpace(parent)`."""
    warnings.warn("create_child_atomspace is deprecated; use AtomSpace(parent)", DeprecationWarning, stacklevel=2)
    return AtomSpace(parent)
