"""The ten rules of docs/engine.md, on the inputs that other engines get wrong."""

import copy
import gc
import itertools
import math
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from math import inf

import numpy as np
import pytest

import engine
import nn
from engine import Op, Value, grad, jvp, logsumexp, maximum, minimum, relu, sqrt, take, where


def run(function, *point):
    leaves = [Value(x) for x in point]
    result = function(*leaves)
    result.backward()
    return result.data, *(leaf.grad for leaf in leaves)


@pytest.mark.parametrize(
    ("function", "point", "expected"),
    [
        (lambda x: sum(x * 0.5 for _ in range(2000)), [1], (1000, 1000)),
        (lambda a, b: a**b, [3, 2], (9, 6, 9.887510598012987)),
        (lambda x: x**3, [-2], (-8, 12)),
        (lambda x: x**0, [0], (1, 0)),
        (lambda x: x**0, [5e-324], (1, 0)),
        (lambda y: 0**y, [0.5], (0, 0)),
        (lambda y: 0**y, [2], (0, 0)),
        (lambda x: x ** np.int64(2), [3], (9, 6)),
        (lambda x: x / 49, [49], (1, 1 / 49)),
        (lambda a, b: a / b, [1e200, 1e200], (1, 1e-200, -1e-200)),
        (engine.tanh, [400], (1, 0)),
        (engine.tanh, [20], (1, 1.6993417021166356e-17)),
        (engine.sigmoid, [-800], (0, 0)),
        (engine.sigmoid, [50], (1, math.exp(-50))),
        (lambda *x: nn.cross_entropy(x, 0), [0, 800], (800, -1, 1)),
        (lambda *x: logsumexp(x), [1e16, 1e16], (1e16, 0.5, 0.5)),
        (lambda x, y, z: logsumexp([logsumexp([x, y]), z]), [-inf, -inf, 2], (2, 0, 0, 1)),
        (lambda x, z: logsumexp([sqrt(x) - inf, z]), [0, 2], (2, 0, 1)),
        (lambda x, z: nn.softmax([sqrt(x) - inf, z])[1], [0, 2], (1, 0, 0)),
        (lambda x: relu(sqrt(x * x) - 1), [0], (0, 0)),
        (lambda x: where(x > 0, sqrt(x), 3 * x), [0], (0, 3)),
        (lambda x: maximum(sqrt(x), 1) + minimum(sqrt(x), -1), [0], (0, 0)),
        (lambda x: where(x > 0, x, 1).log(), [-2], (0, 0)),
        (relu, [0], (0, 0)),
        (abs, [0], (0, 0)),
        (maximum, [2, 2], (2, 0.5, 0.5)),
        (lambda x: minimum(x, x), [2], (2, 1)),
        (lambda x: x * x.detach(), [3], (9, 3)),
        (lambda x, y: x ** y.detach(), [-2, 2], (4, -4, 0)),
        (lambda x, y: take([x, y], 1.0) * 2, [3, 4], (8, 0, 2)),
        (lambda x: (1 - x) / (2 / x) + 2**x, [1], (2, 2 * math.log(2) - 0.5)),
        (lambda x: x, [5], (5, 1)),
    ],
)
def test_value_and_gradients(function, point, expected):
    assert run(function, *point) == pytest.approx(expected, rel=5e-16, abs=0)


def test_the_example_that_micrograd_quotes_figures_for():
    def expression(a, b):
        c = 2 * (2 * (a + b) + 1) + 1 - a
        d = 3 * (a * b + b**3) + (b + a).relu()
        f = (c - (4 * d + (b - a).relu())) ** 2
        return f / 2.0 + 10.0 / f

    assert run(expression, -4, 2) == pytest.approx((24.7041, 138.8338, 645.5773), abs=1e-4)


@pytest.mark.parametrize(
    "number", [2, True, np.float32(2), np.int8(2), np.array(2.0), np.True_, Fraction(1, 2)]
)
def test_reals_become_float64(number):
    results = Value(number), Value(1.0) * number, number * Value(1.0)
    assert [(type(v.data), v.data) for v in results] == [(float, float(number))] * 3
    assert type(engine.relu(number)) is float


@pytest.mark.parametrize(
    ("thing", "error"),
    [("a", TypeError), ("1", TypeError), (1j, TypeError), (None, TypeError), ([1], TypeError)]
    + [(np.complex128(1), TypeError), (math.nan, ValueError), (np.float32("nan"), ValueError)],
)
def test_other_things_are_refused_where_they_enter(thing, error):
    x = Value(1.0)
    for enter in Value, engine.exp, x.__mul__, x.__rpow__, lambda it: engine.sum([x, it]):
        with pytest.raises(error, match="real number"):
            enter(thing)


def test_written_data_is_converted_or_refused():
    x = Value(1.0)
    x.data = np.float32(0.1)
    assert type((x * 3).data) is type(x.relu().data) is float
    for thing in "a", Value(2.0):
        x.data = thing
        with pytest.raises(TypeError, match="real number"):
            x * 3


def test_the_graph_is_what_was_written():
    a, b = Value(2.0), Value(3.0)
    assert (a - b).operands == (a, b)
    assert (a * a).operands == (a, a)
    assert (1 / a).operands == (1.0, a)


def test_leaves_add_up_and_inner_nodes_are_fresh():
    x = Value(2.0)
    square = x * x
    y = square * x
    for expected in 12, 24, 36:
        y.backward()
        assert (x.grad, square.grad) == (expected, 2)
    x.grad = 0
    (3 * square).backward()
    (5 * square).backward()
    assert x.grad == 32
    relu(-square).backward()
    assert square.grad == 0


def test_a_constant_gets_no_gradient():
    constant = Value(2.0).detach()
    (constant * 3).backward()
    assert constant.grad == 0


def test_gradients_belong_to_the_forward_pass():
    x = Value(2.0)
    y = x * x + engine.dot([x], [x])
    x.data = 10
    y.backward()
    assert x.grad == 8
    with pytest.raises(RuntimeError, match="changed"):
        grad(y, [x])


@pytest.mark.parametrize(
    ("function", "at", "error", "message"),
    [
        (lambda x: x ** (1 / 3), -8, ValueError, r"\(-8\) \*\* 0.333333 .* whole exponent"),
        (lambda x: x**-1, 0, ValueError, r"0 \*\* \(-1\)"),
        (lambda x: x**400, 10, OverflowError, r"10 \*\* 400 is too large"),
        (lambda x: 1 / x, 0, ZeroDivisionError, "1 / 0 .* divisor"),
        (engine.log, 0, ValueError, r"log\(0\) .*log_softmax"),
        (sqrt, -1, ValueError, r"sqrt\(-1\)"),
        (engine.exp, 800, OverflowError, r"exp\(800\) .* logsumexp"),
        (lambda x: x * math.exp(x), 1, TypeError, r"v\.exp\(\).*v\.data"),
        (Value, 1, TypeError, "Use the Value as it is"),
        (lambda x: take([x, x], -1), 1, IndexError, "-1 .* 0 to 1"),
        (lambda x: take([x, x], x), 0.5, IndexError, "whole number"),
        (lambda x: engine.dot([x], [1, 2]), 1, ValueError, "1 and 2"),
        (lambda x: engine.mean([]), 1, ValueError, "at least one"),
    ],
)
def test_errors_come_at_the_line_and_name_the_cause(function, at, error, message):
    with pytest.raises(error, match=message):
        function(Value(at))


@pytest.mark.parametrize(
    ("function", "at", "message"),
    [
        (lambda x: sqrt(x) ** 2, 0, r"sqrt\(0\)"),
        (lambda x: (-2) ** x, 2, r"\(-2\) \*\* 2"),
        (lambda x: x * 1e300 * 2 + 1, 1e10, r"1e\+10 \* 1e\+300"),
        (lambda x: relu(x * inf - inf), 1, r"1 \* inf"),
        (lambda x: engine.mean([x * inf - inf, x]), 1, r"1 \* inf"),
        (lambda x: x * 1e200 * 1e200, 1e-300, "overflows"),
        (lambda x: x ** (-x).detach() + (x - 1).sqrt(), 1, r"sqrt\(0\)"),
    ],
)
def test_a_failing_backward_names_the_op_and_changes_nothing(function, at, message):
    x, other = Value(at), Value(1.0)
    inner = other * 2
    y = function(x) + inner
    x.grad, other.grad, inner.grad, y.grad = 1.0, 2.0, 3.0, 4.0
    for attempt in y.backward, lambda: grad(y, [x]):
        with pytest.raises(ArithmeticError, match=message):
            attempt()
        assert (x.grad, other.grad, inner.grad, y.grad) == (1, 2, 3, 4)


def test_an_interrupted_backward_changes_nothing():
    def interrupt(out, x):
        raise KeyboardInterrupt

    x = Value(1.0)
    y = Op("slow", abs, interrupt)(x) + x
    with pytest.raises(KeyboardInterrupt):
        y.backward()
    assert x.grad == y.grad == 0


def test_comparisons_formats_and_arrays():
    a, b, twin = Value(1.0), Value(2.0, label="b"), Value(1.0)
    assert a < b and b >= 2 and a <= twin and 3 > b > a and a == 1 and b != 1 and not Value(0)
    assert a != twin and twin not in [a] and len({a, twin}) == 2 and max(a, b) is b
    assert f"{b:.3f} {b}" == "2.000 Value(data=2.0, grad=0.0, label='b')"
    assert repr(a * b) == "Value(data=2.0, grad=0.0, op='*')"
    total = (np.array([[1.0, 2.0]]) @ np.exp(np.array([a, b])))[0] + (a * np.ones(3)).sum()
    total.backward()
    assert (a.grad, b.grad) == (math.e + 3, 2 * math.exp(2))


def chain(x, length):
    for _ in range(length):
        x = x * 1.0
    return x


def test_depth_is_no_limit_and_nothing_leaks():
    gc.collect()
    gc.disable()
    try:
        x = Value(1.0)
        before = len(gc.get_objects())
        y = chain(x, 100_000)
        y.backward()
        assert (x.grad, grad(chain(x, 5000).exp(), [x])[0].data) == (1, math.e)
        assert "op='*'" in repr(y)
        constant = y.detach()
        del y
        assert len(gc.get_objects()) - before < 100 and constant.data == 1
    finally:
        gc.enable()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_a_deep_graph_is_copied_whole(clone):
    x = Value(3.0, label="x")
    new_x, new_y = clone((x, chain(x, 5000).relu() * x.detach()))
    new_y.backward()
    assert (new_x.grad, new_x.label, x.grad) == (3, "x", 0)


def test_threads_can_share_leaves():
    x = Value(1.0)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: sum(x * 1.0 for _ in range(20_000)).backward(), range(8)))
    assert x.grad == 160_000


def test_the_import_is_light_and_results_repeat_across_processes():
    program = """
import gc, random, sys
settings, loaded = (gc.get_threshold(), sys.getrecursionlimit()), set(sys.modules)
import engine, nn
new = {name.split(".")[0] for name in set(sys.modules) - loaded}
assert new - sys.stdlib_module_names == {"engine", "nn"}, new
random.seed(1)
model = nn.MLP(2, [8, 1], engine.tanh)
rows = ([[1, 2], [3, 4], [5, 6]],)
print(nn.fit(lambda x: model(x) ** 2, nn.Adam(model.parameters()), rows, 5, batch_size=2))
assert settings == (gc.get_threshold(), sys.getrecursionlimit())
"""
    first, second = (subprocess.check_output([sys.executable, "-c", program]) for _ in range(2))
    assert first == second != b""


def test_a_users_op_has_higher_derivatives():
    cube = Op("cube", lambda x: x**3, lambda out, x: (3 * x**2,))
    x, unused = Value(2.0), Value(1.0)
    y, derivatives = cube(x), []
    for _ in range(5):
        y, zero = grad(y, [x, unused])
        derivatives.append(y.data)
    assert (derivatives, zero.data, x.grad, cube(2)) == ([12, 12, 6, 0, 0], 0, 0, 8.0)


def test_slips_in_a_users_op_are_named():
    with pytest.raises(TypeError, match=r"'half' must return a tuple of 1.*\(slope,\)"):
        Op("half", lambda x: x / 2, lambda out, x: 0.5)(Value(1.0)).backward()
    with pytest.raises(ValueError, match=r"root\(-1\) is undefined.*complex"):
        Op("root", lambda x: x**0.5, lambda out, x: (0.5 / out,))(Value(-1.0))


def test_the_mixed_derivative_of_a_power_of_zero():
    def mixed(power):
        x, y = Value(0.0), Value(power)
        return grad(grad(x**y, [y])[0], [x])[0].data

    assert mixed(2) == 0
    with pytest.raises(ArithmeticError, match="not finite"):
        mixed(1)


@pytest.mark.parametrize("inner_sweep", [lambda y, w: grad(y, w), lambda y, w: jvp(y, w, 1)])
def test_a_sweep_inside_a_rule_disturbs_nothing(inner_sweep):
    w, x = Value(3.0), Value(1.0)

    def rule(out, x):
        inner_sweep(w * w * w, w)
        return (1.0,)

    (w * w + Op("nested", lambda x: x, rule)(x) + w * w).backward()
    assert (w.grad, x.grad) == (12, 1)


def test_no_grad_is_touched_while_a_sweep_runs():
    x, seen = Value(2.0), []
    spy = Op("spy", lambda x: x, lambda out, operand: seen.append(x.grad) or (1.0,))
    y = spy(x) + x * x
    grad(y, x)
    y.backward()
    assert seen == [0, 0, 0]


def test_a_float32_written_to_data_does_not_swallow_small_steps():
    w = Value(0.0)
    w.data = np.float32(1000)
    for _ in range(5000):
        w.grad = np.float32(0)
        ((w - 999) ** 2).backward()
        w.data -= 1e-5 * w.grad
    assert w.data == pytest.approx(999 + (1 - 2e-5) ** 5000, abs=1e-9)


def test_a_grad_of_none_counts_as_zero():
    x = Value(3.0)
    y = x * x
    x.grad = y.grad = None
    y.backward()
    assert (x.grad, y.grad) == (6, 1)


def test_children_are_not_taken_for_a_label():
    a = Value(1.0)
    for children in (a,), [a], {a}, (), a:
        with pytest.raises(TypeError, match="label"):
            Value(2.0, children)


def test_an_overflowing_power_gets_advice_about_overflow():
    with pytest.raises(OverflowError, match="overflow") as caught:
        Value(1e200) ** 2
    assert "negative" not in str(caught.value)


def test_sums_round_as_a_chain_of_plus_does_in_every_python():
    terms = [0.1, 0.2, -0.1, -0.2]
    assert engine.sum(terms) == engine.dot([1] * 4, terms) == 0.1 + 0.2 - 0.1 - 0.2 != 0


EDGES = [0.0, -0.0, 5e-324, 1e-200, 0.5, -1.0, 2.0, -3.0, 1e200, -1.7e308, inf, -inf]


@pytest.mark.parametrize("symbol", ["+", "-", "*", "/", "**"])
def test_the_rule_of_an_operator_never_raises(symbol):
    for x, y in itertools.product(EDGES, EDGES):
        try:
            node = eval(f"x {symbol} y", {"x": Value(x), "y": Value(y)})
        except (ArithmeticError, ValueError):
            continue
        assert [type(partial) for partial in node.partials()] == [float, float]
