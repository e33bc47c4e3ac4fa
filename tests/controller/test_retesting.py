"""A change to a plan's test text scores its versions again, and makes no new ones."""

import shutil
from types import SimpleNamespace

import pytest
import toy
from test_released import PLANS, released
from toy import CZECH, corpus, episode, run_here

from orchestrator import InputError
from orchestrator.cli.status import print_findings
from orchestrator.controller.planning import resolve_plan
from orchestrator.controller.run import run_plan
from orchestrator.plan.loader import load_plan
from orchestrator.progress import unwatched


def write(folder, name, **splits):
    """The first lines of some splits, in every language."""
    for code in toy.WORDS:
        lines = [x for split, n in splits.items() for x in toy.lines(folder, f"{split}.{code}")[:n]]
        (folder / "data" / f"{name}.{code}").write_text("\n".join(lines), "utf-8")


def sizes(model, number):
    scores = model.version(number).assessment.scores["test"]
    return {direction: score.sentences for direction, score in scores.items()}


def test_new_test_text_only_scores_and_later_episodes_keep_to_it(project, capsys):
    write(project, "other", test=5, train=2)
    base = toy.base() | {"corpora": [corpus("en", "de"), corpus("en", "fr", ["train", "valid"])]}
    base["corpora"].insert(0, corpus("de", "fr", ["test"], directions=["de-fr"]))
    czech = episode("czech", corpus("en", "cs", test="data/other"), CZECH["corpora"][1])
    before = toy.stored(project).version(2)
    model = run_here(project, base, czech)
    assert (model.numbers(), model.promotions().stack) == ([1, 2], [1, 2])
    assert sizes(model, 1) == dict.fromkeys(["de-fr", "en-de", "de-en"], 20)
    assert sizes(model, 2) == sizes(model, 1) | {"en-cs": 7, "cs-en": 7}
    assert model.version(2).assessment.scores["valid"] == before.assessment.scores["valid"]
    assert model.manifest(2) == before
    print_findings(model, model.version(2))
    assert "2 of the 7 en-cs test pairs are in the training text" in capsys.readouterr().out

    for path in project.glob("data/other.*"):
        path.unlink()
    plan = load_plan(toy.write_plan(project, base, czech))
    run_plan(plan, model, SimpleNamespace(watch=unwatched, expect=lambda *_: None))  # does no work
    write(project, "more", train=30)
    more = episode("more", corpus("en", "cs", ["valid"], train="data/more"), steps=0, method="lora")
    plan = load_plan(toy.write_plan(project, base, czech, more))
    [read] = resolve_plan(plan, model, unwatched)[-1].corpora
    assert read.stats["train"].dropped == {"in_valid_or_test": 2}
    assert sizes(run_here(project, base, czech, more), 3) == sizes(model, 2)

    run_here(project, toy.base(), CZECH)
    assert model.version(2) == before and model.numbers() == [1, 2, 3]


def test_new_test_text_is_not_back_translated(project):
    write(project, "other", train=5)
    write(project, "plain", train=8)
    base = toy.base() | {"corpora": [corpus("en", "de", test="data/other"), corpus("en", "fr")]}
    text = corpus("fr", "de", ["valid"], train="data/test", directions=["fr-de"])
    more = episode("more", text, steps=1, method="lora", monolingual={"de": "data/plain"})
    model = run_here(project, base, CZECH, more)
    assert 0 < model.version(3).settings["back_translated_pairs"] <= 3


def test_an_episode_is_told_that_an_earlier_one_learned_its_test_text(project):
    write(project, "other", train=3)
    text = corpus("de", "en", directions=["de-en"], test="data/other")
    model = run_here(project, toy.base(), CZECH, episode("more", text, steps=0, method="lora"))
    [warning] = model.version(3).assessment.test_warnings.values()
    assert warning.startswith("3 of the 3 de-en test pairs are in the training text of base")


@pytest.mark.parametrize(
    ("text", "message"),
    [(corpus("en", "de", [], test="none"), "none.en"), (corpus("en", "el", ["test"]), "write el")],
)
def test_bad_new_test_text_is_refused_before_any_work(project, text, message):
    czech = CZECH | {"corpora": [*CZECH["corpora"], text]}
    with pytest.raises(InputError, match=message):
        run_here(project, toy.base(), czech)
    assert not toy.stored(project).retests.names()


@pytest.mark.parametrize("name", [name for name in PLANS if "pretrained" not in name])  # reads de
def test_a_released_store_takes_test_text_without_its_training_text(name, tmp_path):
    model, (base, *episodes) = released(name, tmp_path), PLANS[name]
    numbers, [text] = model.numbers(), base["corpora"]
    shutil.copy(tmp_path / "new/test.en", tmp_path / "new/again.en")
    shutil.copy(tmp_path / "new/test.de", tmp_path / "new/again.de")
    alone = {"languages": ["de", "en"], "directions": ["de-en"], "test": "new/again"}
    run_here(tmp_path, base | {"corpora": [alone, text | {"test": "new/test"}]}, *episodes)
    assert model.numbers() == numbers
    assert sizes(model, numbers[-1]) == {"de-en": 40, "en-de": 20}
    assert "may have been trained on" in model.version(1).assessment.test_warnings["en-de"]


def test_a_released_version_is_recognised_when_its_tests_change(project):
    base = toy.base(0) | {"corpora": [corpus("de", "fr", ["test"]), *toy.base()["corpora"]]}
    model = run_here(project, base)
    manifest = project / "store/models/toy/versions/3/version.json"
    model.manifest(3).changed(training_recipe=None).write(manifest)
    write(project, "other", test=3)
    base["corpora"][:2] = [
        corpus("en", "de", ["train", "valid"]),
        corpus("en", "fr", [], test="data/other"),
        corpus("de", "fr", ["test"]),
    ]
    plan = load_plan(toy.write_plan(project, base))
    assert resolve_plan(plan, model, unwatched) == [model.version(3)]
    base["corpora"][0]["valid"] = "data/other"
    assert resolve_plan(load_plan(toy.write_plan(project, base)), model, unwatched)[0].corpora
