"""Converts between Python's objects and the values that atoms carry."""

import datetime
import numbers
import sys
from collections.abc import Iterable
from typing import Any

from . import _arrays, _native
from ._aliases import Item
from ._atoms import name_of
from ._native import Atom, Space
from ._optional import is_instance, require

_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)


class Wrapper:
    """A table or a formula: something of one database that is a value, or computes one."""

    __slots__ = ("_space", "_item")

    def __init__(self, space: Space, item: Item) -> None:
        self._space = space
        self._item = item

    def _value(self) -> _native.Value:
        assert isinstance(self._item, _native.Value)
        return self._item

    def __reduce__(self) -> Any:
        raise TypeError(f"a {type(self).__name__} cannot be pickled or copied; convert it, as with `to_pandas()`")


def plain(thing: Any) -> Any:
    """Python's own number or text for one of NumPy's."""
    is_scalar = is_instance(thing, "numpy", "number", "bool_", "str_")
    # NumPy counts a duration as an integer, which would lose its unit.
    return thing.item() if is_scalar and thing.dtype.kind != "m" else thing


def is_null(thing: Any) -> bool:
    """Whether it is one of the ways in which NumPy and pandas say that a cell is missing."""
    if isinstance(thing, float | datetime.datetime) or is_instance(thing, "numpy", "generic"):
        return bool(thing != thing)
    return thing is None or thing is getattr(sys.modules.get("pandas"), "NA", None)


def stored_form(thing: Any) -> Any:
    """As `plain`, and a time or a duration as the seconds that an import stores. A time without a zone is in UTC."""
    if is_instance(thing, "numpy", "datetime64", "timedelta64"):
        numpy = require("numpy")
        since = thing - numpy.datetime64(0, "s") if thing.dtype.kind == "M" else thing
        return float(since / numpy.timedelta64(1, "s"))
    if isinstance(thing, datetime.date) and not is_null(thing):
        if not isinstance(thing, datetime.datetime):
            thing = datetime.datetime.combine(thing, datetime.time())
        thing = (thing if thing.tzinfo else thing.replace(tzinfo=datetime.UTC)) - _EPOCH
    return thing / datetime.timedelta(seconds=1) if isinstance(thing, datetime.timedelta) else plain(thing)


def to_value(thing: Any) -> Item:
    thing = stored_form(thing)
    if isinstance(thing, Atom):
        return thing
    if isinstance(thing, Wrapper):
        return thing._value()
    if _arrays.is_array(thing):
        if getattr(getattr(thing, "dtype", None), "kind", "") in ("U", "O", "T"):
            return to_value(thing.tolist())
        array = _arrays.to_ndarray(thing)
        is_plain = array.ndim <= 1 and array.dtype.name in _arrays.PLAIN_TYPES
        return _arrays.flat_value(array) if is_plain else _arrays.device_value(array)
    if isinstance(thing, bool | numbers.Real | str):
        thing = [thing]
    if not isinstance(thing, list | tuple):
        raise TypeError(f"expected a number, text, an atom, a list or an array, but got {type(thing).__name__}")

    items = [stored_form(item) for item in thing]
    if all(isinstance(item, numbers.Real) and not isinstance(item, bool) for item in items):
        return _native.floats([_arrays.exact_float(item) for item in items])
    if all(isinstance(item, bool) for item in items):
        return _native.booleans(items)
    if all(isinstance(item, str) for item in items):
        return _native.strings(items)
    return _native.link_value([to_value(item) for item in items])


def from_value(space: Space, item: Item) -> Any:
    """One number, text or Boolean gives that, and several a list. Labels or axes give a `Matrix`."""
    from ._matrix import Matrix
    from ._table import Table

    if isinstance(item, Atom):
        return item
    if item.is_table:
        return Table(space, item)
    if item.type == "VoidValue":
        return None
    if item.is_foreign and item.type in _arrays.DTYPES and item.shape is not None:
        if item.type not in _arrays.PLAIN_TYPES.values():
            return _arrays.to_numpy(item)
        if len(item.shape) > 1 or _native.matrix_axis(item, True) is not None:
            return Matrix(space, item)
    items = _native.items_of(None if space.is_closed else space, item)
    if item.is_a("LinkValue"):
        return [from_value(space, member) for member in items]
    return items[0] if len(items) == 1 else items


def listed(atoms: Any) -> list[Atom | str]:
    """The atoms and names of one of them, or of any collection."""
    if is_instance(atoms, "pandas", "DataFrame") or is_instance(atoms, "polars", "DataFrame"):
        raise TypeError("expected names, but got a data frame\nhelp: give one of its columns, or its index")
    if isinstance(atoms, str | Atom) or not isinstance(atoms, Iterable):
        atoms = [atoms]
    elif hasattr(atoms, "to_pylist"):
        atoms = atoms.to_pylist()
    elif hasattr(atoms, "tolist"):
        atoms = atoms.tolist()
    return [atom if isinstance(atom, Atom | str) else name_of(atom) for atom in atoms]


def as_atoms(wrapper: Wrapper) -> _native.Value:
    """A table or a matrix that stands for its atoms. A mask would stand for the false rows too."""
    value = wrapper._value()
    if value.type == "BoolValue":
        raise TypeError("expected atoms, but got a mask\nhelp: give `[name for name, holds in mask.compute() if holds]`")
    return value


def to_axis(space: Space, atoms: Any, node_type: str = "ConceptNode") -> _native.Value:
    """What the procedures of matrices take as atoms: names, a table's first column, or a matrix's rows."""
    if isinstance(atoms, Wrapper):
        return as_atoms(atoms)
    return _native.axis_of_nodes(space, node_type, listed(atoms))
