"""gradcheck beside PyTorch's: false alarms, missed faults, a large model, and learners' engines.

python -m benchmarks.gradient_checks [--seed N] [--only ours|formulas|learners|models]
"""

import argparse
import random
import time
from collections import Counter
from functools import cache
from typing import NamedTuple

import micrograd.engine
import micrograd.nn
import torch

import engine
import nn
from benchmarks.gradient_corpus import Case, Fault, planted_faults, right_gradients
from engine import GradientError, Op, gradcheck
from engine.ops import OPS
from tests.learners.corpus import STYLES, build, program, slips

TORCH_OPS = {
    "+": torch.add,
    "-": torch.sub,
    "*": torch.mul,
    "/": torch.div,
    "**": torch.pow,
    "logsumexp": lambda *xs: torch.logsumexp(torch.stack(xs), 0),
}


def failure(f, *point, **options) -> GradientError | None:
    try:
        gradcheck(f, *point, **options)
    except GradientError as error:
        return error
    return None


def spoiled(fault: Fault) -> Op:
    def partials(out, *operands):
        slopes = list(OPS[fault.op].partials(out, *operands))
        slopes[fault.operand] = (slopes[fault.operand] or 0.0) * fault.factor + fault.term
        return slopes

    return Op(fault.op, OPS[fault.op].value, partials)


def function_of(case: Case):
    table = OPS | {case.fault.op: spoiled(case.fault)} if case.fault else OPS
    return lambda *xs: case.function(lambda name, *operands: table[name](*operands), *xs)


@cache
def ours(case: Case) -> GradientError | None:
    return failure(function_of(case), *case.point)


def as_formula(case: Case) -> GradientError | None:
    """The case on plain numbers, with backprop in the part of a gradient derived by hand."""
    f = function_of(case)

    def gradient(*point):
        leaves = engine.values(point)
        f(*leaves).backward()
        return engine.grad_of(leaves)

    return failure(f, *case.point, gradient=gradient)


def torch_objects(case: Case) -> bool:
    """Whether torch.autograd.gradcheck, with its defaults and in float64, rejects the case."""

    def apply(name, *operands):
        operands = [torch.as_tensor(x, dtype=torch.float64) for x in operands]
        compute, fault = TORCH_OPS.get(name) or getattr(torch, name), case.fault
        if fault is None or name != fault.op:
            return compute(*operands)
        x = operands[fault.operand]
        nothing = x - x.detach()  # 0, with a slope of 1: it changes gradients and no values
        operands[fault.operand] = x.detach() + fault.factor * nothing
        return compute(*operands) + fault.term * nothing

    point = [torch.tensor(x, dtype=torch.float64, requires_grad=True) for x in case.point]
    return not torch.autograd.gradcheck(
        lambda *xs: case.function(apply, *xs), point, raise_exception=False
    )


def compare(title: str, cases: list[Case], columns: dict) -> None:
    """For each kind of case, count those for which each column's test holds."""
    counts = {"cases": Counter(case.kind for case in cases)}
    for heading, holds in columns.items():
        counts[heading] = Counter(case.kind for case in cases if holds(case))
    print(f"\n{title:18}", *(f"{heading:>20}" for heading in counts))
    for kind in counts["cases"]:
        print(f"{kind:18}", *(f"{count[kind]:20}" for count in counts.values()))
    print(f"{'all':18}", *(f"{count.total():20}" for count in counts.values()))


def timed(title: str, f, parameters: list) -> None:
    start = time.perf_counter()
    error = failure(f, wrt=parameters)
    outcome = str(error).splitlines()[0] if error else "passes"
    print(
        f"{title}, {len(parameters):,} parameters: {time.perf_counter() - start:.2f} s, {outcome}"
    )


def whole_models(seed: int) -> None:
    random.seed(seed)  # micrograd draws its weights from the global generator
    rows = [[random.gauss(0, 1) for _ in range(30)] for _ in range(8)]
    model = nn.MLP(30, [64, 46, 1])
    parameters = model.parameters()
    victim = random.randrange(len(parameters))

    def loss():
        return engine.mean((model(row) - 1) ** 2 for row in rows)

    print()
    timed("relu MLP on 8 rows", loss, parameters)
    timed(f"wrt[{victim}] off by 1e-5", lambda: loss() + 1e-5 * parameters[victim].data, parameters)
    theirs = micrograd.nn.MLP(2, [16, 16, 1])
    timed("micrograd's MLP", lambda: (theirs(rows[0][:2]) - 1) ** 2, theirs.parameters())


def micrograd_values(seed: int) -> None:
    def expression(a, b):
        shared = a * b - b**3
        return (shared / (1 + a * a)).relu() + shared * shared

    rng = random.Random(seed)
    points = [[micrograd.engine.Value(rng.uniform(-3, 3)) for _ in "ab"] for _ in range(200)]
    alarms = sum(failure(expression, *point) is not None for point in points)
    print(f"micrograd's Value: {alarms} false alarms at {len(points)} points")


class Learner(NamedTuple):
    """An engine of one style with these slips, and a random program that uses their ops."""

    kind: str
    planted: tuple
    seed: str


@cache
def verdicts(case: Learner) -> list[list]:
    """The faults that are found through the program, and on the report card."""
    learner = build(case.kind, *case.planted)
    parts = [program(f"{case.seed} {slip}", slip.op) for slip in case.planted]
    parts = parts or [program(case.seed)]

    def f(a, b):
        for part, _ in parts:
            a = part(a, b)
        return a

    errors = failure(f, *map(learner.Value, parts[0][1])), failure(learner.Value)
    return [error and (error.faults or [error], learner.slip_lines) for error in errors]


def names_all(case: Learner, verdict) -> bool:
    """Whether the planted slips are named with their ops, and nothing else is."""
    planted = {(slip.op, slip.kind) for slip in case.planted}
    return bool(verdict) and {(fault.op, fault.slip) for fault in verdict[0]} == planted


def right_line(case: Learner) -> bool:
    """Whether the line is the planted one. A slip of the order or the seed has no one line."""
    verdict = verdicts(case)[0]
    return names_all(case, verdict) and verdict[1] in ([], [verdict[0][0].line.number])


def learners(seed: int) -> None:
    right = [Learner(style, (), f"{seed} {n}") for style in STYLES for n in range(40)]
    alarms = {
        "alarms on f": lambda case: verdicts(case)[0],
        "alarms on the class": lambda case: verdicts(case)[1],
    }
    compare("right engines", right, alarms)
    named = {
        "named through f": lambda case: names_all(case, verdicts(case)[0]),
        "named on the card": lambda case: names_all(case, verdicts(case)[1]),
    }
    single = [Learner(style, (slip,), str(seed)) for style in STYLES for slip in slips(style)]
    compare("one slip", single, named | {"with its line": right_line})
    rng = random.Random(f"pairs {seed}")
    pairs = [(style, rng.sample(slips(style), 2)) for style in STYLES for _ in range(40)]
    double = [Learner(style, (a, b), str(seed)) for style, (a, b) in pairs if a.op != b.op]
    compare("two slips", double, named)
    micrograd_values(seed)


def our_engine(seed: int) -> None:
    compare(
        "right gradients",
        list(right_gradients(seed)),
        {"our false alarms": ours, "PyTorch false alarms": torch_objects},
    )
    compare(
        "planted faults",
        list(planted_faults(seed)),
        {
            "we catch": ours,
            "we name the op": lambda case: getattr(ours(case), "op", None) == case.fault.op,
            "PyTorch catches": torch_objects,
        },
    )


def formulas(seed: int) -> None:
    compare("right formulas", list(right_gradients(seed)), {"our false alarms": as_formula})
    compare("wrong formulas", list(planted_faults(seed)), {"we catch": as_formula})


def main() -> None:
    parts = {"ours": our_engine, "formulas": formulas, "learners": learners, "models": whole_models}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    print(f"seed {options.seed}, PyTorch {torch.__version__}")
    for name, part in parts.items():
        if options.only in (None, name):
            part(options.seed)


if __name__ == "__main__":
    main()
