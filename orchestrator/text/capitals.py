"""Text in capitals, which a model translates far better as an ordinary sentence."""

import re
from collections.abc import Collection

from orchestrator.languages import primary
from orchestrator.text.inflection import inflection_of

_LONGEST_ACRONYM = 3  # that would be another word in lower case, as US and WHO are
_DOTTED_I = ("tr", "az")
_LONGEST_UNKNOWN_ACRONYM = 4
_ACRONYM_SHAPE = re.compile(r"(?<![\w'’])[A-Z]{2,8}(?!\w|['’]T)")
# English pronouns are acronyms where no pronoun can stand, as after an article.
_DETERMINER = r"\b(?:THE|AN?|OUR|YOUR|ITS|THEIR|EVERY) "
_NO_PRONOUN = re.compile(
    rf"{_DETERMINER}(US|IT|WHO)\b"
    rf"|(?:^\W{{0,3}}|{_DETERMINER}\w{{1,20}} |\d |[-(/:] ?"
    r"|(?<!TRUST)(?<!BELIEVE)(?<!FAITH) IN )(US)\b"
    r"|\b(US)(?=[-$/]| (?:DOLLAR|GOVERNMENT|PRESIDENT|ARMY|CITIZEN|RESIDENT|CUSTOMER|MARKET|LAW))"
)


def is_in_capitals(text: str) -> bool:
    """Whether every letter is a capital, and there are more than an acronym has."""
    return text.isupper() and _LONGEST_ACRONYM < sum(map(str.isupper, text)) == sum(
        map(str.isalpha, text)
    )


def sentence_case(text: str, language: str, kept: Collection[str] = ()) -> str:
    """The text in lower case, but for its first letter, its acronyms and the words in `kept`."""
    acronyms = {m.start() for m in _ACRONYM_SHAPE.finditer(text) if _is_acronym(m[0], language)}
    if primary(language) == "en":
        kept = {*kept, "I"}
        acronyms |= {match.start(match.lastindex or 0) for match in _NO_PRONOUN.finditer(text)}

    def cased(word: re.Match[str]) -> str:
        is_kept = word[0] in kept or word.start() in acronyms
        return word[0] if is_kept else lower(word[0], language)

    words = re.sub(r"\w+", cased, text)
    return re.sub(r"\w", lambda first: upper(first[0], language), words, count=1)


def _is_acronym(word: str, language: str) -> bool:
    """Whether the dictionary has a word only in capitals, or lacks it and it is short."""
    inflection = inflection_of(language)
    if lemma := inflection.lemma(lower(word, language)) or inflection.lemma(word.title()):
        return lemma.isupper() and len(lemma) > 1
    is_short = inflection.has_dictionary and len(word) <= _LONGEST_UNKNOWN_ACRONYM
    return is_short or inflection.lemma(word) == word


def upper(text: str, language: str) -> str:
    if primary(language) == "ka":  # Georgian text has no capitals, though Unicode has them
        return text
    return (text.replace("i", "İ") if primary(language) in _DOTTED_I else text).upper()


def lower(text: str, language: str) -> str:
    if primary(language) in _DOTTED_I:
        text = text.replace("I", "ı").replace("İ", "i")
    return text.lower()
