"""Sets the gradient that each node holds beside the one that it should, and says why they differ.

Nothing records whether `backward()` has run, so all of this is read from the numbers. The main
test is local: does a node hold what its users, with the gradients that *they* hold, pass to it?
A node that fails while its users are right is where things went wrong, and the rest only follows.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from math import isfinite
from typing import Literal

from engine import backprop
from engine.graph.auditing.evidence import Evidence
from engine.graph.auditing.numbers import ROUNDING, close, is_in_doubt, is_sum_of_some, number
from engine.graph.model import Node
from engine.graph.naming import Names
from engine.support.notation import ATOM

Stage = Literal["none", "partial", "complete"]
Status = Literal[
    "right",
    "empty",  # it holds 0, as the pass has not got this far
    "partial",  # it has some of its shares
    "zeroed",  # a leaf that holds 0, though the pass is complete
    "earlier",  # this pass has not got this far, and it holds the gradient of an earlier one
    "leftover",  # this pass has been added to an earlier one
    "other",  # it holds the gradient of another result
    "wrong",
    "follows",  # from one that is wrong
    "unknown",  # it differs, but the true gradient is in doubt
]


class Audit:
    """The comparison for one graph. `gradients` are the true ones."""

    def __init__(
        self,
        nodes: list[Node],
        gradients: Mapping[Node, float],
        evidence: Evidence,
        names: Callable[[], Names],
    ) -> None:
        self._nodes, self._root, self._gradients = nodes, nodes[-1], gradients
        self.evidence, self._names = evidence, names
        self._statuses: dict[Node, Status] = {}
        self._differing = {
            n for n in nodes if not close(n.held, self.true(n)) and not n.is_constant
        }
        self.stage = self._find_stage()
        for node in reversed(nodes):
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

    def explain(self, node: Node) -> str:
        """Why a node does not hold its true gradient, or "" if it does."""
        status = self.status(node)
        if status == "right":
            return ""
        holds = f"{self._grad(node)} holds {number(node.held)}"
        true = number(self.true(node))
        if status == "wrong":
            return f"{holds}, but the chain rule gives {true}. {self._what_went_wrong(node)}"
        if status == "empty" and self._keeps_only_leaves:
            return (
                f"{holds}, as this engine keeps a gradient only in the leaves. It would be {true}."
            )
        return holds + _SENTENCES[status].format(true=true, root=self._name(self._root))

    def footnotes(self) -> list[str]:
        """One sentence for each kind of difference, about the first node that shows it."""
        if self.stage == "none" and not self.having("earlier") and not self.evidence.native:
            return [
                "Every gradient is 0: either no backward pass has run, "
                f"or it did not begin by setting {self._grad(self._root)} to 1."
            ]
        notes = []
        for status in ("wrong", "leftover", "other", "earlier", "zeroed", "partial", "unknown"):
            nodes = self.having(status)
            if nodes:
                nodes.sort(key=lambda node: node.index if node.is_leaf else -node.index)
                others = len(nodes) - 1
                also = f" The same goes for {others:,} more." if others else ""
                notes.append(self.explain(self.wrong[0] if status == "wrong" else nodes[0]) + also)
        return notes

    # Judging

    def _find_stage(self) -> Stage:
        computed = [node for node in self._nodes if node.operands]
        has_begun = self._root.held or any(n.held and n not in self._differing for n in computed)
        if self.evidence.has_run or self._keeps_only_leaves:
            return "complete"
        if not has_begun:
            return "none"
        unfilled = [n for n in self._differing if n.held == 0 and not self._sweep_gives(n)]
        if any(node.operands for node in unfilled):
            return "partial"
        only_seeded = len(computed) == 1 and unfilled and not any(n.held for n in self._nodes[:-1])
        return "partial" if only_seeded else "complete"

    def _judge(self, node: Node) -> Status:
        """The status of a node that differs. Those of its users are known by now."""
        if self.stage == "none":
            return "earlier" if node.held else "empty"
        if self._keeps_only_leaves and node.operands:
            return "empty"
        if node is self._root:
            if self._sweep_gives(node):
                return "wrong"
            return "empty" if node.held == 0 else "other" if node.operands else "leftover"

        users = [user for user, _ in self._uses[node]]
        upstream = {self.status(user) for user in users}
        shares = [slope * self._held(user) for user, slope in self._uses[node] if slope is not None]
        slack = ROUNDING * (self._sizes[node] + sum(self._sizes[user] for user in users))
        is_consistent = close(node.held, sum(shares), slack)
        if upstream == {"right"} and (is_consistent or close(node.held, self.true(node), slack)):
            return "right"
        if upstream & {"wrong", "follows"}:
            return "follows"
        is_missing = node.held == 0 and not self._sweep_gives(node)
        if is_missing:
            return "zeroed" if self.stage == "complete" and "other" not in upstream else "empty"
        if "unknown" in upstream or any(map(is_in_doubt, users)) or not isfinite(self.true(node)):
            return "unknown"
        if self._sweep_fails_at(node):
            return "wrong"
        if "other" in upstream:
            return "other"
        if is_consistent and "leftover" not in upstream and "earlier" not in upstream:
            return "partial"
        if node.operands and node in self.evidence.behind_other_results:
            return "other"
        if self.evidence.own_sweep is None and is_sum_of_some(node.held, shares):
            return "partial"
        if not any(shares) and self.stage == "partial" and upstream != {"right"}:
            return "earlier"
        return self._judge_surplus(node, shares)

    def _judge_surplus(self, node: Node, shares: list[float]) -> Status:
        """A node holds something that its users did not pass to it: an old gradient, or a slip."""
        if (
            self.evidence.own_sweep is not None
        ):  # their engine is right here, and adds to inner nodes too
            if self.stage == "complete":
                return "leftover"
            return "partial" if is_sum_of_some(node.held, shares) else "wrong"
        if node.operands:
            return "wrong"
        was_in_another_pass = (
            node not in self.evidence.new_leaves or node in self.evidence.behind_other_results
        )
        times = node.held / self.true(node) if self.true(node) else 0.0
        is_repeated = isfinite(times) and times > 1 and close(times, round(times))
        all_differ = self._every_leaf_differs and self.stage == "complete"
        return "leftover" if was_in_another_pass or is_repeated or all_differ else "wrong"

    def _held(self, node: Node) -> float:
        """The gradient that a node passed on."""
        return self.true(node) if self._keeps_only_leaves else node.held

    def _sweep_fails_at(self, node: Node) -> bool:
        swept = self.evidence.own_sweep
        if swept is None or (node.held and not swept[node.index]):  # some sweeps only run once
            return False
        return not close(swept[node.index], self.true(node))

    def _sweep_gives(self, node: Node) -> bool:
        """Whether another engine's sweep really leaves what this node holds."""
        return self.evidence.own_sweep is not None and close(
            self.evidence.own_sweep[node.index], node.held
        )

    @cached_property
    def _keeps_only_leaves(self) -> bool:
        """Whether this is an engine that, like PyTorch, stores no gradient in a computed node."""
        if any(node.held for node in self._nodes if node.operands) or not self._root.operands:
            return False
        swept = self.evidence.own_sweep
        if swept is None or swept[-1] or not any(swept):
            return False
        return any(node.held and close(node.held, swept[node.index]) for node in self._nodes)

    @cached_property
    def _uses(self) -> dict[Node, list[tuple[Node, float | None]]]:
        """For each node that differs, its users in the order of the sweep, each with its slope."""
        uses: dict[Node, list[tuple[Node, float | None]]] = {node: [] for node in self._differing}
        for user in reversed(self._nodes):
            for operand, slope in zip(user.operands, user.partials()):
                if isinstance(operand, Node) and operand in uses:
                    uses[operand].append((user, slope if self._held(user) else None))
        return uses

    @cached_property
    def _sizes(self) -> dict[Node, float]:
        """What each gradient would be if no shares cancelled. Rounding errors grow with this."""
        sizes = backprop.sweep(self._nodes, 1.0, lambda n: [abs(x or 0.0) for x in n.partials()])
        return {node: size if isfinite(size) else 0.0 for node, size in sizes.items()}

    @cached_property
    def _every_leaf_differs(self) -> bool:
        leaves = [node for node in self._nodes if node.is_leaf and self.true(node)]
        return len(leaves) > 1 and all(leaf in self._differing and leaf.held for leaf in leaves)

    # Wording

    def _what_went_wrong(self, node: Node) -> str:
        if node is self._root:
            return "A backward pass must begin by setting the result's own gradient to 1."
        users = list(dict.fromkeys(user for user, _ in self._uses[node]))
        names = self._names()
        made = " or ".join(
            names[user] + f" = {names.definition(user)}" * (names[user] != names.definition(user))
            for user in users[:3]
        )
        made += f", or one of its {len(users) - 3:,} other users," if len(users) > 3 else ""
        if self._sweep_fails_at(node):
            return f"It first goes wrong here, as {made} passes its gradient back."
        return f"Check what {made} passes back to it, unless another backward pass has changed it."

    def _name(self, node: Node) -> str:
        return self._names()[node]

    def _grad(self, node: Node) -> str:
        return f"{self._names().phrase(node).within(ATOM)}.grad"


_SENTENCES = {
    "empty": " so far. The chain rule gives {true}.",
    "partial": " so far, and will hold {true} once every share has been added.",
    "zeroed": ", where this pass gives {true}: it was zeroed since, or is not filled in yet.",
    "earlier": " from an earlier pass. The pass from {root} gives {true}, and has not reached it.",
    "leftover": ", but this pass gives {true}. The rest is from another pass, or was set by hand.",
    "other": ", but the pass from {root} alone gives {true}: another backward pass has set it.",
    "follows": ", not {true}, because a gradient that it comes from is wrong.",
    "unknown": ", which cannot be checked: a slope on its way from {root} is not known for sure.",
}
