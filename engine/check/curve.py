"""A function of one number, sampled on a ladder of steps to either side of a point."""

from collections.abc import Callable, Iterable
from functools import cached_property
from math import inf, isfinite, log2, nan, ulp

from engine.op import UNDEFINED

__tracebackhide__ = True  # pytest leaves this module's frames out of a failure

# What a function may raise when a step takes it outside its domain.
OUTSIDE = (*UNDEFINED, AssertionError, IndexError, TypeError)


class Curve:
    """`function` near `x`. Rung 0 is the smallest step, and each rung is 4 times the last."""

    def __init__(self, function: Callable[[float], float], x: float, height: float) -> None:
        self.function, self.x, self.height = function, x, height
        self.unit = ulp(x) if x else 2.0**-100
        self.nearby = self.rung_of(max(abs(x), 1.0)) + 1  # about as far as x is large
        # A large result, as of x + 1e15, needs a large step before it moves at all.
        self.top = self.rung_of(max(abs(x), 1.0, abs(height))) + 5
        self._changes = {0.0: 0.0}

    def step(self, rung: int) -> float:
        """The length of a rung's step."""
        return self.unit * 2.0**rung * 2.0**rung  # 4.0**rung alone could overflow

    def rung_of(self, step: float) -> int:
        """The highest rung whose step is no longer than this."""
        return min(int((log2(step) - log2(self.unit)) / 2), 1000)

    def change(self, offset: float) -> float:
        """f(x + offset) - f(x), or NaN where f is undefined or infinite."""
        if offset not in self._changes:
            try:
                change = self.function(self.x + offset) - self.height
            except OUTSIDE:
                change = nan
            self._changes[offset] = change if isfinite(change) else nan
        return self._changes[offset]

    def quotient(self, side: int, rung: int) -> float:
        """Rise over run, to the left (side -1) or to the right (side 1)."""
        offset = side * self.step(rung)
        run = (self.x + offset) - self.x  # the step as it was really taken, after rounding
        return self.change(offset) / run if run else nan

    @cached_property
    def sides(self) -> list[int]:
        """The sides on which f is defined: one only, at the edge of its domain."""
        return [s for s in (-1, 1) if all(isfinite(self.quotient(s, rung)) for rung in range(3))]

    def rise(self, rung: int) -> float:
        """The most that f changes over a rung's step."""
        return largest(self.change(side * self.step(rung)) for side in self.sides)


def largest(numbers: Iterable[float]) -> float:
    """The largest size among the numbers, where NaN counts as infinite."""
    return max(abs(number) if number == number else inf for number in numbers)
