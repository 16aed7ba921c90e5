"""The methods of a `Database` on single atoms and their values, and its queries and rules."""

import numbers
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from . import _arrays, _native, _scheme
from ._aliases import Item
from ._atoms import AtomLike, fact, link, node, to_atom, to_key
from ._native import Atom, Space
from ._optional import is_instance
from ._pictures import Neighbourhood, Proof, Step
from ._table import Table
from ._values import Wrapper, from_value, listed, plain, stored_form, to_axis, to_value
from .errors import NotFoundError

_SIMPLE_PARAMETERS = frozenset([str, int, float, bool, Atom])


def _exact(number: Any) -> Any:
    return _arrays.exact_float(number) if isinstance(number, numbers.Integral) else number


class AtomMethods:
    """Wherever an atom is taken, a name stands for its `Concept`. As a key, it stands for its `Predicate`."""

    _space: Space

    def add(self, atom: AtomLike) -> Atom:
        """Add an atom with its members, unless it is there."""
        return self._space.add(to_atom(atom))

    def add_node(self, name: str | int, type: str = "Concept") -> Atom:
        """Add the node of this name and type, unless it is there."""
        return self.add(node(name, type))

    def add_link(self, type: str, *members: AtomLike) -> Atom:
        """Add the link of this type and these members, unless it is there."""
        return self.add(link(type, *members))

    def add_fact(self, relation: AtomLike, *members: AtomLike) -> Atom:
        """Add one fact of a relation, which may have any number of members. `add_edges` is for many."""
        return self.add(fact(relation, *members))

    def remove(self, atom: AtomLike, *, recursive: bool = False) -> bool:
        """Remove an atom, and say whether it is gone now. One that a link holds stays, unless `recursive` is set."""
        return self._space.remove(to_atom(atom), recursive)

    def clear(self) -> None:
        """Remove all atoms."""
        self._space.clear()

    def __contains__(self, atom: AtomLike) -> bool:
        return self._space.find(to_atom(atom)) is not None

    def count_atoms(self) -> int:
        """How many atoms there are. An edge is two of them, a link and the list of its ends."""
        return self._space.count()

    def atoms(self, type: str | None = None) -> list[Atom]:
        """All atoms, or those of a type and its subtypes, in no order."""
        return self._space.atoms(type, True)

    def incoming(self, atom: AtomLike, type: str | None = None) -> list[Atom]:
        """The links that have an atom as a member: all, or those of one type."""
        return self._space.incoming(to_atom(atom), type)

    def _known(self, atom: AtomLike) -> Atom:
        found = self._space.find(to_atom(atom))
        if found is None:
            advice = "" if isinstance(atom, Atom) else "\nhelp: for another type, give atomese.node(name, type)"
            raise NotFoundError(f"there is no {to_atom(atom)!r}{advice}")
        return found

    def get(self, atom: AtomLike, key: AtomLike, default: Any = None) -> Any:
        """An atom's value under a key, or the default. One number or text comes as that, and several as a list."""
        value = self._space.value(self._known(atom), to_key(key))
        return default if value is None else from_value(self._space, value)

    def values(self, atom: AtomLike) -> dict[str | Atom, Any]:
        """All values of an atom, by the names of their keys. A key that is no `Predicate` comes as its atom."""
        entries = self._space.values(self._known(atom))
        return {
            key.name if key.type == "PredicateNode" else key: from_value(self._space, value) for key, value in entries
        }

    def set(self, atom: AtomLike, key: AtomLike, value: Any) -> None:
        """Set a number, a text, a Boolean, an atom, a list or an array on an atom, which is added if need be.

        A time becomes its seconds since 1970. `None` removes the value.
        """
        if value is not None:
            self._space.set_value(to_atom(atom), to_key(key), to_value(value))
        elif atom in self:
            self._space.set_value(to_atom(atom), to_key(key), None)

    def increment(self, atom: AtomLike, key: AtomLike, amount: float | Iterable[float] = 1) -> None:
        """Add to a number or a vector, in one step that other threads cannot split. A missing one counts as 0."""
        amounts = amount if isinstance(amount, Iterable) else [amount]
        self._space.increment(to_atom(atom), to_key(key), [_exact(number) for number in amounts])

    def neighbourhood(self, atoms: Any, steps: int = 1, *, labels: AtomLike | None = None) -> Neighbourhood:
        """The links within so many steps of one atom or several. Its picture shows the values under `labels`."""
        centres = [self._known(atom) for atom in listed(atoms)]
        return Neighbourhood(self._space, centres, steps, None if labels is None else to_key(labels))

    def execute(self, atom: Atom | str) -> Any:
        """Execute an atom, or the one that a text spells, such as a `Meet` or an `ExecutionOutput`."""
        return from_value(self._space, self._space.execute(_native.read_atom(atom) if isinstance(atom, str) else atom))


class Procedures:
    """The functions that the nodes `(GroundedSchema "py: NAME")` of one connection call."""

    def __init__(self) -> None:
        self.by_name: dict[str, Callable[..., Any]] = {}

    def __call__(self, space: Space, name: str, arguments: list[Item]) -> Item:
        if name not in self.by_name:
            raise NotFoundError(f"there is no function {name!r}\nhelp: `create_function` names one")
        result = self.by_name[name](*(from_value(space, argument) for argument in arguments))
        return _native.make_value(space, "VoidValue", []) if result is None else to_value(result)


class QueryMethods:
    """A text marks a parameter with a comma, as in `,who`. Its value is given as a keyword, and is never parsed."""

    _space: Space

    def _parameters(self, given: dict[str, Any]) -> list[tuple[str, Any]]:
        return [
            (name, value if type(value) in _SIMPLE_PARAMETERS else self._parameter(name, stored_form(value)))
            for name, value in given.items()
        ]

    def _parameter(self, name: str, value: Any) -> Any:
        if isinstance(value, str | int | float | Atom):
            return value
        if isinstance(value, Wrapper):
            return value._value()
        is_frame = is_instance(value, "pandas", "DataFrame") or is_instance(value, "polars", "DataFrame")
        if is_frame or isinstance(value, Mapping | bytes) or not (_arrays.is_array(value) or isinstance(value, Collection)):
            advice = "\nhelp: give one column, or `db.matrix` of its numbers" * is_frame
            raise TypeError(f"the parameter {name!r} cannot be {type(value).__name__}{advice}")
        if is_instance(value, "pyarrow", "Array", "ChunkedArray"):
            value = value.to_pylist()
        elif not (_arrays.is_array(value) or isinstance(value, set | frozenset)):
            value = list(value)
        first = plain(next(iter(value), ""))
        if isinstance(value, set | frozenset) or isinstance(first, str | Atom):
            return _native.table_of_columns([name], [_native.axis_atoms(to_axis(self._space, value))])
        if not isinstance(first, numbers.Real) and not _arrays.is_array(value):
            raise TypeError(f"the parameter {name!r} must be a list of numbers, or of names")
        return _arrays.flat_value(_arrays.to_ndarray(value)) if _arrays.is_array(value) else to_value(value)

    def query(self, text: str, /, **parameters: Any) -> Table:
        """Answer a `select`. It is parsed and planned once, whatever its parameters are.

        A parameter is a name, a number, a time, a Boolean, an atom or a vector. For the clause `row`, it is a table, a
        matrix or a list of names.
        """
        return Table(self._space, _native.query(self._space, text, self._parameters(parameters), False))

    def explain(self, text: str, /, **parameters: Any) -> Table:
        """Run a `select`, and return its steps with their rows, times and devices."""
        return Table(self._space, _native.query(self._space, text, self._parameters(parameters), True))

    def describe(self) -> Table:
        """The relations, the types and the keys, each with a count and an example."""
        return Table(self._space, _native.describe(self._space))

    def define_rule(self, text: str, /, **parameters: Any) -> Atom:
        """Add a `define-rule`, whose facts any query then reads. `remove` takes the atom that this returns."""
        return _native.define_rule(self._space, text, self._parameters(parameters))

    def rules(self, relation: str | None = None) -> list[Atom]:
        """The atoms of all rules, or of those of one relation."""
        return _native.list_rules(self._space, relation)

    def materialize(self, relation: str) -> int:
        """Store the facts that rules derive for a relation, and count them."""
        return int(_scheme.call(self._space, "changes", "atomese query", "materialize!", relation))

    def why(self, clause: str, /, **parameters: Any) -> Proof | None:
        """A shortest proof of a fact such as `(ancestor ,kind "plant")`, or `None` if it does not hold."""
        text = clause if clause.split(None, 1)[:1] == ["(why"] else f"(why {clause}\n)"
        found = _native.why(self._space, text, self._parameters(parameters))
        if found is None:
            return None
        steps, printed, dot = found
        return Proof([Step(*step) for step in steps], printed, dot)
