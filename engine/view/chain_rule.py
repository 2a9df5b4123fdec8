"""steps(y): the backward pass as data, one use of the chain rule at a time."""

import html
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from engine import backprop
from engine.support import replay
from engine.value import Value
from engine.view.formulas import formulas
from engine.view.names import Names
from engine.view.text import ATOM, PRODUCT, Phrase, counted, number, numeral

# Part of a sentence. Each piece has a role, such as "local" or "upstream", which the page colours.
Clause = list[tuple[str, str]]

MOST_ROWS = 200
NOTHING = float("0")  # the gradient of a node that none has reached


@dataclass(slots=True, eq=False, repr=False)
class Step:
    """One edge: `operand.grad` goes from `before` to `after` by adding `local * upstream`.

    `local` is the derivative of `node` by its operand number `index`, and `upstream` is the
    gradient of `node`. `str(step)` says all this in the user's names.
    """

    node: Value
    index: int
    operand: Value
    local: float
    upstream: float
    before: float
    after: float
    _names: Names
    _formulas: Callable[[Value], list[Phrase | None]]

    def clauses(self) -> list[Clause]:
        """What is updated, the chain rule, the op's rule, the numbers, their product, the sum."""
        node, operand = (self._names.phrase(x).within(ATOM) for x in (self.node, self.operand))
        formula = self._formulas(self.node)[self.index]
        return [
            [("target", f"{operand}.grad")],
            _product(" += ", f"∂{node}/∂{operand}", f"{node}.grad"),
            _product(" = ", formula.within(PRODUCT), f"{node}.grad") if formula else [],
            _product(" = ", number(self.local), numeral(self.upstream).within(ATOM)),
            [("", f" = {number(self.local * self.upstream)}")],
            [("target", f"      ({number(self.before)} → {number(self.after)})")],
        ]

    def __repr__(self) -> str:
        return "".join(map(plain, self.clauses()))


class Steps(list[Step]):
    """A list of steps that prints as a table. A long one prints its two ends."""

    def __repr__(self) -> str:
        if not self:
            return "no steps: no gradient flows from this value"
        places = list(range(len(self)))
        del places[MOST_ROWS // 2 : max(MOST_ROWS // 2, len(self) - MOST_ROWS // 2)]
        rows = [["step", "  gradient", "    chain rule", "   this op's rule", "   numbers", "", ""]]
        for place in places:
            target, *middle, change = map(plain, self[place].clauses())
            rows.append([f"{place + 1:4}", f"  {target}", *middle, f"  {change.strip()}"])
        widths = [max(map(len, column)) for column in zip(*rows)]
        lines = ["".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        if left_out := len(self) - len(places):
            gap = f"   …  {counted(left_out, 'more step')}: loop over the list to see them all"
            lines.insert(1 + MOST_ROWS // 2, gap)
        return "\n".join(lines)

    def _repr_html_(self) -> str:  # a notebook would wrap the rows of plain text
        return f'<pre style="white-space: pre; overflow-x: auto">{html.escape(repr(self))}</pre>'


def steps(y: Value) -> Steps:
    """The backward pass of `y` from zeroed gradients: one Step for each edge that carries one.

    It changes no `.grad`. Print the result for a table, or one step for its sentence.
    """
    return record(y, Names(backprop.nodes(checked(y))))[0]


def record(root: Value, names: Names) -> tuple[Steps, dict[Value, float]]:
    """Watch the real sweep. Gives its steps, and the gradient of each node."""
    found, formulas_of = Steps(), cache(partial(formulas, names=names))
    for edge in replay.edges(backprop.nodes(root)):
        if not edge.operand.is_constant:
            found.append(Step(*edge, names, formulas_of))
    return found, every_gradient(root)


def every_gradient(root: Value) -> dict[Value, float]:
    return dict.fromkeys(backprop.nodes(root), NOTHING) | backprop.gradients(root)


def checked(y: Any) -> Value:
    """Refuse what is not the result of a graph."""
    if not isinstance(y, Value):
        hint = ". Pick one, or join them with engine.sum" * isinstance(y, (list, tuple))
        raise TypeError(f"expected one Value, got {y!r:.60}{hint}")
    return y


def plain(clause: Clause) -> str:
    """The text without its roles."""
    return "".join(text for _, text in clause)


def _product(sign: str, local: str, upstream: str) -> Clause:
    return [("", sign), ("local", local), ("", " × "), ("upstream", upstream)]
