"""Glossary terms: where they match, when they count as used, and how a model is brought to them."""

import random
import re

import pytest
import toy
from scripted import EN_DE, ask, script, small_vocabulary

from orchestrator.languages import Direction
from orchestrator.overlays.lineage import Lineage
from orchestrator.text.rules import TextRules
from orchestrator.text.term_examples import term_examples
from orchestrator.text.term_use import WantedTerm
from orchestrator.text.terms import alternatives
from orchestrator.vocabulary.shown_terms import encode_source, shown
from orchestrator.workspace.data_index import load_training_data

CART = (("cart", "Karren"),)
SHOWN = re.compile("\x01(.*?)\x02(.*?)\x03")


def matched(term, text, language="en"):
    return [text[m.start : m.end] for m in TextRules(((term, "x"),)).matches(text, language)]


@pytest.mark.parametrize(
    ("language", "term", "form"),
    [
        ("en", "cart", "Carts"),
        ("en", "child", "children"),
        ("en", "webhook", "webhooks"),
        ("en", "CDC", "CDCs"),
        ("en", "open issues", "open issue"),
        ("de", "Schiebekorb", "Schiebekörben"),
        ("de", "roter Faden", "roten Fadens"),
        ("cs", "nákupní košík", "nákupním košíku"),
        ("cs", "pes", "psovi"),
        ("ro", "vaccin", "vaccinului"),
        ("uk", "кошик", "кошиком"),
        ("hsb", "kniha", "knihow"),  # by the plain rule
        ("ko", "장바구니", "장바구니를"),
        ("ja", "カート", "カート"),
    ],
)
def test_a_term_matches_in_any_form(language, term, form):
    assert matched(term, f"12 {form}.", language) == [form]


@pytest.mark.parametrize(
    ("language", "term", "text"),
    [
        ("en", "cart", "cartoon carton care"),
        ("en", "organ", "organization"),
        ("en", "universe", "university"),
        ("en", "goods", "good"),
        ("en", "meeting", "they meet and met"),
        ("en", "confirmed cases", "confirm cases"),
        ("en", "US", "us USE Uses"),
        ("en", "Windows", "Window windows"),
        ("de", "Daten", "Datum"),
        ("hsb", "kniha", "knihownja"),
    ],
)
def test_another_word_is_no_form_of_it(language, term, text):
    assert matched(term, text, language) == []


@pytest.mark.parametrize(
    ("language", "term", "output", "is_used"),
    [
        ("de", "Anstieg", "wegen des Anstiegs", True),
        ("de", "Schiebekorb", "mit zwei Schiebekörben", True),
        ("de", "sich erholen", "Er erholt sich nur langsam", True),
        ("de", "sich anmelden", "Sie meldet sich morgen früh wieder an", True),
        ("de", "Grippe Welle", "die Grippe-Wellen", True),
        ("de", "Grippe Welle", "die Grippewelle", True),
        ("cs", "nákupní košík", "v nákupním košíku", True),
        ("ro", "mască", "măştile", True),
        ("de", "ändere deine Adresse", "Ändern Sie Ihre Adresse", True),
        ("de", "Daten Schutz", "die Kundendatenschutzregeln", True),
        ("ro", "virus", "viruşilor", True),
        ("de", "neues Virus", "neue Grippeviren", True),
        ("ro", "rotavirus", "rotavirusuri", True),
        ("ro", "a fi vaccinat", "au fost vaccinate", True),
        ("ja", "保存する", "保存しました", True),
        ("hsb", "kniha", "z knihu", True),
        ("de", "Mädel", "das Mädchen", False),
        ("de", "Korb", "der Warenkorb", False),
        ("de", "sich anmelden", "Sie meldet sich ab", False),
        ("de", "rote Karte", "ein roter Hut liegt neben der Karte", False),
        ("de", "rote Karte zeigen", "die Karte zeigen", False),
        ("en", "log in", "Log out now", False),
        ("de", "C++", "in C", False),
    ],
)
def test_a_term_is_used_in_any_form(language, term, output, is_used):
    assert bool(WantedTerm(term, language, False, False).places_in(output)) == is_used


@pytest.mark.parametrize(
    ("source", "cell", "expected"),
    [
        ("recover", "sich erholen, genesen", ["sich erholen", "genesen"]),
        ("cart", "Korb; kleiner alter Karren", ["Korb", "kleiner alter Karren"]),
        ("hold", "a sta / a pune în așteptare", ["a sta în așteptare", "a pune în așteptare"]),
        ("name, first", "Name, Vorname", None),
        ("Acme", "Acme, Inc.", None),
        ("BMU", "Amt für Umwelt, Natur und Sicherheit", None),
        ("carer", "Person, die andere Menschen pflegt", None),
        ("toggle", "Ein/Aus", None),
    ],
)
def test_an_entry_may_list_several_translations(source, cell, expected):
    assert alternatives(cell, source) == (expected or [cell])


def test_a_list_is_several_terms_where_the_glossary_is_turned_round():
    rules = TextRules((("genesen, sich erholen", "recover"), ("Ja, bitte", "sure")))
    assert [m.translations for m in rules.matches("Ja sie genesen", "de")] == [("recover",)]


@pytest.mark.parametrize("output", ["Wegen des Anstiegs", "Weil es zunimmt", "Weil es steigt"])
def test_a_sentence_with_any_form_of_any_translation_stays(output):
    terms = (("rise", "Anstieg"), ("rise", "steigen, zunehmen"))
    model = script({"Due to the rise": f"{output}|Der Anstieg"})
    assert ask("Due to the rise", model, terms=terms) == (output, [])


def test_a_compound_counts_only_where_the_source_has_two_words():
    model = script({"the fruit cart": "der Obstkarren", "the cart": "der Obstkarren|der Karren"})
    assert ask("the fruit cart", model, terms=CART) == ("der Obstkarren", [])
    assert ask("the cart", model, terms=CART) == ("der Karren", [])


@pytest.mark.parametrize("text", ["the cart time", "the time of carts"])
def test_a_term_may_begin_a_compound(text):
    assert ask(text, script({text: "die Karrenzeit"}), terms=CART) == ("die Karrenzeit", [])


def test_a_compound_may_hold_two_terms_and_a_plural():
    terms = (("virus", "Virus"), ("scanner", "Scanner"))
    model = script({"the virus scanner": "der Virenscanner"})
    assert ask("the virus scanner", model, terms=terms) == ("der Virenscanner", [])


@pytest.mark.parametrize("text", ["Museums close", "Museum close"])
def test_a_word_that_both_languages_spell_alike_inflects(text):
    model = script({text: "Museen schließen"})
    assert ask(text, model, terms=(("museum", "Museum"),)) == ("Museen schließen", [])


def test_a_name_keeps_its_case():
    model = script({"Ask Orange now": "Frag orange|Frag Orange"})
    assert ask("Ask Orange now", model, terms=(("Orange", "Orange"),)) == ("Frag Orange", [])


def test_a_model_that_was_trained_for_it_is_shown_the_term_and_inflects_it():
    model = script({"X1 of the carts": "X1 der Wagen", "X1 of the< carts= Korb>": "X1 der Körbe"})
    result = ask("{name} of the carts", model, reads_terms=True, terms=(("cart", "Korb"),))
    assert result == ("{name} der Körbe", [])


@pytest.mark.parametrize("reads_terms", [False, True])
def test_forcing_is_the_last_resort_and_warns(reads_terms):
    answers = {"the carts": "die Wagen", "the X1": "die X1"}
    answers |= {"the< carts= Karren>": "die Autos"} if reads_terms else {}
    result = ask("the carts", script(answers), reads_terms=reads_terms, terms=CART)
    assert result == ("die Karren", [("forced", "carts")])


def test_a_noun_is_not_forced_into_the_place_of_a_verb():
    model = script({"It was carted off": "Es wurde weggefahren"})
    assert ask("It was carted off", model, terms=CART) == (
        "Es wurde weggefahren",
        [("term", "carted")],
    )


def test_a_label_that_is_just_the_term_needs_no_model():
    assert ask("cart:", script({}), terms=CART) == ("Karren:", [])
    assert ask("carts", script({"carts": "Körbe"}), terms=(("cart", "Korb"),)) == ("Körbe", [])


def test_terms_match_whole_words_and_the_longest_first():
    terms = (*CART, ("shopping cart", "Warenkorb"), ("Go", "Go"))
    text = "Shopping cart, cart and cartoon go"
    model = script({text: "Wagen, Karren", "X1, cart and cartoon go": "X1, Karren und Comic gehen"})
    expected = "Warenkorb, Karren und Comic gehen", [("forced", "Shopping cart")]
    assert ask(text, model, terms=terms) == expected


def test_a_term_is_no_part_of_a_name_but_may_be_all_of_it():
    terms = (*CART, ("mail", "Post"), ("user_id", "Kennung"), ("user's", "Nutzer"))
    text, _ = ask("cart.js {cart} e-mail user_id user’s", lambda plain: [plain], terms=terms)
    assert text == "cart.js {cart} e-mail Kennung Nutzer"


@pytest.mark.parametrize("text", ["Cart", "carts"])
def test_a_requests_term_wins_over_the_versions_in_any_case_and_form(text):
    rules = TextRules(CART).over(TextRules((("Cart", "Korb"), ("carts", "Körbe"))))
    assert [match.translations for match in rules.matches(text, "en")] == [("Karren",)]


def test_a_shown_term_leaves_the_sentences_own_tokens_alone():
    vocabulary = small_vocabulary().with_terms(EN_DE)
    tokenizer = vocabulary.source_tokenizer("en")
    ids = encode_source(vocabulary, EN_DE, f"a {shown('cart', 'Korb')}, b")
    opening, middle, closing = (ids.index(tokenizer.pieces[f"<0x0{n}>"]) for n in (1, 2, 3))
    assert ids[middle + 1 : closing] == tokenizer.encode("Korb")
    assert ids[:opening] + ids[opening + 1 : middle] + ids[closing + 1 :] == tokenizer.encode(
        "a cart, b"
    )


def test_a_users_control_characters_show_no_term():
    text = "a \x01cart\x02Korb\x03 b"
    assert ask(text, lambda plain: [plain], reads_terms=True)[0] == text


def made_up_pairs(count):
    """Words translate one by one. After `to`, the target's word has the ending -om."""
    chance = random.Random(0)
    words = ["".join(chance.choices("bdfgklmnprstvz", k=6)) for _ in range(800)]
    lexicon = list(zip(words[:400], words[400:], strict=True))
    for _ in range(count):
        (a, x), (b, y), (c, z) = chance.sample(lexicon, 3)
        yield f"{a} {b} to {c}", f"{x} {y} {z}om"


def test_examples_show_a_dictionary_form_of_a_word_that_the_target_inflects():
    pairs = list(made_up_pairs(3000))
    examples = term_examples(pairs, Direction("en", "hsb"), seed=0)
    assert len(examples) >= len(pairs)
    inflected = 0
    for source, target in examples:
        terms = [word for _, term in SHOWN.findall(source) for word in term.split()]
        assert terms and all(term.removesuffix("om") in target for term in terms)
        inflected += any(f"{term}om" in target for term in terms)
    assert inflected > len(examples) / 5
    known = {word for _, target in pairs for word in target.split()}
    made_up = sum(not known.issuperset(target.split()) for _, target in examples)
    assert len(examples) / 5 < made_up < len(examples) * 4 / 5


def test_only_a_direction_that_was_trained_with_shown_terms_reads_them(project):
    for split, count in (("train", 1500), ("valid", 1520)):
        pairs = list(made_up_pairs(count))[-1500 if split == "train" else -20 :]
        for side, code in enumerate(("en", "hsb")):
            (project / "data" / f"sorbian-{split}.{code}").write_text(
                "\n".join(p[side] for p in pairs)
            )
    corpus = {"languages": ["en", "hsb"], "directions": ["en-hsb"]}
    corpus |= {"train": "data/sorbian-train", "valid": "data/sorbian-valid"}
    sorbian = toy.episode("sorbian", corpus, steps=2, method="delta")
    stored = toy.run_here(project, toy.base(), toy.CZECH, sorbian)

    lineage = Lineage.open(stored.overlay_folders(3))
    directions = [Direction(*name.split("-")) for name in ("en-de", "en-cs", "de-hsb", "en-hsb")]
    assert [d for d in directions if lineage.view(d).vocabulary.reads_terms(d)] == directions[-1:]
    stage = stored.data_stage(stored.version(3)).folder()
    data = load_training_data(stage, Lineage.open(stored.overlay_folders(1)))
    [examples], [corpus] = data.term_examples, data.train
    assert examples.size == pytest.approx(len(corpus) / 2, rel=0.1)
    assert data.vocabulary["hsb"].writer.pieces["<0x02>"] in examples.sources[0]
