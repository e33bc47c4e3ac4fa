"""Writes an episode into a plan, runs the plan, and shows the result."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from orchestrator.cli import plans
from orchestrator.cli.add.draft import Draft
from orchestrator.cli.add.request import Request
from orchestrator.cli.check import print_left
from orchestrator.cli.console import err, out, store_option
from orchestrator.corpora.arguments import corpus_paths, general_paths, seen_from
from orchestrator.corpora.heldout import CORRECTIONS
from orchestrator.errors import GateRefusal, InputError
from orchestrator.evaluation.worst import describe
from orchestrator.formats.lines import normalize
from orchestrator.languages import english_name, script_of
from orchestrator.memory.index import read_entries
from orchestrator.memory.stored import Memories
from orchestrator.plan.schema import Episode
from orchestrator.report.wording import score_change, what_it_is_good_for
from orchestrator.store.files import expand_home
from orchestrator.store.models import Store, StoredModel
from orchestrator.store.records import Version

_NAMED = 20


def add(request: Request, store: Store) -> None:
    draft = Draft.open(request.model, request.plan, request.base, store)
    model, corpus = store.model(request.model), _corpus(request, draft)
    from orchestrator.cli.add.planner import Planner  # imports torch, so mistakes are found first

    planner = Planner(request, model)
    if episode := _episode_with(corpus, request, draft):
        what = "this text" if draft.version_of(episode.name, model) else "these paths"
        out.print(f"{draft.path} has {what} already, as the episode {episode.name}.")
        draft = planner.resized(draft, episode)
    else:
        draft = planner.extended(draft, corpus)
        episode = draft.plan.episodes[-1]
    if request.dry_run:
        out.print("This was a dry run: nothing is written.")
        return
    draft.save()
    refusal = None
    try:
        plans.run(draft.path, store, request.promote)
    except GateRefusal as error:  # perhaps of another episode
        refusal = error
    version = draft.version_of(episode.name, model)
    if version and model.standing(version.version).is_accepted:
        _print_result(request, model, version)
        if episode.continues:
            _name_overruled(version, model)
    if refusal:
        remedies = [f"After a change to {draft.path}: lingraft run {draft.path}"]
        if episode.continues and model.production():
            source, target = request.languages
            arguments = shlex.join([model.name, "--from", source, "--to", target, *request.train])
            command = f"lingraft remember {arguments}{store_option(store)}"
            remedies.append(f"These corrections are not served. Without training: {command}")
        raise GateRefusal("\n".join([str(refusal), *remedies]))


def _name_overruled(version: Version, model: StoredModel) -> None:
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
            err.print(f"warning: newer pairs overrule {len(overruled):,} of these corrections:")
            err.print("\n".join(overruled[:_NAMED]))


def _corpus(request: Request, draft: Draft) -> dict[str, Any]:
    corpus: dict[str, Any] = {"languages": [*request.languages]}
    corpus["directions"] = [str(request.direction)]
    for split in ("train", "valid", "test"):
        if arguments := getattr(request, split):
            paths, left = corpus_paths(arguments, request.languages, draft.path.parent)
            corpus[split] = paths if len(paths) > 1 else paths[0]
            if left:
                print(f"Of the paths given as {split}:")
                print_left(left)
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
    for episode in draft.plan.episodes:
        for spec in episode.corpora:
            if (
                request.direction in spec.used_directions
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


def _print_result(request: Request, model: StoredModel, version: Version) -> None:
    direction = request.among(version.trained)
    assert direction
    name, assessment = str(direction), version.assessment
    languages = " to ".join(map(english_name, direction))
    out.print(f"{model.label(version.version)}, {languages}:", style="bold")
    for split, kind, losses in (
        ("valid", "validation pairs", assessment.forgetting),
        (CORRECTIONS, "held-out corrections", assessment.corrections),
    ):
        if score := assessment.scores.get(split, {}).get(name):
            line = (
                f"  {score.bleu:.1f} BLEU and {score.chrf:.1f} chrF on {score.sentences:,} {kind}"
            )
            if (loss := losses.get(name)) and version.parent:
                line += (
                    f", where {model.label(version.parent)} has {score.bleu + loss.bleu:.1f} BLEU"
                )
            out.print(line)
    if (served := assessment.with_memory.get(name)) and served.steers and served.matched:
        out.print(
            f"  {served.bleu:.1f} BLEU and {served.chrf:.1f} chrF as served, with near matches "
            "from its translation memory"
        )
    if general := assessment.general.get(name):
        out.print(
            f"  {score_change(general.loss)} chrF on {general.sentences} general sentences, "
            "estimated without references"
        )
    out.print(what_it_is_good_for(assessment.scores["valid"][name]))
    samples = [sample for sample in assessment.samples if sample.direction == name]
    out.print(f"\n{describe(samples[::2])}")

    is_served = version in model.ancestry(model.production())
    which = model.name if is_served else model.label(version.version)
    store = store_option(model.store)
    both = f"--from {direction.source} --to {direction.target}{store}"
    out.print(
        "\nNext:\n"
        f"  lingraft translate {which} {both} FILE\n"
        f"  lingraft evaluate {which} {both} --test FILE\n"
        f"  lingraft serve {which}{store}"
    )
