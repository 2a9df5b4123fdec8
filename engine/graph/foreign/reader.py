"""Turns another engine's graph into nodes."""

from numbers import Real
from typing import Any

from engine.graph.foreign.clues import Clues, label_of
from engine.graph.foreign.identify import Identifier, Reading, numbers_of
from engine.graph.foreign.layout import Layout, Unreadable, layout_of, leaf_maker, listed_attributes
from engine.graph.foreign.vocabulary import op_named
from engine.graph.foreign.watch import sighting_of
from engine.graph.model import Node


def read_nodes(result: Any) -> list[Node]:
    """The leaves behind a result, and then the computed nodes, each after its operands."""
    layout = layout_of(result)
    layout.data(result)  # a tensor is refused for what it is, before its operands are missed
    clues = _gather_clues(result, layout)
    leaves = [clue.value for clue in clues.values() if not clue.values]
    _refuse_lost_operands(clues[id(result)])
    identifier = Identifier(leaves[0] if leaves else result)
    readings = {key: identifier.identify(clue) for key, clue in clues.items() if clue.values}

    values = _operands_first(result, readings)
    sightings = {id(x): sighting_of(x) for x in values if id(x) in readings}
    if all(sighting and sighting.place for sighting in sightings.values()):
        serials = {key: sighting.serial for key, sighting in sightings.items() if sighting}
        values.sort(key=lambda x: serials.get(id(x), 0))  # a trace has seen the true order
    values.sort(key=lambda x: id(x) in readings)

    nodes: dict[int, Node] = {}
    for index, value in enumerate(values):
        node = Node(index, value, layout.data(value), layout.held(value), label_of(value))
        nodes[id(value)] = node
        if reading := readings.get(id(value)):
            node.op, operands, node.slopes, node.doubt = reading
            node.operands = tuple(
                float(x) if isinstance(x, Real) else nodes[id(x)] for x in operands
            )
            node.inputs = numbers_of(clues[id(value)], operands)
            if node.label and _is_name_of_op(node.label, value, reading):
                node.label = None
            method = clues[id(value)].method
            node.method = method.function.__code__ if method and method.function else None
    return list(nodes.values())


def _is_name_of_op(label: str, value: Any, reading: Reading) -> bool:
    """Some engines keep a leaf's label and a result's op in one attribute, `name`."""
    names_op = label == reading.op.name or op_named(label) is reading.op
    return names_op and not hasattr(value, "label")


def _gather_clues(result: Any, layout: Layout) -> dict[int, Clues]:
    found: dict[int, Clues] = {}  # by id, as their class may have an __eq__ of its own
    waiting = [result]
    while waiting:
        value = waiting.pop()
        if id(value) not in found:
            found[id(value)] = clues = Clues(value, layout)
            waiting += clues.values
    return found


def _refuse_lost_operands(root: Clues) -> None:
    """A result whose operands cannot be found would pass for a leaf, and be drawn as one box."""
    if root.values:
        return
    try:  # it may really be a leaf, if the engine's other results do have operands
        leaf = leaf_maker(root.value)(1.0)
        is_leaf = bool(root.layout.operands(leaf + leaf))
    except Exception:
        is_leaf = root.layout.links is not None
    if not is_leaf or any(map(op_named, root.own_names)):
        raise Unreadable(
            f"cannot find the operands of this {type(root.value).__name__}, which has "
            f"{listed_attributes(root.value)}. Let each result keep the Values that it was "
            "computed from, as in `out._prev = (self, other)`"
        )


def _operands_first(result: Any, readings: dict[int, Reading]) -> list[Any]:
    """The order in which Python would compute the Values: depth first, from left to right."""
    order: dict[int, Any] = {}
    entered: set[int] = set()
    stack = [(result, False)]
    while stack:
        value, is_ready = stack.pop()
        if is_ready:
            order[id(value)] = value
        elif id(value) not in entered:
            entered.add(id(value))
            operands = readings[id(value)].operands if id(value) in readings else []
            stack.append((value, True))
            stack += [(x, False) for x in reversed(operands) if not isinstance(x, Real)]
        elif id(value) not in order:
            raise Unreadable(
                f"this {type(value).__name__} is among its own operands' operands, so the graph "
                "has a cycle. Let each op make a new Value that keeps only what it was computed "
                "from, as in `out._prev = (self, other)`"
            )
    return list(order.values())
