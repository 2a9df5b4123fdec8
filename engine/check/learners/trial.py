"""One use of one op under test: where it runs, what it gives there, and its true slope."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import cycle, islice
from math import isfinite

from engine.check.differences import Curve, Slope, measure
from engine.check.learners.engine import Engine
from engine.check.learners.uses import LETTERS, Point, Use, uses_in
from engine.check.totals.rounding import rounding_of
from engine.graph.foreign import op_named
from engine.op import UNDEFINED

__tracebackhide__ = True

# Both signs, and none of 0, 1 or each other, so that no wrong formula is right by luck.
NUMBERS = ((0.7, -1.3, 0.2), (-1.6, 0.4, 1.1), (2.3, 1.9, -0.6), (0.35, 0.8, -2.1))


class Trial:
    """All that the probes need to know about a use."""

    def __init__(self, engine: Engine, use: Use) -> None:
        self.engine, self.use = engine, use
        usual = [tuple(islice(cycle(row), use.arity)) for row in NUMBERS]
        self.domain = list(filter(self._in_domain, usual))
        self.points = list(filter(self.makes_node_at, self.domain))
        self.claims: dict[Point, list[float]] = {}  # what it passes back, once that is known

    def _in_domain(self, point: Point) -> bool:
        """False where our op of that name is undefined: there theirs may do as it likes."""
        op = op_named(self.use.name)
        try:
            return not op or isfinite(op.evaluate(self.use.filled(point) if self.use.op else point))
        except UNDEFINED:
            return False
        except TypeError:  # theirs takes another number of operands, so it is another op
            return True

    def makes_node_at(self, point: Point) -> bool:
        """Whether their op gives a new, finite Value here. An open relu may give its operand."""
        with suppress(Exception):
            leaves = list(map(self.engine.leaf, point))
            result = self.use(*leaves)
            return isfinite(self.engine.number(result)) and all(x is not result for x in leaves)
        return False

    def value(self, point: Sequence[float]) -> float:
        """The number that their op gives."""
        return self.engine.number(self.use(*map(self.engine.leaf, point)))

    def our_value(self, point: Point) -> float | None:
        """The number that our op of that name gives, if we have such an op."""
        with suppress(TypeError):
            return self.use.op.evaluate(self.use.filled(point)) if self.use.op else None
        return None

    def slope(self, point: Point, side: int, claims: Sequence[float]) -> Slope:
        """The true slope by one operand, measured from their op's own values."""
        before, after = point[:side], point[side + 1 :]
        curve = Curve(lambda x: self.value((*before, x, *after)), point[side], self.value(point))
        return measure(curve, rounding_of(zip(point, claims)), claims[side])

    def operands(self) -> Iterator[tuple[Point, int, float]]:
        """Each operand at each point, with what the op passes back to it. The zeros come last."""
        found = [
            (point, side, claim)
            for point, claims in self.claims.items()
            for side, claim in enumerate(claims)
            if isfinite(claim)
        ]
        return iter(sorted(found, key=lambda operand: not operand[2]))

    def passes_something(self) -> bool:
        """Whether any operand ever got a gradient."""
        return any(claim for _, _, claim in self.operands())

    def parts(self) -> list[Use]:
        """The other uses that this one is built from, as `a - b` may be from + and *."""
        if not self.points:
            return []
        found = uses_in(self.engine, lambda: self.value(self.points[0]))
        return [use for use in found if use.method is not self.use.method]

    def is_detach(self) -> bool:
        """An op that we do not know, and that hands on an operand's number with no gradient."""
        if op_named(self.use.name) or any(self.value(point) not in point for point in self.points):
            return False
        with suppress(Exception):
            return not any(any(self.engine.gradients(self.use, point)) for point in self.points)
        return False

    def kink(self) -> str | None:
        """The words for a point at which f used the op, and where it has two slopes."""
        for point in filter(self.makes_node_at, self.use.seen):
            for side in range(len(point)):
                if (slope := self.slope(point, side, [0.0] * len(point))).kink:
                    return f"`{self.use.write()}` {at(point)} has the slopes {slope}"
        return None

    def grad(self, side: int) -> str:
        """How the gradient of an operand is written in their engine, such as `a.grad`."""
        return f"{LETTERS[side]}.{self.engine.gradient_name}"


def at(point: Point) -> str:
    """The point in words."""
    return "at " + ", ".join(f"{name} = {x:.6g}" for name, x in zip(LETTERS, point))
