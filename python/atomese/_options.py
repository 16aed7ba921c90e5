"""The options of an import or an export, from keywords to the settings that the command line has too."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from . import _native
from .errors import ArgumentError, DataError

# `as` is a keyword of Python.
_RENAMED = {"as": "layout"}


def _keyword(name: str) -> str:
    return _RENAMED.get(name, name).replace("-", "_")


def settings(known: list[tuple[str, bool]], options: dict[str, Any]) -> list[tuple[str, str]]:
    by_keyword = {_keyword(name): (name, is_flag) for name, is_flag in known}
    pairs = []
    for keyword, given in options.items():
        if keyword not in by_keyword:
            raise TypeError(f"there is no option {keyword!r}, only {', '.join(by_keyword)}")
        name, is_flag = by_keyword[keyword]
        if given is None:
            continue
        if is_flag != isinstance(given, bool):
            raise TypeError(f"the option {keyword!r} must {'' if is_flag else 'not '}be True or False")
        for item in given if isinstance(given, list | tuple) else [given]:
            if not isinstance(item, str | int | os.PathLike):
                raise TypeError(f"the option {keyword!r} cannot be a {type(item).__name__}")
            pairs.append((name, str(item).lower() if is_flag else str(item)))
    return pairs


def _as_keyword(found: re.Match[str]) -> str:
    flags = dict(_native.import_options() + _native.export_options())
    name, word = found[1], found[2] or ""
    if name not in flags:
        return found[0]
    if flags[name]:
        return f"{_keyword(name)}=True{word}"
    if word.strip() in ("", "and", "or", "is", "are", "to", "for", "if", "with", "that"):
        return f"{_keyword(name)}={word}"
    return f'{_keyword(name)}="{word.strip()}"'


def in_keywords(message: str) -> str:
    """Rewrites `--repeats sum` as `repeats="sum"`, but not within the cells that a message quotes."""
    pattern = r"`[^`\n]*`|\"[^\"\n]*\"|(?<= )--([a-z-]+)( (?!-)[\w.-]+(?:,[\w.-]+)*)?"
    return re.sub(pattern, lambda found: _as_keyword(found) if found[1] else found[0], message)


@contextmanager
def errors_in_keywords() -> Iterator[None]:
    try:
        yield
    except (ArgumentError, DataError) as error:
        error.args = (in_keywords(str(error)),)
        raise
