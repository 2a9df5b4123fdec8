"""What is worth pointing out in a graph: closed gates, flat curves, infinities, stale gradients.

The stepper's notes and `nn.diagnose` both come from here. A gate or a
curve that flattens is known by its rule, so a user's own op is recognised too.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import wraps
from itertools import islice
from math import isfinite
from typing import Any, Literal, NamedTuple, TypeGuard, TypeVar
from weakref import WeakKeyDictionary

from engine.graph.auditing.numbers import close, number
from engine.graph.foreign import ForeignOp, op_named
from engine.graph.model import Node
from engine.graph.naming import printable
from engine.graph.reading import Graph
from engine.op import UNDEFINED, Op
from engine.support.notation import ATOM

SATURATED = 0.05  # a unit is saturated below this share of its steepest slope
NEAR = [step / 4 for step in range(-24, 25)]  # where an activation's steepest slope is looked for
FAR = (-40.0, -25.0, -15.0, 15.0, 25.0, 40.0)  # where one that squashes has gone flat
# Operands that are likely to close a gate that takes one, two or three of them.
GATE_TRIALS = ((-1.0,), (1.0,), (-10.0,), (10.0,), (-1.0, 1.0), (1.0, -1.0), (0.0, -1.0, 1.0))


Answer = TypeVar("Answer")
Namer = Callable[[Node, Node], str]


class Symptom(NamedTuple):
    """One thing to point out, at one node."""

    kind: Literal["closed", "saturated", "not finite", "not zeroed", "wrong", "unknown op"]
    node: Node
    heading: str
    text: str
    operand: Node | None = None  # the operand that it is about, if it is about one


def _once_for_each_op(question: Callable[[Op | None], Answer]) -> Callable[[Op | None], Answer]:
    """Remember the answers, but let go of an op that nobody else needs."""
    answers: WeakKeyDictionary[Op, Answer] = WeakKeyDictionary()

    @wraps(question)
    def ask(op: Op | None) -> Answer:
        if op is None:
            return question(op)
        if op not in answers:
            answers[op] = question(op)
        return answers[op]

    return ask


@_once_for_each_op
def is_gate(op: Op | None) -> bool:
    """Whether the op sometimes passes no gradient at all to an operand, as relu and maximum do."""
    return any(None in _slopes(op, inputs) for inputs in GATE_TRIALS)


def is_squashing(op: Op | None) -> bool:
    """Whether the op is a curve that goes flat on both sides, as tanh and sigmoid do."""
    return _steepest(op) is not None


def is_closed(node: Any) -> bool:
    """Whether a Node or a Value is a gate that passes nothing back."""
    pairs = node.edges() if is_gate(node.op) else ()
    slopes = [slope for operand, slope in pairs if type(operand) is not float]
    return bool(slopes) and all(slope is None for slope in slopes)


def is_saturated(node: Any) -> bool:
    """Whether a Node or a Value is on the flat part of a squashing curve."""
    steepest = _steepest(node.op) if len(node.operands) == 1 else None
    if steepest is None:
        return False
    return bool(abs(node.partials()[0] or 0.0) < SATURATED * steepest)


def symptoms(graph: Graph, name: Namer | None = None) -> Iterator[Symptom]:
    """The symptoms of the forward pass, of the backward pass in its order, and of `.grad`.

    `name(node, at)` says what to call a node in a symptom of the node `at`.
    """
    for node in () if isfinite(graph.root.data) else graph.nodes:
        yield from _Examination(graph, node, name).forward()
    for node in reversed(graph.nodes):
        if node.op is not None:
            yield from _Examination(graph, node, name).backward()
    for node in graph.audit.wrong:
        yield Symptom("wrong", node, "Wrong", graph.audit.explain(node))
    if symptom := not_zeroed(graph):
        yield symptom


def not_zeroed(graph: Graph) -> Symptom | None:
    """A forgotten zero_grad. Inputs are never zeroed and need not be, so they get no blame."""
    audit = graph.audit
    leftovers = [node for node in reversed(audit.having("leftover")) if node.is_leaf]
    if leftovers and graph.parameters:
        trained = set(graph.parameters)
        leftovers = [leaf for leaf in leftovers if leaf in trained]
    elif leftovers:
        # Nothing says which leaves are trained. But if one that is older than this pass is right,
        # then something is being zeroed, and the rest may well be inputs.
        right = [x for x in graph.leaves if x.held and audit.status(x) == "right"]
        if any(graph.names.is_given(x) and x not in audit.evidence.new_leaves for x in right):
            return None
    if not leftovers:
        return None
    leaf, others = leftovers[0], len(leftovers) - 1
    likewise = f" (likewise {others:,} other {'leaf' if others == 1 else 'leaves'})" * (others > 0)
    text = (
        f"{graph.names.phrase(leaf).within(ATOM)}.grad holds {number(leaf.held)}, but this pass "
        f"gives {number(audit.true(leaf))}{likewise}. "
        "Each backward() adds to the leaves: zero their gradients first."
    )
    return Symptom("not zeroed", leaf, "Not zeroed", text)


class _Examination:
    """Looks for the symptoms of one node."""

    def __init__(self, graph: Graph, node: Node, name: Namer | None) -> None:
        self.graph, self.node, self._namer = graph, node, name

    def forward(self) -> Iterator[Symptom]:
        """Whether this is where the forward pass stopped being finite."""
        node = self.node
        computed = [x for x in node.operands if isinstance(x, Node) and x.operands]
        if node.operands and not isfinite(node.data) and all(isfinite(x.data) for x in computed):
            raises = "backward() raises an ArithmeticError"
            outcome = raises if self.graph.native else "it has no gradient"
            text = f"{self._name(node)} is {node.data}. The result is not finite, so {outcome}."
            yield Symptom("not finite", node, "Not finite", text)

    def backward(self) -> Iterator[Symptom]:
        """What happens as the node passes its gradient on."""
        node, upstream = self.node, self.graph.gradients.get(self.node)
        if node.op is None or upstream is None:
            return
        if node.doubt:
            yield self._in_doubt(node.op)
            return
        yield from self._not_as_named(node.op)
        if None in node.partials() and is_gate(node.op):
            yield from islice(self._closed(node.op), 1)
        if is_saturated(node):
            yield self._saturated(node.op)
        for operand, slope in node.edges() if isfinite(upstream) else ():
            if slope is not None and not isfinite(slope * upstream) and _takes_gradient(operand):
                yield self._not_finite(node.op, operand, slope)

    def _closed(self, op: Op) -> Iterator[Symptom]:
        node = self.node
        edges = list(zip(node.operands, node.partials(), op.roles(len(node.operands))))
        chosen = {operand for operand, slope, _ in edges if slope is not None}
        for operand, _, role in edges:
            if not _takes_gradient(operand) or operand in chosen or role == "condition":
                continue
            if len(edges) == 1:
                heading = f"Closed {printable(op.name).replace('relu', 'ReLU')}"
                text = (
                    f"The input of {self._name(node)} is {number(node.inputs[0])}, where the gate "
                    "is closed. So no gradient passes through it."
                )
            else:
                heading, loser = "Closed gate", self._name(operand)
                text = f"{self._name(node)} did not select {loser}, and passes it nothing."
            yield Symptom("closed", node, heading, text, operand)

    def _saturated(self, op: Op) -> Symptom:
        node, slope = self.node, self.node.partials()[0] or 0.0
        text = (
            f"At {number(node.inputs[0])} the curve of {self._name(node)} is nearly flat, with a "
            f"slope of {number(slope)}. Little gradient passes, so learning is slow."
        )
        return Symptom("saturated", node, f"Saturated {printable(op.name)}", text)

    def _not_finite(self, op: Op, operand: Node, slope: float) -> Symptom:
        cause = "The gradient overflows" if isfinite(slope) else "There is no finite slope"
        text = (
            f"{cause} at {self._name(self.node)} = {printable(op.show(self.node.inputs))}, so the "
            f"gradient of {self._name(operand)} stops being finite here."
        )
        if self.graph.native:
            text += " If that reaches a leaf, backward() raises an ArithmeticError"
            text += " and changes no .grad."
        return Symptom("not finite", self.node, "Not finite", text, operand)

    def _not_as_named(self, op: Op) -> Iterator[Symptom]:
        """Another engine's op that has the name of one of ours, and computes something else."""
        ours = op_named(op.name) if isinstance(op, ForeignOp) else None
        usual = _value(ours, self.node.inputs) if ours else None
        if ours and usual is not None and not close(usual, self.node.data):
            text = (
                f"{self._name(self.node)} is {number(self.node.data)}, but "
                f"{ours.show(self.node.inputs)} is {number(usual)}. "
                "The slope shown is that of what your method computes."
            )
            yield Symptom("unknown op", self.node, "Unexpected value", text)

    def _in_doubt(self, op: Op) -> Symptom:
        node = self.node
        if node.doubt == "changed":
            text = (
                f"{self._name(node)} is {number(node.data)}, which is not "
                f"{printable(op.show(node.inputs))}. If a number has been updated since the "
                "forward pass, compute the result again to have its gradients checked."
            )
            return Symptom("unknown op", node, "Changed since", text)
        has_slopes = all(isfinite(slope or 0.0) for slope in node.partials())
        slopes = "your engine's own, and are not checked" if has_slopes else "not known"
        text = (
            f"Neither a name nor the numbers tell which op made {self._name(node)}, so its slopes "
            f"are {slopes}. If a number has been updated since, compute the result again. If not, "
            "compute it under trace(), or name the op after its method, as in `_op = 'gelu'`."
        )
        return Symptom("unknown op", node, "Unknown op", text)

    def _name(self, node: Node) -> str:
        return self._namer(node, self.node) if self._namer else self.graph.names[node]


def _takes_gradient(operand: Node | float) -> TypeGuard[Node]:
    return isinstance(operand, Node) and not operand.is_constant


@_once_for_each_op
def _steepest(op: Op | None) -> float | None:
    """The steepest slope of a curve that goes flat on both sides, or None for any other op."""
    far = [_slopes(op, (x,)) for x in FAR]
    if not all(slopes and slopes[0] is not None for slopes in far):
        return None
    sizes = [abs(slopes[0] or 0.0) for slopes in far]
    if not sizes[0] <= sizes[1] <= sizes[2] or not sizes[3] >= sizes[4] >= sizes[5]:
        return None  # it is not flattening, but only happens to be gentle there, as tan is
    steepest = max(abs(slope or 0.0) for x in NEAR for slope in _slopes(op, (x,)) or [0.0])
    return steepest if max(sizes) < SATURATED * steepest else None


def _value(op: Op, inputs: tuple[float, ...]) -> float | None:
    try:
        return op.evaluate(inputs)
    except (TypeError, *UNDEFINED):
        return None


def _slopes(op: Op | None, inputs: tuple[float, ...]) -> Sequence[float | None]:
    """The op's slopes at these numbers, or none if it does not take them."""
    try:
        return op.partials(op.value(*inputs), *inputs) if op else ()
    except Exception:  # a user's op may refuse them in any way
        return ()
