"""Says in words why a node does not hold its true gradient."""

from collections.abc import Callable, Mapping

from engine.graph.auditing.evidence import Evidence
from engine.graph.auditing.numbers import number
from engine.graph.auditing.verdicts import Status, Verdicts
from engine.graph.model import Node
from engine.graph.naming import Names
from engine.support.notation import ATOM

MOST_USERS_NAMED = 3
# What follows "x.grad holds 3".
SENTENCES = {
    "wrong": ", but the chain rule gives {true}.",
    "follows": ", not {true}, because a gradient that it comes from is wrong.",
    "leftover": ", but this pass gives {true}. The rest is from another pass, or was set by hand.",
    "other": ", but the pass from {root} alone gives {true}: another backward pass has set it.",
    "earlier": " from an earlier pass. The pass from {root} gives {true}, and has not reached it.",
    "zeroed": ", where this pass gives {true}: it was zeroed since, or is not filled in yet.",
    "partial": " so far, and will hold {true} once every share has been added.",
    "empty": " so far. The chain rule gives {true}.",
    "unknown": ", which cannot be checked: a slope on its way from {root} is not known for sure.",
}
IN_FOOTNOTES: list[Status] = [
    "wrong",
    "leftover",
    "other",
    "earlier",
    "zeroed",
    "partial",
    "unknown",
]


class Audit(Verdicts):
    """The verdicts on one graph, with their sentences. `names()` is only called to word one."""

    def __init__(
        self,
        nodes: list[Node],
        gradients: Mapping[Node, float],
        evidence: Evidence,
        names: Callable[[], Names],
    ) -> None:
        super().__init__(nodes, gradients, evidence)
        self._names = names

    def explain(self, node: Node) -> str:
        """Why a node does not hold its true gradient, or "" if it does."""
        status = self.status(node)
        if status == "right":
            return ""
        sentence = SENTENCES[status]
        if status == "empty" and self.evidence.keeps_only_leaves:
            sentence = ", as this engine keeps gradients only in its leaves. It would be {true}."
        if status == "unknown" and self.evidence.was_updated:
            sentence = ", which cannot be checked, as a leaf has changed since {root} was computed."
        if status == "leftover" and (first := self.evidence.first_gradient):
            sentence = (
                ", but this pass gives {true}. Every new Value of this engine starts with a "
                f"gradient of {number(first)}, and should start with 0."
            )
        sentence = sentence.format(true=number(self.true(node)), root=self._names()[self._root])
        advice = f" {self._where_to_look(node)}" if status == "wrong" else ""
        return f"{self._grad(node)} holds {number(node.held)}{sentence}{advice}"

    def footnotes(self) -> list[str]:
        """One sentence for each kind of difference, about the first node that shows it."""
        notes = []
        for status in IN_FOOTNOTES:
            if nodes := self.having(status):
                # The oldest leaf is the one that a reader meets first in the program.
                first = nodes[-1] if nodes[0].is_leaf and status != "wrong" else nodes[0]
                others = f" The same goes for {len(nodes) - 1:,} more." if nodes[1:] else ""
                notes.append(self.explain(first) + others)
        return notes

    def _where_to_look(self, node: Node) -> str:
        if node is self._root:
            return "A backward pass must begin by setting the result's own gradient to 1."
        users = list(dict.fromkeys(user for user, _ in self._uses[node]))
        named = self._with_definition(users[0])
        if users[1:]:
            listed = [self._names()[user] for user in users[:MOST_USERS_NAMED]]
            named = f"one of its users ({', '.join(listed + ['…'] * (len(users) > len(listed)))})"
        if self._engine_fails_at(node):
            return f"It first goes wrong here, as {named} passes its gradient back."
        return f"Check what {named} passes back to it, unless another backward pass has changed it."

    def _with_definition(self, node: Node) -> str:
        name, definition = self._names()[node], self._names().definition(node)
        return name if name == definition else f"{name} = {definition}"

    def _grad(self, node: Node) -> str:
        return f"{self._names().phrase(node).within(ATOM)}.grad"
