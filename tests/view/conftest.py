import json
import os
import shutil
import subprocess
import threading
from importlib.util import find_spec

import pytest


@pytest.fixture(scope="session")
def require():
    """Skip a test for want of a tool, or fail it where the slow tests must run."""

    def check(found, what):
        if not found:
            give_up = pytest.fail if os.environ.get("GRADWALK_REQUIRE_SLOW") else pytest.skip
            give_up(f"needs {what}")

    return check


@pytest.fixture(scope="module")
def browser(require):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    require(chromium, "Chromium on PATH")
    require(find_spec("playwright"), "the playwright package")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def in_firefox(require, tmp_path):
    """Open a page in the system's Firefox, and give what a script there comes to.

    Playwright drives only its own build of Firefox, so the answer comes through the console.
    """
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    require(program, "Firefox on PATH")

    def run(html, script):
        report = f"""<script type="module">
            while (!document.querySelector("main[aria-busy=false]"))
                await new Promise(requestAnimationFrame);
            const answer = await (async () => {{ {script} }})().catch(String);
            dump(`answer: ${{JSON.stringify(answer)}}\\n`);
        </script>"""
        (tmp_path / "page.html").write_text(html + report, encoding="utf-8")
        (tmp_path / "user.js").write_text('user_pref("browser.dom.window.dump.enabled", true);')
        command = [program, "--headless", "--profile", tmp_path, (tmp_path / "page.html").as_uri()]
        with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as firefox:
            watchdog = threading.Timer(120, firefox.terminate)
            watchdog.start()
            answer = next((line for line in firefox.stdout if line.startswith("answer: ")), None)
            watchdog.cancel()
            firefox.terminate()
        assert answer, "the page did not start in Firefox"
        return json.loads(answer.removeprefix("answer: "))

    return run


@pytest.fixture
def expect(browser):
    """Playwright's assertions, which wait, with the patience that a busy machine needs."""
    from playwright.sync_api import expect

    expect.set_options(timeout=90_000)
    return expect


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1280, "height": 720}) as context:
        context.set_default_timeout(90_000)
        yield context.new_page()
