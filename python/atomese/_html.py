"""Tables for notebooks. All text is escaped, so a name is never markup."""

import html
from collections.abc import Iterable, Sequence

MAX_ROWS = 20
MAX_COLUMNS = 10
MAX_CHARACTERS = 80


def escaped(text: str, most: int = MAX_CHARACTERS) -> str:
    """The start of a text, for HTML and for XML, which has no way to write a control character."""
    shown = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text[:most])
    return html.escape(shown + ("…" if len(text) > most else ""))


def _cell(cell: object) -> str:
    if isinstance(cell, float):
        return f"<td>{cell:.6g}</td>"
    if isinstance(cell, int):
        return f"<td>{cell}</td>"
    text = "" if cell is None else str(cell[: 2 * MAX_COLUMNS] if isinstance(cell, list) else cell)
    return f'<td style="text-align:left">{escaped(text)}</td>'


def table(headings: Sequence[str], rows: Iterable[Iterable[object]], caption: str) -> str:
    head = "".join(f"<th>{escaped(heading)}</th>" for heading in headings)
    body = "".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in rows)
    # The classes keep MathJax from reading what is between two dollar signs.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><table><thead><tr>{head}</tr></thead>'
        f"<tbody>{body}</tbody></table><p>{escaped(caption)}</p></div>"
    )
