"""Where the translations of a project's files go."""

import os
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

from orchestrator.corpora.slots import Slot, slots_in
from orchestrator.documents.finding import Found, absolute
from orchestrator.documents.formats import FORMATS
from orchestrator.documents.paths import translated_name
from orchestrator.documents.sorting import Sorter
from orchestrator.languages import Direction

LANGUAGE = "{lang}"  # in the name of the output, stands for each target

_ALL_LANGUAGES_IN_ONE = ".xcstrings"


class Job(NamedTuple):
    """A file to write. It has several `targets` only in a format that holds them all."""

    source: Path
    output: Path
    targets: tuple[str, ...]


class Layout(NamedTuple):
    jobs: list[Job]
    skipped: dict[Path, str]  # with the reason
    faults: dict[Path, str]


def lay_out(found: Found, output: Path | None, source: str, targets: Sequence[str]) -> Layout:
    """A job for each source file and target; all those of one target follow each other."""
    sorter = Sorter(found, source, targets)
    skipped = found.skipped | {
        file: why for file in found.files if (why := sorter.reason_to_skip(file))
    }
    sources = sorted((file for file in found.files if file not in skipped), key=sorter.rank)
    jobs: dict[Path, Job] = {}
    for target in targets:
        for file in sources:
            own_target = sorter.own_target(file)
            if own_target not in (None, target):
                continue
            if own_target and output is None:
                skipped[file] = "a catalogue to fill in, which needs --output"
                continue
            if own_target and output:
                path = _in_folder(output, target, PurePath(*found.name_of(file).parts[1:]))
            else:
                path = _output_of(
                    file, found, sorter.source_slot(file), output, source, target, targets
                )
            job = jobs.setdefault(absolute(path), Job(file, path, ()))
            if job.source == file:
                jobs[absolute(path)] = job._replace(targets=(*job.targets, target))
            elif not sorter.own_target(job.source):
                skipped[file] = f"it would have the same output as {job.source}"
    # What an earlier run wrote beside the sources is neither a source nor news.
    outputs = {path for path, job in jobs.items() if path != absolute(job.source)}
    wanted = (job for job in jobs.values() if absolute(job.source) not in outputs)
    return Layout(
        sorted(wanted, key=lambda job: (targets.index(job.targets[0]), job.source)),
        {file: why for file, why in skipped.items() if absolute(file) not in outputs},
        found.faults,
    )


def _output_of(
    file: Path,
    found: Found,
    slot: Slot | None,
    output: Path | None,
    source: str,
    target: str,
    targets: Sequence[str],
) -> Path:
    name = found.name_of(file)
    if file.suffix.lower() == _ALL_LANGUAGES_IN_ONE:
        if output is None:
            return file.with_suffix(f".{'.'.join(targets)}{file.suffix}")
        return _in_folder(output, target, PurePath(*name.parts[1:]))
    renamed = PurePath(slot.filled(target)) if slot else name
    renamed = renamed.with_suffix(".po") if renamed.suffix.lower() == ".pot" else renamed
    if output is None and not slot:
        return file.with_name(translated_name(file.name, Direction(source, target)))
    if output is None:
        path = found.root.parent / renamed if found.root.name else Path("/", *renamed.parts[1:])
        return path if file.is_absolute() else Path(os.path.relpath(path))
    if LANGUAGE in str(output) and len(found.files) == 1 and output.suffix.lower() in FORMATS:
        return _in_folder(output, target, PurePath())
    root, *below = renamed.parts
    is_for_one = len(targets) == 1 and any(
        place.names(target) for place in slots_in(PurePath(absolute(output).name, "a.xml"), targets)
    )
    if LANGUAGE in str(output) or is_for_one or (slot and root == name.parts[0]):
        return _in_folder(output, target, PurePath(*below))
    return output.joinpath(root if slot else target, *below)


def _in_folder(output: Path, target: str, name: PurePath) -> Path:
    return Path(str(output).replace(LANGUAGE, target), name)
