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
def driver(require):
    require(find_spec("playwright"), "the playwright package")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="module")
def browser(require, driver):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    require(chromium, "Chromium on PATH")
    return driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def firefox(require, driver):
    """The system's own Firefox, which this channel drives through WebDriver BiDi."""
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    require(program, "Firefox on PATH")
    with driver.firefox.launch(channel="moz-firefox", executable_path=program) as browser:
        yield browser


@pytest.fixture
def expect(driver):
    """Playwright's assertions, which wait, with the patience that a busy machine needs."""
    from playwright.sync_api import expect

    expect.set_options(timeout=int(os.environ.get("T", 90_000)))
    return expect


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1280, "height": 720}) as context:
        context.set_default_timeout(int(os.environ.get("T", 90_000)))
        yield context.new_page()
