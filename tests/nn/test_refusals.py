"""A loss that would train to a wrong answer, or not at all, is refused, compiled or not."""

import random

import pytest

import engine
import nn
from engine import Value, jit

X, Y = [[0.0, 1.0], [1.0, 0.5], [-1.0, 2.0]], [1.0, -1.0, 0.5]


@pytest.fixture(params=["eager", "compiled"])
def wrap(request):
    return jit if request.param == "compiled" else lambda loss: loss


def network():
    return nn.MLP(2, [3, 1], engine.tanh, rng=random.Random(0))


@pytest.mark.parametrize(
    "use",
    [
        lambda outside: 0.5 * outside,
        lambda outside: ((outside + 1).tanh() * 2).exp(),
        lambda outside: (-outside).relu(),  # no gradient gets there, but its number is still stale
        lambda outside: engine.where(outside, 1.0, 2.0),
    ],
)
def test_a_node_made_once_from_a_parameter_is_named(wrap, use):
    w = Value(1.0)
    outside = (w * w + 1).sqrt()
    optimizer = nn.SGD([w], 0.1)
    with pytest.raises(TypeError, match=r"outside \(sqrt\(2\) = 1.41421\) was computed outside"):
        nn.fit(wrap(lambda: (w - 3) ** 2 + use(outside)), optimizer)
    assert (w.data, optimizer.steps) == (1, 0)


def test_predictions_made_once_are_named(wrap):
    model = network()
    preds = [model(x) for x in X]
    with pytest.raises(TypeError, match=r"preds\[\d\] .* Compute it inside the function"):
        nn.fit(wrap(lambda: nn.mse(preds, Y)), nn.SGD(model.parameters(), 0.1))


def test_a_state_carried_over_from_the_last_step_is_refused_unless_detached():
    def train(keep):
        w, state = Value(0.5), [Value(1.0)]

        def loss():
            new = (w * state[0]).tanh()
            state[0] = keep(new)
            return (new - 0.3) ** 2

        return nn.fit(loss, nn.SGD([w], 0.1), steps=5)

    assert len(train(Value.detach)) == 5
    with pytest.raises(TypeError, match=r"state\[0\]|the node tanh"):
        train(lambda node: node)


def test_frozen_features_train_as_plain_numbers_do(wrap):
    def train(features):
        head = nn.Neuron(3, None, rng=random.Random(1))
        loss = wrap(lambda: nn.mse([head(row) for row in features], Y))
        return nn.fit(loss, nn.SGD(head.parameters(), 0.1), steps=20)

    features = list(map(nn.Layer(2, 3, engine.tanh), X))
    losses = train(features)
    assert losses == pytest.approx(train(engine.data_of(features))) and losses[-1] < losses[0]


def test_a_detached_node_is_a_constant(wrap):
    w = Value(1.0)
    target = (w * 3).detach()
    nn.fit(wrap(lambda: (w - target) ** 2), nn.SGD([w], 0.25))
    assert w.data == pytest.approx(3)


@pytest.mark.parametrize("batch_size", [None, 1])
def test_the_optimiser_of_an_older_model_is_refused(wrap, batch_size):
    optimizer, model = nn.SGD(network().parameters()), network()
    with pytest.raises(ValueError, match=r"(?s)none of the optimiser's.*run again.*\.data"):
        nn.fit(wrap(lambda x, y: nn.mse(model(x), y)), optimizer, (X, Y), batch_size=batch_size)


@pytest.mark.parametrize("cut", [lambda out: Value(out.data), lambda out: out.detach()])
def test_a_cut_graph_is_refused(wrap, cut):
    model = network()
    with pytest.raises(ValueError, match=r"(?s)none of the optimiser's.*run again.*\.data"):
        nn.fit(wrap(lambda x, y: nn.mse(cut(model(x)), y)), nn.SGD(model.parameters()), (X, Y))


def test_a_batch_may_miss_the_rows_of_an_embedding_that_are_trained(wrap):
    table = nn.Embedding(20, 1, rng=random.Random(0))
    loss = wrap(lambda symbol: (table[symbol][0] - 5) ** 2)
    nn.fit(loss, nn.SGD(table[7], 0.5), (list(range(20)),), steps=20, batch_size=1, seed=1)
    assert table[7][0].data == pytest.approx(5)


def test_closed_gates_are_no_reason_to_refuse(wrap):
    w = Value(2.0)
    assert nn.fit(wrap(lambda: (1 - w).relu()), nn.SGD([w]), steps=2) == [0, 0]


def test_a_hinge_written_with_max_may_become_a_plain_zero():
    w = Value(0.0)
    assert nn.fit(lambda: max(0, 1 - w), nn.SGD([w], 0.75), steps=4) == [1, 0.25, 0, 0]


def test_the_refusal_does_not_wait_for_all_of_a_large_data_set():
    w, other, calls = Value(1.0), Value(1.0), []

    def loss(x):
        calls.append(x)
        return sum(other * x for _ in range(5000))

    with pytest.raises(ValueError, match="none of the optimiser's"):
        nn.fit(loss, nn.SGD([w]), (range(10_000),), batch_size=1)
    assert len(calls) < 20


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        (lambda w: nn.fit(w * w, nn.SGD([w])), "needs a function"),
        (lambda w: nn.fit(lambda: w * w, nn.SGD), "needs an optimiser"),
        (lambda w: nn.fit(lambda: None, nn.SGD([w])), "`return` missing"),
        (lambda w: nn.fit(lambda: [w, w], nn.SGD([w])), "one Value"),
        (lambda w: nn.fit(lambda: w * w, nn.SGD([w]), clip=0), "clip must be above 0"),
        (lambda w: nn.fit(lambda: w * w, nn.SGD([w]), every=0), "every must be"),
        (lambda w: nn.fit(lambda: w * w, nn.SGD([w]), schedule=0.1), "schedule must be a function"),
        (lambda w: nn.SGD(network().parameters), r"model.parameters\(\)"),
        (lambda w: nn.SGD([[w, 0.5]]), "not 0.5"),
        (lambda w: nn.SGD([w * 0.1]), r"no leaf.*Value\(number \* 0.1\)"),
        (lambda w: nn.SGD([w.detach()]), "detached"),
        (lambda w: nn.SGD([w], nesterov=True), "needs a momentum"),
        (lambda w: nn.Adam([w], eps=0), "eps must be above 0"),
        (lambda w: nn.clip_grad_norm([w], -1), "max_norm"),
        (lambda w: nn.cross_entropy(w, 0), "a logit for each class"),
    ],
)
def test_slips_are_named(slip, message):
    with pytest.raises((TypeError, ValueError), match=message):
        slip(Value(1.0))


def test_rows_in_place_of_columns_are_named():
    model = network()
    with pytest.raises(TypeError, match="holds columns"):
        nn.fit(lambda x, y: (model(x) - y) ** 2, nn.SGD(model.parameters()), list(zip(X, Y)))
