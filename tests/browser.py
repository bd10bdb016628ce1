"""A page in a real browser, for tests of what graphc shows in one. Import both fixtures."""

import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    if (program := next(found, None)) is None:
        pytest.skip("there is no chromium on PATH")
    with playwright.sync_playwright() as driver:
        # Playwright itself turns off the browser's background traffic.
        yield driver.chromium.launch(executable_path=program, args=["--disable-quic"])


@pytest.fixture
def page(browser):
    """`page.errors` holds the exceptions of its scripts, and `page.requests` the URLs it loaded."""
    page = browser.new_page(viewport={"width": 1500, "height": 860})
    page.errors, page.requests = [], []
    page.on("pageerror", lambda error: page.errors.append(error.stack))
    page.on("request", lambda request: page.requests.append(request.url))
    yield page
    page.close()
