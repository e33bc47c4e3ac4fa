"""The `check` command: what a plan would read, what it would cost, and what looks wrong."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich.filesize import decimal

from orchestrator.cli.console import err, out, watching
from orchestrator.cli.status import print_table
from orchestrator.controller.changes import Change, changes
from orchestrator.controller.planning import resolve_plan
from orchestrator.corpora.corpus import read_corpora
from orchestrator.corpora.reserved import Reserved
from orchestrator.corpora.sources import MissingFile
from orchestrator.errors import InputError
from orchestrator.languages import english_name
from orchestrator.operations.progress_bars import counts_only, duration
from orchestrator.operations.survey import Survey
from orchestrator.plan.loader import load_plan
from orchestrator.store.models import Store, StoredModel
from orchestrator.store.records import Version

if TYPE_CHECKING:  # torch is imported only when there is work to estimate
    from orchestrator.budget.workload import Workload


def check(path: Path, store: Store, as_json: bool, estimate: bool = True) -> None:
    plan = load_plan(path)
    model, corpora, reserved = store.model(plan.model), [], Reserved()
    with watching() as shown:
        watch = counts_only(shown)
        items = resolve_plan(plan, model, watch)
        for entry, item in zip(plan.entries, items, strict=True):
            if not isinstance(item, Version):
                corpora += [(entry.name, corpus) for corpus in item.corpora]
                continue
            if entry.stored:
                continue
            try:
                read = read_corpora(entry.corpora, plan.folder, reserved, watch)
                corpora += [(entry.name, corpus) for corpus in read]
            except MissingFile:
                err.print(f"{entry.name} is {model.label(item.version)} and needs no files now")
            except InputError as error:  # an earlier release may have accepted the text
                err.print(
                    f"{entry.name} is {model.label(item.version)} and stays so, but could not be "
                    f"trained again: {error}"
                )
    survey = Survey(store, corpora)
    if estimate and not all(isinstance(item, Version) for item in items):
        if err.is_terminal:
            err.print("measuring this machine's speed; --no-estimate skips that")
        from orchestrator.budget.estimate import estimates, speed_for
        from orchestrator.budget.workload import workloads

        work = workloads(plan, items, model)
        survey = Survey(store, corpora, work, estimates(work, speed_for(work)))
    warnings, found = survey.warnings(), list(changes(plan, model, items))
    if as_json:
        more = {"changes": [change._asdict() for change in found], "warnings": warnings}
        print(json.dumps(survey.as_json() | more, indent=2))
    else:
        print_survey(survey, f"The plan for {plan.model} {'can run' if warnings else 'is sound'}")
        if model.numbers():
            _print_changes(model, found)
    for warning in warnings:
        err.print(f"warning: {warning}")


def _print_changes(model: StoredModel, found: Sequence[Change]) -> None:
    out.print(f"What a run does to {model.name}:")
    for change in found:
        out.print(f"  {change.episode} {change.reason}")
    if found[0].action == "again" and (production := model.production()):
        out.print(
            f"If the base's weights change, only the last version can replace "
            f"{model.label(production)}, and the gate holds it against that."
        )


def print_survey(survey: Survey, title: str) -> None:
    for name, corpus, split, selection in survey.selections():
        print(f"{name}, {' and '.join(map(english_name, corpus.spec.pair))}, {split}:")
        for part in selection.parts:
            print(f"  took {' and '.join(map(str, part.files))}")
        print_left(selection.left)
    header = ["episode", "languages", "split", "from", "read", "kept", "dropped"]
    print_table(title, header, (row.cells() for row in survey.rows()))
    if survey.work:
        _print_prompt(survey)
        _print_costs(survey)


def _print_prompt(survey: Survey) -> None:
    """Show a causal checkpoint's prompt while it can still change, before the import."""
    pretrained = survey.work[0].pending.pretrained
    ways = [way for _, corpus in survey.corpora for way in corpus.spec.used_directions]
    if pretrained and ways and (prompt := pretrained.vocabulary.framing.whole_prompt(ways[0])):
        print(f"The prompt for {ways[0]}: {json.dumps(prompt, ensure_ascii=False)}")


def _print_costs(survey: Survey) -> None:
    from orchestrator.budget.estimate import peak_bytes

    print_table(
        "Left to do, with times as one worker on this machine would take",
        ["episode", "steps", "passes", "training", "scoring", "the rest", "disk"],
        (
            [work.entry.name, _steps(work), _passes(work)]
            + [duration(s) if s else None for s in (cost.training, cost.scoring, cost.other)]
            + [decimal(cost.kept)]
            for work, cost in zip(survey.work, survey.estimates, strict=True)
        ),
    )
    seconds, peak = sum(cost.seconds for cost in survey.estimates), peak_bytes(survey.estimates)
    out.print(f"In all about {duration(seconds)}, and at most {decimal(peak)} of disk.")
    needs = (need for cost in survey.estimates for need in cost.memory)
    largest = max(needs, key=lambda need: (need.card, need.host))
    out.print(f"At the most, {largest.describe(survey.estimates[0].device)}.")
    for work in survey.work:
        if work.precomputes:
            out.print(f"{work.entry.name}: that leaves out what its method computes first.")


def print_left(left: Mapping[Path, str]) -> None:
    """Print the first file that was left for each reason."""
    by_reason = defaultdict[str, list[Path]](list)
    for file, why in left.items():
        by_reason[why].append(file)
    for why, (first, *others) in by_reason.items():
        print(f"  left {first}{f' and {len(others):,} more' if others else ''}: {why}")


def _passes(work: "Workload") -> str | None:
    return f"{work.passes:,.{2 if work.passes < 1 else 1}f}" if work.trials else None


def _steps(work: "Workload") -> str | None:
    """The steps of the probe and of the trials, for a table."""
    if not (trials := work.trials):
        return None
    probe = f"{work.probe.max_steps:,} + " if work.probe else ""
    times = f"{len(trials)} × " if len(trials) > 1 else ""
    return f"{probe}{times}{max(trial.max_steps for trial in trials):,}"
