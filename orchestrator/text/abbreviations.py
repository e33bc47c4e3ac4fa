"""Full stops that end no sentence, beyond those that sentencex's word lists catch.

Those lists are thorough for English, thin for some thirty languages and missing for the rest, so
most of these rules go by a word's shape. In doubt they keep two sentences together: a model
translates that far better than half a sentence.
"""

import re
import unicodedata
from functools import lru_cache

from babel import Locale, localedata

from orchestrator.text.inflection import inflection_of

# Short forms that stand before a name and have the shape of an ordinary word.
_BEFORE_A_NAME = {
    "cs": "doc ing např popř resp ul nám",
    "hr": "gđa gđica gosp ing ul",
    "hu": "id ifj özv ún",
    "id": "ir kab kec",
    "lt": "doc gerb",
    "lv": "doc piem",
    "mr": "डॉ प्रा श्री सौ",
    "ro": "av conf dle dlui dna dnei dra ing jud lect",
    "sl": "ga gdč mag ul",
    "sr": "gđa inž ul гђа проф ул",
    "tr": "alb av cad doç mah örn sok uzm",
}
# English ones that end no sentence, and those that a dictionary has as words.
_NEVER_LAST = "approx appx incl excl esp resp".split()
_BEFORE_A_NUMBER = "art avg ca ch est ext fig max min no para pp ref sec tel temp".split()
_LONGEST_ENGLISH = 6  # letters

_REACH = 24  # characters on either side of the full stop; no abbreviation is longer
_CONSONANTS = re.compile("[b-df-hj-np-tvxzłđбвгджзклмнпрстфхцчшщ]{1,3}")
_SYLLABLE = re.compile(".[lrр].")  # l and r can be its vowel, as in Czech "vlk"
_DOTTED = re.compile(r"(?:[^\W\d]{1,4}\.)+[^\W\d]{1,3}")
_INITIALS = re.compile(r"\w(?:\.-?\w)?")
_ORDINAL = re.compile(r"\d\d?|[IVX]{1,5}")
_AMOUNT = re.compile(r"[~$€£¥₹]?[\d½¼¾]")
_THAI = re.compile("[ก-๎]")
_INDIC = re.compile("[\u0900-\u0963\u0980-\u0a7f]")


def is_abbreviation(text: str, stop: int, language: str) -> bool:
    """Whether the full stop at `stop` belongs to the word before it."""
    *earlier, word = text[max(0, stop - _REACH) : stop].split(" ")
    previous = next(filter(None, reversed(earlier)), "")
    following = next(iter(text[stop + 1 : stop + _REACH].split()), "")
    if not word:
        return False
    if language == "en":
        return _is_english_abbreviation(word.lower(), previous, following)
    if _THAI.match(word[-1]):  # here `word` is a whole phrase, which a few writers do end so
        return len(word.rpartition(".")[2]) < 8 or text[stop + 1 : stop + 2] != " "
    if _INDIC.match(word[-1]) and "।" in text[max(0, stop - 300) : stop + 300]:
        return True  # this writer ends sentences with a danda
    if _ORDINAL.fullmatch(word) and _has_dotted_ordinals(language):
        is_list_item = not previous or previous[-1] in ".!?:"
        return following.islower() or not is_list_item
    if word.lower() in _BEFORE_A_NAME.get(language, "").split():
        return True
    is_short = len(word) <= 4 and word.isalpha() and word.lower() != word.upper()
    if is_short and (following.islower() or following[:1].isdigit()):
        return not text[:_REACH].islower() or _has_short_shape(word)  # unless capitals go unused
    is_unit = previous[-1:].isdigit()
    return not is_unit and _has_short_shape(word)


def _is_english_abbreviation(word: str, previous: str, following: str) -> bool:
    """Before a number, any short word that the dictionary lacks is taken for one."""
    if word in _NEVER_LAST:
        return True
    is_unit = previous[-1:].isdigit()
    if is_unit or not (word.isalpha() and _AMOUNT.match(following)):
        return False
    is_short = len(word) <= _LONGEST_ENGLISH
    return word in _BEFORE_A_NUMBER or (is_short and not inflection_of("en").lemma(word))


def _has_short_shape(word: str) -> bool:
    """Whether a word looks like an abbreviation: initials, `dl`, `t.ex` or `MUDr`."""
    if word.isupper():
        return bool(_INITIALS.fullmatch(word))
    if _DOTTED.fullmatch(word) and len(word) <= 7:
        return True
    if word.isalpha() and len(word) <= 5 and word[0].isupper() and not word[1:].islower():
        return word[-1].islower()
    letters = "".join(filter(str.isalnum, unicodedata.normalize("NFD", word.lower())))
    return bool(_CONSONANTS.fullmatch(letters)) and not _SYLLABLE.fullmatch(letters)


@lru_cache(maxsize=256)
def _has_dotted_ordinals(language: str) -> bool:
    """Whether ordinals end in a dot. CLDR's long dates show it ("5. Mai"), if days are ordinals."""
    if language in ("pl", "tr"):
        return True
    return localedata.exists(language) and "d." in Locale(language).date_formats["long"].pattern
