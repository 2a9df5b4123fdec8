import copy
import math
import pickle
import random
import statistics
from collections import deque
from types import SimpleNamespace

import numpy as np
import pytest

import engine
import nn
from engine import Value


def data(values):
    return [value.data for value in values]


def test_a_neuron_is_its_formula():
    neuron = nn.Neuron(2, engine.tanh)
    neuron.b.data = 0.5
    first, second, bias = data(neuron.parameters())
    for x in [3, 4], (Value(3), 4.0), np.array([3, 4], np.float32):
        assert neuron(x).data == math.tanh(first * 3 + second * 4 + bias)


def test_shapes():
    model = nn.MLP(2, [16, 16, 1])
    assert len(model.parameters()) == 337
    assert repr(model) == "MLP[Layer(2, 16, relu), Layer(16, 16, relu), Layer(16, 1, linear)]"
    assert isinstance(model([1.0, 2.0]), Value)
    assert len(nn.MLP(2, [1, 2])([1.0, 2.0])) == 2
    assert len(nn.MLP(2, [3, 1], bias=False).parameters()) == 9


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: nn.Neuron(3)([1.0, 2.0]), "3 inputs, but got 2"),
        (lambda: nn.MLP(2, [4, 1])([1, 2, 3]), "2 inputs, but got 3"),
        (lambda: nn.mse([1, 2], [1]), "2 predictions, but 1"),
        (lambda: nn.MLP(2, []), "layers"),
        (lambda: nn.Layer(2, 0), "outputs"),
    ],
)
def test_wrong_sizes_are_named(mistake, message):
    with pytest.raises(ValueError, match=message):
        mistake()


def test_parameters_are_found_once_wherever_they_lie():
    class Picky(nn.Module):
        def __init__(self):
            self.used, self.frozen = Value(5), Value(-1)

        def parameters(self):
            return [self.used]

    model, inner = nn.Module(), nn.Module()
    model.first = inner.shared = Value(1)
    inner.owner, inner.cached = model, model.first * 2
    model.rest = {"rows": [[Value(2)], (Value(3), "text")], "array": np.array([[Value(4)]])}
    model.parts = deque([inner, inner, SimpleNamespace(picky=Picky())])
    assert data(model.parameters()) == [1, 2, 3, 4, 5]
    inner.cached.backward()
    model.zero_grad()
    assert model.first.grad == 0
    model.unordered = {Value(6)}
    with pytest.raises(TypeError, match="order of a set"):
        model.parameters()


@pytest.mark.parametrize("inputs", [4, 400])
def test_starting_weights_are_scaled_to_the_fan_in(inputs):
    weights = data(nn.Layer(inputs, 4000 // inputs, bias=False).parameters())
    assert statistics.variance(weights) == pytest.approx(1 / inputs, rel=0.1)


def test_a_generator_of_ones_own_leaves_the_global_one_alone():
    state = random.getstate()
    first, second = (data(nn.MLP(2, [3, 1], rng=random.Random(7)).parameters()) for _ in range(2))
    assert first == second and random.getstate() == state


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_a_trained_model_and_its_optimiser_can_be_copied(clone):
    model = nn.MLP(2, [3, 1], engine.tanh)
    optimizer = nn.Adam(model.parameters(), 0.1)

    def train(model, optimizer):
        return nn.fit(lambda: model([1, 2]) ** 2, optimizer, steps=3)

    train(model, optimizer)
    twins = clone((model, optimizer))
    assert train(model, optimizer) == train(*twins)


def test_functions():
    assert nn.one_hot(1, 3) == [0.0, 1.0, 0.0]
    assert nn.softmax([1e16, -math.inf, 1e16]) == [0.5, 0.0, 0.5]
    assert data(nn.log_softmax([Value(0), Value(800)])) == [-800, 0]
    assert nn.cross_entropy([0, math.log(3)], 1) == pytest.approx(-math.log(0.75))
    assert (nn.mse([Value(1), 2], np.array([3, 2])).data, nn.mse(1, 4)) == (2, 9)
    for index in -1, 3:
        with pytest.raises(IndexError):
            nn.one_hot(index, 3)
        with pytest.raises(IndexError):
            nn.cross_entropy([1, 2, 3], index)


@pytest.mark.parametrize("logit", [0, 999, 1e12, 1e17, -1e17, 1e300])
def test_huge_logits_lose_no_digits(logit):
    logits = [Value(logit), Value(logit)]
    loss = nn.cross_entropy(logits, 1)
    loss.backward()
    compiled = engine.jit(lambda target: nn.cross_entropy(logits, target)).mean([0, 1])
    numbers = [loss.data, compiled.data, -nn.log_softmax(logits)[0].data]
    numbers += [nn.cross_entropy([logit, logit], 0), -nn.log_softmax(np.array([logit, logit]))[0]]
    assert numbers == pytest.approx([math.log(2)] * 5, abs=1e-12)
    assert engine.grad_of(logits) == [0.5, -0.5]


def test_the_usual_cross_entropy_is_two_nodes():
    logits = engine.values([1.0, -math.inf, 3.0])
    loss = nn.cross_entropy(logits, 2)
    assert (loss.operands[0].operands, loss.operands[1]) == (tuple(logits), logits[2])


def test_an_embedding_gives_its_rows():
    table = nn.Embedding(50, 20, rng=random.Random(0))
    assert table[3] == table(3) == table(np.int64(3)) == table.weight[3] == list(table)[3]
    assert table([1, 4]) == table(np.array([1, 4])) == [table.weight[1], table.weight[4]]
    assert statistics.variance(data(table.parameters())) == pytest.approx(1, rel=0.15)
    row = table[0]
    row += table[1]
    assert len(table.parameters()) == 1000 and len(table[0]) == 20
    for index in -1, 50, 0.5:
        with pytest.raises(IndexError, match="from 0 to 49"):
            table[index]
