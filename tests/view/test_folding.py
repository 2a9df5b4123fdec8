import contextlib
import gc
import random
import weakref

import pytest

import engine
import nn
from bigram import NeuralModel
from engine import Value, draw, explain, group, steps
from engine.backprop import nodes
from engine.view.chain_rule import every_gradient
from engine.view.diagram import gradient_cells
from engine.view.scene import Scene
from tests.view.reading import boxes, frames, parts, width

NOTEBOOK = 1200  # points, which a notebook shrinks to text that is still readable


def test_an_mlp_folds_to_a_few_neurons_a_layer_and_says_so():
    model, x = nn.MLP(2, [16, 16, 1]), [Value(1.0), Value(-2.0)]
    picture = draw(model(x))
    assert {"x[0]", "x[1]", "neurons[2]", "13 more"} <= set(boxes(picture))
    assert len(parts(picture, "node")) == 11 and width(picture) < NOTEBOOK
    assert "402 of 404 nodes are hidden" in picture.source


def test_the_bigram_loss_opens_one_pair_and_folds_the_others():
    model = NeuralModel(["abcdefghijklmnopqrstuvwxyz", "alex"], seed=0)
    picture = draw(model.literal_loss(["alex"]))
    assert {"a→l", "l→e", "e→x", "model.layer", "total"} <= set(boxes(picture))
    assert len(parts(picture, "cluster")) == 1 and width(picture) < NOTEBOOK
    assert parts(draw(model.literal_loss(["alex"]), open="l→e"), "cluster") == [["l→e"]]


def test_a_wide_sum_shows_a_few_operands():
    xs = [Value(float(i)) for i in range(27)]
    assert set(boxes(draw(engine.sum(xs)))) == {"xs[0]", "xs[1]", "xs[2]", "24 more", "sum1"}
    assert boxes(draw(engine.sum(x.exp() * 2 for x in xs)))["24 more"][0] == "72 nodes"
    assert len(boxes(draw(engine.sum(xs), wide=27))) == 28


def test_thousands_of_edges_between_two_nodes_are_one_arrow():
    x = Value(1.0)
    y = engine.dot([x] * 5000, [2.0] * 5000)
    assert set(boxes(draw(y))) == {"x", "y", "5,000 constants"}
    assert len(frames(explain(y))) == 5


def test_a_long_chain_is_cut_short():
    x = y = Value(0.5)
    for _ in range(5000):
        y = y.sin()
    picture = draw(y)
    assert {"x", "4,993 earlier nodes", "y"} <= set(boxes(picture)) and x.op is None
    assert width(picture) < NOTEBOOK


def test_a_graph_within_the_limit_is_whole():
    y = Value(0.5)
    for _ in range(59):
        with group("step"):
            y = y.sin()
    assert len(boxes(draw(y))) == 60 and "hidden" not in draw(y).source


def test_depth_and_open_choose_the_groups():
    model = nn.MLP(2, [16, 16, 1])
    y = model([1.0, 2.0])
    assert set(boxes(draw(y, depth=0))) == {"model"}
    assert set(boxes(draw(y, depth=1))) == {"layers[0]", "layers[1]", "layers[2]"}
    by_name = draw(y, open="model.layers[0].neurons[9]")
    assert "model.layers[0].neurons[9].b" in boxes(by_name)
    assert draw(y, open=[model.layers[0].neurons[9]]).source == by_name.source


def test_focus_shows_a_node_with_its_operands_and_users():
    x = Value(0.5)
    chain = [x]
    for _ in range(500):
        chain.append(chain[-1].sin())
    y = chain[-1]
    y.backward()
    shown = boxes(draw(y, focus=chain[250]))
    assert {"chain[249]", "chain[250]", "chain[251]", "249 later nodes"} <= set(shown)
    assert shown["chain[250]"][-1] == f"grad {chain[250].grad:.4g}"
    assert shown == boxes(draw(y, focus="chain[250]"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"open": "sofmax"}, "open='sofmax' is no group of this graph, which has 'softmax'"),
        ({"focus": "nobody"}, "focus='nobody' is not a node"),
        ({"focus": Value(1.0)}, "is not a node"),
        ({"focus": 3}, "takes a Value or its name"),
        ({"depth": -1}, "depth= takes a whole number from 0 up"),
        ({"limit": None}, "limit= takes a whole number"),
        ({"wide": 2.5}, "wide= takes a whole number"),
    ],
)
def test_bad_options_are_explained(options, message):
    y = nn.softmax([Value(1.0), Value(2.0)])[0]
    with pytest.raises((ValueError, TypeError), match=message):
        draw(y, **options)


def test_only_a_view_with_very_many_long_arrows_draws_them_straight():
    x = Value(1.0)
    small, large = (sum(x * 0.5 for _ in range(terms)) for terms in (25, 150))
    assert "splines" not in draw(small).source
    assert "splines=line" in draw(large, limit=400).source


def test_a_view_that_is_too_large_is_refused():
    y = engine.sum(Value(1.0) for _ in range(3000))
    with pytest.raises(ValueError, match="1,000 is the most.*focus="):
        explain(y, limit=5000, wide=5000)


def test_groups_nest_deeper_than_python_recurses():
    with contextlib.ExitStack() as entered:
        for _ in range(1200):
            entered.enter_context(group("inner"))
        y = Value(0.5).sin()
    assert set(boxes(draw(y, depth=2))) == {"inner"}


@pytest.mark.parametrize("view", [draw, steps, explain])
def test_viewing_a_graph_does_not_keep_it_alive(view):
    class Label(str):
        """Unlike a Value, it can be referred to weakly."""

    with group("region"):
        holder = [Value(1.0).exp()]
    holder[0].label = Label("y")
    witness = weakref.ref(holder[0].label)
    gc.disable()
    try:
        view(holder[0])
        holder.clear()
        assert witness() is None
    finally:
        gc.enable()


def tangle(rng):
    """A random graph with wide ops, gates, constants, and groups that nest and come back."""
    pool = [Value(rng.uniform(-1, 1), rng.choice([None, "w"])) for _ in range(rng.randint(1, 30))]
    again, entered = group("again"), []
    for _ in range(rng.choice([3, 30, 150])):
        if rng.random() < 0.15 and len(entered) < 3:
            entered.append(again if rng.random() < 0.3 and again not in entered else group("g"))
            entered[-1].__enter__()
        elif rng.random() < 0.2 and entered:
            entered.pop().__exit__()
        a, b = rng.choice(pool[-4:]), rng.choice(pool)
        many = rng.choices(pool, k=12)
        choices = [a * b, a - b, 1 - a, a.tanh(), a.relu(), engine.mean(many), a + b.detach()]
        pool.append(rng.choice(choices))
    while entered:
        entered.pop().__exit__()
    return engine.sum(pool[-rng.randint(1, 12) :])


@pytest.mark.parametrize("seed", [*range(60), 3225, 4861])  # the last two have sums that cancel
def test_any_folding_keeps_every_node_and_ends_at_the_real_gradients(seed):
    rng = random.Random(seed)
    y = tangle(rng)
    options = {
        "depth": rng.choice([None, None, 0, 1, 3]),
        "open": rng.choice([(), [node.group.name for node in nodes(y) if node.group][:1]]),
        "focus": rng.choice([None, rng.choice(nodes(y))]),
        "limit": rng.choice([6, 20, 60]),
        "wide": rng.choice([3, 8]),
    }
    scene = Scene(y, **options)
    assert sorted(id(x) for box in scene.boxes for x in box.nodes) == sorted(map(id, nodes(y)))
    assert len(scene.boxes) <= options["limit"] + options["wide"] + 5
    place = {box: index for index, box in enumerate(scene.boxes)}
    assert all(place[box] < place[user] for box in scene.boxes for user in box.users)
    assert options["focus"] is None or not scene.box_of[options["focus"]].folded

    shown = {}
    for frame in frames(explain(y, **options)):
        shown |= frame.get("cells", {})
    for box, cell in gradient_cells(scene, every_gradient(y)).items():
        assert shown.get(box.id, ["grad 0"])[0] == cell.text
