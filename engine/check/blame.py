"""Explains a gradient that is wrong although the sampled rules were right."""

import random
from collections.abc import Callable
from contextlib import suppress
from operator import methodcaller
from typing import Any

from engine import backprop, ops
from engine.check import rules
from engine.check.curve import OUTSIDE
from engine.check.problem import Problem
from engine.check.report import GradientError, Row
from engine.check.totals import Totals
from engine.value import Value

THOROUGH = 20_000  # the budget for rules, now that one input is known to be affected

ALONE: dict[str, Callable[..., Any]] = {
    "a + b": lambda a, b: a + b,
    "a * b": lambda a, b: a * b,
    "a ** 3": lambda a, b: a**3,
    "-a": lambda a, b: -a,
    "a - b": lambda a, b: a - b,
    "a / b": lambda a, b: a / b,
} | {
    f"{operand}.{name}()": lambda a, b, name=name, i=i: methodcaller(name)((a, b)[i])  # type: ignore[misc]
    for name in ("exp", "log", "sqrt", "tanh", "sigmoid", "relu", "sin", "cos")
    for i, operand in enumerate("ab")
}
SHARED: dict[str, Callable[..., Any]] = {
    "a + a": lambda a, b: a + a,
    "a * a": lambda a, b: a * a,
}
DIAMONDS: dict[str, Callable[..., Any]] = {
    "h = a * b; h * b * b + h": lambda a, b: (h := a * b) * b * b + h,
    "h = a * b; h + h * b * b": lambda a, b: (h := a * b) + h * b * b,
}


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
        return GradientError(mismatch + _probe_engine(type(problem.inputs[index]), row), "engine")

    kink = None
    gradients = backprop.gradients(problem.root)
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
    gradients, step = backprop.gradients(problem.root), row.slope.step
    with suppress(*OUTSIDE):
        moved = problem.run({index: problem.point[index] + step})
        twins = backprop.nodes(moved) if isinstance(moved, Value) else []
        lost = {
            node: abs(gradient * (twin.data - node.data) / step)
            for (node, gradient), twin in zip(gradients.items(), twins, strict=True)
            if node.rank == 0.0 and node is not twin and twin.data != node.data
        }
        worst = max(lost, key=lost.__getitem__)
        if lost[worst] > row.error / (2 * len(lost)):
            return worst
    return None


def _probe_engine(kind: Callable[[float], Any], row: Row) -> str:
    """Another engine's rules cannot be read, so try it on tiny graphs that each show one slip."""
    for probes, slip in (
        (ALONE, "that op's rule has {}"),
        (SHARED, "`=` in place of `+=`, so a value that is used twice keeps only one share"),
        (DIAMONDS, "no topological order, so a node passes its gradient on before it is complete"),
    ):
        for text, probe in probes.items():
            if failed := _failure(kind, probe):
                return (
                    f"Your engine also fails on `{text}` at a = 0.7, b = -1.3: for {failed.input} "
                    f"it gives {failed.backprop:.9g}, but the slope is {failed.slope}.\n"
                    f"Likely slip: {slip.format(rules.slip(failed.backprop, failed.slope))}."
                )
    return (
        "Your engine passes on the common ops, on shared values and on the order of the sweep. "
        f"Look for another op with {rules.slip(row.backprop, row.slope)}; "
        "an op that sits on its kink; or a .data that cuts the graph."
    )


def _failure(kind: Callable[[float], Any], probe: Callable[..., Any]) -> Row | None:
    with suppress(Exception):  # the engine need not have this op
        inputs = [kind(0.7), kind(-1.3)]
        totals = Totals(Problem(lambda: probe(*inputs), inputs, ["a", "b"]))
        return next((row for row in map(totals.single, (0, 1)) if not row.passed), None)
    return None
