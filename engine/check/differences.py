"""Finite differences that choose their own step and bound their own error.

A short step suffers from rounding, a long one from the bend of the curve. So start where the
change of f is lost in rounding, and lengthen the step for as long as rounding alone explains how
the estimates differ. Coming from below, it leaps over no kink, wave or edge of a domain.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from math import inf, nan, ulp

from engine.check.curve import Curve, largest
from engine.check.roughness import roughness

__tracebackhide__ = True

PRECISION = 1e-9  # no bound is tighter than this share of the slope
COARSE = 1e-6  # a bound wider than this share may come from noise that was underrated
PLATEAU = 1e-10  # f is meant to be flat if it stays so over a step this long
SPARSE = 0.2  # floats further apart than this cannot trace a sine
VISIBLE = 16  # a change of f counts once it is this many times the noise


@dataclass(frozen=True)
class Slope:
    """The slopes to the left and the right of a point, each good to within `error`."""

    left: float
    right: float
    error: float
    step: float = nan
    trouble: str = ""  # why there is no slope, if there is none
    rough: bool = False  # whether noise or a kink may have kept the step short

    @property
    def value(self) -> float:
        """The two-sided slope."""
        return self.left / 2 + self.right / 2

    @property
    def kink(self) -> bool:
        """Whether the two sides differ by more than their errors explain."""
        return abs(self.left - self.right) > 4 * self.error

    @property
    def bound(self) -> float:
        """How far a right gradient may lie from `value`, or at a kink from the nearer side."""
        return self.error if self.kink else self.error + abs(self.left - self.right) / 2

    def distance(self, gradient: float) -> float:
        """How far the gradient lies from `value`, or at a kink outside the two slopes."""
        reach = abs(self.left - self.right) / 2 if self.kink else 0.0
        return max(abs(gradient - self.value) - reach, 0.0)

    def admits(self, gradient: float) -> bool:
        """Whether the gradient agrees with this slope. NaN never does."""
        return self.distance(gradient) <= self.bound

    def __str__(self) -> str:
        if self.trouble:
            return "none"
        return f"{self.left:.6g} left, {self.right:.6g} right" if self.kink else f"{self.value:.9g}"


def measure(curve: Curve, noise: float, claim: float, slack: float = 0.0) -> Slope:
    """The curve's slope, given the rounding `noise` known to be in f, and `slack` for the bound.

    `claim`, the gradient under test, only decides how hard to look for further noise.
    """
    noise = max(noise, ulp(curve.height))
    for _ in range(4):
        slope = _estimate(curve, noise)
        slope = replace(slope, error=slope.error + slack)
        noise = _hidden_noise(curve, noise, slope, claim)
        if not noise:
            break
    return slope


def _estimate(curve: Curve, noise: float) -> Slope:
    """Find the rung at which f begins to move, and climb from there."""
    if not curve.sides:
        return Slope(nan, nan, inf, trouble="the result is undefined on both sides of the point")
    rise = curve.rise
    if rise(0) > VISIBLE * noise and rise(2) < 5 * rise(0):  # a line would rise 16 times as far
        what = f"jumps by {rise(0):.3g}" if rise(2) < 2 * rise(0) else "is infinitely steep"
        return Slope(nan, nan, inf, trouble=f"the result {what}")
    first = 0
    for stride in (4, 1):
        while first + stride <= curve.top + 1 and rise(first + stride - 1) <= VISIBLE * noise:
            first += stride
    if first > curve.top:
        step = min(abs(curve.x) or 1.0, 1.0)
        return Slope(0.0, 0.0, 2 * VISIBLE * noise / step, step)
    if first and not rise(first - 1):  # a flat stretch may be a tail that was rounded away
        noise = max(noise, ulp(min(rise(first + 1), 1.0)))
    return _climb(curve, noise, first)


def _climb(curve: Curve, noise: float, first: int) -> Slope:
    """The estimate with the least error, among the rungs below the one where the curve bends."""
    best = Slope(nan, nan, inf, trouble="the result is too large to take differences of")
    for rung in range(max(first - 3, 0), curve.top):
        slopes, drift = _extrapolate(curve, rung)
        rounding = 3 * (noise + ulp(curve.rise(rung))) / curve.step(rung)
        bends = not drift <= 4 * rounding < inf
        if bends and not best.trouble:
            return replace(best, rough=not _keeps_bending(curve, rung))
        if bends and curve.unit > SPARSE:
            return replace(
                best, trouble="the result turns faster than floats this large can follow"
            )
        floor = PRECISION * largest(slopes)
        error = max(2 * rounding + (8 if bends else 2) * drift, floor)
        if error < best.error:
            best = Slope(slopes[0], slopes[-1], error, curve.step(rung), rough=bends)
        if bends or error == floor or error > 2 * best.error and rung > first + 2:
            break
    return best


def _extrapolate(curve: Curve, rung: int) -> tuple[list[float], float]:
    """Each side's slope, and the most that one of them drifts on the next rung.

    A quotient's error is nearly proportional to its step, so two can cancel it (Richardson).
    """
    slopes, drifts = [], []
    for side in curve.sides:
        near, middle, far = (curve.quotient(side, rung + higher) for higher in range(3))
        slopes.append(near + (near - middle) / 3)
        drifts.append(slopes[-1] - (middle + (middle - far) / 3))
    return slopes, largest(drifts)


def _keeps_bending(curve: Curve, rung: int) -> bool:
    """The drift from a smooth bend grows with the step. That from noise or a kink shrinks."""
    drifts = [_extrapolate(curve, rung + higher)[1] for higher in range(4)]
    return all(4 * lower < upper for lower, upper in pairwise(drifts))


def _hidden_noise(curve: Curve, noise: float, slope: Slope, claim: float) -> float:
    """Noise above the known level, looked for only where it could change the verdict; else 0."""
    if slope.trouble:  # a jump may be one stair of many: look for others
        jump = curve.rise(0) if curve.sides else inf
        return roughness(curve, range(1, curve.nearby), max(noise, jump / 64), 0.0)
    reached = max(curve.rung_of(slope.step), 0)
    if slope.admits(claim):  # noise may have ended the climb early, with a bound that passes all
        plateau = slope.value == claim == 0 and slope.step > PLATEAU
        if plateau or not slope.rough or slope.error <= COARSE * abs(slope.value):
            return 0.0
        gap = min(slope.error, 10 * COARSE * abs(claim))
        return roughness(curve, range(reached, max(reached + 4, 8)), noise, gap)
    # The steps may all have stayed on one stair. Then longer ones favour the claim.
    gap, last = slope.distance(claim), -3
    for rung in range(reached, curve.nearby + 1):
        slopes = _extrapolate(curve, rung)[0]
        if not slope.value or any(abs(one - claim) < 0.75 * gap for one in slopes):
            last = rung
    return roughness(curve, range(last + 3), noise, gap)
