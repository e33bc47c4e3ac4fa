"""Episodes as independent overlays on a frozen base, in whole plans on the toy task."""

import itertools
import json
import shutil

import pytest
import torch
import toy
from frozen import watching_weights
from toy import CZECH, corpus, episode, run_here

import orchestrator
from orchestrator.cli.app import main
from orchestrator.cli.gc import collect
from orchestrator.controller import release
from orchestrator.controller.planning import resolve_plan
from orchestrator.episode.pending import Pending
from orchestrator.evaluation.gate import judge
from orchestrator.export.folders import export
from orchestrator.languages import Direction
from orchestrator.overlays.lineage import Lineage
from orchestrator.plan.gate import Gate
from orchestrator.plan.loader import load_plan
from orchestrator.progress import unwatched
from orchestrator.tracking.pyfunc import _load_pyfunc, write_model
from orchestrator.workspace.workspace import Workspace

GREEK = episode("greek", corpus("en", "el"), steps=60, method="lora")
BETTER = episode("better", corpus("de", "en", directions=["de-en"]), steps=5, method="delta")
MATRIX = "model.decoder.layers.0.fc1.weight"


@pytest.fixture(scope="module")
def three(trained, tmp_path_factory):
    """Versions 2 to 4: Czech, Greek, and another de-en."""
    folder = shutil.copytree(trained, tmp_path_factory.mktemp("three") / "project")
    run_here(folder, toy.base(), CZECH, GREEK, BETTER)
    return folder


@pytest.fixture
def copy(three, tmp_path):
    return shutil.copytree(three, tmp_path / "project")


def translations(folder, reference="toy"):
    model = orchestrator.load(reference, store=folder / "store")
    return {
        (source, target): model.translate(
            toy.lines(folder, f"test.{source}")[:8], source=source, target=target
        )
        for source, target in itertools.permutations(model.languages, 2)
    }


def view(model, version, source, target):
    return Lineage.open(model.overlay_folders(version)).view(Direction(source, target))


def pending(folder, *episodes):
    plan = load_plan(toy.write_plan(folder, toy.base(), *episodes))
    items = resolve_plan(plan, toy.stored(folder), unwatched)
    return [item.entry.name for item in items if isinstance(item, Pending)]


def test_the_opposite_order_gives_the_same_translations(three, project):
    model = toy.stored(project)
    release.roll_back(model)
    for place in (model.folder / "versions" / "2", model.stages.folder):
        place.remove()  # so that Czech is trained again, and last
    run_here(project, toy.base(), BETTER, GREEK, CZECH)
    assert [version.episode for version in model.ancestry(4)][1:] == ["better", "greek", "czech"]
    assert translations(project, "toy@4") == translations(three)


def test_deleting_the_first_episode_trains_nothing_and_removes_its_language(copy):
    before = translations(copy)
    collect(toy.stored(copy).store, "toy", everything=True, dry_run=False)
    for path in copy.glob("data/[tv][ra]*"):
        path.unlink()
    with watching_weights() as trainings:
        model = run_here(copy, toy.base(), GREEK, BETTER)
    assert trainings == []
    assert [version.version for version in model.ancestry(model.production())] == [1, 5, 6]
    assert model.promotions().stack == [1, 2, 3, 4, 6]  # 5 lacks what `better` put in production
    assert translations(copy) == {pair: lines for pair, lines in before.items() if "cs" not in pair}
    assert run_here(copy, toy.base(), GREEK, BETTER).numbers()[-1] == 6


def test_a_change_retrains_only_what_depends_on_it(copy):
    more = episode("more", corpus("en", "cs"), steps=2, method="pte")
    run_here(copy, toy.base(), CZECH, GREEK, BETTER, more)
    assert pending(copy, CZECH | {"b": 5}, GREEK, BETTER, more) == ["czech", "more"]
    assert pending(copy, CZECH, GREEK | {"rank": 1}, BETTER, more) == ["greek"]
    assert pending(copy, BETTER, CZECH, more, GREEK) == []


def test_an_overlay_is_not_reused_past_new_held_out_text_of_its_pair(copy):
    guard = episode("guard", corpus("de", "fr"), corpus("en", "el", ["valid"]))
    first = episode("first", corpus("de", "el"))
    assert pending(copy, first, guard, CZECH) == ["first", "guard"]
    guard = episode("guard", corpus("de", "fr"), corpus("de", "en", ["valid"]))
    assert pending(copy, guard, GREEK, BETTER) == ["guard", "better"]


def test_independent_languages_go_through_english(three, tmp_path):
    model, czech = orchestrator.load("toy", store=three / "store"), toy.lines(three, "test.cs")
    english = model.translate(czech, source="cs", target="en")
    greek = model.translate(czech, source="cs", target="el")
    assert greek == model.translate(english, source="en", target="el")
    assert sum(map(str.__eq__, greek, toy.lines(three, "test.el"))) >= 5
    with pytest.raises(orchestrator.InputError, match="use cs-en and en-el"):
        export(toy.stored(three), 4, "cs", "el", "transformers", tmp_path)


def test_such_a_direction_is_scored_and_may_be_trained(copy, capsys):
    scored = episode("scored", corpus("de", "fr"), corpus("cs", "el", ["valid"]), steps=0)
    pair = episode("pair", corpus("cs", "el", directions=["cs-el"]), steps=5, method="lora")
    model = run_here(copy, toy.base(), CZECH, GREEK, BETTER, scored, pair)
    before, after = (model.version(number).assessment for number in (5, 6))
    assert before.hubs["cs-el"] == "en" and "cs-el" not in before.routes["valid"]
    assert "cs-el" not in after.hubs and after.forgetting["el-cs"].changed_lines == 0
    assert {name for name, loss in after.forgetting.items() if loss.changed_lines} == {"cs-el"}
    for command in ("analyse", "status"):
        with pytest.raises(SystemExit, match="0"):
            main([command, "toy@5", "--store", str(copy / "store")])
    assert "via en" in capsys.readouterr().out


def test_mlflows_copy_of_a_reused_overlay_translates(copy, tmp_path):
    model = run_here(copy, toy.base(), GREEK, CZECH)
    write_model(model, 6, tmp_path / "model")
    czech = toy.lines(copy, "test.cs")[:8]
    copied = _load_pyfunc(tmp_path / "model" / "store")
    assert copied.predict(czech, {"source": "cs", "target": "el"}) == translations(copy)["cs", "el"]


@pytest.mark.parametrize(
    ("first", "second"),
    [("bvp", "lora"), ("adapter", "pte"), ("adapter",) * 2, ("scratch", "delta")],
)
def test_an_improvement_starts_from_the_directions_own_weights(project, first, second):
    text = corpus("en", "cs", ["train", "valid"], directions=["en-cs"])
    czech = episode("czech", text, steps=10, method=first)
    model = run_here(project, toy.base(), czech, episode("more", text, steps=0, method=second))
    before, after = (view(model, number, "en", "cs") for number in (3, 4))
    assert len(after.overlays) == 3 and after.has_adapters == (first == "adapter")
    torch.testing.assert_close(after.weights(), before.weights(), rtol=0, atol=0)


def test_init_from_starts_from_the_other_languages_overlay(project):
    model = run_here(
        project, toy.base(), CZECH, GREEK | {"init_from": "cs", "training": {"max_steps": 0}}
    )
    greek, czech, german = (
        view(model, 3, "en", code).weights()[MATRIX] for code in ("el", "cs", "de")
    )
    assert torch.equal(greek, czech) and not torch.equal(greek, german)
    assert model.version(3).built_on == ["base", "czech"]


def test_a_refused_episode_holds_back_only_those_built_on_it(project):
    (project / "data" / "valid.cs").write_text(
        "\n".join(sorted(toy.lines(project, "valid.cs"))), "utf-8"
    )
    czech = episode("czech", corpus("en", "cs"), steps=1, method="pte")
    more = episode("more", corpus("en", "cs"))
    plan = toy.base(), czech, more, GREEK
    release.roll_back(toy.stored(project))
    for _ in range(2):
        with pytest.raises(orchestrator.GateRefusal, match=r"(?s)refused toy@3.*more was skipped"):
            run_here(project, *plan, gate=toy.OPEN_GATE | {"min_bleu": 30})
        model = toy.stored(project)
        assert (model.numbers(), model.production()) == ([1, 2, 3, 4], 4)
    assert orchestrator.load("toy", store=project / "store").languages == ["en", "de", "fr", "el"]


def test_a_version_is_not_promoted_with_a_refused_one_inside(copy):
    model = toy.stored(copy)
    model.set_verdict(2, model.verdict(2).changed(passed=False))
    with pytest.raises(orchestrator.GateRefusal, match=r"refused toy@2.*toy@4 includes it"):
        release.require_passed(model, 4)


def test_pruned_episodes_share_one_set_of_weights_and_spare_other_overlays(project):
    pruned = {"retention": "pruned", "method": "pte"}
    greek = episode("greek", corpus("en", "el"), steps=5, **pruned)
    pair = episode("pair", corpus("de", "fr"), steps=5, ratio=12, **pruned)
    model = run_here(project, toy.base(), greek, CZECH, pair)
    newest = view(model, 5, "de", "fr").weights()[MATRIX]
    for code in ("de", "el"):
        older = view(model, 5, "en", code).weights()[MATRIX]
        assert (older == 0).any() and torch.equal(older, newest * (older != 0))
    assert view(model, 5, "en", "cs").key == view(model, 2, "en", "cs").key


def test_fine_tuning_protects_and_moves_the_base_and_leaves_overlays_alone(project):
    greek = episode("greek", corpus("en", "el"), steps=10, method="ewc", strength=1000)
    model = run_here(project, toy.base(), CZECH, greek)
    base, czech, moved = (
        view(model, *at).weights()[MATRIX]
        for at in [(1, "en", "de"), (2, "en", "cs"), (3, "en", "de")]
    )
    assert 0 < (moved - base).norm() < (moved - czech).norm() / 2
    assert view(model, 3, "en", "cs").key == view(model, 2, "en", "cs").key

    data = model.data_stage(model.version(3))
    protected = set(map(str, Workspace(model, (1,), data).inputs(0).old_text))
    assert protected == {"en-de", "de-en", "en-fr", "fr-en"}


def test_fine_tuning_an_overlay_moves_only_its_directions(project):
    text = corpus("en", "cs", directions=["en-cs"])
    model = run_here(project, toy.base(), CZECH, episode("more", text, steps=5, method="replay"))
    moved = {
        name
        for name in model.version(2).assessment.scores["valid"]
        if view(model, 2, *name.split("-")).key != view(model, 3, *name.split("-")).key
    }
    data = model.data_stage(model.version(3))
    protected = set(map(str, Workspace(model, (1, 2), data).inputs(0).old_text))
    assert moved - {"en-cs"} == protected == {"cs-en", "de-cs", "cs-de"}


def test_small_losses_do_not_add_up(project):
    text = corpus("de", "fr", directions=["de-fr"])
    cuts = [
        episode(f"cut{ratio}", text, steps=0, method="pte", retention="pruned", ratio=ratio)
        for ratio in (70, 80)
    ]
    manifest = project / "store/models/toy/versions/1/version.json"
    base = json.loads(manifest.read_bytes())  # as if an earlier release had split en-de otherwise
    base["assessment"]["scores"]["valid"]["en-de"] |= {"bleu": 0, "bleu_signature": "tok:none"}
    manifest.write_text(json.dumps(base))
    model = run_here(project, toy.base(), *cuts)
    first, second = (model.version(number).assessment for number in (3, 4))
    total = second.regressions["en-de"]
    assert total.version == 1 and not first.regressions
    assert total.bleu == pytest.approx(
        first.forgetting["en-de"].bleu + second.forgetting["en-de"].bleu
    )
    only = {"forgetting": {"en-de": second.forgetting["en-de"]}, "regressions": {"en-de": total}}
    gate = Gate(max_forgetting=(total.bleu + second.forgetting["en-de"].bleu) / 2)
    [reason] = judge(second.changed(**only), [], gate).reasons
    assert "since its best, in version 1" in reason


def test_an_episode_that_is_made_again_must_match_what_it_had_in_production(project):
    worse = episode("czech", corpus("en", "cs"), steps=3)
    with pytest.raises(
        orchestrator.GateRefusal, match=r"en-cs lost .* since its best, in version 2"
    ):
        run_here(project, toy.base(), worse, gate=toy.OPEN_GATE | {"max_forgetting": 5})
    assert toy.stored(project).production() == 2
