#!/usr/bin/env python3
"""Measure PyTorch and CuPy on the work of the device benchmark. Needs an NVIDIA GPU."""

import statistics
import time
from collections.abc import Callable
from importlib import import_module
from typing import Any

SAMPLES = 21
SMALL = 256
LARGE = 1 << 27

Action = Callable[[], object]


def measure(steps: list[Action], wait: Action, times: int) -> float:
    """Return the median microseconds of one round of `steps`."""
    samples = []
    for _ in range(SAMPLES):
        start = time.perf_counter()
        for _ in range(times):
            for step in steps:
                step()
        wait()
        samples.append((time.perf_counter() - start) * 1e6 / times)
    return statistics.median(samples)


def report(name: str, library: Any, ramp: Callable[[int], Any], wait: Action, size: int) -> None:
    """Print the times of `out = a + b` on resident vectors of one size."""
    a, b, out = ramp(size), 1 + 0.5 * ramp(size), ramp(size)

    def add() -> None:
        library.add(a, b, out=out)

    cases: dict[str, list[Action]] = {"call and wait": [add, wait]}
    if size == SMALL:
        read = out.cpu if name == "PyTorch" else out.get
        cases = {"calls in a row": [add], **cases, "call and read": [add, read]}
    for title, steps in cases.items():
        micros = measure(steps, wait, 2000 if size == SMALL else 10)
        print(f"{size:10} {title:24} {micros:9.2f} µs  {name} {library.__version__}")


def main() -> None:
    torch, cupy = import_module("torch"), import_module("cupy")
    print(torch.cuda.get_device_name())
    for size in (SMALL, LARGE):
        report(
            "PyTorch",
            torch,
            lambda n: torch.arange(n, dtype=torch.float64, device="cuda"),
            torch.cuda.current_stream().synchronize,
            size,
        )
        report(
            "CuPy",
            cupy,
            lambda n: cupy.arange(n, dtype=cupy.float64),
            cupy.cuda.get_current_stream().synchronize,
            size,
        )


if __name__ == "__main__":
    main()
