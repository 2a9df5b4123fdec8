"""Helper threads, and knowing when to do without them.

A step may take only microseconds, so helpers wait for their work by spinning. That is fast while
each has a core to itself, and very slow when it has not: on a busy machine, or under a CPU quota.
It is also slow between cores that share no cache, which only a timing shows.
"""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from threading import Thread

_ENOUGH = 0.75  # a thread that runs for a smaller share of the time has no core to itself
_SHORTEST_TRIAL = 0.002  # seconds. In less, starting the threads would count against them
_FIRST_REST, _LONGEST_REST = 0.05, 5.0  # seconds to work alone before helpers are tried again


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Helpers:
    """Starts helper threads, unless they were of no use a moment ago."""

    def __init__(self) -> None:
        self._rest, self._resting_until = _FIRST_REST, 0.0

    def allowed(self) -> int:
        return available_cores() - 1 if time.monotonic() >= self._resting_until else 0

    @contextmanager
    def working(
        self, jobs: Sequence[Callable[[], object]], dismiss: Callable[[], object], to_beat: float
    ) -> Iterator[None]:
        """Run each job in a thread beside the code inside. `dismiss` makes the jobs return.

        `to_beat` is how many seconds that code would take alone.
        """
        threads = [Thread(target=job) for job in jobs]
        started, used = time.monotonic(), time.process_time()
        try:
            for thread in threads:
                thread.start()
            yield
        finally:
            dismiss()
            for thread in filter(Thread.is_alive, threads):
                thread.join()
        if threads and (elapsed := time.monotonic() - started) > _SHORTEST_TRIAL:
            share = (time.process_time() - used) / elapsed / (len(threads) + 1)
            self.note(share >= _ENOUGH and elapsed < to_beat)

    def note(self, helped: bool) -> None:
        if helped:
            self._rest = max(self._rest / 2, _FIRST_REST)
        else:
            self._resting_until = time.monotonic() + self._rest
            self._rest = min(4 * self._rest, _LONGEST_REST)
