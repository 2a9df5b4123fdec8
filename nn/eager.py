"""The loss and the gradient of a plain Python function, for `fit`."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

import engine
from engine import Value, backprop
from engine.loop import LossCheck
from engine.op import UNDEFINED, Real
from engine.rows import as_argument
from engine.support.numbers import is_array
from engine.value import next_serial

# If the first batch reaches no parameter, other rows are tried until they have made this many
# nodes. It takes about a second, and so bounds the wait for a refusal.
SEARCH_NODES = 100_000

_serial = attrgetter("serial")


class EagerTrainer:
    """An `engine.loop.Trainer` that leaves every step to `fit`."""

    def __init__(self, loss: Callable[..., Real], columns: list[Any], params: list[Value]) -> None:
        self.loss = loss
        # A row is read when it is used, since a callback may change the data in place.
        self.columns = [c if isinstance(c, Sequence) or is_array(c) else list(c) for c in columns]
        self.check = LossCheck(loss, params)
        self.started = False

    def advance(self) -> bool:
        return False

    def backward(self, rows: Sequence[int]) -> float:
        mark = next_serial()
        mean = self._mean(rows)
        graph = backprop.nodes(mean) if isinstance(mean, Value) else []
        # The graph is listed oldest first, so only its first part can be older than this step.
        older = graph[: bisect_left(graph, mark, key=_serial)]
        if not self.check.parameters.issuperset(older):
            self.check.refuse_stale(older, mark)
        if not self.started:
            self._refuse_unreached(graph, rows)
            self.started = True
        if not graph:  # as when max(0, 1 - margin) gives 0 for every row
            return float(mean)
        backprop.backward(graph)
        return float(mean.data)

    def _mean(self, rows: Sequence[int]) -> Real:
        losses = []
        for row in rows:
            try:
                losses.append(self.loss(*[as_argument(column[row]) for column in self.columns]))
            except (*UNDEFINED, IndexError, TypeError) as error:
                if self.columns:
                    error.add_note(f"while computing the loss of row {row}")
                    if isinstance(error, TypeError):
                        error.add_note("check that data holds columns, as (X, y), and not rows")
                raise
        if losses[0] is None or isinstance(losses[0], (list, tuple)):
            cure = "Is a `return` missing?" if losses[0] is None else "Take their engine.mean"
            raise TypeError(f"the loss must be one Value, got {losses[0]!r:.60}. {cure}")
        return engine.mean(losses)

    def _refuse_unreached(self, graph: list[Value], batch: Sequence[int]) -> None:
        """One batch may miss every parameter, if they are a few rows of an embedding."""
        tried, give_up = set(batch), next_serial() + SEARCH_NODES
        count = len(self.columns[0]) if self.columns else 1
        others = (row for row in range(count) if row not in tried)
        while not self.check.reaches_a_parameter(graph) and next_serial() < give_up:
            if (row := next(others, None)) is None:
                break
            if isinstance(loss := self._mean([row]), Value):
                graph = backprop.nodes(loss)
        if not graph:
            raise TypeError("the loss is a plain number: compute it from Values, without .data")
        self.check.refuse_unreached(graph)
