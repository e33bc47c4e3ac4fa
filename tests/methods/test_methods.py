"""What defines each method, on the toy model's Czech episode."""

import shutil
from dataclasses import replace
from functools import cache

import pytest
import torch
import toy
from frozen import assert_moved_only, rows_from, watching_weights

import orchestrator
from orchestrator.export.folders import export
from orchestrator.families.architecture import SHARED
from orchestrator.methods.division import probe_setup
from orchestrator.methods.gradual import ShrinkingMask
from orchestrator.methods.ranking import lowest
from orchestrator.methods.registry import METHODS
from orchestrator.overlays.changes import Quantised, quantise
from orchestrator.overlays.patch import Patch, pruned_percent
from orchestrator.plan.resources import Resources
from orchestrator.plan.settings import Training
from orchestrator.report.page import render_report
from orchestrator.store.disk import OnDisk
from orchestrator.training.checkpoints import Checkpoints
from orchestrator.training.loop import train
from orchestrator.training.setup import rate_factor, trainable_values
from orchestrator.training.sharding import Shards
from orchestrator.training.trainer import Trainer
from orchestrator.training.workers import SINGLE_WORKER
from orchestrator.workspace.workspace import Workspace

SETTINGS = Training(max_steps=20, batch_tokens=60, learning_rate=0.01, dropout=0.1)
ON_A_SHARED_BASE = [name for name in METHODS if name != "modules"]
MATRIX = "model.decoder.layers.0.fc1.weight"


class Interrupted(Exception):
    pass


class Bench:
    def __init__(self, project, folders):
        model, self.folders = toy.stored(project), folders
        data = model.data_stage(model.version(2))
        self.inputs = Workspace(model, (1,), data).inputs(seed=0)
        self.probe, _ = self.train(probe_setup(self.inputs))
        self.run = cache(self._run)

    def trainer(self, setup):
        inputs = self.inputs
        return Trainer(
            inputs.architecture, setup, inputs.data, SETTINGS, Resources(), SINGLE_WORKER
        )

    def train(self, setup, folder=None, observe=lambda *_: None):
        checkpoints = Checkpoints(OnDisk(folder or self.folders.mktemp("checkpoints")))
        return train(self.trainer(setup), 0, checkpoints, 300, observe)

    def _run(self, name, **keys):
        method = METHODS[name](**keys)
        precomputed = (
            self.probe if method.probed else method.precompute(self.inputs, SETTINGS, Resources())
        )
        return Run(self, method, precomputed)


class Run:
    def __init__(self, bench, method, precomputed):
        self.method, self.precomputed = method, precomputed
        self.setup = method.setup(bench.inputs, precomputed)
        self.trained, self.curve = bench.train(self.setup)
        folder = bench.folders.mktemp("patch")
        method.patch(bench.inputs, self.setup, self.trained).save(folder)
        self.patch = Patch.load(folder)
        self.weights = self.patch.apply(bench.inputs.old_weights)
        self.moves = {
            n: self.weights[n][: len(old)] - old for n, old in bench.inputs.old_weights.items()
        }


@pytest.fixture(scope="module")
def bench(trained, tmp_path_factory):
    return Bench(trained, tmp_path_factory)


@pytest.mark.parametrize("name", ON_A_SHARED_BASE)
def test_an_interrupted_run_equals_an_undisturbed_one(bench, name, tmp_path):
    calm = bench.run(name)
    for fatal in (7, 15):

        def die(step, point, fatal=fatal):
            if step == fatal:
                raise Interrupted

        with pytest.raises(Interrupted):
            bench.train(calm.method.setup(bench.inputs, calm.precomputed), tmp_path, die)
    weights, _ = bench.train(calm.method.setup(bench.inputs, calm.precomputed), tmp_path)
    assert all(torch.equal(weights[key], calm.trained[key]) for key in weights)


@pytest.mark.parametrize("name", ON_A_SHARED_BASE)
def test_what_is_stored_is_what_was_validated(bench, name):
    run = bench.run(name)
    stored = bench.trainer(type(run.setup)(run.weights, bench.inputs.new_rows))
    best = min(point.valid_loss for point in run.curve)
    assert stored.validate() == pytest.approx(best, abs=0.02)
    untrained = bench.trainer(run.method.setup(bench.inputs, run.precomputed)).validate()
    assert best < max(untrained, run.curve[0].valid_loss)  # the first steps may do harm


@pytest.mark.parametrize(("name", "last_step"), [("delta", range(12)), ("gradual", range(16, 21))])
def test_an_early_best_is_kept_by_a_method_that_changes_its_weights_late(
    bench, name, last_step, monkeypatch
):
    rising = {"learning_rate": 2, "warmup_steps": 20, "validate_every": 1, "patience": 2}
    monkeypatch.setitem(globals(), "SETTINGS", SETTINGS.override(rising))
    run = bench._run(name)
    best = min(run.curve, key=lambda point: point.valid_loss)
    assert best.step < 10 and run.curve[-1].step in last_step
    stored = bench.trainer(type(run.setup)(run.weights, bench.inputs.new_rows))
    assert stored.validate() == pytest.approx(best.valid_loss, rel=0.02, abs=0.02)


@pytest.mark.parametrize("name", ["bvp", "delta", "lora", "finetune"])
def test_a_scaled_patch_lies_between_the_old_weights_and_the_new(bench, name):
    run, old = bench.run(name), bench.inputs.old_weights
    scaled = run.patch.scaled(0.25, old).apply(old)
    for key, weight in old.items():
        rows = len(weight)
        torch.testing.assert_close(scaled[key][:rows], weight + run.moves[key] / 4)
        assert torch.equal(scaled[key][rows:], run.weights[key][rows:])


@pytest.mark.parametrize("name", ["ump", "uvp", "pte", "old-only", "new-only"])
def test_the_ratio_is_the_same_in_every_matrix(bench, name):
    masks = bench.run(name, ratio=10).patch.masks
    assert [int(mask.sum()) for mask in masks.values()] == [m.numel() // 10 for m in masks.values()]


@pytest.mark.parametrize(
    ("name", "a", "score"),
    [
        ("ump", 25, lambda old, probe: probe.abs()),
        ("uvp", 25, lambda old, probe: (probe - old).abs()),
        ("pte", 100, lambda old, probe: -old.abs()),
        ("old-only", 100, lambda old, probe: -old.abs()),
        ("new-only", 100, lambda old, probe: (probe - old).abs()),
    ],
)
def test_a_mask_takes_the_highest_scores_among_its_candidates(bench, name, a, score):
    for key, mask in bench.run(name, ratio=10).patch.masks.items():
        old = bench.inputs.old_weights[key]
        candidates, scores = lowest(old.abs(), a), score(old, bench.probe[key])
        assert not (mask & ~candidates).any()
        assert scores[mask].min() >= scores[candidates & ~mask].max()


def test_the_three_starts(bench):
    inputs, [table] = bench.inputs, bench.inputs.architecture.tables

    def start(kind):
        setup = METHODS["bvp"](init=kind, row_init=kind).setup(inputs, bench.probe)
        mask, rows = setup.trainable[MATRIX], setup.weights[table][inputs.old_rows :]
        copies = (rows[:, None] == inputs.old_weights[table]).all(2).any(1).all()
        return [
            torch.equal(setup.weights[MATRIX][mask], source[MATRIX][mask])
            for source in (bench.probe, inputs.old_weights)
        ] + [torch.equal(rows, bench.probe[table][inputs.old_rows :]), bool(copies)]

    assert start("transfer") == [True, False, True, False]
    assert start("copy") == [False, True, False, True]
    assert start("random") == [False] * 4


def test_gradual_ends_at_its_share_of_the_candidates(bench):
    run, matrices = bench.run("gradual", ratio=5), bench.inputs.matrices
    assert pruned_percent(run.patch.masks) == pytest.approx(5, abs=0.01)
    for name, mask in run.patch.masks.items():
        assert not (mask & ~lowest(matrices[name].abs(), 25)).any()
    kept = [run.setup.regularizer.kept(progress) for progress in (0.2, 0.45, 0.7, 1)]
    assert kept == pytest.approx([1, 0.2 + 0.8 / 8, 0.2, 0.2])


def test_gradual_ranks_each_move_by_the_rate_of_its_matrix(bench, monkeypatch):
    inputs, chance = replace(bench.inputs), torch.Generator().manual_seed(0)
    pretrained = inputs.architecture.changed(pretrained=True)
    monkeypatch.setattr(type(inputs), "architecture", pretrained)
    old = inputs.old_weights
    old[MATRIX] = old[MATRIX] * 300  # as unlike the others as some of T5's are
    trained = inputs.initial_weights | {
        name: weight + rate_factor(weight) * torch.randn(weight.shape, generator=chance)
        for name, weight in inputs.matrices.items()
    }
    method = METHODS["gradual"](ratio=5)
    setup = method.setup(inputs, {})
    regularizer = setup.regularizer.placed(Shards(torch.device("cpu")))
    seen = dict(regularizer.forward_values(trainable_values(trained, setup.trainable), 1))
    for name, mask in method.patch(inputs, setup, trained).masks.items():
        in_training = (seen[name] != regularizer.anchors[name]).sum() / mask.numel()
        assert [float(in_training), pruned_percent({name: mask}) / 100] == pytest.approx(
            [0.05] * 2, abs=0.015
        )


def test_a_weight_that_gradual_hides_may_come_back():
    regularizer = ShrinkingMask({"w": torch.zeros(4)}, {"w": 1}, 0.5, Shards(torch.device("cpu")))
    values = {"w": torch.tensor([1.0, -2, 3, -4])}
    assert dict(regularizer.forward_values(values, 1))["w"].tolist() == [0, 0, 3, -4]
    values["w"][1] -= 1.5
    assert dict(regularizer.forward_values(values, 1))["w"].tolist() == [0, -3.5, 0, -4]


@pytest.mark.parametrize("bits", [1, 2, 4])
def test_delta_keeps_so_many_bits_a_weight(bench, bits):
    run = bench.run("delta", bits=bits)
    change, old = run.patch.changes[MATRIX], bench.inputs.old_weights[MATRIX]
    assert change.planes.nbytes * 8 == bits * old.numel()
    levels = (run.moves[MATRIX] / change.scales.clamp(min=1e-9) * 2).round()
    assert 2 <= len(levels[change.scales[:, 0] > 1e-5].unique()) <= 2**bits


@pytest.mark.parametrize("bits", range(1, 9))
def test_a_quantised_difference_survives_packing_and_an_unchanged_row_stays(bits):
    difference = torch.randn(40, 203, generator=torch.Generator().manual_seed(bits))
    difference[3] = 0
    unpacked = Quantised.of(difference, bits).applied("w", {"w": torch.zeros(41, 203)})
    assert torch.equal(unpacked[:40], torch.mul(*quantise(difference, bits)))
    assert not unpacked[[3, 40]].any()
    assert (unpacked[:40] - difference).square().mean() < 1.5 * 3.0**-bits


def test_lora_has_low_rank_and_about_as_many_weights_as_a_mask(bench):
    run = bench.run("lora", ratio=11)
    assert torch.linalg.matrix_rank(run.moves[MATRIX], atol=1e-4) == 4
    prunable = sum(matrix.numel() for matrix in bench.inputs.matrices.values())
    assert run.patch.change_bytes / 4 / prunable == pytest.approx(0.11, abs=0.01)


@pytest.mark.parametrize("name", ["adapter", "embeddings", "lora"])
def test_the_parent_stays_frozen(bench, name):
    setup = bench.run(name).setup
    with watching_weights() as runs:
        bench.train(setup)
    [moved] = runs
    added = {key: torch.tensor(True) for key in moved if ".adapter." in key or ".lora_" in key}
    assert bool(added) == (name != "embeddings")
    assert_moved_only(moved, added | {SHARED: rows_from(bench.inputs.old_rows, moved[SHARED])})


def test_fine_tuning_moves_everything_and_scratch_keeps_nothing(bench):
    assert all(move.any() for move in bench.run("finetune").moves.values())
    weights = torch.stack([bench.run("scratch").weights[MATRIX], bench.inputs.old_weights[MATRIX]])
    assert weights.flatten(1).corrcoef()[0, 1].abs() < 0.3


def test_l2_stays_near_the_parent(bench):
    free, held = bench.run("finetune"), bench.run("l2", strength=10)
    assert held.moves[MATRIX].norm() < free.moves[MATRIX].norm() / 2


def test_ewc_holds_the_weights_that_the_old_text_needs(bench):
    run = bench.run("ewc", strength=10)
    fisher, moves = run.precomputed[MATRIX], run.moves[MATRIX].abs()
    assert float(fisher.mean()) == pytest.approx(1, abs=1e-3)
    assert moves[fisher > fisher.quantile(0.8)].mean() < moves[lowest(fisher, 20)].mean() / 2


def test_lfr_stays_in_its_box(bench):
    run = bench.run("lfr")
    for name, old in bench.inputs.old_weights.items():
        weight, far = run.weights[name][: len(old)], run.precomputed[name]
        assert ((torch.minimum(old, far) <= weight) & (weight <= torch.maximum(old, far))).all()
    assert run.moves[MATRIX].any()


def test_replay_learns_from_the_parents_translations(bench):
    pseudo = {str(b.direction): b for b in bench.run("replay").setup.extra_data}
    assert pseudo.keys() == {"en-de", "de-en", "en-fr", "fr-en"}
    decode = bench.inputs.start.vocabulary.source_tokenizer("en").decode
    words = dict(zip(toy.WORDS["en"], toy.WORDS["de"], strict=True))
    english, german = pseudo["en-de"].sources, pseudo["en-de"].targets
    right = [
        decode(german[n]) == " ".join(words.get(w, w) for w in decode(english[n]).split())
        for n in range(50)
    ]
    assert sum(right) > 35


@pytest.fixture(scope="module")
def mixed(trained, tmp_path_factory):
    """Czech by each kind of method: versions 3 and up, with version 1 as their parent."""
    folder = shutil.copytree(trained, tmp_path_factory.mktemp("mixed") / "project")
    numbers = {}
    for name in ("lora", "adapter", "scratch", "gradual", "delta"):
        steps = 250 if name == "scratch" else 120
        text = toy.corpus("en", "cs", ["train", "valid"])
        czech = toy.episode("czech", text, steps=steps, method=name)
        numbers[name] = toy.run_here(folder, toy.base(), czech).numbers()[-1]
    return folder, numbers


@pytest.mark.parametrize("name", ["lora", "adapter", "scratch", "gradual", "delta"])
def test_an_isolating_episode_learns_and_changes_no_old_line(mixed, name):
    assessment = toy.stored(mixed[0]).version(mixed[1][name]).assessment
    assert assessment.scores["valid"]["cs-en"].bleu > 30
    assert {loss.changed_lines for loss in assessment.forgetting.values()} == {0}


def test_the_report_shows_methods_with_and_without_a_mask(mixed):
    model = toy.stored(mixed[0])
    assert render_report(model, model.versions()).count("<h3>The mask") == 2


def test_adapters_are_not_exported_as_if_they_were_absent(mixed, tmp_path):
    with pytest.raises(orchestrator.InputError, match="runs on adapters"):
        export(toy.stored(mixed[0]), mixed[1]["adapter"], "en", "cs", "transformers", tmp_path)


def test_fine_tuning_moves_the_old_directions_and_replay_saves_them(backwards):
    def worst_loss(method):
        model = toy.run_here(backwards, toy.base(), toy.CZECH | {"method": method})
        return max(loss.bleu for loss in model.versions()[-1].assessment.forgetting.values())

    assert worst_loss("finetune") > 30 > worst_loss("replay")


def test_the_search_prefers_a_trial_that_the_gate_would_pass(backwards):
    czech = toy.CZECH | {"method": "l2", "tune": {"strength": [0, 1000]}}
    gate = toy.OPEN_GATE | {"max_forgetting": 10}
    free, held = toy.run_here(backwards, toy.base(), czech, gate=gate).version(3).trials
    assert free.bleu > held.bleu and (free.outcome, held.outcome) == ("finished", "chosen")


def test_the_probe_moves_neither_norms_nor_old_embeddings(bench):
    with watching_weights() as runs:
        bench.train(probe_setup(bench.inputs))
    [moved] = runs
    layers = {name: torch.tensor(True) for name in moved if "norm" not in name}
    assert_moved_only(moved, layers | {SHARED: rows_from(bench.inputs.old_rows, moved[SHARED])})
