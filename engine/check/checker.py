"""gradcheck: the rules one by one, then the totals, then the search for a cause."""

import random
from collections.abc import Callable, Iterable
from math import isfinite
from typing import Any

from engine import backprop
from engine.check import blame, rules
from engine.check.problem import Problem, gather, restoring
from engine.check.report import GradientError, Report
from engine.check.totals import Totals
from engine.value import Value

__tracebackhide__ = True

BUDGET = 4_000  # for the sample of rules, in operands: enough for every edge of a small graph
WHOLE_HESSIAN = 6  # up to this many inputs, each second derivative gets a row


def gradcheck(
    f: Callable[..., Any],
    *point: Any,
    wrt: Iterable[Any] | None = None,
    order: int = 1,
    seed: int = 0,
) -> Report:
    """Check the gradients of `f(*point)` against finite differences.

    The point is numbers, Values of any engine, or lists of them. With `wrt=params` those Values
    are checked instead, and the point is passed to `f` as it is. `order=2` checks the second
    derivatives too. `seed` chooses the directions and the sample of nodes for a large model.

    Returns a report or raises GradientError. Every `.data` and `.grad` is left as it was.
    """
    if order not in (1, 2):
        raise ValueError(f"order must be 1 or 2, got {order!r}")
    arguments, inputs, names = gather(f, point, wrt)
    if order == 2 and not all(isinstance(value, Value) for value in inputs):
        raise TypeError("order=2 needs engine.Value: other engines give gradients as plain numbers")
    report, rng = Report(), random.Random(seed)
    with restoring(inputs):
        problem = Problem(lambda: f(*arguments), inputs, names)
        error = _check(problem, report, rng)
        if error is None and order == 2:
            error = _check_second_order(problem, report, rng)
    if error is not None:
        raise error.with_report(report)
    return report


def _check(problem: Problem, report: Report, rng: random.Random) -> GradientError | None:
    """Add the problem's rows to the report, and say what is wrong, if anything."""
    if not isfinite(problem.height):
        return _no_derivative(f"the result is {problem.height}")
    if unsteady := _unsteady(problem, tries=2):
        return unsteady
    fault = None
    for edge in _sample_edges(problem, BUDGET, rng):
        report.rules_tested += 1
        if (finding := rules.first_order(*edge)).wrong:
            fault = blame.wrong_rule(finding)
            break
    try:
        totals = Totals(problem)
    except ArithmeticError as error:
        if not problem.native:
            raise
        return fault or _no_derivative(str(error))
    rows = totals.rows(rng)
    report.rows += rows
    failed = next((row for row in rows if not row.passed), None)
    if unsteady := _unsteady(problem, tries=8 if fault or failed else 1):
        return unsteady
    if fault or failed is None:
        return fault
    if failed.slope.trouble:
        return _no_derivative(f"as {failed.input} moves, {failed.slope.trouble}")
    assert failed.index is not None  # a failing direction is narrowed down to one input
    return blame.explain(problem, failed, failed.index, rng)


def _check_second_order(
    problem: Problem, report: Report, rng: random.Random
) -> GradientError | None:
    for edge in _sample_edges(problem, BUDGET // 20, rng):
        report.rules_tested += 1
        if (finding := rules.second_order(*edge, rng)) and finding.wrong:
            return blame.wrong_rule(finding, order=2)
    indexes = range(len(problem.inputs))
    if len(indexes) <= WHOLE_HESSIAN:
        mixes = [(f"df/d{problem.names[index]}", {index: 1.0}) for index in indexes]
    else:
        mixes = [
            ("a mix of gradients", {i: rng.uniform(0.5, 1) * rng.choice((-1, 1)) for i in indexes})
        ]
    for name, weights in mixes:
        if error := _check(problem.derivative(name, weights), report, rng):
            error.args = (f"at order 2, {error}",)
            return error
    return None


def _sample_edges(problem: Problem, budget: int, rng: random.Random) -> Iterable[rules.Edge]:
    graph = backprop.nodes(problem.root) if problem.native else []
    return rules.sample(rules.edges(graph), budget, rng)


def _unsteady(problem: Problem, tries: int) -> GradientError | None:
    for _ in range(tries):
        if (again := problem.evaluate({})) != problem.height:
            return GradientError(
                f"f gives different results on the same input: {problem.height!r}, then {again!r}. "
                "Draw its random numbers once, outside f, and let it change no state.",
                "unsteady",
            )
    return None


def _no_derivative(why: str) -> GradientError:
    return GradientError(f"there is no derivative to compare with: {why}.", "no derivative")
