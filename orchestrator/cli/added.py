"""What `add` prints at its end: the scores, a few lines, and the commands to go on with."""

from collections.abc import Sequence

from orchestrator.cli.console import out
from orchestrator.corpora.heldout import CORRECTIONS
from orchestrator.evaluation.worst import describe
from orchestrator.languages import Direction, english_name
from orchestrator.report.wording import score_change, what_it_is_good_for
from orchestrator.store.models import StoredModel
from orchestrator.store.records import Version


def print_added(model: StoredModel, version: Version, directions: Sequence[Direction]) -> None:
    direction, *others = directions
    _print_scores(direction, model, version)
    for other in others:
        out.print()
        _print_scores(other, model, version)

    is_served = version in model.ancestry(model.production())
    which = model.name if is_served else model.label(version.version)
    store = model.store.as_option
    both = f"--from {direction.source} --to {direction.target}{store}"
    out.print(
        "\nNext:\n"
        f"  lingraft translate {which} {both} FILE\n"
        f"  lingraft evaluate {which} {both} --test FILE\n"
        f"  lingraft serve {which}{store}"
    )


def _print_scores(direction: Direction, model: StoredModel, version: Version) -> None:
    name, assessment = str(direction), version.assessment
    languages = " to ".join(map(english_name, direction))
    out.print(f"{model.label(version.version)}, {languages}:", style="bold")
    for split, kind, losses in (
        ("valid", "validation pairs", assessment.forgetting),
        (CORRECTIONS, "held-out corrections", assessment.corrections),
    ):
        if score := assessment.scores.get(split, {}).get(name):
            line = (
                f"  {score.bleu:.1f} BLEU and {score.chrf:.1f} chrF on {score.sentences:,} {kind}"
            )
            if (loss := losses.get(name)) and version.parent:
                line += (
                    f", where {model.label(version.parent)} has {score.bleu + loss.bleu:.1f} BLEU"
                )
            out.print(line)
    if (served := assessment.with_memory.get(name)) and served.steers and served.matched:
        out.print(
            f"  {served.bleu:.1f} BLEU and {served.chrf:.1f} chrF as served, with near matches "
            "from its translation memory"
        )
    if general := assessment.general.get(name):
        out.print(
            f"  {score_change(general.loss)} chrF on {general.sentences} general sentences, "
            "estimated without references"
        )
    out.print(what_it_is_good_for(assessment.scores["valid"][name]))
    samples = [sample for sample in assessment.samples if sample.direction == name]
    out.print(f"\n{describe(samples[::2])}")
