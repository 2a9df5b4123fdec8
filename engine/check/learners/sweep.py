"""The tiny graphs that show a slip of the sweep: in its start, or in the order of its nodes.

Each graph goes wrong in whichever order a set gives up the operands, or else it is tried so often
that every order comes up.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from math import nan
from typing import Any

from engine import backprop
from engine.check.learners.engine import REPEATS, Engine, agree
from engine.check.learners.uses import Use
from engine.ops import OPS
from engine.value import Value

__tracebackhide__ = True

UPSTREAM = 2.5  # any number but 0 and 1 would do
POINT = (0.7, -1.3, 1.9)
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


class Chains:
    """Which carriers this engine gets right alone, and what becomes of a chain of each."""

    def __init__(self, engine: Engine) -> None:
        self.engine, leaf = engine, engine.leaf
        candidates = (
            Carrier(f"{{0}} * {UPSTREAM}", UPSTREAM, lambda h: h * leaf(UPSTREAM)),
            Carrier(f"{UPSTREAM} * {{0}}", UPSTREAM, lambda h: leaf(UPSTREAM) * h),
            Carrier(f"{{0}} / {1 / UPSTREAM}", UPSTREAM, lambda h: h / leaf(1 / UPSTREAM)),
            Carrier("0 - {0}", -1.0, lambda h: leaf(0.0) - h),
            Carrier("{0} + {0}", 2.0, lambda h: h + h),
        )
        self.carriers = [one for one in candidates if self._is_right(one, 1)]
        self.sound = [one for one in self.carriers if self._is_right(one, CHAIN)]
        # If no chain is right and one passes nothing at all, the sweep's order is wrong.
        self.stalled = [one for one in self.carriers if not self.sound and 0 in self._tries(one)]

    def _is_right(self, carrier: Carrier, length: int) -> bool:
        return all(agree(got, carrier.slope**length) for got in self._tries(carrier, length))

    def _tries(self, carrier: Carrier, length: int = CHAIN) -> list[float]:
        """The gradient of a leaf under so many carriers, several times over."""

        def graph(value: Any) -> Any:
            for _ in range(length):
                value = carrier(value)
            return value

        with suppress(Exception):  # the engine need not have this op
            return [self.engine.gradients(graph, POINT[:1])[0] for _ in range(REPEATS)]
        return [nan]


def no_seed(engine: Engine, seed: float | None) -> str:
    """The words for a sweep that leaves `seed` in the result's gradient."""
    outcome = f"but leaves {seed:g} there" if seed else "so no gradient reaches any other node"
    return (
        f"the sweep does not set the result's .{engine.gradient_name} to 1, {outcome}.\n"
        "Set it before the first node is visited: the slope of y by y itself is 1."
    )


def starts_with(engine: Engine, start: float) -> str:
    """The words for an engine whose Values all begin with the gradient `start`."""
    return (
        f"every new Value starts with a .{engine.gradient_name} of {start:g}, and its shares are "
        "added to that.\nStart it at 0. Only the result gets a 1, which the sweep sets."
    )


def nothing_passed(use: Use) -> str:
    """The words for a sweep that has its seed, and under which no op does anything."""
    return (
        f"the sweep passes nothing back through any op, not even `{use.write()}`.\n"
        "It must run the rule of every node, the result first. If it does, then no op has given "
        "its rule to its result."
    )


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


def broken_diamond(engine: Engine, use: Use) -> str | None:
    """The words for the first diamond that the sweep gets wrong, built from an op that is right."""
    for text, graph in DIAMONDS.items():
        ours = [Value(x) for x in POINT]
        right = backprop.gradients(graph(OPS[use.name], *ours))[ours[0]]
        for _ in range(REPEATS):
            try:
                got = engine.gradients(lambda *xs, f=graph: f(use, *xs), POINT)[0]
                outcome = (
                    f"gives a.{engine.gradient_name} = {got:.6g}, but the slope is {right:.6g}"
                )
            except Exception as error:
                got, outcome = nan, f"raises {error!r}"
            if not agree(got, right):
                numbers = ", ".join(f"{name} = {x}" for name, x in zip("abc", POINT))
                cure = TOPOLOGICAL if "h" in text else "Tell nodes apart by identity, not by ==."
                return (
                    f"the sweep does not visit the nodes in topological order: for "
                    f"`{text.replace('@', use.name)}` at {numbers}, it {outcome}, although "
                    f"{use.name!r} is right.\n{cure}"
                )
    return None
