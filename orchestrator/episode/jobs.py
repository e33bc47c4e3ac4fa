"""Trains one entry of a plan, the base or an episode, as a short sequence of cached stages."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

from orchestrator.augmentation.anchoring import Anchoring
from orchestrator.augmentation.back_translation import BackTranslation, PlainText
from orchestrator.augmentation.continuation import Continuation
from orchestrator.augmentation.mixing import Mixer
from orchestrator.augmentation.teaching import Teaching
from orchestrator.episode.importing import BaseImport
from orchestrator.episode.pending import Pending, new_pieces
from orchestrator.episode.phases import BasePhase, ModularBasePhase, ProbePhase, curve_of
from orchestrator.episode.prepare import prepare
from orchestrator.episode.runner import Runner
from orchestrator.episode.scaling import Scaling
from orchestrator.episode.search import Search
from orchestrator.episode.versions import Provenance, TrainedOverlay
from orchestrator.errors import InputError
from orchestrator.families.architecture import Architecture
from orchestrator.languages import Direction
from orchestrator.overlays.lineage import Lineage
from orchestrator.overlays.overlay import Header
from orchestrator.plan.entry import Base
from orchestrator.plan.schema import TOKENS_PER_PAIR, Episode, Plan
from orchestrator.plan.settings import Training
from orchestrator.progress import Watcher
from orchestrator.store.models import StoredModel
from orchestrator.store.records import Settings
from orchestrator.store.stages import Stage
from orchestrator.workspace.data_index import INDEX_FILE, DataIndex
from orchestrator.workspace.workspace import Workspace

Job = Callable[[Runner], TrainedOverlay]

_BUDGET = {"max_steps", "batch_tokens"}


def job_for(pending: Pending, built_on: tuple[int, ...], model: StoredModel, watch: Watcher) -> Job:
    """Do what needs the plan's files, here, and return the rest as a job for any process."""
    entry, plan = pending.entry, pending.plan
    if isinstance(entry, Base) and entry.pretrained:
        return BaseImport.of(pending, _provenance(pending, "pretrained"), model)
    provenance = _provenance(pending, "base" if isinstance(entry, Base) else entry.method)
    start = Lineage.open(map(model.version_folder, built_on))
    if built_on and entry.precision == "float32" != (served := start.architecture.precision):
        raise InputError(
            f"{entry.name} asks for float32, but the base is served in {served}; state "
            "precision: float32 under base, which makes every version anew"
        )

    def prepared(pending: Pending) -> _Run:
        size = new_pieces(pending, entry, start.vocabulary)
        workspace = Workspace(model, built_on, prepare(pending, start, size, model.stages, watch))
        return _Run(plan, workspace, size, provenance, pending.pairs)

    run = prepared(pending)
    if isinstance(entry, Base):
        return partial(run.train_base, entry)
    if pending.monolingual:
        most = _readable_pairs(entry, entry.training_settings(plan.base, run.pairs)[1])
        texts = {
            text.language: PlainText.of(text, most, run.workspace.data, model.stages)
            for text in pending.monolingual
        }
        run = replace(run, plain_text=texts, reverse=prepared(_for(entry.reverse_run, pending)))
    known = [d for d in entry.parallel if start.is_direct(d) and start.was_trained(d)]
    return partial(replace(run, known=known).train_episode, entry, start.architecture)


@dataclass(frozen=True)
class _Run:
    """The training of an entry whose text has been tokenised."""

    plan: Plan
    workspace: Workspace
    vocabulary_size: int
    provenance: Provenance  # as far as it is known before training
    pairs: int  # in its corpora
    known: Sequence[Direction] = ()  # the directions that it trains, and its start has already
    # For an episode with monolingual text: that text, the run that translates it, and its result.
    plain_text: Mapping[str, PlainText] = field(default_factory=dict)
    reverse: "_Run | None" = None
    first_run: TrainedOverlay | None = None

    def train_base(self, base: Base, runner: Runner) -> TrainedOverlay:
        architecture = Architecture.of(base.size, base.initial_std, base.modular)
        architecture = architecture.changed(length_penalty=base.length_penalty)
        phase = (ModularBasePhase if base.modular else BasePhase)(
            title="base: training",
            workspace=self.workspace,
            header=Header(architecture=architecture, trained=base.trained, retention="exact"),
            settings=base.settings,
            seed=self.plan.seed,
            resources=self.plan.resources,
        )
        if not phase.output.exists():
            runner.train(phase)
        settings: Settings = {"seed": phase.seed, "architecture": base.architecture}
        settings |= {"vocabulary_size": self.vocabulary_size}
        settings |= base.model_dump(include={"length_penalty"})
        settings |= base.size.model_dump() | phase.settings.model_dump()
        provenance = replace(self.provenance, settings=settings, curves={"train": phase.curve})
        return self._result(provenance, [phase.output], timed=[phase.output])

    def train_episode(
        self, episode: Episode, architecture: Architecture, runner: Runner
    ) -> TrainedOverlay:
        run, name = self, episode.name
        probe_settings, training = episode.training_settings(self.plan.base, self.pairs)
        if episode.taught:
            most = _readable_pairs(episode, training)
            run = run._mixed(Teaching(name, run.workspace, episode.taught, most), runner)
        if episode.continues:
            run = run._mixed(Continuation(name, run.workspace, episode.parallel), runner)
        if self.reverse:
            first = self.reverse.train_episode(episode.reverse_run, architecture, runner)
            mixer = BackTranslation(
                name, run.workspace, episode.back_translated, self.plain_text, first.weights
            )
            run = replace(run._mixed(mixer, runner), first_run=first)
        if self.known and episode.is_anchored:
            tokens = _readable_tokens(episode, training) // len(episode.trained)
            anchoring = Anchoring(name, run.workspace, self.known, tokens, episode.continues)
            run = run._mixed(anchoring, runner)
        return run._train(episode, architecture, probe_settings, training, runner)

    def _mixed(self, mixer: Mixer, runner: Runner) -> Self:
        if not mixer.output.exists():
            runner.compute(mixer)
        return replace(self, workspace=replace(self.workspace, data=mixer.output))

    def _train(
        self,
        episode: Episode,
        architecture: Architecture,
        probe_settings: Training,
        training: Training,
        runner: Runner,
    ) -> TrainedOverlay:
        method, retention = episode.method_class, episode.effective_retention
        index = DataIndex.of(self.workspace.data.folder(INDEX_FILE))
        header = Header(architecture=architecture, trained=episode.trained, retention=retention)
        probe = ProbePhase(
            title=f"{episode.name}: probe",
            workspace=self.workspace,
            header=header.changed(anchored=index.anchored or None),
            settings=probe_settings,
            seed=self.plan.seed if episode.seed is None else episode.seed,
            resources=self.plan.resources,
        )
        if method.probed and not probe.output.exists():
            runner.train(probe)
        phase, trials = Search(episode, self.plan.gate, probe, training).run(runner)

        chosen = next(trial for trial in trials if trial.outcome == "chosen")
        settings = {"seed": probe.seed, "retention": retention} | chosen.settings
        settings |= {"vocabulary_size": self.vocabulary_size} | dict(phase.settings)
        settings |= index.summary
        settings |= {"init_from": episode.init_from} if episode.init_from else {}
        if self.known and not episode.is_anchored:
            settings |= {"specialist": "true"} if episode.specialist else {"anchor": "false"}
        curves, trained = {"train": phase.curve}, [*phase.follows, phase.output]
        if method.probed:
            settings |= {f"probe_{key}": value for key, value in probe.settings}
            curves = {"probe": probe.curve} | curves
        precomputed = [phase.precomputed] if phase.precomputed else []
        mask = [phase.mask] if method.fixed_mask else []
        stages = [*precomputed, *mask, *trained]
        if self.known and episode.is_anchored and not method.random_init:
            scaling = Scaling(episode, self.plan.gate, self.workspace, phase.output)
            settings["overlay_scale"] = scale = runner.compute(scaling)
            stages.append(scaling.output(scale))
        provenance = replace(
            self.provenance,
            settings=settings | chosen.settings,
            curves=curves,
            pruned_percent=chosen.pruned_percent,
            trials=trials,
        )
        return self._result(provenance, list(dict.fromkeys(stages)), timed=precomputed + trained)

    def _result(
        self, provenance: Provenance, stages: list[Stage], timed: list[Stage]
    ) -> TrainedOverlay:
        """The overlay in the last of `stages`. Its training time is that of the `timed` ones."""
        data, first = self.workspace.data, self.first_run or self
        # The data stage goes first, where `Version.data_stage` finds it.
        names = [data.name, *first.provenance.stages, *(stage.name for stage in stages)]
        seconds = first.provenance.seconds + sum(curve_of(stage).seconds for stage in timed)
        return TrainedOverlay(stages[-1], data, replace(provenance, stages=names, seconds=seconds))


def _provenance(pending: Pending, method: str) -> Provenance:
    """What is known of an entry's overlay before training. Its time counts from now."""
    return Provenance(
        episode=pending.entry.name,
        built_on=pending.built_on,
        recipe=pending.recipe,
        sources=pending.sources,
        trained=pending.entry.trained,
        terminology=pending.terminology,
        method=method,
    )


def _for(episode: Episode, pending: Pending) -> Pending:
    """The same text, read once, for an episode that uses it in other directions."""
    corpora = list(map(copy.copy, pending.corpora))
    for corpus, spec in zip(corpora, episode.corpora, strict=True):
        corpus.spec = spec
    return replace(pending, entry=episode, corpora=corpora)


def _readable_pairs(episode: Episode, settings: Training) -> int:
    """About how many pairs the longest trial reads. Translating more would be wasted."""
    return max(1, _readable_tokens(episode, settings) // TOKENS_PER_PAIR)


def _readable_tokens(episode: Episode, settings: Training) -> int:
    longest = settings.override(
        {key: max(episode.axes[key]) for key in _BUDGET & episode.axes.keys()}
    )
    return longest.max_steps * longest.batch_tokens
