"""The peers of matrices: `cpu`, `gpu`, or `many` for a search of many queries."""

import sys
import warnings
from functools import partial
from typing import Any

from timing import Action, library, report

MILLION = 1_000_000


def on_cpu() -> None:
    np, sparse, faiss = library("numpy", "NumPy"), library("scipy", "SciPy").sparse, library("faiss", "faiss")
    random = np.random.default_rng(1)

    def graph(extent: int, count: int, skews: list[int]) -> Any:
        sides = tuple((random.random(count) ** skew * extent).astype(np.int32) for skew in skews)
        return sparse.csr_array((np.ones(count), sides), shape=(extent, extent))

    def rounds(step: Any, stranded: Any) -> None:
        rank = np.full(step.shape[0], 1 / step.shape[0])
        for _ in range(50):
            rank = 0.85 * (step @ rank) + (0.85 * rank[stranded].sum() + 0.15) / len(rank)

    for work, extent, count in [("PageRank, 90k edges", 88_000, 90_000), ("PageRank, 10M edges", MILLION, 10 * MILLION)]:
        edges = graph(extent, count, [1, 3])
        out = edges.sum(axis=1)
        step = (sparse.diags_array(1 / np.maximum(out, 1)) @ edges).T.tocsr()
        report(work, "SciPy", [partial(rounds, step, np.flatnonzero(out == 0))], samples=3)

    words = graph(50_000, 500_000, [3, 3])

    def similar(queries: Any) -> None:
        scales = 1 / np.maximum(np.sqrt(words.multiply(words).sum(axis=1)), 1e-300)
        if len(queries) == 1:
            np.argpartition(-(words @ words[queries].toarray()[0]) * scales, 11)
            return
        cosines = words[queries] @ words.T
        for start, end in zip(cosines.indptr, cosines.indptr[1:]):
            if end - start > 11:
                np.argpartition(-cosines.data[start:end] * scales[cosines.indices[start:end]], 11)

    for work, count in [("similar to 1 row", 1), ("similar to 1000 rows", 1000)]:
        report(work, "SciPy", [partial(similar, 25 + 50 * np.arange(count))], samples=3)

    rows = random.random((MILLION, 384), np.float32) - 0.5
    index = faiss.IndexFlatIP(384)
    index.add(rows)

    def top(queries: Any) -> None:
        np.argpartition(queries @ rows.T, -10)

    for work, count in [("top 10", 1), ("top 10 of 64", 64)]:
        queries = random.random((count, 384), np.float32) - 0.5
        report(work, "faiss", [partial(index.search, queries, 10)], samples=3)
        report(work, "NumPy", [partial(top, queries)], samples=3)


def on_gpu() -> None:
    torch = library("torch", "PyTorch")
    torch.set_default_device("cuda")
    torch.set_float32_matmul_precision("highest")
    warnings.simplefilter("ignore")

    def timed(work: str, step: Action, times: int) -> None:
        report(work, "PyTorch", [step], times, torch.cuda.synchronize, 9)

    matrix, queries = torch.rand(MILLION, 384) - 0.5, torch.rand(64, 384, device="cpu") - 0.5
    query = queries[0]
    timed("top 10", lambda: [it.tolist() for it in (matrix @ query.cuda()).topk(10)], times=50)
    timed("top 10 of 64", lambda: [it.tolist() for it in (queries.cuda() @ matrix.T).topk(10)], times=10)

    extent, count = 1 << 22, 1 << 26
    x, wide = torch.rand(extent) - 0.5, torch.rand(extent, 64) - 0.5
    for name, skew in [("skewed", 3), ("uniform", 1)]:
        rows = (torch.rand(count, dtype=torch.float64) ** skew * extent).long()
        places = (rows * extent + torch.randint(extent, (count,))).unique()
        starts = torch.searchsorted(places, torch.arange(extent + 1) * extent).int()
        entries = torch.rand(len(places)) - 0.5
        sparse = torch.sparse_csr_tensor(starts, (places % extent).int(), entries, (extent, extent))
        timed(f"{name} × vector", partial(torch.matmul, sparse, x), times=20)
        timed(f"{name} × dense", partial(torch.matmul, sparse, wide), times=5)

    square = torch.rand(4096, 4096) - 0.5
    timed("dense 4096²", lambda: square @ square, times=5)


def search_many() -> None:
    torch = library("torch", "PyTorch")
    matrix = torch.nn.functional.normalize(torch.randn(MILLION, 384, device="cuda"))
    queries = torch.nn.functional.normalize(torch.randn(1024, 384))
    for name, rows in [("PyTorch, `f16`", matrix.half()), ("PyTorch, `f32`", matrix)]:

        def search() -> object:
            return [part.cpu() for part in (queries.cuda().to(rows.dtype) @ rows.T).topk(10)]

        report("The exact top 10 for 1,024 queries", name, [search], 5, torch.cuda.synchronize, 9)


if __name__ == "__main__":
    {"cpu": on_cpu, "gpu": on_gpu, "many": search_many}[sys.argv[1]]()
