"""A matrix that is updated while its gradient is computed trains as it does in eager code."""

import random

import numpy as np
import pytest

import engine
import nn
from engine import Value, jit
from engine.jit.planning import updates
from tests.jit.compare import close

X = np.random.default_rng(0).normal(size=(12, 9)).tolist()


@pytest.fixture(autouse=True)
def every_matrix_is_large(monkeypatch):
    monkeypatch.setattr(updates, "_LARGE", 20)


def plain(model):
    return lambda x: (model(x) - x[0]) ** 2


def with_a_layer_used_twice(model):
    return lambda x: (model(model.layers[0](x)) - x[0]) ** 2


def with_a_penalty(model):
    return lambda x: plain(model)(x) + 0.01 * sum(w * w for w in model.layers[1].parameters())


def fused_loops(loss):
    [machine] = loss._cache.machines.values()
    return sum(len(loop.shape) > 1 for loop, _ in machine.plan.updates)


@pytest.mark.parametrize("size", [1, 5])
@pytest.mark.parametrize(
    ("make_loss", "optimizer", "fused"),
    [(plain, nn.Adam, 2), (with_a_layer_used_twice, nn.SGD, 1), (with_a_penalty, nn.Adam, 1)],
)
def test_training_agrees(processor, make_loss, optimizer, fused, size, python_steps):
    ends = []
    for wrap in (lambda loss: loss), jit:
        model = nn.MLP(9, [9, 11, 1], engine.tanh, rng=random.Random(0))
        loss, chosen = wrap(make_loss(model)), optimizer(model.parameters(), 0.01)
        losses = nn.fit(loss, chosen, (X,), 4, size, 0)
        numbers = engine.data_of(chosen.params) + engine.grad_of(chosen.params)
        ends.append(sum(chosen.state, losses + numbers))
    assert ends[1] == close(ends[0])
    assert not python_steps
    assert fused_loops(loss) == fused


@pytest.mark.parametrize("size", [1, 4])
def test_a_run_that_diverges_stops_where_eager_code_does(size):
    ends = []
    for wrap in (lambda loss: loss), jit:
        model = nn.MLP(9, [9, 1], None, rng=random.Random(0))
        optimizer = nn.SGD(model.parameters(), 0.7)
        with pytest.raises(nn.DivergenceError):
            nn.fit(wrap(plain(model)), optimizer, (X,), 200, size, 0)
        ends.append([optimizer.steps, *engine.data_of(optimizer.params)])
    assert ends[1] == close(ends[0])


def test_a_rule_that_fails_for_one_weight_changes_none():
    class Signs(nn.Optimizer):
        def rule(self, lr, step):
            return lambda weight, gradient: (weight - lr * gradient / abs(gradient),)

    layer = nn.Layer(9, 9, None, bias=False)
    before, row = engine.data_of(layer.parameters()), [1.0] * 8 + [0.0]
    with pytest.raises(ZeroDivisionError, match="No parameter was changed"):
        nn.fit(jit(lambda x: sum(layer(x)) ** 2), Signs(layer.parameters(), 0.1), ([row],), 3)
    assert engine.data_of(layer.parameters()) == before


def test_rows_of_different_lengths_one_at_a_time():
    ends = []
    for wrap in (lambda loss: loss), jit:
        w = Value(0.5)
        loss = wrap(lambda row, w=w: (w * sum(row) - 1) ** 2)
        ends.append(nn.fit(loss, nn.SGD([w], 0.01), ([[1], [2, 3]],), 5, 1, 0))
    assert ends[1] == close(ends[0])
