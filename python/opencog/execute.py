"""Execution, as programs from 2020 to 2025 import it."""

from ._older import evaluate_atom, execute_atom

__all__ = ["evaluate_atom", "execute_atom"]
