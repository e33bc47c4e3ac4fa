"""The `pack` and `unpack` commands."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import get_args

from rich.filesize import decimal

from orchestrator.cli.console import err, out, warn_if_refused
from orchestrator.cli.terminal import Terminal
from orchestrator.lifecycle.archive import TextKind
from orchestrator.lifecycle.packing import pack
from orchestrator.lifecycle.unpacking import unpack
from orchestrator.operations import recording
from orchestrator.store.licences import Licence
from orchestrator.store.models import Store, StoredModel

# What each kind of text is, and what a model lacks without it.
_KINDS: dict[TextKind, tuple[str, str]] = {
    "validation": ("validation and test text", "the gate cannot score the old directions on it"),
    "memory": ("translation memory", "the model alone translates"),
    "training": ("training text", "corrections are not mixed with it"),
    "suggestions": ("callers' suggestions", ""),
}


def pack_model(model: StoredModel, number: int, file: Path, included: Sequence[str]) -> None:
    text = [kind for kind in get_args(TextKind) if {kind, "all"} & {*included}]
    versions = pack(model, number, file, text)
    overlays = ", ".join(version.episode for version in versions if version.has_overlay)
    out.print(f"{file} ({decimal(file.stat().st_size)}) has {model.label(versions[-1].version)}:")
    out.print(f"  the weights, vocabularies and scores of {overlays}")
    if model.kept_plan(number):
        out.print("  the plan, with the names of your files")
    else:
        err.print("warning: the store has no plan for it; run its plan once, and pack it again")
    if terms := sum(map(len, model.terminology(number).glossary.values())):
        out.print(f"  {terms:,} glossary entries")
    _print_text(text, "--include {} adds it")
    if licence := Licence.of(model, versions[-1]):
        out.print(str(licence))
    warn_if_refused(model, number)


def unpack_model(file: Path, store: Store, name: str | None) -> None:
    model, index = unpack(file, store, name)
    label = model.label(index.version)
    out.print(f"{label} is in {store.root}, with the scores and verdicts of whoever packed it:")
    out.print(f"  {'its' if model.kept_plan(index.version) else 'no'} plan")
    _print_text(index.text)
    if licence := Licence.of(model, model.version(index.version)):
        out.print(str(licence))
    if model.production():
        out.print("It is in production.")
    else:
        warn_if_refused(model, index.version)
        out.print(f"To put it into production: lingraft promote {label} --force{store.as_option}")
    recording.record(model, Terminal())


def _print_text(included: Collection[TextKind], remedy: str = "") -> None:
    for kind, (name, lack) in _KINDS.items():
        if kind in included:
            out.print(f"  all its {name}")
        else:
            reason = f", so {lack}" if lack else ""
            out.print(f"  no {name}{reason}{f'; {remedy.format(kind)}' if remedy else ''}")
