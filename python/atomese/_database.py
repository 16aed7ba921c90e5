"""`open`, and the `Database` that it gives: its life, its transactions and its frames."""

import os
import sys
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Self

from . import _native, _scheme
from ._exchange import ExchangeMethods
from ._graph import Procedures
from ._kernels import Device, device_name
from ._learning import LearningMethods
from ._native import Space
from ._numbers import MatrixMethods
from ._values import from_value
from .errors import ArgumentError, ScriptError, TransactionError

_MODULES = "(use-modules (opencog) (opencog exec) (atomese query) (atomese matrix))"


class Server:
    """A running server. It stops when its database is closed."""

    def __init__(self, server: _native.Server) -> None:
        self._server = server
        self.url = f"cog://{server.address}"
        """What `atomese.open` takes."""

    def stop(self) -> None:
        """End all connections, and stop."""
        self._server.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()


@dataclass(eq=False)
class _Connection:
    """What a database and its frames share."""

    name: str
    device: str | None
    procedures: Procedures = field(default_factory=Procedures)
    servers: list[Server] = field(default_factory=list)
    has_modules: bool = False


class Database(ExchangeMethods, MatrixMethods, LearningMethods):
    """A graph in memory, in a file or on a server. `atomese.open` gives one, and any thread may use it.

    In a file, each call that changes it is durable when it returns. A `transaction` makes many calls one.
    """

    def __init__(self, space: Space, connection: _Connection, is_frame: bool = False) -> None:
        self._space = space
        self._connection = connection
        self._is_frame = is_frame

    def __repr__(self) -> str:
        state = ", closed" if self.closed else ", read-only" if self._space.is_read_only else ""
        return f"<atomese.Database {'frame of ' * self._is_frame}{self._connection.name}{state}>"

    def __reduce__(self) -> Any:
        raise TypeError("a Database cannot be pickled or copied; open it again, or take a `frame()`")

    @property
    def closed(self) -> bool:
        """Whether it can no longer be used."""
        return self._space.is_closed

    def close(self) -> None:
        """Wait for the calls of other threads, and close the file or the connection. Closing twice does no harm.

        Closing a frame leaves its database open.
        """
        if self.closed:
            return
        if self._is_frame:
            self._space = _native.open_memory(None)
        else:
            for server in self._connection.servers:
                server.stop()
        self._space.close()
        if not self._is_frame:
            self._connection.procedures.by_name.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def interrupt(self) -> None:
        """Stop the calls that are running, from another thread. They raise `CancelledError`."""
        self._space.interrupt()

    @contextmanager
    def transaction(self) -> Iterator[Self]:
        """Make the changes of a `with` block as one. After an exception, all are undone. Transactions nest.

        Meanwhile the queries and writes of other threads wait, so the block must not wait for those.
        """
        space = self._space
        number = _native.begin_transaction(space)
        try:
            yield self
        except BaseException:
            _native.end_transaction(space, number, False)
            raise
        _native.end_transaction(space, number, True)

    def frame(self, name: str | None = None) -> "Database":
        """A graph that sees this one, and keeps its own changes to itself.

        One with a name is saved with the database, and the same name gives it again.
        """
        if name is None:
            space = self._space.child()
        else:
            atom = _scheme.call(self._space, "changes", "opencog", "cog-new-atomspace", name, self._space.atom)
            found = self._space.space_that_is(atom)
            assert found is not None
            space = found
            if self._space.is_read_only:
                # Its changes could not be saved.
                space.make_read_only()
        return Database(space, self._connection, is_frame=True)

    def download(self) -> "Database":
        """A copy of a server's graph, in memory."""
        copy = open(device=self._connection.device)
        _native.download(self._space, copy._space)
        return copy

    def serve(self, port: int = 17001, *, host: str = "127.0.0.1", token: str | None = None) -> Server:
        """Let other programs use this graph, in the background. Port 0 takes a free one.

        Any host but the loopback address needs a token.
        """
        server = Server(_native.Server(self._space, host, port, token))
        self._connection.servers.append(server)
        return server

    def create_function(self, name: str, function: Callable[..., Any]) -> None:
        """Let `(GroundedSchema "py: NAME")` and `(GroundedPredicate "py: NAME")` call a function, from any thread."""
        if not callable(function):
            raise TypeError(f"expected a function, but got {type(function).__name__}")
        self._connection.procedures.by_name[name] = function

    def run_scheme(self, code: str) -> Any:
        """Evaluate Scheme in this graph, and return the last result. Its definitions last until the database closes."""
        printed: list[str] = []
        try:
            if not self._connection.has_modules:
                _native.run_scheme(self._space, _MODULES, False, printed)
                self._connection.has_modules = True
            result, _ = _native.run_scheme(self._space, code, False, printed)
        except ScriptError as error:
            error.args = (error.__dict__["_report"].removeprefix("error: ").rstrip(),)
            raise
        finally:
            if any(printed):
                sys.stdout.write("".join(printed))
        return self._converted(result)

    def _converted(self, result: Any) -> Any:
        if isinstance(result, list | tuple):
            return type(result)(map(self._converted, result))
        return from_value(self._space, result) if isinstance(result, _native.Value) else result


_open_databases: "weakref.WeakSet[Database]" = weakref.WeakSet()


def close_all() -> None:
    """Python may never free a global, and a file that was not closed is checked when it is opened next."""
    # The stack closes all even if one fails, and the servers last, since their clients may be here too.
    with ExitStack() as stack:
        for database in sorted(_open_databases, key=lambda database: not database._connection.servers):
            stack.callback(_close_at_exit, database)


def _close_at_exit(database: Database) -> None:
    if not database.closed:
        database.interrupt()
        with suppress(TransactionError):
            database.close()


def open(
    path: str | os.PathLike[str] | None = None,
    *,
    read_only: bool = False,
    device: Device | int | str | None = None,
) -> Database:
    """Open a graph: in memory, in a database file, or on the server at a URL such as `cog://localhost:17001`.

    A file that is not there is made by the first change. With `read_only`, the graph is a snapshot of the file,
    which many programs may take at once.
    `device` is `"cpu"`, `"gpu"` or one of `devices()`. By default, work goes to a GPU when that pays.
    """
    placement = device_name(device)
    name = ":memory:" if path is None else os.fsdecode(path).removeprefix("redb://")
    is_file = name != ":memory:" and "://" not in name
    if read_only and not is_file:
        raise ArgumentError("only a database file can be opened as read-only")
    if name == ":memory:":
        space = _native.open_memory(placement)
    elif name.startswith("cog://"):
        space = _native.open_server(name, placement)
        name = "on a server"
    elif is_file and not name.endswith((".scm", ".scm.gz")):
        space = _native.open_database(os.path.abspath(name), read_only, placement)
    else:
        raise ArgumentError("that is neither a database file nor a server\nhelp: open a graph, and `load` it into that")

    database = Database(space, _Connection(name, placement))
    _native.answer_calls(space, database._connection.procedures)
    _open_databases.add(database)
    return database
