"""Stand-ins of the right sort, and what surrounds them in the translation."""

import re

import pytest
from scripted import EN_DE, ask, script, small_vocabulary

from orchestrator.text.capitals import sentence_case
from orchestrator.text.tags import place_of
from orchestrator.text.training import SpanReplacer


def first_plain(text, format="text"):
    seen = []
    ask(text, lambda plain: seen.append(plain) or [plain], format)
    return seen[0]


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("%d photos by %s", "15 photos by X1"),
        ("Page %(page)d of {total}.", "Page 15 of 16."),
        ("You have {{unreadCount}} new mails", "You have 15 new mails"),
        ("{n, number} of 15 rows", "16 of 15 rows"),
        ("{0} results found", "15 results found"),
        ("in {days} days", "in 15 days"),
        ("Remove %lld photo", "Remove 1 photo"),
        ("{0} wants to join", "X1 wants to join"),
        ("Open the %s settings", "Open the X1 settings"),
        ("{account} photos", "X1 photos"),
        ("at %d:%d or v%d", "at X1:X2 or v X3"),
    ],
)
def test_a_count_gets_a_numeral(text, plain):
    assert first_plain(text) == plain
    assert ask(text, lambda plain: [plain])[0] == text


def test_the_count_of_an_icu_branch_gets_one_too():
    assert first_plain('Copy <code id="1">#</code> photos', "html") == "Copy 15 photos"


def test_a_model_that_changes_the_numeral_gets_a_letter():
    model = script({"15 photos": "fünfzehn Fotos", "X1 photos": "X1 Fotos"})
    assert ask("%d photos", model) == ("%d Fotos", [])


def test_training_has_the_same_numerals():
    replacer = SpanReplacer(small_vocabulary(), EN_DE, [EN_DE])
    assert replacer(("%d by {who}", "von {who} %d")) == ("15 by X1", "von X1 15")


@pytest.mark.parametrize("span", ["%@", "{}", "%1$@", "&copy;", "½"])
def test_a_span_before_a_full_stop_is_not_joined_to_a_word_that_moves_behind_it(span):
    model = script({"I gave it X1.": "Ich habe es X1 gegeben."})
    assert ask(f"I gave it {span}.", model) == (f"Ich habe es {span} gegeben.", [])


TAGS = [("text", "<b>", "</b>"), ("html", "<a href=x><i>", "</i></a>"), ("text", "[X4X]", "[X14X]")]


@pytest.mark.parametrize(("format", "opening", "closing"), TAGS)
@pytest.mark.parametrize(
    "carried", ["Lies die X1-Regeln X2 gut", "Lies die Regeln X1 X2 gut", "Lies X1 rules X2 gut"]
)
def test_tags_go_around_their_words_in_the_translation_without_them(
    format, opening, closing, carried
):
    def model(plain):
        known = {"Read the rules well": "Lies die Regeln genau", "rules": "Regel"}
        return [carried if "X1" in plain else known.get(plain, "Lies")]

    result = ask(f"Read the {opening}rules{closing} well", model, format)
    assert result == (f"Lies die {opening}Regeln{closing} genau", [])


@pytest.mark.parametrize(("format", "opening", "closing"), TAGS)
def test_tags_that_the_model_carries_gain_no_hyphen_and_keep_the_space_outside(
    format, opening, closing
):
    model = script(
        {
            "Do read the X1 rules X2.": "Du sollst die X1-Regeln X2 lesen.",
            "Do read the rules.": "Lies die Vorschriften.",
            "rules": "Herrscht",
        }
    )
    result = ask(f"Do read the {opening}rules{closing}.", model, format)
    assert result == (f"Du sollst die {opening}Regeln{closing} lesen.", [])


@pytest.mark.parametrize(("format", "opening", "closing"), TAGS)
@pytest.mark.parametrize("shape", ["{0}{1}{2}", "{0}{1}.{2}", "{0}{1}{2}.", "{0}🐕 {1}{2}"])
def test_tags_around_a_whole_sentence_stay_around_it(format, opening, closing, shape):
    def model(plain):
        carried = " ".join(re.findall(r"X\d", plain)).replace(" ", " Regeln ", 1)
        return [f"Lies die {carried or 'Regeln'}{'.' if '.' in plain else ''}"]

    result = ask(shape.format(opening, "Read the rules", closing), model, format)
    assert result == (shape.format(opening, "Lies die Regeln", closing), [])


def test_a_phrase_is_found_with_a_word_inside_it_and_never_cut_short():
    sentence = "Ouvrez les paramètres de votre compte"
    assert place_of(["paramètres de compte"], sentence) == (11, len(sentence))


def test_a_tag_never_lands_inside_a_placeholder():
    model = script(
        {"Show X1 X2 notes X3": "Zeig X1 X2 Notizen X3", "Show X1 notes": "Zeig X1 Notiz"}
    )
    text = "Show <b> {owner_name} notes</b>"
    assert ask(text, model) == ("Zeig <b> {owner_name} Notizen</b>", [])


def test_a_tag_is_never_emptied_in_silence():
    def model(plain):
        known = {"a": "eine", "red": "rote", "door": "Tür"}
        return [known.get(plain, "eine Pforte" + " X1 X2" * ("X1" in plain))]

    text, warnings = ask("a <b>red</b> door", model)
    assert text == "eine <b>rote</b> Tür" and ("placeholder", "<b>") in warnings


def test_words_that_tags_keep_in_the_source_language_are_warned_of():
    answers = {"Go to X1 Help X2": "Geh zu X1 Help X2", "Go to Help": "Hol Rat", "Help": "Hilfe"}
    assert ask("Go to [X6X]Help[X14X]", script(answers))[1] == [("untranslated", "Help")]


def test_weblates_placeholders_are_no_pair_of_tags():
    model = script({"X1 likes X2": "X1 mag X2"})
    assert ask("[X0X] likes [X9X]", model) == ("[X0X] mag [X9X]", [])


@pytest.mark.parametrize(
    "sentence",
    [
        "The US left the WHO",
        "US troops are here",
        "It is made in US factories",
        "Prices are shown as US dollars",
        "Tell us who did it",
        "We'll visit the EU and NATO, don't wait",
        "Ask our IT team",
    ],
)
def test_acronyms_stay_in_a_sentence_in_capitals(sentence):
    assert sentence_case(sentence.upper(), "en") == sentence
