"""The progress bar of long calls: HTML in a notebook, and a line of text on a terminal."""

import html
import sys
from typing import Any

from ._optional import require

_is_enabled = True
# The notebook's output that holds the bar, while one is shown.
_output: Any = None


def show_progress(enabled: bool) -> None:
    """Say whether calls that take more than half a second show a bar in a notebook or on a terminal."""
    global _is_enabled
    _is_enabled = enabled


def _is_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def draw(step: tuple[str, int, int | None] | None) -> None:
    """Show a task with its steps so far and, if they are known, all its steps. `None` removes the bar."""
    if not _is_enabled:
        return
    text = ""
    amounts = ""
    if step is not None:
        task, done, total = step
        text = f"{task}: {done:,}" + ("" if total is None else f" of {total:,}")
        amounts = "" if total is None else f' value="{done}" max="{total}"'
    if _is_notebook():
        _draw_html(f"<progress{amounts}></progress> {html.escape(text)}" if step else "")
    elif sys.stderr is not None and sys.stderr.isatty():
        print("\r\x1b[K" + "".join(filter(str.isprintable, text[:78])), end="", file=sys.stderr, flush=True)


def _draw_html(markup: str) -> None:
    global _output
    bundle = {"text/html": markup, "text/plain": ""}
    if _output is not None:
        _output.update(bundle, raw=True)
    elif markup:
        _output = require("IPython.display").display(bundle, raw=True, display_id=True)
    if not markup:
        _output = None
