"""A seeded corpus of right gradients and planted faults, written for any engine.

A case's `function(apply, *inputs)` computes with `apply(op_name, *operands)`, so the same case
runs on this engine and on PyTorch, with or without a fault in one op.
"""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from engine import Value, backprop
from engine.ops import OPS

Step = Callable[..., object]


@dataclass(frozen=True)
class Fault:
    """One op's partial by one operand is multiplied by `factor`, and `term` is added."""

    op: str
    operand: int
    factor: float = 1.0
    term: float = 0.0


@dataclass(frozen=True)
class Case:
    kind: str
    function: Step
    point: tuple[float, ...]
    fault: Fault | None = None


# Each step stays in its op's domain. The first operand of the op it is named for depends on x.
STEPS: dict[str, Step] = {
    "+": lambda a, x, y: a("+", x, y),
    "-": lambda a, x, y: a("-", x, y),
    "*": lambda a, x, y: a("*", x, y),
    "/": lambda a, x, y: a("/", x, 0.5 + y * y),
    "**": lambda a, x, y: a("**", 0.5 + x * x, 0.1 + a("tanh", y)),
    "exp": lambda a, x, y: a("exp", a("sin", x) * 2),
    "log": lambda a, x, y: a("log", 0.1 + x * x),
    "sqrt": lambda a, x, y: a("sqrt", 0.1 + x * x),
    "sin": lambda a, x, y: a("sin", x),
    "cos": lambda a, x, y: a("cos", x),
    "tanh": lambda a, x, y: a("tanh", x),
    "sigmoid": lambda a, x, y: a("sigmoid", x),
    "relu": lambda a, x, y: a("relu", x + 0.3),
    "abs": lambda a, x, y: a("abs", x - 0.3),
    "maximum": lambda a, x, y: a("maximum", x, y - 0.7),
    "logsumexp": lambda a, x, y: a("logsumexp", x, y, 0.3),
}


def _size(rng: random.Random, low: float, high: float) -> float:
    return 10 ** rng.uniform(low, high)


def _signed(rng: random.Random, low: float, high: float) -> float:
    return rng.choice((-1, 1)) * _size(rng, low, high)


def _awkward(rng: random.Random) -> dict[str, tuple[Step, float]]:
    big, rate, edge = _size(rng, 6, 15), _size(rng, 2, 8), rng.uniform(0.5, 2)
    tiny, wide, plain = _size(rng, -12, -4), _signed(rng, -12, 15), rng.uniform(-2, 2)
    return {
        "on a kink": (lambda a, x: a("relu", x - edge) + a("sin", x), edge),
        "beside a kink": (lambda a, x: a("abs", x) + a("relu", x), rng.choice((-1, 1)) * tiny),
        "edge of log": (lambda a, x: a("log", x), tiny),
        "edge of sqrt": (lambda a, x: a("sqrt", x - edge), edge + tiny),
        "beside a pole": (lambda a, x: 1 / (x - edge), edge - tiny),
        "any input size": (lambda a, x: 3 * x + x * x / big, wide),
        "large offset": (lambda a, x: x + big, plain),
        "cancellation": (lambda a, x: (x + big) - big + x * x, plain),
        "fast wave": (lambda a, x: a("sin", rate * x), plain),
        "saturated": (lambda a, x: a("tanh", x) + a("sigmoid", x), _signed(rng, 0.7, 2.7)),
        "steep": (lambda a, x: a("exp", x), rng.uniform(-30, 34)),
        "zero gradient": (lambda a, x: (x - edge) ** 2 + (x - edge) ** 3 + plain, edge),
        "long sum": (lambda a, x: sum(x * (i % 7 - 3.1) for i in range(200)), plain),
    }


def _graph(rng: random.Random, ending: list[str]) -> tuple[Step, tuple[float, ...]]:
    """A random graph with an output scale from 1e-9 to 1e6, whose last steps are `ending`."""
    point = tuple(rng.uniform(-2, 2) for _ in range(rng.randint(1, 4)))
    names = rng.choices(list(STEPS), k=rng.randint(2, 14))
    recipe = [(name, rng.randrange(99), rng.randrange(99)) for name in names]
    scale = _size(rng, -9, 6)

    def function(apply, *inputs):
        pool = list(inputs)
        for name, first, second in recipe:
            pool.append(STEPS[name](apply, pool[-1 - first % len(pool)], pool[second % len(pool)]))
        pool += [STEPS[name](apply, inputs[0], inputs[-1] * 0.5) for name in ending]
        return sum(pool[-3:]) * scale

    return function, point


def right_gradients(seed: int, graphs: int = 700, rounds: int = 40) -> Iterator[Case]:
    """Random graphs, then so many rounds of the awkward points."""
    rng = random.Random(f"right {seed}")
    for _ in range(graphs):
        yield Case("random graph", *_graph(rng, []))
    for _ in range(rounds):
        for kind, (function, x) in _awkward(rng).items():
            yield Case(kind, function, (x,))


def planted_faults(seed: int, count: int = 300) -> Iterator[Case]:
    """Random graphs in which one op has a wrong rule."""
    rng = random.Random(f"faults {seed}")
    while count:
        op = rng.choice(list(STEPS))
        function, point = _graph(rng, [op])
        operand = rng.randrange(2) if op in ("+", "-", "*", "/", "**", "logsumexp") else 0
        kind, fault = rng.choice(
            [
                ("wrong sign", Fault(op, operand, factor=-1.0)),
                ("factor of 2", Fault(op, operand, factor=2.0)),
                ("off by 1%", Fault(op, operand, factor=1.01)),
                ("off by 0.01%", Fault(op, operand, factor=1 + rng.choice((-1e-4, 1e-4)))),
                ("extra term", Fault(op, operand, term=_signed(rng, -3, 0))),
                ("no gradient", Fault(op, operand, factor=0.0)),
            ]
        )
        case = Case(kind, function, point, fault)
        if _shows(case, fault):
            count -= 1
            yield case


def _shows(case: Case, fault: Fault) -> bool:
    """Whether the fault changes a partial in the graph. Twice a closed gate's slope is still 0."""
    root = case.function(lambda name, *operands: OPS[name](*operands), *map(Value, case.point))
    nodes = [node for node in backprop.nodes(root) if node.op is OPS[fault.op]]
    slopes = [node.op.partials(node.data, *node.inputs)[fault.operand] or 0.0 for node in nodes]
    return any(slope * fault.factor + fault.term != slope for slope in slopes)
