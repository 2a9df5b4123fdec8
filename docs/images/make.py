"""Makes the pictures of this folder: run `python -m docs.images.make` at the top of the clone.

They come from the examples in docs/pictures.md. The screenshot needs playwright and Chromium.
"""

import contextlib
import re
import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

IMAGES = Path(__file__).resolve().parent
SAVED_AS_PNG = 'draw(L).save("expression.png")\ndraw(L, blank=True).save("worksheet.png")\n'


def screenshot(page: Path, target: Path) -> None:
    """The stepper inside the first neuron, as the shared bias gets its second contribution."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 1120, "height": 520}, device_scale_factor=1.5)
        tab.goto(page.as_uri())
        tab.wait_for_selector("main[aria-busy=false]")
        for key in ["End", "ArrowLeft", "ArrowDown", "ArrowRight", "ArrowRight"]:
            tab.keyboard.press(key)
        tab.screenshot(path=target)


def main() -> None:
    """Run the examples as one file, so that the stepper has their source, and keep the pictures."""
    manual = (IMAGES.parent / "pictures.md").read_text(encoding="utf-8")
    examples = "\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)) + SAVED_AS_PNG
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        script = Path(folder, "examples.py")
        script.write_text(examples, encoding="utf-8")
        exec(compile(examples, script, "exec"), {})
        for name in ("expression", "mlp", "neuron", "worksheet"):
            shutil.copy(f"{name}.png", IMAGES)
        screenshot(Path(folder, "page.html"), IMAGES / "stepper.png")


if __name__ == "__main__":
    main()
