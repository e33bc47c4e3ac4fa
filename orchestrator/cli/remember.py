"""The `remember` command."""

from collections.abc import Sequence

from orchestrator.cli.console import err, out, store_option, watching
from orchestrator.cli.plans import record
from orchestrator.controller import release
from orchestrator.controller.remembering import remember
from orchestrator.memory.reading import ReviewedText
from orchestrator.overlays.lineage import Lineage
from orchestrator.runtime import quick_imports
from orchestrator.store.models import StoredModel


@quick_imports()
def remember_pairs(
    model: StoredModel,
    number: int | None,
    languages: tuple[str, str],
    paths: Sequence[str],
    promote: bool,
) -> None:
    with watching() as watch, model.claim():
        start = model.resolve(number)
        if promote:
            release.require_passed(model, start)
        direction = Lineage.open(model.overlay_folders(start)).direction(*languages)
        text = ReviewedText.at(paths, languages, watch)
        label = model.label(made := remember(model, start, direction, text).version)
        if promote:
            release.promote(model, made, lambda warning: err.print(f"warning: {warning}"))
    for warning in text.warnings:
        err.print(f"warning: {warning}")
    count, store = len(text.units), store_option(model.store)
    pairs = f"{count:,} more {direction} {'pair' if count == 1 else 'pairs'}"
    out.print(f"{label} is {model.label(start)} with {pairs} in its memory.")
    if promote:
        out.print(f"It is in production. To undo that: lingraft rollback {model.name}{store}")
    else:
        out.print(f"To put it into production: lingraft promote {label}{store}")
    record(model)
