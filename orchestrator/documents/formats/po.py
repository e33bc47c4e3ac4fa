"""Gettext catalogues and templates. Empty entries are filled, and marked fuzzy."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from translate.storage.pypo import quoteforpo, unescape

from orchestrator.documents.formats.plurals import PluralForms
from orchestrator.documents.messages import Messages
from orchestrator.documents.rendering import Malformed, Rendering
from orchestrator.documents.source import Edit, SourceText
from orchestrator.formats.gettext import plural_context
from orchestrator.formats.placeholders import IN_MESSAGE, IN_PRINTF_MESSAGE, is_positional_printf
from orchestrator.text.warnings import TextWarning

_STRING = r'"((?:[^"\\\r\n]++|\\.)*+)"'
_STRINGS = r'(?:\s*+"(?:[^"\\\r\n]++|\\.)*+")++'
_ENTRY = re.compile(
    rf"""(?:msgctxt(?P<context>{_STRINGS})\s*)?
    msgid(?P<singular>{_STRINGS})\s*
    (?:msgid_plural(?P<plural>{_STRINGS})\s*)?
    (?P<targets>msgstr(?:\[0\])?{_STRINGS}(?:\s*msgstr\[\d+\]{_STRINGS})*+)""",
    re.VERBOSE,
)
_COMMENTS = re.compile(r"(?:\s*+#[^\r\n]*+)*+\s*+")
_NOTE = "# Lingraft: "  # a translator's comment, which editors show beside the entry
_MAX_LENGTH = re.compile(r"\bmax-length:(\d{1,9})")  # Weblate's flag
_PRINTF_FLAG = re.compile(r"(?<![\w-])(?:c|objc|python|php|perl|javascript|awk|lua|tcl)-format")


class _Entry(NamedTuple):
    """A PO entry. `flags_at` is where "fuzzy" goes: in its `#,` line, or where that would be."""

    match: re.Match[str]
    flags: str | None
    flags_at: int
    note: tuple[int, int]  # the place of our comment on its translation, or of an earlier one

    def value(self, group: str) -> str:
        return _text(self.match[group] or "")

    @property
    def is_header(self) -> bool:
        return self.match["context"] is None and not self.value("singular")

    @property
    def is_message(self) -> bool:
        """False for the header, and for the credits, which take the translators' names."""
        return self.value("singular") not in ("", "translator-credits")

    @property
    def is_copy(self) -> bool:
        """Whether each msgstr is empty or repeats a msgid, as `msginit` writes them for English."""
        sources = ("", self.value("singular"), self.value("plural"))
        return all(_text(form) in sources for form in re.findall(_STRINGS, self.match["targets"]))


def render(source: SourceText, rendering: Rendering) -> str:
    entries = list(_entries(source))
    header = next((entry for entry in entries if entry.is_header), None)
    messages = [entry for entry in entries if entry.is_message]
    keeps_targets = _has_translations(source, _fields(header), messages, rendering)
    has_plurals = keeps_targets and any(m.match["plural"] and m.value("targets") for m in messages)
    # A new header's edit comes first, so that it precedes a flag at the very start of the file.
    edits, forms = _header_edits(source, header, has_plurals, rendering)
    for entry in messages:
        is_filled = bool(entry.value("targets"))
        if is_filled and keeps_targets:
            continue
        # If the translation is lost, a copy of the source must not stay under the new Language.
        lines = _empty_targets(entry, forms) if is_filled else []
        with rendering.at(source.line(entry.match.start())):
            lines = _targets(entry, forms, rendering)
            if estimate := rendering.estimate:
                edits.append(Edit(*entry.note, f"{_NOTE}{estimate}{source.newline}"))
            if "fuzzy" not in re.split(r"[#,\s]+", entry.flags or ""):
                mark = f"#, fuzzy{source.newline}" if entry.flags is None else " fuzzy,"
                edits.append(Edit(entry.flags_at, entry.flags_at, mark))
        if lines:
            edits.append(Edit(*entry.match.span("targets"), source.newline.join(lines)))
    return source.edited(edits)


def _text(strings: str) -> str:
    return "".join(map(unescape, re.findall(_STRING, strings)))


def _fields(header: _Entry | None) -> dict[str, str]:
    text = header.value("targets") if header else ""
    return {name: value.strip() for name, value in re.findall(r"(?m)^([\w-]+):(.*)", text)}


def _has_translations(
    source: SourceText, fields: dict[str, str], messages: list[_Entry], rendering: Rendering
) -> bool:
    """Whether the filled entries are in the target language. Those in another are refused."""
    language, target = fields.get("Language", ""), rendering.direction.target
    if rendering.is_target(language):
        return True
    translated = next((entry for entry in messages if not entry.is_copy), None)
    if language in ("", "LANGUAGE"):
        return translated is not None
    if not rendering.may_be_source(language):
        raise Malformed(f"its Language is {language}, not {target}; correct that, or the target")
    if translated:
        raise Malformed(
            f"its Language is {language}, not {target}, and this msgstr is no copy of its msgid; "
            f"translate the template (.pot) instead, or write Language: {target} if the entries "
            f"are in {target}",
            source.line(translated.match.start()),
        )
    return False


def _entries(source: SourceText) -> Iterator[_Entry]:
    """Parse the entries. translate-toolkit keeps no offsets, and rewraps what it has read."""
    text, done = source.text, 0
    while (comments := _COMMENTS.match(text, done)) and comments.end() < len(text):
        match = _ENTRY.match(text, comments.end())
        if match is None:
            raise Malformed(
                "not a valid PO entry; msgfmt can say what is wrong", source.line(comments.end())
            )
        flags, flags_at, note = None, None, None
        for comment in re.compile(r"#[^\r\n]*\s*").finditer(text, done, match.start()):
            note = note or (comment.start(), comment.start())
            if comment[0].startswith("#~"):  # the comments so far were an obsolete entry's
                flags, flags_at, note = None, None, None
            elif comment[0].startswith(_NOTE):
                note = comment.span()
            elif comment[0].startswith("#,"):
                flags, flags_at = (flags or "") + comment[0], comment.start() + len("#,")
            elif comment[0].startswith("#|") and flags_at is None:
                flags_at = comment.start()
        start = match.start()
        yield _Entry(match, flags, start if flags_at is None else flags_at, note or (start, start))
        done = match.end()


def _targets(entry: _Entry, forms: PluralForms, rendering: Rendering) -> list[str]:
    pattern = IN_PRINTF_MESSAGE if _PRINTF_FLAG.search(entry.flags or "") else IN_MESSAGE
    limit = _MAX_LENGTH.search(entry.flags or "")

    def translate(message: str, context: str) -> str:
        text = Messages(rendering, pattern=pattern).translate(message, context=context)
        if limit and len(text) > int(limit[1]):
            rendering.warn(TextWarning("long", limit[0]))
        return text

    singular, plural, context = map(entry.value, ("singular", "plural", "context"))
    if entry.match["plural"] is None:
        return _quoted("msgstr", translate(singular, context=context))
    # "One file" can serve only a form for one thing; Russian's first also counts 21 and 31.
    present, needed = set(pattern.findall(singular)), set(pattern.findall(plural))
    is_python = "python-format" in (entry.flags or "")  # which fails on an unused argument
    may_omit = present < needed and not (is_python and any(map(is_positional_printf, needed)))
    lines = []
    for form in range(forms.count):
        counts = forms.counts(form)
        is_singular = 1 in counts and 2 not in counts
        fits = present == needed or (may_omit and counts == [1])
        if is_singular and fits:
            text = translate(singular, context=context)
        else:
            text = translate(plural, context=plural_context(context, form))
        lines += _quoted(f"msgstr[{form}]", text)
    return lines


def _empty_targets(entry: _Entry, forms: PluralForms) -> list[str]:
    if entry.match["plural"] is None:
        return ['msgstr ""']
    return [f'msgstr[{form}] ""' for form in range(forms.count)]


def _quoted(keyword: str, text: str) -> list[str]:
    first, *more = quoteforpo(text) or ['""']
    return [f"{keyword} {first}", *more]


def _header_edits(
    source: SourceText, header: _Entry | None, has_plurals: bool, rendering: Rendering
) -> tuple[list[Edit], PluralForms]:
    """Make the header that of a UTF-8 catalogue for the target, and return its plural forms.

    `has_plurals` says that translations which stay rely on the forms that it has.
    """
    old = header.value("targets") if header else ""
    fields, changes, target = _fields(header), {}, rendering.direction.target
    is_target = rendering.is_target(fields.get("Language", ""))
    if not is_target:
        changes["Language"] = target.replace("-", "_")
    if not re.search(r"(?i)charset=utf-?8", fields.get("Content-Type", "")):
        changes["Content-Type"] = "text/plain; charset=UTF-8"
    forms = PluralForms.parse(fields.get("Plural-Forms", ""))
    if forms is None or not (is_target or has_plurals):
        forms = PluralForms.of(target)
        changes["Plural-Forms"] = str(forms)
    if not changes:
        return [], forms

    new = old if old.endswith("\n") or not old else f"{old}\n"
    for name, value in changes.items():
        new, count = re.subn(rf"(?m)^{name}:.*", f"{name}: {value}", new)
        new += "" if count else f"{name}: {value}\n"
    written = source.newline.join(_header_lines(header, new))
    if header is None:
        return [Edit(0, 0, source.newline.join(['msgid ""', written, "", ""]))], forms
    return [Edit(*header.match.span("targets"), written)], forms


def _header_lines(header: _Entry | None, text: str) -> list[str]:
    """The header's msgstr as lines. A field that has not changed keeps its line breaks."""
    written, lines = {}, []
    for string in re.finditer(_STRING, header.match["targets"] if header else ""):
        lines += [string[0]] if string[1] else []
        if string[1].endswith("\\n"):
            written["".join(unescape(line[1:-1]) for line in lines)], lines = lines, []
    fields = (written.get(field) or quoteforpo(field) for field in re.findall("(?m)^.*\n", text))
    return ['msgstr ""', *(line for field in fields for line in field if line != '""')]
