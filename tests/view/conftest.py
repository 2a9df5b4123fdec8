import os
import shutil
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
def expect(browser):
    """Playwright's assertions, which wait, with the patience that a busy machine needs."""
    from playwright.sync_api import expect

    expect.set_options(timeout=90_000)
    return expect


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1100, "height": 800}) as context:
        context.set_default_timeout(90_000)
        yield context.new_page()
