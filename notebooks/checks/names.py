"""The checks of notebooks 6 to 8 and 10, which are about models of names."""

import math
from collections import Counter
from itertools import pairwise
from typing import Any

import engine
import nn
from engine import jit

from .verdict import NotYet, call, check, close, compare, given, number_from, numbers_from, written


def _row_totals(counts: Counter[tuple[str, str]]) -> Counter[str]:
    totals: Counter[str] = Counter()
    for (previous, _), count in counts.items():
        totals[previous] += count
    return totals


def _symbol_from(function: Any, symbols: Any, *arguments: Any) -> str:
    what = written(function, *arguments)
    symbol = given(call(function, *arguments), what)
    if not isinstance(symbol, str) or symbol not in list(symbols):
        raise NotYet(f"{what} should give one symbol, such as 'b', but it gave {symbol!r:.60}.")
    return symbol


@check
def last_letter(answer: Any, counts: Counter[tuple[str, str]]) -> str:
    totals = _row_totals(counts)
    letter = _symbol_from(answer, totals)
    ends = {symbol: counts[symbol, "."] / total for symbol, total in totals.items()}
    if ends[letter] == max(ends.values()):
        return f"After {letter}, the name ends {ends[letter]:.1%} of the time."
    hint = f"After {letter!r} the name ends {ends[letter]:.1%} of the time, which is not the most. "
    if letter == max(totals, key=lambda symbol: counts[".", symbol]):
        hint += "It is the likeliest first letter, so did you put the boundary first? "
    if letter == max(totals, key=lambda symbol: counts[symbol, "."]):
        hint += "It ends the most names, so did you compare counts, and not probabilities? "
    raise NotYet(hint + "Let Python search the boundary's column of P.")


@check
def name_loss(answer: Any, names: list[str]) -> str:
    counts = Counter(pair for name in names for pair in pairwise(f".{name}."))
    totals = _row_totals(counts)
    for name in max(names, key=len), names[len(names) // 2], names[-1]:
        chances = [counts[a, b] / totals[a] for a, b in pairwise(f".{name}.")]
        costs, size = [-math.log(chance) for chance in chances], len(chances)
        right = sum(costs) / size
        misses = {
            "That is the sum over the pairs. The loss is their mean.": sum(costs),
            "Negate the logs, so that lower is better.": -right,
            "Divide by the number of pairs, which is not that of letters.": sum(costs) / len(name),
            "Use the natural logarithm, math.log.": right / math.log(10),
            "Use the natural logarithm, math.log, with no base.": right / math.log(2),
            "The pairs with the boundary count too.": sum(costs[1:-1]) / max(size - 2, 1),
            "Take the log of each probability before the mean.": -math.log(sum(chances) / size),
        }
        otherwise = "Take the mean of -log P[a][b] over the pairs of the name."
        compare(number_from(answer, name), right, misses, otherwise)
    return f"The loss of {name!r} is {right:.3f}."


@check
def smoothed(answer: Any, counts: Counter[tuple[str, str]]) -> str:
    totals = _row_totals(counts)
    symbols, size = sorted(totals), len(totals)
    for a in symbols:
        row, total = [counts[a, b] for b in symbols], totals[a]
        found = [number_from(answer, a, b) for b in symbols]
        adds_up = f"Your row for {a!r} adds up to {sum(found):.6f}."
        misses = {
            "Nothing is smoothed yet. Add 1 to the count.": [n / total for n in row],
            f"{adds_up} The row's total has grown too.": [(n + 1) / total for n in row],
            f"{adds_up} Every count in the row grew by 1, so how much did its total grow?": [
                (n + 1) / (total + 1) for n in row
            ],
            f"{adds_up} The boundary is a symbol too.": [(n + 1) / (total + size - 1) for n in row],
            f"{adds_up} Divide by the total of the row of a, and not of b.": [
                (n + 1) / (totals[b] + size) for n, b in zip(row, symbols)
            ],
        }
        otherwise = f"{adds_up} Add 1 to each count, and divide by the new total of its row."
        compare(found, [(n + 1) / (total + size) for n in row], misses, otherwise)
    return f"All {size} rows add up to 1, and no pair is impossible any more."


@check
def softmax(answer: Any) -> str:
    for logits in [1.0, -2.0, 0.7], [0.3, 0.3, -1.0, 2.5, 0.0], [4.0]:
        grown, total = [math.exp(x) for x in logits], sum(logits)
        misses = {
            "Those are still the logits. Start by taking exp of each.": logits,
            "They are positive now. Next, make them add up to 1.": grown,
            "Take exp first, or a negative logit stays negative.": [x / total for x in logits],
            "Divide by the total of the exps, not of the logits.": [x / total for x in grown],
            "Add up the exps. That is not the exp of a sum.": [x / math.exp(total) for x in grown],
        }
        found = numbers_from(answer, list(logits), count=len(logits))
        otherwise = f"For {logits}, yours add up to {sum(found):.4g}. Take exp, and then divide."
        compare(found, nn.softmax(logits), misses, otherwise)
    return "nn.softmax does the same, after subtracting the largest logit so that no exp overflows."


@check
def logit_gradient(answer: Any) -> str:
    for numbers, target in ([2.0, -1.0, 0.3], 2), ([0.1, 0.9, -0.4, 1.7], 0):
        logits = engine.values(numbers)
        nn.cross_entropy(logits, target).backward()
        chances, right = nn.softmax(numbers), engine.grad_of(logits)
        found = [number_from(answer, p, i == target) for i, p in enumerate(chances)]
        if close(found, [-gradient for gradient in right]):
            raise NotYet("Every sign is the wrong way round.")
        if not all(close(x, y) for i, (x, y) in enumerate(zip(found, right)) if i != target):
            raise NotYet("Start with the letters that did not come next, and compare the columns.")
        misses = {"The sign is wrong for the letter that came next.": -right[target]}
        otherwise = "The others are right. For the letter that came next, subtract the columns."
        compare(found[target], right[target], misses, otherwise)
    return "The gradient is the probabilities minus the one-hot vector of what came next."


@check
def favourite(answer: Any, model: Any, symbols: str) -> str:
    favourites = []
    for text in "mar", "son", "..q", "ell", ".ch", "ayd":
        logits = engine.data_of(model([symbols.index(symbol) for symbol in text]))
        symbol = _symbol_from(answer, symbols, text)
        if (rank := sum(logit > logits[symbols.index(symbol)] for logit in logits)) > 0:
            raise NotYet(
                f"After {text!r} you gave {symbol!r}, but the model likes {rank} of the symbols "
                "better. Find the place of the largest logit, and look it up in `symbols`."
            )
        favourites.append(f"{symbol!r} after {text!r}")
    return f"It expects {favourites[0]}, and {favourites[1]}."


@check
def leaky_relu(answer: Any) -> str:
    points = [-20.0, -0.5, 0.0, 0.25, 3.0]
    misses = {
        "The two choices are the wrong way round.": [min(x, x / 10) for x in points],
        "That is a plain relu. Below 0, it should give a tenth of x.": [max(x, 0) for x in points],
    }
    found, right = [number_from(answer, x) for x in points], [max(x, x / 10) for x in points]
    compare(found, right, misses, "It should give x above 0, and a tenth of x elsewhere.")
    try:
        compiled = jit(answer).map(points).tolist()
    except TypeError as refusal:
        raise NotYet(f"The numbers are right, but jit refuses it: {_first_line(refusal)}") from None
    compare(compiled, right, {}, "It gives other numbers when it is compiled.")
    return "It compiles, and gives the same numbers as before."


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]


@check
def transformer_size(answer: Any, Transformer: Any) -> str:
    for width in 8, 12, 20:
        model = Transformer(width=width, heads=1)
        right = len(model.parameters())
        tables = (len(model.symbol) + len(model.position)) * width
        misses = {
            "The two embeddings are parameters too.": right - tables,
            "The position embedding is missing.": right - len(model.position) * width,
            "Two tables have a row for each symbol.": right - len(model.symbol) * width,
            "Attention has a fourth matrix, which mixes the heads.": right - width**2,
            "The feed-forward stage has two matrices, and attention has four.": right
            - 4 * width**2,
        }
        found = number_from(answer, width)
        otherwise = (
            f"At a width of {width} you count {found:g}, which is too "
            f"{'many' if found > right else 'few'}. Add up rows × columns for each table in "
            "__init__. There are no biases."
        )
        compare(found, right, misses, otherwise)
    return "In a wide model, twice the width takes nearly four times the parameters."


@check
def with_temperature(answer: Any) -> str:
    for logits, heat in ([1.0, -2.0, 0.7], 0.5), ([0.3, 2.0, -1.0, 0.0], 3.0):
        plain = nn.softmax(logits)
        misses = {
            "The temperature has no effect yet. Use it on the logits, before the softmax.": plain,
            "Yours gets sharper as it gets hotter.": nn.softmax(x * heat for x in logits),
            "These no longer add up to 1. Divide before the softmax.": [p / heat for p in plain],
            "Those are the new logits. Turn them into probabilities.": [x / heat for x in logits],
        }
        found = numbers_from(answer, list(logits), heat, count=len(logits))
        otherwise = "Divide each logit by the temperature, and then apply softmax."
        compare(found, nn.softmax(x / heat for x in logits), misses, otherwise)
    return "Run the next cell to see what it does to the names."
