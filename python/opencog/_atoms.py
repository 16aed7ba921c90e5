"""`Atom` and `AtomSpace`."""

from collections.abc import Iterator
from typing import Any

from atomese import ArgumentError, Error, _native
from atomese._native import Space

from ._current import call, current, first_space
from ._text import restored, stored
from ._types import name_of
from ._values import TruthValue, Value, item_of, wrap


def atom_of(atom: object, argument: str) -> _native.Atom:
    if not isinstance(atom, Atom):
        raise TypeError(f"Argument '{argument}' has incorrect type (expected Atom, got {type(atom).__name__})")
    return atom._item


def space_of(space: object) -> Space:
    if not isinstance(space, AtomSpace):
        raise TypeError(f"expected an AtomSpace, but got {type(space).__name__}")
    return space._space


class Atom(Value):
    """A node or a link. Atoms are equal if their contents are, whatever their spaces."""

    __slots__ = ()
    _item: _native.Atom

    def _home(self) -> Space:
        space = current()
        return space.space_that_holds(self._item) or space

    @property
    def name(self) -> str:
        """A node's name. That of a link is empty."""
        return restored(self._item.name)

    @property
    def out(self) -> list["Atom"]:
        """A link's members."""
        return list(map(wrap_atom, self._item.members))

    @property
    def arity(self) -> int:
        """The number of its members."""
        return len(self._item.members)

    def to_list(self) -> list[Any]:
        """A link's members."""
        return self.out

    def get_out(self) -> list["Atom"]:
        """A link's members."""
        return self.out

    def _incoming(self, type_name: str | None) -> list["Atom"]:
        # A frame that sees this very atom may have links of its own that hold it.
        space = current()
        home = self._home()
        seen = space.find(self._item)
        viewer = space if seen is not None and space.space_that_holds(seen) == home else home
        return list(map(wrap_atom, viewer.incoming(self._item, type_name)))

    @property
    def incoming(self) -> list["Atom"]:
        """The links that hold it."""
        return self._incoming(None)

    def incoming_by_type(self, type: int) -> list["Atom"]:
        """The links of exactly this type that hold it."""
        return self._incoming(name_of(type))

    @property
    def atomspace(self) -> "AtomSpace":
        """The space that holds it."""
        space = current().space_that_holds(self._item)
        if space is None:
            raise RuntimeError(f"{self._item!r} is not in any AtomSpace")
        return wrap_space(space)

    def get_value(self, key: "Atom") -> Any:
        """Its value under a key, or `None`."""
        value = self._home().value(self._item, atom_of(key, "key"))
        return None if value is None else wrap(value)

    def get_keys(self) -> list["Atom"]:
        """The keys that it has values under."""
        return [wrap_atom(key) for key, _ in self._home().values(self._item)]

    def set_value(self, key: "Atom", value: Value) -> None:
        """Set a value in the atom's own space, as programs from before 2025 do."""
        self._home().set_value(self._item, atom_of(key, "key"), item_of(value))

    @property
    def tv(self) -> TruthValue:
        """Its truth value, as programs from before 2025 have it."""
        return TruthValue._of(call("cog-tv", self._item))

    @tv.setter
    def tv(self, truth: TruthValue) -> None:
        if not isinstance(truth, TruthValue):
            raise TypeError(f"expected a TruthValue, but got {type(truth).__name__}")
        self.set_value(tvkey, truth)

    def truth_value(self, mean: float, count: float) -> "Atom":
        """Set its truth value from a strength and a confidence, and return the atom."""
        self.tv = TruthValue(mean, count)
        return self

    def is_executable(self) -> bool:
        """Whether executing it would do anything."""
        return self._item.is_executable

    def execute(self) -> Any:
        """Execute it in its own space."""
        return wrap(self._home().execute(self._item))

    def long_string(self) -> str:
        """The text that Scheme prints, and a comment with its hash and its space's name."""
        space = current().space_that_holds(self._item)
        return f"{self.short_string()} ; [{hash(self):x}][{'' if space is None else space.atom.name}]"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Atom) and self._item == other._item

    def __hash__(self) -> int:
        return hash(self._item)

    def __lt__(self, other: object) -> bool:
        return isinstance(other, Atom) and self._item < other._item

    def __le__(self, other: object) -> bool:
        return isinstance(other, Atom) and self._item <= other._item

    def __gt__(self, other: object) -> bool:
        return isinstance(other, Atom) and other._item < self._item

    def __ge__(self, other: object) -> bool:
        return isinstance(other, Atom) and other._item <= self._item


tvkey = Atom._of(_native.free_node("PredicateNode", "*-TruthValueKey-*"))


def with_truth(atom: _native.Atom, tv: object) -> Atom:
    """Wrap a new atom. The older dialect gives it a truth value."""
    wrapped = Atom._of(atom)
    if tv is not None:
        wrapped.tv = tv  # type: ignore[assignment]
    return wrapped


def new_link(space: Space, type_name: str, members: list[_native.Atom]) -> _native.Atom:
    try:
        return space.add_link(type_name, members)
    except ArgumentError as error:
        # Programs look for the first word.
        raise RuntimeError(f"Expecting a well-formed link: {error}") from None


def _check_truth(tv: object) -> None:
    if tv is not None and not isinstance(tv, TruthValue):
        raise TypeError(f"a further argument can only be a TruthValue, and not {type(tv).__name__}")


def _members(atoms: object) -> list[_native.Atom]:
    if not isinstance(atoms, list):
        raise TypeError(f"the members must be a list, and not {type(atoms).__name__}")
    return [atom_of(member, "member") for member in atoms]


def _name(name: object) -> str:
    if not isinstance(name, str):
        raise TypeError(f"the name must be a str, and not {type(name).__name__}")
    return stored(name)


class AtomSpace(Atom):
    """A graph. One with a parent sees that one's atoms, and keeps its own to itself."""

    __slots__ = ("_space",)
    _space: Space

    def __init__(self, name: "str | AtomSpace | None" = None, parent: "AtomSpace | None" = None) -> None:
        """Make a space, and add it as an atom to the current one. It does not become the current one."""
        if isinstance(name, AtomSpace):
            if parent is not None:
                raise TypeError("the parent is given twice")
            name, parent = None, name
        arguments: list[Any] = [] if name is None else [_name(name)]
        if parent is not None:
            arguments.append(space_of(parent).atom)
        self._item = call("cog-new-atomspace", *arguments)
        self._space = wrap_atom(self._item)._space

    def add_node(self, t: int, atom_name: str, tv: TruthValue | None = None) -> Atom:
        """Add a node, or find it."""
        _check_truth(tv)
        return with_truth(self._space.add_node(name_of(t), _name(atom_name)), tv)

    def add_link(self, t: int, outgoing: list[Atom], tv: TruthValue | None = None) -> Atom:
        """Add a link, or find it."""
        _check_truth(tv)
        return with_truth(new_link(self._space, name_of(t), _members(outgoing)), tv)

    def add_atom(self, atom: Atom) -> Atom:
        """This space's copy of an atom from anywhere."""
        added: Atom = wrap_atom(self._space.add(atom_of(atom, "atom")))
        return added

    def set_value(self, atom: Atom, key: Atom, value: Value | None) -> Atom:  # type: ignore[override]
        """Set a value, and return the atom that has it. In a frame, that is a new copy."""
        item = None if value is None else item_of(value)
        owner: Atom = wrap_atom(self._space.set_value(atom_of(atom, "atom"), atom_of(key, "key"), item))
        return owner

    def remove(self, atom: Atom, recursive: bool = False) -> bool:
        """Remove an atom, and say whether that was done. One that a link holds stays, unless `recursive` is set."""
        return self._space.remove(atom_of(atom, "atom"), bool(recursive))

    def clear(self) -> None:
        """Remove all its own atoms."""
        self._space.clear()

    def size(self) -> int:
        """The number of atoms."""
        return self._space.count()

    def __len__(self) -> int:
        return self.size()

    def is_valid(self, atom: Atom) -> bool:
        """Whether it, or a parent, has the atom."""
        return self._space.find(atom_of(atom, "atom")) is not None

    def __contains__(self, atom: object) -> bool:
        return isinstance(atom, Atom) and self.is_valid(atom)

    def __iter__(self) -> Iterator[Atom]:
        return map(wrap_atom, self._space.atoms(None, True))

    def get_atoms_by_type(self, t: int, subtype: bool = True) -> list[Atom]:
        """The atoms of a type, and unless `subtype` is false, of those below it."""
        return list(map(wrap_atom, self._space.atoms(name_of(t), bool(subtype))))

    def is_node_in_atomspace(self, t: int, atom_name: str) -> bool:
        """Whether it has the node. Nothing is added."""
        return self._space.find(_native.free_node(name_of(t), _name(atom_name))) is not None

    def is_link_in_atomspace(self, t: int, outgoing: list[Atom]) -> bool:
        """Whether it has the link. Nothing is added."""
        try:
            link = _native.free_link(name_of(t), _members(outgoing))
        except Error:
            # No space has a malformed link.
            return False
        return self._space.find(link) is not None

    def execute(self, atom: Atom) -> Any:  # type: ignore[override]
        """Execute an atom here. A result that is an atom is added."""
        if atom is None:
            raise ValueError("there is no atom to execute")
        return wrap(self._space.execute(atom_of(atom, "atom")))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AtomSpace) and self._space == other._space

    def __hash__(self) -> int:
        return hash(self._item)


def wrap_space(space: Space) -> AtomSpace:
    wrapped = AtomSpace._of(space.atom)
    wrapped._space = space
    return wrapped


def wrap_atom(atom: _native.Atom) -> Any:
    space = first_space().space_that_is(atom) if atom.type == "AtomSpace" else None
    return Atom._of(atom) if space is None else wrap_space(space)
