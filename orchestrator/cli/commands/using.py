"""The commands that translate with a version, or hand it out."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from orchestrator.cli.commands.options import (
    ModelName,
    SourceOption,
    StoreOption,
    TargetOption,
)
from orchestrator.cli.console import err, out, warn_if_refused, watching
from orchestrator.errors import InputError, LingraftError
from orchestrator.store.models import Store

app = typer.Typer()


@app.command()
def translate(
    model: ModelName,
    source: SourceOption,
    target: Annotated[
        list[str],
        typer.Option("--to", metavar="TEXT", help="The language of the output, or de,fr."),
    ],
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PATH]...",
            help="Documents, subtitles and apps' messages: files, folders or globs. "
            "Default: standard input.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            help="A file or a folder; {lang} stands for each language. "
            "Default: beside each file, as guide.de.md for guide.md.",
        ),
    ] = None,
    glossary: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Terms to use, as TSV, CSV or TBX.")
    ] = None,
    protect: Annotated[
        list[str] | None,
        typer.Option(metavar="REGEX", help="Keep what matches as it is. May be repeated."),
    ] = None,
    tm: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="Reviewed translations to use. May be repeated."),
    ] = None,
    min_confidence: Annotated[
        float, typer.Option(min=0, max=1, help="Leave what is less sure untranslated.")
    ] = 0,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print JSON Lines, with each confidence and origin.")
    ] = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with 1 if there was any warning.")
    ] = False,
    beam: Annotated[int, typer.Option(help="The beam's width; 1 is greedy.")] = 4,
    engine: Literal["ctranslate2", "torch"] = "ctranslate2",
    store: StoreOption = None,
) -> None:
    """Translate files and folders, or standard input line for line. Needs no Ray."""
    targets = [code for codes in target for code in codes.replace(",", " ").split()]
    if output and not paths:
        raise InputError("--output needs a PATH; for standard input, redirect with >")
    if len(targets) > 1 and not paths:
        raise InputError("standard input goes into one language; for several, name a file")
    stored, number = Store.at(store).find(model)
    from orchestrator.cli.translate.files import translate_files
    from orchestrator.cli.translate.stream import translate_stream
    from orchestrator.documents.settings import Options
    from orchestrator.engines.pool import EnginePool
    from orchestrator.engines.translator import Translator

    version = stored.resolve(number)
    translator = Translator.served(stored, version, EnginePool(engine))
    options = Options(beam, glossary, protect or [], tm or [], min_confidence)
    with watching() as watch:
        settings = options.settings(
            translator, version, source, targets, lambda text: err.print(f"warning: {text}"), watch
        )
    warn_if_refused(stored, number)
    if paths:
        warnings = translate_files(paths, output, settings, as_json)
    else:
        warnings = translate_stream(settings[0], as_json)
    if strict and warnings:
        raise LingraftError(f"--strict allows no warnings, and there were {warnings}")


@app.command()
def serve(
    models: Annotated[
        list[str],
        typer.Argument(
            metavar="MODEL...", help="A name or name@3. Several are served under /models/NAME."
        ),
    ],
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    host: Annotated[
        str, typer.Option(help="Beyond loopback, set LINGRAFT_API_KEYS.")
    ] = "127.0.0.1",
    allow_anonymous: Annotated[
        bool, typer.Option("--allow-anonymous", help="Listen beyond loopback without keys.")
    ] = False,
    max_replicas: Annotated[
        int | None, typer.Option(min=1, help="Default: one for every 4 cores.")
    ] = None,
    gpus: Annotated[
        float, typer.Option(min=0, max=1, help="The share of a GPU for each replica.")
    ] = 0,
    memory: Annotated[
        float, typer.Option(min=0, help="GB of weights that a replica keeps loaded.")
    ] = 8,
    metrics_port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Where a local Ray offers metrics.")
    ] = None,
    suggestions: Annotated[
        bool, typer.Option("--suggestions", help="Keep what callers send to /suggest in the store.")
    ] = False,
    store: StoreOption = None,
) -> None:
    """Serve models on Ray Serve until Ctrl-C. Without @N each follows its promotions."""
    from orchestrator.serving.options import Keys, Options

    found = [Store.at(store).find(model) for model in models]
    keys = Keys.from_environment()
    chosen = Options(
        host=host,
        port=port,
        keys=keys,
        allow_anonymous=allow_anonymous,
        max_replicas=max_replicas,
        gpus=gpus,
        memory=int(memory * 1e9),
        metrics_port=metrics_port,
        suggestions=suggestions,
    )
    from orchestrator.cli.serve import serve

    serve(found, chosen)


@app.command()
def export(
    model: ModelName,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    source: SourceOption,
    target: TargetOption,
    layout: Annotated[
        Literal["transformers", "ctranslate2", "peft"], typer.Option("--format")
    ] = "transformers",
    store: StoreOption = None,
) -> None:
    """Write one direction as a folder that works without Lingraft."""
    stored, number = Store.at(store).find(model)
    from orchestrator.export import folders

    for warning in folders.export(stored, stored.resolve(number), source, target, layout, folder):
        err.print(f"warning: {warning}")
    warn_if_refused(stored, number)
    out.print(f"{folder / 'README.md'} has the lines that load it.")
