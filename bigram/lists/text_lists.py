"""The names in a text: one a line, or in a table that `csv` splits into cells."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice

from bigram.lists import tables
from bigram.lists.tables import MOST_NOTES, TOP, Cells

SEPARATORS = "\t;,|"
SPACES = " "  # stands for columns that are lined up, as in census files

# What parts such columns: several spaces, or a space or colon beside a number or a sex.
_GAP = re.compile(r"\s\s+|(?<=[\d%])[\s:]+|(?<=\d[.)])\s+|:?[\s:](?=[-+.]?\d|[FM]\s+\d)")
_BULLET = re.compile(r"\s*[-*•]\s")


def names_in_text(text: str, suffix: str, column: str | None) -> list[str]:
    # Not splitlines(): it also breaks at characters that a cell may hold, such as U+2028.
    lines = text.split("\n")
    if separator := _separator(_top(lines), suffix):
        _erase_notes(lines, lambda line: not _is_split(line.rstrip(separator), separator))
        return tables.take_column(_rows(lines, separator), column)

    _erase_notes(lines, tables.is_note)
    if all(map(_BULLET.match, _top(lines))):
        lines = [_BULLET.sub("", line, count=1) for line in lines]
    if suffix in (".csv", ".tsv") or all(line.lstrip().startswith('"') for line in _top(lines)):
        lines = [",".join(cells).rstrip(",") for cells in _rows(lines, ",")]  # takes quotes off
    names = "\n".join(lines).strip().splitlines()
    # A header may stand above a single column too, and a title above that.
    for number, name in enumerate(names[:MOST_NOTES]):
        if tables.is_name_header(name) or tables.key(name) == tables.key(column or "name"):
            return names[number + 1 :]
        if name.strip() and not tables.is_note(name):
            break
    if column not in (None, "1"):
        raise ValueError(f"it is a plain list, with no column {column!r}: leave out --column")
    return names


def _top(lines: list[str]) -> list[str]:
    return list(islice(filter(str.strip, lines), TOP))


def _separator(top: list[str], suffix: str) -> str | None:
    """What splits these lines into cells, or None for a plain list."""
    evenness = {}
    for separator in SEPARATORS:
        split = [line for line in top if _is_split(line, separator)]
        rows = _rows(split, separator, strict=False)
        is_certain = suffix in (".csv", ".tsv") or len(split) == len(top) or _look_like_data(rows)
        is_headed = split[:1] == top[:1] and rows and "name" in map(tables.key, rows[0])
        if rows and (is_headed or (is_certain and 2 * len(split) > len(top))):
            evenness[separator] = max(Counter(map(len, rows)).values())
    if evenness:
        return max(evenness, key=evenness.__getitem__)
    # In a .csv file, "Apollo 11" is taken at its word.
    if suffix == ".csv" and not any("  " in line.strip() or ":" in line for line in top):
        return None
    rows = [cells for cells in _rows(top, SPACES, strict=False) if _look_like_data([cells])]
    return SPACES if sum(len(cells) > 1 for cells in rows) >= max(2, 0.6 * len(top)) else None


def _is_split(line: str, separator: str) -> bool:
    return bool(_GAP.search(line.strip())) if separator == SPACES else separator in line.strip()


def _look_like_data(rows: list[Cells]) -> bool:
    return any(tables.is_number(cell) or tables.is_name_header(cell) for r in rows for cell in r)


def _erase_notes(lines: list[str], is_note: Callable[[str], bool]) -> None:
    """Erase a title and a footer: a few lines, set off by an empty one, and unlike the rest."""
    for inwards in range(len(lines)), reversed(range(len(lines))):
        numbers = list(islice((number for number in inwards if lines[number].strip()), TOP))
        notes = [is_note(lines[number]) for number in numbers]
        for size in reversed(range(1, min(MOST_NOTES, len(numbers) // 2) + 1)):
            set_off = abs(numbers[size] - numbers[size - 1]) > 1
            if set_off and 2 * sum(notes[:size]) >= size and not any(notes[size : size + 10]):
                for number in numbers[:size]:
                    lines[number] = ""
                break


def _rows(lines: Iterable[str], separator: str, strict: bool = True) -> list[Cells]:
    """The cells of each row that is not empty."""
    if separator == SPACES:
        lines, separator = (_GAP.sub("\t", line.strip()) for line in lines), "\t"
    border = "| " if separator == "|" else " "  # Markdown draws bars at both ends
    ended = (line.strip(border) + "\n" for line in lines)
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=strict)
    try:
        return [tuple(cells) for cells in reader if "".join(cells).strip()]
    except csv.Error:
        raise ValueError(f"line {reader.line_num} has a stray quote, or is far too long") from None
