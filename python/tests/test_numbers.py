"""Matrices, formulas, search, algorithms, training and kernels, each beside an independent answer."""

import gc

import networkx
import numpy
import pandas
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

import atomese

RNG = numpy.random.default_rng(1)
NAMES = [f"n{row:03}" for row in range(200)]
VECTORS = RNG.normal(size=(200, 24)).astype("float32")


@pytest.fixture
def embedded(db):
    db.scatter("embedding", VECTORS, NAMES)
    return db


def test_a_gathered_matrix_is_shared_and_outlives_everything():
    db = atomese.open()
    db.scatter("embedding", VECTORS, NAMES)
    matrix = db.gather("embedding")
    views = [matrix.to_numpy(), numpy.asarray(matrix), numpy.from_dlpack(matrix, copy=False), db.gather("embedding").to_numpy()]
    assert len({view.ctypes.data for view in views}) == 1
    assert not any(view.flags.writeable for view in views) and numpy.array(matrix).flags.writeable
    db.set(NAMES[0], "embedding", numpy.zeros(24, "float32"))
    assert not db.gather("embedding").to_numpy()[0].any()
    db.close()
    assert matrix.rows == NAMES
    del db, matrix
    gc.collect()
    assert all((view == VECTORS).all() for view in views)


def test_changing_an_array_later_changes_no_value(db):
    array = VECTORS.copy()
    db.scatter("embedding", array, NAMES)
    array[:] = 0
    assert (db.gather("embedding").to_numpy() == VECTORS).all()


@pytest.mark.parametrize(
    "array, rows, error",
    [
        (VECTORS[:, ::2], NAMES, atomese.ArgumentError),
        ([[1, 2], [3]], ["a", "b"], atomese.ArgumentError),
        ([[1, None]], ["a"], TypeError),
        (numpy.ma.masked_equal([1, 2], 2), ["a", "b"], atomese.ArgumentError),
        (numpy.array(["x"]), ["a"], TypeError),
        (numpy.array([2**60 + 1]), ["a"], atomese.ArgumentError),
        (numpy.ones(2), ["a", "a"], atomese.ArgumentError),
        (numpy.ones(2), ["a", None], TypeError),
        (numpy.ones(2), ["a"], atomese.MatrixError),
        (numpy.ones((1, 1, 1)), ["a"], atomese.MatrixError),
        (numpy.ones(2), None, atomese.ArgumentError),
    ],
)
def test_a_bad_array_stores_nothing(db, array, rows, error):
    with pytest.raises(error):
        db.scatter("key", array, rows)
    assert not db.atoms("Concept")


FORMULAS = [
    lambda m, x, y: (x * 2 - y / 3) ** 2,
    lambda m, x, y: 1 / (1 + abs(-x)) + VECTORS[0],
    lambda m, x, y: VECTORS * x - x.mean(0),
    lambda m, x, y: (x @ y.T).sum(1),
    lambda m, x, y: m.where((x > 0) & ~(y >= x), x, float("inf")),
    lambda m, x, y: m.concat([x, y], axis=1).max(axis=-1),
    lambda m, x, y: x.argmax(1) + x.min(),
    lambda m, x, y: x.reshape(-1, 8).astype("float64").sum(),
    lambda m, x, y: (x != y) | (x <= 0),
]


@pytest.mark.parametrize("device", ["cpu", ":"])
@pytest.mark.parametrize("formula", FORMULAS)
def test_formulas_agree_with_numpy(formula, device):
    db = atomese.open(device=device)
    other = VECTORS[::-1].copy()
    result = formula(atomese, db.matrix(VECTORS), db.matrix(other)).to_numpy()
    expected = formula(numpy, VECTORS, other)
    assert result.shape == (expected.shape or (1,))
    assert_allclose(result, expected, rtol=1e-4, atol=2e-3)


def test_formulas_keep_names_and_refuse_other_shapes(embedded):
    x = embedded.gather("embedding")
    lengths = (x * x).sum(1).sqrt()
    embedded.scatter("length", lengths)
    assert embedded.get("n007", "length") == pytest.approx(numpy.linalg.norm(VECTORS[7]))
    assert list(lengths.compute().to_pandas().index) == NAMES and (x * 2).to_numpy().dtype == "float32"
    assert x["n007"].to_numpy().tolist() == VECTORS[7].tolist() and "n007" in x and "other" not in x
    with pytest.raises(atomese.MatrixError):
        (lengths + [1, 2]).compute()
    with pytest.raises(ValueError, match="not one number"):
        bool(x > 0)
    with pytest.raises(atomese.NotFoundError):
        embedded.gather("embeding")


def test_search_agrees_with_numpy(embedded):
    unit = VECTORS / numpy.linalg.norm(VECTORS, axis=1, keepdims=True)
    best = [NAMES[row] for row in numpy.argsort(-unit @ unit[5])]
    assert embedded.nearest("embedding", "n005", 3).rows == best[1:4]
    assert embedded.nearest("embedding", VECTORS[5], 3).rows == best[:3]
    assert embedded.nearest("embedding", VECTORS[5].tolist(), 2, among=best[50:]).rows == best[50:52]
    assert {column for row, column, _ in embedded.nearest("embedding", ["n005", "n006"], 2) if row == "n005"} == {*best[1:3]}
    assert embedded.nearest("embedding", VECTORS[:4], 2).to_scipy().nnz == 8
    embedded.create_index("all", "embedding")
    assert embedded.nearest("embedding", VECTORS[5], 1, index="all").rows == ["n005"]
    assert embedded.query('(select (?x) (nearest "embedding" ,v ?x _ 1))', v=VECTORS[5]).fetchall() == [("n005",)]
    assert embedded.list_indexes().column("name") == ["all"] and embedded.remove_index("all")
    with pytest.raises(atomese.NotFoundError, match="create_index makes one"):
        embedded.nearest("embedding", "n005", index="all")
    with pytest.raises(atomese.MatrixError):
        embedded.nearest("embedding", [1.0, 2.0])


def test_algorithms_agree_with_networkx(db):
    graph = networkx.relabel_nodes(networkx.gnm_random_graph(60, 200, seed=1, directed=True), str)
    for edge in graph.edges.values():
        edge["km"] = float(RNG.integers(1, 9))
    db.add_networkx(graph, "road", type="town")
    roads = db.sparse_matrix("road")
    lengths = db.sparse_matrix("road", weight="km")
    simple = graph.to_undirected()

    def reached(matrix):
        return {name: number for name, number in matrix if number < float("inf")}

    for ours, theirs in [
        (roads.page_rank(tolerance=1e-12), networkx.pagerank(graph, tol=1e-14, max_iter=999)),
        (roads.page_rank(restart={"1": 1, "2": 3}, rounds=200), networkx.pagerank(graph, 0.85, {"1": 1, "2": 3}, 999, 1e-14)),
        (roads.distances("1"), networkx.shortest_path_length(graph, "1")),
        (lengths.weighted_distances(1), networkx.shortest_path_length(graph, "1", weight="km")),
        (roads.triangles(), networkx.triangles(simple)),
        (roads.clustering(), networkx.clustering(simple)),
        (roads.core_numbers(), networkx.core_number(simple)),
        (lengths.betweenness(), networkx.betweenness_centrality(graph, normalized=False, weight="km")),
    ]:
        assert reached(ours) == pytest.approx(theirs, rel=1e-6)
    assert len({*roads.strong_components().to_dict().values()}) == networkx.number_strongly_connected_components(graph)
    [path] = lengths.shortest_paths("1", "2")
    assert networkx.path_weight(graph, path, "km") == lengths.weighted_distances("1")["2"]
    assert all(networkx.is_path(graph, [name for name in walk if name]) for walk in roads.random_walks(4, sources=["1"]))
    assert roads.modularity(roads.communities()) > 0.2
    with pytest.raises(atomese.NotFoundError, match="nowhere"):
        roads.distances("nowhere")

    square = lengths.with_nodes()
    assert (square.to_scipy() != networkx.to_scipy_sparse_array(graph, square.rows, weight="km")).nnz == 0
    db.scatter("miles", lengths / 2)
    assert (db.sparse_matrix("road", weight="miles").to_scipy() * 2 != lengths.to_scipy()).nnz == 0


def test_scipy_and_pandas_come_in(db):
    sparse = scipy.sparse.random_array((30, 20), density=0.2, rng=1, format="csc")
    matrix = db.matrix(sparse)
    assert matrix.is_sparse and matrix.shape == (30, 20) and (matrix.to_scipy() != sparse).nnz == 0
    assert matrix.to_scipy().data.ctypes.data == matrix.to_scipy().data.ctypes.data
    assert_allclose((matrix @ VECTORS[:20].astype("float64")).to_numpy(), sparse @ VECTORS[:20], rtol=1e-6)
    frame = pandas.DataFrame(VECTORS, index=NAMES)
    db.scatter("v", frame)
    db.scatter("first", frame[0])
    assert (db.gather("v").to_pandas() == frame).all(axis=None) and db.get("n001", "first") == VECTORS[1, 0]


def test_a_model_of_ones_own(db):
    inputs = RNG.normal(size=(64, 3))
    targets = inputs @ [1.0, -2.0, 3.0]
    db.scatter("w", numpy.zeros(3), ["a", "b", "c"])
    weights = db.parameter("w")
    loss = ((db.matrix(inputs) @ weights - targets) ** 2).mean()
    assert_allclose(loss.gradient(weights).to_numpy(), -2 * inputs.T @ targets / 64)
    db.train(loss, [weights], optimizer="sgd", rate=0.1, steps=300)
    assert db.gather("w").to_dict() == pytest.approx({"a": 1, "b": -2, "c": 3})

    table = db.parameter("table", ["x", "y"], width=4)
    history = db.fit((table.rows_at([0, 1, 1]) ** 2).sum(), [table], epochs=5, validate=lambda: -table.abs().sum())
    assert history[-1].loss < history[0].loss and history[-1].score > history[0].score
    with pytest.raises(atomese.MatrixError):
        db.train((weights - [1, 2]).sum(), [weights])
    with pytest.raises(atomese.LearningError, match="one number"):
        db.train(weights * 2, [weights])


def test_ready_made_models(db):
    places = [("Lyon", "France"), ("Turin", "Italy"), ("Porto", "Portugal")]
    db.add_edges([(f"p{number}", places[number % 3][0]) for number in range(30)], relation="town")
    db.add_edges([(f"p{number}", places[number % 3][1]) for number in range(3, 30)], relation="country")
    facts = db.query("(select (?r ?a ?b) (?r ?a ?b))")
    seen = []
    assert db.embed_facts(facts, width=8, epochs=200, on_epoch=seen.append) == seen and len(seen) == 200
    assert db.predict_links([("country", "p1", None)], facts, 1)[0][1:] == ("country", "p1", "Italy")
    assert db.rank_facts([("country", "p0", "France")], [facts])["hits@3"] == 1

    def stop(epoch):
        raise StopIteration(epoch.epoch)

    with pytest.raises(StopIteration):
        db.embed_facts(facts, on_epoch=stop)
    with pytest.raises(atomese.ArgumentError, match="complex, distmult"):
        db.embed_facts(facts, model="other")
    db.forget_embeddings()
    assert db.get("p1", "embedding") is None

    edges = db.query("(select (?a ?b) (or (town ?a ?b) (town ?b ?a)))")
    classes = db.classify_nodes(edges, edges, db.query("(select (?p ?c) (country ?p ?c))"), width=8).to_pandas()
    assert classes.loc["p2"].idxmax() == "Portugal"


SOURCE = """
kernel void axpy(global float *y, global const float *x, float a) { y[get_global_id(0)] += a * x[get_global_id(0)]; }
kernel void sums(global long *out, global const int *x, local int *part, int2 both) {
    part[get_local_id(0)] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) out[get_group_id(0)] = (part[0] + part[1]) * both.x + both.y;
}
"""


def test_kernels_write_into_arrays():
    assert atomese.devices()
    program = atomese.Program(SOURCE)
    y = VECTORS.copy()
    program.run("axpy", y, VECTORS, 2)
    program.run("axpy", y, y, numpy.float32(1))
    assert_allclose(y, 6 * VECTORS, rtol=1e-6)
    out = numpy.zeros(2, "int64")
    program.run("sums", out, [1, 2, 3, 4], 2, (10, 1), items=4, group=2)
    assert out.tolist() == [31, 71]

    frozen = numpy.zeros(4, "float32")
    frozen.flags.writeable = False
    before = y.copy()
    for arguments, message in [
        ((y, VECTORS.astype("float64"), 1), "argument 2"),
        ((y[:, :2], VECTORS[:, :2], 1), "not contiguous"),
        ((y[1:], y[:-1], 1), "overlaps"),
        ((y, VECTORS[:2], 1), "`x`"),
        ((frozen, frozen, 1), "cannot be written"),
        ((y, y), "3"),
    ]:
        with pytest.raises(atomese.ArgumentError, match=message):
            program.run("axpy", *arguments)
    assert (y == before).all()
    with pytest.raises(atomese.BuildError, match="oops"):
        atomese.Program("kernel void k() { oops; }")


def test_a_write_through_dlpack_changes_no_later_gather(db):
    db.scatter("embedding", numpy.eye(2, dtype="float32"), ["a", "b"])
    numpy.from_dlpack(db.gather("embedding"))[:] = 7
    assert db.gather("embedding").to_numpy().tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("format", ["f16", "bf16", "i8"])
def test_narrow_rows_read_as_singles(db, format):
    rows = [[127, -3], [0, 127]]
    db.scatter("embedding", db.matrix(numpy.array(rows), ["a", "b"]).narrow(format))
    gathered = db.gather("embedding").to_numpy()
    assert (gathered.dtype, gathered.tolist(), list(db.get("a", "embedding"))) == ("float32", rows, rows[0])
    assert db.query('(select (?v) (value "b" "embedding" ?v))').to_arrow()["v"].to_pylist() == [rows[1]]
    assert db.nearest("embedding", [0, 1], k=1).rows == ["b"]


def test_a_series_is_never_matched_by_position(people):
    ranks = people.sparse_matrix("knows").page_rank()
    series = pandas.Series({"dee": 1.0, "cy": 2.0, "bob": 3.0, "ann": 4.0})
    for formula in [lambda: ranks * series, lambda: series * ranks, lambda: atomese.where(ranks > 0, series, 0)]:
        with pytest.raises(TypeError, match="select_rows"):
            formula()
    product = ranks * people.matrix(series).select_rows(ranks)
    assert product.to_pandas().to_dict() == (ranks.to_pandas() * series).to_dict()


def test_masks_and_frames_do_not_stand_for_atoms(embedded):
    x = embedded.gather("embedding")
    mask = x.sum(axis=1) > 0
    for atoms in [mask, mask.compute(), pandas.DataFrame({"name": NAMES})]:
        for call in [x.select_rows, lambda atoms: x.nearest("n000", among=atoms), lambda atoms: embedded.gather("embedding", atoms)]:
            with pytest.raises(TypeError, match="help"):
                call(atoms)
    assert len(x.select_rows([name for name, holds in mask.compute() if holds])) == (VECTORS.sum(axis=1) > 0).sum()


def test_a_series_of_restart_weights(db):
    db.add_edges([(1, 2), (2, 3), (3, 1), (3, 4)])
    graph = db.sparse_matrix("edge")
    expected = graph.page_rank(restart={1: 2, 4: 3}).to_dict()
    for series in [pandas.Series({"1": 2, "4": 3}), pandas.Series({1: 2.0, 4: 3.0})]:
        assert graph.page_rank(restart=series).to_dict() == expected
    with pytest.raises(TypeError, match="names or weights"):
        graph.page_rank(restart=pandas.Series({1: 2, 4: 3}))


def test_queries_of_a_search_may_come_from_pandas(embedded):
    x = embedded.gather("embedding")
    for names in [pandas.Series(NAMES[:2]), pandas.Index(NAMES[:2]), numpy.array(NAMES[:2])]:
        assert x.nearest(names).to_dict() == x.nearest(NAMES[:2]).to_dict()
    frame = pandas.DataFrame(VECTORS[:2])
    assert x.nearest(frame.iloc[1]).rows == x.nearest(VECTORS[1]).rows
    assert x.nearest(frame).to_dict() == x.nearest(VECTORS[:2]).to_dict()


def test_dictionaries_and_nullable_frames_are_scattered(db):
    db.scatter("rank", {"b": 1, "a": 0.5})
    db.scatter("row", pandas.DataFrame({"n": [1], "x": [2.5], "ok": [True]}, index=["a"]).convert_dtypes())
    assert db.values("a") == {"rank": 0.5, "row": [1, 2.5, 1]}
    with pytest.raises(atomese.ArgumentError, match="exactly"):
        db.increment("a", "count", 2**60 + 1)


def test_rows_are_found_after_close(embedded):
    x = embedded.gather("embedding")
    sums = x.sum(axis=1).compute()
    expected = sums["n001"]
    embedded.close()
    assert (x["n001"].to_numpy() == VECTORS[1]).all() and sums["n001"] == expected
    assert "n001" in x and "nobody" not in x
