"""Functions over lists of Values or numbers: encodings, probabilities and losses."""

from collections.abc import Iterable
from math import inf

import engine
from engine import Value, group, logsumexp, take
from engine.op import Real

HUGE = 1000.0  # below this, adding a logit to a number and taking it off again loses under 1e-12


def one_hot(index: Real, size: int) -> list[Real]:
    """A list of `size` numbers: 1.0 at `index`, and 0.0 everywhere else."""
    position = take(range(size), index)
    return [1.0 * (position == other) for other in range(size)]


def softmax(logits: Iterable[Real]) -> list[Real]:
    """Probabilities in proportion to exp(logit). A logit of -inf gets 0."""
    logits = _logits("softmax", logits)
    with group("softmax"):
        weights = [engine.exp(logit) for logit in _below_peak(logits)]
        total = engine.sum(weights)
        return [weight / total for weight in weights]


def log_softmax(logits: Iterable[Real]) -> list[Real]:
    """The logarithms of `softmax(logits)`, finite even where the probability rounds to 0."""
    logits = _logits("log_softmax", logits)
    with group("log_softmax"):
        logits = _not_huge(logits)
        total = logsumexp(logits)
        return [logit - total for logit in logits]


def cross_entropy(logits: Iterable[Real], target: Real) -> Real:
    """-log of the probability that `softmax(logits)` gives to the index `target`."""
    logits = _logits("cross_entropy", logits)
    with group("cross_entropy"):
        logits = _not_huge(logits)
        return logsumexp(logits) - take(logits, target)


def _logits(name: str, logits: Iterable[Real]) -> list[Real]:
    if not isinstance(logits, Iterable):
        raise TypeError(f"{name} needs a list with a logit for each class, got {logits!r:.60}")
    if not (logits := as_list(logits)):
        raise ValueError(f"{name} needs at least one logit, got none")
    return logits


def _below_peak(logits: list[Real]) -> list[Real]:
    """Moving all logits alike changes no probability, and with the largest at 0 none overflows."""
    peak = engine.maximum(*logits)
    peak = peak.detach() if hasattr(peak, "detach") else peak
    return [logit - peak for logit in logits]


def _not_huge(logits: list[Real]) -> list[Real]:
    """The logits, moved down only if they are so large that 1e17 + log(2) would round to 1e17.

    That keeps the usual graph small. The compiler's stand-ins may hold any number, so they move.
    """
    numbers = [x.data if isinstance(x, Value) else x for x in logits]
    if set(map(type, numbers)) <= {float, int} and not HUGE < abs(max(numbers)) < inf:
        return logits
    return _below_peak(logits)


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
