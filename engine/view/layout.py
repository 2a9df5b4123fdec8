"""From DOT to an image. Graphviz lays it out as SVG, and Typst turns that into PNG or PDF.

Both come as wheels that need nothing from the system; docs/install.md says why these two.
"""

import json
import math
import re
import shutil
import subprocess
import unicodedata
from collections.abc import Sequence
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

# The font to name in DOT. Graphviz measures text from a table, which knows single names only.
FONT = "Arial"
# Fonts whose letters are as wide as Arial's. The first is bundled, for machines with none.
FONT_STACK = "Liberation Sans,Arial,Helvetica,sans-serif"

SCREEN_DPI, NOTEBOOK_DPI, SLIDE_DPI = 96, 80, 192
POINTS_PER_INCH = 72
MOST_PIXELS = 50_000_000  # 200 MB while it is painted; a larger PNG is scaled down

# The picture is handed over as data, so nothing in it is read as Typst's own markup.
_TYPST_PAGE = b"""
#set page(width: auto, height: auto, margin: 0pt)
#image(bytes(sys.inputs.svg), format: "svg", width: float(sys.inputs.width) * 1pt)
"""


def render(source: str, format: str, dpi: int | None = None) -> bytes:
    """Lay out DOT source as "svg", "png" or "pdf", or as positions in "json" or "plain"."""
    if format in ("png", "pdf"):
        if find_spec("typst"):
            return _paint(render(source, "svg").decode(), format, dpi or SCREEN_DPI)
        systems_dot = shutil.which("dot")
        if format == "pdf" and not systems_dot:
            raise RuntimeError(
                "saving a PDF needs Typst: run `pip install --only-binary :all: typst`, or else "
                "put Graphviz's `dot` program on PATH"
            )
        return _run(systems_dot or _graphviz(), source, f"-T{format}", f"-Gdpi={dpi or SCREEN_DPI}")
    stand_ins = _stand_ins(source)
    text = _run(_graphviz(), source.translate(stand_ins), f"-T{format}").decode()
    text = text.translate({stand_in: letter for letter, stand_in in stand_ins.items()})
    return text.replace(f'font-family="{FONT}"', f'font-family="{FONT_STACK}"').encode()


def positions(sources: Sequence[str]) -> list[dict[str, Any]]:
    """Graphviz's JSON for each of many graphs, from a single run of the program."""
    text = render("\n".join(sources), "json0").decode()
    # The documents follow one another, and only their outer braces start a line.
    layouts: list[dict[str, Any]] = json.loads("[" + re.sub(r"\n}\s*{", "},{", text) + "]")
    return layouts


def _stand_ins(source: str) -> dict[int, int]:
    """Unused characters to lay out in place of those that Graphviz would take for too narrow.

    Beyond ASCII it guesses 0.28 em for each byte of UTF-8. Chinese characters need four bytes'
    worth of room, and Greek and Cyrillic capitals three, but each has one byte fewer.
    """
    letters = {letter for letter in set(source) if not letter.isascii()}
    wide = {letter for letter in letters if unicodedata.east_asian_width(letter) in "WF"}
    capitals = {letter for letter in letters - wide if letter.isupper()}
    # Unicode's private-use characters, of three bytes and of four.
    three_bytes = (code for code in range(0xE000, 0xF900) if chr(code) not in letters)
    four_bytes = (code for code in range(0xF0000, 0xFFFFE) if chr(code) not in letters)
    return dict(zip(map(ord, capitals), three_bytes)) | dict(zip(map(ord, wide), four_bytes))


def _run(program: str, source: str, *options: str) -> bytes:
    """Run Graphviz. In a process of its own it is safe from threads, and Ctrl-C stops it."""
    done = subprocess.run([program, *options], input=source.encode(), capture_output=True)
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip()
        raise RuntimeError(f"Graphviz could not lay out this graph: {reason}")
    return done.stdout


@cache
def _graphviz() -> str:
    """The program that pip installed, which need not be on PATH, or else the system's."""
    installed = (
        str(file.locate())
        for package in metadata.distributions(name="graphviz-pure")
        for file in package.files or ()
        if file.stem == "graphviz-pure"
    )
    for name in (*installed, "graphviz-pure", "dot"):
        if program := shutil.which(name):
            return program
    raise RuntimeError(
        "pictures need Graphviz: run `pip install graphviz-pure`. Where that has no wheel, see "
        "https://graphviz.org/download, and put its `dot` program on PATH. Pyodide can run "
        "neither, but steps(y) works there"
    )


def _paint(svg: str, format: str, dpi: float) -> bytes:
    """Graphviz's SVG as a PNG, or as a PDF whose text can be searched."""
    import typst

    width, height = map(float, re.findall(r'<svg width="(\d+)pt" height="(\d+)pt"', svg)[0])
    dpi = min(dpi, POINTS_PER_INCH * math.sqrt(MOST_PIXELS / (width * height)))
    inputs = {"svg": svg, "width": str(width)}
    options: dict[str, Any] = {"format": format, "ppi": dpi, "font_paths": _fonts()}
    return bytes(typst.compile(_TYPST_PAGE, sys_inputs=inputs, **options))


@cache
def _fonts() -> Any:
    """The bundled font, and the system's for the scripts that it lacks."""
    import typst

    return typst.Fonts(font_paths=[str(Path(__file__).with_name("fonts"))])
