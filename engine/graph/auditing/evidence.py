"""What is known of a graph's past, apart from its gradients. It tells a slip from a leftover."""

from collections.abc import Iterable
from contextlib import redirect_stdout
from functools import cached_property
from typing import Any

from engine import backprop
from engine.graph.auditing.numbers import close, is_on_kink
from engine.graph.foreign import layout_of, leaf_maker, own_gradients
from engine.graph.model import Node
from engine.value import Value


class Evidence:
    """Each piece is only looked for when the gradients raise a question."""

    def __init__(self, nodes: list[Node], variables: Iterable[Any], has_run: bool) -> None:
        self._nodes, self._variables = nodes, variables
        self.has_run = has_run  # the nodes are known to hold one pass from cleared gradients
        self.native = isinstance(nodes[-1].original, Value)

    @cached_property
    def own_sweep(self) -> list[float] | None:
        """What another engine's sweep leaves in each node from cleared gradients, if it runs."""
        if self.native:
            return None
        if self.has_run:
            return [node.held for node in self._nodes]
        values = [node.original for node in self._nodes]
        try:
            with redirect_stdout(None):  # the user has seen whatever it prints
                if not any(node.held for node in self._nodes):
                    # It may never have run, and could take long. A tiny graph is enough to learn
                    # whether it would leave anything at all.
                    return [0.0] * len(values) if _leaves_nothing(values[0]) else None
                swept = own_gradients(values)
                if swept and not any(swept) and self._nodes[-1].held == 1:
                    seeded = own_gradients(values, seed=1.0)  # the user sets that by hand
                    return seeded if seeded and any(seeded[:-1]) else None  # or it is still a stub
                return swept
        except Exception:  # it may be unfinished, and the gradients filled in by hand
            return None

    @cached_property
    def first_gradient(self) -> float:
        """What a new Value of this engine holds. Anything but 0 is a slip, and no leftover."""
        example = self._nodes[0].original
        try:
            return layout_of(example).held(leaf_maker(example)(1.0))
        except Exception:  # its constructor may want more than a number
            return 0.0

    @cached_property
    def was_updated(self) -> bool:
        """Whether a leaf of another engine's graph has evidently changed since the forward pass."""
        return any(node.doubt == "changed" for node in self._nodes)

    def doubts(self, node: Node) -> bool:
        """Whether the true slopes of another engine's node are uncertain."""
        if self.native:
            return False
        # A weight can change and leave a product as it was, if the other factor is 0.
        has_leaf = any(isinstance(x, Node) and x.is_leaf for x in node.operands)
        return bool(node.doubt) or (self.was_updated and has_leaf) or is_on_kink(node)

    def sweep_leaves(self, node: Node) -> bool:
        """Whether another engine's sweep really leaves in a node what it holds."""
        return self.own_sweep is not None and close(self.own_sweep[node.index], node.held)

    @cached_property
    def keeps_only_leaves(self) -> bool:
        """Whether this is an engine that, like PyTorch, stores no gradient in a computed node."""
        computed = [node for node in self._nodes if node.operands]
        if not computed or any(node.held for node in computed):
            return False
        return self.sweep_leaves(computed[-1]) and any(self.own_sweep or ())

    @cached_property
    def behind_other_results(self) -> set[Node]:
        """The nodes that went into another of the caller's results, whose backward() has run."""
        if not self.native:
            return set()
        own = {node.original for node in self._nodes}
        results = [x for x in self._variables if isinstance(x, Value) and x.operands]
        reached = set(backprop.nodes(*[x for x in results if x.grad == 1 and x not in own]))
        return {node for node in self._nodes if node.original in reached}

    @cached_property
    def new_leaves(self) -> set[Node]:
        """The leaves that cannot have been part of an earlier graph, as none was made since.

        Another engine does not tell us that. But with no sweep that works, it had no earlier pass.
        """
        leaves = [node for node in self._nodes if not node.operands]
        if not self.native:
            return set(leaves) if self.own_sweep is None else set()
        serial = self._nodes[min(len(leaves), len(self._nodes) - 1)].original.serial
        new = set()
        for leaf in reversed(leaves):
            if leaf.original.serial < serial - 1:
                break
            serial = min(serial, leaf.original.serial)
            new.add(leaf)
        return new


def _leaves_nothing(example: Any) -> bool:
    """Whether the engine's sweep leaves every gradient at 0, as it does if it has no seed."""
    leaf = leaf_maker(example)(1.0)
    values = [leaf, leaf + leaf]
    is_stub = own_gradients(values, seed=1.0) == [0.0, 1.0]  # it is not written yet, so not wrong
    return own_gradients(values) == [0.0, 0.0] and not is_stub
