"""The end of a training step: clip the gradient, and apply the optimiser's rule to each weight."""

from collections.abc import Iterable
from typing import NamedTuple

from engine.jit.emitting.code import FLOAT, Register
from engine.jit.emitting.kernels import Kernel, Result, make_template, mask_of, spots_along
from engine.jit.emitting.maths import evaluate
from engine.jit.ir.formulas import Formula, trace
from engine.jit.planning.plan import Plan
from engine.loop import clip_factor

# The settings are an array of floats: a row's weight in the mean, the number of the first step, the
# norm to clip to, and from there on the rule's own numbers.
ROW_SHARE, FIRST_STEP, MAX_NORM, RULE_NUMBERS = range(4)
_CLIP = trace(lambda norm, max_norm: [clip_factor(norm, max_norm)], 2, checked=False)
_SUMS = 4  # the squares go into this many sums, which need not wait for each other


class Update(NamedTuple):
    formula: Formula  # (rate, step, weight, gradient, *state, *numbers) -> (weight, *state)
    clips: bool


def write_update(
    update: Update,
    plan: Plan,
    memory: dict[str, Register],
    now: list[Register],
    is_last: Register,
) -> None:
    """`now` is the rate and the step. The loss is made NaN if anything is not finite."""
    code, formula, settings = is_last.code, update.formula, memory["settings"]
    columns = range(len(formula.results) - 1)
    state = {f"state{k}": memory["state"].at(k * plan.gradient_size) for k in columns}
    lanes = max(tile.width for _, tile in plan.updates)
    factor = _clip(memory["d_weights"], plan.weights, lanes, settings) if update.clips else None
    count = max(formula.reads, default=0) + 1 - len(now) - 2 - len(state)
    numbers = [settings.at(RULE_NUMBERS + place).load() for place in range(count)]
    # A dry run computes here, once, all that is alike for every weight. LLVM drops the rest.
    evaluate(code, formula, now + [code.constant(0.0, FLOAT, lanes)] * (2 + len(state)) + numbers)

    class Updating(Kernel):
        def finish(self, results: Iterable[Result]) -> None:
            results = [(to, at, x if factor is None else x * factor) for to, at, x in results]
            with code.when(is_last, rarely=True):  # only that step's gradient goes into `.grad`
                super().finish(results)
            totals = []  # of all the numbers, which is finite only if each of them is
            for access, point, gradient in results:
                cells = [access._replace(space=space) for space in ("weights", *state)]
                weight, *held = (self.fetch(cell, point) for cell in cells)
                new, failure = evaluate(code, formula, [*now, weight, gradient, *held, *numbers])
                super().finish([(cell, point, x) for cell, x in zip(cells, new)])
                if failure is not None:
                    self.fail(failure, point)
                total, mask = sum(new, gradient), self.mask(point)
                totals.append(total if mask is None else mask.select(total, 0.0))
            self.failures.append(sum(totals[1:], totals[0]) * 0.0 != 0)

    for loop, tile in plan.updates:
        template, sizes = make_template(loop)
        Updating(code, memory | state, template, tile, sizes, sizes).write()


def _clip(gradient: Register, size: int, lanes: int, settings: Register) -> Register:
    """The factor to multiply the gradient by."""
    code = gradient.code
    squares = [code.constant(0.0, FLOAT, lanes)] * _SUMS
    for spots in spots_along(code, size, _SUMS, lanes, squares):
        for place, spot in enumerate(spots):
            part = gradient.at(spot.base + spot.offset).load(lanes, mask_of(code, spot, lanes))
            squares[place] = part.intrinsic("fmuladd", part, squares[place])
    norm = sum(squares[1:], squares[0]).fold(Register.__add__).intrinsic("sqrt")
    [factor], _ = evaluate(code, _CLIP, [norm, settings.at(MAX_NORM).load()])
    return factor + norm * 0.0  # NaN if the norm has overflowed
