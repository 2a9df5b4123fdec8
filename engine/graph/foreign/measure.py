"""Ops that are not in our table. Their slopes are measured through the engine's own method."""

import random
from collections.abc import Callable, Sequence
from math import nan
from numbers import Real
from typing import Any

from engine.graph.foreign.layout import Layout
from engine.op import Op
from engine.support import notation

# A central difference is most accurate with a step near the cube root of the rounding error.
STEP = 6e-6
SMALLEST_SCALE = 0.1  # the step shrinks with the operand, but not below this size of operand


class ForeignOp(Op):
    """An op of another engine. Its value and its rule work on plain floats only."""

    def __init__(self, name: str, count: int, value: Callable[..., float] | None = None) -> None:
        is_symbol = count == 2 and not name[:1].isalpha()
        written = notation.infix if is_symbol else notation.call
        super().__init__(name, value or self._no_value, self._measure, written=written)
        self.is_measured = value is not None

    def _no_value(self, *numbers: float) -> float:
        raise ValueError(f"the method behind {self.name!r} is not known")

    def _measure(self, out: float, *numbers: float) -> list[float]:
        if any(type(number) is not float for number in numbers):
            raise TypeError(f"the slope of {self.name!r} is measured, so it has no formula")
        return [self._slope(numbers, index) for index in range(len(numbers))]

    def _slope(self, numbers: Sequence[float], index: int) -> float:
        before, x, after = numbers[:index], numbers[index], numbers[index + 1 :]
        step = STEP * max(abs(x), SMALLEST_SCALE)
        try:
            rise = self.value(*before, x + step, *after) - self.value(*before, x - step, *after)
        except ValueError:
            return nan
        return float(rise / (2 * step))


def on_floats(
    function: Callable[..., Any],
    arguments: Sequence[Any],
    make_leaf: Callable[[float], Any],
    layout: Layout,
) -> Callable[..., float]:
    """The engine's method as a function of numbers. It runs on new Values, never on the user's."""
    kinds: list[Any] = [type(x) if isinstance(x, Real) else make_leaf for x in arguments]

    def value(*numbers: float) -> float:
        state = random.getstate()  # an op such as dropout must not use up the user's random numbers
        try:
            return layout.data(function(*[kind(x) for kind, x in zip(kinds, numbers)]))
        except Exception as error:  # whatever goes wrong in there, the op has no value here
            raise ValueError(error) from error
        finally:
            random.setstate(state)

    return value
