"""Corpora from apps' messages, and from Excel workbooks."""

import gzip
from pathlib import Path

import app_files
import openpyxl
import pytest

from orchestrator import InputError
from orchestrator.corpora.arguments import corpus_paths
from orchestrator.corpora.readers import Wanted, read_pairs, unreviewed_mark
from orchestrator.corpora.sources import Location

EN_DE = ("en", "de")
DOG = [("Dog", "Hund")]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def units(path, languages=EN_DE):
    parts = Location(path, languages, Path()).selection().parts
    return [unit for part in parts for unit in part.units(Wanted(languages))]


def pairs(path, languages=EN_DE):
    return [unit.pair for unit in units(path, languages)]


def android(text):
    return f'<resources><string name="pet">{text}</string></resources>'


@pytest.mark.parametrize(
    ("source", "translation", "content"),
    [
        ("en.json", "de.json", '{{"pet": "{text}"}}'),
        ("en-us/app.json", "de-de/app.json", '{{\n"pet": "{text}"\n}}'),
        ("en/messages.json", "de/messages.json", '{{"pet": {{"message": "{text}", "id": "x"}}}}'),
        ("app.en.yml", "app.de.yml", "{code}:\n  pet: {text}\n"),
        ("app.properties", "app_de_DE.properties", "pet = {text}\n"),
        ("Base.lproj/a.strings", "de.lproj/a.strings", '"pet" = "{text}";'),
        ("values/a.xml", "values-de/a.xml", android("{text}")),
    ],
)
def test_a_keyed_file_and_its_translation_are_a_corpus(source, translation, content):
    source, translation = f"app/{source}", f"app/{translation}"
    write({source: content.format(text="Dog", code="en"), "app/config.yml": "a: b"})
    write({translation: content.format(text="Hund", code="de"), "app/main.ts": "let a"})
    assert pairs("app") == pairs(translation) == DOG
    assert pairs("app", ("de", "en")) == [("Hund", "Dog")]
    assert units("app")[0].key.startswith("pet")
    assert corpus_paths([source, translation], EN_DE, Path()) == ([translation], {})


def test_messages_pair_up_by_key_and_lists_only_if_equally_long():
    write({"en.json": '{"a": {"b": "Dog"}, "c": "Cat", "d": ["One", "Two"], "@a": "Note"}'})
    write({"de.json": '{"d": ["Zwei"], "x": "Huhn", "a": {"b": "Hund"}, "@a": "Note"}'})
    found = [(*unit.pair, unit.key) for unit in units("en.json")]
    assert found == [("Dog", "Hund", "a.b"), ("Cat", "", "c"), ("One", "", "d"), ("Two", "", "d")]


def test_the_closest_variety_is_taken_and_overrides_are_not_the_source():
    texts = {"": "Dog" + " " * 200, "-en-rGB": "Hound", "-de": "Hund", "-de-rAT": "Hunderl"}
    write({f"res/values{code}/a.xml": android(text) for code, text in texts.items()})
    assert pairs("res") == DOG
    assert pairs("res", ("en", "de-AT")) == [("Dog", "Hunderl")]


def test_keyed_files_may_be_compressed():
    write(
        {
            "en.json.gz": gzip.compress(b'{"a": "Dog"}'),
            "de.json.gz": gzip.compress(b'{"a": "Hund"}'),
        }
    )
    assert pairs(".") == DOG


def test_faults_of_keyed_files_are_named():
    write({"de.yml": "fr:\n  a: Chien"})
    with pytest.raises(InputError, match=r"de\.yml: found no counterpart"):
        pairs("de.yml")
    write({"en.yml": "en:\n  a: Dog"})
    with pytest.raises(InputError, match="its messages are under fr, not de"):
        pairs("de.yml")
    write({"de.yml": "de:\n  a: b: c"})
    with pytest.raises(InputError, match=r"de\.yml, line 2: not valid YAML"):
        pairs(".")


def test_qt_gives_its_finished_translations():
    content = app_files.QT.replace("></translation>", ">Öffnen</translation>", 1)
    for code in ("de_DE", "fr", "en"):
        write({f"app_{code}.ts": content.replace("<TS ", f'<TS language="{code}" ')})
    opened, done, _ = units(".")
    assert (unreviewed_mark(opened.pair), opened.key) == ("unfinished", "Cart|menu")
    assert (*done.pair, done.key) == ("Done", "Fertig", "Cart")
    assert pairs("app_de_DE.ts", ("de", "en"))[1] == ("Fertig", "Done")


def test_text_in_tsonga_is_still_plain_text():
    write({"train.en": "Dog\n", "train.ts": "Mbyana\n"})
    assert pairs(".", ("en", "ts")) == pairs("train", ("en", "ts")) == [("Dog", "Mbyana")]


def test_a_string_catalogue_gives_any_two_of_its_languages():
    write({"a.xcstrings": app_files.XCSTRINGS})
    assert [(*unit.pair, unit.key) for unit in units(".") if unit.second] == [
        ("Done", "Fertig", "Done")
    ]
    with pytest.raises(InputError, match="holds en, de, but"):
        pairs("a.xcstrings", ("en", "fr"))


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save("a.xlsx")
    return list(read_pairs([Path("a.xlsx")], Wanted(EN_DE)))


def test_a_workbook_gives_each_sheet_that_names_the_languages():
    first = [["Shop texts"], [], ["Key", "German", "English"], ["a", "Hund", "Dog", "a note"]]
    first += [[], ["b", None, "Cat"], ["c", 42, 42], ["d", "#N/A", "Hen"]]
    found = workbook(About=[["Author", "Ann"]], One=first, Two=[["en", "de"], ["A_x000D_\nb", "c"]])
    assert found == [*DOG, ("Cat", ""), ("42", "42"), ("Hen", ""), ("A b", "c")]


def test_a_workbook_needs_no_header_if_it_has_one_sheet_of_two_columns():
    assert workbook(One=[[None, "Dog", "Hund"], [None, "Cat"]], Empty=[]) == [*DOG, ("Cat", "")]
    with pytest.raises(InputError, match=r"none of its sheets \(One, Two\)"):
        workbook(One=DOG, Two=DOG)
    with pytest.raises(InputError, match="cannot tell which columns"):
        workbook(One=[["a", "Dog", "Hund"]])
    write({"b.xlsx": "en,de\nDog,Hund"})
    with pytest.raises(InputError, match=r"b\.xlsx: not an Excel workbook"):
        pairs("b.xlsx")


@pytest.mark.parametrize(
    "header",
    [
        "German (de)\tEnglish (en)",
        "德语（de）\t英语（en）",
        "sentence_deu_Latn\tsentence_eng_Latn",
        "text_de_DE\ttext_en_US",
    ],
)
def test_headers_that_hold_a_code(header):
    write({"a.tsv": f"id\t{header}\n1\tHund\tDog\n"})
    assert pairs("a.tsv") == DOG


def test_a_script_in_a_header_tells_two_columns_of_one_language_apart():
    write({"a.tsv": "sentence_eng_Latn\tsentence_zho_Hans\tsentence_zho_Hant\nHorse\t马\t馬\n"})
    assert pairs("a.tsv", ("en", "zh-Hant")) == [("Horse", "馬")]
