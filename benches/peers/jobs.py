"""The peers of whole jobs, from a file to the answer.

`jobs.py make FOLDER` writes the inputs. `jobs.py JOB FILE [gpu]` prints JOB SECONDS ANSWER. The start of
Python, its imports and the start of the GPU are not timed.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

NODES = 1_000_000
WIDTH = 384
QUERIES = 1024

Job = Callable[[str], int]


def make(folder: Path) -> None:
    import pyarrow as pa
    import pyarrow.csv

    random = np.random.default_rng(7)
    sources, targets = ((random.random(10 * NODES) ** skew * NODES).astype(np.int64) for skew in (1, 3))
    pairs = random.permutation(np.unique(sources << 32 | targets))
    names = pa.array(np.char.add("n", np.arange(NODES).astype(str)))
    table = pa.table({"source": names.take(pairs >> 32), "target": names.take(pairs & 0xFFFFFFFF)})
    pyarrow.csv.write_csv(table, folder / "edges.csv", pyarrow.csv.WriteOptions(quoting_style="none"))
    np.save(folder / "vectors.npy", random.random((NODES, WIDTH), np.float32) - 0.5)
    (folder / "vectors.names.txt").write_text("".join(f"n{row}\n" for row in range(NODES)))


def ranks(torch: Any) -> Job:
    """The number in the name of the node with the greatest PageRank."""
    import pyarrow as pa
    import pyarrow.csv
    import scipy.sparse

    def job(path: str) -> int:
        table = pyarrow.csv.read_csv(path)
        coded = pa.chunked_array(table["source"].chunks + table["target"].chunks).combine_chunks().dictionary_encode()
        count = len(coded.dictionary)
        if torch:
            source, target = torch.tensor(coded.indices.to_numpy()).cuda().long().view(2, -1)
            degree = torch.bincount(source, minlength=count).double()
            places = torch.stack([target, source])
            step = torch.sparse_coo_tensor(places, 1 / degree[source], (count, count)).to_sparse_csr()
        else:
            source, target = coded.indices.to_numpy().reshape(2, -1)
            degree = np.bincount(source, minlength=count).astype(float)
            step = scipy.sparse.csr_array((1 / degree[source], (target, source)), (count, count))
        rank = degree * 0 + 1 / count
        stranded = degree == 0
        for _ in range(50):
            rank = 0.85 * (step @ rank) + (0.85 * (rank * stranded).sum() + 0.15) / count
        return int(coded.dictionary[int(rank.argmax())].as_py()[1:])

    return job


def neighbours(torch: Any) -> Job:
    """The ten rows nearest by cosine to each of the first rows. The answer is the nearest to the very first."""

    def job(path: str) -> int:
        names = Path(path).with_suffix(".names.txt").read_text().split()
        rows = np.load(path)
        if torch:
            units = torch.nn.functional.normalize(torch.from_numpy(rows).cuda())
            found = (units[:QUERIES] @ units.T).topk(11).indices.tolist()
        else:
            import faiss

            faiss.normalize_L2(rows)
            found = faiss.knn(rows[:QUERIES], rows, 11, faiss.METRIC_INNER_PRODUCT)[1]
        return int([[names[row] for row in nearest[1:]] for nearest in found][0][0][1:])

    return job


def in_duckdb(query: str) -> Job:
    import duckdb

    database = duckdb.connect()
    return lambda path: database.execute(query, [path]).fetchall()[0][0]


TRIANGLES = """
WITH t AS MATERIALIZED (FROM read_csv(?, delim='\t', quote='', header=false, names=['head', 'kind', 'tail'])),
     H AS (SELECT DISTINCT head, tail FROM t WHERE kind = 'hypernym'),
     A AS (SELECT DISTINCT head, tail FROM t WHERE kind = 'antonym')
SELECT count(*) FROM A JOIN H x ON x.head = A.head JOIN H y ON y.head = A.tail AND y.tail = x.tail
"""

WORD_PAIRS = """
WITH glosses AS (SELECT string_split(text, ' ') words
                 FROM read_csv(?, delim='\t', quote='', header=false, names=['name', 'text'])),
     pairs AS (SELECT unnest(words[:-2]) a, unnest(words[2:]) b FROM glosses),
     counts AS MATERIALIZED (SELECT a, b, count(*) n FROM pairs GROUP BY ALL)
SELECT max(CASE WHEN a || ' ' || b = 'of the' THEN n END) FROM counts
"""


def run(name: str, path: str, is_on_gpu: bool) -> None:
    torch = None
    if is_on_gpu:
        torch = __import__("torch")
        torch.ones(1, device="cuda").item()
    jobs: dict[str, Callable[[], Job]] = {
        "ranks": lambda: ranks(torch),
        "neighbours": lambda: neighbours(torch),
        "triangles": lambda: in_duckdb(TRIANGLES),
        "count-pairs": lambda: in_duckdb(WORD_PAIRS),
    }
    job = jobs[name]()
    start = time.perf_counter()
    answer = job(path)
    print(name, time.perf_counter() - start, answer)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["make", folder]:
            make(Path(folder))
        case [name, path, *place]:
            run(name, path, place == ["gpu"])
        case _:
            sys.exit(__doc__)
