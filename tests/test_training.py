import itertools

import numpy as np
import pytest
import torch
import toy

from orchestrator.data.batches import NOTHING, sampling_shares, training_batches
from orchestrator.data.tokens import Bitext, Sentences
from orchestrator.languages import Direction
from orchestrator.models.lineage import Lineage
from orchestrator.plan.settings import Training
from orchestrator.training import loop
from orchestrator.training.loss import ProjectedCrossEntropy

WAY = Direction("en", "de")


@pytest.fixture(scope="module")
def lineage(trained):
    return Lineage.open(toy.stored(trained).lineage(1))


@pytest.fixture(scope="module")
def task(trained, lineage):
    pairs = list(zip(toy.lines(trained, "valid.en"), toy.lines(trained, "valid.de"), strict=True))
    bitext = Bitext.of(WAY, pairs, lineage.vocabulary)
    return loop.Task(lineage.vocabulary, [bitext], [bitext])


def train(lineage, task, trainable, **settings):
    chosen = Training(batch_tokens=50, **settings)
    return loop.train(
        lineage.architecture, lineage.weights(), trainable, task, chosen, 0, lambda *_: None
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_frozen_weights_stay_bit_equal(lineage, task, dtype, monkeypatch):
    monkeypatch.setattr(loop, "compute_dtype", lambda device: dtype)
    before = lineage.weights()
    masks = {name: torch.rand(w.shape) < 0.2 for name, w in before.items() if "fc" in name}
    after, _ = train(lineage, task, masks, max_steps=5)
    for name, weight in before.items():
        moved = weight.view(torch.int32) != after[name].view(torch.int32)
        assert moved.any() == (name in masks)
        assert not (moved & ~masks.get(name, torch.tensor(False))).any()


def test_training_stops_early_and_returns_its_best_checkpoint(lineage, task):
    everything = dict.fromkeys(lineage.weights())
    rising = {"learning_rate": 1, "warmup_steps": 50, "validate_every": 1, "patience": 3}
    weights, curve = train(lineage, task, everything, max_steps=50, **rising)
    best = min(curve, key=lambda point: point.valid_loss)
    assert len(curve) == best.step + 3
    again, _ = train(lineage, task, everything, max_steps=best.step, **rising)
    assert all(torch.equal(weights[name], again[name]) for name in weights)


def test_divergence_is_named(lineage, task):
    with pytest.raises(loop.Diverged, match="lower learning_rate"):
        train(lineage, task, dict.fromkeys(lineage.weights()), max_steps=9, learning_rate=1e30)


def test_the_fused_loss_has_the_plain_gradient():
    torch.manual_seed(0)
    inputs = [torch.randn(shape, requires_grad=True) for shape in ((9, 4), (7, 4))]
    bias, labels = torch.randn(7), torch.randint(7, (9,))
    fused = ProjectedCrossEntropy.apply(*inputs, bias, labels, 0.1)
    logits, plain = inputs[0] @ inputs[1].T + bias, torch.nn.functional.cross_entropy
    torch.testing.assert_close(fused, plain(logits, labels, reduction="sum"))
    smoothed = plain(logits, labels, reduction="sum", label_smoothing=0.1)
    torch.testing.assert_close(
        torch.autograd.grad(fused, inputs), torch.autograd.grad(smoothed, inputs)
    )


def test_temperature_lifts_the_small_direction():
    sides = [Sentences.of([[5]] * count) for count in (3200, 100)]
    bitexts = [Bitext(way, side, side) for way, side in zip((WAY, WAY.reverse), sides, strict=True)]
    np.testing.assert_allclose(sampling_shares(bitexts, 5), [2 / 3, 1 / 3])


def test_batches_are_made_by_token_count(task):
    for batch in itertools.islice(training_batches(task.train, task.vocabulary, 200, 5, 0), 5):
        assert (
            200 <= (batch.labels != NOTHING).sum() < 200 + task.train[0].targets.lengths.max() + 1
        )


def test_the_rate_rises_to_its_peak_and_falls():
    settings = Training(max_steps=400, warmup_steps=100, learning_rate=1, schedule="inverse_sqrt")
    assert [loop.learning_rate(settings, step) for step in (50, 100, 400)] == [0.5, 1, 0.5]
