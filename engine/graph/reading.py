"""A Graph, and the two ways to get one: `read` a result, or `run` a function under a trace."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from math import isfinite
from numbers import Real
from typing import Any

from engine import backprop
from engine.graph.auditing import Audit, Evidence
from engine.graph.foreign import Unreadable, is_value, layout_of, own_gradients, read_nodes
from engine.graph.model import Call, Node, Source
from engine.graph.naming import Names
from engine.graph.outlines import callers_variables, counts_as_name, may_hold_nodes
from engine.graph.point import argument_names, gather
from engine.graph.program import Program
from engine.graph.tracing import trace
from engine.support.numbers import is_array
from engine.value import Value

__tracebackhide__ = True


class Graph:
    """All that went into one result. Whatever takes work is found when it is first asked for.

    `nodes` has the leaves and constants first, and then the computed nodes, oldest first.
    """

    def __init__(
        self,
        nodes: list[Node],
        variables: Mapping[str, Any],
        parameters: Iterable[Any] | None = None,
        has_run: bool = False,
    ) -> None:
        self.nodes, self.root = nodes, nodes[-1]
        self.leaves = [node for node in nodes if not node.operands]
        self.native = isinstance(self.root.original, Value)
        self._parameters = None if parameters is None else list(parameters)
        self._has_run = has_run
        # Nothing else of the caller's is kept, and least of all the graph that was read before.
        kinds: tuple[type, ...] = (Value, *{type(node.original) for node in nodes})
        self._variables = {
            name: x
            for name, x in variables.items()
            if counts_as_name(name) and may_hold_nodes(x, kinds)
        }
        self._program = Program(nodes, self._variables)

    def node_of(self, value: Any) -> Node | None:
        """The node that stands for a Value, if it is part of this graph."""
        return self._by_id.get(id(value))

    def users(self, node: Node) -> list[Node]:
        """The nodes that have this one as an operand, oldest first and each once."""
        return [user for user in self.nodes if node in user.operands]

    def source(self, node: Node) -> Source | None:
        """The expression that made a node, if that was under a trace."""
        return self._program.source(node)

    @property
    def names(self) -> Names:
        """What the nodes and calls are called."""
        return self._program.names

    @property
    def calls(self) -> list[Call]:
        """Every call in the order of entry, so the top is first."""
        return self.names.calls

    @property
    def top(self) -> Call:
        """The call that holds all the computed nodes."""
        return self.calls[0]

    def call_of(self, node: Node) -> Call:
        """The innermost call that holds a node. For a leaf, it is the top."""
        return self._program.innermost[node.index]

    @cached_property
    def gradients(self) -> dict[Node, float]:
        """The true gradient of each node that one reaches."""
        return backprop.sweep(self.nodes)

    @cached_property
    def audit(self) -> Audit:
        """The gradients that the nodes hold, set beside the true ones."""
        evidence = Evidence(self.nodes, self._variables.values(), self._has_run)
        return Audit(self.nodes, self.gradients, evidence, partial(getattr, self._program, "names"))

    @cached_property
    def parameters(self) -> list[Node]:
        """The leaves that are known to be trained: given as such, held by a module, or updated."""
        if self._parameters is not None:
            return [node for value in self._parameters if (node := self.node_of(value))]
        now = layout_of(self.root.original).data
        leaves = [leaf for leaf in self.leaves if leaf.is_leaf]
        return [x for x in leaves if now(x.original) != x.data or self.names.is_parameter(x)]

    @cached_property
    def _by_id(self) -> dict[int, Node]:
        return {id(node.original): node for node in self.nodes}


def read(
    result: Any, variables: Mapping[str, Any] | None = None, parameters: Iterable[Any] | None = None
) -> Graph:
    """The graph behind a Value of any engine. The Values are left as they are.

    Nodes are named after `variables`, which by default are those of whoever called into the
    engine. `parameters` are the leaves that are being trained, if the caller knows.
    """
    return Graph(
        _nodes(result), callers_variables() if variables is None else variables, parameters
    )


def run(f: Callable[..., Any], *point: Any) -> Graph:
    """Run `f` at this point under a trace, and read its result.

    The nodes hold what the engine's own backward pass gives from cleared gradients. The `.grad` of
    every Value stays as it was.
    """
    if isinstance(f, type) and not point:
        raise Unreadable(f"expected a Value, got the class {f.__name__}: compute something with it")
    arguments, _, _ = gather(f, point)
    with trace():
        result = f(*arguments)
    if isinstance(result, Real):
        raise TypeError(
            f"f returned the plain number {result!r}, which has no graph: compute with the Values "
            "themselves, and not with their .data"
        )
    nodes = _nodes(result)
    gradients = _backward(nodes)
    for node, gradient in zip(nodes, gradients or ()):
        node.held = gradient
    own = dict(zip(argument_names(f, len(arguments)), arguments))
    return Graph(nodes, {**own, **callers_variables(), **own}, has_run=gradients is not None)


def _backward(nodes: list[Node]) -> list[float] | None:
    """What a backward pass would leave in each node, or None if there can be none."""
    if not isinstance(nodes[-1].original, Value):
        return own_gradients([node.original for node in nodes])
    gradients = backprop.sweep(nodes)
    found = [0.0 if node.is_constant else gradients.get(node, 0.0) for node in nodes]
    at_leaves = (gradient for node, gradient in zip(nodes, found) if node.is_leaf)
    return found if isfinite(nodes[-1].data) and all(map(isfinite, at_leaves)) else None


def _nodes(result: Any) -> list[Node]:
    if isinstance(result, Value):
        return _own_nodes(result)
    if is_value(result) or _may_be_meant_as_value(result):
        return read_nodes(result)
    if isinstance(result, (list, tuple)) or is_array(result):
        raise Unreadable(
            f"expected one Value, got a whole {type(result).__name__}: pick one item, or sum them"
        )
    if isinstance(result, Real) and getattr(result, "__dict__", None):
        raise Unreadable(
            f"{type(result).__name__} is a subclass of a number, so its Values cannot be told from "
            "literals. Make it a plain class that keeps its number in .data"
        )
    hint = ". Pass the Value itself, and not its .data" * isinstance(result, Real)
    raise Unreadable(f"expected a Value, got {result!r:.60}{hint}")


def _may_be_meant_as_value(thing: Any) -> bool:
    """Whether this is an object of the user's with arithmetic, so that we can say what it lacks."""
    operators = [getattr(type(thing), name, None) for name in ("__add__", "__mul__")]
    return any(hasattr(x, "__code__") for x in operators) and not isinstance(thing, Real)


def _own_nodes(result: Value) -> list[Node]:
    values = backprop.nodes(result)
    values = [x for x in values if not x.operands] + [x for x in values if x.operands]
    nodes: dict[Any, Node] = {}
    for index, value in enumerate(values):
        node = Node(index, value, value.data, float(value.grad or 0.0))
        if value.label is not None:
            node.label = str(value.label)
        if operands := value.operands:
            node.op, node.inputs = value.op, value.inputs
            node.operands = tuple([x if type(x) is float else nodes[x] for x in operands])
        else:
            node.data, node.is_constant = float(value.data), value.is_constant
        nodes[value] = node
    # A step of training changes a leaf's `.data`, but its users remember the number that they saw.
    for node in reversed(nodes.values()):
        for operand, number in zip(node.operands, node.inputs):
            if type(operand) is Node:
                operand.data = number
    return list(nodes.values())
