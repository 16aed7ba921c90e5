"""Execution, as programs from before 2025 import it."""

from ._older import evaluate_atom, execute_atom

bindlink = execute_atom

__all__ = ["bindlink", "evaluate_atom", "execute_atom"]
