"""Paths from a command line as paths of a plan.

A shell expands `locale/*` before the command sees it. So where there are several paths, they are
chosen among as the files of a folder are.
"""

import glob
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePath

from orchestrator.corpora.archives import is_zip
from orchestrator.corpora.counterparts import source_side
from orchestrator.corpora.filenames import split_ending
from orchestrator.corpora.readers import Wanted, format_of, keyed_ending
from orchestrator.corpora.selection import UNLABELLED, CorpusPart, Selection, select
from orchestrator.corpora.sources import Location, MissingFile
from orchestrator.errors import InputError
from orchestrator.store.files import expand_home

_REMEDY = "check --from and --to, and give both files of a line-aligned pair, or their prefix"


def corpus_paths(
    arguments: Sequence[str], languages: tuple[str, str], folder: Path
) -> tuple[list[str], dict[Path, str]]:
    """The paths that have text in the languages, from `folder`, and why each other was left."""
    given = list(dict.fromkeys(arguments))
    files = [Path(a) for a in given if Path(a).is_file() and not is_zip(a)]
    if len(given) == len(files) == 1 and format_of(given[0]):
        return [seen_from(folder, given[0])], {}  # its reader says best what is wrong with it

    selection = _select(files, languages)
    paths = dict(_plan_path(part, languages) for part in selection.parts)
    paths |= {file: str(file) for file, why in selection.left.items() if why == UNLABELLED}
    taken = {*paths, *(file for part in selection.parts for file in part.files)}
    left = {f: selection.left.get(f, "no text in these languages") for f in files if f not in taken}
    found = []
    for argument in given:
        if (path := Path(argument)) in paths:
            found.append(paths[path])
        elif path not in files:
            try:
                Location(argument, languages, Path()).selection()
                found.append(argument)
            except MissingFile as error:
                if len(given) == 1 or not path.exists():
                    problem = str(error).partition("; correct ")[0]  # which speaks of a plan
                    raise InputError(f"{problem}; {_REMEDY}") from None
                left[path] = "no text in these languages"
    if not found:
        path, why = next(iter(left.items()))
        raise InputError(
            f"no path has text in {' and '.join(languages)} ({path}: {why}); {_REMEDY}"
        )
    return [seen_from(folder, path) for path in found], left


def general_paths(arguments: Sequence[str], languages: tuple[str, str], folder: Path) -> list[str]:
    """A plan's paths for general text: the arguments, with one path for a line-aligned pair."""
    files = [Path(a) for a in arguments if Path(a).is_file() and not is_zip(a)]
    aligned = [part for part in _select(files, languages).parts if _is_aligned(part)]
    prefixes = {file: _prefix(part, languages) for part in aligned for file in part.files}
    return list(dict.fromkeys(seen_from(folder, prefixes.get(Path(a), a)) for a in arguments))


def _select(files: Sequence[Path], languages: tuple[str, str]) -> Selection:
    if not files:
        return Selection([])
    common = os.path.commonpath([file.absolute().parent for file in files])
    named = {PurePath(file.absolute().relative_to(common)): file for file in files}
    return select(named, Wanted(languages, None))


def _is_aligned(part: CorpusPart) -> bool:
    return len(part.files) == 2 and not keyed_ending(part.files[0].name)


def _plan_path(part: CorpusPart, languages: tuple[str, str]) -> tuple[Path, str]:
    """The file that stands for a part among the arguments, and the path that a plan gives it."""
    if _is_aligned(part):
        return part.files[0], _prefix(part, languages)
    # Of two keyed files, the translation leads to its source.
    file = part.files[1 - source_side(languages)] if len(part.files) == 2 else part.files[0]
    return file, str(file)


def _prefix(part: CorpusPart, languages: tuple[str, str]) -> str:
    """A path to just these two files: `news` for `news.en` and `news.cs`, or else a glob."""
    first, second = part.files
    stem, code = split_ending(PurePath(first.name))
    prefix, ending = stem.name, first.name.removeprefix(stem.name + code)
    folder = Path(glob.escape(str(first.parent)))
    globs = (folder / f"{glob.escape(prefix)}{wild}{ending}" for wild in ("?" * len(code), "*"))
    plain = [str(first.parent / prefix).removesuffix(".")] if prefix else []
    for path in (*plain, *map(str, globs)):
        with suppress(InputError):
            if Location(path, languages, Path()).files() == list(part.files):
                return path
    raise InputError(
        f"a plan cannot name {first} and {second} without the files beside them; "
        "move the two into a folder of their own"
    )


def seen_from(folder: Path, path: str) -> str:
    """A path from the current folder, as a plan in `folder` must spell it."""
    is_fixed = "://" in path or expand_home(path).is_absolute() or folder.resolve() == Path.cwd()
    return path if is_fixed else os.path.relpath(path, folder.resolve())
