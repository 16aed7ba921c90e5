"""The peers of the import benchmark. Needs `pip install duckdb ladybug numpy`.

`copy TRIPLES DATABASE SCRATCH`, `table TRIPLES DATABASE` and `load ARRAY` print the seconds of their work alone, without the start
of Python or the opening of the database. `make ARRAY ROWS` writes an array and its names.
"""

import sys
import time
from pathlib import Path

import duckdb
import ladybug
import numpy

WIDTH = 384


def copy(triples: str, place: str, folder: Path) -> float:
    """Ladybug is given its nodes in a file of their own, which it would otherwise have to find."""
    rows = [line.split("\t") for line in Path(triples).read_text().splitlines()]
    (folder / "nodes.csv").write_text("".join({name + "\n" for row in rows for name in (row[0], row[2])}))
    (folder / "edges.csv").write_text("".join(f"{head}\t{tail}\t{kind}\n" for head, kind, tail in rows))
    database = ladybug.Connection(ladybug.Database(place))
    database.execute("CREATE NODE TABLE S(name STRING PRIMARY KEY)")
    database.execute("CREATE REL TABLE R(FROM S TO S, kind STRING)")
    start = time.perf_counter()
    for table, name in [("S", "nodes.csv"), ("R", "edges.csv")]:
        database.execute(f"COPY {table} FROM '{folder / name}' (header=false, delim='\t', auto_detect=false)")
    seconds = time.perf_counter() - start
    assert database.execute("MATCH ()-[r:R]->() RETURN count(*)").get_next()[0] == len(rows)
    return seconds


def table(triples: str, place: str) -> float:
    database = duckdb.connect(place)
    start = time.perf_counter()
    database.execute("CREATE TABLE triples AS FROM read_csv(?, delim='\t', quote='', header=false)", [triples])
    database.execute("CHECKPOINT")
    return time.perf_counter() - start


def load(path: str) -> float:
    start = time.perf_counter()
    array = numpy.load(path)
    seconds = time.perf_counter() - start
    assert array.shape[1] == WIDTH
    return seconds


def make(path: str, rows: str) -> float:
    numpy.save(path, numpy.random.default_rng(1).random((int(rows), WIDTH), dtype="float32"))
    Path(path).with_suffix(".names.txt").write_text("".join(f"item {row}\n" for row in range(int(rows))))
    return 0


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["copy", triples, place, folder]:
            print(copy(triples, place, Path(folder)))
        case ["table", triples, place]:
            print(table(triples, place))
        case ["load", path]:
            print(load(path))
        case ["make", path, rows]:
            print(make(path, rows))
        case _:
            sys.exit(__doc__)
