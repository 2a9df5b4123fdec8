"""How long pictures, step lists and steppers take. Run as `python -m benchmarks.pictures`."""

import random
from collections.abc import Callable
from time import perf_counter

import engine
import nn
from engine import Value, draw, explain, steps
from engine.backprop import nodes


def tree(size: int) -> Value:
    """An expression of `size` nodes, with about as many edges."""
    level = [Value(random.uniform(-1, 1)) for _ in range(size // 2)]
    for place in range(0, size - 2, 2):
        left, right = level[place : place + 2]
        level.append(left * right if place % 4 else left + right)
    return finished(level[-1].tanh())


def chain(size: int) -> Value:
    """The deepest graph of `size` nodes."""
    x = y = Value(0.5)
    for _ in range(size // 2):
        y = (y * x).sin()
    return finished(y)


def batch(size: int) -> Value:
    """The loss of an MLP over enough examples to make about `size` nodes."""
    model = nn.MLP(2, [16, 16, 1])
    points = [[random.random(), random.random()] for _ in range(size // 67)]
    return finished(engine.mean((model(point) - 1) ** 2 for point in points))


def finished(y: Value) -> Value:
    """`y`, after its backward pass."""
    y.backward()
    return y


def picture(y: Value, **options: int) -> str:
    """From the graph to the SVG that a notebook shows."""
    return f"{len(draw(y, **options)._repr_svg_().encode()) / 1000:,.0f} kB"


def page(y: Value, **options: int) -> str:
    """From the graph to the whole page, or to the refusal of a view that is too large."""
    try:
        return f"{len(explain(y, **options).html.encode()) / 1000:,.0f} kB"
    except ValueError:
        return "refused"


def sentences(y: Value) -> str:
    """Every step, put into words."""
    return f"{len([str(step) for step in steps(y)]):,} steps"


def report(job: str, run: Callable[..., str], y: Value, target: str = "", **options: int) -> None:
    """Print one row: the best of three runs, or a single run if it is long."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 3:
        start = perf_counter()
        result = run(y, **options)
        times.append(perf_counter() - start)
    row = f"| {job} | {len(nodes(y)):,} | {min(times):.3f} s | {result} | {target} |"
    print(row, flush=True)


def main() -> None:
    """Print a Markdown table. The second row of each pair is ten times the usual size."""
    random.seed(0)
    picture(tree(4))  # loads Graphviz and its fonts
    print("| job | nodes | time | result | target |\n| --- | ---: | ---: | ---: | --- |")
    report("draw, unfolded", picture, tree(50), "0.1 s")
    report("draw, unfolded", picture, tree(500), limit=500)
    report("explain, 500 steps, unfolded", page, tree(502), "1 s, 1 MB", limit=502)
    report("explain, 500 steps in a chain", page, chain(334), "1 s, 1 MB", limit=335)
    report("explain, 5,000 steps, unfolded", page, tree(5002), "a quick refusal", limit=5002)
    report("explain, 5,000 steps, folded", page, tree(5002))
    report("steps, as sentences", sentences, tree(10_000))
    report("steps, as sentences", sentences, tree(100_000))
    report("draw a chain, folded", picture, chain(1_000_000), "seconds")
    report("draw a chain, folded", picture, chain(10_000_000))
    report("draw an MLP's batch loss, folded", picture, batch(100_000))
    report("draw an MLP's batch loss, folded", picture, batch(1_000_000), "seconds")


if __name__ == "__main__":
    main()
