"""What reading Qt's `.ts` files and translating them have in common."""

from translate.lang.data import qt_plural_tags

from orchestrator.languages import primary

UNFINISHED = "unfinished"  # the `type` of a translation that nobody has confirmed
RETIRED = ("obsolete", "vanished")  # the types of those whose source the program no longer has


def is_qt(head: bytes) -> bool:
    """Whether a `.ts` file that begins so is Qt's, and not TypeScript, a video or Tsonga text."""
    text = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    return text.startswith(b"<") and b"<TS" in text


def message_context(message_id: str, context_name: str, comment: str) -> str:
    """The name under which a translation memory keeps a message."""
    return message_id or "|".join(filter(None, (context_name, comment)))


def plural_forms(language: str) -> list[str]:
    """The plural categories for which Qt has a `numerusform`, in its order."""
    code = language.replace("-", "_")
    known = qt_plural_tags.get(code) or qt_plural_tags.get(primary(code.replace("_", "-")))
    return list(known or ("one", "other"))
