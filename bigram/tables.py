"""Telling a table from a plain list, and finding its column of names."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

Row = tuple[int, list[str]]  # the number of a line, and its cells

SEPARATORS = "\t;,"
TOP = 200  # the rows that show a table's shape: title, header and the first data

_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,' \xa0\u202f]*(e[-+]?\d+)?%?", re.IGNORECASE)
_NOT_A_HEADER = re.compile(r".*\d.*|\W*|#.*|nan|n/?a|null|none|-?inf(inity)?", re.IGNORECASE)
_NAME_HEADER = re.compile(r"(first|last|given|full|baby|fore|sur)?[ _-]?names?")


def separator_of(lines: list[str], suffix: str, column_given: bool) -> str | None:
    """What splits these lines into cells, or None for a plain list."""
    top = list(islice(filter(str.strip, lines), TOP))
    best = max(SEPARATORS, key=lambda separator: _evenly_split(top, separator))
    if suffix in (".csv", ".tsv"):
        return best if _evenly_split(top, best) else "\t" if suffix == ".tsv" else ","
    # A title or a footer need not be split, if a header or counts show that this is a table.
    split = [line for line in top if best in line.strip()]
    cells = (cell.strip().lower() for line in split for cell in line.split(best))
    if 2 * len(split) > len(top) and any(c == "name" or _NUMBER.fullmatch(c) for c in cells):
        return best
    if top and all(best in line for line in filter(None, map(str.strip, lines))):
        return best
    if column_given:
        return best if split else "\t"
    spaced = sum("|" in line or _has_count(line.split()) for line in top)
    if spaced > max(1, 0.8 * len(top)):
        raise ValueError(
            "it looks like a table split by spaces or bars: split it by commas or tabs, "
            "or call it .csv if each line is one name"
        )
    return None


def take_column(lines: list[str], separator: str, column: str | int | None) -> list[str]:
    """The cells of the chosen column, without the title, the header and a row of totals."""
    rows = _rows(lines, separator)
    top = list(islice(rows, TOP))
    if not top:
        return []
    width = Counter(len(cells) for _, cells in top).most_common(1)[0][0]
    wanted = "name" if column is None else _key(str(column))
    numbered = wanted.lstrip("-").isdecimal()
    start = _find_header(top, "name" if numbered else wanted) or _guess_header(top)
    header = top[start - 1][1] if start else []
    width = max(width, len(header))

    if numbered:
        index = int(wanted) - 1
        if not 0 <= index < width:
            raise ValueError(f"--column {column} is not among its columns, 1 to {width}")
    elif column is None and width == 1:
        index = 0
    elif (matches := [_key(cell) for cell in header].count(wanted)) == 1:
        index = [_key(cell) for cell in header].index(wanted)
    else:
        first = ", ".join(header or top[0][1])
        raise ValueError(
            f"it is a table with {matches or 'no'} columns headed {wanted!r}: choose one with "
            f"--column, by header or by number from 1 (it starts {first!r:.80})"
        )

    names = []
    for line, cells in chain(top[start or _count_titles(top) :], rows):
        if any(cells[width:]):
            if width > 1:
                raise ValueError(f"line {line} has more than {width} cells: put a name in quotes")
            cells = [separator.join(cells)]
        if index < len(cells) and cells != header:
            names.append(cells[index])
    if width > 1 and names and _key(names[-1]) in ("total", "totals", "grand total"):
        names.pop()
    if names and all(_NUMBER.fullmatch(name.strip() or "0") for name in names[:TOP]):
        raise ValueError(f"column {index + 1} holds no names: choose another with --column")
    return names


def _rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    """Each row that is not empty, with the number of its line."""
    # Excel's "sep=;" line and a Markdown fence are about the table, not in it.
    ended = (
        "\n" if line.startswith(("sep=", "```")) else line.rstrip(" ") + "\n" for line in lines
    )
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield reader.line_num, cells
    except csv.Error as error:
        raise ValueError(
            f"line {reader.line_num} has a stray quote or a huge cell ({error})"
        ) from None


def _evenly_split(lines: list[str], separator: str) -> int:
    """How many of the lines the separator splits into the same number of cells."""
    unquoted = (re.sub(r'"[^"]*"', "x", line) for line in lines)
    counts = Counter(line.count(separator) for line in unquoted if separator in line.strip())
    return max(counts.values(), default=0)


def _find_header(top: list[Row], wanted: str) -> int:
    """How many rows there are up to the one with the cell `wanted`, or 0 if it is no header."""
    full = _fullness(top)
    in_data = False
    for count, (_, cells) in enumerate(top[:20], start=1):
        has_numbers = any(_NUMBER.fullmatch(cell.strip()) for cell in cells)
        # Someone in the data may well be called Name, but has numbers beside them.
        if (
            wanted in map(_key, cells)
            and not (has_numbers and in_data)
            and _filled(cells) >= min(full, 2)
        ):
            return count
        in_data = in_data or _filled(cells) >= full
    return 0


def _guess_header(top: list[Row]) -> int:
    """The same for a header in other words: text above a column of numbers, or "first name"."""
    full = _fullness(top)
    first = next(place for place, (_, cells) in enumerate(top) if _filled(cells) >= full)
    cells, below = top[first][1], [cells for _, cells in top[first + 1 :]]
    for index, cell in enumerate(cells):
        column = ("".join(row[index : index + 1]).strip() for row in below)
        above_numbers = 2 * sum(bool(_NUMBER.fullmatch(x)) for x in column) > len(below)
        if (
            above_numbers
            and not _NOT_A_HEADER.fullmatch(cell)
            or _NAME_HEADER.fullmatch(_key(cell))
        ):
            return first + 1
    return 0


def _count_titles(top: list[Row]) -> int:
    """With no header, titles are the first rows that have one cell and an empty line below."""
    for place, (line, cells) in enumerate(top[:-1]):
        if _filled(cells) > 1 or _fullness(top) == 1:
            break
        if top[place + 1][0] > line + 1 or len(cells) == 1 < len(top[place + 1][1]):
            return place + 1
    return 0


def _fullness(top: list[Row]) -> int:
    """How many cells most rows fill."""
    counts = Counter(_filled(cells) for _, cells in top)
    return max(counts, key=lambda filled: (counts[filled], filled))


def _filled(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _has_count(words: list[str]) -> bool:
    return len(words) > 1 and any(map(_NUMBER.fullmatch, words))


def _key(header: str) -> str:
    return " ".join(header.lower().split())
