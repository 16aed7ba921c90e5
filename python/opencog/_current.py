"""The process's one interpreter, and each thread's current space, which Python and Scheme share."""

import atexit
import functools
import threading
from typing import Any

from atomese import _native
from atomese._native import Space

_lock = threading.Lock()
_first_space: Space | None = None


class _ThreadState(threading.local):
    space: Space | None = None
    # The spaces that were current at the pushes that have not been popped.
    pushed_from: tuple[Space, ...] = ()


state = _ThreadState()


def adopt(space: Space) -> bool:
    """Use the interpreter of the `atomese` command. Returns whether this is its first call."""
    global _first_space
    with _lock:
        is_first = _first_space is None
        if is_first:
            _first_space = space
    return is_first


def first_space() -> Space:
    """It is made at the first use, so that a process that has only imported the package can fork."""
    global _first_space
    if _first_space is not None:
        return _first_space
    from ._calls import answer

    with _lock:
        if _first_space is None:
            space = _native.open_memory(None)
            _native.answer_calls(space, answer)
            _first_space = space
        return _first_space


def current() -> Space:
    space = state.space
    if space is None:
        space = state.space = getattr(threading.current_thread(), "_opencog_space", None) or first_space()
    return space


def call(name: str, *arguments: Any) -> Any:
    """Call a procedure of `(opencog)`, which may make another space the current one."""
    result, state.space = _native.call_scheme(current(), "changes", "opencog", name, arguments, [])
    return result


@atexit.register
def _close_stores() -> None:
    """As at the end of a script, storage nodes that are still open save their writes."""
    if _first_space is not None and not _first_space.is_closed:
        _first_space.close_nodes()


_make_thread = threading.Thread.__init__


@functools.wraps(_make_thread)
def _make_thread_with_space(thread: Any, *arguments: Any, **options: Any) -> None:
    """A thread starts in the space that its maker had set. One that was only pushed is soon emptied."""
    _make_thread(thread, *arguments, **options)
    inherited = getattr(threading.current_thread(), "_opencog_space", None)
    thread._opencog_space = state.pushed_from[0] if state.pushed_from else state.space or inherited


threading.Thread.__init__ = _make_thread_with_space  # type: ignore[method-assign, assignment]
