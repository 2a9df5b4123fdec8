"""Compares backprop's gradients with finite differences of the whole function."""

import random
from collections.abc import Callable
from math import fsum, isfinite
from statistics import median

from engine.check import graphs
from engine.check.curve import Curve, largest
from engine.check.differences import measure
from engine.check.problem import Problem, restoring
from engine.check.report import Row

__tracebackhide__ = True

FEW = 50  # up to this many inputs are checked one by one
BANDS = 3  # more are sorted by gradient into bands, so that large ones cannot drown small ones
KINK_SPLITS = 16  # how often a direction is split only because it crosses a kink

Direction = dict[int, float]  # how far each input, by index, moves in one unit of the step


class Totals:
    """The comparisons for one problem."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.claimed = problem, problem.backprop()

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
            elif not row.passed and not (suspect := self._suspect(direction, row)).passed:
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
        x, gradient = self.problem.point[index], self.claimed.gradients[index]
        start, shift = (x, 0.0) if isfinite(x) else (0.0, x)  # a masked logit stays at -inf
        # The input itself moves by exact steps, so it adds no rounding.
        noise = self.claimed.noise - graphs.rounding([(x, gradient)])
        name, slack = self.problem.names[index], self.claimed.slack[index]
        return self._row(name, lambda u: {index: u + shift}, start, gradient, noise, slack, index)

    def _along(self, direction: Direction) -> Row:
        slack = fsum(abs(pace) * self.claimed.slack[i] for i, pace in direction.items())
        return self._row(
            f"{len(direction):,} inputs at once",
            lambda u: self._moves(direction, u - 1),
            1.0,  # around 1, the smallest step moves each input by about its last bit
            self._claim(direction),
            self.claimed.noise,
            slack,
        )

    def _row(
        self,
        name: str,
        moves: Callable[[float], dict[int, float]],
        start: float,
        gradient: float,
        noise: float,
        slack: float,
        index: int | None = None,
    ) -> Row:
        problem = self.problem

        def revisit(u: float) -> float:  # for a plot, by when the inputs may have moved on
            with restoring(problem.inputs):
                return problem.evaluate(dict(enumerate(problem.point)) | moves(u))

        curve = Curve(lambda u: problem.evaluate(moves(u)), start, problem.height)
        slope = measure(curve, noise, gradient, slack)
        return Row(name, gradient, slope, index, Curve(revisit, start, problem.height))

    def _directions(self, rng: random.Random) -> list[Direction]:
        sizes = {i: abs(x) for i, x in enumerate(self.problem.point) if isfinite(x)}
        usual = median([size for size in sizes.values() if size] or [1.0])
        paces = {
            index: max(size, usual) * rng.uniform(0.5, 1) * rng.choice((-1, 1))
            for index, size in sizes.items()
        }
        gradients = self.claimed.gradients
        ranked = sorted(paces, key=lambda index: abs(paces[index] * gradients[index]))
        width = -(-len(ranked) // BANDS)
        bands = [ranked[start : start + width] for start in range(0, len(ranked), width)]
        masked = [i for i, gradient in enumerate(gradients) if gradient and i not in paces]
        return [{i: paces[i] for i in band} for band in bands] + [{i: 1.0} for i in masked]

    def _suspect(self, direction: Direction, row: Row) -> Row:
        """Follow the worse half down to one input, with one quick difference for each half."""
        step = row.slope.step if isfinite(row.slope.step) else 2.0**-40

        def mismatch(half: Direction) -> float:
            curve = Curve(lambda u: self.problem.evaluate(self._moves(half, u)), 0.0, 0.0)
            quotient = (curve.change(step) - curve.change(-step)) / (2 * step)
            return largest([quotient - self._claim(half)])

        while len(direction) > 1:
            direction = max(_halves(direction), key=mismatch)
        return self.single(*direction)

    def _moves(self, direction: Direction, step: float) -> dict[int, float]:
        point = self.problem.point
        return {index: point[index] + step * pace for index, pace in direction.items()}

    def _claim(self, direction: Direction) -> float:
        return sum(pace * self.claimed.gradients[index] for index, pace in direction.items())


def _halves(direction: Direction) -> list[Direction]:
    paces = list(direction.items())
    return [dict(paces[: len(paces) // 2]), dict(paces[len(paces) // 2 :])]
