"""The names that the user's program has for nodes: the caller's variables, and traced ones."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from engine.graph.model import Node
from engine.graph.naming.paths import Holders, Path, Scope, numbered
from engine.graph.outlines import Outline, Outliner
from engine.graph.tracing import Activation, Place


class CallersVariables:
    """The variables of whoever asked for the graph, as they are now."""

    def __init__(self, nodes: list[Node], namespace: dict[str, Any]) -> None:
        by_id = {id(node.original): node for node in nodes}
        outliner = Outliner(tuple({type(node.original) for node in nodes}), id)
        variables = outliner.variables(namespace.items())
        holders = self.holders = Holders(variables, by_id.get)
        self._module_paths: dict[int, list[str]] = {}
        self.scope = Scope(variables, holders, nodes[-1])
        self._modules = {
            id(m): x for x in holders.outlines if x.module and (m := x.module()) is not None
        }

    def holds(self, node: Node) -> bool:
        """Whether there is any way to a node."""
        key = id(node.original)
        return key in self.holders.places or key in self.scope.direct

    def paths(self, node: Node) -> list[Path]:
        """Every way to a node, the best first."""
        return self.scope.paths(id(node.original))

    def module_paths(self, module: Any) -> list[str]:
        """Every way to a module, the best first."""
        if (outline := self._modules.get(id(module))) is None:
            return []
        if id(module) not in self._module_paths:
            self._module_paths[id(module)] = [path.text for path in self.scope.paths(outline)]
        return self._module_paths[id(module)]

    def name_in_module(self, node: Node, module: Any) -> str | None:
        """What a module calls a node that it holds, such as `w[0]`."""
        outline = self._modules.get(id(module))
        for holder, position in self.holders.places.get(id(node.original), ()):
            for ancestor, _, text in self.holders.ancestors(holder):
                if ancestor is outline:
                    name = (text + holder.suffix(position)).removeprefix(".")
                    # The caller may have a `w` too, and one picture can show both.
                    is_taken = re.split(r"\W", name)[0] in self.scope.name_set
                    return f"self.{name}" if is_taken else name
        return None

    def is_in_module(self, node: Node) -> bool:
        """Whether one of the caller's modules holds the node."""
        return self.holders.is_in_module(id(node.original))


class TracedVariables:
    """The local variables of the calls in which the nodes were made."""

    def __init__(
        self, nodes: list[Node], places: list[Place | None], serials: list[int], taken: list[str]
    ) -> None:
        self._root, self._places, self._serials = nodes[-1], places, serials
        self._numbers: dict[Activation, int] = {}  # which call of its function each one is
        self._call_counts: Counter[str] = Counter()
        for place in places:
            entered, activation = [], place[0] if place else None
            while activation is not None and activation not in self._numbers:
                entered.append(activation)
                activation = activation.parent
            for activation in reversed(entered):
                self._call_counts[activation.title] += 1
                self._numbers[activation] = self._call_counts[activation.title]

        variables = [variable for x in self._numbers for variable in x.variables]
        self.holders = Holders(variables, dict(zip(serials, nodes)).get)
        self._held = {item for _, item in variables if not isinstance(item, Outline)}
        self._scopes = {x: Scope(x.variables, self.holders, self._root) for x in self._numbers}
        self._everywhere = Counter([*taken, *(n for s in self._scopes.values() for n in s.names)])
        outermost = [scope for x, scope in self._scopes.items() if x.parent is None]
        self._outermost = Counter([*taken, *(n for scope in outermost for n in scope.names)])

    def paths(self, node: Node, activation: Activation) -> list[Path]:
        """Every way to a node from the variables of one call, the best first."""
        return self._scopes[activation].paths(self._serials[node.index])

    def best_name(self, node: Node, user: Node | None) -> str | None:
        """The node's name in the outermost call that has one, in a form that no other node has.

        What a function calls its result means nothing to its caller. So for a computed node, only
        the calls that also hold its `user` count.
        """
        if not self._is_held(node):
            return None
        around, around_user = self._around(node), self._around(user) if user else []
        if not node.operands:
            around += around_user
        elif user:
            around[1:] = [x for x, other in zip(around[1:], around_user[1:]) if x is other]
        names = (self._unique(x, path) for x in around for path in self.paths(node, x))
        return next(names, None)

    def all_names(self, node: Node, user: Node | None) -> Iterator[str]:
        """The node's names in the calls around it and around its `user`."""
        if self._is_held(node):
            for activation in dict.fromkeys(
                self._around(node) + (self._around(user) if user else [])
            ):
                for path in self.paths(node, activation):
                    yield from (self._unique(activation, path), path.text)

    def is_in_module(self, node: Node) -> bool:
        """Whether a module that one of the calls had holds the node."""
        return self.holders.is_in_module(self._serials[node.index])

    def nearest_name(self, node: Node, activation: Activation | None) -> str | None:
        """The node's name in this call, or else in the nearest call around it that has one."""
        inner: list[Scope] = []
        while activation is not None and self._is_held(node):
            scope = self._scopes[activation]
            for path in scope.paths(self._serials[node.index]):
                is_hidden = any(scope.names[path.variable] in x.name_set for x in inner)
                return f"{self._title(activation)}.{path.text}" if is_hidden else path.text
            inner.append(scope)
            activation = activation.parent
        return None

    def outermost_name(self, node: Node) -> str | None:
        """The node's name in the code that holds the `with trace():`."""
        paths = [path for x in self._around(node)[:1] for path in self.paths(node, x)]
        return paths[0].text if paths else None

    def _unique(self, activation: Activation, path: Path) -> str:
        rivals = self._everywhere if activation.parent else self._outermost
        is_shared = rivals[self._scopes[activation].names[path.variable]] > 1
        return f"{self._title(activation)}.{path.text}" if is_shared else path.text

    def _is_held(self, node: Node) -> bool:
        serial = self._serials[node.index]
        return serial in self._held or serial in self.holders.places

    def _around(self, node: Node) -> list[Activation]:
        place, found = self._places[node.index], []
        activation = place[0] if place else None
        while activation is not None:
            found.append(activation)
            activation = activation.parent
        return found[::-1]

    def _title(self, activation: Activation) -> str:
        title = activation.title
        is_only_call = self._call_counts[activation.title] == 1
        return title if is_only_call else numbered(title, self._numbers[activation])
