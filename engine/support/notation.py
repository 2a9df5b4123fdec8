"""How an op is written, and what its operands are called."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

# How tightly a phrase holds together. A looser one needs brackets inside a tighter one.
LOOSE, SUM, PRODUCT, SIGN, POWER, ATOM = range(6)
_PYTHON_BINDINGS = {"+": SUM, "-": SUM, "*": PRODUCT, "/": PRODUCT, "**": POWER}

MOST_LISTED = 4  # a longer list of operands trails off


class Phrase(NamedTuple):
    """A name, a number or an expression."""

    text: str
    binding: int = ATOM

    def within(self, binding: int) -> str:
        """The text, bracketed if it would come apart at a place that binds this tightly."""
        return self.text if self.binding >= binding else f"({self.text})"


def numeral(number: float, digits: int = 6) -> Phrase:
    """A number as part of an expression."""
    return Phrase(f"{number + 0.0:.{digits}g}", SIGN if number < 0 else ATOM)


def call(op: Written, operands: Sequence[Phrase], spaced: bool) -> Phrase:
    """As in `tanh(x)`."""
    return Phrase(f"{op.name}({_listed(operands, ', ')})")


def infix(op: Written, operands: Sequence[Phrase], spaced: bool) -> Phrase:
    """As in `a + b`, with the op's name as the symbol."""
    return _between(op.name, operands[0], operands[1], spaced)


def negation(op: Written, operands: Sequence[Phrase], spaced: bool) -> Phrase:
    """As in `-x`."""
    return Phrase("-" + operands[0].within(POWER), SIGN)


def sum_of_products(op: Written, operands: Sequence[Phrase], spaced: bool) -> Phrase:
    """As in `w0*x0 + w1*x1 + b`."""
    pairs = op.pairs(len(operands))
    shown = pairs[: MOST_LISTED + 1]
    products = [_between("*", operands[left], operands[right], spaced) for left, right in shown]
    total = Phrase(_listed(products, " + "), SUM)
    for unpaired in operands[2 * len(pairs) :]:
        total = _between("+", total, unpaired, spaced)
    return total


class Written:
    """The part of an op's declaration that says how to show it.

    `written` is one of the four notations above. `roles` has a word for each operand; starred
    words share out any number of operands evenly, as in `("*weight", "*input", "bias")`.
    `textbook` is the rule as it should be shown, if the one that runs differs from it for accuracy.
    """

    name: str
    partials: Callable[..., Any]

    def __init__(
        self,
        written: Callable[[Written, Sequence[Phrase], bool], Phrase] = call,
        roles: tuple[str, ...] = (),
        textbook: Callable[..., Any] | None = None,
    ) -> None:
        self.written, self._roles, self._textbook = written, roles, textbook

    def write(self, operands: Sequence[Phrase], spaced: bool = False) -> Phrase:
        """The op applied to these operands, as one would type it: `a*b`, or spaced, `a * b`."""
        return self.written(self, operands, spaced)

    def show(self, inputs: Sequence[float]) -> str:
        """The op applied to these numbers, for a message."""
        return self.write([numeral(number) for number in inputs], spaced=True).text

    def textbook(self, out: Any, *operands: Any) -> Any:
        """The partials as a textbook writes them."""
        return (self._textbook or self.partials)(out, *operands)

    def roles(self, count: int) -> list[str]:
        """What each of `count` operands is to the op. Where it does not say, it is an "operand"."""
        roles = self._roles or ("*operand",)
        return [role.lstrip("*") for role, places in _share(roles, count) for _ in places]

    def pairs(self, count: int) -> list[tuple[int, int]]:
        """For an op on two vectors, the places of the operands that it multiplies together."""
        vectors = [places for role, places in _share(self._roles, count) if role[0] == "*"]
        return list(zip(*vectors)) if len(vectors) == 2 else []

    @property
    def is_elementwise(self) -> bool:
        """False for an op that reduces a list to one number, such as sum and dot."""
        return all(role[0] != "*" or role == "*choice" for role in self._roles)


def _share(roles: Sequence[str], count: int) -> list[tuple[str, range]]:
    """Each role, with the places of the operands that have it."""
    starred = sum(role[0] == "*" for role in roles)
    shares, start = [], 0
    for role in roles:
        size = (count - len(roles) + starred) // starred if role[0] == "*" else 1
        shares.append((role, range(start, start + size)))
        start += size
    return shares


def _between(symbol: str, left: Phrase, right: Phrase, spaced: bool) -> Phrase:
    binding = _PYTHON_BINDINGS.get(symbol, PRODUCT)
    first = left.within(ATOM if binding == POWER else binding)
    second = right.within(ATOM if right.text.startswith("-") else binding + 1)
    gap = " " if spaced or binding == SUM else ""
    return Phrase(f"{first}{gap}{symbol}{gap}{second}", binding)


def _listed(phrases: Sequence[Phrase], separator: str) -> str:
    texts = [phrase.text for phrase in phrases[: MOST_LISTED + 1]]
    return separator.join(texts if len(texts) <= MOST_LISTED else [*texts[: MOST_LISTED - 1], "…"])
