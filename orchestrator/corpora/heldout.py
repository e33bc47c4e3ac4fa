"""The text that each version keeps, so that later ones can be compared with it."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from orchestrator.corpora.corpus import Corpus
from orchestrator.corpora.renames import has_any
from orchestrator.languages import Direction, Pair
from orchestrator.store.records import Record

HeldOut = dict[str, dict[Direction, list[Pair]]]  # by split, then by direction

HELD_OUT_FILE = "heldout.json"

# The splits besides "valid" and "test". A pair without a translation has an empty target.
CORRECTIONS = "corrections"  # the validation text of episodes that continue
GENERAL = "general"  # of a corpus's `general` text, the part that the gate reads
ANCHOR = "anchor"  # and the part that training reads


class KeptText(NamedTuple):
    """What one entry of a plan gave for one split and direction."""

    entry: int  # the index of its folder
    split: str
    direction: Direction
    pairs: list[Pair]

    @property
    def is_translated(self) -> bool:
        return all(target for _, target in self.pairs)


class TextSet(Record):
    """Pairs as they are stored: once, for both directions."""

    split: str
    pair: Direction
    directions: list[Direction]
    text: list[Pair]

    @property
    def is_translated(self) -> bool:
        return all(target for _, target in self.text)


class _Sets(Record):
    sets: list[TextSet]
    renamed: dict[str, list[str]] = {}  # by direction, the words that post-edits replace

    @classmethod
    def of(cls, folder: Path) -> "_Sets":
        return cls.read(folder / HELD_OUT_FILE)

    def save(self, folder: Path) -> None:
        content = self.model_dump_json(exclude_defaults=True)
        (folder / HELD_OUT_FILE).write_text(content, encoding="utf-8")


def save_held_out(corpora: Iterable[Corpus], general: Iterable[TextSet], folder: Path) -> None:
    sets = [
        TextSet(
            split=split, pair=corpus.spec.pair, directions=corpus.spec.used_directions, text=pairs
        )
        for corpus in corpora
        for split, pairs in corpus.held_out.items()
    ]
    _Sets(sets=[*sets, *general]).save(folder)


def put_held_out(folder: Path, split: str, direction: Direction, pairs: list[Pair]) -> None:
    """Replace what a folder has for one direction in one split."""
    stored = _Sets.of(folder)
    sets = [
        entry.changed(directions=[other for other in entry.directions if other != direction])
        if entry.split == split
        else entry
        for entry in stored.sets
    ]
    sets.append(TextSet(split=split, pair=direction, directions=[direction], text=pairs))
    stored.changed(sets=[entry for entry in sets if entry.directions and entry.text]).save(folder)


def put_renamed(folder: Path, direction: Direction, words: Collection[str]) -> None:
    """Record words that post-edits replace, which outdates earlier references that have one."""
    if words:
        stored = _Sets.of(folder)
        stored.changed(renamed=stored.renamed | {str(direction): sorted(words)}).save(folder)


def load_renamed(folders: Iterable[Path], direction: Direction) -> set[str]:
    return {word for f in folders for word in _Sets.of(f).renamed.get(str(direction), ())}


def load_texts(folders: Iterable[Path]) -> list[KeptText]:
    """All the text of a version's folders, oldest first, without the pairs that are outdated."""
    texts: list[KeptText] = []
    for index, stored in enumerate(map(_Sets.of, folders)):
        texts = [_up_to_date(text, stored.renamed.get(str(text.direction), ())) for text in texts]
        joined: dict[tuple[str, Direction, bool], list[Pair]] = {}
        for entry in stored.sets:
            for direction in entry.directions:
                pairs = entry.text if direction == entry.pair else [(b, a) for a, b in entry.text]
                key = entry.split, direction, all(target for _, target in pairs)
                joined.setdefault(key, []).extend(pairs)
        for (split, direction, _), pairs in joined.items():
            earlier = [n for n, text in enumerate(texts) if text[1:3] == (split, direction)]
            if split == "valid" and earlier and (CORRECTIONS, direction, True) in joined:
                # Releases without `renamed` stored what was left of the text before.
                texts[earlier[-1]] = texts[earlier[-1]]._replace(pairs=pairs)
            else:
                texts.append(KeptText(index, split, direction, pairs))
    return texts


def load_held_out(folders: Iterable[Path]) -> HeldOut:
    """The text that versions are scored on.

    For each direction that is the latest validation and test text, and all `CORRECTIONS`.
    """
    held_out: HeldOut = {"valid": {}, "test": {}}
    for _, split, direction, pairs in load_texts(folders):
        if split == CORRECTIONS:
            held_out.setdefault(split, {}).setdefault(direction, []).extend(pairs)
        elif split in ("valid", "test"):
            held_out[split][direction] = pairs
    return held_out


def _up_to_date(text: KeptText, renamed: Collection[str]) -> KeptText:
    """Drop the references with a renamed word, which would count its correction as a loss."""
    if not renamed or text.split == "test":
        return text
    still_right = [pair for pair in text.pairs if not has_any(pair[1], renamed)]
    goes_blind = text.split != ANCHOR and len(still_right) < len(text.pairs) / 3
    return text if goes_blind else text._replace(pairs=still_right)
