"""`rules.py FILE WORK COUNT THREADS` times the closure of a file of edges as a recursive query in DuckDB."""

import sys
import time

from timing import library

CLOSURE = """
with recursive path(a, b) as (from edge union select path.a, edge.b from path join edge on path.b = edge.a)
select count(*) from path
"""


def main(file: str, work: str, count: str, threads: str) -> None:
    with library("duckdb", "DuckDB").connect(config={"threads": int(threads)}) as database:
        database.execute("set enable_progress_bar = false")
        reader = "read_csv(?, delim='\t', header=false, auto_detect=false, columns={a: 'int', b: 'int'})"
        database.execute(f"create table edge as select distinct * from {reader}", [file])
        start = time.perf_counter()
        (found,) = database.execute(CLOSURE).fetchone()
        print(work, "DuckDB", time.perf_counter() - start, sep="\t")
    if found != int(count):
        sys.exit(f"DuckDB counts {found}, and not {count}.")


main(*sys.argv[1:])
