"""Finds rounding that is hidden inside an op, such as that of `log(1 + exp(x))` at -30.

From afar, noise looks like a kink or a fast wave. But under a magnifying glass those flatten out,
while rounding is a staircase whose stairs keep their height.
"""

from math import isfinite

from engine.check.curve import Curve

__tracebackhide__ = True

REAL_JUMP = 1e-3  # a stair this high, as a share of f's rise nearby, is meant to be there
ORDINARY = 1e-12  # one this low, as a share of the rise up to it, says nothing about f at x


def roughness(curve: Curve, rungs: range, known: float, gap: float) -> float:
    """The highest stair on these rungs that exceeds the `known` noise, or 0 if there is none.

    Stairs too low to put the slope off by `gap` are passed over.
    """
    if not rungs or not isfinite(gap):
        return 0.0
    rises = [
        curve.change(side * curve.step(curve.nearby - i)) for side in (-1, 1) for i in range(3)
    ]
    ceiling = REAL_JUMP * max(map(abs, filter(isfinite, rises)), default=0.0)
    highest = 0.0
    for rung in rungs:
        step = curve.step(rung)
        least = max(4 * known, 2 * highest, gap * step / 64)
        if rung > curve.nearby or least > ceiling:
            break
        for side in (-1, 1):
            stair = _stair(curve, 3 * side * step, 2 * step, least)
            if stair < ceiling:
                highest = max(highest, stair)
    return highest


def _stair(curve: Curve, middle: float, half: float, least: float) -> float:
    """Zoom in on the least straight part of a stretch: the bend that is left, if over `least`."""

    def bend(middle: float, half: float) -> float:
        before, at, after = (curve.change(middle + side * half) for side in (-1, 0, 1))
        size = abs((after - at) - (at - before))
        return size if size > max(least, ORDINARY * abs(at)) else 0.0

    for _ in range(45):  # by then a kink has sunk into the rounding, and floats still have room
        half /= 2
        middle = max((middle, middle - half, middle + half), key=lambda place: bend(place, half))
        if half <= curve.unit or not bend(middle, half):
            break
    left = bend(middle, half)
    return left if left and 3 * left > bend(middle, 2 * half) else 0.0  # or it is still flattening
