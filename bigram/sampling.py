"""Inventing names: draw each symbol from the row of the one before, until the boundary comes up."""

import math
import random
from bisect import bisect_left
from collections.abc import Iterable
from itertools import accumulate
from operator import mul
from typing import NamedTuple

from bigram.lists.spelling import MAX_LENGTH, respell, tidy
from bigram.tally import Tally

PATIENCE = 1_000_000  # symbols drawn in vain, in a row, before a request counts as hopeless


class Row(NamedTuple):
    """The log-probability of each symbol after one: those in `listed`, and `rest` for any other."""

    listed: dict[int, float]
    rest: float = -math.inf

    def at(self, symbol: int) -> float:
        return self.listed.get(symbol, self.rest)


class Sampler:
    """Draws names as if those of the wrong length were thrown away, without drawing any.

    Each symbol's probability is multiplied by its `prospects`: the chance that a name which has
    that symbol in that place goes on to end at an allowed length.
    """

    def __init__(
        self,
        tally: Tally,
        rows: Iterable[Row],
        temperature: float,
        prefix: str,
        low: int | None,
        high: int | None,
    ) -> None:
        if not 0 < temperature < math.inf:
            raise ValueError(f"the temperature must be above 0 and finite, got {temperature}")
        self.symbols, self.prefix = tally.alphabet.symbols, respell(prefix).lstrip()
        self.first = [0, *map(tally.alphabet.index, self.prefix)][-1]
        if high is None:
            high = min(max(tally.longest, low or 0, len(self.prefix)), MAX_LENGTH)
        if low is None:
            low = min(tally.shortest, high)
        if not 1 <= low <= high <= MAX_LENGTH:
            raise ValueError(
                f"lengths need 1 <= minimum <= maximum <= {MAX_LENGTH}, got {low} and {high}"
            )
        if len(self.prefix) > high:
            raise ValueError(f"the prefix is longer than the maximum length, {high}")
        self.rows = [_heated(row, temperature, len(self.symbols)) for row in rows]
        self.prospects = self._prospects(low, high)
        self._cumulative: dict[tuple[int, int], list[float]] = {}
        self._spread = {place: list(accumulate(after)) for place, after in self.prospects.items()}
        if self._choices(self.first, len(self.prefix))[-1] == 0:
            start = f" that starts with {self.prefix!r}" if self.prefix else ""
            raise ValueError(f"this model can make no name of {low} to {high} characters{start}")

    def _prospects(self, low: int, high: int) -> dict[int, list[float]]:
        """For each length so far, the prospects of each next symbol. Ending is symbol 0."""
        prospects = {high: [1.0] + [0.0] * (len(self.symbols) - 1)}
        for length in reversed(range(len(self.prefix), high)):
            after = prospects[length + 1]
            total = math.fsum(after)
            going_on = [
                rest * total + math.fsum(map(mul, extras, map(after.__getitem__, listed)))
                for listed, extras, rest in self.rows[1:]
            ]
            if length >= low:
                prospects[length] = [1.0, *going_on]
            else:  # only the ratios matter here, and scaling them up stops them fading to 0
                largest = max(going_on) or 1.0
                prospects[length] = [0.0, *(chance / largest for chance in going_on)]
        return prospects

    def _choices(self, previous: int, length: int) -> list[float]:
        """Running totals of the weights of the row's listed symbols, then of all the rest."""
        if (previous, length) not in self._cumulative:
            listed, extras, rest = self.rows[previous]
            weights = map(mul, extras, map(self.prospects[length].__getitem__, listed))
            shared = rest * self._spread[length][-1]
            self._cumulative[previous, length] = list(accumulate([*weights, shared]))
        return self._cumulative[previous, length]

    def _name(self, rng: random.Random) -> str:
        name, symbol = self.prefix, self.first
        while True:
            listed = self.rows[symbol][0]
            choice = _draw(self._choices(symbol, len(name)), rng)
            symbol = listed[choice] if choice < len(listed) else _draw(self._spread[len(name)], rng)
            if symbol == 0:
                return name
            name += self.symbols[symbol]

    def names(self, n: int, seed: int | None, exclude: Iterable[str]) -> list[str]:
        if n < 0:
            raise ValueError(f"the number of names cannot be negative, got {n}")
        excluded = set(tidy([exclude] if isinstance(exclude, str) else exclude))
        rng, names, misses = random.Random(seed), list[str](), 0
        while len(names) < n:
            name = self._name(rng)
            # A name with a space at one end would read back as another name.
            if name not in excluded and name == " ".join(respell(name).split()):
                names.append(name)
                misses = 0
            elif (misses := misses + len(name)) > PATIENCE:
                raise ValueError("this model makes almost no names but the excluded ones")
        return names


def _heated(row: Row, temperature: float, size: int) -> tuple[list[int], list[float], float]:
    """A row's probabilities at a temperature: `rest` for every symbol, plus extras for some."""
    peak = max([row.rest, *row.listed.values()])
    if peak == -math.inf:
        return [], [], 0.0
    rest = math.exp((row.rest - peak) / temperature)
    extras = [math.exp((log - peak) / temperature) - rest for log in row.listed.values()]
    total = math.fsum(extras) + rest * size
    return list(row.listed), [extra / total for extra in extras], rest / total


def _draw(cumulative: list[float], rng: random.Random) -> int:
    """An index by its weight. The point drawn is never 0, so a weight of 0 is never chosen."""
    # Of the generator's methods, only random() is promised to repeat in every Python version.
    return bisect_left(cumulative, (1 - rng.random()) * cumulative[-1] or cumulative[-1])
