"""The peers of formulas: `cpu` or `gpu`."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from timing import Action, library, report


def formula(a: Any, b: Any, c: Any) -> Any:
    return ((a * b + c) * (a - c) / (b + 1)).sum()


def chain(a: Any, b: Any) -> float:
    for _ in range(1000):
        a = a + b
    return float(a[0])


def on_cpu() -> None:
    numpy = library("numpy", "NumPy")
    a, b, c = numpy.random.default_rng(1).random((3, 4_000_000))
    report("The formula, 4M elements", "NumPy", [partial(formula, a, b, c)], 3)
    numexpr, inputs = library("numexpr", "numexpr"), {"a": a, "b": b, "c": c}
    terms = "(a*b+c)*(a-c)/(b+1)"
    report("The formula, 4M elements", "numexpr", [lambda: numexpr.evaluate(f"sum({terms})", inputs)], 3)
    # Its own sum runs on one core.
    report("The formula, 4M elements", "numexpr with NumPy's sum", [lambda: numexpr.evaluate(terms, inputs).sum()], 3)
    numba = library("numba", "Numba")

    @numba.njit(parallel=True, fastmath=True, error_model="numpy")
    def fused(a: Any, b: Any, c: Any) -> float:
        total = 0.0
        for at in numba.prange(len(a)):
            total += (a[at] * b[at] + c[at]) * (a[at] - c[at]) / (b[at] + 1)
        return total

    report("The formula, 4M elements", "Numba", [partial(fused, a, b, c)], 3)


def on_gpu_with(peer: str, arrays: Any, random: Callable[[int, str], Any], wait: Action) -> None:
    for kind in ("float32", "float64"):
        for power in (10, 16, 19, 22, 27):
            a, b = random(1 << power, kind), random(1 << power, kind)
            times = 200 if power < 24 else 10
            for name, run in (("add", arrays.add), ("dot", arrays.dot)):
                report(f"{name} f{kind[-2:]} 2^{power}", peer, [partial(run, a, b), wait], times)
    report("The formula, 2^27 elements", peer, [partial(formula, a, b, random(1 << 27, "float64")), wait], 3)
    report("1,000 dependent additions, then a read", peer, [partial(chain, random(1024, "float64"), random(1024, "float64"))], 3)


def on_gpu() -> None:
    torch, cupy = library("torch", "PyTorch"), library("cupy", "CuPy")

    def random(count: int, kind: str) -> Any:
        return torch.rand(count, dtype=getattr(torch, kind), device="cuda")

    wait = torch.cuda.current_stream().synchronize
    on_gpu_with("PyTorch", torch, random, wait)
    on_gpu_with("CuPy", cupy, cupy.random.random, cupy.cuda.get_current_stream().synchronize)
    compiled = partial(torch.compile(formula), *(random(1 << 27, "float64") for _ in range(3)))
    report("Its first run, nothing cached", "torch.compile", [compiled, wait], samples=1)
    report("The formula, 2^27 elements", "torch.compile", [compiled, wait], 10)


if __name__ == "__main__":
    {"cpu": on_cpu, "gpu": on_gpu}[sys.argv[1]]()
