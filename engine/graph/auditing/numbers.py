"""When two gradients count as the same, and when a slope has no one right value."""

from itertools import accumulate, combinations
from math import isfinite

from engine import backprop
from engine.graph.model import Node

DIGITS = 4  # numbers are shown to this many digits, and people type about as many by hand
LARGEST_IN_FULL = 1e7  # up to here, 12346 is easier to read than 1.235e+04
TOLERANCE = 1e-3  # so a smaller difference than this share would not even show
ROUNDING = 1e-14  # the share of their size that is lost when numbers cancel, as in 1 - t**2
MOST_SHARES = 10  # with up to this many shares, every subset is tried, as backprop by hand may add
NUDGE = 1e-4  # how far to look to either side for a kink
KINK = 0.1  # a slope that jumps by this share within the nudge has one


def close(x: float, y: float, slack: float = 0.0) -> bool:
    """Whether two gradients are the same, as far as anyone would see."""
    if not (isfinite(x) and isfinite(y)):
        return x == y or (x != x and y != y)
    return abs(x - y) <= TOLERANCE * max(abs(x), abs(y)) + slack


def is_sum_of_some(held: float, shares: list[float]) -> bool:
    """Whether some of the shares, but not all, add up to this."""
    if len(shares) > MOST_SHARES:
        return any(close(held, total) for total in accumulate(shares[:-1]))
    subsets = (subset for size in range(1, len(shares)) for subset in combinations(shares, size))
    return any(close(held, sum(subset)) for subset in subsets)


def is_on_kink(node: Node) -> bool:
    """Whether a slope jumps at this very point, as relu's does at 0. Engines may differ there."""
    if node.op is None or len(node.inputs) > MOST_SHARES:
        return False
    for index, x in enumerate(node.inputs):
        sides = []
        for moved in (x - NUDGE * (abs(x) or 1), x + NUDGE * (abs(x) or 1)):
            inputs = (*node.inputs[:index], moved, *node.inputs[index + 1 :])
            try:
                sides.append(node.op.partials(node.op.value(*inputs), *inputs)[index] or 0.0)
            except (ArithmeticError, ValueError):
                break
        if len(sides) == 2 and abs(sides[0] - sides[1]) > KINK * max(1.0, *map(abs, sides)):
            return True
    return False


def uncancelled(nodes: list[Node]) -> dict[Node, float]:
    """What each gradient would be if no shares cancelled. Its rounding is in proportion to this."""
    return backprop.sweep(nodes, 1.0, lambda node: [abs(x or 0.0) for x in node.partials()])


def number(x: float, digits: int = DIGITS) -> str:
    """A few significant digits, so that a small number never reads as 0."""
    return f"{x:.0f}" if 10**digits <= abs(x) < LARGEST_IN_FULL else f"{x + 0.0:.{digits}g}"
