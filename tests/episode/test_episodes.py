"""Whole plans on the toy task, run in this process."""

import pytest
import torch
import toy
from cards import run_cards
from frozen import assert_moved_only, rows_from, watching_weights
from sacrebleu import corpus_bleu
from toy import CZECH, corpus, episode, run_here

import orchestrator
from orchestrator.controller import release
from orchestrator.controller.planning import resolve_plan
from orchestrator.engines.pool import EnginePool
from orchestrator.engines.translator import Translator
from orchestrator.episode.search import Search, _Measures, choose
from orchestrator.export.folders import export
from orchestrator.families.architecture import SHARED
from orchestrator.languages import Direction
from orchestrator.overlays.lineage import Lineage
from orchestrator.overlays.patch import Patch, load_masks
from orchestrator.plan.gate import Gate
from orchestrator.plan.loader import load_plan
from orchestrator.plan.schema import Episode
from orchestrator.progress import unwatched
from orchestrator.store.records import Forgetting, Trial
from orchestrator.store.stages import Stage

GREEK = episode("greek", corpus("en", "el"))


def translate(folder, version, source, target, engine="ctranslate2"):
    model = orchestrator.load(f"toy@{version}", store=folder / "store", engine=engine)
    return model.translate(toy.lines(folder, f"test.{source}"), source=source, target=target)


def bleu(model, version, direction):
    return model.version(version).assessment.scores["test"][direction].bleu


def test_the_base_and_the_episode_learn(trained):
    model = toy.stored(trained)
    assert min(bleu(model, 1, direction) for direction in ("en-de", "de-en", "en-fr", "fr-en")) > 80
    assert min(bleu(model, 2, direction) for direction in ("en-cs", "cs-en")) > 70
    assert {"de-cs", "cs-de"} <= model.version(2).assessment.scores["valid"].keys()  # zero-shot
    assert model.production() == 2


def test_an_episode_changes_only_its_mask_and_its_new_rows(project):
    with watching_weights() as runs:
        model = run_here(project, toy.base(), episode("czech", corpus("en", "cs"), steps=4))
    _probe, moved = runs
    new_rows = rows_from(Lineage.open(model.overlay_folders(1)).vocabulary.size, moved[SHARED])
    assert_moved_only(moved, load_masks(model.version_folder(3)) | {SHARED: new_rows})


@pytest.mark.parametrize("direction", [("en", "de"), ("cs", "en"), ("en", "cs")])
def test_the_engines_agree(trained, direction):
    assert translate(trained, 2, *direction) == translate(trained, 2, *direction, engine="torch")


def test_a_later_episode_needs_no_earlier_text_and_changes_no_old_output(project):
    for code in ("de", "fr", "cs"):
        for path in project.glob(f"data/[tv][ra]*.{code}"):
            path.unlink()
    model = run_here(project, toy.base(), CZECH, GREEK)
    assert model.numbers() == [1, 2, 3]
    assert bleu(model, 3, "en-el") > 70
    assert {loss.changed_lines for loss in model.version(3).assessment.forgetting.values()} == {0}
    for direction in [("en", "de"), ("fr", "en"), ("de", "fr"), ("en", "cs"), ("de", "cs")]:
        assert translate(project, 3, *direction) == translate(project, 2, *direction)


def test_old_directions_are_not_decoded_again_and_score_as_if_they_were(project, monkeypatch):
    decoded, translate_leg = set(), Translator.translate_leg

    def watched(self, view, *more, **options):
        decoded.add(view.direction)
        return translate_leg(self, view, *more, **options)

    monkeypatch.setattr(Translator, "translate_leg", watched)
    model = run_here(project, toy.base(), CZECH, episode("greek", corpus("en", "el"), steps=20))
    assert decoded == {("en", "el"), ("el", "en")}
    plain = corpus_bleu(translate(project, 3, "en", "cs"), [toy.lines(project, "test.cs")])
    assert bleu(model, 3, "en-cs") == pytest.approx(plain.score, abs=0.01)


def test_under_pruned_old_directions_run_with_the_mask_zeroed(project):
    model = run_here(project, toy.base(), CZECH | {"retention": "pruned"})
    assert model.version(3).parent == 1
    parent, masks = (
        Lineage.open(model.overlay_folders(1)).weights(),
        load_masks(model.version_folder(3)),
    )
    old = Lineage.open(model.overlay_folders(3)).view(Direction("en", "de")).weights()
    for name, weight in parent.items():
        assert torch.equal(old[name], weight * ~masks[name] if name in masks else weight)


def test_an_episode_may_add_two_languages_or_improve_a_pair(project):
    both = episode("both", corpus("en", "cs"), corpus("en", "el"), steps=200)
    better = episode("better", corpus("de", "fr", directions=["de-fr"]))
    model = run_here(project, toy.base(), both, better)
    assert min(bleu(model, 3, direction) for direction in ("en-cs", "en-el")) > 60
    assert bleu(model, 4, "de-fr") > 70
    before, after = (Lineage.open(model.overlay_folders(number)) for number in (3, 4))
    assert after.vocabulary.size == before.vocabulary.size
    assert after.view(Direction("fr", "de")).key == before.view(Direction("fr", "de")).key


def test_improving_a_pair_keeps_its_guard_and_does_not_train_on_it(project):
    text = {
        code: toy.lines(project, f"train.{code}") + toy.lines(project, f"test.{code}")
        for code in ("en", "de")
    }
    (project / "more.tsv").write_text(
        "".join(map("{}\t{}\n".format, text["de"], text["en"])), "utf-8"
    )
    more = episode("more", {"languages": ["de", "en"], "train": "more.tsv"}, steps=2)
    plan = load_plan(toy.write_plan(project, toy.base(), CZECH, more))
    [read] = resolve_plan(plan, toy.stored(project), unwatched)[-1].corpora
    assert read.stats["train"].dropped["in_valid_or_test"] == 20
    assessment = run_here(project, toy.base(), CZECH, more).version(3).assessment
    assert assessment.scores["valid"]["en-de"].sentences == read.stats["valid"].kept
    guards = {(guard.direction, guard.entry, guard.sentences) for guard in assessment.guards}
    assert guards == {("en-de", "base", 40), ("de-en", "base", 40)}


def test_an_unchanged_plan_does_nothing_and_changed_text_makes_a_version(project):
    def state():
        files = (project / "store").rglob("*")
        return {f: f.stat().st_mtime_ns for f in files if f.is_file() and f.suffix != ".lock"}

    assert run_here(project, toy.base(), CZECH).numbers() == [1, 2]  # notes the plan's new folder
    before = state()
    run_here(project, toy.base(), CZECH)
    assert state() == before
    path = project / "data" / "train.cs"
    path.write_text(path.read_text("utf-8").replace("pes", "psík"), "utf-8")
    assert run_here(project, toy.base(), CZECH).version(3).parent == 1


def test_the_gate_refuses_a_bad_model_and_keeps_it(project):
    misaligned = sorted(toy.lines(project, "train.el"))
    (project / "data" / "train.el").write_text("\n".join(misaligned), "utf-8")
    with pytest.raises(
        orchestrator.GateRefusal, match=r"(?s)production is toy@2.*Greek: .*min_bleu 60.*reference "
    ):
        run_here(
            project, toy.base(), CZECH, GREEK, GREEK | {"name": "never"}, gate={"min_bleu": 60}
        )
    model = toy.stored(project)
    assert (model.numbers(), model.production()) == ([1, 2, 3], 2)
    assert model.standing(3).gate == "refused"


def test_the_gate_refuses_forgetting_and_the_search_avoids_it(project):
    greedy = CZECH | {"retention": "pruned", "a": 100}
    with pytest.raises(orchestrator.GateRefusal, match=r"en-de lost .* \(p = 0\.001\)"):
        run_here(project, toy.base(), greedy | {"b": 95}, gate={})
    gate = toy.OPEN_GATE | {"max_forgetting": 10}
    model = run_here(project, toy.base(), greedy | {"tune": {"b": [0.5, 95]}}, gate=gate)
    assert [trial.outcome for trial in model.version(4).trials] == ["forgets", "chosen"]


def test_a_shrunk_trial_starts_from_the_larger_one_within_its_own_mask(project):
    """Adam moves a weight by about the rate: 1.5e-4 in the two steps, and 5e-4 in the ten."""
    slow = {"max_steps": 10, "batch_tokens": 250, "learning_rate": 1e-4, "validate_every": 10}
    entry = CZECH | {"probe": CZECH["training"], "training": slow, "search": "shrink"}
    model = run_here(project, toy.base(), entry | {"tune": {"b": [25, 75]}, "tolerance": 100})
    version = model.version(3)
    assert [(t.outcome, t.curve[-1].step) for t in version.trials] == [
        ("finished", 10),
        ("chosen", 2),
    ]
    stages = [Stage(model.stages.folder / name) for name in version.stages[-2:]]
    larger, shrunk = (Patch.load(stage.folder()) for stage in stages)
    for name, mask in shrunk.masks.items():
        inherited = larger.values[name][mask[larger.masks[name]]]
        assert len(inherited) < len(larger.values[name])
        torch.testing.assert_close(shrunk.values[name], inherited, rtol=0, atol=2e-4)


def test_a_run_does_not_undo_a_rollback(project):
    assert release.roll_back(toy.stored(project)) == 1
    assert run_here(project, toy.base(), CZECH).production() == 1


def test_int8_is_served_only_where_it_passed(project):
    gate = toy.OPEN_GATE | {"max_int8_loss": 0}
    model = run_here(project, toy.base(), CZECH | {"precision": "int8"}, gate=gate)
    plain, quantised = (model.version(number).assessment for number in (2, 3))
    assert quantised.int8 and not plain.int8
    assert model.version(3).files == model.version(2).files
    for direction, score in quantised.scores["valid"].items():
        assert score.bleu >= plain.scores["valid"][direction].bleu

    direction, folder = quantised.int8[0], project / "export"
    export(model, 3, *direction, "ctranslate2", folder)
    assert "compute_type='int8'" in (folder / "README.md").read_text("utf-8")
    [[_, exported]] = run_cards([(folder, toy.lines(project, f"test.{direction.source}"))])
    assert exported == translate(project, 3, *direction)


def test_an_int8_engine_leaves_torch_its_threads(trained):
    view = Lineage.open(toy.stored(trained).overlay_folders(1)).view(Direction("en", "de"))
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        EnginePool().engine(view, "int8")
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)


def test_the_smallest_mask_within_the_tolerance_is_chosen():
    trials = [
        Trial(settings={"b": b}, outcome="finished", pruned_percent=b / 4, bleu=score)
        for b, score in {75: 30.0, 50: 29.9, 25: 29.75, 5: 29.0}.items()
    ]
    assert [choose(trials, tolerance).settings["b"] for tolerance in (0, 0.3)] == [75, 25]


@pytest.mark.parametrize(("method", "winner"), [("finetune", 22), ("replay", 20)])
def test_if_every_trial_forgets_only_fine_tuning_ignores_how_much(method, winner):
    search = Search(Episode.model_validate(CZECH | {"method": method}), Gate(), None, None)
    trials = [Trial(settings={}, outcome="finished", pruned_percent=0, bleu=x) for x in (20, 22)]
    losses = [Forgetting(bleu=x, changed_lines=9, p_value=0) for x in (5, 30)]
    assert search._winner(trials, [_Measures(losses=[loss]) for loss in losses]).bleu == winner


def test_an_upgrade_renames_no_recipe_and_no_stage(fresh):
    """Or finished plans would look new, and interrupted ones would start again."""
    text = [corpus("en", "de", ["train", "valid"])]
    base = {"size": toy.SIZE, "corpora": text, "training": {"max_steps": 0}}
    version = run_here(fresh, base).version(1)
    assert version.recipe == "555838263830745d"
    assert version.stages == ["data-3769aae2cb9dfa0e", "base-7dd7220d16afe074"]


def test_a_small_overlay_is_not_stopped_before_training_has_prepared_for_its_size(project):
    greek = episode("greek", corpus("en", "el"), steps=40, method="gradual")
    model = run_here(project, toy.base(), greek | {"tune": {"ratio": [25, 0.1]}})
    large, small = (trial.curve for trial in model.version(3).trials)
    assert small[2].valid_loss > large[2].valid_loss + 0.02 and small[-1].step == 40


def test_a_trial_that_falls_behind_is_stopped_without_ray_too(project):
    greek = episode("greek", corpus("en", "el"), steps=40, method="delta")
    model = run_here(project, toy.base(), greek | {"tune": {"learning_rate": [0.005, 1e-7]}})
    ahead, behind = model.version(3).trials
    assert (ahead.outcome, behind.outcome) == ("chosen", "stopped")
    assert behind.curve[-1].step < ahead.curve[-1].step == 40
