"""The gradients of one function beside its measured slopes, as a table or as a plot."""

from dataclasses import dataclass, field
from typing import Any

from engine.check.differences import Curve, Slope, central_difference
from engine.check.results.table import Table

PLOTTED = 6  # more lines than this cannot be told apart
DECADES, STEPS_PER_DECADE = 15, 3  # a float has about 16 digits, so a shorter step is lost


@dataclass(frozen=True)
class Row:
    """One gradient, or that along one direction, beside the measured slope."""

    input: str
    backprop: float
    slope: Slope
    index: int | None = field(repr=False)  # which input, or None for a direction
    curve: Curve = field(repr=False)

    @property
    def numeric(self) -> float:
        """The slope from finite differences. At a kink, see `slope.left` and `slope.right`."""
        return self.slope.value

    @property
    def error(self) -> float:
        """How far backprop is from the numeric slope, or at a kink from the range of slopes."""
        return self.slope.distance(self.backprop)

    @property
    def bound(self) -> float:
        """The largest error that passes."""
        return self.slope.bound

    @property
    def passed(self) -> bool:
        """Whether the error is within the bound."""
        return self.slope.admits(self.backprop)

    @property
    def verdict(self) -> str:
        """One of "ok", "kink" (which passes), "WRONG" and "NO DERIVATIVE"."""
        if self.passed:
            return "kink" if self.slope.kink else "ok"
        return "NO DERIVATIVE" if self.slope.trouble else "WRONG"

    def mismatch(self, claimant: str = "backprop") -> str:
        """A row that failed, as a sentence."""
        return (
            f"the gradient of {self.input} is wrong: "
            f"{claimant} gives {self.backprop:.9g}, but the slope is {self.slope}."
        )

    def cells(self) -> tuple[str, ...]:
        """The row as text, one cell for each column."""
        sizes = ("", "") if self.slope.trouble else (f"{self.error:.2g}", f"{self.bound:.2g}")
        return self.input, f"{self.backprop:.9g}", str(self.slope), *sizes, self.verdict


@dataclass(repr=False)
class Report(Table[Row]):
    """The `rows` of a check. Prints as a table, and shows as one in a notebook."""

    rows: list[Row] = field(default_factory=list)
    rules_tested: int = 0  # how many partials of single ops were tested on their own
    claimant: str = "backprop"  # what gave the gradients

    @property
    def columns(self) -> tuple[str, ...]:
        """The headings of the table."""
        return "input", self.claimant, "numeric", "error", "bound", "verdict"

    def plot(self, axes: Any = None) -> Any:
        """Plot how far a central difference is from backprop at each step size; return the axes.

        A right gradient gives a V: rounding on the left, truncation on the right. A wrong one
        gives a flat floor. This calls `f` again, at the point that was checked.
        """
        if axes is None:
            try:
                from matplotlib import pyplot
            except ImportError:
                raise ImportError(
                    'plots need `pip install matplotlib`; in a clone, pip install ".[plot]"'
                ) from None
            axes = pyplot.subplots(layout="constrained")[1]
        lines, rows = [], self.shown(PLOTTED)
        for row in rows:
            steps, errors = _errors_by_step(row)
            lines += axes.plot(steps, errors, marker=".")
        axes.set(xlabel="step size", xscale="log")
        axes.set_ylabel(f"|central difference - {self.claimant}|")
        if any(len(line.get_xdata()) for line in lines):
            axes.set_yscale("log")
        axes.set_title("Rounding spoils short steps, truncation long ones")
        axes.legend(lines, [f" {row.input}: {row.verdict}".replace("$", r"\$") for row in rows])
        axes.grid(alpha=0.3)
        return axes


def _errors_by_step(row: Row) -> tuple[list[float], list[float]]:
    steps, errors = [], []
    longest = max(abs(row.curve.x) or 1.0, 1000 * row.slope.step)  # well past the best step
    for count in range(DECADES * STEPS_PER_DECADE + 1):
        # Powers of two would often be exact, and hide the rounding that the plot is about.
        step = longest * 10 ** (count / STEPS_PER_DECADE - DECADES)
        error = abs(central_difference(row.curve.change, 0.0, step) - row.backprop)
        if error > 0:  # a logarithmic axis has no place for 0, nor for NaN
            steps.append(step)
            errors.append(error)
    return steps, errors
