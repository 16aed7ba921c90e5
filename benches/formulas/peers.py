#!/usr/bin/env python3
"""Time the formula benchmark's peers: `cpu` or `gpu`. Prints lines of work, peer and microseconds."""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

SAMPLES = 15

Action = Callable[[], object]


def report(work: str, peer: str, steps: list[Action], times: int) -> None:
    """Print the median time of one round of `steps`."""
    samples = []
    for _ in range(SAMPLES):
        start = time.perf_counter()
        for _ in range(times):
            for step in steps:
                step()
        samples.append((time.perf_counter() - start) * 1e6 / times)
    print(work, peer, statistics.median(samples), sep="\t")


def formula(a: Any, b: Any, c: Any) -> Any:
    return ((a * b + c) * (a - c) / (b + 1)).sum()


def chain(a: Any, b: Any) -> float:
    for _ in range(1000):
        a = a + b
    return float(a[0])


def on_cpu() -> None:
    numpy = import_module("numpy")
    a, b, c = numpy.random.default_rng(1).random((3, 4_000_000))
    report("formula", "NumPy", [partial(formula, a, b, c)], 3)
    numexpr, inputs = import_module("numexpr"), {"a": a, "b": b, "c": c}
    terms = "(a*b+c)*(a-c)/(b+1)"
    report("formula", "numexpr", [lambda: numexpr.evaluate(f"sum({terms})", inputs)], 3)
    # Its own sum runs on one core.
    report("formula", "numexpr, NumPy's sum", [lambda: numexpr.evaluate(terms, inputs).sum()], 3)


def on_gpu_with(peer: str, library: Any, random: Callable[[int, str], Any], wait: Action) -> None:
    for kind in ("float32", "float64"):
        for power in (10, 13, 16, 19, 22, 24, 27):
            a, b = random(1 << power, kind), random(1 << power, kind)
            times = 200 if power < 24 else 10
            for name, run in (("add", library.add), ("dot", library.dot)):
                report(f"{name} f{kind[-2:]} 2^{power}", peer, [partial(run, a, b), wait], times)
    report("formula", peer, [partial(formula, a, b, random(1 << 27, "float64")), wait], 3)
    report("chain", peer, [partial(chain, random(1024, "float64"), random(1024, "float64"))], 3)


def on_gpu() -> None:
    torch, cupy = import_module("torch"), import_module("cupy")

    def random(count: int, kind: str) -> Any:
        return torch.rand(count, dtype=getattr(torch, kind), device="cuda")

    wait = torch.cuda.current_stream().synchronize
    on_gpu_with("PyTorch", torch, random, wait)
    on_gpu_with("CuPy", cupy, cupy.random.random, cupy.cuda.get_current_stream().synchronize)
    compiled = partial(torch.compile(formula), *(random(1 << 27, "float64") for _ in range(3)))
    start = time.perf_counter()
    compiled()
    wait()
    print("first run", "torch.compile", (time.perf_counter() - start) * 1e6, sep="\t")
    report("formula", "torch.compile", [compiled, wait], 10)


if __name__ == "__main__":
    {"cpu": on_cpu, "gpu": on_gpu}[sys.argv[1]]()
