"""Engines with the quirks that real ones have, and the slips that people really make."""

import itertools
import math
import pickle
import sys

import pytest

from engine import gradcheck
from tests.check.helpers import failure, named
from tests.learners.corpus import STYLES, build, program
from tests.learners.quirky import SOURCES, load


def network(a, b):
    hidden = a * b
    return (hidden * b + a).tanh() * b + hidden


@pytest.mark.parametrize("name", SOURCES)
def test_a_right_engine_passes(name):
    learner = load(name)
    for point in [(0.5, -1.2), (2, 1), (0, 0), (1e-10, 1.0), (9.0, 2.0)]:
        assert max(row.bound for row in gradcheck(network, *map(learner.leaf, point)).rows) < 1e-6
    assert all(row.passed for row in gradcheck(learner.Value).rows)


RULE = "(1 - squashed.data ** 2) * squashed.grad"
GIVE = "squashed._backward = step"
BY_SET = "l, r = product._prev; l.grad += r.data * product.grad; r.grad += l.data * product.grad"
SHARES = """self.grad += other.data * product.grad
            other.grad += self.data * product.grad"""
EQUAL = """def __eq__(self, other): return self.data == other.data
    def __hash__(self): return hash(self.data)
    def __neg__"""

# The engine, the text to replace and its replacement, the op, the slip, and words of the message.
SLIPS = [
    ("lecture", GIVE, GIVE + "()", "tanh", "rule", "with no ()"),
    ("lecture", GIVE, "pass", "tanh", "rule", "Nothing reaches a"),
    ("lecture", GIVE, "self._backward = step", "tanh", "rule", "a.tanh()"),
    ("lecture", "(self,), 'tanh'", "(), 'tanh'", "tanh", "rule", "list a among its operands"),
    ("lecture", "(self, other), '*'", "(self,), '*'", "*", "rule", "list b among its operands"),
    ("lecture", RULE, RULE.replace("* squashed", "* self"), "tanh", "rule", "* self.grad"),
    ("lecture", RULE, "1 - squashed.data ** 2 * squashed.grad", "tanh", "rule", "in brackets"),
    ("lecture", RULE, RULE + " * 1.0000001", "tanh", "rule", "1.0000001"),
    ("lecture", SHARES, BY_SET, "*", "rule", "`y = a * a` at a = 0.7 raises"),
    ("lecture", "listed[::-1]", "done", None, "order", "wrong order"),
    ("lecture", "v._backward()", "v._backward", None, "order", "passes nothing back"),
    ("lecture", "self.grad = 1.0", "self.grad = self.data", None, "no seed", "leaves -0.91"),
    ("lecture", "self.grad = 0.0", "self.grad = 1.0", None, "no seed", "Start it at 0"),
    ("lecture", "def __neg__", EQUAL, None, "order", "not by =="),
    ("lecture", "walk(child)", "wlk(child)", None, "rule", "wlk(child)"),
    ("numpy", "grad += slope", "grad = slope", None, "overwrites", "source.grad = slope"),
    ("numpy", "grad += slope", "grad -= slope", None, "rule", "a wrong sign"),
    ("numpy", "if not users[source]", "if True", None, "order", "topological"),
    ("functions", "totals.get(dep, 0.0) + ", "", None, "overwrites", "def backprop"),
    ("functions", "max(waiting", "min(waiting", None, "order", "topological"),
    ("functions", "tanh(a.val) ** 2", "tanh(a.val)", "tanh", "rule", "1 - math.tanh(a.val))"),
    ("decorated", "slope * incoming", "slope", None, "no upstream", "chain rule"),
    ("decorated", "tanh(x) ** 2", "tanh(x)", "tanh", "rule", "1 - math.tanh(x))"),
    ("subclasses", "right.gradient += self.left", "right.gradient = self.left", "*", "overwrites",
     "self.right.gradient = self.left"),
    ("tape", "TAPE.pop()", "TAPE.pop(0)", None, "order", "wrong order"),
]  # fmt: skip


@pytest.mark.parametrize("name, old, new, op, slip, words", SLIPS)
def test_a_slip_is_named(name, old, new, op, slip, words):
    learner = load(name, (old, new))
    error = failure(network, learner.leaf(0.5), learner.leaf(-1.2))
    assert (error.reason, named(error)) == ("engine", [(op, slip)])
    assert words in str(error)


def test_a_rule_that_takes_its_operands_from_a_set_fails_every_time():
    subtract = """out = Value(self.data - other.data, (self, other))
        def step():
            first, second = out._prev
            first.grad += out.grad
            second.grad -= out.grad
        out._backward = step
        return out"""
    learner = load("lecture", ("return self + (-other)", subtract))
    points = [(learner.leaf(1.0), learner.leaf(2.0)) for _ in range(20)]
    for point in points:
        error = failure(lambda a, b: a - b, *point)
        assert named(error) == [("-", "rule")] and "A set has no order" in str(error)


def test_equals_in_every_op_lists_those_that_f_uses():
    learner = load("lecture", ("grad +=", "grad ="))
    error = failure(lambda a: a.tanh() * 2, learner.leaf(0.5))
    assert named(error) == [("tanh", "overwrites"), ("*", "overwrites")]


def test_the_op_that_another_is_built_from_takes_the_blame():
    learner = load("lecture", ("k * self.data ** (k - 1)", "k * self.data ** k"))
    assert named(failure(lambda a, b: a / b, learner.leaf(1.0), 2.0)) == [("**", "rule")]


def test_an_op_that_cuts_the_graph_takes_the_blame_itself():
    learner = load("lecture", ("other ** -1", "other.data ** -1"))
    assert named(failure(lambda a, b: a / b, learner.leaf(1.0), 2.0)) == [("/", "rule")]


def test_an_op_that_we_do_not_know_is_tried_through_its_own_function():
    right, wrong = load("functions"), load("functions", ("-2 * a.val", "2 * a.val"))
    assert gradcheck(lambda a: right.bump(a * a), right.leaf(0.5)).rows[0].passed
    error = failure(lambda a: wrong.bump(a * a), wrong.leaf(0.5))
    assert named(error) == [("bump", "rule")] and "`y = bump(a)`" in str(error)


def test_an_op_is_tried_with_the_settings_that_f_gave_it():
    learner = load("decorated", ("[(self, slope)]", "[(self, 1 if self.data > 0 else 0.1)]"))
    assert gradcheck(lambda a: a.leaky_relu(), learner.leaf(1.0)).rows[0].passed
    assert "a.leaky_relu(0.3)" in str(failure(lambda a: a.leaky_relu(0.3), learner.leaf(1.0)))


def test_a_slip_that_shows_only_at_the_numbers_of_f():
    learner = load("lecture", ("k * self.data **", "k * min(self.data, 50) **"))
    assert named(failure(lambda a: a**2, learner.leaf(70.0))) == [("**", "rule")]


def test_a_constant_that_is_meant_is_no_fault():
    learner = load("functions")
    assert gradcheck(lambda a: a + learner.frozen(a) * 0, learner.leaf(2.0)).rows[0].passed


def test_a_cut_in_a_right_engine():
    error = failure(lambda a: a * a.data, load("lecture").leaf(2.0))
    assert (error.op, error.slip, error.faults) == (None, None, [])
    assert "cuts the graph" in str(error)


def test_a_kink_in_a_right_engine():
    error = failure(
        lambda a: a.leaky_relu() + (a * -1).leaky_relu() * -1, load("decorated").leaf(0)
    )
    assert (error.op, error.slip) == ("leaky_relu", None) and "sits on its kink" in str(error)


def test_cancellation_in_another_engine():
    (row,) = gradcheck(lambda x: (x + 1e14) + -1e14 + x * x, load("lecture").leaf(1.0)).rows
    assert row.numeric == pytest.approx(3, abs=0.1)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("seed", ["7301 24", "8101 16", "x 133", "x 196"])
def test_paths_that_cancel_but_for_rounding_raise_no_false_alarm(style, seed):
    f, point = program(seed)
    rows = gradcheck(f, *map(build(style).Value, point)).rows
    assert rows[0].numeric == pytest.approx(0, abs=1e-12) and rows[0].bound < 1e-6


def test_a_term_that_is_lost_in_rounding_raises_no_false_alarm():
    (row,) = gradcheck(lambda x: x + x.sin(), build("closures").Value(1e18)).rows
    assert row.backprop == 1 + math.cos(1e18) and row.numeric == pytest.approx(1)


def test_inputs_of_a_subclass_that_draws_its_own_number():
    learner = load("lecture", ("type(other) != Value", "not isinstance(other, Value)"))

    class Weight(learner.Value):
        def __init__(self, fan_in):
            super().__init__(1 / math.sqrt(abs(fan_in)))

    weights = [Weight(2), Weight(3)]
    assert len(gradcheck(lambda: network(*weights), wrt=weights).rows) == 2


def test_everything_is_left_as_it_was(capsys):
    learner = load("lecture")
    a, weight, members = learner.leaf(2), learner.leaf(3.0), dict(vars(learner.Value))
    a.grad, weight.grad, tracer = 5, 7.0, sys.gettrace()
    gradcheck(lambda x: x * weight, a)
    assert repr((a.data, a.grad, weight.grad)) == "(2, 5, 7.0)"
    assert dict(vars(learner.Value)) == members and sys.gettrace() is tracer
    assert capsys.readouterr().out == "passing back through *\n"  # once for f, never for a probe


@pytest.mark.parametrize("breaks_at", [0, 3, 60, 130, 200])
def test_an_interrupt_leaves_nothing_behind(breaks_at):
    learner, calls = load("lecture"), itertools.count()
    a, tracer, output, tanh = learner.leaf(2), sys.gettrace(), sys.stdout, learner.Value.tanh

    def interrupted(self):
        if next(calls) == breaks_at:
            raise KeyboardInterrupt
        return tanh(self)

    learner.Value.tanh = interrupted
    with pytest.raises(KeyboardInterrupt):
        gradcheck(lambda x: x.tanh(), a)
    assert (repr(a.data), a.grad, sys.gettrace(), sys.stdout) == ("2", 0, tracer, output)


def test_faults_can_cross_processes():
    error = failure(network, *map(load("lecture", ("grad +=", "grad =")).leaf, (1.0, 2.0)))
    copy = pickle.loads(pickle.dumps(error))
    assert (copy.slip, copy.faults) == ("overwrites", error.faults)


def test_a_missing_sweep_is_named():
    learner = load("lecture", ("def backward(", "def go("))
    for arguments in [(network, learner.leaf(1.0), learner.leaf(2.0)), (learner.Value,)]:
        with pytest.raises(TypeError, match=r"Give it a method `backward\(self\)`"):
            gradcheck(*arguments)


def test_second_derivatives_are_refused():
    with pytest.raises(TypeError, match="order=2 needs engine.Value"):
        gradcheck(network, load("lecture").leaf(1.0), 2.0, order=2)


def test_parameters_that_f_never_reaches_are_refused():
    used, other = map(load("lecture").leaf, (1.0, 2.0))
    with pytest.raises(ValueError, match="another model"):
        gradcheck(lambda: used * used, wrt=[other])


def test_an_op_that_hands_back_its_operand_is_right():
    relu = "def relu(self): return self if self.data > 0 else Value(0.0)\n    def __neg__"
    learner = load("lecture", ("def __neg__", relu))
    assert gradcheck(lambda a: a.relu() + (-a).relu(), learner.leaf(1.0)).rows[0].backprop == 1
    assert "relu" not in gradcheck(learner.Value).missing


def test_a_subclass_that_adds_ops_to_an_engine():
    base = load("lecture", ("type(other) != Value", "not isinstance(other, Value)")).Value

    class More(base):
        def __abs__(self):  # `a * 2` gives a Value of the base class, which has no abs
            return self * math.copysign(1, self.data)

    assert "abs" in [row.op for row in gradcheck(More).rows if row.passed]


DOT = """@staticmethod
    def dot(left, right):
        total = Value(sum(x.data * y.data for x, y in zip(left, right)), [*left, *right])
        def step():
            for x, y in zip(left, right):
                x.grad += y.data * total.grad
                y.grad += x.data * total.grad
        total._backward = step
        return total
    def __neg__"""


@pytest.mark.parametrize(
    "old, new, slip",
    [("y.grad +=", "y.grad =", "overwrites"), ("y.data * total.grad", "y.data", "no upstream")],
)
def test_an_op_on_lists(old, new, slip):
    def check(learner):
        values = [learner.leaf(i / 7) for i in range(20)]
        return gradcheck(lambda v: learner.Value.dot(v[:10], v[10:]), values)

    assert len(check(load("lecture", ("def __neg__", DOT))).rows) == 20
    with pytest.raises(AssertionError, match=r"dot\(\[a, b\], \[c, d\]\)") as caught:
        check(load("lecture", ("def __neg__", DOT.replace(old, new))))
    assert named(caught.value) == [("dot", slip)]
