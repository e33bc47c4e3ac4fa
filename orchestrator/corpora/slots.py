"""Where projects put a file's language: `de/`, `de.json`, `app_de.ts`, `de.lproj`, `values-de`."""

import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import Literal, NamedTuple

from orchestrator.languages import closest, is_language

Kind = Literal["name", "folder", "android", "apple"]

_CODE = r"[a-z]{2,3}(?:[-_][A-Z][a-z]{3})?(?:[-_](?:r?[A-Z]{2}|419))?"
_WHOLE = rf"{_CODE}|[a-z]{{2}}[-_](?:[a-z]{{2}}|han[st])"  # `pt-br` only where it stands alone
_ENDING = r"(?=\.\w+(?:\.(?:gz|bz2|xz))?$)"
_PATTERNS: list[tuple[Kind, re.Pattern[str]]] = [
    ("name", re.compile(rf"(?<![^/])(?P<mark>)(?P<code>{_WHOLE}){_ENDING}")),
    ("name", re.compile(rf"(?P<mark>[._-])(?P<code>{_CODE}){_ENDING}")),
    ("folder", re.compile(rf"(?<![^/])(?P<mark>)(?P<code>{_WHOLE})(?=/)")),
    ("apple", re.compile(rf"(?<![^/])(?P<mark>)(?P<code>{_CODE}|Base)(?=\.lproj/)")),
    (
        "android",
        re.compile(
            r"(?:(?<=/values)|(?<=^values))"
            r"(?:(?P<mark>-)(?P<code>(?!car|hdr)[a-z]{2,3}(?:-r[A-Z]{2})?|b\+[\w+]+))?"
            r"(?=(?:-[\w-]+)?/[^/]+\.xml(?:\.\w+)?$)"
        ),
    ),
]
_WITH_UNDERSCORE = (".properties", ".ts")  # messages.properties becomes messages_pt_BR.properties


class Slot(NamedTuple):
    """A path, cut at a place for its language. `code` is empty in a file for the default one."""

    kind: Kind
    before: str
    mark: str  # stands between the code and the word before it
    code: str
    after: str

    @property
    def unlabelled(self) -> str:
        """The path of the file that names no language. It is the same for all its translations."""
        if self.kind == "apple":
            return f"{self.before}Base{self.after}"
        return self.before + (self.after[1:] if self.kind == "folder" else self.after)

    def names(self, language: str) -> bool:
        return bool(self.code and closest(language, [self.code]))

    def filled(self, language: str) -> str:
        """The path for another language, whose code is spelled as the platform wants it."""
        parts = language.split("-")
        if self.kind == "android":
            has_region = len(parts) == 2 and len(parts[1]) == 2
            code = "-r".join(parts) if has_region or len(parts) == 1 else "+".join(["b", *parts])
        else:
            is_gettext = "LC_MESSAGES" in self.after or self.after.endswith((".po", ".pot"))
            is_extension = self.before.endswith("_locales/")  # of a browser
            has_underscores = "_" in self.mark + self.code or is_gettext or is_extension
            code = "_".join(parts) if has_underscores else language
        return f"{self.before}{self.mark}{code}{self.after}"


def slots_in(path: PurePath, languages: Sequence[str]) -> list[Slot]:
    """The places in a path that have a language, the nearest to its end first; then empty ones.

    Too many words are three-letter codes (`app`, `doc`) for any but those of `languages` to count.
    """
    text, slots = path.as_posix(), []
    for kind, pattern in _PATTERNS:
        for match in pattern.finditer(text):
            code = "" if match["code"] in (None, "Base") else match["code"]
            is_word = kind in ("name", "folder") and len(code) == 3
            is_wanted = any(closest(language, [code]) for language in languages)
            if not code or is_wanted or (is_language(code) and not is_word):
                mark = "-" if kind == "android" else match["mark"]
                slots.append(Slot(kind, text[: match.start()], mark, code, text[match.end() :]))
    if path.suffix in _WITH_UNDERSCORE:
        slots.append(Slot("name", text.removesuffix(path.suffix), "_", "", path.suffix))
    return sorted(slots, key=lambda slot: (not slot.code, len(slot.after)))
