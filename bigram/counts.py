"""The counts model: each row of the table of pair counts, divided by its sum."""

import math
from collections.abc import Iterable

from bigram.alphabet import Alphabet
from bigram.files import Fields, require
from bigram.model import Model
from bigram.sampling import Row
from bigram.tally import Tally


class CountsModel(Model):
    """Counts the pairs of `names`. `smoothing` is added to every count, seen or not."""

    def __init__(
        self, names: Iterable[str] | Tally, smoothing: float = 0.0, alphabet: Alphabet | None = None
    ) -> None:
        if not 0 <= smoothing <= 1e100:
            raise ValueError(f"smoothing must lie between 0 and 1e100, got {smoothing}")
        super().__init__(names, alphabet)
        self.smoothing = float(smoothing)
        totals = [total + smoothing * len(self.alphabet) for total in self.tally.totals()]
        # Only the pairs seen are stored, so a large alphabet costs no more than its list.
        self._rows = [Row({}, _log_ratio(smoothing, total)) for total in totals]
        for (previous, symbol), count in self.tally.counts.items():
            self._rows[previous].listed[symbol] = _log_ratio(count + smoothing, totals[previous])

    def row(self, previous: int) -> Row:
        return self._rows[previous]

    def fields(self) -> Fields:
        return {"model": "counts", "smoothing": self.smoothing}

    @classmethod
    def from_fields(cls, tally: Tally, fields: Fields) -> "CountsModel":
        require(type(fields["smoothing"]) in (int, float), "smoothing")
        return cls(tally, fields["smoothing"])


def _log_ratio(count: float, total: float) -> float:
    return math.log(count) - math.log(total) if count else -math.inf
