"""Writes a version, with all that it needs, into one file."""

import hashlib
from collections.abc import Collection, Iterator
from pathlib import Path

from orchestrator.controller.kept_plans import without_secrets
from orchestrator.corpora.heldout import HELD_OUT_FILE
from orchestrator.errors import InputError
from orchestrator.lifecycle.archive import Index, TextKind, write_archive
from orchestrator.lifecycle.lines import without_samples
from orchestrator.store.models import MANIFEST, StoredModel
from orchestrator.store.records import Version
from orchestrator.workspace.revisions import Revision, revision_file

Member = tuple[str, bytes | Path]

_NO_HELD_OUT = b'{"sets":[]}'


def pack(model: StoredModel, number: int, file: Path, text: Collection[TextKind]) -> list[Version]:
    """Of users' text only the given kinds go along. Returns the versions as they were packed."""
    if file.exists():
        raise InputError(f"{file} exists; name a new file")
    if "training" in text and "validation" not in text:
        raise InputError("training text is kept with its validation text; include that too")
    if "memory" not in text:
        number = model.ancestry(number)[-1].version
    members, packed = dict[str, bytes | Path](), []
    for part in _with_all_parts(model, number) if "memory" in text else model.ancestry(number):
        version, files = _version(model, part, text)
        packed.append(version)
        members |= {f"versions/{part.version}/{name}": content for name, content in files.items()}
        members |= _side_files(model, part, version, text)
    for name in model.suggestions.names() if "suggestions" in text else ():
        if not name.startswith("."):
            members[f"suggestions/{name}"] = (model.suggestions / name).read() or b""
    write_archive(file, Index(model=model.name, version=number, text=sorted({*text})), members)
    return packed


def _with_all_parts(model: StoredModel, number: int) -> list[Version]:
    """An ancestor may serve pairs from a version that the packed one no longer needs."""
    found, waiting = set[int](), {number}
    while waiting:
        found |= waiting
        waiting = {part.version for other in waiting for part in model.parts(other)} - found
    return list(map(model.version, sorted(found)))


def _version(
    model: StoredModel, version: Version, text: Collection[TextKind]
) -> tuple[Version, dict[str, bytes | Path]]:
    """The manifest to pack, and the files of its folder."""
    folder, checksums = model.version_folder(version.version), dict(version.files)
    if "memory" not in text:
        checksums = {n: checksums[n] for n in checksums if n not in version.memory_names}
        version = version.changed(memory=[], assessment=version.assessment.changed(with_memory={}))
    files: dict[str, bytes | Path] = {name: folder / name for name in checksums}
    if "validation" not in text and version.has_overlay:
        version = without_samples(version, _is_any_line)
        # The setting `renamed` lists the words that post-edits replaced.
        settings = {key: value for key, value in version.settings.items() if key != "renamed"}
        version = version.changed(settings=settings)
        files[HELD_OUT_FILE] = _NO_HELD_OUT
        checksums[HELD_OUT_FILE] = hashlib.sha256(_NO_HELD_OUT).hexdigest()
    sources = {
        key: [source.changed(location=without_secrets(source.location)) for source in found]
        for key, found in version.sources.items()
    }
    version = version.changed(files=checksums, earlier_checksums={}, sources=sources)
    return version, files | {MANIFEST: version.dump()}


def _side_files(
    model: StoredModel, stored: Version, packed: Version, text: Collection[TextKind]
) -> Iterator[Member]:
    """A version's verdict and plan, and its text outside its folder."""
    number = stored.version
    if verdict := model.verdict(number):
        shown = verdict if "validation" in text else without_samples(verdict, _is_any_line)
        yield f"verdicts/{number}.json", shown.dump()
    if stored.has_overlay and (plan := model.kept_plan(number)):
        yield f"plans/{number}.json", plan.changed(origin="").dump()
    if "validation" in text:
        if retest := model.retest(number):
            yield f"retests/{number}.json", retest.dump()
        if revision := Revision.find(revision_file(model, stored)):
            cleaned = Revision.model_validate(without_secrets(revision.model_dump(mode="json")))
            yield f"retests/{revision_file(model, packed).name}", cleaned.dump()
    if "training" in text and (stage := model.data_stage(stored)):
        folder = stage.folder()
        for file in stage.files():
            yield f"stages/{stage.name}/{file.relative_to(folder).as_posix()}", file


def _is_any_line(texts: object) -> bool:
    return True
