"""The exceptions of Atomese. All are an `Error`, and many are also the built-in exception of their kind."""

import errno as _errno


class Error(RuntimeError):
    """The base of all others."""


class ArgumentError(Error, ValueError):
    """An argument of the right type cannot be used, such as an unknown type or a malformed link."""


class NotFoundError(Error, LookupError):
    """There is no such atom, value, relation, index or kernel."""


class QueryError(Error):
    """A `select` or a rule is wrong."""

    span: tuple[int, int] | None = None
    """The bytes of its text that are at fault, if those are known."""


class DataError(Error, ValueError):
    """A data frame or a file has a bad record, or can be read in two ways."""


class MatrixError(Error, ValueError):
    """The shapes, the labels or the entries of matrices do not fit an operation."""


class LearningError(Error):
    """A loss cannot be differentiated, or training or an iteration has not converged."""


class FileError(Error, OSError):
    """The system could not read or write a file."""

    def __str__(self) -> str:
        return str(self.args[0])


class MissingFileError(FileError, FileNotFoundError):
    """There is no such file."""


class StorageError(Error):
    """A database, a server or a cluster has failed, or is damaged."""


class LockedError(StorageError):
    """Another connection has the database open."""


class ReadOnlyError(Error):
    """The graph cannot be changed."""


class TransactionError(Error):
    """Something cannot be done within a transaction, or has waited too long for another thread's."""


class ClosedError(Error):
    """The database is closed."""


class ForkError(Error):
    """This process is a fork of one that has used Atomese."""


class DeviceError(Error):
    """There is no such OpenCL device, or it has failed."""


class BuildError(DeviceError):
    """An OpenCL program does not compile."""


class LimitError(Error):
    """One of the documented limits was passed."""


class OutOfMemoryError(Error, MemoryError):
    """The work needs more memory than the host or the device has."""


class ScriptError(Error):
    """Scheme code has failed."""


class NotSupportedError(Error):
    """That cannot be done here, such as a transaction on a server."""


class CancelledError(Error):
    """`Database.interrupt` has stopped the call."""


class InternalError(Error):
    """A fault in Atomese itself."""


def _exception(
    name: str,
    message: str,
    errno: int | None,
    span: tuple[int, int] | None = None,
    report: str | None = None,
    key: str | None = None,
) -> Error:
    """The native module makes its exceptions through this. `report` and `key` are those of an error of Scheme."""
    if name == "FileError" and errno == _errno.ENOENT:
        name = "MissingFileError"
    error: Error = globals()[name](message)
    if isinstance(error, FileError):
        error.errno = errno
    if isinstance(error, QueryError):
        error.span = span
    if isinstance(error, ScriptError):
        error.__dict__.update(_report=report, _key=key)
    return error
