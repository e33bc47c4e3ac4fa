"""Zero-shot directions, directly and through English."""

import asyncio
import shutil
from pathlib import Path

import pytest
import toy
from toy import corpus, episode, run_here

import orchestrator
from orchestrator.engines.translator import Translator
from orchestrator.evaluation.space import measure_space
from orchestrator.export.folders import export
from orchestrator.languages import Direction
from orchestrator.overlays.lineage import Lineage
from orchestrator.progress import unwatched
from orchestrator.serving.live import LiveModel
from orchestrator.serving.metrics import Usage
from orchestrator.serving.protocol import TranslateRequest
from orchestrator.serving.service import Service, languages

CS_DE = Direction("cs", "de")
# Trained from nothing on cs-en, the Czech view cannot write German.
CZECH = episode(
    "czech",
    corpus("cs", "en", directions=["cs-en"]),
    corpus("cs", "de", ["valid"]),
    steps=100,
    method="scratch",
)


@pytest.fixture(scope="module")
def pivoting(trained, tmp_path_factory):
    folder = shutil.copytree(trained, tmp_path_factory.mktemp("pivoting") / "project")
    run_here(folder, toy.base(), CZECH)
    return folder


def translate(folder, version, texts, source, target):
    model = orchestrator.load(f"toy@{version}", store=folder / "store")
    return model.translate(texts, source=source, target=target)


def test_the_route_that_is_better_on_validation_is_scored_and_served(pivoting):
    assessment = toy.stored(pivoting).version(3).assessment
    both = assessment.routes["valid"]["cs-de"]
    assert assessment.scores["valid"]["cs-de"] == both["pivot"] and assessment.pivoted == [CS_DE]
    assert both["pivot"].chrf > both["direct"].chrf
    czech = toy.lines(pivoting, "test.cs")
    english = translate(pivoting, 3, czech, "cs", "en")
    assert translate(pivoting, 3, czech, *CS_DE) == translate(pivoting, 3, english, "en", "de")


def test_a_direction_that_is_as_good_directly_stays_direct(trained):
    assessment = toy.stored(trained).version(2).assessment
    assert assessment.routes["valid"].keys() == {"de-cs", "cs-de"}
    routes = assessment.routes["valid"].items()
    behind = {name for name, both in routes if both["direct"].chrf < both["pivot"].chrf}
    assert set(map(str, assessment.pivoted)) == behind and len(behind) < 2


def test_the_endpoint_says_which_route_it_used(pivoting):
    service = Service(LiveModel(toy.stored(pivoting), 3, memory=10**9))
    for target, route in {"de": "pivot", "en": "direct"}.items():
        request = TranslateRequest(
            q="<b>pes voda ulice spí</b>", source="cs", target=target, format="html"
        )
        answer = asyncio.run(service.translate(request, Usage(3)))
        assert answer.route == route and answer.translated_text.startswith("<b>")


def test_retraining_a_leg_changes_no_pivoted_output_and_training_the_pair_ends_it(
    pivoting, tmp_path
):
    project = shutil.copytree(pivoting, tmp_path / "project")
    leg = episode("leg", corpus("en", "de", directions=["en-de"]), steps=5, method="scratch")
    pair = episode("pair", corpus("cs", "de", directions=["cs-de"]), steps=5, method="pte")
    model, czech = run_here(project, toy.base(), CZECH, leg, pair), toy.lines(project, "test.cs")
    assert model.version(4).assessment.forgetting["en-de"].changed_lines > 0
    assert translate(project, 4, czech, *CS_DE) == translate(project, 3, czech, *CS_DE)
    assert [CS_DE in model.version(n).assessment.pivoted for n in (4, 5)] == [True, False]


def test_an_export_says_that_it_is_the_direct_model(pivoting, tmp_path):
    model = toy.stored(pivoting)
    [warning] = export(model, 3, *CS_DE, "ctranslate2", tmp_path / "out")
    direct = model.version(3).assessment.routes["valid"]["cs-de"]["direct"]
    assert "export cs-en of toy@3 and en-de of toy@1" in warning
    assert f"chrF {direct.chrf:.1f}" in (tmp_path / "out" / "README.md").read_text("utf-8")


def test_the_space_of_a_shared_model_is_measured_too(trained):
    pairs = list(zip(toy.lines(trained, "valid.cs"), toy.lines(trained, "valid.en"), strict=True))
    translator = Translator(Lineage.open(toy.stored(trained).overlay_folders(2)))
    space = measure_space(translator, {Direction("cs", "en"): pairs}, unwatched)
    assert space.similarity["en-cs"].translations > space.similarity["en-cs"].unrelated
    assert space.same_language_bleu.keys() == {"en", "cs"}


def test_an_unscored_direction_goes_through_english_until_direct_measures_better(
    pivoting, tmp_path
):
    czech = toy.lines(pivoting, "test.cs")
    english = translate(pivoting, 3, czech, "cs", "en")
    assert translate(pivoting, 3, czech, "cs", "fr") == translate(pivoting, 3, english, "en", "fr")
    [entry] = [
        e for e in languages(LiveModel(toy.stored(pivoting), 3, 10**9).current) if e.code == "cs"
    ]
    assert (entry.pivot_targets, entry.untested_targets) == (["de", "fr"], [])

    project = shutil.copytree(pivoting, tmp_path / "project")
    greek = episode("greek", corpus("en", "el"), corpus("cs", "fr", ["valid"]), steps=0)
    assessment = run_here(project, toy.base(), CZECH, greek).version(4).assessment
    both = assessment.routes["valid"]["cs-fr"]
    assert both["pivot"].chrf > both["direct"].chrf and assessment.pivoted == [CS_DE, ("cs", "fr")]
    assert {loss.changed_lines for loss in assessment.forgetting.values()} == {0}


def test_a_released_version_keeps_its_direct_route_and_warns(tmp_path):
    store = shutil.copytree(Path(__file__).parents[1] / "stores" / "format-1", tmp_path / "store")
    model = orchestrator.load("toy@2", store=store)
    text = ["Hund Haus Straße grün"]
    [direct] = model.translate_with_warnings(text, source="de", target="cs")
    [trained] = model.translate_with_warnings(text, source="de", target="en")
    assert ("route", "de-cs") in direct.warnings and not trained.warnings
