"""A deprecated name of `opencog.atomspace`."""

import warnings as _warnings

from .atomspace import *  # noqa: F403
from ._older import get_default_atomspace as get_default_atomspace, set_default_atomspace as set_default_atomspace

_warnings.warn("opencog.type_constructors is deprecated; use opencog.atomspace", DeprecationWarning, stacklevel=2)
