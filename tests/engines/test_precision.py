"""float16 and bfloat16: what the gate lets through is what is served."""

import pytest
import toy

import orchestrator
from orchestrator.engines.pool import EnginePool
from orchestrator.engines.resident import ResidentWeights
from orchestrator.engines.translator import Translator
from orchestrator.episode.recipes import recipe_of
from orchestrator.plan.loader import load_plan
from orchestrator.report.page import render_report


def run_in(project, precision, max_loss):
    gate = toy.OPEN_GATE | {"max_int8_loss": max_loss}
    return toy.run_here(project, toy.base(), toy.CZECH | {"precision": precision}, gate=gate)


@pytest.mark.parametrize("precision", ["float16", "bfloat16"])
def test_half_precision_is_served_where_it_passed(project, precision):
    model = run_in(project, precision, 0)
    plain, half = (model.version(number).assessment for number in (2, 3))
    passed = getattr(half, precision)
    assert passed and half.precisions == dict.fromkeys(passed, precision) and not plain.precisions
    assert model.version(3).files == model.version(2).files
    for direction, score in half.scores["valid"].items():
        assert score.bleu >= plain.scores["valid"][direction].bleu
    assert f"Served in {precision}: {passed[0]}" in render_report(model, model.versions())

    sizes = []
    for number in (2, 3):
        Translator.of(model, number, pool := EnginePool("torch")).translate(["a"], passed[0])
        sizes.append(max(pool.sizes))
    assert sizes[1] == sizes[0] / 2
    sample = next(one for one in half.samples if one.direction == str(passed[0]))
    served = orchestrator.load("toy@3", store=project / "store")
    assert served.translate([sample.source], **passed[0]._asdict()) == [sample.output]


def test_a_network_that_overflows_stays_in_float32(project, monkeypatch):
    fill = ResidentWeights._fill
    monkeypatch.setattr(ResidentWeights, "_fill", lambda own, name, w: fill(own, name, w * 1e5))
    assert not run_in(project, "float16", 100).version(3).assessment.precisions


def test_a_step_that_inherits_another_precision_has_another_recipe(fresh):
    recipes = set()
    for precision in ("float32", "int8", "float16", "bfloat16"):
        plan = load_plan(toy.write_plan(fresh, toy.base() | {"precision": precision}, toy.CZECH))
        recipes.add(recipe_of(plan, plan.episodes[0]))
    assert len(recipes) == 4
