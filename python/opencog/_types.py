"""Types, which are small integers here."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace

from atomese import _native

NO_TYPE = 0xFFFF

typedict: dict[str, int] = {"NO_TYPE": NO_TYPE}
types = SimpleNamespace()
_names: dict[int, str] = {}
_labels: set[str] = set()


def regenerate_types() -> SimpleNamespace:
    """Add the types that have been declared since the import to `types`, and return that."""
    for number, name, _ in _native.all_types():
        typedict[name] = number
        _names[number] = name
    vars(types).update(typedict)
    return types


def checked(ty: object) -> int:
    if not isinstance(ty, int):
        raise TypeError(f"a type must be an integer, such as types.ConceptNode, and not {type(ty).__name__}")
    return ty


def get_type(name: str) -> int:
    """The type with this name, or `NO_TYPE`."""
    if not isinstance(name, str):
        raise TypeError(f"the name of a type must be a str, and not {type(name).__name__}")
    number = _native.type_number(name)
    return NO_TYPE if number is None else number


def get_type_name(t: int) -> str:
    """A type's long name. It is empty for a number that is no type."""
    if checked(t) == NO_TYPE:
        return "*** Bottom Type! ***"
    if t not in _names:
        _names.update((number, name) for number, name, _ in _native.all_types())
    return _names.get(t, "")


def name_of(ty: int) -> str:
    name = get_type_name(ty)
    if not name or ty == NO_TYPE:
        raise RuntimeError(f"{ty} is not a type")
    return name


def is_a(t1: int, t2: int) -> bool:
    """Whether the first type is the second, or lies below it."""
    return all(0 <= checked(ty) < NO_TYPE for ty in (t1, t2)) and _native.is_a(t1, t2)


def decl_type(parent: int, name: str) -> int:
    """Declare a type, add it to `types`, and return it."""
    number = _native.declare_type(name, name_of(parent))
    regenerate_types()
    return number


def begin_type_decls(module: str) -> bool:
    """Return whether types were declared under this label before."""
    was_used = module in _labels
    _labels.add(module)
    return was_used


def end_type_decls() -> None:
    """End what `begin_type_decls` began. Each type can be used as soon as it is declared."""


@contextmanager
def type_decl_context(module: str) -> Iterator[None]:
    """A block of `decl_type` calls, whose label must be new."""
    if begin_type_decls(module):
        raise RuntimeError(f"the types of {module!r} are declared already")
    yield


regenerate_types()
