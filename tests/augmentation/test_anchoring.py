"""An episode that trains a direction of the model keeps that direction's general quality."""

import itertools
import shutil
from dataclasses import replace

import checkpoints
import numpy as np
import pytest
import torch
import toy

from orchestrator import GateRefusal, InputError
from orchestrator.batches.tokens import Bitext
from orchestrator.cli.app import main
from orchestrator.corpora.general import packaged_sentences
from orchestrator.corpora.heldout import ANCHOR, GENERAL, load_texts
from orchestrator.corpora.twins import wording
from orchestrator.engines.forced import ForcedDecoder
from orchestrator.engines.translator import Translator
from orchestrator.evaluation.generalist import Generalist
from orchestrator.evaluation.regret import estimated_loss
from orchestrator.languages import Direction
from orchestrator.overlays.lineage import Lineage
from orchestrator.text.layer import TextTranslation
from orchestrator.text.warnings import TextWarning
from orchestrator.training.loss import ProjectedCrossEntropy
from orchestrator.workspace.data_index import DataIndex, part_folder

EN_DE = Direction("en", "de")
GENERAL_GATE = toy.OPEN_GATE | {"max_general_loss": 1}


def write_domain(folder):
    """Sentences that start with "today", as no others do, and whose German runs backwards."""
    rows = [(11, *row) for row in itertools.combinations(range(11), 4)]
    english, german = toy.WORDS["en"], toy.WORDS["de"]
    lines = (
        " ".join(english[n] for n in row) + "\t" + " ".join(german[n] for n in row[::-1]) + "\n"
        for row in rows
    )
    (folder / "domain.tsv").write_text("".join(lines), "utf-8")
    shutil.copy(folder / "data" / "train.en", folder / "general.txt")


def adapt(folder, name="domain", general="general.txt", gate=toy.OPEN_GATE, before=(), **keys):
    text = {"languages": ["en", "de"], "directions": ["en-de"], "train": "domain.tsv"}
    episode = toy.episode(name, text | {"general": general}, **{"method": "delta"} | keys)
    model = toy.run_here(folder, toy.base(), *before, episode, gate=gate)
    return model.version(model.numbers()[-1])


@pytest.fixture
def domain(project):
    write_domain(project)
    return project


@pytest.fixture(scope="module")
def generalist(trained):
    model = toy.stored(trained)
    return Generalist(Translator(Lineage.open(model.overlay_folders(1))), EN_DE, model.stages)


@pytest.mark.parametrize("method", ["delta", "finetune"])
def test_the_domain_is_learned_and_general_text_is_kept(domain, method):
    version = adapt(domain, method=method, steps=200)
    [guard], general = version.assessment.guards, version.assessment.general["en-de"]
    assert version.assessment.forgetting["en-de"].bleu < -40
    # Both vary by processor. Without anchors, the score is about 1 and the loss over 50.
    assert guard.entry == "base" and guard.score > 70 and general.loss < 6
    assert version.settings["general_pairs"] > 100


def test_without_anchors_the_gate_refuses_and_shows_what_got_worse(domain, capsys):
    with pytest.raises(GateRefusal, match=r"(?s)on general text.*leave anchor on.*before"):
        adapt(domain, anchor=False, gate=GENERAL_GATE)
    model = toy.stored(domain)
    assert model.production() == 2 and model.version(3).assessment.guards[0].score < 50

    specialist = adapt(domain, specialist=True, gate=GENERAL_GATE)
    assert model.production() == specialist.version
    with pytest.raises(SystemExit, match="0"):
        main(["status", "toy", "--store", str(domain / "store")])
    assert "It is a specialist" in " ".join(capsys.readouterr().out.split())


def test_a_delta_moves_no_norm_and_no_row_that_its_text_lacks(domain):
    model, number = toy.stored(domain), adapt(domain, steps=20).version
    old, new = (Lineage.open(model.overlay_folders(n)).view(EN_DE) for n in (1, number))
    before, after, table = old.weights(), new.weights(), new.architecture.tables[0]
    moved = (before[table] != after[table]).any(1)
    [own], [french] = (old.vocabulary.source_tokenizer("en").encode(w) for w in ("dog", "chien"))
    assert moved[own] and not moved[french]
    assert all(torch.equal(before[name], after[name]) for name in before if "norm" in name)


def test_a_later_episode_is_held_against_the_model_before_the_first(domain):
    text = {"languages": ["en", "de"], "directions": ["en-de"], "train": "domain.tsv"}
    first = toy.episode("first", text | {"general": "general.txt"}, steps=20, method="delta")
    version = adapt(domain, "second", before=[first], steps=20)
    assert version.built_on == ["base", "first"]
    assert version.assessment.general["en-de"].version == 1


def test_post_edits_are_anchored_to_the_version_that_they_correct(domain):
    text = {"languages": ["en", "de"], "directions": ["en-de"], "train": "domain.tsv"}
    first = toy.episode("first", text | {"general": "general.txt"}, steps=20, method="delta")
    edits = (f"dog {en}\tKind {de}\n" for en, de in zip(*map(toy.WORDS.get, EN_DE), strict=True))
    (domain / "edits.tsv").write_text("".join(edits), "utf-8")
    corpus = text | {"train": "edits.tsv", "held_out": 2}
    second = toy.episode("edits", corpus, steps=20, method="delta", continues=True)
    model = toy.run_here(domain, toy.base(), first, second)
    version = model.version(model.numbers()[-1])
    folder, lineage = (
        model.data_stage(version).folder(),
        Lineage.open(model.overlay_folders(version.parent)),
    )
    parts = {part.origin: number for number, part in enumerate(DataIndex.of(folder).parts)}
    for origin in ("general", "rehearsed"):
        stored = Bitext.read(part_folder(folder, parts[origin]), EN_DE, 1)
        expected, _ = ForcedDecoder(lineage.view(EN_DE)).read(stored)
        assert stored.soft_labels["shares"] == pytest.approx(
            expected.soft_labels["shares"], abs=2e-3
        )


def test_a_model_that_cannot_translate_general_text_is_not_shown_as_measured(domain):
    version = adapt(domain, general=None, steps=5, gate=GENERAL_GATE)
    assert not version.assessment.general and "general_pairs" not in version.settings
    [check] = [c for c in toy.stored(domain).verdict(3).checks if c.key == "max_general_loss"]
    assert (check.value, check.outcome) == (None, "unmeasured")


@pytest.mark.parametrize("general", ["general.txt", "data/train"])
def test_the_gate_reads_none_of_the_general_text_that_training_reads(domain, general):
    version = adapt(domain, general=general, steps=2)
    texts = load_texts([toy.stored(domain).version_folder(version.version)])
    sources = {text.split: {source for source, _ in text.pairs} for text in texts}
    assert len(sources[GENERAL]) > 100 and len(sources[ANCHOR]) > 100
    assert sources[GENERAL].isdisjoint(sources[ANCHOR])
    has_references = any(guard.is_general for guard in version.assessment.guards)
    assert has_references == (general == "data/train")


def test_general_text_that_the_corpus_has_already_is_refused(domain):
    with pytest.raises(InputError, match=r"domain\.tsv: the corpus has all of this general text"):
        adapt(domain, general="domain.tsv")


def test_the_packaged_text_has_two_parts_without_twins():
    anchors, gate = packaged_sentences(ANCHOR), packaged_sentences(GENERAL)
    assert len(anchors) > 1900 and len(gate) > 300
    assert len(set(map(wording, anchors + gate))) == len(anchors) + len(gate)


def test_soft_labels_have_the_gradient_of_their_cross_entropy():
    random = torch.Generator().manual_seed(0)
    states, rows = (torch.randn(n, 8, generator=random, requires_grad=True) for n in (5, 20))
    labels = torch.rand(5, 20, generator=random).argsort()[:, :3]
    shares = torch.rand(5, 3, generator=random).softmax(-1)
    loss = ProjectedCrossEntropy.apply(states, rows, rows.detach(), None, labels, shares)
    wanted = torch.zeros(5, 20).scatter(1, labels, shares)
    reference = torch.nn.functional.cross_entropy(states @ rows.T, wanted, reduction="sum")
    for got, expected in zip(
        *(torch.autograd.grad(each, (states, rows)) for each in (loss, reference)), strict=True
    ):
        torch.testing.assert_close(got, expected)


def test_forced_decoding_reads_each_sentence_as_if_it_were_alone(trained, generalist):
    pairs = list(zip(*(toy.lines(trained, f"valid.{code}") for code in EN_DE), strict=True))
    decoder, text = (
        ForcedDecoder(generalist.view),
        Bitext.of(EN_DE, pairs, generalist.view.vocabulary),
    )
    labelled, scores = decoder.read(text)
    for row in (0, 17, 39):
        np.testing.assert_allclose(decoder.read(text.take([row]))[1][0], scores[row], atol=1e-4)
        likeliest = labelled.soft_labels[text.targets.labels_of(row)]["ids"][:-1, 0]
        assert likeliest.tolist() == list(text.targets[row])


@pytest.mark.parametrize(
    ("change", "is_harmful"),
    [
        (lambda line: line.replace("ß", "ss"), False),
        (str.lower, True),
        (lambda line: line.replace("ü", "u").replace("ä", "a"), True),
        (lambda line: line.replace("Wasser", "Hund"), True),
        (lambda line: line.rpartition(" ")[0], True),
        (lambda line: f"{line} {line}", True),
        (lambda line: "", True),
    ],
)
def test_the_estimate_tells_harm_from_spelling(trained, generalist, change, is_harmful):
    before = list(generalist.translate(iter(toy.lines(trained, "valid.en"))))
    after = [TextTranslation([change(old)], 0, 0, [], False) for s in before for _, old in s.pairs]
    general = estimated_loss(generalist, before, after, version=1)
    assert general.changed_lines and bool(general.worse) == is_harmful
    assert general.loss > 1 if is_harmful else general.loss == 0


def test_a_line_that_loops_is_lost_however_likely_it_reads(trained, generalist):
    before = list(generalist.translate(iter(toy.lines(trained, "valid.en"))))
    after = [TextTranslation([old], 0, 0, [], False) for sound in before for _, old in sound.pairs]
    after[:3] = [each._replace(warnings=[TextWarning("looping", "")]) for each in after[:3]]
    assert estimated_loss(generalist, before, after, version=1).loss > 1


def test_a_common_renamed_word_leaves_the_other_lines_to_measure(trained, generalist):
    renamed = replace(generalist, renamed={"hund", "katze"})
    sounds = renamed.translate(iter(toy.lines(trained, "valid.en")))
    sources = [source for sound in sounds for source, _ in sound.pairs]
    assert sources and not any("dog" in source or "cat" in source for source in sources)


def test_an_earlier_entrys_held_out_text_is_no_anchor(domain):
    version = adapt(domain, general=["general.txt", "data/test"], steps=2)
    texts = load_texts([toy.stored(domain).version_folder(version.version)])
    anchors = {source for text in texts if text.split == ANCHOR for source, _ in text.pairs}
    assert anchors and anchors.isdisjoint(toy.lines(domain, "test.en"))


@pytest.mark.parametrize("family", ["marian", "mbart", "t5"])
def test_a_pretrained_base_is_anchored_however_unsure_it_is(fresh, family, monkeypatch):
    write_domain(fresh)
    checkpoints.save(family, fresh / "checkpoint", *(toy.lines(fresh, f"train.{c}") for c in EN_DE))
    text = {"languages": ["en", "de"], "directions": ["en-de"], "train": "domain.tsv"}
    episode = toy.episode("domain", text | {"general": "general.txt"}, steps=5, method="delta")
    monkeypatch.setattr("orchestrator.evaluation.generalist._LEAST_CONFIDENCE", 1)
    version = toy.run_here(fresh, {"pretrained": "checkpoint"}, episode).version(2)
    assert version.settings["general_pairs"] and version.assessment.general
