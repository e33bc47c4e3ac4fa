"""No held-out pair has a twin in training, and what that costs is counted."""

import json
import random
from collections import Counter
from contextlib import suppress

import pytest
import toy
from test_corpus import load, read, sentences, word

from orchestrator import GateRefusal
from orchestrator.cli.check import check
from orchestrator.controller.planning import resolve_plan
from orchestrator.corpora.cleaning import CleaningStats, PairVerdict
from orchestrator.corpora.corpus import read_corpora
from orchestrator.corpora.monolingual import Monolingual, text_location
from orchestrator.corpora.reserved import Reserved
from orchestrator.corpora.twins import usual_held_out, wording
from orchestrator.errors import InputError
from orchestrator.plan.corpora import CorpusSpec
from orchestrator.plan.loader import load_plan
from orchestrator.progress import unwatched
from orchestrator.store.files import fingerprint
from orchestrator.store.models import Store
from orchestrator.text.patterns import PATTERNS

SPANS = [
    *("%s", "%(name)s", "%1$d", "%.2f", "%count%", "{}", "{name}", "{0:.2f}", "${user}", "$HOME"),
    *("{{ user.name }}", "{% url 'home' %}", "{n, number, integer}", ":attribute", "&nbsp;"),
    *("<b>", '<a href="/x">', "`git log`", "--force", "user_id", "AB-12345", "X9Z", "@anna"),
    *("https://a.example/b?c=d", "www.example.org", "a.b@c.example", "/usr/bin", "src/main.py"),
    *("C:\\Users\\a.txt", "notes.txt"),
]


def spec_of(folder, name, pairs, languages=("en", "cs"), split="train", **keys):
    (folder / f"{name}.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in pairs), "utf-8")
    return CorpusSpec(languages=languages, **{split: f"{name}.tsv"}, **keys)


def templates(count, size):
    return [(f"{a} {n}", f"{b} {n}") for a, b in sentences(count) for n in range(size)]


@pytest.mark.parametrize("span", SPANS)
def test_a_span_of_the_text_layer_is_no_part_of_the_wording(span):
    assert any(pattern.expression.fullmatch(span) for pattern in PATTERNS)
    assert wording(f"Open {span} now.") == wording("OPEN, 12 now!") == "opennow"
    assert wording(f"「{span}」を開く") == "を開く"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("किताब", "कातिब"),
        ("user_id", "first_name"),
        ("byt", "být"),
        ("A 3-year-old boy", "A boy"),
        ("50% of them", "50% if them"),
        ("{n, plural, one {a new file}}", "{n, plural, one {an old folder}}"),
        ("3匹の犬", "3匹の猫"),
    ],
)
def test_other_words_are_no_twins(first, second):
    assert wording(first) != wording(second)


@pytest.mark.parametrize("seed", range(30))
def test_whole_groups_are_held_out_whatever_the_order(seed, tmp_path):
    chance = random.Random(seed)
    size = chance.randint(30, 400)
    stems = int(size * chance.uniform(1.2, 6))

    def side(prefix):
        stem = prefix + word(chance.randrange(stems))
        parts = [chance.choice([stem, stem.upper()]), chance.choice(["", "7", "…", *SPANS])]
        return stem, " ".join(parts).strip()

    drawn = [(side("sourceword"), side("targetword")) for _ in range(size)]
    stems_of = {(source[1], target[1]): {source[0], target[0]} for source, target in drawn}
    pairs = list(stems_of)
    corpus = load(tmp_path, train=pairs)
    valid, train = corpus.held_out["valid"], list(corpus.training_pairs())
    assert {s for p in valid for s in stems_of[p]}.isdisjoint(s for p in train for s in stems_of[p])
    assert len(valid) == usual_held_out(len(pairs))
    unused = corpus.stats["train"].dropped.get("twin_of_held_out", 0)
    assert len(valid) + len(train) + unused == len(pairs) and unused <= len(pairs) / 5
    chance.shuffle(pairs)
    again = load(tmp_path, train=pairs)
    assert (set(again.held_out["valid"]), again.stats) == (set(valid), corpus.stats)


def test_a_giant_group_stays_in_training(tmp_path):
    varied = sentences(1000)
    giant = [(source, "Děti si hrají.") for source, _ in varied[50:]]
    corpus = load(tmp_path, train=giant + varied[:50])
    assert (corpus.held_out["valid"], list(corpus.training_pairs())) == (varied[:50], giant)
    assert "only 50 of 200 pairs can be held out, since 950 of" in next(corpus.warnings())


def test_no_group_dominates_the_held_out_text(tmp_path):
    corpus = load(tmp_path, train=templates(50, 40))
    sizes = Counter(wording(source) for source, _ in corpus.held_out["valid"])
    assert list(sizes.values()) == [20] * 10
    assert corpus.stats["train"].dropped == {"held_out": 200, "twin_of_held_out": 200}
    assert sizes.keys().isdisjoint(wording(source) for source, _ in corpus.training_pairs())
    assert len(load(tmp_path, train=templates(2, 100)).held_out["valid"]) == 1


@pytest.mark.parametrize(
    ("pairs", "cause"),
    [
        (
            [(a, "Děti si hrají.") for a, _ in sentences(99)],
            "99 of the 99 usable pairs have a twin",
        ),
        (templates(1, 99), "99 of the 99 usable pairs have a twin"),
        ([(a, a) for a, _ in sentences(99)], "both sides are identical in 99 of the 99"),
        (sentences(1), "there is only one usable pair"),
    ],
)
def test_a_text_of_which_nothing_can_be_held_out_is_refused(pairs, cause, tmp_path):
    with pytest.raises(InputError, match=rf"train.tsv: nothing can be held .*{cause}.* as valid"):
        load(tmp_path, train=pairs)


@pytest.mark.parametrize("split", ["valid", "test"])
def test_twins_of_named_text_are_kept_out_of_training(split, tmp_path):
    twins = [
        ("Delete 3 files", "Vymazat"),
        ("Erase", "Smazat 3 soubory"),
        ("delete %d files!", "Pryč"),
    ]
    corpus = load(
        tmp_path, train=twins + sentences(9), **{split: [("Delete 3 files", "Smazat 3 soubory")]}
    )
    assert corpus.stats["train"].dropped["twin_of_held_out"] == 3
    assert set(twins).isdisjoint([*corpus.training_pairs(), *corpus.held_out["valid"]])


def test_a_training_text_of_nothing_but_twins_is_refused(tmp_path):
    pairs = templates(1, 20)
    with pytest.raises(InputError, match=r"train.tsv: .*19 twin_of_held_out.*train on text that"):
        load(tmp_path, train=pairs[1:], valid=pairs[:1])


def test_what_one_corpus_holds_out_leaves_the_others_of_its_entry(tmp_path):
    pairs = sentences(100)
    first = spec_of(tmp_path, "first", pairs)
    second = spec_of(tmp_path, "second", [(f"{b}!", f"{a}!") for a, b in pairs], ("cs", "en"))
    corpora = read_corpora([first, second], tmp_path, Reserved())
    held_out = {wording(side) for c in corpora for pair in c.held_out["valid"] for side in pair}
    assert held_out.isdisjoint(wording(pair[0]) for c in corpora for pair in c.training_pairs())


def test_a_correction_of_earlier_validation_text_is_counted_and_told(fresh, capsys):
    source = toy.lines(fresh, "valid.en")[0]
    spec_of(fresh, "edits", [(source, "ganz anders"), *sentences(20)], ("en", "de"))
    edits = toy.episode("edits", {"languages": ["en", "de"], "train": "edits.tsv"}, continues=True)
    path, notes = toy.write_plan(fresh, toy.base(), edits), []
    check(path, Store.at(fresh / "store"), as_json=True, estimate=False)
    shown = json.loads(capsys.readouterr().out)
    assert shown["corpora"][-2]["dropped"] == {"held_out": 4, "twin_of_held_out": 1}
    [warning] = [warning for warning in shown["warnings"] if "not trained on" in warning]
    assert warning.startswith("edits.tsv: 1 of 21 pairs") and repr(source) in warning
    resolve_plan(load_plan(path), toy.stored(fresh), lambda progress: notes.append(progress.note))
    assert f"warning: {warning}" in notes


def test_twins_of_held_out_lines_are_not_back_translated(tmp_path):
    corpus = load(tmp_path, train=[("a dog", "pes")], valid=[("2 cats", "2 kočky")])
    (tmp_path / "plain.txt").write_text("3 Kočky!\nDěti si hrají.\n", "utf-8")
    text = Monolingual("cs", text_location("plain.txt", "cs", tmp_path), [corpus])
    assert text.stats.dropped == {"twin_of_held_out": 1}


def test_identical_sides_are_no_validation_text(tmp_path):
    copies = [(f"Name {word(n)}",) * 2 for n in range(100)]
    corpus = load(tmp_path, train=copies + sentences(100))
    assert len(corpus.held_out["valid"]) == 40 and set(copies) <= set(corpus.training_pairs())

    mixed = copies[:2] + sentences(3)
    corpus = load(tmp_path, valid=mixed, test=mixed)
    assert corpus.held_out == {"valid": sentences(3), "test": mixed}
    assert corpus.stats["valid"].dropped == {"identical_sides": 2}
    with pytest.raises(InputError, match=r"valid.tsv: .*100 identical_sides.*name translated text"):
        load(tmp_path, valid=copies)


@pytest.mark.parametrize(
    ("pairs", "count"),
    [(2, 1), (14, 2), (999, 199), (1000, 200), (2009, 200), (5000, 500), (10**6, 1000)],
)
def test_enough_is_held_out_for_the_gate_to_decide(pairs, count):
    assert usual_held_out(pairs) == count


def test_the_stats_that_key_the_data_stage_tell_which_pairs_are_held_out(tmp_path):
    first, second = (
        read(spec_of(tmp_path, "train", pairs, held_out=5), tmp_path).stats
        for pairs in (sentences(40)[:20], sentences(40)[20:])
    )
    as_released = first | {"valid": CleaningStats(5, {})}
    assert len({fingerprint(stats) for stats in (first, second, as_released)}) == 3
    named = load(tmp_path, valid=sentences(5)).stats["valid"]
    assert fingerprint(named) == fingerprint({"read": 5, "dropped": {}})


def test_a_finished_version_stays_so_though_its_text_would_be_refused(fresh, capsys, monkeypatch):
    spec_of(fresh, "copies", [(line, line) for line in toy.lines(fresh, "valid.en")[:3]])
    base = toy.base(0) | {"corpora": [toy.corpus("en", "de", ["train"], valid="copies.tsv")]}
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("orchestrator.corpora.corpus.judge", lambda *_: PairVerdict.KEPT)
        with suppress(GateRefusal):
            toy.run_here(fresh, base)
    path, model = fresh / "plan.yaml", toy.stored(fresh)
    assert resolve_plan(load_plan(path), model, unwatched) == [model.version(1)]
    check(path, model.store, as_json=False, estimate=False)
    assert "stays so, but could not be trained again" in " ".join(capsys.readouterr().err.split())
