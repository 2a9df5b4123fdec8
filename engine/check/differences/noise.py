"""Finds rounding that is hidden inside a function, such as that of `log(1 + exp(x))` at -30.

There `1 + exp(x)` keeps only three digits of `exp(x)`, so the result moves in small jumps, which
are far larger than its own last digit. From afar such noise looks like a kink or a fast wave. But
as one zooms in, a kink or a wave flattens out, while a jump keeps its height.
"""

from math import isfinite

from engine.check.differences.curve import LEFT, RIGHT, Curve

__tracebackhide__ = True

REAL_JUMP = 1e-3  # a jump this high, as a share of f's rise nearby, is meant, as those of floor are
ORDINARY = 1e-12  # one this low, as a share of the rise up to it, says nothing about f at x
NEWS = 4  # a jump counts if it is this many times the noise that is already known
GAP_MARGIN = 64  # and if its height over the step is at least 1/64 of the gap to be explained
ZOOMS = 45  # after so many halvings a kink has sunk into the rounding, and floats still have room


def hidden_noise(curve: Curve, levels: range, known: float, gap: float) -> float:
    """The highest jump at these levels that exceeds the `known` noise, or 0 if there is none.

    Jumps that are too low to put the slope off by `gap` are passed over.
    """
    if not levels or not isfinite(gap):
        return 0.0
    rises = [
        curve.change(side * curve.step(curve.last_local_level - lower))
        for side in (LEFT, RIGHT)
        for lower in range(3)
    ]
    ceiling = REAL_JUMP * max(map(abs, filter(isfinite, rises)), default=0.0)
    highest = 0.0
    for level in levels:
        step = curve.step(level)
        least = max(NEWS * known, 2 * highest, gap * step / GAP_MARGIN)
        if level > curve.last_local_level or least > ceiling:
            break
        for side in (LEFT, RIGHT):
            # From 1 to 5 steps out: clear of x itself, and overlapping the next level's stretch.
            jump = _jump(curve, middle=3 * side * step, half=2 * step, least=least)
            if jump < ceiling:
                highest = max(highest, jump)
    return highest


def _jump(curve: Curve, middle: float, half: float, least: float) -> float:
    """Zoom in on the least straight part of a stretch. Give the bend that is left, or 0."""

    def bend(middle: float, half: float) -> float:
        """The size of the second difference, which is 0 on a line."""
        before, at, after = (curve.change(middle + side * half) for side in (LEFT, 0, RIGHT))
        size = abs((after - at) - (at - before))
        return size if size > max(least, ORDINARY * abs(at)) else 0.0

    for _ in range(ZOOMS):
        half /= 2
        middle = max((middle, middle - half, middle + half), key=lambda place: bend(place, half))
        if half <= curve.shortest or not bend(middle, half):
            break
    remaining = bend(middle, half)
    # Over half the stretch, a smooth bend is a quarter as large. A jump stays above a third.
    return remaining if remaining and 3 * remaining > bend(middle, 2 * half) else 0.0
