"""The error that a failed check raises, and the faults that it lists."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

from engine.check.results.report import Report

Reason = Literal["rule", "kink", "detach", "cut", "engine", "formula", "no derivative", "unsteady"]
Slip = Literal["rule", "overwrites", "no upstream", "order", "no seed"]


@dataclass(frozen=True)
class Line:
    """A line of someone's source code."""

    file: str
    number: int
    text: str  # empty if Python does not have the source

    def __str__(self) -> str:
        # Jupyter compiles each cell as a file of its own, whose name means nothing to the reader.
        in_cell = "ipykernel_" in self.file or self.file.startswith("<ipython-input")
        place = f"line {self.number} of " + ("its cell" if in_cell else self.file)
        return f"{place}:\n    {self.text}" if self.text else f"{place}."


@dataclass(frozen=True)
class Fault:
    """One slip in someone else's engine. `op` is None if it is in the sweep."""

    op: str | None
    slip: Slip
    text: str
    line: Line | None = None

    def __str__(self) -> str:
        return f"{self.text}\nSee {self.line}" if self.line else self.text


class GradientError(AssertionError):
    """A gradient check failed.

    `.reason` says how. "rule", "kink", "detach", "cut", "engine" (a fault in someone else's) and
    "formula" (one derived by hand) mean a wrong gradient. "no derivative" and "unsteady" mean that
    there was nothing to compare it with. `.op` names the op at fault, if there is one, and `.slip`
    the kind of mistake. For someone else's engine, those two describe the first of the `.faults`.
    `.report` has the rows that were measured.
    """

    __module__ = "engine"  # as users import it, and so as a traceback should spell it

    def __init__(
        self,
        message: str,
        reason: Reason,
        op: str | None = None,
        slip: Slip | None = None,
        faults: Sequence[Fault] = (),
    ) -> None:
        super().__init__(message)
        self.reason, self.op, self.slip, self.faults = reason, op, slip, list(faults)
        self.report: Any = Report()

    @classmethod
    def listing(cls, faults: Sequence[Fault]) -> Self:
        """The error for one or more faults in someone else's engine."""
        message = str(faults[0])
        if len(faults) > 1:
            items = [f"{number}. {fault}" for number, fault in enumerate(faults, 1)]
            items = [item.replace("\n", "\n   ") for item in items]
            message = "\n\n".join([f"your engine has {len(faults)} faults.", *items])
        return cls(message, "engine", faults[0].op, faults[0].slip, faults)

    def with_report(self, report: Any) -> Self:
        """Attach the report, and end the message with its table."""
        self.report = report
        if report.rows:
            self.args = (f"{self}\n\n{report}",)
        return self

    def __reduce__(self) -> tuple[Any, ...]:  # without the report, which holds on to f
        return type(self), (str(self), self.reason, self.op, self.slip, self.faults)
