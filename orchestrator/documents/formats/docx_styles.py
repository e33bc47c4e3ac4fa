"""What Word's styles and properties say of a text: that it is code, hidden or raised."""

import re
from collections.abc import Iterator
from typing import Literal

from orchestrator.documents.xml import Element

# A style's name or id, in lower case and without spaces. Word stores its own names in English.
_CODE_STYLE = re.compile(
    r"(?:html(?:code|preformatted|keyboard|sample|typewriter|variable)|macro(?:text)?"
    r"|verbatim|preformatted(?:text)?|source(?:code|text)|teletype|programlisting"
    r"|(?:inline|block)?code(?:block|inline|listing|sample|snippet|example|text|line)?)"
    r"(?:char|character|paragraph|style|zchn)?\d?"
)
_MAX_ANCESTORS = 20  # also ends a circle of styles that are based on each other


def value_of(element: Element | None) -> str:
    return element.get(f"{element.prefix}val") if element else ""


class Styles:
    """The styles of a file. One that it does not list is known by its id."""

    def __init__(self, root: Element) -> None:
        styles = root.elements("style")
        self._by_id = {style.get(f"{style.prefix}styleId"): style for style in styles}

    def is_code(self, owner: Element) -> bool:
        """Whether a run or a paragraph has a style for code, or one that is based on such."""
        names = [self._style_id(owner), *(value_of(s.find("name")) for s in self._lineage(owner))]
        return any(_CODE_STYLE.fullmatch(re.sub(r"[\W_]", "", name).lower()) for name in names)

    def is_hidden(self, run: Element, paragraph: Element) -> bool:
        setting = self._setting("vanish", run, paragraph)
        return setting is not None and value_of(setting) not in ("0", "false", "off")

    def is_raised(self, run: Element, paragraph: Element) -> bool:
        return value_of(self._setting("vertAlign", run, paragraph)) == "superscript"

    def _setting(
        self, tag: Literal["vanish", "vertAlign"], run: Element, paragraph: Element
    ) -> Element | None:
        """A run's property: its own, or else that of its style, or of its paragraph's style."""
        holders = (run, *self._lineage(run), *self._lineage(paragraph))
        properties = filter(None, (holder.find("rPr") for holder in holders))
        return next(filter(None, (found.find(tag) for found in properties)), None)

    def _lineage(self, owner: Element) -> Iterator[Element]:
        style_id = self._style_id(owner)
        for _ in range(_MAX_ANCESTORS):
            if not (style_id and (style := self._by_id.get(style_id))):
                return
            yield style
            style_id = value_of(style.find("basedOn"))

    @staticmethod
    def _style_id(owner: Element) -> str:
        properties = owner.find(f"{owner.tag}Pr")
        return value_of(properties.find(f"{owner.tag}Style")) if properties else ""
