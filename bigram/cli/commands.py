"""What each `bigram` command does: a thin layer over the library.

Each saves its files first and then returns the text to print, so a closed pipe loses no file.
"""

import io
import json
import math
import os
import re
import sys
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from typing import Any

from bigram.alphabet import Alphabet, letters_in
from bigram.cli.lesson import explain_name, explain_pair, read_pair
from bigram.counts import CountsModel
from bigram.files import read_fields, write_atomically
from bigram.lists.reader import BUNDLED, read_names
from bigram.lists.spelling import clean
from bigram.loading import load
from bigram.model import Model
from bigram.neural import NeuralModel, check_size
from bigram.tally import hold_out

_ONLY_FOR = dict.fromkeys(["optimizer", "steps", "lr", "l2"], "neural") | {"smoothing": "counts"}


def demo(options: Namespace) -> str:
    names = read_names()
    model = NeuralModel(names, seed=0)
    summary = _in_words(_summary(model, len(model.train().losses)))
    return summary + _lines(["", "20 new names:", *model.sample(20, min_length=3, exclude=names)])


def train(options: Namespace) -> str:
    """Learn from a list of names."""
    given = {name: value for name in _ONLY_FOR if (value := getattr(options, name)) is not None}
    for name in given:
        if _ONLY_FOR[name] != options.model:
            raise ValueError(f"--{name} needs --model {_ONLY_FOR[name]}")
    if options.output is not None:
        _check_output(options.output, options.file or BUNDLED)
        _check_replaceable(options.output)
    names, held = read_names(options.file, options.column, options.encoding), list[str]()
    alphabet = Alphabet.of_letters(letters_in(names))
    if options.holdout:
        names, held = hold_out(names, options.holdout, options.seed)

    model: Model
    if options.model == "counts":
        model = CountsModel(names, given.get("smoothing", 1 if held else 0), alphabet)
        summary = _summary(model, steps=0)
    else:
        check_size(alphabet)  # before the counting, which takes far longer
        model = neural = NeuralModel(names, options.seed, alphabet)
        losses, converged = neural.train(**given)
        summary = _summary(model, len(losses)) | {"converged": converged}
    if held:
        summary |= {"holdout_names": len(held), "holdout_loss": model.loss(held)}
    if options.output is not None:
        model.save(options.output)
    if summary.get("converged") is False:
        gap = summary["loss"] - summary["floor"]
        warn(
            f"not converged after {summary['steps']:,} steps: the gap to the floor is {gap:.4f}. "
            "Try more --steps, or the defaults"
        )
    if options.json:  # JSON has no infinity
        return json.dumps({key: None if x == math.inf else x for key, x in summary.items()}) + "\n"
    return _in_words(summary)


def sample(options: Namespace) -> str:
    """Invent names, one a line."""
    model, exclude = load(options.model), []
    if options.exclude is not None:
        exclude = read_names(options.exclude, options.column, options.encoding)
    shape = options.temperature, options.prefix, options.min_length, options.max_length
    return _lines(model.sample(options.n, options.seed, *shape, exclude))


def score(options: Namespace) -> str:
    """Show the probability and the loss of each name."""
    model, typed, path = load(options.model), options.names, options.file
    if path is None and len(typed) == 1 and _is_path(typed[0]):
        typed, path = [], typed[0]
    if not typed and path is None:
        raise ValueError("give some names to score, or a file of names")
    names = clean(typed) if typed else []
    if path is not None:
        names += read_names(path, options.column, options.encoding)

    alphabet, letters = model.alphabet, set(model.alphabet.letters)
    known = [name for name in names if letters.issuperset(name)]
    logs = model.log_probabilities(alphabet.count(known)) if known else {}
    width = min(max(4, *map(len, names)), 30)
    rows = [f"{'name':{width}}  {'probability':>11}  {'loss':>7}"]
    for name in names:
        if letters.issuperset(name):
            pairs = alphabet.pairs_as_spelled(name)
            total = math.fsum(map(logs.__getitem__, pairs))
            impossible = (alphabet.show(pair) for pair in pairs if logs[pair] == -math.inf)
            note = f"  impossible pair {', '.join(impossible)}" if total == -math.inf else ""
        else:
            unknown = dict.fromkeys(repr(symbol) for symbol in name if symbol not in letters)
            total, note = -math.inf, f"  unknown symbol {', '.join(unknown)}"
        loss = abs(total) / (len(name) + 1)
        rows.append(f"{name:{width}}  {math.exp(total):11.5g}  {loss:7.4f}{note}")
    return _lines(rows)


def plot(options: Namespace) -> str:
    """Draw the table of probabilities as a heat map."""
    picture, kind = io.BytesIO(), Path(options.output).suffix[1:].lower()
    if kind not in ("png", "svg", "pdf"):
        raise ValueError(f"{options.output}: the picture's name must end in .png, .svg or .pdf")
    _check_output(options.output, options.model)
    from bigram.plot import heat_map  # here, as matplotlib is optional and slow to load

    heat_map(load(options.model)).savefig(picture, format=kind, dpi=130)
    write_atomically(options.output, picture.getvalue())
    return ""


def explain(options: Namespace) -> str:
    """Write a page that steps through backprop for the loss of one pair, or of one name."""
    if (options.name is None) == (options.pair is None):
        raise ValueError("give either a name to explain, or a pair such as --pair em")
    output = options.output
    if output is None:
        subject = re.sub(r"\W", "_", options.name or options.pair or "")[:40]
        output = f"explain-{subject}.html"
    if Path(output).suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"{output}: the page's name must end in .html")
    _check_output(output, options.model)
    model = load(options.model)
    if not isinstance(model, NeuralModel):
        raise ValueError("a counts model has no gradients to explain: train with --model neural")
    unfolded = {"depth": options.depth, "open": options.open}
    if options.pair is None:
        stepper = explain_name(model, options.name, **unfolded)
    else:
        stepper = explain_pair(model, read_pair(options.pair, model.alphabet), **unfolded)
    write_atomically(output, stepper.html.encode())
    return f"open {output} in a browser\n" if options.output is None else ""


def warn(message: str) -> None:
    """One line on stderr. If nobody is listening there, the results still matter."""
    with suppress(OSError):
        print(f"bigram: {message}", file=sys.stderr or io.StringIO())


def _lines(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _is_path(text: str) -> bool:
    """Whether a lone argument means a file: one exists, or it is written like a list's path."""
    suffix = Path(text).suffix.lower()
    return os.path.isfile(text) or os.sep in text or suffix in (".txt", ".csv", ".tsv", ".json")


def _check_output(output: str, source: str | Path) -> None:
    """Refuse now, rather than after the work is done."""
    if os.path.exists(output) and os.path.samefile(output, source):
        raise ValueError(f"-o {output} would overwrite the file being read")
    is_special = os.path.exists(output or ".") and not os.path.isfile(output)
    if is_special or not Path(output).parent.is_dir():
        raise ValueError(f"-o {output} is not a file name in a folder that exists")


def _check_replaceable(output: str) -> None:
    """A model may have any name, so a slip could aim it at a list of names."""
    if os.path.exists(output) and os.path.getsize(output):
        try:
            read_fields(output)
        except ValueError:
            raise ValueError(
                f"-o {output} would overwrite a file that is not a model: choose another name, or "
                "delete that file first"
            ) from None


def _summary(model: Model, steps: int) -> dict[str, Any]:
    totals = model.tally.totals()
    return {
        "names": totals[0],
        "pairs": sum(totals),
        "symbols": len(model.alphabet),
        "alphabet": model.alphabet.letters,
        "steps": steps,
        "loss": model.loss(),
        "floor": model.tally.floor(),
        "uniform": math.log(len(model.alphabet)),
    }


def _in_words(summary: dict[str, Any]) -> str:
    letters = summary["alphabet"]
    shown = repr(letters[:200]) + (f" and {len(letters) - 200:,} more" if letters[200:] else "")
    after = f" after {summary['steps']:,} steps" if summary["steps"] else ""
    lines = [
        "{names:,} names, {pairs:,} pairs, {symbols:,} symbols",
        "alphabet: the boundary and {shown}",
        "loss {loss:.4f}{after} (floor {floor:.4f}, uniform guessing {uniform:.4f})",
    ]
    if "holdout_loss" in summary:
        lines.append("held-out loss {holdout_loss:.4f} on {holdout_names:,} more names")
    return _lines(lines).format(shown=shown, after=after, **summary)
