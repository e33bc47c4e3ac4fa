"""A network in training: one step of it, and its validation loss, over all workers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch

from orchestrator.data.sampling import Pick, Sampler
from orchestrator.data.tokens import Bitext
from orchestrator.data.vocabulary import Vocabulary
from orchestrator.languages import Direction
from orchestrator.models.architecture import HEAD, Architecture
from orchestrator.models.modular import ModularNetwork
from orchestrator.models.network import best_device, build_network
from orchestrator.plan.resources import Resources
from orchestrator.plan.settings import Training
from orchestrator.training.dropout import quicken_dropout
from orchestrator.training.hardware import compute_dtype, keep_freed_memory
from orchestrator.training.lesson import Lesson
from orchestrator.training.optimizer import MaskedAdam
from orchestrator.training.team import Team


@dataclass(frozen=True)
class Task:
    """The text to learn from and the text to be judged on."""

    vocabulary: Vocabulary
    train: Sequence[Bitext]
    valid: Sequence[Bitext]

    @property
    def directions(self) -> list[Direction]:
        return list(dict.fromkeys(bitext.direction for bitext in self.train))


class Learner:
    """However a batch is split over workers and passes, its gradient is that of the whole."""

    def __init__(
        self,
        architecture: Architecture,
        lesson: Lesson,
        task: Task,
        settings: Training,
        resources: Resources,
        team: Team,
    ) -> None:
        self.settings, self.team, self.rule = settings, team, lesson.rule
        self._device = best_device()
        keep_freed_memory()
        build = ModularNetwork if task.vocabulary.framing.modular else build_network
        self._network = network = build(
            architecture, lesson.weights, self._device, settings.dropout
        )
        lesson.equip(network)
        quicken_dropout(network)
        torch.nn.Module.to(network, compute_dtype(self._device))
        if resources.activation_checkpointing:
            network.activation_checkpointing_enable({"use_reentrant": False})
        self.optimizer = MaskedAdam(network, lesson, architecture.pretrained)
        head = lesson.trainable.get(architecture.kept_as(HEAD))
        frozen_rows = 0 if head is None else int((~head[:, 0]).sum())
        self._loss_of = lesson.loss(network, task.vocabulary, settings.label_smoothing, frozen_rows)
        self._step_tokens = round(settings.batch_tokens * lesson.batches)
        self._pass_tokens = resources.micro_batch_tokens or settings.batch_tokens
        self.sampler = Sampler([*task.train, *lesson.more_text], task.vocabulary)
        held_out = Sampler(task.valid, task.vocabulary)
        own = team.share(held_out.validation(settings.batch_tokens))
        self._valid = list(held_out.batches(own, self._pass_tokens))

    def steps(self, seed: int) -> Iterator[list[Pick]]:
        """What each step learns from."""
        temperature, in_turn = self.settings.temperature, self.settings.sampling == "round_robin"
        return self.sampler.steps(self._step_tokens, temperature, seed, in_turn)

    def step(self, picks: Sequence[Pick], step: int) -> tuple[float, float]:
        """Learn from a batch. Steps count from 1. Returns the summed loss and the tokens."""
        self._network.train()
        totals = torch.zeros(2, device=self._device)
        for batch in self.sampler.batches(self.team.share(picks), self._pass_tokens):
            loss, tokens = self._loss_of(batch)
            loss.backward()
            totals[0] += loss.detach()
            totals[1] += tokens
        self.team.add_up(totals)
        self.team.add_up(self.optimizer.gradient).div_(totals[1])
        self.optimizer.step(self.settings.rate_at(step), step / self.settings.max_steps)
        return float(totals[0]), float(totals[1])

    @torch.no_grad()
    def validate(self) -> float:
        self._network.eval()
        totals = torch.zeros(2, device=self._device)
        for loss, tokens in map(self._loss_of, self._valid):
            totals[0] += loss
            totals[1] += tokens
        self.team.add_up(totals)
        return float(totals[0] / totals[1])
