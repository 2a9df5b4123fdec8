"""The names in JSON: a list, a list inside an object, or one field of a list of records."""

import json
import re
from collections import defaultdict
from typing import Any

from bigram.lists.tables import key, take_column

Keys = tuple[str, ...]  # the way to a column, such as ("girls", "name")


def names_in_json(text: str, column: str | None) -> list[str]:
    try:
        content = _parse(text)
        columns = defaultdict[Keys, list[Any]](list)
        _gather(content, (), columns)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not valid JSON: {error}") from None
    except RecursionError:
        raise ValueError("its JSON is nested too deeply") from None

    if isinstance(content, list) and content and all(isinstance(row, list) for row in content):
        rows = [tuple("" if x is None else str(x) for x in row) for row in content if row]
        return take_column(rows, column)
    if not columns and isinstance(content, dict) and _are_numbers(content.values()):
        return list(content)  # such as {"emma": 19738, "olivia": 18632}
    names = [name for name in columns[_choose(columns, column)] if name is not None]
    for name in names:
        if not isinstance(name, str):
            raise ValueError(f"it has {json.dumps(name):.40} where a name should be")
    return names


def _parse(text: str) -> Any:
    """One JSON document, or a list of them if there is one a line, as in JSON Lines."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise
    # A comma after each line makes it one list, and an error still names the right line.
    return json.loads("[" + re.sub(r"(?<=\S)(?= *\n)", ",", text.rstrip()) + "]")


def _gather(content: Any, keys: Keys, columns: dict[Keys, list[Any]], listed: bool = False) -> None:
    """Add each string or number that is inside a list to the column that its keys lead to."""
    if isinstance(content, dict) and content and all(map(str.isdecimal, content)):
        content = list(content.values())  # pandas writes a list as {"0": ..., "1": ...}
    if isinstance(content, dict):
        for name, inner in content.items():
            _gather(inner, (*keys, name), columns, listed)
    elif isinstance(content, list):
        for item in content:
            if isinstance(item, list):  # a row, whose cells go by their numbers
                for number, cell in enumerate(item, start=1):
                    _gather(cell, (*keys, str(number)), columns, listed=True)
            else:
                _gather(item, keys, columns, listed=True)
    elif listed:
        columns[keys].append(content)


def _choose(columns: dict[Keys, list[Any]], column: str | None) -> Keys:
    """The column of text that is asked for; of several, the one called "name"."""
    texts = [keys for keys, cells in columns.items() if any(isinstance(c, str) for c in cells)]
    if not texts:
        raise ValueError("its JSON holds no list of names")
    found = texts
    if column is not None and column.isdecimal():
        found = [keys for place, keys in enumerate(columns, start=1) if place == int(column)]
    elif column is not None:
        found = [keys for keys in texts if key(column) in map(key, (*keys, ".".join(keys)))]
    if len(found) > 1 and len({keys[:-1] for keys in found}) == 1:
        found = [keys for keys in found if key(keys[-1]) == "name"]
    if len(found) != 1:
        choices = ", ".join(repr(".".join(keys)) for keys in texts[:10])
        raise ValueError(f"choose the names in its JSON with --column, from {choices:.200}")
    return found[0]


def _are_numbers(things: Any) -> bool:
    return all(type(thing) in (int, float) for thing in things)
