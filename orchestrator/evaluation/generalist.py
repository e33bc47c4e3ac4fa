"""The view that an adapted direction must stay close to on general text, and what it writes."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from orchestrator.batches.tokens import Bitext
from orchestrator.corpora.general import packaged_sentences
from orchestrator.corpora.renames import has_any
from orchestrator.engines.ctranslate_spec import is_expressible
from orchestrator.engines.forced import ForcedDecoder, LogProbabilities
from orchestrator.engines.translator import BEAM, Translator
from orchestrator.evaluation.outputs import cached_leg
from orchestrator.languages import Direction, Pair, english_name, primary
from orchestrator.overlays.view import View
from orchestrator.precision import Precision
from orchestrator.store.stages import Stages
from orchestrator.text.layer import Text, TextTranslation
from orchestrator.text.scripts import weighted_length
from orchestrator.text.training import SpanReplacer

_TRIAL_LINES = 24  # that show whether it can translate a text at all
SHARD_LINES = 200
# A translation is sound if it has no warning, and is within these limits.
_LEAST_CONFIDENCE = -1.0  # mean log-probability of a token, for a model that a plan trained
_LENGTH_RATIOS = 0.6, 2.0


@dataclass(frozen=True)
class Sound:
    """Translations that are good enough to be kept."""

    pairs: list[Pair]
    tokens: Bitext  # with the view's soft labels
    scores: list[LogProbabilities]

    def where(self, keeps: Iterable[bool]) -> "Sound":
        rows = [row for row, is_kept in enumerate(keeps) if is_kept]
        return Sound(
            [self.pairs[n] for n in rows], self.tokens.take(rows), [self.scores[n] for n in rows]
        )


@dataclass(frozen=True)
class Generalist:
    """A direction as it was before any anchored episode; see `Lineage.general_view`.

    A model that was trained on little text cannot translate general text. There is then nothing
    to keep, and its errors must not be taught or demanded, so only sound translations are used.
    """

    translator: Translator
    direction: Direction
    stages: Stages
    renamed: Collection[str] = ()  # words of its own that post-edits have replaced since
    precision: Precision = "float32"

    @cached_property
    def view(self) -> View:
        return self.translator.lineage.general_view(self.direction)

    @property
    def has_packaged_text(self) -> bool:
        return primary(self.direction.source) == "en" or self._into_source is not None

    def packaged(self, split: str) -> Iterator[str]:
        """The package's sentences, in the model's own translation if the source is not English."""
        sentences = iter(packaged_sentences(split))
        if primary(self.direction.source) == "en":
            yield from sentences
        elif self._into_source:
            writer = Generalist(self.translator, self._into_source, self.stages)
            for sound in writer.translate(sentences, in_haste=True):
                yield from (output for _, output in sound.pairs)

    def why_none(self) -> str:
        """The reason why there are no sound translations, and the remedy."""
        if not self.has_packaged_text:
            language = english_name(self.direction.source)
            remedy = "give 200 sentences or more as general"
            return f"the model cannot write general text in {language}; {remedy}"
        return "the model could not translate general text before, so there is none to keep"

    def translate(self, lines: Iterator[str], in_haste: bool = False) -> Iterator[Sound]:
        """Shard by shard, and nothing if under half of the first lines come out sound.

        `in_haste` decodes greedily, and a float32 base in int8: good enough for training text.
        """
        trial = list(itertools.islice(lines, _TRIAL_LINES))
        if not trial or 2 * len((first := self._sound(trial, in_haste)).pairs) < len(trial):
            return
        yield self._up_to_date(first)
        while shard := list(itertools.islice(lines, SHARD_LINES)):
            yield self._up_to_date(self._sound(shard, in_haste))

    def read(self, pairs: Sequence[Pair]) -> tuple[Bitext, list[LogProbabilities]]:
        """`ForcedDecoder.read`, for text as the text layer passes it on."""
        masked = list(map(self._replacer, pairs))
        return self._decoder.read(Bitext.of(self.direction, masked, self.view.vocabulary))

    def _sound(self, lines: list[str], in_haste: bool) -> Sound:
        precision = self.view.architecture.precision if in_haste else self.precision
        if in_haste and precision == "float32" and is_expressible(self.view):
            precision = "int8"
        texts, beam = list(map(Text, lines)), 1 if in_haste else BEAM
        made = cached_leg(self.stages, self.translator, precision, self.view, texts, beam)
        pairs = [
            (line, translation.candidates[0])
            for line, translation in zip(lines, made, strict=True)
            if self._looks_right(line, translation)
        ]
        read = Sound(pairs, *self.read(pairs))
        # Label smoothing makes many published models unsure even of their good translations.
        base = self.translator.lineage.overlays[0]
        if base.header.architecture.pretrained and base.vocabulary.covers(self.direction):
            return read
        return read.where(float(score.mean()) >= _LEAST_CONFIDENCE for score in read.scores)

    def _up_to_date(self, sound: Sound) -> Sound:
        return sound.where(not has_any(output, self.renamed) for _, output in sound.pairs)

    def _looks_right(self, source: str, translation: TextTranslation) -> bool:
        output, (least, most) = translation.candidates[0], _LENGTH_RATIOS
        is_whole = least <= weighted_length(output) / weighted_length(source) <= most
        return is_whole and not translation.warnings

    @cached_property
    def _into_source(self) -> Direction | None:
        """From English into the source language, if one network translates that."""
        lineage = self.translator.lineage
        direction = Direction(lineage.vocabulary.find("en") or "en", self.direction.source)
        return direction if lineage.is_direct(direction) else None

    @cached_property
    def _decoder(self) -> ForcedDecoder:
        return ForcedDecoder(self.view)

    @cached_property
    def _replacer(self) -> SpanReplacer:
        return SpanReplacer(self.view.vocabulary, self.direction, [self.direction])
