"""The text layer around models: scripted ones, the toy with its added language, and t5-small."""

import logging
import re
from dataclasses import replace

import pytest
import toy
from scripted import EN_DE, ask, script, small_vocabulary
from spans import check_spans

import orchestrator
from orchestrator.batches.sampling import Sampler
from orchestrator.batches.tokens import Bitext
from orchestrator.evaluation import metrics
from orchestrator.evaluation.gate import judge
from orchestrator.languages import Direction
from orchestrator.overlays.lineage import Lineage
from orchestrator.plan.schema import Gate
from orchestrator.store.records import Assessment
from orchestrator.text.capitals import is_in_capitals
from orchestrator.text.layer import TextTranslation
from orchestrator.text.training import EXAMPLE_EVERY, SpanReplacer, StandInExamples
from orchestrator.text.warnings import TextWarning
from orchestrator.vocabulary.punctuation import punctuation_normalizer
from orchestrator.vocabulary.vocabulary import Vocabulary


@pytest.fixture
def vocabulary():
    return small_vocabulary()


def test_a_sentence_without_spans_gets_the_best_hypothesis_even_if_it_loops():
    model = script({"A dog.": "Hund Hund Hund|Ein Hund."})
    assert ask("A dog.", model) == ("Hund Hund Hund", [("looping", "hund hund hund")])


def test_spans_move_with_their_stand_ins():
    model = script({"X1 sent X2 to X3.": "An X3 hat X1 X2 gesandt."})
    assert ask("{who} sent 50 µg to Łódź.", model) == ("An Łódź hat {who} 50 µg gesandt.", [])


@pytest.mark.parametrize(
    "wrong", ["X1 von", "X1 von X2 X2", "X2 hat X1", "X1 von X2 X3", "X X1 von X2"]
)
def test_a_hypothesis_that_loses_repeats_swaps_or_invents_one_is_passed_over(wrong):
    assert ask("%s of %s", script({"X1 of X2": f"{wrong}|X1 von X2"})) == ("%s von %s", [])


def test_a_changed_number_is_tried_again_behind_a_stand_in():
    model = script({"May 26 or 3": "20. Mai oder 3", "May X1 or 3": "X1. Mai oder drei"})
    assert ask("May 26 or 3", model) == ("26. Mai oder drei", [])


def test_a_model_that_copies_no_letters_gets_numerals():
    assert ask("Hi {name}", script({"Hi X1": "Hallo", "Hi 41": "Hallo 41"})) == ("Hallo {name}", [])


def test_what_no_attempt_keeps_stays_in_its_place_with_a_warning():
    def model(plain):
        return [re.sub(r"X?\d+", "", plain).upper()]

    expected = ("OPEN ({file}) NOW!", [("placeholder", "{file}")])
    assert ask("open ({file}) now!", model) == expected


def test_text_that_looks_like_a_stand_in_is_not_taken_for_one():
    assert ask("X1 is {car}", script({"X1 is X2": "X2 ist X1"})) == ("{car} ist X1", [])


def test_capitals_are_read_as_a_sentence_and_spans_keep_their_case():
    model = script({"I open X1 now": "Ich öffne X1 groß"})
    assert ask("I OPEN {file} NOW", model) == ("ICH ÖFFNE {file} GROSS", [])


def test_emoji_at_the_ends_and_a_sentence_of_spans_need_no_model():
    assert ask("🎉 Good job 👩‍🔬", script({"Good job": "Gut so"})) == ("🎉 Gut so 👩‍🔬", [])
    assert ask("{a}: 12.5", script({})) == ("{a}: 12.5", [])


def test_kept_text_that_is_language_is_reported():
    message = "{n, plural, one {# file} other {# files}}"
    assert ask(message, script({})) == (message, [("untranslated", message)])
    russian = "Привет, как твои дела?"
    assert [warning.kind for warning in ask(russian, script({}))[1]] == ["untranslated"]


def test_unk_is_spelled_from_the_language_or_shown():
    assert ask("a", script({"a": "?sterreich hat ?pfel und ?l"})) == (
        "Österreich hat Äpfel und Öl",
        [],
    )
    assert ask("a", script({"a": "in T?ky?"})) == (
        "in T\ufffdky\ufffd",
        [("unknown", "T\ufffdky\ufffd")],
    )


def test_tags_whose_words_cannot_be_found_are_carried_by_the_model():
    model = script(
        {"a red door": "eine rote Tür", "red": "Rot", "a X1 red X2 door": "eine X1 rote X2 Tür"}
    )
    assert ask("a <b>red</b> door", model, "html") == ("eine <b>rote</b> Tür", [])


def test_a_warning_names_the_markup_that_was_lost():
    assert ask("run <code>ls</code>", lambda plain: ["los"], "html")[1] == [
        ("code", "<code>ls</code>")
    ]


@pytest.mark.parametrize("text", ["v{version} {n}px AT&amp;T", "Put {item} in box 1 of x 2"])
def test_a_model_that_copies_changes_nothing(text):
    assert ask(text, lambda plain: [plain])[0] == text


@pytest.mark.parametrize(
    "page", ["10<sup>6</sup> in 6 wells", "<del>cheap</del><ins>free</ins>", "at <time>noon</time>"]
)
def test_markup_does_not_join_what_it_keeps_apart(page):
    assert ask(page, lambda plain: [plain.upper()], "html")[0].lower() == page


def test_an_acronym_does_not_put_a_script_without_case_in_capitals():
    assert is_in_capitals("SAVE THE FILE") and not is_in_capitals("HTMLファイルを保存")


def test_the_families_punctuation(vocabulary):
    def normalised(scheme, spelling, reader):
        english = replace(vocabulary["en"], spelling=spelling, reader=reader)
        family = Vocabulary({"en": english}, framing=vocabulary.framing.changed(scheme=scheme))
        return punctuation_normalizer(family, "en")("“It’s” – 1\xa0000，１")

    own = vocabulary.source_tokenizer("en")
    pretrained = replace(own, pieces={"a": 3})
    assert normalised("codes", "eng_Latn", pretrained) == '"It\'s" - 1\xa0000，１'
    assert normalised("marian", None, pretrained) == '"It\'s" – 1\xa0000,1'
    for unchanged in (("codes", "en_XX", pretrained), ("marian", None, own)):
        assert normalised(*unchanged) == "“It’s” – 1\xa0000，１"


def test_training_text_gets_the_same_stand_ins_on_both_sides(vocabulary):
    replacer = SpanReplacer(vocabulary, EN_DE, [EN_DE])
    pair = ("Copy {a} to {b} in Łódź, {c}", "Nach {b} in Łódź {a} ko\xadpieren")
    assert replacer(pair) == ("Copy X1 to X2 in X3, {c}", "Nach X2 in X3 X1 kopieren")


def test_stand_in_examples_replace_words_that_translate_each_other(fresh):
    german = (" ".join(reversed(line.split())) for line in toy.lines(fresh, "train.de"))
    pairs = list(zip(toy.lines(fresh, "train.en"), german, strict=True))
    taught = list(StandInExamples(pairs, seed=1).mixed_into(pairs))
    examples = [pair for pair in taught if "X1" in pair[0]]
    assert len(examples) == len(pairs) // EXAMPLE_EVERY
    assert [pair for pair in taught if pair not in examples] == pairs
    words = dict(zip(toy.WORDS["en"], toy.WORDS["de"], strict=True))
    for source, target in examples:
        assert [words.get(word, word) for word in source.split()] == target.split()[::-1]


def test_unk_is_not_taught(vocabulary):
    writer = vocabulary.target_tokenizer("de")
    poor = replace(writer, pieces={p: row for p, row in writer.pieces.items() if p != "ü"})
    vocabulary = replace(
        vocabulary, languages={"en": vocabulary["en"], "de": replace(vocabulary["de"], writer=poor)}
    )
    sampler = Sampler([Bitext.of(EN_DE, [("door", "Tür")], vocabulary)], vocabulary)
    [batch] = sampler.batches(sampler.validation(100), 100)
    assert poor.unknown in batch.target.ids[batch.target.sentences == 0]
    assert poor.unknown not in batch.labels


def test_an_added_language_may_write_any_character(trained):
    view = Lineage.open(toy.stored(trained).overlay_folders(2)).view(Direction("en", "cs"))
    rows = {row for character in "Müler@€" for row in view.target.writer.encode(character)[1:]}
    assert len(rows) > 6 and rows <= set(view.target.outputs)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("direction", ["en-de", "en-cs", "fr-cs"])
def test_random_spans_survive_a_base_an_added_language_and_a_pivot(trained, direction, seed):
    check_spans(orchestrator.load("toy", store=trained / "store"), *direction.split("-"), seed)


def test_the_plain_call_logs_its_warnings(trained, caplog):
    message = "{n, plural, other {# dogs}}"
    with caplog.at_level(logging.WARNING, "orchestrator"):
        orchestrator.load("toy", store=trained / "store").translate(
            ["dog", message], source="en", target="de"
        )
    assert f"text 2: text was kept in the source's language: {message!r}" in caplog.messages


def verdict(warnings, **limits):
    """On 30 sentences with spans, the first of which have these warnings."""
    found = [[TextWarning(kind, "")] for kind in warnings] + [[]] * (30 - len(warnings))
    score = metrics.score(["a b c d"] * 30, ["a b c d"] * 30, "de", 0)
    score = metrics.with_integrity(score, [TextTranslation([""], 0, 0, own, True) for own in found])
    assessment = Assessment(scores={"valid": {"en-de": score}}, forgetting={}, samples=[])
    return judge(assessment, [EN_DE], Gate.model_validate(limits))


def test_the_gate_refuses_loops_and_lost_spans():
    assert "23.3% of en-de output loops" in verdict(["looping"] * 7).reasons[0]
    assert "50.0% of the 30 sentences" in verdict(["number"] * 15).reasons[0]
    assert "13.3% of en-de output loops" in verdict(["looping"] * 4).reasons[0]
    assert verdict(["looping"]).passed
    assert not verdict(["placeholder"], min_intact=100).passed
    assert not verdict(["looping"] * 30, min_bleu=0, max_off_target=100).passed


@pytest.fixture(scope="module")
def t5(tmp_path_factory):
    folder = tmp_path_factory.mktemp("t5")
    toy.run_here(folder, {"pretrained": "google-t5/t5-small"})
    return orchestrator.load("toy", store=folder / "store")


@pytest.mark.hub
def test_t5_small_keeps_meaning_and_grammar(t5):
    wanted = {
        "The shelf is 9 feet long.": "9 Fuß",
        "The bar is open until 12 am.": "bis 0",
        "%d photos were uploaded.": "%d Fotos",
        "The photo was sent to %@.": "%@ ge",
        "Open the [X9X]folder[X19X] now.": "[X9X]Ordner[X19X]",
    }
    results = t5.translate_with_warnings(list(wanted), source="en", target="de")
    for part, (text, warnings) in zip(wanted.values(), results, strict=True):
        assert part in text and not warnings


@pytest.mark.hub
def test_t5_small_keeps_spans_and_spells_what_it_has_no_token_for(t5):
    assert check_spans(t5, "en", "de") > 0.5
    texts = ["Add ½ cup of oil.", "Older people love Austria.", "CLOSE THE WINDOW."]
    results = t5.translate_with_warnings(texts, source="en", target="de")
    wanted = ["½ Tasse Öl", "Ältere Leute lieben Österreich", "FENSTER"]
    for part, (text, warnings) in zip(wanted, results, strict=True):
        assert part in text and not warnings
