"""What both sides of a race have in common: the text, the base and its token ids."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orchestrator.cluster  # noqa: F401  (makes a run's settings, before torch is imported)
from orchestrator.controller.planning import resolve_plan
from orchestrator.controller.scheduler import make_versions
from orchestrator.corpora.readers import Wanted, read_pairs
from orchestrator.episode.pending import Pending, new_pieces
from orchestrator.episode.prepare import prepare
from orchestrator.episode.runner import InProcessRunner
from orchestrator.languages import Direction, Pair
from orchestrator.methods.inputs import EpisodeInputs
from orchestrator.overlays.lineage import Lineage
from orchestrator.plan.loader import load_plan
from orchestrator.progress import Watcher, unwatched
from orchestrator.store.models import Store, StoredModel
from orchestrator.store.records import Version
from orchestrator.workspace.workspace import Workspace

Figures = dict[str, float]
Rounds = Generator[Figures, None, None]
Section = dict[str, Any]  # of a plan

T5 = "google-t5/t5-small"
BASE_NAME = "tiny"
NEW_PIECES = 3000
# What `add` chooses for a new language on t5-small, when minutes are few.
SHORT_RUN = {"method": "delta", "frozen_layers": 9, "bits": 4, "shown_terms": False}

_OPEN_GATE = {"enforce": False}  # a short run is weak, and may loop
_PREFIXES = {"train": "train", "valid": "val"}


@dataclass(frozen=True)
class Workload:
    data: Path
    folder: Path
    quick: bool = False  # the shortest form of each race that is still fair

    @property
    def store(self) -> Path:
        return self.folder / "store"

    def corpus(self, code: str, *splits: str, **more: Any) -> Section:
        paths = {split: str(self.data / _PREFIXES[split]) for split in splits}
        return {"languages": ["en", code], **paths, **more}

    def pairs(self, prefix: str, source: str, target: str) -> list[Pair]:
        files = [next(self.data.glob(f"{prefix}.{code}*")) for code in (source, target)]
        return list(read_pairs(files, Wanted(Direction(source, target))))

    def plan(self, model: str, base: Section, *episodes: Section, **more: Section) -> Path:
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / f"{model}.yaml"
        path.write_text(json.dumps({"model": model, "base": base, "episodes": episodes, **more}))
        return path

    def make(
        self,
        name: str,
        base: Section,
        *episodes: Section,
        watch: Watcher = unwatched,
        **more: Section,
    ) -> StoredModel:
        """The model of that plan, made in this process as far as the store lacks it."""
        plan = load_plan(self.plan(name, base, *episodes, **more))
        model = Store.at(self.store).model(name)
        make_versions(plan, model, InProcessRunner(watch), lambda version, is_new: True)
        return model

    @contextmanager
    def copy(self) -> Iterator["Workload"]:
        """A workload with a copy of the store, so that a timed run finds no stage of another."""
        with tempfile.TemporaryDirectory() as scratch:
            shutil.copytree(self.store, (copy := Workload(self.data, Path(scratch))).store)
            yield copy

    def time_run(self, name: str, base: Section, episode: Section) -> tuple[Version, float]:
        """What the whole of `lingraft run` makes of the episode, and in how many seconds."""
        with self.copy() as copy:
            plan = copy.plan(name, base, episode, gate=_OPEN_GATE)
            run = command("run", plan, "--store", copy.store)
            began = time.perf_counter()
            subprocess.run(run, check=True, stdout=subprocess.DEVNULL)
            seconds = time.perf_counter() - began
            return Store.at(copy.store).model(name).version(2), seconds

    def inputs(self, model: StoredModel, base: Section, corpus: Section) -> EpisodeInputs:
        """The start of an episode on that corpus."""
        episode = {"name": "new", "corpora": [corpus], "shown_terms": False}
        plan = load_plan(self.plan(model.name, base, episode))
        _, pending = resolve_plan(plan, model, unwatched)
        assert isinstance(pending, Pending)
        parent = Lineage.open(model.overlay_folders(1))
        apart = model.store.model("peer").stages  # so that a timed run has to make its own
        data = prepare(
            pending,
            parent,
            new_pieces(pending, plan.episodes[0], parent.vocabulary),
            apart,
            unwatched,
        )
        return Workspace(model, (1,), data).inputs(plan.seed)


def tiny_base(workload: Workload) -> Section:
    corpora = [workload.corpus(code, "train", "valid") for code in ("de", "fr")]
    return {"size": "tiny", "corpora": corpora, "training": {"max_steps": 2400}}


def command(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "orchestrator", *map(str, arguments)]
