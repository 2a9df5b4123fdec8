"""One spelling for each name, so that case, accents and spacing do not make new symbols."""

import re
import unicodedata
from collections.abc import Iterable

MAX_LENGTH = 1000

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
# A word processor's apostrophe, and three marks that cannot be seen.
_LOOKALIKES = {"\u2019": "'", "\ufeff": "", "\u200b": "", "\xad": ""}


def respell(text: str) -> str:
    """The text in lower case, with accents composed (NFC)."""
    for typed, plain in _LOOKALIKES.items():
        text = text.replace(typed, plain)
    return unicodedata.normalize("NFC", text.lower())


def tidy(lines: Iterable[str]) -> list[str]:
    """Each line respelled and with single spaces. A blank line stays, as an empty name."""
    lines = list(lines)
    if not lines:
        return []
    _check_length(lines, slack=10)  # now too, as respelling a long run of accents is slow
    text = respell("\n".join(lines))
    names = [" ".join(line.split()) for line in text.split("\n")]
    if len(names) != len(lines):
        raise ValueError("a name cannot hold a line break")
    if found := _CONTROL.search("\n".join(names)):
        raise ValueError(f"a name holds the control character {found[0]!r}")
    _check_length(names)
    return names


def _check_length(names: list[str], slack: int = 1) -> None:
    longest = max(map(str.strip, names), key=len)
    if len(longest) > slack * MAX_LENGTH:
        raise ValueError(f"the name {longest[:20]!r}... is over {MAX_LENGTH:,} characters long")


def clean(names: Iterable[str]) -> list[str]:
    """The names as the models see them. There must be some, and none may be blank."""
    if isinstance(names, str):
        raise TypeError(f"expected a list of names, got one string: write [{names!r:.40}]")
    names = tidy(names)
    if not names or "" in names:
        raise ValueError("a name is blank" if names else "there are no names")
    return names
