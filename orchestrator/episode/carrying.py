"""Keeps a direction's scores, route and precision where its validation text is gone.

A model that was packed without its text has none for the directions that it came with. Their
weights do not change, so neither should the way in which they are served.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from orchestrator.evaluation.evaluator import Evaluator
from orchestrator.languages import Direction
from orchestrator.precision import REDUCED
from orchestrator.store.records import Assessment


def unchanged(evaluator: Evaluator) -> Iterator[Direction]:
    """The directions that the parent scored, that lack text now, and whose weights are the same."""
    parent = evaluator.parent
    alike = evaluator.served(routes=parent.routes).candidate
    for source in parent.lineage.vocabulary.sources:
        for target in parent.lineage.vocabulary.targets:
            direction = Direction(source, target)
            if str(direction) in parent.routes and direction not in evaluator.held_out["valid"]:
                before, after = ([leg.key for leg in t.legs(direction)] for t in (parent, alike))
                if before == after:
                    yield direction


def carried_over(
    assessment: Assessment, earlier: Assessment, directions: Iterable[Direction]
) -> Assessment:
    """The assessment, with `earlier`'s findings for those of `directions` that it did not score."""
    scores = assessment.scores["valid"]
    lacking = [one for one in directions if str(one) not in scores]
    names = set(map(str, lacking))

    def of_those(by_direction: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in by_direction.items() if name in names}

    listed = {
        key: [*getattr(assessment, key), *(one for one in getattr(earlier, key) if one in lacking)]
        for key in (*REDUCED, "pivoted")
    }
    return assessment.changed(
        scores=assessment.scores | {"valid": of_those(earlier.scores["valid"]) | scores},
        hubs=of_those(earlier.hubs) | assessment.hubs,
        calibrations=of_those(earlier.calibrations) | assessment.calibrations,
        with_memory=of_those(earlier.with_memory) | assessment.with_memory,
        **listed,
    )
