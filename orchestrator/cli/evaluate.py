"""`lingraft evaluate`: scores versions on a file. It writes nothing to the store."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from orchestrator.cli.console import err, out, watching
from orchestrator.cli.status import print_table
from orchestrator.corpora.cleaning import MAX_CHARACTERS
from orchestrator.corpora.corpus import Corpus
from orchestrator.engines.pool import EnginePool
from orchestrator.engines.translator import Translator
from orchestrator.episode.overlap import overlap_warning
from orchestrator.errors import InputError
from orchestrator.evaluation.metric import Metric
from orchestrator.evaluation.registry import find_metric
from orchestrator.evaluation.systems import System
from orchestrator.evaluation.worst import LINES, describe
from orchestrator.languages import Direction, Pair, canonical
from orchestrator.memory.stored import Memories
from orchestrator.plan.corpora import CorpusSpec
from orchestrator.progress import Watcher
from orchestrator.store.files import building
from orchestrator.store.models import StoredModel
from orchestrator.store.records import Sample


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


def read_test_text(
    paths: Sequence[str], source: str, target: str, columns: str | None
) -> tuple[list[Pair], list[str]]:
    """The pairs that a plan's `test` would give, and warnings about them."""
    if canonical(source) == canonical(target):
        raise InputError(f"--from and --to are both {canonical(source)}")
    names = columns.split(",") if columns else None
    if names and len(names) != 2:
        raise InputError("--columns takes the source's and the target's, as in english,german")
    if not all(paths):
        raise InputError("--test is empty; give it a path")
    spec = CorpusSpec.model_validate(
        {"languages": (source, target), "test": list(paths), "columns": names}
    )
    corpus = Corpus(spec, Path())
    if (selection := corpus.locations["test"].selection()).left:
        for part in selection.parts:
            err.print(f"took {' and '.join(map(str, part.files))}")
        for why, count in Counter(selection.left.values()).items():
            err.print(f"left {count:,} of the files: {why}")
    stats, warnings = corpus.stats["test"], list(corpus.warnings())
    if stats.dropped:
        warnings.append(
            f"{stats.read - stats.kept:,} of {stats.read:,} pairs are not scored, since a side is "
            f"empty, is unreviewed or has over {MAX_CHARACTERS:,} characters"
        )
    return corpus.held_out["test"], warnings


def evaluate(
    candidates: Sequence[Candidate],
    pairs: Sequence[Pair],
    warnings: Sequence[str],
    more_metrics: Sequence[str],
    output: Path | None,
    as_json: bool,
) -> None:
    if output and output.exists() and (output.is_file() or any(output.iterdir())):
        raise InputError(f"{output} exists and is not an empty folder; name a new one")
    sources, references = zip(*pairs, strict=True)
    metrics = {
        name: find_metric(name)(references, candidates[0].direction.target, sources)
        for name in ("bleu", "chrf", *map(str.lower, more_metrics))
    }
    warnings = [*warnings, *filter(None, (c.overlap(pairs) for c in candidates))]
    for warning in warnings:
        err.print(f"warning: {warning}")
    with watching() as watch:
        measured = [candidate.systems(pairs, metrics, watch) for candidate in candidates]
    systems = [alone for alone, _ in measured]
    every = [system for both in measured for system in both if system]

    def scores(system: System) -> dict[str, float | None]:
        p = None if system is systems[0] else system.p_against(systems[0])
        by_metric = {name: stats.score() for name, stats in system.stats.items()}
        return {**by_metric, "intact": system.intact, "p": p}

    rows = [
        {"model": candidate.model.name, "version": candidate.number}
        | scores(alone)
        | ({"with_memory": scores(served)} if served else {})
        for candidate, (alone, served) in zip(candidates, measured, strict=True)
    ]
    signatures = {name: metric.signature for name, metric in metrics.items()}
    if as_json:
        about = {"sentences": len(pairs), "signatures": signatures, "warnings": warnings}
        print(json.dumps({"systems": rows} | about, indent=2))
    else:
        formats = dict.fromkeys(metrics, "{:.1f}") | {"intact": "{:.0f}%", "p": "{:.3f}"}
        print_table(
            f"{candidates[0].direction}, {len(pairs):,} sentences",
            ["version", *(metric.title for metric in metrics.values()), "intact", "p"],
            (
                [system.label]
                + [
                    None if v is None else formats[key].format(v)
                    for key, v in scores(system).items()
                ]
                for system in every
            ),
        )
        if len(every) > len(systems):
            out.print("with memory: as it is served, but with this text and its twins hidden")
        if len(every) > 1:
            out.print(f"p: below 0.05, the gap in BLEU to {systems[0].label} is hardly chance")
        for metric in metrics.values():
            out.print(f"{metric.title}: {metric.signature}")
        for title, samples in _examples(systems, pairs, candidates[0].direction):
            out.print(f"\n{title}:\n{describe(samples)}")
    if output:
        texts = {"source": sources, "reference": references} | {s.label: s.outputs for s in every}
        with building(output.resolve()) as draft:
            for name, lines in texts.items():
                (draft / f"{name}.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")


def _examples(
    systems: Sequence[System], pairs: Sequence[Pair], direction: Direction
) -> Iterator[tuple[str, list[Sample]]]:
    """What each version gained and lost most against the first, or the worst of a single one."""
    first, *others = systems

    def samples(system: System, lines: Sequence[int]) -> list[Sample]:
        return [
            Sample(
                direction=str(direction),
                source=pairs[line][0],
                reference=pairs[line][1],
                output=system.outputs[line],
                before=first.outputs[line],
            )
            for line in lines
        ]

    if not others and (lines := first.worst(LINES)):
        yield f"Lowest chrF of {first.label}", samples(first, lines)
    for system in others:
        if lines := system.gains_over(first, LINES):
            yield f"{system.label} gained most over {first.label}", samples(system, lines)
        if lines := first.gains_over(system, LINES):
            yield f"{system.label} lost most against {first.label}", samples(system, lines)
