"""The report, read in a real browser as a new user would."""

import re
from pathlib import Path

import browser
import pytest
import toy
from playwright.sync_api import expect

from orchestrator.cli.status import print_evidence, print_status, print_trials
from orchestrator.languages import Direction
from orchestrator.report.page import render_report
from orchestrator.report.wording import what_it_is_good_for, why_chosen
from orchestrator.store.models import Store
from orchestrator.store.promotions import Production
from orchestrator.store.records import (
    Baseline,
    Check,
    Forgetting,
    GeneralLoss,
    Guard,
    Sample,
    Trial,
)


def trial(b, outcome, bleu=None, forgetting=0):
    settings = {"a": 25.0, "b": float(b)}
    return Trial(
        settings=settings, outcome=outcome, pruned_percent=b / 4, bleu=bleu, forgetting=forgetting
    )


def check(key, limit, value, outcome):
    return Check(
        direction="en-cs", measure="lost", key=key, limit=limit, value=value, outcome=outcome
    )


def worse(source, before, output, reference=None):
    return [
        Sample(direction="en-cs", source=source, before=before, output=output, reference=reference)
    ]


@pytest.fixture
def model(project):
    """Version 3 was forced in and rolled back. Its figures are made up, one of every kind."""
    model = toy.stored(project)
    czech, folder = model.version(2), model.version_folder(2)
    changes = {
        "en-cs": Forgetting(bleu=-4.41, chrf=-3, changed_lines=30, p_value=1, two_sided_p=0.002),
        "en-de": Forgetting(bleu=0.2, changed_lines=3, p_value=0.3),
        "de-en": Forgetting(bleu=0, changed_lines=0),
    }
    corrections = {"en-cs": Forgetting(bleu=-9, changed_lines=20, p_value=1)}
    guard = Guard(
        **{"direction": "en-cs", "entry": "czech", "is_general": False, "version": 2},
        **{"sentences": 200, "changed_lines": 90, "score": 22, "bleu": 3.1, "chrf": 4.4},
        **{"p_value": 0.001, "two_sided_p": 0.002, "upper_bound": 4.2},
        worse=worse("Wash your hands.", "Umyjte si ruce.", "Uložte si ruce.", "Myjte si ruce."),
    )
    boiled = worse(f"Do not drink the water. {toy.MARKUP}", "Nepijte vodu.", "Nezaškrtávejte vodu.")
    general = GeneralLoss(version=2, sentences=300, changed_lines=210, loss=3.5, worse=boiled)
    scores = czech.assessment.scores
    assessment = czech.assessment.changed(
        scores=scores | {"corrections": {"en-cs": scores["test"]["en-cs"]}},
        forgetting=changes,
        corrections=corrections,
        guards=[guard],
        general={"en-cs": general},
        no_general={},
        baselines={"cs-en": Baseline(kind="nearest", bleu=31.5, p_value=0.001)},
        pivoted=[Direction("de", "cs")],
        hubs={"de-cs": "fr"},
    )
    trials = [trial(75, "finished", 26.5, 2), trial(50, "chosen", 26.3, -0.25), trial(5, "stopped")]
    more = czech.changed(
        version=3,
        parent=2,
        episode="more-czech-with-a-long-name",
        settings=czech.settings
        | {"retention": "pruned", "overlay_scale": 0.7, "general_pairs": 400},
        assessment=assessment,
        trials=[each.changed(curve=czech.curves["train"]) for each in trials],
    )
    model.add(more, [folder / name for name in czech.files])
    checks = [
        check("min_bleu", 5, 26.3, "met"),
        check("max_general_loss", 1, 3.5, "missed"),
        check("max_forgetting", 0.5, 0.2, "undecided"),
        check("min_intact", 75, None, "unmeasured"),
    ]
    verdict = model.verdict(2).changed(passed=False, checks=checks, worst=boiled)
    model.set_verdict(3, verdict.changed(reasons=["en-cs lost too much on general text"]))
    model.move_production(
        model.promotions(), model.promotions().promoted(3, forced=True).rolled_back(1)
    )
    return model


@pytest.mark.browser
def test_it_explains_itself_at_any_width_in_both_themes(model, tmp_path):
    with browser.new_page() as page:
        page.set_content(render_report(model, model.versions() * 2))  # enough columns to wrap
        browser.assert_readable(page, tmp_path)
        page.set_content(render_report(model, model.versions()))
        browser.assert_readable(page, tmp_path)

        expect(page.locator("#production")).to_contain_text("Version 3 was rolled back")
        expect(page.locator("#history li")).to_contain_text(
            ["from version 3 to 2", "promoted version 3 by force"]
        )
        expect(page.locator(".lineage tr")).to_contain_text(["in production", "rolled back"])
        score = model.version(3).assessment.scores["valid"]["en-cs"]
        bleu = f"{score.bleu - 4.41:.1f} → {score.bleu:.1f}"
        chrf = f"{score.chrf - 3:.1f} → {score.chrf:.1f}"
        rows = page.locator("#v3 .changes tbody tr")
        expect(rows.first.locator("td")).to_have_text(
            ["validation text of czech", "40", "@2", bleu, "+4.41 p = 0.002", chrf, "30"]
        )
        expect(rows).to_contain_text(
            ["+9.00 p not measured", "25.1 → 22.0", "−0.20 p = 0.300, one-sided, within chance"]
        )
        expect(page.locator("#v3 .unchanged")).to_contain_text("de-en")
        expect(page.locator("#v3 .general tr")).to_contain_text(
            ["Estimated", "−3.50", "not measured"]
        )
        expect(page.locator("#v3 .limits tbody tr")).to_contain_text(
            ["3.50at most 1 max_general_lossmissed", "undecided", "not measured", "at least 5"]
        )
        expect(page.locator("#v3 .reasons td")).to_contain_text(["Nepijte", "Nezaškrtávejte"])
        expect(page.locator("#v3 .worse td")).to_contain_text(["Umyjte", "Uložte", "Myjte"])
        expect(page.locator(".valid tr", has_text="de-cs")).to_contain_text("via fr")
        expect(page.locator("#v3 .why")).to_contain_text("b=50 was chosen because b=75 scored")
        expect(page.locator("#v3 svg")).to_have_count(3)
        target = page.locator("#v3 .trials a", has_text="stopped").get_attribute("href")
        expect(page.locator(f"{target} + dd")).to_contain_text("validation loss trailed")


@pytest.mark.parametrize(
    ("retention", "other", "reason"),
    [
        ("exact", trial(75, "stopped"), "the only trial that trained to the end"),
        ("exact", trial(75, "finished", 26.1), "has a higher validation BLEU."),
        ("exact", trial(75, "finished", 26.3), "a tie goes to the smaller"),
        ("exact", trial(75, "finished", 26.5), "tolerance; b=75 scored 0.20 BLEU more"),
        ("pruned", trial(75, "finished", 26.5, 2), "more than the gate allows"),
    ],
)
def test_why_a_trial_was_chosen(trained, retention, other, reason):
    trials, settings = [other, trial(50, "chosen", 26.3)], {"retention": retention}
    said = why_chosen(toy.stored(trained).version(2).changed(trials=trials, settings=settings))
    assert said.startswith("b=50 was chosen") and reason in said


def test_status_shows_a_gain_as_a_gain_too(model, capsys):
    print_trials(model.version(3))
    assert re.search(r"(?s)−2.00 BLEU.*\+0.25 BLEU.*b=50 was chosen", capsys.readouterr().out)


def test_status_tells_the_bad_news(model, capsys):
    version = model.version(3)
    print_status(model, [version, version.changed(settings={"specialist": "true"})])
    print_evidence(model, version)
    said = capsys.readouterr().out
    for words in ("refused", "25.1 → 22.0", "−3.50", "scaled by 0.7", "400 general", "specialist"):
        assert words in said
    assert "at most 1 (max_general_loss)" in said and "Nepijte vodu." in said


def test_a_page_explains_its_own_terms_and_no_others(model):
    def terms(number):
        return re.findall(r"<dt[^>]*>([^<]+)", render_report(model, model.ancestry(number)))

    only_later = {"Estimated chrF change", "Scaled", "Undecided", "Outcome: stopped"}
    assert only_later <= {*terms(3)} and not only_later & {*terms(2)}
    assert not {"Specialist", "Not enforced", "Outcome: diverged"} & {*terms(3)}


def test_what_an_earlier_release_did_not_measure_does_not_look_measured():
    model = Store.at(Path(__file__).parents[1] / "stores" / "format-1").model("toy")
    exact, pruned = render_report(model, model.ancestry(2)), render_report(model, model.versions())
    assert "Worst old direction" not in exact and "Worst old direction" in pruned
    general = re.search(r'(?s)<table class="general.*?</table>', pruned)[0]
    assert "not measured" in general and "0.00" not in general
    assert "did not record what it measured" in pruned


@pytest.mark.parametrize(
    ("figures", "words"),
    [
        ({"bleu": 5.8, "chrf": 25}, "Not usable"),
        ({"bleu": 50, "chrf": 45}, "gist"),
        ({"bleu": 35, "chrf": 33, "bleu_signature": "tok:zh"}, "Drafts"),
        ({"bleu": 46, "chrf": 66, "looping": 13}, "13% of the outputs repeat"),
    ],
)
def test_what_a_score_is_good_for(trained, figures, words):
    score = toy.stored(trained).version(2).assessment.scores["valid"]["en-cs"]
    assert words in what_it_is_good_for(score.changed(**figures))


def test_a_released_store_shows_its_rollback_without_a_history():
    assert Production(stack=[1, 2], newest_promoted=3).withdrawn == [3]
