"""What the page is told to say. test_browser.py checks that it says it."""

import html
import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import engine
import nn
from engine import Op, Value, draw, explain, group, steps
from engine.backprop import nodes
from engine.view.words import reasons as sentences
from tests.graphs import build, numbers, recipes
from tests.view.programs import mlp, two_neurons, view
from tests.view.reading import AWKWARD_LABELS, data, notes, reasons, used_twice

NUDGE = 1e-7


def test_the_page_has_both_passes_and_changes_no_grad():
    y = used_twice()
    page = data(explain(y))
    assert page["opening"] == "a = 2 and b = -3"
    assert page["definitions"][2:] == [["c", "a*b", "2*(-3)", "-6"], ["L", "c + a", "-6 + 2", "-4"]]
    assert list(map(float, page["steps"]["after"])) == [step.after for step in steps(y)]
    assert page["ending"][0] == ["a.grad = -2", "b.grad = 2"]
    assert y.grad == 0


def test_it_says_why_this_order_and_why_it_adds():
    h = Value(3.0) * 2
    *_, first, second, last = reasons(explain(h.exp() + h.sin()))
    assert first.endswith(sentences.NOT_DONE)
    assert second == f"{sentences.ADDS} {sentences.DONE}"
    assert last.startswith(sentences.WAITED)


def test_a_weight_whose_other_users_pass_nothing_is_not_kept_waiting():
    w = Value(1.0)
    y = (w * -1).relu() + w * 2
    assert sentences.NOT_DONE not in " ".join(reasons(explain(y)))


def recomputed(y, nudge, node=None, edge=None):
    """Every node's number after a nudge to one node, or to what travels along one edge."""
    found = {}
    for x in nodes(y):
        inputs = [
            found.get(o, n) if isinstance(o, Value) else n for o, n in zip(x.operands, x.inputs)
        ]
        if edge and edge.node is x:
            inputs[edge.index] += nudge
        found[x] = (x.op.evaluate(inputs) if inputs else x.data) + nudge * (x is node)
    return found


def check_claims(y):
    """Each "moves by" must hold for a nudge up and for a nudge down. Gives how many there were."""
    count = 0
    for step, reason in zip(steps(y), reasons(explain(y)), strict=True):
        claims = {
            sentences.NUDGE: ({"node": step.operand}, step.node, step.local),
            sentences.NUDGE_ONE_ARROW: ({"edge": step}, step.node, step.local),
            sentences.NUDGE_ROOT: ({"node": step.node}, y, step.upstream),
        }
        made = [claim for sentence, claim in claims.items() if sentence in reason]
        assert len(made) == reason.count("the nudge")
        for nudged, watched, slope in made:
            for nudge in (NUDGE, -NUDGE):
                moved = recomputed(y, nudge, **nudged)[watched] - watched.data
                assert moved / nudge == pytest.approx(slope, rel=1e-3, abs=1e-4), (
                    str(step),
                    reason,
                )
            count += 1
    return count


@given(recipes, numbers | st.just(0.1234), numbers)  # the gates have their corners at 0.1234
def test_each_claim_of_moves_by_agrees_with_a_finite_difference(recipe, first, second):
    check_claims(build(recipe, [Value(first), Value(second)]))


@pytest.mark.parametrize(
    "function",
    [lambda x: x * x, lambda x: x + x, lambda x: x / x, lambda x: x / (x + 1), lambda x: x**x],
)
def test_an_operand_with_several_paths_is_nudged_along_one_arrow(function):
    y = function(Value(3.0))
    assert check_claims(y)
    assert reasons(explain(y))[0].startswith(sentences.NUDGE_ONE_ARROW)


straight_through = Op("round", lambda x: float(round(x)), lambda out, x: (1.0,))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: abs(x * 2 - 6),
        lambda x: engine.maximum(x * 2, 6.0),
        lambda x: (x * 2 - 6).relu() + x,
        lambda x: straight_through(x * 2),
    ],
)
def test_nothing_is_claimed_across_a_corner_or_a_made_up_rule(function):
    y = function(Value(3.0).sin() * 0 + 3)
    check_claims(y)
    assert reasons(explain(y))[-1] == sentences.BY_THE_RULE


@pytest.mark.parametrize("depth", [0, 1])
@pytest.mark.parametrize(
    ("function", "heading"),
    [
        (lambda x: (-x).relu(), "closed"),
        (lambda x: x.tanh(), "saturated"),
        (lambda x: (x * 3).sigmoid(), "saturated"),
        (lambda x: engine.maximum(x, x * 2), "closed"),
        (lambda x: (x - 4).sqrt() ** 2, "not finite"),
        (lambda x: x * 1e308 + 1, "not finite"),
    ],
)
def test_trouble_is_pointed_out_even_inside_a_box(function, heading, depth):
    with group("region"):
        y = function(Value(4.0))
    (found,) = notes(explain(y, depth=depth))
    assert heading in found.lower()


def test_a_healthy_pass_has_no_notes():
    x = Value(0.5)
    y = engine.where(x, x.relu(), 0.0).tanh() + x.exp()
    assert notes(explain(y)) == {}
    y.backward()
    assert notes(explain(y)) == {}


def test_it_shows_the_formula_that_fails_and_ends_as_backward_does():
    x, w = Value(0.0), Value(2.0)
    root = (x * w).sqrt()
    y = root + w
    with pytest.raises(ArithmeticError):
        y.backward()
    assert "= 0.5/root × root.grad = nan × 1" in str(steps(y)[2])
    assert data(explain(y))["ending"][0] == ["backward() raises an ArithmeticError"]


def test_forgotten_zeroing_is_pointed_out():
    x = Value(2.0)
    (x * x).backward()
    y = x * x
    y.backward()
    assert re.search(r"holds 8.* 4", notes(explain(y))["Not zeroed"])
    x.grad = 0.0
    assert notes(explain(y)) == {}


def test_a_right_training_loop_is_not_blamed():
    model, x = nn.Neuron(2, activation=None), [Value(1.0), Value(2.0)]
    for _ in range(3):
        model.zero_grad()
        loss = model(x) ** 2
        loss.backward()
    assert "Not zeroed" not in notes(explain(loss))
    assert "Not zeroed" not in notes(explain(model(x) ** 2))


@pytest.mark.parametrize("y", [Value(1.0), Value(1.0).detach(), Value(1.0).detach() + 1])
def test_a_graph_without_steps_has_a_page(y):
    y.backward()
    assert data(explain(y))["ending"][1].startswith("Done")
    assert notes(explain(y)) == {}


def test_the_page_holds_the_traced_functions_and_no_other_source():
    page = data(explain(two_neurons, 1.0, 0.5, -1.5, 0.1))
    assert sorted(name for name, _, _ in page["listings"]) == ["neuron", "two_neurons"]
    assert "transformer" not in str(page)


def test_calls_of_one_shape_share_a_layout():
    page = data(view(explain, mlp(rows=4)))
    assert len(page["levels"]) == 53 and len(page["shapes"]) < 16


@pytest.mark.parametrize("label", AWKWARD_LABELS)
def test_labels_are_text_in_the_page(label):
    y = Value(1.0, label).exp()
    y.label = label
    stepper = explain(y, title=label)
    assert data(stepper)["opening"] == f"{label} = 1"
    assert stepper.html.count("</script>") == 2 and "<!--" not in stepper.html
    page, still = re.search(r'srcdoc="([^"]*)"></iframe>(.*)', stepper._repr_html_(), re.S).groups()
    assert html.unescape(page) == stepper.html
    allowed = {"div", "img", "p", "table", "thead", "tbody", "tr", "th", "td", "style"}
    assert set(re.findall(r"<(\w+)", still)) == allowed


def test_a_viewer_without_frames_gets_a_picture_but_not_the_quiz_answers():
    y = used_twice()
    still = explain(y)._repr_png_()
    y.backward()
    assert still == draw(y)._repr_png_()  # with the gradients, though no pass had run
    assert "<table" in explain(y)._repr_html_().partition("</iframe>")[2]
    assert "<table" not in explain(y, quiz=True)._repr_html_().partition("</iframe>")[2]
    assert explain(y, quiz=True)._repr_png_() != explain(y)._repr_png_()


def test_pages_stay_small():
    assert len(explain(used_twice())._repr_html_().encode()) < 110_000
    assert len(view(explain, mlp(rows=10, sizes=(16, 16, 1))).html.encode()) < 400_000


def test_the_page_is_saved_as_html(tmp_path):
    stepper = explain(Value(math.inf) * 2)
    stepper.save(tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text(encoding="utf-8") == stepper.html
    with pytest.raises(ValueError, match=r"saved as \.html"):
        stepper.save(tmp_path / "page.png")


@pytest.mark.parametrize("table", [[1, 2], ["letter", "gradient"]])
def test_a_flat_table_is_refused(table):
    with pytest.raises(TypeError, match="list of rows"):
        explain(Value(1.0) * 2, table=table)


def test_a_value_that_subclasses_float_is_told_what_to_change():
    class Number(float):
        pass

    y = Number(2.0)
    y.data, y.grad = 2.0, 0.0
    with pytest.raises(TypeError, match="subclass of a number"):
        explain(y)
