"""The stored notebooks are fit to hand out, and no way of running them gives a false number."""

import os
import re
from contextlib import contextmanager

import pytest

from tests.course.cells import (
    FOLDER,
    NOTEBOOKS,
    cell_with,
    cells,
    code_cells,
    edited,
    exercises,
    notebook,
    tagged,
)

each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
LARGEST = 250_000  # bytes in a stored notebook
SICKNESSES = [
    "No findings", "is saturated", "is dead", "Gradients vanish", "confidently wrong",
    "Call zero_grad()", "none of the optimiser's parameters", "training diverged",
]  # fmt: skip


@each_notebook
def test_the_stored_copy(path):
    text, code = path.read_text(encoding="utf-8"), code_cells(path)
    assert [cell["execution_count"] for cell in code] == list(range(1, len(code) + 1))
    assert len(exercises(path)) >= 2
    assert len(text) < LARGEST
    assert not re.search(r'(?<![\w/+])/(home|root|tmp|work|Users|usr)/|"stderr"|<iframe', text)
    assert not re.search(r'"output_type": "error"| at 0x', text)


@each_notebook
def test_its_links_lead_somewhere_and_the_index_lists_it(path):
    prose = "".join(cell["source"] for cell in cells(path) if cell["cell_type"] == "markdown")
    links = re.findall(r"\]\(([\w./-]+\.\w+)\)", prose)
    assert all((FOLDER / link).exists() for link in links)
    for following in NOTEBOOKS[NOTEBOOKS.index(path) + 1 :][:1]:
        assert links[-1] == following.name
    assert f"({path.name})" in (FOLDER / "README.md").read_text(encoding="utf-8")


@contextmanager
def kernel():
    """Gives a function that runs code as a cell of a real kernel, and returns what it shows."""
    import nbformat
    from nbclient import NotebookClient

    client = NotebookClient(nbformat.v4.new_notebook(), timeout=600, coalesce_streams=True)

    def run(source, interrupted=False):
        client.nb.cells = [cell := nbformat.v4.new_code_cell(source)]
        client.allow_error_names = ["KeyboardInterrupt"] * interrupted
        client.execute_cell(cell, 0)
        assert interrupted == any(output.output_type == "error" for output in cell.outputs)
        assert not any(output.get("name") == "stderr" for output in cell.outputs)
        return "".join(map(shown, cell.outputs))

    with client.setup_kernel(cwd=FOLDER, env=os.environ | {"PYTHONPATH": str(FOLDER.parent)}):
        yield run


def shown(output):
    """An output's text without progress bars, or the bytes of its picture."""
    if "text" in output:
        return re.sub(r"(?m)^.*\d+%\|.*\n?", "", output.text)
    data = output.get("data", {})
    return data.get("image/png") or data.get("text/plain", "")


def held_out_losses(text):
    return {name: float(loss) for name, loss in re.findall(r"loss of the (.*): +(\S+)", text)}


@pytest.mark.slow
@each_notebook
def test_in_order_then_backwards_then_solved(path):
    code = code_cells(path)
    with kernel() as run:
        first = [run(cell["source"]) for cell in code]
        for cell, before in reversed(list(zip(code, first))):
            again = run(cell["source"])
            assert again == before or tagged(cell, "timed"), cell["source"]
            assert again.startswith("Not yet. ") == tagged(cell, "exercise")
        for _, solution in exercises(path).values():
            assert run(solution).startswith("Right! ")
        for cell, before in zip(code, first):
            if tagged(cell, "depends-on-answers"):
                assert run(cell["source"]) != before

    losses = held_out_losses("".join(first))
    if path == notebook(8):
        assert losses["letter model"] < 2.2 < losses["bigram model"]
    if path == notebook(9):
        for words in SICKNESSES:
            assert words in " ".join("".join(first).split())
    if path == notebook(10):
        assert losses["transformer"] + 0.02 < losses["letter model"] < 2.2


def run_up_to(run, path, text, skip="nothing to skip"):
    for cell in code_cells(path):
        if text in cell["source"]:
            return
        if not tagged(cell, "timed") and skip not in cell["source"]:
            run(cell["source"])


@pytest.mark.slow
def test_the_bigram_plot_follows_an_interrupted_run():
    path = notebook(7)
    training, plot = cell_with(path, "weighted_loss"), cell_with(path, "semilogx")
    stop = "    if step == 37: raise KeyboardInterrupt\n    model.zero_grad()"
    with kernel() as run:
        run(cell_with(path, "import checks"))
        run(edited(training, "range(1000)", "range(123)"))
        run(edited(training, "    model.zero_grad()", stop), interrupted=True)
        said = run(edited(plot, "plt.show()", "print(*plt.gca().lines[0].get_xydata()[-1])"))
    printed, step, plotted = re.search(r"now (\S+),.*\n(\S+) (\S+)", said).groups()
    assert (float(step), f"{float(plotted):.4f}") == (38, printed)


@pytest.mark.slow
@pytest.mark.parametrize(("number", "name"), [(8, "letter model"), (10, "transformer")])
def test_the_curve_ends_at_the_true_loss_after_any_number_of_steps(number, name):
    path = notebook(number)
    training, plot = cell_with(path, "def measure"), cell_with(path, "loss of the bigram")
    plot = edited(plot, "plt.show()", "print('curve:', history[-1][0], history[-1][-1])")
    short = re.sub(r"^steps = .*", "steps = 333", training)
    stop = "))\n    if len(history) == 2: raise KeyboardInterrupt\n\n\ntry:"
    with kernel() as run:
        run_up_to(run, path, "def measure", skip="def train_letter_model")
        run("letter_model_loss = 2.0")
        for source in short, edited(short, "))\n\n\ntry:", stop):
            run(source, interrupted=source != short)
            said = run(plot)
            step, loss = re.search(r"curve: (\d+) ([\d.]+)", said).groups()
            assert (int(step) == 333) == (source == short)
            assert float(loss) == pytest.approx(held_out_losses(said)[name], abs=0.001)
