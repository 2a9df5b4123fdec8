"""The course runs, its exercises check themselves, and its saved outputs are fit to hand out."""

import copy
import json
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def tagged(cell, tag):
    return tag in cell["metadata"].get("tags", [])


def printed(cell):
    return "".join("".join(output.get("text", "")) for output in cell.get("outputs", []))


@each_notebook
def test_the_saved_copy(path):
    text = path.read_text(encoding="utf-8")
    code = [cell for cell in json.loads(text)["cells"] if cell["cell_type"] == "code"]
    assert [cell["execution_count"] for cell in code] == list(range(1, len(code) + 1))
    assert sum(tagged(cell, "check") for cell in code) in (2, 3)
    assert len(text) < 500_000
    assert not re.search(r'(?<![\w/+])/(home|root|tmp|work|Users|usr)/|"stderr"', text)


@pytest.mark.slow
@each_notebook
def test_it_runs_and_each_check_accepts_only_the_solution(path, monkeypatch):
    import nbformat
    from nbclient import NotebookClient

    notebook, cells = nbformat.read(path, as_version=4), []
    for cell in notebook.cells:
        if tagged(cell, "solution"):
            [solution] = re.findall(r"```python\n(.*?)```", cell.source, re.DOTALL)
            check_again = copy.deepcopy(cells[-1])
            check_again.id += "-again"
            cells += [nbformat.v4.new_code_cell(solution), check_again]
        else:
            cells.append(cell)
    notebook.cells = cells
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    NotebookClient(notebook, timeout=300).execute()

    verdicts = [printed(cell)[:5] for cell in cells if tagged(cell, "check")]
    assert verdicts == ["Not y", "Right"] * (len(verdicts) // 2)
    if path.stem == "7-beyond-one-letter":
        [loss] = re.findall(r"held-out loss: ([\d.]+)", "".join(map(printed, cells)))
        assert float(loss) < 2.2
