"""What the user's program says about a graph's nodes: their names, their calls and their source."""

from functools import cached_property
from typing import Any

from engine.graph import calls
from engine.graph.foreign.watch import sighting_of
from engine.graph.model import Call, Node, Source
from engine.graph.naming import CallersVariables, Names, TracedVariables
from engine.graph.tracing import Place, Sources
from engine.value import Value


class Program:
    """Each part is worked out when it is first asked for."""

    def __init__(self, nodes: list[Node], variables: dict[str, Any]) -> None:
        self._nodes, self._variables = nodes, variables
        self._sources = Sources()

    def source(self, node: Node) -> Source | None:
        """The expression that made a node, if that was under a trace."""
        place = self._places[node.index]
        return self._sources.at(place) if place else None

    @cached_property
    def names(self) -> Names:
        """What the nodes and calls are called."""
        nodes, places = self._nodes, self._places
        first_use, last_use = _uses(nodes)
        callers, traced = CallersVariables(nodes, self._variables), None
        if any(places):
            serials = [_serial(node.original) for node in nodes]
            traced = TracedVariables(nodes, places, serials, callers.scope.names)
        names = Names(nodes, first_use, callers, traced)

        top = calls.find_calls(nodes, last_use, places, self._sources)
        names.calls = calls.list_calls(top)
        if names.has_listed_results():
            for call in names.calls:
                calls.divide_by_variables(call, names, first_use)
            names.calls = calls.list_calls(top)
        return names

    @cached_property
    def innermost(self) -> list[Call]:
        """For each node, the innermost call that holds it."""
        found = [self.names.calls[0]] * len(self._nodes)
        for call in self.names.calls[1:]:
            for part in call.parts:
                if type(part) is Node:
                    found[part.index] = call
        return found

    @cached_property
    def _places(self) -> list[Place | None]:
        if isinstance(self._nodes[-1].original, Value):
            return [node.original.source for node in self._nodes]
        sightings = [sighting_of(node.original) for node in self._nodes]
        return [sighting.place if sighting else None for sighting in sightings]


def _uses(nodes: list[Node]) -> tuple[list[int], list[int]]:
    """For each node, the index of its oldest user and its newest. The root's lie past the end."""
    end = len(nodes)
    first_use, last_use = [end] * end, [end] * end
    for node in nodes:
        for operand in node.operands:
            if type(operand) is Node:
                last_use[operand.index] = node.index
                if first_use[operand.index] == end:
                    first_use[operand.index] = node.index
    return first_use, last_use


def _serial(value: Any) -> int:
    """The number that stands for a Value in a trace's records, or -1 if none does."""
    if isinstance(value, Value):
        return value.serial
    return sighting.serial if (sighting := sighting_of(value)) else -1
