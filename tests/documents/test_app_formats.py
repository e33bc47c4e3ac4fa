"""Apps' messages and WebVTT. What is written is read back by translate-toolkit or PyYAML."""

import json

import app_files
import pytest
import yaml
from app_files import ANDROID, PROPERTIES, QT, STRINGS, VTT, XCSTRINGS, YAML
from samples import translated
from translate.storage import aresource, properties, ts2

from orchestrator import InputError

FILES = app_files.KEYED | {"a.ts": QT, "a.xcstrings": XCSTRINGS, "a.vtt": VTT}
AWKWARD = ['l\'eau "fraîche" & <1: #2, \\ ř 😀', "@home", "? = yes", "no", "- a", "12"]


def for_windows(text):
    return "\ufeff" + text.replace("\n", "\r\n")


@pytest.mark.parametrize("name", FILES)
def test_line_ends_and_the_byte_order_mark_stay(name):
    plain, warnings = translated(name, FILES[name])
    assert warnings == [] and plain != FILES[name]
    assert translated(name, for_windows(FILES[name]))[0] == for_windows(plain)


@pytest.mark.parametrize("name", ["a.strings", "a.properties", "a.yml", "a.vtt"])
def test_an_identity_translation_changes_only_the_language(name):
    expected = FILES[name].replace("\nen:", "\nde:").replace("Language: en", "Language: de")
    assert translated(name, FILES[name], str)[0] == expected


def test_android_keeps_its_markup_and_drops_what_is_not_for_translation():
    result, _ = translated("strings.xml", ANDROID)
    for written in (
        "<!-- The start page -->",
        r">DON\'T WAIT &amp; SEE<",
        '>HELLO <xliff:g id="name">%s</xliff:g>, OPEN <b>THE CART</b><',
        r"><![CDATA[READ <a href=\"/t\">THE TERMS</a>]]><",
        r">ABOUT &app;\nNOW 😀<",
        '<item quantity="other">%d DOGS</item>',
        "<item>BREAD</item>\n        <item>@string/title</item>",
    ):
        assert written in result
    assert "brand" not in result and "accent" not in result
    store = aresource.AndroidResourceFile.parsestring(result.encode())
    assert store.findid("spaced").target == "  TWO  SPACES "


@pytest.mark.parametrize("answer", AWKWARD)
def test_any_answer_reads_back_as_it_was_given(answer):
    def written(name, content):
        return translated(name, content, lambda text: answer)[0].encode()

    xml = written("a.xml", '<resources><string name="a">Dog</string></resources>')
    assert aresource.AndroidResourceFile.parsestring(xml).units[0].target == answer
    strings = properties.stringsutf8file.parsestring(written("a.strings", '"a" = "Dog";\n'))
    assert strings.units[0].source == answer
    for source in ("a Dog\n", "a=Dög\n"):
        value = properties.javautf8file.parsestring(written("a.properties", source)).units[0].source
        assert value.encode("utf-16", "surrogatepass").decode("utf-16") == answer
    source = "en:\n  a: Dog\n  b: 'Dog'\n  c: \"Dog\"\n  d: >-\n    Dog\n  e: [Dog, Dog]\n"
    expected = dict.fromkeys("abcd", answer) | {"e": [answer, answer]}
    assert yaml.safe_load(written("a.yml", source)) == {"de": expected}


def test_apples_strings_also_in_utf_16():
    expected = (
        '/* The start page */\n"title" = "A \\"SMALL\\" SHOP"; // short\n'
        'greeting /* who */ = "HELLO %@,\\nWELCOME";\n"Sign in" = "SIGN IN";\n'
        '"files" = "FOUND %#@files@ HERE";\n'
    )
    assert translated("a.strings", STRINGS)[0] == expected
    assert translated("a.strings", STRINGS.encode("utf-16"))[0] == expected.encode("utf-16")


def test_properties_keep_their_escapes_and_message_formats_apostrophes():
    seen = []
    result, _ = translated("a.properties", PROPERTIES, seen=seen)
    assert seen == ["A small shop", "Don't go, {0}", "Café 😀"]
    assert result == (
        "# The start page\ntitle = A SMALL SHOP\ngreeting:DON''T GO, {0}\n! caf\\u00e9\n"
        "menu\\ item CAF\\u00C9 \\uD83D\\uDE00\nempty=\n"
    )


def test_yaml_gets_the_targets_key_and_only_its_text_is_translated():
    result, _ = translated("en.yml", YAML, target="no")
    assert "  title: A SMALL SHOP  # short\n" in result
    assert yaml.safe_load(result.replace("  order: [:day, :month]\n", "")) == {  # Ruby's own
        "no": {
            "title": "A SMALL SHOP",
            "greeting": "HELLO %{name}",
            "quoted": "IT'S HERE",
            "again": "IT'S HERE",
            "count": 3,
            "days": ["MONDAY", "TUESDAY"],
            "dogs": {"one": "ONE DOG", "other": "%{count} DOGS"},
            "terms": "FIRST LINE\nSECOND LINE\n",
            "about": "A FOLDED TEXT",
        }
    }


def test_qt_gets_the_targets_plural_forms_and_stays_unfinished():
    store = ts2.tsfile.parsestring(translated("a.ts", QT, target="cs")[0].encode())
    opened, done, files, old = store.units
    assert store.gettargetlanguage() == "cs"
    assert (opened.target, opened.isfuzzy()) == ("OPEN %1 & CLOSE", True)
    assert (done.target, done.isfuzzy(), old.target) == ("Fertig", False, "")
    assert files.target.strings == ["%n FILE(S)"] * 3


def test_a_qt_message_that_loses_its_number_stays_empty():
    result, warnings = translated("a.ts", QT, lambda text: text.replace("%n", "some"))
    assert "<numerusform></numerusform>" in result and "'%n'; left untranslated" in warnings[0]


def test_a_string_catalogue_gains_one_language_in_xcodes_layout():
    result, _ = translated("a.xcstrings", XCSTRINGS)
    strings = json.loads(result)["strings"]
    assert strings["Hello %@"]["localizations"] == {
        "de": {"stringUnit": {"state": "needs_review", "value": "HELLO %@"}}
    }
    dogs = strings["%lld dogs"]["localizations"]
    assert list(dogs) == ["de", "en"]
    assert dogs["de"]["variations"]["plural"]["one"]["stringUnit"]["value"] == "A DOG"
    assert strings["Brand"] == {"shouldTranslate": False} and "Fertig" in result
    assert set(XCSTRINGS.splitlines()) - set(result.splitlines()) == {""}
    assert translated("a.xcstrings", result)[0] == result


def test_webvtt_translates_cues_and_nothing_else():
    seen = []
    result, _ = translated("a.vtt", VTT, seen=seen)
    head = VTT[: VTT.index("<v Ann>")].replace(": en", ": de")
    assert result.startswith(f"{head}<v Ann>THE SMALL DOG") and len(seen) == 2
    assert "<c.green>THE HOUSE</c>.\n\n00:03.000" in result
    assert result.endswith("\nBREAD &amp; <00:03.500>WATER\n")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xml", "<resources>\n<string>a & b</string></resources>", "line 2: not valid XML"),
        ("a.xml", "<html/>", "its root element is html"),
        ("a.strings", '"a" = "b";\n"c" = "d"\n"e" = "f";', "line 2: not an entry"),
        ("a.properties", "a=b\nc=C:\\users", "line 2: \\\\u needs four"),
        ("a.properties", "a=b\nc=\\uD83D", "line 2: a \\\\u escape is half"),
        ("a.properties", b"a=b\nc=caf\xe9", "line 2: not UTF-8"),
        ("a.yml", "en:\n  a: b: c", "line 2: not valid YAML"),
        ("a.yml", "fr:\n  a: b", "line 1: its messages are under fr"),
        ("a.yml", "a: b\n---\nc: d", "line 2: a second YAML document"),
        ("a.yml", "a: " + "b" * 2_000_000, "over 2,000,000 characters"),
        ("a.ts", "export const a = 1", "not a translation file of Qt"),
        ("a.ts", QT.replace("<TS ", '<TS language="fr" '), "line 3: its language is fr"),
        ("a.xcstrings", '{"strings": []}', "not a string catalogue"),
        ("a.xcstrings", XCSTRINGS.replace(': "en"', ': "fr"'), "its sourceLanguage is fr"),
        ("a.vtt", "00:01.000 --> 00:02.000\nA dog", "line 1: not WebVTT"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_fault_is_named(name, content, message):
    with pytest.raises(InputError, match=message):
        translated(name, content)
