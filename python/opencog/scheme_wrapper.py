"""`opencog.scheme`, as programs from before 2025 import it."""

import os

from atomese import _native

from ._atoms import AtomSpace, space_of
from .scheme import _import_opencog, scheme_eval, scheme_eval_v

__all__ = ["load_scm", "scheme_eval", "scheme_eval_as", "scheme_eval_h", "scheme_eval_v"]

scheme_eval_h = scheme_eval_v
scheme_eval_as = scheme_eval_v


def load_scm(atomspace: AtomSpace, file_name: str | os.PathLike[str]) -> bool:
    """Run a Scheme file in a space, and say whether it was found."""
    path = os.path.abspath(file_name)
    if not os.path.isfile(path):
        return False
    _import_opencog()
    _native.call_scheme(space_of(atomspace), "changes", "guile", "primitive-load", [path], [])
    return True
