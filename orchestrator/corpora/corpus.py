"""A corpus after cleaning: held-out pairs in memory, training pairs as a stream."""

import itertools
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from orchestrator.corpora.accelerators import without_accelerators
from orchestrator.corpora.cleaning import (
    CleaningStats,
    HeldOutStats,
    PairVerdict,
    judge,
    repeats,
    with_progress,
)
from orchestrator.corpora.identification import Identifier
from orchestrator.corpora.noise import MIN_PAIRS, find_noise
from orchestrator.corpora.readers import Wanted
from orchestrator.corpora.readers.unreviewed import unreviewed_mark, unreviewed_warning
from orchestrator.corpora.reserved import Reserved, ReservedText, Signatures, pair_hash
from orchestrator.corpora.sources import Location, Split
from orchestrator.corpora.suspects import Suspect, locate, suspect_warnings
from orchestrator.corpora.twins import (
    TWIN_DEFINITION,
    choose_held_out,
    held_out_obstacle,
    twin_groups,
    twin_key,
    usual_held_out,
)
from orchestrator.errors import InputError
from orchestrator.languages import Pair, primary
from orchestrator.plan.corpora import SPLITS, CorpusSpec
from orchestrator.progress import Progress, Watcher, unwatched
from orchestrator.store.files import fingerprint

_IDENTIFIED_PAIRS = 200
_SAMPLE_PAIRS = 2000  # a sample has up to twice as many
_KEYS = (
    "a message's key, such as cart.empty_title, stands in place of the source text; "
    "export a bilingual file, which has the text of both languages"
)


@dataclass
class _Oddities:
    """What a split has that is worth a warning."""

    unreviewed: Counter[str] = field(default_factory=Counter)  # by the file's mark
    identical: int = 0
    accelerated: int = 0
    accelerator: str = ""  # the first text that has one


def locations(spec: CorpusSpec, folder: Path) -> dict[str, Split]:
    """Where each split that the plan names is to be found."""
    return {
        split: Split(tuple(Location(path, spec.languages, folder, spec.columns) for path in paths))
        for split in SPLITS
        if (paths := spec.paths(split))
    }


class Corpus:
    """One corpus of a plan. Get it from `read_corpora`.

    Only a verdict per training pair stays in memory; `training_pairs` reads the files again.
    """

    def __init__(self, spec: CorpusSpec, folder: Path, watch: Watcher = unwatched) -> None:
        self.spec = spec
        self.locations = locations(spec, folder)
        self.stats: dict[str, CleaningStats] = {}
        self.held_out: dict[str, list[Pair]] = {}
        self.sample: list[Pair] = []  # training pairs from all over the text
        self._oddities: dict[str, _Oddities] = {}
        self._losses: list[str] = []  # warnings about what holding out has cost, or lacks
        self._verdicts: NDArray[np.uint8] = np.zeros(0, np.uint8)
        self._noise: dict[int, PairVerdict] = {}  # by the pair's place in `_verdicts`
        self._watch = watch
        for location in self.locations.values():
            location.expire_downloads()
        for split in ("valid", "test"):
            if split in self.locations:
                self._read_held_out(split)

    def training_pairs(self) -> Iterator[Pair]:
        return self._with_verdict(PairVerdict.KEPT) if self.spec.train else iter(())

    @cached_property
    def suspects(self) -> list[Suspect]:
        """The training pairs that are left out as noise, and the doubtful ones that are kept."""
        parts = self.locations["train"].selection().parts if self._noise else []
        return list(locate(self._noise, parts, Wanted(self.spec.languages, self.spec.columns)))

    def warnings(self) -> Iterator[str]:
        """Warn of what holding out lost, noise, unusable or identical sides, and swaps."""
        yield from self._losses
        if self.suspects:
            train = self.locations["train"].path
            yield from suspect_warnings(self.suspects, train, self.stats["train"].read)
        for split, location in self.locations.items():
            odd, read = self._oddities[split], self.stats[split].read
            if odd.unreviewed:
                yield f"{location.path}: {unreviewed_warning(odd.unreviewed, read)}"
            if keyed := self.stats[split].dropped.get(PairVerdict.KEY_AS_SOURCE.name.lower()):
                yield f"{location.path}: {keyed:,} of {read:,} pairs are left out, since {_KEYS}"
            if odd.identical and split != "valid":  # which has dropped and counted them
                yield (
                    f"{location.path}: both sides are identical in {odd.identical:,} of "
                    f"{read:,} pairs; remove those that are not translated"
                )
            if odd.accelerated:
                yield (
                    f"{location.path}: {odd.accelerated:,} of {read:,} pairs have a menu "
                    f"accelerator, as in {odd.accelerator!r}, which the model would learn as "
                    "spelling; strip_accelerators: true in the corpus removes them"
                )
            for code, other in self.misplaced(split):
                yield (
                    f"{location.path}: the {code} side seems to be in {other}; "
                    "check the order of languages and columns"
                )

    def misplaced(self, split: str) -> Iterator[tuple[str, str]]:
        """Each side that seems to be in the other language: its code, and the other."""
        identifier, pair = Identifier(self.spec.pair), self.spec.pair
        pairs = self.training_pairs() if split == "train" else self.held_out[split]
        sides = zip(*itertools.islice(pairs, _IDENTIFIED_PAIRS), strict=True)
        for code, other, lines in zip(pair, pair.reverse, sides, strict=True):
            found = Counter(map(identifier.surely, lines))
            is_telling = primary(code) != primary(other) and identifier.knows(code)
            if is_telling and found[primary(other)] > len(lines) / 2:
                yield code, other

    def _with_verdict(self, verdict: PairVerdict) -> Iterator[Pair]:
        return itertools.compress(self._pairs("train"), self._verdicts == verdict)

    def _pairs(self, split: str) -> Iterator[Pair]:
        wanted = Wanted(self.spec.languages, self.spec.columns)
        selection = self.locations[split].selection()
        is_first_pass = split not in self._oddities
        if selection.left and is_first_pass:
            note = f"left {len(selection.left):,} files; lingraft check says why"
            self._watch(Progress(f"finding {self.spec.pair} {split}", note=note, finished=True))
        pairs: Iterator[Pair] = (pair for part in selection.parts for pair in part.pairs(wanted))
        if self.spec.strip_accelerators:
            pairs = map(without_accelerators, pairs)
        if is_first_pass:
            pairs = self._noting_oddities(split, pairs)
        return with_progress(pairs, f"reading {self.spec.pair} {split}", "pairs", self._watch)

    def _noting_oddities(self, split: str, pairs: Iterator[Pair]) -> Iterator[Pair]:
        self._oddities[split] = odd = _Oddities()
        for pair in pairs:
            if mark := unreviewed_mark(pair):
                odd.unreviewed[mark] += 1
            odd.identical += pair[0] == pair[1] != ""
            if not self.spec.strip_accelerators and (plain := without_accelerators(pair)) != pair:
                odd.accelerated += 1
                odd.accelerator = odd.accelerator or pair[plain[0] == pair[0]]
            yield pair

    def _read_held_out(self, split: str) -> None:
        self.held_out[split], verdicts = [], []
        for pair in self._pairs(split):
            verdicts.append(verdict := judge(pair, split))
            if verdict == PairVerdict.KEPT:
                self.held_out[split].append(pair)
        self._count(split, verdicts)

    def _read_training_pairs(self) -> Signatures:
        """Give each pair the verdict that needs no other text."""
        judged, hashed, keys, identical = array("B"), array("Q"), array("q"), array("B")
        sample, rarity = dict[int, Pair](), 1  # of the pairs whose hash is a multiple of `rarity`
        for index, pair in enumerate(self._pairs("train")):
            judged.append(judge(pair, "train"))
            hashed.append(pair_hash(pair))
            keys.extend(map(twin_key, pair) if judged[index] == PairVerdict.KEPT else (0, 0))
            identical.append(pair[0] == pair[1])
            if judged[index] == PairVerdict.KEPT and hashed[index] % rarity == 0:
                sample.setdefault(hashed[index], pair)
                if len(sample) == 2 * _SAMPLE_PAIRS:
                    rarity *= 2
                    sample = {key: kept for key, kept in sample.items() if key % rarity == 0}
        self.sample = list(sample.values())
        self._verdicts, hashes = np.array(judged, np.uint8), np.asarray(hashed, np.uint64)
        self._drop(repeats(hashes), PairVerdict.DUPLICATE)
        if self.spec.part:
            which, parts = self.spec.part
            self._verdicts[np.arange(len(hashes)) % parts != which - 1] = PairVerdict.OTHER_PART
        if not self.spec.keep_noise:
            self._drop_noise()
            noisy = {int(hashes[index]) for index in self._noise if self._verdicts[index]}
            self.sample = [pair for key, pair in sample.items() if key not in noisy]
        return Signatures(hashes, np.asarray(keys).reshape(-1, 2), np.asarray(identical, bool))

    def _drop_noise(self) -> None:
        kept = np.flatnonzero(self._verdicts == PairVerdict.KEPT)
        if len(kept) < MIN_PAIRS:
            return
        needed = self.spec.max_pairs and 2 * self.spec.max_pairs + MIN_PAIRS
        pairs = itertools.islice(self._with_verdict(PairVerdict.KEPT), needed)
        self._noise = {int(kept[i]): verdict for i, verdict in find_noise(pairs, self.spec.pair)}
        self._verdicts[list(self._noise)] = list(self._noise.values())
        if dropped := sum(verdict != PairVerdict.KEPT for verdict in self._noise.values()):
            note = f"left out {dropped:,} pairs as noise; lingraft check lists them"
            self._watch(Progress(f"cleaning {self.spec.pair} train", note=note, finished=True))

    def _drop(self, where: NDArray[np.bool_], verdict: PairVerdict) -> None:
        self._verdicts[(self._verdicts == PairVerdict.KEPT) & where] = verdict

    def _keep_out(self, reserved: ReservedText, signatures: Signatures) -> None:
        self._drop(reserved.has(signatures), PairVerdict.IN_VALID_OR_TEST)
        self._drop(reserved.has_twin_of(signatures), PairVerdict.TWIN_OF_HELD_OUT)

    def _keep_out_earlier(self, earlier: ReservedText, signatures: Signatures) -> None:
        """Drop the pairs that earlier entries hold out. Warn of twins, which may be corrections."""
        self._keep_out(earlier, signatures)
        if len(twins := np.flatnonzero(self._verdicts == PairVerdict.TWIN_OF_HELD_OUT)):
            source, target = signatures.twin_keys[twins[0]].tolist()
            example = earlier.sides[0].get(source) or earlier.sides[1][target]
            warning = (
                f"{self.locations['train'].path}: {len(twins):,} of {len(self._verdicts):,} pairs "
                "are not trained on, since an earlier step's validation or test text has their "
                f"source or target, or nearly, as with {example!r}. A correction among them is "
                "not learned; a glossary can set its terms"
            )
            self._losses.append(warning)
            task = f"cleaning {self.spec.pair} train"  # `run` shows notes, but no `warnings`
            self._watch(Progress(task, note=f"warning: {warning}", finished=True))

    def _hold_out(self, signatures: Signatures) -> None:
        """Take validation text from the training pairs, such that none of it has a twin there."""
        path, kept = (
            self.locations["train"].path,
            np.flatnonzero(self._verdicts == PairVerdict.KEPT),
        )
        if not len(kept):
            raise self._nothing_usable("train", CleaningStats.of(self._verdicts.tobytes()))
        count = self.spec.held_out or usual_held_out(len(kept))
        if self.spec.held_out and len(kept) <= count:
            raise InputError(
                f"{path}: held_out is {count:,}, which leaves none of "
                f"the {len(kept):,} usable pairs to train on; lower it"
            )
        groups = twin_groups(signatures.twin_keys[kept])
        is_eligible = ~signatures.is_identical[kept]
        chosen = choose_held_out(groups, signatures.hashes[kept], is_eligible, count)
        why = f"since {held_out_obstacle(groups, is_eligible)}, or name other text as valid"
        if len(kept) == 1 or not len(chosen):
            raise InputError(f"{path}: nothing can be held out as validation text, {why}")
        if len(chosen) < count:
            shortfall = f"only {len(chosen):,} of {count:,} pairs can be held out"
            self._losses.append(f"{path}: {shortfall}, {why}")
        self._verdicts[kept[np.isin(groups, groups[chosen])]] = PairVerdict.TWIN_OF_HELD_OUT
        self._verdicts[kept[chosen]] = PairVerdict.HELD_OUT
        self.held_out["valid"] = pairs = list(self._with_verdict(PairVerdict.HELD_OUT))
        self.stats["valid"] = HeldOutStats(len(pairs), {}, fingerprint(sorted(pairs)))

    def _finish_screening(self) -> None:
        if self.spec.max_pairs:
            surplus = np.flatnonzero(self._verdicts == PairVerdict.KEPT)[self.spec.max_pairs :]
            self._verdicts[surplus] = PairVerdict.OVER_MAX_PAIRS
        self._count("train", self._verdicts.tobytes())

    def _count(self, split: str, verdicts: Iterable[int]) -> None:
        self.stats[split] = CleaningStats.of(verdicts)
        if not self.stats[split].kept:
            raise self._nothing_usable(split, self.stats[split])

    def _nothing_usable(self, split: str, stats: CleaningStats) -> InputError:
        found = self.locations[split].files()
        files = " and ".join(map(str, found)) if len(found) < 3 else self.locations[split].path
        message = f"{files}: no usable sentence pair ({stats.reasons})"
        if marks := self._oddities[split].unreviewed:
            message += f"; {unreviewed_warning(marks, stats.read)}"
        if PairVerdict.KEY_AS_SOURCE.name.lower() in stats.dropped:
            message += f"; {_KEYS}"
        if PairVerdict.IDENTICAL_SIDES.name.lower() in stats.dropped:
            message += (
                "; a pair with identical sides cannot show that a model translates, so name "
                "translated text as valid, or leave valid out"
            )
        if PairVerdict.TWIN_OF_HELD_OUT.name.lower() in stats.dropped:
            message += (
                f"; validation or test text has {TWIN_DEFINITION}, "
                "so train on text that differs from it"
            )
        return InputError(message)


def read_corpora(
    specs: Iterable[CorpusSpec], folder: Path, reserved: Reserved, watch: Watcher = unwatched
) -> list[Corpus]:
    """Read one entry's files, so that bad input is found before any work starts.

    No training text keeps a pair that is in `reserved`, or a twin of one. These corpora's own
    held-out pairs are added to it.
    """
    corpora = [Corpus(spec, folder, watch) for spec in specs]
    training = {corpus: corpus._read_training_pairs() for corpus in corpora if corpus.spec.train}
    for corpus, signatures in training.items():
        corpus._keep_out_earlier(reserved.texts[corpus.spec.pair], signatures)
    for corpus in corpora:
        for pairs in corpus.held_out.values():
            reserved.add(corpus.spec.pair, pairs)
    for corpus, signatures in training.items():
        if not corpus.spec.valid:
            corpus._keep_out(reserved.texts[corpus.spec.pair], signatures)
            corpus._hold_out(signatures)
            reserved.add(corpus.spec.pair, corpus.held_out["valid"])
    # Only now is all held-out text known: a later corpus's may have twins in an earlier corpus.
    for corpus, signatures in training.items():
        corpus._keep_out(reserved.texts[corpus.spec.pair], signatures)
        corpus._finish_screening()
    return corpora
