"""Versions that must not reach production under the default gate."""

import random

import pytest
import toy
from toy import corpus, episode, run_here

from orchestrator import GateRefusal, InputError
from orchestrator.batches.tokens import Bitext
from orchestrator.engines.translator import Translator
from orchestrator.evaluation import metrics, outputs
from orchestrator.evaluation.baselines import best_baseline
from orchestrator.evaluation.gate import judge
from orchestrator.languages import Direction
from orchestrator.overlays.lineage import Lineage
from orchestrator.plan.gate import Gate
from orchestrator.store.records import Assessment, Forgetting
from orchestrator.text.layer import Text

EN_DE = Direction("en", "de")
REFERENCES = [f"the {n} quick brown foxes jump over the lazy dog" for n in range(100)]


def verdict(outputs=REFERENCES, references=REFERENCES, forgetting=None, **fields):
    scores = {"valid": {"en-de": metrics.score(outputs, references, "de", 0)}}
    assessment = Assessment(scores=scores, forgetting=forgetting or {}, samples=[], **fields)
    return judge(assessment, [EN_DE], Gate())


def outcomes(verdict):
    return {check.key: check.outcome for check in verdict.checks}


@pytest.mark.parametrize(
    ("lost", "p_value", "upper_bound", "outcome"),
    [(2.5, 0.058, 4.5, "missed"), (0.2, 0.45, 3.1, "undecided"), (0.2, 0.3, 0.9, "met")],
)
def test_too_little_evidence_is_no_pass(lost, p_value, upper_bound, outcome):
    loss = Forgetting(bleu=lost, changed_lines=9, p_value=p_value, upper_bound=upper_bound)
    given = verdict(forgetting={"en-de": loss})
    assert (outcomes(given)["max_forgetting"], given.passed) == (outcome, outcome == "met")


def test_a_score_on_a_handful_of_sentences_is_no_pass():
    given = verdict(REFERENCES[:5], REFERENCES[:5])
    assert not given.passed and "5 sentences, which is too few" in given.reasons[0]


def test_a_direction_that_nothing_guards_is_held_back():
    given = verdict(no_general={"en-de": "there is no such text"}, unguarded=["en-de"])
    assert not given.passed and "specialist: true" in given.reasons[0]


def test_a_new_direction_must_beat_copying_and_the_nearest_pair(trained):
    vocabulary = Lineage.open(toy.stored(trained).overlay_folders(1)).vocabulary
    train, valid = (
        list(zip(*(toy.lines(trained, f"{split}.{code}") for code in EN_DE), strict=True))
        for split in ("train", "valid")
    )
    text, chance = [Bitext.of(EN_DE, train, vocabulary)], random.Random(0)

    def judged(outputs, pairs):
        baseline = best_baseline(outputs, pairs, text, vocabulary)
        references = [reference for _, reference in pairs]
        return verdict(outputs, references, baselines={"en-de": baseline})

    assert judged([target for _, target in valid], valid).passed
    any_targets = judged([chance.choice(train)[1] for _ in valid], valid)
    assert "the nearest training pair's target" in any_targets.reasons[-1]

    names = [f"Ada Lovelace ( 1815 - {1800 + n} )" for n in range(40)]
    pairs = [(f"{name} sleeps", f"{name} schläft heute") for name in names]
    gibberish = judged([f"{name} xq zt" for name in names], pairs)
    assert outcomes(gibberish)["min_bleu"] == "met"
    assert not gibberish.passed and "copying the source" in gibberish.reasons[0]


def test_earlier_validation_text_guards_until_it_is_retired(project):
    """The new text has German where it should have French, in `valid` too."""
    for split in ("train", "valid"):
        for code, content in (("en", "en"), ("fr", "de")):
            lines = toy.lines(project, f"{'test' if split == 'valid' else split}.{content}")
            (project / f"{split}.{code}").write_text("\n".join(lines), "utf-8")
    text = {"languages": ["en", "fr"], "directions": ["en-fr"], "train": "train", "valid": "valid"}
    wrong, gate = episode("wrong", text, method="delta"), toy.OPEN_GATE | {"max_forgetting": 0.5}
    with pytest.raises(GateRefusal, match=r"validation text of base.*retire: \[base/en-fr\]"):
        run_here(project, toy.base(), wrong, gate=gate)
    model = run_here(project, toy.base(), wrong, gate=gate | {"retire": ["base/en-fr"]})
    assert model.production() == 3 and "that text is retired" in model.verdict(3).notes[0]
    with pytest.raises(InputError, match="retires nothing-such"):
        run_here(project, toy.base(), wrong, gate={"retire": ["nothing-such"]})


def test_english_on_both_sides_does_not_replace_a_directions_text(project):
    for split in ("train", "valid"):
        for code in ("en", "fr"):
            lines = toy.lines(project, f"{split}.en")
            (project / f"{split}.{code}").write_text("\n".join(lines), "utf-8")
    text = corpus("en", "fr", (), train="train", valid="valid")
    with pytest.raises(InputError, match="identical"):
        run_here(project, toy.base(), toy.CZECH, episode("english", text), gate={})
    assert toy.stored(project).numbers() == [1, 2]


def test_outputs_are_not_reused_once_the_code_that_made_them_has_changed(project, monkeypatch):
    model = toy.stored(project)
    translator, searches = Translator(Lineage.open(model.overlay_folders(1))), []
    search, view = Translator.search, translator.lineage.view(EN_DE)
    monkeypatch.setattr(Translator, "search", lambda *a, **k: searches.append(a) or search(*a, **k))

    def searches_after_translating():
        outputs.cached_leg(model.stages, translator, "float32", view, [Text("dog cat house water")])
        return len(searches)

    assert [searches_after_translating(), searches_after_translating()] == [1, 1]
    monkeypatch.setattr(outputs, "translation_code", lambda: "a later release")
    assert searches_after_translating() == 2


@pytest.mark.parametrize(("p_value", "passed"), [(0.3, True), (0.01, False)])
def test_a_few_corrections_refuse_only_what_they_show_clearly(p_value, passed):
    given = verdict(corrections={"en-de": Forgetting(bleu=4, changed_lines=5, p_value=p_value)})
    assert given.passed == passed == ("too few to tell" in "".join(given.notes))
