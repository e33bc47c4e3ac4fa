"""The training loop: steps, validation, early stopping, and going on after an interruption."""

import itertools
import math
import time
from collections.abc import Callable

import torch

from orchestrator.errors import LingraftError
from orchestrator.models.weights import Weights
from orchestrator.plan.settings import Training
from orchestrator.store.files import fingerprint
from orchestrator.store.records import Point
from orchestrator.training.checkpoints import Checkpoint, Checkpoints, Course
from orchestrator.training.learner import Learner

Observer = Callable[[int, Point | None], None]  # after each step; with a Point if it validated


class Diverged(LingraftError):
    """The loss is no longer a number."""


def train(
    learner: Learner, seed: int, checkpoints: Checkpoints, every: float, observe: Observer
) -> tuple[Weights, list[Point]]:
    """The weights that were best on validation, and the curve.

    Saves a checkpoint at each validation, and `every` so many seconds between them. On finding
    one, it tells `observe` the validations so far and goes on as if never interrupted.
    """
    settings, optimizer, team = learner.settings, learner.optimizer, learner.team
    course, best = Course(), Weights()
    if not settings.max_steps:
        loss = learner.validate()
        start = Point(
            step=0, learning_rate=0, train_loss=loss, valid_loss=loss, tokens_per_second=0
        )
        return optimizer.weights(best), [start]
    if checkpoint := checkpoints.load():
        course, best = checkpoint.course, checkpoint.best
        optimizer.restore(checkpoint.optimizer, course.step / settings.max_steps)
        for earlier in course.curve:
            observe(earlier.step, earlier)

    saved = time.monotonic()
    for picks in itertools.islice(learner.steps(seed), course.step, settings.max_steps):
        course.step = step = course.step + 1
        began, point = time.perf_counter(), None
        torch.manual_seed(int(fingerprint(seed, step, team.rank), 16))  # for dropout
        loss, tokens = learner.step(picks, step)
        course.loss += _finite(loss, step)
        course.tokens += tokens
        course.seconds += time.perf_counter() - began

        if step % settings.interval == 0 or step == settings.max_steps:
            point = _point(course, settings, _finite(learner.validate(), step))
            course = Course(step=step, curve=[*course.curve, point])
        settled = [p for p in course.curve if p.step >= learner.rule.settled * settings.max_steps]
        waited = _validations_since_best(settled)
        if point and settled and not waited:
            best = optimizer.values()
        ends = step == settings.max_steps or waited >= settings.patience
        if team.leads and not ends and (point or time.monotonic() - saved >= every):
            checkpoints.save(Checkpoint(course, optimizer.state(), best))
            saved = time.monotonic()
        observe(step, point)
        if ends:
            break
    return optimizer.weights(best), course.curve


def _point(course: Course, settings: Training, valid_loss: float) -> Point:
    return Point(
        step=course.step,
        learning_rate=settings.rate_at(course.step),
        train_loss=course.loss / course.tokens,
        valid_loss=valid_loss,
        tokens_per_second=course.tokens / course.seconds,
        seconds=course.seconds,
    )


def _validations_since_best(curve: list[Point]) -> int:
    losses = [point.valid_loss for point in curve]
    return len(losses) - 1 - losses.index(min(losses)) if losses else 0


def _finite(loss: float, step: int) -> float:
    if not math.isfinite(loss):
        raise Diverged(f"training diverged at step {step}; lower learning_rate")
    return loss
