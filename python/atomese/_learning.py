"""The methods of a `Database` that train values where they are."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from . import _native, _scheme
from ._aliases import Access
from ._atoms import AtomLike, to_atom, to_key
from ._formula import Formula, build
from ._matrix import Matrix
from ._native import Atom, Space
from ._optional import is_instance
from ._scheme import symbol
from ._table import Table
from ._values import is_null, to_axis

Facts: TypeAlias = Table | Sequence[Sequence[AtomLike]]
"""Rows of a relation and its members. In a table or a data frame, the column `relation` may stand anywhere."""
Optimizer: TypeAlias = Literal["sgd", "adagrad", "adam"]


class Epoch(NamedTuple):
    """One pass of training."""

    epoch: int
    loss: float
    score: float | None
    """That of the validation, if there is one."""


OnEpoch: TypeAlias = Callable[[Epoch], object]


def _epoch(number: int, loss: float, score: Any) -> Epoch:
    return Epoch(number, loss, None if score is False else score)


def _listener(on_epoch: OnEpoch | None) -> Callable[..., None] | None:
    if on_epoch is None:
        return None

    def listen(*fields: Any) -> None:
        on_epoch(_epoch(*fields))

    return listen


def _fact_order(headings: list[Any]) -> list[int]:
    """The positions of the relation and its members, so that what `add_triples` takes means the same facts here."""
    is_triple = {"relation", "source", "target"} <= set(headings)
    ranks = {"relation": 0, "source": 1, "target": 2} if is_triple else {"relation": 0}
    return sorted(range(len(headings)), key=lambda position: ranks.get(headings[position], len(ranks)))


def _rows(rows: Any, first_type: str = "PredicateNode") -> Any:
    """A table, or lists of atoms. `None` stays, as the member that a question asks for."""
    if rows is None:
        return None
    is_pandas = is_instance(rows, "pandas", "DataFrame")
    if is_pandas or is_instance(rows, "polars", "DataFrame") or isinstance(rows, Table):
        order = _fact_order(list(rows.columns)) if first_type == "PredicateNode" else list(range(len(rows.columns)))
        if isinstance(rows, Table):
            if order == sorted(order):
                return rows
            rows = rows.fetchall(atoms=True)
        else:
            rows = rows.itertuples(index=False) if is_pandas else rows.rows()
        rows = ([row[position] for position in order] for row in rows)
    converted = []
    for row in rows:
        if isinstance(row, str):
            raise TypeError(f"expected rows of names, but got the text {row!r}")
        first, *others = row
        converted.append([to_atom(first, first_type), *(None if is_null(atom) else to_atom(atom) for atom in others)])
    return converted


def _tables(tables: Any) -> list[Any]:
    """A list of tables, from that or from one."""
    if tables is None:
        return []
    is_list = isinstance(tables, list | tuple) and not any(_is_row(item) for item in tables[:1])
    return [_rows(table) for table in (tables if is_list else [tables])]


def _is_row(item: Any) -> bool:
    return isinstance(item, list | tuple) and bool(item) and isinstance(item[0], str | Atom)


class LearningMethods:
    """With one seed and one device, training repeats exactly. After Ctrl-C, the values are those of the last epoch."""

    _space: Space

    def _learn(self, access: Access, name: str, *arguments: Any, **options: Any) -> Any:
        return _scheme.call(self._space, access, _scheme.LEARN, name, *arguments, **options)

    def embed_facts(
        self,
        facts: Facts,
        *,
        key: AtomLike = "embedding",
        model: Literal["complex", "distmult", "transe", "rotate"] | None = None,
        width: int | None = None,
        epochs: int = 10,
        batch: int = 1024,
        rate: float | None = None,
        penalty: float | None = None,
        negatives: int | None = None,
        margin: float | None = None,
        precision: Literal["full", "tf32", "bf16", "f16"] = "full",
        seed: int = 1,
        validation: Facts | None = None,
        patience: int = 3,
        also: Facts | Sequence[Facts] | None = None,
        on_epoch: OnEpoch | None = None,
    ) -> list[Epoch]:
        """Learn a vector under `key` for each member of some facts, by default of 512 numbers and by ComplEx.

        Training goes on from any vectors that are there. With `validation` facts, it stops after `patience` epochs
        without a better MRR, and keeps the best vectors. The members of `also` get vectors too.
        """
        history = self._learn(
            "changes", "embed-facts!", _rows(facts), key=to_key(key), model=symbol(model), width=width, epochs=epochs,
            batch=batch, rate=rate, penalty=penalty, negatives=negatives, margin=margin, precision=symbol(precision),
            seed=seed, validation=_rows(validation), patience=patience, also=_tables(also), on_epoch=_listener(on_epoch),
        )
        return [_epoch(*fields) for fields in history]

    def forget_embeddings(self, key: AtomLike = "embedding") -> None:
        """Remove all that `embed_facts` has stored under a key and beside it, so that it starts afresh."""
        self._learn("changes", "forget-embeddings!", key=to_key(key))

    def rank_facts(
        self, facts: Facts, known: Facts | Sequence[Facts] | None = None, *, key: AtomLike = "embedding"
    ) -> dict[str, float]:
        """Ask the embeddings for each member of each fact, and return `mrr`, `hits@1`, `hits@3` and `hits@10`.

        Other answers that are `known` do not count against the right one.
        """
        return dict(self._learn("reads", "rank-facts", _rows(facts), _tables(known), key=to_key(key)))

    def predict_links(
        self,
        questions: Table | Sequence[Sequence[AtomLike | None]],
        known: Facts | Sequence[Facts] | None = None,
        count: int = 10,
        *,
        key: AtomLike = "embedding",
    ) -> Table:
        """The likeliest facts that answer some questions and are not `known`, each after its probability.

        A question is a relation and its members, with `None` for the one that is wanted. A table of questions has no
        column for that, which is then the last.
        """
        found = self._learn("reads", "predict-links", _rows(questions), _tables(known), count, key=to_key(key))
        members = len(found[0]) - 2 if found else 2
        names = ["source", "target"] if members == 2 else [f"member {place}" for place in range(1, members + 1)]
        columns = [[row[position] for row in found] for position in range(members + 2)]
        return Table(self._space, _native.table_of_columns(["probability", "relation", *names], columns))

    def classify_nodes(
        self,
        edges: Matrix | Table,
        features: Matrix | Table,
        labels: Facts,
        *,
        model: Literal["gcn", "sage"] = "gcn",
        width: int = 64,
        dropout: float = 0.5,
        epochs: int = 200,
        rate: float = 0.01,
        decay: float = 5e-4,
        seed: int = 1,
        validation: Facts | None = None,
        patience: int = 50,
        on_epoch: OnEpoch | None = None,
    ) -> Matrix:
        """Train a GCN or GraphSAGE on `labels`, which are rows of a node and its class.

        It returns each node's probability of each class. Features pass along each edge from its source to its target.
        """
        probabilities = self._learn(
            "changes", "classify-nodes", edges, features, _rows(labels, "ConceptNode"), model=symbol(model),
            width=width, dropout=dropout, epochs=epochs, rate=rate, decay=decay, seed=seed,
            validation=_rows(validation, "ConceptNode"), patience=patience, on_epoch=_listener(on_epoch),
        )
        return Matrix(self._space, probabilities)

    def parameter(
        self, key: AtomLike, atoms: Any = None, *, width: int | None = None, scale: float = 0.1, seed: int = 1
    ) -> Formula:
        """The values under a key as a formula that training can change: those of the atoms, or of all that have one.

        It reads them anew each time. With a `width`, atoms without a value first get so many random numbers, from
        `-scale` to `scale`.
        """
        if atoms is None:
            if width is not None:
                raise TypeError("a width needs the atoms that are to get values")
            return build(self._space, "Gather", to_key(key))
        rows = to_axis(self._space, atoms)
        if width is not None:
            if isinstance(atoms, Table | Formula):
                listed = atoms.column(0, atoms=True) if isinstance(atoms, Table) else atoms.compute().row_atoms
                rows = to_axis(self._space, list(dict.fromkeys(listed or [])))
            self._learn("changes", "initialize!", to_key(key), _native.axis_atoms(rows), width, scale, seed=seed)
        return build(self._space, "Gather", to_key(key), rows)

    def train(
        self,
        loss: Formula,
        parameters: Sequence[Formula],
        *,
        optimizer: Optimizer = "adam",
        rate: float = 0.01,
        decay: float = 0,
        steps: int | None = None,
        seed: int | None = None,
    ) -> float:
        """Lower a loss by changing its parameters, and return its mean. By default it is one pass over its batches."""
        options = {"optimizer": optimizer, "rate": rate, "decay": decay, "steps": steps, "seed": seed}
        return float(self._learn("changes", "train!", _checked(loss), list(parameters), **options))

    def fit(
        self,
        loss: Formula,
        parameters: Sequence[Formula],
        *,
        epochs: int = 10,
        optimizer: Optimizer = "adam",
        rate: float = 0.01,
        decay: float = 0,
        seed: int = 1,
        validate: Callable[[], float] | None = None,
        patience: int = 3,
        on_epoch: OnEpoch | None = None,
    ) -> list[Epoch]:
        """Train for so many passes. `validate` gives a score, where higher is better.

        Training then stops after `patience` epochs without a better one, and the parameters get their best values back.
        """
        history = self._learn(
            "changes", "fit!", _checked(loss), list(parameters), epochs=epochs, optimizer=optimizer, rate=rate,
            decay=decay, seed=seed, validate=validate and (lambda: float(validate())), patience=patience,
            on_epoch=_listener(on_epoch),
        )
        return [_epoch(*fields) for fields in history]


def _checked(loss: Formula) -> Formula:
    """Scheme would pad operands of unequal lengths, so the loss is first computed as a formula, which refuses them."""
    loss.compute()
    return loss
