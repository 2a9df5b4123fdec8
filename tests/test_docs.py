"""The examples in the README and the docs print what they say, and the links lead somewhere."""

import inspect
import re
from pathlib import Path

import pytest

import bigram
import engine
import nn
from engine.ops import OPS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"```python\n(.*?)```\n(?:\n?```text\n(.*?)```)?", re.DOTALL)


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_and_links(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for code, output in EXAMPLE.findall(text):
        exec(compile(code, page.name, "exec"), namespace)
        assert capsys.readouterr().out == output
    prose = re.sub(r"```.*?```", "", text, flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors_in(target)


@pytest.mark.parametrize("package", [engine, nn, bigram])
def test_every_public_name_has_a_docstring(package):
    things = {name: getattr(package, name) for name in package.__all__}
    for name, kind in list(things.items()):
        if inspect.isclass(kind):
            methods = inspect.getmembers(kind, inspect.isfunction)
            things |= {f"{name}.{key}": method for key, method in methods if key[0] != "_"}
    # The one-line methods, such as Value.exp, are explained by the op that they name.
    one_liners = {f"Value.{name}" for name in [*OPS, "conjugate"]}
    assert {name for name, thing in things.items() if not inspect.getdoc(thing)} <= one_liners
