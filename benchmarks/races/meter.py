"""Real target tokens a second, for Lingraft's training loop and for transformers'."""

import math
import time
from pathlib import Path
from typing import Any

import torch
from transformers import TrainerCallback

from orchestrator.batches.tokens import Bitext
from orchestrator.families.network import best_device
from orchestrator.families.products import compute_dtype
from orchestrator.families.weights import Weights
from orchestrator.methods.bvp import Bvp
from orchestrator.methods.division import probe_setup
from orchestrator.methods.inputs import EpisodeInputs
from orchestrator.plan.resources import Resources
from orchestrator.plan.settings import PRETRAINED_MASKED, PRETRAINED_PROBE, Training
from orchestrator.training.setup import TrainingSetup
from orchestrator.training.trainer import Trainer
from orchestrator.training.workers import SINGLE_WORKER
from races import by_hand

_WARM_UP = 2  # steps that are not timed
_PROBE_SHARE = PRETRAINED_PROBE.max_steps / PRETRAINED_MASKED.max_steps
# Parts of the names of the matrices that multiply source tokens and not target tokens.
_READING = (
    "encoder.",
    "EncDecAttention.k",
    "EncDecAttention.v",
    "encoder_attn.k",
    "encoder_attn.v",
)


class Meter(TrainerCallback):
    """Times the steps after the warm-up. It waits for the device only at both ends of those."""

    def __init__(self, steps: int) -> None:
        self._marks, self._done = (_WARM_UP, steps), 0
        self._times: list[float] = []

    def on_step_end(self, *arguments: Any, **more: Any) -> None:
        self._done += 1
        if self._done in self._marks:
            torch.get_device_module().synchronize()
            self._times.append(time.perf_counter())

    def rate(self, tokens: list[float]) -> float:
        """`tokens` has each step's."""
        began, ended = self._times
        return sum(tokens[_WARM_UP:]) / (ended - began)


def training_round(
    checkpoint: str | Path, inputs: EpisodeInputs, settings: Training, scratch: Path, peak: float
) -> dict[str, float]:
    """The peer, and then both phases of a BVP episode. `peak` is in operations a second."""
    peer = _peer_rate(checkpoint, inputs, settings, scratch)
    probe_steps = _WARM_UP + math.ceil(_PROBE_SHARE * (settings.max_steps - _WARM_UP))
    probe, weights = our_run(
        inputs, probe_setup(inputs), settings.override({"max_steps": probe_steps})
    )
    began = time.perf_counter()
    setup = Bvp().setup(inputs, weights)
    selection = time.perf_counter() - began
    masked, _ = our_run(inputs, setup, settings)
    episode = (1 + _PROBE_SHARE) / (_PROBE_SHARE / probe + 1 / masked)
    return {
        "train_speedup": episode / peer,
        "peer_tokens_per_second": peer,
        "episode_tokens_per_second": episode,
        "probe_tokens_per_second": probe,
        "masked_tokens_per_second": masked,
        "mask_selection_seconds": selection,
        "share_of_peak": masked * operations_per_token(inputs) / peak,
    }


def our_run(
    inputs: EpisodeInputs, setup: TrainingSetup, settings: Training
) -> tuple[float, Weights]:
    """The tokens a second, and the trained weights."""
    meter, tokens = Meter(settings.max_steps), []
    trainer = Trainer(inputs.architecture, setup, inputs.data, settings, Resources(), SINGLE_WORKER)
    for totals in trainer.steps(0):
        tokens.append(totals[1])
        meter.on_step_end()
    optimizer = trainer.optimizer
    return meter.rate(list(map(float, tokens))), optimizer.weights(optimizer.values())


def _peer_rate(
    checkpoint: str | Path, inputs: EpisodeInputs, settings: Training, scratch: Path
) -> float:
    network = by_hand.with_lora(checkpoint, inputs, settings.dropout)
    meter = Meter(settings.max_steps)
    trainer = by_hand.trainer(network, inputs, settings, scratch / "peer", meter)
    trainer.train()
    batches = trainer.get_train_dataloader()
    return meter.rate([float((batch["labels"] != by_hand.IGNORED).sum()) for batch in batches])


def operations_per_token(inputs: EpisodeInputs) -> float:
    """In the products that no step can skip: two forward and two back for each weight met."""
    vocabulary, width = inputs.data.vocabulary, inputs.architecture.config["d_model"]
    sizes = {name: matrix.numel() for name, matrix in inputs.matrices.items()}
    reading = sum(size for name, size in sizes.items() if any(part in name for part in _READING))

    def tokens(text: Bitext) -> tuple[int, int]:
        around = len(vocabulary.frame(text.direction).around([]))
        return len(text.sources.ids) + around * len(text), len(text.targets.ids) + len(text)

    operations = targets = 0
    for text in inputs.data.train:
        (read, written), head = tokens(text), len(vocabulary[text.direction.target].outputs) * width
        operations += 4 * (read * reading + written * (sum(sizes.values()) - reading + head))
        targets += written
    return operations / targets


def peak_operations(size: int) -> float:
    """Operations a second in the fastest of twenty products of square matrices."""
    device, times = best_device(), []
    matrix = torch.randn(size, size, device=device, dtype=compute_dtype(device))
    for _ in range(20):
        began = time.perf_counter()
        float((matrix @ matrix)[0, 0])
        times.append(time.perf_counter() - began)
    return 2 * size**3 / min(times)
