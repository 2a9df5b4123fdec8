"""The tiny graphs that each show one slip of an op.

Only `alone` compares with the true slope. The others compare the op with itself: whatever it
passes back alone, it must also add to a gradient that is there, and scale by the upstream gradient.
So one slip never shows up as another.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from math import ceil, isfinite, log10

from engine.check.differences import Slope
from engine.check.learners.engine import REPEATS, CannotBuild, agree
from engine.check.learners.sweep import Carrier
from engine.check.learners.trial import Trial, at
from engine.check.learners.uses import LETTERS, Point, Use
from engine.check.results.errors import Slip
from engine.check.rules.mistakes import describe

__tracebackhide__ = True

PLUS_EQUALS = (
    "Likely slip: `=` in place of `+=`. A value that is used twice must get a share from each use."
)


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


def alone(trial: Trial, thorough: bool) -> Evidence | None:
    """`y = op(a, b)`: each operand must get the true slope. This fills in `trial.claims`.

    `thorough` adds the points at which f used the op, and allows no error beyond the bound.
    """
    engine, use, claims = trial.engine, trial.use, {}
    for point in trial.points:
        try:
            runs = [engine.gradients(use, point) for _ in range(REPEATS // len(trial.points))]
        except Exception as error:
            return _crashed(f"`y = {use.write()}` {at(point)}", point, error)
        if not all(all(map(agree, run, runs[0])) for run in runs):
            observed = f"what `y = {use.write()}` passes back changes from run to run."
            cure = "A set has no order, so the rule mixes up the operands: keep them in a tuple."
            return Evidence("rule", point, 0, observed, cure)
        claims[point] = runs[0]
    trial.claims = dict(claims)
    for point in filter(trial.makes_node_at, use.seen if thorough else ()):
        with suppress(Exception):  # at f's own numbers, as for sqrt at 0, it may be right to raise
            claims[point] = engine.gradients(use, point)
    for point, passed_back in claims.items():
        for side, claim in enumerate(passed_back):
            slope = trial.slope(point, side, passed_back)
            near = not thorough and agree(claim, slope.value)
            if not (near or slope.trouble or slope.admits(claim)):
                return _wrong_slope(trial, point, side, passed_back, slope)
    return None


def holding(trial: Trial) -> Evidence | None:
    """`y = op(a)`, where `a` holds a gradient already: it must keep that."""
    for point, side, claim in trial.operands():
        held, got = _after_holding(trial, point, side, claim)
        if not agree(got, held + claim):
            observed = (
                f"if {trial.grad(side)} holds {held:g} before the sweep over "
                f"`y = {trial.use.write()}` {at(point)}, it ends as {got:.6g}, "
                f"not as {held:g} + {_term(claim)}."
            )
            if agree(got, claim) or not got:
                return Evidence("overwrites", point, side, observed, PLUS_EQUALS)
            cure = f"The rule must add to {trial.grad(side)}, and not depend on what that holds."
            return Evidence("rule", point, side, observed, cure)
    return None


def keeps_held(trial: Trial) -> bool:
    """Whether a gradient that an operand held ever survives. A right sweep may clear them first."""
    with suppress(Exception):
        for point, side, claim in trial.operands():
            held, got = _after_holding(trial, point, side, claim)
            if agree(got, held + claim):
                return True
    return False


def shared(trial: Trial, join: Use) -> Evidence | None:
    """`y = op(a) + op(a)`: whichever node comes second finds a gradient in `a`."""
    engine, use = trial.engine, trial.use

    def apart(*leaves: object) -> object:
        return join(use(*leaves[: use.arity]), use(*leaves[use.arity :]))

    for point, side, _ in trial.operands():
        shares = engine.gradients(apart, point * 2)[side :: use.arity]
        got = engine.gradients(lambda *leaves: apart(*leaves * 2), point)[side]
        if not agree(got, sum(shares)):
            text = join.write([f"({use.write()})" if use.is_operator else use.write()] * 2)
            observed = f"for `y = {text}` {at(point)}, {_not_the_sum(trial, side, got, shares)}"
            return Evidence("overwrites", point, side, observed, PLUS_EQUALS)
    return None


def twice(trial: Trial) -> Evidence | None:
    """`y = op(a, a)`: the operand must get both of its shares."""
    engine, use = trial.engine, trial.use
    same = next(filter(trial.makes_node_at, (x[:1] * use.arity for x in trial.claims)), None)
    if use.arity < 2 or same is None:
        return None
    try:
        shares = engine.gradients(use, same)
    except Exception:  # there may be no slope at a tie
        return None
    graph = f"`y = {use.write('a' * use.arity)}` {at(same[:1])}"
    try:
        [got] = engine.gradients(lambda a: use(*[a] * use.arity), same[:1])
    except Exception as error:
        return _crashed(graph, same, error)
    if agree(got, sum(shares)) or not isfinite(sum(shares)):
        return None
    observed = f"for {graph}, {_not_the_sum(trial, 0, got, shares)}"
    cure = "It must get a share for each place. A set or a dict of operands holds it only once."
    return Evidence("overwrites", same, 0, observed, cure)


def under(trial: Trial, carrier: Carrier) -> Evidence | None:
    """`y = op(a) * c`: the op's upstream gradient is not 1, and must scale what it passes back."""
    engine, use = trial.engine, trial.use
    for point, side, claim in trial.operands():
        got = engine.gradients(lambda *leaves: carrier(use(*leaves)), point)[side]
        # If nothing at all arrives, the sweep came to the op too early. That is not the op's fault.
        if got and not agree(got, carrier.slope * claim):
            observed = (
                f"for `h = {use.write()}; y = {carrier.write('h')}` {at(point)}, "
                f"h.{engine.gradient_name} is {carrier.slope:g}, so {trial.grad(side)} should be "
                f"{_term(claim)} * {_term(carrier.slope)}, but it is {got:.6g}."
            )
            slip: Slip = "no upstream" if agree(got, claim) else "rule"
            slope = "local slope" if slip == "no upstream" else "whole local slope, in brackets,"
            cure = (
                f"Multiply the {slope} by the result's .{engine.gradient_name}: "
                "that is the chain rule."
            )
            return Evidence(slip, point, side, observed, cure)
    return None


def over(trial: Trial, carrier: Carrier) -> Evidence | None:
    """`y = op(x * c)`: the sweep must be able to go on from the op to its operand."""
    for point, side, claim in trial.operands():
        start = (*point[:side], point[side] / carrier.slope, *point[side + 1 :])

        def graph(*leaves: object, side: int = side) -> object:
            return trial.use(*leaves[:side], carrier(leaves[side]), *leaves[side + 1 :])

        if claim and not trial.engine.gradients(graph, start)[side]:
            name = LETTERS[side]
            observed = (
                f"for `{name} = {carrier.write('x')}; y = {trial.use.write()}`, "
                f"the gradient stops at {name}, and never reaches x."
            )
            cure = (
                f"The result must list {name} among its operands, for the sweep to find it, and "
                f"the op must leave the rule of {name} itself alone."
            )
            return Evidence("rule", point, side, observed, cure, in_the_rule=False)
    return None


def safely(trial: Trial, probe: Callable[[Trial], Evidence | None]) -> Evidence | None:
    """Run a probe. An error in their sweep is evidence too."""
    try:
        return probe(trial)
    except CannotBuild:
        return None
    except Exception as error:
        return _crashed(f"a graph with `{trial.use.write()}` in it", trial.points[0], error)


def _after_holding(trial: Trial, point: Point, side: int, claim: float) -> tuple[float, float]:
    """A gradient to hold that is not lost beside `claim`, and what it ends as."""
    held = 10.0 ** ceil(log10(max(abs(claim), 10.0)))
    return held, trial.engine.gradients(trial.use, point, held={side: held})[side]


def _wrong_slope(
    trial: Trial, point: Point, side: int, claims: list[float], slope: Slope
) -> Evidence:
    """Word a wrong slope, with a guess at the mistake."""
    claim, other = claims[side], 1 - side
    elsewhere = [(x, gave) for x, gave in trial.claims.items() if x != point and gave[side]]
    if not claim and not elsewhere:
        cure = (
            f"Nothing reaches {LETTERS[side]}. The op must give its result a rule that adds the "
            f"local slope times the result's .{trial.engine.gradient_name} to {trial.grad(side)}."
        )
    elif (
        len(claims) == 2
        and slope.admits(claims[other])
        and trial.slope(point, other, claims).admits(claim)
    ):
        cure = "Likely slip: the two slopes are swapped."
    else:
        second = next(((gave[side], trial.slope(x, side, gave)) for x, gave in elsewhere), None)
        cure = f"Likely slip: {describe(claim, slope, second)}."
    observed = (
        f"for `y = {trial.use.write()}` {at(point)}, it gives "
        f"{trial.grad(side)} = {claim:.9g}, but the slope is {slope}."
    )
    return Evidence(
        "rule", point, side, observed, cure, claim / slope.value if slope.value else None
    )


def _crashed(graph: str, point: Point, error: Exception) -> Evidence:
    """Word an error that their sweep raised."""
    observed = f"the sweep over {graph} raises {error!r}."
    if "'NoneType' object is not callable" in str(error):
        cure = "Give the result the rule itself, with no () after it, which would run it at once."
        return Evidence("rule", point, 0, observed, cure, crash=error, in_the_rule=False)
    return Evidence("rule", point, 0, observed, "", crash=error)


def _not_the_sum(trial: Trial, side: int, got: float, shares: list[float]) -> str:
    return f"{trial.grad(side)} ends as {got:.6g}, not as {' + '.join(map(_term, shares))}."


def _term(number: float) -> str:
    return f"({number:.6g})" if number < 0 else f"{abs(number):.6g}"
