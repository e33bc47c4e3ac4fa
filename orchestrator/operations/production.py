"""The operations that move production without training. Each returns the version's number."""

from collections.abc import Sequence

from orchestrator.controller import release, remembering
from orchestrator.errors import InputError
from orchestrator.memory.reading import ReviewedText
from orchestrator.operations import recording
from orchestrator.operations.reporter import Reporter
from orchestrator.store.models import StoredModel


def promote(model: StoredModel, number: int | None, force: bool, reporter: Reporter) -> int:
    if number is None:
        raise InputError(f"say which version, as in {model.label(model.numbers()[-1])}")
    if not force:
        with reporter.watching() as watch:
            release.require_passed(model, number, watch, reporter.warn)
    release.promote(model, number, reporter.warn, unchecked=force)
    if warning := model.gate_warning(number):
        reporter.warn(warning)
    number = model.resolve(None)  # a new version, if pairs were remembered while this one waited
    reporter.say(f"{model.label(number)} is in production")
    recording.record(model, reporter)
    return number


def roll_back(model: StoredModel, named: int | None, force: bool, reporter: Reporter) -> int:
    if named is not None:
        raise InputError(
            f"rollback takes a name alone; to choose, use: lingraft promote {model.label(named)}"
        )
    number = release.roll_back(model, force, reporter.warn)
    reporter.say(f"{model.label(number)} is in production")
    recording.record(model, reporter)
    return number


def remember(
    model: StoredModel,
    number: int | None,
    languages: tuple[str, str],
    paths: Sequence[str],
    reporter: Reporter,
    promote: bool = True,
) -> int:
    from orchestrator.overlays.lineage import Lineage  # imports torch

    with reporter.watching() as watch, model.claim():
        start = model.resolve(number)
        if promote:
            release.require_passed(model, start, watch, reporter.warn)
        direction = Lineage.open(model.overlay_folders(start)).direction(*languages)
        text = ReviewedText.at(paths, languages, watch)
        label = model.label(made := remembering.remember(model, start, direction, text).version)
        if promote:
            release.promote(model, made, reporter.warn)
    for warning in text.warnings:
        reporter.warn(warning)
    count, store = len(text.units), model.store.as_option
    pairs = f"{count:,} more {direction} {'pair' if count == 1 else 'pairs'}"
    reporter.say(f"{label} is {model.label(start)} with {pairs} in its memory.")
    if promote:
        reporter.say(f"It is in production. To undo that: lingraft rollback {model.name}{store}")
    else:
        reporter.say(f"To put it into production: lingraft promote {label}{store}")
    recording.record(model, reporter)
    return made
