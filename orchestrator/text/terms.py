"""Finding a glossary's terms in a source, in any inflected form."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from orchestrator.formats.lines import normalize
from orchestrator.languages import Pair
from orchestrator.text.capitals import is_in_capitals
from orchestrator.text.inflection import fold, has_case_of, inflection_of
from orchestrator.text.scripts import is_in_word

_PLAIN = str.maketrans("’\xa0\u202f", "'  ")
_HYPHENATED = re.compile(r"[^\W\d]-[^\W\d]")
_ASCII_TOKEN = re.compile(r"[A-Za-z0-9]+|.", re.DOTALL)
_SEPARATOR = re.compile(r"[;；]| [/|] |, ")
_MAX_NESTED = 8  # terms that begin at one word; the longest are tried

# How a term stands in a source. A noun's translation cannot take the place of a participle.
Form = Literal["listed", "inflected", "participle"]


class TermMatch(NamedTuple):
    start: int
    end: int
    translations: tuple[str, ...]  # any will do, and the first is preferred
    form: Form


class TermIndex:
    """A glossary's entries by the stems of their source words."""

    def __init__(self, entries: Iterable[Pair], language: str) -> None:
        self._inflection = inflection_of(language)
        self._translations: dict[str, tuple[str, ...]] = {}  # by source term
        for source, target in (map(normalize, entry) for entry in entries):
            for term in _source_terms(source.translate(_PLAIN), target):
                listed = (*self._translations.get(term, ()), *alternatives(target, source))
                self._translations[term] = tuple(dict.fromkeys(listed))
        # A path is the stems of a term's first tokens. It leads to the terms that end there.
        self._terms_by_path: dict[str, tuple[str, ...]] = {}
        for term in sorted(self._translations, key=str.islower):  # `Apple` is tried before `apple`
            path = ""
            for token in tokens_of(term):
                path += (self._inflection.stem(token) if _is_word(token) else token) + "\n"
                self._terms_by_path.setdefault(path, ())
            self._terms_by_path[path] += (term,)

    def matches(self, text: str) -> Iterator[TermMatch]:
        """Every term in `text`, overlapping or not. Of two in one place, the likelier is first."""
        tokens, in_capitals = tokens_of(text.translate(_PLAIN)), is_in_capitals(text)
        edges = [0, *itertools.accumulate(map(len, tokens))]
        stems = {token: self._stems(token) for token in set(tokens)}
        for first in (n for n in range(len(tokens)) if not _is_at_hyphen(text, edges[n])):
            candidates = list(self._candidates(stems[tokens[n]] for n in range(first, len(tokens))))
            for length, terms in candidates[-_MAX_NESTED:]:
                start, end, found = (
                    edges[first],
                    edges[first + length],
                    tokens[first : first + length],
                )
                for term in () if _is_at_hyphen(text, end) else terms:
                    if form := self._form(found, tokens_of(term), in_capitals):
                        yield TermMatch(start, end, self._translations[term], form)

    def _candidates(self, stems: Iterable[Sequence[str]]) -> Iterator[tuple[int, list[str]]]:
        """Given each token's stems, the lengths at which terms end, and those terms."""
        paths = [""]
        for length, choices in enumerate(stems, start=1):
            longer = (f"{path}{stem}\n" for path in paths for stem in choices)
            if not (paths := [path for path in longer if path in self._terms_by_path]):
                return
            if terms := [term for path in paths for term in self._terms_by_path[path]]:
                yield length, terms

    def _stems(self, token: str) -> list[str]:
        if not _is_word(token):
            return [token]
        is_acronym = token[:-1].isupper() and token[-1].islower()  # with an ending: CDCs
        lemma = token[:-1] if is_acronym else self._inflection.lemma(token) or token
        return sorted({*self._inflection.possible_stems(token), self._inflection.stem(lemma)})

    def _form(self, found: Sequence[str], term: Sequence[str], in_capitals: bool) -> Form | None:
        """Which form of the term the tokens are, if any."""
        pairs = list(zip(found, term, strict=True))
        if not (in_capitals or all(has_case_of(word, listed) for word, listed in pairs)):
            return None
        if not (other := [(word, listed) for word, listed in pairs if fold(word) != fold(listed)]):
            return "listed"
        if not all(self._is_word_form(*pair, in_phrase=len(term) > 1) for pair in other):
            return None
        is_participle = any(self._inflection.is_participle(word) for word, _ in other)
        return "participle" if is_participle else "inflected"

    def _is_word_form(self, word: str, listed: str, in_phrase: bool) -> bool:
        """A word that is listed inflected may have a sense of its own: goods, or meeting."""
        inflection = self._inflection
        if listed.isupper():  # PDFs, but not USE for US
            return len(listed) > 1 and word[len(listed) :].islower()
        if inflection.is_form_of(word, listed):
            return True
        if inflection.is_participle(listed):
            return fold(word) == f"{fold(listed)}s"
        is_inflected = fold(inflection.lemma(word) or word) != fold(word)
        return (in_phrase or is_inflected) and inflection.shares_lemma(word, listed)


def alternatives(cell: str, opposite: str) -> list[str]:
    """The terms in one side of an entry, such as `sich verbreiten, sich ausbreiten`.

    A separator that the `opposite` side has too is part of the term. So is a comma in a name, or
    between parts of unlike length.
    """
    if not _SEPARATOR.search(cell) or _SEPARATOR.search(opposite):
        return [cell]
    parts = [part.split() for part in _SEPARATOR.split(cell) if part.strip()]
    if parts and ", " in cell:
        is_name = opposite[1:] != opposite[1:].lower() or cell.endswith((".", "!", "?"))
        if is_name or max(map(len, parts)) - min(map(len, parts)) > 1:
            return [cell]
    if " / " in cell:  # `a intra / a pune în carantină` names the shared end once
        parts = [part + parts[-1][len(part) :] * (part[0] == parts[-1][0]) for part in parts]
    return [" ".join(part) for part in parts] or [cell]


def _source_terms(source: str, target: str) -> list[str]:
    """A source lists several terms where a glossary is read from right to left."""
    parts = alternatives(source, target)
    if len(parts) == 1:
        return [source]
    are_alike = len({part[0].isupper() for part in parts}) == 1  # not `Yes, please`
    are_whole = all(len(part.split()) >= len(target.split()) for part in parts)
    return [source, *parts] if ", " not in source or (are_alike and are_whole) else [source]


def tokens_of(text: str) -> list[str]:
    """Words, and each other character alone. A script without spaces has no words."""
    if text.isascii():
        return _ASCII_TOKEN.findall(text)
    runs = itertools.groupby(text, is_in_word)
    return [token for is_word, run in runs for token in (["".join(run)] if is_word else run)]


def _is_word(token: str) -> bool:
    return is_in_word(token[0])


def _is_at_hyphen(text: str, place: int) -> bool:
    """Whether `place` is inside a hyphenated word, such as e-mail."""
    return any(start >= 0 and _HYPHENATED.match(text, start) for start in (place - 1, place - 2))
