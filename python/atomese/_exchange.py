"""The methods of a `Database` that add data in bulk, and write it out."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from . import _native, _options
from ._atoms import fact
from ._frames import frame_of_series, to_batches
from ._graph import AtomMethods, QueryMethods
from ._native import Atom
from ._optional import is_instance, require
from .errors import DataError

if TYPE_CHECKING:
    import networkx

Repeats: TypeAlias = Literal["sum", "count", "first", "last", "list"]
Path: TypeAlias = str | os.PathLike[str]


@dataclass(frozen=True, repr=False)
class ImportReport:
    """What an import did. It prints as a sentence."""

    records: int
    """The rows that were imported."""
    repeated: int
    """Those among them whose atom an earlier row has too."""
    skipped: int
    """The rows that were bad, and left out."""
    examples: list[str]
    """What was wrong with the first ten of those."""
    summary: str
    """How the data was understood, in words."""
    first_atoms: list[str] = field(default_factory=list)
    """After a dry run, the atoms of the first rows."""

    def __repr__(self) -> str:
        return _options.in_keywords(self.summary)


class ExchangeMethods(AtomMethods, QueryMethods):
    """Data is a frame of pandas or Polars, anything else with an Arrow stream, a dictionary of columns, or a list of
    rows. It is checked first, so after an error nothing was added."""

    def _import(self, path: Path, batches: _native.Batches | None, options: dict[str, Any]) -> ImportReport:
        settings = _options.settings(_native.import_options(), options)
        with _options.errors_in_keywords():
            return ImportReport(*_native.import_data(self._space, path, batches, settings))

    def _add_rows(
        self, data: Any, layout: str, naming: list[str], values: Sequence[str] | None, options: dict[str, Any]
    ) -> ImportReport:
        naming = list(map(str, naming))
        if values is not None:
            values = list(map(str, [values] if isinstance(values, str) else values))
        batches = to_batches(data, naming, values)
        return self._import("the data", batches, {"layout": layout, "columns": naming, **options})

    def add_edges(
        self,
        data: Any,
        source: str = "source",
        target: str = "target",
        relation: str = "edge",
        *,
        values: Sequence[str] | None = None,
        repeats: Repeats | None = None,
        **options: Any,
    ) -> ImportReport:
        """Add an edge of `relation` for each row, between the nodes that its columns `source` and `target` name.

        The columns of `values`, by default all others, become values on the edge. `repeats` says what becomes of
        several rows for one edge, which otherwise must agree. The options are those of `import_file`, such as
        `source_type` and `skip_bad`.
        """
        options = {"relation": relation, "repeats": repeats, **options}
        return self._add_rows(data, "edges", [source, target], values, options)

    def add_triples(
        self,
        data: Any,
        source: str = "source",
        relation: str = "relation",
        target: str = "target",
        *,
        values: Sequence[str] | None = None,
        repeats: Repeats | None = None,
        **options: Any,
    ) -> ImportReport:
        """As `add_edges`, but `relation` is a column too."""
        return self._add_rows(data, "triples", [source, relation, target], values, {"repeats": repeats, **options})

    def add_nodes(
        self,
        data: Any,
        name: str = "name",
        *,
        values: Sequence[str] | None = None,
        repeats: Repeats | None = None,
        **options: Any,
    ) -> ImportReport:
        """Add the node that each row's column `name` names, with its other columns, or `values`, as its values.

        In a frame of pandas without such a column, an index of names serves. With the option `key`, a row's numbers
        become one vector under that key.
        """
        data = frame_of_series(data)
        if is_instance(data, "pandas", "DataFrame") and name == "name" and name not in [*data.columns, *data.index.names]:
            if data.index.nlevels == 1 and (data.index.name is not None or data.index.dtype.kind not in "iuf"):
                data = data.rename_axis(name)
        return self._add_rows(data, "table", [name], values, {"repeats": repeats, **options})

    def import_file(self, path: Path, **options: Any) -> ImportReport:
        """Add a CSV, JSON, Parquet, NumPy, RDF, GraphML or word-vector file, wholly or not at all.

        The options are those of `atomese import`, with underscores for hyphens and `layout` for `--as`.
        """
        return self._import(path, None, options)

    def load(self, source: Path, *, declare_types: bool = False) -> None:
        """Add the atoms and values of an Atomese text file, or of the store at a URL such as `redb://graph.redb`."""
        if isinstance(source, str) and "://" in source:
            _native.load_store(self._space, source)
        else:
            _native.load_file(self._space, source, declare_types)

    def save(self, target: Path) -> None:
        """Write all atoms and values as an Atomese text file, or add them to the store at a URL."""
        if isinstance(target, str) and "://" in target:
            _native.save_store(self._space, target)
        else:
            _native.save_file(self._space, target)

    def add_networkx(
        self, graph: "networkx.Graph", relation: str = "edge", *, repeats: Repeats | None = None, type: str = "Concept"
    ) -> ImportReport:
        """Add a graph's nodes and edges, with their attributes as values. An undirected edge is added both ways.

        A node's name is its `str`.
        """
        names = {node: str(node) for node in graph}
        if len(set(names.values())) < len(names):
            raise DataError("two nodes of the graph have the same text\nhelp: relabel them")
        # These headings are unlike any attribute's.
        name, source, target = "the node's name", "the edge's source", "the edge's target"
        nodes = [{name: names[node], **values} for node, values in graph.nodes(data=True)]
        edges = []
        for start, end, values in graph.edges(data=True):
            edges.append({source: names[start], target: names[end], **values})
            if not graph.is_directed() and start != end:
                edges.append({source: names[end], target: names[start], **values})

        self.add_nodes(nodes, name, type=type, dry_run=True)
        report = self.add_edges(edges, source, target, relation, repeats=repeats, type=type)
        self.add_nodes(nodes, name, type=type)
        return ImportReport(report.records, report.repeated, 0, [], f"Imported {len(nodes)} nodes and {len(edges)} edges.")

    def to_networkx(self, relation: str, *, values: bool = True) -> "networkx.DiGraph":
        """The edges of a relation, stored or derived, between names. Unless `values` is false, those are attributes."""
        graph = require("networkx").DiGraph()
        edges = self.query("(select (?source ?target) (,relation ?source ?target))", relation=relation)
        atoms: dict[Any, Atom] = {}
        for names, ends in zip(edges, edges.fetchall(atoms=True)):
            graph.add_edge(*names)
            for name, atom in zip(names, ends):
                if atoms.setdefault(name, atom) != atom:
                    raise DataError(f"both {atoms[name]!r} and {atom!r} would be the node {name!r}")
            if values:
                stored = self._space.find(fact(relation, *ends))
                graph.edges[names].update({} if stored is None else self.values(stored))
        for name, atom in atoms.items() if values else ():
            graph.nodes[name].update(self.values(atom))
        return graph
