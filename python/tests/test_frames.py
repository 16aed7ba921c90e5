"""Data frames, files and NetworkX graphs, in and out."""

import datetime
import random
import uuid

import duckdb
import networkx
import numpy
import pandas
import polars
import pyarrow
import pytest

import atomese

EDGES = '(select (?a ?b ?w) (as ?e (edge ?a ?b)) (optional (value ?e "w" ?w)))'

MAKERS = {
    "dict": lambda columns: columns,
    "rows": lambda columns: [dict(zip(columns, row)) for row in zip(*columns.values())],
    "pandas": pandas.DataFrame,
    "pandas objects": lambda columns: pandas.DataFrame(columns, dtype=object),
    "pandas categories": lambda columns: pandas.DataFrame(columns).astype({"source": "category"}),
    "pandas shuffled": lambda columns: pandas.DataFrame(columns).sample(frac=1, random_state=1),
    "pandas indexed": lambda columns: pandas.DataFrame(columns).set_index(["source", "target"]),
    "polars": polars.DataFrame,
    "polars lazy": lambda columns: polars.LazyFrame(columns).with_columns(polars.col("source").cast(polars.Categorical)),
    "arrow": pyarrow.table,
    "arrow slices": lambda columns: pyarrow.Table.from_batches(pyarrow.table(columns).to_batches(997)),
    "duckdb": lambda columns: duckdb.from_arrow(pyarrow.table(columns)),
}


@pytest.mark.parametrize("maker", MAKERS)
def test_every_kind_of_frame_gives_the_same_graph(db, maker):
    rng = random.Random(1)
    pairs = sorted({(f"ñ,{rng.randrange(90)} " * rng.choice([1, 5]), rng.randrange(-50, 50)) for _ in range(3000)})
    weights = [rng.choice([None, rng.random()]) for _ in pairs]
    columns = {"source": [a for a, _ in pairs], "target": [b for _, b in pairs], "w": weights}
    assert db.add_edges(MAKERS[maker](columns)).records == len(pairs)
    assert set(db.query(EDGES)) == {(a, str(b), w) for (a, b), w in zip(pairs, weights)}


def test_many_rows_keep_their_numbers_and_their_order_of_errors(db):
    count = 150_000
    frame = pandas.DataFrame({"source": numpy.arange(count), "target": numpy.arange(count) % 7, "w": numpy.arange(count) / 2})
    bad = frame.astype({"target": "Int64"})
    bad.loc[[140_000, 70_000], "target"] = None
    with pytest.raises(atomese.DataError, match="row 70001: column `target`: the name is missing"):
        db.add_edges(bad)
    assert db.count_atoms() == 0
    db.add_edges(frame)
    result = db.query(EDGES).to_pandas().astype({"a": int, "b": int}).sort_values("a")
    assert (result.to_numpy() == frame.to_numpy()).all()


@pytest.mark.parametrize("kind", [pyarrow.list_, pyarrow.large_list, lambda item: pyarrow.list_(item, 2)])
def test_lists_are_vectors(db, kind):
    vectors = pyarrow.array([[row, row + 0.5] for row in range(5000)], kind(pyarrow.float32()))
    db.add_nodes(pyarrow.table({"name": [f"n{row:04}" for row in range(5000)], "v": vectors}).slice(3))
    gathered = db.gather("v").to_numpy()
    assert gathered.dtype == "float32" and gathered.tolist() == vectors.to_pylist()[3:]
    column = db.query('(select (?v) (value ?x "v" ?v) #:order-by ?x)').to_arrow()["v"]
    assert column.type.value_type == pyarrow.float32() and column.to_pylist() == gathered.tolist()


def test_other_types_of_column(db):
    frame = pandas.DataFrame(
        {"day": [datetime.datetime(1970, 1, 2)], "big": [2**60 + 1], "ok": [True], "none": [None], "v": [numpy.ones(2)]},
        index=["ann"],
    )
    db.add_nodes(frame, type="user")
    assert db.values(atomese.node("ann", "user")) == {"day": 86400, "big": str(2**60 + 1), "ok": True, "v": [1, 1]}


def test_results_have_a_type_for_each_column(people):
    table = people.query(
        """(select (?a (count) (collect ?b) ?age (missing? ?age)) (knows ?a ?b) (optional (value ?a "age" ?age))
             #:order-by ?a)"""
    )
    rows = [("ann", 2, ["bob", "cy"], 30.0, False), ("bob", 1, ["cy"], 41.0, False), ("cy", 1, ["dee"], None, True)]
    assert table.fetchall() == table.to_polars().rows() == duckdb.from_arrow(table.to_arrow()).fetchall() == rows
    assert [dtype.kind for dtype in table.to_pandas().dtypes] == ["O", "i", "O", "f", "b"]
    empty = people.query('(select (?b) (knows "dee" ?b))').to_pandas()
    assert empty.shape == (0, 1) and list(empty) == ["b"]


@pytest.mark.parametrize(
    "data, error, message",
    [
        ("edges.csv", TypeError, "expected a data frame"),
        ({"source": ["a"], "to": ["b"]}, atomese.DataError, "no column 'target'"),
        ({"source": ["a", "b"], "target": ["c"]}, atomese.DataError, "equally long"),
        ({"source": ["a", None], "target": ["b", "c"]}, atomese.DataError, "row 2: column `source`"),
        ({"source": ["a", "b"], "target": ["b", "c"], "w": [1, "x"]}, atomese.DataError, "mixes numbers and text"),
        ({"source": ["a"], "target": ["b"], "w": [object()]}, TypeError, "cannot be a object"),
        ({"source": ["a", "a"], "target": ["b", "b"], "w": [1, 2]}, atomese.DataError, 'give repeats="sum"'),
        (pandas.DataFrame({"source": ["a", 1], "target": ["b", "c"]}), atomese.DataError, "column 'source'"),
        ([("a", "b"), ("a", "b", "c")], atomese.DataError, "row 2"),
    ],
)
def test_bad_data_adds_nothing(db, data, error, message):
    with pytest.raises(error, match=message):
        db.add_edges(data)
    assert db.count_atoms() == 0


def test_options(db):
    rows = {"s": ["a", "a", None], "r": ["x", "x", "y"], "t": ["b", "b", "c"], "n": [1, 2, 3], "other": [1, "a", 2]}
    report = db.add_triples(rows, "s", "r", "t", values=["n"], repeats="sum", skip_bad=True)
    assert (report.records, report.repeated, report.skipped) == (2, 1, 1)
    assert db.values(atomese.fact("x", "a", "b")) == {"n": 3}
    assert db.add_edges([]).records == 0
    with pytest.raises(TypeError, match="no option 'repeat'"):
        db.add_edges([("a", "b")], repeat="sum")
    with pytest.raises(atomese.ArgumentError, match="sum, count"):
        db.add_edges([("a", "b")], repeats="add")


def test_files(people, tmp_path):
    table = people.query('(select ((as ?source ?a) (as ?target ?b) (as ?w ?y)) (as ?e (knows ?a ?b)) (value ?e "years" ?y))')
    for name in ["edges.csv", "edges.parquet"]:
        table.export(tmp_path / name)
        other = atomese.open()
        other.import_file(tmp_path / name)
        assert set(other.query(EDGES)) == set(table)
    for store in [tmp_path / "all.scm", f"redb://{tmp_path}/all.redb"]:
        people.save(store)
        other = atomese.open()
        other.load(store)
        assert other.values("bob") == {"age": 41, "town": "Hull"}
    with pytest.raises(FileNotFoundError, match="absent.csv"):
        people.import_file(tmp_path / "absent.csv")


def test_networkx_both_ways(db):
    graph = networkx.karate_club_graph()
    graph.add_node("alone")
    db.add_networkx(graph, "friend")
    back = db.to_networkx("friend")
    expected = networkx.relabel_nodes(networkx.karate_club_graph(), str).to_directed()
    assert dict(back.edges) == dict(expected.edges) and dict(back.nodes) == dict(expected.nodes)
    assert "alone" in db


def test_nothing_else_is_required(run):
    printed = run(
        """
        import sys
        sys.modules.update(dict.fromkeys(["numpy", "pandas", "pyarrow"]))
        import atomese
        db = atomese.open()
        db.add_edges([("a", "b"), ("c", "b")])
        ranks = db.sparse_matrix("edge").page_rank()
        print(list((ranks * 2).compute().top(1).to_dict()), repr(ranks).splitlines()[-1])
        try:
            ranks.to_numpy()
        except ImportError as error:
            print(error)
        """
    )
    assert printed == "['b'] 3 float64\nthis needs numpy: pip install numpy\n"


def test_pandas_needs_no_pyarrow(run):
    printed = run(
        """
        import sys
        sys.modules["pyarrow"] = None
        import atomese, pandas
        db = atomese.open()
        db.add_edges(pandas.DataFrame({"source": [1, 2], "target": ["a", "b"], "w": [0.5, None]}))
        print(db.query('(select (?a ?w) (as ?e (edge ?a _)) (value ?e "w" ?w))').to_pandas().to_dict("records"))
        """
    )
    assert printed == "[{'a': '1', 'w': 0.5}]\n"


@pytest.mark.parametrize(
    "time",
    [
        datetime.date(2020, 1, 2),
        datetime.datetime(2020, 1, 2, 3, 4, 5, 500_000),
        datetime.datetime(1960, 1, 2, tzinfo=datetime.timezone(datetime.timedelta(hours=9))),
        datetime.timedelta(hours=1),
        pandas.Timestamp("2020-01-02 03:04"),
        pandas.Timestamp("2020-07-02", tz="UTC"),
        pandas.Timedelta("90s"),
        numpy.datetime64("2020-01-02", "ns"),
        numpy.timedelta64(2_000_000_000, "ns"),
    ],
    ids=repr,
)
def test_a_time_is_the_same_number_everywhere(db, time):
    db.add_nodes(pandas.DataFrame({"name": ["frame"], "t": [time]}))
    db.add_nodes({"name": ["dict", "null", "no time"], "t": [time, pandas.NA, pandas.NaT]})
    db.set("set", "t", time)
    found = db.query('(select (?x) (value ?x "t" ?t) (= ?t ,time) #:order-by ?x)', time=time)
    assert found.column() == ["dict", "frame", "set"] and db.values("null") == db.values("no time") == {}


def test_periods_and_uuids_keep_their_meaning(db):
    name = uuid.UUID(int=5)
    frame = pandas.DataFrame({"source": [name], "target": pandas.period_range("2020-01", periods=1, freq="M")})
    frame["w"] = frame["target"]
    before = frame.copy()
    db.add_edges(frame)
    db.add_nodes([name])
    assert db.query(EDGES).fetchall() == [(str(name), "2020-01", 1577836800)]
    assert len(db.atoms("Concept")) == 2 and frame.equals(before)


@pytest.mark.parametrize(
    "rows",
    [
        lambda: numpy.array([[1, 2], [3, 4]]),
        lambda: numpy.array([(2, 1), (4, 3)], dtype=[("target", "i8"), ("source", "i8")]),
        lambda: zip([1, 3], [2, 4]),
        lambda: {(1, 2), (3, 4)},
        lambda: networkx.DiGraph([(1, 2), (3, 4)]).edges,
    ],
)
def test_any_collection_of_rows(db, rows):
    db.add_edges(rows())
    assert set(db.query("(select (?a ?b) (edge ?a ?b))")) == {("1", "2"), ("3", "4")}


def test_a_series_is_a_frame_of_one_column(db):
    db.add_edges(pandas.DataFrame({"source": ["a", "a"], "target": ["b", "b"]}).groupby(["source", "target"]).size())
    db.add_nodes(pandas.Series({"a": 30}, name="age"))
    db.add_nodes(polars.Series("name", ["c"]))
    assert db.values(atomese.fact("edge", "a", "b")) == {"value": 2} and db.values("a") == {"age": 30} and "c" in db


@pytest.mark.parametrize("collection", [pyarrow.array, polars.Series, pandas.Index, lambda names: dict.fromkeys(names).keys()])
def test_any_collection_of_names_is_a_parameter(people, collection):
    assert people.query("(select (?b) (row ,names ?a) (knows ?a ?b))", names=collection(["bob"])).column() == ["cy"]


@pytest.mark.parametrize("frame", [pandas.DataFrame, polars.DataFrame])
def test_a_frame_of_triples_means_the_same_facts_to_a_model(db, frame):
    columns = {"target": ["b", "c", "a"], "source": ["a", "b", "c"], "relation": ["r", "r", "r"]}
    rows = [("r", "a", "b"), ("r", "b", "c"), ("r", "c", "a")]
    other = atomese.open()
    db.embed_facts(frame(columns), width=4, epochs=2)
    other.embed_facts(rows, width=4, epochs=2)
    assert db.gather("embedding").to_dict() == other.gather("embedding").to_dict()
    questions = frame({"source": ["a", None], "relation": ["r", "r"], "target": [None, "b"]})
    expected = db.predict_links([("r", "a", None), ("r", None, "b")]).fetchall()
    assert db.predict_links(questions).fetchall() == expected


def test_a_table_of_triples_means_the_same_facts_to_a_model(people):
    facts = people.query("(select (?r ?a ?b) (?r ?a ?b))")
    triples = people.query("(select (?source ?relation ?target) (?relation ?source ?target))")
    people.embed_facts(triples, width=4, epochs=2)
    assert people.rank_facts(triples) == pytest.approx(people.rank_facts(facts))
