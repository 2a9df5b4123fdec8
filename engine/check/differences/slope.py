"""A measured slope knows its own error, so that nobody has to choose a tolerance."""

from dataclasses import dataclass
from math import inf, nan
from typing import Self

# The two sides may each be off by one error, in opposite directions. Twice that is a real kink.
KINK_ERRORS = 4


@dataclass(frozen=True)
class Slope:
    """The slopes to the left and the right of a point, each good to within `error`."""

    left: float
    right: float
    error: float
    step: float = nan
    trouble: str = ""  # why there is no slope, if there is none
    cut_short: bool = False  # whether noise or a kink may have kept the step from growing

    @classmethod
    def none(cls, why: str) -> Self:
        """The outcome where there is no slope to measure."""
        return cls(nan, nan, inf, trouble=why)

    @property
    def value(self) -> float:
        """The two-sided slope."""
        return self.left / 2 + self.right / 2

    @property
    def kink(self) -> bool:
        """Whether the two sides differ by more than their errors explain."""
        return abs(self.left - self.right) > KINK_ERRORS * self.error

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
