"""grad, jacobian, jvp, backprop by hand, and arrays of Values."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import engine
import nn
from engine import Value, backprop, data_of, grad, grad_of, jacobian, jvp, values
from engine.support import replay
from tests import graphs

points = st.lists(graphs.numbers, min_size=1, max_size=3)


def test_grad_of_one_value_is_one_value():
    x = Value(2.0)
    assert grad(grad(x**3, x), x).data == 12
    with pytest.raises(TypeError, match="jacobian"):
        grad([x, x], x)
    with pytest.raises(TypeError, match="needs Values"):
        grad(x, 2.0)


def test_the_jacobian_of_the_gradient_is_the_hessian():
    x, y = xs = values(np.array([2.0, 3.0]))
    assert data_of(jacobian([x * y, x + 1, y.detach()], xs)) == [[3, 2], [1, 0], [0, 0]]
    assert data_of(jacobian(grad(x**3 * y, xs), xs)) == [[36, 12], [12, 0]]
    assert grad_of(xs).tolist() == [0, 0]


@given(graphs.recipes, points)
def test_forward_mode_agrees_with_the_jacobian(recipe, point):
    xs, direction = values(point), [0.5, -2, 0][: len(point)]
    first = graphs.build(recipe, xs)
    ys = [first, first.sin() * xs[0], xs[-1]]
    expected = np.array(data_of(jacobian(ys, xs))) @ direction
    assert jvp(ys, xs, direction) == pytest.approx(expected, rel=1e-10, abs=1e-12)


def test_forward_mode_keeps_the_rules():
    x, other = Value(0.0), Value(2.0)
    assert jvp((x.sqrt() - 1).relu() + x, x, 1) == [1]
    assert jvp(x.sqrt() + other, [x, other], [0, 1]) == [1]
    with pytest.raises(ArithmeticError, match=r"sqrt\(0\)"):
        jvp(x.sqrt(), x, 1)
    with pytest.raises(ValueError, match="direction of 2 numbers, got 1"):
        jvp(x + other, [x, other], [1])


@given(graphs.recipes, points)
def test_by_hand_and_edge_by_edge_give_what_backward_gives(recipe, point):
    graph = backprop.nodes(graphs.build(recipe, values(point)))
    graph[-1].grad = 1.0
    for node in reversed(graph):
        node.backward_step()
    by_hand = grad_of(graph)
    for node in graph:
        node.grad = 0.0
    graph[-1].backward()
    assert by_hand == pytest.approx(grad_of(graph), rel=1e-12, abs=1e-14)
    last = {edge.operand: edge.after for edge in replay.edges(graph)}
    assert [last.get(node, 0.0) for node in graph[:-1]] == grad_of(graph[:-1])


def test_a_step_by_hand_that_fails_changes_nothing():
    x, y = Value(0.0), Value(0.5)
    power = x**y
    power.grad, y.grad = 1.0, 7.0
    with pytest.raises(ArithmeticError, match=r"0 \*\* 0.5"):
        power.backward_step()
    assert (x.grad, y.grad) == (0, 7)


@pytest.mark.parametrize("numbers", [2, [1, [2.0, 3]], (1, 2), {"w": [1, 2]}, []])
def test_nested_numbers_keep_their_shape(numbers):
    assert data_of(values(numbers)) == numbers


def test_arrays_of_values():
    numbers, x = np.arange(6, dtype=np.float32).reshape(2, 3) / 4, np.array([1.0, -2.0, 0.5])
    weights = values(numbers)
    hidden = engine.tanh(weights @ x)
    hidden.sum().backward()
    expected = np.tanh(numbers @ x)
    assert data_of(hidden).dtype == float and data_of(hidden) == pytest.approx(expected)
    assert grad_of(weights) == pytest.approx(np.outer(1 - expected**2, x))
    assert data_of(engine.maximum(weights[0, 2], weights[0])).tolist() == [0.5] * 3
    assert engine.exp(np.zeros((2, 0))).shape == (2, 0)
    assert engine.exp(x).dtype == float and engine.exp(x)[0] == math.e


def test_slips_with_arrays_are_named():
    matrix = values(np.ones((2, 2)))
    for reduce_over_some_axis in engine.sum, engine.logsumexp, nn.softmax:
        with pytest.raises(TypeError):
            reduce_over_some_axis(matrix)
    with pytest.raises(TypeError, match="Use the Value as it is"):
        values(matrix)
    with pytest.raises(ValueError, match="NaN"):
        values(np.array([1.0, math.nan]))
    with pytest.raises(TypeError, match="engine.values"):
        grad_of([1.0])
