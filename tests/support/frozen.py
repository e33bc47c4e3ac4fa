"""Watches the network itself while it trains.

The weights that training returns are the initial ones with the trainable entries put in, so a
frozen weight that had moved in the network would never show in them.
"""

from contextlib import contextmanager
from unittest import mock

import torch

from orchestrator.training.trainer import Trainer


@contextmanager
def watching_weights():
    """A list with an item for each trainer: by parameter, the entries that any step changed."""
    runs, step = {}, Trainer.step

    def watched(trainer, *arguments):
        before = {name: p.detach().clone() for name, p in trainer.network.named_parameters()}
        result = step(trainer, *arguments)
        if trainer not in runs:
            runs[trainer] = {}
            moves.append(runs[trainer])
        for name, parameter in trainer.network.named_parameters():
            runs[trainer][name] = (parameter != before[name]) | runs[trainer].get(name, False)
        return result

    moves = []
    with mock.patch.object(Trainer, "step", watched):
        yield moves


def assert_moved_only(moved, masks):
    """Each weight that has a mask moved under it, and no other entry of any weight moved."""
    for name, entries in moved.items():
        assert not (entries & ~masks.get(name, torch.tensor(False))).any(), f"{name} is not frozen"
        assert entries.any() or name not in masks, f"{name} did not train"


def rows_from(first, table):
    return (torch.arange(len(table)) >= first)[:, None].expand_as(table)
