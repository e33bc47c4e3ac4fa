"""Every family: import, an episode, and both exports."""

import json
import shutil
from types import SimpleNamespace

import checkpoints
import ctranslate2
import pytest
import torch
import toy
import transformers
from cards import run_cards
from spans import check_spans
from toy import corpus, episode, run_here

import orchestrator
from orchestrator.batches.packing import IGNORED
from orchestrator.batches.sampling import Sampler
from orchestrator.batches.tokens import Bitext
from orchestrator.engines.ctranslate_spec import assemble
from orchestrator.export.folders import export
from orchestrator.families.network import build_network, decoder_states, output_layer
from orchestrator.formats.lines import normalize
from orchestrator.languages import Direction
from orchestrator.overlays.lineage import Lineage
from orchestrator.report.page import render_report

EN_DE = Direction("en", "de")
# None of the families has this language; its toy text is Czech.
NEW = "dsb"
BASE = {
    "pretrained": "checkpoint",
    "corpora": [corpus("en", "de", ["valid"], directions=["en-de"])],
}
ADD = episode("add", corpus("en", NEW, ["train", "valid"]), steps=60, b=75)
IMPROVE = episode("improve", corpus("en", "de", ["train", "valid"], directions=["en-de"]), steps=40)


def build(name, folder):
    toy.write_corpus(folder / "data")
    for split in ("train", "valid", "test"):
        shutil.copy(folder / f"data/{split}.cs", folder / f"data/{split}.{NEW}")
    text = [toy.lines(folder, f"train.{code}") for code in EN_DE]
    reference = checkpoints.save(name, folder / "checkpoint", *text)
    model = run_here(folder, BASE, ADD, IMPROVE)
    return SimpleNamespace(folder=folder, reference=reference, model=model)


@pytest.fixture(scope="module")
def families(tmp_path_factory):
    return {name: build(name, tmp_path_factory.mktemp(name)) for name in checkpoints.FAMILIES}


@pytest.fixture(params=checkpoints.FAMILIES)
def family(request, families):
    return families[request.param]


def translate(folder, version, texts, direction=EN_DE, beam=1, engine="ctranslate2"):
    model = orchestrator.load(f"toy@{version}", store=folder / "store", engine=engine)
    return model.translate(texts, source=direction[0], target=direction[1], beam=beam)


def view_of(family, version, direction=EN_DE):
    return Lineage.open(family.model.overlay_folders(version)).view(direction)


def engine_scores(view, pairs, folder, for_int8, precision):
    """The log probability of each target token."""
    names = list(map(str, range(view.vocabulary.size)))
    folder.mkdir(exist_ok=True)
    assemble(view, names, names, "int8" if for_int8 else "float32").save(str(folder))
    reader, writer = view.vocabulary.source_tokenizer("en"), view.vocabulary.target_tokenizer("de")
    results = ctranslate2.Translator(str(folder), compute_type=precision).score_batch(
        [[names[row] for row in view.frame.around(reader.encode(text))] for text, _ in pairs],
        [[names[row] for row in writer.encode(text)] for _, text in pairs],
    )
    return torch.tensor([score for result in results for score in result.log_probs])


def test_ids_and_greedy_output_equal_those_of_transformers(family):
    texts, view = toy.lines(family.folder, "test.en")[:8], view_of(family, 1)
    for text in [*texts, "Żółw ﬁn", "grün schläft"]:
        assert view.frame.around(
            view.vocabulary.source_tokenizer("en").encode(text)
        ) == family.reference.ids(text)
    most = view.vocabulary.framing.positions - 1
    limits = [min(most, 1 << (3 * len(family.reference.ids(t)) + 8).bit_length()) for t in texts]
    expected = list(map(normalize, map(family.reference.greedy, texts, limits)))
    assert all(expected)
    for engine in ("ctranslate2", "torch"):
        assert translate(family.folder, 1, texts, engine=engine) == expected


@pytest.mark.parametrize("name", ["marian", "t5"])
@pytest.mark.parametrize("method", ["lora", "adapter", "delta", "scratch", "lfr", "ewc", "replay"])
def test_the_other_methods_run_on_published_layouts(families, name, method, tmp_path):
    folder = shutil.copytree(families[name].folder, tmp_path / "project")
    add = episode("add", corpus("en", NEW, ["train", "valid"], directions=[f"en-{NEW}"]), steps=10)
    few = {"pseudo_sentences": 10} if method == "replay" else {}
    curve = run_here(folder, BASE, add | {"method": method} | few).versions()[-1].curves["train"]
    assert curve[-1].valid_loss < curve[0].valid_loss


def test_an_added_language_comes_back_exactly(family):
    writer = view_of(family, 2, Direction("en", NEW)).vocabulary.target_tokenizer(NEW)
    for text in ("Noël", "řeřicha spí", "می\u200cخواهم"):
        assert writer.decode(writer.encode(text)) == text
        assert writer.unknown not in writer.encode(text)


@pytest.mark.parametrize("target", ["de", NEW])
def test_random_spans_survive(family, target):
    check_spans(orchestrator.load("toy@2", store=family.folder / "store"), "en", target, count=6)


def test_markers_and_codes_in_a_sentence_stay_text(family):
    view = view_of(family, 1)
    vocabulary = view.vocabulary
    controls = {vocabulary.framing.end, vocabulary.framing.pad}
    controls |= {language.tag for language in vocabulary.languages.values()}
    for text in ("a </s> b", "<pad>", "en_XX dog", "deu_Latn", "__de__", ">>deu<< dog"):
        assert not controls & set(vocabulary.source_tokenizer("en").encode(text))


@torch.no_grad()
def test_packed_training_computes_what_transformers_does(family):
    view, reference = view_of(family, 1), family.reference
    pairs = list(
        zip(*(toy.lines(family.folder, f"test.{code}")[:5] for code in EN_DE), strict=True)
    )
    bitext = Bitext.of(EN_DE, pairs, view.vocabulary)
    sampler = Sampler([bitext], view.vocabulary)
    [batch] = sampler.batches(sampler.validation(1000), 1000)
    network = build_network(view.architecture, view.weights(), torch.device("cpu")).eval()
    rows = torch.arange(len(reference.model.lm_head.weight))
    logits = torch.nn.functional.linear(
        decoder_states(network, batch), *output_layer(network, rows)
    )
    plain = [
        reference.model(
            torch.tensor([reference.ids(source)]),
            decoder_input_ids=torch.tensor([[*reference.start, *bitext.targets[index]]]),
        ).logits[0]
        for index, (source, _) in enumerate(pairs)
    ]
    packed = logits[batch.languages != IGNORED]
    torch.testing.assert_close(
        packed.sort(0).values, torch.cat(plain).sort(0).values, atol=1e-4, rtol=1e-4
    )


def test_the_model_made_for_int8_is_the_same_until_it_is_rounded(family, tmp_path):
    pairs = list(zip(*(toy.lines(family.folder, f"test.{code}") for code in EN_DE), strict=True))
    plain, balanced = (
        engine_scores(view_of(family, 1), pairs, tmp_path, for_int8, "float32")
        for for_int8 in (False, True)
    )
    torch.testing.assert_close(balanced, plain, atol=1e-4, rtol=1e-4)


def test_episodes_train_and_leave_old_output_alone(family):
    model, texts = family.model, toy.lines(family.folder, "test.en")
    assert translate(family.folder, 2, texts, beam=4) == translate(family.folder, 1, texts, beam=4)
    for number in (2, 3):
        curve = model.version(number).curves["probe"]
        assert curve[-1].valid_loss < curve[0].valid_loss
    assert model.version(2).assessment.scores["valid"][f"en-{NEW}"].chrf > 15
    sizes = [Lineage.open(model.overlay_folders(number)).vocabulary.size for number in (1, 2, 3)]
    assert sizes[0] < sizes[1] == sizes[2]


def test_the_report_shows_the_familys_mask(family):
    page = render_report(family.model, family.model.versions())
    assert all(label in page for label in ("decoder 2", "cross q", "ffn out"))


@torch.no_grad()
def test_old_logits_survive_extending_reloading_and_exporting(family, tmp_path):
    reference, text = family.reference, "dog house green"
    start = torch.tensor([reference.start])
    before = reference.model(torch.tensor([reference.ids(text)]), decoder_input_ids=start).logits
    export(family.model, 2, "en", "de", "transformers", tmp_path / "out")
    inputs = transformers.AutoTokenizer.from_pretrained(tmp_path / "out")(text, return_tensors="pt")
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "out")
    torch.testing.assert_close(
        model(**inputs, decoder_input_ids=start).logits[..., : before.shape[-1]], before
    )


def test_exports_reproduce_the_product_without_lingraft(families, trained, tmp_path, monkeypatch):
    """An export has the first search alone, and these small models loop now and then."""
    monkeypatch.setattr("orchestrator.engines.translator._loops", lambda *_: False)
    directions = [EN_DE, ("en", NEW), (NEW, "en")]
    cases = [
        (name, family.folder, 3, direction)
        for name, family in families.items()
        for direction in directions
    ]
    cases += [("own", trained, 2, direction) for direction in (EN_DE, ("en", "cs"), ("cs", "en"))]
    jobs, expected = {}, {}
    for name, folder, version, direction in cases:
        first, second = toy.lines(folder, f"test.{direction[0]}")[:2]
        texts = [
            first,
            second.replace(" ", "  ", 1) + " s",
        ]  # with a double space and a lone letter
        for layout, engine in (("transformers", "torch"), ("ctranslate2", "ctranslate2")):
            key = f"{name}-{direction[0]}-{direction[1]}-{layout}"
            assert export(toy.stored(folder), version, *direction, layout, tmp_path / key) == []
            jobs[key] = (tmp_path / key, texts)
            expected[key] = [
                translate(folder, version, texts, direction, beam, engine) for beam in (1, 4)
            ]
    assert dict(zip(jobs, run_cards(jobs.values()), strict=True)) == expected


@pytest.mark.parametrize(
    ("name", "spellings"),
    [
        ("mbart", {"pt-BR": "pt_XX", "cs": "cs_CZ", "zh_CN": "zh_CN", "ar": "ar_AR", "el": None}),
        (
            "nllb",
            {
                "pt-BR": "por_Latn",
                "zh-TW": "zho_Hant",
                "ces_Latn": "ces_Latn",
                "fa": "pes_Arab",
                "ko": "kor_Hang",
                "tl": "tgl_Latn",
                "ps": "pbt_Arab",
                "tw": "twi_Latn",
            },
        ),
        ("m2m", {"pt-BR": "pt", "__cs__": "cs", "nso": "ns", "nb": "no", "fil": "tl"}),
        ("marian-tagged", {"fr": "fra", ">>fra<<": "fra", "cs": None}),
    ],
)
def test_a_language_is_found_in_either_spelling(families, name, spellings):
    vocabulary = view_of(families[name], 1).vocabulary
    found = {code: vocabulary.find(code) for code in spellings}
    assert {code: name and vocabulary[name].spelling for code, name in found.items()} == spellings


def test_directions_without_validation_text_stay_available(families):
    folder = families["mbart"].folder
    direction = ("ja", "fr_XX")
    assert translate(folder, 3, ["dog"], direction) == translate(folder, 1, ["dog"], direction)
    with pytest.raises(orchestrator.InputError, match="from 'de', only from en"):
        translate(families["t5"].folder, 1, ["Hund"], EN_DE.reverse)


def test_a_later_episode_does_not_need_the_checkpoint(families, tmp_path):
    folder = shutil.copytree(families["mbart"].folder, tmp_path / "copy")
    shutil.rmtree(folder / "checkpoint")
    spelled = episode(
        "spelled", corpus("en_XX", "cs_CZ", ["train", "valid"], directions=["en_XX-cs_CZ"]), steps=2
    )
    assert run_here(folder, BASE, ADD, IMPROVE, spelled).version(4).trained == [("en", "cs")]


def test_scoring_a_language_does_not_make_t5_know_it(families, fresh):
    base = {
        "pretrained": str(families["t5"].folder / "checkpoint"),
        "corpora": [corpus("en", "cs", ["valid"])],
    }
    with pytest.raises(orchestrator.InputError, match="cannot write cs"):
        run_here(fresh, base)


def test_other_architectures_are_refused_by_name_and_their_code_is_not_run(fresh):
    (folder := fresh / "checkpoint").mkdir()
    (folder / "custom.py").write_text(f"open({str(fresh / 'ran')!r}, 'w')")
    config = {
        "model_type": "indic",
        "architectures": ["Indic"],
        "auto_map": {"AutoConfig": "custom.C"},
    }
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(orchestrator.InputError, match=r"indic \(Indic\), is not supported"):
        run_here(fresh, BASE)
    assert not (fresh / "ran").exists() and not (fresh / "store").exists()


@pytest.mark.parametrize("name", ["mbart", "nllb", "marian", "t5"])
def test_a_checkpoint_without_its_tokenizer_is_refused(families, fresh, name):
    wanted = shutil.ignore_patterns("*token*", "*.spm", "vocab.json")
    shutil.copytree(families[name].folder / "checkpoint", fresh / "checkpoint", ignore=wanted)
    with pytest.raises(orchestrator.InputError, match="the checkpoint"):
        run_here(fresh, BASE)


@pytest.mark.hub
def test_the_published_t5_small(fresh):
    name = "google-t5/t5-small"
    model = run_here(fresh, {"pretrained": name})
    assert list(Lineage.open(model.overlay_folders(1)).languages) == ["en", "de", "fr", "ro"]
    texts = ["The house is wonderful.", "Two dogs run across a café's terrace, barking."]
    reference = checkpoints.Reference(name, prefix="translate English to German: ")
    expected = [reference.greedy(text) for text in texts]
    assert translate(fresh, 1, texts) == expected
    for layout in ("transformers", "ctranslate2"):
        export(model, 1, "en", "de", layout, fresh / layout)
    outputs = run_cards([(fresh / layout, texts) for layout in ("transformers", "ctranslate2")])
    assert outputs == [[expected, translate(fresh, 1, texts, beam=4)]] * 2

    view, pairs = (
        Lineage.open(model.overlay_folders(1)).view(EN_DE),
        [*zip(texts, expected, strict=True)],
    )
    exact, plain, balanced = (
        engine_scores(view, pairs, fresh / "scored", *form)
        for form in ((False, "float32"), (False, "int8"), (True, "int8"))
    )
    assert (balanced - exact).norm() < (plain - exact).norm()


@pytest.mark.hub
def test_a_near_match_gives_its_terms_and_not_its_meaning(fresh):
    run_here(fresh, {"pretrained": "google-t5/t5-small"})
    (fresh / "memory.tsv").write_text(
        "en\tde\n"
        "Show the toolbar in every window\tDie Werkzeugleiste in jedem Fenster anzeigen\n"
        "Always check for updates at the start\tBeim Start immer auf Aktualisierungen prüfen\n",
        "utf-8",
    )
    texts = ["Do not show the toolbar in this window", "Never check for updates at the end"]
    model = orchestrator.load("toy", store=fresh / "store")
    hidden, never = model.translate(texts, source="en", target="de", tm=fresh / "memory.tsv")
    assert "Werkzeugleiste" in hidden and "nicht" in hidden
    assert "immer" not in never and "nie" in never.lower()
