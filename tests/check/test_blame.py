"""Wrong gradients fail, and the error names the cause."""

import itertools
import math
import random

import pytest

import engine
import nn
from engine import Op, Value, gradcheck, relu, sin, where
from tests.check.helpers import failure, scaled, unary
from tests.table import REFERENCE


@pytest.mark.parametrize("name", REFERENCE)
@pytest.mark.parametrize("scale", [1e-9, 1e6])
def test_every_op_is_named_when_it_is_off_by_a_hundredth_of_a_percent(name, scale):
    points = REFERENCE[name][1]
    op, point = scaled(name, 1.0001), (0.4,) if len(points[0]) == 1 else points[0]
    error = failure(lambda *xs: op(*xs) * scale, *point)
    assert (error.reason, error.op) == ("rule", name)


@pytest.mark.parametrize(
    "value, slope, slip",
    [
        (lambda x: x * 1e-6, lambda x: -1e-6, "a wrong sign"),
        (lambda x: x**3, lambda x: 3.0015 * x**2, "a constant factor, as it is 1.0005 times"),
        (lambda x: x**3 + x, lambda x: 3 * x**2, "a missing term of 1,"),
        (lambda x: x**3, lambda x: None, "nothing is passed on"),
        (lambda x: 1.0, lambda x: 0.1, "a term too many"),
        (lambda x: x**3, lambda x: math.nan, "not a finite number"),
    ],
)
def test_the_likely_slip(value, slope, slip):
    message = str(failure(unary("mine", value, slope), 2.0))
    assert "the rule of 'mine' is wrong" in message and "At mine(2)" in message
    assert slip in message


def test_the_operand_and_the_numbers_are_named():
    times = Op("times", lambda x, y: x * y, lambda out, x, y: (y, 2 * x))
    message = str(failure(times, 2.0, Value(5.0, "b")))
    assert "times(2, 5), by operand 2 of 2 (b = 5), the rule gives 4, but the slope is 2" in message
    swapped = Op("times", lambda x, y: x * y, lambda out, x, y: (x, y))
    assert "swapped" in str(failure(swapped, 2.0, 5.0))


@pytest.mark.parametrize("hide", [lambda y: relu(y - 10), lambda y: 1 + y * 1e-30, lambda y: y - y])
def test_a_fault_is_found_although_the_totals_agree(hide):
    error = failure(lambda x: hide(scaled("sin", 2)(x)), 1.0)
    assert error.op == "sin" and error.report.rows[0].passed


def test_a_rule_that_is_wrong_only_for_rare_negative_operands():
    size = unary("size", abs, lambda x: 1.0)
    assert failure(lambda x: 0 * engine.sum(size(x + i) for i in range(5000)), -0.5).op == "size"


def test_an_inner_kink_is_named():
    error = failure(lambda x: relu(x) - relu(-x), 0.0)
    assert (error.reason, error.op) == ("kink", "relu")
    assert "'relu' sits on its kink" in str(error)


def test_a_detach_is_named():
    error = failure(lambda x: x * x.detach(), 2.0)
    assert (error.reason, error.op) == ("detach", "detach")


@pytest.mark.parametrize(
    "f",
    [
        lambda a, b: a * Value(b.data),
        lambda a, b: a * b + math.exp(b.data) * 1e-5,
        lambda a, b: a + 1e15 + b.data,
        lambda a, b: b.data**2,
        lambda a, b: nn.softmax([a, b])[0] * b.data,  # whose own detach is harmless
    ],
)
def test_a_cut_is_named_with_its_input(f):
    error = failure(f, 2.0, 3.0)
    assert error.reason == "cut" and "cut between b and the result" in str(error)


def test_a_fault_in_the_sweep_itself_fails(monkeypatch):
    monkeypatch.setattr(Value, "backward", lambda root: None)
    assert not failure(sin, 1.0).report.rows[0].passed


@pytest.mark.parametrize(
    "f, why",
    [
        (lambda x: where(x > 0, x + 1, x), "jumps by 1"),
        (lambda x: where(x >= 0, x + 1e-9, x), "jumps by 1e-09"),
        (unary("cbrt", math.cbrt, lambda x: 0.0), "infinitely steep"),
        (engine.sqrt, "sqrt(0)"),
        (lambda x: x + math.inf, "the result is inf"),
        (lambda x: engine.take([x, x], x), "undefined on both sides"),
    ],
)
def test_no_derivative(f, why):
    error = failure(f, 0.0)
    assert error.reason == "no derivative" and why in str(error)


def test_a_function_that_does_not_repeat_itself():
    rng, calls = random.Random(0), itertools.count()
    assert failure(lambda x: x * rng.random(), 1.0).reason == "unsteady"
    assert failure(lambda x: x + (next(calls) > 10), 1.0).reason == "unsteady"


def test_a_rule_that_is_right_only_at_first_order():
    cube = unary("cube", lambda x: x**3, lambda x: 3 * x * getattr(x, "data", x))
    assert gradcheck(cube, 2.0).rows[0].passed
    error = failure(lambda x: cube(x) + x, 2.0, order=2)
    assert error.op == "cube" and "second derivatives" in str(error)


def test_a_kink_has_no_second_derivative():
    error = failure(relu, 0.0, order=2)
    assert error.reason == "no derivative" and "at order 2" in str(error)
