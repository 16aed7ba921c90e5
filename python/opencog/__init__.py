"""The Python package of OpenCog's AtomSpace, on top of Atomese. Start with `opencog.atomspace`."""

from pkgutil import extend_path as _extend_path

# Other distributions add their own modules to this package.
__path__ = _extend_path(__path__, __name__)
