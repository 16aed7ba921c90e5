"""Data files, and the constructors of storage nodes and proxies. A node takes its messages through `set_value`."""

import os as _os
import typing as _typing

from atomese import _native

from ._atoms import Atom as _Atom, AtomSpace as _AtomSpace, space_of as _space_of
from ._constructors import constructors as _constructors


def load_file(path: str | _os.PathLike[str], atomspace: _AtomSpace) -> None:
    """Add the atoms and values of a file to a space."""
    _native.load_file(_space_of(atomspace), path, False)


globals().update(_constructors("StorageNode"))
globals().update({_name: _function for _name, _function in _constructors().items() if "Proxy" in _name})

if _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> _typing.Callable[..., _Atom]: ...
