"""The Python functions."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
import toy
from commands import few_pairs, in_process

import orchestrator
from orchestrator import GateRefusal, InputError
from orchestrator.corpora.corpus import Corpus
from orchestrator.operations.given_text import paths_of
from orchestrator.plan.corpora import CorpusSpec

MANUAL = (Path(__file__).parents[2] / "docs" / "python.md").read_text("utf-8")
EN_CS = {"source": "en", "target": "cs"}
PAIRS = [("dog", "pes"), ('a "cat"', "kočka")]

# Follows the manual's example, in its process.
AFTERWARDS = """
import gc, os, psutil, ray
assert (added.label, added.in_production, result.model) == ("shop@3", False, "shop")
assert orchestrator.load("shop").version == 2 and os.path.exists("shop-el/model.safetensors")
assert not (ray.is_initialized() or gc.get_freeze_count() or "CUDA_VISIBLE_DEVICES" in os.environ)
assert not [child for child in psutil.Process().children() if child.name() == "raylet"]
"""


@pytest.fixture
def here(project, monkeypatch, capsys):
    in_process(monkeypatch, capsys)
    monkeypatch.chdir(project)
    return project


def test_the_manuals_example_runs(project, tmp_path, users_environment):
    shutil.copytree(project / "store/models/toy", tmp_path / "lingraft-store/models/shop")
    rows = few_pairs(project, "el", count=145)
    pd.DataFrame(rows, columns=["en", "el"]).to_csv(tmp_path / "greek.csv", index=False)
    example = re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1]
    environment = {k: v for k, v in users_environment.items() if k != "CUDA_VISIBLE_DEVICES"}
    done = subprocess.run(
        [sys.executable, "-c", example + AFTERWARDS],
        cwd=tmp_path,
        env=environment | {"FORCE_COLOR": "1"},  # as a notebook's kernel sets it
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    assert "en-el: shop@3 passed the gate" in done.stderr and "\x1b[?25l" not in done.stderr
    assert len(done.stdout.splitlines()) == example.count("print(")


def test_the_surface_is_listed_and_quick_to_import():
    rows = re.findall(r"^\| (`[^|]*) \|", MANUAL.partition("## Names")[2].split("\n## ")[0], re.M)
    assert sorted(re.findall(r"`(\w+)", " ".join(rows))) == sorted(orchestrator.__all__)
    check = "import sys, orchestrator; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", check], text=True)
    assert not {"torch", "numpy", "pandas", "ray", "mlflow", "rich"} & {*loaded.split()}


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (PAIRS, None),
        (iter([*PAIRS, ("bird", None)]), None),
        (pd.DataFrame(PAIRS), None),
        (
            pd.DataFrame(
                [(b, 1, a) for a, b in [*PAIRS, ("bird", None)]], columns=["cs", "id", "en"]
            ),
            None,
        ),
        (pd.DataFrame(PAIRS, columns=["a", "b"]), ("a", "b")),
        ([{"id": 1, "translation": {"cs": b, "en": a}} for a, b in PAIRS], None),  # the hub's rows
    ],
)
def test_text_in_memory_is_read_as_a_corpus(tmp_path, text, columns):
    spec = CorpusSpec(languages=("en", "cs"), test=paths_of(text, ("en", "cs"), columns, tmp_path))
    assert Corpus(spec, Path()).held_out["test"] == PAIRS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ({"train": PAIRS}, "give one split"),
        ([], "the text is empty"),
        ([("dog", "pes"), ("cat",)], "row 2"),
        ([("dog", 1)], "must be strings"),
        (pd.DataFrame(PAIRS, columns=["a", "b"]), r"columns=\("),
    ],
)
def test_text_of_another_shape_gets_a_remedy(trained, text, message):
    with pytest.raises(InputError, match=message):
        orchestrator.evaluate("toy", **EN_CS, test=text, store=trained / "store")


def test_evaluate_gives_the_stored_scores(here):
    pairs = zip(*(toy.lines(here, f"test.{code}") for code in ("en", "cs")), strict=True)
    first, same = orchestrator.evaluate(["toy", "toy@2"], **EN_CS, test=pairs)
    [_, czech] = orchestrator.run("plan.yaml")
    assert (first.bleu, first.chrf) == (czech.test["en-cs"].bleu, czech.test["en-cs"].chrf)
    assert (first.p, same.p, len(first.outputs), czech.in_production) == (None, 1, 20, True)


def test_the_same_pairs_are_added_once_and_the_callers_seed_stays(here):
    state, pairs = torch.get_rng_state(), few_pairs(here, "el")
    first, second = (orchestrator.add("toy", pairs, source="en", target="el") for _ in range(2))
    assert first == second and (first.label, first.gate) == ("toy@3", "passed")
    assert torch.equal(torch.get_rng_state(), state) and len(list(here.glob("toy-text/*"))) == 1


def test_the_gate_refuses_with_the_documented_error(here, caplog):
    with pytest.raises(GateRefusal, match="min_bleu 101"):
        orchestrator.run(toy.write_plan(here, toy.base(), toy.CZECH, gate={"min_bleu": 101}))
    with pytest.raises(GateRefusal):
        orchestrator.promote("toy@1")
    assert orchestrator.promote("toy@1", force=True).gate == "refused"
    assert "accepted by force" in caplog.text
    with pytest.raises(InputError, match="a name alone"):
        orchestrator.rollback("toy@2")
