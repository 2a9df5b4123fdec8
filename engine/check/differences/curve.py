"""A function of one number, sampled to either side of a point at steps of growing length."""

from collections.abc import Callable, Iterable
from functools import cached_property
from math import inf, isfinite, log2, nan, ulp

from engine.op import UNDEFINED

__tracebackhide__ = True

# What a function may raise when a step takes it outside its domain.
OUTSIDE_DOMAIN = (*UNDEFINED, AssertionError, IndexError, TypeError)

LEFT, RIGHT = -1, 1
SHORTEST_AT_ZERO = 2.0**-100  # floats go on down to 1e-324, but no real function needs such a step
MAX_LEVEL = 1000  # 2.0**level must not overflow
LEVELS_BEYOND = 5  # the longest step is 4**5, about 1,000, times the larger of x and f(x)


class Curve:
    """`function` near `x`, where it gives `y`.

    Steps are numbered by level. Level 0 is the gap from `x` to the next float (its ulp, or unit in
    the last place), and each level is 4 times the last. Powers of 2 add no rounding of their own.
    """

    def __init__(self, function: Callable[[float], float], x: float, y: float) -> None:
        self.function, self.x, self.y = function, x, y
        self.shortest = ulp(x) if x else SHORTEST_AT_ZERO
        # At this level the step is about as large as x, so a longer one is no longer local.
        self.last_local_level = self.level_of(max(abs(x), 1.0)) + 1
        # A large result, as of x + 1e15, needs a long step before it moves at all.
        self.last_level = self.level_of(max(abs(x), 1.0, abs(y))) + LEVELS_BEYOND
        self._changes = {0.0: 0.0}

    def step(self, level: int) -> float:
        """The length of the step at a level."""
        return self.shortest * 2.0**level * 2.0**level  # 4.0**level alone could overflow

    def level_of(self, step: float) -> int:
        """The highest level whose step is no longer than this."""
        return min(int((log2(step) - log2(self.shortest)) / 2), MAX_LEVEL)

    def change(self, offset: float) -> float:
        """f(x + offset) - f(x), or NaN where f is undefined or infinite. Each is computed once."""
        if offset not in self._changes:
            try:
                change = self.function(self.x + offset) - self.y
            except OUTSIDE_DOMAIN:
                change = nan
            self._changes[offset] = change if isfinite(change) else nan
        return self._changes[offset]

    def quotient(self, side: int, level: int) -> float:
        """The one-sided difference quotient, rise over run, to the LEFT or to the RIGHT."""
        offset = side * self.step(level)
        run = (self.x + offset) - self.x  # the step as it was really taken, after rounding
        return self.change(offset) / run if run else nan

    @cached_property
    def sides(self) -> list[int]:
        """The sides on which f is defined at the three shortest steps, which one estimate needs."""
        return [
            side
            for side in (LEFT, RIGHT)
            if all(isfinite(self.quotient(side, level)) for level in range(3))
        ]

    def rise(self, level: int) -> float:
        """The most that f changes over the step at a level."""
        return largest(self.change(side * self.step(level)) for side in self.sides)


def largest(numbers: Iterable[float]) -> float:
    """The largest size among the numbers, where NaN counts as infinite."""
    return max(abs(number) if number == number else inf for number in numbers)
