"""The arguments and options that several commands have."""

from pathlib import Path
from typing import Annotated

import typer

from orchestrator.store.models import DEFAULT_STORE

PlanPath = Annotated[Path, typer.Argument(metavar="PLAN", help="A plan in YAML.")]
ModelName = Annotated[
    str, typer.Argument(metavar="MODEL", help="A name (the production version), or name@3.")
]
TranslationPaths = Annotated[
    list[str],
    typer.Argument(metavar="PATH...", help="Translations: files, prefixes, folders or globs."),
]
StoreOption = Annotated[
    str | None,
    typer.Option(
        "--store",
        metavar="FOLDER",
        help=f"A folder or s3://bucket/folder. Default: $LINGRAFT_STORE, or ./{DEFAULT_STORE}.",
    ),
]
SourceOption = Annotated[str, typer.Option("--from", help="The language of the input.")]
TargetOption = Annotated[str, typer.Option("--to", help="The language of the output.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")]
NoPromoteOption = Annotated[
    bool, typer.Option("--no-promote", help="Make the version, but leave production as it is.")
]
