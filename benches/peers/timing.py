"""Times a peer's work, and prints it as the benchmarks read it."""

import statistics
import time
from collections.abc import Callable
from importlib import import_module
from typing import Any

Action = Callable[[], object]


def library(module: str, name: str) -> Any:
    """Import a peer, and print its version."""
    imported = import_module(module)
    print(name, getattr(imported, "__version__", None) or imported.VERSION_TEXT)
    return imported


def median(steps: list[Action], times: int = 1, wait: Action = int, samples: int = 15) -> float:
    """The median seconds of one round of `steps`, of which so many run before each wait."""
    seconds = []
    for _ in range(samples):
        start = time.perf_counter()
        for _ in range(times):
            for step in steps:
                step()
        wait()
        seconds.append((time.perf_counter() - start) / times)
    return statistics.median(seconds)


def report(work: str, peer: str, steps: list[Action], times: int = 1, wait: Action = int, samples: int = 15) -> None:
    print(work, peer, median(steps, times, wait, samples), sep="\t")
