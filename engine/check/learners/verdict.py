"""The verdict on someone else's engine, as far as one function uses it."""

from engine.check.learners.diagnosis import Diagnosis
from engine.check.learners.engine import Engine
from engine.check.learners.uses import uses_in
from engine.check.results.errors import GradientError
from engine.check.results.report import Row
from engine.check.totals.problem import Problem
from engine.graph.foreign import nodes_behind, preserved

__tracebackhide__ = True


def verdict_on(engine: Engine, problem: Problem, failed: Row | None) -> GradientError | None:
    """The error for the sweep and the ops that f uses, or else for a row that `failed`."""
    uses = uses_in(engine, problem.call)
    # An op may reach for other Values of f's, and then the probes would add to their gradients.
    graph = nodes_behind(problem.root) if engine.owns(problem.root) else []
    with engine.quiet(), preserved(graph):
        diagnosis = Diagnosis(engine, uses)
        if failed and not diagnosis.faults:  # the slip may be tiny, or show only at f's numbers
            diagnosis = Diagnosis(engine, uses, thorough=True)
        if diagnosis.faults:
            return GradientError.listing(diagnosis.faults)
        if failed is None:
            return None
        tried = [diagnosis.trials[use] for use in uses if use in diagnosis.trials]
        kinks = [(trial.use, place) for trial in tried if (place := trial.kink())]
    names = ", ".join(dict.fromkeys(trial.use.name for trial in tried))
    passes = f"The sweep is right, and so is each of these on its own: {names}.\n" if names else ""
    if kinks:
        use, place = kinks[0]
        advice = (
            f"But {use.name!r} sits on its kink: {place}. Check at a point a little to one side."
        )
        return GradientError(f"{failed.mismatch()}\n{passes}{advice}", "engine", use.name)
    return GradientError(
        f"{failed.mismatch()}\n{passes}Look for a .{engine.layout.number} that cuts the graph "
        f"between {failed.input} and the result, by being used as a number or wrapped in a new "
        f"{engine.kind.__name__}.",
        "engine",
    )
