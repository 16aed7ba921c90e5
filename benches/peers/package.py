"""The Python package beside DuckDB and Ladybug. Needs `pip install . duckdb ladybug numpy pandas pyarrow`.

It prints a line of the work, the system and its seconds for each, and checks that the answers agree.
"""

import os
import statistics
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import duckdb
import ladybug
import numpy
import pandas

import atomese

NODES = 1_000_000
EDGES = 10_000_000
RNG = numpy.random.default_rng(1)
NAMES = pandas.Series([f"user{number}" for number in range(NODES)])


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    result = work()
    elapsed = time.perf_counter() - start
    del result
    return elapsed


def report(work: str, system: str, times: list[float]) -> None:
    print(work, system, statistics.median(times), sep="\t", flush=True)


def edges_in(work: str, names: pandas.Series, key_type: str) -> tuple[atomese.Database, Any]:
    """Ladybug's time leaves out its nodes, which it must be given first. Ours includes them."""
    pairs = numpy.unique(RNG.integers(0, NODES * NODES, EDGES))
    RNG.shuffle(pairs)
    frame = pandas.DataFrame({"a": names.array.take(pairs // NODES), "b": names.array.take(pairs % NODES)})
    ours, theirs = [], []
    for _ in range(3):
        db = atomese.open(device="cpu")
        ours.append(seconds(lambda: db.add_edges(frame, "a", "b", "knows")))
        peer = ladybug.Connection(ladybug.Database(":memory:"))
        peer.execute(f"create node table N(name {key_type} primary key)")
        peer.execute("create rel table R(from N to N)")
        peer.execute("copy N from $nodes", {"nodes": names.to_frame("name")})
        theirs.append(seconds(lambda: peer.execute("copy R from $edges", {"edges": frame})))
    count = db.query("(select ((count)) (knows ?a ?b))")[0][0]
    assert count == len(frame) == peer.execute("match ()-[:R]->() return count(*)").get_next()[0]
    report(work, "Atomese", ours)
    report(work, "Ladybug", theirs)
    return db, peer


def small_queries(db: atomese.Database, peer: Any) -> None:
    people = NAMES.sample(1000, random_state=1).tolist()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        prepared = peer.prepare("match (:N {name: $who})-[:R]->(b:N) return b.name")

    def ask(who: str) -> list[Any]:
        return db.query("(select (?b) (knows ,who ?b))", who=who).fetchall()

    def ask_peer(who: str) -> list[Any]:
        return list(peer.execute(prepared, {"who": who}).get_all())

    assert all(sorted(ask(who)) == sorted(map(tuple, ask_peer(who))) for who in people[:20])
    for system, asker, asked in [("Atomese", ask, people), ("Ladybug", ask_peer, people[:100])]:
        times = [seconds(lambda: list(map(asker, asked))) / len(asked) for _ in range(5)]
        report("One person's friends, by a parameter", system, times)


def threads(db: atomese.Database) -> None:
    """Each query is small enough to stay on its own thread."""
    people = NAMES.sample(400, random_state=2).tolist()
    text = "(select ((count-distinct ?d)) (knows ,who ?b) (knows ?b ?c) (knows ?c ?d))"
    many = min(4, os.cpu_count() or 1)
    for system, count in [("Atomese", many), ("one thread", 1)]:
        with ThreadPoolExecutor(count) as pool:
            shares = [people[first::count] for first in range(count)]

            def ask_all() -> object:
                return list(pool.map(lambda share: [db.query(text, who=who) for who in share], shares))

            report(f"400 queries of three hops, from {many} threads", system, [seconds(ask_all) for _ in range(7)])


def rows_out() -> None:
    frame = pandas.DataFrame({"name": NAMES, "score": RNG.random(NODES)})
    db = atomese.open(device="cpu")
    db.add_nodes(frame)
    peer = duckdb.connect()
    peer.from_df(frame).create("people")
    ways = {
        "Atomese": lambda: db.query('(select (?name ?score) (value ?name "score" ?score))').to_pandas(),
        "DuckDB": lambda: peer.sql("from people").df(),
        "DuckDB through Arrow": lambda: peer.sql("from people").to_arrow_table().to_pandas(),
    }
    for system, way in ways.items():
        assert way().sort_values("name", ignore_index=True).equals(frame.sort_values("name", ignore_index=True))
        report("A million rows of a name and a number into pandas", system, [seconds(way) for _ in range(7)])


def matrix_out() -> None:
    db = atomese.open(device="cpu")
    vectors = RNG.random((NODES, 384), "float32")
    db.scatter("embedding", vectors, NAMES)
    matrix = db.gather("embedding")
    assert numpy.shares_memory(matrix.to_numpy()[0], db.gather("embedding").to_numpy()[0])
    work = "A gathered 1M × 384 matrix as a NumPy array"
    report(work, "Atomese", [seconds(matrix.to_numpy) for _ in range(7)])
    report(work, "a copy", [seconds(vectors.copy) for _ in range(3)])


def main() -> None:
    for name, module in [("DuckDB", duckdb), ("Ladybug", ladybug), ("pandas", pandas)]:
        print(name, module.__version__)
    edges_in("A data frame of 10M edges between integers into the graph", pandas.Series(numpy.arange(NODES)), "int64")
    db, peer = edges_in("A data frame of 10M edges between names into the graph", NAMES, "string")
    small_queries(db, peer)
    threads(db)
    del db, peer
    rows_out()
    matrix_out()


if __name__ == "__main__":
    main()
