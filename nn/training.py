"""The training loop: compute the loss, back-propagate, step, repeat."""

import math
import operator
from array import array
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from itertools import compress
from typing import Any

from engine.loop import PATIENCE, Compiled, Trainer, blew_up, count_calm
from engine.op import UNDEFINED, Real
from nn.batches import Batches, as_columns
from nn.eager import EagerTrainer
from nn.optimizers import Optimizer, clip_gradients, in_range, weights_of
from nn.progress import Progress


class DivergenceError(ArithmeticError):
    """Training made the loss or its gradient blow up."""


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
    *,
    clip: float | None = None,
    callback: Callable[[int, float], object] | None = None,
    every: int = 1,
) -> list[float]:
    """Minimise the mean of `loss(*row)` over `data=(X, y)`, or `loss()` with no data.

    Returns the loss before each step. `batch_size` and `seed` choose shuffled mini-batches.
    `schedule(step)` is the learning rate at step 0, 1, ... With a `tolerance`, training stops once
    10 steps in a row have each changed the loss by no more than that. `clip` bounds the norm of
    the whole gradient. `callback(steps_taken, loss)` is called after each `every` steps, and
    stops the run by returning true.
    """
    if not callable(loss):
        raise TypeError(
            f"fit needs a function that computes the loss anew at each step, got {loss!r:.60}. "
            "Pass `loss` without calling it, or write `lambda: ...`"
        )
    columns = as_columns(data)
    run = Run(
        optimizer, columns, steps, batch_size, seed, schedule, tolerance, clip, callback, every
    )
    weights = weights_of(optimizer.params)
    finite_at_start = list(compress(optimizer.params, map(math.isfinite, weights)))
    trainer: Trainer
    if isinstance(loss, Compiled):
        trainer = loss.trainer(run)
    else:
        trainer = EagerTrainer(loss, columns, optimizer.params)
    with closing(Progress(steps, progress)) as bar:
        while not run.finished():
            if not trainer.advance():
                run.step(trainer)
            taken = len(run.losses)
            bar.show(taken, run.losses[-1])
            if callback is not None and taken % every == 0 and callback(taken, run.losses[-1]):
                break
    if not all(map(math.isfinite, [p.data for p in finite_at_start])):
        raise run.diverged("a parameter is no longer finite")
    return run.losses


class Run:
    """One call of `fit`: its settings, and how far it has come. See `engine.loop.Run`."""

    def __init__(
        self,
        optimizer: Optimizer,
        columns: list[Any],
        steps: int,
        batch_size: int | None,
        seed: int | None,
        schedule: Callable[[int], float] | None,
        tolerance: float | None,
        clip: float | None,
        callback: Callable[[int, float], object] | None,
        every: int,
    ) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(
                "fit(loss, optimizer) needs an optimiser, such as nn.Adam(model.parameters()), "
                f"got {optimizer!r:.60}"
            )
        if not hasattr(steps, "__index__"):
            raise TypeError(
                f"steps must be a whole number, got {steps!r:.60}. The columns of data go in one "
                "tuple, as in fit(loss, optimizer, (X, y), steps=100)"
            )
        in_range("steps", operator.index(steps))
        if batch_size is not None and (operator.index(batch_size) < 1 or not columns):
            raise ValueError(f"batch_size needs data and must be at least 1, got {batch_size}")
        if operator.index(every) < 1:
            raise ValueError(f"every must be at least 1, got {every}")
        if clip is not None and not clip > 0:
            raise ValueError(f"clip must be above 0, or None for no clipping, got {clip}")
        for name, function in ("schedule", schedule), ("callback", callback):
            if function is not None and not callable(function):
                raise TypeError(f"{name} must be a function, got {function!r:.60}")
        self.optimizer, self.columns, self.steps = optimizer, columns, steps
        self.schedule, self.callback, self.every = schedule, callback, every
        self.clip = None if clip is None else float(clip)
        self.tolerance = -1.0 if tolerance is None else in_range("tolerance", tolerance)
        rows = len(columns[0]) if columns else 1
        self.batch_size = min(batch_size or rows, rows)
        self.shuffled = self.batch_size < rows
        self.follows_rule = all(
            getattr(getattr(optimizer, name), "__func__", None) is getattr(Optimizer, name)
            for name in ("step", "zero_grad")
        )
        self.losses: list[float] = []
        self.calm = 0.0
        self._batches = Batches(rows, self.batch_size, seed) if self.shuffled else None
        self._all_rows = array("q", () if self.shuffled else range(rows))
        self._rates_ahead: list[float] = []  # what the schedule has given for steps still to come
        self._last_rate: float | None = None  # the schedule's rate at the last step taken

    def finished(self) -> bool:
        return len(self.losses) >= self.steps or self.calm >= PATIENCE

    def steps_ahead(self) -> int:
        taken = len(self.losses)
        left = self.steps - taken
        return left if self.callback is None else min(left, self.every - taken % self.every)

    def rows(self, steps: int) -> Sequence[int]:
        return self._batches.peek(steps) if self._batches else self._all_rows * steps

    def rates(self, steps: int) -> Sequence[float]:
        if self.schedule is None:
            return [float(self.optimizer.lr)] * steps
        with suppress(Exception):  # `step` meets the error again, if the run gets that far
            self._ask_schedule(self.schedule, steps)
        return self._rates_ahead[:steps]

    def forget_rates(self) -> None:
        del self._rates_ahead[1:]

    def _ask_schedule(self, schedule: Callable[[int], float], steps: int) -> None:
        taken, ahead = len(self.losses), self._rates_ahead
        for step in range(taken + len(ahead), taken + steps):
            ahead.append(in_range("the rate from the schedule", schedule(step)))

    def step(self, trainer: Trainer) -> None:
        """One step of training, in Python."""
        optimizer = self.optimizer
        if self.schedule is not None:
            self._ask_schedule(self.schedule, 1)
        optimizer.zero_grad()
        loss = self._backward(trainer)
        if self.clip is not None:
            clip_gradients(optimizer.params, self.clip)
        if self.schedule is None:
            optimizer.step()
        else:
            usual_rate = optimizer.lr
            try:
                optimizer.lr = self._rates_ahead[0]
                optimizer.step()
            finally:
                optimizer.lr = usual_rate
        previous = self.losses[-1] if self.losses else math.inf
        self.record([loss], count_calm(self.calm, previous, loss, self.tolerance))

    def _backward(self, trainer: Trainer) -> float:
        """The next batch's loss. An error after the first step may be the learning rate's fault."""
        try:
            loss = trainer.backward(self.rows(1))
        except UNDEFINED as error:
            if self.losses and type(error) in (OverflowError, ArithmeticError):
                raise self.diverged(str(error)) from error
            if self.losses:
                error.add_note(f"at step {len(self.losses)}: a smaller learning rate may avoid it")
            raise
        if self.losses and blew_up(self.losses[0], loss):
            raise self.diverged(f"the loss rose from {self.losses[0]:.4g} to {loss:.4g}")
        return loss

    def record(self, losses: list[float], calm: float) -> None:
        self.losses += losses
        self.calm = calm
        if self._batches:
            self._batches.advance(len(losses))
        if used := self._rates_ahead[: len(losses)]:
            self._last_rate = used[-1]
            del self._rates_ahead[: len(losses)]

    def diverged(self, sign: str) -> DivergenceError:
        rate = self.optimizer.lr if self._last_rate is None else self._last_rate
        return DivergenceError(
            f"training diverged at step {len(self.losses)}: {sign}. "
            f"Try a smaller learning rate, such as {rate / 10:g} in place of {rate:g}"
        )
