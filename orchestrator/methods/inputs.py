"""What an episode gives its method: the weights to start from, and the text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from orchestrator.batches.tokens import Bitext
from orchestrator.errors import InputError
from orchestrator.families.adapters import is_adapter
from orchestrator.families.architecture import Architecture
from orchestrator.families.weights import Masks, Weights
from orchestrator.languages import Direction, Pair
from orchestrator.methods.new_rows import extend_tables, pieces_from, start_letters, start_namesakes
from orchestrator.overlays.changes import Change
from orchestrator.overlays.lineage import Lineage
from orchestrator.overlays.patch import Patch
from orchestrator.training.setup import Trainable
from orchestrator.training.trainer import TrainingData


@dataclass(frozen=True)
class EpisodeInputs:
    """Weights go by transformers' names. A "row" is one token's row in an embedding table."""

    start: Lineage  # the base, and any overlays that the episode builds on
    data: TrainingData  # the new text, under a vocabulary that includes the new languages
    old_text: Mapping[Direction, Sequence[Pair]]  # validation text of the directions to protect
    seed: int

    @property
    def architecture(self) -> Architecture:
        return self.start.architecture

    @property
    def old_rows(self) -> int:
        """The number of embedding rows before the episode."""
        return self.start.vocabulary.size

    @cached_property
    def old_weights(self) -> Weights:
        """The weights before the episode, which may be in half precision. Do not change them."""
        return self.start.weights()

    @cached_property
    def initial_weights(self) -> Weights:
        """The old weights, with embedding rows added for the new tokens."""
        vocabulary = self.data.vocabulary
        if vocabulary.size == self.old_rows:
            return dict(self.old_weights)
        # Mapped apart from `old_weights`, so that their pages are let go once they are copied.
        mapped = self.start.weights(only=self.architecture.tables)
        tables = {name: mapped[name] for name in self.architecture.tables}
        # Aligned pieces are of no use where the encoder and the decoder have different ids.
        is_split = vocabulary.framing.split
        tables = extend_tables(
            tables, vocabulary.size, [] if is_split else self.data.train, self.seed
        )
        if not is_split:
            start_namesakes(tables, vocabulary, self.start.vocabulary)
        start_letters(tables, vocabulary, self.old_rows)
        return self.old_weights | tables

    @property
    def matrices(self) -> Weights:
        """The old attention and feed-forward matrices: the only weights that a mask may cover."""
        return {
            name: weight
            for name, weight in self.old_weights.items()
            if self.architecture.is_linear(name) and weight.ndim == 2 and not is_adapter(name)
        }

    @property
    def new_rows(self) -> Masks:
        """For `TrainingSetup.trainable`: in each embedding table, the rows of the new tokens."""
        return self._in_each_table(torch.arange(self.data.vocabulary.size) >= self.old_rows)

    @property
    def new_pieces(self) -> dict[int, str]:
        """By row, those of the languages that are added to a checkpoint."""
        if not (self.start.overlays and self.architecture.pretrained):
            return {}
        return pieces_from(self.data.vocabulary, self.old_rows)

    @property
    def anchors(self) -> list[Bitext]:
        """The text on which the model is to stay as it is; see `augmentation/anchoring.py`."""
        return [bitext for bitext in self.data.train if bitext.soft_labels is not None]

    @property
    def own_text(self) -> list[Bitext]:
        """The rest of the training text."""
        return [bitext for bitext in self.data.train if bitext.soft_labels is None]

    @property
    def absent_rows(self) -> Masks:
        """In each embedding table, the old rows of the tokens that `own_text` lacks."""
        is_absent = torch.arange(self.data.vocabulary.size) < self.old_rows
        for side in (side for text in self.own_text for side in (text.sources, text.targets)):
            is_absent[np.unique(side.ids).astype(np.int64)] = False
        return self._in_each_table(is_absent)

    @property
    def all_weights(self) -> Trainable:
        """For `TrainingSetup.trainable`: every weight that can be learned."""
        return {name: None for name in self.old_weights if self.architecture.is_learned(name)}

    @property
    def old_data(self) -> TrainingData:
        """`old_text`, tokenised for training."""
        if not self.old_text:
            raise InputError(
                "this method needs valid text for an old direction; give the base some"
            )
        vocabulary = self.start.vocabulary
        bitexts = [Bitext.of(*text, vocabulary) for text in self.old_text.items()]
        return TrainingData(vocabulary, bitexts, bitexts)

    def padded(self, weights: Weights, value: float) -> Weights:
        """Extend tensors of the old weights' shapes by the new rows, filled with `value`."""
        room = (0, 0, 0, self.data.vocabulary.size - self.old_rows)
        tables = weights.keys() & self.architecture.tables
        return weights | {n: torch.nn.functional.pad(weights[n], room, value=value) for n in tables}

    def patch(
        self,
        weights: Weights,
        masks: Masks | None = None,
        changes: Mapping[str, Change] | None = None,
    ) -> Patch:
        """A patch of the new rows of `weights`, their values under `masks`, and `changes`."""
        old_rows = dict.fromkeys(self.architecture.tables, self.old_rows)
        return replace(Patch.take(weights, masks or {}, old_rows), changes=dict(changes or {}))

    def _in_each_table(self, rows: torch.Tensor) -> Masks:
        widths = {name: self.old_weights[name].shape[1] for name in self.architecture.tables}
        return {name: rows[:, None].expand(-1, width) for name, width in widths.items()}
