"""Evaluates Scheme. Its definitions last between calls, and all threads and spaces share them."""

import functools
from typing import Any

from atomese import ScriptError, _native

from ._atoms import AtomSpace, space_of
from ._current import current, first_space, state
from ._text import restored, stored
from ._values import wrap

__all__ = ["scheme_eval", "scheme_eval_v"]


@functools.cache
def _import_opencog() -> None:
    _native.run_scheme(first_space(), "(use-modules (opencog))", False, [])


def _run(first: AtomSpace | str, code: str | None, as_text: bool) -> tuple[str, Any]:
    """What was printed, and the last result."""
    space = current() if code is None else space_of(first)
    text = first if code is None else code
    if not isinstance(text, str):
        raise TypeError(f"the code must be a str, and not {type(text).__name__}")
    _import_opencog()
    printed: list[str] = []
    try:
        result, last_space = _native.run_scheme(space, stored(text), as_text, printed)
    except ScriptError as error:
        raise RuntimeError("".join(printed) + error.__dict__["_report"].rstrip()) from None
    except RuntimeError:
        raise
    except Exception as error:
        # A procedure in Python has raised it, and Scheme has not caught it.
        raise RuntimeError(str(error)) from error
    if code is None:
        state.space = last_space
    return "".join(printed), result


def scheme_eval(first: AtomSpace | str, code: str | None = None, /) -> str:
    """Evaluate forms, in a space if that comes first, and else in the current one.

    The result has what they printed, the last value as `display` shows it, and a newline.
    """
    printed, result = _run(first, code, as_text=True)
    return restored(f"{printed}{result or ''}\n")


def scheme_eval_v(first: AtomSpace | str, code: str | None = None, /) -> Any:
    """As `scheme_eval`, but the result is the last value as an `Atom` or a `Value`. Anything else gives `None`."""
    _, result = _run(first, code, as_text=False)
    return wrap(result) if isinstance(result, _native.Atom | _native.Value) else None
