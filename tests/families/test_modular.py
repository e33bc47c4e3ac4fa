"""The modular model: its base, its episodes, and what it shares with every other model."""

import itertools
import json
import multiprocessing
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
import toy
from cards import run_cards
from frozen import watching_weights
from toy import corpus, episode, run_here

import orchestrator
from orchestrator.cli.app import main
from orchestrator.comparison.bases import BaseComparison
from orchestrator.comparison.tables import tables
from orchestrator.controller.planning import resolve_plan
from orchestrator.engines.pool import EnginePool
from orchestrator.engines.translator import Translator
from orchestrator.episode.runner import InProcessRunner
from orchestrator.export.folders import export
from orchestrator.families.modular import ModularNetwork, separate
from orchestrator.languages import Direction
from orchestrator.methods.modular_training import modular_setup
from orchestrator.overlays.edits import TensorFile
from orchestrator.overlays.lineage import Lineage
from orchestrator.plan.loader import load_plan
from orchestrator.plan.resources import Resources
from orchestrator.plan.settings import Training
from orchestrator.progress import unwatched
from orchestrator.report.page import render_report
from orchestrator.training import trainer
from orchestrator.training.workers import SINGLE_WORKER, WorkerGroup
from orchestrator.workspace.workspace import Workspace

BASE = {
    "architecture": "m2",
    "size": toy.SIZE,
    "corpora": [corpus("en", "de"), corpus("en", "fr"), corpus("de", "fr")],
    "training": {"max_steps": 120, "batch_tokens": 150, "learning_rate": 0.005},
}
CZECH = episode(
    "czech", corpus("en", "cs"), corpus("de", "cs", ["valid", "test"]), steps=40, init_from="en"
)


@pytest.fixture(scope="module")
def m2(tmp_path_factory):
    folder = tmp_path_factory.mktemp("m2")
    toy.write_corpus(folder / "data")
    run_here(folder, BASE, CZECH)
    return folder


def translate(folder, version, source, target, engine="ctranslate2"):
    """Directly, although a direction without validation text is served through English."""
    translator = Translator(
        Lineage.open(toy.stored(folder).overlay_folders(version)), EnginePool(engine)
    )
    return translator.translate(toy.lines(folder, f"test.{source}"), Direction(source, target))


def start_training(folder, version, group=SINGLE_WORKER, donor=None, fsdp=False, **settings):
    """A trainer at the start of the training that made `version`, and its setup."""
    model = toy.stored(folder)
    made = model.version(version)
    inputs = Workspace(model, tuple(range(1, version)), model.data_stage(made)).inputs(0)
    architecture = Lineage.open(model.overlay_folders(1)).architecture
    setup = modular_setup(inputs, architecture, donor)
    training = Training(**{"max_steps": 20, "batch_tokens": 100, "temperature": 1} | settings)
    return trainer.Trainer(
        architecture, setup, inputs.data, training, Resources(fsdp=fsdp), group
    ), setup


def after(run, steps):
    list(itertools.islice(run.steps(0), steps))
    return run.optimizer.weights(run.optimizer.values())


def test_every_direction_is_learned(m2):
    assessment = toy.stored(m2).version(2).assessment
    assert len(assessment.scores["test"]) == 10
    assert min(score.bleu for score in assessment.direct("test").values()) > 60


@pytest.mark.parametrize("direction", [("fr", "cs"), ("cs", "fr")])
def test_modules_that_never_met_translate_on_both_engines(m2, direction):
    outputs = translate(m2, 2, *direction)
    assert outputs == translate(m2, 2, *direction, engine="torch")
    assert sum(map(str.__eq__, outputs, toy.lines(m2, f"test.{direction[1]}"))) >= 8


def test_no_parameter_belongs_to_two_languages(m2):
    _, setup = start_training(m2, 1)
    architecture = Lineage.open(toy.stored(m2).overlay_folders(1)).architecture
    network = ModularNetwork(architecture, setup.weights, torch.device("cpu"), torch.float32)
    owners = Counter(
        p.data_ptr() for code in ("en", "de", "fr") for p in network[code].parameters()
    )
    assert set(owners.values()) == {1} and len(owners) == len(list(network.parameters()))
    english = network["en"]
    sides = (english.get_encoder().embed_tokens, english.get_decoder().embed_tokens)
    assert all(side.weight is english.lm_head.weight for side in sides)


def test_an_episode_leaves_old_modules_bit_equal_and_stores_only_its_own(m2):
    run, _ = start_training(m2, 2, donor="en")
    with watching_weights() as runs:
        after(run, 3)
    moved = separate(*runs)
    assert not any(entries.any() for entries in moved["en"].values())
    assert all(entries.any() for entries in moved["cs"].values() if entries.ndim > 1)

    model = toy.stored(m2)
    weighty = [f for f in model.version_folder(2).glob("*.safetensors") if f.stat().st_size > 100]
    assert {file.name.split(".")[0] for file in weighty} == {"cs"} and len(weighty) == 3
    for direction in itertools.permutations(("en", "de", "fr"), 2):
        old, new = (
            Lineage.open(model.overlay_folders(n)).view(Direction(*direction)).weights()
            for n in (1, 2)
        )
        assert old.keys() == new.keys() and all(torch.equal(old[n], new[n]) for n in old)


def test_a_direction_loads_only_its_own_modules(m2):
    view, loaded = Lineage.open(toy.stored(m2).overlay_folders(2)).view(Direction("fr", "cs")), []
    view.edits(load=None, open_file=lambda file: loaded.append(file.stem) or TensorFile(file))
    assert sorted(loaded) == ["cs.decoder", "cs.embedding", "fr.embedding", "fr.encoder"]


def test_starting_from_another_language_is_a_head_start(m2):
    random, borrowed = (start_training(m2, 2, donor=donor)[0].validate() for donor in (None, "en"))
    assert borrowed < random


def test_modules_from_independent_episodes_translate_directly_in_either_order(m2, tmp_path):
    folder = shutil.copytree(m2, tmp_path / "project")
    greek = episode("greek", corpus("en", "el", ["train", "valid"]), steps=10, init_from="en")
    run_here(folder, BASE, CZECH, greek)
    with watching_weights() as trainings:
        model = run_here(folder, BASE, greek, CZECH)
    assert not trainings and model.version(3).built_on == ["base"]
    assert translate(folder, 5, "el", "cs") == translate(folder, 3, "el", "cs")


def test_a_language_may_gain_its_decoder_later_with_auxiliary_directions(m2, tmp_path):
    folder = shutil.copytree(m2, tmp_path / "project")
    reads = episode("reads", corpus("el", "en", directions=["el-en"]), steps=5)
    directions = [corpus(code, "el", directions=[f"{code}-el"]) for code in ("en", "de")]
    model = run_here(folder, BASE, CZECH, reads, episode("writes", *directions, steps=5))
    stored = [{name for name in model.version(n).files if name.startswith("el.")} for n in (3, 4)]
    assert [sorted(name.split(".")[1] for name in names) for names in stored] == [
        ["embedding", "encoder"],
        ["decoder"],
    ]
    assert {loss.changed_lines for loss in model.version(4).assessment.forgetting.values()} == {0}


@pytest.mark.parametrize(("version", "batches"), [(1, 3), (2, 2)])
def test_each_module_sees_a_full_batch(m2, version, batches):
    run, _ = start_training(m2, version, sampling="round_robin")
    parts = list(run.sampler.batches(next(run.batch_indices(0)), 1000))
    tokens = [int((part.labels >= 0).sum()) for part in parts]
    sentences = [int((part.labels == 2).sum()) for part in parts]
    assert 100 * batches <= sum(tokens) < 100 * batches + 20
    assert len(parts) == batches * (batches - 1) and max(sentences) - min(sentences) <= 1


def train_in_group(folder, rank):
    trainer.compute_dtype = lambda device: torch.float32
    group = WorkerGroup(rank, 2)
    with group.connected((folder / "meeting").as_uri()):
        runs = [
            after(start_training(folder, 1, group, fsdp=fsdp, batch_tokens=6)[0], 5)
            for fsdp in (False, True)
        ]
    return {name: np.stack([weights[name] for weights in runs]) for name in runs[0]}


def test_two_workers_match_one_although_each_touches_other_modules(m2, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(trainer, "compute_dtype", lambda device: torch.float32)
    folder = shutil.copytree(m2, tmp_path / "project")
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        leader, follower = pool.starmap(train_in_group, [(folder, 0), (folder, 1)], chunksize=1)
    for name, alone in after(start_training(folder, 1, batch_tokens=6)[0], 5).items():
        assert np.array_equal(leader[name], follower[name])
        if "k_proj.bias" not in name:  # its gradient is rounding noise, which Adam amplifies
            np.testing.assert_allclose(leader[name], [alone] * 2, atol=1e-4, rtol=0)


def test_a_step_is_on_the_device_and_never_waits_for_it(m2, gpu):
    with gpu() as device:
        run, _ = start_training(m2, 2, max_steps=1, batch_tokens=10, dropout=0.1)
        device.waits.clear()
        [totals] = run.steps(0)
        assert totals.is_cuda and device.waits == []


def test_both_exports_reproduce_the_output_and_the_report_opens(m2, tmp_path):
    model, layouts = toy.stored(m2), ("transformers", "ctranslate2")
    for kind in layouts:
        [warning] = export(model, 2, "fr", "cs", kind, tmp_path / kind)
        assert "export fr-en of toy@1 and en-cs of toy@2" in warning
    made = run_cards([(tmp_path / kind, toy.lines(m2, "test.fr")) for kind in layouts])
    assert [beams[1] for beams in made] == [translate(m2, 2, "fr", "cs")] * 2
    assert "Pivot" in render_report(model, model.versions())


def test_analyse_finds_a_shared_space(m2, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["analyse", "toy", "--json", "--store", str(m2 / "store")])
    found = json.loads(capsys.readouterr().out)
    assert found["similarity"].keys() == {"en-de", "en-fr", "de-fr", "en-cs", "de-cs"}
    assert all(s["translations"] > s["unrelated"] + 0.1 for s in found["similarity"].values())
    assert min(found["same_language_bleu"].values()) > 15
    assert found["routes"]["test"]["de-cs"].keys() == {"direct", "pivot"}


@pytest.mark.parametrize("languages", [2, 3, 4, 5])
def test_under_non_sharing_no_language_gets_a_line_twice(fresh, languages):
    pairs = list(itertools.combinations(list(toy.WORDS)[:languages], 2))
    base = BASE | {"non_sharing": True, "corpora": [corpus(*pair) for pair in pairs]}
    [pending] = resolve_plan(load_plan(toy.write_plan(fresh, base)), toy.stored(fresh), unwatched)
    lines = [line for read in pending.corpora for pair in read.training_pairs() for line in pair]
    parts = languages - 1 + languages % 2
    assert len(set(lines)) == len(lines)
    assert len(lines) == pytest.approx(
        2 * len(pairs) * len(toy.lines(fresh, "train.en")) / parts, 0.01
    )


def test_compare_gives_each_kind_of_base_the_same_text_and_tokens(fresh):
    corpora = [corpus("en", "de", max_pairs=300), corpus("en", "fr", max_pairs=100)]
    corpora[1]["directions"] = ["en-fr"]
    base = BASE | {"corpora": corpora, "training": {"max_steps": 28, "batch_tokens": 100}}
    comparison = BaseComparison.of(
        load_plan(toy.write_plan(fresh, base)), "single,shared,m2", None, toy.stored(fresh)
    )
    steps = {
        kind: [p.base.settings.max_steps for p in comparison.plans_of(kind)]
        for kind in comparison.kinds
    }
    assert steps == {"single": [30, 30, 10], "shared": [70], "m2": [28]}
    outcome = comparison.run(InProcessRunner(), lambda *_: None)
    by_direction = tables(outcome)[0]
    assert by_direction.header[1:] == ["en-de", "de-en", "en-fr"]
    assert [row[0] for row in by_direction.rows] == ["single", "shared", "m2"]
    assert toy.stored(fresh).numbers() == []


@pytest.mark.parametrize(
    ("base", "step", "message"),
    [
        (BASE, CZECH | {"init_from": "el"}, "init_from is el, but by then the model has only de"),
        (BASE, episode("more", corpus("en", "de")), "trains en-de, whose modules exist"),
        (BASE, toy.CZECH | {"method": "lora"}, "lora does not suit this base"),
        (BASE, toy.CZECH | {"b": 5}, "modules does not use b"),
        (toy.base(), toy.CZECH | {"method": "modules"}, "goes with architecture: m2"),
        ({"pretrained": "x/y", "architecture": "m2"}, CZECH, "is a shared model"),
        (BASE, episode("cs", corpus("en", "cs", part=[3, 2])), "which, of how many"),
    ],
)
def test_a_mistake_is_named_before_any_work(fresh, base, step, message):
    with pytest.raises(orchestrator.InputError, match=message):
        run_here(fresh, base, step)
    assert not Path(fresh, "store").exists()
