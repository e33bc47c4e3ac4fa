"""Which of the files in a folder, a glob or a zip hold a corpus's two languages."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import NamedTuple

from orchestrator.corpora.counterparts import is_keyed, keyed_pair, source_side
from orchestrator.corpora.filenames import codes_in, split_ending, uncompressed
from orchestrator.corpora.readers import (
    READERS,
    Unit,
    Wanted,
    format_of,
    gettext,
    is_plain_text,
    keyed_ending,
    read_pairs,
    read_units,
)
from orchestrator.corpora.readers.files import NoCorpus
from orchestrator.corpora.slots import slots_in
from orchestrator.errors import InputError
from orchestrator.languages import Pair, canonical, closest, primary, script_of

UNLABELLED = "does not name its languages"
_CATALOGUES = (".po", ".mo")
_OTHER_LANGUAGES = "other languages"
_INTO_SOURCE = "a catalogue into the source language"
_NO_COUNTERPART = "no file of the other language beside it"
_TRIAL_PAIRS = 20


class CorpusPart(NamedTuple):
    """One file of a corpus, or two: line-aligned, or keyed."""

    files: tuple[Path, ...]
    is_reversed: bool = False  # its name puts the plan's second language first

    def pairs(self, wanted: Wanted) -> Iterator[Pair]:
        if not self.is_reversed:
            return read_pairs(self.files, wanted)
        turned = wanted._replace(languages=wanted.languages[::-1])
        return ((first, second) for second, first in read_pairs(self.files, turned))

    def units(self, wanted: Wanted) -> Iterator[Unit]:
        if not self.is_reversed:
            return read_units(self.files, wanted)
        turned = wanted._replace(languages=wanted.languages[::-1])
        return map(Unit.turned, read_units(self.files, turned))


@dataclass
class Selection:
    """The parts of a corpus, and why each other file that might be one is not."""

    parts: list[CorpusPart]
    left: dict[Path, str] = field(default_factory=dict)


class _Candidate(NamedTuple):
    part: CorpusPart
    name: PurePath
    codes: tuple[str, ...]  # its spellings of the plan's languages; none if it says nothing


def select(files: Mapping[PurePath, Path], wanted: Wanted) -> Selection:
    """Choose a corpus among `files`, whose keys are their names from the folder that was given."""
    named = dict(sorted(files.items()))
    left: dict[Path, str] = {}
    plain = {name: path for name, path in named.items() if is_plain_text(path)}
    keyed = {name: path for name, path in named.items() if is_keyed(path)}
    candidates = [*_aligned(plain, wanted, left), *_keyed(keyed, wanted, left)]
    judged = {*left, *(file for part, _, _ in candidates for file in part.files)}
    for name, path in named.items():
        # Of the keyed formats, only JSON can also hold both languages in one file.
        if name not in plain and path not in judged and keyed_ending(name.name) in (None, ".json"):
            try:
                candidates.append(_candidate(name, path, wanted))
            except NoCorpus as reason:
                left[path] = str(reason).removeprefix(f"{path}").lstrip(":, ")
    refused = set[CorpusPart]()
    if _INTO_SOURCE in left.values() and "en" not in map(primary, map(canonical, wanted.languages)):
        # There are catalogues into both languages, so their source text is in a third.
        for candidate in candidates:
            if format_of(candidate.name.name) in _CATALOGUES:
                left[candidate.part.files[0]] = "a catalogue that translates from a third language"
                refused.add(candidate.part)
    for unfit in (
        _other_varieties(candidates, wanted),
        _compiled_copies(candidates),
        _unlabelled(candidates, wanted),
    ):
        for left_out, why in unfit:
            refused.add(left_out.part)
            left = dict.fromkeys(left_out.part.files, why) | left
    parts = [part for part, _, _ in candidates if part not in refused]
    taken = {file for part in parts for file in part.files}  # a source may have two counterparts
    return Selection(parts, {file: why for file, why in left.items() if file not in taken})


def _aligned(
    files: Mapping[PurePath, Path], wanted: Wanted, left: dict[Path, str]
) -> Iterator[_Candidate]:
    by_prefix = defaultdict[PurePath, dict[str, Path]](dict)
    for name, path in files.items():
        prefix, ending = split_ending(name)
        by_prefix[prefix].setdefault(ending, path)
    for prefix, endings in by_prefix.items():
        first, second = (closest(code, endings) for code in wanted.languages)
        if first and second and first != second:
            yield _Candidate(CorpusPart((endings[first], endings[second])), prefix, (first, second))
        elif alone := first or second:
            left[endings[alone]] = _NO_COUNTERPART


def _keyed(
    files: Mapping[PurePath, Path], wanted: Wanted, left: dict[Path, str]
) -> Iterator[_Candidate]:
    """Each translated file with its source, which need not be among `files`."""
    target = 1 - source_side(wanted.languages)
    for name, path in files.items():
        pair = keyed_pair(path, wanted.languages)
        if pair and pair[target][1] == path:
            codes, paths = zip(*pair, strict=True)
            yield _Candidate(CorpusPart(paths), name, codes)
        elif pair:
            left[path] = "its translation is not among the files"
        elif keyed_ending(name.name) != ".json":
            slots = slots_in(name, wanted.languages)
            if any(slot.names(code) for slot in slots for code in wanted.languages):
                left[path] = _NO_COUNTERPART


def _candidate(name: PurePath, path: Path, wanted: Wanted) -> _Candidate:
    """Judge a file by the languages that it declares, or else its name. May raise `NoCorpus`."""
    in_name = codes_in(name, wanted.languages)
    ours = [word for word in in_name if any(closest(code, [word]) for code in wanted.languages)]
    try:
        declared = _declared(name, path, wanted, in_name)
    except InputError as error:
        if isinstance(error, NoCorpus) or in_name == ours or _served(wanted, ours):
            raise
        raise NoCorpus(_OTHER_LANGUAGES) from None
    if declared:
        if not (codes := _served(wanted, declared)):
            raise NoCorpus(_OTHER_LANGUAGES)
        return _Candidate(CorpusPart((path,)), name, codes)
    if codes := _served(wanted, ours):
        is_reversed = not wanted.columns and ours.index(codes[0]) > ours.index(codes[1])
        return _Candidate(CorpusPart((path,), is_reversed), name, codes)
    source = wanted.languages[source_side(wanted.languages)]
    if in_name and not (in_name == ours and (codes := _served(wanted, [source, *ours]))):
        raise NoCorpus(f"{_OTHER_LANGUAGES}, by its name")
    return _Candidate(CorpusPart((path,)), name, codes)


def _declared(name: PurePath, path: Path, wanted: Wanted, in_name: list[str]) -> Sequence[str]:
    """The languages that a file says it has, or none."""
    ending = str(format_of(path.name))
    if languages_of := READERS[ending].languages:
        return languages_of(path, wanted)
    if ending in _CATALOGUES:  # which name only their target, often by their folder
        is_installed = name.parent.name.upper() == "LC_MESSAGES" and name.parent.parent.name
        stated = name.parent.parent.name if is_installed else gettext.language_of(path)
        if not (language := stated or next(reversed(in_name), None)):
            return ()
        side = source_side(wanted.languages)
        source, target = wanted.languages[side], wanted.languages[1 - side]
        if closest(source, [language]) and not closest(target, [language]):
            raise NoCorpus(_INTO_SOURCE)
        return source, language
    # A table names its languages if asking for them the other way round turns its pairs.
    plain, turned = (
        list(itertools.islice(CorpusPart((path,), is_reversed).pairs(wanted), _TRIAL_PAIRS))
        for is_reversed in (False, True)
    )
    return wanted.languages if plain == turned else ()


def _served(wanted: Wanted, offered: Sequence[str]) -> tuple[str, ...]:
    first, second = (closest(code, offered) for code in wanted.languages)
    return (first, second) if first and second and first != second else ()


_Unfit = Iterator[tuple[_Candidate, str]]


def _other_varieties(candidates: list[_Candidate], wanted: Wanted) -> _Unfit:
    """Files in a second script, and the less close of those named alike (`pt/a`, `pt_BR/a`)."""
    labelled = [candidate for candidate in candidates if candidate.codes]
    alike = defaultdict[str, list[_Candidate]](list)
    for candidate in labelled:
        name = str(_stem(candidate))
        for word in codes_in(candidate.name, wanted.languages):
            name = "".join(name.rsplit(word, 1))
        alike[name].append(candidate)
    for side, code in enumerate(wanted.languages):
        script = script_of(closest(code, (codes[side] for _, _, codes in labelled)) or code)
        for group in alike.values():
            best = closest(code, (codes[side] for _, _, codes in group))
            for candidate in group:
                if (spelling := candidate.codes[side]) != best or script_of(spelling) != script:
                    yield candidate, f"{spelling}, where others are closer to {code}"


def _stem(candidate: _Candidate) -> PurePath:
    """A file's name without the format's ending. For `en.txt` and `cs.txt`, their folder's."""
    name = uncompressed(candidate.name)
    return name.parent / name.stem


def _compiled_copies(candidates: list[_Candidate]) -> _Unfit:
    sources = {
        _stem(candidate) for candidate in candidates if format_of(candidate.name.name) == ".po"
    }
    for candidate in candidates:
        if format_of(candidate.name.name) == ".mo" and _stem(candidate) in sources:
            yield candidate, "compiled from the PO file beside it"


def _unlabelled(candidates: list[_Candidate], wanted: Wanted) -> _Unfit:
    """Files that name no language, where others are named by language: they may be in any."""
    if any(codes and codes_in(name, wanted.languages) for _, name, codes in candidates):
        yield from ((candidate, UNLABELLED) for candidate in candidates if not candidate.codes)
