"""Finite differences that choose their own step and bound their own error.

Rounding error shrinks as the step grows, and truncation error grows with it. So start where the
change of f is lost in rounding, and lengthen the step for as long as rounding alone explains how
one estimate differs from the next. A search that comes from below cannot leap over a kink, a wave
or the edge of a domain, as one that starts with a long step would.

Throughout, `noise` is how far one computed value of f may be off through rounding.
"""

from dataclasses import replace
from itertools import pairwise
from math import inf, ulp

from engine.check.differences.curve import Curve, largest
from engine.check.differences.noise import hidden_noise
from engine.check.differences.slope import Slope

__tracebackhide__ = True

PRECISION = 1e-9  # no bound is tighter than this share of the slope: backprop rounds too
COARSE = 1e-6  # a bound wider than this share of the slope may come from underrated noise
PLATEAU = 1e-10  # f is meant to be flat, as a closed relu is, if it stays so over such a step
SPARSE = 0.2  # floats that lie further apart than this cannot trace a sine
VISIBLE = 16  # a change of f counts once it is this many times the noise
ATTEMPTS = 4  # each finds at least 4 times more noise than the last, and usually all of it

# From level 0 to level 2 the step grows 16 times, and so does the rise of a line. That of a square
# root at 0 grows 4 times, and that of a jump not at all. These limits lie in between.
STEEP_GROWTH, JUMP_GROWTH = 5, 2

# An estimate is 4/3 of one quotient less 1/3 of the next. Each quotient holds two noisy values, and
# the second has 4 times the step, so the estimate is off by 2 * (4/3 + 1/12), under 3, noises/step.
NOISE_GAIN = 3
DRIFT_MARGIN = 4  # two estimates that differ by this many rounding errors show a bend
SAFETY = 2  # the errors above are estimates, so the bound is twice their sum
SAFETY_IN_A_BEND = 8  # and more, when even the shortest usable step shows the bend


def measure(curve: Curve, noise: float, claim: float, slack: float = 0.0) -> Slope:
    """The curve's slope, given the `noise` that is known to be in f. `slack` widens the bound.

    `claim`, the gradient under test, only decides how hard to look for further noise.
    """
    noise = max(noise, ulp(curve.y))
    for _ in range(ATTEMPTS):
        slope = _estimate(curve, noise)
        slope = replace(slope, error=slope.error + slack)
        noise = _more_noise(curve, noise, slope, claim)
        if not noise:
            break
    return slope


def _estimate(curve: Curve, noise: float) -> Slope:
    """Find the level at which f begins to move, and lengthen the step from there."""
    if not curve.sides:
        return Slope.none("the result is undefined on both sides of the point")
    rise = curve.rise
    if rise(0) > VISIBLE * noise and rise(2) < STEEP_GROWTH * rise(0):
        if rise(2) < JUMP_GROWTH * rise(0):
            return Slope.none(f"the result jumps by {rise(0):.3g}")
        return Slope.none("the result is infinitely steep")
    first = 0
    for stride in (4, 1):  # long strides first, to save calls of f
        while (
            first + stride <= curve.last_level + 1 and rise(first + stride - 1) <= VISIBLE * noise
        ):
            first += stride
    if first > curve.last_level:  # f never moves
        step = min(abs(curve.x) or 1.0, 1.0)
        return Slope(0.0, 0.0, SAFETY * VISIBLE * noise / step, step)
    if first and not rise(first - 1):  # a flat stretch may be a tail that was rounded away
        noise = max(noise, ulp(min(rise(first + 1), 1.0)))
    return _best_step(curve, noise, first)


def _best_step(curve: Curve, noise: float, first: int) -> Slope:
    """The estimate with the least error, among the levels below the one where the curve bends."""
    best = Slope.none("the result is too large to take differences of")
    # An estimate spans three levels, so the first one ends just before f begins to move.
    for level in range(max(first - 3, 0), curve.last_level):
        slopes, drift = _richardson(curve, level)
        rounding = NOISE_GAIN * (noise + ulp(curve.rise(level))) / curve.step(level)
        bends = not drift <= DRIFT_MARGIN * rounding < inf
        if bends and not best.trouble:
            return replace(best, cut_short=not _bends_smoothly(curve, level))
        if bends and curve.shortest > SPARSE:
            return Slope.none("the result turns faster than floats this large can follow")
        floor = PRECISION * largest(slopes)
        error = max(SAFETY * rounding + (SAFETY_IN_A_BEND if bends else SAFETY) * drift, floor)
        if error < best.error:
            best = Slope(slopes[0], slopes[-1], error, curve.step(level), cut_short=bends)
        past_the_best = error > SAFETY * best.error and level > first + 2
        if bends or error == floor or past_the_best:
            break
    return best


def _richardson(curve: Curve, level: int) -> tuple[list[float], float]:
    """Each side's slope, and the most that one of them drifts if it is taken a level higher.

    A one-sided quotient's error is nearly proportional to its step. At 4 times the step it is 4
    times as large, so the two quotients differ by 3 errors, and a third of that can be taken off.
    This is Richardson extrapolation.
    """
    slopes, drifts = [], []
    for side in curve.sides:
        near, middle, far = (curve.quotient(side, level + higher) for higher in range(3))
        slopes.append(near + (near - middle) / 3)
        drifts.append(slopes[-1] - (middle + (middle - far) / 3))
    return slopes, largest(drifts)


def _bends_smoothly(curve: Curve, level: int) -> bool:
    """A smooth bend's drift grows faster than the step. That of noise or a kink shrinks."""
    drifts = [_richardson(curve, level + higher)[1] for higher in range(4)]
    return all(4 * lower < upper for lower, upper in pairwise(drifts))


JUMP_SPREAD = 64  # a jump is rounding if others nearby are at least 1/64 as high
CLOSER = 0.75  # a longer step favours the claim if it closes a quarter of the gap to it


def _more_noise(curve: Curve, noise: float, slope: Slope, claim: float) -> float:
    """Noise above the known level, or 0. It is sought only where it could change the verdict."""
    if slope.trouble:  # what looks like a jump may be one of the many that rounding makes
        jump = curve.rise(0) if curve.sides else inf
        levels = range(1, curve.last_local_level)
        return hidden_noise(curve, levels, max(noise, jump / JUMP_SPREAD), 0.0)
    reached = max(curve.level_of(slope.step), 0)
    if slope.admits(claim):  # noise may have ended the search early, with a bound that passes all
        plateau = slope.value == claim == 0 and slope.step > PLATEAU
        if plateau or not slope.cut_short or slope.error <= COARSE * abs(slope.value):
            return 0.0
        levels = range(reached, max(reached + 4, 8))  # the four next, and not only the shortest
        return hidden_noise(curve, levels, noise, min(slope.error, 10 * COARSE * abs(claim)))
    # The steps may all have stayed between two jumps. Then longer ones favour the claim.
    gap, end = slope.distance(claim), 0
    for level in range(reached, curve.last_local_level + 1):
        slopes = _richardson(curve, level)[0]
        if not slope.value or any(abs(one - claim) < CLOSER * gap for one in slopes):
            end = level + 3  # the levels that this estimate spans
    return hidden_noise(curve, range(end), noise, gap)
