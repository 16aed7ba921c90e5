"""Atoms that are in no graph, and the names that stand for atoms."""

import numbers
from typing import TypeAlias

from . import _native
from ._native import Atom

AtomLike: TypeAlias = Atom | str | int
"""An atom, or the name of a node. An integer stands for its digits."""


def name_of(name: object) -> str:
    if isinstance(name, str):
        return name
    if isinstance(name, numbers.Integral) and not isinstance(name, bool):
        return str(name)
    raise TypeError(f"expected an atom or a name, but got {type(name).__name__}")


def to_atom(atom: object, node_type: str = "ConceptNode") -> Atom:
    return atom if isinstance(atom, Atom) else _native.free_node(node_type, name_of(atom))


def to_key(key: object) -> Atom:
    return to_atom(key, "PredicateNode")


def node(name: str | int, type: str = "Concept") -> Atom:
    """The node of this name and type, in no graph. A new type is declared as a kind of `Concept`."""
    return _native.free_node(_native.node_type(type), name_of(name))


def link(type: str, *members: AtomLike) -> Atom:
    """The link of this type and these members, in no graph. A name stands for its `Concept`."""
    return _native.free_link(type, [to_atom(member) for member in members])


def fact(relation: AtomLike, *members: AtomLike) -> Atom:
    """The link that a query's clause `(relation member ...)` matches, in no graph."""
    return link("EdgeLink", to_key(relation), link("ListLink", *members))


def read_atom(text: str) -> Atom:
    """The atom that a text such as `(Inheritance (Concept "cat") (Concept "pet"))` spells, in no graph."""
    return _native.read_atom(text)


def fact_parts(atom: Atom) -> tuple[str, list[Atom]]:
    """The relation and the members of a fact. For any other link, its type and its members."""
    match atom.members:
        case [predicate, members] if atom.is_a("EdgeLink") and predicate.is_node and members.is_a("ListLink"):
            return predicate.name, members.members
        case members:
            return atom.type.removesuffix("Link"), members
