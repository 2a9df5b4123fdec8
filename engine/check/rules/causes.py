"""Finds why our engine gave a wrong gradient, and puts it into words."""

import random
from contextlib import suppress

from engine import backprop
from engine.check.differences import OUTSIDE_DOMAIN
from engine.check.results.errors import GradientError
from engine.check.results.report import Row
from engine.check.rules import edges
from engine.check.totals.problem import OwnProblem
from engine.check.totals.rounding import all_gradients
from engine.value import Value

__tracebackhide__ = True

THOROUGH = 20_000  # the budget for rules, in operands, now that one input is known to be affected


def wrong_rule(finding: edges.Finding, order: int = 1) -> GradientError:
    """The error for a rule that failed on its own."""
    name = finding.node.op.name
    if order == 1:
        what, mistake = "the rule gives", edges.likely_mistake(finding)
    else:
        what = "differentiating the rule gives"
        mistake = "the rule leaves the graph, through .data or detach, when it is given Values"
    return GradientError(
        f"the rule of {name!r} is wrong{' for second derivatives' * (order == 2)}.\n"
        f"At {finding.place}, {what} {finding.claim:.9g}, but the slope is {finding.slope}.\n"
        f"Likely slip: {mistake}.",
        "rule",
        name,
        "rule",
    )


def cause_of(problem: OwnProblem, row: Row, index: int, rng: random.Random) -> GradientError:
    """The error for the input at `index`, whose `row` failed."""
    kink = None
    gradients = all_gradients(backprop.nodes(problem.root))
    for edge in edges.sample(_downstream(problem, index), THOROUGH, rng):
        finding = edges.first_order(*edge)
        if finding.wrong:
            return wrong_rule(finding)
        if finding.slope.kink and (kink is None or not gradients[kink.node]):
            kink = finding
    constant = _moving_constant(problem, gradients, row, index)
    if constant is not None and constant.is_constant:
        return GradientError(
            f"{row.mismatch()}\nThe rules are right, but detach({constant.data:.6g}) changes with "
            f"{row.input} and passes no gradient back.",
            "detach",
            "detach",
        )
    if kink is not None and constant is None:
        return GradientError(
            f"{row.mismatch()}\nThe rules are right, but a {kink.node.op.name!r} sits on its kink: "
            f"at {kink.place}, the slopes are {kink.slope}, and backprop takes {kink.claim:.6g}.\n"
            "Check at a point a little to one side.",
            "kink",
            kink.node.op.name,
        )
    return GradientError(
        f"{row.mismatch()}\nThe rules are right, so the graph was probably cut between {row.input} "
        "and the result: look for a .data that is used as a number or wrapped in a new Value.",
        "cut",
    )


def _downstream(problem: OwnProblem, index: int) -> list[edges.Edge]:
    """The edges through which one input reaches the result."""
    reached, found = {problem.inputs[index]}, []
    for node in backprop.nodes(problem.root):
        positions = {i for i, operand in enumerate(node.operands) if operand in reached}
        if positions:
            reached.add(node)
            found += [(node, i) for _, i in edges.edges([node]) if i in positions]
    return found


def _moving_constant(
    problem: OwnProblem, gradients: dict[Value, float], row: Row, index: int
) -> Value | None:
    """A leaf or constant that follows the input, enough to account for much of the mismatch."""
    step = row.slope.step
    with suppress(*OUTSIDE_DOMAIN):  # also raised if the second graph has another size
        with problem.moved({index: problem.point[index] + step}):
            moved = problem.call()
        twins = backprop.nodes(moved) if isinstance(moved, Value) else []
        lost = {
            node: abs(gradient * (twin.data - node.data) / step)
            for (node, gradient), twin in zip(gradients.items(), twins, strict=True)
            if not node.operands and node is not twin and twin.data != node.data
        }
        worst = max(lost, key=lost.__getitem__)
        if lost[worst] > row.error / (2 * len(lost)):  # at least half of an even share
            return worst
    return None
