"""Identifying languages that py3langid lacks. The samples are place names from CLDR."""

import codecs
import itertools

import pytest
from babel import Locale

from orchestrator.corpora.identification import Detector, Identifier, samples_of
from orchestrator.corpora.profiles import stock_model
from orchestrator.evaluation.off_target import off_target_percent
from orchestrator.languages import Direction


def lines(code):
    """Lines of four names: half of them to learn from, and the other half to identify."""
    names = list(Locale.parse(code, sep="-").territories.values())
    every = [", ".join(names[start : start + 4]) for start in range(0, len(names) - 3, 4)]
    return every[::2], every[1::2]


def share_found(identifier, code):
    _, unseen = lines(code)
    return sum(identifier.best(line)[0] == code for line in unseen) / len(unseen)


def learning(*codes):
    return {code: lines(code)[0] for code in codes}


@pytest.mark.parametrize("added", ["hsb", "os", "ckb", "chr", "syr"])
def test_an_unknown_language_is_learned_from_samples(added):
    languages = ["en", "de", "ru", "ar", added]
    identifier = Identifier(languages, learning("en", added))
    assert identifier.knows(added) and not Identifier(languages).knows(added)
    assert share_found(identifier, added) > 0.85
    assert identifier.surely("The children are playing in the garden.") == "en"
    assert identifier.surely("Die Kinder spielen hinter dem Haus.") == "de"
    assert identifier.surely("Дети играют в саду за нашим домом.") == "ru"


def test_a_script_without_ngrams_is_still_identified_with_confidence():
    identifier = Identifier(["en", "ar", "syr"], learning("syr"))
    assert {identifier.surely(line) for line in lines("syr")[1]} == {"syr"}


def test_a_language_without_samples_does_not_pass_for_another():
    assert Identifier(["en", "de", "hsb"]).best("Dźěći hraja w zahrodźe za našim domom.")[1] < 0.1


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("nb", "Barna leker i hagen bak huset vårt."),
        ("fil", "Naglalaro ang mga bata sa hardin."),
        ("pbt-Arab", "ماشومان زموږ د کور شاته په باغ کې لوبې کوي."),
        ("quy-Latn", "Wawakunaqa wasiyku qipapim pukllachkanku."),
    ],
)
def test_a_language_that_py3langid_labels_otherwise_needs_no_samples(code, text):
    assert Identifier(["en", "de", code]).best(text)[0] == code


@pytest.mark.parametrize("pair", [("sr", "sr-Latn"), ("zh", "zh-Hant")])
def test_two_scripts_of_a_language_are_told_apart(pair):
    identifier = Identifier(["en", *pair], learning(*pair))
    assert min(share_found(identifier, code) for code in pair) > 0.85


@pytest.mark.parametrize("samples", [{}, dict.fromkeys(["pt-BR", "pt-PT"], lines("pt")[0])])
def test_varieties_that_look_alike_share_the_confidence(samples):
    identifier = Identifier(["en", "pt-BR", "pt-PT"], samples)
    text = "As crianças não estão no jardim."
    assert identifier.best(text) == ("pt-BR", pytest.approx(0.5, abs=0.02))
    assert identifier.surely(text) == "pt"


def test_samples_change_nothing_when_py3langid_knows_every_language():
    languages = ["en", "de", "cs", "pt-BR"]
    plain, misled = Identifier(languages), Identifier(languages, {"en": lines("cs")[0]})
    for text in ["", "dog", *lines("cs")[1]]:
        assert plain.probabilities(text) == misled.probabilities(text)
    assert len(stock_model().labels) > 100


@pytest.mark.parametrize("sentences", [[], [""], ["12", "\ud800"]])
def test_useless_samples_do_no_harm(sentences):
    identifier = Identifier(["en", "hsb"], {"hsb": sentences})
    assert identifier.surely("The children are playing in the garden.") == "en"
    assert identifier.best("")[1] <= 0.5


def test_samples_are_the_validation_sentences_once_each():
    there = Direction("en", "hsb")
    valid = {there: [("yes", "haj"), ("no", "ně")], there.reverse: [("haj", "yes")]}
    held_out = {"valid": valid, "test": {there: [("water", "woda")]}}
    assert samples_of(held_out) == {"en": ["yes", "no"], "hsb": ["haj", "ně"]}


def test_the_gate_sees_the_wrong_language_in_place_of_an_added_one():
    languages, samples = ["en", "de", "hsb"], learning("en", "hsb")
    pairs = list(zip(samples["en"], samples["hsb"], strict=False))
    german = ["Die Kinder spielen hinter dem Haus."] * len(pairs)
    sorbian = list(itertools.islice(itertools.cycle(lines("hsb")[1]), len(pairs)))
    assert off_target_percent(german, pairs, "hsb", languages) == 0
    assert off_target_percent(german, pairs, "hsb", languages, samples) > 85
    assert off_target_percent(sorbian, pairs, "hsb", languages, samples) < 10


def test_the_gate_does_not_recognise_a_reference_by_having_learned_it():
    pair = ("A cat.", codecs.encode("The children are playing in the garden.", "rot13"))
    output = "Die Kinder spielen hinter dem Haus."
    languages, samples = ["en", "de", "hsb"], {"hsb": [pair[1]]}
    assert Identifier(languages, samples).surely(pair[1]) == "hsb"
    assert off_target_percent([output], [pair], "hsb", languages, samples) == 0


def test_a_detector_knows_learned_languages_and_those_it_does_not_expect():
    detector = Detector(["en", "hsb"], learning("en", "hsb"))
    found = [next(iter(detector.probabilities(line))) for line in lines("hsb")[1]]
    assert found.count("hsb") > 0.9 * len(found)
    assert detector.probabilities("Die Kinder spielen hinter dem Haus.")["de"] > 0.9
