"""From sentences to checked translations: by near matches where they help, else by the model."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from orchestrator.text.attempts import Beams, Sentence, SentenceResult, run_attempts
from orchestrator.text.confidence import GIVEN, RECALLED, Evidence, evidence_of
from orchestrator.text.search import Example, Hypothesis, Match, Query, Search
from orchestrator.text.warnings import TextWarning

_WORD = re.compile(r"\w+")
_PARTICLE = re.compile(r"\b[a-z]{1,3}\b")  # such as "in", which two languages share by chance


class Outcome(NamedTuple):
    """A sentence's result, with what the layer reports beside it."""

    result: SentenceResult
    evidence: Evidence
    source_tokens: int = 0
    target_tokens: int = 0

    @classmethod
    def recalled(cls, translation: str) -> "Outcome":
        return cls(SentenceResult([translation], [], has_spans=False), RECALLED)


class Codec(NamedTuple):
    """A direction's tokenizers and limits."""

    encode: Callable[[str], list[int]]
    decode: Callable[[list[int]], str]
    example: Callable[[Match], Example | None]
    room: int  # the most tokens in a source
    limit: Callable[[list[int]], int] | None  # and in its output, where reaching that is a fault


def translate_sentences(
    matches: Mapping[Sentence, Sequence[Match]], codec: Codec, search: Search, count: int
) -> dict[Sentence, Outcome]:
    """Translate the sentences that are the keys. A steered translation with a fault is dropped."""
    example = cache(codec.example)
    examples = {
        sentence.plain: usable
        for sentence, near in matches.items()
        if (usable := list(filter(None, map(example, near))))
    }
    steered, alone = _Decoding(codec, search, examples), _Decoding(codec, search)
    outcomes = {}
    helped = [sentence for sentence in matches if matches[sentence] and sentence.plain in examples]
    for sentence, result in run_attempts(helped, steered, count).items():
        outcome = steered.outcome(sentence, result, matches[sentence][0].percent)
        safe = [text for text in result.candidates if not _leaks(sentence, text, matches[sentence])]
        if result.candidates[0] in safe and not outcome.result.warnings:
            outcomes[sentence] = outcome._replace(result=result._replace(candidates=safe))
    others = [sentence for sentence in matches if sentence not in outcomes]
    for sentence, result in run_attempts(others, alone, count).items():
        outcomes[sentence] = alone.outcome(sentence, result)
    return outcomes


def _leaks(sentence: Sentence, output: str, matches: Sequence[Match]) -> bool:
    """Whether an output has a match's content, and not just its wording.

    It has if it is the match's target although the sources differ, or has something of the match
    that the sentence lacks: a number, or a name, which is a word that both its sides have.
    """
    asked, written = _words(sentence.source), _words(output)
    for match in matches:
        target = _words(match.target)
        if written == target and asked != _words(match.source):
            return True
        untranslated = _words(_PARTICLE.sub("", match.source))
        content = {word for word in target if word in untranslated or word.isdigit()}
        if content.intersection(written).difference(asked):
            return True
    return False


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


class _Decoding:
    """Gives `run_attempts` its beams, and keeps the best of each."""

    def __init__(
        self, codec: Codec, search: Search, examples: Mapping[str, list[Example]] | None = None
    ) -> None:
        self._codec, self._search, self._examples = codec, search, examples
        self._best: dict[str, Hypothesis] = {}  # by plain sentence

    def __call__(self, plains: list[str]) -> Beams:
        """Too long an attempt gets no output. Nor does a second one, while matches steer."""
        codec, examples = self._codec, self._examples
        queries = {
            plain: Query(codec.encode(plain), examples[plain] if examples else ())
            for plain in plains
            if len(codec.encode(plain)) <= codec.room and (not examples or plain in examples)
        }
        beams = dict(zip(queries, self._search([*queries.values()]), strict=True))
        self._best.update((plain, beam[0]) for plain, beam in beams.items())
        return [[codec.decode(one.ids) for one in beams.get(plain, [])] or [""] for plain in plains]

    def outcome(
        self, sentence: Sentence, result: SentenceResult, match: int | None = None
    ) -> Outcome:
        plain, limit = sentence.plain, self._codec.limit
        ids = self._codec.encode(plain)
        if not (best := self._best.get(plain)):  # it has only spans, such as placeholders or terms
            is_doubtful = result.warnings or sentence.has_unread_words
            return Outcome(result, Evidence({GIVEN: 0.0 if is_doubtful else 1.0}), len(ids))
        if limit and len(best.ids) >= limit(ids):
            result = result._replace(warnings=[*result.warnings, TextWarning("cut", plain)])
        output = self._codec.decode(best.ids)
        evidence = evidence_of(plain, output, best, bool(result.warnings), match)
        return Outcome(result, evidence, len(ids), len(best.ids))
