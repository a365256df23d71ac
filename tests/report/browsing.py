"""A real Chromium, for the pages that we write."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from tests.services import program

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
PHONE, DESKTOP = {"width": 360, "height": 640}, {"width": 1280, "height": 800}
FIRST_SCREEN = """() => {
  const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT), texts = [];
  while (walker.nextNode()) {
    const parent = walker.currentNode.parentElement, { top, bottom } = parent.getBoundingClientRect();
    if (parent.checkVisibility() && top >= 0 && bottom <= innerHeight) texts.push(walker.currentNode.data);
  }
  return texts.join(" ");
}"""


@pytest.fixture(scope="module")
def browser():
    executable = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=FLAGS)


@contextmanager
def offline_page(browser, file, also=""):
    """A tab that may ask for nothing but the file, and log no error."""
    requests, errors = set(), []
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.on("request", lambda request: requests.add(request.url.partition("#")[0]))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        yield page
    assert (requests - {also}, errors) == ({file.as_uri()}, [])


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def first_screen(page, size):
    """The text that shows without scrolling."""
    page.set_viewport_size(size)
    return page.evaluate(FIRST_SCREEN)
