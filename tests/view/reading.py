"""Reading pictures and pages as a viewer would."""

import json
import re
from xml.etree import ElementTree

from engine import Value

SVG = "{http://www.w3.org/2000/svg}"
AWKWARD_LABELS = [
    "a->b", "w_{0}", "<s>", "p(a|b)", r"\nu", "w:0", "</script>", "<!--", r"\N\G\l", "a\\",
    'say "hi"', "it's", "&amp;", "&#65;", "$data", "a  b", "]]>", "θ→名", "<b>x</b>", "1.2345",
]  # fmt: skip


def parts(picture, kind):
    """The lines of text on each node, edge or cluster of the rendered picture."""
    groups = ElementTree.fromstring(picture._repr_svg_()).iter(f"{SVG}g")
    chosen = [group for group in groups if kind in group.get("class", "").split()]
    return [[text.text.replace("\xa0", " ") for text in g.iter(f"{SVG}text")] for g in chosen]


def boxes(picture):
    """What each box says, by its title."""
    return {title: rest for title, *rest in parts(picture, "node")}


def width(picture):
    return float(ElementTree.fromstring(picture._repr_svg_()).get("width").removesuffix("pt"))


def frames(stepper):
    data = re.search(r'<script id="data" type="application/json">(.*?)</script>', stepper.html)
    return json.loads(data[1], parse_constant=_not_json)["frames"]


def _not_json(constant):
    raise ValueError(f"{constant} is not JSON")


def sentence(frame):
    return "".join(text for clause in frame["clauses"] for _, text in clause)


def notes(stepper):
    return dict(note for frame in frames(stepper) for note in frame.get("notes", []))


def used_twice():
    """L = a*b + a, whose backward pass has four steps and gives a.grad = -2 and b.grad = 2."""
    a, b = Value(2.0, "a"), Value(-3.0, "b")
    c = a * b
    result = c + a
    c.label, result.label = "c", "L"
    return result
