"""The commands that make versions."""

from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.commands.options import (
    JsonOption,
    ModelName,
    NoPromoteOption,
    PlanPath,
    SourceOption,
    StoreOption,
    TargetOption,
    TranslationPaths,
)
from orchestrator.cli.terminal import Terminal, resumable
from orchestrator.runtime import quick_imports
from orchestrator.store.models import Store

app = typer.Typer()


@app.command()
def add(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A name, new or known.")],
    paths: TranslationPaths,
    source: SourceOption,
    target: TargetOption,
    both: Annotated[
        bool, typer.Option("--both", help="Train the reverse direction too, in the same episode.")
    ] = False,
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
    from orchestrator.operations.adding.request import Request

    request = Request(
        model=model,
        languages=(source, target),
        train=paths,
        valid=valid or (),
        test=test or (),
        monolingual=monolingual or (),
        general=general or (),
        both=both,
        base=base,
        prompt=prompt,
        plan=plan,
        method=method,
        minutes=minutes,
        strip_accelerators=strip_accelerators,
        dry_run=dry_run,
        promote=not no_promote,
    )
    from orchestrator.operations.adding.episodes import add

    with resumable():
        add(request, Store.at(store), Terminal())


@app.command()
def remember(
    model: ModelName,
    paths: TranslationPaths,
    source: SourceOption,
    target: TargetOption,
    no_promote: NoPromoteOption = False,
    store: StoreOption = None,
) -> None:
    """Put reviewed pairs into the translation memory, as a new version. Trains nothing."""
    stored, number = Store.at(store).find(model)
    with quick_imports():
        from orchestrator.operations.production import remember

        remember(stored, number, (source, target), paths, Terminal(), promote=not no_promote)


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
def run(plan: PlanPath, no_promote: NoPromoteOption = False, store: StoreOption = None) -> None:
    """Run what is not done yet of a plan, and promote the versions that pass the gate."""
    from orchestrator.operations.running import run

    with resumable():
        run(plan, Store.at(store), Terminal(), promote=not no_promote)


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
def demo(store: StoreOption = None) -> None:
    """Run the whole job on built-in phrases, in a few minutes and with no download."""
    from orchestrator.cli.demo import run_demo

    run_demo(Store.at(store))
