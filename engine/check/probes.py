"""Another engine's rules cannot be read, so try it on tiny graphs that each show one slip."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from engine.check import rules
from engine.check.problem import Problem
from engine.check.report import Row
from engine.check.totals import Totals

METHODS = ("exp", "log", "sqrt", "tanh", "sigmoid", "sin", "cos")


def _call_method(name: str, a: Any, b: Any) -> Any:
    return getattr(a, name)()


ALONE: dict[str, Callable[..., Any]] = {
    "a + b": lambda a, b: a + b,
    "a * b": lambda a, b: a * b,
    "a ** 3": lambda a, b: a**3,
    "-a": lambda a, b: -a,
    "a - b": lambda a, b: a - b,
    "a / b": lambda a, b: a / b,
    "a.relu() + b.relu()": lambda a, b: a.relu() + b.relu(),
} | {f"a.{name}()": partial(_call_method, name) for name in METHODS}
SHARED: dict[str, Callable[..., Any]] = {
    "a + a": lambda a, b: a + a,
    "a * a": lambda a, b: a * a,
}
DIAMONDS: dict[str, Callable[..., Any]] = {
    "h = a * b; h * b * b + h": lambda a, b: (h := a * b) * b * b + h,
    "h = a * b; h + h * b * b": lambda a, b: (h := a * b) + h * b * b,
}


def diagnose(kind: Callable[[float], Any], row: Row) -> str:
    """What the first probe to fail says about the engine whose Values `kind` makes."""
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
