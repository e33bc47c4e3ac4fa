"""Only reviewed text is training text, and nothing that `translate` writes is reviewed."""

import io
import re
from collections import Counter

import app_files
import pytest
import samples
from babel.messages.pofile import read_po
from samples import translated
from test_formats import po, tmx, xliff, xliff2

from orchestrator.corpora.corpus import read_corpora
from orchestrator.corpora.glossary import read_glossary
from orchestrator.corpora.readers import READERS, Wanted, read_pairs, unreviewed_mark
from orchestrator.corpora.readers.unreviewed import unreviewed_warning
from orchestrator.corpora.reserved import Reserved
from orchestrator.documents.formats import FORMATS
from orchestrator.errors import InputError
from orchestrator.formats.keyed import PARSERS
from orchestrator.plan.corpora import CorpusSpec

DOG = [("dog", "pes")]
ENTRY = 'msgid "dog"\nmsgstr ""\n'
COPY = 'msgid "dog"\nmsgstr "dog"\n'
PLURAL = 'msgid "a cat"\nmsgid_plural "cats"\nmsgstr[0] "a cat"\nmsgstr[1] "cats"\n'


@pytest.fixture
def read(tmp_path):
    def read(name, content, languages=("en", "cs")):
        (tmp_path / name).write_bytes(content.encode())
        return list(read_pairs([tmp_path / name], Wanted(languages)))

    return read


def having(text, **attributes):
    """`text` with attributes on the elements of these names; `unit` is XLIFF 1.2's."""
    for tag, written in attributes.items():
        name = "trans-unit" if tag == "unit" else tag
        text = text.replace(f"<{name}>", f"<{name} {written}>")
    return text


def trados(segment, target='<mrk mtype="seg" mid="1">pes</mrk>'):
    extra = '<seg-source><mrk mtype="seg" mid="1">dog</mrk></seg-source>'
    extra += f'<seg-defs xmlns="sdl"><seg id="1" {segment}/></seg-defs><target>'
    return xliff([("dog", target)]).replace("<target>", extra)


def confirmed_as(level):
    return tmx(DOG).replace("<tu>", f'<tu><prop type="x-ConfirmationLevel">{level}</prop>')


STATES = "new needs-translation needs-l10n needs-adaptation needs-review-translation "
STATES += "needs-review-l10n needs-review-adaptation x-machine-translated x-Rejected"
REJECTIONS = [f"rejected-{why}" for why in ("grammar", "inaccurate", "length", "spelling")]
QUALIFIERS = ["mt-suggestion", "tm-suggestion", "leveraged-mt", "fuzzy-match", "x-fuzzy-forward"]


@pytest.mark.parametrize(
    ("others", "mark"),
    [
        *(("", f'state="{state}"') for state in STATES.split()),
        *(("", f'state-qualifier="{qualifier}"') for qualifier in QUALIFIERS + REJECTIONS),
        ('state="translated"', 'state-qualifier="leveraged-mt"'),
        ('state="translated"', 'state-qualifier="fuzzy-match"'),
        ('state="final"', 'state-qualifier="rejected-inaccurate"'),
    ],
)
def test_a_marked_target_of_xliff_1_is_left_out(read, others, mark):
    [pair] = read("a.xlf", having(xliff(DOG), target=f"{others} {mark}"))
    assert pair == ("dog", "") and unreviewed_mark(pair) == mark


@pytest.mark.parametrize(
    ("name", "content", "mark"),
    [
        ("a.xlf", having(xliff(DOG), unit='approved="no"'), "approved"),
        ("a.xlf", having(xliff(DOG), unit='approved="no"', target='state="translated"'), "approv"),
        ("a.xlf", having(xliff(DOG), unit='approved="yes"', target='state="needs-l10n"'), "l10n"),
        ("a.xlf", having(xliff2(DOG), segment='state="initial"'), "initial"),
        *(
            ("a.xlf", having(xliff2(DOG), segment=f'state="translated" subState="{value}"'), value)
            for value in ("lingraft:needs-review", "a:MT", "a:needsReview", "a:rejected")
        ),
        ("a.mqxliff", having(xliff(DOG), unit='xmlns:q="q" q:status="PreTranslated"'), "PreTr"),
        ("a.mxliff", having(xliff(DOG), unit='xmlns:m="m" m:confirmed="0"'), "confirmed"),
        ("a.sdlxliff", trados('conf="Draft"'), "Draft"),
        ("a.sdlxliff", trados('conf="Draft"', target="pes"), "Draft"),
        ("a.sdlxliff", trados('origin="mt"'), "not confirmed"),
        ("a.tmx", having(tmx(DOG), tu='creationid="MT!"'), "MT!"),
        ("a.tmx", having(tmx(DOG), tu='creationid="Eva" changeid="MT!"'), "MT!"),
        ("a.tmx", confirmed_as("RejectedTranslation"), "Rejected"),
        ("a.po", po('#, fuzzy\nmsgid "dog"\nmsgstr "pes"\n'), "fuzzy"),
    ],
    ids=lambda value: value[:20],
)
@pytest.mark.parametrize("languages", [("en", "cs"), ("cs", "en")])
def test_each_format_says_why_it_leaves_a_translation_out(read, name, content, mark, languages):
    [pair] = read(name, content, languages)
    assert "pes" not in pair and mark in unreviewed_mark(pair)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *(
            ("a.xlf", having(xliff(DOG), target=attributes))
            for attributes in (
                'state="translated"',
                'state="x-reviewed" state-qualifier="x-html"',
                'state-qualifier="exact-match"',
                'state="translated" state-qualifier="leveraged-tm"',
                'state="translated" state-qualifier="mt-suggestion"',
                'state="signed-off" state-qualifier="leveraged-mt"',
                'state="final" state-qualifier="fuzzy-match"',
            )
        ),
        ("a.xlf", having(xliff(DOG), unit='approved="yes"', target='state-qualifier="x-mt"')),
        ("a.xlf", having(xliff(DOG), unit='approved="no"', target='state="signed-off"')),
        ("a.xlf", having(xliff2(DOG), segment='state="reviewed" subState="lingraft:needs-review"')),
        ("a.sdlxliff", trados('conf="Translated" origin="mt"')),
        ("a.tmx", having(tmx(DOG), tu='creationid="MT!" changeid="Eva"')),
        ("a.tmx", confirmed_as("Translated").replace("<tu>", '<tu creationid="MT!">')),
        ("a.tmx", confirmed_as("Unspecified")),
    ],
    ids=lambda value: value[:20],
)
def test_what_a_person_has_confirmed_is_read(read, name, content):
    assert read(name, content) == DOG


def test_a_missing_translation_is_not_called_unreviewed(read):
    [pair] = read("a.xlf", having(xliff([("dog", " ")]), target='state="new"'))
    assert pair == ("dog", "") and unreviewed_mark(pair) is None


def test_the_warning_counts_each_mark():
    warning = unreviewed_warning(Counter({"fuzzy": 1, 'approved="no"': 2}), 9)
    assert '3 of 9 pairs are left out as unreviewed (2 approved="no", 1 fuzzy)' in warning


def test_a_rejected_term_is_no_glossary_entry(tmp_path):
    (path := tmp_path / "a.tbx").write_text(
        '<martif><termEntry><langSet xml:lang="en"><tig><term>dog</term></tig></langSet>'
        '<langSet xml:lang="cs"><tig><term>pes</term></tig><tig><term>hafan</term>'
        '<termNote type="processStatus">rejected</termNote></tig></langSet></termEntry></martif>'
    )
    assert list(read_glossary(path, ("en", "cs"))) == DOG


UNTRANSLATED = [
    ("a.po", samples.PO),
    ("a.po", ENTRY),
    ("a.po", f'#| msgid "dogs"\n{ENTRY}'),
    ("a.po", f"#, no-fuzzy-matching\n{ENTRY}"),
    ("a.po", f"#, c-format\n#, no-wrap\n{ENTRY}"),
    ("a.po", f'{ENTRY}  msgid "cat"\n  msgstr ""\n'),
    ("a.po", po(f"{COPY}\n{PLURAL}", "en")),
    ("a.xlf", samples.XLIFF_1),
    ("a.xliff", samples.XLIFF_2),
    ("a.xlf", having(xliff([("dog", "")], target="de"), target='state="translated"')),
    ("a.xlf", trados('conf="Translated"', target="").replace('"cs"', '"de"')),
    ("a.ts", app_files.QT),
    ("a.xcstrings", app_files.XCSTRINGS),
]


def test_the_round_trip_has_every_format_that_both_sides_know():
    # A keyed file has no place for a mark; tests/documents/test_projects.py reads those back.
    assert {name[1:] for name, _ in UNTRANSLATED} == (
        FORMATS.keys() & READERS.keys()
    ) - PARSERS.keys()


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(("name", "content"), UNTRANSLATED, ids=lambda value: value[:20])
def test_what_translate_writes_reads_back_as_unreviewed(read, name, content, newline):
    result, _ = translated(name, content.replace("\n", newline))
    pairs = read(name, result, ("en", "de"))
    assert {target for _, target in pairs} <= {"", "Fertig"}  # which the samples had
    assert any(map(unreviewed_mark, pairs))


def test_a_translated_json_catalogue_is_no_corpus(read):
    for content in (samples.JSON, '{"greeting": "Hello", "farewell": "Bye"}'):
        with pytest.raises(InputError):
            read("a.json", translated("a.json", content)[0], ("en", "de"))


@pytest.mark.parametrize(
    ("name", "content", "old", "new"),
    [
        ("a.po", ENTRY, "#, fuzzy\n", ""),
        ("a.xlf", xliff([("dog", "")]), "needs-review-translation", "translated"),
        (
            "a.xlf",
            having(xliff([("dog", "")]), unit='approved="no"'),
            "needs-review-translation",
            "translated",
        ),
        ("a.xlf", xliff2([("dog", "")]), '"translated"', '"reviewed"'),
        ("a.xlf", xliff2([("dog", "")]), ' subState="lingraft:needs-review"', ""),
    ],
    ids=lambda value: value[:20],
)
def test_once_confirmed_it_is_training_text(read, name, content, old, new):
    result, _ = translated(name, content, target="cs")
    assert read(name, result.replace(old, new)) == [("dog", "DOG")]


@pytest.mark.parametrize("start", ["", "\ufeff", '#| msgid "dogs"\n', 'msgctxt "pet"\n'])
def test_a_new_header_does_not_take_the_first_entrys_flag(start):
    result, _ = translated("a.po", start + ENTRY)
    header, entry = result.split("\n\n")
    assert "fuzzy" not in header and entry.startswith("#, fuzzy\n")


COPIES = [
    xliff([("dog", "dog")], target="en"),
    xliff([("dog", "dog")], target=""),
    having(xliff([("dog", "dog")], target="en"), unit='approved="yes"', target='state="final"'),
    having(xliff([("dog", "dog")], target="ro"), target='xml:lang="en"'),
    having(xliff2([("dog", "dog")]), segment='state="final"').replace('"cs"', '"en-GB"'),
]


@pytest.mark.parametrize("content", COPIES, ids=range(len(COPIES)))
def test_copies_in_the_source_language_are_translated(read, content):
    result, _ = translated("a.xlf", content, target="ro")
    assert ">DOG</target>" in result and 'xml:lang="en"' not in result
    assert "final" not in result and "approved" not in result
    assert read("a.xlf", result, ("en", "ro")) == [("dog", "")]


@pytest.mark.parametrize("language", ["en", ""])
def test_copies_in_a_catalogue_are_translated(language):
    result, _ = translated("a.po", po(f"{COPY}\n{PLURAL}", language), target="ro")
    _, dog, cats = read_po(io.StringIO(result))
    assert (dog.string, cats.string) == ("DOG", ("A CAT", "CATS", "CATS"))
    assert dog.fuzzy and cats.fuzzy


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *(("a.xlf", content) for content in COPIES),
        ("a.po", po(COPY, "en")),
        ("a.po", po(PLURAL.replace("a cat", "dog").replace("cats", "dog"), "en")),
    ],
    ids=lambda value: value[:5],
)
def test_a_copy_whose_translation_is_lost_does_not_stay(read, name, content):
    result, [warning] = translated(name, content.replace("dog", "%d dogs"), lambda _: "x", "ro")
    assert "left untranslated" in warning and "final" not in result
    assert read(name, result, ("en", "ro")) == [("%d dogs", "")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.xlf", xliff([("OK", "OK")])),
        ("a.xlf", xliff([("OK", "OK"), *DOG], target="")),
        ("a.po", po('msgid "OK"\nmsgstr "OK"\n')),
        ("a.po", po('msgid "OK"\nmsgstr "OK"\n\nmsgid "dog"\nmsgstr "pes"\n', "")),
    ],
    ids=lambda value: value[:5],
)
def test_a_word_that_is_the_same_in_the_target_language_stays(read, name, content):
    assert read(name, translated(name, content, target="cs")[0])[0] == ("OK", "OK")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xlf", xliff([("app.dog", "A dog")], target="en"), 'target-language="en"'),
        ("a.xlf", xliff2([("app.dog", "A dog")]).replace('"cs"', '"en-GB"'), 'trgLang="en-GB"'),
        ("a.xlf", having(xliff(DOG, target=""), target='xml:lang="cs"'), 'xml:lang="cs"'),
        ("a.xlf", xliff(DOG, source=""), "it is to cs"),
        ("a.po", po('msgid "app.dog"\nmsgstr "A dog"\n', "en"), "Language is en, not ro"),
    ],
    ids=lambda value: value[:20],
)
def test_other_text_in_another_language_is_not_relabelled(name, content, cause):
    with pytest.raises(InputError, match=rf"{name}, line \d+: .*{re.escape(cause)}.*; "):
        translated(name, content, target="ro")


@pytest.mark.parametrize("split", ["train", "test"])
def test_a_corpus_counts_and_explains_what_is_unreviewed(tmp_path, split):
    def corpus(entries):
        (tmp_path / "a.po").write_text(po(entries))
        spec = CorpusSpec(languages=("en", "cs"), strip_accelerators=True, **{split: "a.po"})
        return read_corpora([spec], tmp_path, Reserved())[0]

    fuzzy = '#, fuzzy\nmsgid "_Open"\nmsgstr "_Zavřít"\n\n'
    good = 'msgid "cat"\nmsgstr "kočka"\n\nmsgid "a big house"\nmsgstr "velký dům"\n\n'
    mixed = corpus(fuzzy + good + ENTRY)
    assert mixed.stats[split].dropped.items() >= {"empty": 1, "unreviewed": 1}.items()
    assert "1 of 4 pairs are left out as unreviewed (1 fuzzy)" in next(mixed.warnings())
    with pytest.raises(InputError, match=r"no usable sentence pair.*1 fuzzy"):
        corpus(fuzzy)
