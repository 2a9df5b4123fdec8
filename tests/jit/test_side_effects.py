"""Recording leaves the user's objects as they were, and other threads undisturbed."""

import copy
import functools
import pickle
import threading

import numpy as np
import pytest

import engine
import nn
from engine import Value, jit

X = [[0.5, -1.0], [1.0, 2.0]]


class Remembering(nn.Module):
    def __init__(self):
        self.layer, self.seen, self.by_name, self.calls = nn.Layer(2, 1, None), [], {}, 0

    def __call__(self, x):
        self.out = self.layer(x)
        self.seen.append(self.out.data)
        self.by_name["out"] = [Value(self.out.data)]
        self.calls += 1
        return self.out**2


class Running(nn.Module):
    def __init__(self, remember):
        self.layer, self.remember = nn.Layer(2, 1, None), remember
        self.mean, self.value, self.counts = 0.25, Value(0.25), np.zeros(2)

    def __call__(self, x):
        h = self.layer(x)
        self.remember(self, h)
        return (h - self.mean - self.value + self.counts[0]) ** 2


def uses(model):
    return [
        lambda: jit(model).mean(X),
        lambda: jit(model).map(X),
        lambda: nn.fit(jit(model), nn.SGD(model.layer.parameters(), 0), (X,), 2),
    ]


def test_what_a_module_keeps_is_put_back():
    model = Remembering()
    parameters = model.parameters()
    for use in uses(model):
        use()
        assert vars(model) == {"layer": model.layer, "seen": [], "by_name": {}, "calls": 0}
        assert model.parameters() == parameters
        assert {type(p) for p in parameters} == {Value}
    assert pickle.loads(pickle.dumps(model))(X[0]).data == model(X[0]).data


@pytest.mark.parametrize(
    "remember",
    [
        lambda self, h: setattr(self, "mean", 0.9 * self.mean + 0.1 * h.data),
        lambda self, h: setattr(self, "mean", self.mean + 1),
        lambda self, h: setattr(self.value, "data", 0.9 * self.value.data + 0.1 * h.data),
        lambda self, h: np.add(self.counts, 1, out=self.counts),
    ],
)
def test_a_running_statistic_is_refused_and_nothing_is_changed(remember):
    model = Running(remember)
    for use in uses(model):
        with pytest.raises(TypeError, match="jit: "):
            use()
        assert (type(model.mean), type(model.value.data)) == (float, float)
        assert (model.mean, model.value.data, *model.counts) == (0.25, 0.25, 0, 0)
    assert model(X[0]).data > 0


last = None


def test_variables_are_put_back_but_a_plain_log_stays():
    kept, log = 1.0, []

    def function(x):
        global last
        nonlocal kept
        last = kept = 2 * x
        log.append("called")
        return x

    assert jit(function).map([3]).tolist() == [3]
    assert (last is None, type(kept), log) == (True, float, ["called"] * 2)


def test_another_thread_gets_numbers():
    model, seen, copies, twins = nn.MLP(2, [3, 1], engine.tanh), [], [], []
    expected = model(X[0]).data

    def evaluate():
        seen.append((model(X[0]).data, model.parameters()[0].grad))

    def loss(x):
        thread = threading.Thread(target=evaluate)
        thread.start()
        thread.join()
        copies.append(threading.Thread(target=lambda: twins.append(copy.deepcopy(model))))
        copies[-1].start()
        return model(x) ** 2

    nn.fit(jit(loss), nn.SGD(model.parameters(), 0), (X,), 1)
    for thread in copies:
        thread.join()
    assert set(seen) == {(expected, 0.0)}
    assert {type(p) for twin in twins for p in twin.parameters()} == {Value}


def test_training_in_another_thread_is_not_undone():
    w = Value(1.0)

    def step():
        w.data += 1

    def function(x):
        thread = threading.Thread(target=step)
        thread.start()
        thread.join()
        return w * x

    assert (jit(function).map([2]).tolist(), w.data) == ([8], 4)


def test_weights_that_are_made_on_first_use_stay():
    class Lazy(nn.Module):
        def __call__(self, x):
            if not hasattr(self, "w"):
                self.w = [Value(0.5) for _ in x]
            self.out = engine.dot(self.w, x)
            return self.out

    model = Lazy()
    jit(model).mean(X).backward()
    assert (list(vars(model)), engine.grad_of(model.w)) == (["w"], [0.75, 0.5])


def test_a_cache_keeps_no_stand_in():
    w = Value(0.3)
    doubled = functools.cache(lambda: w.data * 2)
    with pytest.raises(TypeError, match="cannot remember"):
        nn.fit(jit(lambda: (w - doubled()) ** 2), nn.SGD([w]))
    assert doubled() == 0.6
