"""From DOT to an image, with the Graphviz that pygraphviz bundles, or else the system's."""

import os
import shutil
from functools import cache
from importlib.util import find_spec
from threading import Lock
from typing import Any

import graphviz

NOTEBOOK_DPI, SLIDE_DPI = 80, 192

_lock = Lock()  # Graphviz keeps its state in globals


def render(source: str, format: str, dpi: int | None = None) -> bytes:
    """Lay out DOT source, and return it as "svg", "png" or "pdf"."""
    if dpi:
        source = source.replace("{", f"{{dpi={dpi}", 1)
    if find_spec("pygraphviz"):
        with _lock:
            return bytes(_bundled_graphviz().AGraph(string=source).draw(format=format, prog="dot"))
    if shutil.which("dot"):
        return bytes(graphviz.pipe("dot", format, source.encode()))
    raise RuntimeError(
        'pictures need Graphviz: run `pip install "pygraphviz>=2"`. Where that has no wheel, as on '
        "Windows on ARM, run `winget install Graphviz.Graphviz` or see "
        "https://graphviz.org/download, and put its `dot` program on PATH"
    )


@cache
def _bundled_graphviz() -> Any:
    """pygraphviz with its fonts loaded. That prints a harmless warning from C, which is muted."""
    import pygraphviz

    stderr = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            pygraphviz.AGraph(string="digraph {a}").draw(format="svg", prog="dot")
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
    return pygraphviz
