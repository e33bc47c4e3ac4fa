"""Fits an episode to its text and to the time, and shows what running the plan will take."""

import itertools
import math
import time
from collections.abc import Sequence
from typing import Any

from orchestrator.budget import sizing
from orchestrator.budget.estimate import estimates, speed_for
from orchestrator.budget.speed import Speed
from orchestrator.budget.workload import Workload, workloads
from orchestrator.controller.planning import resolve_plan
from orchestrator.corpora.arguments import seen_from
from orchestrator.episode.pending import Pending
from orchestrator.errors import InputError
from orchestrator.operations.adding.draft import Draft
from orchestrator.operations.adding.request import Request
from orchestrator.operations.progress_bars import counts_only
from orchestrator.operations.reporter import Reporter
from orchestrator.operations.survey import Survey
from orchestrator.plan.editing import episode_text, escaped
from orchestrator.plan.schema import Episode
from orchestrator.store.models import StoredModel
from orchestrator.store.records import Version

_CLOSE_ENOUGH = 0.7  # of the steps that would fit; changing them would discard the checkpoint


class Planner:
    def __init__(self, request: Request, model: StoredModel, reporter: Reporter) -> None:
        self._request, self._model, self._reporter = request, model, reporter
        self._reading = 0.0  # seconds; the run reads the corpora again, and again to tokenise them

    def extended(self, draft: Draft, corpus: dict[str, Any]) -> Draft:
        request, plan = self._request, draft.plan
        numbered = (f"{request.direction}-{n}" for n in itertools.count(2))
        names = itertools.chain([str(request.direction)], numbered)
        name = next(n for n in names if n not in [entry.name for entry in plan.entries])
        method = request.method or ("modules" if plan.base.modular else "delta")
        keys: dict[str, Any] = {"name": name, "method": method, "memory": True, "corpora": [corpus]}
        if plain := [seen_from(draft.path.parent, path) for path in request.monolingual]:
            keys["monolingual"] = {request.languages[1]: plain}
        keys["training"] = sizing.UNCHOSEN

        # Looking for noise is slow, and waits until it is known how much text there is time for.
        unscreened = keys | {"corpora": [corpus | {"keep_noise": True}]}
        *others, work = self._workloads(draft.with_episode(unscreened))
        assert work.entry.name == name
        self._require_a_start(work.pending, draft)
        _refuse_if_swapped(work.pending)
        direction, *reverse = work.entry.parallel  # as the model names them
        if {direction, *reverse}.issubset(work.trained_before):
            keys = {"name": name, "method": method, "continues": True} | keys
            work = work.with_overrides(continues=True)
        speed = self._speed([*others, work])
        reason = "as asked"
        if not request.method:
            keys["method"], reason = sizing.choose_method(work, speed)
        corpus |= sizing.choose_text(work, speed, self._seconds())
        *others, work = self._workloads(draft.with_episode(keys))
        sized = sizing.choose_training(work, others, speed, self._seconds())
        keys |= (savings := sizing.choose_savings(sized, self._seconds()))
        keys["training"] = keys.pop("training")  # last, where a reader looks for it
        work = sizing.choose_training(
            work.with_overrides(**savings), others, speed, self._seconds()
        )
        assert isinstance(work.entry, Episode)
        for key in ("training", "probe"):
            keys |= {key: given} if (given := getattr(work.entry, key).given()) else {}

        self._show([*others, work], speed)
        self._reporter.say(f"The method is {keys['method']}, {reason}.")
        if savings:
            self._reporter.say(
                "The time is short for a new language, so these keys make room for more steps: "
                f"{', '.join(savings)}."
            )
        if "continues" in keys:
            self._reporter.say(
                f"It goes on from the model's {direction}, mixed with its earlier text."
            )
        elif (related := request.among(work.trained_before)) and related != direction:
            self._reporter.say(
                f"{direction} becomes a direction of its own. To correct the model's {related} "
                f"instead, give --from {related.source} --to {related.target}."
            )
        self._reporter.say(f"\nThe new episode of {draft.path}:\n\n{episode_text(escaped(keys))}")
        return draft.with_episode(keys)

    def resized(self, draft: Draft, episode: Episode) -> Draft:
        """The draft with steps that suit the time and the text. If they do, the episode resumes."""
        version = draft.version_of(episode.name, self._model)
        is_refused = version is not None and self._is_held_back(version)
        steps = episode.training.given().get("max_steps")
        # With other steps a refused episode is pending again, and so has a workload.
        retrying = is_refused and steps and self._request.minutes
        trial = draft.with_steps(episode.name, steps + 1) if steps and retrying else draft
        if not (all_work := self._workloads(trial)):
            return draft
        speed = self._speed(all_work)
        work = next((w for w in all_work if w.entry.name == episode.name), None)
        has_new_text = work and any(v.recipe == work.pending.recipe for v in self._model.versions())
        if work and steps and (self._request.minutes or has_new_text):
            others, seconds = [w for w in all_work if w is not work], self._seconds()
            sized = sizing.choose_training(work, others, speed, seconds)
            wanted = sized.trials[0]
            is_late = seconds and not sizing.fits(all_work, speed, seconds * sizing.MARGIN)
            if is_late or steps < _CLOSE_ENOUGH * wanted.max_steps:
                self._show([sized if w is work else w for w in all_work], speed)
                self._reporter.say(f"Its max_steps goes from {steps} to {wanted.max_steps}.")
                if sizing.has_outgrown_savings(sized):
                    self._reporter.warn(
                        f"{episode.name} has settings for a shorter run; it may now learn more "
                        "without frozen_layers, shown_terms and dropout"
                    )
                probe = sized.probe.max_steps if sized.probe else None
                return draft.with_steps(episode.name, wanted.max_steps, wanted.interval, probe)
        if not retrying:
            self._show(all_work, speed)
        return draft

    def _workloads(self, draft: Draft) -> list[Workload]:
        with self._reporter.watching() as watch:
            began = time.monotonic()
            items = resolve_plan(draft.plan, self._model, counts_only(watch))
            self._reading = time.monotonic() - began
        return workloads(draft.plan, items, self._model)

    def _speed(self, work: Sequence[Workload]) -> Speed:
        base = work[0].pending
        if base.pretrained and not self._request.dry_run:
            base.pretrained.download()  # now, since nobody can tell how long a download will take
        self._reporter.note("measuring this machine's speed")
        return speed_for(work)

    def _seconds(self) -> float | None:
        left = self._request.seconds_left()
        return left and max(1, left - 2 * self._reading)

    def _require_a_start(self, pending: Pending, draft: Draft) -> None:
        for name in pending.built_on:
            version = draft.version_of(name, self._model)
            if version and self._is_held_back(version):
                remedy = (
                    "add it to that episode's train, or remove the episode"
                    if set(pending.entry.parallel).issubset(version.trained)
                    else "remove that episode and repeat this command, with --both if it is the "
                    "reverse; or first repeat that episode's command with more --minutes"
                )
                raise InputError(
                    f"this text would be trained on top of {name}, which the gate refused; in "
                    f"{draft.path}, {remedy}"
                )

    def _is_held_back(self, version: Version) -> bool:
        standing = self._model.standing(version.version)
        return standing.gate == "refused" and not standing.is_accepted

    def _show(self, work: Sequence[Workload], speed: Speed) -> None:
        corpora = [(w.entry.name, corpus) for w in work for corpus in w.pending.corpora]
        survey = Survey(self._model.store, corpora, work, estimates(work, speed))
        self._reporter.show_survey(survey)
        for warning in survey.warnings():
            self._reporter.warn(warning)
        for version in self._model.ancestry(self._model.production()):
            if any(w.entry.name == version.episode for w in work):
                self._reporter.warn(
                    f"{version.episode} is trained again, since its files, its settings "
                    f"or its start have changed. What {self._model.label(version.version)} learned "
                    "from text that has gone is lost; to keep that, give new text a file of its own"
                )
        minutes, seconds = self._request.minutes, self._seconds()
        if minutes and seconds and not sizing.fits(work, speed, seconds * sizing.MARGIN):
            lacking = sizing.seconds_to_allow(work, speed) - seconds
            raise InputError(
                f"--minutes {minutes:g} is too little for the work above on this machine; "
                f"give it {math.ceil(minutes + lacking / 60)} or more"
            )


def _refuse_if_swapped(pending: Pending) -> None:
    """Refuse text whose sides are swapped. The gate would not notice: its text is swapped too."""
    [corpus] = pending.corpora
    for split, location in corpus.locations.items():
        if len(list(corpus.misplaced(split))) == 2:
            source, target = corpus.spec.languages
            raise InputError(
                f"{location.path} seems to have {target} where {source} should be, and the "
                f"reverse; give a table a first row of {target} and {source}, or swap the names"
            )
