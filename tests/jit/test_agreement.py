"""Every op, and random graphs, compiled against eager, on each width of vector."""

import math
import random
from collections import namedtuple

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import engine
import nn
from engine import Op, Value, jit, take, where
from engine.jit.running import machine
from engine.ops import OPS
from tests import graphs
from tests.jit.compare import assert_same_mean, close, outcome, without_fallback
from tests.table import REFERENCE


def agree(function, leaves, *columns):
    results = list(map(function, *columns))
    compiled = without_fallback(function)
    assert outcome(compiled.mean(*columns), leaves) == close(outcome(engine.mean(results), leaves))
    return compiled, [result.data for result in results]


@pytest.mark.parametrize("name", REFERENCE)
def test_every_op(name):
    points = REFERENCE[name][1]
    # A scale of its own for each row and operand, so that no gradient hides in a sum.
    rows = [point for point in points if len(point) == len(points[-1])]
    scales = [[Value(1.0) for _ in point] for point in rows]

    def function(number, point):
        return OPS[name](*(w * x for w, x in zip(take(scales, number), point)))

    compiled, expected = agree(function, sum(scales, []), range(len(rows)), rows)
    assert compiled.map(range(len(rows)), rows).tolist() == close(expected)


@settings(max_examples=12)
@given(graphs.recipes, st.sampled_from([1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 65]))
def test_random_graphs(processor, recipe, rows):
    rng = random.Random(rows)
    leaves = [Value(rng.uniform(-2, 2)) for _ in range(2)]
    data = [[rng.uniform(-2, 2), rng.uniform(-2, 2)] for _ in range(rows)]
    agree(lambda x: graphs.build(recipe, [*leaves, *x]) * leaves[0], leaves, data)


@pytest.mark.parametrize(("sizes", "rows"), [([1, 1, 2], 1), ([3, 7, 13, 4], 9), ([19, 23, 5], 70)])
def test_networks(processor, sizes, rows):
    model, rng = nn.MLP(sizes[0], sizes[1:], engine.tanh), np.random.default_rng(0)
    x, y = rng.normal(size=(rows, sizes[0])), rng.integers(sizes[-1], size=rows)
    agree(lambda x, y: nn.cross_entropy(model(x), y), model.parameters(), x, y)


@pytest.mark.parametrize("name", ["exp", "log", "tanh", "sin", "cos"])
def test_vector_maths_against_mpmath(processor, name):
    rng = np.random.default_rng(1)
    angles = [*rng.normal(size=200), *10 ** rng.uniform(-20, 20, 200), 0]
    angles += [n * math.pi / 2 for n in (1, 2, -3, 4, 29, 204551, 667_000)]
    points = {
        "exp": [*rng.uniform(-745, 709.7, 300), *rng.normal(size=300), 0, -745.1, -800, -math.inf],
        "log": [*10 ** rng.uniform(-323, 308, 300), *rng.uniform(0.5, 2, 300), 1, 1 + 2**-52],
        "tanh": [*rng.uniform(-22, 22, 300), *10 ** rng.uniform(-300, 0.3, 300), 0, -math.inf],
    }.get(name, angles)
    for x, found in zip(points, without_fallback(OPS[name]).map(points)):
        with mp.workdps(40):
            exact = float(REFERENCE[name][0](mp.mpf(x)))
        assert abs(found - exact) <= 3 * math.ulp(exact)


scale = 2.0
leaky = Op(
    "leaky", lambda x: x if x > 0 else x / scale, lambda out, x: (1 if x > 0 else 1 / scale,)
)
softplus = Op(
    "softplus",
    lambda x: x if x > 30 else engine.log(1 + engine.exp(x)),
    lambda out, x: (engine.sigmoid(x),),
)
clip = Op("clip", lambda x: engine.minimum(x, 1), lambda out, x: (where(x < 1, 1.0, None),))


@pytest.mark.parametrize(
    "function",
    [
        lambda w, x: leaky(w[0] * x) + softplus(w[1] * x * 900) + clip(w[2] * x),
        lambda w, x: w[0] * (w[1] * x).detach() + w[2].detach() * w[2] + (w[0] * x).data * w[1],
        lambda w, x: where((x > -1) & (x < 1) | (x == 2), w[0], w[1] * x) + (x != 0) * w[2],
        lambda w, x: engine.logsumexp([where(x > 0, w[0], -math.inf), w[1] * x]),
        lambda w, x: nn.softmax([w[0] * x, -math.inf, w[1]])[0],
        lambda w, x: (w[0] * x).relu().sqrt() + abs(w[1] * x) + engine.maximum(w[2] * x, 0),
        lambda w, x: sum((w[0] + x * x) ** n for n in (0, 1, 2, 3, -1, -2, 0.5, -0.5, 1.5, 20)),
        lambda w, x: engine.dot(nn.one_hot(abs(x), 3), w) * take([w[0] * x, 4, w[1]], abs(x)),
        lambda w, x: take([[w[0], 1], [w[0], w[1]], [2, w[0]]], abs(x))[1] * w[0],
        lambda w, x: engine.dot([w[0], -w[0]], [x * 3, x * 3]).relu() * w[1],
        lambda w, x: (np.array(w) * x + np.float32(2) * x).sum() + np.tanh(w[0] * x),
        lambda w, x: Value(x) * w[0] + Value(x).exp() + Value(3.0),
        lambda w, x: w[0] * x if isinstance(w[0] * x, Value) and isinstance(x, float) else w[1],
        lambda w, x: (2 * take(np.array([w, w[::-1], w]), abs(x)) + np.array(w)).sum(),
        lambda w, x: take({2: w[0], 0: w[1], 1: 5.0}, abs(x)) * w[2],
        lambda w, x: np.var([w[0] * x, w[1], w[2]]),
        lambda w, x: where(x > 0, np.array(w), 0).sum() + engine.maximum(w[1], np.ones(2) * x)[0],
        lambda w, x: w[0],
        lambda w, x: w[0] * w[0] + w[1] * w[2] + w[2] + 1,
    ],
)
def test_idioms(function):
    w = [Value(0.1), Value(-0.7), Value(1.3)]
    agree(lambda x: function(w, x), w, [-2.0, -1.0, 0.0, 1.0, 2.0])


def test_a_mean_is_an_ordinary_value():
    model, x = nn.MLP(2, [4, 1], engine.tanh), np.random.default_rng(0).normal(size=(20, 2))
    params, shared = model.parameters(), model([1, 2]) * 3

    def function(x):
        return model(x) * shared

    def penalised(mean):
        return mean**2 + 0.1 * engine.dot(params, params)

    eager = outcome(penalised(engine.mean(map(function, x))), params)
    loss = penalised(jit(function).mean(x))
    with pytest.raises(TypeError, match="first derivatives only"):
        engine.grad(loss, params)
    params[0].data += 5  # gradients belong to the forward pass as it ran
    assert outcome(loss, params) == close(eager)


def test_a_mean_passes_the_gradient_check():
    model, x = nn.MLP(2, [3, 1], engine.tanh), np.random.default_rng(0).normal(size=(9, 2))
    compiled = jit(lambda x: model(x) ** 2)
    assert engine.gradcheck(lambda: compiled.mean(x), wrt=model.parameters())


def test_map_takes_lists_tuples_and_arrays_and_gives_rows():
    function = jit(lambda x, y: [x[0] + x[1], y[0][1] * 2, x[0] > 1])
    x, y = [(1, 2), (3, 4)], np.arange(8, dtype=np.float32).reshape(2, 2, 2)
    assert function.map(x, y).tolist() == [[3, 2, 0], [7, 10, 1]]
    assert function((1, 2), [[0, 1]]) == [3, 2, False]
    assert jit(lambda x: sum(x * 2)).map([np.array([1, 2])]).tolist() == [6]


def test_changes_are_seen_and_code_is_reused(monkeypatch):
    w = Value(1.0)
    function = jit(lambda x: w * x * scale)
    assert function.mean([1, 2]).data == 3
    monkeypatch.setitem(globals(), "scale", 4.0)
    w.data = 10
    assert (function.mean([1, 2]).data, len(function._cache.machines)) == (60, 1)
    through_op = jit(leaky)
    assert through_op.map([-8]) == [-2]
    monkeypatch.setitem(globals(), "scale", 8.0)
    assert through_op.map([-8]) == [-1]


def test_results_do_not_depend_on_the_number_of_threads(monkeypatch):
    monkeypatch.setattr(machine, "_THREAD_COST", 0)
    monkeypatch.setattr(machine.Helpers, "allowed", lambda self: 2)
    x, results = np.random.default_rng(0).normal(size=(701, 2)), []
    for threads in 1, 2, 3:
        model = nn.MLP(2, [16, 16, 1], rng=random.Random(0))
        loss = jit(lambda x, model=model: (model(x) - x[0] * x[1]) ** 2, threads)
        losses = nn.fit(loss, nn.Adam(model.parameters(), 0.01), (x,), 70)
        results.append((losses, loss.map(x).tolist(), outcome(loss.mean(x), model.parameters())))
    assert results[0] == results[1] == results[2]
    assert results[0][2] == close(outcome(engine.mean(map(loss, x.tolist())), model.parameters()))


def test_rows_keep_their_kind_of_container():
    point, pixels = namedtuple("point", "x y"), np.array([[200, 1]], np.uint8)
    assert jit(lambda row: 2 * row).map(pixels).tolist() == [[400, 2]]
    assert jit(lambda row: row.y).map([point(1, 2)]).tolist() == [2]
    for wrap in (lambda loss: loss), jit:
        w = Value(1.0)
        assert nn.fit(wrap(lambda row, w=w: w * sum(2 * row)), nn.SGD([w]), (pixels,), 1) == [402]


def test_one_jitted_function_may_call_another():
    inner = jit(lambda x: 2 * x)
    assert jit(lambda x: inner(x) + 1).map(inner.map([1])).tolist() == [5]


def test_a_table_whose_items_are_all_one_number_or_one_value():
    w = Value(0.5)
    compiled, expected = agree(lambda i: take([w, w], i) * take([3.0, 3.0], i), [w], [0, 1] * 40)
    assert compiled.map([0, 1] * 40).tolist() == expected


def test_each_row_keeps_its_own_kind_of_container():
    assert jit(lambda x: len(x * 2)).map([[1.0, 2.0], np.ones(2)]).tolist() == [4, 2]


def test_dots_that_overlap_add_up_their_gradients(processor):
    kernels, signal = engine.values([[0.3, -0.2, 0.5], [0.1, 0.7, 0.4]]), engine.values([0.5] * 7)

    def function(x):
        v = [s * (x + place) for place, s in enumerate(signal)]
        return sum(engine.dot(k, v[at : at + 3]) ** 2 for k in kernels for at in range(5))

    assert_same_mean(function, signal + sum(kernels, []), [0.25])
