"""Whole files, with capitals or a scripted answer in place of a model."""

import io
import json
import re
import shutil
import zipfile

import docx
import pytest
import samples
from babel.messages.pofile import read_po
from lxml import etree
from samples import TEXTS, answering, translated

from orchestrator import InputError
from orchestrator.documents.document import Document
from orchestrator.documents.paths import translated_name
from orchestrator.languages import Direction
from orchestrator.text.layer import TextTranslation
from orchestrator.text.warnings import TextWarning

EN_DE = Direction("en", "de")
needs_msgfmt = pytest.mark.skipif(not shutil.which("msgfmt"), reason="msgfmt is not on PATH")


def for_windows(text):
    return "\ufeff" + text.replace("\n", "\r\n")


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def unzipped(content):
    archive = zipfile.ZipFile(io.BytesIO(content))
    return {name: archive.read(name) for name in archive.namelist()}


@pytest.mark.parametrize("name", ["a.json", "a.html", "a.md", "a.srt", "a.txt"])
def test_an_identity_translation_changes_no_byte(name):
    content = for_windows(TEXTS[name])
    assert translated(name, content, str) == (content.replace("lang=en", 'lang="de"'), [])


@pytest.mark.parametrize("name", TEXTS)
def test_line_ends_and_the_byte_order_mark_stay(name):
    plain, _ = translated(name, TEXTS[name])
    assert translated(name, for_windows(TEXTS[name]))[0] == for_windows(plain) != TEXTS[name]


@pytest.mark.parametrize("name", ["a.po", "a.xlf", "b.xliff"])
def test_a_filled_catalogue_is_left_as_it_is(name):
    once, seen = translated(name, TEXTS[name])[0], []
    assert translated(name, once, seen=seen) == (once, []) and not seen


@pytest.mark.parametrize("name", ["a.json", "a.html", "a.srt", "a.txt"])
def test_only_words_change(name):
    result, _ = translated(name, TEXTS[name].replace("alt=dog", 'alt="dog"').replace("=en", "=fr"))
    expected = TEXTS[name].replace("alt=dog", 'alt="dog"').replace("=en", "=fr")
    assert result != expected and result.lower() == expected.lower().replace("\\/", "/")


def test_a_warning_names_each_line_of_its_text():
    warning = TextWarning("number", "7")
    document = Document("a.txt", b"7 dogs\n\ncats\n7 dogs", EN_DE)
    _, findings, _ = document.translate(
        lambda texts: [TextTranslation(["x"], 0, 0, [warning] * ("7" in t.content)) for t in texts]
    )
    assert list(map(str, findings)) == [f"line 1: {warning}", f"line 4: {warning}"]


def test_po_fills_empty_entries_and_marks_them():
    result, _ = translated("a.pot", samples.PO)
    catalogue = read_po(io.StringIO(result))
    hello, done, usage, files, *_ = list(catalogue)[1:]
    assert hello.string == 'HELLO, %(name)s. OPEN <a href="/c">YOUR CART</a>.' and hello.fuzzy
    assert usage.string == "\nFIRST LINE\n\tSECOND LINE\n" and usage.fuzzy
    assert files.string == ("ONE FILE", "%d FILES") and not done.fuzzy
    assert str(catalogue.locale) == "de" and catalogue["Last"].fuzzy
    removed = [line for line in samples.PO.splitlines() if line not in result.splitlines()]
    assert all(re.match(r'msgstr|#, |"Language:|"Content-Type|"Plural', line) for line in removed)


@needs_msgfmt
@pytest.mark.parametrize(
    ("target", "files", "cats"),
    [
        ("ja", "p", "p"),
        ("de", "sp", "sp"),
        ("fr", "pp", "sp"),  # its first form also counts nothing
        ("cs", "spp", "spp"),
        ("ru", "ppp", "spp"),  # its first form also counts 21
        ("hsb", "pppp", "sppp"),
        ("ar", "pspppp", "pspppp"),
    ],
)
def test_po_has_the_targets_plural_forms(target, files, cats):
    result, _ = translated("a.po", samples.PO, target=target)
    catalogue = read_po(io.StringIO(result))
    for singular, forms in (("One file", files), ("{n} cat", cats)):
        assert "".join("p" if s.endswith("S") else "s" for s in catalogue[singular].string) == forms
    assert samples.msgfmt_errors(result) == ""


@needs_msgfmt
def test_po_gets_a_header():
    result, _ = translated("a.po", 'msgid "Grün"\nmsgstr ""')
    assert "charset=UTF-8" in result and samples.msgfmt_errors(result) == ""


@pytest.mark.parametrize("answer", ["Dateien von %s", "%s hat %d", "%d von %s zu 5 %", "%d %s {"])
def test_po_leaves_empty_what_could_not_be_formatted(answer):
    entry = '#, c-format\nmsgid "%d files of %s"\nmsgstr ""\n'
    result, [warning] = translated("a.po", entry, lambda text: answer)
    assert result.endswith(entry)
    assert warning.startswith("line 2: a placeholder") and warning.endswith("left untranslated")


def test_xliff_1():
    result, _ = translated("a.xlf", samples.XLIFF_1)
    root = etree.fromstring(result.encode())
    targets = {t.getparent().get("id"): t for t in root.iter("{*}target")}
    assert {key: "".join(target.itertext()) for key, target in targets.items()} == {
        "1": "PRESS SAVE & CLOSE FOR  NOW",
        "2": "A <b>BIG</b> DOG",
        "3": "COPY",
        "4": "Fertig",
        "5": "",
        "7": "USE <b>THIS</b> Name",
    }
    marked = [key for key, t in targets.items() if t.get("state") == "needs-review-translation"]
    assert marked == list("1237") and root[0].get("target-language") == "de"
    assert "<g id='1'>SAVE &amp; CLOSE</g> FOR <x id='2' equiv-text=\"a > b\"/>" in result
    assert "<note>Caf&#233;</note>" in result


def test_xliff_2_codes_move_with_their_words():
    def backwards(text):
        return " ".join(reversed(re.findall(r"<(?:span|code).*?</\w+>|\w+", text)))

    target = '<sc id="3"/>sleeps<ec startRef="3"/> <ph id="2"/> dog <pc id="1">big</pc> A'
    assert translated("a.xlf", samples.XLIFF_2, backwards)[0] == (
        samples.XLIFF_2.replace('"en">', '"en" trgLang="de">')
        .replace("</source>\n", f"</source>\n    <target>{target}</target>\n")
        .replace("<segment>\n", '<segment state="translated" subState="lingraft:needs-review">\n')
    )


def test_a_unit_that_loses_a_code_gets_no_target():
    result, [warning] = translated("a.xlf", samples.XLIFF_2, lambda text: "Hund")
    assert result.count("<target>") == 1 and warning.startswith("line 4: ")


def test_json():
    result = json.loads(translated("a.json", samples.JSON)[0])
    assert result["menu"]["items"] == ["BREAD", "WATER", 7]
    assert result["@title"] == {"description": "A note"}
    assert result["greeting"] == "HELLO {{name}}, SEE $t(menu.items) AND <0>MORE</0>"
    assert result["cart"] == (
        "YOU HAVE {n, plural, =0 {NO ITEM} one {# ITEM} other {# ITEMS FOR {who}}} LEFT"
    )


@pytest.mark.parametrize(
    ("name", "content", "answers", "expected"),
    [
        ("a.json", '["the {x}"]', {"the {x}": "l'{x}"}, '["l’{x}"]'),
        ("a.json", r'["caf\u00e9"]', {"café": "thé"}, r'["th\u00e9"]'),
        ("a.json", '["a {x}"]', {"a {x}": "ein {y}"}, '["a {x}"]'),
        (
            "a.json",
            '{"k": {"message": "a", "description": "a"}}',
            {"a": "b"},
            '{"k": {"message": "b", "description": "a"}}',
        ),
        ("a.txt", "a\n", {"a": ""}, "a\n"),
        ("a.md", "May 1", {"May 1": "1. Mai *a* <b>"}, r"1\. Mai \*a\* \<b>"),
        ("a.md", "> a\n> b", {"a b": "eins - zwei"}, "> eins -\n> zwei"),
        ("a.md", "\xa0\nword", {"word": "Wort"}, "\xa0\nWort"),
        ("a.html", "<img alt='a'>", {"a": "l'<b>"}, "<img alt='l&#x27;&lt;b&gt;'>"),
        ("a.html", "<meta charset=latin1><p>a", {"<p>a": "<p>ü"}, "<meta charset=latin1><p>&#252;"),
    ],
)
def test_a_translation_is_written_in_the_files_syntax(name, content, answers, expected):
    assert translated(name, content, answering(answers))[0] == expected


def test_html_is_not_cut_inside_what_must_not_be_translated():
    kept, seen = '<div translate="no"><div><p title="a">Brand</p></div><p>Name</p></div>', []
    assert translated("a.html", f"{kept}<p>Dog", seen=seen)[0] == f"{kept}<p>DOG"
    assert seen == ["<p>Dog"]


def test_html_that_must_not_be_translated_may_end_without_its_end_tag():
    page = '<ul><li translate="no">Brand<li title="a">Dog</ul>'
    assert translated("a.html", page)[0] == '<ul><li translate="no">Brand<li title="A">DOG</ul>'


def test_markdown():
    seen = []
    result, warnings = translated("a.md", samples.MARKDOWN, seen=seen)
    assert "A quote that is wrapped.<br>Next <code>\\*</code> line" in seen and not warnings
    for part in (
        "---\ntitle: A shop\n---\n# THE *SMALL* SHOP {#shop}\n",
        'WITH `pip  install x`, READ [THE\nGUIDE](<a b.md> "Guide") OR [FAQ][faq], ',
        "<https://example.org/a_b> FOR **MUCH MORE**.[^1]",
        "> [!NOTE]\n> A QUOTE THAT\n> IS WRAPPED.\\\n> NEXT \\* LINE",
        "1. FIRST ITEM\n   - [x] DONE ITEM\n\n     ```sh\n     echo kept\n",
        "| NAME | USE \\| MORE |\n|:-----|--:|\n| DOG  | DOG ![A DOG](d.png) |",
        '    indented code\n\n<p align="center">SOME TEXT</p>\n\nOLD HEADING\n====',
        "[faq]: https://example.org/faq\n[^1]: A LONG NOTE.",
    ):
        assert part in result


def test_a_subtitle_is_one_sentence_across_its_lines():
    seen = []
    translated("a.srt", samples.SRT, seen=seen)
    assert seen == [
        "The small dog sleeps in <span>the green</span> house.",
        "Who is there",
        "Nobody",
    ]


def test_docx():
    original, seen = samples.word_file(), []
    assert translated("a.docx", original, str) == (original, [])
    result, _ = translated("a.docx", original, seen=seen)
    assert seen[0] == "The small & <span>green</span> dog reads <span>the book</span><br>today"

    document = docx.Document(io.BytesIO(result))
    first, section = document.paragraphs[0], document.sections[0]
    assert first.text == "THE SMALL & GREEN DOG READS THE BOOK\tTODAY"
    assert [run.text for run in first.runs if run.bold] == ["GREEN"]
    assert first.hyperlinks[0].text == "THE BOOK"
    assert document.tables[0].cell(0, 0).text == "A CELL"
    assert section.header.paragraphs[0].text == "A HEADER"
    assert section.footer.paragraphs[0].text == "PAGE iv"
    before, after = unzipped(original), unzipped(result)
    assert b">A BOX<" in after["word/document.xml"]
    assert b">A FOOTNOTE<" in after["word/footnotes.xml"]
    assert list(before) == list(after) and sum(before[n] != after[n] for n in before) == 5


def test_docx_whose_body_is_not_listed():
    members = unzipped(samples.word_file())
    listing = members["[Content_Types].xml"]
    members["[Content_Types].xml"] = listing.replace(b"/word/document.xml", b"/other.xml")
    assert b">A CELL<" in unzipped(translated("a.docx", zipped(members))[0])["word/document.xml"]


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.pdf", "", "must end in .po, "),
        ("a.txt", b"a\n\xfc", "a.txt, line 2: not UTF-8"),
        ("a.txt", "a".encode("utf-16-le"), "not UTF-8"),
        ("a.po", '# a\nmsgid "a\nmsgstr ""', "line 2: not a valid PO"),
        ("a.po", 'msgid ""\nmsgstr "Language: fr\\n"', "Language is fr, not de"),
        ("a.json", '{\n"a": b}', "line 2: not valid JSON"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.json", '["\\ud800 a"]', "half of a character"),
        ("a.srt", "Only words", "no subtitle has times"),
        ("a.xlf", "<xliff>\n<a></xliff>", "line 2: not valid XML"),
        ("a.xlf", '<xliff version="2.0" srcLang="en" trgLang="fr"/>', "from en to fr"),
        ("a.xlf", f'<!DOCTYPE x [<!ENTITY e0 "a">{LAUGHS}]><xliff>&e9;</xliff>', "entities"),
        ("a.xlf", "<a>" * 1000, "nested over 100"),
        ("a.docx", "Only words", "not a Word file"),
        ("a.docx", zipped({"a": ""}), "holds no document"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_refused(name, content, message):
    with pytest.raises(InputError, match=message):
        translated(name, content)


def test_a_zip_bomb_is_refused_by_its_stated_size():
    bomb = bytearray(zipped({"word/document.xml": "a"}))
    size = bomb.index(b"PK\x01\x02") + 24
    bomb[size : size + 4] = (2**31).to_bytes(4, "little")
    with pytest.raises(InputError, match="unpacks to over 250,000,000 bytes"):
        translated("a.docx", bytes(bomb))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("guide.md", "guide.de.md"),
        ("kitchen.txt", "kitchen.de.txt"),
        ("en-US.json", "de.json"),
        ("messages.en.xlf", "messages.de.xlf"),
        ("shop.pot", "shop.de.po"),
    ],
)
def test_the_default_name(name, expected):
    assert translated_name(name, EN_DE) == expected
