"""What each way of saving the optimizer's memory costs `delta` on t5-small, in loss and in BLEU.

    python benchmarks/moments.py /path/to/tatoeba/en-es [VARIANT ...]

`bfloat16` is what Lingraft does above a billion trained weights. The other variants imitate the
arithmetic of ways that it does not have, without their saving. All see the same batches.
"""

import json
import math
import sys
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any
from unittest import mock

import torch

from orchestrator.controller.scheduler import make_versions
from orchestrator.episode.runner import InProcessRunner
from orchestrator.methods.delta import Delta
from orchestrator.methods.inputs import EpisodeInputs
from orchestrator.plan.loader import load_plan
from orchestrator.store.models import Store
from orchestrator.training import memory, optimizer
from orchestrator.training.setup import TrainingSetup

_BLOCK = 128  # entries that share a scale; it divides the size of every tensor of t5-small
_adam_step, _delta_setup = torch.optim.Adam.step, Delta.setup


def _step_in_8_bits(adam: torch.optim.Adam) -> None:
    """The mean, and the root of the mean square, in float8 with a scale for each block."""

    def rounded(moment: torch.Tensor) -> torch.Tensor:
        blocks = moment.view(-1, _BLOCK)
        scales = blocks.abs().amax(1, keepdim=True).clamp(min=1e-30) / 448
        return (blocks / scales).to(torch.float8_e4m3fn).float().mul_(scales).view(-1)

    _adam_step(adam)
    for state in adam.state.values():
        state["exp_avg"] = rounded(state["exp_avg"])
        state["exp_avg_sq"] = rounded(state["exp_avg_sq"].sqrt()).square_()


def _with_old_rows_frozen(method: Delta, inputs: EpisodeInputs, precomputed: Any) -> TrainingSetup:
    setup, tables = _delta_setup(method, inputs, precomputed), inputs.architecture.tables
    old = {name: w for name, w in vars(setup.regularizer)["old"].items() if name not in tables}
    regularizer = type(setup.regularizer)(**vars(setup.regularizer) | {"old": old})
    return TrainingSetup(setup.weights, {**setup.trainable, **inputs.new_rows}, regularizer)


_VARIANTS: dict[str, Callable[[], AbstractContextManager[object]]] = {
    "float32": nullcontext,
    "bfloat16": lambda: mock.patch.object(memory, "_MOST_WIDE_MOMENTS", 0),
    "8-bit": lambda: mock.patch.object(torch.optim.Adam, "step", _step_in_8_bits),
    # An update inside the backward pass comes before the whole gradient's norm is known.
    "unclipped": lambda: mock.patch.object(optimizer, "_MAX_GRADIENT_NORM", math.inf),
    "frozen-rows": lambda: mock.patch.object(Delta, "setup", _with_old_rows_frozen),
}


def main(data: Path, variants: list[str]) -> None:
    corpus = {"languages": ["en", "es"], "directions": ["en-es"], "train": str(data / "train")}
    episode = {
        "name": "spanish",
        "method": "delta",
        "corpora": [corpus | {"held_out": 300}],
        "training": {"max_steps": 50, "batch_tokens": 256, "validate_every": 50}
        | {"learning_rate": 1e-3, "dropout": 0},
    }
    content = {"model": "t5", "base": {"pretrained": "google-t5/t5-small"}, "episodes": [episode]}
    for name in variants or _VARIANTS:
        with tempfile.TemporaryDirectory() as scratch, _VARIANTS[name]():
            (path := Path(scratch, "plan.yaml")).write_text(json.dumps(content))
            model = Store.at(Path(scratch, "store")).model("t5")
            make_versions(load_plan(path), model, InProcessRunner(), lambda version, is_new: True)
            version = model.version(2)
        score, loss = version.assessment.scores["valid"]["en-es"], version.curves["train"][-1]
        print(f"{name}: loss {loss.valid_loss:.3f}, BLEU {score.bleu:.1f}, chrF {score.chrf:.1f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
