"""Finding out whether an optimiser's rule and a schedule can run without Python in between."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from types import GeneratorType
from typing import Any

from engine.jit.ir.formulas import Formula, trace
from engine.jit.recording.snapshot import Snapshot
from engine.jit.recording.watch import watching
from engine.jit.standins import UNREADABLE, JitError, refusals_stand
from engine.loop import Optimizer, Run
from engine.op import Real

_BEFORE_THE_STATE = 4  # arguments of an update: the rate, the step, the weight and its gradient


@contextmanager
def _replaced(thing: object, **attributes: object) -> Iterator[None]:
    """Give an object other attributes for a moment."""
    saved = {name: getattr(thing, name) for name in attributes}
    try:
        vars(thing).update(attributes)
        yield
    finally:
        vars(thing).update(saved)


@cache  # the same object each time, so that a snapshot sees no change
def _unreadable_state(width: int) -> tuple[object, ...]:
    return (UNREADABLE,) * width


def between_steps(optimizer: Optimizer, **others: object) -> AbstractContextManager[None]:
    """Hide what each step changes in an optimiser. Only the width of its state still shows."""
    state = _unreadable_state(len(optimizer.state))
    return _replaced(optimizer, steps=UNREADABLE, state=state, **others)


def trace_update(optimizer: Optimizer) -> tuple[Formula, list[float]] | None:
    """The rule as `(rate, step, weight, gradient, *state, *numbers) -> (weight, *state)`.

    The numbers, such as the momentum, are kept apart so that they can change at no cost. None
    means that the rule is more than arithmetic: it reads a parameter, say, or remembers something.
    """

    def update(rate: Real, step: Real, *numbers: Real) -> Any:
        with _replaced(optimizer, lr=rate, steps=step - 1):  # as they are during step()
            return optimizer.rule(rate, step)(*numbers)

    width = len(optimizer.state)
    with between_steps(optimizer):
        before = Snapshot(optimizer, moving=optimizer.params)
        try:
            # Whatever goes wrong, the step in Python will do the right thing, or say what is wrong.
            with suppress(Exception):
                with watching(optimizer.params), refusals_stand():
                    first, second = (trace(update, _BEFORE_THE_STATE + width) for _ in range(2))
                is_pure = first == second and not (before.changed() or before.drew_random_numbers())
                if is_pure and len(first.results) == 1 + width:
                    return _without_literals(first, _BEFORE_THE_STATE + width)
        finally:
            before.restore()
    return None


def _without_literals(formula: Formula, arity: int) -> tuple[Formula, list[float]]:
    """Make further arguments of the literals, apart from 0 and 1, which may be truth values."""
    steps, numbers = list(formula.steps), list[float]()
    for place, (name, text, *_) in enumerate(steps):
        if name == "literal" and float.fromhex(text) not in (0, 1):
            steps[place] = "argument", arity + len(numbers)
            numbers.append(float.fromhex(text))
    return Formula(tuple(steps), formula.results, formula.failure), numbers


class Rates:
    """Asks a schedule for the rates of many steps at once, for as long as that is safe.

    It is not if the schedule reads what a step changes, or changes what a step reads.
    """

    def __init__(self, run: Run, loss: object) -> None:
        self.run, self._loss, self.one_at_a_time = run, loss, False

    def ahead(self, steps: int) -> Sequence[float]:
        """The rates of up to so many steps. The first must have been asked for already."""
        run, optimizer = self.run, self.run.optimizer
        if run.schedule is None or steps == 1 or self.one_at_a_time:
            return run.rates(1 if self.one_at_a_time else steps)
        with between_steps(optimizer):
            own = Snapshot(run.schedule, moving=optimizer.params)
            read_by_steps = Snapshot([self._loss, optimizer], (), optimizer.params, own.ids)
            if GeneratorType not in own.kinds:  # whose progress could not be put back
                with suppress(JitError), refusals_stand(), watching(optimizer.params):
                    rates = run.rates(steps)
                    if not read_by_steps.changed():
                        self.one_at_a_time = len(rates) < steps
                        return rates
                own.restore()
                read_by_steps.restore()
                run.forget_rates()
        self.one_at_a_time = True
        return run.rates(1)
