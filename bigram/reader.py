"""Reading a list of names from a file, as people save them."""

import codecs
import os
from pathlib import Path

import webencodings

from bigram.spelling import tidy
from bigram.tables import separator_of, take_column

BUNDLED = Path(__file__).parent / "data" / "names.txt"


def read_names(
    path: str | os.PathLike[str] | None = None,
    column: str | int | None = None,
    encoding: str | None = None,
) -> list[str]:
    """The names in a file, in lower case, or the bundled US names of 2017 if there is no `path`.

    The file has one name a line, or is a table. Of a table, the column headed "name" is taken,
    unless `column` gives another header or a number from 1. `encoding` is UTF-8 by default.
    """
    path = BUNDLED if path is None else Path(path)
    try:
        lines = _decode(path.read_bytes(), encoding or "utf-8").splitlines()
        separator = separator_of(lines, path.suffix.lower(), column is not None)
        cells = lines if separator is None else take_column(lines, separator, column)
        names = list(filter(None, tidy(cells)))
        if not names:
            raise ValueError("there are no names in it")
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return names


def _decode(content: bytes, encoding: str) -> str:
    try:
        "a".encode(encoding)  # a LookupError too for a codec that is not for text
        unless_marked = webencodings.Encoding(encoding, codecs.lookup(encoding))
        text: str = webencodings.decode(content, unless_marked, errors="strict")[0]
    except LookupError:
        raise ValueError(f"unknown encoding {encoding!r}: try utf-8, cp1252 or latin1") from None
    except UnicodeDecodeError as error:
        raise ValueError(
            f"it is not {encoding.upper()} text (byte {error.start + 1}): "
            "give its encoding, such as --encoding cp1252"
        ) from None
    if "\0" in text:
        raise ValueError("it holds zero bytes: save it as text, or try --encoding utf-16")
    return text
