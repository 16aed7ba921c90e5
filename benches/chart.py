#!/usr/bin/env python3
"""Draws docs/matrices.svg from the tables of docs/performance.md. Needs matplotlib."""

import re
from pathlib import Path

import matplotlib.pyplot as plot

DOCS = Path(__file__).resolve().parent.parent / "docs"
SUITES = {"gpu-matrices": "GPU", "matrices": "CPU"}

manual = (DOCS / "performance.md").read_text()
plot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "fixed"})
figure, axes = plot.subplots(figsize=(8, 4.6), layout="constrained")
for suite, place in SUITES.items():
    table = manual.split(f"<!-- {suite} -->")[1].split("<!-- end -->")[0]
    rows = re.findall(r"^\| (.*?) \|.*?(PyTorch|SciPy|NumPy|faiss) [^(]*\(([\d.]+) ×\)", table, re.M)
    bars = axes.barh([f"{work} ({peer})" for work, peer, _ in rows], [float(it[2]) for it in rows], label=place)
    axes.bar_label(bars, [f"{it[2]} ×" for it in rows], padding=3)
axes.axvline(1, color="black", linewidth=0.8)
axes.invert_yaxis()
axes.margins(x=0.12)
axes.set_xlabel("Times as fast as the peer")
axes.spines[["top", "right"]].set_visible(False)
axes.legend(frameon=False)
figure.savefig(DOCS / "matrices.svg", metadata={"Date": None})
