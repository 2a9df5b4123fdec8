"""What each `.grad` holds, set beside what it should, and the symptoms that are pointed out."""

import math
import random

import pytest

import engine
import nn
from engine import Op, Value, backprop, ops
from engine.graph import is_closed, is_gate, is_saturated, is_squashing, not_zeroed, read, symptoms
from tests.learners.corpus import program


def differences(graph):
    found = {graph.names[node]: graph.audit.status(node) for node in graph.nodes}
    return {name: status for name, status in found.items() if status != "right"}


def test_before_during_and_after_a_pass_by_hand():
    a, b = Value(2.0), Value(-3.0)
    c = a * b
    y = c + a
    assert read(y).audit.stage == "none" and read(y).audit.footnotes() == []
    y.grad = 1.0
    y.backward_step()
    graph = read(y)
    assert differences(graph) == {"a": "partial", "b": "zeroed"}
    assert graph.audit.footnotes() == [
        "b.grad holds 0, where this pass gives 2: it was zeroed since, or is not filled in yet.",
        "a.grad holds 1 so far, and will hold -2 once every share has been added.",
    ]
    c.backward_step()
    assert differences(read(y)) == {} and read(y).audit.stage == "complete"
    a.grad = 0
    assert differences(read(y)) == {"a": "zeroed"}


def test_a_right_pass_by_hand_is_never_blamed_at_any_step():
    for seed in range(150):
        f, point = program(seed)
        y = f(*map(Value, point))
        y.grad = 1.0
        for value in reversed(backprop.nodes(y)):
            graph = read(y)
            assert set(differences(graph).values()) <= {"empty", "partial", "zeroed"}, seed
            value.backward_step()
        assert differences(graph) == {}


def test_a_slip_by_hand_is_wrong_where_it_was_made():
    a, b = Value(2.0), Value(-3.0)
    c = a * b
    y = c.tanh() * 100
    backprop.nodes(y)[-2].grad, y.grad, c.grad = 100.0, 1.0, 5.0
    c.backward_step()
    graph = read(y)
    assert differences(graph) == {"c": "wrong", "a": "follows", "b": "follows"}
    assert not_zeroed(graph) is None
    c.grad, a.grad, b.grad = 0.002458, -0.007373, 1.0  # typed to four digits
    assert differences(read(y)) == {"b": "wrong"}


def test_gradients_of_other_results():
    a, b = Value(2.0), Value(-3.0)
    c = a * b
    y = c + a
    (y * 2).backward()
    assert set(differences(read(y)).values()) == {"other"}
    a.grad = b.grad = 0.0
    z = y + c * 2
    z.backward()
    assert set(differences(read(y)).values()) == {"other"} and not_zeroed(read(y)) is None


def test_two_passes_over_one_graph():
    a, b = Value(2.0), Value(-3.0)
    y = a * b
    y.backward()
    (y + 1).backward()
    graph = read(y)
    assert differences(graph) == {"a": "leftover", "b": "leftover"}
    assert not_zeroed(graph).text == (
        "a.grad holds -6, but this pass gives -3 (likewise 1 other leaf). "
        "Each backward() adds to the leaves: zero their gradients first."
    )


@pytest.mark.parametrize("zeroes", [True, False])
@pytest.mark.parametrize("updates_last", [True, False])
@pytest.mark.parametrize("inputs", ["kept", "new", "floats"])
@pytest.mark.parametrize("kind", ["module", "values"])
def test_only_a_loop_that_forgets_to_zero_is_blamed(zeroes, updates_last, inputs, kind):
    model = nn.MLP(2, [3, 1], engine.tanh, rng=random.Random(0)) if kind == "module" else None
    weights = model.parameters() if model else [Value(0.5), Value(-0.3)]
    kept = [Value(1.0), Value(2.0)]
    for step in range(3):
        x = [1.0, 2.0] if inputs == "floats" else kept if inputs == "kept" else [Value(1), Value(2)]
        loss = ((model(x) if model else engine.dot(weights, x)) - 1) ** 2
        for weight in weights if zeroes else ():
            weight.grad = 0.0
        loss.backward()
        for weight in weights if step < 2 or updates_last else ():
            weight.data -= 0.01 * weight.grad
    graph = read(loss)
    assert graph.audit.wrong == []
    assert (not_zeroed(graph) is None) == zeroes


def test_a_leftover_is_found_deep_down_and_on_a_kink():
    w, zero = Value(0.5), Value(0.0)
    for _ in range(2):
        y = w + abs(zero) + zero
        for _ in range(60):
            y = y * 3 - y * 2  # shares that mostly cancel
        y.backward()
    assert differences(read(y)) == {"w": "leftover", "zero": "leftover"}


def test_a_fresh_loss_after_training_is_not_blamed():
    w = Value(0.5)
    for _ in range(2):
        ((w - 3) ** 2).backward()
    graph = read((w - 3) ** 2)
    assert graph.audit.stage == "none" and differences(graph)["w"] == "earlier"
    assert list(symptoms(graph)) == []


def test_a_lone_leaf_constants_and_none():
    x = Value(2.0)
    assert list(symptoms(read(x))) == [] and read(x).top.parts == []
    y = x * x.detach()
    y.backward()
    assert differences(read(y)) == {}
    x.grad = None
    assert differences(read(y)) == {"x": "empty"}


def test_gates_and_squashing_curves_are_known_by_their_rules():
    assert {op.name for op in ops.OPS.values() if is_gate(op)} == {
        "relu", "maximum", "minimum", "where", "detach",
    }  # fmt: skip
    assert {op.name for op in ops.OPS.values() if is_squashing(op)} == {
        "tanh", "sigmoid", "atan", "erf",
    }  # fmt: skip
    softsign = Op("softsign", lambda x: x / (1 + abs(x)), lambda out, x: ((1 + abs(x)) ** -2,))
    assert is_saturated(softsign(Value(9.0))) and not is_saturated(softsign(Value(1.0)))
    assert is_closed(engine.maximum(Value(-1.0), 0.0)) and not is_closed(Value(1.0).relu())


def test_symptoms_come_in_the_order_of_the_sweep():
    x, w = Value(0.0), Value(4.0)
    root, flat, shut = (x * w).sqrt(), w.tanh(), (-w).relu()
    best = engine.where(x, flat, shut + flat)
    y = engine.maximum(best + root, x)
    found = [(s.heading, s.node.original) for s in symptoms(read(y))]
    assert found == [
        ("Closed gate", y), ("Closed gate", best), ("Closed ReLU", shut),
        ("Saturated tanh", flat), ("Not finite", root),
    ]  # fmt: skip


def test_a_result_that_is_not_finite_is_traced_to_its_start():
    x = Value(1e200)
    square = x * x
    first = next(symptoms(read(square + 1)))
    assert first.node.original is square and first.text.startswith(f"square is {math.inf}")
