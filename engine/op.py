"""What an op is: a name, a value and its partial derivatives."""

import numbers
from collections.abc import Callable, Sequence
from functools import partial
from math import nan
from typing import Any, TypeAlias

# A float, a Value, or a stand-in from the stepper or the compiler. Rules run on all three.
Real: TypeAlias = Any
Rule: TypeAlias = Callable[..., Any]

# What arithmetic raises where it has no answer.
UNDEFINED = (ArithmeticError, ValueError)


def as_number(thing: Any) -> float:
    """Convert a Python or NumPy real to float64, and refuse everything else."""
    if getattr(thing, "shape", None) == ():
        thing = thing.item()
    if not isinstance(thing, (float, int, numbers.Real)):
        hint = ". Use the Value as it is, or take its .data" * hasattr(thing, "backward")
        raise TypeError(f"expected a real number, got {thing!r:.60}{hint}")
    if thing != thing:
        raise ValueError("expected a real number, got NaN: is a value missing from the data?")
    return float(thing)


class Op:
    """An operation, declared once for backprop, pictures, the checker and the compiler.

    `value(*operands)` gives the result. `partials(out, *operands)` gives a tuple with the
    derivative of the result `out` by each operand, or None for one that a gate did not select:

        cube = Op("cube", lambda x: x**3, lambda out, x: (3 * x**2,))

    `cure` is added to the error message when `value` raises.
    """

    def __init__(self, name: str, value: Rule, partials: Rule, cure: str = "") -> None:
        self.name, self.value, self.cure = name, value, cure
        self.partials: Rule = partial(self._checked, partials)
        self.slopes: tuple[float, ...] | None = None  # the partials, if they never vary

    def __call__(self, *operands: Real) -> Real:
        """Give a float for numbers, and a new node of the graph if any operand is a Value."""
        ready = True
        for operand in operands:
            if type(operand) is not float or operand != operand:
                if hasattr(operand, "record"):
                    return operand.record(self, operands)
                ready = False
        return self.evaluate(operands if ready else [as_number(x) for x in operands])

    def evaluate(self, inputs: Sequence[float]) -> float:
        """The op's value at these numbers, or an error that says what went wrong."""
        try:
            result = self.value(*inputs)
            if type(result) is float:
                return result
            if isinstance(result, complex):
                raise ValueError("the result is a complex number")
            return as_number(result)
        except UNDEFINED as error:
            problem = "is too large for a float" if type(error) is OverflowError else "is undefined"
            error.args = (f"{self.show(inputs)} {problem}: {self.cure or error}",)
            raise error from None

    def _checked(self, rule: Rule, out: Real, *operands: Real) -> Sequence[Real]:
        """Run a user's rule, and catch the slips that are easy to make in writing one."""
        partials = rule(out, *operands)
        if not isinstance(partials, (tuple, list)) or len(partials) != len(operands):
            raise TypeError(
                f"the rule of {self.name!r} must return a tuple of {len(operands)}, one partial "
                f"for each operand (write a tuple of one as `(slope,)`), got {partials!r:.60}"
            )
        return [
            nan if isinstance(x, complex) else float(x) if isinstance(x, numbers.Real) else x
            for x in partials
        ]

    def show(self, inputs: Sequence[float]) -> str:
        """The op applied to these numbers, as it would be typed."""
        shown = [f"{number:.6g}" for number in inputs[:6]] + ["..."] * (len(inputs) > 6)
        if len(inputs) == 2 and not self.name[:1].isalpha():
            return f" {self.name} ".join(f"({text})" if text[0] == "-" else text for text in shown)
        return f"{self.name}({', '.join(shown)})"

    def __repr__(self) -> str:
        return f"Op({self.name!r})"
