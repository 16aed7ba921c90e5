#!/usr/bin/env python3
"""Checks import and export against the programs that users' files come from and go to.

`make` writes tests/command_line/files with them. `check ATOMESE` has them read what that command
exports. Needs `pip install pandas numpy pyarrow polars duckdb rdflib networkx`, and Graphviz for `check`.
"""

import datetime
import decimal
import json
import shutil
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import duckdb
import networkx
import numpy
import pandas
import polars
import pyarrow
import pyarrow.parquet
import rdflib

FILES = Path(__file__).parent.parent / "tests/command_line/files"
NAMES = ["007", "NA", 'café, "x"']
VECTORS = numpy.array([[0.1, -2], [3e-8, 4], [5, 6]], dtype="float32")
TREES = pandas.DataFrame(
    {"name": NAMES, "height": [1.5, None, -2e-7], "wet": [True, False, True], "note": ["a\nb", "NA", None]}
)


def make_tables() -> None:
    TREES.to_csv(FILES / "trees-pandas.csv")
    TREES.to_csv(FILES / "trees-pandas.tsv.gz", sep="\t", index=False, compression={"method": "gzip", "mtime": 0})
    TREES.to_csv(FILES / "trees-excel.csv", sep=";", decimal=",", index=False, encoding="utf-16", lineterminator="\r\n")
    TREES.to_json(FILES / "trees-pandas.jsonl", orient="records", lines=True)
    TREES.set_index("name").to_parquet(FILES / "trees-pandas.parquet")
    table = pyarrow.Table.from_pandas(TREES).replace_schema_metadata()
    pyarrow.parquet.write_table(
        table, FILES / "trees-pyarrow.parquet", compression="gzip", row_group_size=2, data_page_version="2.0"
    )
    polars.DataFrame(table).write_parquet(FILES / "trees-polars.parquet")
    duckdb.from_arrow(table).write_parquet(str(FILES / "trees-duckdb.parquet"))


def make_types() -> None:
    columns = {
        "id": pyarrow.array([2**64 - 1, 7], pyarrow.uint64()),
        "day": [datetime.date(1970, 1, 3), None],
        "flags": [[True, False], None],
        "half": pyarrow.array(numpy.array([0.5, -1], "float16")),
        "place": [{"x": -3}, None],
        "price": [decimal.Decimal("-12.34"), None],
        "tags": [["a", "b"], []],
        "time": pyarrow.array([1_500_000_000, None], pyarrow.timestamp("ns")),
        "uuid": pyarrow.array([uuid.UUID(int=255).bytes, None], pyarrow.uuid()),
        "vector": pyarrow.array([[0.25, None], None], pyarrow.list_(pyarrow.float32())),
        "nested": [[[1]], None],
    }
    pyarrow.parquet.write_table(pyarrow.table(columns), FILES / "types.parquet", store_schema=False)


def make_parquet_oddities() -> None:
    def write(name: str, columns: dict[str, object], **options: object) -> None:
        pyarrow.parquet.write_table(pyarrow.table(columns), FILES / name, store_schema=False, **options)

    write("checksums.parquet", {"name": ["oak"], "rings": [2.0]}, compression="none", write_page_checksum=True)
    long_ids = [decimal.Decimal(1234567890123456789), decimal.Decimal(1234567890123456790)]
    decimals = {
        "source": pyarrow.array([decimal.Decimal(10004), decimal.Decimal(7)], pyarrow.decimal128(38, 18)),
        "target": pyarrow.array(long_ids, pyarrow.decimal128(38, 9)),
        "serial": [2**53 + 1, 5],
        "until": [datetime.datetime(9999, 12, 31, tzinfo=datetime.timezone.utc), None],
    }
    write("warehouse.parquet", decimals, use_deprecated_int96_timestamps=True)
    pandas.DataFrame({"rings": [2.5, 3.5]}, pandas.RangeIndex(7, 9, name="id")).to_parquet(FILES / "range.parquet")

    shutil.rmtree(FILES / "parts", ignore_errors=True)
    for year, codec, columns in [
        (2023, "brotli", {"id": ["ash"], "rings": [1]}),
        (2024, "lz4", {"note": ["new"], "rings": [2], "id": ["elm"]}),
    ]:
        (FILES / f"parts/year={year}").mkdir(parents=True)
        write(f"parts/year={year}/part-0.parquet", dict(columns), compression=codec)
    (FILES / "parts/_SUCCESS").touch()


def make_times() -> None:
    moment = datetime.datetime(2020, 1, 2, 3, 4, 5, tzinfo=datetime.timezone.utc)
    laps = [datetime.timedelta(seconds=90), datetime.timedelta(seconds=2)]
    (FILES / "units").mkdir(exist_ok=True)
    for unit in ["s", "ms", "us", "ns"]:
        duration = pyarrow.duration(unit)
        columns = {
            "id": [unit],
            "at": pyarrow.array([moment], pyarrow.timestamp(unit, "UTC")),
            "took": pyarrow.array(laps[:1], duration),
            "lap": pyarrow.array([{"all": laps}], pyarrow.struct({"all": pyarrow.large_list(duration)})),
        }
        pyarrow.parquet.write_table(pyarrow.table(columns), FILES / f"units/{unit}.parquet")
    dates = {
        "id": [moment.date()],
        "clock": [datetime.time(10)],
        "local": pyarrow.array([-750], pyarrow.timestamp("ms")),
        "utc": [moment],
    }
    pyarrow.parquet.write_table(pyarrow.table(dates), FILES / "dates.parquet")


def make_arrays() -> None:
    numpy.save(FILES / "vectors.npy", VECTORS)
    numpy.save(FILES / "by-column.npy", numpy.asfortranarray(VECTORS.astype(">f4")))
    (FILES / "vectors.names.txt").write_text("".join(name + "\n" for name in NAMES))


def make_graphs() -> None:
    graph, space = rdflib.Graph(), rdflib.Namespace("http://example.org/")
    graph.bind("ex", space)
    objects = [space.tree, rdflib.Literal('a "b"\nc'), rdflib.Literal("chêne", lang="fr"), rdflib.Literal(7)]
    objects += [rdflib.Literal(2.5), rdflib.Literal(True), rdflib.BNode("leaf")]
    for target in objects:
        graph.add((space.oak, space.has, target))
    graph.serialize(FILES / "oak.ttl", format="turtle")
    (FILES / "oak.nt").write_text("".join(sorted(graph.serialize(format="nt").splitlines(keepends=True))))
    graph.serialize(FILES / "oak.rdf", format="xml")

    roads = networkx.DiGraph()
    roads.add_edge("Leek", "Hull", km=165.5, name="Ann's \"way\" <&>", toll=True)
    networkx.write_edgelist(roads, FILES / "roads.edgelist")
    roads.add_node("Rye", people=4500)
    networkx.write_graphml(roads, FILES / "roads.graphml")


def check(atomese: str, folder: Path) -> None:
    def export(name: str, *options: str) -> Path:
        subprocess.run([atomese, "export", folder / name, "--db", folder / "db.scm", *options], check=True)
        return folder / name

    for name in ["trees-pandas.csv", "vectors.npy"]:
        subprocess.run([atomese, "import", FILES / name, "--db", folder / "db.scm"], check=True)
    keys = ["--key", "height", "--key", "wet", "--key", "note"]
    parquet = export("trees.parquet", *keys)
    for frame in [
        pandas.read_csv(export("trees.csv", *keys), dtype={"name": str}, keep_default_na=False, na_values=[""]),
        pandas.read_json(export("trees.jsonl", *keys), lines=True, dtype={"name": str}),
        pandas.read_parquet(parquet),
        polars.read_parquet(parquet).to_pandas(),
        duckdb.read_parquet(str(parquet)).df(),
    ]:
        pandas.testing.assert_frame_equal(frame, TREES, check_dtype=False)

    array = numpy.load(export("vectors.npy", "--key", "vector"))
    assert array.dtype == VECTORS.dtype and (array == VECTORS).all()
    assert (folder / "vectors.names.txt").read_text().splitlines() == NAMES
    lists = pyarrow.parquet.read_table(export("vectors.parquet", "--key", "vector"))["vector"]
    assert lists.to_pylist() == VECTORS.tolist()

    label = 'a"]; b -> c [label="\\N &lt;'
    (folder / "odd.jsonl").write_text(json.dumps({"source": "oak", "target": label}))
    subprocess.run([atomese, "import", folder / "odd.jsonl", "--db", folder / "db.scm"], check=True)
    graph = networkx.read_graphml(export("all.graphml"))
    assert list(graph.edges(data="relation")) == [("oak", label, "edge")] and graph.nodes["007"]["height"] == 1.5
    triples = rdflib.Graph().parse(export("all.nt", "--base", "http://example.org/"))
    space = rdflib.Namespace("http://example.org/")
    assert triples.value(space["007"], space.height) == rdflib.Literal(1.5)

    integers = numpy.arange(12, dtype="int64").reshape(3, 2, 2) + 2**62
    numpy.save(folder / "integers.npy", integers)
    names = ["--names", str(FILES / "vectors.names.txt"), "--key", "integers"]
    subprocess.run([atomese, "import", folder / "integers.npy", "--db", folder / "db.scm", *names], check=True)
    array = numpy.load(export("integers.npy", "--key", "integers"))
    assert array.dtype == integers.dtype and numpy.array_equal(array, integers)
    lists = pyarrow.parquet.read_table(export("integers.parquet", "--key", "integers"))["integers"]
    assert lists.to_pylist() == integers.tolist()

    drawn = json.loads(subprocess.check_output(["dot", "-Tjson", export("oak.dot", "--around", "oak")]))
    assert [node["_ldraw_"][-1]["text"] for node in drawn["objects"]] == ["oak", label]
    print("pandas, NumPy, pyarrow, Polars, DuckDB, NetworkX, rdflib and Graphviz read what was exported.")


if __name__ == "__main__":
    if sys.argv[1:] == ["make"]:
        FILES.mkdir(exist_ok=True)
        for make in [make_tables, make_types, make_parquet_oddities, make_times, make_arrays, make_graphs]:
            make()
    elif len(sys.argv) == 3 and sys.argv[1] == "check":
        with tempfile.TemporaryDirectory() as directory:
            check(sys.argv[2], Path(directory))
    else:
        sys.exit(__doc__)
