"""`lingraft pruning`."""

import json

import pytest
import toy

from orchestrator.cli.app import main
from orchestrator.comparison.pruning import PrunedView
from orchestrator.languages import Direction
from orchestrator.overlays.lineage import Lineage


def pruning(project, *arguments):
    with pytest.raises(SystemExit) as ending:
        main(["pruning", *map(str, arguments), "--store", str(project / "store")])
    return ending.value.code


def test_the_curve_starts_at_the_bases_score_and_falls(project, capsys):
    assert pruning(project, "toy@2", "--json", "-o", project / "curve.png") == 0
    curves = json.loads(capsys.readouterr().out)
    scores = toy.stored(project).version(1).assessment.scores["valid"]
    assert curves.keys() == scores.keys()  # and so not Czech, which the base lacks
    for direction, curve in curves.items():
        assert curve["sentences"] == scores[direction].sentences
        assert curve["bleu"]["0"] == pytest.approx(scores[direction].bleu, abs=0.01)
        assert curve["bleu"]["70"] < curve["bleu"]["0"] - 5
    assert (project / "curve.png").read_bytes().startswith(b"\x89PNG")


def test_only_the_smallest_weights_of_the_layers_matrices_go(trained):
    view = Lineage.open(toy.stored(trained).overlay_folders(1)).view(Direction("en", "de"))
    pruned = PrunedView(view.direction, view.overlays, (), 25).weights()
    for name, old in view.weights().items():
        gone = pruned[name] != old
        is_matrix = name.endswith(("_proj.weight", "fc1.weight", "fc2.weight"))
        assert gone.sum() == (old.numel() // 4 if is_matrix else 0), name
        if is_matrix:
            assert not pruned[name][gone].any() and old[gone].abs().max() <= old[~gone].abs().min()


def test_what_has_no_curve_is_refused(fresh, capsys):
    toy.run_here(fresh, toy.base(steps=2) | {"architecture": "m2"})
    assert pruning(fresh, "toy@1") == 2 and "is modular" in capsys.readouterr().err
    assert pruning(fresh, "toy@1", "-o", "a.pdf") == 2 and "a.png" in capsys.readouterr().err
