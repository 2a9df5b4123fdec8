"""How numbers and expressions are written."""

from collections.abc import Sequence
from typing import NamedTuple

from engine import ops
from engine.op import Op

# How tightly a phrase holds together. A looser one needs brackets inside a tighter one.
LOOSE, SUM, PRODUCT, SIGN, POWER, ATOM = range(6)

INFIX: dict[Op, tuple[str, int]] = {
    ops.ADD: (" + ", SUM),
    ops.SUB: (" - ", SUM),
    ops.MUL: ("*", PRODUCT),
    ops.DIV: ("/", PRODUCT),
    ops.POW: ("**", POWER),
}
LISTED = 4  # a longer list of operands trails off


class Phrase(NamedTuple):
    """A name, a number or an expression."""

    text: str
    binding: int = ATOM

    def within(self, binding: int) -> str:
        """The text, bracketed if it would come apart at a place that binds this tightly."""
        return self.text if self.binding >= binding else f"({self.text})"


def number(x: float, digits: int = 4) -> str:
    """A few significant digits, so that a small number never reads as 0."""
    return f"{x:.0f}" if 10**digits <= abs(x) < 1e7 else f"{x + 0.0:.{digits}g}"


def numeral(x: float) -> Phrase:
    """A number as part of an expression."""
    return Phrase(number(x), SIGN if x < 0 else ATOM)


def span(numbers: Sequence[float]) -> str:
    """One number, or the range of several."""
    low, high = min(numbers), max(numbers)
    return f"{number(low, 2)} … {number(high, 2)}" if low < high else number(low)


def counted(count: int, thing: str, things: str = "") -> str:
    """As in "1 node" and "1,200 nodes"."""
    return f"{count:,} {thing if count == 1 else things or thing + 's'}"


def printable(thing: object, longest: int = 80) -> str:
    """A user's text on one line, with control characters spelled out."""
    text = str(thing)
    if not text.isprintable():
        text = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
    return text if len(text) <= longest else text[: longest - 1] + "…"


def spell(op: Op, operands: Sequence[Phrase]) -> Phrase:
    """The op applied to these operands, as one would type it."""
    if op in INFIX:
        return _infix(op, *operands)
    if op is ops.NEG:
        return Phrase("-" + operands[0].within(POWER), SIGN)
    if op is ops.AFFINE:
        return _infix(ops.ADD, spell(ops.DOT, operands[:-1]), operands[-1])
    if op is ops.DOT:
        pairs = list(zip(operands, operands[len(operands) // 2 :]))
        return Phrase(_listed([_infix(ops.MUL, *pair) for pair in pairs], " + "), SUM)
    return Phrase(f"{printable(op.name)}({_listed(operands, ', ')})")


def _infix(op: Op, left: Phrase, right: Phrase) -> Phrase:
    symbol, binding = INFIX[op]
    first = left.within(ATOM if op is ops.POW else binding)
    second = right.within(ATOM if right.text.startswith("-") else binding + 1)
    return Phrase(first + symbol + second, binding)


def _listed(phrases: Sequence[Phrase], separator: str) -> str:
    shown = phrases if len(phrases) <= LISTED else [*phrases[: LISTED - 1], Phrase("…")]
    return separator.join(phrase.text for phrase in shown)
