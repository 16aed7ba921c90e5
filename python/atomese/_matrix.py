"""`Matrix`: computed numbers that know the atom of each row."""

import os
from bisect import bisect_right
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal

from . import _arrays, _html, _native, _options, _scheme
from ._aliases import Access
from ._algorithms import GraphAlgorithms
from ._atoms import AtomLike
from ._formula import Formula, build
from ._native import Atom
from ._optional import is_instance, require
from ._table import Table
from ._values import Wrapper, plain
from .errors import ArgumentError, MatrixError

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow
    import scipy.sparse
    import torch
    from numpy.typing import NDArray

_ALL = 2**63


class Matrix(GraphAlgorithms):
    """A vector, a dense matrix or a sparse one, on the host or on a device. It never changes.

    It is a snapshot, whose numbers and names can still be read when its database is closed.
    """

    __slots__ = ()

    def _value(self) -> _native.Value:
        return Wrapper._value(self)

    def compute(self) -> "Matrix":
        """Itself, since it is computed."""
        return self

    def _axis(self, of_rows: bool) -> _native.Value | None:
        value = self._value()
        return _native.matrix_axis(value, of_rows) if value.is_foreign and len(value.shape or ()) <= 2 else None

    def _names(self, of_rows: bool, most: int = _ALL) -> list[str] | None:
        axis = self._axis(of_rows)
        return None if axis is None else _native.axis_names(axis, most)

    @property
    def is_sparse(self) -> bool:
        """Whether it has entries at only some positions."""
        return self._axis(False) is not None and _native.matrix_layout(self._value())[2] is not None

    @property
    def shape(self) -> tuple[int, ...]:
        """The extent along each axis. A vector has one axis."""
        if self.is_sparse:
            return _native.matrix_layout(self._value())[:2]
        return tuple(self._value().shape or ())

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def rows(self) -> list[str] | None:
        """The name of each row, if the rows have atoms."""
        return self._names(True)

    @property
    def columns(self) -> list[str] | None:
        """The name of each column, if the columns have atoms."""
        return self._names(False)

    @property
    def row_atoms(self) -> list[Atom] | None:
        """The atom of each row, if that is known."""
        axis = self._axis(True)
        return None if axis is None else _native.axis_atoms(axis)

    @property
    def column_atoms(self) -> list[Atom] | None:
        """The atom of each column, if that is known."""
        axis = self._axis(False)
        return None if axis is None else _native.axis_atoms(axis)

    def __getitem__(self, atom: AtomLike) -> Any:
        """An atom's number, or its row as a `Matrix`. An integer is a name too, and not a position."""
        found = self._atoms([atom])
        assert found is not None
        # The procedure reads nothing of its space, but needs one that is open.
        reader = Matrix(_native.open_memory("cpu"), self._item) if self._space.is_closed else self
        row = Matrix(self._space, reader._call("matrix-row", _native.axis_atoms(found)[0]))
        return row.item() if len(self.shape) == 1 else row

    def __contains__(self, atom: AtomLike) -> bool:
        try:
            self[atom]
        except LookupError:
            return False
        return True

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        """Each name with its number or its list of them. A sparse matrix gives two names and their entry."""
        return iter(self.to_table())

    def to_dict(self) -> dict[Any, Any]:
        """The number or the list of numbers of each name. In a sparse matrix, of each pair of names."""
        rows = self.to_table().fetchall()
        by_name = {row[:2] if len(row) == 3 else row[0]: row[-1] for row in rows}
        if len(by_name) < len(rows):
            raise ArgumentError("two rows have the same name\nhelp: use `to_table().fetchall(atoms=True)`")
        return by_name

    def to_table(self) -> Table:
        """The columns `atom` and `value`. A sparse matrix gives `row`, `column` and `value`."""
        return Table(self._space, _native.matrix_table(self._value()))

    def to_numpy(self) -> "NDArray[Any]":
        """The numbers as a read-only array, which shares their memory on the host."""
        if self.is_sparse:
            raise MatrixError("the matrix is sparse\nhelp: use `to_scipy()`, and for a dense array its `toarray()`")
        array: NDArray[Any] = _arrays.to_numpy(self._value())
        return array

    def __buffer__(self, flags: int) -> memoryview:
        return self.to_numpy().data

    def __dlpack__(self, **options: Any) -> Any:
        """A copy, or with `copy=False` the numbers themselves, marked as read-only.

        PyTorch ignores that mark, and a write would change the matrix that the session has cached.
        """
        array = self.to_numpy()
        return (array if options.get("copy") is False else array.copy()).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        """The CPU, since OpenCL's memory is of no use to other libraries."""
        return (1, 0)

    def to_torch(self) -> "torch.Tensor":
        """A copy as a tensor of PyTorch, which has no read-only ones. A sparse matrix gives a sparse tensor."""
        torch = require("torch")
        if not self.is_sparse:
            return torch.from_numpy(self.to_numpy().copy())
        entries, columns, offsets = (torch.from_numpy(part.copy()) for part in self._csr())
        return torch.sparse_csr_tensor(offsets, columns, entries, self.shape, check_invariants=False)

    def _csr(self) -> tuple[Any, Any, Any]:
        parts = _native.matrix_csr(self._value())
        if parts is None:
            raise MatrixError("the matrix is not sparse\nhelp: use `to_numpy()`")
        offsets, columns = (require("numpy").frombuffer(part, "int32") for part in parts)
        return _arrays.to_numpy(self._value()), columns, offsets

    def to_scipy(self, *, copy: bool = False) -> "scipy.sparse.csr_array":
        """A sparse matrix as SciPy's, over its `rows` and `columns`. Without `copy` it is shared and read-only.

        `with_nodes()` first makes a graph square.
        """
        return require("scipy.sparse").csr_array(self._csr(), shape=self.shape, copy=copy)

    def to_pandas(self) -> "pandas.DataFrame | pandas.Series":
        """A series or a data frame, whose index has the names. A sparse matrix gives a row for each entry."""
        if self.is_sparse:
            return self.to_table().to_pandas()
        pandas = require("pandas")
        if len(self.shape) == 1:
            return pandas.Series(self.to_numpy(), self.rows, copy=True)
        return pandas.DataFrame(self.to_numpy(), self.rows, self.columns, copy=True)

    def to_arrow(self) -> "pyarrow.Table":
        """As `to_table`, for pyarrow."""
        return self.to_table().to_arrow()

    def to_polars(self) -> "polars.DataFrame":
        """As `to_table`, for Polars."""
        return self.to_table().to_polars()

    def export(self, path: str | os.PathLike[str], **options: Any) -> None:
        """Write a file, in the format that its name says, such as `.npy`, `.csv` or `.parquet`."""
        item = self.to_table()._item if self.is_sparse else self._item
        with _options.errors_in_keywords():
            _native.export_value(self._space, item, path, _options.settings(_native.export_options(), options))

    def select_rows(self, atoms: Any) -> "Matrix":
        """The rows of these atoms, in their order."""
        return self._matrix("select-rows", self._atoms(atoms))

    def narrow(self, format: Literal["f16", "bf16", "i8"]) -> "Matrix":
        """The same dense rows, rounded to a format. After a `scatter` they stay that small, and read as float32."""
        return self._matrix("narrow", format)

    def top(self, k: int) -> "Matrix":
        """The `k` greatest numbers of a vector, the greatest first, with their atoms."""
        return self._matrix("top", k)

    def sort(self) -> "Matrix":
        """The numbers of a vector, the least first, with their atoms."""
        return self._apply("Sort").compute()

    def by_row(self, vector: "Formula") -> Formula:
        """For formulas over the entries of a sparse matrix: each one's row's number in the vector."""
        return self._apply("ByRow", vector)

    def by_column(self, vector: "Formula") -> Formula:
        """As `by_row`, with each entry's column's number."""
        return self._apply("ByColumn", vector)

    def nearest(
        self,
        query: Any,
        k: int = 10,
        *,
        metric: Literal["cosine", "dot", "euclidean"] | None = None,
        among: Any = None,
        index: str | None = None,
    ) -> "Matrix":
        """The `k` rows that are nearest to a name's own row or to a vector, with their scores, the nearest first.

        Several names, or a matrix of queries, give a sparse matrix with a row for each. The metric is by default the
        cosine. `among` has the only atoms that may be found. With the name of an `index`, the search is approximate.
        """
        query = plain(query)
        if is_instance(query, "pandas", "DataFrame"):
            query = _arrays.to_ndarray(query)
        elif is_instance(query, "pandas", "Series", "Index") or is_instance(query, "polars", "Series"):
            query = query.to_numpy().copy()
        if is_instance(query, "numpy", "ndarray") and query.dtype.kind in "OUT":
            query = query.tolist()
        first = plain(next(iter(query), None)) if isinstance(query, list | tuple) else query
        if isinstance(query, Wrapper):
            query = query._value()
        elif isinstance(query, str | int | Atom):
            query = _native.axis_atoms(_native.find_names(self._item, [_named(query)], True))[0]
        elif isinstance(first, str | Atom):
            query = self._atoms(query)
        else:
            query = build(self._space, "StopGradient", query)._value()
        access: Access = "nothing" if index is None else "reads"
        options = {"metric": metric, "among": self._atoms(among, must_be_known=False), "index": index}
        return Matrix(self._space, _scheme.call(self._space, access, _scheme.MATRIX, "nearest", self, query, k, **options))

    def _preview(self) -> tuple[list[str], list[list[Any]], str]:
        """The headings, the first rows and a caption."""
        shape = self.shape
        dtype = _arrays.DTYPES.get(self._item.type, "float64")
        caption = " × ".join(f"{extent:,}" for extent in shape) + f" {dtype}"
        data, ty, _ = _native.array_of(self._value())
        numbers = memoryview(data).cast(_FORMATS[ty])
        if self.is_sparse:
            offsets, columns = (memoryview(part).cast("I") for part in _native.matrix_csr(self._value()) or ())
            positions = [(bisect_right(offsets, entry) - 1, column) for entry, column in enumerate(columns[: _html.MAX_ROWS])]
            sources, targets = (
                self._names(side == 0, 1 + max((pair[side] for pair in positions), default=0)) or [] for side in (0, 1)
            )
            entries = [[sources[row], targets[column], number] for (row, column), number in zip(positions, numbers)]
            return ["row", "column", "value"], entries, f"{caption}, {len(numbers):,} entries"

        width = len(numbers) // max(shape[0], 1)
        shown = min(width, _html.MAX_COLUMNS)
        names = self._names(True, _html.MAX_ROWS) or [str(row) for row in range(min(shape[0], _html.MAX_ROWS))]
        rows = [[name, *numbers[row * width :][:shown].tolist()] for row, name in enumerate(names)]
        headings = self._names(False, shown) or [str(column) for column in range(shown)]
        return ["", *(["value"] if len(shape) == 1 else headings)], rows, caption

    def __repr__(self) -> str:
        headings, rows, caption = self._preview()
        columns = [[_short(row[position]) for row in rows] for position in range(len(headings))]
        lines = _native.table_text(_native.table_of_columns(headings, columns), _html.MAX_ROWS).splitlines()
        return "\n".join([*lines[:-1], caption])

    def _repr_html_(self) -> str:
        return _html.table(*self._preview())


_FORMATS: dict[str, Any] = {"FloatValue": "d", "Float32Value": "f", "BoolValue": "?"}


def _named(atom: AtomLike) -> Atom | str:
    return atom if isinstance(atom, Atom) else str(atom)


def _short(cell: Any) -> Any:
    return float(f"{cell:.6g}") if isinstance(cell, float) else cell
