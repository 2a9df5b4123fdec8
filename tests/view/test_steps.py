import io
import math
import sys
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given

import engine
import nn
from engine import Op, Value, draw, explain, ops, steps
from engine.backprop import nodes
from tests.graphs import build, numbers, recipes


def rule(step):
    """The op's formula in the step's sentence, or None if it has only numbers."""
    clauses = str(step).split(" = ")
    return clauses[1].rpartition(" × ")[0] if len(clauses) == 4 else None


def test_a_step_reads_as_the_chain_rule_in_the_users_names():
    a, b = Value(2.0), Value(-3.0)
    c = a * b
    step = steps(c * 2)[1]
    assert str(step) == "a.grad += ∂c/∂a × c.grad = b × c.grad = -3 × 2 = -6      (0 → -6)"
    assert step.node is c and step.operand is a
    assert (step.local, step.upstream, step.before, step.after) == (-3, 2, 0, -6)


@given(recipes, numbers, numbers)
def test_steps_are_the_real_sweep_and_change_no_grad(recipe, first, second):
    leaves = [Value(first), Value(second)]
    y = build(recipe, leaves)
    sums = defaultdict(float)
    for step in steps(y):
        assert step.before == sums[step.operand]
        assert step.after == step.before + step.local * step.upstream
        sums[step.operand] = step.after
    assert all(node.grad == 0 for node in nodes(y))
    y.backward()
    assert [sums[leaf] for leaf in leaves] == [leaf.grad for leaf in leaves]


@pytest.mark.parametrize("name", sorted(set(ops.OPS) - {"detach"}))
@pytest.mark.parametrize("size", [0.7, 4.0])
def test_every_formula_is_python_that_gives_the_number(name, size):
    op = ops.OPS[name]
    point = dict(zip("abcd", [size, 1.5, -0.5, 2.0]))
    single = {"neg", "abs", "exp", "log", "sqrt", "sin", "cos", "tanh", "sigmoid", "relu"}
    count = (
        1
        if name in {*single, "tan", "atan", "erf", "log1p"}
        else {"where": 3, "dot": 4, "affine": 5}.get(name, 2)
    )
    y = op(*[Value(number, label) for label, number in point.items()][:count])
    y.label = "y"
    for step in steps(y):
        if name != "logsumexp":  # whose rule is too long to read
            scope = ops.OPS | point | {"y": y.data}
            assert eval(rule(step), scope) == pytest.approx(step.local, rel=1e-3)


def test_a_users_op_gets_a_formula_or_numbers_alone():
    x = Value(2.0)
    cube = Op("cube", lambda x: x**3, lambda out, x: (3 * x**2,))
    sine = Op("sine", math.sin, lambda out, x: (math.cos(x),))
    assert rule(steps(cube(x))[0]) == "3*x**2"
    assert rule(steps(sine(x))[0]) is None
    assert "= -0.4161 × 1 = -0.4161" in str(steps(sine(x))[0])


def test_brackets_are_kept_where_they_matter():
    a, b = Value(2.0), Value(3.0, label="p + q")
    assert rule(steps(a * b)[0]) == "(p + q)"
    assert rule(steps((a - 1) ** 2)[0]) == "2*(a - 1)"
    assert rule(steps((-a) ** 3)[0]) == "3*(-a)**2"
    assert str(steps(a - -2)[0]).startswith("a.grad += ∂(a - (-2))/∂a")


def test_a_repeated_operand_says_which_of_its_places_a_step_is_about():
    x = Value(3.0)
    y = x * x
    assert [str(step).split(" × ")[0] for step in steps(y)] == [
        "x.grad += ∂y/∂(left x)",
        "x.grad += ∂y/∂(right x)",
    ]
    assert "∂(x as operand 3)" in str(steps(engine.sum([x, y, x]))[2])


def test_tanh_keeps_its_textbook_formula_and_its_accurate_number():
    h = Value(20.0).tanh()
    assert rule(steps(h)[0]) == "(1 - h**2)"
    assert steps(h)[0].local == pytest.approx(1 / math.cosh(20) ** 2, rel=1e-12, abs=0)


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_steps_print_where_the_output_has_no_partial_sign(monkeypatch, encoding):
    found = steps(Value(2.0, "θ").exp())
    monkeypatch.setattr(sys, "stdout", out := io.TextIOWrapper(io.BytesIO(), encoding))
    print(found[0], found, found[:1], flush=True)
    assert (
        out.buffer.getvalue().count(rb"/d\u03b8") == out.buffer.getvalue().count(b"(0 -> 7.3") == 3
    )


def test_only_edges_that_carry_a_gradient_are_steps():
    a, b = Value(2.0), Value(-3.0)
    assert [step.after for step in steps(a * a)] == [2, 4]
    assert [step.operand for step in steps(a * b.detach())] == [a]
    assert steps((a * b).relu()) == steps(a) == []
    assert "no steps" in str(steps(a))


def test_steps_use_the_numbers_of_the_forward_pass():
    a = Value(2.0)
    y = a * a
    a.data = 10.0
    assert "= a × y.grad = 2 × 1 = 2" in str(steps(y)[0])


def test_the_table_lines_up_and_a_long_one_shows_its_ends():
    x = Value(1.0)
    lines = str(steps(sum(x * 0.5 for _ in range(2000)))).splitlines()
    assert len(lines) == 202
    assert "5,799 more steps" in lines[101]
    assert lines[-1].endswith("(999.5 → 1000)")
    assert len({line.index("+=") for line in lines if "+=" in line}) == 1


def test_the_table_is_text_in_a_notebook():
    assert "(&lt;s&gt;).grad" in steps(-Value(1.0, "<s>"))._repr_html_()


def names_of(found):
    return [str(step).partition(".grad +=")[0] for step in found]


def test_names_come_from_labels_then_variables_then_expressions():
    a, b = Value(2.0, label="alpha"), Value(3.0)
    assert names_of(steps((a * b).exp())) == ["(alpha*b)", "alpha", "b"]


def test_names_reach_into_lists_dicts_and_arrays():
    W = [[Value(1.0) for _ in range(8)] for _ in range(4)]
    settings = {"rate": 0.1, "bias": (0.5, Value(1.0))}
    grid = np.array([[Value(1.0), Value(2.0)]])
    found = steps(engine.sum([W[3][7], settings["bias"][1], grid[0, 1]]))
    assert names_of(found) == ["W[3][7]", "settings['bias'][1]", "grid[0, 1]"]


def test_a_parameter_is_named_by_its_module_not_by_a_list_or_a_loop():
    model = nn.MLP(1, [2, 1])
    parameters = model.parameters()
    for p in parameters:
        p.data = 1.0
    found = names_of(steps(model([1.0])))
    assert {"model.layers[0].neurons[1].b", "model.layers[1].neurons[0].b"} <= set(found)


def test_globals_count_but_not_ipythons_history():
    a, b = Value(1.0), Value(2.0)
    scope = {"steps": steps, "_": a, "_3": a, "Out": {3: a}, "b": b, "y": a + b}
    assert names_of(eval("steps(y)", scope)) == ["leaf1", "b"]


def test_the_search_for_names_survives_what_else_is_around():
    loop = []
    loop.append(loop)
    loop.append(Value(1.0))
    assert names_of(steps(-loop[1])) == ["loop[1]"]


def test_two_nodes_never_share_a_made_up_name():
    a = Value(1.0)
    assert names_of(steps(a * 2 + a * 2))[:2] == ["(a*2)", "mul2"]


@pytest.mark.parametrize("view", [steps, draw, explain])
def test_anything_but_a_value_is_refused(view):
    with pytest.raises(TypeError, match="Value, got 2.0"):
        view(2.0)
    with pytest.raises(TypeError, match="sum"):
        view([Value(1.0), Value(2.0)])
