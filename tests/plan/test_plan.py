import subprocess
import sys
from pathlib import Path

import pytest
import toy

from orchestrator.controller.planning import resolve_plan
from orchestrator.demo.project import write_project
from orchestrator.errors import InputError
from orchestrator.plan.loader import load_plan
from orchestrator.progress import unwatched
from orchestrator.store.models import Store

PLAN = """\
model: m
base:
  corpora:
    - {languages: [en, no], train: "${DATA:-data}/train"}
episodes:
  - name: czech
    corpora:
      - {languages: [en, cs], train: t, directions: [en-cs]}
    tune: {b: [5, 75], learning_rate: [1e-3]}
"""
ALIAS_BOMB = "k0: &k0 x\n" + "".join(
    f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 10)}]\n" for n in range(1, 10)
)


def load(folder, text):
    (folder / "plan.yaml").write_bytes(text.encode())
    return load_plan(folder / "plan.yaml")


@pytest.mark.parametrize("text", [PLAN, "\ufeff" + PLAN.replace("\n", "\r\n")])
def test_norwegian_is_not_false_and_variables_expand(tmp_path, monkeypatch, text):
    monkeypatch.setenv("DATA", "corpora")
    plan = load(tmp_path, text)
    assert (plan.base.languages, plan.base.corpora[0].train) == (["en", "no"], "corpora/train")
    assert plan.episodes[0].trained == [("en", "cs")]
    assert plan.episodes[0].candidates == [
        {"a": 25, "b": b, "learning_rate": 0.001} for b in (75, 5)
    ]


@pytest.mark.parametrize("train", ["${DATA:-a,[b]}/c", '"${DATA:-a,[b]}/c"', "[${DATA:-a,[b]}/c]"])
def test_a_variable_needs_no_quotes_inside_braces(tmp_path, train):
    plan = load(tmp_path, PLAN.replace('"${DATA:-data}/train"', train))
    assert plan.base.corpora[0].paths("train") == ["a,[b]/c"]


def test_a_key_without_a_value_takes_its_default(tmp_path):
    empty = PLAN.replace("train: t,", "train: t, valid: ,") + "    method:\n    training:\ngate:\n"
    assert load(tmp_path, empty) == load(tmp_path, PLAN)


def test_an_empty_gpus_takes_its_default(tmp_path):
    plan = load(tmp_path, PLAN + "resources:\n  training:\n    gpus:\n")
    assert plan.resources.training.gpus is None


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("tune:", "tuen:", "line 9: .*did you mean tune"),
        ("[5, 75]", "[0, 75]", "line 9: .*greater than 0"),
        ("[5, 75]", "[100.5]", "line 9: .*less than or equal to 100"),
        ("[en, cs]", "[en, qq]", "line 8: .*unknown language 'qq'"),
        ("[en-cs]", "[en-de]", "line 8: .*can only be en-cs and cs-en"),
        (":-data", "_UNSET", "line 4: .*is not set"),
        ("model: m", "model: ../m", "line 1: .*a name is"),
        ("model: m", "model: m\nmodel: n", "line 2: .*given twice"),
        ("name: czech", "name: base", "used twice"),
        ("base:", "base:\n  pretrained: x", "move train into an episode"),
        ("name: czech", "name: c\n    method: bpv", "line 7: .*no method is called 'bpv'"),
        ("name: czech", "name: c\n    method: delta", "line 6: .*delta does not use b.*are bits"),
        ("name: czech", "name: c\n    method: uvp\n    ratio: 30", "takes its ratio out of a"),
        ("[5, 75]", "[5, 75", "line 9: not valid YAML"),
        ("[5, 75]", str(list(range(1, 70))), "the limit is 64"),
        ("tune:", "training: {max_steps: 10,000}\n    tune:", "line 9: .*a comma ends a value"),
        ("tune:", "training: {max_steps: 1,000,000}\n    tune:", "line 9: .*a comma ends a value"),
        ("tune:", "training: {max_steps: 10.000}\n    tune:", "line 9: .*write 10 or 10000"),
        ("b: [5, 75]", "max_steps: [5, 2.000]", "line 9: .*write 2 or 2000"),
        ("b: [5, 75]", "max_steps: [1,000]", "line 9: .*a comma ends a value"),
        ("model: m", "model: m\ngate: {max_forgetting: 0,5}", "line 2: .*a comma ends a value"),
        ("model: m", "model: m\ngate: {min_bleu:20}", "line 2: .*put a space after the colon"),
        ("train: t,", "train: t, valid:val,", "line 8: .*put a space after the colon"),
        ("train: t,", "train: t,u,", r"line 8: .*\.u: unknown key"),
        ("model: m", "model: m\ngate: {metrics: {chrf: 45}}", "line 2: .*such as min_score"),
        ("model: m", "model: m\ngate: {metrics: {chrf: {min_scor: 4}}}", "mean min_score"),
        ("tune:", "search: shrink\n    tune:", "line 6: .*move learning_rate out of tune"),
        ("tune: {b: [5, 75],", "search: shrink\n    method: delta\n    tune: {", "no fixed mask"),
        ("model: m", "model: m\ngaet:", "line 2: .*did you mean gate"),
        ("model: m", "model: m\n[a]: b", "a key should be a word"),
        ("[5, 75]", "[" * 1000 + "]" * 1000, "line 9: nested over 10 deep"),
        ("[5, 75]", "&loop [*loop]", "line 6: .*refers to itself"),
        ("model: m", ALIAS_BOMB, r"line \d+: .*aliases expand to over 1,000,000 characters"),
        ("name: czech", "name: cz\vech", "line 6: delete its control character"),
        ("model: m", "#" * 1_000_000, "has over 1,000,000 bytes"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_is_named_with_its_line(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, PLAN.replace(old, new))


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parents[2].glob("jobs/plans/*.yaml")), ids=lambda p: p.name
)
def test_the_shipped_plans_are_valid(path):
    assert all(episode.trained for episode in load_plan(path).episodes)


def test_checking_a_plan_without_an_estimate_imports_no_torch(fresh):
    """Every method's file is imported, and torch would cost seconds."""
    path = toy.write_plan(fresh, toy.base(), toy.CZECH)
    script = f"""
import sys
from pathlib import Path
from orchestrator.cli.check import Store, check
check(Path({str(path)!r}), Store.at({str(fresh / "store")!r}), as_json=True, estimate=False)
sys.exit("torch" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_the_demo_tests_on_phrases_that_it_does_not_train_on(tmp_path):
    plan = load_plan(write_project(tmp_path)[0])
    steps = resolve_plan(plan, Store.at(tmp_path / "store").model(plan.model), unwatched)
    stats = [c.stats["train"] for step in steps for c in step.corpora if c.spec.train]
    assert len(stats) == 4 and not any("in_valid_or_test" in t.dropped for t in stats)
