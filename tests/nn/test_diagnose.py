"""Each sickness is planted in networks of several shapes, styles and seeds, and must be named."""

import math
import random
import subprocess
import sys

import numpy as np
import pytest

import engine
import nn
from benchmarks import transformer
from engine import Value, jit, relu, sigmoid, tanh
from tests.learners.quirky import load
from tests.nn.networks import STYLES, as_module, feedforward, matrix, recurrent

SHAPES = [(2, 8, 1), (3, 10, 6, 4), (6, 8, 8, 8, 2)]
each_seed = pytest.mark.parametrize("seed", range(3))
each_style = pytest.mark.parametrize("style", STYLES)
each_shape = pytest.mark.parametrize("sizes", SHAPES, ids=str)


def said(report, *words):
    """Whether one finding has all these words."""
    return any(all(word in finding for word in words) for finding in report.findings)


@each_style
@each_shape
@each_seed
def test_a_fresh_network_is_healthy(style, sizes, seed):
    for activation in relu, tanh, sigmoid:
        assert feedforward(style, sizes, activation, seed).diagnose().findings == []


@pytest.mark.parametrize("activation", [relu, tanh, sigmoid], ids=lambda op: op.name)
@pytest.mark.parametrize(
    ("sizes", "hinge"), [(SHAPES[0], False), (SHAPES[0], True), (SHAPES[1], 0)]
)
def test_it_stays_healthy_while_it_trains(sizes, hinge, activation):
    problem = feedforward(as_module, sizes, activation, seed=4, hinge=hinge)
    compiled = problem._replace(loss=jit(problem.loss))
    for steps in 3, 30, 300, 3000:
        losses = compiled.train(steps)
        assert problem.diagnose().findings == []
    assert losses[-1] < 0.05


@each_style
@each_shape
@each_seed
def test_a_dead_layer(style, sizes, seed):
    problem, layer = feedforward(style, sizes, relu, seed), seed % (len(sizes) - 2)
    for bias in problem.biases[layer]:
        bias.data = -20.0
    report = problem.diagnose()
    assert report.findings[0].startswith(f"{problem.names[layer]} is dead: {sizes[layer + 1]} of")
    assert len(report.findings) == 1  # the layers after it are not to blame
    row = next(row for row in report.layers if row.name == problem.names[layer])
    assert (row.closed, row.dead, row.unreached) == (1, sizes[layer + 1], row.parameters)


def test_a_dead_layer_is_found_although_the_last_bias_has_learned_the_average():
    model = nn.MLP(1, [4, 1])
    for neuron in model.layers[0].neurons:
        neuron.b.data = -9.0
    model.layers[1].neurons[0].b.data = 100.0
    report = nn.diagnose(model, nn.mse([model([x]) for x in (-1, 0, 1)], [99, 100, 101]))
    assert said(report, "model.layers[0] is dead")


def test_a_closed_output_is_a_fault_only_if_the_loss_wants_it_open():
    neuron = nn.Neuron(1)
    neuron.w[0].data = -1.0
    assert said(nn.diagnose(neuron, nn.mse(neuron([1]), 2)), "is dead", "activation=None")
    assert nn.diagnose(neuron, nn.mse(neuron([1]), -2)).findings == []


@each_style
@each_shape
@each_seed
def test_saturation_from_large_weights(style, sizes, seed):
    problem, layer = feedforward(style, sizes, tanh, seed), seed % (len(sizes) - 2)
    report = problem.scale(25, slice(layer, layer + 1)).diagnose()
    assert said(report, f"{problem.names[layer]} is saturated", f"1/sqrt({sizes[layer]})")
    assert sum("saturated" in finding for finding in report.findings) == 1


def test_saturation_from_large_inputs():
    problem = feedforward(as_module, (4, 8, 2), sigmoid, seed=0)
    xs, ys = problem.data
    report = problem._replace(data=(100 * np.array(xs), ys)).diagnose()
    assert said(report, "net.layers[0] is saturated", "inputs or biases are too large")


@each_style
@each_seed
@pytest.mark.parametrize(
    ("sizes", "activation", "factor", "word"),
    [
        ((3, *[6] * 7, 2), sigmoid, 1, "vanish"),
        ((2, 8, 8, 8, 8, 1), tanh, 0.1, "vanish"),
        ((4, *[10] * 5, 3), relu, 0.1, "vanish"),
        ((4, *[10] * 5, 3), relu, 10, "explode"),
        ((2, *[5] * 6, 1), lambda x: x, 5, "explode"),
    ],
)
def test_gradients_along_depth(style, seed, sizes, activation, factor, word):
    problem = feedforward(style, sizes, activation, seed, rows=6).scale(factor)
    first, last = problem.names[0], problem.names[-2]
    assert said(problem.diagnose(), f"Gradients {word} with depth: at {first} ", f"at {last}")


@each_seed
@pytest.mark.parametrize(("width", "length"), [(6, 20), (12, 14)])
def test_gradients_along_a_loop(width, length, seed):
    loop = f"along the {length} steps of the loop through net.cell"
    weak = recurrent(width, length, tanh, seed, every_step=False).scale(0.4)
    assert said(weak.diagnose(), f"Gradients vanish {loop}")
    strong = recurrent(width, length, None, seed, every_step=True).scale(3)
    assert said(strong.diagnose(), f"Gradients explode {loop}", "clip=")


@each_seed
def test_a_loop_with_a_loss_at_every_step_is_healthy(seed):
    problem = recurrent(5, 12, tanh, seed, every_step=True)
    assert problem.diagnose().findings == []
    problem.train(25)
    assert problem.diagnose().findings == []


def test_a_loop_and_a_chain_of_single_values():
    w, ws = Value(0.3), engine.values([0.3] * 8)
    looped = chained = 1.0
    for weight in ws:
        looped, chained = tanh(w * looped), tanh(weight * chained)
    assert said(nn.diagnose([w], (looped - 1) ** 2), "vanish along the 8 steps", "through w:")
    assert said(nn.diagnose(ws, (chained - 1) ** 2), "vanish with depth: at ws[0] ", "at ws[6]")


@each_style
@each_shape
@each_seed
def test_a_first_loss_far_above_guessing(style, sizes, seed):
    problem = feedforward(style, sizes, tanh, seed).scale(150, slice(-1, None))
    guess = f"{math.log(sizes[-1]):.3g} of uniform guessing" if sizes[-1] > 1 else "guessing 0"
    report = problem.diagnose()
    assert said(report, guess, f"Start {problem.names[-1]} with") and len(report.findings) == 1


def by_hand(logits, target):
    counts = [logit.exp() for logit in logits]
    return -(counts[target] / sum(counts)).log()


@pytest.mark.parametrize(
    "loss",
    [
        nn.cross_entropy,
        by_hand,
        lambda logits, target: -nn.log_softmax(logits)[target],
        lambda logits, target: -nn.softmax(logits)[target].log(),
    ],
)
def test_every_spelling_of_cross_entropy_is_compared_with_uniform_guessing(loss):
    rng = random.Random(0)
    for spread, sick in (1, False), (10, True):
        table = engine.values([[rng.gauss(0, spread) for _ in range(9)] for _ in range(9)])
        total = engine.sum(loss(table[row % 9], rng.randrange(9)) for row in range(30))
        assert said(nn.diagnose(table, total), "2.2 of uniform guessing among 9", "table") == sick


def binary(logit, target):
    p = sigmoid(logit)
    return -(target * p.log() + (1 - target) * (1 - p).log())


def one_hot(logits, target):
    return -engine.dot(nn.one_hot(target, len(logits)), nn.log_softmax(logits))


@each_seed
@pytest.mark.parametrize(("loss", "outputs"), [(binary, 1), (one_hot, 5)])
def test_targets_that_are_weights_of_logarithms(loss, outputs, seed):
    rng, classes = random.Random(seed), max(outputs, 2)
    layer = nn.Layer(6, outputs, None, rng=rng)
    rows = [([rng.gauss(0, 1) for _ in range(6)], rng.randrange(classes)) for _ in range(64)]
    assert nn.diagnose(layer, sum(loss(layer(x), y) for x, y in rows)).findings == []
    for weight in layer.parameters():
        weight.data *= 10
    report = nn.diagnose(layer, sum(loss(layer(x), y) for x, y in rows))
    assert said(report, f"uniform guessing among {classes} classes", "Start layer with")


def test_a_transformer_is_healthy():
    sizes = transformer.Sizes(width=8, heads=2, layers=2)
    weights = engine.values(transformer.starting_weights(sizes))
    loss = transformer.make_loss(weights, sizes)
    report = nn.diagnose(weights, engine.mean(map(loss, map(transformer.encode, ["emma", "al"]))))
    assert report.findings == []
    assert [row.name for row in report.layers if row.activation] == [
        "weights['up0']",
        "weights['up1']",
    ]


@each_style
@each_seed
def test_a_forgotten_zero_grad(style, seed):
    problem = feedforward(style, SHAPES[seed], tanh, seed, rows=4)
    optimizer, net = nn.SGD([problem.weights, problem.biases], 0.01), problem.model
    for zeroing in True, False:
        for _ in range(2):
            loss = problem.mean_loss()
            if zeroing:
                optimizer.zero_grad()
            loss.backward()
            after_backward = nn.diagnose(net, loss)
            optimizer.step()
        assert said(after_backward, "zero_grad()", "net") != zeroing
        assert said(nn.diagnose(net, loss), "zero_grad()") != zeroing


def test_clipped_or_old_gradients_are_not_taken_for_a_forgotten_zero_grad():
    problem = feedforward(as_module, SHAPES[0], tanh, seed=0)
    problem.train(2)
    assert problem.diagnose().findings == []
    problem.model.zero_grad()
    loss = problem.mean_loss()
    loss.backward()
    nn.clip_grad_norm(problem.model.parameters(), 1e-3)
    assert nn.diagnose(problem.model, loss).findings == []
    problem.model.zero_grad()
    assert nn.diagnose(problem.model, loss).findings == []


@each_style
def test_units_that_start_alike(style):
    problem = feedforward(style, SHAPES[0], tanh, seed=0).scale(0)
    assert said(problem.diagnose(), f"All 8 units of {problem.names[0]} are identical")


def test_parameters_that_nothing_reaches():
    model = nn.Module()
    model.table, model.forgotten, model.head = nn.Embedding(5, 2), nn.Layer(2, 2), nn.Layer(2, 3)
    report = nn.diagnose(model, engine.sum(model.table[1]) ** 2 + model.head.neurons[0].b)
    assert [(row.name, row.unreached) for row in report.layers] == [
        ("model.table", 8),
        ("model.forgotten", 6),
        ("model.head", 8),
    ]
    assert len(report.findings) == 1 and said(report, "Nothing reaches model.forgotten:")
    assert said(nn.diagnose(nn.Neuron(2), model.table[0][0] ** 2), "none of the model's")


@pytest.mark.parametrize(
    ("loss", "words"),
    [(lambda w: w * 1e200 * 1e200, "loss is not finite"), (lambda w: (w - 1).sqrt(), "sqrt(0)")],
)
def test_numbers_that_are_not_finite(loss, words):
    w = Value(1.0)
    report = nn.diagnose([w], loss(w))
    assert said(report, words) and "<table>" in report._repr_html_()


def test_layers_have_the_users_names_however_the_model_is_passed():
    rng = random.Random(0)
    hidden, bias, out = matrix(rng, 3, 4), engine.values([0.0] * 3), matrix(rng, 2, 3)
    table = matrix(rng, 5, 2)  # made last, but it is the input and not the weights

    def predict(a, b):
        h = [tanh(engine.dot(table[a] + table[b], row) + c) for row, c in zip(hidden, bias)]
        return [engine.dot(row, h) for row in out]

    loss = engine.mean(nn.cross_entropy(predict(a, 4 - a // 2), a % 2) for a in range(5))
    flat = nn.SGD([hidden, bias, out, table]).params
    expected = [("hidden", "tanh"), ("bias", None), ("out", None), ("table", None)]
    for model in [hidden, bias, out, table], flat, predict, jit(predict):
        assert [(x.name, x.activation) for x in nn.diagnose(model, loss).layers] == expected


def test_classes_that_are_no_modules():
    class Unit:
        def __init__(self):
            self.w, self.b = engine.values([random.random(), random.random()]), Value(-9.0)

        def __call__(self, x):
            self.out = relu(sum((w * xi for w, xi in zip(self.w, x)), self.b))
            return self.out

        def parameters(self):
            return [*self.w, self.b]

    class Mine:
        def __init__(self):
            self.hidden, self.last = [Unit(), Unit()], Unit()
            self.last.b.data = 1.0

        def __call__(self, x):
            return self.last([unit(x) for unit in self.hidden])

    mine = Mine()
    report = nn.diagnose(mine, nn.mse([mine([0, 1]), mine([1, 0])], [3, 4]))
    assert said(report, "mine.hidden is dead: 2 of its 2 units")


def test_one_flat_list_is_cut_into_its_layers():
    p = engine.values([0.5, -0.4, 0.1, 0.3, 0.9, 0.2])
    loss = (p[4] * tanh(p[0] * 2 + p[1]) + p[5] * tanh(p[2] * 2 + p[3]) - 1) ** 2
    assert [row.name for row in nn.diagnose(p, loss).layers] == ["p[0] to p[3]", "p[4] to p[5]"]


@pytest.mark.parametrize(
    "penalty", [lambda w: 1e-3 * w * w, lambda w: w * w / 1e3, lambda w: 1e-3 * abs(w)]
)
def test_the_table_agrees_with_numpy(penalty):
    model, xs = nn.MLP(3, [5, 1]), np.random.default_rng(0).normal(size=(10, 3))
    loss = engine.mean((1 - model(x)).relu() for x in xs) + sum(map(penalty, model.parameters()))
    first, last = nn.diagnose(model, loss).layers
    assert set(engine.grad_of(model.parameters())) == {0} == {loss.grad}
    loss.backward()
    layer = model.layers[0]
    outputs = np.array([engine.data_of(layer(x)) for x in xs])
    weights, gradients = (
        np.sqrt(np.mean(np.square(read(layer.parameters()))))
        for read in (engine.data_of, engine.grad_of)
    )
    closed = outputs == 0
    assert first[:-1] == pytest.approx(
        ("model.layers[0]", 20, "relu", outputs.mean(), outputs.std(), closed.mean())
        + (closed.all(axis=0).sum(), None, weights, gradients, gradients / weights)
    )
    assert last.activation is None


def test_names_stay_text_in_the_table_and_the_plot():
    model = {"<b>$x^$": [Value(1.0)], "used": [Value(2.0)]}
    report = nn.diagnose(model, model["used"][0] * 3)
    assert "<b>" not in report._repr_html_() and "model['<b>$x^$']" in repr(report)
    figure = report.plot()
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert [axes.get_ylabel() for axes in figure.axes[::3]] == [x.name for x in report.layers]


def test_the_histograms_count_every_number():
    figure = feedforward(as_module, (2, 8, 1), tanh, seed=0).diagnose().plot()
    counts = [sum(bar.get_height() for bar in axes.patches) for axes in figure.axes]
    assert counts == [16 * 8, 24, 24, 16, 9, 9]


def test_slips_are_named():
    model = nn.Neuron(1)
    with pytest.raises(TypeError, match="needs the loss as a Value"):
        nn.diagnose(model, lambda: model([1]))
    with pytest.raises(TypeError, match="found no parameter"):
        nn.diagnose([1.0], model([1]))
    with pytest.raises(TypeError, match="without jit"):
        nn.diagnose(model, jit(model).mean([[1.0]]))


def test_importing_nn_does_not_load_it():
    program = "import sys, nn; print({'engine.graph', 'nn.diagnosis', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


@pytest.mark.parametrize("sizes", [[1, 1], [2, 1], [4, 4, 1], [2, 16, 1]], ids=str)
@pytest.mark.parametrize("rows", [1, 2, 4])
def test_a_few_rows_that_close_a_small_layer_by_chance_are_no_evidence(sizes, rows):
    for seed in range(30):
        rng = random.Random(seed)
        model = nn.MLP(2, sizes, rng=rng)
        X = [[rng.choice([0, rng.gauss(0, 1)]) for _ in range(2)] for _ in range(rows)]
        assert nn.diagnose(model, nn.mse(list(map(model, X)), [1] * rows)).findings == []


@pytest.mark.parametrize(("units", "rows"), [(1, 30), (5, 4), (12, 1)])
def test_enough_rows_or_units_show_a_layer_that_is_only_just_closed(units, rows):
    model = nn.MLP(1, [units, 1], rng=random.Random(0))
    for neuron in model.layers[0].neurons:
        neuron.b.data = -2.0
    loss = nn.mse([model([row / rows]) for row in range(rows)], [1] * rows)
    assert said(nn.diagnose(model, loss), "model.layers[0] is dead")


def test_the_loss_of_another_engine_is_refused_as_such():
    weight = load("lecture").leaf(2.0)
    with pytest.raises(TypeError, match="another engine"):
        nn.diagnose([weight], weight * weight)


@pytest.mark.parametrize("seed", range(3))
def test_a_layer_that_a_large_rate_has_killed_is_found_on_the_four_rows_of_xor(seed):
    model = nn.MLP(2, [4, 1], rng=random.Random(seed))
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    nn.fit(lambda x, t: nn.mse(model(x), t), nn.Adam(model.parameters(), 1.0), (X, y), steps=40)
    assert said(nn.diagnose(model, nn.mse(list(map(model, X)), y)), "model.layers[0] is dead")


def test_a_loop_is_named_after_the_weights_that_carry_its_state():
    rng = np.random.default_rng(0)
    W, U = engine.values(rng.normal(size=(3, 3)) / 20), engine.values(rng.normal(size=(3, 5)) / 2)
    state = np.zeros(3)
    for x in rng.normal(size=(8, 5)):
        state = tanh(W @ state + U @ x)
    assert said(nn.diagnose([W, U], (state.sum() - 9) ** 2), "vanish", "loop through W")
