"""`lingraft compare`, once for real and otherwise in this process."""

import json
import os
import subprocess

import pytest
import toy
from mlflow import MlflowClient
from toy import corpus

from orchestrator import InputError
from orchestrator.comparison.entrants import Entrant, plan_of
from orchestrator.comparison.methods import MethodComparison
from orchestrator.comparison.tables import tables
from orchestrator.episode.runner import InProcessRunner
from orchestrator.plan.loader import load_plan
from orchestrator.progress import unwatched
from orchestrator.tracking.experiment import tracking_uri

CZECH = toy.episode("czech", corpus("en", "cs"), corpus("de", "cs", ["valid", "test"]), steps=20)
GREEK = toy.episode("greek", corpus("en", "el"), steps=20)


def comparison_of(project, methods, *episodes, start=None, trials=1):
    plan = load_plan(toy.write_plan(project, toy.base(), *episodes))
    return MethodComparison.of(plan, methods, start, trials, toy.stored(project))


def test_the_command_prints_writes_and_logs_and_promotes_nothing(project):
    comparison = comparison_of(project, "bvp", CZECH)
    comparison.run(InProcessRunner(), lambda *_: None)  # which leaves one job, not three, to Ray
    plan, store = project / "plan.yaml", project / "store"
    command = ["compare", plan, "--methods", "pte,bvp", "--trials", 1, "--store", store]
    environment = os.environ | {"RAY_OVERRIDE_RESOURCES": '{"CPU": 1}'}
    printed, as_json = (
        subprocess.run(
            toy.command(*command, *more),
            cwd=project,
            env=environment,
            capture_output=True,
            text=True,
        )
        for more in ([], ["--json"])
    )
    assert printed.returncode == 0 and "zero-shot" in printed.stdout, printed.stderr
    pte, bvp = json.loads(as_json.stdout)["entrants"]
    assert pte["pruned_percent"] == pytest.approx(bvp["pruned_percent"], abs=0.03)
    assert pte["p_value"] is None and 0 < bvp["p_value"] <= 1 and bvp["seconds"] > 0
    model = toy.stored(project)
    assert (model.numbers(), model.store.model("toy-compared").production()) == ([1, 2], None)

    client = MlflowClient(uri := tracking_uri(model.store), uri)
    runs = client.search_runs([client.get_experiment_by_name("toy").experiment_id])
    runs = {run.info.run_name: run for run in runs}
    assert runs["bvp"].data.metrics["bleu/new"] == bvp["groups"]["new"]["bleu"]
    logged = {file.path for file in client.list_artifacts(runs["comparison"].info.run_id)}
    assert logged == {"standings.json", "tables.md", "ratio.png", "bytes.png"}
    assert logged == {file.name for file in (project / "toy-comparison").iterdir()}


def test_episodes_in_turn_show_what_the_later_cost_the_earlier(backwards):
    czech = toy.episode("czech", corpus("en", "cs"), steps=60)
    comparison = comparison_of(backwards, "lora,finetune", czech, GREEK)
    outcome = comparison.run(InProcessRunner(), lambda *_: None)
    lora, finetune = outcome.entrants
    assert lora.groups["old"] == outcome.parent["old"] != finetune.groups["old"]
    assert len(set(lora.episodes["czech"])) == 1
    assert finetune.episodes["czech"][1] < finetune.episodes["czech"][0]
    assert "(+0.0)" in tables(outcome)[1].markdown()


def test_every_entrant_gets_the_same_steps_and_trials(project):
    tuned = CZECH | {"probe": {"max_steps": 7}, "retention": "pruned", "tune": {"b": [5, 50]}}
    comparison = comparison_of(project, "bvp,lora:rank=2,ewc,delta:bits=4", tuned, trials=3)
    assert list(map(str, comparison.entrants)) == [
        *"bvp:b=5 bvp:b=50 lora:rank=2 ewc delta:bits=4".split()
    ]
    for entrant in comparison.entrants:
        [episode] = plan_of(entrant, comparison.plan, 0, 3, ()).episodes
        probe, own = episode.training_settings(comparison.plan.base)
        assert own.max_steps + probe.max_steps * (entrant.method == "bvp") == 27
        assert len(episode.candidates) == 3
        assert (episode.retention == "pruned") == (entrant.method == "bvp")


@pytest.mark.parametrize(
    ("entrant", "field", "expected"),
    [
        ("lora", "bvp:b=75", "bvp:b=75"),
        ("lora:seed=2", "bvp:seed=1,bvp:seed=2", "bvp:seed=2"),
        ("pte:b=5", "bvp:b=50,bvp:b=5", "bvp:b=5"),
        ("pte:b=5", "bvp:b=50", "None"),
        ("lora:rank=2", "bvp", "None"),
    ],
)
def test_an_entrant_takes_its_size_from_the_bvp_most_like_it(entrant, field, expected):
    assert (
        str(Entrant.parse(entrant).size_reference(map(Entrant.parse, field.split(",")))) == expected
    )


@pytest.mark.parametrize(
    ("entrant", "grid"),
    [
        ("lora", {"learning_rate": [0.01, 0.02]}),
        ("finetune", {"learning_rate": [0.004, 0.008]}),
        ("lora:learning_rate=0.003", {}),
        ("ewc:learning_rate=0.003", {"strength": [0.1, 1]}),
        ("ewc:strength=5", {"learning_rate": [0.004, 0.008]}),
    ],
)
def test_rates_suit_the_method_and_a_stated_key_is_not_varied(project, entrant, grid):
    comparison = comparison_of(project, entrant, CZECH | {"training": {"learning_rate": 0.01}})
    assert plan_of(comparison.entrants[0], comparison.plan, 0, 2, ()).episodes[0].axes == grid


@pytest.mark.parametrize(
    ("methods", "start", "message"),
    [
        ("bvp,lorra", None, "no method is called 'lorra'"),
        ("delta:b=4", None, "one of the keys bits"),
        ("delta:bits=40", None, "delta:bits=40: bits: should be less"),
        ("lora:retention=pruned", None, "lora prunes nothing"),
        ("bvp", "greek", "no episode 'greek'"),
    ],
)
def test_a_mistake_is_named_before_any_work(fresh, methods, start, message):
    with pytest.raises(InputError, match=message):
        comparison_of(fresh, methods, CZECH, start=start).check(unwatched)
    assert not (fresh / "store").exists()
