"""A real browser, for the tests of all pages."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


@pytest.fixture(scope="module")
def browser():
    """The system's Chromium, or else the one from `playwright install chromium`."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("XDG_CACHE_HOME")  # Playwright keeps its own browsers in the user's cache.
        playwright = sync_playwright().start()
    try:
        program = shutil.which("chromium") or shutil.which(playwright.chromium.executable_path)
        if not program:
            pytest.skip("No browser: install chromium, or run `playwright install chromium`.")
        yield playwright.chromium.launch(executable_path=program, args=QUIET)
    finally:
        playwright.stop()


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page away from its folder, at a desktop's width.

    It must need no other file, run none of its text, and fit a phone when the test ends.
    """
    page, path = browser.new_page(is_mobile=True), tmp_path / "moved.html"
    problems, requests = [], []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("request", lambda request: requests.append(request.url))

    def open_page(file):
        page.goto(shutil.copy(file, path).as_uri())
        return page

    yield open_page
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.evaluate("window.ran") is None
    assert (problems, requests) == ([], [path.as_uri()])
    page.close()
