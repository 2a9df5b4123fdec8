"""The pure-Python engine beside micrograd, and `bigram train` beside PyTorch and JAX.

python -m benchmarks.eager [NAMES]
"""

import json
import statistics
import subprocess
import sys
import timeit
import tracemalloc
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from benchmarks.harness import (
    check_equal,
    duration,
    in_process,
    in_turns,
    print_header,
    print_row,
    seconds,
)
from benchmarks.moons import moons, starting_weights

LIBRARIES = {"gradwalk": ("engine", "nn"), "micrograd": ("micrograd.engine", "micrograd.nn")}
Work = Callable[[], list[float]]


def expression(engine: Any, nn: Any) -> Work:
    """The same 25 ops, in the same order, as the example in micrograd's README."""

    def work() -> list[float]:
        x, y = engine.Value(-4.0), engine.Value(2.0)
        left = x + y
        right = x * y + y**3
        left = left + (left + 1)
        left = left + (1 + left + -x)
        right = right + (right * 2 + (y + x).relu())
        right = right + (3 * right + (y - x).relu())
        square = (left - right) ** 2
        result = square / 2.0 + 10.0 / square
        result.backward()
        return [result.data, x.grad, y.grad]

    return work


def moons_step(engine: Any, nn: Any, spelled: bool) -> Work:
    model, (points, labels) = nn.MLP(2, [16, 16, 1]), moons(100)
    numbers = (w for layer in starting_weights([2, 16, 16, 1]) for row in layer for w in row)
    parameters = model.parameters()
    for parameter, number in zip(parameters, numbers, strict=True):
        parameter.data = number

    def with_operators(x: Any) -> Any:
        for layer in model.layers:
            sums = [sum((w * v for w, v in zip(n.w, x)), n.b) for n in layer.neurons]
            x = sums[0] if len(sums) == 1 else [total.relu() for total in sums]
        return x

    def work() -> list[float]:
        scores = map(with_operators if spelled else model, points)
        loss = sum((1 - label * score).relu() for label, score in zip(labels, scores)) / 100
        for parameter in parameters:
            parameter.grad = 0.0
        loss.backward()
        for parameter in parameters:
            parameter.data -= 0.1 * parameter.grad
        return [loss.data, *(parameter.data for parameter in parameters)]

    return work


# For each workload: how to make it, the target, and how often one run repeats it.
WORKLOADS: dict[str, tuple[Callable[..., Work], int, int]] = {
    "small expression, build and backward": (expression, 2, 10_000),
    "moons step, spelled with `+`, `*` and `sum`": (partial(moons_step, spelled=True), 10, 2),
    "moons step, through `MLP`": (partial(moons_step, spelled=False), 47, 2),
}


def prepare(workload: str, library: str) -> Work:
    return WORKLOADS[workload][0](*map(import_module, LIBRARIES[library]))


def result(workload: str, library: str) -> list[float]:
    return prepare(workload, library)()


def timing(workload: str, library: str) -> float:
    """The median of five runs, after one to warm up. The collector stays on, as it is for users."""
    work, repeats = prepare(workload, library), WORKLOADS[workload][2]
    runs = timeit.repeat(work, "gc.enable()", number=repeats, repeat=6)
    return statistics.median(runs[1:]) / repeats


def chain(library: str, length: int) -> Any:
    node = factor = import_module(LIBRARIES[library][0]).Value(1.0)
    for _ in range(length):
        node = node * factor
    return node


def bytes_per_node(library: str) -> float:
    chain(library, 1)
    tracemalloc.start()
    kept = chain(library, 10_000)
    return tracemalloc.get_traced_memory()[0] / 10_000 * kept.data


def seconds_per_node(length: int) -> float:
    chain("gradwalk", 1)
    return seconds(lambda: chain("gradwalk", length).backward()) / length


def compare_training(names: str) -> None:
    commands = {
        "gradwalk": ["-m", "bigram", "train", names, "--json"],
        "PyTorch": ["-m", "benchmarks.bigram_peers", "torch", names],
        "JAX": ["-m", "benchmarks.bigram_peers", "jax", names],
    }
    runs = {
        name: partial(subprocess.check_output, [sys.executable, *command])
        for name, command in commands.items()
    }
    outcomes = [json.loads(run()) for run in runs.values()]
    check_equal([outcome["floor"] for outcome in outcomes], [outcomes[0]["floor"]] * 3)
    if any(outcome["loss"] - outcome["floor"] > 1e-3 for outcome in outcomes):
        raise SystemExit(f"a contender ended short of the floor: {outcomes}")
    times = in_turns({name: partial(seconds, run) for name, run in runs.items()}, rounds=7)
    ours = times.pop("gradwalk")
    peers = ", ".join(f"{name} {duration(time)}" for name, time in times.items())
    ratio = f"{min(times.values()) / ours:.1f}×"
    print_row("`bigram train`, whole process", duration(ours), peers, ratio, "5×")


def main() -> None:
    print_header("workload", "gradwalk", "peer", "ratio", "target")
    for workload, (_, target, _) in WORKLOADS.items():
        check_equal(*(in_process("eager", "result", workload, name) for name in LIBRARIES))
        timings = {
            name: partial(in_process, "eager", "timing", workload, name) for name in LIBRARIES
        }
        ours, theirs = in_turns(timings, rounds=5).values()
        peer = f"micrograd {duration(theirs)}"
        print_row(workload, duration(ours), peer, f"{theirs / ours:.2f}×", f"{target}×")

    ours, theirs = (in_process("eager", "bytes_per_node", name) for name in LIBRARIES)
    peer, ratio = f"micrograd {theirs:.0f} B", f"{theirs / ours:.1f}×"
    print_row("memory per node of a chain", f"{ours:.0f} B", peer, ratio, "200 B")

    lengths = {str(n): partial(in_process, "eager", "seconds_per_node", n) for n in (10**6, 10**5)}
    long, short = in_turns(lengths, rounds=5).values()
    peer, ratio = f"chain of 100,000: {duration(short)}", f"{long / short:.2f}× as long"
    print_row("time per node, chain of 1,000,000", duration(long), peer, ratio, "at most 2×")

    bundled = Path(__file__).parents[1] / "bigram" / "data" / "names.txt"
    compare_training(sys.argv[1] if sys.argv[1:] else str(bundled))


if __name__ == "__main__":
    main()
