"""Every op in the table, and random graphs of them, against mpmath and finite differences."""

import mpmath as mp
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine import Value, grad
from engine.ops import OPS
from engine.support.notation import Phrase
from tests import graphs
from tests.table import CASES, REFERENCE


def exact(function, point, *by):
    with mp.workdps(60):
        orders = [by.count(index) for index in range(len(point))]
        return float(mp.diff(function, [mp.mpf(x) for x in point], orders))


def test_every_op_has_a_reference():
    assert set(OPS) == {*REFERENCE, "detach"}


@pytest.mark.parametrize(("name", "point"), CASES)
def test_value_and_two_derivatives_match_mpmath(name, point):
    reference, leaves = REFERENCE[name][0], [Value(x) for x in point]
    result = OPS[name](*leaves)
    result.backward()
    assert result.data == OPS[name](*point) == pytest.approx(exact(reference, point), 1e-14, 0)
    for i, slope in enumerate(grad(result, leaves)):
        assert leaves[i].grad == slope.data == pytest.approx(exact(reference, point, i), 1e-13, 0)
        for j, curve in enumerate(grad(slope, leaves)):
            assert curve.data == pytest.approx(exact(reference, point, i, j), 1e-9, 1e-25)


@pytest.mark.parametrize(("name", "point"), CASES)
def test_partials_match_finite_differences(name, point):
    op = OPS[name]
    for i, partial in enumerate(op.partials(op(*point), *point)):
        step = 1e-6 * abs(point[i]) or 1e-6
        up, down = (op(*point[:i], point[i] + h, *point[i + 1 :]) for h in (step, -step))
        rounding = 1e-15 * abs(up) / step
        assert (partial or 0) == pytest.approx((up - down) / (2 * step), 1e-6, rounding)


@given(graphs.recipes, st.lists(graphs.numbers, min_size=1, max_size=3))
def test_random_graphs_match_mpmath(recipe, point):
    def reference(*inputs):
        return graphs.build(recipe, inputs, graphs.in_mpmath)

    leaves = [Value(x) for x in point]
    result = graphs.build(recipe, leaves)
    result.backward()
    assert result.data == pytest.approx(exact(reference, point), 1e-10, 1e-12)
    for i, leaf in enumerate(leaves):
        assert leaf.grad == pytest.approx(exact(reference, point, i), 1e-9, 1e-11)
    [curve] = grad(grad(result, leaves)[0], leaves[-1:])
    assert curve.data == pytest.approx(exact(reference, point, 0, len(point) - 1), 1e-8, 1e-10)


@pytest.mark.parametrize("name", ["tanh", "sigmoid"])
@pytest.mark.parametrize("at", [0.0, 3.0, -3.0])
def test_third_derivative_where_the_rule_changes_form(name, at):
    x = Value(at)
    y = OPS[name](x)
    for _ in range(3):
        [y] = grad(y, [x])
    assert y.data == pytest.approx(exact(REFERENCE[name][0], [at], 0, 0, 0), 1e-11)


@pytest.mark.parametrize(("name", "point"), CASES)
def test_the_textbook_rule_is_the_same_rule(name, point):
    op = OPS[name]
    shown, used = (rule(op(*point), *point) for rule in (op.textbook, op.partials))
    assert [x or 0 for x in shown] == pytest.approx([x or 0 for x in used], abs=1e-15)


@pytest.mark.parametrize(("name", "point"), [case for case in CASES if len(case[1]) <= 4])
def test_an_op_is_written_as_python_that_gives_its_value(name, point):
    op = OPS[name]
    assert eval(op.show(point), dict(OPS)) == pytest.approx(op(*point))
    assert len(op.roles(len(point))) == len(point)


def test_a_neurons_sum_says_what_its_operands_are():
    affine, names = OPS["affine"], [Phrase(name) for name in ["w0", "w1", "x0", "x1", "b"]]
    assert affine.roles(5) == ["weight", "weight", "input", "input", "bias"]
    assert affine.pairs(5) == OPS["dot"].pairs(4) == [(0, 2), (1, 3)]
    assert affine.write(names).text == "w0*x0 + w1*x1 + b"
    assert affine.show([2.0] * 41) == "2 * 2 + 2 * 2 + 2 * 2 + … + 2"
