"""The training loop: steps, validation, early stopping, and resuming from checkpoints."""

import math
import time
from collections.abc import Callable
from contextlib import closing

import torch
from torch import Tensor

from orchestrator.errors import LingraftError
from orchestrator.families.weights import Weights
from orchestrator.plan.settings import Training
from orchestrator.store.records import Point
from orchestrator.training.checkpoints import (
    Checkpoints,
    CheckpointWriter,
    TrainingCheckpoint,
    TrainState,
)
from orchestrator.training.trainer import Trainer

Observer = Callable[[int, Point | None], None]  # called after each step, with any validation

_STEPS_A_READING = 25  # on a GPU, between readings of the loss, for which the host must wait


class Diverged(LingraftError):
    """The loss has become NaN or infinite."""


def train(
    trainer: Trainer, seed: int, checkpoints: Checkpoints, every: float, observe: Observer
) -> tuple[Weights, list[Point]]:
    """Train to the end. Returns the weights with the best validation loss, and the loss curve.

    A checkpoint is due at each validation, and after `every` seconds without one. It is put off
    while the one before is still being written. If a checkpoint exists, its validations are
    replayed to `observe`, and training resumes from it with the result of an uninterrupted run.
    """
    settings, optimizer, group = trainer.settings, trainer.optimizer, trainer.group
    state, best = TrainState(), Weights()
    if not settings.max_steps:
        loss = trainer.validate()
        start = Point(
            step=0, learning_rate=0, train_loss=loss, valid_loss=loss, tokens_per_second=0
        )
        return optimizer.weights(best), [start]
    if checkpoint := checkpoints.load():
        state, best = checkpoint.state, checkpoint.best
        optimizer.restore(checkpoint.optimizer, state.step / settings.max_steps)
        if tokens := state.micro_batch_tokens:
            trainer.micro_batches.tokens = min(trainer.micro_batches.tokens, tokens)
        for earlier in state.curve:
            observe(earlier.step, earlier)

    unread: list[Tensor] = []
    reads_every = 1 if trainer.device.type == "cpu" else _STEPS_A_READING
    began = time.perf_counter()
    due = began + every
    with CheckpointWriter(checkpoints) as writer, closing(trainer.steps(seed, state.step)) as steps:
        for step, totals in enumerate(steps, state.step + 1):
            unread.append(totals)
            validates, point = step % settings.interval == 0 or step == settings.max_steps, None
            if not validates and len(unread) < reads_every:
                observe(step, None)
                continue
            _read(unread, state)
            state.seconds += time.perf_counter() - began

            if validates:
                with optimizer.as_stored(then_back_to=step / settings.max_steps):
                    point = _point(state, settings, _finite(trainer.validate(), step))
                state, due = TrainState(step=step, curve=[*state.curve, point]), -math.inf
            if point and point is _best(state.curve):
                del best  # first, since a copy of all weights may be as large as the network
                best = optimizer.values()
            ends = step == settings.max_steps or _is_out_of_patience(state.curve, trainer)
            is_due = writer.is_idle() and not ends and time.perf_counter() >= due
            if group.minimum(int(is_due or not group.is_main), trainer.device):  # rank 0 decides
                _save(trainer, writer, state, best)
                due = time.perf_counter() + every
            observe(step, point)
            if ends:
                break
            began = time.perf_counter()
    return optimizer.weights(best), state.curve


def _read(unread: list[Tensor], state: TrainState) -> None:
    """Move the steps' losses and token counts from the device into `state`."""
    for loss, tokens in torch.stack(unread).tolist():
        state.step += 1
        state.loss += _finite(loss, state.step)
        state.tokens += tokens
    unread.clear()


def _save(trainer: Trainer, writer: CheckpointWriter, state: TrainState, best: Weights) -> None:
    """Every worker calls this. All take the least micro-batch, as they would on resuming."""
    tokens = trainer.group.minimum(trainer.micro_batches.tokens, trainer.device)
    trainer.micro_batches.tokens, optimizer = tokens, trainer.optimizer.state()
    if trainer.group.is_main:
        state = state.model_copy(update={"micro_batch_tokens": tokens})
        writer.save(TrainingCheckpoint(state, optimizer, best))


def _point(state: TrainState, settings: Training, valid_loss: float) -> Point:
    return Point(
        step=state.step,
        learning_rate=settings.rate_at(state.step),
        train_loss=state.loss / state.tokens,
        valid_loss=valid_loss,
        tokens_per_second=state.tokens / state.seconds,
        seconds=state.seconds,
    )


def _best(curve: list[Point]) -> Point:
    return min(curve, key=lambda point: point.valid_loss)


def _is_out_of_patience(curve: list[Point], trainer: Trainer) -> bool:
    if not curve:
        return False
    since = max(_best(curve).step, trainer.regularizer.patience_from * trainer.settings.max_steps)
    return sum(point.step > since for point in curve) >= trainer.settings.patience


def _finite(loss: float, step: int) -> float:
    if not math.isfinite(loss):
        raise Diverged(f"training diverged at step {step}; lower learning_rate")
    return loss
