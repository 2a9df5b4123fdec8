"""The tiny graphs that show a slip of the sweep: in its start, or in the order of its nodes.

Each graph goes wrong in whichever order a set gives up the operands, or else it is tried so often
that every order comes up.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from engine import backprop
from engine.check.learners.engine import REPEATS, Engine, agree
from engine.check.learners.uses import Use
from engine.ops import OPS
from engine.value import Value

__tracebackhide__ = True

UPSTREAM = 2.5  # any number but 0 and 1 would do
CHAIN = 4  # nodes. A sweep in a random order gets them right once in 4! = 24 tries

TOPOLOGICAL = (
    "A node may pass its gradient on only when all of its users have added theirs, and only once. "
    "List each node once, after its operands, and walk that list in reverse."
)


@dataclass(frozen=True)
class Carrier:
    """A step that multiplies by `slope`, and so gives the node under it that upstream gradient."""

    text: str
    slope: float
    function: Callable[[Any], Any]

    def __call__(self, value: Any) -> Any:
        return self.function(value)

    def write(self, name: str) -> str:
        """The step applied to `name`."""
        return self.text.format(name)


def carriers(engine: Engine) -> Iterator[Carrier]:
    """The carriers that pass back the right gradient when they are a graph's last node."""
    leaf = engine.leaf
    for carrier in (
        Carrier(f"{{0}} * {UPSTREAM}", UPSTREAM, lambda h: h * leaf(UPSTREAM)),
        Carrier(f"{UPSTREAM} * {{0}}", UPSTREAM, lambda h: leaf(UPSTREAM) * h),
        Carrier(f"{{0}} / {1 / UPSTREAM}", UPSTREAM, lambda h: h / leaf(1 / UPSTREAM)),
        Carrier("0 - {0}", -1.0, lambda h: leaf(0.0) - h),
        Carrier("{0} + {0}", 2.0, lambda h: h + h),
    ):
        if all(agree(got, carrier.slope) for got in chain(engine, carrier, 1)):
            yield carrier


def chain(engine: Engine, carrier: Carrier, length: int = CHAIN) -> list[float]:
    """The gradient of a leaf under so many carriers, from several tries. NaN if that raises."""

    def graph(value: Any) -> Any:
        for _ in range(length):
            value = carrier(value)
        return value

    with suppress(Exception):  # the engine need not have this op
        return [engine.gradients(graph, [0.7])[0] for _ in range(REPEATS)]
    return [float("nan")]


def stalled_chain(engine: Engine, carrier: Carrier) -> str:
    """The words for a sweep whose gradients do not get through a plain chain."""
    return (
        f"the sweep visits the nodes in the wrong order: the gradient gets through "
        f"`y = {carrier.write('a')}`, but in a chain of such steps a.{engine.gradient_name} "
        f"stays 0.\nIt must start at the result and end at the leaves. {TOPOLOGICAL}"
    )


# Graphs in which one node h has two users. `@` stands for whichever op is known to be right.
DIAMONDS: dict[str, Callable[..., Any]] = {
    # A depth-first walk leaves h after one user. A walk with no `visited` comes to h twice.
    "h = a @ b; y = (h @ b) @ (h @ c)": lambda op, a, b, c: op(op(h := op(a, b), b), op(h, c)),
    # A breadth-first walk comes to h by the short way first.
    "h = a @ b; y = h @ (((h @ b) @ c) @ b)": (
        lambda op, a, b, c: op(h := op(a, b), op(op(op(h, b), c), b))
    ),
    "h = a @ b; y = (((h @ b) @ c) @ b) @ h": (
        lambda op, a, b, c: op(op(op(op(h := op(a, b), b), c), b), h)
    ),
    # A count of users goes wrong if a set holds h once.
    "h = a @ b; y = (h @ h) @ c": lambda op, a, b, c: op(op(h := op(a, b), h), c),
    # Two nodes with equal numbers are taken for one, if == compares numbers.
    "y = (a @ b) @ (a @ b) @ c": lambda op, a, b, c: op(op(op(a, b), op(a, b)), c),
}
DIAMOND_POINT = (0.7, -1.3, 1.9)


def broken_diamond(engine: Engine, use: Use) -> str | None:
    """The words for the first diamond that the sweep gets wrong, built from an op that is right."""
    for text, graph in DIAMONDS.items():
        ours = [Value(x) for x in DIAMOND_POINT]
        right = backprop.gradients(graph(OPS[use.name], *ours))[ours[0]]
        for _ in range(REPEATS):
            try:
                got = engine.gradients(lambda *xs, f=graph: f(use, *xs), DIAMOND_POINT)[0]
                outcome = (
                    f"gives a.{engine.gradient_name} = {got:.6g}, but the slope is {right:.6g}"
                )
            except Exception as error:
                got, outcome = float("nan"), f"raises {error!r}"
            if not agree(got, right):
                numbers = ", ".join(f"{name} = {x}" for name, x in zip("abc", DIAMOND_POINT))
                cure = TOPOLOGICAL if "h" in text else "Tell nodes apart by identity, not by ==."
                return (
                    f"the sweep does not visit the nodes in topological order: for "
                    f"`{text.replace('@', use.name)}` at {numbers}, it {outcome}, although "
                    f"{use.name!r} is right.\n{cure}"
                )
    return None
