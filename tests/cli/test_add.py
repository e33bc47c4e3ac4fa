"""`add` and `check`, in this process, without Ray, and on a machine of a stated speed."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import causal_checkpoints
import checkpoints
import django
import pytest
import toy
from commands import SPEED
from toy import CZECH, corpus, episode

from orchestrator.budget import estimate
from orchestrator.cli import console
from orchestrator.cli.app import main
from orchestrator.corpora.arguments import corpus_paths
from orchestrator.corpora.sources import Location
from orchestrator.operations import progress_bars
from orchestrator.operations.adding import planner, request
from orchestrator.plan.loader import load_plan
from orchestrator.progress import Progress
from orchestrator.training.memory import Device

GREEK = ("add", "toy", "--from", "en", "--to", "el")


@pytest.fixture
def lingraft(monkeypatch, capsys):
    """Runs the command in a folder, and returns its exit code and all that it printed."""
    toy.leave_out_ray(monkeypatch)
    toy.leave_out_mlflow(monkeypatch)
    stopped = SimpleNamespace(monotonic=lambda: 0)  # the test's own time counts for nothing
    monkeypatch.setattr(planner, "time", stopped)
    monkeypatch.setattr(request, "time", stopped)
    monkeypatch.setenv("LINGRAFT_STORE", "store")

    def run(folder, *arguments, speed=SPEED):
        monkeypatch.setattr(estimate, "measure", lambda *shapes: speed)
        monkeypatch.chdir(folder)
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, arguments)))
        return ended.value.code, "".join(capsys.readouterr())

    return run


def steps_in(printed):
    return int(re.search(r"training: \{max_steps: (\d+)", printed)[1])


def test_a_plan_is_extended_and_only_the_new_episode_trains(lingraft, project):
    path = project / "plan.yaml"
    path.write_text(f"# Ours\n{path.read_text()}# The end\n")
    code, printed = lingraft(project, *GREEK, "--minutes", 0.157, "data/train")
    model, added = toy.stored(project), load_plan(path).episodes[-1]
    assert (code, model.numbers(), model.production()) == (0, [1, 2, 3], 3)
    assert (added.name, added.method, list(map(str, added.trained))) == (
        "en-el",
        "delta",
        ["en-el"],
    )
    assert path.read_text().startswith("# Ours\n") and path.read_text().endswith("# The end\n")
    score = model.version(3).assessment.scores["valid"]["en-el"]
    assert score.bleu > 60 and f"{score.bleu:.1f} BLEU" in printed and score.sentences > 100
    assert "lingraft translate toy --from en --to el FILE" in printed

    written = path.read_text()
    code, printed = lingraft(project, *GREEK, "--minutes", 9, "./data/train")
    assert (code, model.numbers(), path.read_text()) == (0, [1, 2, 3], written)
    assert "has this text already" in printed and f"{score.bleu:.1f} BLEU" in printed


def test_post_edits_continue_the_direction(lingraft, project):
    pairs = zip(*(toy.lines(project, f"train.{code}")[:100] for code in ("en", "cs")), strict=True)
    edits = (json.dumps({"en": source, "cs": target}) + "\n" for source, target in pairs)
    (project / "en-cs.jsonl").write_text("".join(edits))
    code, printed = lingraft(project, "add", "toy", "--from", "en", "--to", "cs", "en-cs.jsonl")
    version = toy.stored(project).version(3)
    assert (code, version.built_on) == (0, ["base", "czech"])
    assert load_plan(project / "plan.yaml").episodes[-1].continues and steps_in(printed) <= 250
    assert re.search(r"on 40 validation pairs, where toy@2 has.*\n.* on 20 held-out corr", printed)


def test_another_variety_from_the_same_folder_is_a_direction_of_its_own(lingraft, project):
    code, printed = lingraft(project, *GREEK, "--to", "cs-CZ", "--dry-run", "data/train")
    assert code == 0 and "directions: [en-cs-CZ]" in printed and "continues" not in printed
    assert "To correct the model's en-cs instead, give --from en --to cs." in printed


def test_changed_files_are_not_called_the_same_text(lingraft, project):
    for code in ("en", "cs"):
        kept = toy.lines(project, f"train.{code}")[:200]
        (project / f"data/edits.{code}").write_text("\n".join(kept), "utf-8")
    toy.write_plan(project, toy.base(), episode("czech", corpus("en", "cs", train="data/edits")))
    code, printed = lingraft(project, *GREEK, "--to", "cs", "--dry-run", "data/edits")
    assert code == 0 and "has this text already" not in printed
    assert re.search(r"warning: czech is trained again.*What toy@2 learned", printed)


def test_the_steps_of_a_typed_episode_fit_the_minutes_at_its_own_batch_size(lingraft, project):
    greek = episode("greek", corpus("en", "el")) | {"training": {"max_steps": 4000}}
    path = toy.write_plan(project, toy.base(), CZECH, greek)
    slow = replace(SPEED, training=2e-8)
    printed = lingraft(project, *GREEK, "--minutes", 3, "--dry-run", "data/train", speed=slow)[1]
    steps = re.search(r"max_steps goes from 4000 to (\d+)", printed)[1]
    path.write_text(path.read_text().replace("4000", steps))
    [cost] = json.loads(
        lingraft(project, "check", path, "--json", speed=slow)[1].split("warning: ")[0]
    )["estimates"]
    assert 140 < cost["seconds"] <= 180


def test_swapped_columns_are_not_trained_on(lingraft, project):
    pairs = zip(*(toy.lines(project, f"train.{code}") for code in ("de", "en")), strict=True)
    table = "".join(f"{german}\t{english}\n" for german, english in pairs)
    (project / "a.tsv").write_text(table, "utf-8")
    code, printed = lingraft(project, *GREEK, "--to", "de", "a.tsv")
    assert code == 2 and "a.tsv seems to have de where en should be" in printed
    (project / "a.tsv").write_text(f"de\ten\n{table}", "utf-8")
    assert lingraft(project, *GREEK, "--to", "de", "--dry-run", "a.tsv")[0] == 0


def test_other_plain_text_for_an_episode_is_not_ignored(lingraft, project):
    greek = episode("greek", corpus("en", "el"), monolingual={"el": "old.txt"})
    toy.write_plan(project, toy.base(), CZECH, greek)
    code, printed = lingraft(project, *GREEK, "--monolingual", "new.txt", "data/train")
    assert code == 2 and "but not this monolingual" in printed


def test_a_first_plan_improves_a_direction_of_a_checkpoint(lingraft, fresh):
    text = [toy.lines(fresh, f"train.{code}") for code in ("en", "de")]
    checkpoints.save("t5", fresh / "checkpoint", *text)
    command = ("add", "toy", "--from", "en", "--to", "de", "--minutes", 0.127, "data/train")
    assert "start one with --base" in lingraft(fresh, *command)[1]
    code, printed = lingraft(fresh, *command, "--base", "checkpoint")
    assert code == 0 and toy.stored(fresh).version(2).assessment.forgetting["en-de"].bleu < 0
    assert len((fresh / "plan.yaml").read_text().splitlines()) < 16 and "where toy@1 has" in printed
    (fresh / "plan.yaml").unlink()
    assert "a new plan would replace it" in lingraft(fresh, *command, "--base", "other/model")[1]


def test_a_short_run_spares_what_a_new_language_can_do_without(lingraft, fresh):
    text = [toy.lines(fresh, f"train.{code}") for code in ("en", "de")]
    checkpoints.save("t5", fresh / "checkpoint", *text)
    command = (*GREEK, "--base", "checkpoint", "--dry-run", "data/train")
    slow = replace(SPEED, training=30 * SPEED.training)
    short, longer, both, unlimited = (
        lingraft(fresh, *command, *options, speed=slow)[1]
        for options in (["--minutes", 0.35], ["--minutes", 1], ["--minutes", 0.5, "--both"], [])
    )
    assert re.search(r"shown_terms: false\s+frozen_layers: 3\s.*dropout: 0", short, re.DOTALL)
    assert re.search(
        r"shown_terms: false\s+bits: 4", longer
    )  # with time for passes, no layer stays
    assert "shown_terms: false" in both and "frozen_layers" not in both  # it must learn to read
    assert "max_steps" in unlimited and not re.search(
        "frozen_layers|shown_terms|dropout", unlimited
    )


def test_a_prompt_goes_into_a_new_plan_and_must_match_an_old_one(lingraft, fresh):
    causal_checkpoints.save("llama", fresh / "checkpoint")
    prompt = 'Say in {target}: "${HOME}"\n{text}'
    command = (*GREEK, "--base", "checkpoint", "--dry-run", "data/train", "--prompt")
    code, printed = lingraft(fresh, *command, prompt)
    assert code == 0 and r"Say in Greek: \"${HOME}\"\n{text}" in printed
    toy.write_plan(fresh, {"pretrained": "checkpoint", "prompt": prompt})
    assert "has another prompt" in lingraft(fresh, *command, "Translate: ")[1]


def test_a_dry_run_fits_the_steps_to_the_time_and_writes_nothing(lingraft, project):
    def files():
        return {path: path.stat().st_mtime_ns for path in project.rglob("*")}

    def planned(*options, **speed):
        arguments = (*GREEK, "--dry-run", *options, "data/train")
        return lingraft(project, *arguments, speed=replace(SPEED, training=2e-8, **speed))

    (project / "plain.txt").write_text("σήμερα σπίτι\nνερό σκύλος\n", "utf-8")
    before = files()
    short, long, unbounded = (planned(*o)[1] for o in (["--minutes", 2], ["--minutes", 5], []))
    assert steps_in(short) * 2 < steps_in(long) < steps_in(unbounded)
    assert 1.5 < float(re.search(r"In all about ([\d.]+) min", short)[1]) <= 2
    assert "probe: {max_steps" in planned("--method", "bvp", "--minutes", 2)[1]
    plain = planned("--minutes", 5, "--monolingual", "plain.txt")[1]
    assert re.search(r"el +monolingual +plain.txt +2 +2", plain)
    assert steps_in(plain) < 0.55 * steps_in(long)  # it trains twice
    assert "The method is lora, since delta" in planned(device=Device(10**6))[1]
    code, printed = planned("--minutes", 1, python=3)
    assert code == 2 and "--minutes 1 is too little" in printed
    assert files() == before


def test_a_refused_episode_gets_more_steps_from_more_minutes(lingraft, project):
    greek = episode("greek", corpus("en", "el", ["train"], directions=["en-el"]), steps=1)
    greek |= {"method": "delta"}
    toy.write_plan(project, toy.base(), CZECH, greek, gate=toy.OPEN_GATE | {"min_bleu": 30})
    code, printed = lingraft(project, *GREEK, "data/train")
    assert code == 3 and "English to Greek" in printed and "raise max_steps" in printed
    assert "which the gate refused" in lingraft(project, *GREEK, "data/test")[1]
    reverse = ("add", "toy", "--from", "el", "--to", "en", "data/train")
    assert "with --both" in lingraft(project, *reverse)[1]
    code, printed = lingraft(project, *GREEK, "--minutes", 0.127, "data/train")
    assert (code, toy.stored(project).production()) == (0, 4)
    assert "max_steps goes from 1 to" in printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["data/nothing"], "data/nothing.en does not exist"),
        (["data/train.en", "data/train.de"], "no path has text in en and el"),
        (["data/train", "--base", "other/model"], "has another base"),
        (["data/train", "--method", "magic"], "no method is called 'magic'"),
        (["data/train", "--to", "EN"], "are both en"),
        (["data/train", "--to", "cs", "--method", "lora"], "but not this method"),
    ],
)
def test_bad_arguments_leave_the_plan_alone(lingraft, project, arguments, message):
    before = (project / "plan.yaml").read_bytes()
    code, printed = lingraft(project, *GREEK, *arguments)
    assert code == 2 and message in printed
    assert (project / "plan.yaml").read_bytes() == before


def test_paths_that_a_shell_has_expanded_are_chosen_among(fresh, monkeypatch):
    monkeypatch.chdir(fresh)
    for code in ("cs", "de", "ro"):
        shutil.copytree(Path(django.__file__).parent / "conf/locale" / code, f"locale/{code}")
    Path("edits.tsv").write_text("dog\tpes\n")

    def chosen(pattern, *more, folder=Path()):
        arguments = [*map(str, sorted(Path().glob(pattern))), *more]
        return corpus_paths(arguments, ("en", "cs"), folder)[0]

    assert chosen("locale/*") == ["locale/cs"]
    assert chosen("locale/*/*/*.?o", "edits.tsv") == [
        "locale/cs/LC_MESSAGES/django.po",
        "edits.tsv",
    ]
    assert chosen("data/t*") == ["data/test", "data/train"]
    for name in ("en.txt", "cs.txt", "news.en.txt", "news.cs.txt"):
        Path("data", name).write_text("OK\n")
    assert chosen("data/news*") == ["data/news.??.txt"]
    assert chosen("data/??.txt") == ["data/??.txt"]
    assert chosen("data/train.*", folder=Path("plans")) == ["../data/train"]


@pytest.mark.parametrize(
    "name", ["{}.txt", "[a]/{}.txt", "news.{}.gz", "news.{}.txt", "news.{}-CZ", "news.{}"]
)
def test_two_aligned_files_bring_none_of_their_neighbours(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    given = [name.format(code) for code in ("en", "cs")]
    for path in map(Path, [*given, name.format("test.en"), name.format("test.cs")]):
        path.parent.mkdir(exist_ok=True)
        path.touch()
    [path], _ = corpus_paths(given, ("en", "cs"), Path())
    assert Location(path, ("en", "cs"), Path()).files() == list(map(Path, given))


def test_check_gives_costs_and_warns_of_what_will_not_work(lingraft, project):
    greek = episode("greek", corpus("en", "el", ["train"], max_pairs=48, held_out=5), steps=12_000)
    plan = toy.write_plan(project, toy.base(), CZECH, greek | {"tune": {"b": [5, 25]}})
    code, printed = lingraft(project, "check", plan)
    assert code == 0 and "is sound" not in printed and "12,000 + 2 × 12,000" in printed
    assert re.search(r"greek +en-el +train +data/train ", printed)
    for warning in ("48 pairs is too little text", "passes over", "on 5 pairs, too few"):
        assert re.search(f"warning: greek: .*{warning}", printed)
    assert re.search(r"At the most, the probe of greek needs about [\d.]+ GB", printed)
    cramped = lingraft(project, "check", plan, speed=replace(SPEED, device=Device(10**8)))[1]
    assert "warning: scoring greek needs about" in cramped
    sound = toy.write_plan(project, toy.base(), CZECH, episode("greek", corpus("en", "el")))
    [cost] = json.loads(lingraft(project, "check", sound, "--json")[1].split("warning: ")[0])[
        "estimates"
    ]
    words = sum(len(line.split()) + 1 for line in toy.lines(project, "train.el"))
    assert cost["passes"] == pytest.approx(120 * 250 / (2 * words), rel=0.05)


def test_only_a_method_with_a_regularizer_is_charged_for_one(lingraft, project):
    def seconds(**keys):
        greek = {"name": "greek", "corpora": [corpus("en", "el")], "training": {"max_steps": 4000}}
        plan = toy.write_plan(project, toy.base(), CZECH, greek | keys)
        printed = lingraft(project, "check", plan, "--json", speed=replace(SPEED, step=1e-6))[1]
        return json.loads(printed.split("warning: ")[0])["estimates"][0]["seconds"]

    plain = seconds(method="finetune")
    assert seconds(method="delta", bits=4) == pytest.approx(plain, rel=0.02)
    assert seconds(method="delta", bits=2) > 1.1 * plain
    assert seconds(method="l2") > 1.1 * plain


def test_a_log_gives_the_time_left_early(capsys, monkeypatch):
    now = [0]
    monkeypatch.setattr(progress_bars.time, "monotonic", lambda: now[0])
    with console.watching() as watch:
        for step in range(8):
            now[0] = step
            watch(Progress("training", step, 100))
    assert capsys.readouterr().err == "training: 5/100, 01:35 left\n"


def test_a_files_name_is_not_taken_for_a_variable(lingraft, project):
    pairs = zip(*(toy.lines(project, f"train.{code}") for code in ("en", "el")), strict=True)
    (project / "${HOME}.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in pairs), "utf-8")
    code, printed = lingraft(project, *GREEK, "--dry-run", "${HOME}.tsv")
    assert code == 0 and re.search(r"train +\$\{HOME\}\.tsv", printed)
