"""gradcheck(MyValue): the report card for a whole class."""

import pytest

from engine import Value, gradcheck
from engine.ops import OPS
from tests.check.helpers import failure, named
from tests.learners.corpus import STYLES, build, slips
from tests.learners.quirky import load


def with_methods(*methods):
    return load("lecture", ("    def __neg__", "\n".join([*methods, "    def __neg__"]))).Value


def marks(card):
    return {row.op: (row.values, row.gradients) for row in card.rows}


def test_our_own_value_has_every_op_and_passes():
    card = gradcheck(Value)
    assert card.missing == [] and set(marks(card).values()) == {("ok", "ok"), ("", "ok")}
    assert marks(card).keys() >= {name for name in OPS if hasattr(Value, name)} - {"detach"}


def test_missing_ops_and_forms_are_listed_and_are_no_failure():
    card = gradcheck(with_methods("    def relu(self): raise NotImplementedError"))
    assert {"3 + a", "a ** b", "exp", "relu"} <= set(card.missing)
    assert not {"a + 3", "a ** 3", "tanh", "/"} & set(card.missing)
    assert "Missing, which is no failure: 3 + a," in str(card)
    assert "<td" in card._repr_html_() and "no failure" in card._repr_html_()


@pytest.mark.parametrize("style", STYLES)
def test_planted_slips_are_named(style):
    for slip in slips(style)[::-11]:
        error = failure(build(style, slip).Value)
        assert named(error) == [(slip.op, slip.kind)]
        assert marks(error.report)[slip.op or "sweep"][1] == f"WRONG: {slip.kind}"


@pytest.mark.parametrize(
    "method, op, words",
    [
        ("def __rsub__(self, n): return self - n", "-", "`3 - a` at a = 0.7 gives -2.3, but"),
        ("def __rtruediv__(self, n): return self / n", "/", "`3 / a`"),
        ("def __radd__(self, n): return n + self", "+", "RecursionError"),
        ("def exp(self): pass", "exp", "a `return` is missing"),
        ("def exp(self): return math.exp(self.data)", "exp", "not a Value"),
        ("def log(self): return Value(mth.log(self.data))", "log", "NameError"),
        ("def sigmoid(self): return self.tanh()", "sigmoid", "should give 0.668"),
    ],
)
def test_a_wrong_value_fails(method, op, words):
    error = failure(with_methods(f"    {method}"))
    assert named(error) == [(op, "rule")] and words in str(error) and method in str(error)
    assert marks(error.report)[op][0] == "WRONG"


def test_an_op_that_is_built_on_a_wrong_one_is_not_blamed():
    error = failure(load("lecture", ("self.data * other.data", "self.data + other.data")).Value)
    assert named(error) == [("*", "rule")]
    assert marks(error.report)["/"][0] == "built on a wrong op"
    error = failure(load("lecture", ("grad += k", "grad = k")).Value)
    assert named(error) == [("**", "overwrites")]
    assert marks(error.report)["/"] == ("ok", "built on **")


def test_an_op_that_we_do_not_know_has_its_slope_checked():
    assert marks(gradcheck(load("numpy").Value))["arcsinh"] == ("not known to us", "ok")
    assert named(failure(load("numpy", ("** -0.5", "** 0.5")).Value)) == [("arcsinh", "rule")]


def test_functions_beside_the_class_count_only_if_they_make_its_values():
    assert "sigmoid" in gradcheck(load("functions").Value).missing  # that one is for floats
    for_ours = "import engine\ndef exp(a): return engine.Value(a.val)\ndef wrap"
    assert "exp" in gradcheck(load("functions", ("def wrap", for_ours)).Value).missing
    error = failure(load("functions", ("def bump", "def gelu"), ("-2 * a", "2 * a")).Value)
    assert named(error) == [("gelu", "rule")]


def test_a_class_that_is_no_engine_yet():
    class Empty:
        def __init__(self, data):
            self.data, self.grad = data, 0

        def backward(self): ...

    with pytest.raises(TypeError, match="no op to check yet"):
        gradcheck(Empty)
    with pytest.raises(TypeError, match="cannot find the number"):
        gradcheck(type("Blank", (), {"__init__": lambda self, x: None}))
    with pytest.raises(TypeError, match=r"as object\(1.0\)"):
        gradcheck(object)
