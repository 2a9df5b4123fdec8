"""What `parameters()` finds and refuses, and saving and loading their numbers."""

import copy
import json
import math
import pickle

import numpy as np
import pytest

import engine
import nn
from engine import Value, data_of, jit


class Mixed(nn.Module):
    def __init__(self):
        self.table, self.body = nn.Embedding(3, 2), jit(nn.MLP(2, [2, 1]))
        self.matrix, self.gain = engine.values(np.random.rand(2, 3)), Value(np.random.rand())
        self.more = {"pair": (Value(np.random.rand()), None), 7: [Value(np.random.rand())]}


class Remembering(nn.Module):
    def __init__(self):
        self.layer, self.history = nn.Layer(2, 2), []

    def __call__(self, x):
        self.x, self.out = x, self.layer(x)
        self.history.append(self.out)
        return self.out

    def forward(self, x):
        self.plain = self.layer.neurons[0].b * x
        return self.plain


def test_a_jitted_module_keeps_its_parameters():
    model = Mixed()
    assert len(model.parameters()) == 6 + 9 + 6 + 1 + 2


def test_weights_that_were_scaled_into_nodes_are_refused():
    model = nn.MLP(2, [2, 1])
    model([1, 2])
    neuron = model.layers[0].neurons[1]
    neuron.w = [w * 0.1 for w in neuron.w]
    with pytest.raises(TypeError, match=r"layers\[0\].neurons\[1\].w\[0\] was computed.*w.data"):
        model.parameters()


def test_a_weight_that_starts_as_a_node_is_refused_until_it_is_detached():
    model = nn.Module()
    model.b, model.w = Value(0.0), Value(1.0) * 0.1
    for search in model.parameters, model.state_dict, model.zero_grad:
        with pytest.raises(TypeError, match=r"^w was computed, as 1 \* 0.1, so it is no leaf"):
            search()
    model.w = model.w.detach()
    assert model.parameters() == [model.b]


@pytest.mark.parametrize(
    "clone", [lambda it: it, copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))]
)
def test_activations_are_passed_over(clone):
    model, outside = Remembering(), [Value(1.0), Value(2.0)]
    model.last_loss = engine.sum(model([x * 2 for x in outside]))
    model.forward(3.0)
    model = clone(model)
    assert model.parameters() == model.layer.parameters()


def test_a_row_kept_from_a_call_is_not_saved_twice():
    model = nn.Module()
    model.body, model.table = Remembering(), nn.Embedding(3, 2)
    state = model.state_dict()
    model.body(model.table[1])
    assert model.state_dict() == state


def test_the_state_has_plain_names_and_numbers():
    model = nn.MLP(2, [1])
    first, second, _ = data_of(model.parameters())
    assert model.state_dict() == {
        "layers.0.neurons.0.w": [first, second],
        "layers.0.neurons.0.b": 0.0,
    }
    state = Mixed().state_dict()
    assert np.shape(state["table.weight"]) == (3, 2) and np.shape(state["matrix"]) == (2, 3)


def test_the_state_goes_through_json_into_the_same_values():
    source, target = Mixed(), Mixed()
    before = target.parameters()
    target.load_state_dict(json.loads(json.dumps(source.state_dict())))
    assert target.parameters() == before
    assert data_of(before) == data_of(source.parameters())


def test_weights_held_back_from_training_are_saved_too():
    class Picky(nn.Module):
        def __init__(self):
            self.frozen, self.trained, hidden = Value(1), Value(2), Value(3)
            self.fetch = lambda: hidden

        def parameters(self):
            return [self.trained, self.fetch()]

    assert Picky().state_dict() == {"frozen": 1, "trained": 2, "parameters": [3]}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda state: state.pop("more.7"), "lacks 'more.7'"),
        (lambda state: state.update(extra=1), "has no 'extra'"),
        (lambda state: state["matrix"][1].pop(), r"matrix\[1\] is a list of 3 .* a list of 2"),
        (lambda state: state.update(gain=[1.0]), "gain is one number .* a list of 1"),
        (lambda state: state.update(gain="1.0"), "gain in the state: expected a real number"),
        (lambda state: state.update(gain=math.nan), "gain in the state: .*NaN"),
    ],
)
def test_a_state_that_does_not_fit_changes_nothing(spoil, message):
    model, state = Mixed(), Mixed().state_dict()
    before = model.state_dict()
    spoil(state)
    with pytest.raises((TypeError, ValueError), match=message):
        model.load_state_dict(state)
    assert model.state_dict() == before


def test_a_shared_weight_needs_one_number():
    model = nn.Module()
    model.first = model.second = Value(1.0)
    with pytest.raises(ValueError, match="second is shared"):
        model.load_state_dict({"first": 2.0, "second": 3.0})
