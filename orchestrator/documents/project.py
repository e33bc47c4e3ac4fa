"""Translating files, folders and globs: the one path of the command and of `translate_file`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from orchestrator.documents.finding import find_files, is_glob
from orchestrator.documents.layout import LANGUAGE, Layout, lay_out
from orchestrator.documents.paths import output_path
from orchestrator.documents.results import TranslatedFile
from orchestrator.documents.settings import Settings
from orchestrator.documents.updating import update
from orchestrator.errors import InputError
from orchestrator.progress import Watcher, unwatched
from orchestrator.store.files import expand_home

_NAMED_BY_PLATFORM = (".xml", ".strings", ".properties", ".ts")  # `strings.de.xml` would not load


def is_one_file(paths: Sequence[str], output: Path | None, target_count: int) -> bool:
    """Whether one file is to become one file. `output` may then be that file's name."""
    is_file = len(paths) == 1 and not is_glob(paths[0]) and not expand_home(paths[0]).is_dir()
    return is_file and target_count == 1 and LANGUAGE not in str(output)


def translate_paths(
    paths: Sequence[str],
    output: Path | None,
    settings: Sequence[Settings],
    watch: Watcher = unwatched,
) -> Iterator[TranslatedFile]:
    """What became of each file, as it is done. Of several, a bad one fails and the rest go on."""
    if not paths:
        raise InputError("name a file or a folder to translate")
    if is_one_file(paths, output, len(settings)):
        yield _translate_one(paths[0], output, settings[0], watch)
        return
    if output and output.exists() and not output.is_dir():
        raise InputError(f"{output} is a file; for several files or languages, give a folder")
    layout = _layout(paths, output, settings)
    if not (layout.jobs or layout.faults):
        reasons = [f"{path}: {why}" for path, why in layout.skipped.items()][:3]
        raise InputError("; ".join([f"{', '.join(paths[:3])}: no file to translate", *reasons]))
    yield from (TranslatedFile(path, "skipped", reason=why) for path, why in layout.skipped.items())
    yield from (TranslatedFile(path, "failed", reason=why) for path, why in layout.faults.items())
    for source, path, targets in layout.jobs:
        chosen = [target for target in settings if target.direction.target in targets]
        try:
            yield from update(source, _checked(source, path, chosen[0]), chosen, watch)
        except InputError as error:
            yield from (TranslatedFile(source, "failed", to, path, str(error)) for to in targets)


def _layout(paths: Sequence[str], output: Path | None, settings: Sequence[Settings]) -> Layout:
    source, targets = settings[0].direction.source, [s.direction.target for s in settings]
    return lay_out(find_files(paths, output), output, source, targets)


def _translate_one(
    given: str, wanted: Path | None, settings: Settings, watch: Watcher
) -> TranslatedFile:
    source, is_named = expand_home(given), bool(wanted and not wanted.is_dir())
    has_place = source.suffix.lower() in _NAMED_BY_PLATFORM and not is_named
    if has_place and (jobs := _layout([given], wanted, [settings]).jobs):
        output = _checked(source, jobs[0].output, settings)
    else:
        output = output_path(source, wanted, settings.direction)
    [result] = update(source, output, [settings], watch, is_named)
    if result.status == "kept":
        raise InputError(f"{output} is {result.reason}; to replace it, delete it first")
    return result


def _checked(source: Path, output: Path, settings: Settings) -> Path:
    """The output, once it is known to be neither the source nor a folder or a device."""
    if output.is_dir():
        raise InputError(f"{output} is a folder, where the translation of {source} would go")
    return output_path(source, output, settings.direction)
