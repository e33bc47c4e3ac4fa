"""Every pattern and parser of ours, on long repetitive input and on damaged files.

Time is judged by how the processor time grows with the length, so a busy machine changes nothing.
Set LINGRAFT_FUZZ_ROUNDS to fuzz for longer.
"""

import ast
import gc
import importlib
import io
import os
import random
import re
import time
import zipfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import app_files
import pytest
import samples

import orchestrator
from orchestrator import InputError
from orchestrator.corpora.readers import Wanted, read_pairs
from orchestrator.text.patterns import PATTERNS

ROOT = Path(orchestrator.__file__).parent
READING_TEXT = ("corpora", "documents", "formats", "memory", "text")  # quick to import
SEARCHES = {"search", "finditer", "findall", "sub", "subn", "split"}
FACTOR = 12  # a quadratic search takes so many times as long on one text as on its parts
ROUNDS = int(os.environ.get("LINGRAFT_FUZZ_ROUNDS", 60))

# By module and name, the patterns that are slow only in a way in which they are never used.
EXEMPT = {
    ("text.markup", "_FIRST_LETTER"),  # only its first match is taken, which is at the start
    ("corpora.readers.keys", "_KEY"),  # these are matched at one place, through a variable
    ("corpora.readers.keys", "_POSSIBLE_KEY"),
    ("documents.formats.markdown_blocks", "_CODE_STRETCHES"),
}


def seconds(work, text, times=1):
    gc.disable()
    try:
        start = time.thread_time()
        for _ in range(times):
            work(text)
        return time.thread_time() - start
    finally:
        gc.enable()


def is_quadratic(work, text_of, length, suspect):
    """Whether `work` slows down on a longer text. Two cheap trials clear most inputs."""
    taken = seconds(work, short := text_of(length))
    if taken < suspect or taken < 1.6 * seconds(work, text_of(length // 4), times=4):
        return False
    long = text_of(length * FACTOR)
    return all(seconds(work, long) > 4 * seconds(work, short, FACTOR) for _ in range(2))


def repeated(start, unit, end, length):
    return start + unit * (length // len(unit)) + end


def our_patterns():
    """Each pattern with its module, its name, and whether a text is searched for it."""
    trees = {path: ast.parse(path.read_text("utf-8")) for path in sorted(ROOT.rglob("*.py"))}
    for path, tree in trees.items():
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        nodes = list(ast.walk(tree))
        methods = [(n.value.id, n.attr) for n in nodes if is_method(n)]
        for call in (node for node in nodes if isinstance(node, ast.Call) and is_method(node.func)):
            first, method = next(iter(call.args), None), call.func.attr
            is_named = method == "compile" and module.startswith(READING_TEXT)
            if call.func.value.id == "re" and isinstance(first, ast.Constant) and not is_named:
                yield module, first.value, re.compile(first.value), method in SEARCHES
        if module.startswith(READING_TEXT):
            for name, value in vars(importlib.import_module(f"orchestrator.{module}")).items():
                uses = {method for owner, method in methods if owner == name}
                for pattern in patterns_in(value):
                    yield module, name, pattern, bool(uses & SEARCHES) or not uses
    for kind, pattern, *_ in PATTERNS:
        yield "text.patterns", kind, pattern, True


def is_method(node):
    return isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name)


def patterns_in(value):
    if isinstance(value, re.Pattern) and isinstance(value.pattern, str):
        yield value
    elif type(value) in (tuple, list):
        for item in value:
            yield from patterns_in(item)


def repetitions(pattern, count):
    """Texts to repeat, with what stands before and after, from the pattern's own characters."""
    chance = random.Random(ascii(pattern.pattern))
    literal = re.sub(r"\\[A-Za-z]|\(\?P?<\w+>|\{\d*,?\d*\}", " ", pattern.pattern)
    marks = sorted(set(re.findall(r"[^\w\s]", literal)))
    parts = [*marks, *sorted(set(re.findall(r"[A-Za-z]{2,}", literal)))[:10], *"0aA \n"]
    for unit in [*marks, *"0aA \n", "a ", "a.", "0,"]:
        yield "", unit, "\0"
    for start in marks:
        yield from ((start, unit, "\0") for unit in "0a ")
    for _ in range(count):
        start, unit = ("".join(chance.choices(parts, k=chance.randint(1, 3))) for _ in range(2))
        yield start, unit, "\0"


def is_slow_on(pattern, is_searched):
    """The start and the repeated part of a text that takes quadratic time, if one is found."""
    work = partial(pattern.sub, "") if is_searched else pattern.match
    for parts in repetitions(pattern, count=30):
        if is_quadratic(work, partial(repeated, *parts), length=3000, suspect=0.0015):
            return parts[:2]
    return None


def test_a_quadratic_pattern_is_found():
    assert is_slow_on(re.compile(r"%[-0]*\d*s"), is_searched=True) == ("%", "0")


def test_no_pattern_takes_quadratic_time():
    slow, tried = [], set()
    for module, name, pattern, is_searched in our_patterns():
        if (pattern, is_searched) in tried or (module, name) in EXEMPT:
            continue
        tried.add((pattern, is_searched))
        if text := is_slow_on(pattern, is_searched):
            slow.append((module, name, *text))
    assert len(tried) > 100 and not slow, "\n".join(map(repr, slow))


# A file of each format, in which {} is the place of a text.
DOCUMENTS = {
    "a.json": '["a {}"]',
    "a.po": '#, c-format\nmsgid "a {}"\nmsgstr ""',
    "a.xlf": '<xliff><file><trans-unit maxwidth="9"><source>a {}</source>'
    "</trans-unit></file></xliff>",
    "a.html": "<p>a {}</p>",
    "a.md": "a\n\n{}\n\n# b\n[c](#b)",
    "a.srt": "1\n0:00:01,0 --> 0:00:02,0\na {}\n",
    "a.txt": "a {}",
    "a.vtt": "WEBVTT\n\n00:01.0 --> 00:02.0\na {}\n",
    "a.xml": '<resources><string name="a">a {}</string></resources>',
    "a.strings": '"a" = "a {}";',
    "a.properties": "a=a {}",
    "a.yml": "a: a {}",
}
MARKUP = [
    *"0a %{}[]<>&_*`$:|#.\n",
    *("%0", "{a}", "<b>", "</b>", "<b>a</b>", "<a b='", "[[a|", "[a](", "a\n", "A.\n", "- ", "> "),
    *("{n,plural,a{", ":a:`", "<code>", "{% code %}\n", "!!! a\n", "a\n: b\n", "<option>a", "$$\n"),
    "\n0:00:01,0 --> 0:00:02,0\na",
]


def translate(name, content):
    with suppress(InputError):
        samples.translated(name, content, lambda text: f"{text} b")


@pytest.mark.parametrize("name", DOCUMENTS)
def test_no_format_takes_quadratic_time(name):
    def file(start, unit, length):
        return DOCUMENTS[name].replace("{}", repeated(start, unit, "", length))

    chance = random.Random(name)
    tries = [("%", "0"), *((chance.choice(MARKUP), unit) for unit in MARKUP)]
    work = partial(translate, name)
    assert not [t for t in tries if is_quadratic(work, partial(file, *t), 2000, suspect=0.004)]


def damaged(text, chance):
    for _ in range(chance.randint(1, 6)):
        start = chance.randrange(len(text) + 1)
        end, other = start + chance.choice([0, 0, 1, 9]), chance.randrange(len(text) + 1)
        new = chance.choice([chance.choice(MARKUP), text[other : other + 30], "\r", "\t", "é", ""])
        text = text[:start] + new + text[end:]
    return text


EXTENDED_MARKDOWN = """import A from 'a'

!!! note "A title"
    Some [[page|text]] and [b]more[/b], the 2<sup>nd</sup>.

Term
: Its [meaning](#a-heading).[^1]

# A heading

:::tip Title
> [!tip] Title
> **Name:** text
:::

[^1]: A note

    goes on.
"""
WHOLE_FILES = app_files.KEYED | samples.TEXTS | {"a.vtt": app_files.VTT, "b.md": EXTENDED_MARKDOWN}


@pytest.mark.parametrize("name", WHOLE_FILES)
def test_a_damaged_document_is_translated_or_refused(name):
    chance, accepted = random.Random(name), 0
    for _ in range(ROUNDS):
        text = damaged(WHOLE_FILES[name], chance)
        with suppress(InputError):
            samples.translated(name, text)
            samples.translated(name, text, lambda words: " ".join(words.split(" ")[::-1]))
            accepted += 1
            if name.endswith((".md", ".srt", ".txt")):
                assert samples.translated(name, text, str)[0] == text
    assert accepted


def test_a_damaged_word_file_is_translated_or_refused():
    body = zipfile.ZipFile(io.BytesIO(samples.word_file())).read("word/document.xml").decode()
    extras = [
        "<w:rPr><w:vanish/></w:rPr>",
        "<w:pPr><w:framePr w:dropCap='drop'/></w:pPr>",
        "<w:p/>",
    ]
    extras += [f"<w:r><w:fldChar w:fldCharType='{k}'/></w:r>" for k in ("begin", "separate", "end")]
    extras += ["<w:r><w:instrText>REF a</w:instrText></w:r>", "<w:r><w:t>A. B</w:t></w:r>"]
    chance = random.Random(0)
    for _ in range(ROUNDS):
        parts = re.split("(?=<w:|</w:)", body)
        for _ in range(12):
            parts.insert(chance.randrange(3, len(parts)), chance.choice(extras))
        with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
            archive.writestr("word/document.xml", "".join(parts))
        once, _ = samples.translated("a.docx", file.getvalue(), target="ar")
        assert samples.translated("a.docx", once, str)[0] == once  # so it is well-formed


CORPORA = {
    "a.csv": 'en,de,fuzzy\n"a, b",c,False\nd,<range>,\ne,#N/A,True\n',
    "a.tsv": 'en\tde\n"a ""b"""\tc\nd\te\n',
    "a.jsonl": '{"en": "a", "de": "b", "status": "new"}\n{"translation": {"en": "c", "de": "d"}}\n',
    "a.po": samples.PO,
    "a.xlf": samples.XLIFF_1,
    "a.tmx": '<tmx><body><tu><tuv xml:lang="en"><seg>a <ph>{0}</ph></seg></tuv>'
    '<tuv xml:lang="de"><seg>b</seg></tuv></tu></body></tmx>',
}


@pytest.mark.parametrize("name", CORPORA)
def test_a_corpus_is_read_in_linear_time_or_refused(name, tmp_path):
    def read(text):
        (tmp_path / name).write_text(text, "utf-8")
        with suppress(InputError):
            return list(read_pairs([tmp_path / name], Wanted(("en", "de"))))

    chance, content = random.Random(name), CORPORA[name]
    assert read(content)
    for _ in range(ROUNDS):
        read(damaged(content, chance))
    for unit in [*MARKUP, '"', '""\t', ","]:
        cut = chance.randrange(len(content))
        text_of = partial(repeated, content[:cut], unit, content[cut:])
        assert not is_quadratic(read, text_of, 4000, suspect=0.004), (cut, unit)
