"""The vocabulary: a tokenizer, a tag and a set of output tokens for each language.

All languages index one embedding matrix. A language keeps its tokenizer for ever, and a later
one reuses the ids of identical pieces and puts the rest after the last row.
"""

import hashlib
import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from orchestrator.data.text import normalize
from orchestrator.languages import Direction
from orchestrator.store.records import Record

UNK, PAD, EOS = 0, 1, 2
_FILE = "vocabulary.json"
_RESERVED_PIECES = 3 + 256  # the three above, and a piece for each byte


def train_sentencepiece(sentences: Sequence[str], size: int) -> bytes:
    """A BPE model of about `size` pieces that can spell any text, falling back to bytes."""
    alphabet = {character for sentence in sentences for character in sentence}
    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter(sentences),
        model_writer=model,
        model_type="bpe",
        vocab_size=max(size, _RESERVED_PIECES + 2 * len(alphabet)),
        hard_vocab_limit=False,
        character_coverage=0.9999,
        byte_fallback=True,
        normalization_rule_name="identity",  # the default, NFKC, rewrites joiners and ligatures
        unk_id=UNK,
        pad_id=PAD,
        eos_id=EOS,
        bos_id=-1,
        minloglevel=2,
    )
    return model.getvalue()


@dataclass(frozen=True)
class Tokenizer:
    """A SentencePiece model, and the embedding row of each of its pieces."""

    model: bytes
    ids: tuple[int, ...]

    @cached_property
    def name(self) -> str:
        return hashlib.sha256(self.model).hexdigest()[:16]

    @cached_property
    def pieces(self) -> dict[str, int]:
        return {self._processor.id_to_piece(index): row for index, row in enumerate(self.ids)}

    def encode(self, text: str) -> list[int]:
        return [self.ids[index] for index in self._processor.encode(normalize(text))]

    def decode(self, ids: Iterable[int]) -> str:
        return normalize(self._processor.decode([self._indices[row] for row in ids]))

    @cached_property
    def _processor(self) -> SentencePieceProcessor:
        return SentencePieceProcessor(model_proto=self.model)

    @cached_property
    def _indices(self) -> dict[int, int]:
        return {row: index for index, row in enumerate(self.ids)}


@dataclass(frozen=True)
class Language:
    """`tag` asks for this language; `outputs` are the ids that its text has been seen to use."""

    tokenizer: Tokenizer
    tag: int
    outputs: tuple[int, ...] = (EOS,)


class _StoredLanguage(Record):
    tokenizer: str
    tag: int
    outputs: tuple[int, ...]


class _StoredVocabulary(Record):
    size: int
    tokenizers: dict[str, tuple[int, ...]]
    languages: dict[str, _StoredLanguage]


@dataclass(frozen=True)
class Vocabulary:
    """The languages of a version, oldest first, and the number of embedding rows they need."""

    languages: Mapping[str, Language]
    size: int

    @classmethod
    def empty(cls) -> "Vocabulary":
        return cls({}, 0)

    def __getitem__(self, code: str) -> Language:
        return self.languages[code]

    def frame(self, direction: Direction, source_ids: Iterable[int]) -> list[int]:
        """The encoder's input. The target's tag opens it, and also starts the decoder."""
        return [self[direction.target].tag, *source_ids, EOS]

    def extend(self, codes: Sequence[str], model: bytes) -> "Vocabulary":
        """Add languages that share one SentencePiece model."""
        known: dict[str, int] = {}
        for language in self.languages.values():
            known |= language.tokenizer.pieces
        processor = SentencePieceProcessor(model_proto=model)
        pieces = [processor.id_to_piece(index) for index in range(len(processor))]
        unseen = [piece for piece in pieces if piece not in known]
        known |= {piece: row for row, piece in enumerate(unseen, start=self.size)}
        tokenizer = Tokenizer(model, tuple(known[piece] for piece in pieces))
        first_tag = self.size + len(unseen)
        added = {code: Language(tokenizer, tag) for tag, code in enumerate(codes, start=first_tag)}
        return Vocabulary({**self.languages, **added}, first_tag + len(codes))

    def allow(self, code: str, ids: Iterable[int]) -> "Vocabulary":
        """Let the model also produce `ids` when it writes the language `code`."""
        outputs = tuple(sorted({*self[code].outputs, *ids}))
        return Vocabulary({**self.languages, code: replace(self[code], outputs=outputs)}, self.size)

    def save(self, folder: Path, parent: "Vocabulary") -> None:
        """Write what differs from `parent`."""
        changed = {c: new for c, new in self.languages.items() if new != parent.languages.get(c)}
        added = {new.tokenizer for code, new in changed.items() if code not in parent.languages}
        for tokenizer in added:
            (folder / f"{tokenizer.name}.spm").write_bytes(tokenizer.model)
        stored = _StoredVocabulary(
            size=self.size,
            tokenizers={t.name: t.ids for t in sorted(added, key=lambda t: t.name)},
            languages={
                code: _StoredLanguage(
                    tokenizer=new.tokenizer.name, tag=new.tag, outputs=new.outputs
                )
                for code, new in changed.items()
            },
        )
        (folder / _FILE).write_text(stored.model_dump_json(), encoding="utf-8")

    def load_changes(self, folder: Path) -> "Vocabulary":
        """The vocabulary that was saved in `folder` with this one as its parent."""
        stored = _StoredVocabulary.read(folder / _FILE)
        tokenizers = {old.tokenizer.name: old.tokenizer for old in self.languages.values()}
        for name, ids in stored.tokenizers.items():
            tokenizers[name] = Tokenizer((folder / f"{name}.spm").read_bytes(), ids)
        changed = {
            code: Language(tokenizers[entry.tokenizer], entry.tag, entry.outputs)
            for code, entry in stored.languages.items()
        }
        return Vocabulary({**self.languages, **changed}, stored.size)
