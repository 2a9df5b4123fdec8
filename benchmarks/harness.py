"""Timing contenders side by side, each in a process of its own."""

import json
import math
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any


def in_process(module: str, function: str, *arguments: object) -> Any:
    """What `function(*arguments)` of a benchmark module returns in a new interpreter."""
    program = (
        f"import json, sys; from benchmarks.{module} import {function} as f; "
        "print(json.dumps(f(*json.loads(sys.argv[1]))))"
    )
    output = subprocess.check_output([sys.executable, "-c", program, json.dumps(arguments)])
    return json.loads(output)


def seconds(work: Callable[[], object], runs: int = 1) -> float:
    """The median time of `work`."""
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def in_turns(contenders: dict[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """Each contender's median figure. They take turns, so a slow spell hits all alike."""
    figures = [[measure() for measure in contenders.values()] for _ in range(rounds)]
    return dict(zip(contenders, map(statistics.median, zip(*figures))))


def check_equal(ours: Sequence[float], theirs: Sequence[float], tolerance: float = 1e-9) -> None:
    for x, y in zip(ours, theirs, strict=True):
        if not math.isclose(x, y, rel_tol=tolerance, abs_tol=1e-12):
            raise SystemExit(f"the contenders disagree: {x} against {y}")


def duration(time: float) -> str:
    unit, scale = ("s", 1) if time >= 1 else ("ms", 1e3) if time >= 1e-3 else ("µs", 1e6)
    return f"{float(f'{time * scale:.3g}'):g} {unit}"


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells: str) -> None:
    print_row(*cells)
    print_row(*["---"] * len(cells))
