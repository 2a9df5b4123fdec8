"""Right gradients pass, and with a bound that a wrong one would not."""

import math

import pytest
from hypothesis import given, settings

import engine
import nn
from bigram import NeuralModel
from engine import Value, cos, exp, gradcheck, log, relu, sigmoid, sin, sqrt, tanh
from engine.check.differences import central_difference
from engine.ops import OPS
from tests.check.helpers import failure, unary
from tests.graphs import build, numbers, recipes
from tests.table import CASES

AWKWARD = {
    "beside a kink": (relu, 1e-7, 1.0),
    "edge of log": (log, 1e-7, 1e7),
    "edge of sqrt": (lambda x: sqrt(x - 1), 1 + 2**-20, 512.0),
    "beside a pole": (lambda x: 1 / x, -1e-12, -1e24),
    "large input": (lambda x: 3 * x, 1e12, 3.0),
    "large output": (lambda x: x + 1e12, 1.0, 1.0),
    "tiny input, huge output": (lambda x: x + 1e15, 1e-12, 1.0),
    "tiny output": (lambda x: 1e-12 * sin(x), 1.0, 1e-12 * math.cos(1)),
    "cancellation": (lambda x: (x + 1e12) - 1e12 + x * x, 1.0, 3.0),
    "cancellation in one node": (lambda x: engine.sum([1e14, x, -1e14]), 1.0, 1.0),
    "the input itself": (lambda x: max(x, 0), 2.0, 1.0),
    "long sum": (lambda x: sum(x * 0.1 for _ in range(500)), 0.3, 50.0),
    "fast wave": (lambda x: sin(1e6 * x), 1.0, 1e6 * math.cos(1e6)),
    "wave in step with powers of 2": (lambda x: sin(2**20 * math.tau * x), 0.0, 2**20 * math.tau),
    "ripple on a line": (lambda x: x + 1e-6 * sin(1e6 * x), 0.0, 2.0),
    "steep": (exp, 34.0, math.exp(34)),
}


@pytest.mark.parametrize("f, x, slope", AWKWARD.values(), ids=AWKWARD)
def test_awkward_points_pass_with_a_tight_bound(f, x, slope):
    (row,) = gradcheck(f, x).rows
    assert row.verdict == "ok"
    assert abs(row.numeric - slope) <= row.bound < 2e-3 * abs(slope)


@pytest.mark.parametrize(
    "f, x",
    [
        (tanh, 20.0),
        (tanh, 400.0),
        (relu, -1e-7),
        (cos, 0.0),
        (lambda x: x**3, 0.0),
        (lambda x: x**1.5, 0.0),
        (lambda x: x**2, 1e-290),
        (lambda x: x / x, 3.0),
        (lambda x: 7.0, 2.0),
    ],
)
def test_slopes_of_nearly_0_pass(f, x):
    assert gradcheck(f, x).rows[0].bound < 1e-8


@pytest.mark.parametrize(
    "f, x",
    [
        (lambda x: x + sin(x), 1e15),
        (lambda x: 1e17 + x + sin(x), 1.0),
        (lambda x: x / x + x, 3e-10),
        (lambda x: x**1.1, 0.0),
        (lambda x: cos(x * x), 2655215087.507144),
        (lambda x: (x - 1) ** 1.2, 1.0),
        (lambda x: relu(x - 0.3), 0.1 + 0.2),
    ],
)
def test_what_floats_cannot_resolve_is_no_false_alarm(f, x):
    assert gradcheck(f, x).rows[0].passed


LOSSY = {
    "softplus": (lambda x: math.log(1 + math.exp(x)), sigmoid),
    "exp minus 1": (lambda x: math.exp(x) - 1, exp),
    "versine": (lambda x: 1 - math.cos(x), sin),
    "log of 1 + x*x": (lambda x: math.log(1 + x * x), lambda x: 2 * x / (1 + x * x)),
    "absorbing": (lambda x: (x + 1e6) - 1e6 + math.sin(x), lambda x: 1 + cos(x)),
}


@pytest.mark.parametrize("name", LOSSY)
def test_rounding_inside_an_op_neither_alarms_nor_hides_a_fault(name):
    value, slope = LOSSY[name]
    for x in (-700, -47.4, -40, -30, -1, 0, 1e-10, 1e-3):
        assert gradcheck(unary(name, value, slope), x).rows[0].passed
    for x in (0.017702263993205774, 0.023, 0.3014, -2):
        assert failure(unary(name, value, lambda x: 1.0001 * slope(x)), x).op == name
        assert failure(unary(name, value, lambda x: 0.0), x).op == name


@pytest.mark.parametrize("x", [0.5, 1e6 + 0.5, 1e13 + 0.5])
def test_a_staircase_that_is_meant_has_slope_0(x):
    assert gradcheck(unary("floor", math.floor, lambda x: 0.0), x).rows[0].numeric == 0


def test_a_kink_reports_both_slopes():
    report = gradcheck(relu, 0.0)
    (row,) = report.rows
    assert (row.verdict, row.slope.left, row.slope.right) == ("kink", 0, 1)
    assert "0 left, 1 right" in str(report)


def test_a_gradient_at_a_kink_must_lie_between_the_slopes():
    assert gradcheck(unary("ramp", relu, lambda x: 0.5), 0.0).rows[0].verdict == "kink"
    assert "between the two slopes" in str(failure(unary("ramp", relu, lambda x: 1.001), 0.0))


def test_masked_logits_and_closed_gates():
    rows = gradcheck(lambda logits: nn.cross_entropy(logits, 0), [1.0, -math.inf, 2.0]).rows
    assert (rows[1].input, rows[1].numeric) == ("logits[1]", 0)
    assert gradcheck(lambda x: relu(sqrt(x * x) - 1), 0.0).rows[0].numeric == 0
    assert gradcheck(lambda c, x: engine.where(c, x, 0), 1.0, 2.0).rows[1].numeric == 1


@pytest.mark.parametrize("name, point", CASES)
def test_every_op_at_both_orders(name, point):
    report = gradcheck(OPS[name], *point, order=2)
    assert len(report.rows) == len(point) * (1 + len(point))


@settings(max_examples=40)
@given(recipes, numbers, numbers)
def test_random_graphs_at_both_orders(recipe, x, y):
    assert len(gradcheck(lambda *xs: build(recipe, xs), x, y, order=2).rows) == 6


@pytest.mark.parametrize("activation", [relu, tanh])
@pytest.mark.parametrize(
    "loss",
    [
        lambda out: nn.cross_entropy(out, 1),
        lambda out: nn.mse(nn.softmax(out), nn.one_hot(0, 3)),
        lambda out: nn.log_softmax(out)[2],
    ],
)
def test_nn_at_both_orders(activation, loss):
    model = nn.MLP(2, [3, 3], activation)
    report = gradcheck(lambda x: loss(model(x)), [0.4, -0.9], wrt=model.parameters(), order=2)
    assert max(row.bound for row in report.rows) < 1e-6


@pytest.mark.parametrize("form", ["literal_loss", "weighted_loss"])
def test_both_forms_of_the_bigram_loss(form):
    names = ["emma", "ava", "olivia"]
    model = NeuralModel(names)
    report = gradcheck(getattr(model, form), names, wrt=model.parameters())
    assert max(row.bound for row in report.rows) < 1e-7


def test_an_input_given_twice_is_one_input():
    a = Value(3.0)
    assert [row.numeric for row in gradcheck(lambda x, y: x * y, a, a).rows] == [6]


@pytest.mark.parametrize(
    ("f", "at"), [(lambda x: (1 - x.cos()) / x**2, 1e-4), (lambda x: (x.exp() - 1) / x, 1e-8)]
)
def test_digits_that_backprop_loses_to_cancellation_widen_the_bound(f, at):
    [row] = gradcheck(f, at).rows
    assert row.passed and row.error > 1e-6


def test_the_plain_central_difference_is_good_on_an_ordinary_function_only():
    assert central_difference(math.sin, 1.0) == pytest.approx(math.cos(1), abs=1e-9)
    assert central_difference(lambda x: x + 1e12, 1.0) == 0
