"""The rows that each training step sees."""

import random
import sys
from array import array
from collections.abc import Sequence
from typing import Any

from engine.rows import as_column


def rank_keys(keys: bytes, rows: int) -> bytes:
    """For each run of `rows` 64-bit keys, the row numbers in the order of their keys."""
    if np := sys.modules.get("numpy"):  # compiled steps are so quick that they need its sort
        runs = np.frombuffer(keys, np.int64).reshape(-1, rows)
        return bytes(runs.argsort().astype(np.int64).data)
    numbers, order = array("q", keys), array("q")
    for start in range(0, len(numbers), rows):
        order.extend(sorted(range(rows), key=numbers[start : start + rows].__getitem__))
    return order.tobytes()


class Batches:
    """Mini-batches cut from an endless run of epochs, each a new shuffle of all the rows.

    A shuffle sorts the rows by random keys, so the batches are the same with NumPy or without.
    """

    def __init__(self, rows: int, size: int, seed: int | None) -> None:
        self.rows, self.size = rows, size
        self._random = random.Random(random.getrandbits(64) if seed is None else int(seed))
        self._ahead = memoryview(b"").cast("q")

    def peek(self, steps: int) -> Sequence[int]:
        """The row numbers of the next `steps` batches, end to end."""
        missing = steps * self.size - len(self._ahead)
        if missing > 0:
            epochs = -(-missing // self.rows)
            keys = self._random.randbytes(8 * self.rows * epochs)
            self._ahead = memoryview(self._ahead.tobytes() + rank_keys(keys, self.rows)).cast("q")
        return self._ahead[: steps * self.size]

    def advance(self, steps: int) -> None:
        self._ahead = self._ahead[steps * self.size :]


def as_columns(data: Any) -> list[Any]:
    """The columns of `data`, checked to be equally long. No data is one row of no columns."""
    if data is None:
        return []
    if not isinstance(data, (tuple, list)) or not all(hasattr(c, "__len__") for c in data):
        raise TypeError("data is a tuple of columns, such as data=(X, y) or data=(X,)")
    lengths = [len(column) for column in data]
    if len(set(lengths)) != 1 or lengths[0] == 0:
        raise ValueError(f"the columns of data need one length of at least 1, got {lengths!r:.80}")
    return list(map(as_column, data))
