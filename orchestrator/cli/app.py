"""Declares the commands and their options. Each imports its work only when it runs."""

import errno
import os
import signal
import sys
from importlib.metadata import version as installed_version
from pathlib import Path
from typing import Annotated, Literal

import typer

from orchestrator.cli.console import err, out, warn_if_refused
from orchestrator.errors import InputError, LingraftError
from orchestrator.store.files import write_atomically
from orchestrator.store.models import DEFAULT_STORE, Store

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

PlanPath = Annotated[Path, typer.Argument(metavar="PLAN", help="A plan in YAML.")]
ModelName = Annotated[
    str, typer.Argument(metavar="MODEL", help="A name (the production version), or name@3.")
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
    bool, typer.Option("--no-promote", help="Train and judge, but leave production as it is.")
]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"lingraft {installed_version('lingraft')}")
        raise typer.Exit


@app.callback()
def options(
    context: typer.Context,
    store: StoreOption = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Add languages to a translation model, without its old data and without harming it."""
    context.default_map = {str(context.invoked_subcommand): {"store": store}}


@app.command()
def demo(store: StoreOption = None) -> None:
    """Run the whole job on built-in phrases, in a few minutes and with no download."""
    from orchestrator.cli.demo import run_demo

    run_demo(Store.at(store))


@app.command()
def add(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A name, new or of a plan here.")],
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help="Translations: files, prefixes, folders or globs."),
    ],
    source: SourceOption,
    target: TargetOption,
    base: Annotated[
        str | None,
        typer.Option(metavar="HUB_OR_FOLDER", help="The checkpoint that a new model starts from."),
    ] = None,
    prompt: Annotated[
        str | None,
        typer.Option(help="How that checkpoint is asked, with {source}, {target} and {text}."),
    ] = None,
    minutes: Annotated[
        float | None,
        typer.Option(min=0.1, help="For the whole command. Default: what the text can use."),
    ] = None,
    method: Annotated[
        str | None, typer.Option(help="Default: the best for the budget, mostly delta.")
    ] = None,
    valid: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="Text for the gate. Default: held out of the rest."),
    ] = None,
    test: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="Text that is only scored.")
    ] = None,
    monolingual: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="Plain text in the target language, to back-translate."),
    ] = None,
    general: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATH",
            help="General text that the direction must stay good at, with or without translations.",
        ),
    ] = None,
    strip_accelerators: Annotated[
        bool, typer.Option("--strip-accelerators", help="Read _File and E&xit as File and Exit.")
    ] = False,
    plan: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Default: the model's plan here, or plan.yaml."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the pairs, the time and the episode, and stop.")
    ] = False,
    no_promote: NoPromoteOption = False,
    store: StoreOption = None,
) -> None:
    """Teach a model a direction from your files: write the plan, train, score and promote."""
    from orchestrator.cli.add.request import Request

    request = Request(
        model=model,
        languages=(source, target),
        train=paths,
        valid=valid or (),
        test=test or (),
        monolingual=monolingual or (),
        general=general or (),
        base=base,
        prompt=prompt,
        plan=plan,
        method=method,
        minutes=minutes,
        strip_accelerators=strip_accelerators,
        dry_run=dry_run,
        promote=not no_promote,
    )
    from orchestrator.cli.add.command import add

    add(request, Store.at(store))


@app.command()
def check(
    plan: PlanPath,
    estimate: Annotated[
        bool, typer.Option(help="Time a few training steps, and advise on the budget.")
    ] = True,
    as_json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """Validate a plan, read its corpora, and estimate its time and disk. Starts no Ray."""
    from orchestrator.cli.check import check

    check(plan, Store.at(store), as_json, estimate)


@app.command()
def doctor(
    plan: Annotated[
        Path | None, typer.Argument(metavar="[PLAN]", help="Also check that this plan fits.")
    ] = None,
    store: StoreOption = None,
) -> None:
    """Check this machine or the cluster, the store and MLflow, and say how to mend each fault."""
    from orchestrator.plan.loader import load_plan

    loaded = load_plan(plan) if plan else None
    from orchestrator.cli import doctor

    doctor.doctor(loaded, Store.at(store))


@app.command()
def run(plan: PlanPath, no_promote: NoPromoteOption = False, store: StoreOption = None) -> None:
    """Run what is not done yet of a plan, and promote the versions that pass the gate."""
    from orchestrator.cli import plans

    plans.run(plan, Store.at(store), promote=not no_promote)


@app.command()
def compare(
    plan: PlanPath,
    methods: Annotated[
        str,
        typer.Option(
            help="Names, each with any settings of its own: bvp,lora,delta:bits=4. "
            "Or, to compare bases, some of single,shared,m2."
        ),
    ],
    start: Annotated[
        str | None,
        typer.Option(metavar="EPISODE", help="The first episode to compare on. Default: all."),
    ] = None,
    trials: Annotated[int, typer.Option(min=1, max=5, help="For each method and episode.")] = 3,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Default: NAME-comparison/.")
    ] = None,
    as_json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """Run several methods on a plan's episodes with the same budget. Promotes nothing."""
    from orchestrator.plan.loader import load_plan

    loaded = load_plan(plan)
    from orchestrator.cli import compare
    from orchestrator.comparison.bases import BaseComparison
    from orchestrator.comparison.methods import MethodComparison

    model = Store.at(store).model(loaded.model)
    comparison = BaseComparison.of(loaded, methods, start, model) or MethodComparison.of(
        loaded, methods, start, trials, model
    )
    compare.compare(comparison, output or Path(f"{loaded.model}-comparison"), as_json)


@app.command()
def status(model: ModelName, as_json: JsonOption = False, store: StoreOption = None) -> None:
    """Show a model's versions and scores, or one version with its limits and trials."""
    from orchestrator.cli.status import status

    status(*Store.at(store).find(model), as_json)


@app.command()
def translate(
    model: ModelName,
    source: SourceOption,
    target: TargetOption,
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="[FILE]",
            help="PO, XLIFF, JSON, HTML, Markdown, SRT, DOCX or text. Default: standard input.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Default: beside FILE, as guide.de.md for guide.md."),
    ] = None,
    glossary: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Terms to use, as TSV, CSV or TBX.")
    ] = None,
    protect: Annotated[
        list[str] | None,
        typer.Option(metavar="REGEX", help="Keep what matches as it is. May be repeated."),
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with 1 if there was any warning.")
    ] = False,
    beam: Annotated[int, typer.Option(help="The beam's width; 1 is greedy.")] = 4,
    engine: Literal["ctranslate2", "torch"] = "ctranslate2",
    store: StoreOption = None,
) -> None:
    """Translate a file, or standard input line for line. Needs no Ray."""
    if output and not file:
        raise InputError("--output needs a FILE; for standard input, redirect with >")
    stored, number = Store.at(store).find(model)
    from orchestrator.cli.translate import Settings, translate_file, translate_stream

    settings = Settings.of(stored, number, engine, source, target, beam, glossary, protect or [])
    warn_if_refused(stored, number)
    warnings = translate_file(settings, file, output) if file else translate_stream(settings)
    if strict and warnings:
        raise LingraftError(f"--strict allows no warnings, and there were {warnings}")


@app.command()
def evaluate(
    models: Annotated[
        list[str],
        typer.Argument(metavar="MODEL...", help="A name or name@3. The first is the baseline."),
    ],
    source: SourceOption,
    target: TargetOption,
    test: Annotated[
        list[str],
        typer.Option(metavar="PATH", help="A file, prefix, folder, glob or zip. May be repeated."),
    ],
    columns: Annotated[
        str | None, typer.Option(metavar="SOURCE,TARGET", help="A table's two columns.")
    ] = None,
    metric: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="One more beside BLEU and chrF, such as comet."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="A new folder for the translations."),
    ] = None,
    as_json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """Score versions on parallel text, side by side. Trains nothing and needs no Ray."""
    if files := [name for name in models if "/" in name]:
        raise InputError(f"{files[0]} is not a model; put --test before each path, or quote a glob")
    found = [Store.at(store).find(model) for model in models]
    from orchestrator.cli import evaluate

    candidates = [evaluate.Candidate.of(m, m.resolve(n), source, target) for m, n in found]
    pairs, warnings = evaluate.read_test_text(test, source, target, columns)
    evaluate.evaluate(candidates, pairs, warnings, metric or [], output, as_json)


@app.command()
def report(
    model: ModelName,
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="PATH", help="A file or a folder. Default: NAME-report.html."
        ),
    ] = None,
    store: StoreOption = None,
) -> None:
    """Write a model's versions, scores, trials and masks as one HTML page."""
    stored, number = Store.at(store).find(model)
    from orchestrator.report.page import render_report

    versions = stored.ancestry(number) or stored.versions()
    file = Path(output or ".")
    if file.is_dir() or str(output).endswith(os.sep):
        file /= f"{stored.name}-report.html"
    write_atomically(file, render_report(stored, versions).encode())
    out.print(file.resolve())


@app.command()
def analyse(model: ModelName, as_json: JsonOption = False, store: StoreOption = None) -> None:
    """Show zero-shot scores beside pivoting, and how well the languages share one space."""
    stored, number = Store.at(store).find(model)
    from orchestrator.cli import analyse

    analyse.analyse(stored, stored.resolve(number), as_json)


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
def promote(
    model: Annotated[str, typer.Argument(metavar="MODEL@N")],
    force: Annotated[
        bool, typer.Option("--force", help="Overrule the gate. Later runs build on the version.")
    ] = False,
    store: StoreOption = None,
) -> None:
    """Put a version into production. Running deployments move to it."""
    from orchestrator.cli import production

    production.promote(*Store.at(store).find(model), force)


@app.command()
def rollback(
    model: Annotated[str, typer.Argument(metavar="MODEL")],
    force: Annotated[
        bool, typer.Option("--force", help="Do not skip versions that the gate refuses.")
    ] = False,
    store: StoreOption = None,
) -> None:
    """Undo the latest promotion. Running deployments move back."""
    from orchestrator.cli import production

    stored, number = Store.at(store).find(model)
    if number is not None:
        raise InputError(f"rollback takes a name alone; to choose, use: lingraft promote {model}")
    production.roll_back(stored, force)


@app.command()
def mlflow(
    model: Annotated[str, typer.Argument(metavar="MODEL")], store: StoreOption = None
) -> None:
    """Bring MLflow up to date with the store, and print the link to a model's runs."""
    stored, _ = Store.at(store).find(model)
    from orchestrator.cli.tracking import show_runs

    show_runs(stored)


@app.command()
def gc(
    model: Annotated[str | None, typer.Argument(metavar="[MODEL]", help="Default: all.")] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Also finished versions' probes and cached translations.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list them.")] = False,
    store: StoreOption = None,
) -> None:
    """Remove checkpoints and trials that no version needs. Every version stays."""
    from orchestrator.cli.gc import collect

    collect(Store.at(store), model, everything, dry_run)


def main(arguments: list[str] | None = None) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # wind down as for Ctrl-C
    try:
        app(arguments, prog_name="lingraft")
    except (LingraftError, OSError) as error:
        if os.environ.get("LINGRAFT_TRACEBACK"):
            raise
        is_full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        remedy = "; free some space and run again, which resumes the work" if is_full else ""
        err.print(f"error: {error}{remedy}")
        sys.exit(getattr(error, "exit_code", 1))
