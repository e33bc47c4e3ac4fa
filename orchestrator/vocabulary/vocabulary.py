"""The vocabulary: for each language its tokenizers, its tag and the tokens it may be written in.

In a shared model an overlay's languages index the same rows as those it is built on: a new one
reuses the rows of identical pieces, except a checkpoint's words, and puts the rest after the last
row. In a modular model each language has a table of its own.
"""

import itertools
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from pydantic import Field

from orchestrator.languages import Direction, bare, closest
from orchestrator.store.records import Record
from orchestrator.vocabulary.framing import Frame, Framing
from orchestrator.vocabulary.tokenizer import SentencePiece, Tokenizer, TokenizerJson, text_pieces

Ranges = tuple[tuple[int, int], ...]  # a set of rows as ranges, each without its end
# Letters that need rows: by language, and then by the name of its tokenizer that lacks them.
MissingLetters = Mapping[str, Mapping[str, Sequence[str]]]

_FILE = "vocabulary.json"
_MARKERS = 3  # the first rows under the default framing
# A checkpoint that needs this many times the tokens of a language's own pieces spells it badly.
_BADLY_SPELLED = 1.5
_COMPARED_LINES = 2000


def ranges_of(rows: Iterable[int]) -> Ranges:
    numbered = enumerate(sorted(set(rows)))
    runs = (list(run) for _, run in itertools.groupby(numbered, lambda pair: pair[1] - pair[0]))
    return tuple((run[0][1], run[-1][1] + 1) for run in runs)


def _is_a_word(piece: str) -> bool:
    """Or a part of one, beyond a bare letter."""
    return len(piece) > 1 and piece.removeprefix("▁").isalpha()


@dataclass(frozen=True)
class Language:
    """`reader` is its tokenizer as a source, and `writer` as a target. One may be missing."""

    reader: Tokenizer | None = None
    writer: Tokenizer | None = None
    tag: int | None = None
    output_ranges: Ranges = ()
    spelling: str | None = None  # the pretrained family's own code
    term_sources: tuple[str, ...] = ()  # the languages from which it learned to take shown terms
    retries_loops: bool = False  # see `Translator.search`; a language that is added to a checkpoint

    @property
    def tokenizers(self) -> list[Tokenizer]:
        """Its reader and its writer, as far as it has them and they are two."""
        return list(dict.fromkeys(filter(None, (self.reader, self.writer))))

    @cached_property
    def outputs(self) -> list[int]:
        """The rows that the model may produce when it writes this language."""
        return [row for span in self.output_ranges for row in range(*span)]


class _StoredLanguage(Record):
    reader: str | None
    writer: str | None
    tag: int | None
    spans: Ranges  # `output_ranges`
    spelling: str | None
    # The rows of added letters, by the name of the tokenizer.
    letters: dict[str, dict[str, int]] = Field(default={}, exclude_if=operator.not_)
    term_sources: tuple[str, ...] = Field(default=(), exclude_if=operator.not_)
    retries_loops: bool = Field(default=False, exclude_if=operator.not_)


class _StoredVocabulary(Record):
    size: int
    framing: Framing
    languages: dict[str, _StoredLanguage]


@dataclass(frozen=True)
class Vocabulary:
    """The languages of a version, oldest first, and the number of embedding rows they need."""

    languages: Mapping[str, Language] = field(default_factory=dict)
    size: int = _MARKERS  # in a modular model, of the largest table
    framing: Framing = field(default_factory=Framing)

    def __getitem__(self, code: str) -> Language:
        return self.languages[code]

    @property
    def sources(self) -> list[str]:
        return [code for code, language in self.languages.items() if language.reader]

    @property
    def targets(self) -> list[str]:
        return [code for code, language in self.languages.items() if language.writer]

    def covers(self, direction: Direction) -> bool:
        source, target = (self.languages.get(code, Language()) for code in direction)
        return bool(source.reader and target.writer)

    def find(self, code: str) -> str | None:
        """The language that a user means by `code`, in their spelling or in the family's."""
        if code in self.languages:
            return code
        spellings = {entry.spelling: name for name, entry in self.languages.items()}
        return spellings.get(bare(code)) or closest(code, self.languages)

    def source_tokenizer(self, code: str) -> Tokenizer:
        tokenizer = self[code].reader
        assert tokenizer, f"{code} is no source language"
        return tokenizer

    def target_tokenizer(self, code: str) -> Tokenizer:
        tokenizer = self[code].writer
        assert tokenizer, f"{code} is no target language"
        return tokenizer

    def rows_of(self, code: str) -> int:
        """The size of a language's own table in a modular model."""
        return (self[code].reader or self.target_tokenizer(code)).rows

    def frame(self, direction: Direction) -> Frame:
        tags = (self[code].tag if self.framing.has_tags else None for code in direction)
        source, target = (() if tag is None else (tag,) for tag in tags)
        end, start = (self.framing.end,), (self.framing.start,)
        match self.framing.scheme:
            case "own":
                return Frame(target, end, target)
            case "codes":
                return Frame(source, end, start + target)
            case "codes_last":
                return Frame((), end + source, start + target)
            case "marian" | "modular":
                return Frame(target, end, start)
            case "madlad":  # SentencePiece puts a space before any text, also before the tag
                space = self.source_tokenizer(self.sources[0]).pieces["▁"]
                return Frame((space, *target), end, start)
            case "prompt":
                prompt = self.source_tokenizer(self.sources[0]).encode(
                    self.framing.prompt_for(direction)
                )
                return Frame(tuple(prompt), end, start)
            case "chat":
                reader = self.source_tokenizer(self.sources[0])
                assert isinstance(reader, TokenizerJson)
                return reader.frame(self.framing.prompt_for(direction))

    def room(self, direction: Direction) -> int:
        """The most tokens that a sentence may have, as a source and as a target."""
        free = self.framing.positions - sum(map(len, self.frame(direction)))
        return free // 2 if self.framing.is_one_sequence else free

    @property
    def any_language(self) -> Language | None:
        """A causal checkpoint's own tokenizers, which can spell every language."""
        return self[self.sources[0]] if self.framing.is_one_sequence else None

    def is_any_language(self, tokenizer: Tokenizer) -> bool:
        """Whether it is one of those. The model then knows letters that are spelled in bytes."""
        general = self.any_language
        return general is not None and tokenizer in (general.reader, general.writer)

    def spells_well(self, sentences: Sequence[str], model: bytes) -> bool:
        """Whether a new language can do without the SentencePiece `model` that was made for it."""
        if not (self.any_language and (known := self.any_language.writer)):
            return False
        lines = sentences[:: len(sentences) // _COMPARED_LINES + 1]
        learned = SentencePiece(model, {}, self.framing.unknown)
        theirs, ours = (
            sum(map(len, tokenizer.encode_all(lines))) for tokenizer in (known, learned)
        )
        return theirs < _BADLY_SPELLED * ours

    def lacking(self, directions: Sequence[Direction]) -> list[str]:
        """The languages that need a new SentencePiece model before `directions` can be trained."""
        needed = []
        for direction in directions:
            for code, able in zip(direction, (self.sources, self.targets), strict=True):
                if code not in (able if self.framing.split else self.languages):
                    needed.append(code)
        return list(dict.fromkeys(needed))

    def grow(self, directions: Sequence[Direction], models: Mapping[str, bytes]) -> "Vocabulary":
        """Make room for `directions`, given a model for each language that is `lacking`.

        One without a model is spelled as `any_language` is.
        """
        fresh = dict(self._number(dict.fromkeys(models.values())))
        rows = itertools.count(max([self.size, *(tokenizer.rows for tokenizer in fresh.values())]))
        languages = dict(self.languages)
        for code in dict.fromkeys(itertools.chain(*directions)):
            old = new = languages.get(code, Language())
            tokenizer = fresh[models[code]] if code in models else old.reader or old.writer
            if old.tag is None and not old.writer and self.framing.has_tags:
                new = replace(new, tag=next(rows))
            if self.any_language and not isinstance(tokenizer, SentencePiece):
                like = self.any_language
            else:
                assert tokenizer
                like = Language(
                    tokenizer, tokenizer, output_ranges=self._first_outputs(tokenizer, new.tag)
                )
            if not old.reader and any(direction.source == code for direction in directions):
                new = replace(new, reader=like.reader)
            if not old.writer and any(direction.target == code for direction in directions):
                new = replace(new, writer=like.writer, output_ranges=like.output_ranges)
                new = replace(new, retries_loops=self.framing.scheme not in ("own", "modular"))
            languages[code] = new
        return Vocabulary(languages, next(rows), self.framing)

    def with_letters(self, missing: MissingLetters) -> "Vocabulary":
        """With a new row for each letter. Other languages of the same tokenizer do not get it."""
        rows, languages = itertools.count(self.size), dict(self.languages)
        for code, by_tokenizer in missing.items():
            old, extended = self[code], dict[Tokenizer | None, Tokenizer]()
            for tokenizer in old.tokenizers:
                added = {letter: next(rows) for letter in by_tokenizer.get(tokenizer.name, ())}
                extended[tokenizer] = tokenizer.with_letters({**tokenizer.letters, **added})
            reader, writer = extended.get(old.reader), extended.get(old.writer)
            outputs = ranges_of([*old.outputs, *(writer.letters.values() if writer else ())])
            languages[code] = replace(old, reader=reader, writer=writer, output_ranges=outputs)
        return Vocabulary(languages, next(rows), self.framing)

    def with_outputs(self, code: str, rows: Iterable[int]) -> "Vocabulary":
        """Let the model also produce `rows` when it writes the language `code`."""
        language = replace(self[code], output_ranges=ranges_of([*self[code].outputs, *rows]))
        return replace(self, languages={**self.languages, code: language})

    def reads_terms(self, direction: Direction) -> bool:
        """Whether the direction was trained with shown terms. No other may be given any."""
        return direction.source in self[direction.target].term_sources

    def with_terms(self, direction: Direction) -> "Vocabulary":
        """Note that the direction is trained with shown terms."""
        target = self[direction.target]
        sources = tuple(dict.fromkeys([*target.term_sources, direction.source]))
        languages = {**self.languages, direction.target: replace(target, term_sources=sources)}
        return replace(self, languages=languages)

    def without_prompt(self, direction: Direction) -> "Vocabulary":
        """For the only direction of an overlay, whose weights say what a prompt would."""
        prompts = self.framing.prompts | {str(direction): ""}
        return replace(self, framing=self.framing.changed(prompts=prompts))

    def telling_apart(self, directions: Sequence[Direction]) -> "Vocabulary":
        """For directions that train together: of those without a prompt, all but one get theirs."""
        usual, prompts = self.framing.changed(prompts={}), self.framing.prompts
        unprompted = [direction for direction in directions if prompts.get(str(direction)) == ""]
        restored = {str(direction): usual.prompt_for(direction) for direction in unprompted[1:]}
        return replace(self, framing=self.framing.changed(prompts=prompts | restored))

    def merged(self, later: "Vocabulary") -> "Vocabulary":
        """The languages of both. One that `later` can only read or only write keeps the rest."""
        languages = dict(self.languages)
        for code, new in later.languages.items():
            old = languages.get(code, new)
            languages[code] = replace(new if new.writer else old, reader=new.reader or old.reader)
        framing = later.framing.changed(prompts=self.framing.prompts | later.framing.prompts)
        return Vocabulary(languages, max(self.size, later.size), framing)

    def save(self, folder: Path, parent: "Vocabulary") -> None:
        """Write what differs from `parent`."""
        for name, tokenizer in self._tokenizers.items():
            if name not in parent._tokenizers:
                tokenizer.save(folder)
        before = parent._stored_languages
        changed = {c: new for c, new in self._stored_languages.items() if new != before.get(c)}
        stored = _StoredVocabulary(size=self.size, framing=self.framing, languages=changed)
        (folder / _FILE).write_text(stored.model_dump_json(), encoding="utf-8")

    def load_changes(self, folder: Path) -> "Vocabulary":
        """The vocabulary that was saved in `folder` with this one as its parent."""
        stored, loaded = _StoredVocabulary.read(folder / _FILE), dict(self._tokenizers)

        def language(entry: _StoredLanguage) -> Language:
            sides = dict[str | None, Tokenizer]()
            for name in filter(None, {entry.reader, entry.writer}):
                if name not in loaded:
                    loaded[name] = Tokenizer.load(folder / name)
                sides[name] = loaded[name].with_letters(entry.letters.get(name, {}))
            reader, writer = sides.get(entry.reader), sides.get(entry.writer)
            return Language(
                reader,
                writer,
                entry.tag,
                entry.spans,
                entry.spelling,
                entry.term_sources,
                entry.retries_loops,
            )

        changed = {code: language(entry) for code, entry in stored.languages.items()}
        return Vocabulary({**self.languages, **changed}, stored.size, stored.framing)

    def _number(self, models: Iterable[bytes]) -> Iterator[tuple[bytes, Tokenizer]]:
        """Give each piece of the new SentencePiece models a row."""
        rows, known = itertools.count(self.size), dict[str, int]()
        for tokenizer in () if self.framing.split else self._tokenizers.values():
            shared = tokenizer.shared_pieces
            if not tokenizer.is_lingrafts:
                # A checkpoint's rows may be frozen, and Czech `a` is not English "a".
                shared = {piece: row for piece, row in shared.items() if not _is_a_word(piece)}
            known |= shared
        for model in models:
            if self.framing.own_tables:
                rows, known = itertools.count(_MARKERS), {}
            pieces = text_pieces(model)
            known |= {piece: next(rows) for piece in pieces if piece not in known}
            yield model, SentencePiece(model, {p: known[p] for p in pieces}, self.framing.unknown)

    def _first_outputs(self, writer: Tokenizer, tag: int | None) -> Ranges:
        """A module or a pretrained tokenizer may write all its pieces.

        Any other may write single characters and bytes, and later the pieces of its training text.
        """
        rows = [self.framing.end, *writer.letter_rows]
        if self.framing.forces_tag and tag is not None:
            rows.append(tag)
        is_pretrained = self.framing.scheme != "own" and writer.name in self._tokenizers
        if is_pretrained or self.framing.own_tables:
            rows += writer.pieces.values()
        return ranges_of(rows)

    @cached_property
    def _tokenizers(self) -> dict[str, Tokenizer]:
        """One for each file. Those that share a file differ only in their added letters."""
        sides = (side for entry in self.languages.values() for side in entry.tokenizers)
        return {tokenizer.name: tokenizer for tokenizer in sides}

    @cached_property
    def _stored_languages(self) -> dict[str, _StoredLanguage]:
        return {
            code: _StoredLanguage(
                reader=entry.reader.name if entry.reader else None,
                writer=entry.writer.name if entry.writer else None,
                tag=entry.tag,
                spans=entry.output_ranges,
                spelling=entry.spelling,
                term_sources=entry.term_sources,
                retries_loops=entry.retries_loops,
                letters={side.name: {**side.letters} for side in entry.tokenizers if side.letters},
            )
            for code, entry in self.languages.items()
        }
