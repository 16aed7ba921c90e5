"""Joins in the shapes of the LSQB benchmark on a made-up social network, and triangles in an R-MAT graph.

`joins.py FOLDER SCALE` writes a file of edges for each relation, times DuckDB and Ladybug on them, and writes the counts
that both give to `counts.txt`. Scale 10 has 17M edges. Progress goes to standard error.
"""

import argparse
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from timing import library, median, report

START = time.perf_counter()

# The kinds of node at the two ends of each relation.
RELATIONS = {
    "partOf": ("City", "Country"),
    "livesIn": ("Person", "City"),
    "hasMember": ("Forum", "Person"),
    "contains": ("Forum", "Message"),
    "replyOf": ("Message", "Message"),
    "replyOfPost": ("Message", "Message"),
    "hasTag": ("Message", "Tag"),
    "hasType": ("Tag", "Class"),
    "knows": ("Person", "Person"),
    "hasCreator": ("Message", "Person"),
    "likes": ("Person", "Message"),
    "interest": ("Person", "Tag"),
}

STAR = "hasTag_ t join hasCreator_ c on t.a = c.a {0} join replyOf_ r on r.b = t.a {0} join likes_ l on l.b = t.a"
TAGS = "hasTag_ t, replyOf_ r, hasTag_ u where t.a = r.b and r.a = u.a and t.b <> u.b"
FRIENDS = "knows_ k, knows_ j, interest_ i where k.b = j.a and j.b = i.a and k.a <> j.b"
SQL = {
    "q1": "partOf_ p, livesIn_ l, hasMember_ m, contains_ c, replyOfPost_ r, hasTag_ t, hasType_ y "
    "where p.a = l.b and l.a = m.b and m.a = c.a and c.b = r.b and r.a = t.a and t.b = y.a",
    "q2": "knows_ k, hasCreator_ c, replyOfPost_ r, hasCreator_ p where k.a = c.b and c.a = r.a and r.b = p.a and p.b = k.b",
    "q3": "knows_ k1, knows_ k2, knows_ k3, livesIn_ l1, livesIn_ l2, livesIn_ l3, partOf_ p1, partOf_ p2, partOf_ p3 "
    "where k1.b = k2.a and k2.b = k3.a and k3.b = k1.a and l1.a = k1.a and l2.a = k2.a and l3.a = k3.a "
    "and p1.a = l1.b and p2.a = l2.b and p3.a = l3.b and p1.b = p2.b and p1.b = p3.b",
    "q4": STAR.format(""),
    "q5": TAGS,
    "q6": FRIENDS,
    "q7": STAR.format("left"),
    "q8": TAGS + " and not exists (from hasTag_ v where v.a = r.a and v.b = t.b)",
    "q9": FRIENDS + " and not exists (from knows_ n where n.a = k.a and n.b = j.b)",
    "triangles": "rmat_ x, rmat_ y, rmat_ z where x.b = y.a and x.a = z.a and y.b = z.b",
}

STAR_PATH = "(:Tag)<-[:hasTag_]-(m:Message)-[:hasCreator_]->(:Person){0} (m)<-[:likes_]-(:Person){0} (m)<-[:replyOf_]-(:Message)"
TAGS_PATH = "(t:Tag)<-[:hasTag_]-(m:Message)<-[:replyOf_]-(c:Message)-[:hasTag_]->(u:Tag) where id(t) <> id(u)"
FRIENDS_PATH = "(a:Person)-[:knows_]->(b:Person)-[:knows_]->(c:Person)-[:interest_]->(:Tag) where id(a) <> id(c)"
CYPHER = {
    "q1": "(:Country)<-[:partOf_]-(:City)<-[:livesIn_]-(:Person)<-[:hasMember_]-(:Forum)-[:contains_]->(:Message)"
    "<-[:replyOfPost_]-(:Message)-[:hasTag_]->(:Tag)-[:hasType_]->(:Class)",
    "q2": "(a:Person)-[:knows_]->(b:Person), (a)<-[:hasCreator_]-(:Message)-[:replyOfPost_]->(:Message)-[:hasCreator_]->(b)",
    "q3": ", ".join(f"({name}:Person)-[:livesIn_]->(:City)-[:partOf_]->(n:Country)" for name in "abc")
    + ", (a)-[:knows_]->(b)-[:knows_]->(c)-[:knows_]->(a)",
    "q4": STAR_PATH.format(","),
    "q5": TAGS_PATH,
    "q6": FRIENDS_PATH,
    "q7": STAR_PATH.format(" optional match"),
    "q8": TAGS_PATH + " and not (c)-[:hasTag_]->(t)",
    "q9": FRIENDS_PATH + " and not (a)-[:knows_]->(c)",
}

Edges = dict[str, np.ndarray]


def progress(text: str) -> None:
    print(f"{time.perf_counter() - START:6.1f} s  {text}", file=sys.stderr, flush=True)


def unique(numbers: np.ndarray) -> np.ndarray:
    """`np.unique` hashes, which is far slower for millions of different numbers."""
    ascending = np.sort(numbers)
    return ascending[np.diff(ascending, prepend=-1) != 0]


def distinct(random: np.random.Generator, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    pairs = random.permutation(unique(starts.astype(np.int64) << 32 | ends))
    return np.stack([pairs >> 32, pairs & 0xFFFFFFFF], 1).astype(np.uint32)


def social_network(scale: float) -> Edges:
    random = np.random.default_rng(1)
    sizes = [111, 1343, 16080, 71] + [int(size * scale) for size in (1700, 16800, 168000, 215000)]
    country, city, tag, kind, person, forum, post, comment = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])

    def skewed(among: np.ndarray, spread: float) -> Callable[[float], np.ndarray]:
        weights = random.lognormal(0, spread, len(among))
        return lambda count: random.permutation(np.repeat(among, random.multinomial(int(count), weights / weights.sum())))

    people = skewed(person, 0.95)
    tags = skewed(tag, 1.8)
    forums = skewed(forum, 1)
    discussed = random.choice(post, len(post) // 8, replace=False)
    half = len(comment) // 2
    talk = np.concatenate([discussed, comment])
    message = np.concatenate([post, comment])
    to_posts = skewed(discussed, 0.6)(half)
    friends = people(19500 * scale), people(19500 * scale)
    one, other = (side[friends[0] != friends[1]] for side in friends)
    ends = {
        "partOf": (city, skewed(country, 1.5)(len(city))),
        "livesIn": (person, random.choice(city, len(person))),
        "hasMember": (forums(290000 * scale), people(290000 * scale)),
        "contains": (forums(len(post)), post),
        "replyOf": (comment, np.concatenate([to_posts, skewed(comment[:half], 1)(len(comment) - half)])),
        "replyOfPost": (comment[:half], to_posts),
        "hasTag": (skewed(talk, 1)(300000 * scale), tags(300000 * scale)),
        "hasType": (tag, random.choice(kind, len(tag))),
        "knows": (np.concatenate([one, other]), np.concatenate([other, one])),
        "hasCreator": (message, people(len(message))),
        "likes": (people(190000 * scale), skewed(talk, 1.2)(190000 * scale)),
        "interest": (random.choice(person, int(39000 * scale)), tags(39000 * scale)),
    }
    return {name: distinct(random, *pair) for name, pair in ends.items()}


def rmat(bits: int) -> np.ndarray:
    """16 draws a node with Graph500's probabilities. Nodes are shuffled, and each edge runs from its lower end."""
    random = np.random.default_rng(1)
    quadrants = np.repeat(np.arange(4, dtype=np.uint8), [57, 19, 19, 5])
    starts, ends = np.zeros((2, 16 << bits), np.uint32)
    for _ in range(bits):
        quadrant = quadrants[random.integers(100, size=16 << bits, dtype=np.uint8)]
        starts = 2 * starts + (quadrant >> 1)
        ends = 2 * ends + (quadrant & 1)
    names = random.permutation(1 << bits)
    starts, ends = names[starts[starts != ends]], names[ends[starts != ends]]
    return distinct(random, np.minimum(starts, ends), np.maximum(starts, ends))


def write(path: Path, rows: np.ndarray) -> None:
    """Write rows of numbers between tabs. Each number gets all digits, and its leading zeros are then dropped."""
    width = len(str(rows.max()))
    text = np.full((*rows.shape, width + 1), ord("\t"), np.uint8)
    text[:, -1, -1] = ord("\n")
    for place in range(width):
        text[:, :, width - 1 - place] = ((rows % 10).astype(np.uint8) + ord("0")) * ((rows > 0) | (place == 0))
        rows = rows // 10
    text[text != 0].tofile(path)


def timed_counts(peer: str, count: Callable[[str], int], queries: dict[str, str]) -> dict[str, int]:
    """A query's time is that of its later runs, unless the first took more than a second."""
    counts = {}
    for name, query in queries.items():
        start = time.perf_counter()
        counts[name] = count(query)
        seconds = time.perf_counter() - start
        if seconds <= 1:
            seconds = min(seconds, median([partial(count, query)], samples=3 if seconds < 0.2 else 1))
        print(name, peer, seconds, sep="\t")
        progress(f"{peer}: {name} counts {counts[name]} in {seconds:.3f} s")
    return counts


def in_duckdb(folder: Path, threads: int) -> dict[str, int]:
    with library("duckdb", "DuckDB").connect(config={"threads": threads}) as database:
        database.execute("set enable_progress_bar = false")
        for name in [*RELATIONS, "rmat"]:
            reader = "read_csv(?, delim='\t', header=false, auto_detect=false, columns={a: 'int', b: 'int'})"
            database.execute(f"create table {name}_ as from {reader}", [str(folder / f"{name}.tsv")])
        progress("DuckDB has loaded")
        return timed_counts("DuckDB", lambda query: database.execute(f"select count(*) from {query}").fetchone()[0], SQL)


def in_ladybug(folder: Path, edges: Edges, threads: int, times_one_hop: bool) -> dict[str, int]:
    ladybug = library("ladybug", "Ladybug")
    database: Any = ladybug.Connection(ladybug.Database(":memory:", max_num_threads=threads))
    for kind in sorted({kind for kinds in RELATIONS.values() for kind in kinds}):
        sides = [edges[name][:, side] for name, kinds in RELATIONS.items() for side in (0, 1) if kinds[side] == kind]
        write(folder / f"{kind}.csv", np.flatnonzero(np.bincount(np.concatenate(sides)))[:, None])
        database.execute(f"create node table {kind}(id int64, primary key(id))")
        database.execute(f"copy {kind} from '{folder / kind}.csv' (header=false)")
    for name, (start, end) in RELATIONS.items():
        database.execute(f"create rel table {name}_(from {start} to {end})")
        database.execute(f"copy {name}_ from '{folder / name}.tsv' (file_format='csv', header=false, delim='\t')")
    progress("Ladybug has loaded")

    if times_one_hop:
        one_hop = database.prepare("match (a:Person {id: $who})-[:knows_]->(b:Person) return b.id")
        people = cycle(edges["livesIn"][:1000, 0].tolist())
        report("one hop", "Ladybug", [lambda: database.execute(one_hop, {"who": next(people)}).get_all()], 1000, samples=3)
    return timed_counts("Ladybug", lambda query: database.execute(f"match {query} return count(*)").get_next()[0], CYPHER)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("scale", type=float)
    parser.add_argument("--threads", type=int, default=os.cpu_count(), help="the cores that each peer uses")
    parser.add_argument("--one-hop", action="store_true", help="also time a prepared query in Ladybug")
    parser.add_argument("--no-peers", action="store_true", help="only write the edges, which needs only NumPy")
    options = parser.parse_args()
    folder = options.folder

    with ThreadPoolExecutor(options.threads) as pool:
        skewed_graph = pool.submit(rmat, 18)
        edges = social_network(options.scale) | {"rmat": skewed_graph.result()}
        list(pool.map(write, [folder / f"{name}.tsv" for name in edges], edges.values()))
    progress(f"{sum(map(len, edges.values()))} edges are written")
    if options.no_peers:
        return

    counts = in_duckdb(folder, options.threads)
    if not in_ladybug(folder, edges, options.threads, options.one_hop).items() <= counts.items():
        sys.exit("The peers' counts differ.")
    (folder / "counts.txt").write_text("".join(f"{name} {count}\n" for name, count in counts.items()))


main()
