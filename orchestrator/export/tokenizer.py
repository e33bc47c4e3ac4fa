"""One `tokenizer.json` that encodes a view's source language and decodes its target language.

Every row gets a name. A piece that only the target language has starts with a line feed, which
no normalised text holds, so encoding cannot reach it; decoding drops the line feed again. A
marker has a line feed on both sides and is dropped whole.
"""

import json
from functools import cached_property
from typing import Any

from sentencepiece import sentencepiece_model_pb2 as pb
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers

from orchestrator.formats.lines import SPACES
from orchestrator.overlays.view import View
from orchestrator.vocabulary.tokenizer import BYTE_LEVEL_SPACE, UNREACHABLE, SentencePiece

Spec = dict[str, Any]


class ExportedVocabulary:
    """Ids are the view's rows. Where the sides number them apart, the source's come second."""

    def __init__(self, view: View) -> None:
        vocabulary = view.vocabulary
        self._view = view
        self._reader = reader = vocabulary.source_tokenizer(view.direction.source)
        self._writer = vocabulary.target_tokenizer(view.direction.target)
        self._spec: Spec = (
            _convert(reader.model)
            if isinstance(reader, SentencePiece)
            else json.loads(reader.model)
        )
        self.offset = vocabulary.size if vocabulary.framing.split else 0

        framing = vocabulary.framing
        labels = {framing.unknown: "<unk>", framing.pad: "<pad>", framing.end: "</s>"}
        rows = range(vocabulary.size + self.offset)
        self.names = [f"{UNREACHABLE}{labels.get(row, row)}{UNREACHABLE}" for row in rows]
        for piece, row in self._writer.pieces.items():
            self.names[row] = UNREACHABLE + piece
        # A joint vocabulary lists more pieces than the source's own model ever produces.
        produced = {*dict(self._spec["model"]["vocab"])}
        produced.update(token["content"] for token in self._spec["added_tokens"])
        for piece, row in reader.pieces.items():
            if piece in produced or len(piece) == 1:
                self.names[row + self.offset] = piece

    def config(self) -> Spec:
        """The content of `tokenizer_config.json`."""
        framing = self._view.vocabulary.framing
        return {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "model_input_names": ["input_ids", "attention_mask"],
            "model_max_length": framing.positions,
            "eos_token": self.names[framing.end],
            "pad_token": self.names[framing.pad],
            "split_special_tokens": True,
            "clean_up_tokenization_spaces": False,
        }

    @cached_property
    def tokenizer(self) -> Tokenizer:
        spec = self._spec | {"model": self._renumbered(self._spec["model"])}
        spec["added_tokens"] = [t for t in self._spec["added_tokens"] if not t["special"]]
        spec["post_processor"] = self._frame()
        tokenizer = Tokenizer.from_str(json.dumps(spec))

        existing = [tokenizer.normalizer] if tokenizer.normalizer else []
        tidy = [
            normalizers.NFC(),
            normalizers.Replace(Regex(_oniguruma(SPACES)), " "),
            normalizers.Strip(),
        ]
        at_end = normalizers.Replace(Regex(r"(?<=.)\z"), self._reader.trail)
        trail = [at_end] if self._reader.trail else []
        lead = [normalizers.Prepend(self._reader.lead)] if self._reader.lead else []
        tokenizer.normalizer = normalizers.Sequence([*tidy, *lead, *trail, *existing])
        tokenizer.decoder = decoders.Sequence(
            [
                *self._to_text(),
                decoders.Fuse(),
                decoders.Replace(Regex(f"(?:▁|{_oniguruma(SPACES)})+"), " "),
                decoders.Replace(Regex(r"\A | \z"), ""),
            ]
        )
        return tokenizer

    def _to_text(self) -> list[decoders.Decoder]:
        """A row that both languages use has the source's name, and so its sign for a space."""
        unhide = decoders.Replace(Regex(r"\A\n.*\n\z|\n"), "")
        if self._writer.is_byte_level:
            return [unhide, decoders.Replace("▁", BYTE_LEVEL_SPACE), decoders.ByteLevel()]
        space = decoders.Replace(Regex(rf"\A{BYTE_LEVEL_SPACE}"), "▁")
        usual = [unhide, decoders.ByteFallback()]
        return [space, *usual] if self._reader.is_byte_level else usual

    def _renumbered(self, model: Spec) -> Spec:
        unknown, pieces = self._reader.unknown + self.offset, self._reader.pieces
        if model["type"] == "Unigram":
            scores = dict(model["vocab"])
            lowest = min(scores.values())
            vocab = [[name, scores.get(name, lowest)] for name in self.names]
            return model | {"vocab": vocab, "unk_id": unknown}
        merges = [m for m in model["merges"] if all(p in pieces for p in (*m, "".join(m)))]
        rows = {name: row for row, name in enumerate(self.names)}
        return model | {"vocab": rows, "merges": merges, "unk_token": self.names[unknown]}

    def _frame(self) -> Spec:
        parts = {
            name: [row + self.offset for row in rows]
            for name, rows in zip(("before", "after"), self._view.input_frame, strict=True)
        }
        before, after = ({"SpecialToken": {"id": name, "type_id": 0}} for name in parts)
        first, second = ({"Sequence": {"id": name, "type_id": 0}} for name in "AB")
        return {
            "type": "TemplateProcessing",
            "single": [before, first, after],
            "pair": [before, first, second, after],
            "special_tokens": {
                name: {"id": name, "ids": ids, "tokens": [self.names[row] for row in ids]}
                for name, ids in parts.items()
            },
        }


def _convert(sentencepiece: bytes) -> Spec:
    """A SentencePiece model in the terms of the `tokenizers` library."""
    proto = pb.ModelProto.FromString(sentencepiece)  # type: ignore[attr-defined]
    scores = {entry.piece: entry.score for entry in proto.pieces}
    falls_back = proto.trainer_spec.byte_fallback
    if proto.trainer_spec.model_type == proto.trainer_spec.UNIGRAM:
        tokenizer = Tokenizer(models.Unigram(list(scores.items()), 0, falls_back))
    else:
        # SentencePiece always merges the neighbours that make the best-scoring piece.
        merges = [
            (piece[:cut], piece[cut:])
            for piece in sorted(scores, key=lambda piece: -scores[piece])
            for cut in range(1, len(piece))
            if piece[:cut] in scores and piece[cut:] in scores
        ]
        rows = {piece: row for row, piece in enumerate(scores)}
        tokenizer = Tokenizer(models.BPE(rows, merges, fuse_unk=True, byte_fallback=falls_back))
    if rules := proto.normalizer_spec.precompiled_charsmap:
        squeeze = normalizers.Replace(Regex(" {2,}"), " ")
        tokenizer.normalizer = normalizers.Sequence(
            [normalizers.Precompiled(rules), squeeze, normalizers.Strip()]
        )
    scheme = "always" if proto.normalizer_spec.add_dummy_prefix else "never"
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme=scheme)
    spec: Spec = json.loads(tokenizer.to_str())
    return spec


def _oniguruma(characters: str) -> str:
    return "[" + "".join(f"\\x{{{ord(character):x}}}" for character in characters) + "]+"
