"""A scene as DOT."""

import html
from collections.abc import Iterable, Mapping
from functools import reduce
from math import isfinite, sqrt
from typing import NamedTuple

import graphviz

from engine import ops
from engine.value import Value
from engine.view import captions
from engine.view.chain_rule import NOTHING
from engine.view.folding import FEW, Box
from engine.view.regions import Region
from engine.view.scene import Scene
from engine.view.text import counted, number, span

INK, FAINT, LINE, PAPER = "#1b2430", "#4a5666", "#8490a0", "#ffffff"
INPUT, FOLDED, FRAME = "#eef2f7", "#fcfaf3", "#c3cad4"
FOCUS = "#7a35d6"
# Blue against orange stays distinct in every common kind of colour blindness.
POSITIVE, NEGATIVE, NOT_FINITE, ZERO = "#2b8fe8", "#f07c12", "#d6219c", "#8490a0"
FONT = "Arial,Liberation Sans,Helvetica,sans-serif"  # alike in width, so browsers agree with dot

# dot routes an arrow column by column. Past this many in all, a rough layout saves minutes.
MOST_CURVED = 2000

_LITERAL = {"class": "constant", "style": "dashed", "fontcolor": FAINT, "margin": "0.08,0.04"}
_ORDINALS = ("1st", "2nd", "3rd", "4th", "5th", "6th")
_ROLES = {
    "-": _ORDINALS,
    "/": ("numerator", "denominator"),
    "**": ("base", "exponent"),
    "where": ("if", "then", "else"),
}


class Cell(NamedTuple):
    """A gradient as it is shown: its text, and a see-through colour for its sign and size."""

    text: str
    colour: str


def gradient_cell(gradients: list[float], largest: float) -> Cell:
    """The cell for the outputs of one box, shaded against the largest gradient in the picture."""
    if all(gradient is NOTHING for gradient in gradients):
        return Cell("grad 0", f"{ZERO}18")
    for gradient in gradients:
        if not isfinite(gradient):
            return Cell(f"grad {gradient}", f"{NOT_FINITE}80")
    peak = max(gradients, key=abs)
    colour = POSITIVE if peak > 0 else NEGATIVE if peak < 0 else ZERO
    strength = sqrt(min(abs(peak) / largest, 1)) if largest else 0
    return Cell(f"grad {span(gradients)}", f"{colour}{round(36 + 124 * strength):02x}")


def largest_gradient(scene: Scene, gradients: Mapping[Value, float]) -> float:
    """The size that gets the deepest shade."""
    shown = (gradients[node] for box in scene.boxes for node in with_gradient(box))
    return max((abs(gradient) for gradient in shown if isfinite(gradient)), default=0.0)


def gradient_cells(scene: Scene, gradients: Mapping[Value, float]) -> dict[Box, Cell]:
    """A cell for every box but the constants."""
    largest = largest_gradient(scene, gradients)
    return {
        box: gradient_cell([gradients[node] for node in nodes], largest)
        for box in scene.boxes
        if (nodes := with_gradient(box))
    }


def with_gradient(box: Box) -> list[Value]:
    """The nodes whose gradient a box shows."""
    return [node for node in box.outputs if node.op is not ops.DETACH]


def to_dot(scene: Scene, cells: Mapping[Box, Cell], footnotes: Iterable[str] = ()) -> str:
    """The DOT source. Boxes, arrows and cells carry ids, by which the stepper finds them."""
    dot = graphviz.Digraph(
        graph_attr={"rankdir": "LR", "bgcolor": PAPER, "pad": "0.15", "fontname": FONT},
        node_attr={"shape": "box", "fontname": FONT, "fontsize": "12", "fontcolor": INK},
        edge_attr={"color": LINE, "fontname": FONT, "fontsize": "10", "fontcolor": FAINT},
    )
    dot.attr(nodesep="0.16", ranksep=_gap(scene), fontcolor=FAINT, fontsize="11", labeljust="l")
    # No ordering="in": with frames, it can trip an assertion in dot, which ends the process.
    if sum(box.column - user.column for box in scene.boxes for user in box.users) > MOST_CURVED:
        dot.attr(splines="line", nslimit="0", mclimit="0.01")
    dot.attr("node", color=LINE, margin="0.07,0.04", width="0", height="0")
    dot.attr("edge", arrowsize="0.7")

    regions = dict.fromkeys(region for box in scene.boxes for region in box.around.lineage())
    frames = {region: _frame(scene, region, place) for place, region in enumerate(regions)}
    framed = [box for box in scene.boxes if box.around.parent]
    unframed = [box for box in scene.boxes if not box.around.parent]
    for box in unframed + framed[::-1]:  # inside a frame, dot stacks them from the bottom up
        frames[box.around].node(box.id, _label(scene, box, cells.get(box)), **_look(scene, box))
        for index, text in _literals(scene, box).items():
            # Beside the other operands, so that it does not stretch a frame over their column.
            beside = (arrow.source.around for arrow in scene.arrows_into[box])
            region = reduce(Region.shared_with, beside, box.around)
            frames[region].node(f"{box.id}_{index}", text, **_LITERAL)
    for region in sorted(frames, key=lambda region: -region.depth):
        (frames[region.parent] if region.parent else dot).subgraph(frames[region])
    for box in scene.boxes:
        _add_arrows(scene, box, dot)
    if lines := [_escape(line) + '<br align="left"/>' for line in footnotes if line]:
        dot.attr(label=f'< <br align="left"/>{"".join(lines)}>')
    return str(dot.source)


def _gap(scene: Scene) -> str:
    """Inches between columns: room for fully connected layers to cross, and less if many."""
    if sum(len(box.users) for box in scene.boxes) > 2 * len(scene.boxes):
        return "1.2"
    return "0.65" if max(box.column for box in scene.boxes) <= 6 else "0.42"


def _frame(scene: Scene, region: Region, place: int) -> graphviz.Digraph:
    if region.parent is None:
        return graphviz.Digraph()
    label = f"<<b>{_escape(captions.region_title(scene, region))}</b>>"
    look = {"label": label, "labelloc": "t", "style": "rounded", "color": FRAME, "margin": "7"}
    look["labeljust"] = "r"  # away from the arrows that come in
    return graphviz.Digraph(f"cluster_{place}", graph_attr=look)


def _look(scene: Scene, box: Box) -> dict[str, str]:
    node = box.nodes[0]
    if box.folded:
        look = {"class": "folded", "shape": "box3d", "style": "filled", "fillcolor": FOLDED}
        look["margin"] = "0.12,0.08"
    elif node.op is None:
        look = {"class": "input", "style": "filled", "fillcolor": INPUT}
    elif node.op is ops.DETACH:
        look = {"class": "constant", "style": "dashed,filled", "fillcolor": PAPER}
    else:
        look = {"class": "inner", "style": "rounded,filled", "fillcolor": PAPER}
    if box is scene.box_of[scene.root]:
        look |= {"class": f"{look['class']} result", "color": INK, "penwidth": "2.2"}
    elif node is scene.focus:
        look |= {"color": FOCUS, "penwidth": "2.2"}
    return look | {"id": box.id}


def _label(scene: Scene, box: Box, cell: Cell | None) -> str:
    value = span([scene.value(node) for node in box.outputs])
    subtitle = _escape(captions.subtitle(scene, box))
    rows = [
        f'<td><font point-size="13"><b>{_escape(captions.title(scene, box))}</b></font></td>',
        f'<td><font point-size="11" color="{FAINT}">{subtitle}</font></td>',
        # Graphviz gives a cell its id only if it has a title too.
        f'<td id="{box.id}-value" title="value">value {value}</td>',
    ]
    if cell:
        rows.append(
            f'<td id="{box.id}-grad" title="gradient" bgcolor="{cell.colour}" width="76" '
            f'cellpadding="2">{cell.text}</td>'
        )
    table = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<<table border="0" cellspacing="0" cellpadding="1">{table}</table>>'


def _literals(scene: Scene, box: Box) -> dict[int, str]:
    """The plain numbers among a node's operands, by position."""
    node = box.nodes[0]
    if box.folded or not node.operands:
        return {}
    literals = {index: number(x) for index, x in enumerate(node.operands) if type(x) is float}
    if scene.is_wide(node) and len(literals) > FEW:
        return {max(literals): counted(len(literals), "constant")}
    return literals


def _add_arrows(scene: Scene, box: Box, dot: graphviz.Digraph) -> None:
    literals = _literals(scene, box)
    # In a box that reads `x - 1` or `1 - x`, the order is plain without words on the arrows.
    is_plain = bool(literals) and captions.is_spelled_out(scene, box.nodes[0])
    edges = [([index], f"{box.id}_{index}", {"style": "dashed"}) for index in literals]
    for arrow in scene.arrows_into[box]:
        many = len(arrow.indices or arrow.source.outputs) > 1
        # Heavier than a literal's, so that the main line of the graph runs straight.
        look = {"id": arrow.id, "penwidth": "1.8" if many else "1", "weight": "4"}
        edges.append((arrow.indices, arrow.source.id, look))
    for indices, source, look in sorted(edges, key=lambda edge: edge[0]):
        roles = [role for index in indices[:FEW] if (role := _role(box.nodes[0], index))]
        dot.edge(source, box.id, None if is_plain else ", ".join(roles) or None, **look)


def _role(node: Value, index: int) -> str | None:
    """Which operand this is, where their order matters."""
    if isinstance(node.op, ops.Builtin):
        return _ROLES[node.op.name][index] if node.op.name in _ROLES else None
    return _ORDINALS[index] if 1 < len(node.operands) <= len(_ORDINALS) else None


def _escape(text: str) -> str:
    # Graphviz reads \N and its kin even inside an HTML label, and refuses an empty one.
    return html.escape(text).replace("\\", "\\\\") or " "
