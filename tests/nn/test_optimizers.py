import math

import numpy as np
import pytest

import engine
import nn
from engine import Value


def test_parameters_may_be_nested():
    matrix, vector, neuron = engine.values(np.ones((2, 2))), [Value(2), Value(3)], nn.Neuron(1)
    optimizer = nn.SGD([matrix, {"b": vector}, (neuron, vector[0])])
    assert optimizer.params == [*matrix.ravel(), *vector, *neuron.parameters()]
    assert nn.SGD(matrix).params == nn.SGD(p for p in matrix.flat).params == [*matrix.ravel()]


def test_a_float32_written_to_data_does_not_swallow_small_updates():
    w = Value(0.0)
    w.data = np.float32(1000)
    nn.fit(lambda: (w - 999) ** 2, nn.SGD([w], 1e-5), steps=5000)
    assert w.data == pytest.approx(999 + (1 - 2e-5) ** 5000, abs=1e-9)


@pytest.mark.parametrize("optimizer", [nn.SGD, nn.Adam])
@pytest.mark.parametrize("kind", [np.float32, np.float64, np.array, int])
def test_steps_are_float64_whatever_was_written(optimizer, kind):
    outcomes = []
    for convert in float, kind:
        w, idle = Value(0.0), Value(1.0)
        rule = optimizer([w, idle])
        w.data, w.grad, idle.grad = convert(1000), convert(3), None
        rule.lr = 2.0**-20 if convert is float else np.float32(2.0**-20)
        rule.step()
        outcomes.append([(type(p.data), p.data) for p in (w, idle)])
    assert outcomes[0] == outcomes[1] and 999 < w.data < 1000 and idle.data == 1


def test_a_rule_that_fails_names_the_parameter_and_changes_nothing():
    used, unused = Value(1.0), Value(2.0, "unused")
    optimizer = nn.Adam([used, unused])
    optimizer.eps = 0.0
    with pytest.raises(ZeroDivisionError, match=r"Adam cannot update params\[1\].*unused"):
        nn.fit(lambda: used * used, optimizer)
    assert (used.data, unused.data, optimizer.steps) == (1, 2, 0)


@pytest.mark.parametrize("update", [lambda w, g: w - g, lambda w, g: (w - g, g)])
def test_an_update_of_the_wrong_shape_is_refused(update):
    class Mine(nn.Optimizer):
        def rule(self, lr, step):
            return update

    with pytest.raises(TypeError, match="must return a tuple of 1"):
        Mine([Value(1.0), Value(2.0)], 0.1).step()


@pytest.mark.parametrize("scale", [1, 1e200])
def test_clipping_keeps_the_direction_and_gives_the_norm(scale):
    a, b, idle = Value(0.0), Value(0.0), Value(0.0)
    a.grad, b.grad, idle.grad = 3 * scale, -4 * scale, None
    assert nn.clip_grad_norm([[a, b], a, idle], 1) == pytest.approx(5 * scale)
    factor = scale / (5 * scale + 1e-6)  # PyTorch's formula
    assert (a.grad, b.grad) == pytest.approx((3 * factor, -4 * factor), rel=1e-14)
    before = a.grad
    nn.clip_grad_norm([a, b], 2)
    assert a.grad == before


def test_a_gradient_that_is_not_finite_cannot_be_clipped():
    a, b = Value(0.0), Value(0.0)
    a.grad, b.grad = math.inf, 1.0
    with pytest.raises(ArithmeticError, match="norm is inf"):
        nn.clip_grad_norm([a, b], 1)
    assert b.grad == 1
