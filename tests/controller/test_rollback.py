"""Where a rollback goes, and what it waits for."""

import subprocess
import sys

import pytest
import toy

from orchestrator import GateRefusal, InputError
from orchestrator.cli.app import app
from orchestrator.controller import release
from orchestrator.operations import recording


@pytest.fixture
def model(project):
    """Versions 3 and 4 are copies of 2, and the gate refuses 3."""
    model = toy.stored(project)
    czech, folder = model.version(2), model.version_folder(2)
    for number in (3, 4):
        model.add(czech.changed(version=number), [folder / name for name in czech.files])
        model.set_verdict(number, model.verdict(2).changed(passed=number != 3))
    return model


def promoted(model, *numbers):
    for number in numbers:
        toy.promote_unchecked(model, number)
    return model


@pytest.mark.parametrize(
    ("promotions", "force", "stack", "warning"),
    [
        ((3, 4), False, [1, 2], "skipped toy@3"),
        ((3, 4), True, [1, 2, 3], "toy@3 was refused by the gate but was accepted by force"),
        ((3, 2), False, [1], "skipped toy@3"),  # going back to 2 would change nothing
    ],
)
def test_a_refused_version_is_skipped_unless_forced(model, promotions, force, stack, warning):
    warnings = []
    assert release.roll_back(promoted(model, *promotions), force, warnings.append) == stack[-1]
    assert model.promotions().stack == stack
    assert len(warnings) == 1 and warning in warnings[0]


def test_with_only_refused_versions_behind_it_production_stays(model):
    model.set_verdict(1, model.verdict(1).changed(passed=False))
    with pytest.raises(GateRefusal, match="toy@2 includes it; --force"):
        release.roll_back(promoted(model, 4))
    assert model.production() == 4
    assert [release.roll_back(model, force=True) for _ in range(2)] == [2, 1]
    with pytest.raises(InputError, match="no earlier"):
        release.roll_back(model)


def test_the_command_answers_before_it_turns_to_mlflow(project, monkeypatch, capsys):
    said = []
    monkeypatch.setattr(recording, "record", lambda *_: said.append(capsys.readouterr().out))
    app(["rollback", "toy", "--store", str(project / "store")], standalone_mode=False)
    assert said == ["toy@1 is in production\n"]


def test_moving_mlflows_alias_imports_nothing_else_that_is_slow():
    modules = "orchestrator.operations.production, orchestrator.tracking.mirror"
    modules += ", orchestrator.cli.app, orchestrator.tracking.deleting"
    check = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", check], text=True).split()
    assert "mlflow" in loaded and not {"torch", "matplotlib", "ray"} & {*loaded}
