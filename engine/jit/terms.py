"""Terms: a small language of primitives, and the tracing of ops and their rules into it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import nan
from typing import Any, NamedTuple

from engine import ops
from engine.jit.standins import Unknown, refuse
from engine.jit.symbols import Symbol
from engine.op import UNDEFINED, Op, Real
from engine.support.numbers import as_number

# All that the back end can emit. A comparison gives 1.0 or 0.0, and `select` tests for not 0.
PRIMITIVES = (
    "+", "-", "*", "/", "**", "neg", "abs", "sqrt", "floor", "exp", "log", "tanh", "sin", "cos",
    "maximum", "minimum", "<", "<=", "==", "!=", "select",
    "tan", "atan", "log1p", "erf",
)  # fmt: skip
COMPARISONS = ("<", "<=", "==", "!=")
# Where eager code raises an error, these give infinity or NaN.
_CAN_FAIL = ("/", "**", "sqrt", "exp", "log", "sin", "cos", "tan", "log1p")
_MOST_PATHS = 64

Node = tuple[Any, ...]  # a primitive and the numbers of earlier nodes, or a source and its key


class Term(Unknown):
    """Stands for node `id` of a graph, while a rule is traced."""

    __slots__ = ("graph", "id")

    def __init__(self, graph: Graph, id: int) -> None:
        self.graph, self.id = graph, id

    def record(self, op: Op | str, operands: Sequence[Real]) -> Real:
        return self.graph.apply(op, operands)

    def __bool__(self) -> bool:
        return self.graph.decide(self)

    def pick(self, sequence: Sequence[Real]) -> Real:
        refuse("take does not compile inside an Op. Use it on the Op's operands")

    def __and__(self, other: Real) -> Real:
        return ops.minimum(self, other)

    def __or__(self, other: Real) -> Real:
        return ops.maximum(self, other)


class Gate(NamedTuple):
    """A partial that is None in some rows."""

    open: Term
    slope: Real

    def __mul__(self, upstream: Real) -> Real:
        return self.open.graph.select(self.open, self.slope * upstream, 0.0)


class Graph:
    """Each distinct term once, after its operands."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.checks: list[int] = []  # terms that are finite unless eager code might raise
        self._ids: dict[Node, int] = {}
        self._decisions: dict[int, bool] = {}

    def node(self, *node: Any) -> Term:
        id = self._ids.setdefault(node, len(self.nodes))
        if id == len(self.nodes):
            self.nodes.append(node)
        return Term(self, id)

    def id_of(self, operand: Real) -> int:
        if type(operand) is Term:
            return operand.id
        if type(operand) is Symbol or hasattr(operand, "backward"):
            refuse("an Op reads a Value that is not one of its operands. Pass it as one")
        number = nan if operand != operand else as_number(operand)
        return self.node("literal", number.hex()).id  # as text, NaN is itself and -0.0 is not 0.0

    def primitive(self, name: str, *operands: Real) -> Term:
        return self.node(name, *map(self.id_of, operands))

    def apply(self, op: Op | str, operands: Sequence[Real]) -> Real:
        """The term for an op's value."""
        if isinstance(op, str):
            return self.primitive(op, *operands)
        if not isinstance(op, ops.Builtin):
            return self.explore(op.value, operands)
        if op is ops.WHERE:
            return self.select(*operands)
        if op.name not in PRIMITIVES:
            return self._unchecked(op.value, operands)
        result = self._simplified(op.name, *operands)
        if op.name in _CAN_FAIL:
            self.checks.append(self.id_of(result))
        return result

    def partials(self, op: Op, out: Real, operands: Sequence[Real]) -> Sequence[Real]:
        """The terms for an op's partials."""
        trace = self._unchecked if isinstance(op, ops.Builtin) else self.explore
        partials = trace(lambda *numbers: list(op.partials(*numbers)), (out, *operands))
        return partials if isinstance(partials, list) else [partials] * len(operands)

    def _unchecked(self, rule: Callable[..., Real], operands: Sequence[Real]) -> Real:
        # The table's own rules never raise on the way to a finite answer.
        checked = len(self.checks)
        result = self.explore(rule, operands)
        del self.checks[checked:]
        return result

    def _simplified(self, name: str, *operands: Real) -> Real:
        if name in ("maximum", "minimum"):  # as a tree, whose halves need not wait for each other
            if not (half := len(operands) // 2):
                return operands[0]
            operands = tuple(self._simplified(name, *x) for x in (operands[:half], operands[half:]))
        if name in ("+", "*"):
            for operand, other in (operands, operands[::-1]):
                if type(other) is not Term and other == (name == "*"):  # x + 0, x * 1
                    return operand
        if name == "**" and type(operands[1]) is not Term:
            base, power = operands
            if power == 0:
                return 1.0
            if -17 <= power < 0 and power % 0.5 == 0:
                return self.primitive("/", 1.0, self._simplified(name, base, -power))
            if power == 0.5:
                return self.primitive("sqrt", base)
            if 1 <= power <= 17 and power % 0.5 == 0:
                return self._simplified("*", self._simplified(name, base, power - 1), base)
        return self.primitive(name, *operands)

    def select(self, condition: Real, x: Real, y: Real) -> Real:
        """`x if condition else y`, for terms, gates, None and lists of them."""
        if type(condition) is not Term:
            return x if condition else y
        if isinstance(x, list) or isinstance(y, list):
            size = len(x if isinstance(x, list) else y)
            xs, ys = (side if isinstance(side, list) else [side] * size for side in (x, y))
            return [self.select(condition, *pair) for pair in zip(xs, ys)]
        if x is None and y is None:
            return None
        if any(side is None or type(side) is Gate for side in (x, y)):
            (x_open, x), (y_open, y) = _as_gate(x), _as_gate(y)
            slope = y if x is None else x if y is None else self.select(condition, x, y)
            return Gate(self.select(condition, x_open, y_open), slope)
        if self.id_of(x) == self.id_of(y):
            return x
        if type(x) is type(y) is float and (x, y) == (1, 0):
            return condition if self.nodes[condition.id][0] in COMPARISONS else condition != 0
        return self.primitive("select", condition, x, y)

    def explore(self, rule: Callable[..., Real], operands: Sequence[Real]) -> Real:
        """Trace a rule down every branch of its `if`s, and select among the outcomes."""
        outer = self._decisions
        try:
            return self._follow(partial(rule, *operands), outer, iter(range(_MOST_PATHS)))
        finally:
            self._decisions = outer

    def _follow(
        self, rule: Callable[[], Real], decisions: dict[int, bool], paths: Iterator[int]
    ) -> Real:
        if next(paths, None) is None:
            refuse(f"an Op has over {_MOST_PATHS} branches. Write it with engine.where")
        self._decisions, checked = decisions, len(self.checks)
        try:
            return rule()
        except _Undecided as fork:
            condition = fork.args[0]
        except UNDEFINED:
            self.checks.append(self.id_of(nan))
            return nan
        del self.checks[checked:]
        outcomes = []
        for answer in True, False:
            checked = len(self.checks)
            outcomes.append(self._follow(rule, decisions | {condition.id: answer}, paths))
            for place in range(checked, len(self.checks)):  # they count only on this branch
                sides = (Term(self, self.checks[place]), 0.0)[:: 1 if answer else -1]
                self.checks[place] = self.id_of(self.select(condition, *sides))
        return self.select(condition, *outcomes)

    def decide(self, condition: Term) -> bool:
        if condition.id not in self._decisions:
            raise _Undecided(condition)
        return self._decisions[condition.id]

    def __str__(self) -> str:
        return "\n".join(f"{id}: {' '.join(map(str, node))}" for id, node in enumerate(self.nodes))


class _Undecided(BaseException):
    """A rule asked for a condition's truth. Not an Exception, so that no rule catches it."""


def _as_gate(slope: Real) -> tuple[Real, Real]:
    return (0.0, None) if slope is None else slope if type(slope) is Gate else (1.0, slope)


class Formula(NamedTuple):
    """A function as nodes, whose sources are ("argument", k). Equal if they compute alike."""

    nodes: tuple[Node, ...]
    results: tuple[int, ...]


def trace(function: Callable[..., Sequence[Real]], arity: int) -> Formula:
    graph = Graph()
    arguments = [graph.node("argument", place) for place in range(arity)]
    results = graph.explore(lambda *numbers: list(function(*numbers)), arguments)
    ids = tuple(map(graph.id_of, results))
    return Formula(tuple(graph.nodes), ids)


def fingerprint(op: Op, arity: int) -> Formula:
    """What a user's op computes today: its rules may read globals that have changed."""

    def everything(*operands: Term) -> list[Real]:
        graph = operands[0].graph
        out = graph.apply(op, operands)
        partials = map(_as_gate, graph.partials(op, out, operands))
        return [out, *(0.0 if part is None else part for gate in partials for part in gate)]

    return trace(everything, arity)
