"""What `fit`'s checks add to an eager step, and how long `diagnose` takes.

python -m benchmarks.training
"""

import random
import sys
from collections.abc import Callable, Sequence
from typing import Any
from unittest import mock

import engine
import nn
from benchmarks.harness import (
    check_equal,
    duration,
    in_process,
    in_turns,
    print_header,
    print_row,
    seconds,
)
from benchmarks.moons import moons
from nn import training
from nn.eager import EagerTrainer

ROUNDS = 21
Problem = tuple[list[engine.Value], Callable[..., Any], Any]  # the weights, the loss, the data


class Unchecked(EagerTrainer):
    """The same step, without looking for stale or unreached parameters."""

    def backward(self, rows: Sequence[int]) -> float:
        mean = self._mean(rows)
        mean.backward()
        return float(mean.data)


class Letters(nn.Module):
    """The next letter from the three before it."""

    def __init__(self) -> None:
        self.embedding, self.mlp = nn.Embedding(27, 10), nn.MLP(30, [200, 27], engine.tanh)

    def __call__(self, context: list[int], following: int) -> Any:
        logits = self.mlp([x for letter in context for x in self.embedding[letter]])
        return nn.cross_entropy(logits, following)


def letter_rows(count: int) -> tuple[list[list[int]], list[int]]:
    contexts = [random.choices(range(27), k=3) for _ in range(count)]
    return contexts, random.choices(range(27), k=count)


def one_weight() -> Problem:
    w = engine.Value(0.0)
    return [w], lambda: (w - 3) ** 2, None


def hinge(sizes: list[int], rows: int) -> Problem:
    model = nn.MLP(2, sizes)
    return model.parameters(), lambda x, y: (1 - y * model(x)).relu(), moons(rows)


def bigram() -> Problem:
    """Many weights and few nodes, which is the hardest case for the check."""
    table = nn.Embedding(27, 27)
    return table.parameters(), lambda row: nn.cross_entropy(table[row], row), (range(27),)


def letters() -> Problem:
    model = Letters()
    return model.parameters(), model, letter_rows(32)


# Each with a number of steps that takes about a tenth of a second.
PROBLEMS: dict[str, tuple[Callable[[], Problem], int]] = {
    "one weight, `(w - 3)**2`": (one_weight, 5000),
    "2-4-4-1, 4 rows": (lambda: hinge([4, 4, 1], 4), 200),
    "moons, 100 rows": (lambda: hinge([16, 16, 1], 100), 3),
    "bigram, a row for each symbol": (bigram, 100),
    "letter model, 32 rows": (letters, 2),
}


def time_steps(name: str) -> dict[str, float]:
    """Both run in one process, as they differ by less than two processes do."""
    make, steps = PROBLEMS[name]
    losses: dict[type, list[float]] = {}

    def measure(trainer: type) -> float:
        random.seed(0)
        weights, loss, data = make()
        optimizer = nn.SGD(weights, 0.01)

        def train() -> None:
            losses[trainer] = nn.fit(loss, optimizer, data, steps, progress=False)

        with mock.patch.object(training, "EagerTrainer", trainer):
            return seconds(train) / steps

    contenders = {"with": lambda: measure(EagerTrainer), "without": lambda: measure(Unchecked)}
    times = in_turns(contenders, ROUNDS)
    check_equal(losses[EagerTrainer], losses[Unchecked], 0)
    return times


def time_diagnose(forget_to_zero: bool) -> float:
    """The first call in a process, so that its imports count."""
    random.seed(0)
    model = Letters()
    loss = engine.mean(map(model, *letter_rows(32)))
    for _ in range(2 * forget_to_zero):
        loss.backward()
    reports = []
    time = seconds(lambda: reports.append(nn.diagnose(model, loss)))
    if len(reports[0].findings) != forget_to_zero:
        sys.exit(f"unexpected findings: {reports[0].findings}")
    return time


def main() -> None:
    print_header("eager step", "without the checks", "with them", "cost", "target")
    for name in PROBLEMS:
        times = in_process("training", "time_steps", name)
        cost = f"{times['with'] / times['without'] - 1:+.1%}"
        print_row(name, duration(times["without"]), duration(times["with"]), cost, "under 5%")
    print()
    print_header("diagnose, letter model, 32 rows", "time", "target")
    for name, forget_to_zero in ("healthy", False), ("a forgotten zero_grad", True):
        time = sorted(in_process("training", "time_diagnose", forget_to_zero) for _ in range(3))[1]
        print_row(name, duration(time), "under 2 s")


if __name__ == "__main__":
    main()
