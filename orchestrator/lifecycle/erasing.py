"""Erases a sentence from all the text that a model keeps. Weights cannot unlearn it."""

import json
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from orchestrator.corpora.heldout import HELD_OUT_FILE
from orchestrator.lifecycle.lines import without_pairs, without_samples
from orchestrator.lifecycle.sentence import Sentence
from orchestrator.lifecycle.tokens import FoundTokens
from orchestrator.memory.index import read_entries, write_entries
from orchestrator.store.garbage import cached_text
from orchestrator.store.glossaries import Glossary
from orchestrator.store.models import StoredModel
from orchestrator.store.path import StorePath
from orchestrator.store.records import Record, Version
from orchestrator.workspace.revisions import Revision


class Erasure:
    """Looks for the sentence when it is made. The caller holds the model's lock."""

    def __init__(self, model: StoredModel, sentence: Sentence) -> None:
        self.model, self._sentence = model, sentence
        self.found = Counter[str]()  # lines, by the kind of text that has them
        # Caches are removed whole: a cached translation has no source by which to search it.
        self.caches = cached_text(model)
        self._manifests = [model.manifest(number) for number in model.numbers()]
        self._pairs_left: dict[tuple[int, str], int] = {}  # by version and file of a memory
        self._files = {
            version.version: dict(self._files_of(version)) for version in self._manifests
        }
        self._tokens: dict[str | None, FoundTokens] = {}  # by stage
        for version in self._manifests:
            if (stage := model.data_stage(version)) and stage.name not in self._tokens:
                self._tokens[stage.name] = found = FoundTokens.of(model, version, stage, sentence)
                self.found["training pairs"] += found.count
        self._cleaned = list(map(self._without_sentence, self._manifests))
        self._records = dict(self._changed_records())
        for name in model.suggestions.names():
            self.found["suggestions"] += self._suggestions(name)[1]
        self.found["callers' glossaries"] += len(list(self._changed_glossaries()))
        self.found = +self.found

    def trained_on_it(self) -> dict[int, str | None]:
        """The versions whose own overlay learned the sentence, each with a doubt, if any."""
        learners: dict[int, str | None] = {}
        for version in self._manifests:
            tokens = self._tokens.get(version.data_stage)
            if version.trained and not tokens:
                learners[version.version] = "the store does not have its training text"
            elif tokens and tokens.was_trained_on:
                learners[version.version] = None
            elif tokens and tokens.rows:
                learners[version.version] = "its training text has it with stand-ins for some words"
        return learners

    def carry_out(self) -> None:
        """After an interruption every version still opens, and erasing again finishes the work."""
        model = self.model
        stages = {
            name: found.rewritten(model.stages)
            for name, found in self._tokens.items()
            if found.rows or found.held_out
        }
        for stored, version in zip(self._manifests, self._cleaned, strict=True):
            if stage := stages.get(version.data_stage):
                version = version.changed(stages=[stage.name, *version.stages[1:]])
            if version != stored or self._files[version.version]:
                model.rewrite(version, self._files[version.version])
        for file, record in self._records.items():
            record.write(file)
        for place in [*(self._tokens[name].stage.path for name in stages), *cached_text(model)]:
            place.remove()
        if model.suggestions.names():
            with (model.folder / "suggestions.lock").lock(wait=True):  # a server may add to them
                for name in model.suggestions.names():
                    content, count = self._suggestions(name)
                    if count:
                        (model.suggestions / name).write(content)
        if self.found["callers' glossaries"]:
            with (model.folder / "glossaries.lock").lock(wait=True):
                for file, glossary in self._changed_glossaries():
                    glossary.write(file)

    def _files_of(self, version: Version) -> Iterator[tuple[str, bytes]]:
        """The new content of each of the version's files that has the sentence."""
        number, is_in = version.version, self._sentence.is_in
        if version.has_overlay:
            file = self.model.version_folder(number, HELD_OUT_FILE) / HELD_OUT_FILE
            content, count = without_pairs(file.read_bytes(), is_in)
            self.found["validation and test pairs"] += count
            if count:
                yield HELD_OUT_FILE, content
        for name in version.memory_names:
            entries = list(read_entries(self.model.version_folder(number, name) / name))
            kept = [entry for entry in entries if not is_in([*entry[:3], entry.key])]
            self._pairs_left[number, name] = len(kept)
            self.found["pairs of the translation memory"] += len(entries) - len(kept)
            if len(kept) < len(entries):
                with tempfile.TemporaryDirectory(prefix="lingraft-memory-") as folder:
                    write_entries(kept, file := Path(folder, name))
                    yield name, file.read_bytes()

    def _without_sentence(self, version: Version) -> Version:
        glossary = {}
        for direction, terms in version.terminology.glossary.items():
            glossary[direction] = [term for term in terms if not self._sentence.is_in(term)]
            self.found["glossary entries"] += len(terms) - len(glossary[direction])
        cleaned = without_samples(version, self._sentence.is_in)
        self.found["manifests and verdicts"] += cleaned != version
        return cleaned.changed(
            terminology=version.terminology.changed(glossary=glossary),
            memory=[
                file.changed(pairs=self._pairs_left[file.version, file.name])
                for file in version.memory
            ],
        )

    def _changed_records(self) -> Iterator[tuple[StorePath, Record]]:
        model, is_in = self.model, self._sentence.is_in
        for number in (version.version for version in self._manifests):
            for file, record in (
                (model.verdict_file(number), model.verdict(number)),
                (model.retest_file(number), model.retest(number)),
            ):
                if record and (cleaned := without_samples(record, is_in)) != record:
                    self.found["manifests and verdicts"] += 1
                    yield file, cleaned
        for name in (name for name in model.retests.names() if name.startswith("text-")):
            revision = Revision.read(model.retests / name)
            texts = [(way, [p for p in pairs if not is_in(p)]) for way, pairs in revision.texts]
            if count := sum(is_in(pair) for _, pairs in revision.texts for pair in pairs):
                self.found["validation and test pairs"] += count
                yield model.retests / name, revision.changed(texts=[t for t in texts if t[1]])

    def _changed_glossaries(self) -> Iterator[tuple[StorePath, Glossary]]:
        """Of the glossaries that the endpoint keeps for each key, those that have the sentence."""
        folder, is_in = self.model.folder / "glossaries", self._sentence.is_in
        files = (folder / key / name for key in folder.names() for name in (folder / key).names())
        for file in files:
            if not file.name.startswith(".") and (glossary := Glossary.find(file)):
                dictionaries = [
                    one.changed(entries=dict(e for e in one.entries.items() if not is_in(e)))
                    for one in glossary.dictionaries
                ]
                if dictionaries != glossary.dictionaries:
                    yield file, glossary.changed(dictionaries=dictionaries)

    def _suggestions(self, name: str) -> tuple[bytes, int]:
        """A file of suggestions without the sentence, and how many lines had it."""
        lines = ((self.model.suggestions / name).read() or b"").splitlines(keepends=True)
        kept = [line for line in lines if not self._sentence.is_in(_texts_of(line))]
        return b"".join(kept), len(lines) - len(kept)


def _texts_of(line: bytes) -> list[str]:
    try:
        return list(map(str, json.loads(line).values()))
    except (ValueError, AttributeError):  # someone has edited the file
        return [line.decode(errors="replace")]
