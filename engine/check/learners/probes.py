"""The tiny graphs that each show one slip of an op.

Only the first probe compares with the true slope. The others compare the op with itself: whatever
it passes back alone, it must also add to a gradient that is there, and scale by the upstream
gradient. So one slip never shows up as another.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import cycle, islice
from math import isclose, isfinite

from engine.check.differences import Curve, Slope, measure
from engine.check.learners.engine import REPEATS, Engine, agree
from engine.check.learners.sweep import Carrier
from engine.check.learners.uses import LETTERS, Point, Use, uses_in
from engine.check.results.errors import Slip
from engine.check.rules.mistakes import describe
from engine.check.totals.rounding import rounding_of
from engine.graph.foreign import op_named
from engine.op import UNDEFINED

__tracebackhide__ = True

# Both signs, and none of 0, 1 or each other, so that no wrong formula is right by luck.
NUMBERS = ((0.7, -1.3, 0.2), (-1.6, 0.4, 1.1), (2.3, 1.9, -0.6), (0.35, 0.8, -2.1))
HELD = 10.0  # the gradient that an operand is given to hold


@dataclass(frozen=True)
class Evidence:
    """A probe that failed, for the operand at `side`."""

    slip: Slip
    point: Point
    side: int
    observed: str  # what was seen
    cure: str
    ratio: float | None = None  # of a wrong slope to the true one
    crash: Exception | None = None
    in_the_rule: bool = True  # False if the slip is in how the op makes its result


class Trial:
    """All that the probes need to know about one use of one op."""

    def __init__(self, engine: Engine, use: Use, thorough: bool) -> None:
        """`thorough` adds the points at which f used the op, and allows it no error at all."""
        self.engine, self.use, self.thorough = engine, use, thorough
        usual = [tuple(islice(cycle(row), use.arity)) for row in NUMBERS]
        self.candidates = [point for point in usual if self.in_domain(point)]
        self.points = [point for point in self.candidates if self.runs_at(point)]
        self.claims: dict[Point, list[float]] = {}  # what it passes back, where that is steady
        self.grad = "." + engine.gradient_name

    def in_domain(self, point: Point) -> bool:
        """False where our op of that name is undefined: there theirs may do as it likes."""
        op = op_named(self.use.name)
        try:
            return not op or isfinite(op.evaluate(self.use.filled(point) if self.use.op else point))
        except UNDEFINED:
            return False
        except TypeError:  # theirs takes another number of operands, so it is another op
            return True

    def our_value(self, point: Point) -> float | None:
        """The number that our op of that name gives, if we have such an op."""
        with suppress(TypeError):
            return self.use.op.evaluate(self.use.filled(point)) if self.use.op else None
        return None

    def is_detach(self) -> bool:
        """An op that we do not know, and that hands on an operand's number with no gradient."""
        if op_named(self.use.name) or any(self.value(point) not in point for point in self.points):
            return False
        with suppress(Exception):
            return not any(any(self.engine.gradients(self.use, point)) for point in self.points)
        return False

    def value(self, point: Sequence[float]) -> float:
        """The number that their op gives."""
        return self.engine.number(self.use(*map(self.engine.leaf, point)))

    def runs_at(self, point: Point) -> bool:
        """Whether their op gives a finite number here."""
        try:
            return isfinite(self.value(point))
        except Exception:
            return False

    def slope(self, point: Point, side: int, claims: Sequence[float]) -> Slope:
        """The true slope by one operand, measured from their op's own values."""
        before, after = point[:side], point[side + 1 :]
        curve = Curve(lambda x: self.value((*before, x, *after)), point[side], self.value(point))
        return measure(curve, rounding_of(zip(point, claims)), claims[side])

    def parts(self) -> list[Use]:
        """The other uses that this one is built from, as `a - b` may be from + and *."""
        if not self.points:
            return []
        found = uses_in(self.engine, lambda: self.value(self.points[0]))
        return [use for use in found if use.method is not self.use.method]

    def at(self, point: Point) -> str:
        """The point in words."""
        return "at " + ", ".join(f"{name} = {x:.6g}" for name, x in zip(LETTERS, point))

    def alone(self) -> Evidence | None:
        """`y = op(a, b)`: each operand must get the true slope."""
        points = self.points + [x for x in self.use.seen if self.thorough and self.runs_at(x)]
        outcomes = {}
        for point in points:
            repeats = REPEATS // len(self.points) if point in self.points else 1
            try:
                outcomes[point] = [self.engine.gradients(self.use, point) for _ in range(repeats)]
            except Exception as error:
                if (
                    point in self.points
                ):  # at f's own numbers, as sqrt at 0, it may be right to raise
                    return self.crashed(self.use.write(), point, error)
        for point, runs in outcomes.items():
            if any(not all(map(agree, run, runs[0])) for run in runs):
                return Evidence(
                    "rule",
                    point,
                    0,
                    f"what `y = {self.use.write()}` passes back changes from run to run.",
                    "A set has no order, so the rule mixes up the operands: keep them in a tuple.",
                )
        self.claims = {point: outcomes[point][0] for point in self.points}
        for point, (claims, *_) in outcomes.items():
            for side, claim in enumerate(claims):
                slope = self.slope(point, side, claims)
                near = not self.thorough and agree(claim, slope.value)
                if not (near or slope.trouble or slope.admits(claim)):
                    return self.wrong_slope(point, side, claims, slope)
        return None

    def wrong_slope(self, point: Point, side: int, claims: list[float], slope: Slope) -> Evidence:
        """Word a wrong slope, with a guess at the mistake."""
        claim, name = claims[side], LETTERS[side]
        elsewhere = [(other, gave) for other, gave in self.claims.items() if other != point]
        elsewhere = [(other, gave) for other, gave in elsewhere if gave[side]]
        second = next(((gave[side], self.slope(x, side, gave)) for x, gave in elsewhere), None)
        cure = f"Likely slip: {describe(claim, slope, second)}."
        if not any(gave[side] for gave in self.claims.values()):
            cure = (
                f"Nothing reaches {name}. The op must give its result a rule that adds the local "
                f"slope times the result's {self.grad} to {name}{self.grad}."
            )
        elif (
            len(claims) == 2
            and slope.admits(claims[1 - side])
            and self.slope(point, 1 - side, claims).admits(claim)
        ):
            cure = "Likely slip: the two slopes are swapped."
        observed = (
            f"for `y = {self.use.write()}` {self.at(point)}, it gives "
            f"{name}{self.grad} = {claim:.9g}, but the slope is {slope}."
        )
        ratio = claim / slope.value if slope.value else None
        return Evidence("rule", point, side, observed, cure, ratio)

    def crashed(self, text: str, point: Point, error: Exception) -> Evidence:
        """Word an error that their sweep raised."""
        observed = f"the sweep over `y = {text}` raises {error!r}."
        if "'NoneType' object is not callable" in str(error):
            cure = (
                "Give the result the rule itself, with no () after it, which would run it at once."
            )
            return Evidence("rule", point, 0, observed, cure, crash=error, in_the_rule=False)
        return Evidence("rule", point, 0, observed, "", crash=error)

    def operands(self) -> Iterator[tuple[Point, int, float]]:
        """Each operand at each point, with what the op passes back to it. The zeros come last."""
        found = [
            (point, side, claim)
            for point, claims in self.claims.items()
            for side, claim in enumerate(claims)
            if isfinite(claim)
        ]
        return iter(sorted(found, key=lambda operand: not operand[2]))

    def after_holding(self, point: Point, side: int) -> float:
        """The gradient of an operand that held HELD before the sweep."""
        return self.engine.gradients(self.use, point, held={side: HELD})[side]

    def keeps_held(self) -> bool:
        """Whether a gradient that an operand held ever survives. Some sweeps clear them first."""
        return any(
            agree(self.after_holding(point, side), HELD + claim)
            for point, side, claim in self.operands()
        )

    def holding(self) -> Evidence | None:
        """An operand that holds a gradient must keep it."""
        for point, side, claim in self.operands():
            if not agree(got := self.after_holding(point, side), HELD + claim):
                name = LETTERS[side] + self.grad
                observed = (
                    f"if {name} holds {HELD:g} before the sweep over `y = {self.use.write()}` "
                    f"{self.at(point)}, it ends as {got:.6g}, not as {HELD:g} + {_term(claim)}."
                )
                if isclose(got, claim) or not got:
                    return Evidence("overwrites", point, side, observed, USE_PLUS_EQUALS)
                cure = f"The rule must add to {name}, and not depend on what that holds."
                return Evidence("rule", point, side, observed, cure)
        return None

    def shared(self, join: Use) -> Evidence | None:
        """`op(a) + op(a)`: whichever node is second finds a gradient in `a`, in any order."""
        count = self.use.arity

        def apart(*leaves: object) -> object:
            return join(self.use(*leaves[:count]), self.use(*leaves[count:]))

        for point, side, _ in self.operands():
            shares = self.engine.gradients(apart, point * 2)[side::count]
            got = self.engine.gradients(lambda *leaves: apart(*leaves * 2), point)[side]
            if not agree(got, sum(shares)):
                inner = self.use.write()
                text = join.write([f"({inner})" if self.use.is_operator else inner] * 2)
                return self.lost_share(text, point, side, got, shares)
        return None

    def twice(self) -> Evidence | None:
        """`op(a, a)`: the operand must get both of its shares."""
        point = next((x for x in self.claims if self.runs_at(x[:1] * len(x))), None)
        if self.use.arity < 2 or point is None:
            return None
        same, text = point[:1] * len(point), self.use.write("a" * len(point))
        try:
            shares = self.engine.gradients(self.use, same)
        except Exception:  # there may be no slope at a tie
            return None
        try:
            [got] = self.engine.gradients(lambda a: self.use(*[a] * len(point)), point[:1])
        except Exception as error:
            return self.crashed(text, same, error)
        if agree(got, sum(shares)) or not isfinite(sum(shares)):
            return None
        evidence = self.lost_share(text, same[:1], 0, got, shares)
        cure = "It must get a share for each place. A set or a dict of operands holds it only once."
        return Evidence("overwrites", same, 0, evidence.observed, cure)

    def lost_share(
        self, text: str, point: Point, side: int, got: float, shares: list[float]
    ) -> Evidence:
        """Word a gradient that is not the sum of its shares."""
        observed = (
            f"for `y = {text}` {self.at(point)}, {LETTERS[side]}{self.grad} ends as {got:.6g}, "
            f"not as {' + '.join(map(_term, shares))}."
        )
        return Evidence("overwrites", point, side, observed, USE_PLUS_EQUALS)

    def under(self, carrier: Carrier) -> Evidence | None:
        """`y = op(a) * c`: the op's upstream gradient is not 1, and must scale what it passes."""
        for point, side, claim in self.operands():
            got = self.engine.gradients(lambda *xs: carrier(self.use(*xs)), point)[side]
            # If nothing at all arrives, the sweep came to the op too early. That is not its fault.
            if got and not agree(got, carrier.slope * claim):
                observed = (
                    f"for `h = {self.use.write()}; y = {carrier.write('h')}` {self.at(point)}, "
                    f"h{self.grad} is {carrier.slope:g}, so {LETTERS[side]}{self.grad} should be "
                    f"{_term(claim)} * {_term(carrier.slope)}, but it is {got:.6g}."
                )
                slip: Slip = "no upstream" if agree(got, claim) else "rule"
                slope = (
                    "local slope" if slip == "no upstream" else "whole local slope, in brackets,"
                )
                cure = f"Multiply the {slope} by the result's {self.grad}: that is the chain rule."
                return Evidence(slip, point, side, observed, cure)
        return None

    def over(self, carrier: Carrier) -> Evidence | None:
        """`y = op(a * c)`: the sweep must be able to go on from the op to its operand."""
        for point, side, claim in self.operands():
            start = (*point[:side], point[side] / carrier.slope, *point[side + 1 :])

            def graph(*xs: object, side: int = side) -> object:
                return self.use(*xs[:side], carrier(xs[side]), *xs[side + 1 :])

            if claim and not self.engine.gradients(graph, start)[side]:
                name = LETTERS[side]
                observed = (
                    f"for `{name} = {carrier.write('x')}; y = {self.use.write()}`, "
                    f"the gradient stops at {name}, and never reaches x."
                )
                cure = f"The result must list {name} among its operands, for the sweep to find it."
                return Evidence("rule", point, side, observed, cure, in_the_rule=False)
        return None

    def kink(self) -> str | None:
        """The words for a point at which f used the op, and where it has two slopes."""
        for point in filter(self.runs_at, self.use.seen):
            for side in range(len(point)):
                if (slope := self.slope(point, side, [0.0] * len(point))).kink:
                    return f"`{self.use.write()}` {self.at(point)} has the slopes {slope}"
        return None

    def safely(self, probe: Callable[[], Evidence | None]) -> Evidence | None:
        """Run a probe. An error in their code is evidence too."""
        try:
            return probe()
        except Exception as error:
            return self.crashed(f"... {self.use.write()} ...", self.points[0], error)


USE_PLUS_EQUALS = (
    "Likely slip: `=` in place of `+=`. A value that is used twice gets a share from each use."
)


def _term(number: float) -> str:
    return f"({number:.6g})" if number < 0 else f"{number + 0.0:.6g}"
