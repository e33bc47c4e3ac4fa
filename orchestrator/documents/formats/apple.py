"""Apple's `.strings`, and Xcode's string catalogues (`.xcstrings`)."""

import copy
import json
import re
from collections.abc import Iterator

from orchestrator.documents.formats import keyed
from orchestrator.documents.inline import Code, Piece
from orchestrator.documents.messages import Messages
from orchestrator.documents.rendering import Malformed, Rendering
from orchestrator.documents.source import SourceText
from orchestrator.formats import xcstrings
from orchestrator.formats.keyed import Entry, NotValid, apple
from orchestrator.formats.xcstrings import Node
from orchestrator.languages import canonical, is_language

# A plural that stands elsewhere (%#@files@), its number (%arg), and ^[a phrase](inflect: true).
_MARKUP = re.compile(
    r"(?P<word>%(?:\d+\$)?#@\w+@|%arg\b)|(?P<open>\^\[)|(?P<close>\]\((?:inflect|morphology)[^()]*\))"
)


def render_strings(content: bytes, rendering: Rendering) -> bytes:
    def translate_value(entry: Entry, value: str) -> str:
        message = _translated(entry.text or "", entry.context, rendering)
        return value if message == entry.text else apple.written(message, value)

    catalogue = keyed.parse(".strings", content, rendering)
    return keyed.translated(catalogue, rendering, translate_value)


def render_catalogue(source: SourceText, rendering: Rendering) -> str:
    """Give each string that lacks the target language a translation, marked for review."""
    try:
        root = xcstrings.parse(source.text)
    except NotValid as error:
        raise Malformed(str(error), error.line) from None
    if not rendering.may_be_source(language := root["sourceLanguage"]):
        raise Malformed(f"its sourceLanguage is {language}; correct that, or the source")
    target, is_changed = _spelling(root, rendering.direction.target), False
    for key, string in xcstrings.strings(root):
        localizations = string.get("localizations", {})
        held = xcstrings.variants(key, localizations.get(target, {}))
        is_filled = any(any(variant.values) for variant in held)
        if is_filled or not key or string.get("extractionState") == "stale":
            continue
        with rendering.at(f"key {key[:60]!r}"):
            filled = _localization(key, xcstrings.source_of(root, key), rendering)
            _put(localizations, target, filled)
            _put(string, "localizations", localizations)
            is_changed = True
    return _written(root, source) if is_changed else source.text


def _spelling(root: Node, target: str) -> str:
    """The target language as the catalogue spells it, if it has it already."""
    codes = {
        code for string in root["strings"].values() for code in string.get("localizations", {})
    }
    same = (code for code in sorted(codes) if is_language(code) and canonical(code) == target)
    return next(same, target)


def _localization(key: str, source: Node, rendering: Rendering) -> Node:
    localization = copy.deepcopy(source)
    for variant in xcstrings.variants(key, localization):
        values = [_translated(value, variant.context, rendering) for value in variant.values]
        variant.unit["state"] = xcstrings.FOR_REVIEW
        variant.unit.update(
            {"values": values} if "values" in variant.unit else {"value": values[0]}
        )
    return localization


def _put(node: Node, key: str, value: Node) -> None:
    """Set a key. A new one goes before the first that sorts after it, as Xcode would put it."""
    later = [] if key in node else [other for other in node if other > key]
    node[key] = value
    for other in later:
        node[other] = node.pop(other)


def _written(root: Node, source: SourceText) -> str:
    """The catalogue in its own layout. Xcode puts a space before a colon, and a line in `{}`."""
    indent = re.search(r'[\r\n]([ \t]+)"', source.text)
    colon = " : " if '"strings" :' in source.text else ": "
    text = json.dumps(
        root, ensure_ascii=False, indent=indent[1] if indent else 2, separators=(",", colon)
    )
    if colon == " : ":
        text = re.sub(r"(?m)^([ \t]*+)(.* : )\{\}(,?)$", r"\1\2{\n\n\1}\3", text)
    return text.replace("\n", source.newline) + source.text[len(source.text.rstrip()) :]


def _translated(message: str, context: str, rendering: Rendering) -> str:
    known = rendering.recall(message, context) if _MARKUP.search(message) else None
    return known or Messages(rendering).translate(*_pieces(message), context=context)


def _pieces(message: str) -> Iterator[Piece]:
    done = 0
    for markup in _MARKUP.finditer(message):
        yield message[done : markup.start()]
        if markup["word"]:
            yield Code("word", markup[0], markup[0])
        else:
            yield Code("open" if markup["open"] else "close", markup[0], "inflect")
        done = markup.end()
    yield message[done:]
