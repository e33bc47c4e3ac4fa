"""A base that was published in half precision stays in it: on disk, in training and in serving."""

import pickle

import causal_checkpoints
import ctranslate2
import pytest
import torch
import toy
import transformers as hf
from safetensors.torch import load_file
from toy import corpus, episode, run_here

import orchestrator
from orchestrator.engines.ctranslate_spec import assemble
from orchestrator.engines.pool import EnginePool
from orchestrator.engines.translator import Translator
from orchestrator.episode import importing
from orchestrator.export.folders import export
from orchestrator.families import products
from orchestrator.families.pretrained import PretrainedModel
from orchestrator.languages import Direction
from orchestrator.methods.division import probe_setup
from orchestrator.methods.registry import METHODS
from orchestrator.overlays.lineage import Lineage
from orchestrator.overlays.overlay import WEIGHTS_FILE
from orchestrator.plan.entry import Base
from orchestrator.plan.resources import Resources
from orchestrator.plan.settings import Training
from orchestrator.training.memory import Device
from orchestrator.training.trainer import Trainer
from orchestrator.training.workers import SINGLE_WORKER
from orchestrator.workspace.workspace import Workspace

EN_DE, EN_EL = Direction("en", "de"), Direction("en", "el")
BASE = {
    "pretrained": "checkpoint",
    "corpora": [corpus("en", "de", ["valid"], directions=["en-de"])],
}
GREEK = corpus("en", "el", ["train", "valid"], directions=["en-el"])
ADD = episode("add", GREEK, steps=60, method="lora", rank=8)
ADD["training"] |= {"dropout": 0, "validate_every": 60}
SETTINGS = Training(max_steps=2, batch_tokens=40)


def publish(folder, dtype=torch.bfloat16):
    toy.write_corpus(folder / "data")
    for path in (folder / "data").glob("valid.*"):
        path.write_text("\n".join(toy.lines(folder, path.name)[:4]), "utf-8")
    causal_checkpoints.save("gemma3", checkpoint := folder / "checkpoint")
    network = hf.AutoModelForCausalLM.from_pretrained(checkpoint, dtype=torch.float32)
    network.to(dtype).save_pretrained(checkpoint)


@pytest.fixture(scope="module")
def projects(tmp_path_factory):
    """By the precision that the machine's memory leads to."""
    folders = {}
    for precision, memory in {"float32": 10**12, "bfloat16": 1000}.items():
        publish(folder := folders.setdefault(precision, tmp_path_factory.mktemp(precision)))
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(importing, "describe", lambda device, memory=memory: Device(memory))
            run_here(folder, BASE, ADD)
    return folders


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_the_store_has_the_published_bits_and_serves_what_it_scored(projects, precision):
    folder = projects[precision]
    model, published = toy.stored(folder), load_file(folder / "checkpoint" / "model.safetensors")
    stored = load_file(model.version_folder(1) / WEIGHTS_FILE)
    torch.testing.assert_close(stored, published, rtol=0, atol=0)
    assert model.version(1).settings.get("precision", "float32") == precision

    translator = Translator.of(model, 2, pool := EnginePool("torch"))
    assert translator.precision(EN_EL) == translator.precision(EN_DE.reverse) == precision
    translator.translate(["dog"], EN_DE)
    factor = 2 if precision == "float32" else 1
    assert max(pool.sizes) == pytest.approx(
        factor * sum(w.nbytes for w in stored.values()), rel=0.1
    )

    assessment, served = (
        model.version(2).assessment,
        orchestrator.load("toy", store=folder / "store"),
    )
    samples = [sample for sample in assessment.samples if sample.direction == "en-el"]
    outputs = served.translate([sample.source for sample in samples], source="en", target="el")
    assert outputs == [sample.output for sample in samples]
    assert assessment.scores["valid"]["en-el"].chrf > 20


def test_bfloat16_learns_as_float32_does(projects):
    wide, narrow = (
        toy.stored(folder).version(2).curves["train"][-1] for folder in projects.values()
    )
    assert narrow.valid_loss == pytest.approx(wide.valid_loss, rel=0.1)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("name", [name for name in METHODS if name != "modules"])
def test_each_method_trains_it_and_leaves_its_weights_alone(projects, name, precision):
    model = toy.stored(projects[precision])
    inputs = Workspace(model, (1,), model.data_stage(model.version(2))).inputs(0)
    method = METHODS[name].from_settings({"pseudo_sentences": 1})

    def trained(setup):
        run = Trainer(inputs.architecture, setup, inputs.data, SETTINGS, Resources(), SINGLE_WORKER)
        assert all(totals.isfinite().all() for totals in run.steps(0))
        return run.optimizer.weights(run.optimizer.values())

    precomputed = method.precompute(inputs, SETTINGS, Resources())
    setup = method.setup(inputs, trained(probe_setup(inputs)) if method.probed else precomputed)
    patch = method.patch(inputs, setup, trained(setup))
    for scale in (1, 0.5):
        weights = patch.scaled(scale, inputs.old_weights).apply(inputs.old_weights)
        assert any(
            not torch.equal(w.float(), inputs.initial_weights[n].float())
            for n, w in weights.items()
            if n in inputs.old_weights
        )
    torch.testing.assert_close(inputs.old_weights, inputs.start.weights(), rtol=0, atol=0)


def test_a_frozen_weight_is_not_copied(projects):
    model = toy.stored(projects["bfloat16"])
    inputs = Workspace(model, (1,), model.data_stage(model.version(2))).inputs(0)
    setup = METHODS["embeddings"]().setup(inputs, {})
    run = Trainer(inputs.architecture, setup, inputs.data, SETTINGS, Resources(), SINGLE_WORKER)
    for name, matrix in inputs.matrices.items():
        is_mapped = run.network.get_parameter(name).data_ptr() == matrix.data_ptr()
        assert is_mapped == (run.device.type == "cpu")


def test_a_known_direction_is_adapted_and_judged_in_bfloat16(tmp_path):
    publish(tmp_path)
    german = corpus("en", "de", ["train", "valid"], directions=["en-de"])
    adapt = episode("adapt", german, steps=2, method="delta")
    model = run_here(tmp_path, BASE | {"precision": "bfloat16"}, adapt)
    assert Translator.of(model, 2, EnginePool()).precision(EN_DE) == "bfloat16"
    with pytest.raises(orchestrator.InputError, match="state precision: float32 under base"):
        run_here(tmp_path, BASE | {"precision": "bfloat16"}, adapt | {"precision": "float32"})


def test_exports_and_conversions_are_in_the_served_type(projects, tmp_path):
    model = toy.stored(projects["bfloat16"])
    export(model, 2, "en", "el", "transformers", tmp_path / "plain")
    exported = load_file(tmp_path / "plain" / "model.safetensors")
    assert {weight.dtype for weight in exported.values()} == {torch.bfloat16}

    view = Lineage.open(model.overlay_folders(2)).view(EN_EL)
    names, scores, sizes = list(map(str, range(view.vocabulary.size))), [], []
    tokens = [names[row] for row in (*view.frame.start, *view.target.outputs[-6:])]
    for precision in ("float32", "bfloat16"):
        (folder := tmp_path / precision).mkdir()
        assemble(view, names, names, precision).save(str(folder))
        generator = ctranslate2.Generator(str(folder), compute_type="float32")
        scores.append(generator.score_batch([tokens])[0].log_probs)
        sizes.append((folder / "model.bin").stat().st_size)
    assert scores[1] == pytest.approx(scores[0], abs=0.3) and sizes[1] < 0.6 * sizes[0]


def test_the_weights_decide_the_type_and_not_the_configuration(tmp_path):
    publish(tmp_path, torch.float16)
    config = tmp_path / "checkpoint" / "config.json"
    config.write_text(config.read_text().replace('"float16"', '"bfloat16"'))
    opened = PretrainedModel.open(Base(pretrained="checkpoint"), tmp_path)
    architecture, weights = pickle.loads(pickle.dumps(opened)).load()  # as a worker gets it
    assert architecture.stored_as == "float16"
    assert {weight.dtype for weight in weights.values()} == {torch.float16}


def test_a_folder_that_the_worker_lacks_is_imported_all_the_same(tmp_path, monkeypatch):
    publish(tmp_path)
    monkeypatch.setattr(PretrainedModel, "is_reachable", False)
    assert run_here(tmp_path, {"pretrained": "checkpoint"}).numbers() == [1]


@pytest.mark.parametrize("learns", [False, True])
def test_a_widened_product_has_the_values_and_gradients_of_a_plain_one(learns, monkeypatch):
    monkeypatch.setattr(products, "compute_dtype", lambda device: torch.float32)
    monkeypatch.setattr(products, "_BLOCK_ENTRIES", 50)
    torch.manual_seed(0)
    narrow = [torch.randn(shape).bfloat16() for shape in ((2, 5, 12), (19, 12))]
    wide, errors = [tensor.float() for tensor in narrow], torch.randn(2, 5, 19).bfloat16()
    results = []
    for (states, weight), linear in ((narrow, products.linear), (wide, torch.nn.functional.linear)):
        product = linear(states.requires_grad_(), weight.requires_grad_(learns))
        wanted = [states, weight] if learns else [states]
        gradients = torch.autograd.grad(product, wanted, errors.to(product.dtype))
        results.append([tensor.bfloat16() for tensor in (product, *gradients)])
    torch.testing.assert_close(*results)
