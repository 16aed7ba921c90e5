"""The methods of a `Database` that make matrices of its values and edges, and store them again."""

from collections.abc import Mapping
from typing import Any, Literal

from . import _arrays, _native, _scheme
from ._aliases import Access
from ._atoms import AtomLike, fact, to_key
from ._formula import Formula
from ._matrix import Matrix
from ._native import Space
from ._optional import is_instance, require
from ._table import Table
from ._values import as_atoms, listed, to_axis
from .errors import ArgumentError, MatrixError, NotFoundError


class MatrixMethods:
    """Wherever atoms are taken, give a list of names or atoms, a table's first column or a matrix's rows."""

    _space: Space

    def _call_matrix(self, access: Access, name: str, *arguments: Any, **options: Any) -> Any:
        return _scheme.call(self._space, access, _scheme.MATRIX, name, *arguments, **options)

    def gather(self, key: AtomLike, atoms: Any = None, *, default: Any = None) -> Matrix:
        """The values under a key, with a row for each of the atoms, or for all that have one, sorted by name.

        `default` is a number or a row, for atoms without a value. One number an atom gives a vector.
        """
        rows = None if atoms is None else to_axis(self._space, atoms)
        default = default.tolist() if _arrays.is_array(default) else default
        matrix = Matrix(self._space, self._call_matrix("reads", "gather", to_key(key), rows, default))
        if atoms is None and len(matrix) == 0:
            raise NotFoundError(f"no atom has a value under {key!r}\nhelp: `describe()` lists the keys")
        return matrix

    def scatter(self, key: AtomLike, matrix: Any, rows: Any = None, *, type: str = "Concept") -> None:
        """Store each row of a matrix on its atom, or each entry of a sparse one on its edge.

        An array needs the names of its `rows`, whose nodes are added if need be. One of pandas has them as its index,
        and a dictionary as its keys.
        """
        if not isinstance(matrix, Formula):
            matrix = self.matrix(matrix, rows, type=type)
            rows = None
        atoms = None if rows is None else to_axis(self._space, rows, _native.node_type(type))
        self._call_matrix("adds", "scatter!", to_key(key), matrix.compute(), atoms)

    def matrix(self, array: Any, rows: Any = None, columns: Any = None, *, type: str = "Concept") -> Matrix:
        """A copy of an array, a tensor or one of SciPy's sparse matrices, with the names of its rows and columns.

        Those are nodes of this type. A square sparse matrix has the same on both sides, by default from 0 up.
        """
        if isinstance(array, Mapping):
            if rows is not None:
                raise TypeError("a dictionary has the names of the rows as its keys")
            array, rows = list(array.values()), list(array)
        if rows is None and is_instance(array, "pandas", "DataFrame", "Series"):
            rows = array.index
        if is_instance(array, "scipy.sparse", "sparray", "spmatrix"):
            return self._sparse(array.tocoo(), rows, columns, type)
        array = _arrays.to_ndarray(array)
        if array.ndim not in (1, 2):
            raise MatrixError(f"a matrix has one axis or two, but the array has the shape {array.shape}")
        numbers = _arrays.flat_value(array.astype("float64") if array.dtype.kind == "b" else array)
        width = array.shape[1] if array.ndim == 2 else 1
        sides = [None if names is None else self._side(names, type) for names in (rows, columns)]
        matrix = Matrix(self._space, _native.dense_matrix(numbers, width, sides[0], sides[1]))
        if array.ndim == 2 and len(matrix.shape) == 1 and rows is None:
            return matrix.reshape(-1, 1).compute()
        return matrix

    def _side(self, names: Any, type: str) -> _native.Value:
        if isinstance(names, Formula):
            names = Matrix(self._space, as_atoms(names)).row_atoms
        elif isinstance(names, Table):
            names = names.column(0, atoms=True)
        names = listed(names)
        if len(set(names)) < len(names):
            raise ArgumentError("two rows or columns have the same name")
        return to_axis(self._space, names, _native.node_type(type))

    def _sparse(self, entries: Any, rows: Any, columns: Any, type: str) -> Matrix:
        height, width = entries.shape
        row_atoms = self._side(range(height) if rows is None else rows, type)
        if columns is None and height == width:
            column_atoms = row_atoms
        else:
            column_atoms = self._side(range(width) if columns is None else columns, type)
        pairs = require("numpy").stack([entries.row, entries.col], axis=1).astype("uint32")
        data = entries.data.astype("float64") if entries.dtype.kind == "b" else entries.data
        numbers = _arrays.flat_value(_arrays.to_ndarray(data))
        matrix = Matrix(self._space, _native.sparse_matrix(self._space, row_atoms, column_atoms, pairs, numbers))
        if matrix.shape != entries.shape:
            raise MatrixError(f"there are names for {matrix.shape}, but the matrix has the shape {entries.shape}")
        return matrix

    def sparse_matrix(
        self, edges: str | Table, *, weight: AtomLike | None = None, default: float | None = None
    ) -> Matrix:
        """A graph as a sparse matrix, with a row for each source and a column for each target.

        `edges` is a relation's name, and an entry is 1, or else the edge's value under `weight` or the `default`.
        Or it is a table of sources, targets and perhaps weights, in which equal pairs add up.
        """
        if isinstance(edges, Table):
            if weight is not None or default is not None:
                raise ArgumentError("a table has its weights as its third column")
            return Matrix(self._space, self._call_matrix("nothing", "sparse-matrix", edges))
        variables = [_native.free_node("VariableNode", name) for name in ("$source", "$target")]
        key = None if weight is None else to_key(weight)
        pattern = fact(edges, *variables)
        matrix = Matrix(self._space, self._call_matrix("reads", "sparse-matrix", pattern, weight=key, default=default))
        if len(matrix) == 0:
            raise NotFoundError(f"the relation {edges!r} has no edges\nhelp: `describe()` lists the relations")
        return matrix

    def incidence_matrix(self, links: Any, *, weight: AtomLike | None = None, default: float | None = None) -> Matrix:
        """A hypergraph as a sparse matrix, with a row for each of the links and a column for each of their members."""
        key = None if weight is None else to_key(weight)
        atoms = to_axis(self._space, links)
        return Matrix(self._space, self._call_matrix("reads", "incidence-matrix", atoms, weight=key, default=default))

    def nearest(self, key: AtomLike, query: Any, k: int = 10, **options: Any) -> Matrix:
        """Search the vectors under a key. It is `gather(key).nearest(query, k, **options)`."""
        return self.gather(key).nearest(query, k, **options)

    def create_index(
        self,
        name: str,
        key: AtomLike,
        *,
        recall: float = 0.95,
        metric: Literal["cosine", "dot", "euclidean"] = "cosine",
    ) -> None:
        """Build an index of the vectors under a key, whose searches find this share of the exact results.

        It is saved with the database, follows changes, and replaces any other of its name.
        """
        self._call_matrix("changes", "create-index!", name, to_key(key), recall=recall, metric=metric)

    def remove_index(self, name: str) -> bool:
        """Remove a vector index, and say whether there was one."""
        return bool(self._call_matrix("changes", "remove-index!", name))

    def list_indexes(self) -> Table:
        """The vector indexes, with their keys, metrics and recalls."""
        return Table(self._space, self._call_matrix("reads", "list-indexes"))
