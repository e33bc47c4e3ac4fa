"""How a text is cut into sentences and put together. Here, to translate is to write capitals."""

import random
from functools import partial

import pytest

from orchestrator.errors import InputError
from orchestrator.languages import Direction
from orchestrator.text.markup import render_html
from orchestrator.text.segments import Segmenter
from orchestrator.text.sentinels import Sentinels

SEGMENTER = Segmenter(Direction("en", "de"), fits=lambda sentence: len(sentence) <= 40)


def html(document, translate=str.upper):
    return render_html(
        document, partial(SEGMENTER.render_line, translate=translate), Sentinels(document)
    )


def test_sentences_are_translated_apart_and_the_layout_stays():
    text = "  Dr. Smith sleeps. He snores!\r\n\n - \n\tGood.\n"
    expected = "  [Dr. Smith sleeps.] [He snores!]\r\n\n - \n\t[Good.]\n"
    assert SEGMENTER.render(text, "[{}]".format) == expected


def test_spaces_between_sentences_follow_the_target_language():
    def render(source, target, text):
        return Segmenter(Direction(source, target), bool).render(text, "[{}]".format)

    assert render("ja", "en", "猫です。犬です。") == "[猫です。] [犬です。]"
    assert render("en", "ja", "A cat. A dog.") == "[A cat.][A dog.]"


@pytest.mark.parametrize("name", ["https://x.example/p?Q=1", "java.util.List", "plan B\xa0"])
def test_names_stay_whole(name):
    assert SEGMENTER.render(f"See {name}. Go on.", str) == f"See {name}. Go on."


def test_html_that_cannot_be_parsed_is_bad_input():
    with pytest.raises(InputError, match="not valid HTML"):
        html("&#" + "1" * 5000 + ";")


@pytest.mark.parametrize("seed", range(20))
def test_no_character_is_lost_and_every_part_fits(seed):
    chance = random.Random(seed)
    pieces = [
        "word",
        "Word",
        " ",
        " ",
        ". ",
        ", ",
        "\n",
        "!",
        '"',
        "(",
        "x" * 70,
        "猫。",
        "3.5",
        "…",
    ]
    text = "".join(chance.choices(pieces, k=150))

    def translate(sentence):
        assert 0 < len(sentence) <= 40
        return sentence

    assert SEGMENTER.render(text, translate).replace(" ", "") == text.replace(" ", "")


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        (
            "<P class='a>b'>Fish &amp; chips</P>\n<br/>",
            "<P class='a>b'>FISH &amp; CHIPS</P>\n<br/>",
        ),
        (
            "<ul><li class=notranslate>a<li>b</ul>c <d",
            "<ul><li class=notranslate>a<li>B</ul>C &lt;D",
        ),
        ("&lt;script&gt;x", "&lt;SCRIPT&gt;X"),
        ("a < b <!-- c --><img src=d>", "A &lt; B <!-- c --><img src=d>"),
        (
            "<script>if (a<b) go()</script>run <code>ls</code>",
            "<script>if (a<b) go()</script>RUN <code>ls</code>",
        ),
        ("<i translate=no>a <i>b</i> c</i> d", "<i translate=no>a <i>b</i> c</i> D"),
        ("one <b>two <i>three</i></b> <u>four", "ONE <b>TWO <i>THREE</i></b> <u>FOUR"),
    ],
)
def test_html_keeps_its_tags(document, expected):
    assert html(document) == expected


@pytest.mark.parametrize("hiding", ["hidden", "style='color: red; Display : none'"])
def test_hidden_words_are_translated_apart_from_those_that_are_seen(hiding):
    document = f"sold out<span {hiding}><span>two left</span></span> today"
    expected = f"[sold out]<span {hiding}><span>[two left]</span></span> [today]"
    assert html(document, "[{}]".format) == expected


def test_a_tag_follows_its_words_when_they_move():
    def backwards(sentence):
        return " ".join(reversed(sentence.split()))

    assert (
        html("<p><a href=x>red</a> wine glass</p>", backwards)
        == "<p>glass wine <a href=x>red</a></p>"
    )


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ("<p><span class=cap>T</span>he house</p>", "<p><span class=cap>H</span>OUSE THE</p>"),
        ("<p><b>A</b> house</p>", "<p><b>H</b>OUSE A</p>"),
        ("old govern<wbr>ment", "GOVERNMENT OLD<wbr>"),
        ("old govern&shy;ment", "GOVERNMENT OLD"),
        ("an un<i>believ</i>able door", "DOOR <i>UNBELIEVABLE</i> AN"),
        ("run <code>ls <b>-l</b></code> now", "NOW <code>ls <b>-l</b></code> RUN"),
        (
            "pay <a style=backface-visibility:hidden>here</a>",
            "<a style=backface-visibility:hidden>HERE</a> PAY",
        ),
        ("see <a href=x><img src=y></a> here", "HERE <a href=x><img src=y></a> SEE"),
    ],
)
def test_a_sentence_is_translated_whole_whatever_markup_is_in_it(document, expected):
    assert html(document, lambda text: " ".join(reversed(text.upper().split()))) == expected


def test_tabs_and_fenced_code_stay():
    text = "Open it\tClose it\n```sh\nmake all\n```\nGo on."
    assert SEGMENTER.render(text, str.upper) == "OPEN IT\tCLOSE IT\n```sh\nmake all\n```\nGO ON."


def test_no_sentence_ends_in_a_protected_span():
    text = "Run `a.  B! c` or {n, select, x {Yes. Go.}}. Then stop."
    expected = "[Run `a.  B! c` or {n, select, x {Yes. Go.}}.] [Then stop.]"
    assert Segmenter(Direction("en", "de"), bool).render(text, "[{}]".format) == expected
