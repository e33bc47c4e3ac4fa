"""Plain text in one language, a sentence or a short paragraph to a line."""

import itertools
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from orchestrator.corpora.archives import is_zip
from orchestrator.corpora.cleaning import MAX_CHARACTERS, CleaningStats, repeats, with_progress
from orchestrator.corpora.corpus import Corpus
from orchestrator.corpora.filenames import codes_in, split_ending, uncompressed
from orchestrator.corpora.identification import Identifier
from orchestrator.corpora.readers import is_plain_text
from orchestrator.corpora.readers.files import text_lines
from orchestrator.corpora.sources import Location, MissingFile, Split
from orchestrator.corpora.twins import twin_key
from orchestrator.errors import InputError
from orchestrator.formats.lines import normalize
from orchestrator.languages import closest, english_name, primary
from orchestrator.progress import Watcher, unwatched

_IDENTIFIED_LINES = 200


class _TextFiles(Location):
    """A path to plain text: a file, a prefix, a folder or a glob. Both `languages` are the same."""

    def files(self) -> list[Path]:
        """A folder's or glob's files that name the language, or else those that name none."""
        if named := self._named_files():
            if not is_plain_text(named[0]) or is_zip(named[0].name):
                raise InputError(f"{self.path}: this must be plain text, a sentence to a line")
            return named
        code, labelled, unlabelled = self.languages[0], [], []
        for name, file in sorted(self._matches()):
            codes = codes_in(name, self.languages)
            if is_plain_text(file) and closest(code, [split_ending(name)[1], *codes]):
                labelled.append(file)
            elif uncompressed(name).suffix.lower() == ".txt" and not codes:
                unlabelled.append(file)
        if not (labelled or unlabelled):
            raise MissingFile(f"{self.path} has no file that ends in .{code} or .txt")
        return labelled or unlabelled

    def _spellings(self) -> list[list[str]]:
        return [[self.path, *self._names(self.languages[0])]]


def text_location(given: str | Sequence[str], language: str, folder: Path) -> Split:
    paths = [given] if isinstance(given, str) else dict.fromkeys(given)
    return Split(tuple(_TextFiles(path, (language, language), folder) for path in paths))


class Monolingual:
    """Plain text that has been read once. Only which of its lines are usable stays in memory.

    A line that the episode's `corpora` have is dropped: they translate it, or hold it out. So is
    a twin of one that they hold out.
    """

    def __init__(
        self, language: str, location: Split, corpora: Sequence[Corpus], watch: Watcher = unwatched
    ) -> None:
        self.language, self.location, self._watch = language, location, watch
        in_language = [corpus for corpus in corpora if language in corpus.spec.pair]
        held_out, trained = list[str](), array("q")
        for corpus in in_language:
            side = corpus.spec.pair.index(language)
            held_out.extend(p[side] for pairs in corpus.held_out.values() for p in pairs)
            trained.extend(hash(pair[side]) for pair in corpus.training_pairs())
        lines = np.fromiter(
            ((hash(line), twin_key(line[:MAX_CHARACTERS]), len(line)) for line in self._lines()),
            (np.int64, 3),
        )
        hashes, twin_keys, lengths = lines.T
        faults = {
            "empty": lengths == 0,
            "too_long": lengths > MAX_CHARACTERS,
            "duplicate": repeats(hashes),
            "in_valid_or_test": np.isin(hashes, list(map(hash, held_out))),
            "twin_of_held_out": np.isin(twin_keys, list(map(twin_key, held_out))),
            "in_train": np.isin(hashes, trained),
        }
        self._usable, dropped = np.ones(len(lines), bool), {}
        for reason, has_it in faults.items():
            if count := int((self._usable & has_it).sum()):
                dropped[reason] = count
                self._usable &= ~has_it
        self.stats = CleaningStats(len(lines), dropped)
        if not self.stats.kept:
            raise InputError(f"{location.path}: no usable line ({self.stats.reasons})")
        self._check_language({code for corpus in in_language for code in corpus.spec.pair})

    def sample(self, count: int) -> Iterator[str]:
        """Up to `count` usable lines, evenly spaced over the whole text."""
        usable, chosen = np.flatnonzero(self._usable), np.zeros(len(self._usable), bool)
        count = min(count, len(usable))
        chosen[usable[np.arange(count) * len(usable) // count]] = True
        return itertools.compress(self._lines(), chosen)

    def _lines(self) -> Iterator[str]:
        files = dict.fromkeys(file.resolve() for file in self.location.files())
        lines = map(normalize, itertools.chain(*map(text_lines, files)))
        return with_progress(lines, f"reading plain text in {self.language}", "lines", self._watch)

    def _check_language(self, languages: set[str]) -> None:
        """Refuse text in a pair's other language, which would teach the model to copy it."""
        identifier = Identifier(sorted(languages))
        if identifier.knows(self.language):
            found = Counter(map(identifier.surely, self.sample(_IDENTIFIED_LINES)))
            [(likeliest, count)] = found.most_common(1)
            if likeliest and likeliest != primary(self.language) and count > found.total() / 2:
                raise InputError(
                    f"{self.location.path} is in {english_name(likeliest)}, not in "
                    f"{english_name(self.language)}; correct its path in the plan"
                )
