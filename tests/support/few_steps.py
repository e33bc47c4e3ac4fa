"""A few steps of training on the toy base, without an episode around them."""

import tempfile
from pathlib import Path

import numpy as np
import toy

from orchestrator.batches.tokens import Bitext
from orchestrator.languages import Direction
from orchestrator.plan.resources import Resources
from orchestrator.plan.settings import Training
from orchestrator.store.disk import OnDisk
from orchestrator.training import loop, trainer
from orchestrator.training.checkpoints import Checkpoints
from orchestrator.training.setup import Regularizer, TrainingSetup
from orchestrator.training.workers import SINGLE_WORKER

EN_DE = Direction("en", "de")


def task_in(folder, lineage):
    """French as if it were German, which leaves something to learn."""
    pairs = list(zip(toy.lines(folder, "valid.en"), toy.lines(folder, "valid.fr"), strict=True))
    bitext = Bitext.of(EN_DE, pairs, lineage.vocabulary)
    return trainer.TrainingData(lineage.vocabulary, [bitext], [bitext])


def train(lineage, task, trainable, resources=(), group=SINGLE_WORKER, **more):
    """`more` has settings, and perhaps a `regularizer`, the `checkpoints` and what to `observe`."""
    setup = TrainingSetup(lineage.weights(), trainable, more.pop("regularizer", Regularizer()))
    observe = more.pop("observe", lambda *_: None)
    with tempfile.TemporaryDirectory() as folder:
        checkpoints = more.pop("checkpoints", Checkpoints(OnDisk(Path(folder))))
        settings, resources = Training(**{"batch_tokens": 50} | more), Resources(**dict(resources))
        run = trainer.Trainer(lineage.architecture, setup, task, settings, resources, group)
        return loop.train(run, 0, checkpoints, 300, observe)


def matrices(lineage):
    return {name: None for name, weight in lineage.weights().items() if weight.dim() == 2}


def assert_same_training(first, second):
    """To within what summing in another order does over 20 steps."""
    for name in first[0]:
        np.testing.assert_allclose(first[0][name], second[0][name], atol=1e-4, rtol=0)
    losses = [[(p.train_loss, p.valid_loss) for p in curve] for _, curve in (first, second)]
    np.testing.assert_allclose(*losses, rtol=1e-4)
