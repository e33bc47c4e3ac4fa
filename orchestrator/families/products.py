"""Matrix products in bfloat16, also on a processor that has no instructions for them.

There torch's own are up to 70 times slower than float32's. So the larger matrix is widened to
float32 a block at a time, which takes little memory. The result is rounded as a GPU's would be.
"""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn

_BLOCK_ENTRIES = 2**20  # so that a widened block stays in the processor's cache


def compute_dtype(device: torch.device) -> torch.dtype:
    """bf16 where the hardware multiplies it natively, and else fp32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def needs_widening(matrix: Tensor) -> bool:
    """Whether it is in bfloat16 on a processor that cannot multiply that."""
    is_narrow = matrix.dtype == torch.bfloat16
    return is_narrow and matrix.is_cpu and compute_dtype(matrix.device) != matrix.dtype


def matmul(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right` for a matrix `right`, outside autograd."""
    if not needs_widening(right):
        return left @ right
    wide = left.flatten(end_dim=-2).float()
    product = wide.new_zeros(len(wide), right.shape[1])
    if right.is_contiguous():
        for rows, block in _widened_blocks(right):
            product.addmm_(wide[:, rows], block)
    else:  # a transposed matrix, whose columns lie together
        for columns, block in _widened_blocks(right.T):
            product[:, columns] = wide @ block.T
    return product.to(right.dtype).view(*left.shape[:-1], right.shape[1])


def linear(states: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """torch's `linear`, with gradients."""
    if not needs_widening(weight):
        return nn.functional.linear(states, weight, bias)
    product = _widened_linear(states, weight)
    return product if bias is None else product + bias


def widen_linear_layers(network: nn.Module) -> None:
    """Have those of the network's linear layers that need widening compute by `linear`."""
    for layer in network.modules():
        if type(layer) is nn.Linear and needs_widening(layer.weight):
            layer.__class__ = _WideningLinear


def _widened_blocks(matrix: Tensor) -> Iterator[tuple[slice, Tensor]]:
    """Runs of its rows in float32. Each overwrites the one before."""
    count = max(1, _BLOCK_ENTRIES // matrix.shape[1])
    buffer = torch.empty(min(count, len(matrix)), matrix.shape[1])
    for first in range(0, len(matrix), count):
        block = matrix[rows := slice(first, first + count)]
        yield rows, buffer[: len(block)].copy_(block)


class _WideningLinear(nn.Linear):
    def forward(self, states: Tensor) -> Tensor:
        return linear(states, self.weight, self.bias)


class _WidenedProduct(torch.autograd.Function):
    """Keeps the narrow weight for the backward pass, where autograd would keep the wide blocks."""

    @staticmethod
    def forward(ctx: Any, states: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(states if ctx.needs_input_grad[1] else None, weight)
        return matmul(states, weight.T)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None]:
        states, weight = ctx.saved_tensors
        of_states = matmul(gradient, weight) if ctx.needs_input_grad[0] else None
        if states is None:
            return of_states, None
        return of_states, matmul(gradient.flatten(end_dim=-2).T, states.flatten(end_dim=-2))


_widened_linear: Callable[[Tensor, Tensor], Tensor] = _WidenedProduct.apply
