"""`Table`: the result of a query."""

import importlib.util
import operator
import os
import sys
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from . import _html, _native, _options
from ._optional import require
from ._values import Wrapper, from_value
from .errors import ArgumentError, NotFoundError

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

_ROWS_AT_A_TIME = 4096


class Table(Wrapper):
    """Rows under named columns. It is a snapshot, which can still be read when its database is closed.

    A node comes as its name, and what is missing as `None`. Any library that takes Arrow's streams takes a table.
    """

    __slots__ = ()

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return _native.table_shape(self._value())[0]

    def __len__(self) -> int:
        return _native.table_shape(self._value())[1]

    def _rows(self, start: int, count: int, atoms: bool = False) -> list[tuple[Any, ...]]:
        return _native.table_rows(self._value(), start, count, atoms, partial(from_value, self._space))

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        for start in range(0, len(self), _ROWS_AT_A_TIME):
            yield from self._rows(start, _ROWS_AT_A_TIME)

    def __getitem__(self, index: int | str) -> Any:
        """The row at a position, or the column of a name."""
        if isinstance(index, str):
            return self.column(index)
        return self._rows(range(len(self))[operator.index(index)], 1)[0]

    def fetchall(self, *, atoms: bool = False) -> list[tuple[Any, ...]]:
        """All rows. With `atoms`, a node is an `Atom`, which also has its type."""
        return self._rows(0, sys.maxsize, atoms)

    def fetchone(self, *, atoms: bool = False) -> tuple[Any, ...] | None:
        """The first row, or `None` if there is none."""
        rows = self._rows(0, 1, atoms)
        return rows[0] if rows else None

    def column(self, name: str | int = 0, *, atoms: bool = False) -> list[Any]:
        """The cells of the column with this name or position."""
        columns = self.columns
        if isinstance(name, str) and name not in columns:
            raise NotFoundError(f"there is no column {name!r}, only {columns}")
        position = columns.index(name) if isinstance(name, str) else range(len(columns))[name]
        return [row[position] for row in self.fetchall(atoms=atoms)]

    def to_dict(self) -> dict[str, list[Any]]:
        """A list of cells for each column."""
        columns = self.columns
        if len(set(columns)) < len(columns):
            raise ArgumentError("two columns have the same name\nhelp: rename one with (as ?name ...)")
        rows = self.fetchall()
        return {name: [row[position] for row in rows] for position, name in enumerate(columns)}

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """The rows, through Arrow's C stream interface."""
        return _native.table_stream(self._value())

    def to_arrow(self) -> "pyarrow.Table":
        """The rows as a table of pyarrow."""
        return require("pyarrow").table(self)

    def to_pandas(self) -> "pandas.DataFrame":
        """The rows as a data frame of pandas. That is many times faster if pyarrow is installed."""
        pandas = require("pandas")
        if importlib.util.find_spec("pyarrow") is None:
            return pandas.DataFrame(self.fetchall(), columns=self.columns)
        return self.to_arrow().to_pandas()

    def to_polars(self) -> "polars.DataFrame":
        """The rows as a data frame of Polars."""
        frame: polars.DataFrame = require("polars").DataFrame(self)
        return frame

    def plan(self) -> "Table":
        """How the rows were found: each step, with its estimated and actual rows, its time and its device."""
        return Table(self._space, _native.table_plan(self._value()))

    def export(self, path: str | os.PathLike[str], **options: Any) -> None:
        """Write a file, in the format that its name says. The options are those of `atomese export`."""
        with _options.errors_in_keywords():
            _native.export_value(self._space, self._item, path, _options.settings(_native.export_options(), options))

    def __repr__(self) -> str:
        return _native.table_text(self._value(), _html.MAX_ROWS)

    def _repr_html_(self) -> str:
        count = len(self)
        caption = f"{_html.MAX_ROWS} of " * (count > _html.MAX_ROWS) + f"{count:,} row" + "s" * (count != 1)
        return _html.table(self.columns, self._rows(0, _html.MAX_ROWS), caption)
