"""Pickles and copies: those of today, and those that release 0.1.0 wrote."""

import copy
import gc
import io
import pickle

import pytest

import engine
from engine import Value, backprop
from tests.engine import pickled

CLONES = [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))]
CLONES += [lambda it: pickle.loads(pickle.dumps(it, protocol=0))]


def released(name):
    return pickle.loads((pickled.FOLDER / f"{name}-0.1.0.pickle").read_bytes())


def chain(length):
    nodes = [Value(1.0)]
    for _ in range(length):
        nodes.append(nodes[-1] * 1.0)
    return nodes


@pytest.mark.parametrize("name", ["adam", "sgd"])
def test_a_released_model_and_its_optimiser_train_on_as_if_never_stored(name):
    (model, optimizer), fresh = released(name), pickled.MAKERS[name]()
    assert optimizer.params == model.parameters() and optimizer.steps == 5
    assert (type(model.scale), model.scale.label) == (pickled.Parameter, "scale")
    assert model.scale.note == "mine" and model.shift.is_constant
    assert model.bend.cure == "keep it small" and model.bend.show([2.0]) == "cube(2)"
    assert engine.grad_of(model.parameters()) == pytest.approx(engine.grad_of(fresh[1].params))
    stored_again = pickle.loads(pickle.dumps((model, optimizer)))
    expected = pytest.approx(pickled.train(*fresh), rel=1e-12)
    assert pickled.train(model, optimizer) == expected
    assert pickled.train(*stored_again) == expected


def test_a_released_graph_opens_whole():
    def contents(root):
        return sorted(repr((node, node.inputs, node.is_leaf)) for node in backprop.nodes(root))

    (x, w, y), (fresh_x, fresh_w, fresh_y) = released("graph"), pickled.graph()
    assert contents(y) == contents(fresh_y)
    y.backward()
    assert (x.grad, w.grad) == (2 * fresh_x.grad, 2 * fresh_w.grad)


@pytest.mark.parametrize("clone", CLONES)
@pytest.mark.parametrize("order", [1, -1])
def test_every_node_of_a_chain_is_copied_once(clone, order):
    nodes = clone(chain(2000)[::order])[::order]
    assert all(node.operands[0] is before for before, node in zip(nodes, nodes[1:]))
    nodes[-1].backward()
    assert nodes[0].grad == 1


def test_a_pickle_grows_in_proportion_to_the_graph():
    small, large = (len(pickle.dumps(chain(length))) for length in (500, 2000))
    assert large < 4.2 * small


def test_a_pickler_that_is_still_open_does_not_disturb_the_next():
    result = chain(3000)[-1]
    first = pickle.Pickler(io.BytesIO())
    first.dump(result)
    assert len(backprop.nodes(pickle.loads(pickle.dumps(result)))) == 3001


def test_pickling_keeps_no_graph_alive():
    gc.collect()
    before = len(gc.get_objects())
    pickle.dumps(chain(5000))
    assert len(gc.get_objects()) - before < 100


def test_a_shallow_copy_shares_the_operands():
    y = chain(1)[-1]
    twin = copy.copy(y)
    assert twin is not y and twin.operands == y.operands
