"""Fine-tuning on the new text together with pseudo-data for the old directions (Sun et al. 2019).

The new corpus has a side that the old model can read. That model's translations of this side into
its other languages stand in for the old training text.
"""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from orchestrator.errors import InputError
from orchestrator.languages import Direction
from orchestrator.methods.finetune import Finetune
from orchestrator.plan.settings import Count
from orchestrator.training.setup import TrainingSetup

if TYPE_CHECKING:
    from orchestrator.families.weights import Weights
    from orchestrator.methods.inputs import EpisodeInputs
    from orchestrator.plan.resources import Resources
    from orchestrator.plan.settings import Training


_SIDES = ("sources", "targets")


class Replay(Finetune):
    pseudo_sentences: Count = 20_000  # for each old direction

    name = "replay"
    penalise_forgetting = True
    needs_old_text = True

    def precompute_key(self, settings: Training) -> object:
        return "pseudo-data", self.pseudo_sentences

    def precompute(
        self, inputs: EpisodeInputs, settings: Training, resources: Resources
    ) -> Weights:
        """The pseudo-data, as token ids and sentence lengths for each direction and side."""
        import torch

        from orchestrator.batches.tokens import Bitext
        from orchestrator.engines.translator import Translator

        pivot, text = self._readable_side(inputs)
        translator, vocabulary = Translator(inputs.start), inputs.start.vocabulary

        @cache
        def text_in(code: str) -> list[str]:
            return text if code == pivot else translator.translate(text, Direction(pivot, code), 1)

        tensors = {}
        for direction in inputs.old_data.directions:
            if set(direction) <= {pivot, *vocabulary.targets}:
                pairs = list(zip(*map(text_in, direction), strict=True))
                bitext = Bitext.of(direction, pairs, vocabulary)
                for side in _SIDES:
                    sentences = getattr(bitext, side)
                    tensors[f"{direction}:{side}"] = torch.from_numpy(sentences.ids)
                    tensors[f"{direction}:{side}:lengths"] = torch.from_numpy(sentences.lengths)
        return tensors

    def setup(self, inputs: EpisodeInputs, precomputed: Weights) -> TrainingSetup:
        from orchestrator.batches.tokens import Bitext, Sentences

        def sentences(key: str) -> Sentences:
            return Sentences(precomputed[key].numpy(), precomputed[f"{key}:lengths"].numpy())

        pseudo = [
            Bitext(direction, sentences(f"{direction}:sources"), sentences(f"{direction}:targets"))
            for direction in inputs.old_text
            if f"{direction}:sources" in precomputed
        ]
        return TrainingSetup(inputs.initial_weights, inputs.all_weights, extra_data=pseudo)

    def _readable_side(self, inputs: EpisodeInputs) -> tuple[str, list[str]]:
        """The oldest source language that occurs in the new text, and a sample of its sentences."""
        vocabulary = inputs.data.vocabulary
        for code in inputs.start.vocabulary.sources:
            for bitext in (b for b in inputs.data.train if code in b.direction):
                rows = bitext.spread(self.pseudo_sentences)
                return code, list(bitext.text(code, rows, vocabulary))
        raise InputError("replay needs a corpus with one side in a language that the parent reads")
