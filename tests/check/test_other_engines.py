"""Anyone's Value."""

import pytest

from engine import gradcheck
from tests.check.classroom import Number, Overwrites, Unordered, WrongTanh
from tests.check.helpers import failure


def network(a, b):
    hidden = a * b
    return (hidden * b + a).tanh() * b + hidden


@pytest.mark.parametrize("point", [(0.5, -1.2), (2, 1), (0, 0), (1e-10, 1.0), (9.0, 2.0)])
def test_a_right_engine_passes(point):
    assert max(row.bound for row in gradcheck(network, *map(Number, point)).rows) < 1e-6


def test_cancellation_in_another_engine():
    (row,) = gradcheck(lambda x: (x + 1e14) + -1e14 + x * x, Number(1.0)).rows
    assert row.numeric == pytest.approx(3, abs=0.1)


@pytest.mark.parametrize(
    "kind, words",
    [(Overwrites, "`=` in place of `+=`"), (Unordered, "topological"), (WrongTanh, "a.tanh()")],
)
def test_the_classic_slips_are_told_apart(kind, words):
    error = failure(network, kind(0.5), kind(-1.2))
    assert error.reason == "engine" and words in str(error)


def test_a_cut_in_a_right_engine():
    assert "cuts the graph" in str(failure(lambda a: a * a.data, Number(2.0)))


def test_values_outside_the_point_are_restored_too():
    a, weight = Number(2), Number(3.0)
    a.grad, weight.grad = 5, 7.0
    gradcheck(lambda x: x * weight, a)
    assert repr((a.data, a.grad, weight.grad)) == "(2, 5, 7.0)"


def test_second_derivatives_are_refused():
    with pytest.raises(TypeError, match="order=2 needs engine.Value"):
        gradcheck(network, Number(1.0), Number(2.0), order=2)
