"""What is promoted and built on, and how a version that the gate refused is shown."""

import json

import pytest
import toy
from toy import CZECH

import orchestrator
from orchestrator.cli.app import main
from orchestrator.serving.live import LiveModel
from orchestrator.store.promotions import Production

# Its base and its Czech score far more than this, and a language with no step trained far less.
STRICT = toy.OPEN_GATE | {"min_bleu": 80}
GREEK = toy.episode("greek", toy.corpus("en", "el"), steps=0, method="pte")


@pytest.fixture
def lingraft(project, monkeypatch, capsys):
    """Runs a command in this process, and returns its exit code and what it printed."""
    toy.leave_out_ray(monkeypatch)
    toy.leave_out_mlflow(monkeypatch)
    monkeypatch.setenv("LINGRAFT_STORE", str(project / "store"))

    def run(*arguments):
        with pytest.raises(SystemExit) as end:
            main(list(map(str, arguments)))
        return end.value.code, "".join(capsys.readouterr())

    return run


@pytest.fixture
def model(project):
    """Version 3 is refused, and 4, its child, meets every limit. Both are copies of 2."""
    model = toy.stored(project)
    czech, folder = model.version(2), model.version_folder(2)
    for number, parent in ((3, 1), (4, 3)):
        copy = czech.changed(version=number, parent=parent)
        model.add(copy, [folder / name for name in czech.files])
        model.set_verdict(number, model.verdict(2).changed(passed=number != 3))
    return model


def labels(model):
    return [standing.label for standing in model.standings(model.numbers()).values()]


def test_a_version_that_promote_would_refuse_is_not_shown_as_passed(model, lingraft):
    assert labels(model) == ["passed", "passed", "refused", "includes refused @3"]
    assert lingraft("promote", "toy@4")[0] == 3
    last = json.loads(lingraft("status", "toy", "--json")[1])["versions"][-1]
    assert (last["gate"], last["refused_version"], last["accepted"]) == ("refused", 3, False)
    assert LiveModel(model, 2, memory=0).offered() == [1, 2]


def test_a_base_of_which_nothing_was_scored_has_not_passed(project):
    model = toy.stored(project)
    base = model.manifest(1)
    unscored = base.assessment.changed(scores={"valid": {}, "test": {}})
    base.changed(assessment=unscored).write(project / "store/models/toy/versions/1/version.json")
    assert labels(model) == ["not scored", "passed"]
    assert model.standing(1).is_accepted and not model.gate_warning(1)


def test_force_covers_what_a_version_includes_until_production_goes_back(model):
    forced = Production().promoted(2).promoted(4, forced=True)
    assert model.standing(4, forced).label == "includes refused @3, forced"
    assert model.standing(3, forced).is_accepted
    assert model.standing(3, forced.promoted(5)).is_accepted
    for undone in (forced.rolled_back(1), forced.promoted(2), forced.rolled_back(1).promoted(4)):
        assert not model.standing(3, undone).is_accepted


def test_force_is_recorded_only_where_it_overruled_the_gate(model, lingraft):
    for number in (1, 3, 3):
        assert lingraft("promote", f"toy@{number}", "--force")[0] == 0
    model.set_verdict(1, model.verdict(1).changed(passed=False))
    assert "accepted by force" in lingraft("rollback", "toy", "--force")[1]
    moves = [(move.version, move.forced) for move in model.promotions().history]
    assert moves[2:] == [(1, False), (3, True), (1, True)]


def test_translating_with_a_refused_version_says_so(model, project, lingraft, caplog):
    (text := project / "text.txt").write_text("dog cat house water\n")
    options = ("--from", "en", "--to", "cs", text, "--strict", "-o")
    code, said = lingraft("translate", "toy@3", *options, project / "refused.txt")
    assert code == 0 and "warning: toy@3 was refused by the gate" in said
    assert "warning" not in lingraft("translate", "toy", *options, project / "passed.txt")[1]
    orchestrator.load("toy@3")
    assert "toy@3 was refused by the gate" in caplog.text


def test_a_gate_that_is_not_enforced_promotes_and_still_tells_the_truth(project, lingraft):
    gate = toy.OPEN_GATE | {"min_bleu": 101, "enforce": False}
    code, said = lingraft("run", toy.write_plan(project, toy.base(), CZECH, GREEK, gate=gate))
    model = toy.stored(project)
    assert (code, model.production(), model.version(3).parent) == (0, 3, 2)
    assert labels(model) == ["refused, not enforced"] * 3
    assert "below min_bleu 101" in said and "passed" not in said
    assert not any(move.forced for move in model.promotions().history)


def test_no_promote_stops_before_production_and_a_plain_run_goes_on(project, lingraft):
    model, plan = toy.stored(project), toy.write_plan(project, toy.base(), CZECH)
    (project / "store/models/toy/production.json").unlink()
    code, said = lingraft("run", plan, "--no-promote")
    assert (code, model.production()) == (0, None) and "lingraft promote toy@2\n" in said
    assert "toy@2 is done already; it is now in production" in lingraft("run", plan)[1]
    assert model.promotions().stack == [1, 2]


def test_later_runs_accept_a_forced_version_until_it_is_rolled_back(project, lingraft):
    plan = toy.write_plan(project, toy.base(), CZECH, GREEK, gate=STRICT)
    code, said = lingraft("run", plan)
    assert code == 3 and "lingraft promote toy@3 --force" in said
    assert lingraft("promote", "toy@3", "--force")[0] == 0

    pair = toy.episode("pair", toy.corpus("en", "de"), steps=0, method="pte")
    plan = toy.write_plan(project, toy.base(), CZECH, GREEK, pair, gate=STRICT)
    model = toy.stored(project)
    assert (lingraft("run", plan)[0], model.production(), model.version(4).parent) == (0, 4, 3)
    assert labels(model)[2:] == ["refused, forced", "includes refused @3, forced"]

    for number in (3, 2):
        assert f"toy@{number} is in production" in lingraft("rollback", "toy")[1]
    assert labels(model)[2:] == ["refused", "includes refused @3"]
