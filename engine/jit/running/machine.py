"""Calling machine code: its memory, its arguments and its threads."""

import ctypes
import time
from functools import partial
from math import inf
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.jit.emitting.driver import JOB_SIZE, STOP, Job
from engine.jit.ir.loops import LINE
from engine.jit.planning.plan import Plan
from engine.jit.recording.columns import Columns
from engine.jit.running.threads import Helpers

Floats = NDArray[np.float64]
Rows = NDArray[np.int64]

_THREAD_COST = 2_000_000  # cycles. Less work than this does not pay for starting a thread
_TRIAL_SHARE = 32  # one step in so many is taken alone, to see whether helpers save time
_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p)


class Task(NamedTuple):
    """What one call of the machine code works on. Training changes `weights` and `state`."""

    weights: Floats
    order: Rows  # the rows of each step, or once for all steps
    settings: Floats
    out: Floats | None = None  # for each row's results, or each step's loss
    rates: Floats | None = None  # a step of training is taken for each
    state: Floats | None = None


class Machine:
    """The code for one tape. It holds no numbers, so threads can share it."""

    def __init__(self, plan: Plan, calls: list[int], engine: Any) -> None:
        self.plan, self._engine = plan, engine  # the code lives as long as the engine
        self._helpers = Helpers()
        self._run = _ENTRY(engine.get_function_address("run"))
        self._assist = _ENTRY(engine.get_function_address("assist"))
        self._calls, self._table = np.array(calls, np.int64), np.array(plan.program.table, np.int32)
        self._work_size = sum(plan.work_spaces().values())
        sources = plan.program.inputs
        self._literals = np.array([x if type(x) is float else 0.0 for x in sources], np.float64)
        is_input = np.array([type(x) is int for x in sources], bool)
        self.cells = np.empty(is_input.sum(), np.int64)  # of each input of the tape, in the weights
        self.cells[[x for x in sources if type(x) is int]] = np.flatnonzero(is_input)

    def weights(self, numbers: Floats) -> Floats:
        """The numbers of the tape's inputs, laid out for the code."""
        weights = aligned(len(self._literals))
        weights[:] = self._literals
        weights[self.cells] = numbers
        return weights

    def run(self, task: Task, columns: Columns, threads: int | None) -> tuple[int, Floats]:
        """Gives how many steps were finite, and the last one's gradient followed by its loss."""
        plan, (weights, order, settings, out, rates, state) = self.plan, task
        rows, steps = order.shape[1], 1 if rates is None else len(rates)
        if len(plan.variants) > 1 and rows > 1:
            order = np.take_along_axis(order, columns.variants[order].argsort(kind="stable"), 1)
        shards, count = plan.shards(rows), 1
        if shards > 1 and steps * plan.cost(rows) > _THREAD_COST:
            count = min(threads or shards, shards, 1 + self._helpers.allowed())
        works = [aligned(self._work_size) for _ in range(count)]
        gradients = aligned(shards * plan.gradient_size)
        arrays: list[Any] = [weights, gradients, columns.data, columns.starts, out, rates, state]
        arrays += settings, columns.variants, np.ascontiguousarray(order), self._calls, self._table
        addresses = (0 if array is None else array.ctypes.data for array in arrays)
        stride, width = rows * (len(order) > 1), 0 if out is None else out.shape[-1]
        job = np.zeros(JOB_SIZE, np.int64)
        fields = *addresses, rows, stride, width, shards

        def call(entry: Any, work: Floats, keep_alive: object = (self, arrays)) -> int:
            return int(entry(job.ctypes.data, work.ctypes.data))

        def take(first: int, end: int) -> int:
            job[: len(Job._fields)] = *fields, first, end
            return call(self._run, works[0])

        trial, started = steps // _TRIAL_SHARE if count > 1 else 0, time.monotonic()
        if (taken := take(0, trial)) == trial:
            alone = (time.monotonic() - started) * (steps - trial) / trial if trial else inf
            jobs = [partial(call, self._assist, work) for work in works[1:]]
            with self._helpers.working(jobs, lambda: job.put(STOP, 1), to_beat=alone):
                taken = take(trial, steps)
        return taken, gradients[: plan.weights + 1]


def aligned(size: int) -> Floats:
    """Zeros that start on a cache line."""
    spare = np.zeros(size + LINE)
    start = -spare.ctypes.data // spare.itemsize % LINE
    return spare[start : start + size]
