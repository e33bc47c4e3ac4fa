"""Which of a project's files are sources, and which are translations, settings or code."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from orchestrator.corpora.readers.files import head_of
from orchestrator.corpora.readers.unreviewed import record_path
from orchestrator.corpora.slots import Slot, slots_in
from orchestrator.documents.finding import Found
from orchestrator.documents.formats import FORMATS
from orchestrator.errors import InputError
from orchestrator.formats.keyed import YAML
from orchestrator.formats.qt import is_qt
from orchestrator.languages import canonical

_BILINGUAL = (".po", ".xlf", ".xliff", ".ts")
_ALSO_SETTINGS = (".json", ".properties", *YAML)
_FOR_MESSAGES = re.compile(
    r"(?<![a-z])(?:locales?|i18n|l10n|langs?|languages|strings|labels)(?![a-z])"
    r"|messages|translations|bundle",
    re.IGNORECASE,
)
_ANDROID_STRING = re.compile(rb"<resources\b.*<(?:string|plurals)\b", re.DOTALL)


class Sorter:
    """Judges each file by its path, by the paths of the others, and by how it begins."""

    def __init__(self, found: Found, source: str, targets: Sequence[str]) -> None:
        self._found, self._source, self._targets = found, source, targets
        self._slots = {
            file: slots_in(found.name_of(file), [source, *targets]) for file in found.files
        }
        self._originals = {found.name_of(file).as_posix() for file in found.files}
        self._originals |= {
            slot.unlabelled
            for slots in self._slots.values()
            for slot in slots
            if slot.names(source)
        }
        # For each place with a language, how many more of its files have an original than none.
        self._votes = Counter[tuple[str, str, str]]()
        for slots in self._slots.values():
            for slot in slots:
                self._votes[_place(slot)] += 1 if slot.unlabelled in self._originals else -1

    def source_slot(self, file: Path) -> Slot | None:
        """Where the file's path has the source language, or would have another."""
        return next((s for s in self._slots[file] if s.names(self._source) or not s.code), None)

    def own_target(self, file: Path) -> str | None:
        """The target that a bilingual file is named for. Its empty entries are to be filled."""
        slot = self._other_language(file)
        if not slot or file.suffix.lower() not in _BILINGUAL:
            return None
        return next((target for target in self._targets if canonical(slot.code) == target), None)

    def rank(self, file: Path) -> tuple[bool, bool, int]:
        """Of files that would have one output, the lowest is translated.

        A target's own catalogue goes before its template, `en.json` before `en-GB.json`, and the
        larger of `messages.properties` and `messages_en.properties` before the other.
        """
        slot = self.source_slot(file)
        is_variety = bool(slot and slot.code and canonical(slot.code) != self._source)
        return self.own_target(file) is None, is_variety, -file.stat().st_size

    def reason_to_skip(self, file: Path) -> str | None:
        ending = file.suffix.lower()
        if ending not in FORMATS or not file.is_file() or not _may_have_text(file):
            return "in no format that is translated"
        if (slot := self._other_language(file)) and not self.own_target(file):
            return f"in {slot.code}, by its path"
        names_source = any(slot.names(self._source) for slot in self._slots[file])
        if record_path(file).exists() and not names_source:
            return "written by translate"
        is_for_messages = names_source or _FOR_MESSAGES.search(str(self._found.name_of(file)))
        if ending in _ALSO_SETTINGS and not (is_for_messages or file in self._found.named):
            return "no messages, by its path; name it to have it translated"
        return None

    def _other_language(self, file: Path) -> Slot | None:
        """The place that shows a file to be a translation. `how-to.md` is not one into Tongan."""
        for slot in (slot for slot in self._slots[file] if slot.code):
            if slot.names(self._source):
                return None
            is_catalogue = file.suffix.lower() in _BILINGUAL and (
                slot.kind == "name" or "LC_MESSAGES" in slot.after
            )
            is_likely = slot.mark != "-" and (is_catalogue or any(map(slot.names, self._targets)))
            if is_likely or slot.kind in ("android", "apple") or self._votes[_place(slot)] > 0:
                return slot
        return None


def _place(slot: Slot) -> tuple[str, str, str]:
    """What the files in one language's folder have in common. A file's name stands alone."""
    return slot.before, slot.code, slot.after if slot.kind == "name" else ""


def _may_have_text(file: Path) -> bool:
    """False for the TypeScript and the XML that share an ending with Qt's and Android's files."""
    try:
        if file.suffix.lower() == ".ts":
            return is_qt(head_of(file))
        if file.suffix.lower() == ".xml":
            is_excluded = file.name.startswith("donottranslate")
            return not is_excluded and bool(_ANDROID_STRING.search(head_of(file)))
    except InputError:
        pass  # translating it says why it cannot be read
    return True
