"""Warnings about a plan that is valid, but will not give what its author hopes for."""

import math
import shutil
from collections.abc import Iterator, Sequence

from rich.filesize import decimal

from orchestrator.budget.estimate import Estimate, peak_bytes
from orchestrator.budget.workload import Workload
from orchestrator.languages import english_name
from orchestrator.plan.schema import FEWEST_STEPS
from orchestrator.store.models import Store

MIN_VALID_PAIRS = 100
_MIN_PAIRS_FOR_A_LANGUAGE = 1000
_MIN_PAIRS = 50
_MAX_PASSES = 100
_USEFUL_PASSES = 30
# A new language takes so many passes or, on a large text, so many target tokens.
_ENOUGH_PASSES, _ENOUGH_TOKENS = 3, 2_000_000


def advice(work: Workload) -> Iterator[str]:
    name, corpora = work.entry.name, [c for c in work.pending.corpora if c.spec.train]
    pairs = {
        code: sum(corpus.stats["train"].kept for corpus in corpora if code in corpus.spec.pair)
        for code in work.new_languages
    }
    if scarce := [code for code in pairs if pairs[code] < _MIN_PAIRS_FOR_A_LANGUAGE]:
        code = min(reversed(scarce), key=pairs.__getitem__)
        yield (
            f"{name}: {_pairs(pairs[code])} is too little text to learn {english_name(code)} "
            "from; add text, some thousands of pairs for one narrow domain"
        )
    elif corpora and work.pairs < _MIN_PAIRS:
        yield f"{name}: {_pairs(work.pairs)} is too little text to improve much else; add text"
    longest = max((trial.max_steps for trial in work.trials), default=0)
    if work.passes > _MAX_PASSES and longest > FEWEST_STEPS:  # a few corrections need that many
        steps = max(1, round(longest * _USEFUL_PASSES / work.passes))
        yield (
            f"{name}: {work.passes:,.0f} passes over the text are too many, and it will be learned "
            f"by heart; max_steps: {steps} makes {_USEFUL_PASSES}"
        )
    enough = min(_ENOUGH_TOKENS, _ENOUGH_PASSES * work.epoch.target)
    if work.new_languages and 0 < work.tokens < enough:
        yield (
            f"{name}: {work.passes:.2f} passes over the text are too short a run to learn "
            f"{english_name(work.new_languages[-1])}; train at least "
            f"{math.ceil(enough / work.tokens):,} times as long, by max_steps or --minutes"
        )
    for direction in work.blind:
        yield (
            f"{name}: the model cannot write general text in {english_name(direction.source)}, so "
            f"nothing keeps {direction} from forgetting, and the gate will hold it back; give some "
            "such text as general, or say specialist: true in the episode"
        )
    if small := {d: v.sentences for d, v in work.valid.items() if v.sentences < MIN_VALID_PAIRS}:
        yield (
            f"{name}: the gate judges {', '.join(map(str, small))} on "
            f"{_pairs(round(min(small.values())))}, too few to tell a change from chance; give it "
            f"{MIN_VALID_PAIRS} validation pairs or more, by valid or held_out"
        )


def memory_advice(estimates: Sequence[Estimate]) -> Iterator[str]:
    for cost in estimates:
        for need in (need for need in cost.memory if not need.fits(cost.device)):
            yield f"{need.describe(cost.device)}; {need.remedy}"


def disk_advice(estimates: Sequence[Estimate], store: Store) -> Iterator[str]:
    if store.path:
        existing = next(folder for folder in (store.path, *store.path.parents) if folder.exists())
        needed, free = peak_bytes(estimates), shutil.disk_usage(existing).free
        if needed > free:
            yield (
                f"the store needs about {decimal(needed)}, and its disk has {decimal(free)} free; "
                "free some, or set --store"
            )


def _pairs(count: int) -> str:
    return f"{count:,} {'pair' if count == 1 else 'pairs'}"
