"""Xcode's string catalogues, which hold every language of an app in one JSON file."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from orchestrator.formats.keyed.entries import NotValid, whole_characters
from orchestrator.formats.keyed.json import load

FOR_REVIEW = "needs_review"
REVIEWED = "translated"

Node = dict[str, Any]


class Variant(NamedTuple):
    """A string's text for one plural form or device. `unit` has its `state` and `value`."""

    context: str
    unit: Node

    @property
    def values(self) -> list[str]:
        """Its text; or for an App Shortcut, each of its phrases."""
        return list(self.unit.get("values", [self.unit.get("value", "")]))


def parse(text: str) -> Node:
    """The catalogue, once it is known to have the shape that the functions here rely on."""
    try:
        root: Any = load(text)
        root["sourceLanguage"].strip()
        for key, string in root["strings"].items():
            whole_characters(key, text, 0)
            for localization in string.get("localizations", {}).values():
                for variant in variants(key, localization):
                    whole_characters("".join(variant.values), text, 0)
    except (AttributeError, KeyError, TypeError, RecursionError):
        problem = "not a string catalogue, with sourceLanguage and strings; save it from Xcode"
        raise NotValid(problem, 1) from None
    return dict(root)


def strings(root: Node) -> Iterator[tuple[str, Node]]:
    """The keys and strings that are for translation."""
    for key, string in root["strings"].items():
        if string.get("shouldTranslate") is not False:
            yield key, string


def source_of(root: Node, key: str) -> Node:
    """A string in the source language. Without a text of its own, its key is the text."""
    localizations = root["strings"][key].get("localizations", {})
    return localizations.get(root["sourceLanguage"]) or {"stringUnit": {"state": "", "value": key}}


def variants(context: str, localization: Node) -> Iterator[Variant]:
    for name, child in localization.items():
        if name in ("stringUnit", "stringSet"):
            yield Variant(context, child)
        elif isinstance(child, dict):
            is_named = name not in ("variations", "substitutions")
            yield from variants(f"{context}.{name}" if is_named else context, child)
