"""The properties that tell Word a text's language, for proofing, and which way it runs."""

from collections.abc import Collection, Mapping

from langcodes import Language

from orchestrator.documents import xml
from orchestrator.documents.bidi import is_right_to_left
from orchestrator.documents.rendering import Rendering
from orchestrator.documents.source import Edit, SourceText
from orchestrator.documents.xml import Element
from orchestrator.languages import Direction, script_of

# Word keeps a language for each of three groups of scripts, and a font, a size and a weight for
# the "complex" ones.
_EAST_ASIAN = {"Hans", "Hant", "Jpan", "Hang"}
_COMPLEX = set("Beng Deva Gujr Guru Khmr Knda Laoo Mlym Mymr Orya Sinh Taml Telu Thai Tibt".split())
_COMPLEX_TWINS = {"b": "bCs", "i": "iCs", "sz": "szCs"}

# The schema fixes the order of properties. These come after the one that is named.
_AFTER_LANG = {"eastAsianLayout", "specVanish", "oMath", "rPrChange"}
_AFTER_RTL = {"cs", "em", "lang", *_AFTER_LANG}
_AFTER_BIDI = set(
    """adjustRightInd snapToGrid spacing ind contextualSpacing mirrorIndents suppressOverlap jc
    textDirection textAlignment textboxTightWrap outlineLvl divId cnfStyle rPr sectPr
    pPrChange""".split()
)


class TargetLanguage:
    """Writes properties for the target language. `w` is the prefix of Word's elements."""

    def __init__(self, direction: Direction, w: str) -> None:
        self._w, script = w, script_of(direction.target)
        self._is_rtl, self._was_rtl = map(is_right_to_left, direction.reverse)
        group = "bidi" if self._is_rtl or script in _COMPLEX else "val"
        group = "eastAsia" if script in _EAST_ASIAN else group
        self._attributes = {f"{w}{group}": _with_region(direction.target)}

    def run_properties(self, old: Element | None) -> str:
        """The `rPr` of a translated run."""
        w, children = self._w, old.elements() if old else []
        given = {child.tag: child for child in children}
        new = [(child.tag, child.raw) for child in children if child.tag not in ("lang", "rtl")]
        if self._is_rtl:
            for tag, twin in _COMPLEX_TWINS.items():
                if tag in given and twin not in given:
                    place = [name for name, _ in new].index(tag) + 1
                    new.insert(place, (twin, given[tag].raw.replace(w + tag, w + twin)))
            _insert(new, "rtl", f"<{w}rtl/>", _AFTER_RTL)
        _insert(new, "lang", self._language(given.get("lang")), _AFTER_LANG)
        return f"<{w}rPr>{''.join(raw for _, raw in new)}</{w}rPr>"

    def paragraph_edits(self, paragraph: Element) -> list[Edit]:
        """Turn a translated paragraph, if the two languages run in opposite directions."""
        if self._is_rtl == self._was_rtl:
            return []
        w, old = self._w, paragraph.find("pPr")
        new = [(child.tag, child.raw) for child in old.elements()] if old else []
        new = [(tag, raw) for tag, raw in new if tag != "bidi"]
        bidi = f"<{w}bidi/>" if self._is_rtl else f'<{w}bidi {w}val="0"/>'
        _insert(new, "bidi", bidi, _AFTER_BIDI)
        start, end = (old.start, old.end) if old else (paragraph.inner_start,) * 2
        return [Edit(start, end, f"<{w}pPr>{''.join(raw for _, raw in new)}</{w}pPr>")]

    def setting(self, language: Element) -> Edit:
        return language.setting(self._attributes)

    def _language(self, old: Element | None) -> str:
        attributes: Mapping[str, str] = (old.attributes if old else {}) | self._attributes
        return xml.with_attributes(f"<{self._w}lang/>", attributes)


def render_styles(source: SourceText, rendering: Rendering) -> str:
    """Give the styles that are in the source language the target's, for what is typed later."""
    root = xml.parse(source)
    target = TargetLanguage(rendering.direction, root.prefix)
    languages = root.outermost(f"{root.prefix}lang")
    return source.edited(
        target.setting(language)
        for language in languages
        if any(map(rendering.may_be_source, language.attributes.values()))
    )


def _insert(properties: list[tuple[str, str]], tag: str, raw: str, later: Collection[str]) -> None:
    places = (place for place, (name, _) in enumerate(properties) if name in later)
    properties.insert(next(places, len(properties)), (tag, raw))


def _with_region(code: str) -> str:
    """A language as Word spells it: `de-DE`, `zh-TW`, and `sr-Latn-RS` where scripts compete."""
    given = Language.get(code, normalize=False)
    likely = given.maximize()
    has_script = given.language in ("az", "bs", "sr", "uz") or (
        given.script and given.script not in _EAST_ASIAN
    )
    parts = (given.language, likely.script if has_script else None, likely.territory)
    return "-".join(filter(None, parts))
