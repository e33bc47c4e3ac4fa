"""The parts of a program's messages that are no words, and what a catalogue says about them."""

import json

import pytest
from samples import answering, translated

from orchestrator import InputError
from orchestrator.documents.paths import translated_name
from orchestrator.languages import Direction


def message(text, *model, **options):
    result, warnings = translated("a.json", json.dumps([text]), *model, **options)
    return json.loads(result)[0], warnings


@pytest.mark.parametrize(
    ("label", "plain", "translation", "expected"),
    [
        ("&Edit", "Edit", "Bearbeiten", "B&earbeiten"),
        ("E&xit", "Exit", "Beenden", "&Beenden"),
        ("Find ne_xt", "Find next", "Weitersuchen", "_Weitersuchen"),
        ("Page se&tup...", "Page setup...", "Seite einrichten...", "Sei&te einrichten..."),
        ("Zoom _in", "Zoom in", "Bild ins Große", "Bild _ins Große"),
        ("~Print", "Print", "Печать", "~Печать"),
        ("&Save as...", "Save as...", "另存为...", "另存为(&S)..."),
        ("&Send {name}", "Send {name}", "{name} mailen", "{name} &mailen"),
        ("&Replace", "Replace", "Suchen & tauschen", "&Suchen && tauschen"),
    ],
)
def test_a_label_is_translated_without_its_accelerator(label, plain, translation, expected):
    assert message(label, answering({plain: translation})) == (expected, [])


@pytest.mark.parametrize(
    "text",
    [
        "R&D costs",
        "Q&A",
        "file_name",
        "User_name",
        "It is _very good_",
        "The _id field is missing.",
    ],
)
def test_other_marks_are_no_accelerators(text):
    message(text, seen=(seen := []))
    assert seen == [text]


@pytest.mark.parametrize(
    "pattern",
    ["dd.MM.yy", "EEEE, d MMMM y", "h:mm a", "yyyyMMdd'T'HHmmss", "MMMM Do YYYY", "F j, Y", "LLL"],
)
def test_a_date_pattern_stays(pattern):
    assert message(pattern, lambda text: "Wort") == (pattern, [])


def test_words_in_a_date_pattern_and_a_pattern_among_words():
    result, [warning] = message("d MMM 'at' HH:mm")
    assert result == "d MMM 'at' HH:mm" and "'at'" in warning
    assert message("Type it as dd/mm/yyyy")[0] == "TYPE IT AS dd/mm/yyyy"
    assert [message(word)[0] for word in ("Add", "Hmm", "my day")] == ["ADD", "HMM", "MY DAY"]


def test_sphinx_markup_stays_valid():
    text = "See :ref:`the rules <a-b>`, :py:func:`go`, ``x y``, `our site <https://a.example>`_::"
    assert message(text)[0] == (
        "SEE :ref:`THE RULES <a-b>`, :py:func:`go`, ``x y``, `OUR SITE <https://a.example>`_::"
    )
    assert message("Type this::", answering({"Type this:": "Tapez ceci :"}))[0] == "Tapez ceci::"
    glued = message("See :mod:`os` now", lambda text: text.replace(" <", "<").replace("> ", ">"))
    assert glued[0] == "See :mod:`os` now"
    broken, [warning] = message(":doc:`a <b>`", lambda text: "`x`")
    assert broken == ":doc:`a <b>`" and warning.endswith("left untranslated")


UNIT = '<xliff version="1.2"><file><body><group {}><trans-unit id="a" {}><source>Go <g id="1">on</g></source></trans-unit></group></body></file></xliff>'  # noqa: E501
SEGMENTS = (
    '<xliff version="2.0" xmlns:s="s"><file><unit s:sizeRestriction="{}">{}</unit></file></xliff>'
)


@pytest.mark.parametrize(
    ("name", "content", "limit"),
    [
        ("a.xlf", UNIT.format("", 'maxwidth="7" size-unit="char"'), 'maxwidth="7"'),
        ("a.xlf", UNIT.format('maxwidth="7"', ""), 'maxwidth="7"'),
        ("a.xlf", UNIT.format('maxwidth="7"', 'maxwidth="8"'), None),
        ("a.xlf", UNIT.format("", 'maxbytes="8"'), 'maxbytes="8"'),
        ("a.xlf", UNIT.format("", 'maxwidth="90" size-unit="pixel"'), 'maxwidth="90"'),
        ("a.xlf", SEGMENTS.format("1,9", "<segment><source>Go</source></segment>" * 2), "1,9"),
        ("a.po", '#, max-length:4\nmsgid "Go"\nmsgstr ""', "max-length:4"),
    ],
)
def test_a_translation_over_its_limit_gets_a_warning(name, content, limit):
    result, warnings = translated(name, content, lambda text: text.replace("Go", "Gehé!"))
    assert "Gehé!" in result and len(warnings) == bool(limit)
    assert all("longer than the file allows" in w and limit in w for w in warnings)


def test_arb():
    content = '{"@@locale": "en", "a": "Hi {b}", "@a": {"description": "A note"}}'
    result, _ = translated("app_en.arb", content, target="pt-BR")
    assert result == content.replace('"en"', '"pt_BR"').replace("Hi", "HI")
    assert translated_name("app_en.arb", Direction("en", "pt-BR")) == "app_pt_BR.arb"
    with pytest.raises(InputError, match="line 1: its @@locale is fr"):
        translated("a.arb", content.replace('"en"', '"fr"'))


def test_a_catalogue_in_another_script_is_not_the_targets():
    catalogue = 'msgid ""\nmsgstr "Language: {}\\n"\n\nmsgid "a"\nmsgstr ""\n'.format
    for language, target in (
        ("sr@latin", "sr-Latn"),
        ("sr_RS.UTF-8@latin", "sr-Latn"),
        ("sr", "sr"),
    ):
        assert (
            f"Language: {language}\\n" in translated("a.po", catalogue(language), target=target)[0]
        )
    for language, target in (("sr@latin", "sr"), ("sr", "sr-Latn"), ("zh_TW", "zh")):
        with pytest.raises(InputError, match=f"its Language is {language}, not {target}"):
            translated("a.po", catalogue(language), target=target)
