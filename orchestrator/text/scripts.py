"""What the text layer needs to know about writing systems."""

import re
import unicodedata
from typing import Literal

# Thai, Lao, Tibetan, Burmese, Khmer, kana and Han put no space between words.
_UNSPACED = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]"
)
_KANA = re.compile("[\u3040-\u30ff]")
_WIDE = re.compile("[\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff]")
_HANGUL = re.compile("[\uac00-\ud7af]")
# The scripts from Thai to Khmer, and Tai Le, New Tai Lue, Tai Tham, Balinese, Yi, Javanese and
# Tai Viet, which are too rare for the text layer to treat apart.
_OTHER_UNSPACED = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u1950-\u19df\u1a20-\u1aaf\u1b00-\u1b7f\ua000-\ua48f\ua980-\ua9df"
    "\uaa80-\uaadf]"
)


def script_to_segment(text: str) -> Literal["hangul", "kana", "han", "other"] | None:
    """The script in a text whose words cannot be told by spaces, if it has one."""
    letters = "".join(filter(str.isalpha, text))  # Chinese has the katakana middle dot too
    if _HANGUL.search(letters):
        return "hangul"
    if _KANA.search(letters):
        return "kana"
    if _OTHER_UNSPACED.search(letters):
        return "other"
    return "han" if _UNSPACED.search(letters) else None


def has_words(text: str) -> bool:
    return any(map(str.isalnum, text))


def is_in_word(character: str) -> bool:
    """Whether a character is a letter, digit or accent of a script that sets its words apart."""
    is_letter = character.isalnum() or unicodedata.category(character)[0] == "M"
    return is_letter and not _UNSPACED.match(character)


def is_word_boundary(text: str, place: int) -> bool:
    """Whether `place` is outside any word. In a script without spaces, every place is."""
    return not (0 < place < len(text) and is_in_word(text[place - 1]) and is_in_word(text[place]))


def without_punctuation_around(text: str) -> str:
    """The text from its first letter or digit to its last, with that one's accents."""
    places = [n for n, character in enumerate(text) if unicodedata.category(character)[0] in "LMN"]
    return text[places[0] : places[-1] + 1] if places else ""


def weighted_length(text: str) -> int:
    """A length that is comparable between scripts: kana count twice, Han and Hangul thrice."""
    return len(text) + len(_KANA.findall(text)) + 2 * len(_WIDE.findall(text))
