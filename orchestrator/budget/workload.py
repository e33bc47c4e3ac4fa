"""How much there is to compute for each entry of a plan that is not done yet."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from orchestrator.augmentation.continuation import COMPARED_PAIRS
from orchestrator.corpora.corpus import Corpus
from orchestrator.corpora.general import packaged_sentences
from orchestrator.corpora.heldout import ANCHOR, load_held_out
from orchestrator.episode.memory import BaseSize, EntryMemory, entry_memories
from orchestrator.episode.pending import Pending, new_pieces
from orchestrator.episode.prepare import insists_on_pieces, needs_no_prompt
from orchestrator.evaluation.general import GATE_LINES
from orchestrator.families.shape import Shape
from orchestrator.languages import Direction, Pair, primary
from orchestrator.methods.modular_training import batches_per_step
from orchestrator.overlays.lineage import Lineage
from orchestrator.overlays.modules import modules_of
from orchestrator.plan.entry import Base
from orchestrator.plan.schema import (
    EARLIER_PER_NEW_PAIR,
    GENERAL_SHARE,
    TOKENS_PER_PAIR,
    Episode,
    Plan,
)
from orchestrator.plan.settings import Training
from orchestrator.store.models import StoredModel
from orchestrator.store.records import Version
from orchestrator.vocabulary.tokenizer import (
    SentencePiece,
    Tokenizer,
    text_pieces,
    train_sentencepiece,
)
from orchestrator.vocabulary.vocabulary import Vocabulary

_COUNTED_LINES = 500  # of a text, to tell its tokens


@dataclass(frozen=True)
class Amount:
    """An amount of parallel text."""

    sentences: float = 0
    source: float = 0  # tokens
    target: float = 0

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(
            self.sentences + other.sentences, self.source + other.source, self.target + other.target
        )

    def __mul__(self, times: float) -> "Amount":
        return Amount(self.sentences * times, self.source * times, self.target * times)


_GENERAL_SENTENCE = Amount(1, 28, 32)  # of the package's, as t5-small splits and translates it


@dataclass(frozen=True)
class Workload:
    """One entry's network and text. All its directions are counted together."""

    pending: Pending
    memory: EntryMemory
    shape: Shape
    new_rows: int
    new_languages: list[str]
    trained_before: list[Direction]  # by the entries before it, as the model names them
    adapted: list[Direction]  # those that it trains, and that the model has already
    blind: list[Direction]  # those of them in which no text would show a loss
    train: Amount  # one pass over its corpora
    valid: dict[Direction, Amount]  # what the gate judges each trained direction on
    scored: Amount  # all that is translated for scores, with each repetition
    knows_sources: bool  # the model has learned to read each of its source languages

    @property
    def entry(self) -> Base | Episode:
        return self.pending.entry

    @property
    def pairs(self) -> int:
        return self.pending.pairs

    @property
    def probe(self) -> Training | None:
        if isinstance(entry := self.entry, Episode) and entry.method_class.probed:
            return entry.training_settings(self.pending.plan.base, self.pairs)[0]
        return None

    @property
    def trials(self) -> list[Training]:
        """The settings of each. A trained base has one, and an imported base none."""
        entry = self.entry
        if isinstance(entry, Base):
            return [] if entry.pretrained else [entry.settings]
        settings = entry.training_settings(self.pending.plan.base, self.pairs)[1]
        if entry.search == "shrink":
            return [settings, *[settings.shortened()] * (len(entry.candidates) - 1)]
        return [
            settings.override(
                {key: trial[key] for key in trial.keys() & Training.model_fields.keys()}
            )
            for trial in entry.candidates
        ]

    @property
    def frozen_layers(self) -> int:
        return getattr(self.entry, "frozen_layers", None) or 0

    @property
    def first_run(self) -> "Workload | None":
        """The training that back-translates its monolingual text."""
        if isinstance(entry := self.entry, Episode) and entry.monolingual:
            return self._of_entry(entry.reverse_run)
        return None

    @property
    def tokens(self) -> int:
        """The target tokens that the longest trial trains on."""
        batches = (trial.max_steps * trial.batch_tokens for trial in self.trials)
        return round(max(batches, default=0) * self.batches_per_step)

    @property
    def batches_per_step(self) -> float:
        """A modular model's step has about one batch for each new encoder and decoder."""
        directions = self.entry.trained
        new = [module for module in modules_of(directions) if module.language in self.new_languages]
        return batches_per_step(directions, new) if self.pending.plan.base.modular and new else 1

    @property
    def synthetic(self) -> Amount:
        """Training text that the model translates first. No more is made than training can read."""
        if not isinstance(entry := self.entry, Episode):
            return Amount()
        plain = self.pending.monolingual if entry.monolingual else []
        lines = [text.stats.kept for text in plain] + [self.pairs] * len(entry.taught)
        readable = self.tokens / TOKENS_PER_PAIR
        return self.train * (sum(min(count, readable) for count in lines) / self.train.sentences)

    @property
    def general_share(self) -> float:
        """The share of its training tokens that is general text."""
        if not (isinstance(self.entry, Episode) and self.entry.is_anchored):
            return 0
        return GENERAL_SHARE * len(self.adapted) / len(self.entry.trained)

    @property
    def anchors(self) -> Amount:
        """General text that the model translates first, to be trained on."""
        readable = self.tokens * self.general_share / _GENERAL_SENTENCE.target
        return _GENERAL_SENTENCE * min(
            readable, len(self.adapted) * len(packaged_sentences(ANCHOR))
        )

    @property
    def general(self) -> Amount:
        """General text that is translated for the gate, before and after."""
        return _GENERAL_SENTENCE * (2 * GATE_LINES * len(self.adapted))

    @property
    def scales(self) -> int:
        """How many smaller scales of its overlay are usually tried."""
        is_searched = isinstance(self.entry, Episode) and not self.entry.continues
        return 2 if is_searched and self.general_share else 0

    @property
    def epoch(self) -> Amount:
        """One pass over its corpora, with all that is mixed in meanwhile."""
        is_mixed = isinstance(self.entry, Episode) and self.entry.continues
        mixed = self.train * (1 + EARLIER_PER_NEW_PAIR * is_mixed) + self.synthetic
        return mixed * (1 / (1 - self.general_share))

    @property
    def passes(self) -> float:
        return self.tokens and self.tokens / self.epoch.target

    @property
    def precomputes(self) -> bool:
        """Whether its method does work of its own before training, which no estimate covers."""
        if not isinstance(entry := self.entry, Episode):
            return False
        return entry.largest_method.precompute_key(self.trials[0]) is not None

    def with_overrides(self, **keys: Any) -> "Workload":
        """As it would be if the entry had these keys, which must not change its text."""
        return self._of_entry(self.entry.model_copy(update=keys))

    def _of_entry(self, entry: Base | Episode) -> "Workload":
        pending, memory = replace(self.pending, entry=entry), replace(self.memory, entry=entry)
        return replace(self, pending=pending, memory=memory)


def workloads(plan: Plan, items: Sequence[Version | Pending], model: StoredModel) -> list[Workload]:
    """For the pending ones of `items`, as `resolve_plan` gives them."""
    survey = _Survey(plan, items[0], model)
    found, memories = [], iter(entry_memories(items, model))
    for item in items:
        if isinstance(item, Pending):
            found.append(survey.workload(item, next(memories)))
        else:
            survey.note(item)
    return found


class _Survey:
    """Follows the model through the plan: its tokenizers, and the held-out text so far."""

    def __init__(self, plan: Plan, base: Version | Pending, model: StoredModel) -> None:
        self._plan, self._model = plan, model
        self._shape, self._vocabulary = BaseSize.of(base, model).shape, Vocabulary()
        self._imported = Vocabulary()  # a pretrained base's, which covers what it was trained for
        if isinstance(base, Version):
            lineage = Lineage.open([model.version_folder(base.version)])
            self._imported = lineage.vocabulary if plan.base.pretrained else self._imported
        elif base.pretrained:
            self._vocabulary = self._imported = base.pretrained.vocabulary
        self._trained: list[Direction] = []
        self._with_general = {
            direction
            for entry in plan.entries
            for corpus in entry.corpora
            if corpus.general
            for direction in corpus.used_directions
        }
        self._held_out: dict[tuple[str, Direction], Amount] = {}
        self._drafts: dict[str, tuple[Tokenizer, int]] = {}  # tokenizers to come, and their pieces

    def note(self, version: Version) -> None:
        lineage = Lineage.open(self._model.overlay_folders(version.version))
        self._vocabulary = self._vocabulary.merged(lineage.vocabulary)
        self._trained = self._trained + version.trained
        for split, texts in load_held_out(lineage.folders[-1:]).items():
            for direction, pairs in texts.items():
                self._held_out[split, direction] = self._amount(direction, pairs, len(pairs))

    def workload(self, pending: Pending, memory: EntryMemory) -> Workload:
        entry = pending.entry
        new = [code for code in entry.languages if not self._knows(code)]
        new_rows = self._draft_tokenizers(pending, new)
        if needs_no_prompt(entry, self._vocabulary, new):
            self._vocabulary = self._vocabulary.without_prompt(entry.trained[0])
        train = Amount()
        for corpus in (corpus for corpus in pending.corpora if corpus.spec.train):
            for direction, pairs in _by_direction(corpus, corpus.sample):
                train += self._amount(direction, pairs, corpus.stats["train"].kept)

        held_out: dict[tuple[str, Direction], Amount] = {}
        for corpus in pending.corpora:
            for split, text in corpus.held_out.items():
                for direction, pairs in _by_direction(corpus, text):
                    amount = self._amount(direction, pairs, len(pairs))
                    held_out[split, direction] = held_out.get((split, direction), Amount()) + amount
        scored = self._scored(entry, held_out, new)
        adapted = list(filter(self._has, entry.parallel))
        blind = [direction for direction in adapted if self._is_blind(pending, direction)]
        continues = isinstance(entry, Episode) and entry.continues
        if continues:  # the model translates the corrections' sources, to see what they change
            scored += train * min(1, COMPARED_PAIRS / train.sentences)
        for key, amount in held_out.items():
            if not (continues and key[0] == "valid" and key in self._held_out):
                self._held_out[key] = amount

        rows = self._vocabulary.size + new_rows
        outputs = max((self._outputs(way.target) for way in entry.trained), default=rows)
        valid = {direction: self._held_out["valid", direction] for direction in entry.parallel}
        shape = replace(self._shape, rows=max(rows, outputs), outputs=outputs)
        read = {*self._imported.sources, *(direction.source for direction in self._trained)}
        knows_sources = all(direction.source in read for direction in entry.trained)
        before, self._trained = self._trained, self._trained + entry.trained
        return Workload(
            pending,
            memory,
            shape,
            new_rows,
            new,
            before,
            adapted,
            blind,
            train,
            valid,
            scored,
            knows_sources,
        )

    def _scored(
        self,
        entry: Base | Episode,
        held_out: dict[tuple[str, Direction], Amount],
        new: Sequence[str],
    ) -> Amount:
        """A direction whose weights stay as they were is not translated again."""
        total = sum(held_out.values(), Amount())
        if isinstance(entry, Episode):
            trials, is_exact = len(entry.candidates), entry.effective_retention == "exact"
            for (split, direction), amount in self._held_out.items():
                if direction in entry.trained or not is_exact:
                    total += amount * (trials if split == "valid" else 1)
            for (split, direction), amount in held_out.items():
                if split == "valid":  # by the other trials, and by the parent if it can
                    total += amount * (trials - 1 + {*direction}.isdisjoint(new))
        return total * (1 if self._plan.precision_at(entry.name) == "float32" else 2)

    def _has(self, direction: Direction) -> bool:
        return direction in self._trained or self._imported.covers(direction)

    def _is_blind(self, pending: Pending, direction: Direction) -> bool:
        """Whether there is no earlier validation text, and no general text in its source."""
        entry, source = pending.entry, direction.source
        return not (
            (isinstance(entry, Episode) and entry.specialist)
            or ("valid", direction) in self._held_out
            or primary(source) == "en"
            or self._has(Direction(self._vocabulary.find("en") or "en", source))
            or direction in self._with_general
        )

    def _knows(self, code: str) -> bool:
        return code in self._vocabulary.languages or code in self._drafts

    def _outputs(self, code: str) -> int:
        if code in self._drafts:
            return self._drafts[code][1]
        return len(self._vocabulary[code].outputs) or self._vocabulary.size

    def _draft_tokenizers(self, pending: Pending, codes: Sequence[str]) -> int:
        """Learn them from the corpora's samples, and return about how many rows they will add."""
        entry, rows = pending.entry, 0
        is_joint = isinstance(entry, Base) and not entry.modular
        for group in [codes] if is_joint and codes else [[code] for code in codes]:
            corpora = [c for c in pending.corpora if c.sample and {*c.spec.pair} & {*group}]
            lines = [
                pair[side]
                for corpus in corpora
                for side, code in enumerate(corpus.spec.pair)
                if code in group
                for pair in corpus.sample
            ]
            size = new_pieces(pending, entry, self._vocabulary)
            model = train_sentencepiece(lines, size)
            if not insists_on_pieces(entry) and self._vocabulary.spells_well(lines, model):
                self._vocabulary = self._vocabulary.grow([Direction(group[0], group[0])], {})
                continue
            pieces = {piece: row for row, piece in enumerate(text_pieces(model), 1)}
            # A text has more words than its sample by about the root of their ratio (Heaps' law).
            ratio = max(1, *(c.stats["train"].kept / len(c.sample) for c in corpora))
            expected = max(len(pieces), min(size, round(len(pieces) * ratio**0.5)))
            self._drafts |= dict.fromkeys(group, (SentencePiece(model, pieces, 0), expected))
            rows += expected
        return rows

    def _amount(self, direction: Direction, pairs: Sequence[Pair], sentences: int) -> Amount:
        """Extrapolate the tokens of so many `sentences` from a sample of `pairs`."""
        counted = pairs[:: len(pairs) // _COUNTED_LINES + 1]
        source, target = (
            sum(map(len, self._tokenizer(code).encode_all([pair[side] for pair in counted])))
            for side, code in enumerate(direction)
        )
        frame = self._vocabulary.framing.usual_tokens(direction)
        return Amount(1, source / len(counted) + frame, target / len(counted) + 1) * sentences

    def _tokenizer(self, code: str) -> Tokenizer:
        if code in self._drafts:
            return self._drafts[code][0]
        return self._vocabulary[code].writer or self._vocabulary.source_tokenizer(code)


def _by_direction(corpus: Corpus, pairs: list[Pair]) -> Iterator[tuple[Direction, list[Pair]]]:
    for direction in corpus.spec.used_directions:
        yield direction, pairs if direction == corpus.spec.pair else [(b, a) for a, b in pairs]
