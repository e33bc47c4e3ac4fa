"""The training loop on one worker, and its shortcuts."""

import copy
import itertools
import threading
from functools import partial

import numpy as np
import pytest
import torch
import toy
from few_steps import EN_DE, assert_same_training, matrices, task_in, train
from frozen import assert_moved_only, rows_from, watching_weights

from orchestrator.batches.packing import IGNORED, Example, pack
from orchestrator.batches.sampling import Sampler, sampling_shares
from orchestrator.batches.tokens import Bitext, Sentences
from orchestrator.families.architecture import SHARED
from orchestrator.families.network import build_network, stacks_of
from orchestrator.overlays.lineage import Lineage
from orchestrator.plan.settings import Training
from orchestrator.store.disk import OnDisk
from orchestrator.training import loop, loss, memory, narrow_adam, sampled, trainer
from orchestrator.training.checkpoints import Checkpoints
from orchestrator.training.dropout import KeyedDropout
from orchestrator.training.optimizer import MaskedAdam
from orchestrator.training.setup import TrainingSetup
from orchestrator.training.sharding import Shards
from orchestrator.training.workers import WorkerGroup

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def lineage(trained):
    return Lineage.open(toy.stored(trained).overlay_folders(1))


@pytest.fixture(scope="module")
def task(trained, lineage):
    return task_in(trained, lineage)


@pytest.fixture
def float32(monkeypatch):
    monkeypatch.setattr(trainer, "compute_dtype", lambda device: torch.float32)


def test_narrow_moments_train_almost_as_wide_ones_and_resume_exactly(
    lineage, task, tmp_path, float32, monkeypatch
):
    run = partial(train, lineage, task, matrices(lineage), max_steps=20, validate_every=10)
    _, wide = run()
    monkeypatch.setattr(memory, "_MOST_WIDE_MOMENTS", 0)
    monkeypatch.setattr(narrow_adam, "_CHUNK_ENTRIES", 5000)
    weights, narrow = run(checkpoints=(checkpoints := Checkpoints(OnDisk(tmp_path))))
    assert narrow[-1].valid_loss == pytest.approx(wide[-1].valid_loss, rel=0.005)
    assert checkpoints.load().optimizer[f"exp_avg_sq/{SHARED}"].dtype == torch.bfloat16
    torch.testing.assert_close(run(checkpoints=checkpoints)[0], weights, atol=0, rtol=0)


def test_training_goes_on_while_a_checkpoint_is_written(lineage, task, tmp_path):
    last_step, written = threading.Event(), []

    class Slow(Checkpoints):
        def save(self, checkpoint):
            assert last_step.wait(600)
            written.append(checkpoint.state.step)
            super().save(checkpoint)

    run = partial(train, lineage, task, matrices(lineage), max_steps=6, validate_every=2)
    calm, _ = run(
        checkpoints=Slow(OnDisk(tmp_path)), observe=lambda step, _: step == 6 and last_step.set()
    )
    assert written == [2]
    resumed, _ = run(
        checkpoints=Checkpoints(OnDisk(tmp_path))
    )  # from a copy that later steps left alone
    torch.testing.assert_close(resumed, calm, atol=0, rtol=0)


@pytest.mark.parametrize(
    "resources", [{"micro_batch_tokens": 15}, {"activation_checkpointing": True}]
)
def test_saving_memory_changes_no_result(lineage, task, resources, float32):
    plain, saving = (
        train(lineage, task, matrices(lineage), keys, max_steps=20, dropout=0.1)
        for keys in ({}, resources)
    )
    assert_same_training(plain, saving)


def test_workers_share_an_epoch_without_repeats(task):
    steps = Sampler(task.train, task.vocabulary).steps(50, 5, seed=0)
    seen, size = [], len(task.train[0])
    while len(seen) < size:
        indices = next(steps)[: size - len(seen)]
        seen += [index for rank in range(3) for index in WorkerGroup(rank, 3).shard(indices)]
    assert sorted(seen) == [(0, row) for row in range(size)]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_frozen_weights_stay_bit_equal(lineage, task, dtype, monkeypatch):
    monkeypatch.setattr(trainer, "compute_dtype", lambda device: dtype)
    before = lineage.weights()
    masks = {name: torch.rand(w.shape) < 0.2 for name, w in before.items() if "fc" in name}
    masks[SHARED] = rows_from(300, before[SHARED])
    with watching_weights() as runs:
        train(lineage, task, masks, max_steps=5)
    assert_moved_only(*runs, masks)


def test_masked_adam_takes_the_steps_of_a_dense_one_on_masked_gradients():
    torch.manual_seed(0)
    masked = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.Tanh(), torch.nn.Linear(16, 4))
    dense, weights = copy.deepcopy(masked), copy.deepcopy(masked.state_dict())
    masks = {name: torch.rand(weight.shape) < 0.3 for name, weight in weights.items()}
    ours = MaskedAdam(masked, TrainingSetup(weights, masks), Shards(CPU))
    theirs = torch.optim.Adam(dense.parameters(), betas=(0.9, 0.98))
    clipped = set()
    for step in range(1, 21):
        inputs, rate = torch.randn(5, 8) * step / 10, 0.01 / step
        for network in (masked, dense):
            (network(inputs).square().sum() * step / 10).backward()
        for name, parameter in dense.named_parameters():
            parameter.grad *= masks[name]
        clipped.add(bool(torch.nn.utils.clip_grad_norm_(dense.parameters(), 1) > 1))
        theirs.param_groups[0]["lr"] = rate
        theirs.step()
        theirs.zero_grad()
        ours.step(rate, step / 20)
        torch.testing.assert_close(masked.state_dict(), dense.state_dict())
    assert clipped == {False, True}


def test_weights_of_all_sizes_get_few_adam_groups_and_about_their_own_rate():
    sizes = torch.logspace(-1, 2.6, 100) * 0.05  # up to 400 times the usual size, as in T5
    network = torch.nn.Sequential(*(torch.nn.Linear(2, 1, bias=False) for _ in sizes))
    weights = {f"{n}.weight": size.repeat(1, 2) for n, size in enumerate(sizes)}
    setup = TrainingSetup(weights, dict.fromkeys(weights))
    optimizer = MaskedAdam(network, setup, Shards(CPU), scale_rates=True)
    optimizer.gradient.fill_(1)
    optimizer.step(0.01, 0)
    factors = (sizes - torch.stack([values[0] for values in optimizer.values().values()])) / 0.01
    torch.testing.assert_close(factors, (sizes / 0.05).clamp(min=1), rtol=0.19, atol=0)
    assert len(factors.log2().round(decimals=2).unique()) < 20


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


@pytest.mark.parametrize("frozen", [0, 3, 7])
@pytest.mark.parametrize("logits_at_a_time", [1, 10**6])
def test_the_fused_loss_has_the_plain_gradient(frozen, logits_at_a_time, monkeypatch):
    monkeypatch.setattr(loss, "MAX_LOGITS", logits_at_a_time)
    torch.manual_seed(0)
    inputs = [torch.randn(shape, requires_grad=True) for shape in ((150, 4), (7 - frozen, 4))]
    rows = torch.cat([torch.randn(frozen, 4), inputs[1]])
    bias, labels = torch.randn(7), torch.randint(7, (150,))
    wanted = labels[:, None], torch.full((150, 1), 0.9)
    fused = loss.ProjectedCrossEntropy.apply(*inputs, rows.detach(), bias, *wanted)
    logits, plain = inputs[0] @ rows.T + bias, torch.nn.functional.cross_entropy
    torch.testing.assert_close(fused, plain(logits, labels, reduction="sum"))
    smoothed = plain(logits, labels, reduction="sum", label_smoothing=0.1)
    torch.testing.assert_close(
        torch.autograd.grad(fused, inputs), torch.autograd.grad(smoothed, inputs)
    )


@pytest.mark.parametrize("frozen", [0, 300])
def test_the_rows_that_learn_get_the_whole_tables_gradient(lineage, task, frozen):
    weights, sampler = lineage.weights(), Sampler(task.train, task.vocabulary)
    [batch] = sampler.batches(next(sampler.steps(200, 5, 0)), 200)
    fast, plain = (build_network(lineage.architecture, weights, CPU) for _ in "ab")
    [part] = loss.TranslationLoss(plain, task.vocabulary, 0).predictions(batch)
    torch.nn.functional.cross_entropy(part.logits(), part.labels[:, 0], reduction="sum").backward()

    mask = torch.ones_like(weights[SHARED], dtype=torch.bool)
    mask[:frozen] = False
    optimizer = MaskedAdam(fast, TrainingSetup(weights, {SHARED: mask}), Shards(CPU))
    arrived = []
    fast.lm_head.weight.register_hook(arrived.append)
    loss.TranslationLoss(fast, task.vocabulary, 0)(batch)[0].backward()
    assert all(gradient is None for gradient in arrived), "none is as large as the table"
    assert optimizer.gradient.any()
    torch.testing.assert_close(
        optimizer.gradient, plain.lm_head.weight.grad[mask], atol=1e-4, rtol=1e-4
    )


@pytest.mark.parametrize("resources", [{}, {"activation_checkpointing": True}])
def test_sampled_gradients_train_as_dense_ones_do(lineage, task, resources, float32, monkeypatch):
    chance, weights = torch.Generator().manual_seed(0), lineage.weights()
    trainable = {
        name: torch.rand(weight.shape, generator=chance) < 0.06 if weight.dim() == 2 else None
        for name, weight in weights.items()
        # A key's bias has no effect, so Adam would learn it from rounding errors.
        if lineage.architecture.is_linear(name) and not name.endswith("k_proj.bias")
    }
    dense = train(lineage, task, trainable, resources, max_steps=20)
    monkeypatch.setattr(sampled, "_MIN_WEIGHTS", 0)
    monkeypatch.setattr(sampled, "_TOKENS_AT_A_TIME", 16)
    with torch.profiler.profile() as profile:
        train(lineage, task, trainable, resources, max_steps=1)
    assert any("sampled_addmm" in event.key for event in profile.key_averages())
    assert_same_training(dense, train(lineage, task, trainable, resources, max_steps=20))


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_dropout_is_independent_between_tokens_layers_and_steps(lineage, task, share):
    network = build_network(lineage.architecture, lineage.weights(), CPU).train()
    dropout = KeyedDropout(lineage.architecture.family, stacks_of(network), share)
    sampler = Sampler(task.train, task.vocabulary)
    [batch] = sampler.batches(sampler.validation(1000), 1000)
    layer = network.get_decoder().layers[0]

    def dropped(step, linear):
        dropout.seed(0, step)
        dropout.expect(batch)
        states = torch.ones(*batch.labels.shape, linear.in_features)
        factors = (linear(states) / linear.forward(states))[batch.target.sentences >= 0].detach()
        torch.testing.assert_close(factors[factors != 0].mean(), torch.tensor(1 / (1 - share)))
        return (factors == 0).float()

    gone = dropped(1, layer.fc2)
    assert torch.equal(gone, dropped(1, layer.fc2))
    assert float(gone.mean()) == pytest.approx(share, abs=0.015)
    others = dropped(2, layer.fc2), dropped(1, layer.self_attn.out_proj)
    for other in (*others, gone.roll(1, 0), gone.roll(1, 1)):
        assert float((gone * other).mean()) == pytest.approx(share**2, abs=0.015)
    states = torch.ones(2, layer.fc2.in_features)
    assert torch.equal(layer.eval().fc2(states), layer.fc2.forward(states))


def test_packing_a_large_batch_keeps_every_token_and_wastes_little():
    lengths = np.random.default_rng(0).integers(5, 40, 1000).tolist()
    examples = [
        Example([n] * (size + n % 5), [n] * size, [n] * size, 0) for n, size in enumerate(lengths)
    ]
    batch = pack(examples)
    for side, name in ((batch.source, "source"), (batch.target, "target")):
        is_token = side.sentences >= 0
        assert side.ids[is_token].bincount().tolist() == [len(getattr(e, name)) for e in examples]
    assert torch.equal(batch.labels[is_token], batch.target.ids[is_token])
    assert is_token.float().mean() > 0.9


def test_temperature_lifts_the_small_direction():
    sides = [Sentences.of([[5]] * count) for count in (3200, 100)]
    bitexts = [
        Bitext(direction, side, side)
        for direction, side in zip((EN_DE, EN_DE.reverse), sides, strict=True)
    ]
    np.testing.assert_allclose(sampling_shares(bitexts, 5), [2 / 3, 1 / 3])


def test_batches_are_made_by_token_count(task):
    sampler = Sampler(task.train, task.vocabulary)
    for indices in itertools.islice(sampler.steps(200, 5, 0), 5):
        [batch] = sampler.batches(indices, 200)
        assert (
            200 <= (batch.labels != IGNORED).sum() < 200 + task.train[0].targets.lengths.max() + 1
        )


def test_the_rate_rises_to_its_peak_and_falls():
    settings = Training(max_steps=400, warmup_steps=100, learning_rate=1, schedule="inverse_sqrt")
    assert [settings.rate_at(step) for step in (50, 100, 400)] == [0.5, 1, 0.5]
