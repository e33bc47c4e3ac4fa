"""The text layer around models: scripted ones, the toy with its added language, and t5-small."""

import logging
import re
from dataclasses import replace

import pytest
import toy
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
from orchestrator.text.layer import Text, TextLayer, TextTranslation
from orchestrator.text.rules import TextRules
from orchestrator.text.search import Hypothesis
from orchestrator.text.training import EXAMPLE_EVERY, SpanReplacer, StandInExamples
from orchestrator.text.warnings import TextWarning
from orchestrator.vocabulary.punctuation import punctuation_normalizer
from orchestrator.vocabulary.tokenizer import train_sentencepiece
from orchestrator.vocabulary.vocabulary import Vocabulary

EN_DE = Direction("en", "de")


@pytest.fixture(scope="module")
def vocabulary():
    """It has printable ASCII and ä, ö and ü, and spells all else in bytes."""
    text = ["".join(map(chr, range(32, 127))) + "äöü"] * 9
    return Vocabulary().grow([EN_DE], dict.fromkeys(EN_DE, train_sentencepiece(text, 400)))


@pytest.fixture
def ask(vocabulary):
    """Translates with a function from a plain sentence to its hypotheses. `?` is <unk>."""
    tokenizer = vocabulary.source_tokenizer("en")

    def rows(output):
        [question_mark] = tokenizer.encode("a?")[-1:]
        return [
            tokenizer.unknown if row == question_mark else row for row in tokenizer.encode(output)
        ]

    def ask(text, model, format="text", **rules):
        def search(queries):
            beams = (model(tokenizer.decode(query.ids)) for query in queries)
            return [[Hypothesis(rows(output), -1) for output in beam] for beam in beams]

        texts = [Text(text, format, TextRules(**rules))]
        [result] = TextLayer(vocabulary, EN_DE).translate(texts, search, 1)
        return result.candidates[0], list(result.warnings)

    return ask


def script(answers):
    return lambda plain: answers[plain].split("|")


def test_a_sentence_without_spans_gets_the_best_hypothesis_even_if_it_loops(ask):
    model = script({"A dog.": "Hund Hund Hund|Ein Hund."})
    assert ask("A dog.", model) == ("Hund Hund Hund", [("looping", "hund hund hund")])


def test_spans_move_with_their_stand_ins(ask):
    model = script({"X1 sent X2 to X3.": "An X3 hat X1 X2 gesandt."})
    assert ask("{who} sent 50 µg to Łódź.", model) == ("An Łódź hat {who} 50 µg gesandt.", [])


@pytest.mark.parametrize(
    "wrong", ["X1 von", "X1 von X2 X2", "X2 hat X1", "X1 von X2 X3", "X X1 von X2"]
)
def test_a_hypothesis_that_loses_repeats_swaps_or_invents_one_is_passed_over(ask, wrong):
    assert ask("%s of %d", script({"X1 of X2": f"{wrong}|X1 von X2"})) == ("%s von %d", [])


def test_a_changed_number_is_tried_again_behind_a_stand_in(ask):
    model = script({"May 26 or 3": "20. Mai oder 3", "May X1 or 3": "X1. Mai oder drei"})
    assert ask("May 26 or 3", model) == ("26. Mai oder drei", [])


def test_a_model_that_copies_no_letters_gets_numerals(ask):
    assert ask("Hi {name}", script({"Hi X1": "Hallo", "Hi 41": "Hallo 41"})) == ("Hallo {name}", [])


def test_what_no_attempt_keeps_stays_in_its_place_with_a_warning(ask):
    def model(plain):
        return [re.sub(r"X?\d+", "", plain).upper()]

    expected = ("OPEN ({file}) NOW!", [("placeholder", "{file}")])
    assert ask("open ({file}) now!", model) == expected


def test_text_that_looks_like_a_stand_in_is_not_taken_for_one(ask):
    assert ask("X1 is {car}", script({"X1 is X2": "X2 ist X1"})) == ("{car} ist X1", [])


def test_capitals_are_read_as_a_sentence_and_spans_keep_their_case(ask):
    model = script({"I open X1 now": "Ich öffne X1 groß"})
    assert ask("I OPEN {file} NOW", model) == ("ICH ÖFFNE {file} GROSS", [])


def test_emoji_at_the_ends_and_a_sentence_of_spans_need_no_model(ask):
    assert ask("🎉 Good job 👩‍🔬", script({"Good job": "Gut so"})) == ("🎉 Gut so 👩‍🔬", [])
    assert ask("{a}: 12.5", script({})) == ("{a}: 12.5", [])


def test_kept_text_that_is_language_is_reported(ask):
    message = "{n, plural, one {# file} other {# files}}"
    assert ask(message, script({})) == (message, [("untranslated", message)])
    russian = "Привет, как твои дела?"
    assert [warning.kind for warning in ask(russian, script({}))[1]] == ["untranslated"]


def test_unk_is_spelled_from_the_language_or_shown(ask):
    assert ask("a", script({"a": "?sterreich hat ?pfel und ?l"})) == (
        "Österreich hat Äpfel und Öl",
        [],
    )
    assert ask("a", script({"a": "in T?ky?"})) == (
        "in T\ufffdky\ufffd",
        [("unknown", "T\ufffdky\ufffd")],
    )


def test_tags_whose_words_cannot_be_found_are_carried_by_the_model(ask):
    model = script(
        {"a red door": "eine rote Tür", "red": "Rot", "a X1 red X2 door": "eine X1 rote X2 Tür"}
    )
    assert ask("a <b>red</b> door", model, "html") == ("eine <b>rote</b> Tür", [])


def test_a_warning_names_the_markup_that_was_lost(ask):
    assert ask("run <code>ls</code>", lambda plain: ["los"], "html")[1] == [
        ("code", "<code>ls</code>")
    ]


def test_terms_match_whole_words_and_the_longest_first(ask):
    terms = (("cart", "Karren"), ("shopping cart", "Warenkorb"), ("Go", "Go"))
    text = "Shopping cart, cart and cartoon go"
    model = script({text: "Wagen, Karren", "X1, cart and cartoon go": "X1, Karren und Comic gehen"})
    assert ask(text, model, terms=terms) == ("Warenkorb, Karren und Comic gehen", [])


def test_a_term_is_no_part_of_a_name_but_may_be_all_of_it(ask):
    terms = (("cart", "Karren"), ("mail", "Post"), ("user_id", "Kennung"), ("user's", "Nutzer"))
    text, _ = ask("cart.js {cart} e-mail user_id user’s", lambda plain: [plain], terms=terms)
    assert text == "cart.js {cart} e-mail Kennung Nutzer"


def test_a_requests_term_wins_over_the_versions_in_any_case():
    rules = TextRules((("cart", "Karren"),)).over(TextRules((("Cart", "Korb"),)))
    assert list(rules.matches("Cart")) == [(0, 4, "Karren")]


@pytest.mark.parametrize("text", ["v{version} {n}px AT&amp;T", "Put {item} in box 1 of x 2"])
def test_a_model_that_copies_changes_nothing(ask, text):
    assert ask(text, lambda plain: [plain])[0] == text


@pytest.mark.parametrize(
    "page", ["10<sup>6</sup> in 6 wells", "<del>cheap</del><ins>free</ins>", "at <time>noon</time>"]
)
def test_markup_does_not_join_what_it_keeps_apart(ask, page):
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
def test_t5_small_keeps_spans_and_spells_what_it_has_no_token_for(t5):
    assert check_spans(t5, "en", "de") > 0.5
    texts = ["Add ½ cup of oil.", "Older people love Austria.", "CLOSE THE WINDOW."]
    results = t5.translate_with_warnings(texts, source="en", target="de")
    wanted = ["½ Tasse Öl", "Ältere Leute lieben Österreich", "FENSTER"]
    for part, (text, warnings) in zip(wanted, results, strict=True):
        assert part in text and not warnings
