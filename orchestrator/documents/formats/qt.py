"""Qt Linguist's `.ts`. An empty translation is filled, and stays marked as unfinished."""

import re

from orchestrator.documents import xml
from orchestrator.documents.inline import Code
from orchestrator.documents.messages import Messages
from orchestrator.documents.rendering import Malformed, Rendering
from orchestrator.documents.source import Edit, SourceText
from orchestrator.documents.xml import Element
from orchestrator.formats import qt
from orchestrator.formats.gettext import plural_context
from orchestrator.formats.placeholders import IN_MESSAGE

_PLACEHOLDERS = re.compile(rf"%L?(?:n|[1-9]\d?)|{IN_MESSAGE.pattern}")


def render(source: SourceText, rendering: Rendering) -> str:
    if not qt.is_qt(source.text.encode()):
        raise Malformed("not a translation file of Qt, the only kind of .ts that is read")
    root = xml.parse(source)
    language, target = root.get("language"), rendering.direction.target
    is_target = rendering.is_target(language)
    if root.get("sourcelanguage") and not rendering.may_be_source(root.get("sourcelanguage")):
        problem = f"its sourcelanguage is {root.get('sourcelanguage')}; correct that, or the source"
        raise Malformed(problem, root.line)
    if language and not (is_target or rendering.may_be_source(language)):
        raise Malformed(
            f"its language is {language}, not {target}; correct that, or the target", root.line
        )
    edits = [] if is_target else [root.setting({"language": target.replace("-", "_")})]
    # In a file for the source language, what is filled in is a rewording, and no translation.
    keeps_translations = is_target or not language
    for context in root.elements("context"):
        for message in context.elements("message"):
            edits += _edits(message, _text(context, "name"), keeps_translations, rendering)
    return source.edited(edits)


def _edits(
    message: Element, context_name: str, keeps_translations: bool, rendering: Rendering
) -> list[Edit]:
    old = message.find("translation")
    is_filled = bool(old and old.text.strip())
    if (old and old.get("type") in qt.RETIRED) or (is_filled and keeps_translations):
        return []
    is_plural = message.get("numerus") == "yes"
    reworded = (old.elements("numerusform") if is_plural else [old]) if old and is_filled else []
    sources = [form for form in reworded if form.text.strip()] or message.elements("source")
    if not sources or not sources[0].text:
        return []
    context = qt.message_context(message.get("id"), context_name, _text(message, "comment"))
    # If the translation is lost, text in the source language must not stay under the new label.
    edits = [_filled(message, "")] if is_filled else []
    with rendering.at(message.line):
        if is_plural:
            edits = [_filled(message, _forms(message, sources, context, rendering))]
        else:
            edits = [_filled(message, _translated(sources[0], context, rendering))]
    return edits


def _forms(message: Element, sources: list[Element], context: str, rendering: Rendering) -> str:
    """A `numerusform` for each of the target's forms. `sources` go from singular to plural."""
    old = message.find("translation")
    first = old.find("numerusform") if old else None
    indent, closing_indent = (first.indent, old.indent) if old and first else ("", "")
    forms = []
    for number, category in enumerate(qt.plural_forms(rendering.direction.target)):
        # The form "one" may count 21 too, so it cannot do without the number.
        is_singular = category == "one" and re.search("%L?n", sources[0].text)
        source = sources[0] if is_singular else sources[-1]
        text = _translated(source, plural_context(context, number), rendering)
        forms.append(f"{indent}<numerusform>{text}</numerusform>")
    return "".join(forms) + closing_indent


def _translated(source: Element, context: str, rendering: Rendering) -> str:
    # Of several texts of different lengths, the first is the whole one.
    children = (source.find("lengthvariant") or source).children
    pieces = [child if isinstance(child, str) else Code("word", child.raw) for child in children]
    return Messages(rendering, xml.escape, _PLACEHOLDERS).translate(*pieces, context=context)


def _filled(message: Element, content: str) -> Edit:
    written = f'<translation type="{qt.UNFINISHED}">{content}</translation>'
    if old := message.find("translation"):
        return Edit(old.start, old.end, written)
    last = message.elements()[-1]
    return Edit(last.end, last.end, last.indent + written)


def _text(parent: Element, tag: str) -> str:
    return child.text if (child := parent.find(tag)) else ""
