"""Calls the Scheme procedures that define the matrix algorithms and the models."""

import re
from typing import Any

from . import _native
from ._aliases import Access
from ._native import Space
from ._values import Wrapper, plain
from .errors import ArgumentError, Error, ScriptError

MATRIX = "atomese matrix"
LEARN = "atomese learn"


def _passed(argument: Any) -> Any:
    if isinstance(argument, Wrapper):
        return argument._item
    if isinstance(argument, list | tuple):
        return [_passed(item) for item in argument]
    return plain(argument)


def call(space: Space, access: Access, module: str, name: str, /, *arguments: Any, **options: Any) -> Any:
    """An option that is `None` is left out, so that it has the procedure's own default."""
    keywords = [(word.replace("_", "-"), _passed(option)) for word, option in options.items() if option is not None]
    try:
        return _native.call_scheme(space, access, module, name, _passed(arguments), keywords)[0]
    except ScriptError as error:
        # The procedure has refused its arguments, and the caller has written no Scheme.
        message = re.sub(r"^In procedure \S+: ", "", str(error))
        kind = TypeError if error.__dict__["_key"] == "wrong-type-arg" else ArgumentError
        raise kind(_in_python_words(message)) from None
    except Error as error:
        message, separator, advice = str(error).rpartition("\nhelp: ")
        if separator and "#:distinct" not in advice:
            error.args = (message + separator + _in_python_words(advice),)
        raise


def _in_python_words(text: str) -> str:
    """`#:on-epoch` becomes `on_epoch`, and `create-index!` becomes `create_index`."""
    pattern = r"#:([a-z-]+)|\b([a-z]+(?:-[a-z]+)+)!|\b(list-indexes)"
    return re.sub(pattern, lambda found: (found[1] or found[2] or found[3]).replace("-", "_"), text)


def symbol(name: str | None) -> _native.Symbol | None:
    return None if name is None else _native.Symbol(name)
