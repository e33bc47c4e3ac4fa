"""Translations that are kept in the store, so that a view is not asked for the same text twice."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from orchestrator.engines.translator import BEAM, Translator
from orchestrator.overlays.view import View
from orchestrator.precision import Precision
from orchestrator.store.files import fingerprint, sha256
from orchestrator.store.garbage import OUTPUTS
from orchestrator.store.path import Damaged
from orchestrator.store.records import Record
from orchestrator.store.stages import Stages
from orchestrator.text.confidence import Evidence
from orchestrator.text.layer import Text, TextTranslation
from orchestrator.text.warnings import TextWarning

_TRANSLATING_PACKAGES = ("formats", "vocabulary", "text", "families", "overlays", "engines")


class _Outputs(Record):
    lines: list[str]
    warnings: list[list[TextWarning]]
    has_spans: list[bool]
    evidence: list[Evidence]


@cache
def translation_code() -> str:
    """A hash of the source code between a text and its translation.

    It is part of each cached output's key, so that after an upgrade none stands in for text that
    is no longer served. A number would have to be raised by hand.
    """
    root = Path(__file__).parents[1]
    files = (file for name in _TRANSLATING_PACKAGES for file in (root / name).glob("*.py"))
    return fingerprint(list(map(sha256, sorted(files))))


def cached_leg(
    stages: Stages,
    translator: Translator,
    precision: Precision,
    view: View,
    texts: Sequence[Text],
    beam: int = BEAM,
    kind: str = OUTPUTS,
) -> list[TextTranslation]:
    """`Translator.translate_leg`, without token counts. `gc` goes by the `kind` of stage."""
    rules = {given: n for n, given in enumerate(dict.fromkeys(text.rules for text in texts))}
    lines = [(text.content, rules[text.rules]) for text in texts]
    engine = view.key, view.direction, precision, beam
    file = stages.file(kind, translation_code(), *engine, [*rules], lines)
    try:
        outputs = _Outputs.read(file)
    except Damaged:  # or not there yet
        search = partial(translator.search, beam=beam)
        made = translator.translate_leg(view, precision, texts, search=search)
        outputs = _Outputs(
            lines=[translation.candidates[0] for translation in made],
            warnings=[list(translation.warnings) for translation in made],
            has_spans=[translation.has_spans for translation in made],
            evidence=[translation.evidence for translation in made],
        )
        outputs.write(file)
    rows = zip(outputs.lines, outputs.warnings, outputs.has_spans, outputs.evidence, strict=True)
    return [
        TextTranslation([line], 0, 0, warnings, spans, found)
        for line, warnings, spans, found in rows
    ]
