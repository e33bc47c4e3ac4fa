"""`lingraft analyse`."""

import json

from orchestrator.cli.console import out, watching
from orchestrator.cli.status import both_scores, print_table
from orchestrator.corpora.heldout import load_held_out
from orchestrator.engines.pool import EnginePool
from orchestrator.engines.translator import Translator
from orchestrator.evaluation.space import measure_space
from orchestrator.report.evidence import hub_of
from orchestrator.store.models import StoredModel


def analyse(model: StoredModel, number: int, as_json: bool) -> None:
    assessment = model.ancestry(number)[-1].assessment
    translator = Translator.of(model, number, EnginePool(memory=0))
    with watching() as watch:
        space = measure_space(translator, load_held_out(translator.lineage.folders)["valid"], watch)
    pivoted = list(map(str, assessment.pivoted))
    if as_json:
        routes = assessment.model_dump(include={"routes"})
        print(json.dumps(routes | {"pivoted": pivoted} | space.model_dump(), indent=2))
        return

    for split, directions in assessment.routes.items():
        if directions:
            print_table(
                f"Zero-shot BLEU / chrF on {split}",
                ["direction", "direct", "pivot", "served"],
                (
                    [
                        direction,
                        *map(both_scores, both.values()),
                        f"via {hub}" if (hub := hub_of(assessment, direction)) else "direct",
                    ]
                    for direction, both in directions.items()
                ),
            )
    if not any(assessment.routes.values()):
        out.print(f"{model.label(number)} has no direction that was scored on both routes.")
    print_table(
        "Cosine similarity of pooled encoder outputs, on valid",
        ["languages", "translations", "unrelated"],
        ([p, f"{s.translations:.3f}", f"{s.unrelated:.3f}"] for p, s in space.similarity.items()),
    )
    print_table(
        "A language into itself, on valid",
        ["language", "BLEU"],
        ([code, f"{bleu:.1f}"] for code, bleu in space.same_language_bleu.items()),
    )
