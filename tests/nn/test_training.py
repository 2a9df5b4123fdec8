import io
import math
import sys

import numpy as np
import pytest

import nn
from engine import Value, data_of, jit
from nn import progress


# The expected weights were computed by torch.optim 2.13 in float64.
@pytest.mark.parametrize(
    ("optimizer", "options", "expected"),
    [
        (nn.SGD, {}, 0.2786930576993361),
        (nn.SGD, {"momentum": 0.9, "weight_decay": 0.1}, -1.3932767998856417),
        (nn.SGD, {"momentum": 0.9, "nesterov": True}, -1.140007822930804),
        (nn.Adam, {}, 1.001796541110985),
        (nn.Adam, {"betas": (0.5, 0.9), "eps": 0.01, "weight_decay": 0.1}, 1.00958617526498),
    ],
)
def test_optimisers_follow_pytorch(optimizer, options, expected):
    w = Value(1.5)
    nn.fit(lambda: w.sin() + w * w, optimizer([w, w], 0.1, **options), steps=5)
    assert w.data == pytest.approx(expected, rel=1e-13)


def test_fit_finds_a_line_and_stops_when_converged():
    model, x = nn.Neuron(1, None), np.linspace(-1, 1, 9)
    optimizer = nn.SGD(model.parameters(), 0.3)
    losses = nn.fit(
        lambda x, y: nn.mse(model(x), y), optimizer, (x, 3 * x + 1), 1000, tolerance=1e-14
    )
    assert [p.data for p in model.parameters()] == pytest.approx([3, 1])
    changes = np.abs(np.diff(losses))
    assert changes[-11] > 1e-14 >= max(changes[-10:])


def rows_seen(seed):
    w, seen = Value(0.0), []
    nn.fit(lambda x: seen.append(x) or w * x, nn.SGD([w]), (range(10),), 10, 3, seed)
    return seen


def test_each_epoch_is_a_new_seeded_shuffle():
    seen = rows_seen(1)
    assert [sorted(seen[start : start + 10]) for start in (0, 10, 20)] == [list(range(10))] * 3
    assert seen[:10] != seen[10:20] and seen == rows_seen(1) != rows_seen(2)


def test_a_schedule_gives_the_rate_of_each_step():
    w = Value(0.0)
    optimizer = nn.SGD([w], 0.5)
    assert nn.fit(lambda: -w, optimizer, steps=4, schedule=lambda step: 10**step) == [
        0,
        -1,
        -11,
        -111,
    ]
    assert optimizer.lr == 0.5


@pytest.mark.parametrize("loss", [lambda w: w * w, lambda w: w.exp() + (-w).exp(), lambda w: w**4])
def test_divergence_suggests_a_smaller_rate(loss):
    w = Value(2.0)
    with pytest.raises(nn.DivergenceError, match="smaller learning rate, such as 0.5"):
        nn.fit(lambda: loss(w), nn.SGD([w], 5))
    assert math.isfinite(w.data)


def test_an_error_at_the_start_is_not_blamed_on_the_rate():
    w = Value(1.0)
    with pytest.raises(ValueError, match=r"(?s)log\(-2\).*row 1"):
        nn.fit(lambda x: (w * x).log(), nn.SGD([w]), ([1, -2],))


def test_ctrl_c_in_the_middle_of_an_update_leaves_a_whole_step():
    class Interrupting(Value):
        armed = False

        def __setattr__(self, name, value):
            if name == "data" and Interrupting.armed:
                Interrupting.armed = False
                raise KeyboardInterrupt
            super().__setattr__(name, value)

    params = [Value(0.0), Interrupting(0.0), Value(0.0)]
    Interrupting.armed = True
    with pytest.raises(KeyboardInterrupt):
        nn.fit(lambda: sum(params), nn.SGD(params, 1))
    assert [p.data for p in params] == [-1, -1, -1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data": ([1, 2], [1])}, r"\[2, 1\]"),
        ({"data": ([],)}, "at least 1"),
        ({"data": [1, 2]}, "tuple of columns"),
        ({"data": ([1],), "batch_size": 0}, "batch_size"),
        ({"steps": -1}, "steps"),
        ({"schedule": lambda step: math.nan}, "schedule"),
        ({}, "plain number"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        nn.fit(lambda *row: 1.0, nn.SGD([Value(1.0)]), **options)


@pytest.mark.parametrize(
    ("terminal", "wanted", "quiet", "shown"),
    [
        (True, True, 0, True),
        (False, True, 0, False),
        (True, False, 0, False),
        (True, True, 9, False),
    ],
)
def test_the_bar_shows_on_long_runs_in_a_terminal(monkeypatch, terminal, wanted, quiet, shown):
    screen, w = io.StringIO(), Value(1.0)
    screen.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    monkeypatch.setattr(progress, "QUIET_SECONDS", quiet)
    nn.fit(lambda: w * w, nn.SGD([w]), progress=wanted)
    assert ("/100" in screen.getvalue()) == shown


def test_in_a_notebook_the_bar_does_not_look_like_an_error(monkeypatch, capsys):
    w = Value(1.0)
    monkeypatch.setitem(sys.modules, "ipykernel", object())
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    nn.fit(lambda: w * w, nn.SGD([w]))
    out, err = capsys.readouterr()
    assert "100/100" in out and err == ""


def test_a_loss_computed_outside_is_refused():
    w = Value(1.0)
    loss = (w - 3) ** 2
    with pytest.raises(TypeError, match="computed outside"):
        nn.fit(lambda: loss, nn.SGD([w]))


both_ways = pytest.mark.parametrize("wrap", [lambda loss: loss, jit], ids=["eager", "compiled"])


@both_ways
def test_clip_bounds_the_whole_gradient(wrap):
    a, b = Value(0.0), Value(0.0)
    nn.fit(wrap(lambda: 30 * a + 40 * b), nn.SGD([a, b], 1), steps=2, clip=0.5)
    assert (a.data, b.data, a.grad) == pytest.approx((-0.6, -0.8, 0.3))


@both_ways
def test_a_callback_sees_the_current_weights_and_can_stop_the_run(wrap):
    w, seen = Value(0.0), []

    def callback(steps_taken, loss):
        seen.append((steps_taken, loss, w.data))
        return steps_taken == 9

    losses = nn.fit(wrap(lambda: -w), nn.SGD([w], 1), steps=50, callback=callback, every=3)
    assert seen == [(3, -2, 3), (6, -5, 6), (9, -8, 9)] and len(losses) == 9


@both_ways
def test_a_callback_can_change_the_rate_and_the_weights(wrap):
    w = Value(0.0)
    optimizer = nn.SGD([w], 1)

    def callback(steps_taken, loss):
        optimizer.lr *= 10
        w.data += 0.25

    nn.fit(wrap(lambda: -w), optimizer, steps=5, callback=callback, every=2)
    assert w.data == 122.5


@both_ways
def test_an_embedding_learns_only_the_rows_in_the_data(wrap):
    table = nn.Embedding(4, 2)
    unused = data_of(table[3])

    def loss(pair, target):
        first, second = table(pair)
        return nn.mse([first[0], second[1]], [target, -target])

    nn.fit(wrap(loss), nn.SGD(table.parameters(), 1), ([[0, 1], [2, 0]], [3, 4]))
    learned = [table[0][0], table[1][1], table[2][0], table[0][1]]
    assert data_of(learned) == pytest.approx([3, -3, 4, -4]) and data_of(table[3]) == unused


def test_an_optimiser_may_change_its_own_rate():
    class Halving(nn.SGD):
        def step(self):
            super().step()
            self.lr /= 2

    w = Value(0.0)
    nn.fit(lambda: -w, Halving([w], 1), steps=3)
    assert w.data == 1.75


def test_the_batches_are_the_same_without_numpy(monkeypatch):
    with_numpy = rows_seen(5)
    monkeypatch.delitem(sys.modules, "numpy")
    assert rows_seen(5) == with_numpy


def test_columns_that_are_given_one_by_one_get_the_cure():
    w = Value(1.0)
    with pytest.raises(TypeError, match="in one tuple"):
        nn.fit(lambda x, y: w * x[0] - y, nn.SGD([w]), [[1.0], [2.0]], [1.0, 2.0])
