"""Qt Linguist's `.ts`."""

from collections.abc import Iterator
from pathlib import Path

from orchestrator.corpora.readers.files import NoCorpus, Unit, Wanted
from orchestrator.corpora.readers.unreviewed import unless_marked
from orchestrator.corpora.readers.xml_stream import Element, elements
from orchestrator.formats import qt
from orchestrator.formats.gettext import plural_context
from orchestrator.languages import closest


def read_ts(path: Path, wanted: Wanted) -> Iterator[Unit]:
    """A unit for each message, and for each form of a plural. An unfinished one is unreviewed."""
    is_reversed, context_name = wanted.is_reversed(path, *_declared(path)), ""
    for element in elements(path, "name", "message"):
        if element.tag == "name":
            context_name = element.text or ""
        else:
            units = _units(element, context_name)
            yield from map(Unit.turned, units) if is_reversed else units


def languages_of(path: Path, wanted: Wanted) -> tuple[str, ...]:
    """Qt takes the source for English unless it is named."""
    source, target = _declared(path)
    return (source or "en", target) if target else ()


def _declared(path: Path) -> tuple[str | None, str | None]:
    """The source and the target language, where the file names them."""
    for message in elements(path, "message"):
        root = message.getroottree().getroot()
        source, target = root.get("sourcelanguage") or None, root.get("language") or None
        if target and closest(source or "en", [target]):
            raise NoCorpus(f"{path}: a catalogue into the source language")
        return source, target
    return None, None


def _units(message: Element, context_name: str) -> list[Unit]:
    translation = message.find("translation")
    if translation is None or translation.get("type") in qt.RETIRED:
        return []
    source, mark = _text(message.find("source")), translation.get("type")
    context = qt.message_context(
        message.get("id", ""), context_name, _text(message.find("comment"))
    )
    if not (forms := translation.findall("numerusform")):
        return [Unit(source, unless_marked(_text(translation), mark), key=context)]
    # A plural has one source, such as "%n file(s)". Training takes its last form.
    return [
        Unit(
            source,
            unless_marked(_text(form), mark),
            plural_context(context, number),
            is_variant=number < len(forms) - 1,
        )
        for number, form in enumerate(forms)
    ]


def _text(element: Element | None) -> str:
    """An element's text. Of several lengths, the first is the whole one."""
    if element is None:
        return ""
    variant = element.find("lengthvariant")
    return " ".join((element if variant is None else variant).itertext())
