#!/usr/bin/env python3
"""Checks distances, components, search and message passing on WordNet against SciPy and faiss.

    benches/agreement/check.py FOLDER COMMAND...

FOLDER is that of examples/semantic-search.scm, and COMMAND is `atomese` with any options.
"""

import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import faiss
import numpy as np
from scipy import sparse

TOLERANCE = 1e-5
CONCEPT = "animal.n.00015388"

folder, command, here = Path(sys.argv[1]), sys.argv[2:], Path(__file__).parent


def run(script: Path, *arguments: str) -> list[list[str]]:
    printed = subprocess.check_output([*command, str(script), str(folder), *arguments], text=True)
    return [line.split() for line in printed.splitlines()]


def rows(name: str) -> list[list[str]]:
    return [line.split("\t") for line in (folder / name).read_text().splitlines()]


def compare(what: str, got: dict[str, float], wanted: dict[str, float]) -> bool:
    worst = max(0 if got.get(name) == it else abs(got.get(name, np.inf) - it) for name, it in wanted.items())
    print(f"{what}: {len(got)} of {len(wanted)} atoms, which differ by at most {worst:.1e}")
    return list(got) == list(wanted) and worst <= TOLERANCE


edges = [(head, tail) for head, kind, tail in rows("triples.tsv") if kind == "hypernym"]
nodes = sorted({name for edge in edges for name in edge})
node_at = {name: at for at, name in enumerate(nodes)}
kinds, parents = (np.array([node_at[edge[side]] for edge in edges]) for side in (0, 1))
inward = sparse.csr_array((np.ones(len(edges)), (parents, kinds)), shape=(len(nodes),) * 2)
gloss_at = {row[0]: at for at, row in enumerate(rows("glosses.tsv"))}
embeddings, question = np.load(folder / "glosses.npy"), np.load(folder / "question.npy")


def depths(source: str) -> np.ndarray:
    return sparse.csgraph.shortest_path(inward, unweighted=True, indices=node_at[source])


def search(names: list[str], k: int) -> dict[str, float]:
    index = faiss.IndexFlatIP(embeddings.shape[1])
    index.add(embeddings[[gloss_at[name] for name in names]])
    scores, found = index.search(question[None], k)
    return {names[at]: float(score) for score, at in sorted(zip(scores[0], found[0]), key=lambda it: (-it[0], it[1]))}


features = embeddings[[gloss_at[name] for name in nodes]].astype(float)
counts = inward.sum(axis=1)[:, None]
greatest = np.full_like(features, -np.inf)
np.maximum.at(greatest, parents, features[kinds])
wanted = {
    name: dict(zip(nodes, numbers))
    for name, numbers in {
        "distances": depths("entity.n.00001740"),
        "components": sparse.csgraph.connected_components(inward, directed=False)[1],
        "mean": inward @ features / np.maximum(counts, 1) @ question,
        "max": np.where(counts > 0, greatest, 0) @ question,
    }.items()
}
wanted["search"] = search(list(gloss_at), 100)
wanted["example"] = search([name for name, depth in zip(nodes, depths(CONCEPT)) if 0 < depth < np.inf], 5)

got: dict[str, dict[str, float]] = defaultdict(dict)
for what, name, number in run(here / "results.scm"):
    got[what][name] = float(number.replace("+inf.0", "inf"))
got["example"] = {name: float(it) for name, it in run(here / "../../examples/semantic-search.scm", CONCEPT)}
sys.exit(0 if sum(compare(what, got[what], wanted[what]) for what in wanted) == len(wanted) else 1)
