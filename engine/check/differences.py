"""Finite differences that choose their own step and bound their own error.

A short step suffers from rounding, a long one from the bend of the curve. So start where the
change of f is lost in rounding, and lengthen the step for as long as rounding alone explains how
the estimates differ. Coming from below, the step never leaps over a kink, a wave or a domain's edge.
"""

from dataclasses import dataclass
from math import inf, isfinite, nan, ulp

from engine.check.curve import Curve
from engine.check.roughness import roughness

__tracebackhide__ = True

PRECISION = 1e-9  # no bound is tighter than this share of the slope
COARSE = 1e-7  # a bound wider than this share may come from noise that was underrated
VISIBLE = 16  # a change of f counts once it is this many times the noise


@dataclass(frozen=True)
class Slope:
    """The slopes to the left and the right of a point, each good to within `error`."""

    left: float
    right: float
    error: float
    step: float = nan
    trouble: str = ""  # why there is no slope, if there is none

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
        slope, rough_rungs = _climb(curve, noise, slack)
        if slope.trouble:
            jump = _largest([curve.change(side * curve.unit) for side in (-1, 1)])
            found = roughness(curve, range(curve.top), max(noise, jump / 64), 0.0)
        elif slope.admits(claim):
            found = roughness(curve, rough_rungs, noise, slope.error)
        else:
            found = roughness(curve, _doubts(curve, slope, claim), noise, slope.distance(claim))
        if not found:
            break
        noise = found
    return slope


def _doubts(curve: Curve, slope: Slope, claim: float) -> range:
    """The rungs up to the last whose quotients favour the claim, as they do above a staircase."""
    if not slope.value:  # perhaps the flat top of one wide stair
        return range(curve.top)
    last, gap = 0, slope.distance(claim)
    for rung in range(curve.rung_of(slope.step), curve.nearby + 1):
        slopes = _extrapolate(curve, [-1, 1], rung)[0]
        if any(abs(one - claim) < 0.75 * gap for one in slopes):
            last = rung + 3
    return range(last)


def _climb(curve: Curve, noise: float, slack: float) -> tuple[Slope, range]:
    """The best estimate on the ladder, and the rungs at which noise may have ended the climb."""
    sides = [side for side in (-1, 1) if isfinite(_extrapolate(curve, [side], 0)[1])]
    if not sides:
        return Slope(nan, nan, inf, trouble="f is undefined on both sides of the point"), range(0)

    def rise(rung: int) -> float:
        return _largest([curve.change(side * curve.step(rung)) for side in sides])

    if rise(0) > VISIBLE * noise and rise(2) < 5 * rise(0):  # a line would rise 16 times as far
        what = "jumps by" if rise(2) < 2 * rise(0) else "is infinitely steep: at once it moves by"
        return Slope(nan, nan, inf, trouble=f"f {what} {rise(0):.3g}"), range(0)

    first = 0  # the first rung at which f visibly moves, found in long strides and then short ones
    for stride in (4, 1):
        while first + stride <= curve.top + 1 and rise(first + stride - 1) <= VISIBLE * noise:
            first += stride
    if first > curve.top:
        step = min(abs(curve.x) or 1.0, 1.0)
        return Slope(0.0, 0.0, 2 * VISIBLE * noise / step + slack, step), range(0)
    if first and not rise(first - 1):  # a flat stretch may be a tail that was rounded away
        noise = max(noise, ulp(min(rise(first), 1.0)))

    best = Slope(nan, nan, inf, trouble="f is too large to take differences of")
    least, rough_rungs = inf, range(0)
    for rung in range(max(first - 3, 0), curve.top):
        slopes, drift = _extrapolate(curve, sides, rung)
        rounding = 3 * noise / curve.step(rung) + 4 * ulp(_largest(slopes))
        bends = drift == inf or drift > 4 * rounding
        error = 2 * rounding + (8 if bends else 2) * drift
        if error > least and not bends and rung > first + 2 and error > 2 * least:
            break
        floor = PRECISION * _largest(slopes)
        if error < least and not (bends and least < inf):
            least = error
            best = Slope(slopes[0], slopes[-1], max(error, floor) + slack, curve.step(rung))
        if bends:
            if best.error > COARSE * abs(best.value) > 0 and not _keeps_bending(curve, sides, rung):
                rough_rungs = range(max(rung - 1, 0), rung + 4)
            break
        if error <= floor:
            break
    return best, rough_rungs


def _extrapolate(curve: Curve, sides: list[int], rung: int) -> tuple[list[float], float]:
    """Each side's slope, and the most that one of them drifts on the next rung.

    A quotient's error is nearly proportional to its step, so two of them can cancel it (Richardson).
    """
    slopes, drifts = [], []
    for side in sides:
        near, middle, far = (curve.quotient(side, rung + higher) for higher in range(3))
        slopes.append(near + (near - middle) / 3)
        drifts.append(slopes[-1] - (middle + (middle - far) / 3))
    return slopes, _largest(drifts)


def _keeps_bending(curve: Curve, sides: list[int], rung: int) -> bool:
    """The drift from a bend grows with the step. That from noise shrinks."""
    return _extrapolate(curve, sides, rung + 3)[1] > 16 * _extrapolate(curve, sides, rung + 1)[1]


def _largest(numbers: list[float]) -> float:
    return max(abs(number) if number == number else inf for number in numbers)
