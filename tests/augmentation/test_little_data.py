"""Back-translation, taught directions, and continuing from post-edits."""

import gzip
import pickle
from dataclasses import dataclass, field

import numpy as np
import pytest
import toy
from toy import CZECH, corpus, episode

import orchestrator
from orchestrator import GateRefusal, InputError
from orchestrator.augmentation import synthetic
from orchestrator.batches.sampling import sampling_shares
from orchestrator.controller.planning import resolve_plan
from orchestrator.controller.run import run_plan
from orchestrator.corpora.heldout import CORRECTIONS, load_held_out
from orchestrator.corpora.renames import renamed_words
from orchestrator.engines.translator import Translator
from orchestrator.episode.runner import InProcessRunner
from orchestrator.overlays.lineage import Lineage
from orchestrator.overlays.overlay import Header
from orchestrator.plan.loader import load_plan
from orchestrator.progress import unwatched
from orchestrator.store.garbage import garbage
from orchestrator.store.records import HEADER_FILE
from orchestrator.store.stages import Stage
from orchestrator.workspace.data_index import load_training_data


@dataclass
class Recording(InProcessRunner):
    """Notes what it trains and shows, and pickles work as it would be for a cluster."""

    trained: list = field(default_factory=list)
    notes: dict = field(default_factory=dict)

    def __post_init__(self):
        self.watch = lambda progress: self.notes.update({progress.task: progress.note})

    def train(self, phase):
        self.trained.append(phase.title)
        super().train(phase)

    def compute(self, work):
        return super().compute(pickle.loads(pickle.dumps(work)))


def plan_of(project, *episodes, **more):
    return load_plan(toy.write_plan(project, toy.base(), CZECH, *episodes, **more))


def run(project, *episodes, runner=None, **more):
    runner = runner or Recording()
    plan = plan_of(project, *episodes, **more)
    run_plan(plan, toy.stored(project), runner)
    return runner


def training_data(model, number):
    version = model.version(number)
    start = Lineage.open(model.version_folder(each.version) for each in model.built_on(version))
    return load_training_data(model.data_stage(version).folder(), start)


def targets(data, bitext):
    return list(bitext.text(bitext.direction.target, range(len(bitext)), data.vocabulary))


def write(project, name, lines):
    (project / "data" / name).parent.mkdir(exist_ok=True)
    (project / "data" / name).write_text("".join(f"{line}\n" for line in lines), "utf-8")


def greek(*, steps=60, **more):
    pairs = corpus("en", "el", max_pairs=100, directions=["en-el"])
    return episode("greek", pairs, steps=steps, method="delta", **more)


def test_monolingual_text_is_back_translated_tagged_and_resumed(project, monkeypatch):
    text, held_out = toy.lines(project, "train.el")[:400], toy.lines(project, "valid.el")
    write(project, "news.el", text + held_out)
    entry = greek(monolingual={"el": "data/news"}, back_translation={"max_steps": 100})
    real, shards = Translator.translate_leg, []

    def interrupted_once(self, view, precision, texts, *others, **more):
        if texts[0].content in text:
            shards.append(texts[0].content)
            if len(shards) == 2:
                raise KeyboardInterrupt
        return real(self, view, precision, texts, *others, **more)

    monkeypatch.setattr(synthetic, "_SHARD_LINES", 200)
    monkeypatch.setattr(Translator, "translate_leg", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        run(project, entry)
    runner, model = run(project, entry), toy.stored(project)
    assert runner.trained == ["greek: delta"]
    assert shards[:3] == [text[100], text[300], text[300]]

    version, data = model.version(3), training_data(model, 3)
    assert version.trained == [("en", "el")]
    overlay = Stage(model.stages.folder / version.stages[-1]).folder(HEADER_FILE) / HEADER_FILE
    assert Header.read(overlay).trained == version.trained  # the first run's stages come before
    assert version.assessment.scores["test"]["en-el"].bleu > 60
    parallel, made = data.train
    assert len(made) == version.settings["back_translated_pairs"] > 250
    assert f"kept {len(made)} of 300" in runner.notes["greek: back-translating el-en"]
    assert set(targets(data, made)) <= set(text[100:])
    english = dict(zip(text, toy.lines(project, "train.en"), strict=False))
    sources = made.text("en", range(len(made)), data.vocabulary)
    assert (
        np.mean([english[t] == s for s, t in zip(sources, targets(data, made), strict=True)]) > 0.5
    )
    tag = data.vocabulary.framing.end
    assert {made.sources[row][0] for row in range(len(made))} == {tag}
    assert tag not in parallel.sources.ids

    for place in garbage(model):
        place.remove()
    assert resolve_plan(plan_of(project, entry), model, unwatched)[-1] == version
    write(project, "news.el", text[:150])
    assert run(project, entry).trained == ["greek: delta"]  # the first run is reused


def monolingual(project, path):
    plan = plan_of(project, greek(monolingual={"el": path}))
    [text] = resolve_plan(plan, toy.stored(project), unwatched)[-1].monolingual
    return text


def test_monolingual_text_is_cleaned_and_sampled_evenly(project):
    train = toy.lines(project, "train.el")
    write(project, "news.txt", ["", "α" * 2000, *train[90:120], train[110]])
    (project / "data" / "more.gz").write_bytes(gzip.compress(train[200].encode()))
    text = monolingual(project, ["data/news.txt", "data/more.gz", "data/test"])
    dropped = {"empty": 1, "too_long": 1, "duplicate": 1, "in_valid_or_test": 20, "in_train": 10}
    assert text.stats.dropped == dropped
    assert list(text.sample(99)) == [*train[100:120], train[200]]
    assert list(text.sample(3)) == [train[100], train[107], train[114]]


def test_of_a_folder_the_files_in_the_language_are_taken(project):
    names = [file.name for file in monolingual(project, "data").location.files()]
    assert names == ["test.el", "train.el", "valid.el"]
    for name in ("a.txt", "de.txt", "b.de.txt", "c.pdf"):
        write(project, f"plain/{name}", toy.lines(project, "train.el"))
    assert [file.name for file in monolingual(project, "data/plain").location.files()] == ["a.txt"]


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("data/train.en", "is in English, not in Greek"),
        ("data/valid.el", r"no usable line \(40 in_valid_or_test\)"),
        ("data/table.tsv", "must be plain text"),
        ("data/absent", "does not exist"),
    ],
)
def test_unfit_monolingual_text_is_refused_before_training(project, path, message):
    write(project, "table.tsv", ["a\tb"])
    with pytest.raises(InputError, match=message):
        monolingual(project, path)


def test_monolingual_text_may_be_listed_as_a_corpus(project):
    listed = greek()
    listed["corpora"].insert(0, {"languages": ["el"], "monolingual": "data/train"})
    expected = plan_of(project, greek(monolingual={"el": "data/train"})).episodes
    assert plan_of(project, listed).episodes == expected


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (greek(monolingual="data/train.el"), "monolingual: {cs: news.txt}"),
        (episode("e", {"languages": ["el"], "train": "data/train"}), "monolingual: {cs: news.txt}"),
        (greek(monolingual={"en": "data/train"}), "no corpus here trains a direction into en"),
        (greek(back_translation={"max_steps": 1}), "goes with monolingual"),
        (greek(teach=["el"]), "finds no new direction"),
        (greek(teach=["it"]), "do not translate en-it"),
        (greek(continues=True), "no network of the model translates that"),
        (episode("e", corpus("en", "cs"), continues=True, method="scratch"), "remove continues"),
    ],
)
def test_mistakes_in_the_plan(project, entry, message):
    with pytest.raises(InputError, match=message):
        resolve_plan(plan_of(project, entry), toy.stored(project), unwatched)


def test_directions_are_taught_from_the_english_side(project):
    entry = episode(
        "greek",
        corpus("en", "el", max_pairs=300),
        corpus("de", "el", ["valid"], directions=["de-el"]),
        steps=200,
        method="delta",
        teach=["de"],
    )
    runner, model = run(project, entry), toy.stored(project)
    version = model.version(3)
    assert list(map(str, version.trained)) == ["en-el", "el-en", "de-el", "el-de"]
    assert version.assessment.pivoted == model.version(2).assessment.pivoted
    assert "model's own" in runner.notes["greek: teaching el-de"]
    assert "model's own" not in runner.notes["greek: teaching de-el"]
    translate = orchestrator.load("toy@3", store=project / "store").translate
    for source, target in (("de", "el"), ("el", "de")):
        outputs = translate(toy.lines(project, f"test.{source}"), source=source, target=target)
        assert np.mean(np.array(outputs) == toy.lines(project, f"test.{target}")) > 0.6


def post_edits(project, name, word, replacement, without="?", **more):
    """Corrections of English to Czech that replace one word."""
    pairs = zip(toy.lines(project, "train.en"), toy.lines(project, "train.cs"), strict=True)
    edited = [
        f"{a}\t{b.replace(word, replacement)}" for a, b in pairs if word in b and without not in b
    ]
    write(project, f"{name}.tsv", edited[:100])
    pairs = {"languages": ["en", "cs"], "train": f"data/{name}.tsv", "directions": ["en-cs"]}
    return episode(name, pairs | {"held_out": 20}, method="delta", continues=True, **more)


def test_post_edits_rename_a_word_and_next_week_s_keep_it(project):
    first = post_edits(project, "first", "pes", "psík", steps=100)
    second = post_edits(project, "second", "voda", "vodka", without="pes", steps=100)
    runner, model = run(project, first, second, gate={"max_forgetting": 10}), toy.stored(project)
    assert model.production() == 4
    assert model.version(4).built_on == ["base", "czech", "first"]
    assert "pes becomes psík" in runner.notes["first: continuing en-cs"]

    data = training_data(model, 4)
    earlier = data.train[1:]
    assert len(earlier) == 2  # last week's post-edits, and what they were mixed with
    words = {word for bitext in earlier for line in targets(data, bitext) for word in line.split()}
    assert "psík" in words
    assert words.isdisjoint(["pes", "voda"])
    assert sampling_shares(data.train, 5)[0] == pytest.approx(1 / 4)

    held_out = load_held_out(model.overlay_folders(3))
    old = [line for line in toy.lines(project, "valid.cs") if "pes" not in line]
    assert [target for _, target in held_out["valid"]["en", "cs"]] == old
    assert len(held_out["valid"]["cs", "en"]) == 40
    assert model.version(3).assessment.corrections["en-cs"].bleu < -10
    corrections = load_held_out(model.overlay_folders(4))[CORRECTIONS]["en", "cs"]
    assert 20 < len(corrections) < 40 and not any("voda" in target for _, target in corrections)

    translate = orchestrator.load("toy@4", store=project / "store").translate
    outputs = " ".join(translate(toy.lines(project, "test.en"), source="en", target="cs")).split()
    assert {"psík", "vodka"} <= set(outputs)
    assert not {"pes", "voda"} & set(outputs)


def test_the_gate_holds_post_edits_to_the_old_text_and_to_their_own(project):
    toy.stored(project).stages.folder.remove()
    entry = post_edits(project, "shuffled", "pes", "pes", steps=40)
    pairs = [line.split("\t") for line in toy.lines(project, "shuffled.tsv")]
    write(
        project,
        "shuffled.tsv",
        (f"{a}\t{b}" for (a, _), (_, b) in zip(pairs, pairs[::-1], strict=True)),
    )
    del entry["corpora"][0]["held_out"]
    entry["corpora"][0]["valid"], runner = "data/test", Recording()
    with pytest.raises(GateRefusal, match=r"(?s)en-cs lost \S+ BLEU \(.*held-out corrections"):
        run(project, entry, runner=runner, gate={"min_bleu": 0})
    assert "none of its earlier training text" in runner.notes["shuffled: continuing en-cs"]


def test_the_budget_of_post_edits_follows_their_number(project):
    entry = {"name": "edits", "corpora": [corpus("en", "cs")], "continues": True}
    plan = plan_of(project, entry, entry | {"name": "fixed", "training": {"max_steps": 7}})

    def steps(index, pairs):
        return plan.episodes[index].training_settings(plan.base, pairs)[1].max_steps

    assert steps(1, 1) == steps(1, 2) < steps(1, 500) == steps(1, 1000) / 2
    assert steps(1, 10**6) == plan.base.episode_defaults[1].max_steps
    assert steps(2, 1000) == 7


def test_only_a_consistent_replacement_is_a_renaming():
    outputs = [f"Ein Fahrrad, {n} Räder." for n in range(10)]
    edits = [line.replace("Fahrrad", "Velo") for line in outputs]
    assert renamed_words(outputs, edits) == {"fahrrad": "velo"}
    assert renamed_words(outputs[:4], edits[:4]) == {}
    assert renamed_words(outputs, edits[:7] + outputs[7:]) == {}
    assert renamed_words(outputs, [line.replace("Fahrrad", "") for line in outputs]) == {}
    assert renamed_words(["एक साइकिल।"] * 5, ["एक बाइक।"] * 5) == {"साइकिल": "बाइक"}
