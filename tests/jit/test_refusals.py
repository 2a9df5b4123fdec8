"""What would differ from eager code is refused, and what fails in eager code fails here."""

import math
import random
import subprocess
import sys
import weakref
from functools import partial

import numpy as np
import pytest

import engine
import nn
from engine import Op, Value, jit, take, where
from engine.jit.recording import recorder
from tests.jit.compare import assert_same_mean

own, own_numpy, calls = random.Random(0), np.random.default_rng(0), []


@pytest.mark.parametrize(
    ("function", "cure"),
    [
        (lambda w, x: w if x > 0 else -w, "engine.where"),
        (lambda w, x: x * w if w > 0 else w, "engine.where"),
        (lambda w, x: x * w if w.data > 0 else w, "engine.where"),
        (lambda w, x: x * w if w else w, "engine.where"),
        (lambda w, x: max(w * x, 0), "engine.maximum"),
        (lambda w, x: w * math.exp(x), "engine.exp"),
        (lambda w, x: w * math.exp(w.data), "engine.exp"),
        (lambda w, x: [w, w][x], "engine.take"),
        (lambda w, x: {1: w}.get(x, w), "engine.take"),
        (lambda w, x: w * (x % 2), "column"),
        (lambda w, x: np.max([w * x, w]), "engine.maximum"),
        (lambda w, x: w * (take([w, w], x) == take([w, w], x)), "Compare their .data"),
        (lambda w, x: w * w.grad, ".grad cannot"),
        (lambda w, x: Op("op", lambda y: y * w.data, lambda out, y: (1,))(w), "Pass it as one"),
        (lambda w, x: Op("op", math.degrees, lambda out, y: (1,))(w), "engine's functions"),
    ],
)
def test_a_refusal_quotes_the_line_and_the_cure(function, cure):
    w = Value(0.5)
    with pytest.raises(TypeError) as caught:
        nn.fit(jit(lambda x: function(w, x)), nn.SGD([w]), ([0, 1],))
    assert cure in str(caught.value)
    assert f"test_refusals.py, line {function.__code__.co_firstlineno}: " in str(caught.value)
    assert (w.data, w.grad) == (0.5, 0)


def test_a_node_built_outside_is_refused_in_fit():
    w = Value(0.5)
    doubled = w * 2
    with pytest.raises(TypeError, match="computed outside"):
        nn.fit(jit(lambda x: doubled * x), nn.SGD([w]), ([0, 1],))


def test_what_changes_behind_the_recording_is_refused():
    w = Value(1.0)
    optimizer = nn.SGD([w])

    def overwrites(x):
        factor = Value(1.0)
        product, factor.data = factor * x, 5.0
        return product

    def catches(x):
        try:
            return w * math.log(x)
        except Exception:
            return w

    for function, message in [
        (overwrites, "changes the .data"),
        (lambda x: setattr(w, "data", 2.0), "changes the .data"),
        (catches, "engine.exp"),
        (lambda x: w * optimizer.steps, "optimiser's .steps"),
    ]:
        with pytest.raises(TypeError, match=message):
            nn.fit(jit(function), optimizer, ([2.0],))
    assert optimizer.steps == 0


class Dropout(nn.Module):
    def __call__(self):
        return own.random() < 1e-9


@pytest.mark.parametrize(
    "noise",
    [
        Dropout(),
        lambda *, rng=own: rng.random() < 1e-9,
        partial(lambda rng: rng.random() < 1e-9, own),
        lambda: random.random() < 1e-9,
        lambda: np.random.rand() < 1e-9,
        lambda: own.random() < 1e-9,
        lambda: own_numpy.random() < 1e-9,
        lambda: random.Random().random(),
        lambda: calls.append(0) or len(calls),
    ],
)
def test_randomness_is_refused(noise):
    with pytest.raises(TypeError, match="random numbers"):
        jit(lambda x: x + noise()).map([1, 2])


@pytest.mark.parametrize(
    ("function", "bad", "error", "message"),
    [
        (lambda w, x: (w * x).log(), -1, ValueError, r"log\(-2\)"),
        (lambda w, x: where(x > 0, (w * x).log(), w), 0, ValueError, r"log\(0\)"),
        (lambda w, x: [(w * x).sqrt(), w][1], -2, ValueError, r"sqrt\(-4\)"),
        (lambda w, x: 1 / (w * x).exp(), 400, OverflowError, r"exp\(800\)"),
        (lambda w, x: (w / x).tanh(), 0, ZeroDivisionError, "2 / 0"),
        (lambda w, x: w * (1 / x > 1), 0, ZeroDivisionError, ".*by zero"),
        (lambda w, x: where(w * x > 0, w, 1), math.nan, ValueError, ".*NaN"),
        *[(lambda w, x: take([w, w], x), at, IndexError, "index") for at in (2, -1, 0.5, 1e300)],
        (lambda w, x: nn.cross_entropy([w * x, w], x), 2, IndexError, "index 2"),
    ],
)
def test_a_bad_row_raises_what_eager_raises_with_its_number(function, bad, error, message):
    w, column = Value(2.0), [1] * 40
    column[37] = column[39] = bad
    compiled = jit(lambda x: function(w, x))
    for attempt in compiled.mean, compiled.map, lambda x: nn.fit(compiled, nn.SGD([w]), (x,)):
        with pytest.raises(error, match=f"row 37: {message}"):
            attempt(column)


def test_rows_that_are_not_finite():
    w = Value(2.0)
    assert jit(lambda x: w * x).map([1, 1e308, -math.inf]).tolist() == [2, math.inf, -math.inf]
    with pytest.raises(ArithmeticError, match="in row 1"):
        jit(lambda x: w * x).mean([1, 1e308]).backward()
    loss = jit(lambda x: (w * x).sqrt()).mean([2, 2, 0, 8])
    with pytest.raises(ArithmeticError, match=r"sqrt\(0\) in row 2"):
        loss.backward()
    assert (loss.data, w.grad) == (2, 0)
    assert_same_mean(lambda x: ((w * x).sqrt() - 1).relu(), [w], [2, 0, 3, 0, 0, 8])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (([1, 2], [1]), r"\[2, 1\]"),
        (([[1, 2], ["3"]],), "plain numbers"),
        ((["1"],), "plain numbers"),
        (([Value(1)],), "plain numbers"),
        (([2**53 + 1],), "beyond 2"),
        ((np.ma.masked_equal([1, 2], 2),), "masked"),
        (([],), "at least one row"),
    ],
)
def test_bad_columns(columns, message):
    with pytest.raises((TypeError, ValueError), match=message):
        jit(lambda *row: Value(1.0)).mean(*columns)


def test_an_endless_function_is_stopped(monkeypatch):
    def endless(x):
        while True:
            x = x + 1

    monkeypatch.setattr(recorder, "MAX_OPS", 1000)
    with pytest.raises(TypeError, match="over 1,000 ops"):
        jit(endless).map([1])


def test_a_dropped_function_frees_its_code():
    function = jit(lambda x: x + 1)
    function.map([1])
    [code] = [weakref.ref(machine._engine) for machine in function._cache.machines.values()]
    del function
    assert code() is None


def test_without_the_extra_it_says_what_to_install():
    program = "import sys; sys.modules['llvmlite'] = None; from engine import jit; jit(abs)"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert 'pip install ".[jit]"' in done.stderr


def test_jit_stays_callable_once_its_package_is_imported():
    assert engine.jit(abs)(-2) == 2


def test_a_closed_gate_also_shields_what_was_computed_once_for_all_rows():
    w = Value(0.0)
    assert_same_mean(lambda x: (w.sqrt() * x - 1).relu() + w, [w], [1, 2])
    with pytest.raises(ArithmeticError, match=r"sqrt\(0\)"):
        jit(lambda x: w.sqrt() * x).mean([0, 0]).backward()


def fills_in(x):
    halves = np.zeros_like(x)
    halves[0] = x[0] / 2
    return halves[0]


@pytest.mark.parametrize(
    ("function", "cure"),
    [
        (lambda x: (x[0] > 0) + (x[1] > 0), r"1 \* \(a > b\)"),
        (lambda x: (x[0] * 2 > 0) + (x.sum() > 0), r"1 \* \(a > b\)"),
        (lambda x: (x[0] > 0) * (x[1] > 0) + (x[0] > 0), r"1 \* \(a > b\)"),
        (lambda x: (np.tanh(x[0]) > 0) + (x[1] > 0), r"1 \* \(a > b\)"),
        (fills_in, "Make the column floats"),
        (lambda x: engine.values(np.ones((4, 2)))[x[0]][0], "engine.take"),
        (lambda x: engine.values(np.ones((4, 2)))[x[0], 1], "engine.take"),
    ],
)
def test_where_numpy_would_do_something_else(function, cure):
    with pytest.raises(TypeError, match=cure):
        jit(function).map(np.array([[1, 3]]))


def test_comparisons_that_numpy_does_count():
    function = jit(lambda x: [1 * (x[0] > 0) + (x[1] > 0), sum(a > 0 for a in x), x.sum()])
    assert function.map(np.array([[1, 3], [-1, 3]])).tolist() == [[2, 2, 4], [1, 1, 2]]
    assert (
        jit(lambda x: (engine.tanh(x[0]) > 0) + (engine.tanh(x[1]) > 0)).map(np.ones((1, 2))) == 2
    )
    assert jit(lambda x: (x[0] > 0) + (x[1] > 0)).map([[1, 3]]).tolist() == [2]


def test_a_sum_that_is_exactly_0_closes_the_same_gate():
    w = engine.values([0.1, 0.2, -0.1, -0.2])
    assert_same_mean(lambda x: engine.dot(x, w).relu(), w, [[1] * 4])


def test_an_array_of_floats_made_from_integers_can_be_written_to():
    def function(x, scale):
        made = scale(x)
        made[0] = x[1] / 4
        return made.sum()

    row = np.array([[1, 3]])
    for scale in lambda x: x / 2, lambda x: 0.5 * x:
        assert jit(partial(function, scale=scale)).map(row).tolist() == [2.25]
    with pytest.raises(TypeError, match="Make the column floats"):
        jit(partial(function, scale=lambda x: -x * 2 + x[0])).map(row)
