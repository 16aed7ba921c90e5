"""The methods of a sparse `Matrix` that take it as a graph."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from . import _native, _scheme
from ._formula import Formula
from ._optional import is_instance
from ._table import Table
from ._values import Wrapper, as_atoms, listed, to_axis

if TYPE_CHECKING:
    from ._matrix import Matrix


class GraphAlgorithms(Formula):
    """Wherever atoms are taken, give a name, a list of names or atoms, a table's first column or a matrix's rows."""

    __slots__ = ()

    def _call(self, name: str, *arguments: Any, **options: Any) -> Any:
        return _scheme.call(self._space, "nothing", _scheme.MATRIX, name, self, *arguments, **options)

    def _matrix(self, name: str, *arguments: Any, **options: Any) -> "Matrix":
        from ._matrix import Matrix

        return Matrix(self._space, self._call(name, *arguments, **options))

    def _atoms(self, atoms: Any, must_be_known: bool = True) -> _native.Value | None:
        if atoms is None:
            return None
        if isinstance(atoms, Wrapper):
            return as_atoms(atoms)
        return _native.find_names(self._item, listed(atoms), must_be_known)

    def with_nodes(self, atoms: Any = ()) -> "Matrix":
        """The graph as a square matrix over all its nodes, and over these too, even if they have no edges."""
        return self._matrix("with-nodes", self._atoms(atoms, must_be_known=False))

    def undirected(self, combine: Literal["sum", "mean", "max", "min"] = "max") -> "Matrix":
        """The graph with each edge both ways. Two opposite edges give their sum, mean, max or min."""
        return self._matrix("undirected", combine)

    def page_rank(
        self,
        *,
        damping: float = 0.85,
        rounds: int | None = None,
        tolerance: float | None = None,
        restart: Any = None,
        undirected: bool = False,
    ) -> "Matrix":
        """Each node's PageRank, after 50 rounds or as many as `tolerance` needs.

        `restart` personalises it: atoms, a vector of their weights, or a dictionary or a series of those.
        """
        if is_instance(restart, "pandas", "Series") and restart.dtype.kind in "biuf":
            if restart.dtype.kind in "iu" and restart.index.dtype.kind in "iu":
                raise TypeError("the integers may be names or weights\nhelp: give `tolist()` or `to_dict()` of the series")
            restart = restart.groupby(level=0).sum().to_dict()
        if isinstance(restart, Wrapper):
            restart = restart._value()
        elif isinstance(restart, Mapping):
            weights = _native.floats(list(restart.values()))
            restart = _native.dense_matrix(weights, 1, self._atoms(list(restart)), None)
        else:
            restart = self._atoms(restart)
        return self._matrix(
            "page-rank", damping=damping, rounds=rounds, tolerance=tolerance, restart=restart, undirected=undirected
        )

    def distances(self, sources: Any, *, undirected: bool = False) -> "Matrix":
        """The fewest edges from any of the sources to each node, or infinity."""
        return self._matrix("distances", self._atoms(sources), undirected=undirected)

    def weighted_distances(self, sources: Any, *, undirected: bool = False) -> "Matrix":
        """The length of the shortest path from any of the sources to each node. The entries are lengths."""
        return self._matrix("weighted-distances", self._atoms(sources), undirected=undirected)

    def shortest_paths(self, sources: Any, targets: Any, *, undirected: bool = False) -> list[list[str]]:
        """For each target, the names on a shortest path from the nearest source. It is empty if none leads there."""
        paths = self._call("shortest-paths", self._atoms(sources), self._atoms(targets), undirected=undirected)
        return [_native.axis_names(to_axis(self._space, path), len(path)) for path in paths]

    def components(self) -> "Matrix":
        """The number of each node's connected component. Directions are ignored."""
        return self._matrix("components")

    def strong_components(self) -> "Matrix":
        """The number of each node's strongly connected component."""
        return self._matrix("strong-components")

    def core_numbers(self) -> "Matrix":
        """The greatest k for which each node is in the k-core. Directions are ignored."""
        return self._matrix("core-numbers")

    def triangles(self) -> "Matrix":
        """How many triangles each node is in. Directions are ignored."""
        return self._matrix("triangles")

    def clustering(self) -> "Matrix":
        """The share of the pairs of each node's neighbours that have an edge. Directions are ignored."""
        return self._matrix("clustering")

    def communities(self, *, resolution: float = 1, rounds: int = 2, seed: int = 1) -> "Matrix":
        """The number of each node's community, by Leiden. A greater resolution gives smaller ones."""
        return self._matrix("communities", resolution=resolution, rounds=rounds, seed=seed)

    def modularity(self, communities: "Matrix", *, resolution: float = 1) -> float:
        """The modularity of the groups of nodes that have equal numbers in a vector."""
        return float(self._call("modularity", communities, resolution=resolution))

    def betweenness(self, *, sample: int | None = None, seed: int = 1, undirected: bool = False) -> "Matrix":
        """How many shortest paths pass each node. With a sample, that is estimated from so many sources."""
        return self._matrix("betweenness", sample=sample, seed=seed, undirected=undirected)

    def random_walks(
        self,
        steps: int,
        *,
        sources: Any = None,
        repeats: int = 1,
        p: float = 1,
        q: float = 1,
        seed: int = 1,
        undirected: bool = False,
    ) -> Table:
        """A row of nodes for each walk: `repeats` from each node, or from each source. `p` and `q` are node2vec's."""
        options = {"from": self._atoms(sources), "repeats": repeats, "p": p, "q": q, "seed": seed}
        return Table(self._space, self._call("random-walks", steps, undirected=undirected, **options))

    def mutual_information(self) -> "Matrix":
        """The pointwise mutual information of each entry of a sparse matrix of counts, in bits."""
        return self._matrix("mutual-information")

    def sparse_sum(self, *others: "Matrix") -> "Matrix":
        """The sum of sparse matrices, with an entry wherever any has one."""
        return self._matrix("sparse-sum", *others)
