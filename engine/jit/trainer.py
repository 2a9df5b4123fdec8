"""The steps of `nn.fit` in machine code, a few hundredths of a second at a time."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf, nan
from typing import TYPE_CHECKING, Any

import numpy as np

from engine import ops
from engine.backprop import nodes
from engine.jit.columns import Columns
from engine.jit.driver import Training, Watch
from engine.jit.record import Tape, record
from engine.jit.recording.optimizer import Rates, replaced, trace_update
from engine.jit.runner import zeros
from engine.jit.standins import UNREADABLE
from engine.jit.terms import Formula, trace
from engine.loop import PATIENCE, LossCheck, Run, blew_up, count_calm
from engine.op import Real
from engine.value import Value, next_serial

if TYPE_CHECKING:
    from engine.jit.function import Jitted

_BURST_COST = 300_000_000  # in the units of Plan.cost: Ctrl-C and the bar wait for one burst
_BURST_ROWS = 1_000_000


class Trainer:
    """Takes the steps of a `run`, which is an `nn.training.Run`."""

    def __init__(self, jitted: Jitted, run: Run) -> None:
        self.jitted, self.run, self.table = jitted, run, Columns(run.columns)
        self.rows = run.batch_size
        self.burst, self.rates = 0, Rates(run, [jitted.function, run.optimizer])
        # An optimiser that is more than arithmetic takes its steps in Python.
        if run.follows_rule and run.clip is None and (update := trace_update(run.optimizer)):
            self._compile(run.optimizer, update)

    def _compile(self, optimizer: Any, update: Formula) -> None:
        check, started = LossCheck(self.jitted.function, optimizer.params), next_serial()
        with replaced(optimizer, steps=UNREADABLE):
            tape = record(self.jitted.function, self.table, optimizer.params)
        if tape.returned is float:
            raise TypeError("the loss is a plain number: compute it from Values, without .data")
        read = [value for value in tape.inputs if isinstance(value, Value)]
        check.refuse_stale(nodes(*read), started)
        check.refuse_unreached(_reached(tape))
        # An unused parameter becomes an input too, as weight decay and momentum still move it.
        wanted = [~tape.ref(parameter) for parameter in optimizer.params]

        def verdict(loss: Real, *numbers: Real) -> Any:
            watch = Watch(*numbers)
            calm = count_calm(watch.calm, watch.previous, loss, watch.tolerance)
            return blew_up(watch.first, loss), calm

        training = Training(update, trace(verdict, 1 + len(Watch._fields)))
        self.runner = self.jitted.runner(tape, self.table, self.rows, wanted, training)
        self.places = self.runner.places(wanted)
        shuffled = self.rows if self.run.shuffled else 1
        longest = min(_BURST_COST // self.runner.cost(self.rows), _BURST_ROWS // shuffled)
        self.burst = self.longest = max(longest, 1)

    def advance(self) -> bool:
        run, optimizer, done = self.run, self.run.optimizer, len(self.run.losses)
        if not self.burst or not run.rates(1):
            return False
        rates = np.array(self.rates.ahead(min(self.burst, run.steps_ahead())), np.float64)
        if not (steps := len(rates)):
            return False
        runner = self.runner
        order = np.asarray(run.rows(steps)) if run.shuffled else np.arange(self.rows)
        runner.weights[self.places] = [parameter.data for parameter in optimizer.params]
        state = zeros(len(optimizer.state) * runner.plan.size).reshape(-1, runner.plan.size)
        for column, numbers in zip(state, optimizer.state):
            column[self.places] = numbers
        first, previous = (run.losses[0], run.losses[-1]) if done else (nan, inf)
        watch = Watch(optimizer.steps, first, previous, run.calm, run.tolerance, PATIENCE)
        watched, losses = np.array(watch, np.float64), np.empty(steps)

        taken = runner.run(order, self.rows, 1 / self.rows, losses, steps, (rates, state, watched))

        self.burst = min(2 * taken + 1, self.longest)
        if taken:
            weights = runner.weights[self.places].tolist()
            optimizer.store(weights, state[:, self.places].tolist(), optimizer.steps + taken)
            run.record(losses[:taken].tolist(), Watch(*watched.tolist()).calm)
        if taken < steps and run.calm < PATIENCE:
            return taken > 0
        for parameter, gradient in zip(optimizer.params, runner.gradient[self.places].tolist()):
            parameter.grad = gradient
        return True

    def backward(self, rows: Sequence[int]) -> float:
        loss = self.jitted.mean_of(self.table, np.array(rows, np.int64))
        loss.backward()
        return loss.data


def _reached(tape: Tape) -> list[Any]:
    """The inputs from which a gradient can flow to the result."""
    refs = set(tape.results)
    for ref, (op, *operands) in reversed(list(enumerate(tape.entries))):
        if ref in refs and (op == "take" or not isinstance(op, str) and op is not ops.DETACH):
            refs.update(operands)
    return [tape.inputs[~ref] for ref in refs if ref < 0]
