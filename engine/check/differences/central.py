"""The plain central difference. Everything else in this folder refines it.

With a step of 1e-6 it is right to about ten digits for most functions at most points, and that is
how gradients are usually checked. It raises false alarms, or passes wrong gradients, in four cases:

1. No one step suits every function. A long step is spoilt by the bend of the curve (truncation
   error), and a short one by rounding: 1e-6 is too long for `sin(1e6 * x)` and too short for
   `x + 1e12`. So adaptive.py tries steps of every length.
2. No one tolerance does either: 1e-5 passes any gradient of a function that is as small as 1e-9.
   So each slope comes with a bound on its own error, in slope.py.
3. At a kink, as of relu at 0, it gives the mean of two slopes, and at the edge of a domain one of
   its two points is undefined. So curve.py takes each side on its own.
4. A function can round far more than its result shows, as `log(1 + exp(x))` does at -30.
   So noise.py measures that rounding.
"""

from collections.abc import Callable

__tracebackhide__ = True  # pytest leaves the frames of such a module out of a failure


def central_difference(f: Callable[[float], float], x: float, step: float = 1e-6) -> float:
    """The slope of the line through two points of `f`, one to either side of `x`."""
    return (f(x + step) - f(x - step)) / (2 * step)
