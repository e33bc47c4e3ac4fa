"""DeepL's protocol on a real endpoint: the official client, and requests as Weblate sends them."""

import html
import io
import re
import shutil

import deepl
import endpoint
import pytest
import requests
from endpoint import KEY, OTHER_KEY, eventually

EN_DE = {"source_lang": "EN", "target_lang": "DE"}
ENGLISH, GERMAN = "dog cat house water", "Hund Katze Haus Wasser"
SPANISH = "Los niños están jugando en el jardín de su abuela."


@pytest.fixture(scope="module")
def server(trained, tmp_path_factory):
    """Quicker to start than the usual one, since it has no refused version."""
    folder = shutil.copytree(trained, tmp_path_factory.mktemp("served") / "project")
    with endpoint.serve(folder, "toy") as running:
        yield running


def client_of(server, key):
    assert server.url.startswith("http://127.0.0.1:")
    return deepl.DeepLClient(key, server_url=server.url, send_platform_info=False)


@pytest.fixture
def client(server, monkeypatch):
    monkeypatch.setattr(deepl.http_client, "max_network_retries", 0)
    monkeypatch.setattr(deepl.http_client, "min_connection_timeout", 120)
    yield (client := client_of(server, KEY))
    for glossary in client.list_multilingual_glossaries():
        client.delete_multilingual_glossary(glossary)


@pytest.fixture
def ask(server, client):
    def ask(method, path, **more):
        headers = {"Authorization": f"DeepL-Auth-Key {KEY}"}
        return requests.request(method, server.url + path, headers=headers, **more)

    return ask


def ended(client, handle):
    def status():
        found = client.translate_document_get_status(handle)
        return found if found.done or not found.ok else None

    return eventually(status)


def test_text_languages_and_usage(client):
    before = client.get_usage().character.count
    first, empty = client.translate_text([ENGLISH, ""], **EN_DE, formality="prefer_more")
    assert (first.text, first.billed_characters, empty.text) == (GERMAN, len(ENGLISH), "")
    eventually(lambda: client.get_usage().character.count == before + len(ENGLISH))
    assert not client.get_usage().any_limit_reached

    found = client.translate_text(GERMAN, target_lang="EN-GB")
    assert (found.text, found.detected_source_lang) == (ENGLISH, "DE")
    assert [language.code for language in client.get_source_languages()] == ["EN", "DE", "FR", "CS"]
    targets = [language.code for language in client.get_target_languages()]
    assert targets == ["EN-GB", "EN-US", "DE", "FR", "CS"]
    assert ("en", "cs") in {(p.source_lang, p.target_lang) for p in client.get_glossary_languages()}


def test_a_form_with_its_key_and_several_texts(server):
    fields = EN_DE | {"text": [ENGLISH, f"<a>{ENGLISH}</a><b>dog</b>"], "auth_key": KEY}
    options = {"tag_handling": "xml", "ignore_tags": "b,c", "preserve_formatting": "1"}
    answer = requests.post(f"{server.url}/v2/translate", fields | options).json()
    assert [one["text"] for one in answer["translations"]] == [GERMAN, f"<a>{GERMAN}</a><b>dog</b>"]


@pytest.mark.parametrize(
    ("template", "options"),
    [
        ("<?xml version='1.0'?>\n<d>\n <t a='>dog'>{0}</t>\n <!-- dog -->\n <p>{0}</p>\n</d>", {}),
        ("<p>{0}</p><keep>dog <i>cat</i> &amp;</keep>", {"ignore_tags": "keep"}),
        ("{0}<br/>{0}\n\t{0}", {"splitting_tags": ["br"]}),
        ("<p><![CDATA[{0}]]></p>", {}),
        ("</g>{0}\n<g id='2'>", {}),
        ("<p>{0}</p><script>dog()</script>", {"tag_handling": "html"}),
        ("{0}\n\n{0}", {"tag_handling": None, "split_sentences": "nonewlines"}),
    ],
)
def test_markup_comes_back_as_written(client, template, options):
    result = client.translate_text(
        template.format(ENGLISH), **EN_DE, **{"tag_handling": "xml"} | options
    )
    assert result.text == template.format(GERMAN)


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ({"formality": "more"}, 400, "formality should be default"),
        ({"style_rule": "a"}, 400, "style_id should be left out"),
        ({"custom_instructions": ["Be brief"]}, 400, "custom_instructions"),
        ({"target_lang": "EL"}, 400, "only into"),
        ({"tag_handling": "html", "ignore_tags": "x"}, 400, "tag_handling=xml"),
        ({"tag_handling": "xml", "text": "dog <!-- cat"}, 400, "without its end"),
        ({"tag_handling": "xml", "text": "<a>" * 5_000 + "dog"}, 400, "nested too deeply"),
        ({"source_lang": None, "text": [ENGLISH, SPANISH]}, 400, "text 2 .* looks like Spanish"),
        ({"glossary": "../../production"}, 404, "no glossary"),
        ({"text": "dog " * 13_000}, 413, "50000 characters"),
    ],
)
def test_what_cannot_be_honoured_is_refused(client, options, status, message):
    with pytest.raises(deepl.DeepLException, match=message) as refusal:
        client.translate_text(**EN_DE | {"text": ENGLISH} | options)
    assert refusal.value.http_status_code == status


def test_every_route_needs_the_key(server):
    stranger = client_of(server, "wrong")
    for call in (
        stranger.get_usage,
        stranger.get_source_languages,
        stranger.list_glossaries,
        lambda: stranger.translate_text(ENGLISH, **EN_DE),
        lambda: stranger.create_glossary("a", "EN", "DE", {"dog": "Köter"}),
        lambda: stranger.translate_document_upload("dog", filename="a.txt", **EN_DE),
    ):
        with pytest.raises(deepl.AuthorizationException, match="key is missing or wrong"):
            call()


def test_a_document(server, client):
    glossary = client.create_glossary("pets", "EN", "DE", {"mouse": "Maus"})
    content, output = f"<p>{ENGLISH}</p>\n<p>mouse</p>", io.BytesIO()
    handle = client.translate_document_upload(
        content, filename="a.html", glossary=glossary, **EN_DE
    )
    status = ended(client, handle)
    assert status.done and status.billed_characters >= len(ENGLISH)
    for stranger, wrong in (
        (client_of(server, OTHER_KEY), handle),
        (client, deepl.DocumentHandle(handle.document_id, "0" * 64)),
    ):
        with pytest.raises(deepl.DeepLException, match="Not found"):
            stranger.translate_document_download(wrong, output)
    client.translate_document_download(handle, output)
    assert output.getvalue().decode() == f"<p>{GERMAN}</p>\n<p>Maus</p>"
    with pytest.raises(deepl.DeepLException, match="Not found"):
        client.translate_document_download(handle, output)


def test_a_document_that_cannot_be_translated(client):
    for options, message in (
        ({"filename": "a.pdf"}, "unknown format"),
        ({"output_format": "docx"}, "output_format"),
        ({"target_lang": "EL"}, "only into"),
    ):
        with pytest.raises(deepl.DeepLException, match=f"Bad request.*{message}"):
            client.translate_document_upload("dog", **EN_DE | {"filename": "a.txt"} | options)
    status = ended(client, client.translate_document_upload("{,", filename="a.json", **EN_DE))
    assert not status.ok and "a.json, line 1: not valid JSON" in status.error_message


def test_a_glossary_belongs_to_its_key(server, client):
    glossary = client.create_glossary_from_csv(
        "pets", "EN", "DE", 'dog,Köter,EN,DE\r\n"a, b",c\r\n'
    )
    assert (glossary.ready, glossary.entry_count) == (True, 2)
    assert [found.name for found in client.list_glossaries()] == ["pets"]
    assert client.get_glossary(glossary.glossary_id).creation_time == glossary.creation_time
    assert client.get_glossary_entries(glossary) == {"dog": "Köter", "a, b": "c"}
    assert client.translate_text_with_glossary("dog", glossary).text == "Köter"
    with pytest.raises(deepl.DeepLException, match="no dictionary for en-fr"):
        client.translate_text(
            "dog", source_lang="EN", target_lang="FR", glossary=glossary.glossary_id
        )

    other = client_of(server, OTHER_KEY)
    assert not other.list_glossaries()
    for call in (other.get_glossary_entries, other.delete_glossary):
        with pytest.raises(deepl.GlossaryNotFoundException):
            call(glossary)
    client.delete_glossary(glossary)
    with pytest.raises(deepl.GlossaryNotFoundException):
        client.get_glossary(glossary.glossary_id)


def test_a_multilingual_glossary_is_edited(client):
    def entries(source, target):
        [found] = client.get_multilingual_glossary_entries(glossary, source, target).dictionaries
        return deepl.convert_tsv_to_dict(found.entries)

    terms = deepl.api_data.MultilingualGlossaryDictionaryEntries
    glossary = client.create_multilingual_glossary(
        "pets", [terms("EN", "DE", {"dog": "Köter"}), terms("DE", "EN", {"Hund": "hound"})]
    )
    result = client.translate_text("Hund", source_lang="DE", target_lang="EN-US", glossary=glossary)
    assert result.text.lower() == "hound" and not client.list_glossaries()
    client.update_multilingual_glossary_dictionary(glossary, terms("EN", "DE", {"cat": "Mieze"}))
    assert entries("EN", "DE") == {"dog": "Köter", "cat": "Mieze"}
    client.replace_multilingual_glossary_dictionary(glossary, terms("EN", "DE", {"dog": "Töle"}))
    assert entries("EN", "DE") == {"dog": "Töle"}
    assert client.translate_text("dog", **EN_DE, glossary=glossary).text == "Töle"
    client.delete_multilingual_glossary_dictionary(glossary, source_lang="DE", target_lang="EN")
    with pytest.raises(deepl.GlossaryNotFoundException):
        entries("DE", "EN")
    client.update_multilingual_glossary_name(glossary, "animals")
    found = client.get_multilingual_glossary(glossary.glossary_id)
    assert (found.name, len(found.dictionaries)) == ("animals", 1)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ("dog\tKöter\ncat", "entry 2 should have a term and its translation"),
        ("dog\tKöter\ndog\tTöle", "second translation"),
        ("dog\tchien\tEN\tFR", "the languages of en-de"),
        (f"dog\t{'a' * 201}", "over 200 characters"),
        ("dog\tK\0ter", "control character"),
        ("\n", "at least one term"),
        ("".join(f"a{n}\tb\n" for n in range(10_001)), "10,000 entries"),
    ],
    ids=range(7),
)
def test_a_faulty_glossary_is_refused_whole(ask, client, entries, message):
    answer = ask("POST", "/v2/glossaries", data=EN_DE | {"name": "a", "entries": entries})
    assert answer.status_code == 400 and message in answer.json()["message"]
    assert not client.list_glossaries()


def test_requests_as_weblates_deepl_client_sends_them(ask):
    for resource in ("translate_text", "glossary"):
        listed = ask("GET", "/v3/languages", params={"resource": resource}).json()
        assert {"en", "de"} <= {one["lang"] for one in listed if one["usable_as_source"]}
        assert not any("formality" in one["features"] for one in listed if one["usable_as_target"])
    dictionary = {"source_lang": "en", "target_lang": "de", "entries": "Settings\tEinstellungen"}
    glossary = {
        "name": "weblate:1:EN:DE:0f",
        "dictionaries": [dictionary | {"entries_format": "tsv"}],
    }
    assert ask("POST", "/v3/glossaries", json=glossary).status_code == 201
    [found] = ask("GET", "/v3/glossaries").json()["glossaries"]

    texts = [
        'dog cat <x id="8"></x>Settings<x id="19"></x> house water',
        '<x id="0"></x> dog <x id="7"></x> cat <x id="14"></x><x id="17"></x>',
        html.escape('dog & "cat" < house') + ' <x id="20"></x>\nwater',
        '<x id="0"></x>',
    ]
    options = {"formality": "default", "tag_handling": "xml", "ignore_tags": ["x"]}
    options |= {"glossary_id": found["glossary_id"], "model_type": "prefer_quality_optimized"}
    answer = ask("POST", "/v2/translate", json=EN_DE | options | {"text": texts}).json()
    results = [translation["text"] for translation in answer["translations"]]
    kept = r'<x id="\d+"></x>|\n|<|&(?!\w+;)'  # a bare < or & would not be XML
    for text, result in zip(texts, results, strict=True):
        assert sorted(re.findall(kept, result)) == sorted(re.findall(kept, text)), result
    assert '<x id="8"></x>Einstellungen<x id="19"></x>' in results[0]


def test_requests_as_weblates_libretranslate_client_sends_them(server):
    texts = [f"[X0X]{ENGLISH}[X22X]", "dog cat [X8X]house[X17X] water", "[X0X] dog [X7X][X9X]"]
    request = {"api_key": KEY, "q": texts, "source": "en", "target": "de"}
    results = requests.post(f"{server.url}/translate", json=request).json()["translatedText"]
    for text, result in zip(texts, results, strict=True):
        assert re.findall(r"\[X\d+X\]", result) == re.findall(r"\[X\d+X\]", text)
    assert results[0] == f"[X0X]{GERMAN}[X22X]"
    assert re.search(
        r"\[X8X\](?!house)\w.*\[X17X\]", results[1]
    )  # neither emptied nor left as it was
