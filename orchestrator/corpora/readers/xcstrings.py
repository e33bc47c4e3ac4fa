"""Xcode's string catalogues, any two of whose languages are a corpus."""

from collections.abc import Iterator
from pathlib import Path

from orchestrator.corpora.readers.files import NoCorpus, Unit, Wanted, opened, text_lines
from orchestrator.corpora.readers.unreviewed import unless_marked
from orchestrator.errors import InputError
from orchestrator.formats import xcstrings
from orchestrator.formats.keyed import MAX_BYTES, NotValid
from orchestrator.formats.xcstrings import Node
from orchestrator.languages import closest


def read_xcstrings(path: Path, wanted: Wanted) -> Iterator[Unit]:
    root = _root(path)
    offered = _languages(root)
    first, second = (closest(code, offered) for code in wanted.languages)
    if not first or not second or first == second:
        raise NoCorpus(
            f"{path} holds {', '.join(offered)}, but the plan says "
            f"{' and '.join(wanted.languages)}; correct languages, or the file"
        )
    for key, _ in xcstrings.strings(root):
        translations = _texts(root, key, second)
        for context, text in _texts(root, key, first).items():
            yield Unit(text, translations.get(context, ""), key=context)


def languages_of(path: Path, wanted: Wanted) -> list[str]:
    return _languages(_root(path))


def _root(path: Path) -> Node:
    with opened(path) as file:
        if len(file.read(MAX_BYTES + 1)) > MAX_BYTES:
            raise InputError(f"{path} has over {MAX_BYTES:,} bytes; split it")
    try:
        return xcstrings.parse("\n".join(text_lines(path)))
    except NotValid as error:
        raise InputError(f"{path}, line {error.line}: {error}") from None


def _languages(root: Node) -> list[str]:
    codes = (
        code for string in root["strings"].values() for code in string.get("localizations", {})
    )
    return list(dict.fromkeys([root["sourceLanguage"], *codes]))


def _texts(root: Node, key: str, language: str) -> dict[str, str]:
    """A string's text in one language, by the context of each plural form or device."""
    is_source = language == root["sourceLanguage"]
    localizations = root["strings"][key].get("localizations", {})
    localization = xcstrings.source_of(root, key) if is_source else localizations.get(language, {})
    texts = {}
    for context, unit in xcstrings.variants(key, localization):
        state = unit.get("state", xcstrings.REVIEWED)
        mark = None if is_source or state == xcstrings.REVIEWED else f"state={state}"
        # An App Shortcut has several phrases in place of a value, and they do not pair up.
        texts[context] = unless_marked(unit.get("value", ""), mark)
    return texts
