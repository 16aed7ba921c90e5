"""Atomese: a graph store that queries and computes on the GPU.

>>> import atomese
>>> db = atomese.open()
>>> report = db.add_edges({"a": ["ann", "bob"], "b": ["bob", "cy"]}, source="a", target="b", relation="knows")
>>> db.query("(select (?c) (knows ,who ?b) (knows ?b ?c))", who="ann").fetchall()
[('cy',)]
"""

from . import _native, _process, errors
from ._atoms import fact, link, node, read_atom
from ._database import Database, Server, open
from ._exchange import ImportReport
from ._formula import Formula, concat, where
from ._kernels import Device, Program, devices
from ._learning import Epoch
from ._matrix import Matrix
from ._native import Atom
from ._pictures import Neighbourhood, Proof, Step
from ._progress import show_progress
from ._table import Table
from .errors import (
    ArgumentError,
    BuildError,
    CancelledError,
    ClosedError,
    DataError,
    DeviceError,
    Error,
    FileError,
    ForkError,
    InternalError,
    LearningError,
    LimitError,
    LockedError,
    MatrixError,
    MissingFileError,
    NotFoundError,
    NotSupportedError,
    OutOfMemoryError,
    QueryError,
    ReadOnlyError,
    ScriptError,
    StorageError,
    TransactionError,
)

__version__: str = _native.VERSION

__all__ = [
    "ArgumentError", "Atom", "BuildError", "CancelledError", "ClosedError", "DataError", "Database", "Device",
    "DeviceError", "Epoch", "Error", "FileError", "ForkError", "Formula", "ImportReport", "InternalError",
    "LearningError", "LimitError", "LockedError", "Matrix", "MatrixError", "MissingFileError", "Neighbourhood",
    "NotFoundError", "NotSupportedError", "OutOfMemoryError", "Program", "Proof", "QueryError", "ReadOnlyError",
    "ScriptError", "Server", "Step", "StorageError", "Table", "TransactionError", "concat", "devices", "errors",
    "fact", "link", "node", "open", "read_atom", "show_progress", "where",
]

_process.install_hooks()
