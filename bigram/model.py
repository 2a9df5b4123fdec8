"""What both models do with their table of probabilities."""

import math
from collections.abc import Iterable

from bigram.alphabet import Alphabet, Pair
from bigram.files import Fields, FilePath, write_model
from bigram.sampling import Row, Sampler
from bigram.tally import Tally


class Model:
    """A probability for each symbol, given the one before it."""

    def __init__(self, names: Iterable[str] | Tally, alphabet: Alphabet | None = None) -> None:
        self.tally = Tally.of(names, alphabet)
        self.alphabet = self.tally.alphabet

    def row(self, previous: int) -> Row:
        """The log-probabilities of what follows the symbol with this number."""
        raise NotImplementedError

    def table(self) -> list[list[float]]:
        """Every probability, as `table[previous][next]`."""
        symbols = range(len(self.alphabet))
        return [[math.exp(row.at(symbol)) for symbol in symbols] for row in map(self.row, symbols)]

    def log_probabilities(self, pairs: Iterable[Pair]) -> dict[Pair, float]:
        """The log-probability of each pair; -inf for one that is impossible."""
        pairs = list(pairs)
        rows = {previous: self.row(previous) for previous in {pair[0] for pair in pairs}}
        return {pair: rows[pair[0]].at(pair[1]) for pair in pairs}

    def probability(self, name: str) -> float:
        """The chance that the model spells exactly this name: the product over its pairs."""
        pairs = self.alphabet.pairs(name)
        return math.exp(math.fsum(map(self.log_probabilities(pairs).__getitem__, pairs)))

    def loss(self, names: Iterable[str] | None = None) -> float:
        """The mean of -log(probability) over all pairs of `names`, or of the training names."""
        counts = self.counts_of(names)
        logs = self.log_probabilities(counts)
        return math.fsum(-n * logs[pair] for pair, n in counts.items()) / sum(counts.values())

    def counts_of(self, names: Iterable[str] | None) -> dict[Pair, int]:
        """How often each pair occurs in `names`, or in the training names."""
        return self.tally.counts if names is None else self.alphabet.count(names)

    def sample(
        self,
        n: int = 20,
        seed: int | None = None,
        temperature: float = 1.0,
        prefix: str = "",
        min_length: int | None = None,
        max_length: int | None = None,
        exclude: Iterable[str] = (),
    ) -> list[str]:
        """Invent `n` names, by default as short and as long as the training names."""
        rows = map(self.row, range(len(self.alphabet)))
        sampler = Sampler(self.tally, rows, temperature, prefix, min_length, max_length)
        return sampler.names(n, seed, exclude)

    def save(self, path: FilePath) -> None:
        """Write the model as JSON, for `bigram.load`. A failure leaves an old file as it was."""
        write_model(path, self.tally, self.fields())

    def fields(self) -> Fields:
        """What a file of this kind of model holds, beside the tally."""
        raise NotImplementedError
