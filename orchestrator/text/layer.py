"""The text layer of one direction: from texts to plain sentences, and back to checked texts."""

import html
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Literal, NamedTuple

from orchestrator.languages import Direction
from orchestrator.text.attempts import Beams, Sentence, SentenceResult, run_attempts
from orchestrator.text.characters import FragileCharacters
from orchestrator.text.markup import render_html
from orchestrator.text.rules import NO_RULES, TextRules
from orchestrator.text.search import Hypothesis, Query, Search
from orchestrator.text.segments import Lookup, Segmenter
from orchestrator.text.sentinels import Sentinels
from orchestrator.text.spans import SpanFinder
from orchestrator.text.spelling import Speller
from orchestrator.text.warnings import TextWarning
from orchestrator.vocabulary.punctuation import punctuation_normalizer
from orchestrator.vocabulary.shown_terms import encode_source
from orchestrator.vocabulary.vocabulary import Vocabulary

MAX_SENTENCE_TOKENS = 200  # a longer sentence is translated in parts


class Text(NamedTuple):
    content: str
    format: Literal["text", "html"] = "text"
    rules: TextRules = NO_RULES


class TextTranslation(NamedTuple):
    """The translations of a text, the best first and no two alike, and warnings about the best."""

    candidates: list[str]
    source_tokens: int
    target_tokens: int
    warnings: Sequence[TextWarning] = ()
    has_spans: bool = False

    def then(self, onward: "TextTranslation") -> "TextTranslation":
        """Join this translation into a pivot language and its `onward` translation into one."""
        return onward._replace(
            source_tokens=self.source_tokens,
            warnings=list(dict.fromkeys([*self.warnings, *onward.warnings])),
            has_spans=self.has_spans or onward.has_spans,
        )


class TextLayer:
    """Knows the gaps of a direction's tokenizers, and the conventions of its family."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        direction: Direction,
        limit: Callable[[list[int]], int] | None = None,
    ) -> None:
        """`limit` gives the most tokens that the search writes for a sentence's ids."""
        self._direction = direction
        self._reader = reader = vocabulary.source_tokenizer(direction.source)
        self._writer = writer = vocabulary.target_tokenizer(direction.target)
        self._room = vocabulary.room(direction)
        self._encode = partial(encode_source, vocabulary, direction)
        self._reads_terms = vocabulary.reads_terms(direction)
        self._speller = Speller(writer, direction.target)
        self.normalize_punctuation = punctuation_normalizer(vocabulary, direction.source)
        # In a language's own pieces only a loop is that long, and a loop has its own warning.
        self._limit = limit if vocabulary.is_any_language(writer) else None
        knows_bytes = vocabulary.is_any_language(reader)
        self._characters = FragileCharacters(
            direction, reader, writer, self.normalize_punctuation, knows_bytes
        )

    def finder(self, rules: TextRules) -> SpanFinder:
        return SpanFinder(self._characters, rules)

    def translate(self, texts: Sequence[Text], search: Search, count: int) -> list[TextTranslation]:
        """Up to `count` translations of each text. All their sentences are decoded together."""
        encode, sentence = cache(self._encode), cache(self._sentence)
        written: dict[str, int] = {}  # tokens, by plain sentence

        def fits(rules: TextRules, text: str) -> bool:
            return len(encode(sentence(rules, text).plain)) <= min(MAX_SENTENCE_TOKENS, self._room)

        def decode(plains: list[str]) -> Beams:
            """An attempt whose stand-ins make it too long for the model gets no output."""
            fitting = [plain for plain in plains if len(encode(plain)) <= self._room]
            beams = dict(zip(fitting, search([Query(encode(p)) for p in fitting]), strict=True))
            written.update((plain, len(beam[0].ids)) for plain, beam in beams.items())
            nothing = [Hypothesis([], 0.0)]
            return [[self._writer.decode(h.ids) for h in beams.get(p, nothing)] for p in plains]

        def cut_off(sentences: Sequence[Sentence]) -> list[TextWarning]:
            plains = dict.fromkeys(s.plain for s in sentences if s.plain in written)
            limit = self._limit
            return [
                TextWarning("cut", p) for p in plains if limit and written[p] >= limit(encode(p))
            ]

        layouts = [
            _TextLayout(
                text,
                Segmenter(self._direction, partial(fits, text.rules), text.rules),
                partial(sentence, text.rules),
            )
            for text in texts
        ]
        # Markup asks for more sentences once it has seen how the first ones came out.
        results: dict[Sentence, SentenceResult] = {}
        unfinished = layouts
        while unfinished := [layout for layout in unfinished if not layout.fill(results)]:
            wanted = (s for layout in unfinished for s in layout.sentences if s not in results)
            results |= run_attempts(list(dict.fromkeys(wanted)), decode, count)
        return [
            TextTranslation(
                layout.candidates(results, count),
                source_tokens=sum(len(encode(s.plain)) for s in layout.sentences),
                target_tokens=sum(written.get(s.plain, 0) for s in layout.sentences),
                warnings=layout.warnings(results) + cut_off(layout.sentences),
                has_spans=any(results[s].has_spans for s in layout.sentences),
            )
            for layout in layouts
        ]

    def _sentence(self, rules: TextRules, text: str) -> Sentence:
        spans = self.finder(rules)(text)
        return Sentence(
            text,
            spans,
            self._direction,
            self.normalize_punctuation,
            self._speller,
            self._reads_terms,
        )


class _TextLayout:
    """A text apart from its sentences: its lines, its spacing and its markup."""

    def __init__(
        self, text: Text, segmenter: Segmenter, sentence: Callable[[str], Sentence]
    ) -> None:
        self._text, self._segmenter, self._sentence = text, segmenter, sentence
        self._objects = Sentinels(
            around=html.unescape(text.content) if text.format == "html" else ""
        )
        self._best = text.content
        self.sentences: list[Sentence] = []

    def fill(self, results: Mapping[Sentence, SentenceResult]) -> bool:
        """Put in the translations that there are, and say whether they were all that it needs."""
        self.sentences = []

        def best(text: str) -> str:
            self.sentences.append(sentence := self._sentence(text))
            return results[sentence].candidates[0] if sentence in results else text

        self._best = self._render(best)
        return all(sentence in results for sentence in self.sentences)

    def candidates(self, results: Mapping[Sentence, SentenceResult], count: int) -> list[str]:
        def ranked(rank: int, text: str) -> str:
            return results[self._sentence(text)].candidates[: rank + 1][-1]

        found = [self._best]
        for rank in range(1, count):
            with suppress(KeyError):  # its markup would need a sentence that the best did not
                found.append(self._render(partial(ranked, rank)))
        return list(dict.fromkeys(found))

    def warnings(self, results: Mapping[Sentence, SentenceResult]) -> list[TextWarning]:
        found = (warning for sentence in self.sentences for warning in results[sentence].warnings)
        return [
            TextWarning(kind, self._objects.reveal(span)) for kind, span in dict.fromkeys(found)
        ]

    def _render(self, translate: Lookup) -> str:
        if self._text.format == "text":
            return self._segmenter.render(self._text.content, translate)
        render_line = partial(self._segmenter.render_line, translate=translate)
        return render_html(self._text.content, render_line, self._objects)
