"""Reading pictures and pages as a viewer would."""

import base64
import gzip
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


def words(picture):
    """All the text of the rendered picture."""
    texts = ElementTree.fromstring(picture._repr_svg_()).iter(f"{SVG}text")
    return " ".join(text.text or "" for text in texts)


def size_and_smallest_text(picture):
    """The picture's width and height, and the height of its smallest text, in pixels."""
    svg = ElementTree.fromstring(picture._repr_svg_())
    width, height = (float(svg.get(x).removesuffix("pt")) * 96 / 72 for x in ("width", "height"))
    scale = float(re.search(r"scale\((\S+)", svg.find(f"{SVG}g").get("transform"))[1])
    smallest = min(float(text.get("font-size")) for text in svg.iter(f"{SVG}text"))
    return width, height, smallest * scale * width / float(svg.get("viewBox").split()[2])


def data(stepper):
    """What the page's scripts are given."""
    packed = re.search(r'<script id="data"[^>]*>(.*?)</script>', stepper.html)[1]
    return json.loads(gzip.decompress(base64.b64decode(packed)), parse_constant=_not_json)


def _not_json(constant):
    raise ValueError(f"{constant} is not JSON")


def reasons(stepper):
    """The template of the sentences under each backward step, in the order of `steps`."""
    page = data(stepper)
    return [page["reasons"][step["reason"]] for step in played(page)]


def played(page):
    """The page's steps that carry a gradient, each as a dict."""
    rows = [dict(zip(page["steps"], row)) for row in zip(*page["steps"].values())]
    return [row for row in rows if row["operand"] is not None]


def notes(stepper):
    return {heading: text for *_, heading, text in data(stepper)["notes"]}


def used_twice():
    """L = a*b + a, whose backward pass has four steps and gives a.grad = -2 and b.grad = 2."""
    a, b = Value(2.0, "a"), Value(-3.0, "b")
    c = a * b
    result = c + a
    c.label, result.label = "c", "L"
    return result
