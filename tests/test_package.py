"""The project as it is installed, and the layering that its docs promise."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = ["engine", "nn", "bigram"]


def copy_source(folder, *left_out):
    for package in PACKAGES:
        ignore = shutil.ignore_patterns("__pycache__", *left_out)
        shutil.copytree(ROOT / package, folder / package, ignore=ignore)


def test_the_core_works_without_its_tools(tmp_path):
    copy_source(tmp_path, "check", "view", "jit")
    program = "import bigram; print(bigram.__file__, bigram.NeuralModel(['ab']).train().converged)"
    output = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert output == f"{tmp_path / 'bigram' / '__init__.py'} True\n"


@pytest.mark.slow
def test_a_wheel_works_outside_the_checkout(tmp_path):
    source, scripts = tmp_path / "source", tmp_path / "environment" / "bin"
    copy_source(source)
    for name in "setup.cfg", "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(ROOT / name, source)

    def run(*words):
        return subprocess.check_output(words, cwd=tmp_path, text=True)

    run(sys.executable, "-m", "pip", "wheel", "--no-deps", source)
    run(sys.executable, "-m", "venv", "environment")
    run(scripts / "pip", "install", *tmp_path.glob("*.whl"))
    shutil.rmtree(source)

    assert "floor 2.4541" in run(scripts / "bigram")
    run(scripts / "bigram", "train", "-o", "model.json")
    run(scripts / "bigram", "explain", "model.json", "alex", "-o", "page.html")
    assert "<svg" in (tmp_path / "page.html").read_text(encoding="utf-8")
    for package in PACKAGES:
        assert list(tmp_path.rglob(f"site-packages/{package}/py.typed"))
