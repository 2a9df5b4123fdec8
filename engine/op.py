"""What an op is: a name, a way to compute its value, and a rule for its derivatives."""

import functools
from collections.abc import Callable, Sequence
from math import isnan, nan
from typing import Any, TypeAlias

from engine.support import errors, notation
from engine.support.numbers import convert_and_call

Real: TypeAlias = Any  # read it as "a float or a Value"
Rule: TypeAlias = Callable[..., Any]

UNDEFINED = (ArithmeticError, ValueError)  # what arithmetic raises where it has no answer


class Op(notation.Written):
    """An operation, declared once for backprop, pictures, the checker and the compiler.

        cube = Op("cube", lambda x: x**3, lambda out, x: (3 * x**2,))

    `value(*operands)` gives the result. `partials(out, *operands)` is the op's rule. It gives a
    tuple with the derivative of the result `out` by each operand. None in that tuple is a closed
    gate, such as a relu below 0: no gradient at all goes to that operand.

    `cure` is advice for the error message when `value` raises. The other options say how the op
    is shown, and are described in support/notation.py.
    """

    def __init__(
        self, name: str, value: Rule, partials: Rule, cure: errors.Cure = "", **shown: Any
    ) -> None:
        self.name, self.value, self.cure = name, value, cure
        self.partials: Rule = functools.partial(errors.checked_partials, name, partials)
        super().__init__(**shown)

    def __call__(self, *operands: Real) -> Real:
        """Give a new node of the graph if any operand is a Value, and a float if none is."""
        for operand in operands:
            if type(operand) is float and not isnan(operand):
                continue
            if hasattr(operand, "record"):  # a Value, whose class this file cannot import
                return operand.record(self, operands)
            return convert_and_call(self, operands)  # an int, say, or a NumPy array
        return self.evaluate(operands)

    def evaluate(self, inputs: Sequence[float]) -> float:
        """The op's value at these numbers, or an error that says what went wrong."""
        try:
            result = self.value(*inputs)
            return result if type(result) is float else errors.checked_result(result)
        except UNDEFINED as error:
            raise errors.with_cure(error, self.show(inputs), self.cure) from None

    def partials_or_nan(self, out: Real, operands: Sequence[Real]) -> Sequence[Real]:
        """Run the rule. Where it has no answer, as for sqrt at 0, each partial is NaN."""
        try:
            return self.partials(out, *operands)  # type: ignore[no-any-return]
        except UNDEFINED:
            return (nan,) * len(operands)

    def __repr__(self) -> str:
        return f"Op({self.name!r})"
