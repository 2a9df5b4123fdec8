"""Finding out whether an optimiser's rule and a schedule can run without Python in between."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from engine.jit.recording.snapshot import Snapshot
from engine.jit.recording.watch import watching
from engine.jit.standins import UNREADABLE, JitError, refusals_stand
from engine.jit.terms import Formula, trace
from engine.loop import Optimizer, Run
from engine.op import Real


@contextmanager
def replaced(thing: object, **attributes: object) -> Iterator[None]:
    """Give an object other attributes for a moment."""
    saved = {name: getattr(thing, name) for name in attributes}
    try:
        vars(thing).update(attributes)
        yield
    finally:
        vars(thing).update(saved)


def trace_update(optimizer: Optimizer) -> Formula | None:
    """The rule as `(rate, step, weight, gradient, *state) -> (weight, *state)`.

    None if the rule is more than that: if it reads a parameter, say, or remembers something.
    """

    def update(rate: Real, step: Real, *numbers: Real) -> Any:
        with replaced(optimizer, lr=rate, steps=step - 1):  # as they are during step()
            return optimizer.rule(rate, step)(*numbers)

    width = len(optimizer.state)
    with replaced(optimizer, state=[UNREADABLE] * width):
        before = Snapshot(optimizer, moving=optimizer.params)
        try:
            # Whatever goes wrong, the step in Python will do the right thing or say what it is.
            with suppress(Exception), watching(optimizer.params, lambda _: UNREADABLE):
                with refusals_stand():
                    first, second = trace(update, 4 + width), trace(update, 4 + width)
                pure = not (before.changed() or before.drew_random_numbers())
                return (
                    first if pure and first == second and len(first.results) == 1 + width else None
                )
        finally:
            before.restore()
    return None


class Rates:
    """Asks a schedule for the rates of many steps at once, for as long as that is safe.

    It is not if the schedule reads what a step changes, or changes what a step reads.
    """

    def __init__(self, run: Run, read_by_steps: object) -> None:
        self.run, self._read_by_steps = run, read_by_steps
        self.one_at_a_time = False

    def ahead(self, steps: int) -> Sequence[float]:
        """The rates of up to so many steps. The first must have been asked for already."""
        run, optimizer = self.run, self.run.optimizer
        if run.schedule is None or steps == 1 or self.one_at_a_time:
            return run.rates(1 if self.one_at_a_time else steps)
        hidden = [UNREADABLE] * len(optimizer.state)
        with replaced(optimizer, steps=UNREADABLE, state=hidden):
            weights = Snapshot(run.schedule).values.intersection(optimizer.params)
            before = Snapshot(self._read_by_steps, [optimizer.params], optimizer.params)
            with suppress(JitError), watching(weights, lambda _: UNREADABLE), refusals_stand():
                rates = run.rates(steps)
                if not before.changed():
                    self.one_at_a_time = len(rates) < steps
                    return rates
            if before.changed():
                before.restore()
                run.forget_rates()
        self.one_at_a_time = True
        return run.rates(1)
