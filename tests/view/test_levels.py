"""One call at a time: what the options choose, and that every picture fits."""

import gc
import random
import re
import weakref

import numpy as np
import pytest

import engine
import nn
from engine import Value, draw, explain, group, steps
from engine.backprop import nodes
from engine.view.page import stepper
from tests.view.programs import mlp, recurrent, transformer, two_neurons, view
from tests.view.reading import boxes, data, parts, played, size_and_smallest_text, words


def assert_fits(picture):
    width, height, text = size_and_smallest_text(picture)
    assert width <= 931 and height <= 1700 and text >= 10, (width, height, text)


def hint(picture, option):
    return eval(re.search(rf"{option}=('[^']*'|\"[^\"]*\"|\d+)", words(picture))[1])


def test_a_loss_shows_a_box_for_each_call_and_the_parameters_that_they_share():
    shown = boxes(view(draw, mlp()))
    assert {"model #1", "model #4", "loss"} <= shown.keys()
    assert shown["model"][0] == "41 parameters"


def test_a_lone_call_is_shown_from_inside_unless_depth_is_zero():
    model = nn.MLP(2, [16, 16, 1])
    y = model([1.0, 2.0])
    assert list(boxes(draw(y))) == list(boxes(draw(y, depth=1)))
    assert set(boxes(draw(y))) == {"layers[0]", "layers[1]", "layers[2]"}
    assert set(boxes(draw(y, depth=0))) == {"model"}
    assert "layers[2].neurons[0]" in boxes(draw(y, depth=2))
    assert not parts(draw(y, depth=3), "call")


@pytest.mark.parametrize("options", [{}, {"open": "Layer"}])
def test_calls_side_by_side_keep_their_order(options):
    svg = view(draw, mlp(), **options)._repr_svg_()
    heights = [float(y) for y in re.findall(r'y="(\S+)"[^>]*>(?:model #|neurons\[)\d]?<', svg)]
    assert len(heights) == 4 and heights == sorted(heights)


def test_a_module_that_is_called_once_keeps_its_weights_and_its_bias_inside():
    assert set(boxes(view(draw, mlp(), open="layers[0]"))) == {
        "out",
        *(f"neurons[{place}]" for place in range(4)),
    }


def test_a_traced_function_and_its_own_group_are_one_level():
    picture = draw(lambda x: nn.softmax(x)[0] * 2, [1.0, 2.0], open="softmax")
    assert parts(picture, "op") and "softmax" not in boxes(picture)


def test_a_neuron_shows_each_weight_beside_its_input_in_order():
    model = nn.MLP(3, [4, 1])
    x = [Value(1.0), Value(2.0), Value(3.0)]
    y = model(x)
    (table,) = parts(draw(y, open=model.layers[0].neurons[2]), "table")
    names = [text for text in table if text[0] in "wxb" and text != "weight"]
    assert names == ["w[0]", "x[0]", "w[1]", "x[1]", "w[2]", "x[2]", "b"]


@pytest.mark.parametrize("program", [mlp, recurrent, transformer])
def test_the_default_picture_fits_and_so_does_any_part_opened(program):
    variables = program()
    assert_fits(view(draw, variables))
    names = {level["name"] for level in data(view(explain, variables))["levels"][1:]}
    for name in sorted(names):
        assert_fits(view(draw, variables, open=name))


def test_a_picture_full_of_marks_and_long_numbers_fits():
    program = recurrent()
    for node in nodes(program["loss"]):
        node.grad = -0.0001234
    program["loss"] = program["loss"] * -0.0001
    assert_fits(view(draw, program, focus="tanh9"))


def test_wide_layers_and_long_names_fit():
    program = mlp(rows=20, sizes=(40, 40, 1), inputs=30)
    program["a_model_with_a_very_long_name_indeed"] = model = program.pop("model")
    for part in ((), model, model.layers[1], model.layers[1].neurons[30]):
        assert_fits(view(draw, program, open=part))
    assert_fits(view(draw, program, focus=model.layers[1].neurons[30].w[25]))


def test_any_group_of_a_loop_opens():
    w = s = Value(0.5)
    for t in range(20):
        with group(f"step {t}"):
            s = (w * s).tanh()
            s.label = f"s{t}"
    for t in (0, 5, 19):
        assert parts(picture := draw(s, open=f"step {t}"), "op")[-1][0] == f"s{t}"
        assert f"step {t}" in parts(picture, "cluster")[0][0]
    assert len(parts(draw(s, open=["step 3", "step 9"]), "cluster")) == 2


def test_every_name_on_a_box_opens_it():
    program, wish = mlp(), ()
    for _ in range(3):
        picture = view(draw, program, open=wish)
        for title, *_ in parts(picture, "call"):
            assert parts(view(draw, program, open=title), "cluster")[0][0].endswith(title)
        wish = hint(picture, "name it: open")
    assert wish == "model #1 / layers[0] / neurons[0]"


def test_a_box_opens_though_an_earlier_call_inside_another_has_its_name():
    x = Value(1.0)
    with group("outer"), group("norm"):
        inner = x.sin()
    with group("norm"):
        y = inner.cos()
    assert parts(draw(y, open="norm"), "op")[0][0] == "y"
    assert parts(draw(y, open="outer / norm"), "op")[0][0] == "inner"


def test_focus_and_open_together_show_that_use_of_a_weight():
    picture = view(draw, mlp(), open="model #3 / layers[1] / neurons[0]", focus="w[2]")
    assert parts(picture, "cluster") == [["loss / model #3 / layers[1] / neurons[0]"]]
    assert 'fill="#7a35d6">w[2]' in picture._repr_svg_()


def test_a_name_that_fits_several_calls_says_so():
    program = mlp()
    picture = view(draw, program, open="Neuron")
    assert "first of 36 such calls" in words(picture)
    assert "neurons[1]" in words(view(draw, program, open=hint(picture, "open")))


def test_the_hints_of_a_long_chain_lead_to_its_start():
    program = recurrent()
    picture, seen = view(draw, program), set()
    while "start" not in boxes(picture):
        assert (earlier := hint(picture, "focus")) not in seen
        seen.add(earlier)
        picture = view(draw, program, focus=earlier)
    assert 2 < len(seen) < 20


def test_limit_sets_the_number_of_boxes():
    program = recurrent()
    assert len(parts(view(draw, program, limit=hint(view(draw, program), "limit")), "node")) == 42
    assert len(parts(view(draw, program, limit=6), "node")) <= 6
    assert len(data(view(explain, program, limit=42))["levels"][0]["stretches"]) == 1


def test_a_wide_op_lists_a_few_operands_and_wide_shows_more():
    xs = [Value(float(x)) for x in range(30)]
    y = engine.sum(xs)
    assert parts(draw(y), "table")[0][-1] == "and 22 more"
    assert "xs[29]" in words(draw(y, wide=hint(draw(y), "wide")))
    assert "xs[20]" in words(draw(y, focus="xs[20]"))
    assert len(parts(draw(y, wide=30), "input")) == 30


def test_every_name_of_a_node_finds_it():
    xs, ws = [Value(1.0), Value(2.0), Value(3.0)], [Value(4.0), Value(5.0), Value(6.0)]
    y = 0
    for x, w in zip(xs, ws):
        y = y + x * w
    assert "xs[2]" in boxes(draw(y))
    assert draw(y, focus="xs[2]").source == draw(y, focus="x").source == draw(y, focus=x).source
    assert draw(y, focus=x).source != draw(y).source


def test_a_function_is_drawn_in_its_own_names():
    shown = boxes(draw(two_neurons, 1.0, 0.5, -1.5, 0.1))
    assert {"neuron #1", "neuron #2", "error", "x", "w1", "b"} <= shown.keys()
    inside = boxes(draw(two_neurons, 1.0, 0.5, -1.5, 0.1, open="neuron #2"))
    assert inside["w"][1] == "value -1.5" and "z" in inside


def test_numpy_code_reads_as_its_arrays():
    rng = np.random.default_rng(0)
    C, W1, W2 = (engine.values(rng.normal(size=size)) for size in [(6,), (6, 5), (5, 4)])
    emb = C * 2
    h = np.tanh(emb @ W1)
    logits = h @ W2
    picture = draw(engine.logsumexp(logits))
    assert [box[0] for box in parts(picture, "call")] == ["emb", "h", "logits"]
    assert {"C", "W1", "W2"} <= boxes(picture).keys()
    assert "W2[0, 0]" in boxes(draw(engine.logsumexp(logits), focus="W2"))


@pytest.mark.parametrize("function", [draw, explain])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"depth": -1}, "depth= takes a whole number from 0 up"),
        ({"limit": 2.5}, "limit= takes a whole number"),
        ({"wide": 1}, "wide= takes a whole number from 3 up"),
        ({"open": "nothing"}, "no call or group of this graph, which has 'model'"),
        ({"open": "sub1"}, "For a node, use focus='sub1'"),
        ({"focus": "nothing"}, "not a node of this graph"),
        ({"focus": Value(1.0)}, "not a node of this graph"),
        ({"focus": 3}, "takes a Value or its name"),
    ],
)
def test_bad_options_are_explained(function, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        view(function, mlp(rows=1), **options)


def test_an_option_without_its_name_is_explained():
    with pytest.raises(TypeError, match="give the options by name"):
        draw(Value(1.0), 2)


def test_what_is_too_large_is_refused(monkeypatch):
    program = recurrent(400)
    for function in (draw, explain):
        with pytest.raises(ValueError, match="1,200 arrows or more, and 1,000 is the most"):
            view(function, program, limit=1000)
    monkeypatch.setattr(stepper, "MOST_NODES", 800)
    with pytest.raises(ValueError, match="802 nodes .* fewer rows"):
        view(explain, program)


def test_groups_nest_deeper_than_python_recurses():
    y, groups = Value(0.5), [group(f"g{depth}") for depth in range(1200)]
    for region in groups:
        region.__enter__()
        y = y.sin()
    for region in reversed(groups):
        region.__exit__(None, None, None)
    assert_fits(draw(y, open="g1199"))
    assert len(data(explain(y))["levels"]) == 1200


@pytest.mark.parametrize("function", [steps, draw, explain])
def test_viewing_a_graph_does_not_keep_it_alive(function):
    class Label(str):
        pass

    def look(label):
        with group("inner"):
            y = Value(1.0, label).exp() * 2
        function(y)
        return weakref.ref(label)

    alive = look(Label("x"))
    gc.collect()
    assert alive() is None


def random_program(rng, pool, depth=0):
    for _ in range(rng.randint(1, 9)):
        some = rng.choices(pool[-30:], k=rng.choice([1, 2, 2, 4, 12]))
        if depth < 3 and rng.random() < 0.25:
            with group(rng.choice("fgh")):
                random_program(rng, pool, depth + 1)
        elif len(some) > 2:
            pool.append(rng.choice([engine.mean(some), engine.dot(some[::2], some[1::2]).sin()]))
        else:
            pool.append(some[0].relu() if len(some) == 1 else some[0] * some[1])


@pytest.mark.parametrize("seed", range(25))
def test_every_step_of_any_program_has_its_arrow_in_some_picture(seed):
    rng = random.Random(seed)
    pool = [Value(rng.uniform(-1, 1)) for _ in range(6)]
    for _ in range(3):
        random_program(rng, pool)
    y = engine.sum(pool[-12:])
    del pool
    options = rng.choice([{}, {}, {"depth": 1}, {"limit": 9}, {"wide": 3}])
    page = data(explain(y, **options))
    shown = set()
    for level in page["levels"]:
        for _, _, shape, rows in level["stretches"]:
            for source, target, *_ in page["shapes"][shape]["arrows"]:
                if rows[target][0] == "op":
                    listed = rows[source][3]
                    operands = listed if isinstance(listed, list) else page["nodeLists"][listed]
                    shown |= {(rows[target][4], operand) for operand in operands}
    assert {(step["node"], step["operand"]) for step in played(page)} <= shown
    totals = [float(step["after"]) for step in played(page)]
    assert totals == pytest.approx([step.after for step in steps(y)], rel=1e-3)
    assert len(page["names"]) == len(nodes(y))
    assert_fits(draw(y))
