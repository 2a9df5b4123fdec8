"""gradcheck: compare the totals, test each op on its own, and say what is wrong."""

import random
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from math import isfinite
from typing import Any

from engine import backprop
from engine.check.learners.card import report_card
from engine.check.learners.engine import Engine
from engine.check.learners.verdict import verdict_on
from engine.check.results.errors import GradientError
from engine.check.results.report import Report, Row
from engine.check.rules import causes, edges
from engine.check.rules.mistakes import describe
from engine.check.totals.compare import Comparison, away_from_0
from engine.check.totals.problem import ForeignProblem, FormulaProblem, OwnProblem, Problem
from engine.graph.foreign import is_value, layout_of, preserved
from engine.graph.point import argument_names, gather
from engine.loop import not_reached
from engine.value import Value

__tracebackhide__ = True

BUDGET = 4_000  # for the sample of rules, in operands: enough for every edge of a small graph
SECOND_ORDER_BUDGET = 200  # each of those edges costs a graph and a sweep for every step
WHOLE_HESSIAN = 6  # up to this many inputs, each second derivative gets a row
REPEATS_BEFORE_BLAME = 8  # a random f must not pass for a wrong gradient because it repeats by luck


def gradcheck(
    f: Callable[..., Any],
    *point: Any,
    wrt: Iterable[Any] | None = None,
    gradient: Callable[..., Any] | None = None,
    order: int = 1,
    seed: int = 0,
) -> Any:
    """Check the gradients of `f(*point)` against finite differences.

    The point is numbers, Values of any engine, or lists and arrays of them.

    - `wrt=params` checks those Values instead, and passes the point to `f` as it is.
    - `gradient=g` checks `g(*point)`, a formula that gives one gradient for each argument.
    - `order=2` checks the second derivatives too.
    - `seed` chooses the directions and the sample of nodes for a large model.

    `gradcheck(MyValue)` checks a whole class: each op that it has, and its sweep.

    Returns a report or raises GradientError. Every `.data` and `.grad` is left as it was.
    """
    if order not in (1, 2):
        raise ValueError(f"order must be 1 or 2, got {order!r}")
    if not callable(f) or is_value(f):
        raise TypeError(f"gradcheck needs a function to call again, or a class, got {f!r:.60}")
    if gradient is not None and (wrt is not None or order == 2 or not callable(gradient)):
        raise TypeError(
            "gradient takes a function of the point, and goes with neither wrt nor order"
        )
    if isinstance(f, type) and not point and wrt is None and order == 1 and gradient is None:
        return report_card(f)

    arguments, inputs, names = gather(f, point, wrt)
    if not any(isfinite(layout_of(value).data(value)) for value in inputs):
        raise ValueError("no finite input to check: write gradcheck(f, 2.0), or give wrt=params")
    ours = all(isinstance(value, Value) for value in inputs)
    if not ours and order == 2:
        raise TypeError("order=2 needs engine.Value: other engines give gradients as plain numbers")
    if not ours and gradient is not None:
        raise TypeError("gradient checks a formula on plain numbers, so give the point as numbers")

    report, rng, call = Report(), random.Random(seed), partial(f, *arguments)
    problem: Problem
    with preserved(inputs):
        if gradient is not None:
            named = dict(zip(argument_names(f, len(arguments)), arguments))
            problem = FormulaProblem(f, gradient, named, inputs, names)
            error = _check_formula(problem, report, rng)
        elif ours:
            problem = OwnProblem(call, inputs, names)
            error = _check_ours(problem, report, rng)
            if error is None and order == 2:
                error = _check_second_order(problem, report, rng)
        else:
            engine = Engine(next(value for value in inputs if not isinstance(value, Value)))
            problem = ForeignProblem(call, inputs, names)
            error = _check_theirs(problem, engine, report, rng)
    if error is not None:
        raise error.with_report(report)
    all_zero = not any(row.backprop for row in report.rows)
    if wrt is not None and all_zero and not problem.reaches_an_input():
        raise ValueError(not_reached("f", "the Values in wrt"))  # 0 is 0, but nothing was checked
    return report


def _check_ours(problem: OwnProblem, report: Report, rng: random.Random) -> GradientError | None:
    """Add the problem's rows to the report, and say what is wrong, if anything."""
    if error := _nothing_to_measure(problem):
        return error
    fault = None
    for edge in _sample_edges(problem, BUDGET, rng):
        report.rules_tested += 1
        if (finding := edges.first_order(*edge)).wrong:
            fault = causes.wrong_rule(finding)
            break
    try:
        comparison = Comparison(problem)
    except ArithmeticError as not_finite:
        return fault or _no_derivative(str(not_finite))
    failed = _add_rows(comparison, report, rng)
    error = _unsteady(problem, REPEATS_BEFORE_BLAME if fault or failed else 1) or fault
    if error or failed is None:
        return error
    assert failed.index is not None  # a failing direction is narrowed down to one input
    return _no_slope(failed) or causes.cause_of(problem, failed, failed.index, rng)


def _check_second_order(
    problem: OwnProblem, report: Report, rng: random.Random
) -> GradientError | None:
    """A second derivative is the gradient of a gradient, so the same check serves again."""
    for edge in _sample_edges(problem, SECOND_ORDER_BUDGET, rng):
        report.rules_tested += 1
        if (finding := edges.second_order(*edge, rng)) and finding.wrong:
            return causes.wrong_rule(finding, order=2)
    indexes = range(len(problem.inputs))
    if len(indexes) <= WHOLE_HESSIAN:
        mixes = [(f"df/d{problem.names[index]}", {index: 1.0}) for index in indexes]
    else:
        mixes = [("a mix of gradients", {index: away_from_0(rng) for index in indexes})]
    for name, weights in mixes:
        if error := _check_ours(problem.derivative(name, weights), report, rng):
            error.args = (f"at order 2, {error}",)
            return error
    return None


def _check_theirs(
    problem: ForeignProblem, engine: Engine, report: Report, rng: random.Random
) -> GradientError | None:
    """Their ops are tried even if the totals agree, since those may agree by luck."""
    if error := _nothing_to_measure(problem):
        return error
    try:
        comparison = Comparison(problem)
    except Exception as crash:  # in their sweep: name the op at fault if we can
        if error := verdict_on(engine, problem, None):
            raise error from crash
        raise
    failed = _add_rows(comparison, report, rng)
    if error := _unsteady(problem, REPEATS_BEFORE_BLAME if failed else 1):
        return error
    if no_slope := failed and _no_slope(failed):
        return verdict_on(engine, problem, None) or no_slope
    return verdict_on(engine, problem, failed)


def _check_formula(
    problem: FormulaProblem, report: Report, rng: random.Random
) -> GradientError | None:
    """A formula has no rules to test, but its other rows can tell a wrong factor from a term."""
    report.claimant = problem.claimant
    if error := _nothing_to_measure(problem):
        return error
    failed = _add_rows(Comparison(problem), report, rng)
    error = _unsteady(problem, REPEATS_BEFORE_BLAME if failed else 1)
    if error or failed is None:
        return error
    others = [row for row in report.rows if row.verdict == "WRONG" and row.backprop]
    others = [row for row in others if row.backprop != failed.backprop]
    elsewhere = (others[0].backprop, others[0].slope) if others else None
    return _no_slope(failed) or GradientError(
        f"{failed.mismatch('your formula')}\n"
        f"Likely slip: {describe(failed.backprop, failed.slope, elsewhere)}.",
        "formula",
    )


def _add_rows(comparison: Comparison, report: Report, rng: random.Random) -> Row | None:
    """Add the comparison's rows to the report, and give the first that failed."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # NumPy's, where a long step overflows
        rows = comparison.rows(rng)
        # Rounding may be to blame, as in (x + 1e14) - 1e14, or in a gradient of 1e-17 for x / x.
        if not all(row.passed for row in rows) and comparison.problem.find_rounding():
            rows = Comparison(comparison.problem).rows(rng)
    report.rows += rows
    return next((row for row in rows if not row.passed), None)


def _sample_edges(problem: OwnProblem, budget: int, rng: random.Random) -> Iterable[edges.Edge]:
    return edges.sample(edges.edges(backprop.nodes(problem.root)), budget, rng)


def _nothing_to_measure(problem: Problem) -> GradientError | None:
    if not isfinite(problem.y):
        return _no_derivative(f"the result is {problem.y}")
    return _unsteady(problem, tries=2)


def _unsteady(problem: Problem, tries: int) -> GradientError | None:
    for _ in range(tries):
        if (again := problem.evaluate({})) != problem.y:
            return GradientError(
                f"f gives different results on the same input: {problem.y!r}, then {again!r}. "
                "Draw its random numbers once, outside f, and let it change no state.",
                "unsteady",
            )
    return None


def _no_slope(row: Row) -> GradientError | None:
    trouble = row.slope.trouble
    return _no_derivative(f"as {row.input} moves, {trouble}") if trouble else None


def _no_derivative(why: str) -> GradientError:
    return GradientError(f"there is no derivative to compare with: {why}.", "no derivative")
