"""The training loop: steps, validation, early stopping and the best checkpoint."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from orchestrator.data.batches import Batch, training_batches, validation_batches
from orchestrator.data.tokens import Bitext
from orchestrator.data.vocabulary import Vocabulary
from orchestrator.errors import LingraftError
from orchestrator.models.architecture import Architecture
from orchestrator.models.network import Network, build_network
from orchestrator.models.weights import Weights
from orchestrator.plan.settings import Training
from orchestrator.store.records import Point
from orchestrator.training.hardware import best_device, compute_dtype
from orchestrator.training.loss import TranslationLoss
from orchestrator.training.optimizer import MaskedAdam, Trainable

Observer = Callable[[int, Point | None], None]  # after each step; with a Point if it validated


class Diverged(LingraftError):
    """The loss is no longer a number."""


@dataclass(frozen=True)
class Task:
    """The text to learn from and the text to be judged on."""

    vocabulary: Vocabulary
    train: Sequence[Bitext]
    valid: Sequence[Bitext]


def learning_rate(settings: Training, step: int) -> float:
    """A linear rise to the peak, then a decay. Steps count from 1."""
    warmup = max(1, settings.warmup)
    if step <= warmup:
        factor = step / warmup
    elif settings.schedule == "inverse_sqrt":
        factor = math.sqrt(warmup / step)
    else:
        factor = (settings.max_steps + 1 - step) / (settings.max_steps + 1 - warmup)
    return settings.learning_rate * factor


def train(
    architecture: Architecture,
    weights: Weights,
    trainable: Trainable,
    task: Task,
    settings: Training,
    seed: int,
    observe: Observer,
) -> tuple[Weights, list[Point]]:
    """Train the `trainable` part of `weights`. Returns the best on validation, and the curve."""
    torch.manual_seed(seed)
    device = best_device()
    network = build_network(architecture, weights, device, settings.dropout)
    torch.nn.Module.to(network, compute_dtype(device)).train()
    optimizer = MaskedAdam(network, weights, trainable, scale_rates=architecture.pretrained)
    loss_of = TranslationLoss(network, task.vocabulary, settings.label_smoothing)
    batches = training_batches(
        task.train, task.vocabulary, settings.batch_tokens, settings.temperature, seed
    )
    valid = validation_batches(task.valid, task.vocabulary, settings.batch_tokens)

    if not settings.max_steps:
        start = _validate(network, loss_of, valid)
        return weights, [
            Point(step=0, learning_rate=0, train_loss=start, valid_loss=start, tokens_per_second=0)
        ]
    curve: list[Point] = []
    best_weights, best_index = weights, 0
    meter = _Meter()
    for step in range(1, settings.max_steps + 1):
        loss, tokens = loss_of(next(batches))
        (loss / tokens).backward()
        optimizer.step(rate := learning_rate(settings, step))
        meter.add(_finite(loss.item(), step), tokens)
        if step % settings.interval and step < settings.max_steps:
            observe(step, None)
            continue

        point = Point(
            step=step,
            learning_rate=rate,
            train_loss=meter.mean,
            tokens_per_second=meter.speed,
            valid_loss=_finite(_validate(network, loss_of, valid), step),
        )
        if not curve or point.valid_loss < curve[best_index].valid_loss:
            best_weights, best_index = optimizer.weights(), len(curve)
        curve.append(point)
        observe(step, point)
        if len(curve) - 1 - best_index >= settings.patience:
            break
        meter = _Meter()
    return best_weights, curve


class _Meter:
    """The mean loss per token, and tokens a second, since it was made."""

    def __init__(self) -> None:
        self._loss, self._tokens, self._start = 0.0, 0, time.perf_counter()

    def add(self, loss: float, tokens: int) -> None:
        self._loss += loss
        self._tokens += tokens

    @property
    def mean(self) -> float:
        return self._loss / self._tokens

    @property
    def speed(self) -> float:
        return self._tokens / (time.perf_counter() - self._start)


@torch.no_grad()
def _validate(network: Network, loss_of: TranslationLoss, batches: list[Batch]) -> float:
    network.eval()
    meter = _Meter()
    for batch in batches:
        loss, tokens = loss_of(batch)
        meter.add(loss.item(), tokens)
    network.train()
    return meter.mean


def _finite(loss: float, step: int) -> float:
    if not math.isfinite(loss):
        raise Diverged(f"training diverged at step {step}; lower learning_rate")
    return loss
