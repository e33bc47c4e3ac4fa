"""The page to try a model on and the report, in a real browser; and the routes for files."""

from pathlib import Path

import browser
import pytest
import requests
import toy
from endpoint import KEY, eventually
from playwright.sync_api import expect

from orchestrator.controller import release


@pytest.fixture
def page():
    with browser.new_page() as page:
        yield page


def send(page, text, source, target):
    page.fill("#key", f" {KEY} ")
    page.select_option("#source", source)
    page.select_option("#target", target)
    page.fill("#text", text)
    page.click("button")


@pytest.mark.browser
def test_two_versions_side_by_side(server, page, tmp_path):
    page.goto(server.url)
    english, german, czech = (toy.lines(server.folder, f"test.{c}")[0] for c in ("en", "de", "cs"))
    send(page, english, "en", "de")
    expect(page.locator("output")).to_have_text([german, german])
    send(page, english, "en", "cs")
    expect(page.locator("output")).to_contain_text([czech, "does not translate into 'cs'"])
    browser.assert_readable(page, tmp_path)

    page.select_option("#left", "1")
    page.select_option("#right", "2")
    expect(page.locator("output")).to_contain_text(["does not translate into 'cs'", czech])
    expect(page.locator("#target option")).to_contain_text(["Czech"])
    page.select_option("#right", "")
    expect(page.locator("output").last).to_be_empty()
    expect(page.locator("#target option")).to_have_text(["German", "French"])

    # Text that is in the target language already comes back as it is.
    marked = f"{toy.MARKUP} Die Kinder spielen heute hinter dem großen Haus im Garten."
    send(page, marked, "auto", "de")
    expect(page.locator("output").first).to_have_text(marked)
    expect(page.locator("output *")).to_have_count(0)
    expect(page.locator("section small").first).to_contain_text("detected German (")
    send(page, "42", "auto", "de")
    expect(page.locator("section small").first).to_contain_text("could not tell the language")


@pytest.mark.browser
def test_a_late_answer_does_not_stand_under_another_version(server, page):
    held = []
    page.goto(server.url)
    page.select_option("#right", "")
    page.route("**/translate", lambda route: held.append(route), times=1)
    with page.expect_request("**/translate"):
        send(page, "dog", "en", "cs")
    page.select_option("#left", "1")
    expect(page.locator("output").first).to_contain_text("does not translate")
    held[0].continue_()
    expect(page.locator("button").first).to_be_enabled()
    expect(page.locator("output").first).to_contain_text("does not translate")


@pytest.mark.browser
def test_the_page_follows_a_rollback(server, page):
    model = toy.stored(server.folder)
    page.goto(server.url)
    expect(page.locator("#left option")).to_have_text(["2 (live)", "1"])
    release.roll_back(model)
    try:
        expect(page.locator("#left option")).to_have_text(["2", "1 (live)"])
    finally:
        toy.promote_unchecked(model, 2)
        eventually(lambda: server.ask("/health")[1]["version"] == 2)


@pytest.mark.browser
def test_the_page_says_what_fails_and_recovers(server, page):
    def expect_later(notice):
        def is_shown():
            page.clock.fast_forward(20_000)
            return notice in page.inner_text("body")

        eventually(is_shown, 30)

    page.clock.install()
    page.route("**/languages?*", lambda route: route.fulfill(status=503))
    page.goto(server.url)
    expect(page.locator("#notice")).to_contain_text("status 503")
    expect(page.locator("button").first).to_be_disabled()
    page.route("**/languages?*", lambda route: route.abort())
    expect_later("cannot be reached")
    page.route("**/languages?*", lambda route: None)
    expect_later("no answer in 15 s")
    page.unroute_all(behavior="ignoreErrors")
    expect_later("Czech")
    expect(page.locator("#notice")).to_be_empty()

    page.route("**/translate", lambda route: route.fulfill(status=503, body="{}"))
    send(page, "dog", "en", "de")
    expect(page.locator("output")).to_contain_text(["status 503"] * 2)


@pytest.mark.browser
def test_the_page_shows_warnings_and_translates_a_file(server, page, tmp_path):
    page.goto(server.url)
    send(page, "Hund 4711 " * 9, "de", "fr")
    expect(page.locator("section li").first).to_be_visible()

    page.select_option("#source", "en")
    page.select_option("#target", "de")
    english, german = (toy.lines(server.folder, f"test.{code}")[0] for code in ("en", "de"))
    for name, outcome in (("a.pdf", "unknown format"), ("a b.txt", "Download a_b.de.txt")):
        (tmp_path / name).write_text(f"{english}\n{'dog 4711 ' * 9}{toy.MARKUP}", "utf-8")
        page.set_input_files("#file", tmp_path / name)
        page.click("#upload button")
        expect(page.locator("#outcome")).to_contain_text(outcome)
    expect(page.locator("#upload li").first).to_contain_text("line 2: ")
    with page.expect_download() as download:
        page.click("#outcome a")
    assert download.value.suggested_filename == "a_b.de.txt"
    assert Path(download.value.path()).read_text("utf-8").startswith(f"{german}\n")
    browser.assert_readable(page, tmp_path)


def test_a_file_is_uploaded_and_fetched(server):
    def upload(name, content, **changed):
        fields = {"source": "en", "target": "de", "api_key": KEY} | changed
        return requests.post(
            f"{server.url}/translate_file", fields, files={"file": (name, content)}
        )

    english, german = (toy.lines(server.folder, f"test.{code}")[0] for code in ("en", "de"))
    answer = upload("../Žába.html", f"<p>{english}</p>\r\n", source="auto").json()
    assert (answer["fileName"], answer["warnings"]) == ("Žába.de.html", [])
    assert answer["detectedLanguage"]["language"] == "en"
    fetched = requests.get(answer["translatedFileUrl"])
    assert fetched.content.decode() == f"<p>{german}</p>\r\n"
    assert fetched.headers["Content-Disposition"].startswith("attachment")
    assert requests.get(answer["translatedFileUrl"].replace("-", "-0")).status_code == 404

    answer = upload("a.txt", "dog", glossary='{"dog": "Köter"}').json()
    assert requests.get(answer["translatedFileUrl"]).content.decode() == "Köter"
    operation = requests.get(f"{server.url}/openapi.json").json()["paths"]["/translate_file"]
    assert "multipart/form-data" in operation["post"]["requestBody"]["content"]

    for refusal, status, message in (
        (upload("a.txt", english, api_key="wrong"), 403, "api_key"),
        (upload("a.txt", english, target=None), 400, "target is missing"),
        (upload("a.json", "{\n,"), 400, "a.json, line 2: not valid JSON"),
        (upload("a.txt", "a" * 500_001), 413, "500000 characters"),
        (upload("a.txt", " " * 11_000_000), 413, "10000000 bytes"),
        (requests.post(f"{server.url}/translate_file", json={}), 400, "file should be"),
    ):
        assert refusal.status_code == status and message in refusal.json()["error"]


@pytest.mark.browser
def test_the_report(server, page, tmp_path):
    path = tmp_path / "report.html"
    assert (
        toy.lingraft("report", "toy", "-o", path, "--store", server.folder / "store").returncode
        == 0
    )
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(path.as_uri())
    assert fetched == [path.as_uri()]

    expect(page.locator(".lineage tr")).to_contain_text(["Gate", "base", "czech", "refused"])
    bleu = toy.stored(server.folder).version(2).assessment.scores["test"]["en-cs"].bleu
    expect(page.locator(".test tr", has_text="en-cs")).to_contain_text(f"{bleu:.1f}")
    expect(page.locator(".findings li").first).to_contain_text("below min_bleu 60")
    expect(page.locator(".mask").first).to_contain_text("decoder 1")
    expect(page.locator("details .samples").first).to_contain_text(toy.MARKUP)
    expect(page.locator("svg")).to_have_count(4)
    browser.assert_readable(page, tmp_path)
