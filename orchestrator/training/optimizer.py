"""Adam over a chosen part of a network's weights."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from orchestrator.models.weights import Weights

Trainable = Mapping[str, Tensor | None]  # by weight: a boolean mask, or None for all of it

_MAX_GRADIENT_NORM = 1.0
_USUAL_WEIGHT = 0.05  # root mean square


@dataclass(frozen=True)
class _Slot:
    """The fp32 values of the trainable entries of one parameter."""

    parameter: nn.Parameter
    index: Tensor | None  # into the flattened parameter
    values: Tensor


def _gather(tensor: Tensor, index: Tensor | None) -> Tensor:
    return tensor.flatten() if index is None else tensor.flatten().index_select(0, index)


def _scatter(tensor: Tensor, index: Tensor | None, values: Tensor) -> None:
    if index is None:
        tensor.view(-1).copy_(values)
    else:
        tensor.view(-1).index_copy_(0, index.to(tensor.device), values.to(tensor))


class MaskedAdam:
    """Keeps fp32 values and moments for the trainable entries alone.

    A frozen entry has no place here, so no momentum or rounding can move it, and the network
    itself may compute in bf16.
    """

    def __init__(
        self, network: nn.Module, weights: Weights, trainable: Trainable, scale_rates: bool = False
    ) -> None:
        """With `scale_rates`, a tensor of large weights learns faster in proportion.

        T5's embeddings are 400 times as large as its query matrices: no one rate suits both.
        """
        self._start = weights
        self._slots: dict[str, _Slot] = {}
        for name, parameter in network.named_parameters():
            mask = trainable.get(name)
            parameter.requires_grad_(name in trainable and (mask is None or bool(mask.any())))
            if parameter.requires_grad:
                index = (
                    None if mask is None else mask.flatten().nonzero()[:, 0].to(parameter.device)
                )
                values = _gather(weights[name].to(parameter.device), index).clone()
                self._slots[name] = _Slot(parameter, index, values)
        values_of = [slot.values for slot in self._slots.values()]
        sizes = [len(values) for values in values_of]
        self.gradient = values_of[0].new_zeros(sum(sizes))  # all that workers exchange
        self._gradients = self.gradient.split(sizes)
        for values, gradient in zip(values_of, self._gradients, strict=True):
            values.grad = gradient
        groups: dict[float, list[Tensor]] = {}
        for name, slot in self._slots.items():
            size = float(weights[name].norm()) / weights[name].numel() ** 0.5 if scale_rates else 0
            groups.setdefault(max(1, size / _USUAL_WEIGHT), []).append(slot.values)
        self._adam = torch.optim.Adam(
            [{"params": values, "factor": factor} for factor, values in groups.items()],
            betas=(0.9, 0.98),
            fused=True,
        )

    @torch.no_grad()
    def collect(self) -> None:
        """Move the network's gradients into `gradient`, where they add up in fp32."""
        for slot, gradient in zip(self._slots.values(), self._gradients, strict=True):
            if slot.parameter.grad is not None:  # an untied checkpoint carries an unused table
                gradient.add_(_gather(slot.parameter.grad, slot.index))
                slot.parameter.grad = None

    def step(self, learning_rate: float) -> None:
        """Use up `gradient`, and write the new values into the network."""
        nn.utils.clip_grad_norm_([slot.values for slot in self._slots.values()], _MAX_GRADIENT_NORM)
        for group in self._adam.param_groups:
            group["lr"] = learning_rate * group["factor"]
        self._adam.step()
        self.gradient.zero_()
        self._update_network()

    def values(self) -> Weights:
        """A copy of the trainable entries."""
        return {name: slot.values.to("cpu", copy=True) for name, slot in self._slots.items()}

    def weights(self, values: Weights) -> Weights:
        """The starting weights with `values` put in, in fp32 on the CPU."""
        weights = dict(self._start)
        for name, entries in values.items():
            weights[name] = weights[name].clone()
            _scatter(weights[name], self._slots[name].index, entries)
        return weights

    def state(self) -> Weights:
        return {
            f"{kind}/{name}": tensor
            for name, slot in self._slots.items()
            for kind, tensor in {"values": slot.values, **self._adam.state[slot.values]}.items()
        }

    def restore(self, state: Weights) -> None:
        for key, tensor in state.items():
            kind, name = key.split("/")
            values = self._slots[name].values
            if kind == "values":
                values.copy_(tensor)
            else:
                self._adam.state[values][kind] = tensor.to(values.device, copy=True)
        self._update_network()

    @torch.no_grad()
    def _update_network(self) -> None:
        for slot in self._slots.values():
            _scatter(slot.parameter, slot.index, slot.values)
