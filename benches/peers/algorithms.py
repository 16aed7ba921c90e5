"""Graph algorithms in igraph, NetworKit and SciPy: `algorithms.py make|time|parallel GRAPH PATH`.

`make` writes the edges and their lengths. `time` reads them, and also writes igraph's results.
`parallel` reads a file of `u32` pairs, and times the two algorithms in which NetworKit gains most from many cores.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import timing
from timing import library

SOURCES, STEPS = 16, 20


def make(graph: str, folder: Path) -> None:
    """Edges without self-loops or repeats, between nodes that all have one."""
    random = np.random.default_rng(1)
    if graph == "WordNet":
        lines = Path("data/triples.tsv").read_text(encoding="utf-8").splitlines()
        ends = np.array([line.split("\t")[::2] for line in lines])
    else:
        quadrants = np.repeat(np.arange(4, dtype=np.uint8), [57, 19, 19, 5])
        ends = np.zeros((16 << 20, 2), np.uint32)
        for _ in range(20):
            quadrant = quadrants[random.integers(100, size=len(ends), dtype=np.uint8)]
            ends = 2 * ends + np.stack([quadrant >> 1, quadrant & 1], 1)
        ends = random.permutation(1 << 20)[ends]
    names, numbers = np.unique(ends[ends[:, 0] != ends[:, 1]], return_inverse=True)
    keys = random.permutation(np.unique(numbers.reshape(-1, 2) @ [len(names), 1]))
    np.save(folder / "edges.npy", np.stack(np.divmod(keys, len(names)), 1).astype(np.float64))
    np.save(folder / "lengths.npy", random.uniform(1, 100, len(keys)))


def measure(graph: str, folder: Path) -> None:
    igraph, kit, scipy = library("igraph", "igraph"), library("networkit", "NetworKit"), library("scipy", "SciPy")
    edges, lengths = np.load(folder / "edges.npy").astype(np.int64), np.load(folder / "lengths.npy")
    count, source = int(edges.max()) + 1, int(edges[0, 0])
    matrix = scipy.sparse.csr_array((lengths, edges.T.astype(np.int32)), (count, count))
    simple = np.stack(scipy.sparse.triu(matrix + matrix.T).nonzero(), 1).astype(np.int64)

    def report(work: str, peer: str, action: Callable[[], Any]) -> Any:
        """The median of three runs, or one run if that is long."""
        times: list[float] = []
        while len(times) < 3 and sum(times) < 3:
            start = time.perf_counter()
            result = action()
            times.append(time.perf_counter() - start)
        print(f"{work}, {graph}", peer, sorted(times)[(len(times) - 1) // 2], sep="\t", flush=True)
        return result

    def check(work: str, action: Callable[[], Any]) -> None:
        np.save(folder / f"{work}.npy", np.array(report(work, "igraph", action), np.float64).ravel())

    directed, plain = igraph.Graph(count, edges, directed=True), igraph.Graph(count, simple)
    directed.es["length"] = lengths.tolist()
    check("Weighted distances", lambda: directed.distances(source, weights="length", algorithm="dijkstra"))
    strong = report("Strong components", "igraph", lambda: directed.connected_components("strong"))
    _, firsts, labels = np.unique(strong.membership, return_index=True, return_inverse=True)
    np.save(folder / "Strong components.npy", firsts.argsort().argsort()[labels].astype(np.float64))
    check("Core numbers", plain.coreness)
    check("Clustering", lambda: plain.transitivity_local_undirected(mode="zero"))
    found = report("Leiden", "igraph", lambda: plain.community_leiden("modularity"))
    print(f"Its modularity, {graph}", "igraph", plain.modularity(found.membership), sep="\t")
    sources = np.random.default_rng(1).choice(count, SOURCES, replace=False).tolist()
    report("Betweenness from 16 sources", "igraph", lambda: plain.betweenness(sources=sources))

    def walk(lists: Any) -> Any:
        random, degrees, walks = np.random.default_rng(1), np.diff(lists.indptr), [np.arange(count)]
        for _ in range(STEPS):
            walks.append(lists.indices[lists.indptr[walks[-1]] + random.integers(degrees[walks[-1]])])
        return np.stack(walks, 1)

    symmetric = matrix + matrix.T
    report("A walk of 20 steps from each node", "NumPy", lambda: walk(symmetric))

    weighted = kit.GraphFromCoo((lengths, tuple(edges.T.copy())), count, weighted=True, directed=True)
    both_ways = kit.GraphFromCoo(tuple(simple.T.copy()), count)
    report("Weighted distances", "NetworKit", lambda: kit.distance.Dijkstra(weighted, source, False).run())
    report("Strong components", "NetworKit", lambda: kit.components.StronglyConnectedComponents(weighted).run())
    report("Core numbers", "NetworKit", lambda: kit.centrality.CoreDecomposition(both_ways).run())
    report("Clustering", "NetworKit", lambda: kit.centrality.LocalClusteringCoefficient(both_ways, True).run())
    found = report("Leiden", "NetworKit", lambda: kit.community.ParallelLeiden(both_ways, iterations=2).run())
    quality = kit.community.Modularity().getQuality(found.getPartition(), both_ways)
    print(f"Its modularity, {graph}", "NetworKit", quality, sep="\t")
    estimate = kit.centrality.EstimateBetweenness
    report("Betweenness from 16 sources", "NetworKit", lambda: estimate(both_ways, SOURCES, False, True).run())
    if graph == "WordNet":
        report("The sparse square", "SciPy", lambda: (matrix @ matrix).sort_indices())


def measure_parallel(_graph: str, file: Path) -> None:
    kit = library("networkit", "NetworKit")
    edges = np.fromfile(file, "<u4").reshape(-1, 2).astype(np.int64)
    count = int(edges.max()) + 1
    keys = np.minimum(*edges.T) * count + np.maximum(*edges.T)
    keys.sort()
    graph = kit.GraphFromCoo(np.divmod(keys[np.diff(keys, prepend=-1) > 0], count), count)
    for work, algorithm in [
        ("Core numbers", lambda: kit.centrality.CoreDecomposition(graph)),
        ("Leiden", lambda: kit.community.ParallelLeiden(graph, iterations=2)),
    ]:
        timing.report(work, "NetworKit", [lambda: algorithm().run()], samples=1)


{"make": make, "time": measure, "parallel": measure_parallel}[sys.argv[1]](sys.argv[2], Path(sys.argv[3]))
