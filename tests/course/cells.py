"""Reading the course's notebooks, with no need for Jupyter."""

import json
import re
from pathlib import Path

FOLDER = Path(__file__).parents[2] / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))


def notebook(number):
    return NOTEBOOKS[number - 1]


def cells(path):
    found = json.loads(path.read_text(encoding="utf-8"))["cells"]
    return [cell | {"source": "".join(cell["source"])} for cell in found]


def code_cells(path):
    return [cell for cell in cells(path) if cell["cell_type"] == "code"]


def tagged(cell, tag):
    return tag in cell["metadata"].get("tags", [])


def cell_with(path, text):
    """The code of the one cell that contains this text."""
    [source] = [cell["source"] for cell in code_cells(path) if text in cell["source"]]
    return source


def exercises(path):
    """For each exercise, by the name of its check: the code as handed out, and the solution."""
    found, everything = {}, cells(path)
    for cell, following in zip(everything, everything[1:]):
        if tagged(cell, "exercise"):
            assert tagged(following, "solution")
            [solution] = re.findall(r"```python\n(.*?)```", following["source"], re.DOTALL)
            [name] = re.findall(r"^checks\.(\w+)\(", cell["source"], re.MULTILINE)
            found[name] = cell["source"], solution
    return found


def edited(source, old, new):
    assert old in source
    return source.replace(old, new)
