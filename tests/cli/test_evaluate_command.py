"""`lingraft evaluate`, called in this process, and other metrics than BLEU in the gate."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import toy

from orchestrator import GateRefusal, InputError
from orchestrator.cli.app import main


@pytest.fixture(scope="module")
def two(trained, tmp_path_factory):
    """Version 3 is a Czech that has hardly trained, with spans in its training text."""
    folder = shutil.copytree(trained, tmp_path_factory.mktemp("two") / "project")
    for code, line in {"en": "dog %(name)s sleeps", "cs": "pes %(name)s spí"}.items():
        lines = [*toy.lines(folder, f"train.{code}"), line]
        (folder / f"data/more.{code}").write_text("\n".join(lines), "utf-8")
    text = toy.corpus("en", "cs", directions=["en-cs"], train="data/more")
    toy.run_here(folder, toy.base(), toy.episode("czech", text, steps=4, method="lora"))
    return folder


@pytest.fixture
def evaluate(two, capsys, monkeypatch):
    monkeypatch.chdir(two)

    def run(*arguments, direction=("en", "cs"), code=0):
        languages = ["--from", direction[0], "--to", direction[1]]
        with pytest.raises(SystemExit, match=str(code)):
            main(["--store", "store", "evaluate", *languages, *map(str, arguments)])
        printed = capsys.readouterr()
        return json.loads(printed.out) if "--json" in arguments else printed

    return run


def test_scores_agree_with_sacrebleus_own_command(evaluate, two, tmp_path):
    before = sorted(two.rglob("*"))
    result = evaluate("toy@2", "toy", "toy@2", "--test", "data/test", "--json", "-o", tmp_path)
    assert sorted(two.rglob("*")) == before and result["warnings"] == []
    first, worse, same = result["systems"]
    assert list(first) == ["model", "version", "bleu", "chrf", "intact", "p"]
    assert (first["p"], same["p"], worse["version"]) == (None, 1, 3) and worse["p"] < 0.01
    assert first["bleu"] == toy.stored(two).version(2).assessment.scores["test"]["en-cs"].bleu
    assert 0 < worse["bleu"] < first["bleu"]

    command = [sys.executable, "-m", "sacrebleu", "data/test.cs", "-i", tmp_path / "toy@3.txt"]
    options = "-l en-cs -m bleu chrf -w 6".split()
    theirs = json.loads(subprocess.run([*command, *options], capture_output=True).stdout)
    assert [each["score"] for each in theirs] == pytest.approx([worse["bleu"], worse["chrf"]])
    assert [each["signature"] for each in theirs] == list(result["signatures"].values())


def test_it_shows_what_was_gained_and_lost(evaluate):
    lost = evaluate("toy@2", "toy@3", "--test", "data/test").out.partition("lost most against")[2]
    gained = evaluate("toy@3", "toy@2", "--test", "data/test").out.partition("gained most over")[2]
    sources = [[x for x in text.splitlines() if "  en-cs " in x][:3] for text in (lost, gained)]
    assert len(sources[0]) == 3 and sources[0] == sources[1]


def test_it_reads_what_train_reads_and_says_what_it_left_out(evaluate, two, tmp_path):
    rows = list(zip(*(toy.lines(two, f"test.{code}") for code in ("cs", "en")), strict=True))
    table = ["czech,english", *map(",".join, rows), "pes 17,dog 17", ",cat"]
    (tmp_path / "sheet.csv").write_text("\n".join(table), "utf-8")
    result = evaluate("toy", "--test", tmp_path / "*.csv", "--columns", "english,czech", "--json")
    assert result["sentences"] == 21 and result["systems"][0]["intact"] is not None
    assert "1 of 22 pairs are not scored" in result["warnings"][0]
    (tmp_path / "notes.tsv").write_text("de\tfr\nHund\tchien\n")
    (tmp_path / "sheet.csv").write_text("\n".join(["cs,en", *table[1:]]), "utf-8")
    said = evaluate("toy", "--test", tmp_path).err
    assert f"took {tmp_path}/sheet.csv" in said and "left 1 of the files" in said


def test_text_that_was_trained_on_gets_a_warning(evaluate, two, tmp_path):
    for code in ("en", "cs"):
        lines = toy.lines(two, f"more.{code}")[-5:] + toy.lines(two, f"test.{code}")
        (tmp_path / f"mixed.{code}").write_text("\n".join(lines), "utf-8")
    old, new = evaluate("toy@2", "toy@3", "--test", tmp_path / "mixed", "--json")["warnings"]
    assert old.startswith("toy@2: 4 of the 25 en-cs test pairs are in the training text of czech")
    assert new.startswith("toy@3: 5 of the 25")
    reverse = evaluate("toy@2", "--test", tmp_path / "mixed", direction=("cs", "en"))
    assert "warning: toy@2: 4 of the 25 cs-en" in reverse.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["toy@1", "--test", "data/test"], "toy@1: the model does not translate into 'cs'"),
        (["toy", "--test", "data/none"], "data/none.en does not exist"),
        (["toy", "--test", "data/test.en", "data/test.cs"], "put --test before each path"),
        (["toy", "--test", "data/test", "--metric", "ter"], "use bleu, chrf, comet"),
        (["toy", "--test", "data/test", "--metric", "comet"], "set LINGRAFT_COMET"),
        (["toy", "--test", "data/test", "-o", "data"], "not an empty folder"),
    ],
)
def test_bad_input_gets_a_remedy(evaluate, monkeypatch, arguments, message):
    monkeypatch.setenv("LINGRAFT_COMET", "absent/comet-score")
    assert message in evaluate(*arguments, code=2).err


def test_the_gate_of_a_finished_plan_takes_another_metric(project):
    worse = toy.episode(
        "worse", toy.corpus("en", "de", directions=["en-de"]), steps=0, method="scratch"
    )

    def run(name, **limits):
        gate = toy.OPEN_GATE | {"metrics": {name: limits}}
        return toy.run_here(project, toy.base(), worse, gate=gate)

    with pytest.raises(InputError, match="unknown metric 'ter'"):
        run("ter", min_score=1)
    assert toy.stored(project).numbers() == [1, 2]
    with pytest.raises(GateRefusal, match=r"en-de lost [\d.]+ chrF \(p = 0.001\)"):
        run("chrf", max_forgetting=1)
    with pytest.raises(GateRefusal, match=r"en-de scores [\d.]+ chrF, below min_score 50"):
        run("chrf", min_score=50)
    model = run("chrf", max_forgetting=100)
    assert (model.numbers(), model.production()) == ([1, 2, 3], 3)
    assert model.verdict(3).limits["chrf.max_forgetting"] == 100


@pytest.mark.skipif("LINGRAFT_COMET" not in os.environ, reason="LINGRAFT_COMET is not set")
def test_comet_agrees_with_its_own_command(evaluate, tmp_path):
    result = evaluate("toy", "--test", "data/test", "--metric", "comet", "--json", "-o", tmp_path)
    command = f"$LINGRAFT_COMET -s data/test.en -r data/test.cs -t {tmp_path}/toy@3.txt"
    theirs = subprocess.run(command, shell=True, capture_output=True, text=True).stdout.split()[-1]
    assert result["systems"][0]["comet"] == pytest.approx(100 * float(theirs), abs=0.01)
