"""The pages of `bigram explain`: a whole name, or one pair down to "probability minus one-hot"."""

import math
import re
from typing import Any

import engine
from bigram.alphabet import Alphabet, Pair
from bigram.lists.spelling import respell
from bigram.neural import NeuralModel

LISTED = 12  # letters with a row of their own in the closing table


def explain_name(model: NeuralModel, name: str, **options: Any) -> Any:
    """A stepper for the loss of a name, from the one-hot inputs on."""
    from engine.view.page.stepper import MOST_EDGES  # here, so that other commands start quickly

    # For each pair, each neuron has a weight and an input for each symbol.
    size = len(model.alphabet)
    if len(model.alphabet.pairs(name)) * size * 2 * size > MOST_EDGES:
        raise ValueError(f"with {size:,} symbols, this name is too long for one page: use --pair")
    loss = model.literal_loss([name])  # the page names it after this variable
    return engine.explain(loss, **options)


def read_pair(text: str, alphabet: Alphabet) -> Pair:
    r"""The numbers of two symbols, such as "em". A dot is the boundary, and "\." a real dot."""
    symbols = re.findall(r"\\\.|.", respell(text), re.DOTALL)
    if len(symbols) != 2:
        raise ValueError(
            f"--pair takes two symbols, such as em, with a dot for a name's start or end, as in "
            f".e or a. (got {text!r:.40})"
        )
    previous, following = (0 if symbol == "." else alphabet.index(symbol[-1]) for symbol in symbols)
    return previous, following


def explain_pair(model: NeuralModel, pair: Pair, **options: Any) -> Any:
    """A stepper whose last step sets the engine's gradients beside the rule that gives them."""
    previous, following = pair
    name_of = model.alphabet.name_of
    loss = model.pair_loss(previous, following)
    gradients = [gradient.data for gradient in engine.grad(loss, model.logits(previous))]
    row = model.row(previous)
    probabilities = [math.exp(row.at(symbol)) for symbol in range(len(gradients))]

    def line(title: str, symbols: list[int]) -> list[str]:
        probability = math.fsum(probabilities[symbol] for symbol in symbols)
        one_hot = int(following in symbols)
        gradient = math.fsum(gradients[symbol] for symbol in symbols)
        difference = f"{probability:.4g} − {one_hot} = {probability - one_hot:.4g}"
        return [title, difference, f"{gradient:.4g}"]

    # The letter that came is first, and then the likeliest.
    order = sorted(range(len(gradients)), key=lambda s: (s != following, -probabilities[s]))
    table = [["logit", "probability − one-hot", "its .grad"]]
    table += [line(f"logit[{name_of(symbol)}]", [symbol]) for symbol in order[:LISTED]]
    if others := order[LISTED:]:
        table.append(line(f"{len(others)} more, together", others))
    came = name_of(following)
    ending = (
        f"Each logit's gradient is its probability minus its one-hot target: 1 for {came}, which "
        f"came next, and 0 for the rest. So a step downhill raises logit[{came}], and lowers each "
        "of the others in proportion to its probability."
    )
    title = f"Backprop for the pair {model.alphabet.show(pair)}"
    return engine.explain(loss, title=title, ending=ending, table=table, **options)
