"""General text: ordinary sentences that a direction must stay good at, whatever else it learns.

The package's own, in `general_text`, are English and model-written: news, health, instructions,
science, talk, law and stories, in random order. A corpus may name more under `general`.
"""

import zlib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path

from orchestrator.corpora.corpus import Corpus
from orchestrator.corpora.heldout import ANCHOR, GENERAL, TextSet
from orchestrator.corpora.monolingual import Monolingual, text_location
from orchestrator.corpora.readers import format_of, is_plain_text
from orchestrator.corpora.reserved import Reserved
from orchestrator.corpora.sources import Location, MissingFile, Split
from orchestrator.corpora.twins import MAX_HELD_OUT, twin_key, wording
from orchestrator.errors import InputError
from orchestrator.languages import Pair
from orchestrator.plan.corpora import CorpusSpec
from orchestrator.progress import Progress, Watcher
from orchestrator.store.files import expand_home

_FILES = {ANCHOR: "anchor.txt", GENERAL: "gate.txt"}
_MOST_LINES = 20_000  # of a corpus's general text


@cache
def packaged_sentences(split: str) -> list[str]:
    """The package's general sentences for training (`ANCHOR`) or for the gate (`GENERAL`)."""
    return (files(__package__) / "general_text" / _FILES[split]).read_text("utf-8").splitlines()


def general_location(spec: CorpusSpec, folder: Path) -> Split:
    """Where a corpus's general text is. A path with both languages is parallel, any other plain."""
    language = spec.languages[spec.pair.index(spec.used_directions[0].source)]
    locations: list[Location] = []
    for path in spec.paths(GENERAL):
        parallel = Location(path, spec.languages, folder, spec.columns)
        plain = text_location(path, language, folder).locations
        locations += [parallel] if _is_parallel(parallel) else plain
    return Split(tuple(locations))


def read_general(
    corpora: Sequence[Corpus], folder: Path, reserved: Reserved, watch: Watcher
) -> list[TextSet]:
    """The `general` text of an entry's corpora, divided between the gate and training."""
    sets = []
    for spec in (corpus.spec for corpus in corpora):
        for location in general_location(spec, folder).locations:
            if is_translated := len(set(location.languages)) == 2:
                pair, directions = spec.pair, spec.used_directions
                only = {"train": None, "test": None, "valid": location.path}
                corpus = Corpus(spec.model_copy(update=only), folder, watch)
                pairs, stats = corpus.held_out["valid"], corpus.stats["valid"]
            else:
                pair, directions = spec.used_directions[0], spec.used_directions[:1]
                plain = Monolingual(pair.source, Split((location,)), corpora, watch)
                pairs, stats = [(line, "") for line in plain.sample(_MOST_LINES)], plain.stats
            parts = _divided(pairs, _sentences_of(corpora, pair.source, pairs))
            held_out = reserved.texts[pair].sides[0]
            parts[ANCHOR] = [row for row in parts[ANCHOR] if twin_key(row[0]) not in held_out]
            if not parts[GENERAL]:
                raise InputError(
                    f"{location.path}: the corpus has all of this general text already; "
                    "name other text as general, or leave that out"
                )
            sets += [
                TextSet(split=split, pair=pair, directions=directions, text=text)
                for split, text in parts.items()
                if text
            ]
            note = (
                f"of {stats.read:,} lines {'with' if is_translated else 'without'} translations, "
                f"{len(parts[GENERAL]):,} are for the gate and {len(parts[ANCHOR]):,} for training"
            )
            watch(Progress(f"general text {location.path}", note=note, finished=True))
    return sets


def _is_parallel(location: Location) -> bool:
    file = location.folder / expand_home(location.path)
    if file.is_file() and is_plain_text(file) and file.suffix.lower() != ".zip":
        return False
    try:
        return bool(location.files())
    except MissingFile:
        return bool(format_of(location.path))  # so that the error names the table


def _sentences_of(corpora: Sequence[Corpus], language: str, pairs: Sequence[Pair]) -> set[str]:
    """The wordings of the sources in `pairs` that the corpora train on or hold out."""
    wanted, found = {wording(source) for source, _ in pairs}, set()
    for corpus in (corpus for corpus in corpora if language in corpus.spec.pair):
        side = corpus.spec.pair.index(language)
        for text in (corpus.training_pairs(), *corpus.held_out.values()):
            found |= wanted.intersection(wording(pair[side]) for pair in text)
    return found


def _divided(pairs: Sequence[Pair], taken: set[str]) -> dict[str, list[Pair]]:
    """Divide general text: half to the gate, up to its need, and the rest to training. No twins."""
    by_wording = {wording(pair[0]): pair for pair in sorted(pairs)}
    keys = sorted(by_wording.keys() - taken, key=lambda key: (zlib.crc32(key.encode()), key))
    shuffled = [by_wording[key] for key in keys[:_MOST_LINES]]
    count = min(MAX_HELD_OUT, (len(shuffled) + 1) // 2)
    return {GENERAL: shuffled[:count], ANCHOR: shuffled[count:]}
