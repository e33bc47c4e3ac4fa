"""Runs commands in the test's own process, without Ray, on a machine of a stated speed."""

import pytest
import toy

from orchestrator.budget import estimate
from orchestrator.budget.speed import Speed
from orchestrator.cli.app import main
from orchestrator.training.memory import Device

SPEED = Speed(
    training=1e-9, step=1e-8, decoding=1e-10, storing=1e-9, python=0.1, device=Device(10**10)
)


def in_process(monkeypatch, capsys, with_mlflow=False):
    """A function that runs a command in a folder, checks its exit code, and returns its output."""
    toy.leave_out_ray(monkeypatch)
    if not with_mlflow:
        toy.leave_out_mlflow(monkeypatch)
    monkeypatch.setattr(estimate, "measure", lambda *shapes: SPEED)
    monkeypatch.setenv("LINGRAFT_STORE", "store")

    def run(folder, *arguments, code=0):
        folder.mkdir(exist_ok=True)
        monkeypatch.chdir(folder)
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, arguments)))
        printed = "".join(capsys.readouterr())
        assert ended.value.code == code, printed
        return printed

    return run


def few_pairs(project, code, start=0, count=45):
    """So few that `add` chooses about twenty steps."""
    sides = (toy.lines(project, f"train.{side}")[start : start + count] for side in ("en", code))
    return list(zip(*sides, strict=True))


def table(path, code, pairs):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"{a}\t{b}\n" for a, b in [("en", code), *pairs]), "utf-8")
    return path
