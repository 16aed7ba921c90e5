"""The packages that Atomese works with, and does not require."""

import importlib
import sys
from typing import Any


def require(name: str) -> Any:
    """Import a module, or say how to get it."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        package = name.partition(".")[0]
        raise ModuleNotFoundError(f"this needs {package}: pip install {package}", name=package) from error


def is_instance(thing: object, module: str, *classes: str) -> bool:
    """Whether it is of one of a module's classes. Nothing is imported, since then it could not be."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(thing, tuple(getattr(loaded, name) for name in classes))
