"""The logger that Scheme's `(opencog logger)` writes to, and separate ones."""

import os
from typing import Any

from atomese import _native

from ._current import first_space

__all__ = ["Logger", "create_logger", "log"]

_LEVELS = ["NONE", "ERROR", "WARN", "INFO", "DEBUG", "FINE"]


class Logger:
    """A handle on the process's logger."""

    NONE, ERROR, WARN, INFO, DEBUG, FINE = range(len(_LEVELS))
    # A separate logger is the module of an interpreter of its own.
    _own_space: _native.Space | None = None

    def _call(self, name: str, *arguments: Any) -> Any:
        space = self._own_space or first_space()
        return _native.call_scheme(space, "nothing", "opencog logger", f"cog-logger-{name}", arguments, [])[0]

    def level_order(self) -> list[str]:
        """The names of the levels, from the coarsest."""
        return list(_LEVELS)

    def string_as_level(self, level_name: str) -> int:
        """The number of a level, whose name may be in either case."""
        if not isinstance(level_name, str):
            raise TypeError(f"a level's name must be a str, and not {type(level_name).__name__}")
        if level_name.upper() not in _LEVELS:
            raise ValueError(f"the level {level_name!r} is not one of {', '.join(_LEVELS)}")
        return _LEVELS.index(level_name.upper())

    def set_level(self, level_name: str) -> int:
        """Set the finest level that is logged, and return its number."""
        number = self.string_as_level(level_name)
        self._call("set-level!", level_name)
        return number

    def get_level(self) -> str:
        """The name of the finest level that is logged."""
        return str(self._call("get-level"))

    def is_enabled(self, level: int) -> bool:
        """Whether messages of this level are logged."""
        return level <= _LEVELS.index(self.get_level())

    def log(self, level: int, text: str) -> None:
        """Log a message at a level."""
        if self.ERROR <= level <= self.FINE:
            self._call(_LEVELS[level].lower(), "~A", str(text))

    def error(self, text: str) -> None:
        """Log a message at the level ERROR."""
        self.log(self.ERROR, text)

    def warn(self, text: str) -> None:
        """Log a message at the level WARN."""
        self.log(self.WARN, text)

    def info(self, text: str) -> None:
        """Log a message at the level INFO."""
        self.log(self.INFO, text)

    def debug(self, text: str) -> None:
        """Log a message at the level DEBUG."""
        self.log(self.DEBUG, text)

    def fine(self, text: str) -> None:
        """Log a message at the level FINE."""
        self.log(self.FINE, text)

    def set_component(self, name: str) -> None:
        """Set the name that each message carries."""
        self._call("set-component!", name)

    def use_stdout(self, use_it: bool = True) -> None:
        """Say whether messages are also printed."""
        self._call("set-stdout!", bool(use_it))

    def set_sync(self, is_synchronous: bool) -> None:
        """Do nothing, since each message is written at once."""

    def flush(self) -> None:
        """Write out the messages that were printed."""
        self._call("flush")


def create_logger(filename: str | os.PathLike[str]) -> Logger:
    """A separate logger, which writes to this file."""
    logger = Logger()
    logger._own_space = _native.open_memory(None)
    logger._call("set-filename!", os.fsdecode(filename))
    with open(filename, "a"):
        return logger


log = Logger()
