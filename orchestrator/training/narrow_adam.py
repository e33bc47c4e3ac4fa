"""Adam with its moments in bfloat16, for phases that train very many weights."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

_CHUNK_ENTRIES = 2**24  # whose moments are widened at a time


class NarrowAdam(torch.optim.Adam):
    """Each step is torch's own, in fp32, and only its moments are rounded afterwards.

    bfloat16 has the range of fp32, so it needs no scales. With betas of 0.98 or less, a step
    changes a moment by more than its rounding error of 0.4%. The values must be flat.
    """

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for values in group["params"]:
                if not (state := self.state[values]):
                    state["step"] = values.new_zeros(())
                    for kind in ("exp_avg", "exp_avg_sq"):
                        state[kind] = torch.zeros_like(values, dtype=torch.bfloat16)
                tensors = values, values.grad, state["exp_avg"], state["exp_avg_sq"]
                for chunks in zip(*(whole.split(_CHUNK_ENTRIES) for whole in tensors), strict=True):
                    _update(chunks, state["step"], group)
                state["step"] += 1


def _update(chunks: Sequence[Tensor], steps_done: Tensor, group: Mapping[str, Any]) -> None:
    values, gradient, mean, square = chunks
    wide_mean, wide_square = mean.float(), square.float()
    adam(
        params=[values],
        grads=[gradient],
        exp_avgs=[wide_mean],
        exp_avg_sqs=[wide_square],
        max_exp_avg_sqs=[],
        state_steps=[steps_done.clone()],  # it counts the step, but other chunks are still to come
        fused=True,
        amsgrad=False,
        beta1=group["betas"][0],
        beta2=group["betas"][1],
        lr=group["lr"],
        weight_decay=0,
        eps=group["eps"],
        maximize=False,
    )
    mean.copy_(wide_mean)
    square.copy_(wide_square)
