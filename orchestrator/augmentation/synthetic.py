"""Parallel text of which a model wrote one side, and which passed the text layer's checks."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from orchestrator.batches.tokens import Bitext
from orchestrator.corpora.heldout import load_held_out
from orchestrator.engines.translator import Translator
from orchestrator.evaluation.outputs import cached_leg
from orchestrator.languages import Direction, Pair
from orchestrator.progress import Progress, Watcher
from orchestrator.text.layer import Text
from orchestrator.text.training import SpanReplacer
from orchestrator.vocabulary.vocabulary import Vocabulary
from orchestrator.workspace.revisions import stored_tests
from orchestrator.workspace.workspace import Workspace

_SHARD_LINES = 1000


@dataclass
class Teacher:
    """Translates training text in one direction, and counts what it has to drop.

    Each shard of lines is kept in the store, so that an interrupted run goes on where it was.
    """

    translator: Translator
    direction: Direction
    workspace: Workspace
    task: str
    watch: Watcher
    read: int = 0
    dropped: Counter[str] = field(default_factory=Counter)

    def translate(self, lines: Iterable[str], total: int) -> Iterator[tuple[str, str | None]]:
        """Each line's translation, and what is wrong with it if anything is."""
        translator, direction, remaining, done = self.translator, self.direction, iter(lines), 0
        stages, precision = self.workspace.model.stages, translator.precision(direction)
        translate_leg = partial(cached_leg, stages, translator, precision, kind="synthetic")
        while texts := list(itertools.islice(remaining, _SHARD_LINES)):
            self.watch(Progress(self.task, done, total))
            done += len(texts)
            for result in translator.through_legs(list(map(Text, texts)), direction, translate_leg):
                yield result.candidates[0], next((w.kind for w in result.warnings), None)

    def pairs(self, lines: Iterable[Pair], total: int, language: str) -> Iterator[Pair]:
        """Each pair with its first side translated. The second is in `language`, and stays."""
        held_out = _held_out_sentences(self.workspace, language)
        lines, sources = itertools.tee(lines)
        translations = self.translate((source for source, _ in sources), total)
        for (_, other), (translation, fault) in zip(lines, translations, strict=True):
            self.read += 1
            if reason := "in_valid_or_test" if other in held_out else fault:
                self.dropped[reason] += 1
            else:
                yield translation, other

    def finish(self, remark: str = "") -> None:
        kept = f"kept {self.read - self.dropped.total():,} of {self.read:,}"
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.dropped.most_common())
        note = "; ".join(filter(None, [kept, reasons and f"dropped {reasons}", remark]))
        self.watch(Progress(self.task, self.read, self.read, note, finished=True))


def _held_out_sentences(workspace: Workspace, language: str) -> set[str]:
    """A language's validation and test sentences, of the episode and of what it is built on."""
    model, folders = workspace.model, [*workspace.start().folders, workspace.data.folder()]
    texts = [sets for folder in folders for sets in load_held_out([folder]).values()]
    # A plan's test text may have changed since these versions were made.
    texts += [stored_tests(model, [model.version(number)]) for number in workspace.built_on]
    return {
        pair[direction.index(language)]
        for sets in texts
        for direction, pairs in sets.items()
        if language in direction
        for pair in pairs
    }


def tokenised(
    direction: Direction, pairs: Iterable[Pair], vocabulary: Vocabulary, tag: Sequence[int] = ()
) -> Iterator[Bitext]:
    """In chunks, with stand-ins for protected spans, and with `tag` before each source."""
    masked = map(SpanReplacer(vocabulary, direction, [direction]), pairs)
    while chunk := list(itertools.islice(masked, _SHARD_LINES)):
        yield Bitext.of_fitting(direction, chunk, vocabulary, tag)
