"""The queries of graph.scm in DuckDB or in the Ladybug graph database, counted inside the engine.

`queries.py PEER FOLDER` prints NAME SECONDS ANSWER for each, with the median of five runs.
"""

import csv
import sys
import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from timing import median

RELATIONS = {"H": "hypernym", "A": "antonym", "D": "derived-with"}

JOINS = {
    "two-hops": "H x JOIN H y ON x.tail = y.head",
    "triangles": "A JOIN H x ON x.head = A.head JOIN H y ON y.head = A.tail AND y.tail = x.tail",
    "squares": "D u JOIN H x ON x.head = u.head JOIN H y ON y.head = u.tail"
    " JOIN D v ON v.head = x.tail AND v.tail = y.tail",
}

# Ladybug's plan depends on how a pattern is written, so it gets several ways, and the quickest counts.
PATTERNS = {
    "two-hops": ["(a)-[:H]->(b)-[:H]->(c)"],
    "triangles": [
        "(a)-[:H]->(c)<-[:H]-(b), (a)-[:A]->(b)",
        "(c)<-[:H]-(a)-[:A]->(b)-[:H]->(d) WHERE c = d",
        "(a:S)-[e:A]->(b:S), (a)-[x:H]->(c:S), (b)-[y:H]->(c) HINT ((a JOIN e JOIN b) MULTI_JOIN x MULTI_JOIN y) JOIN c",
    ],
    "squares": [
        "(a)-[:H]->(b)-[:D]->(c)<-[:H]-(d), (a)-[:D]->(d)",
        "(c)<-[:D]-(b)<-[:H]-(a)-[:D]->(d)-[:H]->(e) WHERE c = e",
    ],
}


def in_duckdb(folder: Path) -> None:
    """Names are numbered beforehand, as they are in a graph store."""
    import duckdb

    database = duckdb.connect()
    database.execute(
        "CREATE TABLE triples AS FROM read_csv(?, delim='\t', quote='', header=false, names=['head', 'kind', 'tail'])",
        [str(folder / "triples.tsv")],
    )
    database.execute(
        "CREATE TABLE ids AS SELECT name, (row_number() OVER (ORDER BY name))::INTEGER id"
        " FROM (SELECT head AS name FROM triples UNION SELECT tail FROM triples)"
    )
    for table, relation in RELATIONS.items():
        database.execute(
            f"CREATE TABLE {table} AS SELECT DISTINCT a.id head, b.id tail"
            " FROM triples JOIN ids a ON a.name = head JOIN ids b ON b.name = tail WHERE kind = ?",
            [relation],
        )

    def count(join: str) -> int:
        return database.execute(f"SELECT count(*) FROM {join}").fetchall()[0][0]

    for name, join in JOINS.items():
        print(name, median([partial(count, join)], samples=5), count(join))


def in_ladybug(folder: Path, scratch: str) -> None:
    import ladybug

    triples = [line.split("\t") for line in (folder / "triples.tsv").read_text().splitlines()]
    database = ladybug.Connection(ladybug.Database(f"{scratch}/db"))

    def copy(table: str, rows: Iterable[list[str]]) -> None:
        with open(f"{scratch}/rows.csv", "w") as file:
            csv.writer(file).writerows(rows)
        database.execute(f"COPY {table} FROM '{scratch}/rows.csv' (header=false)")

    def count(pattern: str) -> int:
        return database.execute(f"MATCH {pattern} RETURN count(*)").get_next()[0]

    database.execute("CREATE NODE TABLE S(name STRING PRIMARY KEY)")
    copy("S", (line.split("\t")[:1] for line in (folder / "glosses.tsv").read_text().splitlines()))
    for table, relation in RELATIONS.items():
        database.execute(f"CREATE REL TABLE {table}(FROM S TO S)")
        copy(table, ([head, tail] for head, kind, tail in triples if kind == relation))
    for name, patterns in PATTERNS.items():
        print(name, *min((median([partial(count, pattern)], samples=5), count(pattern)) for pattern in patterns))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["DuckDB", folder]:
            in_duckdb(Path(folder))
        case ["Ladybug", folder]:
            with tempfile.TemporaryDirectory() as directory:
                in_ladybug(Path(folder), directory)
        case _:
            sys.exit(__doc__)
