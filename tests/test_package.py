"""The project as it is installed, and the layering that its docs promise."""

import ast
import graphlib
import json
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
PACKAGES = ["engine", "nn", "bigram"]
LITTER = shutil.ignore_patterns("__pycache__", ".ipynb_checkpoints")


def copy_source(folder, *left_out):
    for package in PACKAGES:
        ignore = shutil.ignore_patterns("__pycache__", *left_out)
        shutil.copytree(ROOT / package, folder / package, ignore=ignore)


def files_in(folder):
    return {file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()}


def run(folder, *words):
    # PYTHONPATH would let the clone stand in for what was installed.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.check_output(words, cwd=folder, env=environment, encoding="utf-8")


def test_the_core_works_without_its_tools(tmp_path):
    copy_source(tmp_path, "check", "view", "jit")
    program = "import bigram; print(bigram.__file__, bigram.NeuralModel(['ab']).train().converged)"
    output = run(tmp_path, sys.executable, "-c", program)
    assert output == f"{tmp_path / 'bigram' / '__init__.py'} True\n"


def test_the_engine_loads_no_other_package():
    program = (
        "import sys; old = set(sys.modules); import engine, nn; print(*set(sys.modules) - old)"
    )
    loaded = {name.split(".")[0] for name in run(ROOT, sys.executable, "-c", program).split()}
    assert loaded - sys.stdlib_module_names == {"engine", "nn"}


def test_imports_go_in_no_circle():
    files = {
        ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): file
        for package in PACKAGES
        for file in (ROOT / package).rglob("*.py")
    }

    def imported_by(file):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                inner = (f"{node.module}.{alias.name}" for alias in node.names)
                yield from (name if name in files else node.module for name in inner)

    imports = {name: set(imported_by(file)) - {name} for name, file in files.items()}
    order = list(graphlib.TopologicalSorter(imports).static_order())  # or a CycleError names it
    assert order.index("engine.value") < order.index("nn") < order.index("bigram")


@pytest.fixture
def clone(tmp_path):
    folder = tmp_path / "clone"
    for name in *PACKAGES, ".ci", "benchmarks", "docs", "notebooks", "tests":
        shutil.copytree(ROOT / name, folder / name, ignore=LITTER)
    for pattern in "*.md", "*.in", "*.toml", "setup.*", "LICENSE":
        for file in ROOT.glob(pattern):
            shutil.copy(file, folder)
    return folder


@pytest.mark.slow
def test_the_archive_and_the_wheel_are_whole_and_work_outside_a_clone(clone, tmp_path):
    everything = files_in(clone)
    run(clone, sys.executable, "-m", "build", "--outdir", tmp_path)  # the wheel from the archive
    shutil.rmtree(clone)
    (archive,), (wheel,) = tmp_path.glob("*.tar.gz"), tmp_path.glob("*.whl")
    with tarfile.open(archive) as source, zipfile.ZipFile(wheel) as built:
        assert everything <= {name.partition("/")[2] for name in source.getnames()}
        assert {name for name in everything if name.split("/")[0] in PACKAGES} <= {
            *built.namelist()
        }

    scripts = tmp_path / "environment" / "bin"
    run(tmp_path, sys.executable, "-m", "venv", "environment")
    run(tmp_path, scripts / "pip", "install", wheel)
    assert "floor 2.4541" in run(tmp_path, scripts / "bigram")
    run(tmp_path, scripts / "bigram", "train", "-o", "model.json")
    run(tmp_path, scripts / "bigram", "explain", "model.json", "alex", "-o", "page.html")
    assert "<script" in (tmp_path / "page.html").read_text(encoding="utf-8")


BOTH, LAYOUT = {"graphviz-pure", "typst"}, {"graphviz-pure"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tag", "abi", "system", "machine", "for_pictures"),
    [
        ("manylinux2014_aarch64", "cp313", "linux", "aarch64", BOTH),
        ("musllinux_1_2_x86_64", "cp313", "linux", "x86_64", BOTH),
        ("macosx_11_0_x86_64", "cp313", "darwin", "x86_64", BOTH),
        ("macosx_11_0_arm64", "cp313", "darwin", "arm64", BOTH),
        ("win_amd64", "cp313", "win32", "AMD64", BOTH),
        ("win_arm64", "cp313", "win32", "ARM64", LAYOUT),
        ("manylinux2014_x86_64", "cp313t", "linux", "x86_64", LAYOUT),
        ("win32", "cp313", "win32", "AMD64", set()),
        ("pyodide_2025_0_wasm32", "cp313", "emscripten", "wasm32", set()),
    ],
)
def test_every_dependency_has_a_wheel(clone, tag, abi, system, machine, for_pictures):
    program = f"""
import runpy, setuptools, sys, sysconfig
sys.maxsize = {2**31 - 1 if tag.endswith("32") else sys.maxsize}
sysconfig.get_config_vars()["Py_GIL_DISABLED"] = {abi.endswith("t")}
setuptools.setup = lambda install_requires: print(*install_requires, sep="\\n")
runpy.run_path("setup.py")
"""
    declared = map(Requirement, run(clone, sys.executable, "-c", program).splitlines())
    platform = {"sys_platform": system, "platform_machine": machine}
    needed = [each for each in declared if not each.marker or each.marker.evaluate(platform)]
    assert {each.name for each in needed} & BOTH == for_pictures

    def versions(*options):
        words = [f"{each.name}{each.specifier}" for each in needed]
        words += ["--dry-run", "--target", "unused", "--quiet", "--report", "-", *options]
        report = json.loads(run(clone, sys.executable, "-m", "pip", "install", *words))
        return {each["metadata"]["name"]: each["metadata"]["version"] for each in report["install"]}

    # An older wheel would not do: pip takes the newest release, and builds it if it has to.
    # On Alpine it also takes wheels for the musl before.
    tags = [f"--platform={each}" for each in (tag, tag.replace("musllinux_1_2", "musllinux_1_1"))]
    assert (
        versions("--only-binary=:all:", "--python-version=3.13", f"--abi={abi}", *tags)
        == versions()
    )
