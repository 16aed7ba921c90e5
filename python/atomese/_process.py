"""What must happen when the process forks or ends."""

import atexit
import os
import threading

from . import _native
from ._database import close_all


def _after_fork() -> None:
    _native.note_fork()
    _native.set_main_thread(threading.get_ident())


def install_hooks() -> None:
    _native.set_main_thread(threading.main_thread().ident or 0)
    os.register_at_fork(after_in_child=_after_fork)
    # These run last, after the handlers of the program, and in the reverse of this order.
    atexit.register(_native.shut_down)
    atexit.register(close_all)
