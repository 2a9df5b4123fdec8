"""gradient=g: a gradient that was derived by hand."""

import math

import numpy as np
import pytest

from engine import Value, gradcheck
from tests.check.helpers import failure

RNG = np.random.default_rng(0)
X, LABELS = RNG.normal(size=(20, 30)), RNG.integers(4, size=20)


def softmax(weights, bias):
    exps = np.exp(X @ weights + bias)
    return exps / exps.sum(axis=1, keepdims=True)


def loss(weights, bias):
    return -np.log(softmax(weights, bias)[range(20), LABELS]).mean()


def loss_gradient(weights, bias):
    errors = (softmax(weights, bias) - np.eye(4)[LABELS]) / 20
    return X.T @ errors, errors.sum(axis=0)


POINT = RNG.normal(size=(30, 4)) / 5, np.zeros(4, dtype=int)


def test_plain_numbers():
    report = gradcheck(
        lambda x, y: x * math.sin(y),
        2,
        Value(1.0),
        gradient=lambda x, y: (math.sin(y), x * math.cos(y)),
    )
    assert [row.verdict for row in report.rows] == ["ok", "ok"]
    assert str(report).split()[:2] == ["input", "formula"]


@pytest.mark.parametrize("wrap", [lambda g: g, lambda g: (g,), lambda g: [g]])
@pytest.mark.parametrize("x", [1.5, [1.5], [1.5, 2.0], np.array([[1.5, 2.0]]), np.array(1.5)])
def test_the_gradient_of_one_argument_need_not_be_in_a_tuple(x, wrap):
    report = gradcheck(lambda x: np.sum(np.square(x)), x, gradient=lambda x: wrap(2 * np.array(x)))
    assert report.rows[0].backprop == 3


def test_softmax_regression_on_arrays():
    assert max(row.bound for row in gradcheck(loss, *POINT, gradient=loss_gradient).rows) < 1e-7


def test_one_wrong_entry_among_many_is_named():
    def spoilt(weights, bias):
        by_weights, by_bias = loss_gradient(weights, bias)
        by_weights[17, 2] += 1e-5
        return by_weights, by_bias

    error = failure(loss, *POINT, gradient=spoilt)
    assert error.reason == "formula" and "the gradient of weights[17][2] is wrong" in str(error)


@pytest.mark.parametrize(
    "gradient, words",
    [
        (lambda v: -2 * v, "a wrong sign"),
        (lambda v: v, "a constant factor, as it is 0.5 times"),
        (lambda v: v * np.nan, "not a finite number"),
    ],
)
def test_the_likely_slip(gradient, words):
    assert words in str(failure(lambda v: v @ v, np.array([1.0, 3.0]), gradient=gradient))


def test_functions_that_change_their_arguments_spoil_nothing():
    def f(v):
        v -= 1
        return v @ v

    def gradient(v):
        v -= 1
        return 2 * v

    point = np.array([2.0, 5.0])
    assert [row.backprop for row in gradcheck(f, point, gradient=gradient).rows] == [2, 8]
    assert list(point) == [2, 5]


@pytest.mark.parametrize(
    "gradient, options, kind, words",
    [
        (lambda w, b: loss_gradient(w, b)[0], {}, TypeError, r"each argument of f \(weights, bias"),
        (lambda w, b: None, {}, TypeError, "one gradient for each argument"),
        (lambda w, b: (w.T, b), {}, ValueError, r"\(30, 4\), but has the shape \(4, 30\)"),
        (lambda w, b: (w[:, :2], b), {}, ValueError, r"\(30, 4\), but has the shape \(30, 2\)"),
        (lambda w, b: (w, 0.0), {}, ValueError, "gradient of bias must have its shape"),
        (lambda w, b: (w, [None] * 4), {}, TypeError, "made of numbers"),
        (loss_gradient, {"order": 2}, TypeError, "neither wrt nor order"),
        ([1.0], {}, TypeError, "takes a function"),
    ],
)
def test_bad_input(gradient, options, kind, words):
    with pytest.raises(kind, match=words):
        gradcheck(loss, *POINT, gradient=gradient, **options)


@pytest.mark.parametrize("big", [1e8, 1e12, 1e14, 1e16, 1e20])
def test_a_term_that_is_lost_in_rounding_is_no_fault(big):
    gradcheck(lambda x: (x + big) - big, 0.3, gradient=lambda x: 1.0)
    gradcheck(lambda v: ((v + big) - big).sum(), np.array([0.3, 2.0]), gradient=np.ones_like)


def test_a_wrong_formula_still_fails_beside_a_large_term():
    assert failure(lambda x: (x + 1e12) - 1e12, 0.3, gradient=lambda x: 1.01).reason == "formula"


def test_a_failed_check_leaves_floats_with_an_f_that_stores_its_argument():
    stored = {}

    def f(w):
        stored["w"] = w
        w *= 2
        return w @ w

    failure(f, np.array([1.0, 3.0]), gradient=lambda w: w)
    assert stored["w"].tolist() == [2, 6] and stored["w"].dtype == float


def test_a_large_formula_is_not_run_to_its_end_on_values():
    rows, kinds = np.ones((100_000, 2)), set()

    def f(w):
        total = (rows @ w).sum()
        kinds.add(type(total))
        return total

    failure(f, np.ones(2), gradient=lambda w: w)
    assert kinds == {np.float64}
