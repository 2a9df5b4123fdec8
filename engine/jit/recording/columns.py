"""The user's columns, as one array of float64 in which each row's numbers lie together."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.jit.recording.symbols import Symbol
from engine.jit.standins import refusal
from engine.op import UNDEFINED, Real
from engine.rows import as_argument, as_column
from engine.support.groups import group

CONTAINERS = (list, tuple, np.ndarray)


class _Column(NamedTuple):
    numbers: NDArray[Any]  # of all its rows, end to end
    widths: NDArray[np.int64]  # how many each row has
    shapes: NDArray[np.int64] | None = None  # equal for rows of one shape. None if all are


class Columns:
    """Rows of one shape are one variant. Variant 0 is the widest."""

    def __init__(self, columns: Sequence[Any]) -> None:
        self.given = list(map(as_column, columns))
        read = [_read(column, place) for place, column in enumerate(self.given, 1)]
        lengths = [len(column.widths) for column in read]
        if len(set(lengths)) > 1:
            raise ValueError(f"the columns need one length, got {lengths}")
        self.rows = lengths[0] if lengths else 1
        widths = sum((column.widths for column in read), np.zeros(self.rows, np.int64))
        starts = np.cumsum(widths) - widths
        self.starts, self.data = starts.astype(np.float64), _interleaved(read, starts)
        self.has_nan = bool(np.isnan(self.data).any())
        self.variants, self.examples = np.zeros(self.rows, np.int64), [0]  # a row of each variant
        if shapes := [column.shapes for column in read if column.shapes is not None]:
            keys = np.ravel_multi_index(shapes, [shape.max() + 1 for shape in shapes])
            _, examples, variants = np.unique(keys, return_index=True, return_inverse=True)
            order = np.argsort(-widths[examples], kind="stable")
            self.variants, self.examples = np.argsort(order)[variants], examples[order].tolist()

    def is_among(self, ids: Collection[int]) -> bool:
        """Whether one of these objects is a column, the array under one, or its first row."""
        parts = [x for column in self.given for x in (column, getattr(column, "base", None))]
        parts += [column[0] for column in self.given if isinstance(column, Sequence)]
        return any(id(part) in ids for part in parts if part is not None)

    def same_as(self, other: "Columns") -> bool:
        ours, theirs = ([x.data, x.starts, x.variants] for x in (self, other))
        return all(x.tobytes() == y.tobytes() for x, y in zip(ours, theirs))

    def row(self, number: int) -> list[Real]:
        """One row as eager code gets it."""
        return [as_argument(column[number]) for column in self.given]

    def stand_ins(
        self, number: int, make: Callable[[tuple[int, int], type], Real]
    ) -> tuple[list[Real], tuple[int, ...]]:
        """That row with `make((column, place), type)` for each number, and its widths."""

        def replace(model: Any, column: int) -> Real:
            if not isinstance(model, Sequence) and np.ndim(model) == 0:
                return make((column, next(places[column])), type(model))
            parts = like(model, [replace(part, column) for part in model])
            is_whole = isinstance(model, np.ndarray) and _is_whole(model)
            return parts.view(WholeNumbers) if is_whole else parts

        places = [count() for _ in self.given]
        row = [replace(model, column) for column, model in enumerate(self.row(number))]
        return row, tuple(map(next, places))


class WholeNumbers(np.ndarray[Any, Any]):
    """Stands for a NumPy row of integers, and for the arrays that are made from it."""

    __setitem__ = fill = refusal(
        "NumPy would round what is written into an array of integers. Make the column floats"
    )

    def __array_wrap__(self, array: Any, context: Any = None, *rest: Any) -> Any:
        ufunc, operands = context[:2] if context else (np.add, ())
        stays_whole = "l->l" in "".join(ufunc.types) and all(map(_is_whole, operands))
        return array.view(WholeNumbers if stays_whole else np.ndarray) if array.ndim else array[()]


def _is_whole(thing: Any) -> bool:
    kind = thing.kind if type(thing) is Symbol else np.asarray(thing).dtype
    return type(thing) is WholeNumbers or np.dtype(kind).kind in "biu"


def like(model: Any, parts: list[Real]) -> Any:
    """The parts in the model's kind of container, since + and * mean other things for each."""
    if isinstance(model, np.ndarray):
        return np.array(parts, dtype=object)
    if isinstance(model, tuple):
        return getattr(model, "_make", tuple)(parts)
    return parts


@contextmanager
def naming_the_row(number: int) -> Iterator[None]:
    """Around a call of the function in eager code."""
    try:
        with group(f"row {number}"):
            yield
    except (*UNDEFINED, IndexError, TypeError, AttributeError) as error:
        error.args = (f"row {number}: {error}",)
        raise


def copied(column: Any) -> Any:
    """A copy that shares nothing. It is far quicker than `deepcopy` on long lists of numbers."""
    if not isinstance(column, (list, tuple)):
        return deepcopy(column)
    is_flat = set(map(type, column)) <= {int, float}
    return like(column, list(column if is_flat else map(copied, column)))


def _read(column: Any, place: int) -> _Column:
    if np.any(getattr(column, "mask", False)):
        raise ValueError(f"column {place} has masked numbers: fill them in, or drop their rows")
    array = _as_array(column)
    if array is None or array.ndim > 1 and array is not column and len(set(map(type, column))) > 1:
        known: dict[object, int] = {}
        rows, shapes = zip(*map(_flatten, column))
        numbers = np.concatenate([row for row in rows if row.size] or [np.empty(0)])
        numbered = [known.setdefault(shape, len(known)) for shape in shapes]
        read = _Column(numbers, np.array(list(map(len, rows))), np.array(numbered))
    else:
        read = _Column(array.ravel(), np.full(array.shape[:1], math.prod(array.shape[1:])))
    numbers = read.numbers
    if read.widths.ndim == 0 or numbers.dtype.kind not in "biuf":
        raise TypeError(
            f"column {place} must be a list or an array of plain numbers, or of rows of them, "
            f"got {column!r:.60}"
        )
    ends = (numbers.min(initial=0), numbers.max(initial=0)) if numbers.dtype.kind in "iu" else ()
    if any(abs(int(end)) > 2**53 for end in ends):
        raise ValueError(f"column {place} has whole numbers beyond 2**53, which floats would round")
    return read


def _as_array(thing: Any) -> NDArray[Any] | None:
    """None if its parts differ in shape."""
    try:
        array = np.asarray(thing)
        return np.asarray(array.tolist()) if array.dtype == object and array.ndim else array
    except ValueError:
        return None


def _flatten(row: Any) -> tuple[NDArray[Any], object]:
    """A row's numbers, and its shape, of which the kind of container is a part."""
    if (array := _as_array(row)) is not None:
        return array.ravel(), (type(row) if array.ndim else None, array.shape)
    parts, shapes = zip(*map(_flatten, row))
    return np.concatenate(parts), shapes


def _interleaved(columns: list[_Column], starts: NDArray[np.int64]) -> NDArray[np.float64]:
    if all(column.shapes is None for column in columns) and len(starts):
        tables = [column.numbers.reshape(len(starts), column.widths[0]) for column in columns]
        return np.hstack([np.empty((len(starts), 0)), *tables], dtype=np.float64).ravel()
    data = np.empty(sum(len(column.numbers) for column in columns))
    for numbers, widths, _ in columns:
        moves = starts - (np.cumsum(widths) - widths)
        data[np.repeat(moves, widths) + np.arange(len(numbers))] = numbers
        starts = starts + widths
    return data
