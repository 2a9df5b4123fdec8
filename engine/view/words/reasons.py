"""Why a step comes now, and what it means. Each sentence is said only where it is true."""

from collections import Counter
from collections.abc import Iterable
from math import isclose, isfinite

from engine import ops
from engine.graph import Graph, Node
from engine.support.replay import Edge

# The slots are those of the equation, and `root`. Text between stars is a heading.
WAITED = "*Why now?* {node} had to wait for every use of it. All have reported, so its gradient is complete."  # noqa: E501
ADDS = "*Why +=?* {operand} is used more than once, and its effects along all paths add up."
NOT_DONE = "{operand} is not done: more will be added."
DONE = "That was the last, so {operand} is done."
NUDGE = "Nudge {operand}, and {node} moves by {local} × the nudge."
NUDGE_ONE_ARROW = (
    "Along this arrow alone, a nudge to {operand} moves {node} by {local} × the nudge."  # noqa: E501
)
NUDGE_ROOT = "Nudge {node}, and {root} moves by {upstream} × the nudge."
MULTIPLIES = "The chain rule multiplies the two."
BY_THE_RULE = (
    "The chain rule multiplies the slope that this op's rule gives by the gradient of {node}."  # noqa: E501
)
UNREACHED = "No gradient reached {node}: every way back to it has a closed gate."
PASSES_NOTHING = "None of the operands of {node} gets a gradient from it."

NUDGE_SIZE = 1e-7  # relative to the number that is nudged
NUDGE_TOLERANCE = 1e-3  # the sentences show four digits
MOST_NUDGED = 64  # operands; trying each one of a wider op would take too long


class Reasons:
    """Chooses the sentences of each step. It must be shown the nodes newest first."""

    def __init__(self, graph: Graph, edges: Iterable[Edge]) -> None:
        self._root = graph.root
        self._uses = Counter(operand for node in graph.nodes for operand in node.operands)
        self._expected = Counter(edge.operand for edge in edges)
        self._received: Counter[Node] = Counter()
        self._before_corner: set[Node] = set()  # a nudge here meets a corner on its way up
        self._is_smooth = True  # of the node that was last entered

    def enter(self, node: Node, rule_branches: bool) -> None:
        """Move on to the next node."""
        assert node.op is not None
        trusted = ops.OPS.get(node.op.name) is node.op and not rule_branches
        self._is_smooth = not node.doubt and (trusted or _moves_by_its_slopes(node))
        if not self._is_smooth or node in self._before_corner:
            self._before_corner.update(x for x in node.operands if isinstance(x, Node))

    def of(self, edge: Edge, is_first: bool) -> str:
        """The sentences for an edge of the current node, as a template."""
        sentences = [WAITED] if is_first and self._uses[edge.node] > 1 else []
        self._received[edge.operand] += 1
        received, expected = self._received[edge.operand], self._expected[edge.operand]
        sentences += [ADDS] if received > 1 else self._meaning(edge)
        if expected > 1:
            sentences.append(DONE if received == expected else NOT_DONE)
        return " ".join(sentences)

    def _meaning(self, edge: Edge) -> list[str]:
        smooth = self._is_smooth and edge.node not in self._before_corner
        if not (smooth and isfinite(edge.after) and isfinite(self._root.data)):
            return [BY_THE_RULE]
        # An operand with other uses may reach this node along other paths too.
        nudge = NUDGE if self._uses[edge.operand] == 1 else NUDGE_ONE_ARROW
        return [nudge] if edge.node is self._root else [nudge, NUDGE_ROOT, MULTIPLIES]


def _moves_by_its_slopes(node: Node) -> bool:
    """Try a nudge each way. A corner fails, and so does a rule that is not the op's derivative."""
    assert node.op is not None
    if len(node.operands) > MOST_NUDGED:
        return False
    for index, slope in enumerate(node.partials()):
        here = node.inputs[index]
        if not isinstance(node.operands[index], Node) or not isfinite(here):
            continue
        size = NUDGE_SIZE * max(abs(here), 1)
        rounding = 1e-15 * abs(node.data) + size**2  # and the bend of the curve over so short a way
        for nudge in (size, -size):
            nudged = [*node.inputs[:index], here + nudge, *node.inputs[index + 1 :]]
            try:
                moved = node.op.evaluate(nudged) - node.data
            except Exception:  # the nudge has left the domain, which a user's op may say in any way
                return False
            expected = (slope or 0.0) * nudge
            if not isclose(moved, expected, rel_tol=NUDGE_TOLERANCE, abs_tol=10 * rounding):
                return False
    return True
