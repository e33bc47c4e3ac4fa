"""Dropout that makes four decisions from one random number."""

import torch
from torch import Tensor, nn

_LEVELS = 2**16


class QuickDropout(nn.Dropout):
    """On a CPU, torch's own draws a double for each entry, on one thread."""

    def forward(self, states: Tensor) -> Tensor:
        if not (self.training and self.p and states.is_cpu):
            return super().forward(states)
        words = torch.empty(-(-states.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        draws = words.view(torch.int16)[: states.numel()].view(states.shape)
        kept = draws.ge_(int(self.p * _LEVELS) - _LEVELS // 2)
        return states * kept.to(states.dtype).div_(1 - self.p)


def quicken_dropout(network: nn.Module) -> None:
    for name, module in list(network.named_modules()):
        if isinstance(module, nn.Dropout):
            network.set_submodule(name, QuickDropout(module.p))
