"""How long pictures, step lists and steppers take. Run as `python -m benchmarks.pictures`.

The rows about the page need the playwright package and Chromium on PATH.
"""

import random
import shutil
import statistics
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import engine
import nn
from benchmarks.harness import duration, in_turns, print_header, print_row, seconds
from benchmarks.moons import moons
from benchmarks.transformer import Sizes, encode, make_loss, spelled_dot, starting_weights
from engine import Value, draw, explain, steps, trace
from engine.backprop import nodes

# Presses a button 40 times, and gives the milliseconds until the page is laid out again. After
# each press of Into it presses Out and Next, so that it enters one box after another.
TIME_PRESSES = """(id) => {
  const press = (id) => document.getElementById(id).click();
  const times = [];
  press("to-backward");
  for (let tries = 0; times.length < 40 && tries < 400; tries++) {
    if (document.getElementById(id).ariaDisabled === "false") {
      const start = performance.now();
      press(id);
      document.body.getBoundingClientRect();
      times.push(performance.now() - start);
      if (id === "into") press("out");
    }
    if (id === "into") press("next");
  }
  return times;
}"""


def transformer() -> Callable[[], Value]:
    """The loss on a five-letter name, with each dot product spelled out."""
    weights = {name: engine.values(w) for name, w in starting_weights(Sizes()).items()}
    return partial(make_loss(weights, Sizes(), spelled_dot), encode("grace"))


def moons_loss(rows: int = 100) -> Callable[[], Value]:
    """The hinge loss of a 2-16-16-1 network."""
    model, (points, labels) = nn.MLP(2, [16, 16, 1]), moons(rows)
    return lambda: engine.mean((1 - y * model(x)).relu() for x, y in zip(points, labels))


def traced(forward: Callable[[], Value]) -> Value:
    """The result of a forward pass that remembers its source."""
    with trace():
        return forward()


def tree(size: int) -> Value:
    """An expression of `size` nodes, with about as many edges."""
    level = [Value(random.uniform(-1, 1)) for _ in range(size // 2)]
    for place in range(0, size - 2, 2):
        left, right = level[place : place + 2]
        level.append(left * right if place % 4 else left + right)
    result: Value = level[-1].tanh()
    return result


def chain(size: int) -> Value:
    """The deepest graph of `size` nodes."""
    x = y = Value(0.5)
    for _ in range(size // 2):
        y = (y * x).sin()
    return y


def picture(y: Value, **options: Any) -> str:
    """From the graph to the SVG that a notebook shows."""
    return f"{len(draw(y, **options)._repr_svg_().encode()) / 1000:,.0f} kB"


def page(y: Value, **options: Any) -> str:
    """From the graph to the whole page, or to the refusal of one that is too large."""
    try:
        return f"{len(explain(y, **options).html.encode()) / 1000:,.0f} kB"
    except ValueError:
        return "refused"


def sentences(y: Value) -> str:
    """Every step, put into words."""
    return f"{len([str(step) for step in steps(y)]):,} steps"


def report(job: str, run: Callable[..., str], y: Value, target: str = "", **options: int) -> None:
    """Print one row: the median of three runs, or of fewer if they are long."""
    y.backward()
    times: list[float] = []
    while len(times) < 3 and sum(times) < 4:
        start = perf_counter()
        result = run(y, **options)
        times.append(perf_counter() - start)
    print_row(job, f"{len(nodes(y)):,}", duration(statistics.median(times)), result, target)


def report_in_browser(name: str, y: Value) -> None:
    """How long the saved page takes to open, to step and to enter a box."""
    from playwright.sync_api import sync_playwright

    size = f"{len(nodes(y)):,}"
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        explain(y).save(file := Path(folder, "page.html"))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        opening = []
        for _ in range(3):
            tab = browser.new_page(viewport={"width": 1280, "height": 720})
            start = perf_counter()
            tab.goto(file.as_uri())
            tab.wait_for_selector("main[aria-busy=false]")
            opening.append(perf_counter() - start)
        print_row(f"{name}: open the page", size, duration(statistics.median(opening)), "", "2 s")
        for job, button in (("a step", "next"), ("enter a box", "into")):
            times = [time / 1000 for time in tab.evaluate(TIME_PRESSES, button)]
            slowest = f"slowest {duration(max(times))}"
            print_row(f"{name}: {job}", size, duration(statistics.median(times)), slowest, "50 ms")


def report_tracing(name: str, forward: Callable[[], Value]) -> None:
    """What recording under `trace` costs, against the plain forward pass."""
    contenders: dict[str, Callable[[], Value]] = {
        "plain": forward,
        "traced": partial(traced, forward),
    }
    times = in_turns({key: partial(seconds, run) for key, run in contenders.items()}, rounds=15)
    ratio = f"{times['traced'] / times['plain']:.1f}× the plain pass"
    size = f"{len(nodes(forward())):,}"
    print_row(f"{name}: record under trace", size, duration(times["traced"]), ratio, "5×")


def main() -> None:
    """Print a Markdown table."""
    random.seed(0)
    picture(tree(4))  # finds Graphviz
    print_header("job", "nodes", "time", "result", "target")
    models = {"transformer": transformer(), "moons": moons_loss()}
    for name, forward in models.items():  # first, while the collector has no other graph to walk
        report_tracing(name, forward)
    for name, forward in models.items():
        report(f"{name}: explain", page, y := traced(forward), "5 s, 5 MB")
        report_in_browser(name, y)
        report(f"{name}: explain, with no trace", page, forward(), "5 s, 5 MB")
    report("draw, every node", picture, tree(50), "0.1 s", limit=50)
    report("draw, every node", picture, tree(500), limit=500)
    report("explain, 500 steps in one picture", page, tree(502), "1 s, 1 MB", limit=502)
    report("explain, 500 steps in a chain", page, chain(334), "1 s, 1 MB")
    report("explain, 5,000 steps in one picture", page, tree(5002), "a quick refusal", limit=5002)
    report("explain, 5,000 steps", page, tree(5002))
    report("explain, past its size", page, chain(400_000), "a quick refusal")
    report("steps, as sentences", sentences, tree(100_000))
    report("draw a chain", picture, chain(1_000_000), "seconds")
    report("draw an MLP's batch loss", picture, moons_loss(1400)())


if __name__ == "__main__":
    main()
