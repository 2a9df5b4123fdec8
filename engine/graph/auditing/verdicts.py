"""Judges the gradient that each node holds.

Nothing records whether `backward()` has run, so all of this is read from the numbers. The main
test is local: does a node hold what its users, with the gradients that *they* hold, pass to it?
A node that fails while its users are right is where things went wrong, and the rest only follows.
"""

from collections.abc import Mapping
from functools import cached_property
from math import isfinite
from typing import Literal

from engine.graph.auditing.evidence import Evidence
from engine.graph.auditing.numbers import ROUNDING, close, is_sum_of_some, uncancelled
from engine.graph.model import Node

Stage = Literal["none", "partial", "complete"]
Status = Literal[
    "right",
    "empty",  # it holds 0, as the pass has not got this far
    "partial",  # it has some of its shares
    "zeroed",  # a leaf that holds 0, though the pass is complete
    "earlier",  # this pass has not got this far, and it holds the gradient of an earlier one
    "leftover",  # this pass has been added to another
    "other",  # it holds the gradient of another result
    "wrong",
    "follows",  # from one that is wrong
    "unknown",  # it differs, but the true gradient is in doubt
]


class Verdicts:
    """The status of each node of one graph. `gradients` are the true ones."""

    def __init__(self, nodes: list[Node], gradients: Mapping[Node, float], evidence: Evidence):
        self._nodes, self._root, self._gradients = nodes, nodes[-1], gradients
        self.evidence = evidence
        self._statuses: dict[Node, Status] = {}
        unequal = [x for x in nodes if x.held != gradients.get(x, 0.0) and not x.is_constant]
        self._differing = {x for x in unequal if not close(x.held, self.true(x))}
        self.stage = self._find_stage()
        for node in reversed(unequal):
            if node in self._differing and (status := self._judge(node)) != "right":
                self._statuses[node] = status

    def true(self, node: Node) -> float:
        """The gradient that the chain rule gives, with 0 for a node that none reaches."""
        return self._gradients.get(node, 0.0)

    def status(self, node: Node) -> Status:
        """How the gradient that a node holds stands to the true one."""
        return self._statuses.get(node, "right")

    def having(self, status: Status) -> list[Node]:
        """The nodes of one status other than "right", in the order of the sweep."""
        return [node for node, found in self._statuses.items() if found == status]

    @property
    def wrong(self) -> list[Node]:
        """The places where the gradients that are held first part from the true ones."""
        return self.having("wrong")

    def _find_stage(self) -> Stage:
        """How far a backward pass from the root has got."""
        if self.evidence.has_run or self.evidence.keeps_only_leaves:
            return "complete"
        computed = [node for node in self._nodes if node.operands]
        if not self._root.held and not any(x.held and x not in self._differing for x in computed):
            return (
                "complete"
                if computed and all(map(self.evidence.sweep_leaves, self._nodes))
                else "none"
            )
        unfilled = list(filter(self._is_unfilled, self._differing))
        has_only_seed = not any(node.held for node in self._nodes[:-1])
        is_under_way = any(node.operands or has_only_seed for node in unfilled)
        return "partial" if is_under_way else "complete"

    def _judge(self, node: Node) -> Status:
        """The status of a node that differs. Those of its users are known by now."""
        if self.stage == "none":
            return "earlier" if node.held else "empty"
        if self.evidence.keeps_only_leaves and node.operands:
            return "empty"
        if node is self._root:
            if self.evidence.sweep_leaves(node):
                return "wrong"
            return "empty" if node.held == 0 else "other" if node.operands else "leftover"

        users = [user for user, _ in self._uses[node]]
        upstream = {self.status(user) for user in users}
        shares = [share for _, share in self._uses[node] if share is not None]
        slack = self._rounding(node)
        is_consistent = close(node.held, sum(shares), slack)

        # First, what the users explain.
        if upstream == {"right"} and (is_consistent or close(node.held, self.true(node), slack)):
            return "right"
        if upstream & {"wrong", "follows"}:
            return "follows"
        if self._is_unfilled(node):
            return "zeroed" if self.stage == "complete" and "other" not in upstream else "empty"
        if "unknown" in upstream or not isfinite(self.true(node)):
            return "unknown"
        # Next, another engine may be at fault.
        if any(map(self.evidence.doubts, users)):
            return "unknown"
        if self._engine_fails_at(node):
            return "wrong"
        # It is not, so this comes from how it was used.
        if "other" in upstream:
            return "other"
        if is_consistent and not upstream & {"leftover", "earlier"}:
            return "partial"
        if node.operands and node in self.evidence.behind_other_results:
            return "other"
        if self.evidence.own_sweep is not None and self.stage == "complete":
            return "leftover"  # most engines add to their inner nodes as well as to their leaves
        if is_sum_of_some(node.held, shares):
            return "partial"
        if self.stage == "partial" and not any(shares) and upstream != {"right"}:
            return "earlier"
        return "leftover" if node.is_leaf and self._may_be_left_over(node) else "wrong"

    def _is_unfilled(self, node: Node) -> bool:
        """Whether a node holds 0, and that is not because a faulty sweep leaves it so."""
        return node.held == 0 and not self.evidence.sweep_leaves(node)

    def _engine_fails_at(self, node: Node) -> bool:
        swept = self.evidence.own_sweep
        if swept is None or (node.held and not swept[node.index]):  # some sweeps only run once
            return False
        return not close(swept[node.index], self.true(node), self._rounding(node))

    def _may_be_left_over(self, leaf: Node) -> bool:
        """A leaf holds more than it was passed. Can that be an old gradient, or is it a slip?"""
        if leaf not in self.evidence.new_leaves or leaf in self.evidence.behind_other_results:
            return True
        times = leaf.held / self.true(leaf) if self.true(leaf) else 0.0
        is_repeated = isfinite(times) and times > 1 and close(times, round(times))
        return is_repeated or (self.stage == "complete" and self._every_leaf_differs)

    @cached_property
    def _every_leaf_differs(self) -> bool:
        leaves = [node for node in self._nodes if node.is_leaf and self.true(node)]
        return len(leaves) > 1 and all(leaf in self._differing and leaf.held for leaf in leaves)

    @cached_property
    def _uses(self) -> dict[Node, list[tuple[Node, float | None]]]:
        """For each node that differs, its users in the order of the sweep, each with the share
        that it passes on from the gradient that it holds. None is no share at all."""
        uses: dict[Node, list[tuple[Node, float | None]]] = {node: [] for node in self._differing}
        for user in reversed(self._nodes):
            held = self.true(user) if self.evidence.keeps_only_leaves else user.held
            for operand, slope in user.edges():
                if isinstance(operand, Node) and operand in uses:
                    uses[operand].append(
                        (user, slope * held if held and slope is not None else None)
                    )
        return uses

    def _rounding(self, node: Node) -> float:
        """How far rounding alone may have moved a node's gradient."""
        if self.evidence.native:
            size = sum(abs(share or 0.0) for _, share in self._uses[node])
        else:  # it may add up path by path, and write its rules in ways that cancel
            size = self._sizes[node] + sum(self._sizes[user] for user, _ in self._uses[node])
        return ROUNDING * size if isfinite(size) else 0.0

    @cached_property
    def _sizes(self) -> dict[Node, float]:
        return uncancelled(self._nodes)
