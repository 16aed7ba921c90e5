"""The functions of programs from before 2025, which several deprecated modules export."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from atomese import _native

from ._atoms import Atom, AtomSpace, atom_of, space_of
from ._current import state
from ._spaces import get_thread_atomspace, pop_thread_atomspace, push_thread_atomspace, set_thread_atomspace
from ._values import TruthValue


def set_default_atomspace(atomspace: AtomSpace) -> None:
    """A deprecated name of `set_thread_atomspace`."""
    warnings.warn("set_default_atomspace is deprecated; use set_thread_atomspace", DeprecationWarning, stacklevel=2)
    set_thread_atomspace(atomspace)


def get_default_atomspace() -> AtomSpace:
    """A deprecated name of `get_thread_atomspace`."""
    warnings.warn("get_default_atomspace is deprecated; use get_thread_atomspace", DeprecationWarning, stacklevel=2)
    return get_thread_atomspace()


def initialize_opencog(atomspace: AtomSpace, config: object = None) -> None:
    """Make a space this thread's current one."""
    set_thread_atomspace(atomspace)


def finalize_opencog() -> None:
    """Go back to the space that the thread started in."""
    state.space = None


@contextmanager
def tmp_atomspace() -> Iterator[AtomSpace]:
    """A temporary child of the current space, for the length of a `with` block."""
    child = push_thread_atomspace()
    try:
        yield child
    finally:
        pop_thread_atomspace()


def execute_atom(atomspace: AtomSpace, atom: Atom) -> Any:
    """As `atomspace.execute(atom)`."""
    return atomspace.execute(atom)


def evaluate_atom(atomspace: AtomSpace, atom: Atom) -> TruthValue:
    """Evaluate a condition in a space, to a truth value."""
    truth, _ = _native.call_scheme(space_of(atomspace), "changes", "opencog", "cog-evaluate!", [atom_of(atom, "atom")], [])
    return TruthValue._of(truth)
