"""Keeps a known direction's general quality while it is adapted, with no old training text.

General sentences are mixed into the training text. On them the model learns no translation, but
the token probabilities that it had before (self-distillation).
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from orchestrator.augmentation.mixing import Mixture, mixed_stage, mixing
from orchestrator.augmentation.synthetic import tokenised
from orchestrator.batches.tokens import Bitext
from orchestrator.corpora.general import packaged_sentences
from orchestrator.corpora.heldout import ANCHOR, KeptText, load_renamed, load_texts
from orchestrator.engines.forced import ForcedDecoder
from orchestrator.engines.pool import EnginePool
from orchestrator.evaluation.generalist import SHARD_LINES, Generalist
from orchestrator.languages import Direction
from orchestrator.plan.schema import GENERAL_SHARE
from orchestrator.progress import Progress, Watcher
from orchestrator.store.stages import Stage
from orchestrator.workspace.data_index import part_folder
from orchestrator.workspace.evaluators import translator_of
from orchestrator.workspace.workspace import Workspace


@dataclass(frozen=True)
class Anchoring:
    name: str
    workspace: Workspace
    directions: Sequence[Direction]
    tokens: int  # target tokens that the longest trial reads of each direction
    # Post-edits are anchored to the direction as it is now. The pull towards the generalist would
    # outweigh so little text, and undo what earlier episodes taught.
    continues: bool

    @property
    def output(self) -> Stage:
        text = packaged_sentences(ANCHOR)
        amount = self.tokens, GENERAL_SHARE
        return mixed_stage(self.workspace, "general", self.directions, amount, self.continues, text)

    def __call__(self, watch: Watcher) -> None:
        model = self.workspace.model
        translator = translator_of(model, self.workspace.built_on, EnginePool(memory=0))
        with mixing(self.workspace, self.output) as mixture:
            folders = [*translator.lineage.folders, mixture.folder]
            given = [text for text in load_texts(folders) if text.split == ANCHOR]
            for direction in self.directions:
                renamed = load_renamed(folders, direction)
                generalist = Generalist(translator, direction, model.stages, renamed)
                texts = [text for text in given if text.direction == direction]
                self._anchor(generalist, texts, mixture, watch)

    def _anchor(
        self, generalist: Generalist, given: list[KeptText], mixture: Mixture, watch: Watcher
    ) -> None:
        direction, wanted = generalist.direction, round(self.tokens * GENERAL_SHARE)
        task, chunks = f"{self.name}: general text for {direction}", list[Bitext]()
        watch(Progress(task, 0, wanted))
        for chunk in _in_turn(_sources_of_anchors(generalist, given, mixture)):
            chunks.append(chunk)
            if (made := sum(chunk.labels for chunk in chunks)) >= wanted:
                break
            watch(Progress(task, made, wanted))
        if made := sum(chunk.labels for chunk in chunks):
            new = sum(bitext.labels * bitext.weight for bitext in mixture.text_of(direction))
            weight = new / made * GENERAL_SHARE / (1 - GENERAL_SHARE)
            # A part has soft labels for all its pairs or for none.
            soft = [chunk for chunk in chunks if chunk.soft_labels is not None]
            hard = [chunk for chunk in chunks if chunk.soft_labels is None]
            if self.continues:
                parent = ForcedDecoder(generalist.translator.lineage.view(direction))
                soft = [parent.read(chunk)[0] for chunk in soft]
                _rehearse(parent, (self.tokens - wanted) / new, mixture)
            pairs = sum(mixture.add("general", direction, p, weight=weight) for p in (soft, hard))
            note = f"mixed in {pairs:,} sentences"
        else:
            note = f"warning: {generalist.why_none()}"
        watch(Progress(task, wanted, wanted, note, finished=True))


def _rehearse(parent: ForcedDecoder, passes: float, mixture: Mixture) -> None:
    """Hold the direction to what it now makes of its earlier text, where that was mixed in.

    The references would go on teaching it, and so change lines that no post-edit is about.
    """
    for number, part in enumerate(mixture.index.parts):
        if (part.origin, part.direction) == ("earlier", parent.view.direction):
            text = Bitext.read(part_folder(mixture.folder, number), part.direction, part.weight)
            sample, _ = parent.read(text.take(text.spread(math.ceil(passes * text.size))))
            mixture.add("rehearsed", part.direction, [sample], weight=text.size / len(sample))


def _sources_of_anchors(
    generalist: Generalist, given: list[KeptText], mixture: Mixture
) -> Iterator[Iterator[Bitext]]:
    """For the package's text and for the user's, the tokenised chunks. All are made on demand."""
    packaged = generalist.translate(generalist.packaged(ANCHOR), in_haste=True)
    yield (sound.tokens for sound in packaged)
    for text in given:
        if text.is_translated:
            starts = range(0, len(text.pairs), SHARD_LINES)  # so that the texts share equally
            shards = [text.pairs[start : start + SHARD_LINES] for start in starts]
            chunks = map(partial(tokenised, text.direction, vocabulary=mixture.vocabulary), shards)
            yield itertools.chain.from_iterable(chunks)
        else:
            lines = (source for source, _ in text.pairs)
            yield (sound.tokens for sound in generalist.translate(lines, in_haste=True))


def _in_turn(streams: Iterator[Iterator[Bitext]]) -> Iterator[Bitext]:
    rounds = itertools.zip_longest(*streams)
    return (chunk for chunks in rounds for chunk in chunks if chunk is not None)
