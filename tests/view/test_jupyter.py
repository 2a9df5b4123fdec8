import json
import os
import secrets
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import pytest

import engine

pytestmark = pytest.mark.slow

CELLS = [
    "from engine import Value, draw, explain\na, b = Value(2.0), Value(-3.0)\nc = a * b\ndraw(c)",
    "def f(a, b):\n    c = a * b\n    return c\n\n\nexplain(f, 2.0, -3.0)",
    "None",
]


@pytest.fixture
def lab(require, tmp_path):
    """A JupyterLab of our own, serving a notebook that has been run: once trusted, once not."""
    require(find_spec("jupyterlab"), "the jupyterlab package")
    import nbformat

    folders = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"]
    environment = os.environ | {name: str(tmp_path / name) for name in folders}
    environment["PYTHONPATH"] = str(Path(engine.__file__).parents[1])

    def start(*arguments):
        return subprocess.Popen([sys.executable, "-m", *arguments], cwd=tmp_path, env=environment)

    kernel = {"name": "python3", "display_name": "Python 3"}
    for name in ("trusted", "untrusted"):
        cells = [nbformat.v4.new_code_cell(f"# {name}\n{source}") for source in CELLS]
        notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
        nbformat.write(notebook, tmp_path / f"{name}.ipynb")
    run = start("nbconvert", "--execute", "--inplace", "trusted.ipynb", "untrusted.ipynb")
    assert run.wait() == 0
    trust = "from nbformat.sign import TrustNotebookApp as App; App.launch_instance()"
    command = [sys.executable, "-c", trust, "trusted.ipynb"]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)

    token = secrets.token_hex()
    server = start(
        "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0",
        f"--IdentityProvider.token={token}", "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    )  # fmt: skip
    try:
        url = wait_for_address(server, tmp_path / "JUPYTER_RUNTIME_DIR")
        yield lambda name: f"{url}lab/workspaces/{name}/tree/{name}.ipynb?token={token}"
    finally:
        server.terminate()
        server.wait()


def wait_for_address(server, runtime):
    for _ in range(1200):
        assert server.poll() is None, "JupyterLab has stopped"
        for file in runtime.glob("jpserver-*.json"):
            if (text := file.read_text()).endswith("}"):
                return json.loads(text)["url"]
        time.sleep(0.1)
    raise TimeoutError("JupyterLab did not start")


def test_jupyterlab_steps_when_trusted_and_shows_a_table_when_not(page, lab, expect):
    outputs = page.locator(".jp-OutputArea-output")

    page.goto(lab("untrusted"))
    expect(outputs.nth(1)).to_contain_text("∂c/∂a × c.grad")
    expect(outputs.locator("img[src^='data:image/png']:visible")).to_have_count(2)
    expect(outputs.locator("iframe")).to_have_count(0)
    expect(outputs).to_have_count(2)  # so no warning was printed

    trusted = page.context.new_page()
    trusted.goto(lab("trusted"))
    expect(trusted.locator(".jp-OutputArea-output img[src^='data:image/svg']")).to_be_visible()
    expect(trusted.get_by_text("Python 3 (ipykernel) | Idle")).to_be_visible()
    stepper = trusted.locator(".jp-OutputArea-output iframe").content_frame
    expect(stepper.locator("#counter")).to_have_text("0 / 5")
    stepper.locator("#next").click()
    for _ in range(2):
        stepper.locator("#next").press("ArrowRight")
    expect(stepper.locator("#sentence")).to_contain_text("a.grad += ∂c/∂a × c.grad")
    expect(stepper.locator("#code .lit")).to_have_text("a * b")
    expect(trusted.get_by_text("Trust this notebook, or run")).to_be_hidden()
    stepper.locator("#next").press("Shift+Enter")
    expect(trusted.locator(".jp-Cell.jp-mod-active")).to_contain_text("None")
