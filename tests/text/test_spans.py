"""What counts as a protected span, and as a number that was kept."""

import pytest

from orchestrator.languages import Direction
from orchestrator.text.checks import failures
from orchestrator.text.numbers import NUMBER, lost_numbers
from orchestrator.text.rules import NO_RULES, TextRules
from orchestrator.text.spans import opaque_spans


@pytest.mark.parametrize(
    "span",
    [
        *"%s %d %05.2f %lld %@ %1$s %(name)s %(n).2f %1 %% %USER%".split(),
        *"{} {0} {0:>8,.2f} {user.name!r} {{name}} {{{raw}}} ${name} %{name} #{name} $HOME".split(),
        *[
            "{{ user | upper }}",
            "{% trans %}",
            "{n, number, ::percent}",
            "$t(key)",
            ":attribute",
            "{first name}",
            "__init__",
        ],
        "{n, plural, =0 {none} one {# of {total}} other {# files}}",
        *"<b> </b> <0> <br/> [X12X] &nbsp; &#8212; \\n `ls` ``a`b``".split(),
        *"--dry-run snake_case os.getcwd()".split(),
        *["https://a.example/x_(y)?q=1&r=%20#z", "www.example.org/a", "ann+x@mail.example.co.uk"],
        *["/etc/hosts", "~/.config/app", "../up/x.md", "src/app/main.py", "\\\\host\\share\\f"],
        "C:\\Program Files (x86)\\My App\\run.exe",
    ],
)
def test_a_span_is_found_without_the_punctuation_around_it(span):
    for text in (f"See {span}.", f"See ({span}), then go", f'{span} is "{span}"'):
        assert {found.written for found in opaque_spans(text, NO_RULES)} == {span}


@pytest.mark.parametrize(
    "text",
    [
        "Save 50% of it, or 20%off.",
        "He and/or she, his/her/their, km/h.",
        "It costs $5, i.e. 4 € a day: cheap.",
        "Use `this' or `that'.",
        "a < b and c > d",
        "Note:this {is no placeholder at all}, $5 /month",
    ],
)
def test_ordinary_text_has_none(text):
    assert opaque_spans(text, NO_RULES) == []


def test_spans_are_told_from_their_neighbours():
    spans = opaque_spans("Read %s:\\nThe [guide](docs/install) at 100%d", NO_RULES)
    assert [span.written for span in spans] == ["%s", "\\n", "docs/install", "%d"]


def test_a_users_pattern_comes_before_the_built_in_ones():
    spans = opaque_spans("Ask [[Team {x}]] or {y}", TextRules(patterns=(r"\[\[.*?\]\]", "z*")))
    assert [(s.kind, s.written) for s in spans] == [
        ("pattern", "[[Team {x}]]"),
        ("placeholder", "{y}"),
    ]


@pytest.mark.parametrize(
    ("source", "translation", "language", "lost"),
    [
        ("1,499.95", "1.499,95", "de", []),
        ("1,499.95", "1\u202f499,95", "fr", []),
        ("100,000", "1,00,000", "hi", []),
        ("12000", "12.000", "de", []),
        ("at 7 pm", "um 19 Uhr", "de", []),
        ("at 7:30 p.m.", "à 19 h 30", "fr", []),
        ("um 19:00", "at 7 pm", "en", []),
        ("3 dogs", "drei Hunde", "de", []),
        ("the 2nd", "der zweite", "de", []),
        ("3 dogs", "三匹の犬", "ja", []),
        ("3 dogs", "psy", "hsb", ["3"]),
        ("at 12 am", "um 24 Uhr", "de", []),
        ("in 2024", "في ٢٠٢٤", "ar", []),
        ("5/26/2024", "26.05.2024", "de", []),
        ("2024-05-26", "26.5.2024", "de", []),
        ("from 7 to 9 pm", "von 19 bis 21 Uhr", "de", []),
        ("at 7 in the evening", "um 19 Uhr", "de", []),
        ("the 19th century", "secolul al XIX-lea", "ro", []),
        ("the 18th century", "le XVIIIe siècle", "fr", []),
        ("250 million", "2億5000万", "ja", []),
        ("-$50 or .5", "-50 $ ou 0,5", "fr", []),
        ("7 dogs", "19 Hunde", "de", ["7"]),
        ("1 tablet once a day", "einmal am Tag 10 Tabletten", "de", ["1"]),
        ("5 mg", "fünfzig mg", "de", ["5"]),
        ("6 mg", "sixty mg", "en", ["6"]),
        ("-$50", "50 $", "fr", ["-$50"]),
        (".5 mg", "5 mg", "de", [".5"]),
        ("20 C", "-20 C", "de", ["20"]),
        ("1.500 mg", "1500 mg", "de", ["1.500"]),
        ("1,499.95", "1 495,95", "de", ["1,499.95"]),
        ("1.5 mg", "15 mg", "de", ["1.5"]),
        ("500", "1.500", "de", ["500"]),
        ("May 26", "20. Mai", "de", ["26"]),
        ("at 7 am", "um 19 Uhr", "de", ["7"]),
        ("-20 °C", "20 °C", "de", ["-20"]),
        ("agent 007", "Agent 7", "de", ["007"]),
        ("3 dogs", "Hunde", "de", ["3"]),
        ("3 dogs", "dreizehn Hunde", "de", ["3"]),
        ("3 dogs", "4 psy", "hsb", ["3"]),
        ("40 by 40", "40 mal", "de", ["40"]),
    ],
)
def test_a_number_may_change_its_form_but_not_its_digits(source, translation, language, lost):
    numbers = list(NUMBER.finditer(source))
    assert [
        number[0] for number in lost_numbers(numbers, translation, Direction("en", language))
    ] == lost


@pytest.mark.parametrize(
    ("source", "output", "kinds"),
    [
        ("Thursday, 17 September", "jeudi jeudi jeudi 17 septembre", ["looping"]),
        ("A dog runs.", "Ein Hund und ein Hund und ein Hund und", ["looping"]),
        ("It is very very very cold.", "Es ist sehr sehr sehr kalt.", []),
        ("Pay 1000000 now.", "1000000 jetzt jetzt jetzt.", ["looping"]),
        ("Pay 100000000000.", "Zahle 100000000000.", []),
        ("Shipping", "Schifffahrt", []),
        ("An invalid date given: “X1”", "An invalid date given: „X1“", ["untranslated"]),
        ("Bank of New York", "Bank of New York", []),
        ("A dog runs.", ".", ["empty"]),
        ("The dog that we saw in the park runs across the street.", "Der Hund.", ["short"]),
        ("The dog that we saw in the park runs across the street.", "公园的狗跑过街道。", []),
    ],
)
def test_failed_output_is_recognised(source, output, kinds):
    assert [warning.kind for warning in failures(source, output)] == kinds
