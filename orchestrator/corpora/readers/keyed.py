"""Two files of a keyed format, such as `en.json` and `de.json`, whose messages pair up by key."""

from collections.abc import Iterator
from pathlib import Path

from orchestrator.corpora.readers.files import COMPRESSED, NoCorpus, Unit, Wanted, opened
from orchestrator.corpora.readers.records import Record, State
from orchestrator.corpora.readers.unreviewed import record_path, unless_marked
from orchestrator.errors import InputError
from orchestrator.formats.keyed import MAX_BYTES, Catalogue, Entry
from orchestrator.languages import closest

_MARKS: dict[State, str] = {
    "machine": "machine-translated",
    "moved": "machine-translated",
    "stale": "translated from an earlier source",
}


def read_keyed(paths: tuple[Path, Path], ending: str, wanted: Wanted) -> Iterator[Unit]:
    """A unit for each message of the first file. The files are in the order of the languages."""
    first, second = (
        _catalogue(path, ending, code, wanted)
        for path, code in zip(paths, wanted.languages, strict=True)
    )
    first_marks = _marks(paths[0], first, second, wanted.languages[1])
    second_marks = _marks(paths[1], second, first, wanted.languages[0])
    for key, entry in first.messages.items():
        translation = second.texts.get(key, "") if _lists_agree(entry, first, second) else ""
        yield Unit(
            unless_marked(entry.text or "", first_marks.get(key)),
            unless_marked(translation, second_marks.get(key)),
            key=entry.context,
        )


def refuse_alone(path: Path, wanted: Wanted) -> Iterator[Unit]:
    """The reader for one such file, whose counterpart was not found."""
    raise NoCorpus(
        f"{path}: found no counterpart with which it makes {' and '.join(wanted.languages)}; "
        "keep the two files on this machine, named alike but for their language, as en.json and "
        "de.json, or values/strings.xml and values-de/strings.xml"
    )


def _catalogue(path: Path, ending: str, language: str, wanted: Wanted) -> Catalogue:
    with opened(path) as file:
        catalogue = Catalogue.of_file(path, ending, file.read(MAX_BYTES + 1), wanted.languages)
    if (top := catalogue.language_key) and not closest(language, [top.key]):
        raise InputError(f"{path}: its messages are under {top.key}, not {language}; correct that")
    return catalogue


def _marks(
    path: Path, catalogue: Catalogue, other: Catalogue, other_language: str
) -> dict[str, str]:
    """The mark of each message that the record beside a file has against it."""
    path = path.with_suffix("") if path.suffix.lower() in COMPRESSED else path
    if not (record := Record.beside(path)):
        return {}
    is_source = closest(other_language, [record.source_language])
    states = record.states(catalogue.texts, other.texts if is_source else None)
    says = f"says {record_path(path).name}"
    return {key: f"{_MARKS[state]}, {says}" for key, state in states.items() if state in _MARKS}


def _lists_agree(entry: Entry, first: Catalogue, second: Catalogue) -> bool:
    """Whether each list around an entry is as long in both files, so that its items pair up."""
    lists = (entry.path[:depth] for depth, key in enumerate(entry.path) if isinstance(key, int))
    return all(len(first.members[path]) == len(second.members.get(path, ())) for path in lists)
