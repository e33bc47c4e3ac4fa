"""The `remove`, `delete` and `erase` commands. Each says what would go before it asks."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, NamedTuple

import typer
from rich.filesize import decimal

from orchestrator.cli.console import out, watching
from orchestrator.cli.terminal import Terminal
from orchestrator.errors import InputError, LingraftError
from orchestrator.lifecycle.deleting import Deletion
from orchestrator.lifecycle.sentence import Sentence
from orchestrator.operations import recording
from orchestrator.store.models import Store, StoredModel

if TYPE_CHECKING:  # it imports torch
    from orchestrator.lifecycle.erasing import Erasure


class Consent(NamedTuple):
    yes: bool
    dry_run: bool

    def is_given(self) -> bool:
        if self.dry_run:
            out.print("This was a dry run: nothing is changed.")
            return False
        if not (self.yes or sys.stdin.isatty()):
            raise InputError("nothing is changed, since there is no terminal to ask at; add --yes")
        return self.yes or typer.confirm("Go ahead?", abort=True, err=True)


def remove_language(
    model: StoredModel, start: int, language: str, promote: bool, consent: Consent
) -> None:
    from orchestrator.cluster.runner import RayRunner
    from orchestrator.controller.removing import Removal
    from orchestrator.operations.adding.draft import Draft, find_plan

    removal, store = Removal.of(model, start, language), model.store.as_option
    out.print(f"Without {removal.language}, {model.label(start)} loses:")
    for version in removal.episodes:
        trains_it = any(removal.language in direction for direction in version.trained)
        why = "" if trains_it else f", since it is built on {version.built_on[-1]}"
        out.print(f"  {version.episode}, which trained {', '.join(map(str, version.trained))}{why}")
    for file in removal.forgotten:
        out.print(f"  {file.pairs:,} remembered {file.direction} pairs")
    if not consent.is_given():
        return
    with watching() as watch, RayRunner(removal.plan, watch) as runner:
        label = model.label(removal.carry_out(runner, promote))
    if promote:
        out.print(f"{label} is in production. To undo that: lingraft rollback {model.name}{store}")
    else:
        out.print(f"To put {label} into production: lingraft promote {label}{store}")
    names = {version.episode for version in removal.episodes}
    holders = [
        model.label(number)
        for number in reversed(model.numbers())
        if names & {version.episode for version in model.ancestry(number)}
    ]
    out.print(f"{', '.join(holders)} still have it; lingraft delete removes them, in that order.")
    recording.record(model, Terminal())
    if promote and (path := find_plan(model.name)).exists():
        Draft.open(model.name, path, None, model.store).up_to_date(model, out.print).save()


def delete_version(model: StoredModel, number: int, consent: Consent) -> None:
    with model.claim():
        deletion, label = Deletion(model, number), model.label(number)
        out.print(f"Deleting {label} ({deletion.version.episode}) removes for good:")
        out.print(f"  its files and its training text, {decimal(deletion.size)}")
        out.print("  its runs and its registered version in MLflow")
        if deletion.is_rollback_target:
            out.print("  the way back to it by rollback")
        if not consent.is_given():
            return
        deletion.carry_out()
    out.print(f"{label} is deleted. A plan that still has its entry would train that again.")
    recording.record(model, Terminal())


def erase_sentence(store: Store, text: str, consent: Consent) -> None:
    sentence = Sentence(sys.stdin.read() if text == "-" else text)
    if not (models := store.models()):
        raise InputError(f"the store {store.root} has no model at all; set --store")
    from orchestrator.lifecycle.erasing import Erasure

    with ExitStack() as claims:
        for model in models:
            claims.enter_context(model.claim())
        erasures = [Erasure(model, sentence) for model in models]
        for erasure in erasures:
            _print_findings(erasure)
        if not consent.is_given():
            return
        for erasure in erasures:
            erasure.carry_out()
        _erase_in_mlflow(models)
    out.print(
        "The store and MLflow no longer have the sentence. Restart running servers, and take it "
        "out of your own files, exports and archives too."
    )


def _print_findings(erasure: "Erasure") -> None:
    model = erasure.model
    out.print(f"{model.name}: {'the sentence is in' if erasure.found else 'no version has it'}")
    for kind, count in erasure.found.items():
        out.print(f"  {kind}: {count:,}")
    if size := sum(place.size() for place in erasure.caches):
        out.print(f"  cached translations and unfinished tokens all go: {decimal(size)}")
    versions = model.versions()
    for number, doubt in erasure.trained_on_it().items():
        overlay = f"{model.label(number)} ({model.manifest(number).episode})"
        above = [v for v in versions if number in (b.version for b in model.built_on(v))]
        line = f"may have been trained on it: {doubt}" if doubt else "was trained on it"
        if above:
            line += f"; built on that: {', '.join(model.label(v.version) for v in above)}"
        out.print(f"  {overlay} {line}")
    if erasure.trained_on_it():
        out.print("  Weights keep what they learned: train again without it, and delete those.")


def _erase_in_mlflow(models: Sequence[StoredModel]) -> None:
    from orchestrator.tracking.deleting import drop_deleted, replace_text

    try:
        for model in models:
            drop_deleted(model)
            replace_text(model)
    except Exception as error:
        raise LingraftError(
            f"the sentence is erased from the store, but not from MLflow: {error}. Repeat the "
            "command when MLflow can be reached"
        ) from error
