"""`remove`, `delete` and `erase`."""

import gzip
import shutil

import pytest
import toy
from commands import few_pairs, in_process, table
from mlflow import MlflowClient, pyfunc
from toy import CZECH, corpus, episode

import orchestrator
from orchestrator.lifecycle.sentence import Sentence
from orchestrator.overlays.lineage import Lineage
from orchestrator.plan.loader import load_plan
from orchestrator.store.disk import OnDisk
from orchestrator.store.glossaries import Dictionary, Glossaries
from orchestrator.store.models import Store
from orchestrator.store.promotions import Production
from orchestrator.tracking.experiment import tracking_uri
from orchestrator.tracking.mirror import mirror
from orchestrator.workspace.data_index import load_training_data

GREEK = episode("greek", corpus("en", "el"), steps=0, method="pte", memory=True)
EN_EL = {"source": "en", "target": "el"}


@pytest.fixture
def lingraft(monkeypatch, capsys):
    return in_process(monkeypatch, capsys)


def remember(project, target, *pairs):
    orchestrator.remember("toy", pairs, source="en", target=target, store=project / "store")


def episodes_of(model):
    return [version.episode for version in model.ancestry(model.production())]


def test_a_language_is_removed_and_its_versions_can_then_be_deleted(lingraft, project):
    model = toy.run_here(project, toy.base(), CZECH, GREEK)
    remember(project, "cs", ("Good day", "Dobrý den"))
    remember(project, "de", ("Good day", "Guten Tag"))
    said = lingraft(project, "remove", "toy", "--language", "cs", code=2)
    assert "czech, which trained en-cs, cs-en" in said and "1 remembered en-cs pairs" in said
    assert "add --yes" in said and model.numbers() == [1, 2, 3, 4, 5]
    assert "in the base" in lingraft(project, "remove", "toy", "--language", "de", code=2)

    said = lingraft(project, "remove", "toy", "--language", "cs", "--yes")
    assert "toy@5, toy@4, toy@3, toy@2 still have it" in said
    assert episodes_of(model) == ["base", "greek"]
    assert [one.name for one in load_plan(project / "plan.yaml").episodes] == ["greek"]
    assert "part of toy@5, toy@4, toy@3" in lingraft(project, "delete", "toy@2", "-y", code=2)
    assert "in production" in lingraft(project, "delete", "toy@7", "-y", code=2)
    for number in (5, 4, 3, 2):
        lingraft(project, "delete", f"toy@{number}", "--yes")
    assert (model.numbers(), model.promotions().stack) == ([1, 6, 7], [1, 7])

    loaded, [(english, greek)] = orchestrator.load("toy"), few_pairs(project, "el", count=1)
    assert "cs" not in loaded.languages and loaded.translate([english], **EN_EL) == [greek]
    assert loaded.translate(["Good day"], source="en", target="de") == ["Guten Tag"]
    assert "toy@7 is done already" in lingraft(project, "run", "plan.yaml")
    assert lingraft(project, "report", "toy") and model.data_stage(model.version(7))


def test_another_copy_of_the_plan_follows_a_removal_and_its_rollback(lingraft, project, tmp_path):
    store, greek = (
        ("--store", project / "store"),
        table(tmp_path / "a.tsv", "el", few_pairs(project, "el")),
    )
    add = ("add", "toy", "--from", "en", "--to", "el", greek, "--dry-run")
    lingraft(tmp_path, "remove", "toy", "--language", "cs", "--yes", *store)
    assert toy.stored(project).production() == 1
    assert "czech goes out of plan.yaml" in lingraft(project, *add)
    lingraft(project, "rollback", "toy")
    toy.write_plan(project, toy.base())
    assert "czech comes into plan.yaml" in lingraft(project, *add)


def test_an_interrupted_deletion_frees_no_number(lingraft, project, monkeypatch):
    model = toy.stored(project)
    toy.promote_unchecked(model, 1)
    assert "the way back" in lingraft(project, "delete", "toy@2", "--dry-run")
    with monkeypatch.context() as failing:
        failing.setattr(OnDisk, "remove", lambda path: shutil.rmtree(project / "absent"))
        lingraft(project, "delete", "toy@2", "--yes", code=1)
    assert (model.numbers(), model.next_number()) == ([1], 3) and lingraft(project, "status", "toy")
    lingraft(project, "gc")
    assert not (project / "store/models/toy/versions/2").exists() and model.next_number() == 3


def test_force_outlasts_the_version_that_it_was_given_for():
    promotions = Production().promoted(2).promoted(4, forced=True).promoted(5)
    assert promotions.without(4).forced == [5] and promotions.without(2).forced == [4]
    assert Production().promoted(4, forced=True).promoted(2).without(4).forced == []


@pytest.mark.parametrize(
    ("sentence", "text", "is_found"),
    [
        ("Call Jan Novák.", "Hello. call  JAN Nova\u0301k, please", True),
        ("Call Jan Novák.", "Call <b>Jan Novák</b>.", True),
        ("Call Jan", "Call Jana", False),
        ("田中さんに電話", "明日、田中さんに電話してください", True),
    ],
)
def test_a_sentence_is_found_however_it_is_set(sentence, text, is_found):
    assert Sentence(sentence).is_in([text]) == is_found


def files_with(folder, text):
    def content(path):
        return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()

    return [path for path in folder.rglob("*") if path.is_file() and text.encode() in content(path)]


def training_pairs(model, number):
    start = Lineage.open(model.overlay_folders(1))
    data = load_training_data(model.data_stage(model.version(number)).folder(), start)
    bitext, vocabulary = data.train[0], data.vocabulary
    sides = (bitext.text(code, range(len(bitext)), vocabulary) for code in bitext.direction)
    return list(zip(*sides, strict=True))


def test_a_training_sentence_is_erased_with_its_stand_in_copies(lingraft, project):
    secret = "bread for jan@example.com sleeps today"
    pairs = few_pairs(project, "el", count=80)
    pairs.insert(24, (secret, "ψωμί jan@example.com κοιμάται σήμερα"))  # the 25th gets a copy
    table(project / "a.tsv", "el", pairs)
    text = corpus("en", "el", ["valid"], train="a.tsv", directions=["en-el"])
    model = toy.run_here(project, toy.base(), CZECH, GREEK | {"corpora": [text]})
    (model.suggestions / "en-el.jsonl").write(f'{{"en": "{secret}"}}\n{{"en": "dog"}}\n'.encode())
    terms = Dictionary(direction=("en", "el"), entries={secret: "ψωμί", "dog": "σκύλος"})
    (glossaries := Glossaries(model, "a key's hash")).create("terms", [terms])
    before = training_pairs(model, 3)
    said = lingraft(project, "erase", secret, "--dry-run")
    assert "toy@3 (greek) was trained on it" in said and "(czech) was" not in said
    assert training_pairs(model, 3) == before

    lingraft(project, "erase", secret, "--yes")
    after = training_pairs(model, 3)
    assert not files_with(project / "store", "jan@example.com")
    assert [pair for pair in before if "for" in pair[0]] and not [p for p in after if "for" in p[0]]
    assert glossaries.all()[0].dictionaries[0].entries == {"dog": "σκύλος"}
    assert set(after) < set(before) and len(after) >= len(before) - 4
    assert model.memory(3)[0].pairs == 80 and (model.suggestions / "en-el.jsonl").read()
    assert orchestrator.load("toy").translate([pairs[0][0]], **EN_EL) == [pairs[0][1]]
    assert "toy@3 is done already" in lingraft(project, "run", "plan.yaml")


def longest_sample(model):
    """A validation sentence that is no part of a longer one."""
    return max((sample.source for sample in model.version(2).assessment.samples), key=_words)


def _words(text):
    return len(text.split())


def test_an_interrupted_erasure_opens_and_is_finished_by_the_next(lingraft, project, monkeypatch):
    model = toy.stored(project)
    sentence, first = longest_sample(model), model.version(2)
    with monkeypatch.context() as failing:
        failing.setattr(OnDisk, "overwrite", lambda *_: shutil.rmtree(project / "absent"))
        lingraft(project, "erase", sentence, "--yes", code=1)
    assert orchestrator.load("toy").translate(["dog"], source="en", target="cs")
    lingraft(project, "erase", sentence, "--yes")
    assert not files_with(project / "store", sentence)
    erased = model.version(2)
    assert erased.files != first.files and erased.identity == first.identity

    toy.run_here(project, toy.base(), GREEK, CZECH)  # the overlay is copied, not trained
    assert model.version(4).overlay_files == first.overlay_files
    assert model.version(4).files["heldout.json"] == erased.files["heldout.json"]


def test_erasing_reaches_a_bucket_and_this_machines_copies(lingraft, project, bucket, tmp_path):
    toy.upload(project / "store", Store.at(bucket).root)
    sentence = longest_sample(model := Store.at(bucket).model("toy"))
    assert files_with(model.version_folder(2), sentence)
    lingraft(project, "erase", sentence, "--yes", "--store", bucket)
    assert not files_with(model.version_folder(2), sentence)
    assert not files_with(tmp_path / "cache", sentence)


def test_mlflow_loses_an_erased_sentence_and_a_deleted_version(project, monkeypatch, capsys):
    lingraft, model = in_process(monkeypatch, capsys, with_mlflow=True), toy.stored(project)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := tracking_uri(model.store))
    mirror(model)
    client, sentence = MlflowClient(uri, uri), longest_sample(model)
    assert files_with(project / "store/mlflow-artifacts", sentence)
    lingraft(project, "erase", sentence, "--yes")
    assert not files_with(project / "store", sentence)
    mirror(model)
    entries = {int(entry.version): entry for entry in client.search_model_versions()}
    assert sorted(entries) == [1, 2]
    loaded = pyfunc.load_model(entries[2].source)
    english, czech = (toy.lines(project, f"test.{code}")[:1] for code in ("en", "cs"))
    assert loaded.predict(english, params={"source": "en", "target": "cs"}) == czech

    lingraft(project, "rollback", "toy")
    lingraft(project, "delete", "toy@2", "--yes")
    assert [int(entry.version) for entry in client.search_model_versions()] == [1]
    runs = client.search_runs([client.get_experiment_by_name("toy").experiment_id])
    assert [run.info.run_name for run in runs] == ["toy@1 base"]
    assert not list((project / "store").rglob("values.safetensors"))
