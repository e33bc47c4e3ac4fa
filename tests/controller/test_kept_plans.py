"""The plan in the store, a plan that has changed, and the move to another base."""

import json
from pathlib import Path

import pytest
import toy
from commands import few_pairs, in_process, table
from toy import CZECH, corpus, episode

import orchestrator
from orchestrator.controller.kept_plans import as_plan, without_secrets
from orchestrator.errors import GateRefusal
from orchestrator.plan.editing import without_episode
from orchestrator.plan.loader import load_plan

PLANS = sorted((Path(__file__).parents[2] / "jobs" / "plans").glob("*.yaml"))


@pytest.fixture
def lingraft(monkeypatch, capsys):
    return in_process(monkeypatch, capsys)


def test_every_example_plan_is_kept_without_a_loss(monkeypatch):
    monkeypatch.setattr("orchestrator.plan.document.YamlDocument._expand", _default_or_name)
    for plan in map(load_plan, PLANS):
        content = plan.model_dump(mode="json", exclude_unset=True, exclude_none=True)
        assert as_plan(content).model_dump() == plan.model_dump()


def _default_or_name(document, match, keys):
    return match[2] or match[1]


def test_a_kept_url_has_no_credentials():
    [first, second] = without_secrets([f"https://me:pw@example.com/a.tsv?key={n}" for n in "12"])
    assert first.startswith("https://example.com/a.tsv#") and first != second
    assert without_secrets("https://me@work:p@ss@example.com/a@2") == "https://example.com/a@2"
    assert "secret" not in without_secrets("https://example.com?user=me@work&key=secret")


@pytest.mark.parametrize(
    ("text", "index", "rest"),
    [
        ("episodes:\n- a:\n  - 1\n- b: 2\nseed: 1\n", 0, "episodes:\n- b: 2\nseed: 1\n"),
        (
            "episodes:\n  - a: 1\n  - b: 2\n# End\nx:\n  - 1\n",
            1,
            "episodes:\n  - a: 1\n# End\nx:\n  - 1\n",
        ),
        ("episodes:\n  - a: 1", 0, "episodes:\n"),
        ("episodes: [{a: 1}, {b: 2}]\n", 0, "episodes: [{b: 2}]\n"),
        ("episodes: [{a: 1}, {b: 2}]\n", 1, "episodes: [{a: 1}]\n"),
    ],
)
def test_an_episode_is_cut_out_of_a_plan(text, index, rest):
    assert without_episode(text, index) == rest


def test_add_works_from_any_folder_and_no_folder_undoes_another(lingraft, project, tmp_path):
    model, elsewhere = toy.stored(project), tmp_path / "elsewhere"
    greek = table(elsewhere / "greek.tsv", "el", few_pairs(project, "el"))
    store = ("--store", project / "store")
    said = lingraft(elsewhere, "add", "toy", "--from", "en", "--to", "el", "--both", greek, *store)
    assert "English to Greek" in said and "Greek to English" in said
    assert (model.production(), list(map(str, model.version(3).trained))) == (3, ["en-el", "el-en"])
    again = lingraft(elsewhere, "add", "toy", "--from", "el", "--to", "en", greek, *store)
    assert "has this text already" in again and model.numbers() == [1, 2, 3]

    assert "production has en-el, which plan.yaml" in lingraft(project, "run", "plan.yaml")
    french = table(project / "french.tsv", "fr", few_pairs(project, "fr"))
    said = lingraft(project, "add", "toy", "--from", "en", "--to", "fr", french)
    assert "en-el comes into plan.yaml" in said
    assert [version.version for version in model.ancestry(model.production())] == [1, 2, 3, 4]

    plan = elsewhere / "plan.yaml"
    plan.write_text(plan.read_text().replace("max_steps: 120", "max_steps: 121"))
    assert "czech is marked as stored" in lingraft(elsewhere, "check", plan, *store, code=2)


def test_the_reverse_direction_can_follow_in_a_second_add(lingraft, project):
    greek = table(project / "greek.tsv", "el", few_pairs(project, "el"))
    lingraft(project, "add", "toy", "--from", "en", "--to", "el", greek)
    lingraft(project, "add", "toy", "--from", "el", "--to", "en", greek)
    assert list(map(str, toy.stored(project).version(4).trained)) == ["el-en"]


def test_check_says_what_trains_again_and_why(lingraft, project):
    def changes(base, *episodes):
        plan = toy.write_plan(project, base, *episodes)
        said = lingraft(project, "check", plan, "--json", "--no-estimate")
        found = json.JSONDecoder().raw_decode(said)[0]["changes"]
        return [f"{change['episode']} {change['reason']}" for change in found]

    assert changes(toy.base(), episode("greek", corpus("en", "el")), CZECH) == [
        "base is toy@1",
        "greek is new",
        "czech keeps the overlay of toy@2, and is scored again",
    ]
    assert changes(toy.base(steps=5), CZECH) == [
        "base is trained again, since its settings have changed",
        "czech is trained again, since it is built on base",
    ]
    assert changes(toy.base())[1] == "czech is in production, but not in this plan"
    (project / "data/train.cs").write_text("\n".join(toy.lines(project, "train.cs")[::-1]), "utf-8")
    assert changes(toy.base(), CZECH)[1] == "czech is trained again, since its files have changed"


def test_another_base_replaces_production_only_if_it_holds_against_it(lingraft, project):
    model, base = (
        toy.stored(project),
        toy.base(steps=2) | {"corpora": [corpus("en", "de", ["train", "valid"])]},
    )
    greek = episode(
        "greek", corpus("en", "el", ["train", "valid"], directions=["en-el"]), steps=0, method="pte"
    )
    gate = toy.OPEN_GATE | {"max_forgetting": 0.5}
    said = lingraft(project, "run", toy.write_plan(project, base, greek, gate=gate), code=3)
    assert "it has another base than toy@2, and en-de lost" in said
    assert (model.numbers(), model.production(), model.standing(3).gate) == (
        [1, 2, 3, 4],
        2,
        "passed",
    )
    assert "en-cs is no longer translated" in model.verdict(4).notes[-1]
    lingraft(project, "promote", "toy@4", code=3)
    assert "another base than toy@2, and en-de lost" in lingraft(
        project, "promote", "toy@3", code=3
    )
    with pytest.raises(GateRefusal, match="holds toy@3 back"):
        orchestrator.remember("toy@3", [("Wait", "Warte")], source="en", target="de")
    assert model.production() == 2

    lingraft(project, "run", toy.write_plan(project, base, greek, gate=gate | {"retire": ["base"]}))
    assert (model.numbers(), model.promotions().stack) == ([1, 2, 3, 4], [1, 2, 4])
    assert "lacks" not in lingraft(project, "promote", "toy@2")  # it has served, so is not compared
    assert "toy@3 lacks en-fr, fr-en, en-cs" in lingraft(project, "promote", "toy@3")
    assert not any(move.forced for move in model.promotions().history)


@pytest.mark.parametrize("was_compared", [True, False])
def test_overruling_the_comparison_with_production_is_recorded(lingraft, project, was_compared):
    base = toy.base(steps=2) | {"corpora": [corpus("en", "de", ["train", "valid"])]}
    greek = episode("greek", corpus("en", "el", ["train", "valid"]), steps=0, method="pte")
    gate = toy.OPEN_GATE | {"max_forgetting": 0.5}
    lingraft(project, "run", toy.write_plan(project, base, greek, gate=gate), code=3)
    assert toy.stored(project).standing(3).gate == "passed"
    if was_compared:
        lingraft(project, "promote", "toy@3", code=3)
    lingraft(project, "promote", "toy@3", "--force")
    move = toy.stored(project).promotions().history[-1]
    assert (move.version, move.forced) == (3, True)


def test_a_refusal_against_production_outlasts_a_later_promotion(lingraft, project):
    base = toy.base(steps=2) | {"corpora": [corpus("en", "de", ["train", "valid"])]}
    plan = toy.write_plan(project, base, gate=toy.OPEN_GATE | {"max_forgetting": 0.5})
    lingraft(project, "run", plan, code=3)
    orchestrator.remember("toy", [("Wait", "Warte")], source="en", target="de")
    assert "it has another base than toy@2" in lingraft(project, "run", plan, code=3)
    lingraft(project, "promote", "toy@3", code=3)
