"""Running machine code: its memory, its arguments and its threads."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.jit.columns import Columns
from engine.jit.driver import STOP, Job
from engine.jit.machine import Machine
from engine.jit.running.threads import helpers

Floats = NDArray[np.float64]
Rows = NDArray[np.int64]

# In the units of Plan.cost. Less work than this does not pay for handing it to another core...
_SHARD_COST = 20_000
_THREAD_COST = 3_000_000  # ...or for starting a thread.
_MOST_SHARDS = 16


class Runner:
    """One machine at work on one table. `weights` holds the numbers of the tape's inputs."""

    def __init__(self, machine: Machine, columns: Columns, threads: int | None) -> None:
        self.machine, self.plan, self.table = machine, machine.plan, columns.table
        self.threads = threads or _MOST_SHARDS
        self.weights = self.gradient = zeros(self.plan.size)
        self.weights[list(self.plan.literals.values())] = list(self.plan.literals)
        self._work: list[Floats] = []

    def places(self, inputs: Sequence[int] | Rows) -> Rows:
        """Where these inputs lie in `weights` and `gradient`."""
        return self.machine.places[np.asarray(inputs, np.int64)]

    def load(self, numbers: Sequence[float]) -> None:
        """Set the weights from the numbers of all the tape's inputs."""
        used = np.flatnonzero(self.machine.places >= 0)
        self.weights[self.places(used)] = np.array(numbers, np.float64)[used]

    def cost(self, rows: int) -> int:
        return -(-rows // self.plan.shape.rows) * self.plan.cost + self.plan.moving

    def run(
        self,
        order: Rows,
        rows: int,
        share: float = 0.0,
        out: Floats | None = None,
        steps: int = 1,
        training: Sequence[Floats | None] = (None, None, None),
    ) -> int:
        """Take `steps` on `rows` rows each, and return how many of them were finite."""
        plan, shards = self.plan, self._shards(rows)
        threads = (
            min(self.threads, shards, 1 + helpers.allowed())
            if steps * self.cost(rows) > _THREAD_COST
            else 1
        )
        while len(self._work) < threads:
            self._work.append(work := zeros(plan.work_size))
            for offset, number in plan.filled.items():
                work[offset // 8 :][: plan.shape.rows] = number
        self.gradient, counters = zeros(shards * plan.size), zeros(STOP // 8 + 16)
        arrays = self.weights, self.gradient, self.table, order, out, counters
        stride = rows if len(order) > rows else 0
        job = Job(
            None, *map(_address, arrays), 8 * self.table.shape[1], rows, stride, shards, share
        )  # type: ignore[call-arg]

        def assist(work: Floats, *keep_alive: object) -> None:
            self.machine.assist(*job._replace(work=_address(work)))

        jobs = [partial(assist, work, arrays) for work in self._work[1:threads]]
        with helpers.working(jobs, lambda: counters.put(STOP // 8, 1)):
            own = job._replace(work=_address(self._work[0]))
            return int(self.machine.run(*own, steps, *map(_address, training)))

    def _shards(self, rows: int) -> int:
        """A power of two that depends on the work alone, so that the order of sums does too."""
        blocks = -(-rows // self.plan.shape.rows)
        worth = blocks * self.plan.cost // (_SHARD_COST + 2 * self.plan.moving)
        return 1 << (max(min(worth, blocks, _MOST_SHARDS), 1).bit_length() - 1)


def zeros(size: int) -> Floats:
    """An array that starts on a cache line, so that no vector straddles two."""
    spare = np.zeros(size + 8)
    start = -spare.ctypes.data % 64 // 8
    return spare[start : start + size]


def _address(array: NDArray[Any] | None) -> int | None:
    return None if array is None else array.ctypes.data
