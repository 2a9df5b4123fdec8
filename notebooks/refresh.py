"""Run the notebooks, and store their outputs in a small form that any viewer can show.

python notebooks/refresh.py          all of them
python notebooks/refresh.py 02 07    those whose names start like this
"""

import base64
import io
import os
import re
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode
from PIL import Image

FOLDER = Path(__file__).resolve().parent
COLOURS = 256  # one byte for each pixel, which is enough for a plot
PROGRESS_BAR = re.compile(r"\d+%\|")


def shrink(outputs: list[NotebookNode]) -> list[NotebookNode]:
    """Keep only the still picture of a drawing or a stepper, and drop progress bars.

    Jupyter does not trust a notebook that was run elsewhere, so it would show no more than that
    picture anyway, and neither would GitHub.
    """
    for output in outputs:
        if output.output_type == "stream":
            lines = output.text.splitlines(keepends=True)
            output.text = "".join(line for line in lines if not PROGRESS_BAR.search(line))
        elif "image/png" in output.data:
            picture = with_fewer_colours(output.data["image/png"])
            output.data = {"image/png": picture, "text/plain": output.data["text/plain"]}
    return [output for output in outputs if output.get("text") != ""]


def with_fewer_colours(png: str) -> str:
    image = Image.open(io.BytesIO(base64.b64decode(png))).convert("RGBA")
    on_white = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    smaller = io.BytesIO()
    on_white.quantize(COLOURS, Image.Quantize.MAXCOVERAGE).save(smaller, "png", optimize=True)
    return base64.b64encode(smaller.getvalue()).decode()


def refresh(path: Path) -> None:
    notebook = nbformat.read(path, as_version=4)
    client = NotebookClient(notebook, record_timing=False, coalesce_streams=True)
    client.execute(cwd=FOLDER, env=os.environ | {"PYTHONPATH": str(FOLDER.parent)})
    notebook.metadata.language_info = {"name": "python"}  # without this machine's version
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = shrink(cell.outputs)
    nbformat.write(notebook, path)
    print(f"{path.name}: {path.stat().st_size // 1000} kB")


if __name__ == "__main__":
    for path in sorted(FOLDER.glob("*.ipynb")):
        if path.name.startswith(tuple(sys.argv[1:]) or ""):
            refresh(path)
