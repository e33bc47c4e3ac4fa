"""The page to try a model on and the report, in a real browser."""

import shutil

import pytest
import toy
from endpoint import KEY
from playwright.sync_api import expect, sync_playwright

pytestmark = pytest.mark.browser

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture
def page():
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page, errors = browser.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert not errors
        assert page.evaluate("window.ran") is None
        browser.close()


def test_two_versions_side_by_side(server, page, tmp_path):
    def translate(text, source, target):
        page.select_option("#source", source)
        page.select_option("#target", target)
        page.fill("#text", text)
        page.click("button")

    page.goto(server.url)
    page.fill("#key", KEY)
    english, german, czech = (toy.lines(server.folder, f"test.{c}")[0] for c in ("en", "de", "cs"))
    translate(english, "en", "de")
    expect(page.locator("output")).to_have_text([german, german])
    translate(english, "en", "cs")
    expect(page.locator("output")).to_contain_text([czech, "does not translate into 'cs'"])
    page.screenshot(path=tmp_path / "try.png")

    # Text that is in the target language already comes back as it is.
    marked = f"{toy.MARKUP} Die Kinder spielen heute hinter dem großen Haus im Garten."
    translate(marked, "auto", "de")
    expect(page.locator("output").first).to_have_text(marked)
    expect(page.locator("output *")).to_have_count(0)


def test_the_report(server, page, tmp_path):
    path = tmp_path / "report.html"
    assert (
        toy.lingraft("report", "toy", "-o", path, "--store", server.folder / "store").returncode
        == 0
    )
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(path.as_uri())
    assert [url for url in fetched if not url.startswith("data:")] == [path.as_uri()]

    expect(page.locator("#lineage tr")).to_contain_text(["Gate", "base", "czech", "refused"])
    bleu = toy.stored(server.folder).version(2).assessment.scores["test"]["en-cs"].bleu
    expect(page.locator("#test tr", has_text="en-cs")).to_contain_text(f"{bleu:.1f}")
    expect(page.locator("li").first).to_contain_text("below min_bleu 60")
    expect(page.locator(".mask").first).to_contain_text("decoder 1")
    expect(page.locator(".samples").first).to_contain_text(toy.MARKUP)
    assert page.evaluate("[...document.images].filter((image) => image.naturalWidth).length") == 4
    page.screenshot(path=tmp_path / "report.png", full_page=True)
