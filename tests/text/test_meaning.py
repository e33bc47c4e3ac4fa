"""Numbers in words, units, dates, hours and separators keep their meaning, or are reported."""

import time

import pytest
from scripted import ask, script

from orchestrator.languages import Direction
from orchestrator.text.changes import corrected
from orchestrator.text.meaning import added_numbers, changes
from orchestrator.text.numerals import spelled_numbers


def checked(source, output, direction):
    """The output with its corrections, and the parts of the source that have none."""
    found = changes(source, output, Direction(*direction.split("-", 1)))
    text = corrected(output, (change.correction for change in found if change.correction))
    return text, [source[c.start : c.end] for c in found if not c.correction]


@pytest.mark.parametrize(
    ("language", "text", "values"),
    [
        ("en", "Sixty-four, or two hundred and five thousand", [64, 205_000]),
        ("en", "fifteen hundred tents, often the twenty-first", [1500]),
        ("de", "dreihundertzweiundvierzig Achtung tausend", [342, 1000]),
        ("fr", "quatre-vingt-dix-sept et vingt et un", [97, 21]),
        ("cs", "dvě stě čtyřicet tři", [243]),
        ("ro", "optzeci și șase", [86]),
        ("hsb", "tři", []),
    ],
)
def test_numbers_in_words_are_read(language, text, values):
    assert [number.value for number in spelled_numbers(text, language)] == values


@pytest.mark.parametrize(
    ("direction", "source", "output", "right"),
    [
        ("en-de", "9 feet of rope", "mit 9 Metern Seil", "mit 9 Fuß Seil"),
        ("en-de", "a nine-mile walk", "neun Kilometer Weg", "neun Meilen Weg"),
        ("en-fr", "2 pounds of flour", "2 kilos de farine", "2 livres de farine"),
        ("en-de", "take 20 mg", "nimm 20 g", "nimm 20 mg"),
        ("en-de", "at 70 mph", "mit 70 km/h", "mit 70 mi/h"),
        ("en-cs", "12 acres", "12 hektarů", "12 akrů"),
        ("de-en", "3 Esslöffel", "3 teaspoons", "3 tablespoons"),
        ("en-de", "4 billion stars", "4 Billionen Sterne", "4 Milliarden Sterne"),
        ("en-de", "only $30", "nur 30 Euro", "nur 30 $"),
        ("en-de", "at 12:30 am", "um 12:30 Uhr", "um 0:30 Uhr"),
        ("en-fr", "tomorrow at 8 p.m.", "demain à 8 heures", "demain à 20 heures"),
        ("en-de", "from 6 to 9 pm", "von 6 bis 9 Uhr", "von 18 bis 21 Uhr"),
        ("en-de", "from 9 to 5 pm", "von 9 bis 5 Uhr", "von 9 bis 17 Uhr"),
        ("en-de", "2,750.40 net", "2.750.40 netto", "2.750,40 netto"),
        ("en-de", "2,750.40 net", "2,750.40 netto", "2.750,40 netto"),
        ("en-de", "2,500 doses of 1.250", "2,500 Dosen zu 1.250", "2.500 Dosen zu 1,250"),
        ("de-en", "2.500 Gäste", "2.500 guests", "2,500 guests"),
    ],
)
def test_a_certain_fault_is_corrected(direction, source, output, right):
    assert checked(source, output, direction) == (right, [])


@pytest.mark.parametrize(
    ("direction", "source", "output", "span"),
    [
        ("en-de", "sixty-four keys", "sechsundvierzig Tasten", "sixty-four"),
        ("en-de", "sixty-four keys", "Tasten", "sixty-four"),
        ("en-cs", "Three men", "Čtyři muži", "Three"),
        ("en-de", "due in June", "fällig im Juli", "June"),
        ("en-cs", "due in June", "splatné v červenci", "June"),
        ("en-fr", "on Tuesday", "jeudi", "Tuesday"),
        ("en-de", "until 12 am", "bis 12 Uhr mittags", "12"),
        ("en-de", "at 6 am", "um 6 Uhr abends", "6"),
    ],
)
def test_another_value_is_reported(direction, source, output, span):
    assert checked(source, output, direction) == (output, [span])


def test_numbers_that_change_places_are_reported():
    output = "10 mg für 5 Tage"
    assert checked("5 mg for 10 days", output, "en-de") == (output, ["5 mg", "10 days"])


@pytest.mark.parametrize(
    ("direction", "source", "output"),
    [
        ("en-de", "the two sides", "beide Seiten"),
        ("en-de", "at half past six", "um halb sieben"),
        ("en-de", "in nineteen eighty-four", "im Jahr 1984"),
        ("en-cs", "with two dogs and three cats", "se dvěma psy a třemi kočkami"),
        ("fr-en", "cinq pour cent", "five percent"),
        ("en-de", "You may come in April", "Du darfst im April kommen"),
        ("en-cs", "in July", "v červenci"),
        ("en-fr", "at 5 in the morning", "à 5 heures du matin"),
        ("en-de", "a 5m budget", "ein Budget von 5 Millionen"),
        ("en-de", "6 feet", "6 Fuß (1,8 Meter)"),
        ("en-de", "5 pounds and 5 metres", "5 Pfund und 5 Meter"),
        ("en-de", "at 7 pm", "um 7 Uhr abends"),
        ("en-de", "7 guests at 7 pm", "7 Gäste um 19 Uhr"),
        ("en-de", "at 9 am on Monday", "um 9 Uhr am Montag"),
        ("en-ja", "at 7 pm", "午後7時に"),
        ("en-de", "Python 3.11, move(100,200), 1,000,000", "Python 3.11, move(100,200), 1,000,000"),
        ("de-en", "Host 192.168.100.200", "Host 192.168.100.200"),
        ("en-fr", "2,750.40", "2 750,40"),
        ("en-hsb", "three miles", "tři mile"),
    ],
)
def test_a_right_translation_is_left_alone(direction, source, output):
    assert checked(source, output, direction) == (output, [])


def test_a_hypothesis_with_the_right_unit_is_preferred_to_a_correction():
    model = script({"It is 3 miles away": "Es ist 3 Kilometer weg|Es liegt 3 Meilen entfernt"})
    assert ask("It is 3 miles away", model) == ("Es liegt 3 Meilen entfernt", [])


def test_a_misread_number_is_tried_again_in_digits():
    model = script({"X1 is sixty-four": "X1 ist sechsundvierzig", "X1 is 64": "X1 ist 64"})
    assert ask("{who} is sixty-four", model) == ("{who} ist 64", [])


def test_a_number_behind_a_stand_in_gets_the_targets_separators_and_code_does_not():
    model = script({"Pay 2,750.40 to X1": "Zahle 2.700 an X1", "Pay X1 to X2": "Zahle X1 an X2"})
    assert ask("Pay 2,750.40 to `2,500`", model) == ("Zahle 2.750,40 an `2,500`", [])


def test_another_month_and_a_number_from_nowhere_are_warned_of():
    assert ask("See you in June", script({"See you in June": "Bis Juli"}))[1] == [
        ("changed", "June")
    ]
    assert ask("It was built", script({"It was built": "Es wurde 1987 gebaut"}))[1] == [
        ("added", "1987")
    ]
    assert added_numbers("in the nineties, on the third", "in den 1990ern, am 3.", "en") == []


@pytest.mark.parametrize("unit", ["one ", "twenty-", "1,", "5 m ", "7 pm ", "hundertund", "1"])
def test_the_longest_sentence_is_checked_quickly(unit):
    text = unit * 200
    changes("five miles at 7 pm in May, 1,500", "x", Direction("en", "de"))  # loads CLDR's names
    began = time.process_time()
    changes(text, text, Direction("en", "de"))
    assert time.process_time() - began < 1
