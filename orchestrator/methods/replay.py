"""Fine-tuning on the new text together with pseudo-data that the parent makes (Sun et al. 2019).

The new corpus has a side that the parent can read. The parent's translations of that side into
the other old languages stand in for the old training text.
"""

from functools import cache

import torch

from orchestrator.data.tokens import Bitext, Sentences
from orchestrator.engines.translator import Translator
from orchestrator.errors import InputError
from orchestrator.languages import Direction
from orchestrator.methods.finetune import Finetune
from orchestrator.methods.ground import Ground
from orchestrator.models.weights import Weights
from orchestrator.plan.resources import Resources
from orchestrator.plan.settings import Training
from orchestrator.training.lesson import Lesson

_SIDES = ("sources", "targets")


class Replay(Finetune):
    def study_inputs(self, settings: Training) -> object:
        return "pseudo-data", self.knobs.pseudo_sentences

    def study(self, ground: Ground, settings: Training, resources: Resources) -> Weights:
        pivot, text = self._readable_side(ground)
        translator, vocabulary = Translator(ground.parent), ground.parent.vocabulary

        @cache
        def text_in(code: str) -> list[str]:
            return text if code == pivot else translator.translate(text, Direction(pivot, code), 1)

        study = {}
        for way in (bitext.direction for bitext in ground.old_task.train):
            if set(way) <= {pivot, *vocabulary.targets}:
                bitext = Bitext.of(way, list(zip(*map(text_in, way), strict=True)), vocabulary)
                for side in _SIDES:
                    study[f"{way}:{side}"] = torch.from_numpy(getattr(bitext, side).ids)
                    study[f"{way}:{side}:lengths"] = torch.from_numpy(getattr(bitext, side).lengths)
        return study

    def lesson(self, ground: Ground, study: Weights) -> Lesson:
        def sentences(key: str) -> Sentences:
            return Sentences(study[key].numpy(), study[f"{key}:lengths"].numpy())

        pseudo = [
            Bitext(way, *(sentences(f"{way}:{side}") for side in _SIDES))
            for way in ground.old_text
            if f"{way}:sources" in study
        ]
        return Lesson(ground.start, ground.everything, more_text=pseudo)

    def _readable_side(self, ground: Ground) -> tuple[str, list[str]]:
        """The parent's oldest source language in the new text, and an even sample of that side."""
        vocabulary = ground.task.vocabulary
        for code in ground.parent.vocabulary.sources:
            for bitext in (b for b in ground.task.train if code in b.direction):
                side, tokenizer = (
                    (bitext.sources, vocabulary.reader(code))
                    if code == bitext.direction.source
                    else (bitext.targets, vocabulary.writer(code))
                )
                count = min(len(side), self.knobs.pseudo_sentences)
                return code, [tokenizer.decode(side[n * len(side) // count]) for n in range(count)]
        raise InputError("replay needs a corpus with one side in a language that the parent reads")
