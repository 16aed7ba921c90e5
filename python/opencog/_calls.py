"""Answers the calls of `py:` nodes, and `python-eval`."""

import contextlib
import importlib
import io
import sys
import traceback
from typing import Any

import atomese
from atomese import _native
from atomese._aliases import Item
from atomese._native import Space

from ._current import current, state
from ._values import Value, wrap

# An exception keeps the first of these classes that it has. Any other becomes a RuntimeError.
_KEPT_CLASSES = (
    ModuleNotFoundError, ImportError, TypeError, ValueError, ZeroDivisionError, AttributeError, KeyError, IndexError,
    NameError,
)


def _find(path: str) -> Any:
    first, *others = path.split(".")
    owner: Any = sys.modules["__main__"]
    parts = [first, *others]
    if others and first.isidentifier():
        with contextlib.suppress(ImportError):
            owner, parts = importlib.import_module(first), others
    for part in parts:
        if not hasattr(owner, part):
            raise RuntimeError(f"Python function '{path}': '{part}' not found in '{getattr(owner, '__name__', owner)}'")
        owner = getattr(owner, part)
    if not callable(owner):
        raise RuntimeError(f"Python object '{path}' is not callable")
    return owner


def _call(name: str, arguments: list[Item]) -> Item:
    function = _find(name)
    try:
        result = function(*map(wrap, arguments))
    except Exception as error:
        kept = (cls for cls in _KEPT_CLASSES if isinstance(error, cls) and not isinstance(error, atomese.Error))
        raise next(kept, RuntimeError)(f"Python error in {name}:\n{traceback.format_exc().rstrip()}") from error
    if isinstance(result, bool):
        return _native.booleans([result])
    if not isinstance(result, Value):
        raise RuntimeError(f"Python function '{name}' did not return Atomese, but {type(result).__name__}")
    item: Item = result._item
    return item


def _evaluate(code: str) -> Item:
    """What the statements print, and the space that is current after them."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            exec(compile(code, "<python-eval>", "exec"), vars(sys.modules["__main__"]))
        except Exception as error:
            own_frame = error.__traceback__
            traceback.print_exception(type(error), error, own_frame and own_frame.tb_next, file=printed)
    return _native.link_value([_native.strings([printed.getvalue()]), current().atom])


def answer(space: Space, name: str, arguments: list[Item]) -> Item:
    """Meanwhile the current space is the one in which the caller runs."""
    outer = state.space
    state.space = space
    try:
        match name, arguments:
            case "python-eval", [_native.Atom() as code]:
                return _evaluate(code.name)
            case _:
                return _call(name, arguments)
    finally:
        state.space = outer
