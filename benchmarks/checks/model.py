"""A random base and made-up text, so that the check needs no download."""

import itertools
import random
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from orchestrator.batches.tokens import Bitext
from orchestrator.families.architecture import Architecture
from orchestrator.families.network import initial_weights
from orchestrator.languages import Direction
from orchestrator.methods.inputs import EpisodeInputs
from orchestrator.overlays.lineage import Lineage, save_overlay
from orchestrator.overlays.overlay import Header
from orchestrator.overlays.view import View
from orchestrator.plan.settings import PRETRAINED_MASKED, Dimensions, Training
from orchestrator.training.trainer import TrainingData
from orchestrator.vocabulary.framing import Framing
from orchestrator.vocabulary.tokenizer import train_sentencepiece
from orchestrator.vocabulary.vocabulary import Vocabulary

OLD, NEW = Direction("en", "de"), Direction("en", "cs")

_LETTERS = {"en": "bdfghlmw", "de": "bfghknrs", "cs": "čjkpřtvž"}


@dataclass(frozen=True)
class Size:
    dimensions: Dimensions
    rows: int  # of the base's embedding table
    pieces: int  # of each tokenizer
    pairs: int
    steps: int  # of each phase, and of each side of the race
    batch_tokens: int
    sentences: int  # to validate on and to translate
    output_tokens: int  # the limit for each of those


NLLB_600M = Size(
    Dimensions(encoder_layers=12, decoder_layers=12, width=1024, feed_forward=4096, heads=16),
    rows=256_206,
    pieces=8000,
    pairs=30_000,
    steps=50,
    batch_tokens=8192,
    sentences=512,
    output_tokens=32,
)
QWEN_600M = replace(
    NLLB_600M,
    dimensions=Dimensions(decoder_layers=28, width=1024, feed_forward=3072, heads=16),
    rows=151_936,
    pairs=8000,
    steps=20,
)
SMALL = Size(
    Dimensions(encoder_layers=1, decoder_layers=1, width=64, feed_forward=128, heads=2),
    rows=1000,
    pieces=500,
    pairs=300,
    steps=8,
    batch_tokens=200,
    sentences=8,
    output_tokens=8,
)


@dataclass(frozen=True)
class Project:
    """A folder with a base for English and German, to which episodes add Czech."""

    folder: Path
    size: Size

    @property
    def settings(self) -> Training:
        """With one validation, and so one checkpoint, half-way."""
        steps, tokens = self.size.steps, self.size.batch_tokens
        own = {"max_steps": steps, "batch_tokens": tokens, "validate_every": steps // 2}
        return PRETRAINED_MASKED.override(own)

    def make_base(self) -> None:
        """As in NLLB, the languages share a tokenizer and each may be written in every row."""
        model = train_sentencepiece(self.lines("en") + self.lines("de"), self.size.pieces)
        grown = Vocabulary(framing=Framing(scheme="codes")).grow(
            [OLD, OLD.reverse], dict.fromkeys(OLD, model)
        )
        rows = self.size.rows
        languages = {
            c: replace(own, output_ranges=((0, rows),)) for c, own in grown.languages.items()
        }
        architecture = Architecture.of(self.size.dimensions).changed(pretrained=True)
        save_overlay(
            self.new_folder("base"),
            Header(architecture=architecture, trained=[], retention="exact"),
            initial_weights(architecture, rows, seed=0),
            replace(grown, languages=languages, size=rows),
            on=Lineage(),
        )

    def make_vocabulary(self) -> None:
        old, model = (
            self.lineage().vocabulary,
            train_sentencepiece(self.lines("cs"), self.size.pieces),
        )
        vocabulary = old.grow([NEW, NEW.reverse], {"cs": model})
        pieces = vocabulary.target_tokenizer("cs").pieces
        vocabulary.with_outputs("cs", pieces.values()).save(self.new_folder("data"), old)

    @cached_property
    def inputs(self) -> EpisodeInputs:
        vocabulary = self.lineage().vocabulary.load_changes(self.folder / "data")
        return self.inputs_for([NEW, NEW.reverse], vocabulary)

    def inputs_for(self, directions: list[Direction], vocabulary: Vocabulary) -> EpisodeInputs:
        train, valid, held_out = [], [], self.size.sentences
        for direction in directions:
            pairs = list(zip(*map(self.lines, direction), strict=True))
            train.append(Bitext.of(direction, pairs[held_out:], vocabulary))
            valid.append(Bitext.of(direction, pairs[:held_out], vocabulary))
        return EpisodeInputs(self.lineage(), TrainingData(vocabulary, train, valid), {}, seed=0)

    def lineage(self, *episodes: str) -> Lineage:
        return Lineage.open(self.folder / name for name in ("base", *episodes))

    def new_folder(self, name: str) -> Path:
        (self.folder / name).mkdir()
        return self.folder / name

    def lines(self, code: str) -> list[str]:
        """Sentences that translate word for word. The held-out ones come first."""
        chance = random.Random(code)
        syllables = [first + second for first in _LETTERS[code] for second in "aeiou"]
        words = ["".join(chance.choices(syllables, k=3)) for _ in range(self.size.pieces)]
        return [" ".join(words[word] for word in sentence) for sentence in self._sentences]

    def sources(self, view: View) -> list[list[int]]:
        """The held-out sentences as the view's engine takes them."""
        code = view.direction.source
        reader, lines = view.vocabulary.source_tokenizer(code), self.lines(code)
        return [view.frame.around(reader.encode(line)) for line in lines[: self.size.sentences]]

    @cached_property
    def _sentences(self) -> list[list[int]]:
        """Numbers of words, as frequent as Zipf's law has them."""
        chance, words = random.Random(0), range(self.size.pieces)
        shares = list(itertools.accumulate(1 / (word + 1) for word in words))
        return [
            chance.choices(words, cum_weights=shares, k=chance.randint(8, 30))
            for _ in range(self.size.pairs)
        ]
