"""Translating files, and telling the user what became of each."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from textwrap import shorten

from orchestrator.cli.console import err, watching
from orchestrator.cli.translate.json_lines import as_json_line, write_line
from orchestrator.documents.document import TranslatedDocument
from orchestrator.documents.project import is_one_file, translate_paths
from orchestrator.documents.rendering import Segment
from orchestrator.documents.results import Status, TranslatedFile
from orchestrator.documents.settings import Settings
from orchestrator.errors import InputError
from orchestrator.text.confidence import Origin

_ORIGINS: dict[Origin, str] = {
    "memory": "from the memory",
    "adapted": "with its help",
    "model": "by the model alone",
}
_STATUSES: dict[Status, str] = {
    "translated": "translated",
    "unchanged": "up to date",
    "kept": "kept as they are",
    "skipped": "skipped",
    "failed": "failed",
}
_UNCALIBRATED = "not calibrated, for want of validation text"
_LISTED = 10
_SHOWN_CHARACTERS = 60


def translate_files(
    paths: Sequence[str], output: Path | None, settings: Sequence[Settings], as_json: bool
) -> int:
    """Translate and report, and return the number of warnings. A failed file raises at the end."""
    is_alone = is_one_file(paths, output, len(settings))
    results, errors, printed = list[TranslatedFile](), set[str](), set[Path]()
    try:
        with watching() as watch:
            for result in translate_paths(paths, output, settings, watch):
                results.append(result)
                if result.status == "failed" and result.reason not in errors:
                    errors.add(result.reason)
                    err.print(f"error: {result.reason}")
                _warn(result, f" ({result.target})" if len(settings) > 1 else "")
    finally:  # after the progress bars, which would take standard output for their own
        for result in results:
            is_written = is_alone or result.status == "translated"
            if as_json:
                _print_segments(result)
            elif is_written and result.output and result.output not in printed:
                printed.add(result.output)
                print(result.output)
    if is_alone:
        _summarise(results[0].segments)
    else:
        _summarise_project(results, names_targets=len(settings) > 1)
    if failed := list(dict.fromkeys(str(r.source) for r in results if r.status == "failed")):
        raise InputError(f"could not translate {_listed(failed)}")
    return sum(len(result.warnings) + len(result.outdated) for result in results)


def _warn(result: TranslatedFile, label: str) -> None:
    for finding in result.warnings:
        err.print(f"warning: {result.source}{label}, {finding}")
    for message in result.outdated:
        err.print(f"warning: {message}")


def _print_segments(result: TranslatedFile) -> None:
    for segment in result.segments:
        where = {"file": str(result.output), "place": segment.place, "source": segment.source}
        text = segment.translation if segment.is_used else segment.source
        write_line(as_json_line(text, segment.estimate, segment.warnings, segment.is_used, where))


def _summarise_project(results: Sequence[TranslatedFile], names_targets: bool) -> None:
    """Say what needs a person among the files that were written, and which files were left."""
    segments, left = [], defaultdict[str, list[str]](list)
    for result in results:
        if result.status == "translated":
            name = f"{result.source} ({result.target})" if names_targets else result.source
            segments += [s._replace(place=f"{name}, {s.place}") for s in result.segments]
        elif result.status in ("kept", "skipped"):
            left[f"{result.status}, {result.reason}"].append(str(result.output or result.source))
    _summarise(segments)
    for reason, names in left.items():
        err.print(f"{reason}: {_listed(names)}")
    counts = Counter(result.status for result in results)
    err.print(
        "Files: " + ", ".join(f"{counts[s]:,} {_STATUSES[s]}" for s in _STATUSES if counts[s])
    )


def _summarise(segments: Sequence[Segment]) -> None:
    """Say where the translations came from, and which need a person first."""
    origins = Counter(segment.estimate.origin for segment in segments if segment.is_used)
    if origins.keys() - {"model"}:
        err.print(", ".join(f"{origins[key]:,} {words}" for key, words in _ORIGINS.items()))
    if left := list(dict.fromkeys(s.place for s in segments if not s.is_used)):
        err.print(f"under --min-confidence, and left untranslated: {_listed(left)}")
    if least_sure := TranslatedDocument(b"", [], list(segments)).least_sure():
        is_calibrated = all(segment.estimate.is_calibrated for segment in least_sure)
        err.print(f"Least sure{'' if is_calibrated else f' ({_UNCALIBRATED})'}:")
    for place, source, translation, estimate, *_ in least_sure:
        texts = (
            shorten(text, _SHOWN_CHARACTERS, placeholder="…") for text in (source, translation)
        )
        err.print(f"  {estimate.confidence:.2f}  {place}: {' → '.join(texts)}")


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return ", ".join(names[:_LISTED]) + more
