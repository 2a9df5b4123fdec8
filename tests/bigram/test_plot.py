import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager

from bigram import CountsModel
from bigram.plot import heat_map


def font_with(letter, path):
    """A font that draws one letter, as a triangle."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    pen.lineTo((500, 900))
    pen.lineTo((900, 0))
    pen.closePath()
    glyphs = dict.fromkeys([".notdef", "letter"], pen.glyph())
    font = FontBuilder(1000)
    font.setupGlyphOrder(list(glyphs))
    font.setupCharacterMap({ord(letter): "letter"})
    font.setupGlyf(glyphs)
    font.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    font.setupHorizontalHeader(ascent=900, descent=-100)
    font.setupNameTable({"familyName": "Triangle", "styleName": "Regular", "psName": "Triangle"})
    font.setupOS2()
    font.setupPost()
    font.save(path)
    return str(path)


@pytest.mark.filterwarnings("error:Glyph")  # matplotlib's word for an empty box
def test_a_letter_is_drawn_in_any_font_that_has_it(tmp_path, monkeypatch):
    (tmp_path / "damaged.ttf").write_text("not a font")
    installed = [str(tmp_path / "damaged.ttf"), font_with("丽", tmp_path / "one.ttf")]
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: installed)
    figure = heat_map(CountsModel(["a丽", "あ $"]))
    figure.savefig(tmp_path / "map.png")
    labels = [label.get_text() for label in figure.axes[0].get_yticklabels()]
    assert labels == ["start", "space", "$", "a", "U+3042", "丽"]


def test_a_notebook_gets_the_picture_without_pyplot():
    assert heat_map(CountsModel(["ab"]))._repr_png_().startswith(b"\x89PNG")
