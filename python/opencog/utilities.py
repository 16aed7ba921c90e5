"""A deprecated name of `opencog.atomspace`, with the functions that older programs start with."""

import warnings as _warnings

from ._older import (
    finalize_opencog as finalize_opencog,
    get_default_atomspace as get_default_atomspace,
    initialize_opencog as initialize_opencog,
    set_default_atomspace as set_default_atomspace,
    tmp_atomspace as tmp_atomspace,
)
from .atomspace import *  # noqa: F403

_warnings.warn("opencog.utilities is deprecated; use opencog.atomspace", DeprecationWarning, stacklevel=2)
