#!/usr/bin/env python3
"""Checks that each crate's folders use only the earlier ones, in the order that docs/architecture.md states."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ROW = re.compile(r"^\| `([\w/-]*src)` \| (.*?) \|(.*)\|$", re.M)
NAME = re.compile(r"`(\w+)`")


@dataclass
class Crate:
    source: Path
    ranks: dict[str, int]
    # Names that any folder may use, wherever they are defined.
    exceptions: set[str]


def stated_crates() -> Iterator[Crate]:
    for source, order, exceptions in ROW.findall((ROOT / "docs/architecture.md").read_text()):
        ranks = {name: rank for rank, layer in enumerate(order.split("→")) for name in NAME.findall(layer)}
        yield Crate(ROOT / source, ranks, set(NAME.findall(exceptions)))


def split_outside_braces(text: str) -> Iterator[str]:
    depth = start = 0
    for position, character in enumerate(text):
        depth += (character == "{") - (character == "}")
        if character == "," and depth == 0:
            yield text[start:position]
            start = position + 1
    yield text[start:]


def expand(tree: str) -> Iterator[list[str]]:
    """The paths of a use tree, such as `a::{b, c::d}`, each as its segments."""
    prefix, brace, rest = tree.partition("{")
    segments = re.findall(r"\w+", prefix.split(" as ")[0])
    if not brace:
        yield from [segments] if segments else []
        return
    for branch in split_outside_braces(rest.rpartition("}")[0]):
        for path in expand(branch):
            yield segments + path


def code_of(file: Path) -> str:
    """Without comments, strings and tests, which may name anything."""
    code = file.read_text().split("#[cfg(test)]\nmod tests {")[0]
    return re.sub(r"""//[^\n]*|'\\?"'|"(?:\\.|[^"\\])*\"""", "", code, flags=re.S)


def used_paths(file: Path, depth: int) -> Iterator[list[str]]:
    """The paths from the crate's root that a file names. It lies `depth` modules below that root."""
    root = "(?:crate|" + "::".join(["super"] * depth) + ")"
    code = code_of(file)
    for tree in re.findall(rf"\buse {root}::([^;]*);", code):
        yield from expand(tree)
    for path in re.findall(rf"(?<!use )(?<!::)\b{root}::([\w:]+)", code):
        yield from expand(path)


def homes(crate: Crate) -> dict[str, str]:
    """The module of each name that the crate's root exports."""
    trees = re.findall(r"\buse (?:self::|crate::)?([^;]*);", code_of(crate.source / "lib.rs"))
    return {path[-1]: path[0] for tree in trees for path in expand(tree) if len(path) > 1}


def faults(crate: Crate) -> Iterator[str]:
    exported = homes(crate)
    for file in sorted(crate.source.glob("*/**/*.rs")):
        parts = file.relative_to(crate.source).parts
        folder = parts[0]
        place = file.relative_to(ROOT)
        if folder not in crate.ranks:
            yield f"{place}: docs/architecture.md does not list the folder `{folder}`"
            continue
        if file.name == "tests.rs":
            continue
        for path in used_paths(file, len(parts) - (file.name == "mod.rs")):
            home = exported.get(path[0], path[0]) if path[0] not in crate.ranks else path[0]
            if crate.ranks.get(home, 0) > crate.ranks[folder] and crate.exceptions.isdisjoint(path[:2]):
                yield f"{place}: `{folder}` uses `{'::'.join(path)}`, but `{home}` comes after it"


def main() -> int:
    crates = list(stated_crates())
    found = [fault for crate in crates for fault in faults(crate)]
    layered = {folder.parent for folder in [*ROOT.glob("*/src/*/"), *ROOT.glob("src/*/")] if folder.is_dir()}
    for source in sorted(layered - {crate.source for crate in crates}):
        found.append(f"docs/architecture.md states no order for {source.relative_to(ROOT)}")
    print(*found, sep="\n", end="\n" if found else "", file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
