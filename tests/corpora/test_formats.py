import bz2
import gzip
import json
import lzma

import pyarrow
import pytest
from pyarrow import parquet

from orchestrator.corpora.readers import Wanted, read_pairs
from orchestrator.errors import InputError

PAIRS = [("A dog, asleep", "Pes spí"), ('"Open quote', "Příliš žluťoučký"), ("a < b", "a < b")]
XML = [(en.replace("<", "&lt;"), cs.replace("<", "&lt;")) for en, cs in PAIRS]
QUOTED = [[f'"{side.replace(chr(34), chr(34) * 2)}"' for side in pair] for pair in PAIRS]


def tmx(units, first="EN-US", second="CS-CZ"):
    body = "".join(
        f'<tu><tuv xml:lang="{second}"><seg>{b}</seg></tuv>\n'
        f'<tuv xml:lang="{first}"><seg>{a}</seg></tuv></tu>\n'
        for a, b in units
    )
    return f'<?xml version="1.0"?>\n<tmx version="1.4"><header/><body>\n{body}</body></tmx>\n'


def xliff(units, source="en", target="cs"):
    body = "".join(
        f"<trans-unit><source>{a}</source><target>{b}</target></trans-unit>\n" for a, b in units
    )
    return (
        '<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" version="1.2">\n'
        f'<file source-language="{source}" target-language="{target}">'
        f"<body>{body}</body></file></xliff>"
    )


def xliff2(units):
    body = "".join(
        f"<segment><source>{a}</source><target>{b}</target></segment>\n" for a, b in units
    )
    return (
        '<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0" srcLang="en-GB" '
        f'trgLang="cs"><file><unit>{body}</unit></file></xliff>'
    )


def po(entries, language="cs", plural="nplurals=2; plural=n != 1;"):
    header = f'msgid ""\nmsgstr ""\n"Language: {language}\\n"\n"Plural-Forms: {plural}\\n"\n\n'
    return header + entries


def quote(text):
    return json.dumps(text, ensure_ascii=False)


FILES = {
    "plain.tsv": "".join(f"{en}\t{cs}\n" for en, cs in PAIRS),
    "header.tsv": "id\tCzech\ten_US\n" + "".join(f"1\t{cs}\t{en}\n" for en, cs in PAIRS),
    "quoted.tsv": "".join(f"{en}\t{cs}\n" for en, cs in QUOTED),
    "titled.csv": "Glossary,\n\nen,cs\n" + "".join(f"{en},{cs}\n" for en, cs in QUOTED),
    "comma.csv": "en,cs\n" + "".join(f"{en},{cs}\n" for en, cs in QUOTED),
    "semicolon.csv": "Source;Target\n" + "".join(f"{en};{cs}\n" for en, cs in QUOTED),
    "flat.jsonl": "".join(json.dumps({"cs": cs, "en": en}) + "\n" for en, cs in PAIRS),
    "nested.jsonl": "".join(
        json.dumps({"id": 1, "translation": {"en": en, "cs": cs}}) + "\n" for en, cs in PAIRS
    ),
    "memory.tmx": tmx(XML),
    "one.xlf": xliff(XML),
    "reversed.xliff": xliff([pair[::-1] for pair in XML], "cs-CZ", "en"),
    "two.xlf": xliff2(XML),
    "messages.po": po("".join(f"msgid {quote(en)}\nmsgstr {quote(cs)}\n\n" for en, cs in PAIRS)),
}
SAVED = {
    "clean": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "no final newline": lambda text: text.rstrip("\n"),
    "blank lines at the end": lambda text: text + "\n\n",
    "line separator": lambda text: text.replace("A dog", "A\u2028dog"),
    "next line": lambda text: text.replace("A dog", "A\x85dog"),
}


@pytest.fixture
def read(tmp_path):
    def read(name, content, columns=None, languages=("en", "cs")):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_pairs([tmp_path / name], Wanted(languages, columns)))

    return read


@pytest.fixture
def aligned(tmp_path):
    def aligned(*contents):
        paths = [tmp_path / "a.en", tmp_path / "a.cs"]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_pairs(paths, Wanted(("en", "cs"))))

    return aligned


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", FILES)
def test_every_format_reads_as_people_save_it(read, name, saved):
    assert read(name, SAVED[saved](FILES[name])) == PAIRS


@pytest.mark.parametrize("name", ["plain.tsv", "comma.csv", "flat.jsonl", "messages.po"])
def test_lines_may_all_end_in_cr(read, name):
    assert read(name, FILES[name].replace("\n", "\r")) == PAIRS


@pytest.mark.parametrize("saved", [*SAVED.values(), lambda text: text.replace("A dog", "A\rdog")])
def test_only_a_line_feed_ends_a_line(aligned, saved):
    english, czech = ("".join(f"{line}\n" for line in side) for side in zip(*PAIRS, strict=True))
    assert aligned(saved(english), czech) == PAIRS


@pytest.mark.parametrize(("ending", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_every_format_may_be_compressed(read, ending, module):
    for name, text in FILES.items():
        assert read(f"{name}.{ending}", module.compress(text.encode())) == PAIRS
    with pytest.raises(InputError, match="cannot read"):
        read(f"cut.tsv.{ending}", module.compress(FILES["plain.tsv"].encode())[:-9])


@pytest.mark.parametrize("nest", [lambda row: row, lambda row: {"translation": row}])
def test_parquet(read, nest):
    sink = pyarrow.BufferOutputStream()
    parquet.write_table(
        pyarrow.Table.from_pylist([nest({"en": a, "cs": b}) for a, b in PAIRS]), sink
    )
    content = sink.getvalue().to_pybytes()
    assert read("a.parquet", content) == read("a.parquet.gz", gzip.compress(content)) == PAIRS


def test_unequal_files_are_refused_with_both_names_and_counts(aligned):
    with pytest.raises(InputError, match=r"a\.en has 100 lines but .*a\.cs has 101"):
        aligned("x\n" * 100, "y\n" * 101)


@pytest.mark.parametrize(("encoding", "line"), [("cp1250", 2), ("utf-16", 1), ("utf-16-le", 1)])
def test_other_encodings_are_refused_with_file_and_line(aligned, encoding, line):
    with pytest.raises(InputError, match=rf"a\.cs, line {line}: not UTF-8"):
        aligned("a\nb\n", "pes\nkočka\n".encode(encoding))


def test_xml_may_declare_another_encoding(read):
    assert read("a.tmx", tmx(XML).replace("?>", ' encoding="UTF-16"?>').encode("utf-16")) == PAIRS


@pytest.mark.parametrize(
    ("name", "wrap", "inline"),
    [
        ("a.tmx", tmx, 'Press <bpt i="1">&lt;b></bpt><hi>Save</hi><ept i="1">&lt;/b></ept> now'),
        ("a.xlf", xliff, 'Press <g id="1">Save</g><ph id="2">&lt;br/></ph><x id="3"/> now'),
        ("a.xlf", xliff2, 'Press <pc id="1">Save<!-- a note --></pc><ph id="2"/> now'),
    ],
)
def test_inline_markup_is_not_text(read, name, wrap, inline):
    assert read(name, wrap([(inline, "Uložte")])) == [("Press Save now", "Uložte")]


def test_an_entity_does_not_pull_in_another_file(read, tmp_path):
    (tmp_path / "secret").write_text("secret")
    doctype = f'<!DOCTYPE tmx [<!ENTITY e SYSTEM "{(tmp_path / "secret").as_uri()}">]>\n<tmx'
    assert read("a.tmx", tmx([("a &e; b", "c")]).replace("<tmx", doctype)) == [("a b", "c")]


def test_xliff_is_read_by_sentence_and_without_untranslated_copies(read):
    marks = '<mrk mtype="seg" mid="1">{}</mrk> <mrk mtype="seg" mid="2">{}</mrk>'
    text = xliff([("One. Two.", marks.format("Jedna.", "Dva.")), ("Copy", "Copy")])
    text = text.replace(
        "<target>", f"<seg-source>{marks.format('One.', 'Two.')}</seg-source><target>", 1
    )
    text = text.replace("<target>Copy", '<target state="needs-translation">Copy')
    assert read("a.xlf", text) == [("One.", "Jedna."), ("Two.", "Dva."), ("Copy", "")]


def test_po_gives_the_singular_and_skips_what_is_not_a_translation(read):
    entries = (
        'msgctxt "menu"\nmsgid "file"\nmsgid_plural "files"\nmsgstr[0] "none"\nmsgstr[1] "one"\n\n'
        '#, fuzzy\nmsgid "guess"\nmsgstr "unsure"\n\n#~ msgid "old"\n#~ msgstr "gone"\n'
    )
    text = po(entries, "ar", "nplurals=6; plural=n==0 ? 0 : n==1 ? 1 : 2;")
    assert read("a.po", text, languages=("ar", "en")) == [("one", "file"), ("", "guess")]


def test_what_only_looks_ambiguous(read):
    assert read("a.csv", "Hello, world;Ahoj světe\n") == [("Hello, world", "Ahoj světe")]
    assert read("a.csv", "text_cs,text_en\npes,dog\n") == [("dog", "pes")]
    assert read("a.tmx", tmx([("one<ph>&lt;br/></ph>two", "x")])) == [("one two", "x")]
    assert read("a.po", po('msgid "dog"\nmsgstr "pas"', "sr@latin"), languages=("en", "sr-Latn"))


def test_columns_can_be_named_or_numbered(read):
    assert read("a.csv", "x,y,z\n1,pes,dog\n", ("z", "y")) == [("dog", "pes")]
    assert read("a.tsv", "1\tpes\tdog\n", ("3", "2")) == [("dog", "pes")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "x,y,z\n1,2,3\n", "which columns are en and cs among 'x', 'y', 'z'"),
        ("a.tsv", "en\tde\ndog\tHund\n", "among 'en', 'de'"),
        ("a.jsonl", '{"a": "x", "b": "y"}\n', "among 'a', 'b'"),
        ("a.jsonl", '{"en": "x", "cs": "y"}\n[1]\n', "line 2: not a JSON object"),
        ("a.jsonl", '{"en": ["x"], "cs": "y"}\n', "line 1: en should be text"),
        ("a.jsonl", '{"en": "x\\u0000", "cs": "y"}\n', "line 1: en holds a NUL"),
        ("a.tsv", "a\tb\nc\td\te\n", "line 2: 3 columns where 2"),
        ("a.csv", 'en,cs\n"open,x\ny,z\n', "line 2: not valid CSV"),
        ("a.tmx", tmx(XML, second="de"), "no cs text; its languages are de, EN-US"),
        ("a.tmx", tmx([("a & b", "c")]), "line 4: not valid XML"),
        ("a.xlf", xliff(XML, target="de"), "holds en and de, but the plan says en and cs"),
        ("a.po", po("", "de"), "holds de"),
        ("a.po", "not a catalogue\n", "not a valid PO file"),
        ("a.parquet", "text", "as Parquet"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(read, name, content, message):
    with pytest.raises(InputError, match=message) as refusal:
        read(name, content)
    assert name in str(refusal.value)


@pytest.mark.corpora
@pytest.mark.parametrize(
    ("name", "language", "units", "translated"),
    [
        ("tico19.en-ru.tmx", "ru", 3071, 3071),
        ("symfony.validators.ro.xlf", "ro", 116, 110),
        ("symfony.resources-2.0-multi-segment-unit.xlf", "de", 2, 2),
        ("django.ro.po", "ro", 344, 299),
    ],
)
def test_published_files(corpora, name, language, units, translated):
    pairs = list(read_pairs([corpora / "formats" / name], Wanted(("en", language))))
    assert (len(pairs), sum(map(all, pairs))) == (units, translated)


@pytest.mark.corpora
def test_a_column_of_language_codes_is_not_taken_for_text(corpora):
    pairs = read_pairs([corpora / "formats" / "tico19.f_en-ro_RO.csv"], Wanted(("en", "ro")))
    assert not {"en", "ro_RO"} & {side for pair in pairs for side in pair}
