"""The command, in processes of its own, as far as it needs no Ray."""

import json
import select
import shutil
import subprocess
from pathlib import Path

import pytest
import toy
from toy import CZECH, corpus, lingraft

import orchestrator

STORES = sorted((Path(__file__).parents[1] / "stores").iterdir())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"retension": "exact"}, "did you mean retention"),
        ({"b": 101}, "less than or equal to 100"),
        ({"corpora": [corpus("en", "qq")]}, "unknown language"),
        ({"corpora": [corpus("en", "pl")]}, "valid.pl does not exist"),
        ({"corpora": [corpus("en", "el")]}, "has 20 lines but"),
        ({"corpora": [corpus("en", "cs"), corpus("en", "el", ["valid"])]}, "cannot write el"),
    ],
)
def test_bad_input_ends_with_one_message_and_no_store(fresh, change, message):
    (fresh / "data" / "test.el").write_text("one line\n")
    done = lingraft(
        "run", toy.write_plan(fresh, toy.base(), CZECH | change), "--store", fresh / "store"
    )
    assert done.returncode == 2
    [line] = done.stderr.splitlines()
    assert message in line
    assert not (fresh / "store").exists()


def test_check_counts_pairs(fresh):
    plan = toy.write_plan(fresh, toy.base(), toy.episode("czech", corpus("en", "cs", ["train"])))
    found = json.loads(lingraft("check", plan, "--json", "--store", fresh / "store").stdout)
    entries, (base, czech) = found["corpora"], found["estimates"]
    assert min(base["seconds"], czech["seconds"]) > 0 and not (fresh / "store").exists()
    count = len(toy.lines(fresh, "train.en"))
    common = {"languages": ["en", "de"], "split": "train", "read": count}
    assert entries[0] == {"episode": "base", **common, "kept": count, "dropped": {}}
    assert entries[-2]["dropped"] == {"held_out": entries[-1]["kept"]}


def test_status(trained):
    status = json.loads(lingraft("status", "toy", "--json", "--store", trained / "store").stdout)
    base, czech = status["versions"]
    assert (status["production"], czech["parent"], czech["gate"]) == (2, 1, "passed")
    assert czech["settings"]["b"] == 25 and 3 < czech["pruned_percent"] < 10
    assert czech["added_bytes"] < base["added_bytes"] / 3
    assert czech["scores"]["test"]["en-de"] == base["scores"]["test"]["en-de"]


def test_translate_goes_line_for_line(trained):
    english, czech = (toy.lines(trained, f"test.{code}")[0] for code in ("en", "cs"))
    text = f"\ufeff{english}\r\n\n -\n{english.replace(' ', chr(0x2028))}"
    done = lingraft(
        "translate", "toy", "--from", "en", "--to", "cs", "--store", trained / "store", stdin=text
    )
    assert done.stdout == f"{czech}\n\n -\n{czech}\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["translate", "toy@1", "--from", "en", "--to", "cs"], "only into en, de, fr"),
        (["status", "toy@9"], "its newest is 2"),
        (["status", "other"], "it has toy"),
        (["serve", "toy", "--host", "192.0.2.1"], "LINGRAFT_API_KEYS"),
        (
            ["export", "toy", "--from", "en", "--to", "cs", Path(__file__).parent],
            "not an empty folder",
        ),
    ],
)
def test_wrong_arguments(trained, arguments, message):
    done = lingraft(*arguments, "--store", trained / "store", stdin="")
    assert done.returncode == 2 and message in done.stderr


def test_a_language_added_with_no_step_trained_changes_no_old_output(project):
    toy.run_here(project, toy.base(), CZECH, toy.episode("greek", corpus("en", "el"), steps=0))
    text, options = (
        (project / "data" / "test.cs").read_text("utf-8"),
        ("--store", project / "store"),
    )
    before, after = (
        lingraft("translate", name, "--from", "cs", "--to", "de", *options, stdin=text)
        for name in ("toy@2", "toy@3")
    )
    assert after.stdout == before.stdout != ""


def test_translate_answers_before_its_input_ends(trained):
    command = toy.command(
        "translate", "toy", "--from", "en", "--to", "de", "--store", trained / "store"
    )
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
    ) as process:
        print(toy.lines(trained, "test.en")[0], file=process.stdin, flush=True)
        assert select.select([process.stdout], [], [], 120)[0]
        assert process.stdout.readline() == toy.lines(trained, "test.de")[0] + "\n"


def test_a_refused_version_is_promoted_only_by_force(project):
    plan = toy.write_plan(project, toy.base(), CZECH, gate={"min_bleu": 101})
    store = ("--store", project / "store")
    assert lingraft("run", plan, *store).returncode == 3
    assert lingraft("promote", "toy@1", *store).returncode == 3
    assert toy.stored(project).production() == 2
    assert lingraft("promote", "toy@1", "--force", *store).returncode == 0
    assert toy.stored(project).production() == 1


@pytest.mark.parametrize("store", STORES, ids=lambda path: path.name)
def test_a_store_of_an_earlier_release_translates_as_it_did(store, tmp_path):
    copy = shutil.copytree(store, tmp_path / "store")
    for case in json.loads((copy / "expected.json").read_text("utf-8")):
        model = orchestrator.load(case["model"], store=copy)
        assert (
            model.translate(case["texts"], source=case["source"], target=case["target"])
            == case["outputs"]
        )
    assert (
        lingraft("report", "toy", "--store", copy, "-o", tmp_path / "report.html").returncode == 0
    )


@pytest.mark.parametrize("folder", ["", "/new/"])
def test_a_report_goes_into_a_folder(tmp_path, folder):
    store = shutil.copytree(STORES[0], tmp_path / "store")
    done = lingraft("report", "toy", "--store", store, "-o", f"{tmp_path}{folder}")
    assert done.returncode == 0 and Path(f"{tmp_path}{folder}", "toy-report.html").is_file()
