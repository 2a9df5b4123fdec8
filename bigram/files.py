"""Model files: JSON, exact to the bit, written atomically and checked on load."""

import json
import os
import stat
from pathlib import Path
from typing import Any

from bigram.alphabet import BOUNDARY, Alphabet
from bigram.counts import CountsModel
from bigram.model import Model
from bigram.neural import NeuralModel
from bigram.spelling import MAX_LENGTH, tidy
from bigram.tally import Tally

FORMAT, VERSION = "gradwalk-bigram", 1


def save(model: Model, path: str | os.PathLike[str]) -> None:
    alphabet, counts, shortest, longest = model.tally
    content: dict[str, Any] = {"format": FORMAT, "version": VERSION, "letters": alphabet.letters}
    content["lengths"] = [shortest, longest]
    content["counts"] = [[*pair, count] for pair, count in counts.items()]
    if isinstance(model, NeuralModel):
        weights = [[float(w.data) for w in model.logits(row)] for row in range(len(alphabet))]
        content |= {"model": "neural", "weights": weights}
    elif isinstance(model, CountsModel):
        content |= {"model": "counts", "smoothing": model.smoothing}
    write_atomically(path, (json.dumps(content, allow_nan=False) + "\n").encode())


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """Write beside the file and then rename, so that it is either the old one or the new one."""
    target = Path(os.path.realpath(path))
    if os.path.exists(path) and not os.path.isfile(path):
        raise ValueError(f"cannot write {path}: it is not a regular file")
    draft = target.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            if target.exists():
                os.chmod(draft, stat.S_IMODE(target.stat().st_mode))
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def load(path: str | os.PathLike[str]) -> CountsModel | NeuralModel:
    """The model that `save` or `bigram train -o` wrote to `path`."""
    try:
        content = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError):
        raise ValueError(f"{path} is not a model file: it is not whole, valid JSON") from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise ValueError(f"{path} is not a model file written by `bigram train -o`")
    if content.get("version") != VERSION:
        raise ValueError(
            f"{path} has format version {content.get('version')!r:.20}, "
            f"and this release reads version {VERSION}: upgrade gradwalk"
        )
    try:
        return _model(content)
    except KeyError as error:
        raise ValueError(f"{path} is damaged: it has no {error}") from None
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None


def _model(content: dict[str, Any]) -> CountsModel | NeuralModel:
    tally = _tally(content)
    if content["model"] == "counts":
        _require(type(content["smoothing"]) in (int, float), "smoothing")
        return CountsModel(tally, content["smoothing"])
    _require(content["model"] == "neural", "model")
    size, weights = len(tally.alphabet), content["weights"]
    _require(len(weights) == size and all(len(row) == size for row in weights), "weights")
    model = NeuralModel(tally, seed=0)
    for previous, row in enumerate(weights):
        _require(all(type(w) in (int, float) and abs(w) < 1e300 for w in row), "weights")
        for weight, number in zip(model.logits(previous), row):
            weight.data = float(number)
    return model


def _tally(content: dict[str, Any]) -> Tally:
    letters, (shortest, longest) = content["letters"], content["lengths"]
    _require(isinstance(letters, str) and 0 < len(letters) == len(set(letters)), "letters")
    _require(BOUNDARY not in letters and bool(tidy(letters)), "letters")
    _require(_whole(shortest, 1, MAX_LENGTH) and _whole(longest, shortest, MAX_LENGTH), "lengths")
    counts = {(previous, following): n for previous, following, n in content["counts"]}
    _require(0 < len(counts) == len(content["counts"]), "counts")
    _require(all(_whole(index, 0, len(letters)) for pair in counts for index in pair), "counts")
    _require(all(_whole(n, 1, 2**63) for n in counts.values()), "counts")
    return Tally(Alphabet.of_letters(letters), counts, shortest, longest)


def _whole(number: object, low: int, high: int) -> bool:
    return type(number) is int and low <= number <= high


def _require(condition: bool, field: str) -> None:
    if not condition:
        raise ValueError(f"{field!r} holds something that no model has")
