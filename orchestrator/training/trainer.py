"""The trainer: a network with its optimizer, for training steps and validation."""

import gc
import itertools
import math
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from orchestrator.batches.packing import Batch
from orchestrator.batches.sampling import PairIndex, Sampler
from orchestrator.batches.tokens import Bitext
from orchestrator.families.architecture import Architecture
from orchestrator.families.modular import ModularNetwork
from orchestrator.families.network import Network, best_device, build_network, layers_of, stacks_of
from orchestrator.families.products import compute_dtype, widen_linear_layers
from orchestrator.languages import Direction
from orchestrator.plan.resources import Resources
from orchestrator.plan.settings import Training
from orchestrator.training.dropout import KeyedDropout
from orchestrator.training.hardware import (
    avoid_attention_plans,
    describe,
    free_memory,
    keep_freed_memory,
)
from orchestrator.training.loss import TranslationLoss
from orchestrator.training.memory import MemoryEstimate, cpu_micro_batch, pass_memory
from orchestrator.training.micro_batches import MicroBatches, Share
from orchestrator.training.optimizer import MaskedAdam
from orchestrator.training.setup import TrainingSetup
from orchestrator.training.sharding import Shards, shard_layers
from orchestrator.training.tables import spare_frozen_lookups
from orchestrator.training.workers import WorkerGroup
from orchestrator.vocabulary.vocabulary import Vocabulary

_FEWEST_TOKENS = 64  # in a micro-batch that is chosen by the estimate, which may be too careful


@dataclass(frozen=True)
class TrainingData:
    """Tokenised training and validation text, and the vocabulary that tokenised it."""

    vocabulary: Vocabulary
    train: Sequence[Bitext]
    valid: Sequence[Bitext]
    term_examples: Sequence[Bitext] = ()  # trained on too, but their words are partly made up

    @property
    def directions(self) -> list[Direction]:
        return list(dict.fromkeys(bitext.direction for bitext in self.train))


class Trainer:
    """A step's gradient is that of its whole batch, however many workers and passes share it."""

    def __init__(
        self,
        architecture: Architecture,
        setup: TrainingSetup,
        data: TrainingData,
        settings: Training,
        resources: Resources,
        group: WorkerGroup,
        in_place: bool = False,
    ) -> None:
        """`in_place`, new rows may train inside the tables of `setup`, which saves a copy."""
        self.settings, self.group, self.regularizer = settings, group, setup.regularizer
        self.device = device = best_device()
        keep_freed_memory()
        avoid_attention_plans()
        dtype, is_sharded = compute_dtype(device), resources.fsdp and group.size > 1
        if architecture.precision != "float32":  # float32 may not fit
            dtype = torch.bfloat16
        if is_sharded or resources.activation_checkpointing:
            gc.collect()  # both make reference cycles, in which an earlier network may linger
        shared = setup.weights.keys() - setup.trainable.keys()
        if in_place:
            shared |= {n for n in architecture.tables if setup.trainable.get(n) is not None}
        self.network: Network = (
            ModularNetwork(architecture, setup.weights, device, dtype)
            if architecture.modular
            else build_network(architecture, setup.weights, device, dtype, shared)
        )
        setup.add_modules(self.network)
        widen_linear_layers(torch.nn.Module.to(self.network, dtype))
        stacks = stacks_of(self.network)
        self._dropout = KeyedDropout(architecture.family, stacks, settings.dropout)
        if resources.activation_checkpointing:
            for layer in (layer for stack in stacks for layer in layers_of(stack.module)):
                layer.forward = partial(
                    checkpoint, layer.forward, use_reentrant=False, preserve_rng_state=False
                )
        sharded = shard_layers(self.network, stacks, device) if is_sharded else []
        shards = Shards.of(setup.weights, setup.trainable, sharded, group, device)
        self.optimizer = MaskedAdam(self.network, setup, shards, architecture.pretrained)
        loss = setup.loss or TranslationLoss
        self._loss_of = loss(self.network, data.vocabulary, settings.label_smoothing)

        self._step_tokens = round(settings.batch_tokens * setup.batches_per_step)
        shape = replace(architecture.family.shape, rows=data.vocabulary.size)
        old_rows = any(setup.trainable.get(name, True) is None for name in architecture.tables)
        needed = pass_memory(shape, resources, dtype.itemsize, old_rows, device.type == "cuda")
        tokens = resources.micro_batch_tokens or self._tokens_that_fit(needed)
        self.micro_batches = MicroBatches(group.minimum(tokens, device), group, is_sharded)
        self.sampler = Sampler(
            [*data.train, *data.term_examples, *setup.extra_data], data.vocabulary
        )
        self._held_out = Sampler(data.valid, data.vocabulary)
        for encoder in (stack.module for stack in stacks if stack.side == "encoder"):
            spare_frozen_lookups(encoder.embed_tokens, self.sampler.last_source_row)

    def batch_indices(self, seed: int) -> Iterator[list[PairIndex]]:
        """For each training step, the sentence pairs of its batch."""
        temperature, round_robin = (
            self.settings.temperature,
            self.settings.sampling == "round_robin",
        )
        return self.sampler.steps(self._step_tokens, temperature, seed, round_robin)

    def steps(self, seed: int, done: int = 0) -> Generator[Tensor, None, None]:
        """Take the steps after the first `done`, one for each item. Yields what `step` returns."""
        batches = itertools.islice(self.batch_indices(seed), done, self.settings.max_steps)
        shares = self.micro_batches.prefetched(self.sampler, batches)
        for step, share in enumerate(shares, done + 1):
            self._dropout.seed(seed, step)
            yield self.step(share, step)

    def step(self, share: Share, step: int) -> Tensor:
        """Train on one batch, without waiting for the device. Steps count from 1.

        Returns the batch's summed loss and its token count.
        """
        self.network.train()
        totals = self._totals(share)
        self.optimizer.gradient.div_(totals[1])
        self.optimizer.step(self.settings.rate_at(step), step / self.settings.max_steps)
        return totals

    @torch.no_grad()
    def validate(self) -> float:
        """The loss per target token on the validation text."""
        self.network.eval()
        indices = self._held_out.validation(self.settings.batch_tokens)
        totals = self._totals(self.micro_batches.pack(self._held_out, indices))
        return float(totals[0] / totals[1])

    def _totals(self, share: Share) -> Tensor:
        totals = self.micro_batches.run(self._passes, share, undo=self.optimizer.sum.restart)
        if self.network.training:
            self.optimizer.sum.finish()
        return self.group.all_reduce(totals)

    def _passes(self, batches: list[Batch]) -> Tensor:
        totals = torch.zeros(2, device=self.device)
        for batch in batches:
            self._dropout.expect(batch)
            loss, tokens = self._loss_of(batch)
            if self.network.training:
                if batch is batches[-1]:
                    self.optimizer.sum.begin()
                loss.backward()
            totals[0].add_(loss.detach())
            totals[1].add_(tokens)
        return totals

    def _tokens_that_fit(self, needed: MemoryEstimate) -> int:
        """The micro-batch that takes this worker's share in the fewest equal passes."""
        batch, share = self.settings.batch_tokens, self.settings.batch_tokens / self.group.size
        if self.device.type == "cpu":
            most = cpu_micro_batch(needed, describe(self.device))
        else:
            most = needed.tokens_in(free_memory(self.device) - self.optimizer.unallocated)
        most = max(_FEWEST_TOKENS, most)
        return batch if most >= share else math.ceil(share / math.ceil(share / most))
