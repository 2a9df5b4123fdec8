"""From DOT to SVG, PNG and PDF. This file also runs in a bare root, with no fonts."""

import io
import os
import re
import struct
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest
from pypdf import PdfReader

from engine.view import layout
from engine.view.layout import FONT, positions, render


def box(label):
    look = f'shape=plaintext, margin=0, width=0, fontname="{FONT}", fontsize=20'
    return f"digraph {{ a [{look}, label={label}] }}"


def texts(svg):
    return [text.text for text in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def ink(png):
    from matplotlib.image import imread

    return int((imread(io.BytesIO(png))[..., :3] < 0.5).all(axis=-1).sum())


def test_labels_come_out_as_typed():
    label = "∂y/∂x × 丽 Жук \ue000 \U000f0000 #x"
    table = f"<<table><tr><td><b>{label}</b></td></tr></table>>"
    assert texts(render(box(table), "svg")) == [label]


@pytest.mark.parametrize("letter, ems", [("W", 0.944), ("i", 0.222), ("丽", 1.0), ("Д", 0.677)])
def test_text_has_the_room_that_it_needs(letter, ems):
    (graph,) = positions([box(f'"{letter * 10}"')])
    room = float(graph["objects"][0]["width"]) * 72 / (10 * 20)
    assert ems - 0.01 < room < 1.25 * ems


@pytest.mark.parametrize("light, heavy", [(".", "W"), ("·", "∂"), ("г", "Ж"), ("ι", "β")])
def test_a_png_has_letters_and_not_empty_boxes(light, heavy):
    less, more = (ink(render(box(f'"{letter * 5}"'), "png", 192)) for letter in (light, heavy))
    assert 0 < 1.5 * less < more


def test_a_pdf_holds_its_text_as_text():
    pytest.importorskip("typst")
    (page,) = PdfReader(io.BytesIO(render(box('"∂y/∂x Жук"'), "pdf"))).pages
    assert page.extract_text().strip() == "∂y/∂x Жук"


def test_a_png_has_the_size_asked_for_up_to_a_limit(monkeypatch):
    pytest.importorskip("typst")

    def pixels(dpi):
        return struct.unpack(">II", render(source, "png", dpi)[16:24])

    source = "digraph { pad=0; a [shape=box, fixedsize=true, width=2, height=1] }"
    assert pixels(100) == (200, 100)
    monkeypatch.setattr(layout, "MOST_PIXELS", 5000)
    assert pixels(100) == (100, 50)


def test_many_graphs_are_laid_out_at_once():
    sources = [f'digraph {{ n{i} [label="}}\n}}{{"]; n{i} -> z }}' for i in range(3)]
    assert [graph["objects"][0]["name"] for graph in positions(sources)] == ["n0", "n1", "n2"]
    assert positions([]) == []


def test_threads_do_not_mix_their_pictures():
    sources = [box(f'"{"x" * i}"') for i in range(1, 9)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(render, sources, ["png"] * 8))
    assert together == [render(source, "png") for source in sources]


def test_bad_dot_is_an_error():
    with pytest.raises(RuntimeError, match="syntax error"):
        render("digraph {", "svg")


def test_without_typst_there_is_still_a_png(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(layout, "find_spec", lambda name: None)
    assert ink(render(box('"W"'), "png")) > 0
    with pytest.raises(RuntimeError, match="PDF needs Typst"):
        render(box('"W"'), "pdf")


@pytest.mark.skipif(os.name == "nt", reason="the stand-in for dot is a shell script")
def test_without_either_wheel_the_systems_dot_is_used(monkeypatch, tmp_path):
    (tmp_path / "dot").write_text('#!/bin/sh\nwhile read -r line; do :; done; echo "$@"\n')
    (tmp_path / "dot").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(layout, "find_spec", lambda name: None)
    monkeypatch.setattr(layout.metadata, "distributions", lambda name: [])
    monkeypatch.setattr(layout, "_graphviz", layout._graphviz.__wrapped__)
    assert b"-Tsvg" in render("digraph {}", "svg") and b"-Tpdf" in render("digraph {}", "pdf")


def test_without_graphviz_it_is_asked_for(monkeypatch, tmp_path):
    monkeypatch.setattr(layout.metadata, "distributions", lambda name: [])
    monkeypatch.setenv("PATH", str(tmp_path))
    layout._graphviz.cache_clear()
    with pytest.raises(RuntimeError, match=re.escape("pip install graphviz-pure")):
        render("digraph {}", "svg")
