"""The gradient of an embedding table, added row by row to the optimizer's buffer.

A dense gradient would be as large as the table, and torch's sparse one waits for a GPU to learn
its size. As in Megatron-LM, the buffer is the parameter's attribute `main_grad`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding

TABLE_MODULES = ("embed_tokens", "lm_head")


def collect_rows(module: Any, into: Tensor) -> None:
    """From now on, lookups add to `into` the gradient of as many last rows as it has room for."""
    module.weight.main_grad = into.view(-1, module.weight.shape[1])
    if hasattr(module, "padding_idx"):  # an embedding, and not the output layer
        scale = getattr(module, "embed_scale", 1.0)
        module.forward = partial(_embed, module.weight, module.padding_idx, scale)


def frozen_rows(table: Tensor) -> int:
    """The number of first rows that need no gradient."""
    return len(table) - len(getattr(table, "main_grad", table)) * table.requires_grad


def spare_frozen_lookups(module: Any, last_row: int) -> None:
    """If an embedding looks up no row that trains, the backward pass need not reach it.

    It then ends at the first layer that trains, although the table has new rows for the decoder.
    """
    if last_row < frozen_rows(module.weight):
        module.register_forward_hook(lambda module, ids, embedded: embedded.detach())


def look_up(table: Tensor, ids: Tensor, padding: int | None = None) -> Tensor:
    """Rows of the table. The row `padding` gets no gradient from this."""
    if not hasattr(table, "main_grad"):
        return embedding(ids, table, padding)
    return _lookup(table, table.main_grad, ids, padding)


def _embed(table: Tensor, padding: int | None, scale: float, ids: Tensor) -> Tensor:
    return look_up(table, ids, padding) * scale


class _Lookup(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, into: Tensor, ids: Tensor, padding: int | None) -> Tensor:
        ctx.target = into, len(table) - len(into), ids.flatten(), -1 if padding is None else padding
        return embedding(ids, table)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, ...]:
        into, first, ids, padding = ctx.target
        # A frozen row adds zeros to some other, so that no shape depends on the ids.
        rows, learns = (ids - first) % len(into), (ids >= first) & (ids != padding)
        gradient = gradient.flatten(0, -2).to(torch.float32, copy=True).mul_(learns[:, None])
        if into.is_cpu:  # on each device, the one of the two that sums in a fixed order
            into.index_add_(0, rows, gradient)
        else:
            into.index_put_((rows,), gradient, accumulate=True)
        return None, None, None, None


_lookup: Callable[..., Tensor] = _Lookup.apply
