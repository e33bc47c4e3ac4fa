"""Adam over a chosen part of a network's weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from orchestrator.errors import InputError
from orchestrator.families.architecture import HEAD
from orchestrator.families.weights import Weights, with_entries
from orchestrator.training.memory import moment_bytes
from orchestrator.training.narrow_adam import NarrowAdam
from orchestrator.training.reduction import GradientSum
from orchestrator.training.sampled import sample_gradient, sampling_pays
from orchestrator.training.setup import TrainingSetup, rate_factor
from orchestrator.training.sharding import Shards
from orchestrator.training.similar_rows import SimilarRows
from orchestrator.training.tables import TABLE_MODULES, collect_rows

_MAX_GRADIENT_NORM = 1.0


@dataclass(frozen=True)
class _Slot:
    """The fp32 values of this worker's trainable entries of one parameter."""

    parameter: nn.Parameter
    index: Tensor | None  # into the flattened parameter
    values: Tensor


def _gather(tensor: Tensor, index: Tensor | None) -> Tensor:
    return tensor.flatten() if index is None else tensor.flatten().index_select(0, index)


def _scatter(tensor: Tensor, index: Tensor | None, values: Tensor) -> None:
    if index is None:
        tensor.view(-1).copy_(values)
    else:
        tensor.view(-1).index_copy_(0, index, values.to(tensor.dtype))


class MaskedAdam:
    """Keeps fp32 values and moments for the trainable entries alone.

    The optimizer never holds a frozen entry, so neither momentum nor rounding can move one, and
    the network itself may compute in bf16. Backward passes accumulate in `gradient`.
    Under FSDP, every worker must call each method.
    """

    def __init__(
        self, network: nn.Module, setup: TrainingSetup, shards: Shards, scale_rates: bool = False
    ) -> None:
        """With `scale_rates`, each weight's learning rate is multiplied by its `rate_factor`."""
        self._setup, self._shards = setup, shards
        self._regularizer = setup.regularizer.placed(shards)
        self._slots: dict[str, _Slot] = {}
        # Weights that are not sharded come first, so that one all-reduce covers their gradients.
        for name, parameter in sorted(
            network.named_parameters(), key=lambda named: named[0] in shards.parts
        ):
            mask = setup.trainable.get(name)
            parameter.requires_grad_(name in setup.trainable and (mask is None or bool(mask.any())))
            if parameter.requires_grad:
                self._slots[name] = self._slot(name, parameter, mask)
        if not self._slots:
            raise InputError(
                "no weight is selected and no row is new; for a mask, raise a, b or ratio"
            )
        self._values = {name: slot.values for name, slot in self._slots.items()}
        sizes = {name: len(values) for name, values in self._values.items()}
        self.gradient = torch.zeros(sum(sizes.values()), device=shards.device)
        self._gradients = dict(zip(sizes, self.gradient.split([*sizes.values()]), strict=True))
        unsharded = {name: size for name, size in sizes.items() if name not in shards.parts}
        self.sum = GradientSum(self.gradient, unsharded, shards.group, overlaps=not shards.parts)
        self._route_gradients(network)
        self._similar = self._similar_rows() if setup.new_pieces else {}
        # All that Adam steps, by the name under which a checkpoint keeps it.
        self._stepped = self._values | {f"{n}:groups": s.step for n, s in self._similar.items()}
        groups: dict[float, list[Tensor]] = {}
        for key, values in self._stepped.items():
            name = key.removesuffix(":groups")
            factor = rate_factor(setup.weights[name]) if scale_rates else 1
            groups.setdefault(factor, []).append(values)
        # Counted over all workers, so that their number changes no result.
        entries = sum(shards.parts[n].total if n in shards.parts else sizes[n] for n in sizes)
        self.unallocated = moment_bytes(entries) * len(self.gradient)  # until the first step
        self._adam = (torch.optim.Adam if moment_bytes(entries) == 8 else NarrowAdam)(
            [{"params": values, "factor": factor} for factor, values in groups.items()],
            betas=(0.9, 0.98),
            fused=True,
        )
        self._update_network(0)

    def step(self, learning_rate: float, progress: float) -> None:
        """Apply and clear `gradient`, and write the new values into the network."""
        self._regularizer.penalise(self._values, self._gradients)
        norm = self._gradient_norm()
        self.gradient.mul_((_MAX_GRADIENT_NORM / (norm + 1e-6)).clamp(max=1))
        for group in self._adam.param_groups:
            group["lr"] = learning_rate * group["factor"]
        for similar in self._similar.values():
            similar.collect_gradient()
        self._adam.step()
        for similar in self._similar.values():
            similar.apply_step()
        self.gradient.zero_()
        self._regularizer.constrain(self._values, progress)
        self._update_network(progress)

    @contextmanager
    def as_stored(self, then_back_to: float) -> Iterator[None]:
        """Give the network the weights as they would be stored, and then those of a progress."""
        self._update_network(1)
        yield
        self._update_network(then_back_to)

    def values(self) -> Weights:
        """A copy of the trainable entries, on the host."""
        whole = self._shards.whole
        return {name: whole(name, held).to("cpu", copy=True) for name, held in self._values.items()}

    def weights(self, values: Weights) -> Weights:
        """The starting weights with `values` put in, on the CPU.

        A weight that trained whole is in fp32. One under a mask keeps its own type.
        """
        weights = dict(self._setup.weights)
        for name, entries in values.items():
            start, mask = weights[name], self._setup.trainable[name]
            weights[name] = (
                entries.view_as(start) if mask is None else with_entries(start, mask, entries)
            )
        return weights

    def state(self) -> Weights:
        """A copy of all values and moments, on the host. Only the main worker gets it."""
        state = {}
        for name, values in self._stepped.items():
            for kind, held in {"values": values, **self._adam.state[values]}.items():
                whole = held if kind == "step" else self._shards.whole(name, held)
                if self._shards.group.is_main:
                    state[f"{kind}/{name}"] = whole.to("cpu", copy=True)
        return state

    def restore(self, state: Weights, progress: float) -> None:
        for key, whole in state.items():
            kind, name = key.split("/")
            values = self._stepped[name]
            held = whole.to(values.device) if kind == "step" else self._shards.held(name, whole)
            if kind == "values":
                values.copy_(held)
            else:
                self._adam.state[values][kind] = held.clone()
        self._update_network(progress)

    def _slot(self, name: str, parameter: nn.Parameter, mask: Tensor | None) -> _Slot:
        shards = self._shards
        index = None if mask is None else shards.rows(name, mask).flatten().nonzero()[:, 0]
        start = shards.rows(name, self._setup.weights[name])
        values = _gather(start, index).to(shards.device, torch.float32, copy=True)
        if index is not None:
            return _Slot(parameter, index.to(shards.device), values)
        is_same = parameter.dtype == values.dtype and self._regularizer.is_transparent
        if is_same and name not in shards.parts:
            parameter.data = values.view_as(parameter)  # share memory with the network
        return _Slot(parameter, None, values)

    def _route_gradients(self, network: nn.Module) -> None:
        """Have the backward pass add each parameter's gradient to its part of `gradient`."""
        into: dict[Tensor, Tensor] = {}
        for name, slot in self._slots.items():
            into[slot.parameter] = slot.values.grad = gradient = self._gradients[name]
            slot.parameter.register_post_accumulate_grad_hook(
                partial(_collect, self._shards, self.sum, name, gradient, slot.index)
            )
            layer = network.get_submodule(name.rpartition(".")[0])
            mask = self._setup.trainable[name]
            is_plain = name != HEAD and name not in self._shards.parts
            if mask is not None and is_plain and sampling_pays(layer, len(gradient)):
                sample_gradient(layer, mask, gradient)
        for name, module in network.named_modules():
            if name.endswith(TABLE_MODULES) and module.weight in into:
                collect_rows(module, into[module.weight])

    def _similar_rows(self) -> dict[str, SimilarRows]:
        """For each embedding table that trains."""
        found = {}
        for name, slot in self._slots.items():
            if hasattr(table := slot.parameter, "main_grad"):
                values = slot.values.view_as(table.main_grad)
                found[name] = SimilarRows(
                    self._setup.new_pieces, values, table.main_grad, len(table)
                )
        return found

    def _gradient_norm(self) -> Tensor:
        shards, gradients = self._shards, self._gradients
        if not shards.parts:
            return nn.utils.get_total_norm(gradients.values())
        counted = [
            g for name, g in gradients.items() if name in shards.parts or shards.group.is_main
        ]
        square = nn.utils.get_total_norm(counted).to(shards.device).square()
        return shards.group.all_reduce(square).sqrt()

    @torch.no_grad()
    def _update_network(self, progress: float) -> None:
        for name, values in self._regularizer.forward_values(self._values, progress):
            slot = self._slots[name]
            _scatter(self._shards.local(name, slot.parameter), slot.index, values)


def _collect(
    shards: Shards,
    total: GradientSum,
    name: str,
    into: Tensor,
    index: Tensor | None,
    parameter: Tensor,
) -> None:
    """Move the trainable part of a gradient into `into`, and free the rest at once."""
    gradient, parameter.grad = parameter.grad, None
    if gradient is not None:  # else a lookup or a sampled product has added it already
        into.add_(_gather(shards.local(name, gradient), index))
    total.note_done(name)
