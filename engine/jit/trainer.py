"""The steps of `nn.fit` in machine code, in bursts of a few hundredths of a second.

The machine code does not decide when to stop. Python looks at a burst's losses afterwards, and if
the run should have ended part way, takes that part again from the same start.
"""

from collections.abc import Callable, Sequence
from math import ceil, inf
from typing import Any

import numpy as np

from engine.backprop import nodes, store
from engine.jit.emitting.update import Update
from engine.jit.recorded import Recorded
from engine.jit.recording.columns import Columns
from engine.jit.recording.optimizer import Rates, between_steps, trace_update
from engine.jit.recording.snapshot import Snapshot
from engine.jit.running.machine import Floats, Machine, Task, aligned
from engine.loop import PATIENCE, LossCheck, Run, blew_up, count_calm
from engine.op import Real
from engine.value import next_serial

_BURST_COST = 150_000_000  # cycles. Ctrl-C and the progress bar wait for one burst
_COST_PER_WEIGHT = 20_000  # a large model gets longer bursts, to pay for copying its weights
_BURST_ROWS = 1_000_000  # in the shuffled batches of one burst
_PARTS = 8  # see `_all_rows`
_FIRST_TRY = 256  # steps in the first burst of a run that may converge at any moment


class Trainer:
    """See `engine.loop.Trainer`. `record(columns, moving, parameters)` records `function`."""

    def __init__(
        self, function: Callable[..., Real], record: Callable[..., Recorded], run: Run
    ) -> None:
        self.function, self._record, self.run = function, record, run
        self.columns, self.rates = Columns(run.columns), Rates(run, function)
        self.burst = _FIRST_TRY if run.tolerance >= 0 else _BURST_ROWS
        # Neighbouring rows often add to one cell, and would wait for each other. So they are dealt
        # out from several parts of the data in turn.
        turns = np.arange(run.batch_size) % ceil(run.batch_size / _PARTS)
        self._all_rows = turns.argsort(kind="stable")
        self._exposed = Snapshot([run.callback, run.schedule]).ids  # what those two can change
        self._trace_rule()
        self._record_loss()

    @property
    def _may_change(self) -> bool:
        """Whether any of the user's code runs between the steps."""
        return self.run.callback is not None or self.run.schedule is not None or not self.update

    def _record_loss(self) -> None:
        optimizer = self.run.optimizer
        self.parameters = parameters = list(optimizer.params)
        check, started = LossCheck(self.function, parameters), next_serial()
        with between_steps(optimizer):
            self.recorded = recorded = self._record(self.columns, parameters, parameters)
        if recorded.returned == {float}:
            raise TypeError("the loss is a plain number: compute it from Values, without .data")
        computed = nodes(*(value for value in recorded.read if value.operands))
        check.refuse_stale(computed, started)
        check.refuse_stale(computed, next_serial())  # by another thread, where we cannot see it
        check.refuse_unreached(recorded.inputs[place] for place in recorded.tape.reached_inputs())
        if self._may_change:
            with between_steps(optimizer):
                self._loss_reads = Snapshot(self.function, (), parameters, self._exposed)

    def _trace_rule(self) -> None:
        """An optimiser that is more than arithmetic gets no `update`, and steps in Python."""
        run, self.update = self.run, None
        if run.follows_rule and (traced := trace_update(run.optimizer)):
            formula, self.rule_numbers = traced
            self.update = Update(formula, run.clip is not None)
        if self._may_change:
            with between_steps(run.optimizer, lr=None):
                self._rule_reads = Snapshot(run.optimizer, moving=run.optimizer.params)

    def _catch_up(self) -> None:
        """Notice what a callback, a schedule or a step in Python has changed."""
        if not self._may_change:
            return
        optimizer = self.run.optimizer
        with between_steps(optimizer):
            changed = self._loss_reads.changed()
        if self.columns.is_among(self._exposed):
            if (columns := Columns(self.run.columns)).rows != self.columns.rows:
                raise ValueError("the number of rows changed during fit. Call fit again for that")
            if not columns.same_as(self.columns):
                self.columns, changed = columns, True
        if changed or optimizer.params != self.parameters:
            self._record_loss()
        if self.update:
            with between_steps(optimizer, lr=None):
                changed = self._rule_reads.changed()
            if changed:
                self._trace_rule()

    def advance(self) -> bool:
        run = self.run
        if not self.update or not run.rates(1):
            return False
        self._catch_up()
        if not self.update:
            return False
        machine = self.recorded.machine(run.batch_size, update=self.update)
        plan = machine.plan
        longest = max(_BURST_COST, _COST_PER_WEIGHT * plan.weights) / plan.cost(run.batch_size)
        longest = min(longest, _BURST_ROWS / (run.batch_size if run.shuffled else 1))
        rates = np.array(self.rates.ahead(max(min(self.burst, int(longest), run.steps_ahead()), 1)))
        while len(rates):
            losses, keep = self._take(machine, rates)
            good, calm = self._judge(losses)
            if good == len(rates):
                keep()
                run.record(losses.tolist(), calm)
                break
            rates = rates[:good]
        self.burst = 2 * len(rates) + 1
        return len(rates) > 0

    def _take(self, machine: Machine, rates: Floats) -> tuple[Floats, Callable[[], None]]:
        """The losses of the steps that were finite, and a function that keeps their outcome."""
        run, optimizer, recorded = self.run, self.run.optimizer, self.recorded
        cells, weights = machine.cells[recorded.places], machine.weights(recorded.numbers())
        size, losses = machine.plan.gradient_size, np.empty(len(rates))
        state = aligned(len(optimizer.state) * size).reshape(-1, size)
        for column, numbers in zip(state, optimizer.state):
            column[cells] = numbers
        order = np.asarray(run.rows(len(rates))) if run.shuffled else self._all_rows
        first_step = optimizer.steps + 1
        settings = np.array([1 / run.batch_size, first_step, run.clip or 0, *self.rule_numbers])
        task = Task(weights, order.reshape(-1, run.batch_size), settings, losses, rates, state)
        taken, gradient = machine.run(task, self.columns, recorded.threads)

        def keep() -> None:
            steps = optimizer.steps + taken
            optimizer.store(weights[cells].tolist(), state[:, cells].tolist(), steps)
            store(self.parameters, gradient[cells].tolist())

        return losses[:taken], keep

    def _judge(self, losses: Any) -> tuple[int, float]:
        """How many of these steps eager code would have taken, and how calm the loss is by then."""
        run, calm = self.run, self.run.calm
        if len(losses) and (blown := blew_up((run.losses or losses)[0], losses)).any():
            losses = losses[: blown.argmax()]
        if run.tolerance >= 0:
            previous = run.losses[-1] if run.losses else inf
            for taken, loss in enumerate(losses.tolist(), 1):
                calm, previous = count_calm(calm, previous, loss, run.tolerance), loss
                if calm >= PATIENCE:
                    return taken, calm
        return len(losses), calm

    def backward(self, rows: Sequence[int]) -> float:
        self._catch_up()
        loss = self.recorded.mean(np.array(rows, np.int64))
        loss.backward()
        return loss.data
