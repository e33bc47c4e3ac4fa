"""What a GPU asks of the code: on a simulated one everywhere, and on a real one if there is one."""

import itertools
from dataclasses import replace

import checkpoints
import pytest
import torch
import toy
import transformers
from simulated_gpu import WrongDevice, simulated_gpu

from orchestrator.batches.packing import Side
from orchestrator.batches.sampling import Sampler
from orchestrator.batches.tokens import Bitext
from orchestrator.engines.pytorch import SharedBase, TorchEngine
from orchestrator.families.architecture import Architecture
from orchestrator.families.network import (
    build_network,
    decoder_states,
    initial_weights,
    noise,
    stacks_of,
)
from orchestrator.families.pretrained import PretrainedModel
from orchestrator.languages import Direction
from orchestrator.methods.division import probe_setup
from orchestrator.methods.inputs import EpisodeInputs
from orchestrator.methods.registry import METHODS
from orchestrator.overlays.lineage import Lineage, save_overlay
from orchestrator.overlays.overlay import Header
from orchestrator.plan.entry import Base
from orchestrator.plan.resources import Resources
from orchestrator.plan.settings import Dimensions, Training
from orchestrator.store.disk import OnDisk
from orchestrator.training import loop, trainer
from orchestrator.training.checkpoints import Checkpoints
from orchestrator.training.dropout import KeyedDropout
from orchestrator.training.memory import EVERYTHING, estimate_memory
from orchestrator.training.setup import Regularizer, TrainingSetup
from orchestrator.training.workers import SINGLE_WORKER
from orchestrator.workspace.workspace import Workspace

EN_DE = Direction("en", "de")
SETTINGS = Training(max_steps=2, batch_tokens=60, dropout=0.1, validate_every=100)


@pytest.fixture(scope="module")
def inputs(trained):
    model = toy.stored(trained)
    inputs = Workspace(model, (1,), model.data_stage(model.version(2))).inputs(0)
    return replace(inputs, old_text={way: pairs[:3] for way, pairs in inputs.old_text.items()})


def trainer_of(inputs, setup, resources=(), **settings):
    resources, settings = Resources(**dict(resources)), SETTINGS.override(settings)
    return trainer.Trainer(
        inputs.architecture, setup, inputs.data, settings, resources, SINGLE_WORKER
    )


def train(run, folder, observe=lambda *_: None):
    return loop.train(run, 0, Checkpoints(OnDisk(folder)), 300, observe)[0]


@pytest.mark.parametrize("name", [name for name in METHODS if name != "modules"])
def test_each_method_masks_and_steps_on_the_device_and_never_waits_for_it(gpu, inputs, name):
    method = METHODS[name].from_settings({"pseudo_sentences": 3})
    precomputed = {key: weight * 1.1 for key, weight in inputs.initial_weights.items()}
    if name == "replay":  # it translates with CTranslate2, which no simulation fools
        precomputed = method.precompute(inputs, SETTINGS, Resources())
    with gpu() as device:
        if name in ("ewc", "lfr"):
            precomputed = method.precompute(inputs, SETTINGS, Resources())
        setup = method.setup(inputs, precomputed)
        run = trainer_of(inputs, setup, max_steps=1)
        device.waits.clear()
        [totals] = run.steps(0)
        assert device.waits == []
        assert totals.is_cuda and totals.isfinite().all()
        patch = method.patch(inputs, setup, run.optimizer.weights(run.optimizer.values()))
        assert all(weight.is_cpu for weight in patch.apply(inputs.old_weights).values())


@pytest.mark.parametrize(
    ("owner", "move"), [(Side, "to"), (Regularizer, "placed")], ids=["batch", "regularizer"]
)
def test_a_tensor_that_is_left_on_the_host_is_found(inputs, owner, move, monkeypatch):
    monkeypatch.setattr(owner, move, lambda self, device: self)
    with simulated_gpu(), pytest.raises(WrongDevice, match="got a CPU tensor"):
        next(trainer_of(inputs, METHODS["l2"]().setup(inputs, {})).steps(0))


def test_the_loop_waits_for_the_device_only_when_it_logs(gpu, inputs, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_STEPS_A_READING", 3)
    resources, waits = {"micro_batch_tokens": 35, "activation_checkpointing": True}, []
    with gpu() as device:
        run = trainer_of(inputs, probe_setup(inputs), resources, max_steps=5)
        device.waits.clear()
        train(run, tmp_path, lambda *_: waits.append(len(device.waits)))
    *between, validating = (after - before for before, after in itertools.pairwise([0, *waits]))
    assert between == [0, 0, 1, 0] and validating > 0


def test_the_device_trains_as_the_cpu_does_and_resumes_exactly(gpu, inputs, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "compute_dtype", lambda device: torch.float32)

    def run(folder, observe=lambda *_: None, **resources):
        setup = METHODS["embeddings"]().setup(inputs, {})
        made = trainer_of(inputs, setup, resources, validate_every=1, batch_tokens=200)
        return train(made, tmp_path / folder, observe)

    with gpu():
        calm = run("calm", micro_batch_tokens=120)
        with pytest.raises(ZeroDivisionError):
            run("rough", lambda *_: 1 / 0, micro_batch_tokens=120)
        resumed = run("rough")  # with room for the whole batch
    torch.testing.assert_close(resumed, calm, atol=0, rtol=0)
    monkeypatch.setattr(trainer, "best_device", lambda: torch.device("cpu"))
    torch.testing.assert_close(run("cpu"), calm, atol=1e-4, rtol=0)


def test_running_out_of_memory_halves_the_micro_batch_and_changes_no_gradient(inputs, caplog):
    def gradient(room):
        with simulated_gpu() as device:
            run = trainer_of(inputs, probe_setup(inputs), batch_tokens=400)
            run.optimizer.step = lambda *_: None
            device.capacity, before = device.used + room, device.used
            next(run.steps(0))
            return run.optimizer.gradient.cpu(), run.micro_batches.tokens, device.peak - before

    whole, tokens, needed = gradient(2**30)
    halved, fewer, _ = gradient(int(0.9 * needed))  # it fails late, with some gradients added
    assert (tokens, fewer) == (400, 200) and "micro-batches of 200 tokens" in caplog.text
    torch.testing.assert_close(halved, whole)
    with pytest.raises(torch.OutOfMemoryError):
        gradient(1000)


@pytest.mark.parametrize("checkpointing", [False, True])
def test_the_estimate_covers_the_peak_and_sets_the_micro_batch(inputs, checkpointing, monkeypatch):
    rows, resources = inputs.data.vocabulary.size, Resources(activation_checkpointing=checkpointing)
    monkeypatch.setattr("orchestrator.training.memory.MAX_LOGITS", rows * 500)
    size = Dimensions(encoder_layers=4, decoder_layers=4, width=128, feed_forward=512, heads=2)
    architecture, settings = Architecture.of(size), SETTINGS.override({"batch_tokens": 1000})
    weights = initial_weights(architecture, rows, 0)
    setup = TrainingSetup(weights, dict.fromkeys(weights))
    shape = replace(architecture.family.shape, rows=rows)
    estimate = estimate_memory(shape, EVERYTHING, resources, itemsize=4)
    with simulated_gpu(capacity=round(estimate.total(700) / 0.9)) as device:
        run = trainer.Trainer(architecture, setup, inputs.data, settings, resources, SINGLE_WORKER)
        chosen = run.micro_batches.tokens
        list(run.steps(0))
    assert run.micro_batches.tokens == chosen == 500
    assert device.peak < estimate.total(chosen) < 1.4 * device.peak


@pytest.fixture(scope="module", params=["mbart", "nllb", "marian-split", "t5-untied"])
def family(request, tmp_path_factory):
    """A base of a published family, with random weights."""
    raw, folder = (tmp_path_factory.mktemp(name) for name in ("raw", "base"))
    for part in checkpoints.FAMILIES[request.param][0](raw):
        part.save_pretrained(raw / "checkpoint")
    pretrained = PretrainedModel.open(Base(pretrained="checkpoint"), raw)
    architecture, weights = pretrained.load()
    header = Header(architecture=architecture, trained=[], retention="exact")
    save_overlay(folder, header, weights, pretrained.vocabulary, on=Lineage())
    lineage = Lineage.open([folder])
    text = [Bitext.of(EN_DE, [("dog cat", "Hund Katze"), ("house", "Haus")], lineage.vocabulary)]
    inputs = EpisodeInputs(lineage, trainer.TrainingData(lineage.vocabulary, text, text), {}, 0)
    return inputs, pretrained.name


def test_each_family_trains_in_bf16_and_translates_on_the_device(gpu, family, monkeypatch):
    monkeypatch.setattr(trainer, "compute_dtype", lambda device: torch.bfloat16)
    inputs, _ = family
    view, setup = inputs.start.view(EN_DE), METHODS["finetune"]().setup(inputs, {})
    with gpu() as device:
        run = trainer_of(inputs, setup, max_steps=1)
        device.waits.clear()
        [totals] = run.steps(0)
        assert device.waits == [] and totals.isfinite().all()
        engine = TorchEngine(view, SharedBase("bfloat16"))
        [hypotheses] = engine.generate(view, [view.frame.around([5, 6])], 2, 3, 2)
    assert len(hypotheses) == 2


def test_dropout_is_where_transformers_has_it(family, monkeypatch):
    """With one and the same mask in place of every random one, both give the same states."""
    inputs, checkpoint = family
    config = transformers.AutoConfig.from_pretrained(checkpoint)
    config.update(noise(0.5))
    theirs = transformers.AutoModelForSeq2SeqLM.from_pretrained(
        checkpoint, config=config, attn_implementation="eager"
    )
    ours = build_network(inputs.architecture, inputs.old_weights, torch.device("cpu"))
    dropout, batch = (
        KeyedDropout(inputs.architecture.family, stacks_of(ours), 0.5),
        Sampler(inputs.data.train, inputs.data.vocabulary).batch([(0, 0)]),
    )

    def mask(width):
        return torch.linspace(0.5, 1.5, width)

    def drop(states, p, training, inplace=False):
        is_attention = states.ndim == 4  # its mask varies by head
        factors = mask(states.shape[1])[:, None, None] if is_attention else mask(states.shape[-1])
        return states * factors if p else states

    monkeypatch.setattr(torch.nn.functional, "dropout", drop)
    dropout._masks = lambda site, starts, width: mask(width).expand(*starts.shape, -1)
    dropout.expect(batch)
    states = decoder_states(ours.train(), batch)
    torch.testing.assert_close(states, decoder_states(theirs.train(), batch), atol=1e-4, rtol=0)
    assert not torch.allclose(states, decoder_states(ours.eval(), batch), atol=0.1)
