"""The training loop: compute the loss, back-propagate, step, repeat."""

import math
import operator
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any, Protocol, runtime_checkable

import engine
from engine import Value
from engine.op import UNDEFINED, Real
from engine.rows import as_argument
from engine.value import next_serial
from nn.batches import Batches, as_columns
from nn.optimizers import Optimizer, in_range
from nn.progress import Progress

PATIENCE = 10  # converged: this many steps in a row each moved the loss by at most the tolerance
BLOW_UP = 1e12  # diverged: the loss has grown to this many times its first size


class DivergenceError(ArithmeticError):
    """Training made the loss or its gradient blow up."""


@runtime_checkable
class Compiled(Protocol):
    """A loss that can take steps by itself, as `engine.jit` gives."""

    def trainer(self, run: "Run") -> "Trainer": ...


class Trainer(Protocol):
    def advance(self) -> bool:
        """Take some of the run's steps. False means that the next one needs `Run.step`."""

    def batch_loss(self, rows: Sequence[int]) -> Value:
        """The mean loss of these rows, for a step that `advance` did not take."""


def fit(
    loss: Callable[..., Real],
    optimizer: Optimizer,
    data: Sequence[Any] | None = None,
    steps: int = 100,
    batch_size: int | None = None,
    seed: int | None = None,
    schedule: Callable[[int], float] | None = None,
    tolerance: float | None = None,
    progress: bool = True,
) -> list[float]:
    """Minimise the mean of `loss(*row)` over `data=(X, y)`, or `loss()` with no data.

    Returns the loss before each step. `batch_size` and `seed` choose shuffled mini-batches.
    `schedule(step)` is the learning rate at step 0, 1, ... With a `tolerance`, training stops once
    10 steps in a row have each changed the loss by no more than that.
    """
    run = Run(optimizer, as_columns(data), steps, batch_size, seed, schedule, tolerance)
    trainer = loss.trainer(run) if isinstance(loss, Compiled) else _Eager(loss, run.columns)
    with closing(Progress(steps, progress)) as bar:
        while not run.finished():
            if not trainer.advance():
                run.step(trainer.batch_loss)
            bar.show(len(run.losses), run.losses[-1])
    if not all(math.isfinite(p.data) for p in run.finite_at_start):
        raise run.diverged("a parameter is no longer finite")
    return run.losses


class Run:
    """One call of `fit`: its settings, and how far it has come."""

    patience = PATIENCE

    def __init__(
        self,
        optimizer: Optimizer,
        columns: list[Any],
        steps: int,
        batch_size: int | None,
        seed: int | None,
        schedule: Callable[[int], float] | None,
        tolerance: float | None,
    ) -> None:
        in_range("steps", operator.index(steps))
        if batch_size is not None and (operator.index(batch_size) < 1 or not columns):
            raise ValueError(f"batch_size needs data and must be at least 1, got {batch_size}")
        self.optimizer, self.columns, self.steps = optimizer, columns, steps
        self.schedule = schedule
        self.tolerance = -1.0 if tolerance is None else in_range("tolerance", tolerance)
        self.rows = len(columns[0]) if columns else 1
        whole = batch_size is None or batch_size >= self.rows
        self.batches = None if whole else Batches(self.rows, batch_size or 0, seed)
        self.follows_rule = all(
            getattr(getattr(optimizer, name), "__func__", None) is getattr(Optimizer, name)
            for name in ("step", "zero_grad")
        )
        self.finite_at_start = [p for p in optimizer.params if math.isfinite(p.data)]
        self.losses: list[float] = []
        self.calm = 0.0

    def finished(self) -> bool:
        return len(self.losses) >= self.steps or self.calm >= self.patience

    def rate(self, step: int) -> float:
        if self.schedule is None:
            return self.optimizer.lr
        return in_range("the rate from the schedule", self.schedule(step))

    # The compiler runs the next two on its stand-ins, so they are plain arithmetic.

    @staticmethod
    def count_calm(calm: Real, previous: Real, loss: Real, tolerance: Real) -> Real:
        """For how many steps in a row the loss has now stayed within the tolerance."""
        return (calm + 1) * (abs(loss - previous) <= tolerance)

    @staticmethod
    def blew_up(first: Real, loss: Real) -> Real:
        return loss > BLOW_UP * (abs(first) + 1)

    def step(self, batch_loss: Callable[[Sequence[int]], Value]) -> None:
        """One step of training, in Python."""
        optimizer, rate = self.optimizer, self.rate(len(self.losses))
        optimizer.zero_grad()
        try:
            loss = batch_loss(self.batches.peek(1) if self.batches else range(self.rows))
            loss.backward()
        except UNDEFINED as error:
            if self.losses and type(error) in (OverflowError, ArithmeticError):
                raise self.diverged(str(error)) from error
            if self.losses:
                error.add_note(f"at step {len(self.losses)}: a smaller learning rate may avoid it")
            raise
        if self.losses and self.blew_up(self.losses[0], loss.data):
            raise self.diverged(f"the loss rose from {self.losses[0]:.4g} to {loss.data:.4g}")
        usual_rate = optimizer.lr
        try:
            optimizer.lr = rate
            optimizer.step()
        finally:
            optimizer.lr = usual_rate
        previous = self.losses[-1] if self.losses else math.inf
        self.record([loss.data], self.count_calm(self.calm, previous, loss.data, self.tolerance))

    def record(self, losses: list[float], calm: float) -> None:
        """Note steps that have been taken."""
        self.losses += losses
        self.calm = calm
        if self.batches:
            self.batches.advance(len(losses))

    def diverged(self, sign: str) -> DivergenceError:
        rate = self.rate(max(len(self.losses) - 1, 0))
        return DivergenceError(
            f"training diverged at step {len(self.losses)}: {sign}. "
            f"Try a smaller learning rate, such as {rate / 10:g} in place of {rate:g}"
        )


class _Eager:
    """The trainer of a plain Python loss, which leaves every step to `Run.step`."""

    def __init__(self, loss: Callable[..., Real], columns: list[Any]) -> None:
        self.loss = loss
        self.rows = [tuple(map(as_argument, row)) for row in zip(*columns)] or [()]

    def advance(self) -> bool:
        return False

    def batch_loss(self, rows: Sequence[int]) -> Value:
        losses, started = [], next_serial()
        for row in rows:
            try:
                losses.append(self.loss(*self.rows[row]))
            except (*UNDEFINED, IndexError, TypeError) as error:
                if self.rows[row]:
                    error.add_note(f"while computing the loss of row {row}")
                raise
        mean = engine.mean(losses)
        if not isinstance(mean, Value):
            raise TypeError("the loss is a plain number: compute it from Values, without .data")
        if any(isinstance(x, Value) and x.operands and x.serial < started for x in losses):
            raise TypeError("the loss was computed outside the function, so it would never change")
        return mean
