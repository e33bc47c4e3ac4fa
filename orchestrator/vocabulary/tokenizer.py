"""Text to embedding rows and back, by SentencePiece or by a `tokenizer.json`.

Tokenizers here know pieces of text only. Markers and language codes belong to the framing, so a
literal `</s>` or `en_XX` in a sentence can never become one.
"""

import hashlib
import io
import itertools
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import tokenizers
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from orchestrator.formats.lines import normalize
from orchestrator.vocabulary.framing import TEXT, Frame

# No normalised text holds a line feed, so a piece that does can never be matched.
UNREACHABLE = "\n"
UNKNOWN = "\ufffd"  # how <unk> is written, as are bytes that make no character

_RESERVED_PIECES = 3 + 256  # three markers, and a piece for each byte
_LAST_BYTE = "<0xFF>"
BYTE_LEVEL_SPACE = "Ġ"  # where SentencePiece has ▁


def train_sentencepiece(sentences: Sequence[str], size: int) -> bytes:
    """A BPE model of about `size` pieces that can spell any text, falling back to bytes."""
    alphabet = set().union(*sentences)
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
        unk_id=0,
        pad_id=1,
        eos_id=2,
        bos_id=-1,
        minloglevel=2,
    )
    return model.getvalue()


def text_pieces(model: bytes) -> list[str]:
    """The pieces of a SentencePiece model, without its markers."""
    processor = SentencePieceProcessor(model_proto=model)
    return [
        processor.id_to_piece(index)
        for index in range(len(processor))
        if not (processor.is_control(index) or processor.is_unknown(index))
    ]


@dataclass(frozen=True, eq=False)
class Tokenizer(ABC):
    """A model that splits text, the embedding row of each piece, and the row of anything else."""

    model: bytes
    pieces: Mapping[str, int]
    unknown: int
    lead: str = ""  # put before a text: the space that a prompt has there, if any
    trail: str = ""  # put after it: a prompt's line feeds, if they can share a token with it
    # Those of `pieces` that the model lacks and an episode added. They replace nothing but <unk>.
    letters: Mapping[str, int] = field(default_factory=dict)

    @cached_property
    def name(self) -> str:
        """The name of the model's file in a store. Added `letters` are no part of that file."""
        digest = hashlib.sha256(self.model + self._table).hexdigest()[:16]
        return f"{digest}.{'spm' if isinstance(self, SentencePiece) else 'json'}"

    @cached_property
    def rows(self) -> int:
        """How many a table needs to hold all its pieces."""
        return max(self.pieces.values()) + 1

    def shifted(self, by: int) -> Self:
        pieces = {piece: row + by for piece, row in self.pieces.items()}
        return replace(self, pieces=pieces, unknown=self.unknown + by)

    def with_letters(self, letters: Mapping[str, int]) -> Self:
        """The same model with exactly these added letters, each with its row."""
        if letters == self.letters:
            return self
        return replace(self, pieces={**self._model_pieces, **letters}, letters=letters)

    def lacks(self, letter: str) -> bool:
        """Whether `letter` is <unk>, and a row of its own would change that."""
        is_unknown = letter not in self.pieces and self.unknown in self.encode(letter)
        return is_unknown and self._folded(letter).strip("▁ ") == letter

    def had_from_start(self, letter: str) -> bool:
        """True for a letter that the model itself has a piece for, and false for an added one."""
        return letter not in self.letters and self.round_trip(letter) is not None

    def encode(self, text: str) -> list[int]:
        return self.encode_all([normalize(text)])[0]

    def decode(self, rows: Iterable[int]) -> str:
        """Markers and language codes are left out, and <unk> becomes `UNKNOWN`."""
        return normalize(self._join([self._names[row] for row in rows if row in self._names]))

    def round_trip(self, text: str) -> str | None:
        """What is left of `text` after tokenising; None if any of it has no piece of its own."""
        rows = self.encode(text)
        is_spelled = any(row == self.unknown or self._is_part_of_a_character(row) for row in rows)
        return None if is_spelled else self.decode(rows)

    def _is_part_of_a_character(self, row: int) -> bool:
        piece = self._names.get(row, "")
        return UNKNOWN in self._join([piece]) if self.is_byte_level else _is_byte(piece)

    @property
    def spells_bytes(self) -> bool:
        """Whether it writes a character that it lacks byte by byte, as Lingraft's own do."""
        return _LAST_BYTE in self.pieces

    @property
    def is_lingrafts(self) -> bool:
        """Whether Lingraft made it. No checkpoint's SentencePiece model falls back to bytes."""
        return isinstance(self, SentencePiece) and self.spells_bytes

    @property
    def is_byte_level(self) -> bool:
        """Whether its pieces are spelled with a stand-in character for each byte, as GPT-2's."""
        return False

    @property
    def shared_pieces(self) -> Mapping[str, int]:
        """Those whose rows a new language uses too, as SentencePiece spells them."""
        if not self.is_byte_level:
            return self._model_pieces
        return {
            piece.replace(BYTE_LEVEL_SPACE, "▁"): row
            for piece, row in self.pieces.items()
            if piece.removeprefix(BYTE_LEVEL_SPACE).isascii()
        }

    @property
    def letter_rows(self) -> list[int]:
        """Those of single characters and of bytes, with which any text can be spelled."""
        return [row for piece, row in self.pieces.items() if len(piece) == 1 or _is_byte(piece)]

    @abstractmethod
    def encode_all(self, texts: Sequence[str]) -> list[list[int]]:
        """The rows of texts that are normalised already."""

    @abstractmethod
    def _join(self, pieces: list[str]) -> str: ...

    @abstractmethod
    def _folded(self, text: str) -> str:
        """`text` after the model's own normalising, which is NFKC in most."""

    def save(self, folder: Path) -> None:
        (folder / self.name).write_bytes(self.model)
        (folder / f"{self.name}.rows").write_bytes(self._table)

    @staticmethod
    def load(path: Path) -> "Tokenizer":
        table = json.loads(path.with_name(f"{path.name}.rows").read_bytes())
        kind = SentencePiece if path.suffix == ".spm" else TokenizerJson
        return kind(path.read_bytes(), **table)

    @property
    def _model_pieces(self) -> Mapping[str, int]:
        if not self.letters:
            return self.pieces
        return {piece: row for piece, row in self.pieces.items() if piece not in self.letters}

    @property
    def _table(self) -> bytes:
        table = {"unknown": self.unknown, "pieces": self._model_pieces}
        table |= {key: text for key in ("lead", "trail") if (text := getattr(self, key))}
        return json.dumps(table, ensure_ascii=False, separators=(",", ":")).encode()

    @cached_property
    def _names(self) -> dict[int, str]:
        return {row: piece for piece, row in self.pieces.items()} | {self.unknown: UNKNOWN}


class SentencePiece(Tokenizer):
    """Every language that Lingraft adds, and those of M2M-100 and Marian."""

    def encode_all(self, texts: Sequence[str]) -> list[list[int]]:
        row, unknown = self.pieces.get, self.unknown
        split: Iterable[list[str]] = (self._processor.encode(text, out_type=str) for text in texts)
        if self.letters:
            split = map(self._with_letters_apart, split)
        return [[row(piece, unknown) for piece in pieces] for pieces in split]

    def _with_letters_apart(self, pieces: list[str]) -> list[str]:
        """SentencePiece makes one piece of a run of unknown characters, added letters included."""
        parts = list[str]()
        for piece in pieces:
            if piece in self.pieces or self.letters.keys().isdisjoint(piece):
                parts.append(piece)
                continue
            for has_rows, run in itertools.groupby(piece, self.pieces.__contains__):
                characters = list(run)
                parts += characters if has_rows else ["".join(characters)]
        return parts

    def _folded(self, text: str) -> str:
        return str(self._processor.normalize(text))

    def _join(self, pieces: list[str]) -> str:
        # A piece from the other side of a joint vocabulary comes back with its space mark.
        return str(self._processor.decode_pieces(pieces) if pieces else "").replace("▁", " ")

    @cached_property
    def _processor(self) -> SentencePieceProcessor:
        return SentencePieceProcessor(model_proto=self.model)


class TokenizerJson(Tokenizer):
    """The languages of mBART-50, NLLB, T5, MADLAD-400 and the causal families."""

    @classmethod
    def adopt(
        cls,
        backend: tokenizers.Tokenizer,
        unknown: int,
        tags: Collection[str] = (),
        in_prompt: bool = False,
    ) -> "TokenizerJson":
        """A checkpoint's tokenizer, with its ids kept and its special tokens out of reach.

        `tags` are pieces that steer the model, although the checkpoint does not call them special.
        Text that stands `in_prompt` gets no space before it but the tokenizer's `lead`.
        """
        spec = json.loads(backend.to_str())
        for token in spec["added_tokens"]:
            token["special"] |= token["content"] in tags
        special = {token["content"] for token in spec["added_tokens"] if token["special"]} | {*tags}

        def hide(piece: str) -> str:
            return UNREACHABLE + piece if piece in special else piece

        model = spec["model"]
        if model["type"] == "Unigram":
            model["vocab"] = [[hide(piece), score] for piece, score in model["vocab"]]
            # transformers gives every T5 the original's settings: in MADLAD-400, its <unk> is </s>.
            model["unk_id"] = unknown
            if backend.token_to_id(_LAST_BYTE) is not None:
                model["byte_fallback"] = True
                spec["decoder"] = _sequence("decoders", {"type": "ByteFallback"}, spec["decoder"])
        else:
            model["vocab"] = {hide(piece): row for piece, row in model["vocab"].items()}
            model["merges"] = [m for m in model["merges"] if not special & {*m, "".join(m)}]
            # A byte-level model has no <unk>, and would drop a byte that it lacks in silence.
            model["unk_token"] = hide(model["unk_token"] or str(backend.id_to_token(unknown)))
        for token in spec["added_tokens"]:
            if token["special"]:
                token.update(content=hide(token["content"]), normalized=False)
        if in_prompt:
            _add_no_space(spec)
            model["vocab"] |= {token["content"]: token["id"] for token in spec["added_tokens"]}
        elif not all(token["special"] for token in spec["added_tokens"]):
            _keep_spaces_around_added_tokens(spec)
        spec.update(post_processor=None, truncation=None, padding=None)
        rows = sorted(backend.get_vocab().items(), key=lambda entry: entry[1])
        pieces = {piece: row for piece, row in rows if piece not in special}
        return cls(json.dumps(spec, ensure_ascii=False).encode(), pieces, unknown)

    def encode_all(self, texts: Sequence[str]) -> list[list[int]]:
        return [self._ids(self.lead + text + self.trail if text else "") for text in texts]

    def frame(self, prompt: str) -> Frame:
        """The ids around `TEXT` in a prompt. Unlike a sentence, that may hold control tokens."""
        before, _, after = prompt.partition(TEXT)
        # How the end of `before` is split can depend on a word following it.
        word = len(self._ids(f"{self.lead}A"))
        *rest, start = self._prompt_ids(after.removeprefix(self.trail))
        return Frame(tuple(self._prompt_ids(f"{before}A")[:-word]), tuple(rest), (start,))

    @property
    def is_byte_level(self) -> bool:
        return isinstance(self._backend.decoder, tokenizers.decoders.ByteLevel)

    def _prompt_ids(self, text: str) -> list[int]:
        return [
            row
            for part in split_at(self._controls, text)
            for row in ([self._controls[part]] if part in self._controls else self._ids(part))
        ]

    @cached_property
    def _controls(self) -> dict[str, int]:
        added = self._backend.get_added_tokens_decoder().items()
        return {t.content.removeprefix(UNREACHABLE): row for row, t in added if t.special}

    def _ids(self, text: str) -> list[int]:
        ids, rows = self._backend.encode(text).ids, self._rows_by_id
        return [rows.get(id_, id_) for id_ in ids] if rows else list(ids)

    @cached_property
    def _rows_by_id(self) -> dict[int, int]:
        """The backend numbers added letters after the model's pieces, and then added tokens."""
        if not self.letters:
            return {}
        added = (token.content for token in self._backend.get_added_tokens_decoder().values())
        moved = [*self.letters, *(piece for piece in added if piece in self.pieces)]
        ids = self._backend.get_vocab()
        return {ids[piece]: self.pieces[piece] for piece in moved}

    def _folded(self, text: str) -> str:
        normalizer = self._backend.normalizer
        return str(normalizer.normalize_str(text)) if normalizer else text

    def _join(self, pieces: list[str]) -> str:
        return str(self._backend.decoder.decode(pieces))

    @cached_property
    def _backend(self) -> tokenizers.Tokenizer:
        if not self.letters:
            return tokenizers.Tokenizer.from_buffer(self.model)
        # As added tokens, letters would cut a word in two and change how its rest is split.
        spec = json.loads(self.model)
        pieces = spec["model"]["vocab"]
        if spec["model"]["type"] == "Unigram":
            lowest = min(score for _, score in pieces)
            pieces += [[letter, lowest] for letter in self.letters]
        else:
            pieces |= dict(zip(self.letters, itertools.count(max(pieces.values()) + 1)))
        return tokenizers.Tokenizer.from_str(json.dumps(spec))


def split_at(controls: Collection[str], text: str) -> list[str]:
    """Plain text and control tokens in turn. The first and the last are text, maybe empty."""
    present = sorted((name for name in controls if name in text), key=len, reverse=True)
    return re.split(f"({'|'.join(map(re.escape, present))})", text) if present else [text]


def _keep_spaces_around_added_tokens(spec: dict[str, Any]) -> None:
    """Text is cut at added tokens, and by default each part begins a word: `aș` + `a` is `aș a`.

    This marks only the spaces that the text has. Text without added tokens keeps its ids.
    """
    squeeze = {"type": "Replace", "pattern": {"Regex": r"\s+"}, "content": " "}
    spec["normalizer"] = _sequence("normalizers", spec["normalizer"], squeeze)
    spec["pre_tokenizer"] = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first"}
    for token in spec["added_tokens"]:
        token.update(lstrip=False, rstrip=False)


def _add_no_space(spec: dict[str, Any]) -> None:
    """Llama 2's tokenizer, for one, begins each text with a space."""

    def visit(step: Any) -> None:
        match step:
            case {"type": "Metaspace"}:
                step["prepend_scheme"] = "never"
            case {"type": "ByteLevel"}:
                step["add_prefix_space"] = False
            case {"type": "Prepend"}:
                step.update(type="Sequence", normalizers=[])
            case {"normalizers": steps} | {"pretokenizers": steps}:
                for inner in steps:
                    visit(inner)

    visit(spec["normalizer"])
    visit(spec["pre_tokenizer"])


def _sequence(kind: str, *steps: object) -> dict[str, Any]:
    return {"type": "Sequence", kind: list(filter(None, steps))}


def _is_byte(piece: str) -> bool:
    return len(piece) == 6 and piece.startswith("<0x")
