"""Two processes train as one does, with and without FSDP."""

import multiprocessing
import os
import shutil
from contextlib import contextmanager, nullcontext
from functools import partial
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import torch
import toy
from few_steps import assert_same_training, matrices, task_in, train

from orchestrator.families.architecture import SHARED
from orchestrator.methods.delta import QuantisationAware
from orchestrator.methods.gradual import ShrinkingMask
from orchestrator.overlays.lineage import Lineage
from orchestrator.store.disk import OnDisk
from orchestrator.training import reduction, trainer
from orchestrator.training.checkpoints import Checkpoints
from orchestrator.training.optimizer import MaskedAdam
from orchestrator.training.setup import trainable_values
from orchestrator.training.workers import SINGLE_WORKER, WorkerGroup


@pytest.fixture(scope="module")
def lineage(trained):
    return Lineage.open(toy.stored(trained).overlay_folders(1))


@pytest.fixture(scope="module")
def task(trained, lineage):
    return task_in(trained, lineage)


@pytest.fixture
def float32(monkeypatch):
    monkeypatch.setattr(trainer, "compute_dtype", lambda device: torch.float32)


def group_cases(lineage):
    """The arguments of `train` for what two workers must do as one does."""
    weights, chance, fsdp = lineage.weights(), torch.Generator().manual_seed(0), {"fsdp": True}
    masks = {
        n: torch.rand(w.shape, generator=chance) < 0.3 for n, w in weights.items() if "fc" in n
    }
    masks["model.encoder.layers.0.fc1.weight"][64:] = False  # nothing is left for rank 1
    gradual = ShrinkingMask(trainable_values(weights, masks), dict.fromkeys(masks, 1), 0.5)
    delta = QuantisationAware({name: weights[name] for name in matrices(lineage)}, bits=8)
    dense = {"trainable": matrices(lineage), "max_steps": 20, "dropout": 0.1}
    short = dense | {"max_steps": 5, "validate_every": 5, "resources": fsdp}
    saving = fsdp | {"micro_batch_tokens": 10, "activation_checkpointing": True}
    return {
        "data parallel": dense,
        "fsdp": dense | {"resources": fsdp, "validate_every": 10},
        "fsdp, small passes": short | {"resources": saving},
        "fsdp, an idle worker": short | {"batch_tokens": 1},
        "fsdp, gradual": short | {"trainable": masks, "regularizer": gradual},
        "fsdp, delta": short | {"regularizer": delta},
    }


@contextmanager
def failing_once_buckets_are_sent():
    """The first backward pass runs out of memory when two parts of its gradient have gone out."""
    note_done, failed = reduction.GradientSum.note_done, []

    def failing(total, name):
        note_done(total, name)
        if len(total._sent) == 2 and not failed:
            failed.append(name)
            raise torch.OutOfMemoryError

    with mock.patch.object(reduction.GradientSum, "note_done", failing):
        yield
    assert failed


def train_in_group(folder, rank):
    trainer.compute_dtype = lambda device: torch.float32
    reduction._BUCKET_ENTRIES = 10_000
    lineage, group = Lineage.open(toy.stored(folder).overlay_folders(1)), WorkerGroup(rank, 2)
    run, cases = (
        partial(train, lineage, task_in(folder, lineage), group=group),
        group_cases(lineage),
    )
    checkpoints, sizes = Checkpoints(OnDisk(folder / "checkpoints")), []
    with group.connected((folder / "meeting").as_uri()):
        with mock.patch.object(
            MaskedAdam, "step", autospec=True, side_effect=MaskedAdam.step
        ) as step:
            results = {}
            for name, case in cases.items():
                results[name] = run(**case)
                sizes.append(len(step.call_args.args[0].gradient))
        with pytest.raises(ZeroDivisionError):
            run(**cases["fsdp"], checkpoints=checkpoints, observe=lambda step, _: 1 / (step - 12))
        torch.distributed.barrier()
        assert checkpoints.step == 10
        results["resumed"] = run(**cases["fsdp"], checkpoints=checkpoints)
        with failing_once_buckets_are_sent() if rank else nullcontext():
            results["out of memory"] = run(**cases["data parallel"])
    as_arrays = {
        name: ({key: weight.numpy() for key, weight in weights.items()}, curve)
        for name, (weights, curve) in results.items()
    }
    return as_arrays, sizes


@pytest.fixture(scope="module")
def pair(trained, tmp_path_factory):
    """What two processes made of `group_cases`."""
    folder = shutil.copytree(trained, tmp_path_factory.mktemp("pair") / "project")
    with (
        mock.patch.dict(os.environ, GLOO_SOCKET_IFNAME="lo", CUDA_VISIBLE_DEVICES=""),
        multiprocessing.get_context("spawn").Pool(2) as pool,
    ):
        ranks = pool.starmap_async(train_in_group, [(folder, 0), (folder, 1)], chunksize=1)
        (leader, sizes), (follower, _) = ranks.get(timeout=900)
    return SimpleNamespace(leader=leader, follower=follower, sizes=sizes, folder=folder)


def test_two_workers_match_one_with_and_without_fsdp(pair, lineage, task, float32):
    for name, case in group_cases(lineage).items():
        np.testing.assert_equal(pair.leader[name][0], pair.follower[name][0], name)
        assert_same_training(pair.leader[name], train(lineage, task, **case))


def test_a_worker_repeats_its_passes_after_part_of_the_gradient_was_summed(pair):
    np.testing.assert_equal(pair.leader["out of memory"][0], pair.follower["out of memory"][0])
    assert_same_training(pair.leader["out of memory"], pair.leader["data parallel"])


def test_fsdp_halves_the_optimizers_state_for_the_layers(pair, lineage):
    whole, sharded = (size - lineage.weights()[SHARED].numel() for size in pair.sizes[:2])
    assert sharded == whole / 2


def test_two_workers_resume_from_fsdp_exactly_and_one_can_too(pair, lineage, task, float32):
    np.testing.assert_equal(pair.leader["resumed"][0], pair.leader["fsdp"][0])
    checkpoints = Checkpoints(OnDisk(pair.folder / "checkpoints"))
    alone = train(lineage, task, **group_cases(lineage)["fsdp"], checkpoints=checkpoints)
    assert_same_training(alone, pair.leader["fsdp"])


@pytest.mark.parametrize("ending", [None, SystemExit, torch.OutOfMemoryError])
def test_a_worker_that_leaves_early_aborts_its_group(tmp_path, monkeypatch, ending):
    """Or NCCL would wait for the others. Tune stops a trial's first worker by `SystemExit`."""
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    abort = mock.Mock(wraps=torch.distributed.ProcessGroup.abort)
    monkeypatch.setattr(torch.distributed.ProcessGroup, "abort", lambda group: abort(group))
    with (
        pytest.raises(ending) if ending else nullcontext(),
        SINGLE_WORKER.connected((tmp_path / "meeting").as_uri()),
    ):
        if ending:
            raise ending
    assert abort.call_count == bool(ending) and not torch.distributed.is_initialized()
