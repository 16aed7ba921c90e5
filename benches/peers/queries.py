"""The queries of graph.scm in the Ladybug graph database, counted inside its engine.

Prints NAME SECONDS ANSWER for each, with the median of five runs. Needs `pip install ladybug`.
"""

import csv
import sys
import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import ladybug
from timing import median

PATTERNS = {
    "two-hops": "(a)-[:H]->(b)-[:H]->(c)",
    "triangles": "(a)-[:H]->(c)<-[:H]-(b), (a)-[:A]->(b)",
    "squares": "(a)-[:H]->(b)-[:D]->(c)<-[:H]-(d), (a)-[:D]->(d)",
}


def main(folder: Path, scratch: str) -> None:
    triples = [line.split("\t") for line in (folder / "triples.tsv").read_text().splitlines()]
    database = ladybug.Connection(ladybug.Database(f"{scratch}/db"))

    def copy(table: str, rows: Iterable[list[str]]) -> None:
        with open(f"{scratch}/rows.csv", "w") as file:
            csv.writer(file).writerows(rows)
        database.execute(f"COPY {table} FROM '{scratch}/rows.csv' (header=false)")

    database.execute("CREATE NODE TABLE S(name STRING PRIMARY KEY)")
    copy("S", (line.split("\t")[:1] for line in (folder / "glosses.tsv").read_text().splitlines()))
    for table, relation in {"H": "hypernym", "A": "antonym", "D": "derived-with"}.items():
        database.execute(f"CREATE REL TABLE {table}(FROM S TO S)")
        copy(table, ([head, tail] for head, kind, tail in triples if kind == relation))
    for name, pattern in PATTERNS.items():
        count = partial(database.execute, f"MATCH {pattern} RETURN count(*)")
        print(name, median([count], samples=5), count().get_next()[0])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(Path(sys.argv[1]), directory)
