"""What a plan would read, what it would cost, and what looks wrong."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from orchestrator.corpora.cleaning import CleaningStats
from orchestrator.corpora.corpus import Corpus
from orchestrator.corpora.selection import Selection
from orchestrator.plan.corpora import SPLITS
from orchestrator.store.models import Store

if TYPE_CHECKING:  # torch is imported only when there is work to estimate
    from orchestrator.budget.estimate import Estimate
    from orchestrator.budget.workload import Workload

_MAX_PATH = 40  # characters in a table


class Row(NamedTuple):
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
                for row in self.rows()
            ],
            "files": [
                {"episode": name, "languages": corpus.spec.pair, "split": split}
                | {"taken": [str(file) for part in selection.parts for file in part.files]}
                | {"left": {str(file): why for file, why in selection.left.items()}}
                for name, corpus, split, selection in self.selections()
            ],
            "noise": [
                {"episode": name} | suspect._asdict() | {"file": str(suspect.file)}
                for name, corpus in self.corpora
                for suspect in corpus.suspects
            ],
            "estimates": [
                {"episode": work.entry.name, "passes": round(work.passes, 2)}
                | {"seconds": round(cost.seconds), "bytes": cost.kept}
                | {"memory": {n.title: {"host": n.host, "gpu": n.card} for n in cost.memory}}
                for work, cost in zip(self.work, self.estimates, strict=True)
            ],
        }

    def rows(self) -> Iterator[Row]:
        for name, corpus in self.corpora:
            for split in (split for split in SPLITS if split in corpus.stats):
                paths = corpus.spec.paths(split) or ["(held out)"]
                yield Row(name, corpus.spec.pair, split, paths, corpus.stats[split])
        for work in self.work:
            for text in work.pending.monolingual:
                paths = [location.path for location in text.location.locations]
                yield Row(work.entry.name, (text.language,), "monolingual", paths, text.stats)

    def selections(self) -> Iterator[tuple[str, Corpus, str, Selection]]:
        for name, corpus in self.corpora:
            for split, location in corpus.locations.items():
                yield name, corpus, split, location.selection()
