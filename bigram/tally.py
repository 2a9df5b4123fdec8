"""What a bigram model needs to know of a list of names, and splitting a list in two."""

import math
import random
from collections.abc import Iterable
from typing import NamedTuple

from bigram.alphabet import Alphabet, Pair, count_symbol_pairs, letters_in
from bigram.lists.spelling import clean


class Tally(NamedTuple):
    """How often each pair occurs in a list, and how long its names are."""

    alphabet: Alphabet
    counts: dict[Pair, int]
    shortest: int
    longest: int

    @classmethod
    def of(cls, names: "Iterable[str] | Tally", alphabet: Alphabet | None = None) -> "Tally":
        if isinstance(names, Tally):
            return names
        names = clean(names)
        counts, lengths = count_symbol_pairs(names), set(map(len, names))
        alphabet = alphabet or Alphabet.of_letters(letters_in(names))
        return cls(alphabet, alphabet.number_pairs(counts), min(lengths), max(lengths))

    def totals(self) -> list[int]:
        """For each symbol, how many pairs begin with it."""
        totals = [0] * len(self.alphabet)
        for (previous, _), count in self.counts.items():
            totals[previous] += count
        return totals

    def floor(self) -> float:
        """The lowest loss that any bigram model can reach on this list: that of its own counts."""
        totals = self.totals()
        terms = (n * math.log(totals[previous] / n) for (previous, _), n in self.counts.items())
        return math.fsum(terms) / sum(totals)


def hold_out(
    names: Iterable[str], fraction: float, seed: int | None = None
) -> tuple[list[str], list[str]]:
    """Split into training names and held-out ones. All copies of a name go to one side."""
    if not 0 < fraction < 1:
        raise ValueError(f"the fraction to hold out must lie between 0 and 1, got {fraction}")
    names = clean(names)
    distinct = list(dict.fromkeys(names))
    if len(distinct) < 2:
        raise ValueError("holding names out needs at least two different names")
    size = min(max(round(fraction * len(distinct)), 1), len(distinct) - 1)
    held = set(random.Random(seed).sample(distinct, size))
    return [name for name in names if name not in held], [name for name in names if name in held]
