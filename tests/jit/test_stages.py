"""What the passes make of typical models, read from the stages as they print."""

import math
import re

import numpy as np
import pytest

import engine
import nn
from engine import Op, Value, jit
from engine.jit.ir.formulas import C_FUNCTIONS
from engine.jit.running import llvm
from tests.jit.compare import assert_same_mean, close

X = np.random.default_rng(0).normal(size=(64, 5))


def section(text, title):
    return text.partition(f"# {title}")[2].partition("\n#")[0]


@pytest.mark.parametrize(
    "product",
    [
        lambda matrix, x: [engine.dot(row, x) for row in matrix],
        lambda matrix, x: [sum(w * a for w, a in zip(row, x)) for row in matrix],
        lambda matrix, x: [engine.sum(a * w for w, a in zip(row, x)) for row in matrix],
        lambda matrix, x: matrix @ x,
    ],
)
def test_any_spelling_becomes_one_matrix_product(product):
    matrix = engine.values(np.ones((7, 5)))
    stages = jit(lambda x: engine.sum(map(engine.tanh, product(matrix, x)))).stages(X)
    assert stages["record"].count("= dot(") == 7
    assert re.search(r"for i<7, j<5: .* = sum\(weights\[i \+ 7\*j\] \* row", stages["vectorise"])
    assert "weights: float[35]" in stages["differentiate"]
    assert stages["fuse"].count("d_weights[") == 1


def test_work_on_parameters_alone_is_done_once():
    w = Value(0.5)
    text = jit(lambda x: w.exp() * x[0]).stages(X)["fuse"]
    assert "exp(" in section(text, "before the rows")
    assert "exp(" not in section(text, "for each row")
    assert "d_weights" in section(text, "after the rows")


def test_work_on_an_index_alone_is_done_once_for_each_value():
    table, rng = nn.Embedding(6, 6), np.random.default_rng(0)
    columns = rng.integers(6, size=(2, 50))

    def loss(i, j):
        return nn.cross_entropy([x.tanh() for x in table[i]], j) * engine.log(1 + i)

    text = jit(loss).stages(*columns)["fuse"]
    assert "exp(" in section(text, "before the rows")
    assert "exp(" not in section(text, "for each row")
    assert_same_mean(loss, table.parameters(), *columns.tolist())
    columns[0, 7] = 6
    with pytest.raises(IndexError, match="row 7"):
        jit(loss).mean(*columns)


def test_a_value_of_the_index_that_no_row_has_may_fail():
    table = engine.values([1.0, 2.0, -1.0])
    assert_same_mean(lambda i: engine.take(table, i).sqrt(), table, [0, 1] * 10)


def test_rows_or_features_go_in_the_lanes_whichever_fills_them():
    narrow, wide = nn.MLP(5, [3, 1]), nn.MLP(5, [64, 1])
    assert "rows side by side" in jit(narrow).stages(X)["tiles"]
    tiles = jit(wide).stages(X, batch_size=1)["tiles"]
    assert "features side by side" in tiles
    assert re.search(rf"×{llvm.host().lanes}.*sum\(weights\[i \+ 64\*j\]", tiles)


@pytest.mark.parametrize("function", C_FUNCTIONS, ids=C_FUNCTIONS.get)
def test_any_op_whose_value_is_a_function_of_c_compiles(function):
    pair = function in (math.atan2, math.copysign, math.fmod, math.hypot, math.pow, math.remainder)
    points = [
        [1.5, 0.4] if pair else [x] for x in ([1.5] if function is math.acosh else [0.3, 0.9])
    ]
    op = Op("op", function, lambda out, *xs: (1.0,) * len(xs))
    found = jit(lambda point: op(*point)).map(points)
    assert found.tolist() == close([function(*point) for point in points])


def test_functions_of_math_with_more_operands_than_in_c():
    for function, point in (math.log, [8, 2]), (math.hypot, [1, 2, 2]):
        op = Op("op", function, lambda out, *xs: (1.0,) * len(xs))
        assert jit(lambda x, op=op: op(*x)).map([point]).tolist() == close([3])


def test_a_wide_op_of_ones_own_keeps_its_gates_and_its_errors():
    def slopes(out, *xs):
        return [engine.where(x > 0, 1 / engine.sum(xs), None) for x in xs]

    op, w = Op("op", lambda *xs: engine.log(engine.sum(xs)), slopes), engine.values([1.0] * 6)

    def function(x):
        return engine.where(x[0] > 0, op(*(a * b for a, b in zip(w, x))), w[0])

    assert_same_mean(function, w, [[1, -2, 3, 4, -5, 6], [-1, 2, 0, 0, 0, 0]])
    with pytest.raises(ValueError, match="row 0"):
        jit(function).mean([[-1] * 6])
