"""The characters that a model would lose, and the word or number around each."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache, cached_property

from orchestrator.languages import Direction
from orchestrator.text.capitals import is_in_capitals
from orchestrator.text.scripts import is_in_word
from orchestrator.text.wordlists import alphabet
from orchestrator.vocabulary.tokenizer import Tokenizer

# What holds an emoji sequence or an accented letter together.
_JOINERS = re.compile("[\u200d\u20e3\ufe00-\ufe0f\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f]")
_NUMBER_BEFORE = re.compile(r"(?<![\w.,])[-+−]?\d+(?:[.,]\d+)*[ \xa0\u202f]?\Z")
_NUMBER_AFTER = re.compile(r"[ \xa0\u202f]?\d+(?:[.,]\d+)*(?![\w])")
_LONGEST_NUMBER = 30


class FragileCharacters:
    """Finds what the source's tokenizer lacks or folds, and symbols that the target's lacks."""

    def __init__(
        self,
        direction: Direction,
        reader: Tokenizer,
        writer: Tokenizer,
        normalize_punctuation: Callable[[str], str],
        knows_bytes: bool,
    ) -> None:
        """A model that `knows_bytes` reads the source's own script even where it is in bytes."""
        self._knows_bytes = knows_bytes
        self.direction, self._reader, self._writer = direction, reader, writer
        self._normalize_punctuation = normalize_punctuation
        self._is_fragile = cache(self._check)
        self._is_foreign = cache(self._check_letter)

    def find(self, text: str) -> Iterator[tuple[int, int]]:
        """The start and end of each word or number that has a fragile character."""
        if is_in_capitals(text) and len(text.lower()) == len(text):
            text = text.lower()  # as the model will read it
        present = set(text)
        fragile = set(filter(self._is_fragile, present))
        foreign = set(filter(self._is_foreign, present))
        if not (fragile or foreign):
            return
        end = taken = 0
        for place, character in enumerate(text):
            if place >= end and (character in fragile or character in foreign):
                start, end = _extent(text, place, fragile)
                if text[start].isupper() or not fragile.isdisjoint(text[start:end]):
                    yield max(start, taken), end
                    taken = end

    def _check(self, character: str) -> bool:
        category = unicodedata.category(character)
        if _JOINERS.match(character):
            return character != "\u200d"  # which also shapes Indic letters
        if character.isspace() or category in ("Cf", "Nd"):  # digits are checked as numbers
            return False
        seen = self._normalize_punctuation(character).strip() or character
        read = self._reader.round_trip(seen)
        if read is None and self._knows_bytes and self._is_of_the_source(character):
            read = self._reader.decode(self._reader.encode(seen))
        if read is None or (read != seen and not _is_mere_form(seen)):
            return True
        is_symbol = category[0] == "S" or character in "@#"
        return is_symbol and self._writer.round_trip(seen) is None

    def _is_of_the_source(self, character: str) -> bool:
        """Whether a character is of the source's script. With no known alphabet, all are."""
        kind, native = unicodedata.category(character)[0], alphabet(self.direction.source)
        if kind == "L" and native:
            return _script(character) in self._scripts
        return kind in "LMP"

    @cached_property
    def _scripts(self) -> set[str]:
        return set(map(_script, alphabet(self.direction.source)))

    def _check_letter(self, character: str) -> bool:
        """Whether a letter is of neither language, as the ü of Müller between English and Czech.

        An added letter counts too: its row has had too little training to be trusted with a name.
        """
        if character.isascii() or not character.isalpha() or self._writer.had_from_start(character):
            return False
        native = alphabet(self.direction.source)
        return bool(native) and character.casefold()[0] not in native


def _script(letter: str) -> str:
    return unicodedata.name(letter, "").partition(" ")[0]


def _is_mere_form(text: str) -> bool:
    """Whether folding keeps a character's meaning, as for ﬁ and … but not for ², ½ or µ."""
    form, category = unicodedata.decomposition(text[0]), unicodedata.category(text[0])
    if form.startswith(("<wide>", "<narrow>")) or category[0] == "P":
        return True
    return category[0] in "LM" and text != "µ" and not form.startswith(("<su", "<font>"))


def _extent(text: str, place: int, fragile: set[str]) -> tuple[int, int]:
    """The span around a character: a letter's word, or a symbol with its number, as in `≥ 5`."""
    is_letter = is_in_word(text[place]) and not _JOINERS.match(text[place])

    def belongs(character: str) -> bool:
        if is_letter and is_in_word(character):
            return True
        return character in fragile or bool(_JOINERS.match(character))

    start, end = place, place + 1
    if unicodedata.category(text[place])[0] == "P" and text[place] not in "#‰′″":
        return start, end
    start -= bool(start and _JOINERS.match(text[place]) and not text[start - 1].isspace())
    while is_letter and start and is_in_word(text[start - 1]):
        start -= 1
    while end < len(text) and belongs(text[end]):
        end += 1
    before = _NUMBER_BEFORE.search(text, max(0, start - _LONGEST_NUMBER), start)
    after = _NUMBER_AFTER.match(text, end)
    category = unicodedata.category(text[place])
    if after and (category in ("Sm", "Sc") or not after[0][0].isspace()):
        return start, after.end()
    is_unit = category in ("Sc", "No") or text[place] in "µμΩ°℃℉‰"
    return (before.start() if before and (is_unit or before[0][-1].isdigit()) else start), end
