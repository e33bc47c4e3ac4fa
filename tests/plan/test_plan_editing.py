"""An episode is added to a plan's text, whatever its layout, and nothing else changes."""

import json
from pathlib import Path

import pytest

from orchestrator.plan.editing import new_plan, with_episode, with_number
from orchestrator.plan.loader import load_plan

ROOT = Path(__file__).parents[2]
PATHS = ["a: b #1.tsv", "null", "[x], {y}", "žluťoučký/**/*.po", "x" * 80]
NEW = {
    "name": "new",
    "corpora": [{"languages": ["en", "no"], "train": PATHS}],
    "training": {"max_steps": 7, "learning_rate": 5e-5},
}
HEAD = "# Ours\nmodel: m  # the name\nbase: {pretrained: a/b}\n"
OLD = "{name: old, corpora: [{languages: [en, cs], train: &t ${X:-x}/t}]}"
LAYOUTS = {
    "new": new_plan("m", "a/b"),
    "no episodes": HEAD + "# the end",
    "an end marker": f"---\n{HEAD}...\n",
    "empty": HEAD + "episodes:  # none yet\ngate: {min_bleu: 1}\n",
    "empty brackets": HEAD + "episodes: []  # none yet\n",
    "null": HEAD + "episodes: null",
    "not indented": f"{HEAD}episodes:\n- {OLD}\n\n# The gate\ngate: {{min_bleu: 1}}\n",
    "indented": f"{HEAD}episodes: &all\n    - {OLD}\n      # b: 50\n# The gate\nseed: 2",
    "an alias last": f"{HEAD}episodes:\n  - {OLD}\n  - name: o\n    corpora:\n"
    "    - languages: [en, de]\n      train: *t\n",
    "brackets": f"{HEAD}episodes: [{OLD}]  # one\n",
    "a last comma": f"{HEAD}episodes: [\n  {OLD},  # one\n]\n",
    "CRLF": f"{HEAD}episodes:\n  - {OLD}\nseed: 2\n".replace("\n", "\r\n"),
    "JSON": json.dumps({"model": "m", "base": {"pretrained": "a/b"}}, indent=2),
    "JSON, empty": json.dumps({"model": "m", "episodes": [], "base": {"pretrained": "a/b"}}),
} | {path.name: path.read_text() for path in ROOT.glob("jobs/plans/multi30k*.yaml")}


def plan_of(text):
    return load_plan(Path("plan.yaml"), text)


@pytest.mark.parametrize("text", LAYOUTS.values(), ids=LAYOUTS)
def test_an_episode_is_added_and_every_character_stays(text):
    longer = with_episode(text, NEW)
    before, after = plan_of(text), plan_of(longer)
    assert after.model_copy(update={"episodes": after.episodes[:-1]}) == before
    assert after.episodes[-1].corpora[0].train == PATHS
    assert after.episodes[-1].training.given() == NEW["training"]
    rest = iter(longer)
    assert all(each in rest for each in text.replace(" null", "").replace(" []", ""))
    assert ("\r\n" in text) == (longer.count("\r\n") == longer.count("\n"))


def test_comments_stay_with_what_they_describe():
    longer = with_episode(LAYOUTS["indented"], NEW)
    assert "      # b: 50\n    - name: new\n" in longer and longer.endswith("# The gate\nseed: 2\n")


def test_only_a_stated_number_is_replaced():
    text = with_episode(LAYOUTS["not indented"], NEW)
    changed = with_number(text, ("episodes", 1, "training", "max_steps"), 1200)
    assert changed == text.replace("max_steps: 7", "max_steps: 1200")
    assert with_number(text, ("episodes", 0, "training", "max_steps"), 1200) == text
