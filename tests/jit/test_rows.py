"""Rows of different lengths, and `bind`."""

from types import MappingProxyType

import numpy as np
import pytest

import engine
import nn
from benchmarks import transformer
from engine import Value, jit
from tests.jit.compare import assert_same_mean, close, outcome, without_fallback

RAGGED = [[1, 2, 3], [4], [], [5, 6], [7]]


@pytest.mark.parametrize(
    "column",
    [
        RAGGED,
        list(map(tuple, RAGGED)),
        list(map(np.array, RAGGED)),
        np.array(RAGGED, object),
    ],
)
def test_map_on_rows_of_any_container(column):
    assert jit(lambda row, k: sum(row) * k + len(row)).map(column, range(5)).tolist() == [
        3, 5, 0, 35, 29,
    ]  # fmt: skip


def test_results_of_different_lengths_come_as_a_list():
    found = jit(lambda row: [2 * x for x in row]).map(RAGGED)
    assert [row.tolist() for row in found] == [[2, 4, 6], [8], [], [10, 12], [14]]


def test_two_ragged_columns_and_rows_that_are_ragged_inside():
    w = Value(0.3)
    nested = [[[1], [2, 3]], [[1, 2], [3]], [[4]], [[5], [6, 7]], [[0.5, 1], [2, 3]]]

    def function(row, parts):
        return (w * sum(row)).tanh() + sum(w**k * sum(part) for k, part in enumerate(parts))

    assert_same_mean(function, [w], RAGGED, nested)


def test_a_shape_that_the_function_cannot_take_is_named():
    with pytest.raises(IndexError) as caught:
        jit(lambda row: row[0]).map(RAGGED)
    assert "row 2" in caught.value.__notes__[0]


def test_a_bad_row_among_ragged_ones_is_named():
    with pytest.raises(ValueError, match=r"row 3: log\(-1\)"):
        jit(lambda row: sum(engine.log(abs(x - 6) - 1) for x in row[1:])).map(RAGGED)


@pytest.mark.parametrize(("dot", "size"), [(engine.dot, 1), (transformer.spelled_dot, 3)])
def test_a_transformer_trains_as_in_eager_code(dot, size, python_steps):
    sizes, ends = transformer.Sizes(width=8, heads=2), []
    rows = list(map(transformer.encode, ["emma", "bo", "olivia", "ava", "mia"]))
    for wrap in (lambda loss: loss), jit:
        weights = {k: engine.values(w) for k, w in transformer.starting_weights(sizes).items()}
        optimizer = nn.SGD(list(weights.values()), 0.1)
        loss = wrap(transformer.make_loss(weights, sizes, dot))
        ends.append(nn.fit(loss, optimizer, (rows,), 4, size, 0) + engine.data_of(optimizer.params))
    assert ends[1] == close(ends[0])
    assert not python_steps


def test_bind_records_once_and_serves_ones_own_loop():
    calls, w, b = [], Value(0.0), Value(0.0)

    def function(x, y):
        calls.append(0)
        return (w * x + b - y) ** 2

    loss, optimizer = without_fallback(function).bind([0, 1, 2], [1, 3, 5]), nn.SGD([w, b], 0.1)
    for step in range(400):
        optimizer.zero_grad()
        loss([step % 3, 2 - step % 3] if step % 2 else None).backward()
        optimizer.step()
    assert (w.data, b.data, len(calls)) == pytest.approx((2, 1, 2), abs=1e-6)


@pytest.mark.parametrize(
    "function",
    [
        lambda w, v, x: (w * w).exp() * x + v,
        lambda w, v, x: w * x * v.data,
        lambda w, v, x: w * x * v.detach(),
        lambda w, v, x: engine.where(v > 1, w, -w) * Value(2.0),
    ],
)
@pytest.mark.parametrize("hidden", [False, True])
def test_bind_follows_every_value(function, hidden):
    w, v = Value(0.5), Value(0.25)
    # Inside an object that is written in C, w shows only when the function uses it.
    holder = MappingProxyType({0: w}) if hidden else [w]

    def row_loss(x):
        return function(holder[0], v, x)

    loss = without_fallback(row_loss).bind([1, 2])
    w.data, v.data = -0.3, 4
    assert outcome(loss(), [w, v]) == close(outcome(engine.mean(map(row_loss, [1, 2])), [w, v]))


def test_bind_keeps_other_numbers_and_the_columns():
    w, scale, x = Value(1.0), 2.0, np.array([1.0, 3.0])
    loss = jit(lambda x: w * x * scale).bind(x)
    first = loss()
    w.data, scale, x[0] = 10.0, 5.0, 100.0
    assert (outcome(loss(), [w]), outcome(first, [w])) == ([40, 4], [4, 4])


def test_bind_names_what_is_no_number():
    w = Value(1.0)
    loss = jit(lambda x: w * x).bind([1])
    w.data = Value(2.0)
    with pytest.raises(TypeError, match="expected a real number"):
        loss()


def test_bind_refuses_a_decision_on_a_value():
    w = Value(1.0)
    with pytest.raises(TypeError, match="engine.where"):
        jit(lambda x: w * x if w > 0 else w).bind([1])


@pytest.mark.parametrize(
    ("rows", "error"),
    [([2], IndexError), ([-1], IndexError), ([0.5], TypeError), (1, TypeError), ([], ValueError)],
)
def test_bad_row_numbers(rows, error):
    with pytest.raises(error, match="row"):
        jit(lambda x: Value(1.0) * x).bind([1, 2])(rows)


def test_a_bound_row_that_needs_eager_code_sees_nothing_newer():
    w, scale, xs = Value(1.0), [1.0], [1.0, 0.0]
    loss = jit(lambda x: scale[0] * engine.where(x > 0, (w * x).sqrt(), w)).bind(xs)
    xs[1], w.data = 9.0, 4.0
    assert loss().data == 3
    scale[0] = 9.0
    with pytest.raises(TypeError, match="Call bind again"):
        loss()
