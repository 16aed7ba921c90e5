"""HNSW in faiss and usearch, each with the narrowest beam that gives a recall of 0.95 at 10: `search.py FILE`."""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from timing import library, report

faiss = library("faiss", "faiss")
library("usearch", "usearch")
from usearch.index import Index  # noqa: E402

ROWS_PER_QUERY, K, RECALL = 20, 10, 0.95

vectors = np.load(sys.argv[1])
queries, base = vectors[::ROWS_PER_QUERY].copy(), np.delete(vectors, np.s_[::ROWS_PER_QUERY], 0)
width = base.shape[1]
_, exact = faiss.knn(queries, base, K, faiss.METRIC_INNER_PRODUCT)


def measure(peer: str, build: Callable[[], Any], search: Callable[[int], Any]) -> None:
    start = time.perf_counter()
    build()
    print("Building", peer, time.perf_counter() - start, sep="\t")
    beam = K
    while (search(beam)[:, :, None] == exact[:, None, :]).sum() < RECALL * exact.size and beam < 300:
        beam += 1 + beam // 12
    if beam < 300:
        report("All queries", peer, [lambda: search(beam)], samples=5)


def with_faiss(peer: str, layout: str) -> None:
    index = faiss.index_factory(width, layout, faiss.METRIC_INNER_PRODUCT)

    def search(beam: int) -> Any:
        index.hnsw.efSearch = beam
        return index.search(queries, K)[1]

    measure(peer, lambda: (index.train(base), index.add(base)), search)


def with_usearch(dtype: str) -> None:
    index = Index(ndim=width, metric="cos", dtype=dtype)

    def search(beam: int) -> Any:
        index.expansion_search = beam
        return index.search(queries, K).keys

    measure(f"usearch `{dtype}`", lambda: index.add(np.arange(len(base)), base), search)


with_faiss("faiss", "HNSW32")
with_faiss("faiss `SQ8`", "HNSW16,SQ8")
with_usearch("bf16")
with_usearch("i8")
