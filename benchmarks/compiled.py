"""A training step in `nn.fit(jit(loss), ...)` beside JAX and PyTorch.

python -m benchmarks.compiled [WORD]    (only the workloads with WORD in their name)
"""

import sys
from functools import partial

from benchmarks import contenders
from benchmarks.harness import (
    check_equal,
    duration,
    in_process,
    in_turns,
    print_header,
    print_row,
    seconds,
)
from benchmarks.models import WORKLOADS

CONTENDERS = ["gradwalk", "jax_scan", "jax_step", "pytorch"]


def losses(workload: str, contender: str, steps: int) -> list[float]:
    return [float(loss) for loss in getattr(contenders, contender)(WORKLOADS[workload], steps)()]


def per_step(workload: str, contender: str) -> float:
    steps = WORKLOADS[workload].steps
    steps = steps if contender in CONTENDERS[:2] else min(steps, 1000)
    train = getattr(contenders, contender)(WORKLOADS[workload], steps)
    train()
    return seconds(train, runs=3) / steps


def compile_time(workload: str, contender: str) -> float:
    """The first call of one step, with the library already imported."""
    return seconds(getattr(contenders, contender)(WORKLOADS[workload], 1))


def call_time(workload: str, contender: str) -> float:
    """A later call of one step: what each call costs before it trains."""
    train = getattr(contenders, contender)(WORKLOADS[workload], 1)
    train()
    return seconds(train, runs=5)


def compare_steps(workloads: list[str]) -> None:
    print_header("workload", "gradwalk", "JAX scan", "JAX step", "PyTorch", "to fastest", "target")
    for workload in workloads:
        first, *others = (in_process("compiled", "losses", workload, c, 10) for c in CONTENDERS)
        for other in others:
            check_equal(first, other)
        timings = {c: partial(in_process, "compiled", "per_step", workload, c) for c in CONTENDERS}
        times = list(in_turns(timings, rounds=3).values())
        ratio = f"{min(times[1:]) / times[0]:.2f}×"
        print_row(workload, *map(duration, times), ratio, WORKLOADS[workload].target)


def compare_starts() -> None:
    print_header("start-up", "gradwalk", "JAX scan", "ratio", "target")
    moons, letters = "moons, 100 rows", "letter model, batches of 32"

    def cold(contender: str) -> float:
        return seconds(lambda: in_process("compiled", "losses", moons, contender, 1000))

    timed = partial(partial, in_process, "compiled")
    for label, measure, target in [
        ("moons, new process to 1,000 steps", cold, "2×"),
        ("compiling moons", timed("compile_time", moons), "0.3 s"),
        ("compiling the letter model", timed("compile_time", letters), "2 s"),
        ("each further call, moons", timed("call_time", moons), ""),
        ("each further call, letter model", timed("call_time", letters), ""),
    ]:
        ours, theirs = in_turns({c: partial(measure, c) for c in CONTENDERS[:2]}, rounds=5).values()
        print_row(label, duration(ours), duration(theirs), f"{theirs / ours:.2f}×", target)


if __name__ == "__main__":
    word = sys.argv[1] if sys.argv[1:] else ""
    compare_steps([workload for workload in WORKLOADS if word in workload])
    if word in ("", "start-up"):
        print()
        compare_starts()
