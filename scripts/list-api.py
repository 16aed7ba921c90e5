#!/usr/bin/env python3
"""Compares the public Rust API, as rustdoc shows it, with tests/api.txt; `--update` rewrites that file.

A line that a release has listed must stay: programs depend on it.
"""

import difflib
import html
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LISTING = ROOT / "tests/api.txt"
CRATES = ["atomese_atomspace", "atomese_kernels", "atomese_opencl_values", "atomese_sexpr",
          "atomese_storage", "atomese_interchange", "atomese"]
FOREIGN = ["Complex", "f16"]
HEADER = r'<h[34] class="code-header">(.*?)</h[34]>'


def text(markup: str) -> str:
    markup = re.sub(r"<summary.*?</summary>|<a [^>]*data-notable-ty.*?</a>", "", markup, flags=re.S)
    words = html.unescape(re.sub(r"<[^>]*>", "", markup.replace("<div", " <div"))).split()
    return " ".join(words).replace("( ", "(").replace(", )", ")")


def section(page: str, name: str) -> str:
    found = re.search(f'<h2 id="{name}".*?(?=<h2 id="[^"]*" class="[^"]*section-header|\\Z)', page, re.S)
    return found[0] if found else ""


def signatures(page: str) -> Iterator[str]:
    """The declaration, its methods, the traits that it implements, and whether threads may share it."""
    for declaration in re.findall(r'<pre class="rust item-decl">(.*?)</pre>', page, re.S):
        # Each variant, field or required method has a line, so that adding one changes no other.
        bare = re.sub(r"<[^>]*>|// \w+ methods?", "", re.sub(r"<summary.*?</summary>", "", declaration))
        head, _, body = bare.partition("{")
        yield text(head)
        members = re.split(r"\n {4}(?=[^ })])|(?<=;)(?<!&gt;)\s|(?<=\.\.\. })", body.removesuffix("}"))
        yield from filter(None, (text(it).rstrip(",") for it in members))
    yield from map(text, re.findall(HEADER, section(page, "implementations"), re.S))
    for header in map(text, re.findall(HEADER, section(page, "trait-implementations"), re.S)):
        if header.startswith("impl") and "StructuralPartialEq" not in header:
            yield header
    for header in map(text, re.findall(HEADER, section(page, "synthetic-implementations"), re.S)):
        if re.search(r" (Send|Sync) for", header):
            yield header


def listing(docs: Path) -> list[str]:
    lines, declared = set(), set()
    for crate in CRATES:
        for name in re.findall(r'<li><a href="([^"]+)">', (docs / crate / "all.html").read_text()):
            if not re.search(r"\.\w+\.html$", name):
                continue
            page = (docs / crate / name).read_text()
            path = "::".join([crate, *name.split("/")[:-1], name.split(".")[-2]])
            own = [it for it in signatures(page) if not re.fullmatch(r"impl(<.*>)? \w+(<.*>)?", it)]
            # The facade shows the other crates' items again.
            if (crate == "atomese" and own[0] in declared) or name.split(".")[-2] in FOREIGN:
                own = [] if "constant." in name else ["re-exported"]
            declared.update(own[:1])
            lines |= {f"{path}: {it}\n" for it in own}
    return sorted(lines)


def main() -> int:
    target = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
    settings = os.environ | {"RUSTDOCFLAGS": "-D warnings"}
    subprocess.run(["cargo", "doc", "--workspace", "--no-deps", "--quiet"], cwd=ROOT, env=settings, check=True)
    present = listing(target / "doc")
    if sys.argv[1:] == ["--update"]:
        LISTING.write_text("".join(present))
    changes = list(difflib.unified_diff(LISTING.read_text().splitlines(True), present, n=0))
    if changes:
        sys.stderr.writelines([*changes, "The public API has changed. If that is meant, run scripts/list-api.py --update\n"])
    return 1 if changes else 0


if __name__ == "__main__":
    sys.exit(main())
