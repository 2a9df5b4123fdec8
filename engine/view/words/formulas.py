"""An op's derivatives in the user's names.

A derivative's formula comes from running the op's own rule on terms that write down what is done
to them. The result is a pattern with a slot for each name, so that one run serves many nodes.
"""

import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import nan
from typing import Any

from engine import ops
from engine.graph import Node
from engine.op import UNDEFINED, Op, Real
from engine.support.notation import ATOM, LOOSE, PRODUCT, Phrase
from engine.support.standin import StandIn
from engine.view.words.text import numeral

LONGEST_FORMULA = 70  # characters; a longer one would hide more than it shows

# A slot is its number between two null characters, which no printed name holds. It binds as
# loosely as can be, so it comes out in brackets wherever some name would need them.
_BRACKETED_SLOT = re.compile(r"(?<![\w])\(\0(\d+)\0\)")
_BARE_SLOT = re.compile(r"\0(\d+)\0")


class Slots:
    """The names or numbers to put into a pattern."""

    def __init__(self, phrases: Sequence[Phrase]) -> None:
        self.bare = [phrase.text for phrase in phrases]
        self.bracketed = [phrase.within(ATOM) for phrase in phrases]

    def fill(self, pattern: str) -> str:
        """The pattern with each slot replaced."""
        return pattern.format(self.bare, self.bracketed)


@dataclass
class Rule:
    """An op's derivative by each operand. Its slots are the operands, and then the result."""

    patterns: list[str]  # "" where only the number can be given
    branches: bool = False  # whether other numbers might give other formulas


class Formulas:
    """The patterns of one graph's ops, each worked out once."""

    def __init__(self) -> None:
        self._rules: dict[tuple[Any, ...], Rule] = {}

    def rule(self, node: Node) -> Rule:
        """The patterns for the derivatives of a computed node."""
        literals = [None if isinstance(x, Node) else x for x in node.operands]
        key = node.op, tuple(literals)
        rule = self._rules.get(key)
        if rule is None or rule.branches:
            rule = self._rules[key] = _run_rule(node)
        return rule


def _by_number(compare: Callable[[float, Any], bool]) -> Callable[[Any, Any], bool]:
    def method(term: "Term", other: Any) -> bool:
        term.rule.branches = True
        return compare(term.number, getattr(other, "number", other))

    return method


class Term(StandIn):
    """A number that writes down what is done to it. It takes the branches that the number takes."""

    __slots__ = ("number", "phrase", "rule")

    def __init__(self, number: float, phrase: Phrase | None, rule: Rule) -> None:
        self.number = number
        self.phrase = phrase  # None once it has grown too long to help
        self.rule = rule  # which is told of each comparison

    def record(self, op: Op, operands: Sequence[Real]) -> Real:
        """The term for `op` applied to `operands`."""
        if op is ops.POW and type(operands[1]) is float and operands[1] == 1:
            return operands[0]  # the slope of x**2 is 2*x, not 2*x**1
        phrases = [phrase for phrase in map(_phrase, operands) if phrase]
        written = op.write(phrases) if len(phrases) == len(operands) else None
        if written and len(written.text) > LONGEST_FORMULA:
            written = None
        try:
            result = op.evaluate([x.number if isinstance(x, Term) else x for x in operands])
        except UNDEFINED:  # 0.5/0 has no value, and is the very formula that a reader should see
            result = nan
        return Term(result, written, self.rule)

    def __bool__(self) -> bool:
        return self != 0

    __lt__, __le__ = _by_number(operator.lt), _by_number(operator.le)
    __gt__, __ge__ = _by_number(operator.gt), _by_number(operator.ge)
    __eq__, __ne__ = _by_number(operator.eq), _by_number(operator.ne)


def _run_rule(node: Node) -> Rule:
    assert node.op is not None
    count = len(node.operands)
    rule = Rule([""] * count)
    terms = [
        Term(number, _slot(place), rule) if isinstance(operand, Node) else number
        for place, (operand, number) in enumerate(zip(node.operands, node.inputs))
    ]
    try:
        partials = node.op.textbook(Term(node.data, _slot(count), rule), *terms)
        phrases = [None if partial is None else _phrase(partial) for partial in partials]
    except Exception:  # a rule may be any Python, such as math.cos(x), which wants a real float
        return rule
    rule.patterns = [_pattern(phrase.within(PRODUCT)) if phrase else "" for phrase in phrases]
    return rule


def _phrase(operand: Real) -> Phrase | None:
    return operand.phrase if isinstance(operand, Term) else numeral(float(operand))


def _slot(place: int) -> Phrase:
    return Phrase(f"\0{place}\0", LOOSE)


def _pattern(text: str) -> str:
    """The text as a format string, whose arguments are the two lists of a `Slots`."""
    text = text.replace("{", "{{").replace("}", "}}")
    return _BARE_SLOT.sub(r"{0[\1]}", _BRACKETED_SLOT.sub(r"{1[\1]}", text))
