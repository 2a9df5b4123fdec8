"""explain(y): the stepper, as one page that needs no network and no kernel."""

import base64
import html
import json
import os
import re
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

from engine.value import Value
from engine.view import captions
from engine.view.chain_rule import plain
from engine.view.diagram import gradient_cells, to_dot
from engine.view.layout import NOTEBOOK_DPI, render
from engine.view.scene import LIMIT, WIDE, Scene
from engine.view.story import Story

NOTEBOOK_WIDTH, CONTROLS_HEIGHT = 900, 268  # in pixels
MOST_STATIC_ROWS = 100
_NEEDLESS = re.compile(
    r' (xml:space|font-family|fill|fill-opacity|stroke)="[^"]*"| text-anchor="start"'
    r"|(?<=\.\d)\d+"  # one decimal places a point well enough
)


class Stepper:
    """A forward and a backward pass to step through. It shows itself in a notebook.

    `.html` is the whole page.
    """

    def __init__(self, scene: Scene) -> None:
        story = Story(scene)
        cells = gradient_cells(scene, story.gradients)
        self._frames = story.frames
        self._dot = to_dot(scene, cells)
        self._hidden = captions.hidden(scene)
        self._title = f"Backprop through {scene.names[scene.root]}"
        self._svg = _inline(render(self._dot, "svg").decode())
        data = {
            "frames": [{k: v for k, v in vars(frame).items() if v} for frame in story.frames],
            "titles": {box.id: captions.mention(scene, box) for box in scene.boxes},
        }
        self.html = Template(_asset("stepper.html")).substitute(
            title=html.escape(self._title),
            hidden=html.escape(self._hidden),
            svg=self._svg,
            data=json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace(
                "<", "\\u003c"
            ),
            css=_asset("stepper.css"),
            script=_asset("stepper.js"),
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to an .html file."""
        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise ValueError(f"the stepper is saved as .html, not as {path!r}")
        Path(path).write_text(self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        # The frame keeps keys and styles apart from the notebook's. An untrusted notebook strips
        # its tags, and shows what is between them.
        width, height = map(float, re.findall(r'viewBox="\S+ \S+ (\S+) (\S+)"', self._svg)[0])
        picture_height = min(max(height * min(NOTEBOOK_WIDTH / width, 1.4), 200), 520)
        return (
            f'<iframe title="{html.escape(self._title)}" srcdoc="{html.escape(self.html)}" '
            f'width="100%" height="{picture_height + CONTROLS_HEIGHT:.0f}" style="border: 0">'
            f"{self._static()}</iframe>"
        )

    def _static(self) -> str:
        image = base64.b64encode(render(self._dot, "png", NOTEBOOK_DPI)).decode()
        lines = [
            " ".join(["".join(map(plain, frame.clauses)), *(f"[{a}: {b}]" for a, b in frame.notes)])
            for frame in self._frames
            if frame.phase == "backward"
        ]
        if len(lines) > MOST_STATIC_ROWS:
            lines[MOST_STATIC_ROWS - 1 : -1] = ["…"]
        rows = "".join(
            f'<tr><td style="text-align: left"><code>{html.escape(line)}</code></td></tr>'
            for line in lines
        )
        return (
            f'<img src="data:image/png;base64,{image}" alt="{html.escape(self._title)}">'
            f"<p>{html.escape(self._hidden)}</p><table>{rows}</table>"
            "<p>Trust this notebook, or run the cell, to step through it.</p>"
        )

    def __repr__(self) -> str:
        return '<Stepper: show it in a notebook, or call .save("page.html")>'


def explain(
    y: Value,
    *,
    depth: int | None = None,
    open: Any = (),
    focus: Value | str | None = None,
    limit: int = LIMIT,
    wide: int = WIDE,
) -> Stepper:
    """A page that steps through the forward and the backward pass of `y`. It changes no `.grad`.

    The options are those of `draw`. A folded box is one step.
    """
    return Stepper(Scene(y, depth, open, focus, limit, wide))


def _asset(name: str) -> str:
    return files("engine.view").joinpath(name).read_text(encoding="utf-8")


def _inline(svg: str) -> str:
    """The <svg> element, less Graphviz's comments and tooltips, and what the style sheet sets."""
    svg = re.sub(r"<!--.*?-->|<title>.*?</title>|</?a\b[^>]*>|\n", "", svg[svg.index("<svg") :])
    return re.sub(r"<[^>]*>", lambda tag: _NEEDLESS.sub("", tag[0]), svg)
