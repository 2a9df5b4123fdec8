"""Five small engines for notebook 4, each with one slip. Reading on gives the slips away."""

import math
from typing import Any

SLIPS = ("wrong rule", "no upstream", "overwrites", "no seed", "wrong order")


def broken_engine(number: int) -> type:
    """A Value class with `+`, `*` and `tanh`, and with the slip of this number."""
    if number not in range(1, len(SLIPS) + 1):
        raise ValueError(f"the broken engines have the numbers 1 to {len(SLIPS)}, not {number!r}")
    slip = SLIPS[number - 1]

    class Broken:
        def __init__(self, data: float, operands: tuple[Any, ...] = (), op: str = "") -> None:
            self.data, self.grad, self.operands, self.op = data, 0.0, operands, op
            self.pass_back = lambda: None

        def __add__(self, other: Any) -> Any:
            other = other if isinstance(other, Broken) else Broken(other)
            out = Broken(self.data + other.data, (self, other), "+")

            def pass_back() -> None:
                self.grad += out.grad
                other.grad += out.grad

            out.pass_back = pass_back
            return out

        def __mul__(self, other: Any) -> Any:
            other = other if isinstance(other, Broken) else Broken(other)
            out = Broken(self.data * other.data, (self, other), "*")

            def pass_back() -> None:
                self.grad += other.data * out.grad
                other.grad += self.data * out.grad

            out.pass_back = pass_back
            return out

        def tanh(self) -> Any:
            out = Broken(math.tanh(self.data), (self,), "tanh")

            def pass_back() -> None:
                slope = 1 + out.data**2 if slip == "wrong rule" else 1 - out.data**2
                share = slope if slip == "no upstream" else slope * out.grad
                self.grad = share if slip == "overwrites" else self.grad + share

            out.pass_back = pass_back
            return out

        def backward(self) -> None:
            if slip != "no seed":
                self.grad = 1.0
            order = _in_order(self, [])
            for node in order if slip == "wrong order" else reversed(order):
                node.pass_back()

    return Broken


def _in_order(node: Any, order: list[Any]) -> list[Any]:
    if node not in order:
        for operand in node.operands:
            _in_order(operand, order)
        order.append(node)
    return order
