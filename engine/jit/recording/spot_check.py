"""The spot check: replay the tape on a few real rows, and compare it with the function itself.

A stand-in cannot fool `type(x)` or `hasattr`, nor round as an array of integers does. Whatever the
cause, a tape that went another way than eager code is refused. It is replayed with the engine's
own ops, not as machine code, so that rounding is hardly ever the cause.
"""

from collections.abc import Callable, Sequence
from itertools import chain, repeat
from math import isfinite
from typing import Any, NamedTuple

import numpy as np

from engine import backprop, ops
from engine.jit.ir.formulas import COMPARISONS
from engine.jit.ir.rules import POSITION
from engine.jit.recording.columns import CONTAINERS, Columns, copied, naming_the_row
from engine.jit.recording.recorder import Recorder
from engine.op import UNDEFINED, Real
from engine.value import Value

_MOST_ROWS, _MOST_NEEDED = 8, 3
_BUDGET = 5_000  # operands. After so many, only the rows that are needed are checked
# What counts as rounding, as shares of the result and of the largest number on the way to it. They
# are wide because a float32 constant makes eager code round to 7 digits.
_OF_THE_RESULT, _OF_THE_LARGEST = 1e-4, 1e-6


class Example(NamedTuple):
    row: int
    numbers: tuple[float, ...]
    types: object
    is_needed: bool  # whatever it costs


def examples(columns: Columns) -> tuple[Example, ...]:
    """For each mix of types the row with the largest number, and then rows from all over.

    A 0 would hide a wrong factor, and it is large numbers that overflow.
    """
    data, starts = columns.data, columns.starts.astype(int)
    ends, sizes = np.append(starts[1:], len(data)), np.zeros(columns.rows)
    filled = starts < ends
    high, low = (f.reduceat(data, starts[filled]) for f in (np.maximum, np.minimum))
    sizes[filled] = np.nan_to_num(np.maximum(high, -low), posinf=0)
    largest = [int(sizes.argmax())]
    if mixed := list(filter(_mixes_types, columns.given)):
        types = list(zip(*(map(_types, column) for column in mixed)))
        largest = list({types[row]: row for row in sizes.argsort().tolist()}.values())
    spread = np.linspace(0, columns.rows - 1, _MOST_ROWS).astype(int).tolist()
    return tuple(
        Example(
            row,
            tuple(data[starts[row] : ends[row]].tolist()),
            tuple(map(_types, columns.row(row))),
            row in largest[:_MOST_NEEDED],
        )
        for row in list(dict.fromkeys(largest + spread))[:_MOST_ROWS]
    )


def _mixes_types(items: Any) -> bool:
    if isinstance(items, np.ndarray) and items.dtype != object:
        return False
    while (kinds := set(map(type, items))) and kinds <= {list, tuple}:
        items = list(chain.from_iterable(items))
    return len(kinds) > 1 or np.ndarray in kinds


def _types(item: Any) -> object:
    if not isinstance(item, (list, tuple)):
        return getattr(item, "dtype", type(item))
    kinds = frozenset(map(type, item))
    return kinds if kinds <= {int, float} else frozenset(map(_types, item))


def find_difference(
    function: Callable[..., Real],
    columns: Columns,
    recorder: Recorder,
    sample: Sequence[Example],
    gradients: bool,
) -> str | None:
    """How eager code differs from the tape, in words, if it does."""
    tape, spent = recorder.tape, 0
    for row, numbers, _, is_needed in sample:
        if spent > _BUDGET and not is_needed:
            break
        variant = tape.variants[columns.variants[row]]
        nodes = sorted(tape.needed_by(variant).difference(tape.inputs))
        spent += sum(len(tape.nodes[node][1]) for node in nodes)
        try:
            values = _replay(recorder, nodes, numbers, variant.widths)
        except (*UNDEFINED, IndexError):
            continue  # machine code will fail on this row too, and leave it to eager code
        taped = [values[result] for result in variant.results]
        if not all(map(isfinite, map(_number, taped))):
            continue
        with naming_the_row(row), np.errstate(all="ignore"):
            result = function(*copied(columns.row(row)))
        eager = list(result) if isinstance(result, CONTAINERS) else [result]
        if len(eager) != len(taped):
            return f"gives {len(eager)} results on row {row}, but {len(taped)} when it is recorded"
        sizes = [_number(values[node]) for node in nodes if type(values[node]) is not list]
        if pair := _unlike(list(map(_number, eager)), list(map(_number, taped)), sizes):
            return f"gives {pair[0]:.10g} on row {row}, but {pair[1]:.10g} when it is recorded"
        if gradients and (pair := _unlike_gradients(eager, taped, recorder.started)):
            return (
                f"has a gradient of {pair[0]:.10g} on row {row}, but {pair[1]:.10g} when recorded"
            )
    return None


def _replay(
    recorder: Recorder, nodes: list[int], numbers: Sequence[float], widths: Sequence[int]
) -> dict[int, Any]:
    """What each of these nodes comes to, as a float, a Value or a list of them."""
    values = dict(zip(recorder.tape.inputs, recorder.inputs))
    for node in nodes:
        kind, operands, detail = recorder.tape.nodes[node]
        xs = list(map(values.__getitem__, operands))
        if kind == "column":
            values[node] = numbers[sum(widths[: detail[0]]) + detail[1]]
        elif kind == "literal":
            values[node] = float.fromhex(detail)
        elif kind == "vector":
            values[node] = xs
        elif kind == "detach" or detail is POSITION:
            values[node] = _number(xs[0])
        elif kind == "take":
            values[node] = ops.take(*xs)
        elif kind == "sum":
            values[node] = ops.sum(xs[1:] + xs[0])
        elif kind == "dot":  # its start, if it has one, is the first term
            values[node] = ops.dot(xs[2:] + xs[0], [1.0] * len(xs[2:]) + xs[1])
        elif detail.op in COMPARISONS:
            values[node] = float(COMPARISONS[detail.op](*map(_number, xs)))
        else:
            values[node] = detail.op(*xs, *detail.fixed)
    return values


def _number(x: Real) -> Real:
    return x.data if isinstance(x, Value) else x


def _unlike(eager: list[float], taped: list[float], sizes: list[float]) -> tuple[float, ...]:
    """The first two numbers that differ by more than rounding."""
    noise = _OF_THE_LARGEST * max(map(abs, filter(isfinite, sizes)), default=0)
    xs, ys = np.array(eager, float), np.array(taped, float)
    wrong = np.flatnonzero(~np.isclose(xs, ys, _OF_THE_RESULT, noise))
    return (xs[wrong[0]], ys[wrong[0]]) if len(wrong) else ()


def _unlike_gradients(eager: list[Real], taped: list[Real], started: int) -> tuple[float, ...]:
    """Those of the results' sum, by the leaves that are older than the recording."""
    theirs, ours = (backprop.gradients(ops.sum([Value(0), *side])) for side in (eager, taped))
    if not all(map(isfinite, ours.values())):
        return ()
    leaves = [x for x in ours | theirs if x.is_leaf and x.serial < started]
    xs, ys = (list(map(side.get, leaves, repeat(0.0))) for side in (theirs, ours))
    return _unlike(xs, ys, list(ours.values()))
