"""The data stage: a step's vocabulary, its training text as token ids, and its held-out text."""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path

from orchestrator.data.corpus import Corpus
from orchestrator.data.heldout import load_held_out, save_held_out
from orchestrator.data.tokens import Bitext, read_tokens, write_tokens
from orchestrator.data.vocabulary import train_sentencepiece
from orchestrator.episode.agenda import Pending
from orchestrator.languages import Direction
from orchestrator.models.lineage import Lineage
from orchestrator.progress import Progress, Watcher
from orchestrator.store.files import building
from orchestrator.store.records import Record
from orchestrator.store.stages import Stages
from orchestrator.training.loop import Task

_VOCABULARY_SAMPLE = 500_000  # sentences of each language in each corpus
_INDEX_FILE = "corpora.json"


class _Index(Record):
    """For each tokenised corpus: its languages in the order of the columns, and its directions."""

    corpora: list[tuple[Direction, list[Direction]]]


def prepare(
    pending: Pending, parent: Lineage, vocabulary_size: int, stages: Stages, watch: Watcher
) -> Path:
    step, seed = pending.step, pending.plan.seed
    text = {key: [file.sha256 for file in files] for key, files in pending.sources.items()}
    ways = [(spec.pair, spec.ways) for spec in step.corpora]
    stage = stages.path("data", parent.key, text, ways, vocabulary_size, seed)
    if stage.exists():
        return stage

    task = f"{step.name}: vocabulary and tokens"
    corpora = [corpus for corpus in pending.corpora if corpus.spec.train]
    watch(Progress(task, 0, len(corpora) + 1))
    vocabulary = parent.vocabulary
    new = [code for code in step.languages if code not in parent.languages]
    # The base's languages share one model; each later language has its own.
    for codes in [[code] for code in new] if parent.grafts else [new]:
        sentences = list(dict.fromkeys(_sample(corpora, codes, seed)))
        vocabulary = vocabulary.extend(codes, train_sentencepiece(sentences, vocabulary_size))

    with building(stage) as draft:
        for index, corpus in enumerate(corpora):
            watch(Progress(task, index + 1, len(corpora) + 1))
            folder, pair = draft / str(index), corpus.spec.pair
            for code, ids in write_tokens(
                folder, pair, corpus.training_pairs(), vocabulary
            ).items():
                vocabulary = vocabulary.allow(code, ids)
        vocabulary.save(draft, parent.vocabulary)
        save_held_out(pending.corpora, draft)
        _Index(corpora=[(c.spec.pair, c.spec.ways) for c in corpora]).write(draft / _INDEX_FILE)
    watch(Progress(task, 1, 1, f"{vocabulary.size - parent.vocabulary.size:,} new rows", True))
    return stage


def load_task(stage: Path, parent: Lineage) -> Task:
    vocabulary = parent.vocabulary.load_changes(stage)
    train = []
    for index, (pair, ways) in enumerate(_Index.read(stage / _INDEX_FILE).corpora):
        bitext = read_tokens(stage / str(index), pair)
        train += [bitext if way == pair else bitext.reversed() for way in ways]
    held_out = load_held_out([stage])["valid"]
    directions = dict.fromkeys(bitext.direction for bitext in train)
    return Task(
        vocabulary, train, [Bitext.of(way, held_out[way], vocabulary) for way in directions]
    )


def _sample(corpora: Sequence[Corpus], codes: Sequence[str], seed: int) -> Iterator[str]:
    chance = random.Random(seed)
    for corpus in corpora:
        if sides := [side for side, code in enumerate(corpus.spec.pair) if code in codes]:
            share = _VOCABULARY_SAMPLE / corpus.tallies["train"].kept
            for pair in corpus.training_pairs():
                if chance.random() < share:
                    yield from (pair[side] for side in sides)
