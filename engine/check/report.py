"""What a check hands back: a table for the terminal and the notebook, a plot, or an error."""

from dataclasses import dataclass, field
from html import escape
from typing import Any, Literal, Self

from engine.check.curve import Curve
from engine.check.differences import Slope

Reason = Literal["rule", "kink", "detach", "cut", "engine", "no derivative", "unsteady"]

COLUMNS = ("input", "backprop", "numeric", "error", "bound", "verdict")
SHOWN = 60  # rows in a table. Those that failed are always among them
PLOTTED = 6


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

    def cells(self) -> tuple[str, ...]:
        """The row as text, one cell for each column."""
        sizes = ("", "") if self.slope.trouble else (f"{self.error:.2g}", f"{self.bound:.2g}")
        return self.input, f"{self.backprop:.9g}", str(self.slope), *sizes, self.verdict


@dataclass(repr=False)
class Report:
    """The `rows` of a check. Prints as a table, and shows as one in a notebook."""

    rows: list[Row] = field(default_factory=list)
    rules_tested: int = 0  # how many partials of single nodes were tested on their own

    def _shown(self, most: int) -> list[Row]:
        chosen = sorted(range(len(self.rows)), key=lambda number: self.rows[number].passed)[:most]
        return [self.rows[number] for number in sorted(chosen)]

    def _left_out(self) -> str:
        return f"and {len(self.rows) - SHOWN} more rows" if len(self.rows) > SHOWN else ""

    def __repr__(self) -> str:
        table = [COLUMNS, *(row.cells() for row in self._shown(SHOWN))]
        widths = [max(map(len, column)) for column in zip(*table)]
        lines = ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in table]
        return "\n".join([*lines, self._left_out()]).rstrip()

    def _repr_html_(self) -> str:
        def line(tag: str, cells: tuple[str, ...], style: str = "") -> str:
            start = f'<{tag} style="text-align:left;padding:.2em .8em;{style}">'
            return f"<tr>{''.join(f'{start}{escape(cell)}</{tag}>' for cell in cells)}</tr>"

        failed = "font-weight:bold;background:#d6272833"
        body = [line("td", row.cells(), "" if row.passed else failed) for row in self._shown(SHOWN)]
        # The classes keep a notebook from reading a label with dollar signs as mathematics.
        return (
            '<table class="tex2jax_ignore mathjax_ignore" style="border-collapse:collapse">'
            f"<thead>{line('th', COLUMNS)}</thead><tbody>{''.join(body)}</tbody></table>"
            f"{self._left_out()}"
        )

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
        lines, rows = [], self._shown(PLOTTED)
        for row in rows:
            steps, errors = _errors_by_step(row)
            lines += axes.plot(steps, errors, marker=".")
        axes.set(xlabel="step size", ylabel="|central difference - backprop|", xscale="log")
        if any(len(line.get_xdata()) for line in lines):
            axes.set_yscale("log")
        axes.set_title("Rounding spoils short steps, truncation long ones")
        axes.legend(lines, [f" {row.input}: {row.verdict}".replace("$", r"\$") for row in rows])
        axes.grid(alpha=0.3)
        return axes


def _errors_by_step(row: Row) -> tuple[list[float], list[float]]:
    curve, steps, errors = row.curve, [], []
    longest = max(abs(curve.x) or 1.0, 1000 * row.slope.step)
    for third in range(46):
        # Powers of two would often be exact, and hide the rounding that the plot is about.
        step = longest * 10 ** (third / 3 - 15)
        error = abs((curve.change(step) - curve.change(-step)) / (2 * step) - row.backprop)
        if error > 0:  # a logarithmic axis has no place for 0, nor for NaN
            steps.append(step)
            errors.append(error)
    return steps, errors


class GradientError(AssertionError):
    """A gradient check failed. `.reason` says how, `.op` names the op at fault, if there is one.

    The reasons: "rule", "kink", "detach", "cut" and "engine" (a fault in someone else's) mean a
    wrong gradient. "no derivative" and "unsteady" mean that there was nothing to compare it with.
    `.report` has the rows that were measured.
    """

    __module__ = "engine"  # as users import it, and so as a traceback should spell it

    def __init__(self, message: str, reason: Reason, op: str | None = None) -> None:
        super().__init__(message)
        self.reason, self.op, self.report = reason, op, Report()

    def with_report(self, report: Report) -> Self:
        """Attach the report, and end the message with its table."""
        self.report = report
        if report.rows:
            self.args = (f"{self}\n\n{report}",)
        return self

    def __reduce__(self) -> tuple[Any, ...]:  # without the report, which holds on to f
        return type(self), (str(self), self.reason, self.op)
