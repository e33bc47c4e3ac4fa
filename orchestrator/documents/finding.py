"""The files that paths, folders and globs stand for."""

import glob
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from orchestrator.store.files import expand_home
from orchestrator.store.models import DEFAULT_STORE

_NOT_ENTERED = ("node_modules", "__pycache__", DEFAULT_STORE)


@dataclass
class Found:
    """Files, with the nearest folder that holds all the paths that were given."""

    root: Path
    files: list[Path] = field(default_factory=list)
    named: set[Path] = field(default_factory=set)  # by a path or a glob, not only by their folder
    skipped: dict[Path, str] = field(default_factory=dict)  # folders, with the reason
    faults: dict[Path, str] = field(default_factory=dict)

    def name_of(self, file: Path) -> PurePath:
        """A file's path from above the root, since the root's own name may be a language."""
        return PurePath(self.root.name or "_", absolute(file).relative_to(self.root))


def absolute(path: Path) -> Path:
    """The path from the top, without `..`. Links stay, as the tree is mirrored as it is seen."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def is_glob(path: str) -> bool:
    return glob.has_magic(path) and not expand_home(path).exists()


def find_files(paths: Sequence[str], output: Path | None) -> Found:
    """Hidden files are passed over, and so is the folder `output` where it lies inside another."""
    found = Found(Path(os.path.commonpath([absolute(_folder_of(path)) for path in paths])))
    files: dict[Path, Path] = {}
    for path in paths:
        given = expand_home(path)
        matches = [given]
        if is_glob(path):  # unlike Path.glob, this skips hidden files and takes absolute patterns
            matches = list(map(Path, sorted(glob.iglob(str(given), recursive=True))))  # noqa: PTH207
            if output and not absolute(_folder_of(path)).is_relative_to(absolute(output)):
                matches = [m for m in matches if not absolute(m).is_relative_to(absolute(output))]
        if not matches or not (matches[0].exists() or is_glob(path)):
            found.faults[given] = f"{given} {'does not exist' if matches else 'matches no file'}"
            continue
        for match in matches:
            for file in _below(match, output, found) if match.is_dir() else [match]:
                files.setdefault(absolute(file), file)
            found.named.add(files.get(absolute(match), match))
    found.files = list(files.values())
    return found


def _folder_of(path: str) -> Path:
    given = expand_home(path)
    if is_glob(path):
        return next(folder for folder in given.parents if not glob.has_magic(str(folder)))
    return given if given.is_dir() else given.parent


def _below(folder: Path, output: Path | None, found: Found) -> Iterator[Path]:
    try:
        children = sorted(folder.iterdir())
    except OSError as error:
        found.faults[folder] = f"cannot read {folder}: {error.strerror}"
        return
    for child in children:
        if child.name.startswith((".", "~$")) or (output and absolute(child) == absolute(output)):
            continue
        if not child.is_dir():
            yield child
        elif child.is_symlink():
            found.skipped[child] = "a link to a folder; name it to have it translated"
        elif child.name in _NOT_ENTERED:
            found.skipped[child] = "a tool's folder"
        else:
            yield from _below(child, output, found)
