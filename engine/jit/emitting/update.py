"""The end of a training step: clip the gradient, and apply the optimiser's rule to each weight."""

from math import nan
from typing import NamedTuple

from engine.jit.emitting.code import FLOAT, Code, Register
from engine.jit.emitting.kernels import mask_of, spots_along
from engine.jit.emitting.maths import evaluate
from engine.jit.ir.formulas import Formula, trace
from engine.loop import clip_factor

# The settings are an array of floats: a row's weight in the mean, the number of the first step, the
# norm to clip to, the factor that clipping came to, and from there on the rule's own numbers.
ROW_SHARE, FIRST_STEP, MAX_NORM, FACTOR, RULE_NUMBERS = range(5)
_CLIP = trace(lambda norm, max_norm: [clip_factor(norm, max_norm)], 2, checked=False)
_SUMS = 4  # the squares go into this many sums, which need not wait for each other


class Update(NamedTuple):
    formula: Formula  # (rate, step, weight, gradient, *state, *numbers) -> (weight, *state)
    clips: bool

    def write(
        self, arrays: list[Register], size: int, lanes: int, now: list[Register], settings: Register
    ) -> Register:
        """`arrays` are the weights, the gradient and the state, and `now` is the rate and the step.

        Gives 0, or NaN if something is not finite.
        """
        code, formula = settings.code, self.formula
        factor = _clip(code, arrays[1], size, lanes, settings) if self.clips else None
        count = max(formula.reads, default=0) + 1 - len(now) - len(arrays)
        numbers = [settings.at(RULE_NUMBERS + place).load() for place in range(count)]
        poison = [code.constant(0.0, FLOAT, lanes)]
        # A dry run computes here, once, all that is alike for every weight. LLVM drops the rest.
        evaluate(code, formula, now + poison * len(arrays) + numbers)
        for [spot] in spots_along(code, size, 1, lanes, poison):
            cells = [array.at(spot.base + spot.offset) for array in arrays]
            mask = mask_of(code, spot, lanes)
            weight, gradient, *state = (cell.load(lanes, mask) for cell in cells)
            gradient = gradient if factor is None else gradient * factor
            results, failure = evaluate(code, formula, [*now, weight, gradient, *state, *numbers])
            for cell, result in zip([cells[0], *cells[2:]], results):
                cell.store(result.spread(lanes), mask)
            total = sum(results, gradient) * 0.0
            total = total if failure is None else failure.select(nan, total)
            poison[0] += total if mask is None else mask.select(total, 0.0)
        return poison[0].fold(Register.__add__)


def _clip(code: Code, gradient: Register, size: int, lanes: int, settings: Register) -> Register:
    squares = [code.constant(0.0, FLOAT, lanes)] * _SUMS
    for spots in spots_along(code, size, _SUMS, lanes, squares):
        for place, spot in enumerate(spots):
            part = gradient.at(spot.base + spot.offset).load(lanes, mask_of(code, spot, lanes))
            squares[place] = part.intrinsic("fmuladd", part, squares[place])
    norm = sum(squares[1:], squares[0]).fold(Register.__add__).intrinsic("sqrt")
    [factor], _ = evaluate(code, _CLIP, [norm, settings.at(MAX_NORM).load()])
    factor += norm * 0.0  # NaN if the norm has overflowed
    settings.at(FACTOR).store(factor)
    return factor
