"""The memory and the confidence of stored versions, through the commands and Python."""

import json

import pytest
import toy
from toy import CZECH, corpus, episode, run_here

import orchestrator
from orchestrator.cli.app import main
from orchestrator.controller.run import run_plan
from orchestrator.episode.runner import InProcessRunner
from orchestrator.plan.loader import load_plan
from orchestrator.report.page import render_report
from orchestrator.serving.live import LiveModel

EN_DE = {"source": "en", "target": "de"}
DIRECTION = ["--from", "en", "--to", "de"]


@pytest.fixture
def lingraft(project, monkeypatch, capfd):
    monkeypatch.chdir(project)
    monkeypatch.setenv("LINGRAFT_STORE", "store")
    monkeypatch.setattr("signal.signal", lambda *handler: None)
    toy.leave_out_mlflow(monkeypatch)

    def run(*arguments, stdin=""):
        (project / "stdin").write_text(stdin, "utf-8")
        with (project / "stdin").open() as file, pytest.raises(SystemExit) as ended:
            monkeypatch.setattr("sys.stdin", file)
            main(list(arguments))
        out, err = capfd.readouterr()
        assert ended.value.code == 0, err
        return out, err

    return run


def table(folder, name, *pairs):
    (folder / name).write_text("en\tde\n" + "".join(f"{a}\t{b}\n" for a, b in pairs), "utf-8")
    return str(folder / name)


def served(folder, *texts, model="toy", **options):
    loaded = orchestrator.load(model, store=folder / "store")
    return loaded.translate_with_warnings(texts, **EN_DE, **options)


def test_a_correction_is_served_outlasts_training_and_is_rolled_back(lingraft, project):
    model, sentence = toy.stored(project), toy.lines(project, "valid.en")[0]
    [before] = served(project, sentence)
    out, _ = lingraft("remember", "toy", *DIRECTION, table(project, "a.tsv", (sentence, "Neu")))
    assert "toy@3 is toy@2 with 1 more en-de pair " in out and model.standing(3).gate == "unscored"
    [after] = served(project, sentence)
    assert (after.text, after.origin, after.confidence, after.match) == ("Neu", "memory", 1, 100)
    assert "remember" in lingraft("status", "toy")[0] and "1" in lingraft("status", "toy@3")[0]
    assert "Translation memory" in render_report(model, model.parts(3))

    assert run_here(project, toy.base(), CZECH).numbers() == [1, 2, 3] and model.production() == 3
    run_here(project, toy.base(), CZECH, episode("greek", corpus("en", "el"), steps=0))
    assert model.production() == 4 and served(project, sentence)[0].text == "Neu"
    assert model.version(4).assessment.scores["valid"]["en-de"].bleu > 90  # not looked up

    assert "lacks 1 of the pairs that were remembered" in lingraft("promote", "toy@2")[1]
    for _ in range(3):
        lingraft("rollback", "toy")
    assert served(project, sentence) == [before]


def test_a_version_that_waited_gets_the_corrections_that_came_meanwhile(lingraft, project):
    plan = toy.write_plan(project, toy.base(), episode("greek", corpus("en", "el"), steps=0))
    run_plan(load_plan(plan), model := toy.stored(project), InProcessRunner(), promote=False)
    lingraft("remember", "toy", *DIRECTION, table(project, "a.tsv", ("Wait", "Warte")))
    (project / "cs.tsv").write_text("en\tcs\nWait\tStůj\n", "utf-8")
    lingraft("remember", "toy", "--from", "en", "--to", "cs", "cs.tsv")
    assert "toy@6 is in production" in lingraft("promote", "toy@3")[0]
    assert model.version(6).parent == 3 and served(project, "Wait")[0].text == "Warte"
    assert LiveModel(model, 6, 10**9).current.number == 6  # although it has no Czech


def test_a_run_leaves_a_version_that_lacks_corrections_to_promote(lingraft, project):
    model, greek = toy.stored(project), episode("greek", corpus("en", "el"), steps=0, method="pte")
    orchestrator.remember("toy", [("Wait", "Warte")], **EN_DE, promote=False)
    plan = load_plan(toy.write_plan(project, toy.base(), CZECH, greek))
    run_plan(plan, model, InProcessRunner(), promote=False)
    lingraft("promote", "toy@3")
    run_plan(plan, model, InProcessRunner())
    assert model.production() == 3 and "toy@5 is in production" in lingraft("promote", "toy@4")[0]


def test_remembering_takes_no_unjudged_version_past_the_gate(lingraft, project):
    toy.promote_unchecked(model := toy.stored(project), 1)
    model.verdict_file(2).remove()  # as after a run that was interrupted
    made = orchestrator.remember("toy@2", [("Wait", "Warte")], **EN_DE, promote=False)
    with pytest.raises(orchestrator.InputError, match="has not judged"):
        orchestrator.promote(made.label)
    assert (made.gate, model.production()) == ("pending", 1)


def test_many_corrections_make_few_files_and_copy_no_large_one(lingraft, project):
    pairs = zip(toy.lines(project, "train.en"), toy.lines(project, "train.de"), strict=True)
    lingraft("remember", "toy", *DIRECTION, table(project, "large.tsv", *pairs))
    for word in "abcdefg":
        lingraft(
            "remember", "toy", *DIRECTION, table(project, "a.tsv", (word, f"{word}!"), ("x", word))
        )
    model = toy.stored(project)
    first, *others = model.memory(model.production())
    assert first.version == 3 and len(others) <= 3 and model.version(10).added_bytes < 300
    assert [result.text for result in served(project, "a", "g", "x")] == ["a!", "g!", "g"]


def test_an_episode_carries_its_text_and_undoes_no_later_correction(lingraft, project):
    def german(**more):
        text = corpus("en", "de", ["train"], directions=["en-de"])
        return episode("more", text, steps=0, memory=True, specialist=True, **more)

    model = run_here(project, toy.base(), CZECH, german())
    sources, targets = toy.lines(project, "train.en"), toy.lines(project, "train.de")
    results = served(project, *sources)
    assert [result.text for result in results] == targets
    assert {result.origin for result in results} == {"memory"}  # the held-out pairs too
    measured = model.version(3).assessment.with_memory["en-de"]
    assert measured.matched > 0 and measured.chrf > 80

    lingraft("remember", "toy", *DIRECTION, table(project, "a.tsv", (sources[0], "Neu")))
    run_here(project, toy.base(), CZECH, german(seed=5))
    assert model.production() == 5 and served(project, sources[0])[0].text == "Neu"


def test_near_matches_steer_and_other_text_is_as_it_was(project):
    pair = "dog house bread child street", "Hund Wasser Brot Kind Straße"
    texts = "dog house bread child today", "green small sleeps reads today"
    alone, helped = (
        served(project, *texts),
        served(project, *texts, tm=table(project, "a.tsv", pair)),
    )
    assert alone[0].text == "Hund Haus Brot Kind heute" and helped[1] == alone[1]
    assert (helped[0].text, helped[0].origin) == ("Hund Wasser Brot Kind heute", "adapted")
    assert helped[0].match == 80


def test_lines_and_sentences_are_looked_up_and_stay_text_in_html(project):
    tm = table(project, "a.tsv", ("Stop. Go.", "<i>Halt</i> & los"), ("Wait.", "Warte."))
    [lines] = served(project, "Stop. Go.\nWait. Wait.", tm=tm)
    assert (lines.text, lines.origin) == ("<i>Halt</i> & los\nWarte. Warte.", "memory")
    [page] = served(project, "<p>Stop. Go.</p>", tm=tm, format="html")
    assert page.text == "<p>&lt;i&gt;Halt&lt;/i&gt; &amp; los</p>"
    table(project, "a.tsv", ("Wait.", "Moment."))
    assert served(project, "Wait.", tm=[tm])[0].text == "Moment."


def test_evaluate_is_not_fooled_by_a_memory_of_its_text(lingraft, project):
    wrong = [
        (source, f"falsch {'abc'[n % 3]}") for n, source in enumerate(toy.lines(project, "test.en"))
    ]
    lingraft("remember", "toy", *DIRECTION, path := table(project, "a.tsv", *wrong))
    [row] = json.loads(lingraft("evaluate", "toy", *DIRECTION, "--test", path, "--json")[0])[
        "systems"
    ]
    assert row["bleu"] == row["with_memory"]["bleu"] == 0


def test_json_lines_and_a_least_confidence(lingraft, project):
    tm = ["--tm", table(project, "a.tsv", ("Wait", "Warte"))]
    stdin = "Wait\ndog cat house water\nxq zzz 4711 qx\n"
    out, _ = lingraft("translate", "toy", *DIRECTION, *tm, "--json", stdin=stdin)
    known, good, bad = map(json.loads, out.splitlines())
    assert (known["text"], known["origin"], known["warnings"]) == ("Warte", "memory", [])
    assert 1 >= good["confidence"] > bad["confidence"] >= 0 and good["calibrated"]
    limit = str((good["confidence"] + bad["confidence"]) / 2)
    out, err = lingraft("translate", "toy", *DIRECTION, "--min-confidence", limit, stdin=stdin[5:])
    assert out == "Hund Katze Haus Wasser\nxq zzz 4711 qx\n" and "line 2: left untranslated" in err


def test_a_word_that_the_model_cannot_read_is_no_sure_translation(project):
    word, placeholders = served(project, "OK", "%s: %d")
    assert (word.text, word.confidence < 0.5, placeholders.confidence) == ("OK", True, 1)


def test_a_direction_without_validation_text_says_that_it_is_not_calibrated(trained):
    model = orchestrator.load("toy", store=trained / "store")
    [result] = model.translate_with_warnings(["Hund Katze"], source="de", target="fr")
    text, warnings = result
    assert not result.is_calibrated and (text, warnings) == (result.text, result.warnings)
