"""The text layer of one direction: from texts to plain sentences, and back to checked texts."""

import html
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Literal, NamedTuple

from orchestrator.formats.lines import normalize
from orchestrator.languages import Direction
from orchestrator.text.attempts import Sentence
from orchestrator.text.characters import FragileCharacters
from orchestrator.text.confidence import Estimate, Evidence, combined
from orchestrator.text.decoding import Codec, Outcome, translate_sentences
from orchestrator.text.markup import render_html
from orchestrator.text.rules import NO_RULES, TextRules
from orchestrator.text.search import Example, Match, Matcher, Search
from orchestrator.text.segments import Lookup, Segmenter
from orchestrator.text.sentinels import Sentinels
from orchestrator.text.spans import SpanFinder
from orchestrator.text.spelling import Speller
from orchestrator.text.standins import masked_pair
from orchestrator.text.warnings import TextWarning
from orchestrator.vocabulary.punctuation import punctuation_normalizer
from orchestrator.vocabulary.shown_terms import encode_source
from orchestrator.vocabulary.vocabulary import Vocabulary

MAX_SENTENCE_TOKENS = 200  # a longer sentence is translated in parts


class Text(NamedTuple):
    content: str
    format: Literal["text", "html"] = "text"
    rules: TextRules = NO_RULES
    context: str = ""  # chooses among exact matches


class TextTranslation(NamedTuple):
    """The translations of a text, the best first and no two alike, and warnings about the best."""

    candidates: list[str]
    source_tokens: int
    target_tokens: int
    warnings: Sequence[TextWarning] = ()
    has_spans: bool = False
    evidence: Evidence = Evidence()
    estimate: Estimate | None = None  # from the evidence, once the direction's weights are known

    def then(self, onward: "TextTranslation") -> "TextTranslation":
        """Join this translation into a pivot language and its `onward` translation into one."""
        return onward._replace(
            source_tokens=self.source_tokens,
            warnings=list(dict.fromkeys([*self.warnings, *onward.warnings])),
            has_spans=self.has_spans or onward.has_spans,
            evidence=combined([(self.evidence, 1), (onward.evidence, 1)]),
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
        forced_tokens = int(vocabulary.framing.forces_tag)
        self._limit = (lambda ids: limit(ids) - forced_tokens) if limit else None
        knows_bytes = vocabulary.is_any_language(reader)
        self._characters = FragileCharacters(
            direction, reader, writer, self.normalize_punctuation, knows_bytes
        )

    def finder(self, rules: TextRules) -> SpanFinder:
        return SpanFinder(self._characters, rules)

    def translate(
        self, texts: Sequence[Text], search: Search, count: int, memory: Matcher | None = None
    ) -> list[TextTranslation]:
        """Up to `count` translations of each text. All their sentences are decoded together."""
        encode, sentence = cache(self._encode), cache(self._sentence)
        codec = Codec(encode, self._writer.decode, self._example, self._room, self._limit)
        recall = cache(memory.exact) if memory else lambda text: None

        def fits(rules: TextRules, text: str) -> bool:
            return len(encode(sentence(rules, text).plain)) <= min(MAX_SENTENCE_TOKENS, self._room)

        layouts = [
            _TextLayout(
                text,
                Segmenter(self._direction, partial(fits, text.rules), text.rules, recall),
                partial(sentence, text.rules),
            )
            for text in texts
        ]
        # Markup asks for more sentences once it has seen how the first ones came out.
        outcomes: dict[Sentence, Outcome] = {}
        unfinished = layouts
        while unfinished := [layout for layout in unfinished if not layout.fill(outcomes)]:
            wanted = (s for layout in unfinished for s in layout.sentences if s not in outcomes)
            matches: dict[Sentence, list[Match]] = {}
            for one in dict.fromkeys(wanted):
                if known := recall(one.source):
                    outcomes[one] = Outcome.recalled(known)
                else:
                    matches[one] = memory.near(one.source) if memory else []
            outcomes |= translate_sentences(matches, codec, search, count)
        return [layout.translation(outcomes, count) for layout in layouts]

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

    def _example(self, match: Match) -> Example | None:
        """A match as the model would have met it in training, unless it is too long."""
        pair = normalize(match.source), normalize(match.target)
        source, target = masked_pair(*pair, self.finder(NO_RULES))
        example = Example(
            self._reader.encode(self.normalize_punctuation(source)), self._writer.encode(target)
        )
        most = min(MAX_SENTENCE_TOKENS, self._room // 2)
        return example if max(map(len, example)) <= most else None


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

    def fill(self, outcomes: Mapping[Sentence, Outcome]) -> bool:
        """Put in the translations that there are, and say whether they were all that it needs."""
        self.sentences = []

        def best(text: str) -> str:
            self.sentences.append(sentence := self._sentence(text))
            return outcomes[sentence].result.candidates[0] if sentence in outcomes else text

        self._best = self._render(best)
        return all(sentence in outcomes for sentence in self.sentences)

    def translation(self, outcomes: Mapping[Sentence, Outcome], count: int) -> TextTranslation:
        used = [outcomes[sentence] for sentence in self.sentences]
        warnings = dict.fromkeys(warning for one in used for warning in one.result.warnings)
        return TextTranslation(
            self._candidates(outcomes, count),
            source_tokens=sum(one.source_tokens for one in used),
            target_tokens=sum(one.target_tokens for one in used),
            warnings=[TextWarning(kind, self._objects.reveal(span)) for kind, span in warnings],
            has_spans=any(one.result.has_spans for one in used),
            evidence=combined([(outcomes[s].evidence, len(s.source)) for s in self.sentences]),
        )

    def _candidates(self, outcomes: Mapping[Sentence, Outcome], count: int) -> list[str]:
        def ranked(rank: int, text: str) -> str:
            return outcomes[self._sentence(text)].result.candidates[: rank + 1][-1]

        found = [self._best]
        for rank in range(1, count):
            with suppress(KeyError):  # its markup would need a sentence that the best did not
                found.append(self._render(partial(ranked, rank)))
        return list(dict.fromkeys(found))

    def _render(self, translate: Lookup) -> str:
        if self._text.format == "text":
            return self._segmenter.render(self._text.content, translate)
        render_line = partial(self._segmenter.render_line, translate=translate)
        return render_html(self._text.content, render_line, self._objects)
