"""Translation memories and term bases: TMX and TBX."""

import itertools
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NoReturn

from orchestrator.corpora.readers.files import NoCorpus, OneScript, Unit, Wanted
from orchestrator.corpora.readers.inline import text_of, with_codes
from orchestrator.corpora.readers.unreviewed import unless_marked
from orchestrator.corpora.readers.xml_stream import Element, elements
from orchestrator.errors import InputError
from orchestrator.formats.xliff import TRADOS_UNCONFIRMED
from orchestrator.languages import Pair, closest

_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_STATUS = re.compile("Status|Authorization")
_ADVISED_AGAINST = re.compile("deprecated|superseded|notRecommended|obsolete|rejected")
_KEYS = ("x-context", "context", "id")  # types of `prop`; the last is OmegaT's
_MACHINE = "MT!"  # by custom, the author of a machine's translation


def read_tmx(path: Path, wanted: Wanted) -> Iterator[Unit]:
    choose = cache(OneScript(path).closest)
    seen, found = dict[str, None](), set[str]()
    for unit in elements(path, "tu"):
        variants = _variants(unit)
        seen |= dict.fromkeys(variants)
        chosen = {code: choose(code, tuple(variants)) for code in wanted.languages}
        found.update(code for code, variant in chosen.items() if variant)
        first, second = (variants[key] if key else None for key in chosen.values())
        texts = _reviewed_text(first), _reviewed_text(second)
        read = Unit(*texts, key=_key(unit), changed=_changed(unit), line=unit.sourceline)
        yield from with_codes(read, first, second)
    if seen and (missing := [code for code in wanted.languages if code not in found]):
        raise InputError(f"{path} has no {missing[0]} text; its languages are {', '.join(seen)}")


def languages_of_tmx(path: Path, wanted: Wanted) -> list[str]:
    """The languages of a TMX file, which is read only until both wanted ones have been met."""
    seen: dict[str, Element] = {}
    for variants in map(_variants, elements(path, "tu")):
        if variants.keys() - seen.keys():
            seen |= variants
            if len({closest(code, seen) for code in wanted.languages} - {None}) == 2:
                break
    return list(seen)


def _variants(unit: Element) -> dict[str, Element]:
    return {
        variant.get(_LANGUAGE) or variant.get("lang") or "": variant.find("{*}seg")
        for variant in unit.iterfind("{*}tuv")
    }


def _key(unit: Element) -> str:
    notes = unit.iterchildren("{*}prop")
    return next((note.text or "" for note in notes if note.get("type") in _KEYS), "")


def _changed(unit: Element) -> str:
    """The latest date of a unit or its variants. TMX writes them as 20260131T235959Z."""
    nodes = (unit, *unit.iterchildren("{*}tuv"))
    return str(max(node.get("changedate") or node.get("creationdate") or "" for node in nodes))


def _reviewed_text(segment: Element | None) -> str:
    if segment is None:
        return ""
    variant = segment.getparent()
    return unless_marked(text_of(segment), _tmx_mark(variant, variant.getparent()))


def _tmx_mark(variant: Element, unit: Element) -> str | None:
    """What speaks against a TMX translation: Trados's exported state, or a machine as author."""
    for node in (variant, unit):
        for note in node.iterchildren("{*}prop"):
            if note.get("type") == "x-ConfirmationLevel":
                level = (note.text or "").strip()
                # In a memory, unlike in a job, "Unspecified" is what imported text has.
                if level != "Unspecified":
                    return f"x-ConfirmationLevel {level}" if level in TRADOS_UNCONFIRMED else None
    for name in ("changeid", "creationid"):
        if author := variant.get(name) or unit.get(name):
            return f'{name}="{author}"' if author == _MACHINE else None
    return None


def read_tbx(path: Path, wanted: Wanted) -> Iterator[Pair]:
    """Each term of a concept with each of the other language, the most approved of first."""
    choose = cache(OneScript(path).closest)
    for concept in elements(path, "termEntry", "conceptEntry"):
        terms: dict[str, list[Element]] = {}
        for section in concept.iterchildren("{*}langSet", "{*}langSec"):
            terms.setdefault(section.get(_LANGUAGE) or "", []).extend(section.iter("{*}term"))
        sides = (terms.get(choose(code, tuple(terms)) or "", []) for code in wanted.languages)
        first, second = map(_approved, sides)
        yield from itertools.product(first, second)


def refuse_term_base(path: Path, wanted: Wanted) -> NoReturn:
    """Keep a TBX file out of the corpus of a folder, whatever its languages."""
    raise NoCorpus("a term base")


def _approved(terms: list[Element]) -> list[str]:
    """The terms' texts, the preferred first, without those that the term base advises against."""

    def status(term: Element) -> str:
        notes = term.getparent().iter("{*}termNote", "{*}administrativeStatus", "{*}usageStatus")
        return " ".join(text_of(n) for n in notes if _STATUS.search(n.get("type", n.tag)))

    allowed = [term for term in terms if not _ADVISED_AGAINST.search(status(term))]
    return list(map(text_of, sorted(allowed, key=lambda term: "preferred" not in status(term))))
