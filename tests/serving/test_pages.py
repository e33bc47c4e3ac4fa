"""The page to try a model on and the report, in a real browser; and the routes for files."""

import http.client
import json
import os
import re
from pathlib import Path

import browser
import pytest
import requests
import toy
from endpoint import KEY, OTHER_KEY, eventually
from playwright.sync_api import expect

from orchestrator.controller import release

NO_CZECH = "Version 1 does not translate English into Czech"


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


def choose_file(page, path, content):
    path.write_text(content, "utf-8")
    page.set_input_files("#file", path)


def send_file(page, path, content, outcome):
    choose_file(page, path, content)
    page.click("#upload button")
    expect(page.locator("#outcome")).to_contain_text(outcome)


def downloaded(page):
    with page.expect_download() as download:
        page.click("#outcome a")
    return download.value.suggested_filename, Path(download.value.path()).read_text("utf-8")


@pytest.mark.browser
def test_two_versions_side_by_side(server, page, tmp_path):
    page.goto(server.url)
    english, german, czech = (toy.lines(server.folder, f"test.{c}")[0] for c in ("en", "de", "cs"))
    send(page, english, "en", "de")
    expect(page.locator("output")).to_have_text([german, german])
    send(page, english, "en", "cs")
    expect(page.locator("output")).to_contain_text([czech, NO_CZECH])
    browser.assert_readable(page, tmp_path)

    page.select_option("#right", "2")  # first, so that Czech stays on offer and stays chosen
    page.select_option("#left", "1")
    expect(page.locator("output")).to_contain_text([NO_CZECH, czech])
    expect(page.locator("#target option")).to_contain_text(["Czech"])
    expect(page.locator("#obstacle")).to_contain_text(NO_CZECH)
    expect(page.locator("#upload button")).to_be_disabled()
    page.select_option("#right", "")
    expect(page.locator("output").last).to_be_empty()
    expect(page.locator("#target option")).to_have_text(["German", "French"])
    expect(page.locator("#upload button")).to_be_enabled()

    # Text that is in the target language already comes back as it is.
    marked = f"{toy.MARKUP} Die Kinder spielen heute hinter dem großen Haus im Garten."
    send(page, marked, "auto", "de")
    expect(page.locator("output").first).to_have_text(marked)
    expect(page.locator("output *")).to_have_count(0)
    expect(page.locator("section small").first).to_contain_text("detected German (")
    expect(page.locator("section li")).to_contain_text("in German already")
    expect(page.locator(".estimate").first).to_be_empty()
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
    send(page, "dog", "en", "de")
    expect(page.locator("section small").first).to_contain_text("version 2")
    release.roll_back(model)
    try:
        expect(page.locator("#left option")).to_have_text(["2", "1 (live)"])
        expect(page.locator("#left")).to_have_value("1")
        expect(page.locator("section small").first).to_contain_text("version 1")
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
    content = f"{english}\n{'dog 4711 ' * 9}{toy.MARKUP}"
    send_file(page, tmp_path / "a.pdf", content, "unknown format")
    send_file(page, tmp_path / "a b.txt", content, "Download a_b.de.txt")
    expect(page.locator("#upload li").first).to_contain_text("line 2: ")
    expect(page.locator("#least-sure li")).to_contain_text([toy.MARKUP, german])
    expect(page.locator("#least-sure li").last).to_contain_text("line 1: By the model. Confidence")
    page.context.route("**/download_file/*", lambda route: route.fulfill(status=404))  # it expires
    name, translated = downloaded(page)
    assert name == "a_b.de.txt" and translated.startswith(f"{german}\n")
    browser.assert_readable(page, tmp_path)

    choose_file(page, tmp_path / "b.txt", "dog")
    expect(page.locator("#outcome")).to_be_empty()
    expect(page.locator("#upload li:visible")).to_have_count(0)


@pytest.mark.browser
def test_the_page_says_in_its_own_words_what_is_wrong_with_a_file(server, page, tmp_path):
    page.goto(server.url)
    send_file(page, tmp_path / "a.txt", "dog", "Enter your API key.")
    page.fill("#key", KEY)
    send_file(page, tmp_path / "b.txt", " " * 10_000_001, "it may have 10 MB")
    send_file(page, tmp_path / "c.txt", "dog " * 130_000, "500,000 characters")
    french = 'msgid ""\nmsgstr "Language: fr\\n"\n\nmsgid "dog"\nmsgstr ""\n'
    send_file(page, tmp_path / "d.po", french, "its Language is fr")
    expect(page.locator("#outcome")).not_to_contain_text("--")
    send_file(page, path := tmp_path / "e.json", "[1, 2]", "nothing to translate")
    expect(page.locator("#outcome a")).to_have_count(0)

    path.write_text('["dog cat house water"]')
    os.utime(path, (1, 1))
    page.click("#upload button")
    expect(page.locator("#outcome")).to_contain_text("has changed")
    send_file(page, path, path.read_text(), "Download e.de.json")

    page.goto(f"{server.url}/download_file/gone-a.txt")
    expect(page.locator("body")).to_have_text("No such file; a translation is kept for 30 minutes.")


@pytest.mark.browser
def test_a_reviewer_sees_the_confidence_and_sends_a_correction(server, page, tmp_path):
    page.goto(server.url)
    send(page, "Hund Katze Haus Wasser", "de", "fr")
    expect(page.locator(".estimate")).to_have_text(["By the model. Confidence not measured"] * 2)
    expect(page.locator("section meter")).to_have_count(0)
    answer = server.translate(text := "dog cat house water")
    send(page, text, "en", "de")
    expect(page.locator(".estimate").first).to_have_text(
        re.compile(r"By the model. Confidence [01]\.\d\d")
    )
    expect(page.locator("section meter").first).to_have_js_property("value", answer["confidence"])
    expect(page.locator("section meter")).to_have_count(2)

    page.locator(".edit").first.click()
    expect(page.locator("#corrected")).to_have_value(answer["translatedText"])
    page.fill("#corrected", corrected := f"Hund, Katze {toy.MARKUP}")
    send(page, "OK", "auto", "fr")  # which leaves the edit alone, and its languages too
    expect(page.locator("section small").first).to_contain_text("could not tell")
    browser.assert_readable(page, tmp_path)
    page.fill("#key", "wrong")
    page.click("text=Send the correction")
    expect(page.locator("#sent")).to_contain_text("not sent: this API key is not accepted")
    page.fill("#key", KEY)
    page.click("text=Send the correction")
    expect(page.locator("#correction")).to_be_hidden()
    kept = (server.folder / "store/models/toy/suggestions/en-de.jsonl").read_bytes()
    assert json.loads(kept) == {"en": text, "de": corrected} and server.translate(text) == answer

    page.locator(".edit").first.click()
    expect(page.locator("#correction-source")).to_have_value("")  # a guess is not filled in


@pytest.mark.browser
def test_the_page_takes_terms_for_text_and_files(server, page, tmp_path):
    page.goto(server.url)
    page.click("summary")
    page.fill("#terms", "dog = Köter\n\ncat")
    send(page, "dog", "en", "de")
    expect(page.locator("output").first).to_contain_text("Line 3 of the terms should read")
    page.fill("#terms", "dog = Köter\ncat\tMieze\n")
    expect(page.locator("summary")).to_contain_text("(2)")
    send(page, "dog", "en", "de")
    expect(page.locator("output")).to_have_text(["Köter"] * 2)
    send_file(page, tmp_path / "a.txt", "cat", "Download")
    assert downloaded(page) == ("a.de.txt", "Mieze")


@pytest.mark.browser
def test_the_api_documentation_needs_no_other_host(server, page):
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(f"{server.url}/docs")
    for route in ("/translate_file", "/v2/translate"):
        expect(page.locator(f'[data-path="{route}"]')).to_be_visible()
    assert all(url.startswith((server.url, "data:")) for url in fetched)


def test_a_file_is_uploaded_and_fetched(server):
    upload = server.upload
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

    long_term = json.dumps({"a": "b" * 200})
    spanish = "Los niños están jugando en el jardín de su abuela."
    for refusal, status, message in (
        (upload("a.txt", english, api_key="wrong"), 403, "api_key"),
        (upload("a.txt", english, target=None), 400, "target is missing"),
        (upload("a.json", "{\n,"), 400, "a.json, line 2: not valid JSON"),
        (upload("a.txt", "a" * 500_001), 413, "500000 characters"),
        (upload("a.txt", "dog\n" * 200_000), 413, "500000 characters"),
        (upload("a.txt", "a\n" * 26_000, glossary=long_term), 413, "5,000,000 characters"),
        (upload("a.txt", spanish, source="auto"), 400, "a.txt looks like Spanish"),
        (upload("a.txt", "Die Kinder spielen im Garten.", source="auto"), 400, "German already"),
        (upload("a.txt", " " * 11_000_000), 413, "10000000 bytes"),
        (requests.post(f"{server.url}/translate_file", json={}), 400, "file should be"),
    ):
        assert refusal.status_code == status and message in refusal.json()["error"]


def test_a_file_keeps_its_name_and_says_what_is_in_doubt(server):
    answer = server.upload("हिंदी.md", "dog", source="auto").json()
    assert answer["fileName"] == "हिंदी.de.md" and requests.get(answer["translatedFileUrl"]).ok
    assert answer["warnings"][0]["kind"] == "language" and not answer["detectedLanguage"]["sure"]
    [warning] = server.upload("a.json", "[1]").json()["warnings"]
    assert (warning["kind"], warning["untranslated"]) == ("unchanged", True)
    more, *listed = server.upload("a.txt", f"{'dog 4711 ' * 9}\n" * 1_200).json()["warnings"]
    assert more["kind"] == "more" and int(more["span"]) >= 200 and len(listed) == 1_000


def test_one_callers_uploads_shut_out_no_other_and_end_when_they_are_given_up(server):
    content = "\n".join(
        f"{line} {n}" for n in range(9) for line in toy.lines(server.folder, "train.en")
    )
    fields = {"source": "en", "target": "de", "api_key": KEY}
    long = requests.Request(
        "POST", server.url, data=fields, files={"file": ("a.txt", content)}
    ).prepare()
    connections = []

    def is_refused():
        connections.append(http.client.HTTPConnection(server.url.removeprefix("http://")))
        connections[-1].request("POST", "/translate_file", long.body, long.headers)
        return len(connections) >= 4 and server.upload("a.txt", "dog").status_code == 429

    try:
        eventually(is_refused)
        assert server.upload("a.txt", "dog", api_key=OTHER_KEY).ok
    finally:
        for connection in connections:
            connection.close()
    eventually(lambda: server.upload("a.txt", "dog").ok)
    assert eventually(lambda: 'status="499"' in server.metrics())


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
