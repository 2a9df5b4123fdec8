"""Numbers, counts and lists as words, and how much room a text takes."""

import sys
import unicodedata
from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from math import isnan

from engine.graph import number
from engine.support.notation import ATOM, SIGN, Phrase

_IN_ASCII = {"∂": "d", "×": "*", "→": "->", "…": "..."}

# The widths of Arial's letters as shares of the font size, rounded up in four classes.
_WIDTHS = dict.fromkeys("fijlrtI.,:;!'|[]()/- ", 0.33) | dict.fromkeys("mwMW@%…→", 1.0)
_CAPITAL, _USUAL, _CHINESE = 0.72, 0.57, 1.15


def numeral(x: float) -> Phrase:
    """A number as part of an expression."""
    return Phrase(number(x), SIGN if x < 0 else ATOM)


def span(numbers: Sequence[float]) -> str:
    """One number, or the range of several."""
    if any(map(isnan, numbers)):
        return "nan"
    low, high = min(numbers), max(numbers)
    return f"{number(low, 2)} … {number(high, 2)}" if low < high else number(low)


def counted(count: int, thing: str, things: str = "") -> str:
    """As in "1 node" and "1,200 nodes"."""
    return f"{count:,} {thing if count == 1 else things or thing + 's'}"


def listed(names: Sequence[str], most: int = 4) -> str:
    """As in "a, b and c", or "a, b, c and 7 others"."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def for_stdout(text: str) -> str:
    """The text in letters that `print` can write, as redirected output on Windows has no ∂."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    for symbol, spelling in _IN_ASCII.items():
        if not symbol.encode(encoding, "ignore"):
            text = text.replace(symbol, spelling)
    return text.encode(encoding, "backslashreplace").decode(encoding)


@lru_cache(maxsize=4096)
def width_of(text: str) -> float:
    """About how wide the text is in a font of size 1, in bold or not."""
    return sum(map(_letter_width, text))


def shortened(text: str, room: float) -> str:
    """The end of the text, as much as fits. The end of a path such as `a.b[3].c` says the most."""
    if width_of(text) <= room:
        return text
    widths_of_endings = list(accumulate(map(_letter_width, reversed(text))))
    kept = bisect_right(widths_of_endings, room - _letter_width("…"))
    return f"…{text[len(text) - kept :]}"


@lru_cache(maxsize=1024)
def _letter_width(letter: str) -> float:
    if unicodedata.east_asian_width(letter) in "WF":
        return _CHINESE
    return _WIDTHS.get(letter, _CAPITAL if letter.isupper() else _USUAL)
