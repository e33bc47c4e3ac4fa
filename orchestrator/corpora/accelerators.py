"""Menu accelerators: the mark before a label's shortcut key, as in `_File`, `E&xit` and `~Open`."""

import re

from orchestrator.languages import Pair

_MAX_LABEL = 120  # characters
_MARK = re.compile(r"[_&~]")
# Chinese, Japanese and Korean labels name a Latin key after the text: ファイル(&F).
_APPENDED = re.compile(r" ?[(（][_&~][A-Za-z0-9][)）]")
# No match inside a placeholder, a path, an address or an entity.
_MARKED_WORD = re.compile(
    r"(?<![^\s(\"“„«¿¡'’-])(?<!%\()([^\W\d_]*)[_&~]([^\W\d_]+)(?![\w;=/@]|\.\w)"
)


def without_accelerators(pair: Pair) -> Pair:
    """Remove both sides' accelerators if one side surely has one; else return the pair as it is."""
    first, second = pair
    if not (_MARK.search(first) or _MARK.search(second)) or max(map(len, pair)) > _MAX_LABEL:
        return pair
    if _surely_has_one(first, second) or _surely_has_one(second, first):
        return _stripped(first, second), _stripped(second, first)
    return pair


def _marked_word(text: str, other: str) -> re.Match[str] | None:
    """A label's one word with a mark. A name such as `user_id`, which `other` has too, is none."""
    found = [
        word
        for word in _MARKED_WORD.finditer(text)
        if word[0] not in other or (not word[1] and word[2][0].isupper())
    ]
    return found[0] if len(found) == 1 else None


def _surely_has_one(text: str, other: str) -> bool:
    """Whether a label has an accelerator: `Sa_ve` and `_as` do, `R&D` and `file_name` may not."""
    if _APPENDED.search(text):
        return True
    word = _marked_word(text, other)
    return word is not None and (not word[1] or (word[1].istitle() and word[2].islower()))


def _stripped(text: str, other: str) -> str:
    if _APPENDED.search(text):
        return _APPENDED.sub("", text, count=1)
    if word := _marked_word(text, other):
        return text[: word.end(1)] + text[word.start(2) :]
    return text
