"""steps(y): the backward pass as data, one use of the chain rule at a time."""

import html
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from math import isfinite
from typing import Any

from engine.graph import Graph, number, symptoms
from engine.support import replay
from engine.support.notation import ATOM
from engine.view.scene.options import graph_of
from engine.view.words.equation import Spelling, clauses
from engine.view.words.formulas import Formulas
from engine.view.words.text import counted, for_stdout, numeral

MOST_ROWS = 200  # a longer table shows its two ends
_HEADINGS = ["step", "gradient", "chain rule", "this op's rule", "numbers", "adds", "total"]


@dataclass(slots=True, eq=False, repr=False)
class Step:
    """One edge: `operand.grad` goes from `before` to `after` by adding `local * upstream`.

    `local` is the derivative of `node` by its operand number `index`, and `upstream` is the
    gradient of `node`. `str(step)` says all this in the user's names.
    """

    node: Any
    index: int
    operand: Any
    local: float
    upstream: float
    before: float
    after: float
    _spelling: Callable[[], Spelling]
    _remark: str = ""  # on the step that completes a gradient which the engine got wrong

    def clauses(self) -> list[str]:
        """What is updated, the chain rule, the op's rule, the numbers, their product, the sum."""
        spelling = self._spelling()
        slots = {
            "node": spelling.name,
            "operand": spelling.operand(self.index),
            "by": spelling.by(self.index),
            "formula": spelling.formula(self.index),
            "local": number(self.local),
            "factor": numeral(self.upstream).within(ATOM),
            "product": number(self.local * self.upstream),
            "before": number(self.before),
            "after": number(self.after),
        }
        return [*clauses(slots), self._remark]

    def __repr__(self) -> str:
        return for_stdout("".join(self.clauses()))


class Steps(list[Step]):
    """A list of steps that prints as a table. A long one prints its two ends."""

    footnotes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        if not self:
            return "no steps: no gradient flows from this value"
        # The blanks stand over the signs with which the clauses start.
        rows = [
            ["step", "  gradient", "    chain rule", "   this op's rule", "   numbers", "", "", ""]
        ]
        for place in self._shown():
            target, *middle, change, remark = map(for_stdout, self[place].clauses())
            rows.append([f"{place + 1:4}", f"  {target}", *middle, f"  {change.strip()}", remark])
        widths = [max(map(len, column)) for column in zip(*rows)]
        lines = ["".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        if len(self) > MOST_ROWS:
            lines.insert(1 + MOST_ROWS // 2, f"   …  {self._left_out()}")
        return for_stdout("\n".join([*lines, *self.footnotes]))

    def _repr_html_(self) -> str:
        if not self:
            return f"<p>{self!r}</p>"
        rows = []
        for place in self._shown():
            target, *middle, change, remark = self[place].clauses()
            cells = [target, *(clause.lstrip(" +").removeprefix("= ") for clause in middle)]
            rows.append(_row("td", [str(place + 1), *cells, change.strip(" ()") + remark]))
        if len(self) > MOST_ROWS:
            gap = f'<tr><td colspan="{len(_HEADINGS)}">… {self._left_out()}</td></tr>'
            rows.insert(MOST_ROWS // 2, gap)
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.footnotes)
        head, body = _row("th", _HEADINGS), "".join(rows)
        look = "table-layout: auto; max-width: 100%"
        return f'<table style="{look}"><thead>{head}</thead><tbody>{body}</tbody></table>{notes}'

    def _shown(self) -> Iterator[int]:
        half = MOST_ROWS // 2
        yield from range(min(half, len(self)))
        yield from range(max(half, len(self) - half), len(self))

    def _left_out(self) -> str:
        return f"{counted(len(self) - MOST_ROWS, 'more step')}: loop over the list to see them all"


def steps(y: Any, *point: Any) -> Steps:
    """The backward pass of `y` from zeroed gradients: one Step for each edge that carries one.

    `y` is a Value of any engine, or a function to run on `point`. No `.grad` is changed. Print
    the result for a table, or one step for its sentence.
    """
    return steps_of(graph_of(y, point))


def steps_of(graph: Graph) -> Steps:
    """The steps of a graph that has been read."""
    # A node's steps come together, so it is enough to remember the latest spelling.
    spelling = lru_cache(maxsize=1)(partial(Spelling, Formulas(), graph.names.phrase))
    found, last_into = Steps(), {}
    for node, index, operand, local, upstream, before, after in edges_of(graph):
        numbers = local, upstream, before, after
        step = Step(node.original, index, operand.original, *numbers, partial(spelling, node))
        found.append(step)
        last_into[operand] = step
    for node in graph.audit.wrong:
        if node in last_into:
            last_into[node]._remark = f"  wrong: .grad holds {number(node.held)}"
    found.footnotes = (*map(graph.audit.explain, graph.audit.wrong[:3]), *cautions(graph))
    return found


def cautions(graph: Graph) -> list[str]:
    """Why the chain rule's numbers for this graph cannot be relied on, if they cannot."""
    kinds = ["unknown op"] if any(node.doubt for node in graph.nodes) else []
    at_leaves = (graph.gradients.get(node, 0.0) for node in graph.leaves if node.is_leaf)
    if not (isfinite(graph.root.data) and all(map(isfinite, at_leaves))):
        kinds.append("not finite")
    first_of_each = (next((x for x in symptoms(graph) if x.kind == kind), None) for kind in kinds)
    return [symptom.text for symptom in first_of_each if symptom]


def edges_of(graph: Graph) -> list[replay.Edge]:
    """The edges that carry a gradient, in the order of the sweep."""
    return [edge for edge in replay.edges(graph.nodes) if not edge.operand.is_constant]


def _row(tag: str, cells: list[str]) -> str:
    # Jupyter sets cells flush right, and reads $...$ in them as mathematics unless it is code.
    look = "text-align: left; overflow-wrap: anywhere; white-space: normal"
    cell = f'<{tag} style="{look}" class="tex2jax_ignore mathjax_ignore">{{}}</{tag}>'
    return f"<tr>{''.join(cell.format(html.escape(text)) for text in cells)}</tr>"
