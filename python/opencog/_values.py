"""The classes of values that are no atoms."""

from collections.abc import Iterator
from typing import Any, Self

from atomese import _native
from atomese._aliases import Item

from . import _types
from ._current import call, current, first_space
from ._text import restored, stored


class Value:
    """The base of all values and atoms."""

    __slots__ = ("_item", "__weakref__")
    _item: Any

    @classmethod
    def _of(cls, item: Item) -> Self:
        value = object.__new__(cls)
        value._item = item
        return value

    @property
    def type(self) -> int:
        """Its exact type."""
        return _types.get_type(self._item.type)

    @property
    def type_name(self) -> str:
        """The long name of its type."""
        return str(self._item.type)

    def is_a(self, t: int) -> bool:
        """Whether its type is that one, or lies below it."""
        return _types.is_a(self.type, t)

    def is_atom(self) -> bool:
        """Whether it is a node, a link or a space."""
        return isinstance(self._item, _native.Atom)

    def is_node(self) -> bool:
        """Whether it is a node."""
        return bool(self._item.is_a("Node"))

    def is_link(self) -> bool:
        """Whether it is a link."""
        return bool(self._item.is_a("Link"))

    def to_list(self) -> list[Any]:
        """Its elements. A stream is sampled, and an open queue awaited."""
        items = _native.items_of(current() if self._item.is_foreign else None, self._item)
        if items and isinstance(items[0], str):
            return list(map(restored, items))
        return list(map(wrap, items)) if items and not isinstance(items[0], float | bool) else items

    def __iter__(self) -> Iterator[Any]:
        return iter(self.to_list())

    def short_string(self) -> str:
        """The text that Scheme prints."""
        return restored(_native.text_of(self._item)).removesuffix("\n")

    def long_string(self) -> str:
        """The text that Scheme prints. For an atom, a comment with its hash and its space follows."""
        return self.short_string()

    def __repr__(self) -> str:
        return self.short_string()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Value) and _native.are_equal(self._item, other._item)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self


def _several(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def item_of(value: object) -> Item:
    if not isinstance(value, Value):
        raise TypeError(f"expected a Value or an Atom, but got {type(value).__name__}")
    item: Item = value._item
    return item


class FloatValue(Value):
    """A vector of floats."""

    __slots__ = ()

    def __init__(self, arg: float | list[float] | tuple[float, ...] = ()) -> None:
        self._item = _native.floats(_several(arg))


class StringValue(Value):
    """A vector of strings."""

    __slots__ = ()

    def __init__(self, arg: str | list[str] | tuple[str, ...] = ()) -> None:
        self._item = _native.strings([stored(text) if isinstance(text, str) else text for text in _several(arg)])


class BoolValue(Value):
    """A vector of Booleans."""

    __slots__ = ()

    def __init__(self, arg: bool | list[bool] | tuple[bool, ...] = ()) -> None:
        self._item = _native.booleans([bool(bit) if isinstance(bit, int) else bit for bit in _several(arg)])


class LinkValue(Value):
    """A vector of values and atoms."""

    __slots__ = ()

    def __init__(self, arg: Value | list[Any] | tuple[Value, ...] = ()) -> None:
        self._item = _native.link_value([item_of(member) for member in _several(arg)])


class VoidValue(Value):
    """No value."""

    __slots__ = ()

    def __init__(self) -> None:
        self._item = _native.make_value(first_space(), "VoidValue", [])


class TruthValue(FloatValue):
    """A strength and a confidence, as programs from before 2025 have them."""

    __slots__ = ()

    def __init__(self, strength: float = 1.0, confidence: float = 1.0) -> None:
        self._item = _native.make_value(first_space(), "SimpleTruthValue", [_native.floats([strength, confidence])])

    @property
    def mean(self) -> float:
        """Its strength."""
        return float(call("cog-tv-mean", self._item))

    @property
    def confidence(self) -> float:
        """How sure that is, from 0 to 1."""
        return float(call("cog-tv-confidence", self._item))

    @property
    def count(self) -> float:
        """How many observations that stands for."""
        return float(call("cog-tv-count", self._item))


class _Container(Value):
    """Threads add to it and take from it, until it is closed."""

    __slots__ = ("_counted",)
    _TYPE: str
    # How many items `len` saw while it was closed. As in the reference, it leaves those out once it is open again.
    _counted: int

    def __init__(self, arg: Value | list[Any] | None = None) -> None:
        """Without items it is empty and open. With them it is closed."""
        items = [] if arg is None else [item_of(item) for item in _several(arg)]
        self._item = _native.make_value(first_space(), self._TYPE, items)
        if arg is None:
            self.open()

    def _queue(self) -> _native.Value:
        """The results of a query become a queue of their own before they are changed."""
        self._counted = 0
        if not self._item.is_queue:
            self._item = _native.make_value(current(), self._TYPE, _native.items_of(current(), self._item))
        queue: _native.Value = self._item
        return queue

    def open(self) -> None:
        """Let items be added."""
        counted = getattr(self, "_counted", 0)
        _native.queue_set_open(self._queue(), True)
        self._counted = counted

    def close(self) -> None:
        """End all waits. What it holds can still be taken."""
        _native.queue_set_open(self._queue(), False)

    def is_closed(self) -> bool:
        """Whether nothing can be added."""
        return not (self._item.is_queue and _native.queue_state(self._item)[0])

    def clear(self) -> None:
        """Drop all items."""
        _native.queue_clear(self._queue())

    def push(self, value: Value) -> None:
        """Add an item. It must be open."""
        if self.is_closed() or not _native.queue_push(self._item, item_of(value)):
            # Programs compare the whole text.
            raise RuntimeError("std::exception")

    append = push

    def pop(self) -> Any:
        """Take an item, and wait for one while it is open. When it is closed and empty, the result is a `VoidValue`."""
        return wrap(_native.queue_pop(current(), self._queue()))

    def __len__(self) -> int:
        if not self._item.is_queue:
            shape = self._item.shape
            return int(shape[0]) if shape else len(self.to_list())
        is_open, count = _native.queue_state(self._item)
        if is_open:
            return max(count - getattr(self, "_counted", 0), 0)
        self._counted = count
        return count


class QueueValue(_Container):
    """A queue that keeps the order of its items, and their repeats."""

    __slots__ = ()
    _TYPE = "QueueValue"


class UnisetValue(_Container):
    """A set that holds each content once."""

    __slots__ = ()
    _TYPE = "UnisetValue"

    add = _Container.push
    remove = _Container.pop


_CLASSES: list[tuple[str, type[Value]]] = [
    ("QueueValue", QueueValue),
    ("UnisetValue", UnisetValue),
    ("LinkValue", LinkValue),
    ("TruthValue", TruthValue),
    ("FloatValue", FloatValue),
    ("Float32Value", FloatValue),
    ("StringValue", StringValue),
    ("BoolValue", BoolValue),
    ("VoidValue", VoidValue),
]


def wrap(item: Item) -> Any:
    """An object of the nearest class."""
    from ._atoms import wrap_atom

    if isinstance(item, _native.Atom):
        return wrap_atom(item)
    for name, cls in _CLASSES:
        if item.is_a(name):
            return cls._of(item)
    return Value._of(item)
