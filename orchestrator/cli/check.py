"""The `check` command: what a plan would read, what it would cost, and what looks wrong."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from rich.filesize import decimal

from orchestrator.cli.console import duration, err, out, watching
from orchestrator.cli.status import print_table
from orchestrator.controller.planning import resolve_plan
from orchestrator.corpora.cleaning import CleaningStats
from orchestrator.corpora.corpus import Corpus, read_corpora
from orchestrator.corpora.reserved import Reserved
from orchestrator.corpora.selection import Selection
from orchestrator.corpora.sources import MissingFile
from orchestrator.errors import InputError
from orchestrator.languages import english_name
from orchestrator.plan.corpora import SPLITS
from orchestrator.plan.loader import load_plan
from orchestrator.progress import Watcher
from orchestrator.store.models import Store
from orchestrator.store.records import Version

if TYPE_CHECKING:  # torch is imported only when there is work to estimate
    from orchestrator.budget.estimate import Estimate
    from orchestrator.budget.workload import Workload

_MAX_PATH = 40  # characters in a table


def check(path: Path, store: Store, as_json: bool, estimate: bool = True) -> None:
    plan = load_plan(path)
    model, corpora, reserved = store.model(plan.model), [], Reserved()
    with watching_reading() as watch:
        items = resolve_plan(plan, model, watch)
        for entry, item in zip(plan.entries, items, strict=True):
            if not isinstance(item, Version):
                corpora += [(entry.name, corpus) for corpus in item.corpora]
                continue
            try:
                read = read_corpora(entry.corpora, plan.folder, reserved, watch)
                corpora += [(entry.name, corpus) for corpus in read]
            except MissingFile:
                err.print(f"{entry.name} is {model.label(item.version)} and needs no files now")
            except InputError as error:  # an earlier release may have accepted the text
                err.print(
                    f"{entry.name} is {model.label(item.version)} and stays so, but could not be "
                    f"trained again: {error}"
                )
    survey = Survey(store, corpora)
    if estimate and not all(isinstance(item, Version) for item in items):
        if err.is_terminal:
            err.print("measuring this machine's speed; --no-estimate skips that")
        from orchestrator.budget.estimate import estimates, speed_for
        from orchestrator.budget.workload import workloads

        work = workloads(plan, items, model)
        survey = Survey(store, corpora, work, estimates(work, speed_for(work)))
    warnings = survey.warnings()
    if as_json:
        print(json.dumps(survey.as_json() | {"warnings": warnings}, indent=2))
    else:
        survey.print(f"The plan for {plan.model} {'can run' if warnings else 'is sound'}")
    for warning in warnings:
        err.print(f"warning: {warning}")


@contextmanager
def watching_reading() -> Iterator[Watcher]:
    """Shows the counts of a long read, but no notes on files: a `Survey` has those in full."""
    with watching() as watch:
        yield lambda progress: watch(progress) if progress.done else None


class _Row(NamedTuple):
    """One split of a corpus, or one language's monolingual text."""

    episode: str
    languages: tuple[str, ...]
    split: str
    paths: list[str]
    stats: CleaningStats

    def cells(self) -> list[str]:
        (path, *others), stats = self.paths, self.stats
        path = path if len(path) <= _MAX_PATH else f"…{path[1 - _MAX_PATH :]}"
        path += f" and {len(others)} more" if others else ""
        dropped = ", ".join(f"{count:,} {reason}" for reason, count in stats.dropped.items())
        where = [self.episode, "-".join(self.languages), self.split, path]
        return [*where, f"{stats.read:,}", f"{stats.kept:,}", dropped]


@dataclass(frozen=True)
class Survey:
    """Corpora by their entries' names, and the entries that are left to do with their costs."""

    store: Store
    corpora: Sequence[tuple[str, Corpus]]
    work: Sequence["Workload"] = ()
    estimates: Sequence["Estimate"] = ()

    def warnings(self) -> list[str]:
        found = [warning for _, corpus in self.corpora for warning in corpus.warnings()]
        if self.work:
            from orchestrator.budget.advice import advice, disk_advice, memory_advice

            found += [warning for work in self.work for warning in advice(work)]
            found += memory_advice(self.estimates)
            found += disk_advice(self.estimates, self.store)
        return list(dict.fromkeys(found))

    def as_json(self) -> dict[str, Any]:
        return {
            "corpora": [
                {"episode": row.episode, "languages": row.languages, "split": row.split}
                | {"read": row.stats.read, "kept": row.stats.kept, "dropped": row.stats.dropped}
                for row in self._rows()
            ],
            "files": [
                {"episode": name, "languages": corpus.spec.pair, "split": split}
                | {"taken": [str(file) for part in selection.parts for file in part.files]}
                | {"left": {str(file): why for file, why in selection.left.items()}}
                for name, corpus, split, selection in self._selections()
            ],
            "estimates": [
                {"episode": work.entry.name, "passes": round(work.passes, 2)}
                | {"seconds": round(cost.seconds), "bytes": cost.kept}
                | {"memory": {n.title: {"host": n.host, "gpu": n.card} for n in cost.memory}}
                for work, cost in zip(self.work, self.estimates, strict=True)
            ],
        }

    def print(self, title: str) -> None:
        for name, corpus, split, selection in self._selections():
            print(f"{name}, {' and '.join(map(english_name, corpus.spec.pair))}, {split}:")
            for part in selection.parts:
                print(f"  took {' and '.join(map(str, part.files))}")
            print_left(selection.left)
        header = ["episode", "languages", "split", "from", "read", "kept", "dropped"]
        print_table(title, header, (row.cells() for row in self._rows()))
        if self.work:
            self._print_prompt()
            self._print_costs()

    def _print_prompt(self) -> None:
        """Show a causal checkpoint's prompt while it can still change, before the import."""
        pretrained = self.work[0].pending.pretrained
        ways = [way for _, corpus in self.corpora for way in corpus.spec.used_directions]
        if pretrained and ways and (prompt := pretrained.vocabulary.framing.whole_prompt(ways[0])):
            print(f"The prompt for {ways[0]}: {json.dumps(prompt, ensure_ascii=False)}")

    def _print_costs(self) -> None:
        from orchestrator.budget.estimate import peak_bytes

        print_table(
            "Left to do, with times as one worker on this machine would take",
            ["episode", "steps", "passes", "training", "scoring", "the rest", "disk"],
            (
                [work.entry.name, _steps(work), _passes(work)]
                + [duration(s) if s else None for s in (cost.training, cost.scoring, cost.other)]
                + [decimal(cost.kept)]
                for work, cost in zip(self.work, self.estimates, strict=True)
            ),
        )
        seconds, peak = sum(cost.seconds for cost in self.estimates), peak_bytes(self.estimates)
        out.print(f"In all about {duration(seconds)}, and at most {decimal(peak)} of disk.")
        needs = (need for cost in self.estimates for need in cost.memory)
        largest = max(needs, key=lambda need: (need.card, need.host))
        out.print(f"At the most, {largest.describe(self.estimates[0].device)}.")
        for work in self.work:
            if work.precomputes:
                out.print(f"{work.entry.name}: that leaves out what its method computes first.")

    def _rows(self) -> Iterator[_Row]:
        for name, corpus in self.corpora:
            for split in (split for split in SPLITS if split in corpus.stats):
                paths = corpus.spec.paths(split) or ["(held out)"]
                yield _Row(name, corpus.spec.pair, split, paths, corpus.stats[split])
        for work in self.work:
            for text in work.pending.monolingual:
                paths = [location.path for location in text.location.locations]
                yield _Row(work.entry.name, (text.language,), "monolingual", paths, text.stats)

    def _selections(self) -> Iterator[tuple[str, Corpus, str, Selection]]:
        for name, corpus in self.corpora:
            for split, location in corpus.locations.items():
                yield name, corpus, split, location.selection()


def print_left(left: Mapping[Path, str]) -> None:
    """Print the first file that was left for each reason."""
    by_reason = defaultdict[str, list[Path]](list)
    for file, why in left.items():
        by_reason[why].append(file)
    for why, (first, *others) in by_reason.items():
        print(f"  left {first}{f' and {len(others):,} more' if others else ''}: {why}")


def _passes(work: "Workload") -> str | None:
    return f"{work.passes:,.{2 if work.passes < 1 else 1}f}" if work.trials else None


def _steps(work: "Workload") -> str | None:
    """The steps of the probe and of the trials, for a table."""
    if not (trials := work.trials):
        return None
    probe = f"{work.probe.max_steps:,} + " if work.probe else ""
    times = f"{len(trials)} × " if len(trials) > 1 else ""
    return f"{probe}{times}{max(trial.max_steps for trial in trials):,}"
