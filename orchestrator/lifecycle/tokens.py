"""Finds a sentence in the tokens that a version trained on, and writes them again without it.

Each folder of a data stage has aligned streams of token ids, one for each side and tokenizer.
"""

import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from orchestrator.batches.tokens import SOFT_LABEL, Sentences
from orchestrator.corpora.heldout import HELD_OUT_FILE
from orchestrator.lifecycle.lines import without_pairs
from orchestrator.lifecycle.sentence import Sentence, words_of
from orchestrator.overlays.lineage import Lineage
from orchestrator.store.models import StoredModel
from orchestrator.store.records import Version
from orchestrator.store.stages import Stage, Stages
from orchestrator.text.training import SpanReplacer
from orchestrator.vocabulary.tokenizer import Tokenizer

_STAND_IN = re.compile(r"(?<= )x\d+(?= )")  # as `words_of` spells it
_ANY_STAND_IN = "x0"  # their numbers depend on the text around the sentence


@dataclass(frozen=True)
class FoundTokens:
    stage: Stage
    rows: Mapping[Path, set[int]]  # to remove, by folder within the stage
    was_trained_on: bool  # if not, the rows only resemble the sentence
    held_out: bytes | None  # the stage's held-out text without the sentence, if it had it

    @classmethod
    def of(cls, model: StoredModel, version: Version, stage: Stage, sentence: Sentence) -> Self:
        folder = stage.folder()
        start = Lineage.open(model.version_folder(v.version) for v in model.built_on(version))
        vocabulary = start.vocabulary.load_changes(folder)
        sides = {
            "sources": [vocabulary.source_tokenizer(way.source) for way in version.trained],
            "targets": [vocabulary.target_tokenizer(way.target) for way in version.trained],
        }
        # Training reads stand-ins in place of spans such as addresses, and loses unknown letters.
        forms = {sentence.text}
        for way in version.trained:
            forms.update(SpanReplacer(vocabulary, way, [way])((sentence.text, sentence.text)))
        forms |= {
            tokenizer.decode(tokenizer.encode(form))
            for tokenizer in [*sides["sources"], *sides["targets"]]
            for form in forms
        }
        spellings = {words for words in map(_words, forms) if 2 * len(words) > len(sentence.words)}

        rows: dict[Path, set[int]] = {}
        originals, copies = set(spellings), []
        for part in sorted({file.parent for file in folder.rglob("*.ids")}):
            name = part.relative_to(folder)
            is_altered = not re.fullmatch(r"(part-)?\d+", part.name)  # examples made from pairs
            for row, texts in enumerate(_lines(part, sides)):
                if any(spelling in text for text in texts for spelling in spellings):
                    rows.setdefault(name, set()).add(row)
                    originals.update(texts)
                elif is_altered or any(_ANY_STAND_IN in text for text in texts):
                    copies.append((name, row, texts, is_altered))
        was_trained_on, word_sets = bool(rows), [set(text.split()) for text in originals]
        for name, row, texts, is_altered in copies:
            if (was_trained_on or not is_altered) and _is_a_copy(texts, word_sets, is_altered):
                rows.setdefault(name, set()).add(row)
        held_out, count = without_pairs((folder / HELD_OUT_FILE).read_bytes(), sentence.is_in)
        return cls(stage, rows, was_trained_on, held_out if count else None)

    @property
    def count(self) -> int:
        return sum(map(len, self.rows.values()))

    def rewritten(self, stages: Stages) -> Stage | None:
        """A new stage without the sentence. None if a whole corpus would be left empty."""
        folder = self.stage.folder()
        for name, rows in self.rows.items():
            if len(rows) == len(Sentences.read(_streams(folder / name)[0])):
                return None
        removed = {name.as_posix(): sorted(rows) for name, rows in self.rows.items()}
        stage = stages.stage("erased", self.stage.name, removed, str(self.held_out))
        with stage.building() as draft:
            for name in (file.relative_to(folder) for file in self.stage.files()):
                (draft / name).parent.mkdir(exist_ok=True)
                if name.parent not in self.rows:
                    shutil.copyfile(folder / name, draft / name)
            for name, rows in self.rows.items():
                _copy_without(folder / name, draft / name, rows)
            if self.held_out:
                (draft / HELD_OUT_FILE).write_bytes(self.held_out)
        return stage


def _words(text: str) -> str:
    return _STAND_IN.sub(_ANY_STAND_IN, words_of(text))


def _streams(part: Path) -> list[Path]:
    return [file.with_suffix("") for file in sorted(part.glob("*.ids"))]


def _lines(part: Path, sides: Mapping[str, Sequence[Tokenizer]]) -> Iterator[set[str]]:
    """The words of each pair's sides. A stream is named for its side, or for its tokenizer."""
    readers: list[tuple[Sentences, Tokenizer]] = []
    for stream in _streams(part):
        fitting = {
            id(tokenizer): tokenizer
            for side, tokenizers in sides.items()
            for tokenizer in tokenizers
            if stream.name == side or stream.name.endswith(tokenizer.name)
        }
        readers += [(Sentences.read(stream), tokenizer) for tokenizer in fitting.values()]
    for row in range(len(readers[0][0])):
        yield {_words(tokenizer.decode(sentences[row])) for sentences, tokenizer in readers}


def _is_a_copy(texts: set[str], originals: Sequence[set[str]], is_altered: bool) -> bool:
    """Whether a side has half of an original's words, and, unless it is altered, no others."""
    sides = [set(text.split()) - {_ANY_STAND_IN} for text in texts]
    return any(
        2 * len(words & original) >= len(original) and (is_altered or words <= original)
        for words in sides
        for original in filter(None, originals)
    )


def _copy_without(part: Path, copy: Path, rows: set[int]) -> None:
    for stream in _streams(part):
        sentences = Sentences.read(stream)
        stays = np.isin(np.arange(len(sentences)), list(rows), invert=True)
        lengths = sentences.lengths
        Sentences(sentences.ids[stays.repeat(lengths)], lengths[stays]).append_to(
            copy / stream.name
        )
        if stream.name == "targets" and (labels := part / "soft_labels").exists():
            np.fromfile(labels, SOFT_LABEL)[stays.repeat(lengths + 1)].tofile(copy / labels.name)
