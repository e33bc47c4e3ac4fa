"""Real Chromium, kept to loopback, and what any of our pages must meet in it."""

import itertools
import shutil
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_INSPECT = Path(__file__).with_name("readability.js").read_text()


@contextmanager
def new_page():
    """A script error fails the test, and so does a script that came from users' text."""
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page, errors = browser.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert not errors
        assert page.evaluate("window.ran") is None
        browser.close()


def assert_readable(page, screenshots):
    """On a phone and on a desktop, in both themes."""
    for width, theme in itertools.product((390, 1280), ("light", "dark")):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=theme)
        page.screenshot(path=screenshots / f"{width}-{theme}.png", full_page=True)
        assert page.evaluate(_INSPECT) == {"faults": [], "isDark": theme == "dark"}, (width, theme)
