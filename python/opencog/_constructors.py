"""A function for each type of node and link, which adds to the thread's current space."""

import keyword
from collections.abc import Callable
from typing import Any

from atomese import _native

from ._atoms import Atom, new_link, with_truth
from ._current import current
from ._text import stored
from ._types import name_of
from ._values import TruthValue


def _node(type_name: str, name: Any, tv: TruthValue | None) -> Atom:
    if isinstance(name, list):
        name = " ".join(map(str, name))
    elif isinstance(name, int | float):
        name = str(name)
    elif not isinstance(name, str):
        raise TypeError(f"the name of a {type_name} must be a str, a number or a list, and not {type(name).__name__}")
    return with_truth(current().add_node(type_name, stored(name)), tv)


def _link(type_name: str, members: Any, tv: TruthValue | None) -> Atom:
    atoms = []
    for member in members:
        if not isinstance(member, Atom):
            raise TypeError(f"the members of a {type_name} must be atoms, and not {type(member).__name__}")
        atoms.append(member._item)
    return with_truth(new_link(current(), type_name, atoms), tv)


def add_node(t: int, atom_name: Any, tv: TruthValue | None = None) -> Atom:
    """Add a node of this type to the current space."""
    return _node(name_of(t), atom_name, tv)


def add_link(t: int, outgoing: list[Atom] | tuple[Atom, ...], tv: TruthValue | None = None) -> Atom:
    """Add a link of this type to the current space."""
    return _link(name_of(t), outgoing, tv)


def _node_constructor(type_name: str) -> Callable[..., Atom]:
    def construct(name: Any, tv: TruthValue | None = None) -> Atom:
        return _node(type_name, name, tv)

    return construct


def _link_constructor(type_name: str) -> Callable[..., Atom]:
    def construct(*members: Any, tv: TruthValue | None = None) -> Atom:
        if members and isinstance(members[-1], TruthValue):
            members, tv = members[:-1], members[-1]
        is_one_list = len(members) == 1 and isinstance(members[0], list)
        return _link(type_name, members[0] if is_one_list else members, tv)

    return construct


def constructors(ancestor: str = "Atom") -> dict[str, Callable[..., Atom]]:
    """The function of each long and short name, for the types at and below `ancestor`."""
    node, link, wanted = (_native.type_number(name) or 0 for name in ("Node", "Link", ancestor))
    functions = {}
    for number, name, short_name in _native.all_types():
        is_node = _native.is_a(number, node)
        if name == "AtomSpace" or not (is_node or _native.is_a(number, link)) or not _native.is_a(number, wanted):
            continue
        construct = (_node_constructor if is_node else _link_constructor)(name)
        construct.__name__ = construct.__qualname__ = name
        construct.__doc__ = f"Add a {name} to the current space, or find it there."
        functions[name] = construct
        if name != "TypeNode" and not keyword.iskeyword(short_name) and _native.type_number(short_name) == number:
            functions[short_name] = construct
    return functions
