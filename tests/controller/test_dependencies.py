"""What each episode of a plan is built on, and which overlay then serves a direction."""

import pytest

from orchestrator import InputError
from orchestrator.controller.dependencies import dependencies
from orchestrator.languages import Direction
from orchestrator.overlays.graph import Node, OverlayGraph
from orchestrator.plan.schema import Plan
from orchestrator.vocabulary.vocabulary import Vocabulary

PRUNED, FINETUNE = {"retention": "pruned"}, {"method": "finetune"}


def corpora(pairs):
    return [{"languages": pair.split("-"), "train": "text"} for pair in pairs.split()]


def built_on(*episodes, **base):
    """Episodes are named a, b, c and so on. Returns, for each, the names of those below it."""
    listed = [
        {"name": name, "corpora": corpora(pairs), **keys}
        for name, (pairs, keys) in zip("abcd", episodes, strict=False)
    ]
    plan = Plan(model="m", base={"corpora": corpora("en-de en-fr"), **base}, episodes=listed)
    needs = dependencies(plan.entries, Vocabulary(), [])
    assert all(needs[episode.name][0] == "base" for episode in plan.episodes)
    return ["".join(needs[episode.name][1:]) for episode in plan.episodes]


@pytest.mark.parametrize(
    ("episodes", "expected"),
    [
        ([("en-cs", {}), ("en-el", {"method": "lora"}), ("en-fr", {})], ["", "", ""]),
        ([("en-cs", {}), ("en-el", {}), ("en-cs", {}), ("en-cs", {})], ["", "", "a", "ac"]),
        ([("en-cs", {}), ("de-cs", {}), ("cs-el", {})], ["", "a", "a"]),
        ([("en-cs", {}), ("en-el", {}), ("el-cs", {})], ["", "", "b"]),
        ([("en-cs", {}), ("en-cs", {}), ("en-sk", {"init_from": "cs"})], ["", "a", "ab"]),
        ([("en-fr", {}), ("en-it", {"init_from": "fr"})], ["", "a"]),
        ([("de-cs", {}), ("en-it", {"init_from": "de"}), ("en-el", {"init_from": "en"})], [""] * 3),
        ([("en-cs", {}), ("en-cs", {"method": "scratch"})], ["", ""]),
        (
            [("en-cs", PRUNED), ("en-el", {}), ("en-sk", PRUNED), ("en-de", PRUNED)],
            ["", "", "a", "ac"],
        ),
        ([("en-cs", {}), ("en-el", FINETUNE), ("en-sk", {}), ("en-cs", {})], ["", "", "b", "a"]),
        ([("en-cs", {}), ("en-cs", FINETUNE), ("en-el", {})], ["", "a", ""]),
        ([("en-cs", PRUNED), ("en-el", FINETUNE), ("en-sk", PRUNED)], ["", "", "b"]),
    ],
)
def test_an_episode_is_built_only_on_what_it_needs(episodes, expected):
    assert built_on(*episodes) == expected


def test_modules_depend_on_the_episodes_that_hold_those_they_use():
    episodes = [("en-cs", {}), ("en-el", {}), ("en-sk", {"init_from": "cs"}), ("sk-it el-it", {})]
    assert built_on(*episodes, architecture="m2") == ["", "", "a", "abc"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"init_from": "el"}, "init_from is el, but by then the model has only cs, de, en, fr"),
        ({"init_from": "cs", "method": "scratch"}, "starts from random weights"),
        ({"init_from": "cs", **PRUNED}, "continues the one before it"),
        ({"tune": {"init_from": ["cs", "de"]}}, "move init_from out of tune"),
    ],
)
def test_a_start_that_cannot_be_is_named(keys, message):
    with pytest.raises((InputError, ValueError), match=message):
        built_on(("en-cs", {}), ("en-sk", keys))


def graph_of(base, *overlays):
    def directions(text):
        return [Direction(*name.split("-")) for name in text.split()]

    sources, targets = zip(*directions(base), strict=True)
    graph = OverlayGraph((Node(sources, targets, directions(base)),))
    for trained in overlays:
        graph = graph.plus(directions(trained), "exact", [0])
    return graph


@pytest.mark.parametrize(
    ("base", "overlays", "legs"),
    [
        ("en-de de-en", ["cs-en", "en-el"], "cs-en en-el"),
        ("en-de de-en", ["cs-de", "de-el"], "cs-de de-el"),
        ("en-de de-en", ["cs-de cs-en", "de-el en-el"], "cs-en en-el"),
        ("fr-de de-fr", ["cs-de", "de-el"], "cs-de de-el"),
        ("en-de", ["cs-de", "en-el"], ""),
    ],
)
def test_independent_languages_meet_in_one_that_both_were_trained_with(base, overlays, legs):
    graph, direction = graph_of(base, *overlays), Direction("cs", "el")
    assert graph.owner(direction) is None
    assert " ".join(str(leg.direction) for leg in graph.pivot(direction)) == legs
    assert graph.covers(direction) == bool(legs)
