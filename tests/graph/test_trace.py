"""Source positions, calls and local names under `trace`."""

import asyncio
import copy
import cProfile
import functools
import gc
import io
import linecache
import pdb
import pickle
import runpy
import sys
import threading
import weakref
from contextlib import ExitStack

import pytest

import engine
import nn
from engine import Value, group, trace
from engine.graph import Call, Node, read, run
from engine.support import groups


def tree(call):
    inner = [tree(part) for part in call.parts if isinstance(part, Call)]
    return {call.name: inner} if inner else call.name


def texts(graph):
    return [graph.source(node).text for node in graph.nodes if node.operands]


def norm(x):
    scale = sum(v * v for v in x) ** -0.5
    return [v * scale for v in x]


def block(x, w):
    x = norm(x)
    x = norm([v + w for v in x])
    return x[0] * x[1]


def test_each_node_has_its_very_expression():
    def f(α, b):
        größe = α * b + engine.tanh(
            b - 1,
        )
        return größe / α

    graph = run(f, 2.0, 3.0)
    assert [text.split("\n")[0] for text in texts(graph)] == [
        "α * b", "b - 1", "engine.tanh(", "α * b + engine.tanh(", "größe / α",
    ]  # fmt: skip
    (listing,) = {graph.source(node).listing for node in graph.nodes if node.operands}
    assert (listing.file, listing.function, len(listing.lines)) == (__file__, "f", 5)
    assert listing.first_line == f.__code__.co_firstlineno


def test_calls_have_their_own_names_for_nodes():
    graph = run(block, [1.0, 2.0], 0.5)
    assert tree(graph.top) == {"block": ["norm", "norm"]}
    first, second = graph.calls[1:]
    assert [first.source.text, second.source.text] == ["norm(x)", "norm([v + w for v in x])"]
    assert [graph.names.of(node, second) for node in second.inputs] == ["x[0]", "x[1]"]
    assert graph.names.definition(second.outputs[1], second) == "x[1]*scale"
    assert [graph.names[node] for node in graph.names.find("scale")] == [
        "norm₁.scale",
        "norm₂.scale",
    ]
    assert graph.names.definition(graph.root) == "x₃[0]*x₃[1]"
    assert graph.names.find("x2[0]") == first.outputs[:1]


def test_what_a_function_calls_its_argument_or_its_result_stays_inside_it():
    def double(v):
        twice = v + v
        return twice

    graph = run(lambda x: double(x * 3) - 1, 2.0)
    assert [graph.names[node] for node in graph.nodes[:3]] == ["x", "x*3", "x*3 + x*3"]
    assert graph.names.of(graph.nodes[2], graph.calls[1]) == "twice"
    assert graph.names.find("twice") == [graph.nodes[2]]


def test_every_name_that_is_shown_is_one_nodes_alone_and_finds_it():
    graph = run(block, [1.0, 2.0], 0.5)
    for node in graph.nodes:
        assert graph.names.find(graph.names[node]) == [node]
    for call in graph.calls:
        own = [part for part in call.parts if isinstance(part, Node)]
        shown = {graph.names.of(node, call): node for node in {*call.inputs, *own}}
        assert len(shown) == len({*call.inputs, *own})
        assert all(map(graph.names.find, shown))


def test_a_variable_that_a_loop_assigns_again_names_each_of_its_values():
    w, s = Value(0.5), Value(1.0)
    with trace():
        for _ in range(3):
            s = (w * s).tanh()
    graph = read(s)
    assert [graph.names[n] for n in graph.nodes if n.op is engine.tanh] == ["s₂", "s₃", "s"]


def test_modules_groups_decorators_and_recursion():
    def logged(function):
        @functools.wraps(function)
        def wrapper(*args):
            return function(*args)

        return wrapper

    @logged
    def power(x, n):
        return x * x if n == 2 else x * power(x, n - 1)

    model = nn.MLP(1, [2, 1], engine.tanh)
    with trace():
        with group("both"):
            y = power(model([0.5]), 3) + 1
        y = y * 2
    graph = read(y)
    layers = [{"Layer": ["Neuron", "Neuron"]}, {"Layer": ["Neuron"]}]
    assert tree(graph.top.parts[0]) == {"both": [{"MLP": layers}, {"power": ["power"]}]}
    (call,) = graph.names.find_calls(model.layers[0].neurons[1])
    assert graph.names.of_call(call) == "model.layers[0].neurons[1]"
    assert graph.names.find_calls(model)[0].source.text == "model([0.5])"
    assert graph.names.of(call.inputs[0], call) == "self.w[0]"


def test_a_class_of_ones_own_is_a_module_before_it_has_parameters():
    class Neuron:
        def __init__(self):
            self.w = [Value(0.5), Value(2.0)]

        def __call__(self, x):
            return self.w[0] * x + self.w[1]

    neuron = Neuron()
    graph = run(lambda x: neuron(x).tanh(), 3.0)
    call = graph.calls[1]
    assert graph.names.of_call(call) == "neuron"
    assert graph.names.definition(call.parts[0], call) == "self.w[0]*x"


def test_a_few_calls_stay_in_view_when_a_crowd_of_nodes_is_boxed():
    def f(x):
        normed = norm(norm(norm(x)))
        hidden = [v.relu() for v in normed]
        return engine.sum(hidden)

    graph = run(f, list(range(20)))
    assert [part.name for part in graph.top.parts[:-1]] == ["norm", "norm", "norm", "hidden"]


def test_numpy_is_no_call_and_a_crowded_function_is_divided_by_its_arrays():
    np = pytest.importorskip("numpy")

    def forward(x, W):
        h = np.tanh(x @ W)
        out = h @ W
        return out.mean()

    graph = run(lambda x, W: forward(x, W) * 2, np.ones(3), np.eye(3))
    assert [part.name for part in graph.calls[1].parts[:2]] == ["h", "out"]
    assert set(texts(graph)) == {
        "x @ W",
        "np.tanh(x @ W)",
        "h @ W",
        "out.mean()",
        "forward(x, W) * 2",
    }


def test_generators_exceptions_and_nodes_from_before_the_trace():
    def doubling(x):
        while True:
            with group("open"):
                x = x * 2
                yield x

    def failing(x, kept):
        kept.append(x.exp())
        raise ValueError

    kept = [Value(1.0) + 1]
    with trace():
        stream = doubling(kept[0])
        y = next(stream) + next(stream)
        stream.close()
        with pytest.raises(ValueError):
            failing(y, kept)
    graph = read(kept[1] + 1)
    assert [call.name for call in graph.calls if call.kind == "function"] == ["doubling", "failing"]
    assert graph.source(graph.node_of(kept[0])) is None and graph.source(graph.root) is None
    seen = [part for call in graph.calls for part in call.parts if isinstance(part, Node)]
    assert sorted(node.index for node in seen) == list(range(1, len(graph.nodes)))


def test_a_cell_shows_only_the_traced_statement():
    cell = "password = 'x'\na = Value(2.0)\nwith trace():\n    b = a * 3\n\n    y = b + a\nz = 1\n"
    linecache.cache["<cell>"] = (len(cell), None, cell.splitlines(keepends=True), "<cell>")
    variables = {"Value": Value, "trace": trace}
    exec(compile(cell, "<cell>", "exec"), variables)
    del linecache.cache["<cell>"]  # as if the text had been edited since
    graph = read(variables["y"], {})
    assert graph.source(graph.root).listing.lines == tuple(cell.splitlines()[2:6])
    assert graph.names.definition(graph.root) == "b + a"


def test_code_with_no_text_still_has_calls_and_names():
    variables = {}
    exec("def g(x):\n    h = x * x\n    return h + 1\ndef f(x): return g(x) * 2", variables)
    graph = run(variables["f"], 2.0)
    assert tree(graph.top) == {"f": ["g"]} and graph.names.find("h")
    assert graph.source(graph.root).text == ""


def test_run_leaves_every_grad_as_it_was():
    w = Value(3.0)
    w.grad = 7.0
    graph = run(lambda x: x * w, 2.0)
    assert (graph.node_of(w).held, w.grad, graph.audit.footnotes()) == (2.0, 7.0, [])
    assert run(lambda x: x.sqrt(), 0.0).audit.stage == "none"  # as backward() would refuse
    with pytest.raises(TypeError, match="plain number"):
        run(lambda x: x.data * 2, 2.0)


def test_a_debugger_or_a_profiler_keeps_its_hook():
    lines = []

    def debugger(frame, event, argument):
        if event == "line" and frame.f_code is block.__code__:
            lines.append(set(frame.f_locals))
        return debugger

    before = sys.gettrace()
    sys.settrace(debugger)
    try:
        graph = run(block, [1.0, 2.0], 0.5)
        assert sys.gettrace() is debugger
    finally:
        sys.settrace(before)
    assert all(names >= {"x", "w"} for names in lines) and len(lines) >= 3
    with cProfile.Profile() as profiler:
        hook = sys.getprofile()
        profiled = run(block, [1.0, 2.0], 0.5)
        assert sys.getprofile() is hook
    assert any(entry.code is norm.__code__ for entry in profiler.getstats())
    assert tree(profiled.top) == tree(graph.top) == {"block": ["norm", "norm"]}


def test_a_variable_that_is_changed_in_pdb_stays_changed():
    def f(x):
        k = 2
        x = x * k
        commands = io.StringIO("k = 5\np x * 3\ncontinue\n")
        pdb.Pdb(stdin=commands, stdout=io.StringIO(), nosigint=True, readrc=False).set_trace()
        x = x * k
        return x

    before = sys.gettrace()
    try:
        graph = run(f, 1.0)
    finally:
        sys.settrace(before)
    assert graph.root.data == 10 and texts(graph) == ["x * k", "x * k"]


@pytest.mark.parametrize("computes", [False, True])
def test_an_interrupt_leaves_the_interpreter_as_it_was(computes):
    with pytest.raises(KeyboardInterrupt), trace():
        if computes:
            norm([Value(1.0)])
        raise KeyboardInterrupt
    assert sys.getprofile() is None and groups.tracer.get() is None
    assert (Value(1.0) * 2).source is None


def test_a_trace_keeps_nothing_alive():
    class Data(list):
        pass

    def f(w):
        data = Data([w * 2])
        references.append(weakref.ref(data))
        return data[0] + 1

    def survivors():
        with trace():
            extra = Data([Value(1.0)])
            for _ in range(2):
                y = f(extra[0]) * 2
                extra = Data(extra)
        references.append(weakref.ref(extra))
        del extra
        return y, [reference() for reference in references]

    references = []
    gc.disable()
    try:
        y, alive = survivors()
    finally:
        gc.enable()
    assert alive == [None] * 3 and read(y).names.find("data[0]")


def test_a_long_trace_lets_go_of_old_graphs():
    def count():
        return sum(
            isinstance(thing, Value)
            for thing in gc.get_objects()
            if type(thing).__module__ == "engine.value"
        )

    before, w = count(), Value(0.5)
    with trace():
        for _ in range(3000):
            loss = block([w, w], w)
        assert count() - before < 5000 and loss.source  # of the 50,000 that were made


def test_nested_traces_threads_tasks_and_exit_stacks():
    x, made = Value(2.0), []

    async def later():
        made.append(x * 4)

    async def main():
        with trace():
            task = asyncio.ensure_future(later())
        await task

    with ExitStack() as stack:
        stack.enter_context(trace())
        with trace():
            y = block([x, x], x)
        y = y + 1
        thread = threading.Thread(target=lambda: made.append(x * 3))
        thread.start()
        thread.join()
    asyncio.run(main())
    assert [value.source for value in made] == [None, None]
    graph = read(y)
    assert tree(graph.top.parts[0]) == {"block": ["norm", "norm"]}
    assert graph.source(graph.root).text == "y + 1"


def test_traced_values_can_be_pickled_and_copied():
    with trace():
        y = block([Value(1.0), Value(2.0)], Value(0.5))
    for twin in (pickle.loads(pickle.dumps(y)), copy.deepcopy(y)):
        assert twin.data == y.data and len(read(twin).names.calls) == 1


def test_a_function_that_has_moved_in_its_file_is_not_shown_with_other_lines(tmp_path):
    path = tmp_path / "edited.py"
    path.write_text("def f(x):\n    return x * 2\n")
    f = runpy.run_path(str(path))["f"]
    graph = run(f, 1.0)
    assert graph.source(graph.root).text == "x * 2"
    path.write_text("import math\nscale = math.sqrt(2) + 1\n" + path.read_text())
    graph = run(f, 1.0)
    assert graph.source(graph.root).text == ""
