"""The symbols of a list of names, and their numbers."""

from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

from bigram.lists.spelling import clean

# Marks both ends of a name. It is the one character that no name can hold.
BOUNDARY = "\n"

Pair = tuple[int, int]


class Alphabet:
    """The boundary at index 0, then each character that occurs in `names`, sorted."""

    def __init__(self, names: Iterable[str]) -> None:
        self._number(letters_in(clean(names)))

    @classmethod
    def of_letters(cls, letters: Iterable[str]) -> "Alphabet":
        """The alphabet with exactly these letters after the boundary."""
        alphabet = cls.__new__(cls)
        alphabet._number(letters)
        return alphabet

    def _number(self, letters: Iterable[str]) -> None:
        self.letters = "".join(letters)
        self.symbols = [BOUNDARY, *self.letters]
        self._indices = {symbol: index for index, symbol in enumerate(self.symbols)}

    def __len__(self) -> int:
        return len(self.symbols)

    def __repr__(self) -> str:
        return f"Alphabet({self.letters!r})"

    def index(self, symbol: str) -> int:
        """The number of a symbol."""
        if symbol not in self._indices:
            raise ValueError(f"unknown symbol {symbol!r}: it is not in the model's alphabet")
        return self._indices[symbol]

    def pairs(self, name: str) -> list[Pair]:
        """The numbers of each symbol and the next: "alex" has five pairs, from start to end."""
        return self.pairs_as_spelled(clean([name])[0])

    def pairs_as_spelled(self, name: str) -> list[Pair]:
        """The same for a name that is clean already."""
        return list(pairwise([0, *map(self.index, name), 0]))

    def count(self, names: Iterable[str]) -> dict[Pair, int]:
        """How often each pair occurs in `names`, for those that do."""
        return self.number_pairs(count_symbol_pairs(clean(names)))

    def number_pairs(self, counts: Counter[tuple[str, str]]) -> dict[Pair, int]:
        """The same counts by the symbols' numbers, in order."""
        return dict(sorted(((self.index(a), self.index(b)), n) for (a, b), n in counts.items()))

    def name_of(self, index: int, boundary: str = "end") -> str:
        """The symbol with this number, written so that it can be seen."""
        return self.symbols[index].replace(" ", "␣") if index else boundary

    def show(self, pair: Pair) -> str:
        """A pair as text, such as "start→a"."""
        return f"{self.name_of(pair[0], 'start')}→{self.name_of(pair[1])}"


def letters_in(names: list[str]) -> list[str]:
    return sorted(set("".join(names)))


def count_symbol_pairs(names: list[str]) -> Counter[tuple[str, str]]:
    return Counter(pairwise(BOUNDARY + BOUNDARY.join(names) + BOUNDARY))
