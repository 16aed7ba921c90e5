"""Proofs and neighbourhoods, and their pictures: boxes in layers, ordered by the barycentre heuristic."""

import os
from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _html, _native, _options
from ._atoms import fact_parts
from ._native import Atom, Space
from ._optional import require

if TYPE_CHECKING:
    import networkx

MAX_BOXES = 120
MAX_LABEL = 44
# In pixels. The font has a fixed width, so that a box's size is known here.
CHARACTER_WIDTH = 7.3
BOX_HEIGHT = 24
ROW_HEIGHT = 38
LAYER_GAP = 50
MAX_ARROW_LABEL = 22
ARROW_CHARACTER_WIDTH = 6.1


@dataclass
class _Box:
    label: str
    layer: int
    is_marked: bool
    x: float = 0
    y: float = 0

    @property
    def width(self) -> float:
        return min(len(self.label), MAX_LABEL + 1) * CHARACTER_WIDTH + 16


class _Arrow(NamedTuple):
    source: int
    target: int
    label: str


def _label_width(label: str) -> float:
    return min(len(label), MAX_ARROW_LABEL + 1) * ARROW_CHARACTER_WIDTH


def _place(boxes: list[_Box], arrows: list[_Arrow]) -> tuple[float, float]:
    """Give each box its place, and return the picture's size."""
    layers = defaultdict(list)
    for position, box in enumerate(boxes):
        layers[box.layer].append(position)
    neighbours = defaultdict(list)
    for source, target, _ in arrows:
        neighbours[source].append(boxes[target])
        neighbours[target].append(boxes[source])

    def barycentre(position: int) -> float:
        placed = [other.y for other in neighbours[position] if other.layer < boxes[position].layer]
        return sum(placed) / max(len(placed), 1)

    height = ROW_HEIGHT * max(map(len, layers.values()), default=1)
    gap = LAYER_GAP + max((_label_width(arrow.label) for arrow in arrows), default=0)
    x = 4.0
    for _, layer in sorted(layers.items()):
        for row, position in enumerate(sorted(layer, key=barycentre)):
            boxes[position].x = x
            boxes[position].y = (row + 0.5) * height / len(layer)
        x += max(boxes[position].width for position in layer) + gap
    return x, height


def _arrow(source: _Box, target: _Box, label: str) -> str:
    """It runs level along its label, which lies beside the box of the later layer."""
    inner, outer = sorted([source, target], key=lambda box: box.layer)
    start = inner.x + inner.width
    if inner.layer == outer.layer:
        loop = 8 if inner is outer else 0
        end = outer.x + outer.width
        bend = max(start, end) + LAYER_GAP
        points = [(start, inner.y - loop), (bend, inner.y - loop), (bend, outer.y + loop), (end, outer.y + loop)]
        points.append(points[-1])
        label_x, label_y = bend - 10, (inner.y + outer.y) / 2
    else:
        label_x, label_y = outer.x - _label_width(label) - 10, outer.y - 4
        bend = min(start + LAYER_GAP, label_x)
        middle = (start + bend) / 2
        points = [(start, inner.y), (middle, inner.y), (middle, outer.y), (bend, outer.y), (outer.x, outer.y)]
    path = "M{} C{} {} {} L{}".format(*(f"{x:.0f},{y:.0f}" for x, y in points))
    head = "marker-end" if inner is source else "marker-start"
    return (
        f'<path d="{path}" fill="none" stroke="#888" {head}="url(#atomese-arrow)"/>'
        f'<text x="{label_x:.0f}" y="{label_y:.0f}" font-size="10">{_html.escaped(label, MAX_ARROW_LABEL)}</text>'
    )


def _svg(boxes: list[_Box], arrows: list[_Arrow]) -> str:
    """The first boxes are drawn, and a caption counts the others."""
    left_out = len(boxes) - MAX_BOXES
    boxes = boxes[:MAX_BOXES]
    arrows = [arrow for arrow in arrows if max(arrow.source, arrow.target) < len(boxes)]
    width, height = _place(boxes, arrows)
    parts = [_arrow(boxes[source], boxes[target], label) for source, target, label in arrows]
    for box in boxes:
        parts.append(
            f'<g><title>{_html.escaped(box.label, 1000)}</title><rect x="{box.x:.0f}" y="{box.y - BOX_HEIGHT / 2:.0f}" '
            f'width="{box.width:.0f}" height="{BOX_HEIGHT}" rx="5" stroke="#456" '
            f'fill="{"#cfe3f7" if box.is_marked else "#f7f7f7"}"/>'
            f'<text x="{box.x + 8:.0f}" y="{box.y + 4:.0f}">{_html.escaped(box.label, MAX_LABEL)}</text></g>'
        )
    if left_out > 0:
        height += ROW_HEIGHT
        parts.append(f'<text x="4" y="{height - 12:.0f}">and {left_out:,} more</text>')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" '
        f'viewBox="0 0 {width:.0f} {height:.0f}" font-family="monospace" font-size="12">'
        '<marker id="atomese-arrow" markerWidth="8" markerHeight="8" refX="8" refY="4" orient="auto-start-reverse">'
        '<path d="M0,0 L8,4 L0,8 z" fill="#888"/></marker>'
        f'<rect width="100%" height="100%" fill="white"/>{"".join(parts)}</svg>'
    )


class Step(NamedTuple):
    """One statement of a `Proof`."""

    statement: str
    """A fact, or another clause that holds, as it is written in a query."""
    rule: str | None
    """The text of the rule that derives it. What is stored or tested has none."""
    premises: list[int]
    """The positions of the steps that it follows from."""


class Proof:
    """Why a fact holds, down to stored facts. It prints as an indented list, and a notebook draws it."""

    def __init__(self, steps: list[Step], text: str, dot: str) -> None:
        self.steps = steps
        """Each step after its premises, so the conclusion is last."""
        self._text = text
        self._dot = dot

    def __repr__(self) -> str:
        return self._text.rstrip()

    def to_dot(self) -> str:
        """A picture in the language of Graphviz."""
        return self._dot

    def to_svg(self) -> str:
        """A picture, with the conclusion on the left. Stored facts are shaded."""
        last = len(self.steps) - 1
        boxes = [_Box(step.statement, 0, step.rule is None) for step in reversed(self.steps)]
        arrows = []
        for position, step in enumerate(reversed(self.steps)):
            for premise in step.premises:
                box = boxes[last - premise]
                box.layer = max(box.layer, boxes[position].layer + 1)
                arrows.append(_Arrow(last - premise, position, ""))
        return _svg(boxes, arrows)

    def _repr_svg_(self) -> str:
        return self.to_svg()


class Neighbourhood:
    """The links within some steps of some atoms. A notebook draws it."""

    def __init__(self, space: Space, centres: list[Atom], steps: int, labels: Atom | None) -> None:
        self._space = space
        self._centres = centres
        self._steps = steps
        self._labels = labels
        self.links = _native.neighbourhood(space, centres, steps)
        """The links, the nearest first."""

    def __repr__(self) -> str:
        return f"<atomese.Neighbourhood of {len(self.links):,} links>"

    def export(self, path: str | os.PathLike[str], **options: Any) -> None:
        """Write it as DOT, GraphML or N-Triples, as the file's name says."""
        settings = _options.settings(_native.export_options(), options)
        with _options.errors_in_keywords():
            _native.export_neighbourhood(self._space, self._centres, self._steps, path, settings)

    def to_networkx(self) -> "networkx.MultiDiGraph":
        """The links of two members as edges between names, each keyed by its relation."""
        graph = require("networkx").MultiDiGraph()
        graph.add_nodes_from(map(_name, self._centres))
        for relation, members in map(fact_parts, self.links):
            if len(members) == 2:
                graph.add_edge(*map(_name, members), key=relation, relation=relation)
        return graph

    def _label(self, atom: Atom, is_drawn: bool) -> str:
        value = self._space.value(atom, self._labels) if self._labels is not None and is_drawn else None
        if isinstance(value, _native.Value):
            return " ".join(map(str, _native.items_of(self._space, value)))
        return _name(atom)

    def to_svg(self) -> str:
        """A picture, with the centres on the left. A link of other than two members is a box of its own."""
        boxes: list[_Box] = []
        positions: dict[Atom, int] = {}
        arrows = []

        def box_of(atom: Atom, layer: int, label: str | None = None) -> int:
            if atom not in positions:
                positions[atom] = len(boxes)
                boxes.append(_Box(label or self._label(atom, len(boxes) < MAX_BOXES), layer, layer == 0))
            return positions[atom]

        for centre in self._centres:
            box_of(centre, 0)
        for link in self.links:
            relation, members = fact_parts(link)
            layer = 1 + min((boxes[positions[member]].layer for member in members if member in positions), default=0)
            if len(members) == 2:
                arrows.append(_Arrow(box_of(members[0], layer), box_of(members[1], layer), relation))
                continue
            hub = box_of(link, layer, relation)
            arrows += [_Arrow(hub, box_of(member, layer + 1), str(place)) for place, member in enumerate(members, 1)]
        return _svg(boxes, arrows)

    def _repr_svg_(self) -> str:
        return self.to_svg()


def _name(atom: Atom) -> str:
    return atom.name if atom.is_node else repr(atom)
