"""Finds the cause of a wrong gradient, and puts it into words."""

import random
from contextlib import suppress

from engine import backprop, ops
from engine.check import graphs, probes, rules
from engine.check.curve import OUTSIDE
from engine.check.problem import Problem
from engine.check.report import GradientError, Row
from engine.value import Value

__tracebackhide__ = True

THOROUGH = 20_000  # the budget for rules, now that one input is known to be affected


def wrong_rule(finding: rules.Finding, order: int = 1) -> GradientError:
    """The error for a rule that failed on its own."""
    name = finding.node.op.name
    if order == 1:
        what, slip = "the rule gives", rules.likely_slip(finding)
    else:
        what = "differentiating the rule gives"
        slip = "the rule leaves the graph, through .data or detach, when it is given Values"
    return GradientError(
        f"the rule of {name!r} is wrong{' for second derivatives' * (order == 2)}.\n"
        f"At {finding.place}, {what} {finding.claim:.9g}, but the slope is {finding.slope}.\n"
        f"Likely slip: {slip}.",
        "rule",
        name,
    )


def explain(problem: Problem, row: Row, index: int, rng: random.Random) -> GradientError:
    """The error for the input at `index`, whose `row` failed."""
    name = problem.names[index]
    mismatch = (
        f"the gradient of {name} is wrong: "
        f"backprop gives {row.backprop:.9g}, but the slope is {row.slope}.\n"
    )
    if not problem.native:
        return GradientError(mismatch + probes.diagnose(type(problem.inputs[index]), row), "engine")

    kink = None
    gradients = graphs.gradients_of(problem.root)
    for edge in rules.sample(_downstream(problem, index), THOROUGH, rng):
        finding = rules.first_order(*edge)
        if finding.wrong:
            return wrong_rule(finding)
        if finding.slope.kink and (kink is None or not gradients[kink.node]):
            kink = finding
    constant = _moving_constant(problem, row, index)
    if constant is not None and constant.op is ops.DETACH:
        return GradientError(
            f"{mismatch}The rules are right, but detach({constant.data:.6g}) changes with {name} "
            "and passes no gradient back.",
            "detach",
            "detach",
        )
    if kink is not None and constant is None:
        return GradientError(
            f"{mismatch}The rules are right, but a {kink.node.op.name!r} sits on its kink: at "
            f"{kink.place}, the slopes are {kink.slope}, and backprop takes {kink.claim:.6g}.\n"
            "Check at a point a little to one side.",
            "kink",
            kink.node.op.name,
        )
    return GradientError(
        f"{mismatch}The rules are right, so the graph was probably cut between {name} and the "
        "result: look for a .data that is used as a number or wrapped in a new Value.",
        "cut",
    )


def _downstream(problem: Problem, index: int) -> list[rules.Edge]:
    """The edges through which one input reaches the result."""
    reached, graph = {problem.inputs[index]}, []
    positions = {}
    for node in backprop.nodes(problem.root):
        positions[node] = {i for i, operand in enumerate(node.operands) if operand in reached}
        if positions[node]:
            reached.add(node)
            graph.append(node)
    return [(node, i) for node in graph for _, i in rules.edges([node]) if i in positions[node]]


def _moving_constant(problem: Problem, row: Row, index: int) -> Value | None:
    """A leaf or constant that follows the input, enough to account for much of the mismatch."""
    gradients, step = graphs.gradients_of(problem.root), row.slope.step
    with suppress(*OUTSIDE):
        with problem.moved({index: problem.point[index] + step}):
            moved = problem.call()
        twins = backprop.nodes(moved) if isinstance(moved, Value) else []
        lost = {
            node: abs(gradient * (twin.data - node.data) / step)
            for (node, gradient), twin in zip(gradients.items(), twins, strict=True)
            if not node.operands and node is not twin and twin.data != node.data
        }
        worst = max(lost, key=lost.__getitem__)
        if lost[worst] > row.error / (2 * len(lost)):
            return worst
    return None
