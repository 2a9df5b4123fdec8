"""Model files: JSON, exact to the bit, written atomically and checked when read."""

import json
import os
import signal
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bigram.alphabet import BOUNDARY, Alphabet
from bigram.lists.spelling import MAX_LENGTH, tidy
from bigram.tally import Tally

FORMAT, VERSION = "gradwalk-bigram", 1

FilePath = str | os.PathLike[str]
Fields = dict[str, Any]


def write_model(path: FilePath, tally: Tally, own_fields: Fields) -> None:
    """Write what every model has, and then the fields of its own kind."""
    fields: Fields = {"format": FORMAT, "version": VERSION, "letters": tally.alphabet.letters}
    fields["lengths"] = [tally.shortest, tally.longest]
    fields["counts"] = [[*pair, count] for pair, count in tally.counts.items()]
    write_atomically(path, (json.dumps(fields | own_fields, allow_nan=False) + "\n").encode())


def read_fields(path: FilePath) -> Fields:
    """The JSON of a model file of any version. Any other file is a ValueError."""
    try:
        fields = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError):
        raise ValueError(f"{path} is not a model file: it is not whole, valid JSON") from None
    if not isinstance(fields, dict) or fields.get("format") != FORMAT:
        raise ValueError(f"{path} is not a model file written by `bigram train -o`")
    return fields


def read_tally(fields: Fields) -> Tally:
    letters, (shortest, longest) = fields["letters"], fields["lengths"]
    require(isinstance(letters, str) and 0 < len(letters) == len(set(letters)), "letters")
    require(BOUNDARY not in letters and bool(tidy(letters)), "letters")
    require(_whole(shortest, 1, MAX_LENGTH) and _whole(longest, shortest, MAX_LENGTH), "lengths")
    counts = {(previous, following): n for previous, following, n in fields["counts"]}
    require(0 < len(counts) == len(fields["counts"]), "counts")
    require(all(_whole(index, 0, len(letters)) for pair in counts for index in pair), "counts")
    require(all(_whole(n, 1, 2**63) for n in counts.values()), "counts")
    return Tally(Alphabet.of_letters(letters), counts, shortest, longest)


def require(condition: bool, field: str) -> None:
    if not condition:
        raise ValueError(f"{field!r} holds something that no model has")


def _whole(number: object, low: int, high: int) -> bool:
    return type(number) is int and low <= number <= high


def write_atomically(path: FilePath, content: bytes) -> None:
    """Write beside the file and then rename, so that it is either the old one or the new one."""
    target = Path(os.path.realpath(path))
    if os.path.exists(path) and not os.path.isfile(path):
        raise ValueError(f"cannot write {path}: it is not a regular file")
    draft = target.with_name(f".{os.urandom(8).hex()}.tmp")
    with _termination_postponed():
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


@contextmanager
def _termination_postponed() -> Iterator[None]:
    """`kill` and a closed terminal end Python without running `finally`, so they have to wait."""
    fatal = [
        number
        for number in signal.Signals
        if number.name in ("SIGTERM", "SIGHUP", "SIGQUIT")
        and signal.getsignal(number) == signal.SIG_DFL
        and threading.current_thread() is threading.main_thread()  # no other may set a handler
    ]
    received = []
    for number in fatal:
        signal.signal(number, lambda arrived, frame: received.append(arrived))
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
