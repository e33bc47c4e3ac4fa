"""The endpoint, on a real Ray Serve."""

import json
import re
import threading
import urllib.parse
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
import pytest
import toy
from endpoint import KEY, eventually
from libretranslatepy import LibreTranslateAPI

from orchestrator.controller import release
from orchestrator.store.files import sha256

REQUEST = {"q": "dog", "source": "en", "target": "de", "api_key": KEY}
SPANISH = "Los niños están jugando en el jardín de su abuela."


@pytest.fixture
def text(server):
    return {code: toy.lines(server.folder, f"test.{code}") for code in ("en", "de", "fr", "cs")}


def replicas(server):
    def is_replica(process):
        try:
            return "ServeReplica" in " ".join(process.cmdline())
        except psutil.Error:
            return False

    return list(filter(is_replica, psutil.Process(server.pid).children(recursive=True)))


@contextmanager
def steady_load(server, sentence, clients=16):
    """Yields the answers so far. A failed request fails the test."""
    stop, answers = threading.Event(), []

    def client():
        while not stop.wait(0.1):
            answers.append(server.translate(sentence))

    with ThreadPoolExecutor(clients) as pool:
        running = [pool.submit(client) for _ in range(clients)]
        try:
            yield answers
        finally:
            stop.set()
            for future in running:
                future.result()


def test_the_libretranslate_client(server, text):
    client = LibreTranslateAPI(server.url, KEY)
    assert client.translate(text["en"][0], "en", "cs") == text["cs"][0]
    assert client.detect("Děti si hrají na zahradě.")[0]["language"] == "cs"
    czech = {"code": "cs", "name": "Czech", "targets": ["en", "de", "fr"]}
    # Which route serves cs-de better is a close call, and differs between processors.
    via_english = ["de"] * (("cs", "de") in toy.stored(server.folder).version(2).assessment.pivoted)
    assert czech | {"pivotTargets": [*via_english, "fr"]} in client.languages()


def test_json_a_form_and_a_query_string_agree(server, text):
    fields = REQUEST | {"q": text["en"][:2]}
    encoded = urllib.parse.urlencode(fields, doseq=True)
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    body = {"translatedText": text["de"][:2], "route": ["direct"] * 2, "model": "toy", "version": 2}
    expected = status, answer, version = server.ask("/translate", fields)
    body |= {"origin": ["model"] * 2, "calibrated": [True] * 2}
    assert (status, answer, version) == (200, body | {"confidence": answer["confidence"]}, "2")
    assert all(0.5 < confidence <= 1 for confidence in answer["confidence"])
    assert server.ask("/translate", encoded.encode(), form) == expected
    assert server.ask(f"/translate?{encoded}", b"") == expected
    parts = "".join(
        f'--b\r\nContent-Disposition: form-data; name="{k}"\r\n\r\n{v}\r\n'
        for k, v in urllib.parse.parse_qsl(encoded)
    )
    multipart = {"Content-Type": "multipart/form-data; boundary=b"}
    assert server.ask("/translate", f"{parts}--b--\r\n".encode(), multipart) == expected


def test_a_form_may_hold_unescaped_text(server, text):
    body = f"q={text['cs'][0]}&source=cs&target=en&api_key={KEY}".encode()
    answer = server.ask("/translate", body, {"Content-Type": "application/x-www-form-urlencoded"})
    assert answer[1]["translatedText"] == text["en"][0]


@pytest.mark.parametrize("media", ["application/json", "application/x-www-form-urlencoded"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_may_start_with_a_byte_order_mark(server, text, encoding, media):
    body = json.dumps(
        REQUEST | {"q": text["cs"][0], "source": "cs", "target": "en"}, ensure_ascii=False
    )
    answer = server.ask("/translate", body.encode(encoding), {"Content-Type": media})[1]
    assert answer["translatedText"] == text["en"][0]


def test_empty_fields_count_as_left_out_and_a_key_may_have_spaces_around_it(server):
    empty = dict.fromkeys(["format", "alternatives", "glossary", "version"], "")
    assert server.translate("dog", api_key=f" {KEY}\n", **empty) == server.translate("dog")
    assert server.translate("")["translatedText"] == ""


def test_the_settings_that_apps_ask_for(server):
    settings = server.ask("/frontend/settings")[1]
    assert ".docx" in settings.pop("supportedFilesFormat")
    assert settings == {
        "charLimit": 50_000,
        "frontendTimeout": 500,
        "language": {
            "source": {"code": "en", "name": "English"},
            "target": {"code": "de", "name": "German"},
        },
        **dict.fromkeys(["apiKeys", "keyRequired", "suggestions", "filesTranslation"], True),
    }


def test_a_suggestion_is_kept_under_the_models_codes(server):
    german = "Die Kinder spielen heute im Garten."
    request = {
        "q": german,
        "s": "Děti si hrají.",
        "source": "auto",
        "target": "ces",
        "api_key": KEY,
    }
    assert server.ask("/suggest", request)[:2] == (200, {"success": True})
    for change, status, message in (
        ({"api_key": "wrong"}, 403, "api_key"),
        ({"s": ""}, 400, "s is missing"),
        ({"s": "a" * 5001}, 400, "s should be a text of 1 to 5000 characters"),
        ({"q": "42"}, 400, "cannot tell the language"),
        ({"q": "Le chat dort."}, 400, "cannot tell the language"),
        ({"q": SPANISH}, 400, "looks like Spanish"),
        ({"target": "el"}, 400, "only into"),
    ):
        answered, answer, _ = server.ask("/suggest", request | change)
        assert answered == status and message in answer["error"]
    [file] = (server.folder / "store/models/toy/suggestions").iterdir()
    assert file.name == "de-cs.jsonl"
    assert json.loads(file.read_bytes()) == {"de": german, "cs": "Děti si hrají."}
    unaffected = server.translate(german, "de", "cs")
    assert (unaffected["origin"], unaffected["version"]) == ("model", 2)


def test_detection_can_say_another_language_and_not_sure(server):
    texts = ["Die Kinder spielen im Garten.", SPANISH, "OK", "42"]
    found = server.ask("/detect", {"q": texts, "api_key": KEY})[1]
    assert [(one["language"], one["sure"], one["supported"]) for one in found] == [
        ("de", True, True),
        ("es", True, False),
        ("en", False, True),
        ("en", False, True),
    ]
    assert [one["confidence"] > 50 for one in found] == [True, True, False, False]


@pytest.mark.parametrize(
    ("q", "source", "kind", "words"),
    [
        (SPANISH, "auto", "unchanged", "looks like Spanish"),
        ("Die Kinder spielen im Garten.", "auto", "unchanged", "in German already"),
        ("Hund", "de", "unchanged", "the same language"),
        ("dog", "auto", "language", "assumed English"),
        ("Brot", "auto", "language", "could not tell"),
    ],
)
def test_text_that_is_unchanged_or_of_a_guessed_language_says_so(server, q, source, kind, words):
    answer = server.translate(q, source)
    warning = answer["warnings"][0]
    assert warning["kind"] == kind and words in warning["message"]
    assert (answer["translatedText"] == q) == (kind == "unchanged")


def test_a_short_text_goes_with_its_list(server, text):
    answer = server.translate(["Die Kinder spielen im Garten.", "Brot", ""], "auto", "en")
    assert [found["language"] for found in answer["detectedLanguage"]] == ["de"] * 3
    assert [found["sure"] for found in answer["detectedLanguage"]] == [True, False, False]
    assert answer["warnings"][1][0]["kind"] == "language" and not answer["warnings"][2]


def test_auto_alternatives_html_and_pinning(server, text):
    mixed = server.translate([text["cs"][0], "Die Kinder spielen im Garten."], "auto")
    assert [found["language"] for found in mixed["detectedLanguage"]] == ["cs", "de"]
    assert mixed["translatedText"][1] == "Die Kinder spielen im Garten."
    assert server.translate("dog", "auto", "cs")["detectedLanguage"]["language"] == "en"
    answer = server.translate(text["en"][0], alternatives=2)
    assert answer["translatedText"] == text["de"][0] not in answer["alternatives"]
    assert 1 <= len(answer["alternatives"]) <= 2
    page = '<p id="a">{}</p><script>go()</script>'
    assert server.translate(page.format(text["en"][0]), format="html")[
        "translatedText"
    ] == page.format(text["de"][0])
    assert server.translate("dog", version=1)["version"] == 1


def test_mixed_directions_in_parallel_give_the_serial_results(server, text):
    directions = [("en", "de"), ("en", "cs"), ("fr", "en"), ("cs", "en"), ("de", "cs")]
    requests = [
        (text[source][n], source, target) for n in range(12) for source, target in directions
    ]
    serial = [server.translate(*request) for request in requests]
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(lambda request: server.translate(*request), requests)) == serial


def test_nothing_is_lost_or_moved(server, text):
    assert server.translate([" ", "-"])["translatedText"] == [" ", "-"]
    sentences = [f"{line.capitalize()}." for line in text["en"][:3]]
    halves = ["Dog " + "cat " * 149 + "house,", "bread " * 100 + "today."]
    alone = server.translate([*sentences, *halves])["translatedText"]
    together = server.translate(f"{' '.join(sentences)}\n\n{' '.join(halves)}")["translatedText"]
    assert all(alone)
    assert together == f"{' '.join(alone[:3])}\n\n{' '.join(alone[3:])}"


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        (b"{broken", 400, "not valid JSON"),
        (REQUEST | {"q": None}, 400, "q is missing"),
        (REQUEST | {"q": [1]}, 400, "q should be a text"),
        (REQUEST | {"q": "\ud800"}, 400, "not valid JSON"),
        (REQUEST | {"format": "pdf"}, 400, "'text' or 'html'"),
        (REQUEST | {"target": "el"}, 400, "only into en, de, fr, cs"),
        (REQUEST | {"version": 3}, 400, "the versions are 1, 2"),
        (REQUEST | {"api_key": "wrong"}, 403, "api_key"),
        (REQUEST | {"q": ["a"] * 257}, 413, "256 texts"),
        (REQUEST | {"q": "a" * 50_001}, 413, "50000 characters"),
        (REQUEST | {"q": "dog " * 2_500_000}, 413, "1000000 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(server, body, status, message):
    answered, answer, version = server.ask("/translate", body)
    assert (answered, list(answer), version) == (status, ["error"], "2")
    assert message in answer["error"]


def test_health_and_the_api_description(server):
    assert server.ask("/health")[1] == {"status": "ok", "model": "toy", "version": 2}
    description = server.ask("/openapi.json")[1]
    assert "#/$defs" not in json.dumps(description)  # which nothing could resolve
    route = description["paths"]["/translate"]["post"]
    assert "api_key" in route["requestBody"]["content"]["application/json"]["schema"]["properties"]


def test_metrics_are_by_direction_and_version(server):
    server.translate("dog", target="fr")
    server.ask("/translate", REQUEST | {"api_key": ""})
    labels = '{.*direction="en-fr".*model_version="2"'
    wanted = [
        f"ray_lingraft_{name}{labels}"
        for name in ("requests_total", "tokens_total", "latency_seconds_count")
    ]
    wanted.append('ray_lingraft_errors_total{.*status="403"')
    assert eventually(lambda: all(re.search(pattern, server.metrics()) for pattern in wanted))


def test_a_correction_is_served_steers_its_like_and_is_rolled_back(server, tmp_path):
    known, near = "dog house bread child street", "dog house bread child today"
    (tmp_path / "de.po").write_text(
        f'msgid "{known}"\nmsgstr "Hund Wasser Brot Kind Straße"\n\n'
        'msgctxt "verb"\nmsgid "Open"\nmsgstr "Öffnen"\n\n'
        'msgctxt "state"\nmsgid "Open"\nmsgstr "Offen"\n',
        "utf-8",
    )
    store, before = ("--store", server.folder / "store"), server.translate([known, near])
    done = toy.lingraft("remember", "toy", "--from", "en", "--to", "de", tmp_path / "de.po", *store)
    assert done.returncode == 0, done.stderr
    try:
        eventually(lambda: server.ask("/health")[1]["version"] > 2)
        after = server.translate([known, near])
        assert after["translatedText"] == [
            f"Hund Wasser Brot Kind {w}" for w in ("Straße", "heute")
        ]
        assert (after["origin"], after["match"]) == (["memory", "adapted"], [100, 80])
        for context, expected in {"verb": "Öffnen", "state": "Offen"}.items():
            assert server.translate("Open", context=context)["translatedText"] == expected
        [least_sure] = server.upload("a.txt", f"{known}\n{near}").json()["leastSure"]
        assert (least_sure["place"], least_sure["origin"]) == ("line 2", "adapted")
    finally:
        assert toy.lingraft("rollback", "toy", *store).returncode == 0
    eventually(lambda: server.translate([known, near]) == before)


def test_promotions_under_load_lose_no_request(server, text):
    model, store = toy.stored(server.folder), ("--store", server.folder / "store")
    # Damage that the checksums do not show, so that only loading can find it.
    values = model.version_folder(3) / "values.safetensors"
    values.write_bytes(b"damaged")
    version = model.version(3)
    version.changed(files=version.files | {values.name: sha256(values)}).write(
        values.with_name("version.json")
    )

    with steady_load(server, text["en"][0]) as answers:
        for command, expected in ((["rollback", "toy"], 1), (["promote", "toy@2"], 2)):
            assert toy.lingraft(*command, *store).returncode == 0
            eventually(lambda n=expected: {answer["version"] for answer in answers[-32:]} == {n})
        refused = toy.lingraft("promote", "toy@3", "--force", *store)
        assert (refused.returncode, model.production()) == (1, 2)
        assert "toy@3 cannot be loaded" in refused.stderr

        toy.promote_unchecked(model, 3)  # as if the damage had come after the check
        so_far = len(answers)
        eventually(lambda: len(answers) > so_far + 200)
        release.roll_back(model)
    assert {answer["version"] for answer in answers} == {1, 2}
    assert {answer["translatedText"] for answer in answers} == {text["de"][0]}


def test_a_killed_replica_comes_back_with_the_production_version(server):
    model, doomed = toy.stored(server.folder), replicas(server)
    assert doomed
    for process in doomed:
        process.kill()
    toy.promote_unchecked(model, 1)

    def version():
        try:
            return server.ask("/health")[1]["version"]
        except (json.JSONDecodeError, OSError):  # Ray's proxy answers while there is no replica
            return None

    assert eventually(version) == 1
    release.roll_back(model)
    eventually(lambda: version() == 2)


def test_a_flood_is_refused_in_part_and_starts_another_replica(server):
    stop, statuses = threading.Event(), set()

    def client(number):
        heavy = REQUEST | {"q": [f"dog {number} {n} " + "cat " * 30 for n in range(10)]}
        while not stop.is_set():
            statuses.add(status := server.ask("/translate", heavy)[0])
            if status == 429:
                return

    with ThreadPoolExecutor(160) as pool:
        running = [pool.submit(client, number) for number in range(160)]
        try:
            eventually(lambda: 429 in statuses and len(replicas(server)) == 2)
        finally:
            stop.set()
        for future in running:
            future.result()
    assert statuses == {200, 429}
