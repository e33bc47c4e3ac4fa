"""Writes an episode into a plan, and runs the plan."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from orchestrator.corpora.arguments import corpus_paths, general_paths, seen_from
from orchestrator.errors import GateRefusal, InputError
from orchestrator.formats.lines import normalize
from orchestrator.languages import script_of
from orchestrator.memory.index import read_entries
from orchestrator.memory.stored import Memories
from orchestrator.operations.adding.draft import Draft
from orchestrator.operations.adding.request import Request
from orchestrator.operations.reporter import Reporter
from orchestrator.operations.running import run
from orchestrator.plan.schema import Episode
from orchestrator.store.files import expand_home
from orchestrator.store.models import Store, StoredModel
from orchestrator.store.records import Version

_NAMED = 20


def add(request: Request, store: Store, reporter: Reporter) -> Version | None:
    """Returns the episode's version, which the gate has accepted, or None after a dry run."""
    model = store.model(request.model)
    draft = Draft.open(request.model, request.plan, request.base, store, request.prompt)
    draft = draft.up_to_date(model, reporter.say)
    corpus = _corpus(request, draft, reporter)
    from orchestrator.operations.adding.planner import Planner  # imports torch, so this comes late

    planner = Planner(request, model, reporter)
    if episode := _episode_with(corpus, request, draft):
        what = "this text" if draft.version_of(episode.name, model) else "these paths"
        reporter.say(f"{draft.path} has {what} already, as the episode {episode.name}.")
        draft = planner.resized(draft, episode)
    else:
        draft = planner.extended(draft, corpus)
        episode = draft.plan.episodes[-1]
    if request.dry_run:
        reporter.say("This was a dry run: nothing is written.")
        return None
    draft.save()
    refusal = None
    try:
        run(draft.path, store, reporter, request.promote)
    except GateRefusal as error:  # perhaps of another episode
        refusal = error
    version = draft.version_of(episode.name, model)
    if version and model.standing(version.version).is_accepted:
        direction = request.among(version.trained)  # as the model names it
        assert direction
        shown = [direction, direction.reverse] if request.both else [direction]
        reporter.show_added(model, version, shown)
        if episode.continues:
            _name_overruled(version, model, reporter)
    if refusal:
        remedies = [f"After a change to {draft.path}: lingraft run {draft.path}"]
        if episode.continues and model.production():
            source, target = request.languages
            arguments = shlex.join([model.name, "--from", source, "--to", target, *request.train])
            command = f"lingraft remember {arguments}{store.as_option}"
            remedies.append(f"These corrections are not served. Without training: {command}")
        raise GateRefusal("\n".join([str(refusal), *remedies]))
    return version


def _name_overruled(version: Version, model: StoredModel, reporter: Reporter) -> None:
    """Warn of the corrections that the version does not give back."""
    memories = Memories.of(model, version.version)
    for file in (file for file in version.memory if file.episode == version.episode):
        overruled = [
            f"  {source!r} gives {served!r}, not {target!r}"
            for source, target, context, _, key in read_entries(model.memory_path(file))
            if normalize(served := memories[file.direction].exact(source, context or key) or "")
            != normalize(target)
        ]
        if overruled:
            heading = f"newer pairs overrule {len(overruled):,} of these corrections:"
            reporter.warn("\n".join([heading, *overruled[:_NAMED]]))


def _corpus(request: Request, draft: Draft, reporter: Reporter) -> dict[str, Any]:
    corpus: dict[str, Any] = {"languages": [*request.languages]}
    corpus["directions"] = list(map(str, request.directions))
    for split in ("train", "valid", "test"):
        if arguments := getattr(request, split):
            paths, left = corpus_paths(arguments, request.languages, draft.path.parent)
            corpus[split] = paths if len(paths) > 1 else paths[0]
            if left:
                reporter.show_left(split, left)
    if request.general:
        corpus["general"] = general_paths(request.general, request.languages, draft.path.parent)
    return corpus | ({"strip_accelerators": True} if request.strip_accelerators else {})


def _episode_with(corpus: dict[str, Any], request: Request, draft: Draft) -> Episode | None:
    """The episode that trains this direction on these paths, as after the same command.

    From the same folder, `pt` and `pt-BR` read other text, and so do `sr` and `sr@latin`.
    """

    def places(paths: str | Sequence[str]) -> set[Path]:
        listed = [paths] if isinstance(paths, str) else paths
        return {(draft.path.parent / expand_home(path)).resolve() for path in listed}

    plain = places([seen_from(draft.path.parent, path) for path in request.monolingual])
    for episode in (episode for episode in draft.plan.episodes if not episode.stored):
        for spec in episode.corpora:
            if (
                set(request.directions).issubset(spec.used_directions)
                and {*map(script_of, spec.languages)} == {*map(script_of, request.languages)}
                and places(spec.paths("train")) == places(corpus["train"])
            ):
                differences = {
                    "method": request.method not in (None, episode.method),
                    "monolingual": plain and plain not in map(places, episode.monolingual.values()),
                    "strip_accelerators": request.strip_accelerators > spec.strip_accelerators,
                } | {
                    s: places(corpus[s]) != places(spec.paths(s))
                    for s in corpus.keys() & {"valid", "test", "general"}
                }
                if key := next(filter(differences.get, differences), None):
                    raise InputError(
                        f"the episode {episode.name} has this text already, but not this {key}; "
                        f"change that in {draft.path}, and then: lingraft run {draft.path}"
                    )
                return episode
    return None
