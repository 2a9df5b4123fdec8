"""One column of a table, given as rows of cells."""

import re
from collections import Counter

Cells = tuple[str, ...]  # not a list: the garbage collector would walk a million of those

TOP = 200  # this many rows show a file's shape
MOST_NOTES = 20  # lines of title above the names, or of footnotes below them

_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,' \xa0\u202f]*(e[-+]?\d+)?%?", re.IGNORECASE)
_MISSING_NUMBER = re.compile(r".*\d.*|\W*|#.*|nan|n/?a|null|none|unknown|-?inf(inity)?")
_NAME_HEADER = re.compile(r"(first|last|given|full|baby|fore|sur)?[ _-]?names?")
# A year, a date, a colon, a telling word, or five words: a title or a credit, and seldom a name.
_NOTE = re.compile(r"\d{4}|\d[./-]\d|[:©]|\b(names?|by|rows?)\b|(\S+ ){4}\S")
_TOTALS = ("total", "totals", "grand total")


def take_column(rows: list[Cells], column: str | None) -> list[str]:
    """The cells of the chosen column, without the titles, the header and the footers."""
    if not rows:
        return []
    header, start = _header(rows[:TOP], column)
    width = max(len(header), Counter(map(len, rows[:TOP])).most_common(1)[0][0])
    index = _index(header, width, column)
    if index is None:
        raise ValueError(
            f"it is a table with {width} columns: choose the names with --column, by header or by "
            f"number from 1 to {width} (it starts {list(header or rows[0])!r:.80})"
        )
    rows = [cells for cells in rows[start:] if cells != header]
    while rows and width > 1 and (_is_caption(rows[-1]) or key(rows[-1][0]) in _TOTALS):
        rows.pop()
    for cells in rows:
        if len(cells) > width and any(cells[width:]):
            raise ValueError(
                f"the row {list(cells)!r:.60} has more than {width} cells: quote its name"
            )
    names = [cells[index] for cells in rows if index < len(cells)]
    if names and all(is_number(name or "0") for name in names[:TOP]):
        raise ValueError(f"column {index + 1} holds no names: choose another with --column")
    return names


def _index(header: Cells, width: int, column: str | None) -> int | None:
    """Which column is meant, counting from 0, or None if that is not clear."""
    if column is not None and column.isdecimal():
        return int(column) - 1 if 1 <= int(column) <= width else None
    if column is None and width == 1:
        return 0
    matches = [i for i, cell in enumerate(header) if key(cell) == key(column or "name")]
    if column is None and not matches:
        matches = [i for i, cell in enumerate(header) if is_name_header(cell)]
    return matches[0] if len(matches) == 1 else None


def _header(top: list[Cells], column: str | None) -> tuple[Cells, int]:
    """The header, if there is one, and the number of rows above the data."""
    wanted = key(column) if column and not column.isdecimal() else "name"
    titles = next((n for n, cells in enumerate(top) if not _is_caption(cells)), 0)
    for n, cells in enumerate(top[:MOST_NOTES]):
        is_someone_called_name = n > titles and any(map(is_number, cells))
        if n >= titles and wanted in map(key, cells) and not is_someone_called_name:
            return cells, n + 1
    first, *others = top[titles:]
    return (first, titles + 1) if _heads(first, others) else ((), titles)


def _heads(first: Cells, others: list[Cells]) -> bool:
    """Whether a row is a header in other words: "first name", or text above numbers."""
    if any(map(is_name_header, first)):
        return True
    columns = [[key("".join(row[i : i + 1])) for row in others] for i in range(len(first))]
    if any(cell and key(cell) in below for cell, below in zip(first, columns)):
        return False  # such as the F of emma,F
    numeric = [2 * sum(map(is_number, below)) > len(below) for below in columns]
    has_index = numeric[0] and not first[0]  # as pandas and R write it
    above_numbers = (key(cell) for cell, is_numeric in zip(first, numeric) if is_numeric)
    return has_index or not all(map(_MISSING_NUMBER.fullmatch, above_numbers))


def _is_caption(cells: Cells) -> bool:
    """Whether a row is a title or a footer, and not a name whose other cells are missing."""
    return not any(cells[1:]) and is_note(cells[0])


def is_note(text: str) -> bool:
    return bool(_NOTE.search(key(text)))


def is_name_header(cell: str) -> bool:
    return bool(_NAME_HEADER.fullmatch(key(cell)))


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def key(text: str) -> str:
    """Text as it is compared: in lower case, with single spaces, and short enough to search."""
    return " ".join(text[:200].lower().split())
