"""Compiled training beside JAX.

python -m benchmarks.compiled [WORD ...] [--names FILE] [--all-peers] [--rounds N]

With WORDs, it runs only the rows that have one of them in their name. "start-up" and "features"
are the second and third tables, and "other" is a set of further shapes.
"""

import argparse
import random
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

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
from benchmarks.models import LETTERS, OTHERS, SEED, WORKLOADS

EVERYTHING = WORKLOADS | OTHERS
PEERS = {"jax_scan": "JAX scan", "jax_step": "JAX step", "pytorch": "PyTorch"}
MOONS, LETTER_MODEL = "moons, 100 rows", "letter model, batches of 32"
TRANSFORMER, SPELLED = "transformer, one name a step", "transformer, spelled with sum"
SYMBOLS, PAIRS = "bigram, a row for each symbol", "bigram, a row for each pair"
BUNDLED = Path(__file__).parents[1] / "bigram" / "data" / "names.txt"
CHECKED_STEPS = 10

# What is measured. Each of these runs in a process of its own.


def train(name: str, contender: str, steps: int, names: str) -> tuple[list[float], float]:
    """The first losses of a run, and the time of one step."""
    workload = EVERYTHING[name]
    if workload.kind in ("transformer", "spelled"):
        from benchmarks import transformer_contenders

        losses, step = getattr(transformer_contenders, contender)(workload, steps, names)
    else:
        run = getattr(contenders, contender)(workload, steps)
        started = time.perf_counter()
        losses = run()
        step = (time.perf_counter() - started) / steps
    return [float(loss) for loss in losses[:CHECKED_STEPS]], step


def compile_time(name: str, contender: str) -> float:
    """From the weights and the data to code that is ready, with the library imported already."""
    import importlib

    for module in ["nn", "engine.jit.function"] if contender == "gradwalk" else ["jax"]:
        importlib.import_module(module)
    return seconds(lambda: getattr(contenders, contender)(EVERYTHING[name], 1))


def call_time(name: str, contender: str) -> float:
    """A later call of one step: what each call costs before it trains."""
    return seconds(getattr(contenders, contender)(EVERYTHING[name], 1), runs=5)


def own_loop() -> list[float]:
    """The loss and backward() of a batch through `bind`; a step of SGD; a step of Adam."""
    import engine
    import nn

    function, parameters, data = contenders.gradwalk_model(LETTERS)
    loss, rows = engine.jit(function).bind(*data), random.sample(range(LETTERS.rows), 32)
    works = [lambda: loss(rows).backward(), nn.SGD(parameters).step, nn.Adam(parameters).step]
    return [seconds(work, runs=41) for work in works]


def batch_norm() -> float:
    """The first step of the letter model with batch norm, for which a row is a batch of 32."""
    import numpy as np

    import engine
    import nn

    embedding, hidden, head = nn.Embedding(27, 10), nn.Layer(30, 200, None), nn.Layer(200, 27, None)
    gains, shifts = engine.values([1.0] * 200), engine.values([0.0] * 200)

    def normalise(unit: Any, gain: Any, shift: Any) -> Any:
        mean = engine.mean(unit)
        centred = [x - mean for x in unit]
        scale = gain / engine.sqrt(engine.mean(x**2 for x in centred) + 1e-5)
        return [engine.tanh(x * scale + shift) for x in centred]

    def loss(contexts: Any, targets: Any) -> Any:
        rows = [hidden([x for i in context for x in embedding[i]]) for context in contexts]
        rows = list(zip(*map(normalise, zip(*rows), gains, shifts)))
        return engine.mean(map(nn.cross_entropy, map(head, rows), targets))

    rng = np.random.default_rng(SEED)
    data = rng.integers(27, size=(100, 32, 3)).tolist(), rng.integers(27, size=(100, 32)).tolist()
    optimizer = nn.SGD(
        [embedding.parameters(), hidden.parameters(), head.parameters(), gains, shifts]
    )
    return seconds(lambda: nn.fit(engine.jit(loss), optimizer, data, 1, 1))


def recurrent(clip: float | None) -> float:
    """A step of an RNN of 16 units over 20 numbers, on batches of 32."""
    import numpy as np

    import engine
    import nn

    random.seed(SEED)
    cell, head = nn.Layer(17, 16, engine.tanh), nn.Layer(16, 1, None)

    @engine.jit
    def loss(xs: Any, y: Any) -> Any:
        state = [0.0] * 16
        for x in xs:
            state = cell([x, *state])
        return (head(state) - y) ** 2

    xs = np.random.default_rng(SEED).normal(size=(1000, 20))
    optimizer, data = nn.Adam(cell.parameters() + head.parameters()), (xs, xs.sum(1))
    fit = partial(nn.fit, loss, optimizer, data, batch_size=32, clip=clip, progress=False)
    fit(steps=1)
    return seconds(lambda: fit(steps=10_000)) / 10_000


# The tables.


class Tables:
    def __init__(self, words: list[str], names: str, peers: list[str], rounds: int) -> None:
        self.words, self.names, self.peers, self.rounds = words, names, peers, rounds

    def is_chosen(self, name: str) -> bool:
        return any(word in name for word in self.words) if self.words else name not in OTHERS

    def start_table(self, names: Iterable[str], *header: Any) -> list[str]:
        """The chosen names, under a header if there are any."""
        if chosen := list(filter(self.is_chosen, names)):
            print()
            print_header(*header)
        return chosen

    def step_time(self, name: str, contender: str, expected: list[float]) -> float:
        steps = EVERYTHING[name].steps
        steps = steps if contender in ("gradwalk", "jax_scan") else min(steps, 1000)
        losses, step = in_process("compiled", "train", name, contender, steps, self.names)
        check_equal(losses, expected)
        return float(step)

    def steps(self) -> None:
        header = "workload", "gradwalk", *map(PEERS.get, self.peers), "to fastest", "target"
        ours = {}
        for name in self.start_table(EVERYTHING, *header):
            workload = EVERYTHING[name]
            peers = ["jax_scan"] if "transformer" in name else self.peers
            plain = TRANSFORMER if name == SPELLED else name
            expected, _ = in_process(
                "compiled", "train", plain, "gradwalk", CHECKED_STEPS, self.names
            )
            timings = {c: partial(self.step_time, name, c, expected) for c in ["gradwalk", *peers]}
            ours[name], *theirs = in_turns(timings, self.rounds).values()
            cells = [*map(duration, theirs), *[""] * (len(self.peers) - len(peers))]
            print_row(
                name,
                duration(ours[name]),
                *cells,
                f"{min(theirs) / ours[name]:.2f}×",
                workload.target,
            )
        if SYMBOLS in ours and PAIRS in ours:
            print(f"\nBigram by pairs, to by symbols: {ours[SYMBOLS] / ours[PAIRS]:.2f}× (0.5×)")

    def starts(self) -> None:
        def cold(name: str, contender: str) -> float:
            return seconds(
                lambda: in_process("compiled", "train", name, contender, 1000, self.names)
            )

        timed = partial(partial, in_process, "compiled")
        rows: list[tuple[str, Callable[[str], float], str]] = [
            ("transformer, new process to 1,000 steps", partial(cold, TRANSFORMER), "1×"),
            ("transformer spelled with sum, likewise", partial(cold, SPELLED), "10 s"),
            ("moons, new process to 1,000 steps", partial(cold, MOONS), "2×"),
            ("compiling moons", timed("compile_time", MOONS), "0.3 s"),
            ("compiling the letter model", timed("compile_time", LETTER_MODEL), "1×"),
            ("each further call, moons", timed("call_time", MOONS), ""),
            ("each further call, letter model", timed("call_time", LETTER_MODEL), ""),
        ]
        names = [f"start-up {label}" for label, _, _ in rows]
        self.start_table(names, "start-up", "gradwalk", "JAX scan", "ratio", "target")
        for label, measure, target in rows:
            if self.is_chosen(f"start-up {label}"):
                timings = {c: partial(measure, c) for c in ("gradwalk", "jax_scan")}
                ours, theirs = in_turns(timings, self.rounds).values()
                print_row(label, duration(ours), duration(theirs), f"{theirs / ours:.2f}×", target)

    def features(self) -> None:
        timed = partial(partial, in_process, "compiled")
        names = [f"features {name}" for name in ("batch norm", "own loop", "RNN")]
        self.start_table(names, "features", "gradwalk", "beside", "as long", "target")
        if self.is_chosen("features batch norm"):
            [first] = in_turns({"first": timed("batch_norm")}, self.rounds).values()
            print_row("letter model with batch norm, first step", duration(first), "", "", "3 s")
        if self.is_chosen("features own loop"):
            ours, *steps = in_process("compiled", "own_loop")
            for name, step in zip(("SGD", "Adam"), steps):
                label, beside = (
                    "own loop: letter model's loss and backward()",
                    f"{name}.step() {duration(step)}",
                )
                print_row(label, duration(ours), beside, f"{ours / step:.2f}×", "at most 2×")
        if self.is_chosen("features RNN"):
            timings = {"with": timed("recurrent", 0.5), "without": timed("recurrent", None)}
            ours, plain = in_turns(timings, self.rounds).values()
            label, beside = "a 20-step RNN with clipping", f"without {duration(plain)}"
            print_row(label, duration(ours), beside, f"{ours / plain:.2f}×", "at most 1.2×")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--names", default=str(BUNDLED), help="the transformer's list of names")
    parser.add_argument(
        "--all-peers", action="store_true", help="also JAX step by step, and PyTorch"
    )
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    peers = list(PEERS) if options.all_peers else ["jax_scan"]
    tables = Tables(options.words, options.names, peers, options.rounds)
    for table in tables.steps, tables.starts, tables.features:
        table()


if __name__ == "__main__":
    main()
