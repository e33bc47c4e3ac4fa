"""Rows for the letters that a known language's text has and its tokenizer lacks."""

import checkpoints
import pytest
import torch
import toy
from tokenizers import Tokenizer
from toy import corpus, episode, run_here

import orchestrator
from orchestrator.controller.planning import resolve_plan
from orchestrator.controller.run import run_plan
from orchestrator.episode import prepare
from orchestrator.episode.letters import missing_letters
from orchestrator.episode.runner import InProcessRunner
from orchestrator.export.folders import export
from orchestrator.families.pretrained import PretrainedModel
from orchestrator.languages import Direction
from orchestrator.methods.new_rows import start_letters
from orchestrator.overlays.lineage import Lineage
from orchestrator.plan.corpora import CorpusSpec
from orchestrator.plan.entry import Base
from orchestrator.plan.loader import load_plan
from orchestrator.progress import unwatched
from orchestrator.text.layer import Text, TextLayer
from orchestrator.text.search import Hypothesis
from orchestrator.vocabulary.tokenizer import UNKNOWN
from orchestrator.vocabulary.vocabulary import Vocabulary

EN_DE = Direction("en", "de")
# Unigram and BPE in a tokenizer.json; SentencePiece as one model, two with joint rows, two apart.
KINDS = ["t5", "mbart", "nllb", "m2m", "marian", "marian-split"]


def imported(folder, family, added=()):
    """The vocabulary of an untrained checkpoint. Its German has ä and ü, but no Ä, Ö or ö."""
    (folder / "raw").mkdir()
    model, tokenizer = checkpoints.FAMILIES[family][0](folder / "raw")
    if added:
        tokenizer.add_tokens(added)
    for part in (model, tokenizer):
        part.save_pretrained(folder / "checkpoint")
    return PretrainedModel.open(Base(pretrained="checkpoint"), folder).vocabulary


def with_letters(vocabulary, read="", written=""):
    return vocabulary.with_letters(
        {
            "en": {vocabulary.source_tokenizer("en").name: read},
            "de": {vocabulary.target_tokenizer("de").name: written},
        }
    )


class Pairs:
    """In place of a corpus that was read from files."""

    def __init__(self, pairs, languages=("en", "de"), direction="en-de"):
        self.spec = CorpusSpec(languages=languages, directions=[direction], train="unused")
        self.training_pairs = lambda: iter(pairs)


def found(vocabulary, *arguments, **options):
    missing = missing_letters(vocabulary, [Pairs(*arguments, **options)])
    return {code: "".join(*by_tokenizer.values()) for code, by_tokenizer in missing.items()}


@pytest.mark.parametrize("family", KINDS)
def test_letters_replace_unknown_and_nothing_else_also_after_reloading(tmp_path, family):
    old = imported(tmp_path, family)
    grown = with_letters(old, read="é", written="ÄÖ")
    for name, vocabulary, parent in (("base", old, Vocabulary()), ("overlay", grown, old)):
        (tmp_path / name).mkdir()
        vocabulary.save(tmp_path / name, parent)
    assert [file.name for file in (tmp_path / "overlay").iterdir()] == ["vocabulary.json"]
    assert "letters" not in (tmp_path / "base" / "vocabulary.json").read_text()
    reloaded = Vocabulary().load_changes(tmp_path / "base").load_changes(tmp_path / "overlay")
    before = old.target_tokenizer("de")
    for new in (grown, reloaded):
        reader, writer = new.source_tokenizer("en"), new.target_tokenizer("de")
        assert new.size == old.size + 3
        assert set(new["de"].outputs) - set(old["de"].outputs) == {old.size + 1, old.size + 2}
        assert reader.round_trip("caté dog") == "caté dog" and reader.round_trip("Ä") is None
        for text in ("Hund schläft heute", "Kind жж Haus", "</s> de_DE <extra_id_0>", "é"):
            assert writer.encode(text) == before.encode(text)
        for text in ("Ärt Hund", "Haus ÄÖ", "KatzeÖKind"):
            assert writer.round_trip(text) == text
        assert writer.decode(writer.encode("ÄжжÖ")) == f"Ä{UNKNOWN}Ö"
        rows = [min(row, old.size) for row in writer.encode("KatzeÖKind Ärt")]
        assert rows == [
            old.size if row == before.unknown else row for row in before.encode("KatzeÖKind Ärt")
        ]


@pytest.mark.parametrize("family", ["t5", "nllb"])
def test_a_checkpoints_own_added_tokens_keep_their_ids(tmp_path, family):
    old = imported(tmp_path, family, added=["ș", "Hundehaus"])
    before, after = (v.target_tokenizer("de") for v in (old, with_letters(old, written="Ä")))
    assert after.encode("Kindș Hundehaus") == before.encode("Kindș Hundehaus")
    assert after.round_trip("Äș Hundehaus") == "Äș Hundehaus"


def test_only_a_languages_own_letters_get_rows(tmp_path):
    vocabulary = imported(tmp_path, "t5")
    assert found(vocabulary, [("dog", "Hund")]) == {}
    assert found(vocabulary, [("water", "Öl"), ("cat", "Ärt € ☃\ufe0f")]) == {"de": "ÄÖ"}
    # A foreign name, however often; and a name that a stand-in carries, whatever its letters.
    assert found(vocabulary, [("street", "Straße Hallø")] * 50) == {}
    assert found(vocabulary, [("dog Ärt", "Hund Ärt")] * 50) == {}
    frequent = [(f"{english}ø", f"{english}ž") for english in toy.WORDS["en"][:10]]
    assert found(vocabulary, frequent) == {"en": "ø", "de": "ž"}
    assert found(vocabulary, frequent[:9]) == {}
    assert found(vocabulary, frequent + [("dog", "Hund")] * 30_000) == {}


def test_the_side_that_an_episode_adds_to_a_language_gets_them_too(tmp_path):
    vocabulary, pairs = imported(tmp_path, "t5"), [("water", "Öl")]
    missing = missing_letters(vocabulary, [Pairs(pairs, direction="de-en")])
    grown = vocabulary.grow([EN_DE.reverse], {}).with_letters(missing)
    assert grown.source_tokenizer("de").round_trip("Öl") == "Öl"
    assert grown["de"].reader is grown["de"].writer
    assert found(vocabulary, [("dog", "kůň")], ("en", "cs"), "en-cs") == {}  # it gets own pieces


def test_a_letter_starts_near_unknown_and_leans_to_its_likes(tmp_path):
    old = imported(tmp_path, "t5")
    new = with_letters(old, written="Äж")
    writer, table = new.target_tokenizer("de"), torch.eye(new.size)
    start_letters({"table": table}, new, old.size)
    assert torch.equal(table[: old.size], torch.eye(new.size)[: old.size])
    assert table[writer.letters["Ä"], writer.unknown] == pytest.approx(0.85)
    assert table[writer.letters["Ä"], writer.pieces["ä"]] == pytest.approx(0.15)
    assert torch.equal(table[writer.letters["ж"]], table[writer.unknown])


def translated(vocabulary, source, beam, direction=EN_DE):
    """Through the text layer, from a model that answers with `beam`. Also what the model read."""
    reader, writer = vocabulary["en"].reader, vocabulary[direction.target].writer
    read = []

    def search(queries):
        read.extend(reader.decode(query.ids) for query in queries)
        return [[Hypothesis(writer.encode(output), -1) for output in beam] for _ in queries]

    [result] = TextLayer(vocabulary, direction).translate([Text(source)], search, 1)
    return result.candidates[0], [warning.kind for warning in result.warnings], read


def test_the_speller_still_fills_in_a_letter_that_has_a_row(tmp_path):
    vocabulary = with_letters(imported(tmp_path, "t5"), written="ÄÖ")
    assert translated(vocabulary, "water", ["жsterreich"])[:2] == ("Österreich", [])


def test_the_speller_mends_added_letters_that_the_model_mixed_up(tmp_path):
    vocabulary = with_letters(imported(tmp_path, "t5"), written="ÄÖ")
    for written, wanted in {"Ästerreich": "Österreich", "Öl": "Öl", "Öttt": "Öttt"}.items():
        assert translated(vocabulary, "water", [written])[0] == wanted


def test_a_name_stays_behind_a_stand_in_when_its_letter_gets_a_row(tmp_path):
    vocabulary = with_letters(imported(tmp_path, "t5"), read="Ö", written="Ö")
    assert "Ö" not in translated(vocabulary, "dog Östen sleeps", ["Hund"])[2][0]


def test_a_word_in_doubt_is_not_dropped_for_a_hypothesis_without_it(tmp_path):
    vocabulary = imported(tmp_path, "t5", added=["7"])
    text, warnings, _ = translated(vocabulary, "dog cat 7", ["жtжt Katze 7", "Katze 7"])
    assert (text, warnings) == (f"{UNKNOWN}t{UNKNOWN}t Katze 7", ["unknown"])


def respelled(folder, name, english, german):
    """The toy corpus in `folder`/`name`, with one word of each language spelled otherwise."""
    (folder / name).mkdir()
    for split in ("train", "valid"):
        for code, words in (("en", english), ("de", german)):
            text = (folder / "data" / f"{split}.{code}").read_text(encoding="utf-8")
            for old, new in words.items():
                text = text.replace(old, new)
            (folder / name / f"{split}.{code}").write_text(text, encoding="utf-8")
    paths = {split: f"{name}/{split}" for split in ("train", "valid")}
    return corpus("en", "de", [], directions=["en-de"], **paths)


def checkpoint(folder, family):
    text = [toy.lines(folder, f"train.{code}") for code in ("en", "de")]
    checkpoints.save(family, folder / "checkpoint", *text)
    return {"pretrained": "checkpoint"}


@pytest.mark.parametrize("family", ["t5", "nllb", "marian-split"])
def test_an_episode_learns_letters_that_every_engine_export_and_later_episode_has(fresh, family):
    base = checkpoint(fresh, family)
    english = {word: f"{word}ø" for word in ("dog", "cat", "house", "bread")}
    first = episode("first", respelled(fresh, "a", english, {"Wasser": "Öl"}), method="delta")
    more = respelled(fresh, "b", english, {"Wasser": "Öl", "Kind": "Ärger"})
    second = episode("second", more, method="delta", continues=True)
    plan, model = load_plan(toy.write_plan(fresh, base, first, second)), toy.stored(fresh)
    progress = []
    run_plan(plan, model, InProcessRunner(progress.append))
    notes = [part for each in progress for part in each.note.split("; ") if "letters" in part]
    assert notes == ["en gets the letters ø", "de gets the letters Ö", "de gets the letters Ä"]

    sources, wanted = ((fresh / "b" / f"valid.{code}").read_text().splitlines() for code in EN_DE)
    outputs = [
        orchestrator.load("toy@3", store=fresh / "store", engine=engine).translate(
            sources, source="en", target="de", beam=1
        )
        for engine in ("torch", "ctranslate2")
    ]
    assert outputs[0] == outputs[1]
    for word in ("Öl", "Ärger"):
        hits = [word in a for a, b in zip(outputs[0], wanted, strict=True) if word in b]
        assert sum(hits) > len(hits) / 4  # the small T5 gets most sentences wrong anyway

    lineage, imported_lineage = (Lineage.open(model.overlay_folders(n)) for n in (3, 1))
    writer = lineage.view(EN_DE).vocabulary.target_tokenizer("de")
    for layout in ("transformers", "ctranslate2"):
        assert export(model, 3, "en", "de", layout, fresh / layout) == []  # splits sources alike
        exported = Tokenizer.from_file(str(fresh / layout / "tokenizer.json"))
        assert exported.decode(writer.encode("Öl Ärt Hund")) == "Öl Ärt Hund"
    if family == "nllb":
        for untrained in (EN_DE.reverse, Direction("fr", "de")):
            view, before = lineage.view(untrained), imported_lineage.view(untrained)
            assert view.key == before.key and not view.target.writer.letters


def test_a_stage_without_the_rows_is_reused_only_where_none_are_needed(fresh, monkeypatch):
    base = checkpoint(fresh, "t5")
    stages = []
    for name, words in (("plain", {}), ("lettered", {"Wasser": "Öl"})):
        entry = episode(name, respelled(fresh, name, {}, words), steps=1, method="pte")
        model = run_here(fresh, base)
        plan = load_plan(toy.write_plan(fresh, base, entry))
        pending = resolve_plan(plan, model, unwatched)[-1]
        arguments = pending, Lineage.open(model.overlay_folders(1)), 500, model.stages, unwatched
        with monkeypatch.context() as last_release:
            last_release.setattr(prepare, "missing_letters", lambda *_: {})
            cached = prepare.prepare(*arguments)
        stages.append(prepare.prepare(*arguments).name == cached.name)
    assert stages == [True, False]
