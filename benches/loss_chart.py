#!/usr/bin/env python3
"""Draws docs/loss.svg from the output of examples/link-prediction.scm, on standard input. Needs matplotlib."""

import sys
from pathlib import Path

import matplotlib.pyplot as plot

lines = [line.split() for line in sys.stdin]
losses = [float(words[3]) for words in lines if words[0] == "epoch"]
epochs = range(1, len(losses) + 1)

plot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "fixed"})
figure, axes = plot.subplots(figsize=(6.4, 3), layout="constrained")
axes.plot(epochs, losses, marker="o", markersize=3)
axes.annotate(f"MRR {float(lines[-1][1]):.3f}", (epochs[-1], losses[-1]), (0, 10), textcoords="offset points", ha="right")
axes.set(xlabel="Epoch", ylabel="Mean loss", title="ComplEx on FB15k-237")
axes.spines[["top", "right"]].set_visible(False)
figure.savefig(Path(__file__).resolve().parent.parent / "docs" / "loss.svg", metadata={"Date": None})
