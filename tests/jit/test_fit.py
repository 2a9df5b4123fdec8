"""nn.fit with a jitted loss leaves everything as it does with the plain one."""

import _thread
import argparse
import array
import random
import threading

import numpy as np
import pytest

import engine
import nn
from engine import Value, jit, where
from engine.jit import trainer
from tests.jit.compare import close

X = np.random.default_rng(0).normal(size=(21, 2))
Y = np.sign(X[:, 0] * X[:, 1])


class Signs(nn.Optimizer):
    def rule(self, lr, step):
        return lambda w, gradient: (w - lr / step if gradient > 1e-9 else w,)


class SelfReading(nn.Optimizer):
    def rule(self, lr, step):
        return lambda w, gradient: (w - self.lr * gradient / (1 + self.steps),)


class Noisy(nn.Optimizer):
    def rule(self, lr, step):
        noise = random.Random(step).random()
        return lambda w, gradient: (w - lr * gradient * noise,)


class Hoarding(nn.SGD):
    def zero_grad(self):
        for parameter in self.params:
            parameter.grad /= 2


class Clipped(nn.SGD):
    def step(self):
        for parameter in self.params:
            parameter.grad = max(-0.01, min(parameter.grad, 0.01))
        super().step()


@pytest.fixture(autouse=True)
def steps_are_compiled(request, python_steps):
    """Steps in Python agree with eager code whatever is compiled, so they must be meant."""
    yield
    assert bool(python_steps) == ("falls_back" in request.fixturenames)


@pytest.fixture
def falls_back():
    """Says that some steps of the test cannot be compiled."""


def both_ways(make_loss, make_optimizer=lambda params: nn.SGD(params, 0.1), **options):
    """Fit twice in a row, eagerly and compiled, and compare all that is left behind."""
    outcomes = []
    for wrap in (lambda loss: loss), jit:
        model = nn.MLP(2, [4, 1], engine.tanh, rng=random.Random(1))
        model.unused = Value(0.47)
        optimizer, loss = make_optimizer(model.parameters()), wrap(make_loss(model))
        options = {"data": (X, Y), "steps": 12} | options
        losses = nn.fit(loss, optimizer, **options) + nn.fit(loss, optimizer, **options)
        numbers = [number for p in model.parameters() for number in (p.data, p.grad)]
        outcomes.append([*losses, *numbers, optimizer.steps, *np.ravel(optimizer.state)])
    assert outcomes[1] == close(outcomes[0])
    return losses


def squares(model):
    return lambda x, y: (model(x) - y) ** 2


@pytest.mark.parametrize(
    "optimizer",
    [
        lambda params: nn.SGD(params, 0.1, 0.9, weight_decay=0.01, nesterov=True),
        lambda params: nn.Adam(params, 0.05, weight_decay=0.01),
        lambda params: Signs(params, 0.1),
        lambda params: SelfReading(params, 0.5),
    ],
)
def test_optimisers(optimizer):
    both_ways(squares, optimizer, schedule=lambda step: 0.05)


@pytest.mark.parametrize("burst", [1, 10**9])
def test_mini_batches_and_schedules(burst, monkeypatch):
    monkeypatch.setattr(trainer, "_BURST_COST", burst)
    both_ways(squares, batch_size=5, seed=3, schedule=lambda step: 0.2 / (1 + step))


def test_convergence():
    assert 20 < len(both_ways(squares, steps=500, tolerance=2e-3)) < 1000


def test_a_schedule_that_fails_only_after_convergence(falls_back):
    both_ways(squares, steps=500, tolerance=1, schedule=lambda step: 0.1 * (1 - step / 50))
    w = Value(0.0)
    with pytest.raises(ValueError, match="schedule"):
        nn.fit(jit(lambda: w * 1), nn.SGD([w]), schedule=lambda step: 2 - step)
    assert w.data == -3


def test_no_data():
    both_ways(lambda model: lambda: model([1, 2]) ** 2, data=None)


@pytest.mark.parametrize(
    "extra",
    [
        lambda model, w: where(w > 0, w, 3 * w),
        lambda model, w: w * w.detach(),
        lambda model, w: w * w.data + w * engine.exp(w.data),
        lambda model, w: 0.01 * sum(p * p for p in model.parameters()),
        lambda model, w: Value(w.data) * w,
    ],
)
def test_parameters_do_not_freeze(extra):
    both_ways(lambda model: lambda x, y: model(x) ** 2 + extra(model, model.unused))


def test_only_the_optimisers_parameters_move():
    frozen, w = Value(2.0), Value(0.0)
    losses = nn.fit(jit(lambda x: (w * (frozen * 3) - x) ** 2), nn.SGD([w], 0.01), ([12],), 50)
    assert (frozen.data, w.data, losses[0]) == close((2, 2, 144))


def test_rows_that_only_eager_code_can_do(falls_back):
    # The gate is closed where sqrt has no slope, which compiled code sees as 0 × ∞.
    def gated(model):
        return lambda x, y: (engine.sqrt((model(x) * (y + 1)) ** 2) - 0.1).relu()

    both_ways(gated, batch_size=2, seed=0)


@pytest.mark.parametrize("function", [lambda w, x: w * w * x, lambda w, x: (w * w * x).exp()])
def test_divergence(function, falls_back):
    outcomes = []
    for wrap in (lambda loss: loss), jit:
        w = Value(1.0)
        with pytest.raises(nn.DivergenceError, match="smaller learning rate") as caught:
            nn.fit(wrap(lambda x, w=w: function(w, x)), nn.SGD([w], 3), ([1, 1.5],))
        outcomes.append((str(caught.value).partition(":")[0], w.data))
    assert outcomes[1] == (outcomes[0][0], close(outcomes[0][1]))


def test_a_row_that_leaves_the_domain_later_is_named(falls_back):
    w = Value(1.0)
    with pytest.raises(ValueError, match=r"row 1: sqrt\(-"):
        nn.fit(jit(lambda x: (w - x).sqrt()), nn.SGD([w], 0.1), ([-5, 0.5, -3],))
    assert 0 < w.data < 0.5


def test_ctrl_c_leaves_a_whole_step():
    params = [Value(0.0) for _ in range(3)]
    optimizer, loss = nn.SGD(params, 1), jit(lambda x: sum(params) * x)
    nn.fit(loss, optimizer, ([1] * 500,), 1)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, _thread.interrupt_main).start()
        nn.fit(loss, optimizer, ([1] * 500,), 10**12)
    assert [p.data for p in params] == close([-optimizer.steps] * 3)


class ClipsInItsRule(nn.Optimizer):
    def rule(self, lr, step):
        scale = engine.minimum(1, 0.05 / engine.sqrt(sum(p.grad**2 for p in self.params) + 1e-9))
        return lambda w, gradient: (w - lr * scale * gradient,)


class Counting(nn.Optimizer):
    k = 1.0

    def rule(self, lr, step):
        self.k *= 0.9
        return lambda w, gradient: (w - lr * self.k * gradient,)


class ReadsItsState(nn.SGD):
    def rule(self, lr, step):
        return super().rule(lr / (1 + abs(self.state[0][0])), step)


@pytest.mark.parametrize(
    "kind", [ClipsInItsRule, Counting, ReadsItsState, Clipped, Noisy, Hoarding]
)
def test_a_rule_that_is_more_than_arithmetic(kind, falls_back):
    recorded = []

    def make_loss(model):
        def loss(x, y):
            recorded.append(type(y) is not float)
            return (model(x) - y) ** 2

        return loss

    both_ways(make_loss, lambda params: kind(params, 0.1, *[0.9] * (kind is ReadsItsState)))
    assert sum(recorded) == 4  # twice for each fit, and not for each step


@pytest.mark.parametrize(
    "rate",
    [
        lambda optimizer, step: 0.2 / (1 + optimizer.steps),
        lambda optimizer, step: 0.1 * abs(optimizer.params[0].data),
        lambda optimizer, step: 0.1 if step < 5 else abs(optimizer.params[0].grad),
        lambda optimizer, step: 0.1 / (1 + abs(optimizer.state[0][0])),
    ],
)
def test_a_schedule_that_reads_what_the_steps_change(rate):
    made = []

    def make_optimizer(params):
        made.append(nn.SGD(params, 0.1, 0.5))
        return made[-1]

    both_ways(squares, make_optimizer, schedule=lambda step: rate(made[-1], step))


@pytest.mark.parametrize("power", [lambda p: p**2, lambda p: 2**p, lambda p: (p * p + 1) ** p])
def test_powers_of_parameters(power):
    def make_loss(model):
        weights = np.array(model.parameters())
        return lambda x, y: model(x) ** 2 + 0.01 * power(weights).mean() + power(model.unused)

    both_ways(make_loss)


@pytest.mark.parametrize("clip", [0.05, 100])
def test_clipping(clip):
    both_ways(squares, lambda params: nn.Adam(params, 0.05), clip=clip, batch_size=4, seed=1)


def changes_a_weight(model, optimizer):
    model.unused.data += 1
    model.parameters()[0].data *= 0.9


def changes_the_optimiser(model, optimizer):
    optimizer.lr *= 0.9
    optimizer.momentum *= 0.9
    optimizer.state[0][0] = 0.0


def changes_the_loss(model, optimizer):
    model.penalty += 0.1
    model.frozen.data += 0.1


@pytest.mark.parametrize("change", [changes_a_weight, changes_the_optimiser, changes_the_loss])
@pytest.mark.parametrize("through", ["callback", "schedule"])
def test_what_a_callback_or_a_schedule_changes_is_seen(change, through):
    outcomes = []
    for wrap in (lambda loss: loss), jit:
        model = nn.MLP(2, [4, 1], engine.tanh, rng=random.Random(1))
        model.unused = Value(0.47)
        optimizer = nn.SGD(model.parameters(), 0.1, 0.9)
        model.penalty, model.frozen = 0.0, Value(1.0)

        def loss(x, y, model=model):
            return (model(x) * (2 * model.frozen) - y) ** 2 + model.penalty * model.unused**2

        def hook(step, loss=None, model=model, optimizer=optimizer):
            if step in (4, 6):
                change(model, optimizer)
            return 0.05 if loss is None else step == 10

        losses = nn.fit(wrap(loss), optimizer, (X, Y), 12, every=2, **{through: hook})
        outcomes.append(
            losses + engine.data_of(optimizer.params) + engine.grad_of(optimizer.params)
        )
    assert outcomes[1] == close(outcomes[0])


def test_a_schedule_is_asked_once_for_each_step():
    rates, w = iter([1.0, 2.0, 4.0]), Value(0.0)
    nn.fit(jit(lambda: w * 1), nn.SGD([w]), steps=3, schedule=lambda step: next(rates))
    assert w.data == -7


class Normalised(nn.Optimizer):
    def rule(self, lr, step):
        return lambda w, gradient: (w - lr * gradient / abs(gradient),)


def test_a_rule_that_fails_later_leaves_the_steps_before(falls_back):
    w, v = Value(3.0), Value(0.0)
    with pytest.raises(ZeroDivisionError, match=r"params\[0\]"):
        nn.fit(jit(lambda: w * w + v), Normalised([w, v], 1))
    assert (w.data, v.data) == (0, -3)


def on_one_weight(options_for, make_optimizer=lambda params: nn.SGD(params, 0.1)):
    """`options_for(w, optimizer, log)` gives the loss, and the other arguments of fit."""
    outcomes = []
    for wrap in (lambda loss: loss), jit:
        random.seed(0)
        w, log = Value(0.3), []
        optimizer = make_optimizer([w])
        loss, options = options_for(w, optimizer, log)
        outcomes.append([*nn.fit(wrap(loss), optimizer, steps=12, **options), w.data, *log])
    assert outcomes[1] == close(outcomes[0])


@pytest.mark.parametrize("of_the_optimiser", [False, True])
def test_a_callback_may_change_a_number_in_any_object(of_the_optimiser):
    def options_for(w, optimizer, log):
        holder = optimizer if of_the_optimiser else argparse.Namespace(lr=1.0)
        options = {"callback": lambda step, _: setattr(holder, "lr", 0.2 / step), "every": 5}
        return lambda: (w - holder.lr) ** 2, options

    on_one_weight(options_for)


def test_looking_ahead_leaves_no_trace_in_a_schedule():
    def logs(w, optimizer, log):
        def schedule(step):
            log.append(step)
            log.append(w.data if step > 3 else random.random())
            return 1 / len(log) / 4

        return lambda: (w - 1) ** 2, {"schedule": schedule}

    def generates(w, optimizer, log):
        rates = (0.1 / (1 + w.data**2) for _ in range(12))
        return lambda: (w - 1) ** 2, {"schedule": lambda step: next(rates)}

    on_one_weight(logs)
    on_one_weight(generates)


class Langevin(nn.Optimizer):
    def rule(self, lr, step):
        return lambda w, gradient: (w - lr * gradient + random.gauss(0, 0.1),)


def test_trying_a_noisy_rule_uses_up_no_random_numbers(falls_back):
    on_one_weight(lambda w, *_: (lambda: (w - 1) ** 2, {}), lambda params: Langevin(params, 0.1))


@pytest.mark.parametrize("kind", [list, np.array])
def test_a_callback_may_change_the_rows_in_place(kind):
    def options_for(w, optimizer, log):
        xs, ys = kind([[1.0], [2.0], [3.0]]), kind([0.0, 1.0])

        def augment(step, loss):
            xs[0][0] += 1
            ys[1] *= 2

        options = {"data": (xs[:2], ys), "callback": augment, "every": 5}
        return lambda x, y: (w - x[0] - y) ** 2, options

    on_one_weight(options_for)


@pytest.mark.parametrize("through", ["callback", "schedule"])
def test_a_large_array_may_be_changed(through):
    def options_for(w, optimizer, log):
        image = np.ones((400, 400))
        hooks = {
            "callback": lambda step, _: image.fill(step),
            "schedule": lambda step: image.fill(step) or 0.1,
        }
        return lambda: (w - image[0, 0]) ** 2, {through: hooks[through]}

    on_one_weight(options_for)


def test_a_callback_may_not_change_the_number_of_rows():
    w, xs = Value(0.0), [1, 2, 3]
    with pytest.raises(ValueError, match="number of rows"):
        nn.fit(jit(lambda x: w * x), nn.SGD([w]), (xs,), callback=lambda *_: xs.pop() < 0)


def test_a_parameter_can_be_printed(capsys):
    w = Value(0.5)
    nn.fit(jit(lambda: print(w, f"{w:.3f}") or w * w), nn.SGD([w]), steps=1)
    assert "jit will compute" in capsys.readouterr().out


NUMBERS = array.array("d", [1.0])


def test_a_callback_may_change_what_the_loss_finds_by_name():
    def options_for(w, optimizer, log):
        NUMBERS[0] = 1.0
        options = {"callback": lambda step, _: NUMBERS.__setitem__(0, step), "every": 5}
        return lambda: (w - globals()["NUMBERS"][0]) ** 2, options

    on_one_weight(options_for)
