"""Compares the claimed gradients with finite differences of the whole function.

One input takes some 50 calls of f, which is too many for a large model. But if all inputs move at
once along a direction, the slope must be the dot product of that direction with the gradient. A
wrong gradient is almost sure to spoil this directional derivative if the direction is random.
"""

import random
from collections.abc import Callable
from math import ceil, fsum, isfinite
from statistics import median

from engine.check.differences import Curve, central_difference, largest, measure
from engine.check.results.report import Row
from engine.check.totals.problem import Problem
from engine.check.totals.rounding import rounding_of

__tracebackhide__ = True

FEW = 50  # up to this many inputs are checked one by one
BANDS = 3  # more are sorted by gradient into bands, so that large ones cannot drown small ones
KINK_SPLITS = 16  # how often a direction is split only because it crosses a kink
SHORT_STEP = 2.0**-40  # for a direction that has no slope: long enough to show a jump, and no more

Direction = dict[int, float]  # how far each input, by index, moves in one unit of the step
Moves = dict[int, float]  # where each input, by index, moves to


class Comparison:
    """The rows for one problem."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.claim = problem, problem.claim()

    def rows(self, rng: random.Random) -> list[Row]:
        """One row for each input, or for many inputs, rows for directions up to a first failure."""
        count = len(self.problem.inputs)
        if count <= FEW:
            return [self.single(index) for index in range(count)]
        rows, waiting, splits = [], self._directions(rng), KINK_SPLITS
        while waiting:
            direction = waiting.pop()
            row = self._along(direction) if len(direction) > 1 else self.single(*direction)
            if len(direction) == 1 or row.passed and not (row.slope.kink and splits):
                rows.append(row)
            elif not row.passed and not (suspect := self._bisect(direction, row)).passed:
                rows.append(suspect)
            else:  # the gap between a kink's slopes could hide a fault, or several kinks mimic one
                splits -= row.passed
                waiting += _halves(direction)
                continue
            if not rows[-1].passed:
                break
        return rows

    def single(self, index: int) -> Row:
        """Compare the gradient of one input."""
        x, gradient = self.problem.point[index], self.claim.gradients[index]
        start, shift = (x, 0.0) if isfinite(x) else (0.0, x)  # a masked logit stays at -inf
        # The input itself moves by exact steps, so it adds no rounding.
        noise = self.claim.noise - rounding_of([(x, gradient)])
        name, slack = self.problem.names[index], self.claim.slack[index]
        return self._row(name, lambda u: {index: u + shift}, start, gradient, noise, slack, index)

    def _along(self, direction: Direction) -> Row:
        """Compare the directional derivative."""
        slack = fsum(abs(component) * self.claim.slack[i] for i, component in direction.items())
        return self._row(
            f"{len(direction):,} inputs at once",
            lambda u: self._moves(direction, u - 1),
            1.0,  # around 1, the shortest step moves each input by about its last bit
            self._claimed_along(direction),
            self.claim.noise,
            slack,
        )

    def _row(
        self,
        name: str,
        moves: Callable[[float], Moves],
        start: float,
        gradient: float,
        noise: float,
        slack: float,
        index: int | None = None,
    ) -> Row:
        problem = self.problem

        def revisit(u: float) -> float:  # for a plot, by when the inputs may have moved on
            return problem.evaluate(dict(enumerate(problem.point)) | moves(u))

        curve = Curve(lambda u: problem.evaluate(moves(u)), start, problem.y)
        slope = measure(curve, noise, gradient, slack)
        return Row(name, gradient, slope, index, Curve(revisit, start, problem.y))

    def _directions(self, rng: random.Random) -> list[Direction]:
        """A random direction for each band. An input moves in proportion to its size."""
        sizes = {i: abs(x) for i, x in enumerate(self.problem.point) if isfinite(x)}
        usual = median([size for size in sizes.values() if size] or [1.0])
        components = {index: max(size, usual) * away_from_0(rng) for index, size in sizes.items()}
        gradients = self.claim.gradients
        ranked = sorted(components, key=lambda index: abs(components[index] * gradients[index]))
        width = ceil(len(ranked) / BANDS)
        bands = [ranked[start : start + width] for start in range(0, len(ranked), width)]
        masked = [i for i, gradient in enumerate(gradients) if gradient and i not in components]
        return [{i: components[i] for i in band} for band in bands] + [{i: 1.0} for i in masked]

    def _bisect(self, direction: Direction, row: Row) -> Row:
        """Follow the worse half down to one input, with one plain difference for each half."""
        step = row.slope.step if isfinite(row.slope.step) else SHORT_STEP

        def mismatch(half: Direction) -> float:
            curve = Curve(lambda u: self.problem.evaluate(self._moves(half, u)), 0.0, 0.0)
            return largest(
                [central_difference(curve.change, 0.0, step) - self._claimed_along(half)]
            )

        while len(direction) > 1:
            direction = max(_halves(direction), key=mismatch)
        return self.single(*direction)

    def _moves(self, direction: Direction, step: float) -> Moves:
        point = self.problem.point
        return {index: point[index] + step * component for index, component in direction.items()}

    def _claimed_along(self, direction: Direction) -> float:
        return sum(component * self.claim.gradients[i] for i, component in direction.items())


def away_from_0(rng: random.Random) -> float:
    """A random weight of either sign. One near 0 would hide the gradient that it multiplies."""
    return rng.uniform(0.5, 1) * rng.choice((-1, 1))


def _halves(direction: Direction) -> list[Direction]:
    components = list(direction.items())
    middle = len(components) // 2
    return [dict(components[:middle]), dict(components[middle:])]
