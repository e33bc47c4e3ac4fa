"""Finding the same keyed file in the other language: `en.json` for `de.json`."""

import glob
import os
from pathlib import Path, PurePath

from orchestrator.corpora.readers import keyed_ending
from orchestrator.corpora.readers.files import head_of
from orchestrator.corpora.slots import Slot, slots_in
from orchestrator.formats.keyed import may_be_keyed
from orchestrator.languages import canonical, closest, primary


def source_side(languages: tuple[str, str]) -> int:
    """Which language a file that does not name its source is from: English, or else the first."""
    first, second = (primary(canonical(code)) == "en" for code in languages)
    return int(second and not first)


def is_keyed(path: Path) -> bool:
    ending = keyed_ending(path.name)
    return bool(ending and path.is_file() and may_be_keyed(ending, head_of(path)))


def keyed_pair(path: Path, languages: tuple[str, str]) -> list[tuple[str, Path]]:
    """A keyed file and its counterpart, in the order of `languages`; or nothing.

    Each comes with the language as its path spells it. A file that names no language, such as
    `values/strings.xml`, is in the source language, unless another one names that.
    """
    if not is_keyed(path):
        return []
    source = source_side(languages)
    for slot in slots_in(PurePath(os.path.abspath(path)), languages):  # noqa: PTH100
        side = _side(slot, languages, source)
        if side is None:
            continue
        others = _alike(slot, languages)
        others.pop(slot.code, None)
        code = closest(languages[1 - side], filter(None, others))
        if side != source and "" in others and _default_serves(others, code, languages[source]):
            code = ""
        if code is not None:
            other = others[code] if path.is_absolute() else Path(os.path.relpath(others[code]))
            pair = [(slot.code or languages[source], path), (code or languages[source], other)]
            return pair[::-1] if side else pair
    return []


def _default_serves(files: dict[str, Path], code: str | None, language: str) -> bool:
    """Whether the file that names no language is the source, although the one of `code` might be.

    Beside English defaults, `values-en-rGB` or `messages_en.properties` has only what differs.
    """
    if code is None:
        return True
    is_english = primary(canonical(language)) == "en"
    return is_english and files[code].stat().st_size < files[""].stat().st_size / 2


def _side(slot: Slot, languages: tuple[str, str], source: int) -> int | None:
    if not slot.code:
        return source
    # Asked both ways round, so that `pt_BR` is the second of `pt` and `pt-BR`.
    served = [code for code in languages if slot.names(code)]
    return languages.index(closest(slot.code, served) or served[0]) if served else None


def _alike(slot: Slot, languages: tuple[str, str]) -> dict[str, Path]:
    """The files that differ from the slot's only in their language, by its code."""
    pattern = f"{glob.escape(slot.before)}*{glob.escape(slot.after)}"
    found = {
        other.code: Path(name)
        for name in sorted(glob.iglob(pattern))  # noqa: PTH207
        for other in slots_in(PurePath(name), languages)
        if other.code and (other.before, other.after) == (slot.before, slot.after)
    }
    if Path(slot.unlabelled).is_file():
        found[""] = Path(slot.unlabelled)
    return found
