"""The index of a data stage: which training text it holds, and where."""

from collections import Counter
from collections.abc import Container
from pathlib import Path
from typing import Literal, Self

from orchestrator.batches.tokens import Bitext, read_tokens
from orchestrator.corpora.heldout import CORRECTIONS, load_held_out
from orchestrator.languages import Direction
from orchestrator.overlays.lineage import Lineage
from orchestrator.store.records import Record, Settings
from orchestrator.text.training import SpanReplacer
from orchestrator.training.trainer import TrainingData
from orchestrator.vocabulary.vocabulary import Vocabulary

INDEX_FILE = "corpora.json"

# "rehearsed" text is a sample of the "earlier", with soft labels, and is trained on in its place.
Origin = Literal["back_translated", "taught", "earlier", "rehearsed", "general"]
_ANCHORS = "rehearsed", "general"


class MixedText(Record):
    """Training text that was mixed in with the plan's corpora."""

    origin: Origin
    direction: Direction
    pairs: int
    weight: float  # what each pair counts for in sampling


class DataIndex(Record):
    # For each of the plan's corpora: its languages in the order of the columns, and its directions.
    corpora: list[tuple[Direction, list[Direction]]]
    parts: list[MixedText] = []
    term_examples: list[tuple[Direction, float]] = []  # the direction and weight of each folder
    renamed: dict[str, str] = {}  # the words that post-edits replace, and with what

    @classmethod
    def of(cls, stage: Path) -> Self:
        return cls.read(stage / INDEX_FILE)

    def save(self, stage: Path) -> None:
        self.write(stage / INDEX_FILE)

    def read_text(
        self, stage: Path, vocabulary: Vocabulary, only: Container[Direction] | None = None
    ) -> list[Bitext]:
        """The corpora and then the parts, in all directions or `only` in some."""
        corpora = [
            read_tokens(stage / str(number), pair, direction, vocabulary)
            for number, (pair, directions) in enumerate(self.corpora)
            for direction in directions
            if only is None or direction in only
        ]
        replaced = {("earlier", p.direction) for p in self.parts if p.origin == "rehearsed"}
        return corpora + [
            Bitext.read(part_folder(stage, number), part.direction, part.weight)
            for number, part in enumerate(self.parts)
            if (only is None or part.direction in only)
            and (part.origin, part.direction) not in replaced
        ]

    @property
    def anchored(self) -> list[Direction]:
        return list(dict.fromkeys(p.direction for p in self.parts if p.origin == "general"))

    def without_anchors(self) -> Self:
        """The index less its anchors. They are mixed in last, so other parts keep their numbers."""
        return self.changed(parts=[part for part in self.parts if part.origin not in _ANCHORS])

    @property
    def summary(self) -> Settings:
        """What was mixed in, for a version's settings."""
        pairs = Counter[str]()
        for part in self.parts:
            pairs[f"{part.origin}_pairs"] += part.pairs
        renamed = ", ".join(f"{old} to {new}" for old, new in self.renamed.items())
        return {**pairs, **({"renamed": renamed} if renamed else {})}


def part_folder(stage: Path, number: int) -> Path:
    return stage / f"part-{number}"


def terms_folder(stage: Path, number: int) -> Path:
    return stage / f"terms-{number}"


def load_training_data(stage: Path, start: Lineage) -> TrainingData:
    vocabulary = start.vocabulary.load_changes(stage)
    train, valid = DataIndex.of(stage).read_text(stage, vocabulary), []
    held_out = load_held_out([*start.folders, stage])["valid"]
    corrections = load_held_out([stage]).get(CORRECTIONS, {})
    for direction in dict.fromkeys(bitext.direction for bitext in train):
        pairs = held_out[direction] + corrections.get(direction, [])
        masked = list(map(SpanReplacer(vocabulary, direction, [direction]), pairs))
        valid.append(Bitext.of(direction, masked, vocabulary))
    listed = enumerate(DataIndex.of(stage).term_examples)
    terms = [Bitext.read(terms_folder(stage, number), *entry) for number, entry in listed]
    return TrainingData(vocabulary, train, valid, terms)
