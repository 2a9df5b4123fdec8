"""The user's columns, as one table of float64 with a row for each row."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.jit.standins import refusal
from engine.op import Real
from engine.rows import as_argument, as_column

_KINDS = {"b": bool, "i": int, "u": int, "f": float}


class Columns:
    def __init__(self, columns: Sequence[Any]) -> None:
        self._given = list(map(as_column, columns))
        self._arrays = [_as_array(column, place) for place, column in enumerate(self._given, 1)]
        lengths = [len(array) for array in self._arrays]
        if len(set(lengths)) > 1:
            raise ValueError(f"the columns need one length, got {lengths}")
        self.rows = lengths[0] if lengths else 1
        flat = [array.reshape(self.rows, math.prod(array.shape[1:])) for array in self._arrays]
        self.table = np.ascontiguousarray(np.hstack([np.empty((self.rows, 0)), *flat]), np.float64)
        self.has_nan = bool(np.isnan(self.table).any())

    def row(self, number: int) -> list[Real]:
        """One row as eager code gets it."""
        return [as_argument(column[number]) for column in self._given]

    def arrange(self, make: Callable[[int, type], Real]) -> list[Real]:
        """A row like the first, in which each number is `make(its place in the table, type)`."""
        places = iter(range(self.table.shape[1]))

        def stand_in(model: Any, kind: type) -> Real:
            if np.ndim(model) == 0:
                return make(next(places), kind)
            if isinstance(model, np.ndarray):
                row = like(model, [stand_in(part, model.dtype.type) for part in model])
                return row if model.dtype.kind == "f" else row.view(WholeNumbers)
            return like(model, [stand_in(part, kind) for part in model])

        kinds = (_KINDS[array.dtype.kind] for array in self._arrays)
        return list(map(stand_in, self.row(0), kinds))


class WholeNumbers(np.ndarray[Any, Any]):
    """Stands for a NumPy row of integers, and for the arrays that are made from it."""

    __setitem__ = fill = refusal(
        "NumPy would round what is written into an array of integers. Make the column floats"
    )

    def __array_wrap__(self, array: Any, *how: Any) -> Any:
        return array.view(WholeNumbers) if array.ndim else array[()]


def like(model: Any, parts: list[Real]) -> Any:
    """The parts in the model's kind of container, since + and * mean other things for each."""
    if isinstance(model, np.ndarray):
        return np.array(parts, dtype=object)
    if isinstance(model, tuple):
        return getattr(model, "_make", tuple)(parts)
    return parts


def _as_array(column: Any, place: int) -> NDArray[Any]:
    try:
        array = np.asarray(column)
    except ValueError:
        raise ValueError(f"the rows of column {place} differ in length") from None
    if array.dtype == object and array.ndim:
        array = np.asarray(array.tolist())
    if array.ndim == 0 or array.dtype.kind not in _KINDS:
        raise TypeError(
            f"column {place} must be a list or an array of plain numbers, or of rows of them, "
            f"got {column!r:.60}"
        )
    if np.any(getattr(column, "mask", False)):
        raise ValueError(f"column {place} has masked numbers: fill them in, or drop their rows")
    if array.dtype.kind in "iu" and array.size and max(-int(array.min()), int(array.max())) > 2**53:
        raise ValueError(f"column {place} has whole numbers beyond 2**53, which floats would round")
    return array
