"""Files that a careless reader takes for something else."""

import csv
import io
import random

import pytest
from test_formats import PAIRS, XML, po, tmx, xliff, xliff2
from translate.storage.pypo import pofile
from translate.tools.pocompile import POCompile

from orchestrator.corpora.readers import Wanted, read_pairs
from orchestrator.errors import InputError


@pytest.fixture
def read(tmp_path):
    def read(files, languages=("en", "cs")):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_pairs([tmp_path / name for name in files], Wanted(languages)))

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("control", ["\v", "\x02", "&#xB;", "&#11;", "&#x001f;"])
def test_a_control_character_is_a_space_wherever_a_chunk_ends(read, control, encoding):
    text = tmx([(f"a{control}" * 7001, "b&#233;&#x10D;")] * 8)
    assert read({"a.tmx": text.encode(encoding)}) == [(" ".join("a" * 7001), "béč")] * 8


@pytest.mark.parametrize(
    ("declared", "written", "fault"),
    [
        ("UTF-16", "utf-8", "line 1: .*UTF-16, but is not written in it"),
        ("ISO-8859-2", "utf-8", "ISO-8859-2, but is written in UTF-8"),
        ("UTF-8", "cp1250", "line 3: .*UTF-8, but this line is not"),
        ("ANSI-9", "utf-8", "none of that name"),
    ],
)
def test_a_wrong_encoding_declaration_is_named(read, declared, written, fault):
    text = tmx(XML).replace("?>", ' encoding="NAME"?>')
    assert read({"a.tmx": text.replace("NAME", written).encode(written)}) == PAIRS
    with pytest.raises(InputError, match=fault):
        read({"a.tmx": text.replace("NAME", declared).encode(written)})


def test_a_wrong_charset_in_a_catalogue_is_named(read):
    header = 'msgid ""\nmsgstr ""\n"Content-Type: text/plain; charset=ISO-8859-2\\n"\n\n'
    with pytest.raises(InputError, match="declares the encoding ISO-8859-2"):
        read({"a.po": header + 'msgid "cat"\nmsgstr "kočka"\n'})


def test_two_scripts_are_never_mixed(read):
    cyrillic, latin = tmx([("dog", "пас")], second="sr"), tmx([("dog", "pas")], second="sr-Latn-CS")
    files = {"a.tmx": cyrillic.partition("</body>")[0] + latin.partition("<body>")[2]}
    with pytest.raises(InputError, match="write sr-Cyrl or sr-Latn"):
        read(files, ("en", "sr"))
    assert read(files, ("en", "sr-Latn")) == [("dog", ""), ("dog", "pas")]


@pytest.mark.parametrize(
    ("name", "wrap", "inline", "text"),
    [
        ("a.tmx", tmx, "<ph>%1$s</ph> of <ph>{total}</ph>", "%1$s of {total}"),
        ("a.tmx", tmx, r"<ph>{\b }</ph>new<ph>&lt;img/></ph>", "new"),
        ("a.xlf", xliff, 'Hi <x id="a" equiv-text="{{ name }}"/>', "Hi {{ name }}"),
        ("a.xlf", xliff2, 'Hi <ph id="1" equiv="NAME" disp="{{name}}"/>', "Hi {{name}}"),
        ("a.mqxliff", xliff, 'Hi <ph>&lt;mq:rxt displaytext="x" val="%s"/></ph>', "Hi %s"),
        ("a.mxliff", xliff, "A {b>big&lt;b} dog.{j}Yes {1}", "A big dog. Yes {1}"),
        ("a.sdlxliff", xliff, 'A <mrk mtype="x-sdl-deleted">big </mrk>dog', "A dog"),
    ],
)
def test_placeholders_stay_and_formatting_and_deletions_go(read, name, wrap, inline, text):
    assert read({name: wrap([(inline, inline)])}) == [(text, text)]


@pytest.mark.parametrize(
    ("wrap", "tag", "attributes"),
    [
        (xliff2, "segment", 'state="initial"'),
        (xliff2, "unit", 'translate="no"'),
        (xliff2, "file", 'translate="no"'),
        (xliff, "trans-unit", 'xmlns:mq="MQXliff" mq:status="MachineTranslated"'),
        (xliff, "trans-unit", 'xmlns:m="mxlf" m:confirmed="0"'),
    ],
)
def test_what_is_not_translated_yet_is_empty(read, wrap, tag, attributes):
    text = wrap([("dog", "pes")]).replace(f"<{tag}>", f"<{tag} {attributes}>")
    assert read({"a.xlf": text}) == [("dog", "")]


def test_a_draft_in_trados_is_empty(read):
    marks = '<mrk mtype="seg" mid="1">{}</mrk><mrk mtype="seg" mid="2">{}</mrk>'
    extra = f'<seg-source>{marks.format("One", "Two")}</seg-source><seg-defs xmlns="sdl">'
    extra += '<seg id="1" conf="Draft"/><seg id="2" conf="Translated"/></seg-defs><target>'
    text = xliff([("One Two", marks.format("Jedna", "Dva"))]).replace("<target>", extra)
    assert read({"a.sdlxliff": text}) == [("One", ""), ("Two", "Dva")]


def test_a_compiled_catalogue_reads_as_its_source(read):
    entries = 'msgctxt "x"\nmsgid "file"\nmsgid_plural "files"\nmsgstr[0] "0"\nmsgstr[1] "ملف"\n'
    source = po(entries, "ar", "nplurals=2; plural=n==1;")
    compiled = POCompile().convertstore(pofile(source.encode()))
    assert read({"a.mo": compiled}, ("ar", "en")) == [("ملف", "file")]
    with pytest.raises(InputError, match="holds ar"):
        read({"a.mo": compiled})
    for damaged in (compiled[:30], compiled[:-4]):
        with pytest.raises(InputError, match="not a valid MO file"):
            read({"a.mo": damaged}, ("en", "ar"))


@pytest.mark.parametrize("field", ['"Go," I said', 'a 5" nail', "two\nlines", "a\ttab"])
def test_a_tsv_quoted_where_needed(read, field):
    rows, file = [("dog", "pes")] * 50 + [(field, "x")], io.StringIO()
    csv.writer(file, delimiter="\t").writerows(rows)
    assert read({"a.tsv": file.getvalue()})[50:] == [(" ".join(field.split()), "x")]


@pytest.mark.parametrize(
    "rows",
    [
        [('"Go, now."', '"Jdi."')],
        [('"It starts', "Začíná"), ('and ends."', "a končí.")],
        [('"a ""b"""', "c"), ('Say "no"', "Řekni ne")],
    ],
)
def test_a_tsv_whose_quotes_are_text(read, rows):
    rows = [("dog", "pes"), *rows]
    assert read({"a.tsv": "".join(f"{a}\t{b}\n" for a, b in rows)}) == rows


def test_a_header_of_other_rare_languages_is_no_pair(read):
    assert read({"a.tsv": "shp\tes\nochiti\tperro\n"}, ("es", "shp")) == [("perro", "ochiti")]
    with pytest.raises(InputError, match="cannot tell which columns"):
        read({"a.tsv": "shp\tbzd\na\tb\n"}, ("es", "shp"))


@pytest.mark.parametrize("strays", [1, 2])
def test_stray_blank_lines_are_told_from_missing_translations(read, strays):
    lengths = random.Random(0).choices(range(2, 30), k=90)
    english, czech = ([word * n for n in lengths] for word in ("dog ", "pes a "))

    def files(first, second):
        return {"a.en": "\n".join(first), "a.cs": "\n".join(second)}

    blank = [""] * strays
    with pytest.raises(InputError, match=rf"a\.cs, line 11 and .*a\.en, line {60 + strays} are"):
        read(files(english[:60] + blank + english[60:], czech[:10] + blank + czech[10:]))
    english[60] = czech[10] = ""
    assert len(read(files(english, czech))) == 90
