"""The models of `examples/link-prediction.scm` and `classify-nodes.scm` in PyTorch, with the same output.

`learning.py FOLDER MODEL EPOCHS MODE [tf32]` takes complex, transe or gcn, and the mode eager, compiled or graphed.
The last is `torch.compile` inside a CUDA graph. `learning.py product` times cuBLAS on 4096² halves.
"""

import gzip
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from timing import library, median

torch = library("torch", "PyTorch")
functional = torch.nn.functional
BATCH, WIDTH, NEGATIVES, MARGIN, PENALTY = 1024, 512, 256, 9.0, 0.05


def read(folder: Path, name: str, *numberings: dict[str, int]) -> Any:
    """A file's rows, with each column numbered by its own table."""
    with gzip.open(folder / f"{name}.tsv.gz", "rt") as lines:
        rows = [zip(numberings, line.rstrip("\n").split("\t"), strict=True) for line in lines]
    return torch.tensor([[known.setdefault(cell, len(known)) for known, cell in row] for row in rows])


def run_epochs(count: int, epoch: Callable[[], Any]) -> None:
    for number in range(1, count + 1):
        start = time.perf_counter()
        loss = float(epoch())
        print(f"epoch {number} loss {loss:.4f} seconds {time.perf_counter() - start:.6f}")


def as_graph(step: Callable[[], None]) -> Any:
    with torch.cuda.stream(torch.cuda.Stream()):
        step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph.replay


class Embeddings:
    """Each fact is two examples of a known entity, a role and the answer."""

    def __init__(self, folder: Path, model: str) -> None:
        names: dict[str, int] = {}
        relations: dict[str, int] = {}
        self.examples = {}
        for part in ("train", "valid", "test"):
            head, relation, tail = read(folder, part, names, relations, names).T
            both = torch.stack([head, 2 * relation, tail], 1), torch.stack([tail, 2 * relation + 1, head], 1)
            self.examples[part] = torch.cat(both)
        self.by_distance = model == "transe"
        scale = (MARGIN + 2) / WIDTH if self.by_distance else 1e-3
        heights = len(names), 2 * len(relations)
        self.tables = [torch.empty(height, WIDTH).uniform_(-scale, scale).requires_grad_() for height in heights]
        self.squares = [torch.zeros_like(table) for table in self.tables]

    def scores(self, known: Any, roles: Any) -> Any:
        if self.by_distance:
            return -torch.cdist(known + roles, self.tables[0], p=1)
        (a, b), (c, d) = known.chunk(2, 1), roles.chunk(2, 1)
        return torch.cat([a * c - b * d, a * d + b * c], 1) @ self.tables[0].T

    def loss(self, batch: Any, others: Any) -> Any:
        entities, roles = self.tables
        rows = known, role, answer = entities[batch[:, 0]], roles[batch[:, 1]], entities[batch[:, 2]]
        if self.by_distance:
            right = MARGIN - (known + role - answer).abs().sum(1)
            wrong = MARGIN - ((known + role)[:, None] - entities[others]).abs().sum(2)
            weighted = wrong.softmax(1).detach() * functional.logsigmoid(-wrong)
            return -(functional.logsigmoid(right) + weighted.sum(1)).mean() / 2
        cubes = sum(((a * a + b * b) ** 1.5).sum() for a, b in (own.chunk(2, 1) for own in rows))
        return functional.cross_entropy(self.scores(known, role), batch[:, 2]) + PENALTY * cubes / BATCH

    def adagrad(self, gradients: Any) -> None:
        for table, squares, gradient in zip(self.tables, self.squares, gradients, strict=True):
            squares.addcmul_(gradient, gradient)
            table.data.addcdiv_(gradient, squares.sqrt() + 1e-10, value=-0.02 if self.by_distance else -0.1)

    def train(self, epochs: int, mode: str) -> None:
        loss, adagrad = self.loss, self.adagrad
        if mode != "eager":
            loss, adagrad = torch.compile(loss), torch.compile(adagrad)
        examples = self.examples["train"]
        batch, total = examples[:BATCH].clone(), torch.zeros(())

        def step() -> None:
            own = loss(batch, torch.randint(len(self.tables[0]), (BATCH, NEGATIVES)))
            adagrad(torch.autograd.grad(own, self.tables))
            total.add_(own.detach())

        def epoch() -> Any:
            total.zero_()
            batches = torch.randperm(len(examples))[: len(examples) // BATCH * BATCH].view(-1, BATCH)
            for rows in batches:
                torch.index_select(examples, 0, rows, out=batch)
                replay()
            return total / len(batches)

        replay = as_graph(step) if mode == "graphed" else step
        run_epochs(epochs, epoch)

    def mrr(self) -> float:
        entities, roles = (table.detach() for table in self.tables)
        known = torch.cat(list(self.examples.values()))
        keys, order = (known[:, 0] * len(roles) + known[:, 1]).sort()
        ranks = []
        for part in self.examples["test"].split(BATCH):
            scores = self.scores(entities[part[:, 0]], roles[part[:, 1]]).detach()
            own = scores.gather(1, part[:, 2:])
            starts, ends = (torch.searchsorted(keys, part[:, 0] * len(roles) + part[:, 1] + past) for past in (0, 1))
            rows = torch.repeat_interleave(ends - starts)
            places = torch.arange(len(rows)) + (ends - (ends - starts).cumsum(0))[rows]
            scores[rows, known[order[places], 2]] = -torch.inf
            ranks.append(1 + (scores >= own).sum(1))
        return float((1 / torch.cat(ranks)).mean())


def classify(folder: Path, epochs: int) -> None:
    nodes: dict[str, int] = {}
    words: dict[str, int] = {}
    classes: dict[str, int] = {}
    edges, has = read(folder, "edges", nodes, nodes), read(folder, "features", nodes, words)
    train, valid, test = (read(folder, part, nodes, classes) for part in ("train", "valid", "test"))
    ends = torch.cat([edges, edges.flip(1), torch.arange(len(nodes))[:, None].expand(-1, 2)]).T
    shares = ends[0].bincount().float().rsqrt()
    graph = torch.sparse_coo_tensor(ends, shares[ends[0]] * shares[ends[1]]).to_sparse_csr()
    features = torch.sparse_coo_tensor(has.T, 1 / has[:, 0].bincount()[has[:, 0]]).to_sparse_csr()
    layers = torch.nn.ModuleList([torch.nn.Linear(len(words), 64), torch.nn.Linear(64, len(classes))])
    adam = torch.optim.Adam(layers.parameters(), lr=0.01, weight_decay=5e-4, fused=True)

    def logits(rate: float) -> Any:
        kept = functional.dropout(features.values(), rate)
        rows = torch.sparse_csr_tensor(features.crow_indices(), features.col_indices(), kept, features.shape)
        hidden = (graph @ (rows @ layers[0].weight.T) + layers[0].bias).relu()
        return graph @ (functional.dropout(hidden, rate) @ layers[1].weight.T) + layers[1].bias

    def accuracy(labels: Any) -> float:
        with torch.no_grad():
            return float((logits(0)[labels[:, 0]].argmax(1) == labels[:, 1]).float().mean())

    def epoch() -> Any:
        adam.zero_grad()
        loss = functional.cross_entropy(logits(0.5)[train[:, 0]], train[:, 1])
        loss.backward()
        adam.step()
        accuracy(valid)
        return loss.detach()

    run_epochs(epochs, epoch)
    print(f"accuracy {accuracy(test):.4f}")


def main(arguments: list[str]) -> None:
    torch.set_default_device("cuda" if torch.cuda.is_available() else "cpu")
    torch.set_float32_matmul_precision("high" if "tf32" in arguments else "highest")
    torch.manual_seed(1)
    if arguments == ["product"]:
        a, b = torch.rand(2, 4096, 4096).half()
        print("product", median([lambda: a @ b], 10, torch.cuda.synchronize))
    elif arguments[1] == "gcn":
        classify(Path(arguments[0]), int(arguments[2]))
    else:
        embeddings = Embeddings(Path(arguments[0]), arguments[1])
        embeddings.train(int(arguments[2]), arguments[3])
        print(f"mrr {embeddings.mrr():.4f}")


main(sys.argv[1:])
