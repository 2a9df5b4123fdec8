import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import engine
from engine import Op, Value, draw, group
from engine.view import diagram
from tests.view.reading import AWKWARD_LABELS, boxes, parts, used_twice, words


def test_a_box_shows_name_op_value_and_then_gradient():
    y = used_twice()
    assert boxes(draw(y))["c"] == ["= a*b", "value -6"]
    y.backward()
    assert boxes(draw(y)) == {
        "a": ["input", "value 2", "grad -2"],
        "b": ["input", "value -3", "grad 2"],
        "c": ["= a*b", "value -6", "grad 1"],
        "L": ["= c + a", "value -4", "grad 1"],
    }


def test_a_picture_shows_what_each_grad_holds_and_marks_what_differs():
    x = Value(2.0)
    y = x * x + 1
    y.backward()
    x.grad = 0.0
    assert boxes(draw(y))["x"][-2:] == ["grad 0", "* chain rule: 4"]
    assert "zeroed" in words(draw(y))
    y.backward()
    (y + 1).backward()
    assert boxes(draw(y))["x"][-2:] == ["grad 8", "* chain rule: 4"]
    assert boxes(draw(y))["y"][-1] == "grad 1"
    assert "x.grad holds 8" in words(draw(y))


def test_backprop_by_hand_is_drawn_as_it_goes():
    y = used_twice()
    c, a = y.operands
    y.grad = 1.0
    assert boxes(draw(y))["c"][-2:] == ["grad 0", "* not yet"]
    y.backward_step()
    shown = boxes(draw(y))
    assert shown["c"][-1] == "grad 1"
    assert shown["a"][-2:] == ["grad 1", "* so far"]
    assert shown["b"][-2:] == ["grad 0", "* chain rule: 2"]
    c.grad = 5.0
    assert boxes(draw(y))["c"][-3:] == ["grad 5", "wrong", "should be 1"]


def test_a_picture_says_why_backward_gives_no_gradients():
    picture = draw(lambda x, w: (x * w).sqrt() + w, 0.0, 2.0)
    assert "no finite slope" in words(picture) and "ArithmeticError" in words(picture)


def test_a_worksheet_has_the_values_and_no_gradient():
    y = used_twice()
    y.backward()
    y.operands[0].grad = 5.0
    sheet = draw(y, blank=True)
    assert [boxes(sheet)[name][1:] for name in "abcL"] == [
        [f"value {number}", "grad "] for number in (2, -3, -6, -4)
    ]
    assert "5" not in words(sheet) and "Fill in each gradient" in words(sheet)


def test_values_are_those_of_the_forward_pass():
    x = Value(2.0)
    y = x * x
    x.data = 10.0
    assert boxes(draw(y))["x"] == ["input", "value 2"]


def test_a_worksheet_of_one_call_gives_the_gradient_that_comes_back_into_it():
    x = Value(2.0)
    with group("inner"):
        h = x.exp().sin()
    sheet = boxes(draw(h * 3, open="inner", blank=True))
    assert (sheet["h"][-1], sheet["x"][-1]) == ("grad 3", "grad ")


@pytest.mark.parametrize("label", [*AWKWARD_LABELS, "a\u3000b", "a\u200cb", "a\u200db"])
def test_text_is_shown_as_typed(label):
    with group(label):
        y = Op(label, lambda x: x, lambda out, x: (1.0,))(Value(1.0, label))
    y.label = "y"
    assert label in boxes(draw(y))
    assert label in boxes(draw(y))["y"][0]
    assert parts(draw(y), "cluster") == [[label]]


@pytest.mark.parametrize(
    ("label", "shown"), [("a\nb\0", r"a\nb\x00"), ("\ud800", r"\ud800"), (7, "7"), (" ", " ")]
)
def test_a_label_that_cannot_be_printed_is_spelled_out(label, shown):
    assert shown in boxes(draw(Value(1.0, label)))


def test_an_operand_used_twice_has_two_edges():
    a = Value(3.0)
    assert len(parts(draw(a * a), "edge")) == 2


@pytest.mark.parametrize(
    ("number", "shown"), [(3e-5, "3e-05"), (-0.0, "0"), (12345.6, "12346"), (1e300, "1e+300")]
)
def test_numbers_keep_their_size(number, shown):
    x = Value(number)
    assert boxes(draw(x))["x"][1] == f"value {shown}"


def test_operand_order_and_plain_numbers_are_shown():
    a, a_long_name_for_a_number = Value(3.0), Value(2.0)
    y = a / a_long_name_for_a_number
    assert re.fullmatch(r"= a/….*ber", boxes(draw(y))["y"][0])
    assert "1 - a" in boxes(draw(1 - a))


def test_inputs_constants_and_the_result_look_different():
    a = Value(3.0)
    frozen = a.detach()
    y = a * 2 + frozen
    y.backward()
    picture = draw(y)
    titles = {kind: {box[0] for box in parts(picture, kind)} for kind in ("input", "constant")}
    assert titles == {"input": {"a"}, "constant": {"frozen"}}
    assert [box[0] for box in parts(picture, "result")] == ["y"]
    assert boxes(picture)["frozen"] == ["constant", "value 3"]


def test_colour_gives_the_sign_and_size_of_a_gradient():
    small, large, negative = (diagram.shade([x], 4.0) for x in (0.1, 4.0, -4.0))
    assert small[:7] == large[:7] != negative[:7]
    assert small[7:] < large[7:] == negative[7:]


def test_every_format_is_saved(tmp_path):
    picture = draw(used_twice())
    starts = {"svg": b"<?xml", "PNG": b"\x89PNG", "pdf": b"%PDF", "dot": b"digraph"}
    for extension, start in starts.items():
        picture.save(tmp_path / f"graph.{extension}")
        assert (tmp_path / f"graph.{extension}").read_bytes().startswith(start)
    assert picture._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(ValueError, match=r"\.svg, \.png, \.pdf or \.dot"):
        picture.save(tmp_path / "graph.bmp")
    assert not (tmp_path / "graph.bmp").exists()


def test_a_new_process_with_no_dot_program_draws_the_same_in_silence(tmp_path):
    script = (
        "import random, sys, nn, engine; random.seed(0); model = nn.MLP(2, [16, 16, 1]);"
        "y = engine.sum([model([1.0, x]) for x in range(9)]); y.backward();"
        "picture = engine.draw(y, depth=2); picture.save(sys.argv[1]); print(ascii(picture.source))"
    )
    runs = [
        subprocess.run(
            [sys.executable, "-c", script, tmp_path / "graph.png"],
            env=os.environ | {"PATH": "", "PYTHONHASHSEED": seed},
            cwd=Path(engine.__file__).parents[1],
            capture_output=True,
        )
        for seed in "12"
    ]
    assert [(run.returncode, run.stderr) for run in runs] == [(0, b"")] * 2
    assert runs[0].stdout == runs[1].stdout
