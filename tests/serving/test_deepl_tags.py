"""How DeepL's options cut XML into the texts that a model is given."""

import random
import re

import pytest

from orchestrator.documents.rendering import Rendering
from orchestrator.formats.html import tokenize
from orchestrator.languages import Direction
from orchestrator.serving.deepl import tags
from orchestrator.serving.deepl.protocol import TextRequest
from orchestrator.text.layer import TextTranslation

EN_DE = Direction("en", "de")


def runs(text, **options):
    request = TextRequest(text=text, target_lang="DE", tag_handling="xml", **options)
    return tags.runs_of(text, request)


def texts_in(text, **options):
    """The texts to translate. Rendering them as they are must give the XML back."""
    rendering = Rendering(EN_DE, {})
    assert tags.render(runs(text, **options), rendering) == text
    return list(rendering.texts)


def outline(text):
    """A text with `[` and `]` for tags around a phrase, `*` for a word, and `|` for a break."""
    signs = {"open": "[", "close": "]", "object": "*", "fixed": "|"}
    return "".join(signs.get(token.kind, token.raw) for token in tokenize(text.content))


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("<p><a>one </a>\n<a>two</a></p>", {}, ["one", "two"]),
        ("<p><a>one </a><a>two</a></p>", {"non_splitting_tags": "a"}, ["[one ][two]"]),
        ("<a>one </a><a>two</a>", {"outline_detection": False}, ["[one ][two]"]),
        ("one <b><i>two</i></b> <v/> &name;", {}, ["one [[two]] * *"]),
        ("one <b>two</b> three", {"splitting_tags": "b"}, ["one", "two", "three"]),
        ("one <k>two <k>2</k></k> three", {"ignore_tags": "k"}, ["one * three"]),
        ("one\ntwo", {}, ["one|two"]),
        ("one\ntwo\n\nthree", {"split_sentences": "nonewlines"}, ["one two|three"]),
        (
            'Go to <x id="6"></x>Settings<x id="17"></x>.',
            {"ignore_tags": "x"},
            ["Go to [Settings]."],
        ),
        ('<x id="0"></x>MB of <x id="8"></x>', {"ignore_tags": "x"}, ["*MB of *"]),
    ],
)
def test_what_a_sentence_runs_across(text, options, expected):
    assert list(map(outline, texts_in(text, **options))) == expected


def test_any_fragment_comes_back_as_it_was():
    parts = "<a> </a> <b/> <k> </k> <!--c--> <![CDATA[<d]]> &amp; &e; one two".split()
    chance = random.Random(0)
    for _ in range(500):
        text = "".join(chance.choices([*parts, " ", "\n"], k=chance.randint(1, 12)))
        assert not any("<a>" in t.content for t in texts_in(text, ignore_tags="k"))


def test_a_translation_that_lacks_a_tag_gives_way_to_one_between_the_tags():
    text, known = "one <b>two</b> <v/>", {}
    for _ in range(3):
        result = tags.render(runs(text), rendering := Rendering(EN_DE, known))
        for source in rendering.texts:
            known[source] = TextTranslation([re.sub("<.*?>", "", source.content).upper()], 0, 0)
    assert result == "ONE <b>TWO</b> <v/>"
