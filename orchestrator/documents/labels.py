"""The accelerator of a menu label: the mark before its shortcut key, as in `&File` or `Sa_ve`."""

import re
from typing import NamedTuple, Self

from orchestrator.corpora.accelerators import without_accelerators
from orchestrator.text.rules import NO_RULES
from orchestrator.text.scripts import script_to_segment
from orchestrator.text.spans import opaque_spans
from orchestrator.text.wordlists import word_frequencies

_MAX_LABEL = 120  # characters
_APPENDED = re.compile(r"[(（]([_&~])([A-Za-z0-9])[)）]")
_MARKED_WORD = re.compile(r"(?<!\S)([^\W\d_]*+)([_&~])([^\W\d_]++)(?![\w;=/@]|\.\w)")
_MARK = re.compile(r"[_&~](?=[^\W\d_])")


class Label(NamedTuple):
    """A label without its accelerator, and the accelerator's mark and key."""

    text: str
    mark: str
    key: str

    @classmethod
    def parse(cls, message: str, language: str) -> Self | None:
        """None for a message without an accelerator. `R&D`, `user_id` and `_very_` have none."""
        if len(message) > _MAX_LABEL or len(marks := list(_MARK.finditer(message))) != 1:
            return None
        place, mark = marks[0].start(), marks[0][0]
        if mark != "&" and message.count(mark) > 1:
            return None
        plain = without_accelerators((message, ""))[0]
        if appended := _APPENDED.search(message):
            return cls(plain, *appended.groups())
        if (word := _MARKED_WORD.search(message)) and word[1] and word[3].islower():
            looks_marked = plain != message
            if mark == "_":
                is_label = _is_one_word(word[1], word[3], language, looks_marked)
            else:
                is_label = looks_marked or len(word[0]) > len("r&d")
        else:
            # In a sentence, _id and ~alice are names.
            is_name = mark != "&" and message[place + 1].islower() and not _is_terse(message)
            is_label = plain != message and not is_name
        text = message[:place] + message[place + 1 :]
        return cls(text, mark, message[place + 1]) if is_label else None

    def marked(self, translation: str) -> str:
        """A translation with the mark before the same key if it has that, else its first letter."""
        if self.mark == "&":  # which a label doubles in order to show it
            translation = re.sub("&+", "&&", translation)
        kept = {i for s in opaque_spans(translation, NO_RULES) for i in range(s.start, s.end)}
        letters = [i for i, c in enumerate(translation) if c.isalpha() and i not in kept]

        def unfitness(place: int) -> tuple[bool, ...]:
            letter, is_inside = translation[place], translation[place - 1 : place].isalpha()
            return letter.lower() != self.key.lower(), is_inside, not letter.isascii()

        # Such scripts are typed with an input method, so the Latin key is named after the text.
        if not letters or script_to_segment(translation) in ("han", "kana", "hangul"):
            end = len(translation.rstrip(" .…:："))
            return f"{translation[:end]}({self.mark}{self.key.upper()}){translation[end:]}"
        place = min(letters, key=unfitness)
        return translation[:place] + self.mark + translation[place:]


def _is_one_word(first: str, second: str, language: str, looks_marked: bool) -> bool:
    """Whether the parts make a word that is commoner than one of them: ne_xt, but not file_name."""
    frequencies = word_frequencies(language, "small")
    whole, *parts = (frequencies.get(w.casefold(), 0) for w in (first + second, first, second))
    is_fragment = min(parts) == 0 or min(len(first), len(second)) == 1
    return whole > min(parts) or (looks_marked and is_fragment)


def _is_terse(message: str) -> bool:
    return message[0].isupper() and len(message.split()) <= 4 and not re.search(r"\w\.$", message)
