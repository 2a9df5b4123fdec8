"""gradcheck beside PyTorch's: false alarms, missed faults, a large model, and micrograd's Value.

python -m benchmarks.gradient_checks [--seed N]
"""

import argparse
import random
import time
from collections import Counter

import micrograd.engine
import micrograd.nn
import torch

import engine
import nn
from benchmarks.gradient_corpus import Case, Fault, planted_faults, right_gradients
from engine import GradientError, Op, gradcheck
from engine.ops import OPS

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


def ours(case: Case) -> GradientError | None:
    table = OPS | {case.fault.op: spoiled(case.fault)} if case.fault else OPS
    return failure(
        lambda *xs: case.function(lambda name, *operands: table[name](*operands), *xs), *case.point
    )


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    seed = parser.parse_args().seed
    print(f"seed {seed}, PyTorch {torch.__version__}")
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
    whole_models(seed)
    micrograd_values(seed)


if __name__ == "__main__":
    main()
