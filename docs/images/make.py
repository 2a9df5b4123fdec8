"""Makes the pictures of this folder: run `python -m docs.images.make` at the top of the clone.

They come from the examples in the manual. The screenshot needs playwright and Chromium.
"""

import contextlib
import re
import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

IMAGES = Path(__file__).resolve().parent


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


def run_examples(page: str, afterwards: str, count: int | None) -> None:
    """Run a page's first examples as one file, so that the stepper has their source."""
    manual = (IMAGES.parent / page).read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[:count]
    script = Path(f"{page}.py").resolve()
    script.write_text(text := "\n".join([*examples, afterwards]), encoding="utf-8")
    exec(compile(text, script, "exec"), {})


def main() -> None:
    """Run the examples in a folder of their own, and keep the pictures."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        saves = 'draw(L).save("expression.png"); draw(L, blank=True).save("worksheet.png")'
        run_examples("pictures.md", saves, count=None)
        run_examples("your-own-engine.md", 'draw(y).save("own-engine.png")', count=1)
        for name in ("expression", "mlp", "neuron", "worksheet", "own-engine"):
            shutil.copy(f"{name}.png", IMAGES)
        screenshot(Path(folder, "page.html"), IMAGES / "stepper.png")


if __name__ == "__main__":
    main()
