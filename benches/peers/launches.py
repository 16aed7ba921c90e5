"""The peers of launches: `out = a + b` on resident vectors."""

from functools import partial
from typing import Any

from timing import Action, library, report


def measure(peer: str, arrays: Any, wait: Action, **place: str) -> None:
    for power, times in [(8, 2000), (27, 10)]:
        a, b, out = (arrays.arange(1 << power, dtype=arrays.float64, **place) for _ in range(3))
        add = partial(arrays.add, a, b, out=out)
        cases: dict[str, list[Action]] = {"call and wait": [add, wait]}
        if power == 8:
            cases |= {"calls in a row": [add], "call and read": [add, out.cpu if place else out.get]}
        for title, steps in cases.items():
            report(f"2^{power}, {title}", peer, steps, times, wait, 21)


torch, cupy = library("torch", "PyTorch"), library("cupy", "CuPy")
measure("PyTorch", torch, torch.cuda.current_stream().synchronize, device="cuda")
measure("CuPy", cupy, cupy.cuda.get_current_stream().synchronize)
