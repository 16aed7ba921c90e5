"""The `atomese` command, whose scripts can call Python."""

import os
import signal
import sys
import sysconfig

from . import _native
from ._aliases import Item


def _call(space: _native.Space, name: str, arguments: list[Item]) -> Item:
    from opencog import _calls, _current

    if _current.adopt(space):
        # A script's procedures are in modules beside it, but those must hide no installed one.
        sys.path.append(os.getcwd())
    try:
        return _calls.answer(space, name, arguments)
    finally:
        sys.stdout.flush()


def main() -> int:
    """Run the command, and return its status."""
    # The command has handlers of its own.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    program = sys.argv[0]
    if program.endswith("__main__.py"):
        program = os.path.join(sysconfig.get_path("scripts"), "atomese")
    return _native.run_command(os.path.abspath(program), ["atomese", *sys.argv[1:]], _call)
