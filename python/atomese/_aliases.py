"""The names of types that the native module's functions share."""

from typing import Literal, TypeAlias

from ._native import Atom, Value

Item: TypeAlias = Atom | Value
Access: TypeAlias = Literal["nothing", "reads", "adds", "changes"]
"""What a call does with its space. That decides whether it commits, and whether a server can take it."""
