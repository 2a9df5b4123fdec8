import html
import re

import pytest

import engine
import nn
from engine import Value, explain, group, steps
from tests.view.reading import AWKWARD_LABELS, frames, notes, sentence, used_twice


def test_the_story_goes_forwards_then_through_every_step():
    y = used_twice()
    assert [sentence(frame).strip() for frame in frames(explain(y))] == [
        "a = 2 and b = -3",
        "c = a*b = 2*(-3) = -6",
        "L = c + a = -6 + 2 = -4",
        "L.grad = ∂L/∂L = 1",
        *map(str, steps(y)),
        "a.grad = -2    b.grad = 2",
    ]
    assert y.grad == 0


def test_it_says_why_this_order_and_why_it_adds():
    x = Value(3.0)
    h = x * 2
    left, right = h.exp(), h.sin()
    whys = " ".join(frame.get("why", "") for frame in frames(explain(left + right)))
    assert "h is not done: it is also used by left" in whys
    assert "Why +=? h is used more than once" in whys
    assert "h had to wait for its users, and now right and left have reported" in whys


def test_a_folded_group_is_one_step_until_it_is_opened():
    x = Value(0.5)
    with group("wave"):
        y = x.sin().cos().sin()
    folded = [sentence(frame) for frame in frames(explain(y, depth=0))]
    assert folded[3] == "“wave” passes its gradient back in 3 steps to x"
    assert len(frames(explain(y, depth=0, open="wave"))) == len(folded) + 4


@pytest.mark.parametrize("depth", [0, 1])
@pytest.mark.parametrize(
    ("function", "heading"),
    [
        (lambda x: (-x).relu(), "Closed ReLU"),
        (lambda x: x.tanh(), "Saturated tanh"),
        (lambda x: (x * 3).sigmoid(), "Saturated sigmoid"),
        (lambda x: engine.maximum(x, x * 2), "Closed gate"),
        (lambda x: (x - 4).sqrt() ** 2, "Not finite"),
        (lambda x: x * 1e308 + 1, "Not finite"),
    ],
)
def test_trouble_is_pointed_out_even_inside_a_folded_box(function, heading, depth):
    with group("region"):
        y = function(Value(4.0))
    assert list(notes(explain(y, depth=depth))) == [heading]


def test_a_healthy_pass_has_no_notes():
    x = Value(0.5)
    y = engine.where(x, x.relu(), 0.0).tanh() + engine.logsumexp([x, Value(float("-inf")) * 2])
    assert notes(explain(y)) == {}
    y.backward()
    assert notes(explain(y)) == {}


def test_it_steps_up_to_where_backward_fails():
    x = Value(0.0)
    root = x.sqrt()
    y = root**2
    with pytest.raises(ArithmeticError):
        y.backward()
    (failing,) = [frame for frame in frames(explain(y)) if "notes" in frame]
    assert sentence(failing).startswith("x.grad += ∂root/∂x")
    assert "no finite slope at root = sqrt(0)" in failing["notes"][0][1]


def test_forgotten_zeroing_is_pointed_out():
    x = Value(2.0)
    (x * x).backward()
    y = x * x
    assert "x.grad holds 4 from an earlier pass" in notes(explain(y))["Not zeroed"]
    y.backward()
    assert "x.grad holds 8, but this pass gives 4" in notes(explain(y))["Not zeroed"]
    x.grad = 0.0
    assert notes(explain(y)) == {}


@pytest.mark.parametrize("y", [Value(1.0), Value(1.0).detach(), Value(1.0).detach() + 1])
def test_a_graph_without_steps_has_a_page(y):
    y.backward()
    assert frames(explain(y))[-1]["why"].startswith("Done")
    assert notes(explain(y)) == {}


@pytest.mark.parametrize("label", AWKWARD_LABELS)
def test_labels_are_text_in_the_page(label):
    y = Value(1.0, label).exp()
    y.label = label
    stepper = explain(y)
    assert sentence(frames(stepper)[0]) == f"{label} = 1"
    assert stepper.html.count("</script>") == 2 and "<!--" not in stepper.html
    page, static = re.search(r'srcdoc="([^"]*)"[^>]*>(.*)', stepper._repr_html_(), re.S).groups()
    assert html.unescape(page) == stepper.html
    assert set(re.findall(r"<(\w+)", static)) == {"img", "p", "table", "tr", "td", "code"}


def test_pages_stay_small():
    assert len(explain(used_twice())._repr_html_().encode()) < 80_000
    assert len(explain(nn.MLP(2, [16, 16, 1])([1.0, 2.0]))._repr_html_().encode()) < 200_000
    level = [Value(0.5) for _ in range(251)]
    for place in range(0, 500, 2):
        level.append(level[place] * level[place + 1])
    assert len(steps(level[-1])) == 500
    assert len(explain(level[-1], limit=501).html.encode()) < 1_000_000


def test_the_page_is_saved_as_html(tmp_path):
    stepper = explain(used_twice())
    stepper.save(tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text(encoding="utf-8") == stepper.html
    with pytest.raises(ValueError, match=r"saved as \.html"):
        stepper.save(tmp_path / "page.png")
