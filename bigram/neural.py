"""The neural model: one-hot in, one neuron per symbol, softmax out."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import NamedTuple

import engine
import nn
from bigram.alphabet import Alphabet, Pair
from bigram.files import Fields, require
from bigram.lists.spelling import clean
from bigram.model import Model
from bigram.sampling import Row
from bigram.tally import Tally
from engine import Value, group
from engine.op import Real
from nn.optimizers import in_range

MAX_SYMBOLS = 1000  # a million weights
REACH = 15  # Adam's rates add up to at least this, which is how far a weight can travel
SLOWEST_RATE = 0.002  # Adam's rate shrinks no further, so that a long run still moves
CLOSE_ENOUGH = 1e-3  # how near to the floor a converged loss is

Logits = dict[int, dict[int, Value]]  # as logits[previous][following]
UNSEEN = -1  # as `following`: all the symbols that never follow, taken together


class Training(NamedTuple):
    """How `NeuralModel.train` went: the loss before each step, and whether it converged."""

    losses: list[float]
    converged: bool


class NeuralModel(Model, nn.Module):
    """Starts from random weights, and learns the pairs of `names` when `train` is called."""

    def __init__(
        self,
        names: Iterable[str] | Tally,
        seed: int | None = None,
        alphabet: Alphabet | None = None,
    ) -> None:
        super().__init__(names, alphabet)
        check_size(self.alphabet)
        size = len(self.alphabet)
        rng = None if seed is None else random.Random(seed)
        self.layer = nn.Layer(size, size, activation=None, bias=False, rng=rng)

    def logits(self, previous: int) -> list[Value]:
        """What the layer gives for a one-hot input: the 1 picks one weight from each neuron."""
        return [neuron.w[previous] for neuron in self.layer.neurons]

    def row(self, previous: int) -> Row:
        return _row(tuple([logit.data for logit in self.logits(previous)]))

    def fields(self) -> Fields:
        rows = map(self.logits, range(len(self.alphabet)))
        return {"model": "neural", "weights": [[float(w.data) for w in row] for row in rows]}

    @classmethod
    def from_fields(cls, tally: Tally, fields: Fields) -> "NeuralModel":
        size, weights = len(tally.alphabet), fields["weights"]
        require(len(weights) == size and all(len(row) == size for row in weights), "weights")
        model = cls(tally, seed=0)
        for previous, row in enumerate(weights):
            require(all(type(w) in (int, float) and abs(w) < 1e300 for w in row), "weights")
            for weight, number in zip(model.logits(previous), row):
                weight.data = float(number)
        return model

    def pair_loss(self, previous: int, following: int) -> Real:
        """The loss of one pair, given by its symbols' numbers, as a Value made from its logits."""
        return self._spelled_out(self.logits(previous), (previous, following))

    def literal_loss(self, names: Iterable[str]) -> Real:
        """The loss as a Value, spelled out pair by pair. This is the form to step through."""
        losses = []
        for name in clean(names):
            for pair in self.alphabet.pairs(name):
                with group(self.alphabet.show(pair)):
                    logits = self.layer(nn.one_hot(pair[0], len(self.alphabet)))
                    losses.append(self._spelled_out(logits, pair))
        return engine.mean(losses)

    def _spelled_out(self, logits: list[Value], pair: Pair) -> Real:
        """Softmax and then -log, one op at a time, with each node named."""
        with group("exp"):
            exps = [logit.exp() for logit in logits]
        total = engine.sum(exps)
        probability = exps[pair[1]] / total
        log = probability.log()
        loss = -log
        for symbol, (logit, exp) in enumerate(zip(logits, exps)):
            letter = self.alphabet.name_of(symbol)
            logit.label, exp.label = f"logit[{letter}]", f"exp[{letter}]"
        total.label, probability.label, log.label = "total", "p", "log_p"
        loss.label = f"loss({self.alphabet.show(pair)})"
        return loss

    def weighted_loss(self, names: Iterable[str] | None = None) -> Real:
        """The same Value with each distinct pair once, weighted by its count. Far cheaper."""
        counts = self.counts_of(names)
        used = {previous for previous, _ in counts}
        rows = {previous: dict(enumerate(self.logits(previous))) for previous in used}
        return _weighted(counts, rows)()

    def train(
        self,
        optimizer: str = "adam",
        steps: int | None = None,
        lr: float | None = None,
        l2: float = 0.0,
        progress: bool = True,
    ) -> Training:
        """Minimise the loss plus `l2` times the mean squared weight, by "adam" or by "gd"."""
        if optimizer not in ("adam", "gd"):
            raise ValueError(f'the optimizer is "adam" or "gd", not {optimizer!r}')
        penalty = in_range("l2", l2) / len(self.alphabet) ** 2
        with self._logits_to_train(pooled=optimizer == "adam" and not l2) as rows:
            weights = [weight for row in rows.values() for weight in row.values()]
            data_loss = _weighted(self.tally.counts, rows)

            def loss() -> Real:
                return data_loss() + penalty * engine.dot(weights, weights) if l2 else data_loss()

            if optimizer == "adam":
                # Short memories let the weights of unseen pairs keep falling at full speed, and a
                # shrinking rate lets the others settle.
                rate = 1.5 if lr is None else lr
                rule: nn.Optimizer = nn.Adam(weights, rate, betas=(0.6, 0.5), eps=1e-12)
                decay, limit, tolerance = max(0.9, 1 - rate / REACH), 1000, 1e-5
            else:
                # A row's curvature is at most half its share of the pairs, and the loss falls at
                # any rate below 2 / curvature.
                totals = self.tally.totals()
                curvature = max(totals) / sum(totals) / 2 + 2 * penalty
                rate = 1.9 / curvature if lr is None else lr
                rule = nn.SGD(weights, rate)
                decay, limit, tolerance = 1.0, 10_000, 1e-7
            limit = limit if steps is None else steps
            losses = nn.fit(
                loss,
                rule,
                steps=limit,
                schedule=lambda step: max(rate * decay**step, min(rate, SLOWEST_RATE)),
                tolerance=tolerance,
                progress=progress,
            )
        if l2:  # the penalty holds the loss above the floor
            return Training(losses, len(losses) < limit)
        return Training(losses, self.loss() - self.tally.floor() <= CLOSE_ENOUGH)

    @contextmanager
    def _logits_to_train(self, pooled: bool) -> Iterator[Logits]:
        """A copy of the logits, whose changes go to the model afterwards.

        In a large alphabet most pairs never occur. Their logits count only through their
        logsumexp, so their gradients differ only in scale, which Adam ignores: it would move them
        all by the same amount. If `pooled`, that logsumexp is one weight, in place of them all.
        """
        rows: Logits = {}
        copies = []
        for previous in range(len(self.alphabet)):
            pools = defaultdict[int, list[Value]](list)
            for following, logit in enumerate(self.logits(previous)):
                alone = not pooled or (previous, following) in self.tally.counts
                pools[following if alone else UNSEEN].append(logit)
            rows[previous] = {}
            for following, pool in pools.items():
                start = engine.logsumexp([logit.data for logit in pool])
                rows[previous][following] = copy = Value(start)
                copies.append((copy, start, pool))
        try:
            yield rows
        finally:  # after Ctrl-C too, so that the model keeps the steps taken
            for copy, start, pool in copies:
                moved = 0.0 if copy.data == start else copy.data - start  # -inf stays -inf
                for logit in pool:
                    logit.data += moved


def _weighted(counts: dict[Pair, int], rows: Logits) -> Callable[[], Real]:
    """A function for the mean loss of pairs with these counts."""
    # A pair's loss is logsumexp(its row) - its own logit, and a row serves many pairs.
    pairs = sum(counts.values())
    shares = [count / pairs for count in counts.values()]
    own_logits = [rows[previous][following] for previous, following in counts]
    row_shares = defaultdict[int, float](float)
    for (previous, _), share in zip(counts, shares):
        row_shares[previous] += share
    used = [list(rows[previous].values()) for previous in row_shares]
    return lambda: (
        engine.dot(row_shares.values(), map(engine.logsumexp, used))
        - engine.dot(shares, own_logits)
    )


@lru_cache(maxsize=128)  # by the numbers, so that it cannot outlive a change of the weights
def _row(logits: tuple[float, ...]) -> Row:
    return Row(dict(enumerate(nn.log_softmax(logits))))


def check_size(alphabet: Alphabet) -> None:
    if len(alphabet) > MAX_SYMBOLS:
        raise ValueError(
            f"the names have {len(alphabet):,} symbols, and the neural model takes at most "
            f"{MAX_SYMBOLS:,}: use --model counts, which stores only the pairs seen"
        )
