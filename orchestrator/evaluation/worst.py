"""The validation lines that show best what is wrong with a direction, and how lines are shown."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, get_args

from orchestrator.store.records import Flaw, Sample
from orchestrator.text.warnings import SpanKind

if TYPE_CHECKING:
    from orchestrator.text.layer import TextTranslation

LINES = 3  # for each flaw
_MAX_CHARACTERS = 160


def worst_lines(
    lines: Sequence[Sample], translations: Sequence["TextTranslation"]
) -> dict[Flaw, list[Sample]]:
    """Those least like their references, that loop, that lose a span, and that got worse."""
    from sacrebleu import CHRF  # slow to import, and a verdict needs only `describe`

    metric = CHRF()

    def chrf(output: str, line: Sample) -> float:
        return float(metric.sentence_score(output, [line.reference or ""]).score)

    scores = {line: chrf(line.output, line) for line in lines}
    losses = {
        line: chrf(line.before, line) - score
        for line, score in scores.items()
        if line.before is not None and line.before != line.output
    }
    kinds = {
        line: {warning.kind for warning in translation.warnings}
        for line, translation in zip(lines, translations, strict=True)
    }
    ranked = sorted(scores, key=scores.__getitem__)
    flawed: dict[Flaw, list[Sample]] = {
        "unlike": ranked,
        "looping": [line for line in ranked if "looping" in kinds[line]],
        "damaged": [line for line in ranked if kinds[line].intersection(get_args(SpanKind))],
        "worse": sorted((line for line in losses if losses[line] > 0), key=lambda x: -losses[x]),
    }
    return {flaw: found[:LINES] for flaw, found in flawed.items() if found}


def describe(lines: Iterable[Sample]) -> str:
    """Each line as an indented block, for a terminal."""
    blocks = []
    for line in lines:
        rows = {line.direction: line.source}
        if line.reference is not None:
            rows["reference"] = line.reference
        if line.before is not None and line.before != line.output:
            rows["before"] = line.before
        rows["output"] = line.output
        blocks.append("\n".join(f"  {name:<10} {_shown(text)}" for name, text in rows.items()))
    return "\n\n".join(blocks)


def _shown(text: str) -> str:
    """Short, and without the control characters that a terminal would obey."""
    text = text if len(text) <= _MAX_CHARACTERS else f"{text[:_MAX_CHARACTERS]}…"
    return "".join(
        "\ufffd" if letter < " " or "\x7f" <= letter < "\xa0" else letter for letter in text
    )
