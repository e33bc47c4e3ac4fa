"""A memory that is read from users' files, and fills such files."""

import io
from functools import partial

import pytest
import samples
from babel.messages.pofile import read_po
from lxml import etree

from orchestrator import InputError
from orchestrator.documents.document import Document
from orchestrator.languages import Direction
from orchestrator.memory.memory import Memory, recall
from orchestrator.memory.reading import ReviewedText
from orchestrator.text.confidence import Estimate
from orchestrator.text.layer import TextTranslation

CZECH = r"""msgid ""
msgstr "Language: cs\nPlural-Forms: nplurals=3; plural=n==1 ? 0 : n>=2 && n<=4 ? 1 : 2;\n"

msgctxt "month"
msgid "May"
msgstr "květen"

msgid "May"
msgstr "smí"

msgid "%d file"
msgid_plural "%d files"
msgstr[0] "%d soubor"
msgstr[1] "%d soubory"
msgstr[2] "%d souborů"

msgid "Read <b>this</b>.\nNow."
msgstr "Hned\nsi <b>to</b> přečti."

#, fuzzy
msgid "Draft"
msgstr "Průvan"
"""
TEMPLATE = r"""#: a.c:1
msgctxt "month"
msgid "May"
msgstr ""

# Lingraft: confidence 0.10, origin model
msgid "%s file"
msgid_plural "%s files"
msgstr[0] ""
msgstr[1] ""

msgid "Read <b>this</b>.\nNow."
msgstr ""

#, c-format
msgid "Draft"
msgstr ""
"""


@pytest.fixture
def memory_in(tmp_path):
    def read(**files):
        paths = [tmp_path / name.replace("_", ".") for name in files]
        for path, content in zip(paths, files.values(), strict=True):
            path.write_text(content, "utf-8")
        text = ReviewedText.at(list(map(str, paths)), ("en", "cs"))
        return Memory("cs", (text.index(),)), text.warnings

    return read


def filled(name, content, memory=None, min_confidence=0):
    def model(texts):
        estimates = (Estimate(len(text.content) / 100, "model", None, True) for text in texts)
        outputs = (samples.shout(text.content) for text in texts)
        return [
            TextTranslation([o], 0, 0, estimate=e) for o, e in zip(outputs, estimates, strict=True)
        ]

    known = partial(recall, memory or Memory("cs"))
    document = Document(name, content.encode(), Direction("en", "cs"), recall=known)
    return document.translate(model, min_confidence=min_confidence)


def test_a_catalogue_is_filled_with_contexts_plurals_and_whole_messages(memory_in):
    memory, [warning] = memory_in(cs_po=CZECH)
    assert "1 fuzzy" in warning
    result = filled("a.pot", TEMPLATE, memory)
    _, *entries = read_po(io.BytesIO(result.content))
    assert [entry.string for entry in entries] == [
        "květen",
        ("%s soubor", "%s soubory", "%s souborů"),
        "Hned\nsi <b>to</b> přečti.",
        "DRAFT",
    ]
    assert all(entry.fuzzy for entry in entries) and not samples.msgfmt_errors(
        result.content.decode()
    )
    assert [entry.user_comments for entry in entries] == [
        *[["Lingraft: confidence 1.00, origin memory"]] * 3,
        ["Lingraft: confidence 0.05, origin model"],
    ]
    assert [segment.source for segment in result.least_sure()] == ["Draft"]


def test_the_latest_change_of_a_tmx_file_wins_and_a_table_is_newer(memory_in):
    def unit(target, date):
        sides = (
            f'<tuv xml:lang="en"><seg>Go</seg></tuv><tuv xml:lang="cs"><seg>{target}</seg></tuv>'
        )
        return f'<tu changedate="{date}0101T000000Z">{sides}</tu>'

    tmx = f"<tmx><body>{unit('Jdi', 2024)}{unit('Běž', 2019)}</body></tmx>"
    assert memory_in(a_tmx=tmx)[0].exact("Go") == "Jdi"
    assert memory_in(a_tsv="en\tcs\nGo\tVpřed\n", b_tmx=tmx)[0].exact("Go") == "Vpřed"


def test_files_without_a_reviewed_pair_are_refused(memory_in):
    with pytest.raises(InputError, match=r"no reviewed pair.*1 fuzzy"):
        memory_in(cs_po='#, fuzzy\nmsgid "Draft"\nmsgstr "Průvan"\n')


@pytest.mark.parametrize(
    ("content", "order"),
    [
        (
            '<xliff version="1.2"><file source-language="en"><body><trans-unit id="month">'
            "<source>May</source></trans-unit></body></file></xliff>",
            ["source", "target", "note"],
        ),
        (
            '<xliff version="2.0" srcLang="en"><file><unit id="month"><segment><source>May</source>'
            "</segment></unit></file></xliff>",
            ["notes", "segment"],
        ),
    ],
)
def test_xliff_has_the_estimate_in_a_note(memory_in, content, order):
    root = etree.fromstring(filled("a.xlf", content, memory_in(cs_po=CZECH)[0]).content)
    assert [child.tag for child in root.find(".//*[@id='month']")] == order
    assert root.findtext(".//target") == "květen"
    assert root.findtext(".//note") == "confidence 1.00, origin memory"


def test_a_segment_comes_back_with_the_files_own_codes(memory_in):
    def job(*units):
        body = "".join(f"<trans-unit>{unit}</trans-unit>" for unit in units)
        file = f'<file source-language="en" target-language="cs"><body>{body}</body></file>'
        return f'<xliff version="1.2">{file}</xliff>'

    memory, _ = memory_in(
        a_xlf=job(
            '<source>Press <x id="1"/> <g id="2">now</g></source>'
            '<target><g id="2">Teď</g> stiskni <x id="1"/></target>',
            '<source>Sent by <x id="1"/></source><target>Od <x id="1"/> došlo</target>',
        )
    )
    sources = (
        '<source>Press <ph id="7">k</ph> <g id="8">now</g></source>',
        "<source>Sent by</source>",
    )
    content = filled("b.xlf", job(*sources), memory).content.decode()
    assert '><g id="8">Teď</g> stiskni <ph id="7">k</ph></target>' in content
    assert ">SENT BY</target>" in content


def test_a_match_that_lacks_a_placeholder_is_named(memory_in):
    result = filled("a.json", '["Hello %s"]', memory_in(a_tsv="en\tcs\nHello %s\tAhoj\n")[0])
    assert result.content == b'["Ahoj"]' and result.warnings[0].warning == ("placeholder", "%s")


def test_an_unsure_text_is_left_untranslated():
    result = filled("a.json", '{"a": "No", "b": "A much longer text"}', min_confidence=0.1)
    assert result.content == b'{"a": "No", "b": "A MUCH LONGER TEXT"}'
    assert [segment.is_used for segment in result.segments] == [False, True]
    _, entry = read_po(io.BytesIO(filled("a.po", 'msgid "No"\nmsgstr ""\n', None, 0.1).content))
    assert (entry.string, entry.fuzzy) == ("", False)


def test_a_pair_that_is_left_out_for_its_codes_is_counted(tmp_path):
    targets = ['Od <x id="1"/>', "Od nikoho", 'Od <x id="2"/>']
    units = "".join(
        f'<trans-unit id="{n}"><source>From <x id="1"/></source>'
        f"<target>{target}</target></trans-unit>"
        for n, target in enumerate(targets)
    )
    (path := tmp_path / "job.xlf").write_text(
        f'<xliff version="1.2"><file source-language="en" target-language="cs"><body>{units}'
        "</body></file></xliff>"
    )
    text = ReviewedText.at([str(path)], ("en", "cs"))
    assert len(text.units) == 1 and "2 pairs are left out of the memory" in text.warnings[0]
