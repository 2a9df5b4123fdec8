"""Functions over lists of Values or numbers: encodings, probabilities and losses."""

from collections.abc import Iterable, Sequence

import engine
from engine import group, logsumexp, take
from engine.op import Real


def one_hot(index: Real, size: int) -> list[Real]:
    """A list of `size` numbers: 1.0 at `index`, and 0.0 everywhere else."""
    position = take(range(size), index)
    return [1.0 * (position == other) for other in range(size)]


def softmax(logits: Iterable[Real]) -> list[Real]:
    """Probabilities in proportion to exp(logit). A logit of -inf gets 0."""
    logits = list(logits)
    if not logits:
        raise ValueError("softmax needs at least one logit, got none")
    with group("softmax"):
        # Moving all logits alike changes nothing, and with the largest at 0 no exp overflows.
        peak = engine.maximum(*logits)
        peak = peak.detach() if hasattr(peak, "detach") else peak
        weights = [engine.exp(logit - peak) for logit in logits]
        total = engine.sum(weights)
        return [weight / total for weight in weights]


def log_softmax(logits: Iterable[Real]) -> list[Real]:
    """The logarithms of `softmax(logits)`, finite even where the probability rounds to 0."""
    logits = list(logits)
    with group("log_softmax"):
        total = logsumexp(logits)
        return [logit - total for logit in logits]


def cross_entropy(logits: Sequence[Real], target: Real) -> Real:
    """-log of the probability that `softmax(logits)` gives to the index `target`."""
    with group("cross_entropy"):
        return logsumexp(logits) - take(logits, target)


def mse(predictions: Real, targets: Real) -> Real:
    """The mean squared difference between two equally long lists, or two single values."""
    predictions, targets = as_list(predictions), as_list(targets)
    if len(predictions) != len(targets):
        raise ValueError(f"mse got {len(predictions)} predictions, but {len(targets)} targets")
    with group("mse"):
        return engine.mean((guess - target) ** 2 for guess, target in zip(predictions, targets))


def as_list(values: Real) -> list[Real]:
    """A list from any sequence or array, or from one value alone."""
    if type(values) is list:
        return values
    if hasattr(values, "tolist"):  # NumPy's own numbers are slow one at a time
        values = values.tolist()
    return list(values) if isinstance(values, Iterable) else [values]
