"""A store of each format, under the plan that made it."""

import json
import shutil
from pathlib import Path

import pytest
import toy
from toy import corpus, episode, run_here

import orchestrator
from orchestrator.controller import release
from orchestrator.controller.planning import resolve_plan
from orchestrator.episode.pending import Pending
from orchestrator.episode.recipes import recipe_of
from orchestrator.plan.loader import load_plan
from orchestrator.progress import unwatched

STORES = Path(__file__).parents[1] / "stores"
SPLITS = ["train", "valid"]
SIZE = toy.SIZE | {"width": 32, "feed_forward": 32}
PLANS = {
    "format-1": [
        toy.base(500)
        | {
            "size": SIZE | {"heads": 2},
            "vocabulary_size": 400,
            "corpora": [corpus("en", "de", SPLITS)],
        },
        episode("czech", corpus("en", "cs", SPLITS)),
        episode("greek", corpus("en", "el", SPLITS), b=5, retention="pruned"),
    ],
    "format-2": [
        {
            "architecture": "m2",
            "size": SIZE,
            "corpora": [corpus("en", "de", SPLITS)],
            "training": {"max_steps": 200, "batch_tokens": 200, "learning_rate": 0.01},
        },
        episode("czech", corpus("en", "cs", SPLITS), corpus("de", "cs", ["valid"]), steps=100),
    ],
    "format-3": [
        toy.base(500)
        | {
            "size": SIZE | {"heads": 2},
            "vocabulary_size": 400,
            "corpora": [corpus("en", "de", SPLITS)],
        },
        episode(
            "czech", corpus("en", "cs", SPLITS, glossary="terms.tsv"), steps=400, method="delta"
        ),
        episode("greek", corpus("en", "el", SPLITS), steps=400, b=75, protect=["ID[0-9]+"]),
    ],
    "format-3-pretrained": [  # with its stages
        {
            "pretrained": "checkpoint",
            "corpora": [corpus("en", "de", ["valid", "test"], directions=["en-de"])],
        },
        episode("czech", corpus("en", "cs", directions=["en-cs"]), steps=300, method="delta"),
        episode(
            "edits",
            corpus("en", "cs", (), directions=["en-cs"], train="edits.tsv", held_out=20),
            steps=200,
            method="delta",
            continues=True,
        ),
        episode(
            "greek",
            corpus("en", "el", SPLITS, directions=["en-el"]),
            steps=300,
            method="lora",
            rank=8,
        ),
    ],
    "format-4": [
        toy.base(500)
        | {
            "size": SIZE | {"heads": 2},
            "vocabulary_size": 400,
            "corpora": [corpus("en", "de", SPLITS)],
        },
        episode("czech", corpus("en", "cs", SPLITS), steps=400, method="delta"),
        episode(
            "domain",
            corpus("en", "de", (), directions=["en-de"], train="domain.tsv", general="general.txt"),
            method="delta",
        ),
    ],
}


def released(name, folder):
    """The store without its corpora, and new text in another folder."""
    shutil.copytree(STORES / name, folder / "store")
    toy.write_corpus(folder / "new")
    return toy.stored(folder)


def added(name, first, second, **keys):
    text = {"languages": [first, second], "train": "new/train", "valid": "new/valid"}
    return episode(name, text, steps=3, **keys)


def assert_translates_as_recorded(name, folder, recorded_for, version):
    cases = json.loads((STORES / name / "expected.json").read_text("utf-8"))
    in_production = recorded_for == len(PLANS[name])
    names = {f"toy@{recorded_for}", *["toy"] * in_production}
    cases = [case for case in cases if case["model"] in names]
    model = orchestrator.load(f"toy@{version}", store=folder / "store")
    assert cases
    for case in cases:
        outputs = model.translate(case["texts"], source=case["source"], target=case["target"])
        assert outputs == case["outputs"]


@pytest.mark.parametrize("name", PLANS)
def test_a_released_store_stays_finished_takes_an_episode_and_rolls_back(name, tmp_path):
    model, last = released(name, tmp_path), len(PLANS[name])
    assert run_here(tmp_path, *PLANS[name]).numbers()[-1] == last

    run_here(tmp_path, *PLANS[name], added("french", "en", "fr"))
    newest = model.version(model.production())
    assert (newest.parent, newest.built_on, newest.format) == (last, ["base"], 4)
    assert_translates_as_recorded(name, tmp_path, last, last + 1)
    loaded = orchestrator.load("toy", store=tmp_path / "store")
    source = "en" if "pretrained" in PLANS[name][0] else "cs"  # which that model cannot read
    assert len(loaded.translate(["pes dům"], source=source, target="fr")) == 1

    assert release.roll_back(model) == last
    assert_translates_as_recorded(name, tmp_path, last, last)


def test_new_episodes_build_on_a_released_chain(tmp_path):
    model = released("format-1", tmp_path)
    more = added("more", "en", "cs", method="lora")
    french = added("french", "en", "fr", method="pte", retention="pruned")
    run_here(tmp_path, *PLANS["format-1"], more, french)
    assert model.version(4).built_on == ["base", "czech"]
    assert model.version(5).built_on == ["base", "czech", "greek"]


def test_of_a_released_chain_only_the_first_overlay_can_move(tmp_path):
    model, (base, czech, greek) = released("format-1", tmp_path), PLANS["format-1"]
    run_here(tmp_path, base, added("french", "en", "fr"), czech)
    assert model.version(5).overlay_files == model.version(2).overlay_files
    assert_translates_as_recorded("format-1", tmp_path, 2, 5)

    toy.write_corpus(tmp_path / "data")
    for path in tmp_path.glob("data/*.de"):
        path.unlink()
    items = resolve_plan(load_plan(toy.write_plan(tmp_path, base, greek)), model, unwatched)
    assert [isinstance(item, Pending) for item in items] == [False, True]


@pytest.mark.parametrize(
    ("keys", "recipe"),
    [
        ({}, "6c5d72306d5e9c6d"),
        ({"a": 25, "b": 50, "init": "transfer"}, "392350f6c3b99328"),
        ({"method": "l2", "strength": 0.1}, "ee70b0310fbd877a"),
        ({"method": "lfr"}, "c61d990b86caabe7"),
        ({"method": "delta", "bits": 2}, "d841e94fa78f9697"),
        (
            {"method": "replay", "pseudo_sentences": 20000, "tune": {"dropout": [0, 0.1]}},
            "fa463ca672985fdd",
        ),
        (
            {
                "method": "uvp",
                "ratio": 5,
                "retention": "pruned",
                "tune": {"row_init": ["copy", "random"]},
            },
            "6028390f602111ba",
        ),
        ({"method": "lora", "rank": 4, "seed": 3}, "9d3082da1a7836e3"),
        ({"method": "modules", "init_from": "en"}, "fd5e152d4b664b05"),
    ],
)
def test_an_episodes_recipe_is_the_one_that_the_release_gave_it(tmp_path, keys, recipe):
    plan = load_plan(toy.write_plan(tmp_path, toy.base(), toy.CZECH | keys))
    assert recipe_of(plan, plan.episodes[0]) == recipe


def test_a_stored_memory_and_calibration_answer_as_recorded(tmp_path):
    released(name := "format-4-memory", tmp_path)
    [case] = json.loads((STORES / name / "expected.json").read_text("utf-8"))
    model = orchestrator.load("toy", store=tmp_path / "store")
    results = model.translate_with_warnings(case["texts"], source="en", target="cs")
    assert [result.origin for result in results] == case["origins"]
    assert [result.confidence for result in results] == pytest.approx(case["confidences"], abs=0.02)
