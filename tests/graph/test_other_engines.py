"""Reading the engines that learners write, and finding where their gradients go wrong."""

import gc
import math
import random
import sys
import weakref

import pytest

import engine
from engine.graph import Unreadable, not_zeroed, read, run, symptoms, trace
from engine.graph.foreign import nodes_behind, op_named, sweep_of
from engine.graph.foreign.layout import attributes
from tests.learners import quirky
from tests.learners.corpus import STYLES, Slip, build, program, slips

every_style = pytest.mark.parametrize("style", STYLES)


def written(graph):
    """The whole graph as one expression."""

    def write(node):
        if isinstance(node, float) or not node.operands:
            return f"{getattr(node, 'data', node):g}"
        return f"{node.op.name}({', '.join(map(write, node.operands))})"

    return write(graph.root)


def statuses(graph):
    return {graph.audit.status(node) for node in graph.nodes}


@every_style
@pytest.mark.parametrize("traced", [False, True])
def test_a_right_engine_gives_our_ops_our_gradients_and_no_alarm(style, traced):
    theirs = build(style)
    for seed in range(40):
        f, point = program(seed)
        leaves, ours = [theirs.Value(x) for x in point], [engine.Value(x) for x in point]
        if traced:
            graph = run(f, *leaves)
        else:
            theirs.backward(result := f(*leaves))
            graph = read(result)
        expected = run(f, *ours)
        assert written(graph) == written(expected) or style == "slopes"
        for leaf, our in zip(leaves, ours):
            if node := graph.node_of(leaf):
                assert graph.audit.true(node) == pytest.approx(
                    expected.node_of(our).held, abs=1e-12
                )
        assert statuses(graph) == {"right"}
        assert not any(node.doubt for node in graph.nodes)


@every_style
def test_each_slip_is_marked_where_it_first_shows(style):
    marked = 0
    for slip in slips(style):
        theirs = build(style, slip)
        for seed in range(4):
            f, point = program(seed, using=slip.op)
            graph = run(f, *map(theirs.Value, point))
            differing = [
                node
                for node in graph.nodes
                if node.held != pytest.approx(graph.audit.true(node), rel=2e-3, abs=1e-9)
            ]
            if not differing:  # the slip does no harm in this program
                continue
            marked += 1
            first = graph.audit.wrong[0]
            assert first.index >= differing[-1].index, (slip, seed)
            assert statuses(graph) <= {"right", "wrong", "follows"}, (slip, seed)
            for node in graph.audit.wrong if slip.op else ():
                assert slip.op in [user.op.name for user in graph.users(node)], (slip, seed)
    assert marked > len(slips(style))


@every_style
def test_reading_after_their_backward_finds_what_running_finds(style):
    for slip in slips(style):
        theirs = build(style, slip)
        f, point = program(1, using=slip.op)
        result = f(*map(theirs.Value, point))
        theirs.backward(result)
        graph = read(result)
        if any(node.held for node in graph.nodes):
            assert statuses(graph) <= {"right", "wrong", "follows"}, slip
            assert ("wrong" in statuses(graph)) == (statuses(graph) != {"right"})


def test_only_the_first_place_is_wrong_and_the_sentence_has_both_numbers():
    Value = build("closures", Slip("tanh", "no upstream")).Value
    a, b = Value(0.5), Value(2.0)
    n = a * b
    h = n.tanh()
    y = h * 3
    y.backward()
    graph = read(y)
    assert [graph.names[node] for node in graph.audit.wrong] == ["n"]
    assert graph.audit.status(graph.node_of(a)) == "follows"
    assert graph.audit.footnotes() == [
        "n.grad holds 0.42, but the chain rule gives 1.26. "
        "It first goes wrong here, as h = tanh(n) passes its gradient back."
    ]
    assert [symptom.kind for symptom in symptoms(graph)] == ["wrong"]


def test_a_sweep_that_never_sets_the_seed():
    Value = build("closures", Slip(None, "no seed")).Value
    graph = run(lambda x: x * x, Value(3.0))
    assert graph.audit.wrong == [graph.root]
    assert "to 1" in graph.audit.explain(graph.root)
    y = Value(3.0) * 2
    y.backward()
    assert [node.original for node in read(y).audit.wrong] == [y]
    assert read(build("closures").Value(3.0) * 2).audit.footnotes() == []


def test_a_pass_by_hand_is_not_wrong_while_the_sweep_is_a_stub():
    Value = build("closures").Value
    Value.backward = lambda self: None
    x = Value(0.5)
    h = x.tanh()
    y = h * h
    assert read(y).audit.wrong == []
    y.grad, h.grad = 1.0, 2 * h.data
    assert read(y).audit.wrong == []


def test_a_sweep_that_is_seeded_by_hand():
    slips = Slip(None, "no seed"), Slip("tanh", "no upstream")
    x = build("closures", *slips).Value(0.5)
    y = x.tanh() * 3
    y.grad = 1.0
    y.backward()
    assert [node.original for node in read(y).audit.wrong] == [x]


@every_style
@pytest.mark.parametrize(
    "f, point, expected",
    [
        (lambda a, b: a - b, (2, 5), "-(2, 5)"),
        (lambda a, b: b / a, (2, 5), "/(5, 2)"),
        (lambda a, b: a * a, (3, 0), "*(3, 3)"),
        (lambda a, b: a - a, (3, 0), "-(3, 3)"),
        (lambda a, b: a + a, (2, 0), "+(2, 2)"),
        (lambda a, b: a * b, (2, 2), "*(2, 2)"),
        (lambda a, b: a**3, (1, 0), "**(1, 3)"),
        (lambda a, b: a**-0.5, (4, 0), "**(4, -0.5)"),
    ],
)
def test_order_and_repeats_are_recovered(style, f, point, expected):
    Value = build(style).Value
    assert written(read(f(*map(Value, point)))) == expected


@every_style
@pytest.mark.parametrize("x, y", [(0, 0), (1, 1), (2, 2), (0, 1), (1, -1), (-1, 0)])
def test_no_alarm_at_numbers_where_many_ops_agree(style, x, y):
    theirs = build(style)
    a, b = theirs.Value(x), theirs.Value(y)
    result = (a - b) * (a * b + a.tanh() + b.sin() + a.relu() + a**2 + b**3 + 1) + (b - a).exp()
    theirs.backward(result)
    assert statuses(read(result)) == {"right"}


@every_style
def test_a_forgotten_zero_grad_is_not_held_against_the_engine(style):
    theirs = build(style)
    w, b = theirs.Value(0.5), theirs.Value(0.1)
    for x in (1.0, 3.0):
        loss = (w * x + b).tanh()
        theirs.backward(loss)
    graph = read(loss)
    assert graph.audit.wrong == []
    assert (not_zeroed(graph) is None) == (style == "clearing")
    theirs.backward(loss)  # the inner nodes add up too
    assert read(loss).audit.wrong == []


@every_style
def test_a_graph_that_is_read_after_the_update_raises_no_alarm(style):
    theirs = build(style)
    w, x = theirs.Value(0.5), theirs.Value(3.0)
    loss = ((w * x).tanh() - 1) ** 2
    theirs.backward(loss)
    setattr(w, theirs.style.number, 0.7)
    graph = read(loss)
    assert graph.audit.wrong == []
    assert [symptom.kind for symptom in symptoms(graph)] == ["unknown op"]


def test_an_updated_weight_that_meets_a_zero_is_no_leftover():
    Value = build("closures").Value
    w, v, x = Value(0.5), Value(2.0), Value(-3.0)
    loss = w * x.relu() + v * x
    loss.backward()
    w.data, v.data = 0.7, 2.5
    graph = read(loss)
    assert statuses(graph) == {"right", "unknown"}
    assert "a leaf has changed since loss was computed" in graph.audit.footnotes()[0]


def test_another_choice_on_a_kink_is_not_wrong():
    Value = build("closures", Slip("relu", "rule")).Value  # its slope at 0 is 1
    assert statuses(run(lambda x: x.relu() * 2, Value(0.0))) == {"right", "unknown"}


@every_style
def test_their_objects_are_left_as_they_were(style):
    theirs = build(style, Slip("tanh", "rule"))
    f, point = program(3, using="tanh")
    leaves = [theirs.Value(x) for x in point]
    result = f(*leaves)
    theirs.backward(result)
    values = nodes_behind(result)
    before = [attributes(value) for value in values], dict(vars(theirs.Value))
    for graph in (read(result), run(f, *leaves)):
        assert graph.audit.wrong and graph.names.all(graph.root)
    assert ([attributes(value) for value in values], dict(vars(theirs.Value))) == before


@pytest.mark.parametrize("name", [name for name in quirky.SOURCES if name != "tape"])
@pytest.mark.parametrize("traced", [False, True])
def test_engines_with_quirks(name, traced, capsys):
    pytest.importorskip("numpy")
    theirs = quirky.load(name)
    a, b = theirs.leaf(0.5), theirs.leaf(-1.5)

    def f(a, b):
        return (a * b + a).tanh() * (a * a)

    if traced:
        graph = run(f, a, b)
        assert graph.source(graph.root).text == "(a * b + a).tanh() * (a * a)"
    else:
        for _ in range(2):
            result = f(a, b)
            sweep_of(result)(result)
        capsys.readouterr()
        graph = read(result)
        assert statuses(graph) <= {"right", "leftover"} and capsys.readouterr().out == ""
    assert written(graph).replace("sum", "+") == "*(tanh(+(*(0.5, -1.5), 0.5)), *(0.5, 0.5))"
    assert graph.audit.wrong == []
    assert [node.label for node in graph.nodes] == [None] * 7


SOFTPLUS = """
    def softplus(self, sharpness=1):
        out = Value(math.log(1 + math.exp(sharpness * self.data)) / sharpness, (self,), 'soft+')
        def step():
            self.grad += out.grad / (1 + math.exp(-sharpness * self.data))
        out._backward = step
        return out

    def draw("""


@pytest.mark.parametrize("is_right", [True, False])
def test_an_unknown_op_is_measured_through_their_method(is_right):
    source = SOFTPLUS if is_right else SOFTPLUS.replace("(-sharpness", "(sharpness")
    x = quirky.load("lecture", ("\n    def draw(", source)).Value(0.3)
    y = x.softplus(2)
    y.backward()
    graph = read(y)
    assert written(graph) == "softplus(0.3, 2)"
    assert graph.gradients[graph.node_of(x)] == pytest.approx(1 / (1 + math.exp(-0.6)), rel=1e-8)
    assert len(graph.audit.wrong) == (not is_right)


def test_unknown_ops_with_no_name():
    pytest.importorskip("numpy")
    assert written(read(quirky.load("numpy").leaf(0.3).arcsinh())) == "arcsinh(0.3)"
    assert written(read(quirky.load("decorated").leaf(-0.3).leaky_relu())) == "leaky_relu(-0.3)"
    theirs = quirky.load("functions", ("-2 * a.val * height", "2 * a.val * height"))
    graph = run(theirs.bump, theirs.leaf(0.3))
    assert written(graph) == "bump(0.3)" and len(graph.audit.wrong) == 1
    # With no trace, nothing leads to the function, and their slope is taken on trust.
    graph = read(theirs.bump(theirs.leaf(0.3)))
    assert graph.root.doubt == "unknown op"
    assert graph.root.partials() == [pytest.approx(0.6 * math.exp(-0.09))]


def test_a_random_op_keeps_its_own_slope_and_uses_up_no_random_numbers():
    dropout = SOFTPLUS.replace("softplus", "noisy").replace("/ sharpness,", "+ random.random(),")
    theirs = quirky.load(
        "lecture", ("\n    def draw(", dropout), ("import math", "import math, random")
    )
    y = theirs.Value(0.3).noisy()
    y.backward()
    state = random.getstate()
    graph = read(y)
    assert random.getstate() == state
    assert graph.root.doubt and statuses(graph) == {"right"}


def test_an_op_that_takes_a_plain_number_as_it_is():
    class Number:
        def __init__(self, data, prev=(), op=""):
            self.data, self.grad, self._prev, self._op = data, 0, prev, op

        def __mul__(self, factor):
            return Number(self.data * factor, (self,), "*")

    assert written(read(Number(3.0) * 3)) == "*(3, 3)"
    assert read(Number(3.0) * 3).root.operands[1] == 3.0


@pytest.mark.parametrize(
    "old, new, first_wrong",
    [
        ("(self, other), '*')", "(self,), '*')", "b"),  # an operand is left out
        (", (self,), 'tanh')", ")", "b"),  # all of them are
        ("squashed._backward = step", "pass", "n"),
        ("squashed._backward = step", "self._backward = step", "b"),
    ],
)
def test_slips_in_wiring_a_node(old, new, first_wrong):
    Value = quirky.load("lecture", (old, new)).Value
    a, b = Value(0.5), Value(0.2)
    n = b + 1
    y = a * n.tanh() if "tanh" in old or "squashed" in old else a * n
    y.backward()
    graph = read(y)
    assert first_wrong in [graph.names[node] for node in graph.audit.wrong]


def test_a_method_that_computes_the_wrong_value_is_pointed_out():
    Value = quirky.load("lecture", ("math.exp(2 * self.data)", "math.exp(self.data)")).Value
    graph = run(lambda x: x.tanh(), Value(1.0))
    found = list(symptoms(graph))
    assert [symptom.heading for symptom in found] == ["Unexpected value", "Wrong"]
    assert "is 0.4621, but tanh(1) is 0.7616" in found[0].text


def test_a_lone_leaf_is_read_but_an_engine_that_only_links_forwards_is_refused():
    class Forward:
        def __init__(self, value):
            self.value, self.grad, self.children = value, None, []

        def __add__(self, other):
            total = Forward(self.value + other.value)
            self.children.append((1.0, total))
            other.children.append((1.0, total))
            return total

    with pytest.raises(Unreadable, match="operands"):
        read(Forward(1.0) + Forward(2.0))
    assert len(read(quirky.load("subclasses").leaf(1.0)).nodes) == 1


def test_an_engine_that_keeps_gradients_only_in_its_leaves():
    edit = ("        node.adjoint = total", "        node.adjoint += 0 if node.deps else total")
    theirs = quirky.load("functions", edit)
    y = (theirs.leaf(0.5) * 3).tanh()
    theirs.backprop(y)
    assert statuses(read(y)) == {"right", "empty"}
    spoilt = quirky.load("functions", edit, ("1 - math.tanh", "1 + math.tanh"))
    assert run(lambda x: (x * x).tanh(), spoilt.leaf(0.5)).audit.wrong[0].is_leaf


def test_an_engine_with_no_sweep_yet_can_be_filled_in_by_hand():
    theirs = quirky.load("lecture", ("def backward(", "def not_yet("))
    a, b = theirs.Value(2.0, label="a"), theirs.Value(-3.0, label="b")
    c = a * b
    y = c + a
    assert run(lambda x: x * x, a).audit.stage == "none"
    y.grad = c.grad = a.grad = 1.0
    assert statuses(read(y)) == {"right", "partial", "zeroed"}
    a.grad, b.grad = -2.0, -3.0
    assert [node.label for node in read(y).audit.wrong] == ["b"]


def test_the_sweep_is_the_function_that_calls_each_nodes_step():
    edits = [("def backward(", "def backprop("), ("push(", "backward(")]
    theirs = quirky.load("subclasses", *edits)
    assert sweep_of(theirs.leaf(1.0)).__wrapped__ is theirs.Value.backprop


def test_what_cannot_be_read_names_the_missing_piece():
    class Partial:
        def __init__(self, **attributes):
            vars(self).update(attributes)

        def __add__(self, other):
            return self

    tape = quirky.load("tape")
    looped = Partial(data=1.0, grad=0.0, _prev=[])
    looped._prev.append(Partial(data=1.0, grad=0.0, _prev=[looped]))
    for thing, message in [
        (Partial(amount=1.0, grad=0.0), r"number in this Partial, which has \.amount.*`\.data`"),
        (Partial(data=1.0, _prev=()), r"gradient in this Partial.*self\.grad = 0\.0"),
        (Partial(data=[1.0], grad=0.0, _prev=()), "one real number"),
        (Partial(data=1.0, grad=0.0, _prev=(), _op="*"), r"operands.*_prev = \(self, other\)"),
        (tape.leaf(2.0) * tape.leaf(3.0), "cannot find the operands"),
        (looped, "cycle"),
        (2.0, "not its .data"),
        ([engine.Value(1.0)], "pick one item"),
    ]:
        with pytest.raises(Unreadable, match=message):
            read(thing)


@every_style
def test_a_trace_gives_their_nodes_source_calls_and_names(style):
    Value = build(style).Value

    def neuron(x, w):
        product = x * w
        return (-product).tanh()

    a = Value(0.5)
    with trace():
        y = neuron(a, 2.0) + a
    assert sys.getprofile() is None
    graph = read(y)
    texts = [graph.source(node).text for node in graph.nodes if node.operands]
    assert texts == ["x * w", "-product", "(-product).tanh()", "neuron(a, 2.0) + a"]
    assert [call.name for call in graph.calls[1:]] == ["neuron"]
    assert graph.names.definition(graph.names.find("product")[0], graph.calls[1]).startswith("x*")


def test_a_trace_does_not_keep_their_values_alive():
    def is_kept(Value):
        with trace():
            y = Value(2.0) * 3
        reference = weakref.ref(y)
        del y
        gc.collect()
        return reference() is not None

    assert not is_kept(build("renamed").Value)


def test_a_deep_graph_needs_no_recursion():
    Value = build("closures").Value
    y = Value(0.5)
    for _ in range(3000):
        y = y.sin()
    assert len(read(y).gradients) == 3001


@pytest.mark.parametrize(
    "name, ours",
    {"__rmul__": "*", "ReLU": "relu", "MulBackward": "*", "**-1": "**", "ln": "log"}.items(),
)
def test_other_names_for_our_ops(name, ours):
    assert op_named(name).name == ours


def test_values_that_start_with_a_gradient_are_not_put_down_to_another_pass():
    learner = quirky.load("lecture", ("self.grad = 0.0", "self.grad = 1.0"))
    y = learner.leaf(2.0) * learner.leaf(3.0)
    y.backward()
    assert "starts with a gradient of 1, and should start with 0" in read(y).audit.footnotes()[0]


@pytest.mark.parametrize("other", ["fast", {"w": 1.0}, None, math.exp])
def test_an_argument_that_is_no_number_is_named_with_its_cure(other):
    with pytest.raises(TypeError, match="mode is .* lambda x"):
        run(lambda x, mode: x * 2, 1.0, other)


def test_a_point_of_plain_numbers_for_a_model_of_theirs_is_refused_with_its_cure():
    weight = quirky.load("lecture").leaf(2.0)
    for tool in run, engine.gradcheck:
        with pytest.raises(Unreadable, match="two engines are mixed"):
            tool(lambda x: weight * x, 3.0)
