"""An op's derivatives in the user's names, found by running its rule on stand-ins."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from engine import ops
from engine.op import Op, Real
from engine.support.standin import StandIn
from engine.value import Value
from engine.view.names import Names
from engine.view.text import Phrase, numeral, spell

LONGEST_FORMULA = 70


def _by_number(compare: Callable[[float, Any], bool]) -> Callable[[Any, Any], bool]:
    return lambda term, other: compare(term.number, getattr(other, "number", other))


class Term(StandIn):
    """A number that writes down what is done to it. It takes the branches that the number takes."""

    __slots__ = ("number", "phrase")

    def __init__(self, number: float, phrase: Phrase | None) -> None:
        self.number = number
        self.phrase = phrase  # None once it has grown too long to help

    def record(self, op: Op, operands: Sequence[Real]) -> Real:
        """The term for `op` applied to `operands`."""
        if op is ops.POW and type(operands[1]) is float and operands[1] == 1:
            return operands[0]  # the slope of x**2 is 2*x, not 2*x**1
        terms = [_as_term(operand) for operand in operands]
        known = [term.phrase for term in terms if term.phrase]
        phrase = spell(op, known) if len(known) == len(terms) else None
        readable = phrase and len(phrase.text) <= LONGEST_FORMULA
        return Term(op.evaluate([term.number for term in terms]), phrase if readable else None)

    def __bool__(self) -> bool:
        return bool(self.number)

    __lt__, __le__ = _by_number(operator.lt), _by_number(operator.le)
    __gt__, __ge__ = _by_number(operator.gt), _by_number(operator.ge)
    __eq__, __ne__ = _by_number(operator.eq), _by_number(operator.ne)


def formulas(node: Value, names: Names) -> list[Phrase | None]:
    """The derivative of `node` by each operand, or None where only its number can be given."""
    operands = [
        number if type(operand) is float else Term(number, names.phrase(operand))
        for operand, number in zip(node.operands, node.inputs)
    ]
    try:
        partials = node.op.partials(Term(node.data, names.phrase(node)), *operands)
        return [None if partial is None else _as_term(partial).phrase for partial in partials]
    except Exception:  # a rule may be any Python, such as math.cos(x), which wants a real float
        return [None] * len(operands)


def _as_term(operand: Real) -> Term:
    return operand if isinstance(operand, Term) else Term(float(operand), numeral(operand))
