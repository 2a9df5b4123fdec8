"""Reading a list of names from a file, as people save them."""

import codecs
import os
import re
from pathlib import Path

import webencodings

from bigram.lists.json_lists import names_in_json
from bigram.lists.spelling import tidy
from bigram.lists.text_lists import names_in_text

BUNDLED = Path(__file__).parents[1] / "data" / "names.txt"

# Comments, Markdown's fences, Excel's "sep=;", rules and empty rows hold no names.
_ASIDE = re.compile(r"^(#+ .*|// .*|```.*|sep=.|[-=#|:+ ]{3,}|[,;]+)$", re.MULTILINE)
# A bracket and then a quote. A bracket alone could be a name, such as "[unknown]".
_JSON = re.compile(r"""\A\s*[\[{]\s*["'\[\]{}]|(^|= *)[\[{] *\n\s*["'\[{]""", re.MULTILINE)
_MARKUP = re.compile(r"\s*(<[?!]|<(\w+)[^>]*>.*</\2>|\{\\rtf)", re.DOTALL)
_OPENING = 2000  # this many characters show which of these a file is


def read_names(
    path: str | os.PathLike[str] | None = None,
    column: str | int | None = None,
    encoding: str | None = None,
) -> list[str]:
    """The names in a file, in lower case, or the bundled US names of 2017 if there is no `path`.

    The file has one name a line, or is a table or JSON. The column called "name" is taken, or the
    only one, unless `column` gives a header or a number from 1. `encoding` is UTF-8 by default.
    """
    path = BUNDLED if path is None else Path(path)
    suffix, wanted = path.suffix.lower(), None if column is None else str(column)
    try:
        text = _decode(path.read_bytes(), encoding or "utf-8")
        text = _ASIDE.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))
        if suffix in (".json", ".jsonl") or _JSON.search(text[:_OPENING]):
            cells = names_in_json(text, wanted)
        elif _MARKUP.match(text[:_OPENING]):
            raise ValueError("it is HTML, XML or RTF: save the names as plain text, CSV or JSON")
        else:
            cells = names_in_text(text, suffix, wanted)
        names = list(filter(None, tidy(cells)))
        if not names:
            raise ValueError("there are no names in it")
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return names


def _decode(content: bytes, encoding: str) -> str:
    try:
        "a".encode(encoding)  # a LookupError too for a codec that is not for text
        codec = codecs.lookup(encoding)
        if codec.name.startswith("utf-32"):  # the web has none, and takes its mark for UTF-16's
            text = content.decode(encoding).removeprefix("\ufeff")
        else:
            text = webencodings.decode(content, webencodings.Encoding(encoding, codec), "strict")[0]
    except LookupError:
        raise ValueError(f"unknown encoding {encoding!r}: try utf-8, cp1252 or latin1") from None
    except UnicodeDecodeError as error:
        raise ValueError(
            f"it is not {encoding.upper()} text (byte {error.start + 1}): "
            "give its encoding, such as --encoding cp1252"
        ) from None
    if "\0" in text:
        raise ValueError("it holds zero bytes: save it as text, or try --encoding utf-16 or utf-32")
    return text
