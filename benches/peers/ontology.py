"""A filter on a value, a group-by, a path and a shortest path on the Gene Ontology, in Ladybug.

`ontology.py FOLDER SQLITE THREADS` reads the SQLite file of Debian's `r-bioc-go.db`, and writes `terms.csv` and
`edges.csv`. It times each query, and writes the rows that it gives to `NAME.txt`.
"""

import csv
import sqlite3
import sys
import warnings
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from timing import library, report

EDGES = """select c.go_id, relationship_type, p.go_id from go_{}_parents e
           join go_term c on c._id = e._id join go_term p on p._id = e._parent_id"""

CYPHER = {
    "filter": "match (t:Term) where t.term contains 'apoptotic' return t.id order by t.id",
    "group-by": "match (:Term)-[:isa]->(p:Term) return p.id, count(*) as n order by n desc, p.id limit 10",
    "path": "match (t:Term)-[:isa* shortest 1..30]->(:Term {id: 'GO:0008219'}) return t.id order by t.id",
    "shortest path": "match (:Term {id: 'GO:0070269'})-[e:isa* shortest 1..30]->(:Term {id: 'GO:0008150'}) return length(e) + 1",
}


def write(path: Path, header: list[str], rows: Iterable[Iterable[object]]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def main() -> None:
    folder = Path(sys.argv[1])
    ontology = sqlite3.connect(sys.argv[2])
    edges = [edge for part in ("bp", "mf", "cc") for edge in ontology.execute(EDGES.format(part))]
    write(folder / "terms.csv", ["id", "term"], ontology.execute("select go_id, term from go_term"))
    write(folder / "edges.csv", ["child", "relation", "parent"], edges)
    write(folder / "isa.csv", ["child", "parent"], [(child, parent) for child, relation, parent in edges if relation == "isa"])

    ladybug = library("ladybug", "Ladybug")
    database: Any = ladybug.Connection(ladybug.Database(":memory:", max_num_threads=int(sys.argv[3])))
    database.execute("create node table Term(id string, term string, primary key(id))")
    database.execute("create rel table isa(from Term to Term)")
    database.execute(f"copy Term from '{folder}/terms.csv' (header=true, delim=',', quote='\"', escape='\"')")
    database.execute(f"copy isa from '{folder}/isa.csv' (header=true)")

    def rows_of(statement: object) -> list[list[object]]:
        return list(database.execute(statement).get_all())

    # Ladybug discourages preparing a query, but that takes the planning out of its time.
    warnings.simplefilter("ignore", DeprecationWarning)
    for name, query in CYPHER.items():
        run = partial(rows_of, database.prepare(query))
        (folder / f"{name}.txt").write_text("".join(" ".join(map(str, row)) + "\n" for row in run()))
        report(f"Gene Ontology: {name}", "Ladybug", [run])


main()
