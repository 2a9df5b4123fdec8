"""Stretches as DOT: with all their text for `draw`, or as bare rectangles for the page."""

import html
import textwrap
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from itertools import pairwise
from math import isfinite, sqrt
from typing import Literal

import graphviz

from engine.graph import Graph, Node, number
from engine.view.layout import FONT, POINTS_PER_INCH, SCREEN_DPI
from engine.view.scene.boxes import FONT_SIZE, ROW_HEIGHT, TABLE_NUMBER_WIDTH, TITLE_SIZE, Box
from engine.view.scene.outline import SEPARATOR
from engine.view.scene.stretches import COLUMN_GAP, ROW_GAP, Stretch
from engine.view.words.text import shortened, span, width_of

INK, FAINT, LINE, PAPER = "#1b2430", "#4a5666", "#8490a0", "#ffffff"
INPUT, CALL, FRAME, FOCUS, WRONG = "#eef2f7", "#fdf8e7", "#d3d9e1", "#7a35d6", "#c4162a"
IN_THE_DARK = {
    INK: "#e8ecf1", FAINT: "#a5b0be", PAPER: "#15191f", INPUT: "#2a323d", CALL: "#302d22",
    FRAME: "#39434f", FOCUS: "#c5a0ff", WRONG: "#ff8894",
}  # fmt: skip
# Blue against orange stays distinct in every common kind of colour blindness.
POSITIVE, NEGATIVE, NOT_FINITE = "#2b8fe8", "#f07c12", "#d6219c"
PALEST, DEEPEST = 0.14, 0.6  # the opacity of the shade behind a gradient

CELL_WIDTH = 930  # pixels, as a notebook's output has
SCREEN_SCALE = 7 / 6  # so text is 14 pixels high in a picture that has room
BOX_MARGINS = 12  # what dot adds around a label
FOOTNOTE_LETTERS = 120  # on a line
MOST_CURVED = (
    2000  # dot routes an arrow column by column; past this many, straight ones save minutes
)

_LOOKS = {
    "op": {"style": "rounded,filled", "fillcolor": PAPER},
    "call": {"style": "filled", "fillcolor": CALL, "shape": "box3d", "margin": "0.06,0.07"},
    "input": {"style": "filled", "fillcolor": INPUT},
    "constant": {"style": "dashed,filled", "fillcolor": PAPER},
    "earlier": {"style": "rounded,filled", "fillcolor": INPUT},
    "table": {"style": "filled", "fillcolor": INPUT},
    "exit": {"style": "rounded,dotted", "fontcolor": FAINT},
}
# What is said under a `.grad` that a pass has yet to finish. The reader finds the true one.
_UNFINISHED = {"empty": "not yet", "partial": "so far"}

# What a picture gives for each gradient: its `.grad`, that of the chain rule, a space, or nothing.
Gradients = Literal["held", "true", "blank", "none"]


def bare_dot(stretch: Stretch) -> str:
    """Rectangles of the right sizes, named by their place in `stretch.columns`."""
    dot = _digraph([stretch])
    dot.attr("node", fixedsize="true", label="")
    ids = {box: str(place) for place, box in enumerate(stretch.columns)}
    for box, name in ids.items():
        dot.node(name, width=_inches(box.width), height=_inches(box.height))
    _add_arrows(dot, stretch, ids)
    return str(dot.source)


class Diagram:
    """The DOT of a picture, with a panel for each stretch."""

    def __init__(
        self, graph: Graph, panels: Sequence[Stretch], gradients: Gradients, focus: Node | None
    ) -> None:
        self._graph, self._panels, self._gradients, self._focus = graph, panels, gradients, focus
        # A worksheet of a part of the graph has to give the gradients that come back into it.
        arrows = (arrow for panel in panels for arrow in panel.arrows)
        self._given = {arrow.source for arrow in arrows if arrow.target.kind == "exit"}
        shown = (x for panel in panels for box in panel.columns for x in self._shown(box.nodes))
        self._largest = max(filter(isfinite, map(abs, shown)), default=0.0)

    def dot(self, footnotes: Sequence[str], downwards: bool = False) -> str:
        """The source. Graphviz scales a picture that is wider than a notebook's cell."""
        dot = _digraph(self._panels)
        dot.attr(
            bgcolor=PAPER, pad="0.1", dpi=f"{SCREEN_SCALE * POINTS_PER_INCH**2 / SCREEN_DPI:g}"
        )
        dot.attr(size=f"{CELL_WIDTH / SCREEN_SCALE / POINTS_PER_INCH:.2f},10000")
        dot.attr(fontname=FONT, fontsize=str(FONT_SIZE), fontcolor=FAINT, labeljust="l")
        dot.attr("node", fontname=FONT, fontsize=str(FONT_SIZE), fontcolor=INK, color=LINE)
        dot.attr("node", margin="0.08,0.06", width="0", height="0")
        dot.attr("edge", color=LINE)
        if downwards:
            dot.attr(rankdir="TB", ranksep="0.3", nodesep="0.25")
        for place, stretch in reversed(list(enumerate(self._panels))):  # dot stacks them upwards
            dot.subgraph(self._panel(stretch, f"p{place}", downwards))
        lines = [line for note in footnotes for line in textwrap.wrap(note, FOOTNOTE_LETTERS)]
        if lines:
            text = "".join(f'{_escape(line)}<br align="left"/>' for line in [" ", *lines])
            dot.attr(label=f"<{text}>")
        return str(dot.source)

    def _panel(self, stretch: Stretch, name: str, downwards: bool) -> graphviz.Digraph:
        path = stretch.level.path
        if len(path) > 1 or len(self._panels) > 1 or stretch.level.call is not self._graph.top:
            title = shortened(SEPARATOR.join(path), CELL_WIDTH / TITLE_SIZE)
            look = {"label": f"<<b>{_escape(title)}</b>>", "labelloc": "t", "fontcolor": INK}
            panel = graphviz.Digraph(f"cluster_{name}", graph_attr=look)
            panel.attr(style="rounded", color=FRAME, margin="8")
        else:
            panel = graphviz.Digraph()
        ids = {box: f"{name}_{place}" for place, box in enumerate(stretch.columns)}
        for box in ids:
            rows = self._table_rows(box) if box.table else self._rows(box)
            table = "".join(f"<tr>{row}</tr>" for row in rows)
            label = f'<<table border="0" cellspacing="0" cellpadding="1">{table}</table>>'
            panel.node(ids[box], label, **self._look(box))
        # Inside a frame, dot fills a column from the bottom up.
        _add_arrows(panel, stretch, ids, mirrored=bool(panel.name) and not downwards)
        return panel

    def _look(self, box: Box) -> dict[str, str]:
        look = _LOOKS[box.kind] | {"class": box.kind}
        alone = box.nodes[0] if len(box.nodes) == 1 and not box.table else None
        if alone is self._graph.root:
            look |= {"class": f"{box.kind} result", "color": INK, "penwidth": "2.2"}
        if alone and alone is self._focus:
            look |= {"color": FOCUS, "penwidth": "2.2"}
        if alone and self._status(alone) == "wrong":
            look |= {"color": WRONG, "penwidth": "2.2"}
        return look

    def _rows(self, box: Box) -> list[str]:
        title = f'<font point-size="{TITLE_SIZE}"><b>{_escape(box.title)}</b></font>'
        rows = [f"<td>{title}</td>", f"<td>{_tinted(box.subtitle, FAINT)}</td>"]
        if box.nodes:
            value = span([node.data for node in box.nodes])
            rows.append(f'<td width="{box.width - BOX_MARGINS}">value {value}</td>')
        variables = [node for node in box.nodes if not node.is_constant]
        if self._gradients == "blank" and box in self._given:
            rows.append(f"<td>grad {self._true(variables)}</td>")
        elif variables and self._gradients != "none":
            rows.append(self._gradient_cell(variables, "grad ", box.width - BOX_MARGINS))
            rows += ['<td height="5"></td>'] * (self._gradients == "blank")
            if remark := self._remark(variables, box.width - BOX_MARGINS):
                rows.append(f"<td>{remark}</td>")
        return rows

    def _table_rows(self, box: Box) -> list[str]:
        table, node = box.table, box.part
        assert table is not None and isinstance(node, Node)
        headings = ["value", "grad"] if self._gradients != "none" else ["value"]
        cells = [text for side in table.headings for text in (side, *headings)]
        rows = ["".join(f"<td>{_tinted(text, FAINT)}</td>" for text in cells)]
        shown = table.window(node, self._focus)
        for row in shown:
            sides = zip(row, table.name_widths)
            rows.append("".join(self._table_cells(node, i, table.names[i], w) for i, w in sides))
        if len(shown) < len(table.rows):
            more = _tinted(f"and {len(table.rows) - len(shown):,} more", FAINT)
            rows.append(f'<td colspan="{len(cells)}">{more}</td>')
        return rows

    def _table_cells(self, node: Node, index: int, name: str, name_width: int) -> str:
        operand = node.operands[index]
        title = f"<b>{_tinted(name, FOCUS)}</b>" if operand is self._focus else _tinted(name, FAINT)
        cells = f'<td height="{ROW_HEIGHT}" cellpadding="3" width="{name_width}">{title}</td>'
        cells += f'<td width="{TABLE_NUMBER_WIDTH - 8}">{number(node.inputs[index])}</td>'
        if self._gradients == "none":
            return cells
        if not isinstance(operand, Node) or operand.is_constant:
            return f"{cells}<td></td>"
        status = self._status(operand)
        mark = "" if status == "right" else _tinted(" wrong", WRONG) if status == "wrong" else " *"
        return cells + self._gradient_cell([operand], "", TABLE_NUMBER_WIDTH, mark)

    def _gradient_cell(self, nodes: list[Node], prefix: str, width: int, mark: str = "") -> str:
        if self._gradients == "blank":
            space = f'border="1" sides="b" color="{LINE}" width="{width}" height="{ROW_HEIGHT + 7}"'
            return f'<td {space} align="left" cellpadding="3">{_tinted(prefix, FAINT)}</td>'
        shown = self._shown(nodes)
        look = f'bgcolor="{shade(shown, self._largest)}" width="{width}" cellpadding="2"'
        return f"<td {look}>{prefix}{span(shown)}{mark}</td>"

    def _remark(self, nodes: list[Node], room: int) -> str:
        """The mark on gradients that are not what the chain rule gives."""
        statuses = set(map(self._status, nodes)) - {"right"}
        if not statuses:
            return ""
        if statuses <= _UNFINISHED.keys():
            return _tinted(f"* {_UNFINISHED[max(statuses)]}", FAINT)
        if "unknown" in statuses and "wrong" not in statuses:
            return _tinted("* not checked", FAINT)
        true = self._true(nodes)
        if "wrong" in statuses:
            return f"<b>{_tinted('wrong', WRONG)}</b><br/>{_tinted(f'should be {true}', WRONG)}"
        if len(nodes) > 1:
            return _tinted("* see below", FAINT)
        if width_of(text := f"* chain rule: {true}") * FONT_SIZE <= room + BOX_MARGINS / 2:
            return _tinted(text, FAINT)
        return f"{_tinted('* chain rule:', FAINT)}<br/>{_tinted(true, FAINT)}"

    def _shown(self, nodes: Sequence[Node]) -> list[float]:
        if self._gradients == "true":
            return [self._graph.gradients.get(node, 0.0) for node in nodes]
        return [node.held for node in nodes]

    def _true(self, nodes: list[Node]) -> str:
        return span([self._graph.gradients.get(node, 0.0) for node in nodes])

    def _status(self, node: Node) -> str:
        if self._gradients != "held" or node.is_constant:
            return "right"
        return self._graph.audit.status(node)


def shade(gradients: Sequence[float], largest: float) -> str:
    """A see-through colour for the sign and size of the largest of some gradients."""
    if not all(map(isfinite, gradients)):
        return f"{NOT_FINITE}80"
    peak = max(gradients, key=abs)
    colour = POSITIVE if peak > 0 else NEGATIVE if peak < 0 else LINE
    strength = sqrt(abs(peak) / largest) if largest else 0
    return f"{colour}{round(255 * (PALEST + (DEEPEST - PALEST) * strength)):02x}"


def _digraph(stretches: Sequence[Stretch]) -> graphviz.Digraph:
    dot = graphviz.Digraph(node_attr={"shape": "box"}, edge_attr={"arrowsize": "0.7"})
    dot.attr(rankdir="LR", nodesep=_inches(ROW_GAP), ranksep=_inches(COLUMN_GAP))
    columns_crossed = sum(
        stretch.columns[source] - stretch.columns[target]
        for stretch in stretches
        for source, target, _ in stretch.arrows
    )
    if columns_crossed > MOST_CURVED:
        dot.attr(splines="line", nslimit="0", mclimit="0.01")
    return dot


def _add_arrows(
    dot: graphviz.Digraph, stretch: Stretch, ids: Mapping[Box, str], mirrored: bool = False
) -> None:
    """The arrows, each long enough to put its boxes in the columns that were planned."""
    columns = stretch.columns
    for place, (source, target, _) in enumerate(stretch.arrows):
        length = str(columns[source] - columns[target])
        dot.edge(ids[source], ids[target], minlen=length, id=f"{ids[target]}-{place}")
    # What stands side by side keeps its order: a layer's neurons, and the inputs of one op.
    runs: defaultdict[Hashable, list[Box]] = defaultdict(list)
    first_users = {source: target for source, target, _ in reversed(stretch.arrows)}
    for box, column in columns.items():
        if box.kind in ("call", "input"):
            runs[column, first_users[box] if box.kind == "input" and first_users else None].append(
                box
            )
    for run in runs.values():
        for upper, lower in pairwise(run[::-1] if mirrored else run):
            dot.edge(ids[upper], ids[lower], style="invis", minlen="0")


def _inches(pixels: float) -> str:
    return f"{pixels / POINTS_PER_INCH:.4f}"


def _tinted(text: str, colour: str) -> str:
    return f'<font color="{colour}">{_escape(text) or " "}</font>'


def _escape(text: str) -> str:
    """Text that stays text in a label, where Graphviz gives a backslash a meaning too."""
    return html.escape(text).replace("\\", "\\\\")
