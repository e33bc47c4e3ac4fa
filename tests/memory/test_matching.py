"""Exact and near matches, without a model."""

import random

import pytest
from rapidfuzz.distance import Levenshtein

from orchestrator.memory.index import Entry, Index, read_entries, write_entries
from orchestrator.memory.memory import LEAST_MATCH, Memory


def memory_of(*entries, language="de"):
    return Memory(language, (Index.of(Entry(*entry) for entry in entries),))


@pytest.mark.parametrize(
    ("source", "target", "text", "expected"),
    [
        ("Save", "Speichern ", "  Save\n", "  Speichern\n"),
        ("Café", "Kaffee", "Cafe\u0301", "Kaffee"),
        ("Hi, %s!", "Hallo,  %s!", "Hi,  {name}!", "Hallo,  {name}!"),
        ("{a} of {b}", "{b}: {a}", "{x} of {y}", "{y}: {x}"),
        ("Page 2 of 7", "Seite 2 von 7", "Page 7 of 30", "Seite 7 von 30"),
        ("Costs 2.50", "Kostet 2,50", "Costs 3.75", "Kostet 3,75"),
        ("One\ntwo", "Eins\nzwei", "One\ntwo", "Eins\nzwei"),
        ("One\ntwo", "Eins\nzwei", "One two", "Eins zwei"),
        ("Walk 5 miles", "Geh 8 km", "Walk 5 miles", "Geh 8 km"),
        ("One two", "Eins zwei", "One\ntwo", None),
        ("Save", "Speichern", "save", None),
        ("Walk 5 miles", "Geh 8 km", "Walk 6 miles", None),
        ("Walk 5 miles", "Geh 5 Meilen (8 km)", "Walk 6 miles", None),
        ("{a} of {b}", "{b}: {a}", "%s of %d", None),
        ("3 of 3", "3 von 3", "3 of 4", None),
        ("Use IPv4", "Nimm IPv4", "Use IPv6", None),
        ("Send %s", "Sende %s", "Send 5", None),
        ("Got %s", "Habe %s", "Got {n, plural, one {# file} other {# files}}", None),
        ("At 12:30 PM", "Um 12:30 Uhr", "At 7:30 PM", None),
        ("Open %s", "Ouvrir l'%s", "Open {name}", None),
    ],
)
def test_an_exact_match_gets_its_own_variables_or_is_none(source, target, text, expected):
    assert memory_of((source, target)).exact(text) == expected


def test_a_number_is_carried_over_only_within_its_plural_form():
    memory = memory_of(("2 files", "2 soubory"), language="cs")
    assert [memory.exact(f"{n} files") for n in (4, 5)] == ["4 soubory", None]


def test_the_same_context_wins_and_then_the_newest():
    old = Index.of([Entry("May", "Mai", "month", 2), Entry("May", "darf", "", 2)])
    new = Index.of([Entry("May", "kann", "", 3), Entry("May", "mag", "", 3)])
    for memory in (Memory("de", (old, new)), Memory("de", (new, old))):
        assert [memory.exact("May", c) for c in ("month", "", "verb")] == ["Mai", "mag", "mag"]
    assert (
        memory_of(("Page 1", "Startseite"), ("Page 2", "Seite 2")).exact("Page 1") == "Startseite"
    )


def test_a_key_chooses_but_does_not_keep_a_correction_from_others():
    memory = memory_of(
        ("Cart", "Karre", "", 1, "a"), ("Cart", "Korb", "", 2, "b"), ("Cart", "Wagen")
    )
    assert [memory.exact("Cart", key) for key in ("a", "", "c")] == ["Karre", "Korb", "Korb"]


def test_a_sentence_of_scored_text_is_hidden_too():
    memory = memory_of(("Go home.", "Geh heim."), ("Sit down. Be still.", "Sitz. Ruhe."))
    memory = memory.without([("Stop. Go home.", "Halt. Ab."), ("Sit down.", "Platz.")])
    assert not (memory.exact("Go home.") or memory.near("Sit down."))


def test_scored_text_and_its_twins_are_hidden():
    memory = memory_of(
        ("Open the file", "Datei öffnen"),
        ("open the file %s.", "öffne %s"),
        ("Open the document", "Datei öffnen!"),
        ("Open the door", "Tür öffnen"),
    ).without([("Open the file", "Datei öffnen")])
    assert memory.exact("Open the file") is None
    assert [match.target for match in memory.near("Open the file")] == ["Tür öffnen"]


def test_chinese_is_matched_by_characters():
    [match] = memory_of(("打开这个文件", "Open this file"), ("关闭窗口", "Close")).near(
        "删除这个文件"
    )
    assert (match.target, match.percent) == ("Open this file", 66)


@pytest.mark.parametrize("seed", range(3))
def test_every_stored_pair_comes_back_and_the_nearest_is_found(seed, tmp_path):
    chance = random.Random(seed)
    vocabulary = ["".join(chance.choices("abcčdéßж", k=5)) for _ in range(60)]

    def sentence():
        return " ".join(chance.sample(vocabulary, chance.randint(1, 6)))

    pairs = {sentence(): f'{sentence()} "\\ \u2028'.strip() for _ in range(1000)}
    write_entries((Entry(*pair) for pair in pairs.items()), tmp_path / "file")
    assert {entry[:2] for entry in read_entries(tmp_path / "file")} == set(pairs.items())
    memory = Memory("de", (Index.load(tmp_path / "file"),))
    assert all(memory.exact(source) == target for source, target in pairs.items())
    for query in (sentence() for _ in range(100)):
        best = max(Levenshtein.normalized_similarity(query.split(), s.split()) for s in pairs)
        expected = [min(99, int(100 * best))] if best >= LEAST_MATCH else []
        assert [match.percent for match in memory.near(query)[:1]] == expected
