#!/usr/bin/env python3
"""Do the work of logistic-regression.scm in NumPy, on the same data. Its test expects this output."""

from typing import Any

import numpy as np

SAMPLES, ROUNDS, RATE = 100_000, 200, 2


def scramble(bits: Any) -> Any:
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
    return bits ^ (bits >> 31)


def uniform(seed: float) -> Any:
    """Return the numbers of a RandomVector: SplitMix64, started from the seed's scrambled bits."""
    start = scramble(np.array([seed], dtype=np.float64).view(np.uint64))
    states = start + np.arange(1, SAMPLES + 1, dtype=np.uint64) * 0x9E3779B97F4A7C15
    return (scramble(states) >> 11) / 2.0**53


def sigmoid(z: Any) -> Any:
    return 1 / (1 + np.exp(-z))


def main() -> None:
    x = np.array([2 * uniform(feature) - 1 for feature in range(3)])
    label = uniform(99) < sigmoid(0.5 + np.array([2, -3, 1]) @ x)
    bias, weights = 0.0, np.zeros(3)
    for _ in range(ROUNDS):
        error = sigmoid(bias + weights @ x) - label
        bias -= RATE * error.mean()
        weights -= RATE * (x @ error) / SAMPLES
    z = bias + weights @ x
    print(f"loss {(np.log(1 + np.exp(z)) - label * z).mean():.12f}")
    print(f"bias {bias:.6f}")
    print("weights", *(f"{weight:.6f}" for weight in weights))


if __name__ == "__main__":
    main()
