"""What nodes and calls are called, and the tree of calls where there is no trace."""

import gc
import weakref

import pytest

import engine
import nn
from engine import Value, group
from engine.graph import Call, Node, read


def name(graph, value):
    return graph.names[graph.node_of(value)]


def found(graph, text):
    return [node.original for node in graph.names.find(text)]


def boxes(call):
    return [part.name for part in call.parts if isinstance(part, Call)]


def test_a_label_then_a_variable_then_an_expression_then_a_count():
    a, b = Value(2.0, "first"), Value(3.0)
    _hidden = a * b
    y = ((_hidden + Value(1.0)).tanh() * b.detach()).exp()
    graph = read(y)
    assert [graph.names[node] for node in graph.nodes] == [
        "first", "b", "leaf1", "const1", "first*b", "add1", "tanh1", "mul2", "y",
    ]  # fmt: skip
    assert found(graph, "a") == found(graph, "first") == [a]
    assert found(graph, "mul1") == found(graph, "first*b") == [_hidden]
    assert found(graph, "nothing") == []


def test_two_nodes_never_share_an_expression():
    a = Value(2.0)
    graph = read(a * 2 + a * 2)
    assert [graph.names[node] for node in graph.nodes] == ["a", "a*2", "mul2", "add1"]


def test_a_place_in_a_list_beats_the_variable_that_a_loop_left():
    xs, ws = [Value(float(i)) for i in range(4)], [Value(1.0) for _ in range(3)]
    bias = total = Value(0.0)
    parameters = [*ws, bias]
    for x, w in zip(xs, ws):
        total = total + x * w
    graph = read(total)
    assert [name(graph, v) for v in (x, w, bias)] == ["xs[2]", "ws[2]", "bias"]
    assert found(graph, "xs[2]") == found(graph, "x") == [x]
    assert graph.names.all(graph.node_of(w)) == ["ws[2]", "parameters[2]", "w"]
    assert len(parameters) == 4


def test_nested_loops_and_variables_that_are_also_listed():
    table = [[Value(1.0), Value(2.0)], [Value(3.0), Value(4.0)]]
    a, b = Value(1.0), Value(2.0)
    both, history = {"pair": (a, b)}, [a * b]
    for row in table:
        for cell in row:
            history.append(history[-1] * cell)
    loss = history[-1]
    graph = read(loss)
    assert [name(graph, v) for v in (row[0], cell, b, loss)] == [
        "table[1][0]", "table[1][1]", "b", "loss",
    ]  # fmt: skip
    assert found(graph, "both['pair'][1]") == [both["pair"][1]]


def test_a_parameter_goes_by_its_place_in_its_module():
    model = nn.MLP(2, [3, 1])
    parameters = model.parameters()
    for layer in model.layers:  # noqa: B007
        pass
    graph = read(model([1.0, 2.0]))
    weight = graph.node_of(layer.neurons[0].w[1])
    assert graph.names[weight] == "model.layers[1].neurons[0].w[1]"
    assert graph.names.is_parameter(weight) and len(graph.parameters) == len(parameters)
    neuron = graph.call_of(graph.root)
    assert graph.names.of(weight, neuron) == "w[1]"
    assert graph.names.of_call(neuron) == "model.layers[1].neurons[0]"
    assert [call.name for call in neuron.lineage()] == ["Neuron", "Layer", "MLP", ""]
    for wanted in (layer, "layer", "model.layers[1]"):
        assert graph.names.find_calls(wanted) == [neuron.parent]
    assert len(graph.names.find_calls("Neuron")) == 4


@pytest.mark.parametrize("label", ["a\u00a0b", "a\u3000b", "a\u200cb", "👩\u200d🔬", "<b>&"])
def test_a_label_is_kept_as_typed(label):
    x = Value(1.0, label)
    assert name(read(x * 2), x) == label


def test_control_characters_are_spelled_out():
    x = Value(1.0, "a\nb\0\u202e")
    assert name(read(x * 2), x) == r"a\nb\x00\u202e"


def test_odd_things_among_the_callers_variables_are_passed_over():
    class Lazy:
        def __getattribute__(self, name):
            raise AssertionError("the search for names ran the user's code")

    x = Value(1.0)
    looped, deep = [x], [x]
    looped.append(looped)
    for _ in range(5000):
        deep = [deep]
    variables = {"lazy": Lazy(), "lazies": [Lazy(), x], "looped": looped, "deep": deep}
    graph = read(x * 2, {**variables, "data": [*range(100), x]})
    assert graph.names.all(graph.node_of(x)) == ["lazies[1]", "looped[0]"]


def test_groups_are_calls_with_inputs_and_outputs():
    w, s = Value(0.5), Value(1.0)
    for step in range(20):
        with group(f"step {step}"):
            with group("product"):
                z = w * s
            s = z.tanh()
    graph = read(s)
    assert boxes(graph.top) == [f"step {step}" for step in range(20)]
    (fifth,) = graph.names.find_calls("step 5")
    assert [type(part) for part in fifth.parts] == [Call, Node]
    assert fifth.inputs == [graph.node_of(w), graph.nodes[fifth.start - 1]]
    assert fifth.outputs == fifth.nodes[-1:] and fifth.parts[0].depth == 2


def test_numpy_code_is_divided_by_its_arrays():
    np = pytest.importorskip("numpy")
    rng = np.random.default_rng(0)
    C, W1, W2 = (engine.values(rng.normal(size=shape)) for shape in [(5, 4), (4, 6), (6, 5)])
    emb = C[[1, 2, 3]] * 2
    h = np.tanh(emb @ W1)
    logits = h @ W2
    loss = np.exp(logits).mean()
    graph = read(loss)
    assert boxes(graph.top) == ["emb", "h", "logits", "loss"]
    assert boxes(graph.top.parts[2]) == ["logits[0]", "logits[1]", "logits[2]"]
    assert boxes(graph.top.parts[1])[0] == "part of h[0]"
    assert name(graph, W1[2, 3]) == "W1[2, 3]"


def test_values_are_those_of_the_forward_pass():
    w = Value(3.0)
    y = w * w
    w.data = 4.0
    assert read(y).node_of(w).data == 3.0


def test_a_graph_is_freed_without_the_collector_and_keeps_no_earlier_one():
    def read_twice(y):
        graph = read(y)
        graph.audit.explain(graph.call_of(graph.root).inputs[0])
        references = [weakref.ref(x) for x in (graph, graph.top, graph.names, graph.audit)]
        graph = read(y)
        return [reference() for reference in references]

    gc.disable()
    try:
        assert read_twice(nn.MLP(2, [3, 1])([1.0, 2.0])) == [None] * 4
    finally:
        gc.enable()
