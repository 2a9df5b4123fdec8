"""Telling a table from a plain list, and finding its column of names."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise

Row = tuple[int, list[str]]  # the number of a line, and its cells

SEPARATORS = "\t;,"
TOP = 200  # the rows that show a table's shape: title, header and the first data

_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,' \xa0\u202f]*(e[-+]?\d+)?%?", re.IGNORECASE)
_MISSING = re.compile(r".*\d.*|\W*|#.*|nan|n/?a|null|none|unknown|-?inf(inity)?")
_NAME_HEADER = re.compile(r"(first|last|given|full|baby|fore|sur)?[ _-]?names?")
_CAPTION = re.compile(r".*(\d|:|\bnames?\b).*|(\S+ ){4,}\S+")
_TOTALS = ("total", "totals", "grand total")


def separator_of(lines: list[str], suffix: str, column_given: bool) -> str | None:
    """What splits these lines into cells, or None for a plain list."""
    top = list(islice(filter(str.strip, lines), TOP))
    best = max(SEPARATORS, key=lambda separator: _evenly_split(top, separator))
    # A title or a footer need not be split, if a header or counts show that this is a table.
    split = [line for line in top if best in line.strip()]
    cells = (_key(cell) for line in split for cell in line.split(best))
    if suffix in (".csv", ".tsv") and _evenly_split(top, best):
        return best
    if 2 * len(split) > len(top) and any(_NAME_HEADER.fullmatch(c) or _is_number(c) for c in cells):
        return best
    if top and all(best in line for line in filter(None, map(str.strip, lines))):
        return best
    # In a .csv file, "Apollo 11" is taken at its word.
    gap = r"\s\s+|[|:]" if suffix == ".csv" else r"[\s|:]+"
    if sum("|" in line or _has_count(line, gap) for line in top) >= max(2, 0.6 * len(top)):
        raise ValueError(
            "it looks like a table split by spaces, bars or colons: split it by commas or tabs, "
            "or call it .csv if each line is one name"
        )
    return "," if suffix == ".csv" else "\t" if suffix == ".tsv" or column_given else None


def take_column(lines: list[str], separator: str, column: str | int | None) -> list[str]:
    """The cells of the chosen column, without the titles, the header and the footers."""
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

    names, bottom, full = [], deque[Row](maxlen=10), _fullness(top)
    for line, cells in chain(top[start or _count_titles(top) :], rows):
        if any(cells[width:]):
            if width > 1:
                raise ValueError(f"line {line} has more than {width} cells: put a name in quotes")
            cells = [separator.join(cells)]
        if index < len(cells) and cells != header:
            names.append(cells[index])
            bottom.append((line, cells))
    while full > 1 and bottom and (_is_caption(bottom.pop()[1]) or _key(names[-1]) in _TOTALS):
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
    full, in_data = _fullness(top), False
    for count, (_, cells) in enumerate(top[:20], start=1):
        is_title = full > 1 and not "".join(cells[1:]).strip()
        is_called_name = in_data and any(map(_is_number, cells))
        if wanted in map(_key, cells) and not is_title and not is_called_name:
            return count
        in_data = in_data or _filled(cells) >= full
    return 0


def _guess_header(top: list[Row]) -> int:
    """The same for a header in other words: text above a column of numbers, or "first name"."""
    first, least = 0, min(_fullness(top), 2)
    while _filled(top[first][1]) < least and top[first][1][0].strip():
        first += 1
    cells = [_key(cell) for cell in top[first][1]]
    below = [
        [_key("".join(row[i : i + 1])) for _, row in top[first + 1 :]] for i in range(len(cells))
    ]
    if any(map(_NAME_HEADER.fullmatch, cells)):
        return first + 1
    if any(cell and cell in column for cell, column in zip(cells, below)):
        return 0  # such as the F of emma,F
    numeric = [2 * sum(map(_is_number, column)) > len(column) for column in below]
    has_index = not cells[0] and numeric[0]  # as pandas and R write it
    has_words = any(is_so and not _MISSING.fullmatch(cell) for cell, is_so in zip(cells, numeric))
    return first + 1 if has_index or has_words else 0


def _count_titles(top: list[Row]) -> int:
    """With no header, titles are first rows of one cell, above an empty line or worded as one."""
    titles = 0
    for count, ((line, cells), (next_line, _)) in enumerate(pairwise(top), start=1):
        if _filled(cells) > 1 or _fullness(top) == 1:
            break
        if next_line > line + 1 or _is_caption(cells):
            titles = count
    return titles


def _is_caption(cells: list[str]) -> bool:
    """Whether a row is a title or a footer, and not a name whose other cells are missing."""
    return _filled(cells) == 1 and bool(_CAPTION.fullmatch(_key(cells[0])[:200]))


def _fullness(top: list[Row]) -> int:
    """How many cells most rows fill."""
    counts = Counter(_filled(cells) for _, cells in top)
    return max(counts, key=lambda filled: (counts[filled], filled))


def _filled(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _has_count(line: str, gap: str) -> bool:
    words = re.split(gap, line.strip())
    return len(words) > 1 and any(map(_is_number, words))


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def _key(header: str) -> str:
    return " ".join(header.lower().split())
