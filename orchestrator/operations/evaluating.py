"""Scores versions on parallel text. It writes nothing to the store."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from orchestrator.corpora.cleaning import MAX_CHARACTERS
from orchestrator.corpora.corpus import Corpus
from orchestrator.engines.pool import EnginePool
from orchestrator.engines.translator import Translator
from orchestrator.episode.overlap import overlap_warning
from orchestrator.errors import InputError
from orchestrator.evaluation.metric import Metric
from orchestrator.evaluation.registry import find_metric
from orchestrator.evaluation.systems import System
from orchestrator.languages import Direction, Pair, canonical
from orchestrator.memory.stored import Memories
from orchestrator.operations.reporter import Reporter
from orchestrator.operations.results import Evaluation
from orchestrator.plan.corpora import CorpusSpec
from orchestrator.progress import Watcher
from orchestrator.store.models import StoredModel


@dataclass(frozen=True)
class Candidate:
    """A version, and its own name for the direction that was asked for."""

    model: StoredModel
    number: int
    direction: Direction

    @classmethod
    def of(cls, model: StoredModel, number: int, source: str, target: str) -> "Candidate":
        lineage = Translator.of(model, number, EnginePool()).lineage
        try:
            return cls(model, number, lineage.direction(source, target))
        except InputError as error:
            raise InputError(f"{model.label(number)}: {error}") from None

    @property
    def label(self) -> str:
        return self.model.label(self.number)

    def translator(self) -> Translator:
        """A translator with its own pool, so that one version is in memory at a time."""
        return Translator.of(self.model, self.number, EnginePool())

    def systems(
        self, pairs: Sequence[Pair], metrics: Mapping[str, Metric], watch: Watcher
    ) -> tuple[System, System | None]:
        """The model alone, and if it has a memory, as served but with `pairs` hidden in that."""
        translator, sources = self.translator(), [source for source, _ in pairs]
        measure = partial(System.measure, translator, self.direction, sources, metrics, watch)
        memory = Memories.of(self.model, self.number)[self.direction].without(pairs)
        alone = measure(self.label)
        return alone, measure(f"{self.label} with memory", memory) if memory.indexes else None

    def overlap(self, pairs: Sequence[Pair]) -> str | None:
        ancestry, lineage = self.model.ancestry(self.number), self.translator().lineage
        warning = overlap_warning(self.model, ancestry, lineage, self.direction, pairs)
        return warning and f"{self.label}: {warning}"


def _read_test_text(
    paths: Sequence[str],
    source: str,
    target: str,
    columns: Sequence[str] | None,
    reporter: Reporter,
) -> tuple[list[Pair], list[str]]:
    """The pairs that a plan's `test` would give, and warnings about them."""
    if canonical(source) == canonical(target):
        raise InputError(f"--from and --to are both {canonical(source)}")
    if columns and len(columns) != 2:
        raise InputError("--columns takes the source's and the target's, as in english,german")
    if not (paths and all(paths)):
        raise InputError("--test is empty; give it a path")
    spec = CorpusSpec.model_validate(
        {"languages": (source, target), "test": list(paths), "columns": columns or None}
    )
    corpus = Corpus(spec, Path())
    if (selection := corpus.locations["test"].selection()).left:
        for part in selection.parts:
            reporter.note(f"took {' and '.join(map(str, part.files))}")
        for why, count in Counter(selection.left.values()).items():
            reporter.note(f"left {count:,} of the files: {why}")
    stats, warnings = corpus.stats["test"], list(corpus.warnings())
    if stats.dropped:
        warnings.append(
            f"{stats.read - stats.kept:,} of {stats.read:,} pairs are not scored, since a side is "
            f"empty, is unreviewed or has over {MAX_CHARACTERS:,} characters"
        )
    return corpus.held_out["test"], warnings


@dataclass(frozen=True)
class Measured:
    """Each candidate's model alone, and as it is served if it has a memory."""

    candidates: list[Candidate]
    pairs: list[Pair]
    metrics: Mapping[str, Metric]
    systems: list[tuple[System, System | None]]
    warnings: list[str]

    def results(self) -> list[Evaluation]:
        return [
            self._result(candidate, alone, self._result(candidate, served) if served else None)
            for candidate, (alone, served) in zip(self.candidates, self.systems, strict=True)
        ]

    def _result(
        self, candidate: Candidate, system: System, with_memory: Evaluation | None = None
    ) -> Evaluation:
        first = self.systems[0][0]
        return Evaluation(
            model=candidate.model.name,
            version=candidate.number,
            bleu=system.stats["bleu"].score(),
            chrf=system.stats["chrf"].score(),
            intact=system.intact,
            p=None if system is first else system.p_against(first),
            scores={name: stats.score() for name, stats in system.stats.items()},
            signatures={name: metric.signature for name, metric in self.metrics.items()},
            outputs=system.outputs,
            warnings=self.warnings,
            with_memory=with_memory,
        )


def evaluate(
    versions: Sequence[tuple[StoredModel, int | None]],
    languages: tuple[str, str],
    paths: Sequence[str],
    columns: Sequence[str] | None,
    more_metrics: Sequence[str],
    reporter: Reporter,
) -> Measured:
    if not versions:
        raise InputError("no model is given; name at least one")
    candidates = [Candidate.of(model, model.resolve(n), *languages) for model, n in versions]
    pairs, warnings = _read_test_text(paths, *languages, columns, reporter)
    sources, references = zip(*pairs, strict=True)
    metrics = {
        name: find_metric(name)(references, candidates[0].direction.target, sources)
        for name in ("bleu", "chrf", *map(str.lower, more_metrics))
    }
    warnings += filter(None, (candidate.overlap(pairs) for candidate in candidates))
    for warning in warnings:
        reporter.warn(warning)
    with reporter.watching() as watch:
        systems = [candidate.systems(pairs, metrics, watch) for candidate in candidates]
    return Measured(candidates, pairs, metrics, systems, warnings)
