"""Arguments, side effects, and how the outcome is shown."""

import itertools
import math
import pickle
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from engine import GradientError, Value, gradcheck, sin
from tests.check.helpers import failure, scaled


@pytest.mark.parametrize("breaks_at", [0, 1, 10, None])
@pytest.mark.parametrize("op", [sin, scaled("sin", 2)])
def test_everything_is_restored(op, breaks_at):
    a, weight, calls = Value(2.0), Value(3.0), itertools.count()
    shared = weight * weight
    a.grad, weight.grad, shared.grad = 0.1, 0.2, 0.3

    def f(x):
        if next(calls) == breaks_at:
            raise KeyboardInterrupt
        return op(x) * shared

    with suppress(KeyboardInterrupt, GradientError):
        gradcheck(f, a, order=2)
    assert (a.data, a.grad, weight.grad, shared.grad) == (2.0, 0.1, 0.2, 0.3)


@pytest.mark.parametrize(
    "arguments, options, kind, words",
    [
        ((Value(1.0) * 2,), {}, TypeError, "needs a function"),
        ((sin,), {}, ValueError, "no finite input"),
        ((sin, "2"), {}, TypeError, "real number"),
        ((sin, math.nan), {}, ValueError, "NaN"),
        ((sin, Value(1.0) * 2), {}, TypeError, "a leaf"),
        ((sin, 1.0), {"order": 3}, ValueError, "1 or 2"),
        ((sin, 1.0), {"wrt": [1.0]}, TypeError, "wrt takes Values"),
        ((lambda x: [x, x], 1.0), {}, TypeError, "one Value"),
        ((lambda x: x.log(), -1.0), {}, ValueError, "log"),
    ],
)
def test_bad_input(arguments, options, kind, words):
    with pytest.raises(kind, match=words):
        gradcheck(*arguments, **options)


def test_an_array_stays_an_array():
    matrix = np.array([[1, 2], [3, 4]], dtype=np.float32)
    row = gradcheck(lambda m: (m @ m).sum(), matrix).rows[1]
    assert (row.input, row.numeric) == ("m[0][1]", 11)


def test_the_table():
    heading, first, second = str(gradcheck(lambda a, b: a * b, 2, Value(3, "w"))).splitlines()
    assert heading.split() == ["input", "backprop", "numeric", "error", "bound", "verdict"]
    assert first.split() == ["a", "3", "3", "0", "3e-09", "ok"]
    assert second.startswith("w ")


def test_a_long_table_keeps_its_failure():
    report = gradcheck(sin, 1.0)
    report.rows *= 80
    report.rows += failure(scaled("sin", 2), 1.0).report.rows
    assert "WRONG" in str(report) and str(report).endswith("and 21 more rows")


def test_labels_stay_text_in_html():
    page = gradcheck(sin, Value(1.0, "</td><script>"))._repr_html_()
    assert "&lt;/td&gt;&lt;script&gt;" in page and "<script>" not in page


def test_an_error_can_cross_processes():
    error = failure(scaled("sin", 2), 1.0)
    copy = pickle.loads(pickle.dumps(error))
    assert isinstance(copy, AssertionError)
    assert (str(copy), copy.reason, copy.op) == (str(error), "rule", "sin")


def test_the_plot_is_a_v_at_the_point_that_was_checked():
    from matplotlib.figure import Figure

    x, figure = Value(1.0, "$x^$"), Figure()
    report = gradcheck(sin, x)
    x.data = 5.0
    errors = report.plot(figure.subplots()).lines[0].get_ydata()
    figure.draw_without_rendering()
    assert min(errors) < 1e-10 and min(errors[0], errors[-1]) > 1e-4
    assert x.data == 5.0


def test_plotting_without_matplotlib(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[plot\]"'):
        gradcheck(sin, 1.0).plot()


def test_a_failure_in_pytest_shows_none_of_our_frames(tmp_path, monkeypatch):
    test = tmp_path / "test_mine.py"
    test.write_text(
        "from engine import gradcheck\n"
        "def test_wrong(): gradcheck(lambda x: x * x.data, 2.0)\n"
        "def test_broken(): gradcheck(lambda x: x.typo, 2.0)\n"
    )
    command = [sys.executable, "-m", "pytest", str(test)]
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    shown = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert "GradientError: the gradient of x is wrong" in shown.stdout and "typo" in shown.stdout
    assert str(Path("engine", "check")) not in shown.stdout
