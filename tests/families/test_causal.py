"""Llama, Qwen and Gemma: training, both engines and the exports."""

import json
import multiprocessing
import operator
import shutil
from types import SimpleNamespace

import causal_checkpoints
import ctranslate2
import numpy as np
import pytest
import torch
import toy
from cards import run_cards
from spans import check_spans
from toy import corpus, episode, run_here
from transformers import AutoTokenizer
from typer.testing import CliRunner

import orchestrator
from orchestrator.batches.sampling import Sampler
from orchestrator.batches.tokens import Bitext
from orchestrator.cli.app import app
from orchestrator.engines.causal import PromptedDecoder
from orchestrator.engines.ctranslate_spec import assemble
from orchestrator.engines.pool import EnginePool
from orchestrator.engines.translator import Translator
from orchestrator.errors import InputError
from orchestrator.evaluation.space import pooled
from orchestrator.export.folders import export
from orchestrator.families.network import build_network, stacks_of
from orchestrator.formats.lines import normalize
from orchestrator.languages import Direction
from orchestrator.methods.division import probe_setup
from orchestrator.overlays.lineage import Lineage
from orchestrator.plan.resources import Resources
from orchestrator.plan.settings import Training
from orchestrator.report.page import render_report
from orchestrator.text.layer import Text, TextLayer
from orchestrator.text.rules import NO_RULES
from orchestrator.text.search import Hypothesis, Query
from orchestrator.training import trainer
from orchestrator.training.dropout import KeyedDropout
from orchestrator.training.loss import TranslationLoss
from orchestrator.training.trainer import Trainer
from orchestrator.training.workers import SINGLE_WORKER, WorkerGroup
from orchestrator.vocabulary.tokenizer import train_sentencepiece
from orchestrator.workspace.workspace import Workspace

EN_DE, EN_EL = Direction("en", "de"), Direction("en", "el")
CPU = torch.device("cpu")
BASE = {
    "pretrained": "checkpoint",
    "corpora": [corpus("en", "de", ["valid"], directions=["en-de"])],
}
GERMAN = corpus("en", "de", ["train", "valid"], directions=["en-de"])
IMPROVE = episode("improve", GERMAN, steps=60, method="lora", rank=8)
ADD = episode("add", corpus("en", "el", ["train", "valid"]), steps=60, method="delta", bits=4)
IMPROVE["training"] |= {"dropout": 0, "validate_every": 30}
ADD["training"] |= {"dropout": 0, "validate_every": 30}


def write_corpus(folder):
    """With few validation lines, since a random model writes until its limit."""
    toy.write_corpus(folder / "data")
    for path in (folder / "data").glob("valid.*"):
        path.write_text("\n".join(toy.lines(folder, path.name)[:8]), "utf-8")


@pytest.fixture(scope="module")
def families(tmp_path_factory):
    """Each is built when it is first asked for."""
    built = {}

    def family(name):
        if name not in built:
            write_corpus(folder := tmp_path_factory.mktemp(name))
            causal_checkpoints.save(name, folder / "checkpoint")
            base = BASE | {"pretrained": str(folder / "checkpoint")}
            built[name] = SimpleNamespace(
                folder=folder,
                base=base,
                reference=causal_checkpoints.Reference(folder / "checkpoint"),
                model=run_here(folder, base, IMPROVE, ADD),
            )
        return built[name]

    return family


@pytest.fixture(params=causal_checkpoints.FAMILIES)
def family(request, families):
    return families(request.param)


def view_of(family, version, direction=EN_DE):
    return Lineage.open(family.model.overlay_folders(version)).view(direction)


def pairs_of(family, count=5):
    return list(zip(*(toy.lines(family.folder, f"test.{c}")[:count] for c in EN_DE), strict=True))


def translate(folder, version, texts, direction=EN_DE, beam=4, engine="ctranslate2"):
    model = orchestrator.load(f"toy@{version}", store=folder / "store", engine=engine)
    return model.translate(texts, source=direction[0], target=direction[1], beam=beam)


def greedy_output(view, texts):
    """Without the text layer, which would mend a random model's broken characters."""
    sentences = list(map(view.vocabulary[view.direction.source].reader.encode, texts))
    outputs = Translator(Lineage()).search(view, "float32", list(map(Query, sentences)), beam=1)
    return [view.target.writer.decode(best.ids) for [best] in outputs]


def batch_of(view, pairs):
    sampler = Sampler([Bitext.of(EN_DE, pairs, view.vocabulary)], view.vocabulary)
    return sampler.batch([(0, row) for row in range(len(pairs))])


def test_the_prompt_has_the_ids_that_transformers_gives_it(family):
    view = view_of(family, 1)
    for text in ("dog house.", "Żółw ﬁn 12,5 € 😀", "grün schläft"):
        ids = view.frame.around(view.vocabulary.source_tokenizer("en").encode(text))
        assert [*ids, *view.frame.start] == family.reference.ids(text)


def test_a_source_that_spells_a_control_token_stays_text(family):
    reader = view_of(family, 1).vocabulary.source_tokenizer("en")
    added = family.reference.tokenizer.get_added_vocab()
    controls = {name: row for name, row in added.items() if name.strip() not in ("", "<b>")}
    for control in controls:
        ids = reader.encode(f"dog\n{control}cat")
        assert not set(ids) & set(controls.values())
        assert reader.decode(ids) == f"dog {control}cat"


def test_a_packed_row_has_the_loss_and_the_gradient_of_transformers(family):
    view, reference, pairs = view_of(family, 1), family.reference, pairs_of(family)
    outputs, expected = view.target.outputs, 0
    for source, target in pairs:
        written = view.target.writer.encode(target)
        labels = torch.tensor([outputs.index(row) for row in [*written, view.ends[0]]])
        logits = reference.logits(source, written)[:, outputs]
        expected += torch.nn.functional.cross_entropy(logits, labels, reduction="sum")
    network = build_network(view.architecture, view.weights(), CPU)
    batch = batch_of(view, pairs)
    loss, _ = TranslationLoss(network, view.vocabulary, smoothing=0)(batch)
    torch.testing.assert_close(loss, expected)
    name = "model.layers.0.self_attn.k_proj.weight"
    theirs = reference.model.get_parameter(view.architecture.published_name(name))
    torch.testing.assert_close(
        torch.autograd.grad(loss, network.get_parameter(name)),
        torch.autograd.grad(expected, theirs),
        atol=1e-3,
        rtol=1e-3,
    )
    assert (batch.target.positions[batch.target.sentences >= 0] == 0).sum() == 1  # one prompt


@torch.no_grad()
def test_both_engines_have_the_logits_of_transformers(family, tmp_path):
    view, texts = view_of(family, 1), ["dog", "water bread child street green"]
    outputs, written = view.target.outputs, view.target.writer.encode("Hund Katze Haus")
    expected = torch.stack([family.reference.logits(text, written)[:, outputs] for text in texts])
    sources = [view.frame.around(view.vocabulary["en"].reader.encode(text)) for text in texts]
    decoder = PromptedDecoder(view, view.weights(), sources)
    steps = [decoder.step(torch.full((2, 1), row)) for row in [*view.frame.start, *written]]
    columns = torch.isin(decoder.tokens, torch.tensor(outputs))
    torch.testing.assert_close(torch.cat(steps, 1)[..., columns], expected, atol=1e-4, rtol=1e-4)

    names = list(map(str, range(view.vocabulary.size)))
    for for_int8 in (False, True):
        assemble(view, names, names, "int8" if for_int8 else "float32").save(str(tmp_path))
        tokens = [list(map(str, [*sources[1], *view.frame.start, *written]))]
        logits = ctranslate2.Generator(str(tmp_path)).forward_batch(tokens)
        own = torch.from_numpy(np.array(logits))[0, -len(written) - 1 :].log_softmax(1)
        torch.testing.assert_close(own, expected[1].log_softmax(1), atol=1e-3, rtol=1e-3)


def test_episodes_learn_on_both_engines_and_leave_other_output_alone(family):
    model, texts = family.model, toy.lines(family.folder, "test.en")[:6]
    assert translate(family.folder, 3, texts) == translate(family.folder, 2, texts)
    for first, last in (model.version(number).curves["train"] for number in (2, 3)):
        assert last.valid_loss < first.valid_loss
    assert model.version(3).assessment.scores["valid"]["en-el"].chrf > 15
    sizes = [Lineage.open(model.overlay_folders(number)).vocabulary.size for number in (1, 2, 3)]
    assert sizes[0] == sizes[1] < sizes[2]
    for direction in (EN_DE, EN_EL):
        for beam in (1, 4):
            on_torch = translate(family.folder, 3, texts, direction, beam, "torch")
            assert on_torch == translate(family.folder, 3, texts, direction, beam)


def test_both_engines_score_alike_under_a_length_penalty(families, monkeypatch):
    view = view_of(family := families("qwen2"), 2)
    monkeypatch.setattr(type(view), "length_penalty", 0.3)
    texts = toy.lines(family.folder, "test.en")[:6]
    sources = [view.frame.around(view.vocabulary.source_tokenizer("en").encode(t)) for t in texts]
    fast, shared = (
        EnginePool(name).engine(view, "float32").generate(view, sources, 4, [32, 3] * 3, 1)
        for name in ("ctranslate2", "torch")
    )
    assert shared == fast
    assert [b[0].score for b in shared] == pytest.approx([b[0].score for b in fast], abs=1e-3)


@pytest.mark.parametrize("engine", ["ctranslate2", "torch"])
def test_output_ends_with_its_line_or_at_its_limit(families, engine):
    view = view_of(families("qwen2"), 1)
    writer = view.target.writer
    assert {writer.pieces["Ċ"], writer.pieces[".Ċ"]} < set(view.ends)
    assert writer.decode([*writer.encode("Hund"), writer.pieces[".Ċ"]]) == "Hund."
    source = view.frame.around(writer.encode("dog"))

    searcher = EnginePool(engine).engine(view, "float32")

    def search(limit):
        return searcher.generate(view, [source], 1, limit, 1)[0][0].ids

    assert view.output_limit(source) == 32
    output = search(9)
    assert len(output) == 9
    line_end = next(row for row in output if row != output[0])
    vars(view)["ends"] = [*view.ends, line_end]
    assert search(9) == output[: output.index(line_end) + 1]


def test_exports_reproduce_the_product_without_lingraft(families, tmp_path):
    jobs, expected = {}, {}
    for name in causal_checkpoints.FAMILIES:
        family = families(name)
        cases = [(EN_DE, "peft")]
        for direction in [EN_EL] + [EN_EL.reverse] * (name in ("llama", "llama-plain")):
            cases += [(direction, "transformers"), (direction, "ctranslate2")]
        for direction, layout in cases:
            folder = tmp_path / f"{name}-{direction}-{layout}"
            texts = toy.lines(family.folder, f"test.{direction.source}")[:2]
            warnings = export(family.model, 3, *direction, layout, folder)
            assert len(warnings) == ((name, layout) == ("qwen2", "transformers"))
            jobs[folder.name] = (folder, texts)
            expected[folder.name] = greedy_output(view_of(family, 3, direction), texts)
    greedy = (list(map(normalize, outputs[0])) for outputs in run_cards(jobs.values()))
    assert dict(zip(jobs, greedy, strict=True)) == expected

    for name in causal_checkpoints.FAMILIES:
        card = (tmp_path / f"{name}-en-de-peft" / "README.md").read_text("utf-8")
        prompt = json.loads(card.partition("```json")[2].partition("```")[0]).format(text="dog")
        reference = families(name).reference
        assert reference.tokenizer.encode(prompt, add_special_tokens=False) == reference.ids("dog")


def test_only_lora_without_new_rows_is_a_peft_adapter(families, tmp_path):
    family = families("llama")
    with pytest.raises(InputError, match="a method other than lora"):
        export(family.model, 3, *EN_EL, "peft", tmp_path / "out")
    with pytest.raises(InputError, match="not an episode"):
        export(family.model, 1, *EN_DE, "peft", tmp_path / "out")
    folder = shutil.copytree(family.folder, tmp_path / "project")
    add = episode("add", corpus("en", "el", ["train", "valid"]), steps=1, method="lora")
    model = run_here(folder, family.base, add)
    with pytest.raises(InputError, match="needs embedding rows"):
        export(model, model.production(), *EN_EL, "peft", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "keys",
    [
        {"method": "bvp", "tune": {"b": [25, 75]}},
        {"method": "pte", "retention": "pruned"},
        {"method": "replay", "pseudo_sentences": 4},
        *({"method": m} for m in ("gradual", "adapter", "finetune", "embeddings", "scratch")),
        *({"method": m} for m in ("lfr", "ewc")),
    ],
    ids=lambda keys: keys["method"],
)
def test_the_other_methods_run(families, keys, tmp_path):
    family = families("gemma2")
    folder = shutil.copytree(family.folder, tmp_path / "project")
    greek = corpus("en", "el", ["train", "valid"], directions=["en-el"])
    resources = {"activation_checkpointing": keys["method"] == "gradual"}
    add = episode("add", greek, steps=10, **keys)
    model = run_here(folder, family.base, add, resources=resources)
    curve = model.versions()[-1].curves["train"]
    assert curve[-1].valid_loss < curve[0].valid_loss
    if keys["method"] == "bvp":
        page = render_report(model, model.versions())
        assert all(label in page for label in ("decoder 2", "self q", "ffn gate"))


def test_new_pieces_share_rows_for_signs_but_not_for_words_or_for_bytes(families):
    vocabulary = view_of(families("llama"), 1).vocabulary
    model = train_sentencepiece(["dog cat é 7 dog"] * 5, 300)
    old, new = vocabulary["en"].reader, vocabulary.grow([EN_EL], {"el": model})["el"].writer
    assert (new.pieces["7"], new.pieces["▁"]) == (old.pieces["7"], old.pieces["Ġ"])
    assert {"Ġcat", "é"} < old.pieces.keys()  # there, é stands for a byte
    assert min(new.pieces["▁cat"], new.pieces["é"]) >= vocabulary.size


def test_int8_translates_much_as_float32_does(families):
    view = view_of(family := families("qwen3"), 3, EN_EL)
    sentences = list(map(view.vocabulary["en"].reader.encode, toy.lines(family.folder, "test.en")))
    exact, rounded = (
        Translator(Lineage()).search(view, p, list(map(Query, sentences)), 1)
        for p in ("float32", "int8")
    )
    assert sum(map(operator.eq, exact, rounded)) >= len(sentences) / 4


def test_the_text_layer_and_the_measure_of_space_work(families):
    family = families("llama")
    check_spans(orchestrator.load("toy@3", store=family.folder / "store"), *EN_EL, count=6)
    model = orchestrator.load("toy@3", store=family.folder / "store")
    [termed] = model.translate(["dog cat house"], source="en", target="el", glossary={"cat": "Mau"})
    assert "Mau" in termed
    view = view_of(family, 1)
    layer = TextLayer(view.vocabulary, EN_DE, limit=lambda ids: 3)
    for words, kinds in (("Hund Katze", []), ("Hund Katze Haus", ["cut"])):
        found = [[Hypothesis(view.target.writer.encode(words), -1)]]
        [result] = layer.translate([Text("dog cat house")], lambda _, found=found: found, 1)
        assert [warning.kind for warning in result.warnings] == kinds
    finder = TextLayer(view.vocabulary, EN_DE).finder(NO_RULES)
    assert [span.written for span in finder("a ñandú in 東京")] == ["東京"]  # all are in bytes
    torch.testing.assert_close(pooled(view, ["dog", "cat house"])[:1], pooled(view, ["dog"]))


def test_dropout_is_the_same_however_a_batch_is_divided(families):
    view, pairs = view_of(family := families("llama"), 1), pairs_of(family)
    network = build_network(view.architecture, view.weights(), CPU)
    dropout = KeyedDropout(view.architecture.family, stacks_of(network), 0.3)

    def loss(own):
        dropout.expect(batch := batch_of(view, own))
        return TranslationLoss(network, view.vocabulary, smoothing=0)(batch)[0]

    torch.testing.assert_close(noisy := loss(pairs), loss(pairs[:2]) + loss(pairs[2:]))
    network.eval()
    assert loss(pairs) != noisy


def trainer_of(folder, group=SINGLE_WORKER, **resources):
    """For the start of the episode that adds Greek."""
    model = toy.stored(folder)
    inputs = Workspace(model, (1,), model.data_stage(model.version(3))).inputs(0)
    settings = Training(max_steps=1, batch_tokens=60, dropout=0.1)
    setup = probe_setup(inputs)
    return Trainer(inputs.architecture, setup, inputs.data, settings, Resources(**resources), group)


@pytest.mark.parametrize("name", ["gemma2", "gemma3"])
def test_it_trains_and_searches_on_a_device_and_no_step_waits_for_it(families, gpu, name):
    view = view_of(family := families(name), 3, EN_EL)
    source = view.frame.around(view.vocabulary["en"].reader.encode("dog cat"))
    with gpu() as device:
        run = trainer_of(family.folder)
        device.waits.clear()
        [totals] = run.steps(0)
        assert device.waits == []
        assert totals.is_cuda and totals.isfinite().all()
        assert (
            EnginePool("torch").engine(view, "float32").generate(view, [source], 2, 4, 1)[0][0].ids
        )


def losses_in_two_steps(folder, rank, size):
    trainer.compute_dtype = lambda device: torch.float32
    group = WorkerGroup(rank, size)
    with group.connected((folder / f"meeting-{size}").as_uri()):
        run = trainer_of(folder, group, fsdp=True)
        return [float(totals[0]) for _ in range(2) for totals in run.steps(0)]


def test_two_sharded_workers_match_one(families, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    folder = shutil.copytree(families("gemma3").folder, tmp_path / "project")
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        two, _ = pool.starmap(losses_in_two_steps, [(folder, 0, 2), (folder, 1, 2)], chunksize=1)
        one = pool.apply(losses_in_two_steps, (folder, 0, 1))
    assert two == pytest.approx(one, rel=1e-3)


def test_rope_keeps_its_precision_in_bf16(families):
    view = view_of(families("gemma3"), 1)
    network = build_network(view.architecture, view.weights(), CPU, torch.bfloat16)
    assert network.model.rotary_emb.full_attention_inv_freq.dtype == torch.float32


def test_a_base_without_corpora_takes_new_languages_with_or_without_pieces(tmp_path):
    write_corpus(tmp_path)
    causal_checkpoints.save("qwen2", tmp_path / "checkpoint")
    episodes = [episode("german", GERMAN, steps=1, method="lora")]
    episodes += [episode("own", GERMAN, steps=1, method="lora", vocabulary_size=500)]
    for entry, has_rows in zip(episodes, (False, True), strict=True):
        model = run_here(tmp_path, {"pretrained": "checkpoint"}, entry)
        base, overlay = Lineage.open(model.overlay_folders(model.production())).overlays
        assert (overlay.vocabulary.size > base.vocabulary.size) == has_rows


def test_check_estimates_a_plan_and_refuses_a_method_that_cannot_apply(tmp_path):
    write_corpus(tmp_path)
    causal_checkpoints.save("gemma3", tmp_path / "checkpoint")

    def check(*episodes, options=("--json",)):
        plan = toy.write_plan(tmp_path, {"pretrained": "checkpoint"}, *episodes)
        return CliRunner().invoke(
            app, ["check", str(plan), *options, "--store", str(tmp_path / "store")]
        )

    estimates = json.loads(check(IMPROVE, ADD).stdout)["estimates"]
    assert all(each["seconds"] and each["passes"] for each in estimates[1:])
    assert 'The prompt for en-de: "<bos><start_of_turn>user' in check(IMPROVE, options=()).stdout
    again = episode("again", GERMAN, method="embeddings")
    assert "embeddings has nothing to train" in str(check(IMPROVE, again).exception)
    assert "does not suit" in str(check(episode("a", GERMAN, method="modules")).exception)


def test_a_full_stop_joins_the_line_feed_after_it_also_in_an_export(tmp_path):
    write_corpus(tmp_path)
    causal_checkpoints.save("qwen3", tmp_path / "checkpoint")
    model = run_here(tmp_path, BASE | {"prompt": "{source}: {text}\n{target}:"})
    view = Lineage.open(model.overlay_folders(1)).view(EN_DE)
    export(model, 1, *EN_DE, "transformers", tmp_path / "out")
    own, exported = (AutoTokenizer.from_pretrained(tmp_path / f) for f in ("checkpoint", "out"))
    for text in ("dog cat.", "dog cat"):
        expected = own.encode(view.vocabulary.framing.whole_prompt(EN_DE).format(text=text))
        framed = view.frame.around(view.vocabulary["en"].reader.encode(text))
        assert [*framed, *view.frame.start] == exported.encode(text) == expected
