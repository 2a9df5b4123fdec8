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
    def users(self) -> list[list[Node]]:
        """For each node, those that have it as an operand, oldest first and each once."""
        users: list[list[Node]] = [[] for _ in self._nodes]
        for node in self._nodes:
            for operand in node.operands:
                if type(operand) is Node:
                    known = users[operand.index]
                    if not known or known[-1] is not node:
                        known.append(node)
        return users

    @cached_property
    def names(self) -> Names:
        """What the nodes and calls are called."""
        nodes, users, places = self._nodes, self.users, self._places
        callers, traced = CallersVariables(nodes, self._variables), None
        if any(places):
            serials = [_serial(node.original) for node in nodes]
            traced = TracedVariables(nodes, places, serials, callers.scope.names)
        names = Names(nodes, users, callers, traced)

        last_use = [found[-1].index if found else len(nodes) for found in users]
        top = calls.find_calls(nodes, last_use, places, self._sources)
        for call in calls.list_calls(top):
            calls.divide_by_variables(call, names, users)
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


def _serial(value: Any) -> int:
    """The number that stands for a Value in a trace's records, or -1 if none does."""
    if isinstance(value, Value):
        return value.serial
    return sighting.serial if (sighting := sighting_of(value)) else -1
