"""What the families share in reading a vocabulary from a checkpoint's tokenizer."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from orchestrator.errors import InputError
from orchestrator.languages import Direction, canonical, closest, is_group
from orchestrator.plan.entry import Base
from orchestrator.vocabulary.framing import Framing, Scheme
from orchestrator.vocabulary.tokenizer import SentencePiece, Tokenizer, TokenizerJson
from orchestrator.vocabulary.vocabulary import Language, Vocabulary

# Codes that mean something else, or nothing, outside their family.
_MISSPELT = {
    "ns": "nso",  # M2M-100
    "twi_Latn": "tw",  # NLLB; CLDR files Twi under Akan
    "pob": "pt-BR",  # Marian, which has this and the next two from OPUS
    "zhs": "zh-Hans",
    "zht": "zh-Hant",
}
_USUAL_POSITIONS = 512  # where they are relative, as in T5: the length that it was trained on


class Checkpoint(NamedTuple):
    """A pretrained model's configuration and tokenizer, as transformers loads them."""

    config: Any
    tokenizer: Any
    base: Base  # what the plan says about it
    states_ids: bool  # its files give the ids of added tokens; else transformers made them up

    @property
    def framing(self) -> Framing:
        """Its special tokens, as yet without a scheme."""
        config, tokenizer = self.config, self.tokenizer
        start = getattr(config, "decoder_start_token_id", None)
        return Framing(
            unknown=tokenizer.unk_token_id,
            pad=config.pad_token_id,
            end=tokenizer.eos_token_id,
            start=tokenizer.eos_token_id if start is None else start,
            positions=getattr(config, "max_position_embeddings", _USUAL_POSITIONS),
        )

    def require_tokenizer(self, *classes: str) -> str:
        """The name of its tokenizer's class, which must be one of these."""
        if (name := type(self.tokenizer).__name__.removesuffix("Fast")) not in classes:
            raise InputError(
                f"it pairs {self.config.model_type} with {name}, which is not supported; "
                f"use {' or '.join(classes)}"
            )
        return name

    def adopted(self, tags: Collection[str] = ()) -> Tokenizer:
        """Its `tokenizer.json`. No text is split into one of the `tags`."""
        tokenizer = self.tokenizer
        return TokenizerJson.adopt(tokenizer.backend_tokenizer, tokenizer.unk_token_id, tags)

    def sentencepiece(
        self, processor: Any, rows: Mapping[str, int], added: Mapping[str, int]
    ) -> Tokenizer:
        """One of its SentencePiece models. Tokens that were `added` are pieces that never split."""
        from sentencepiece import sentencepiece_model_pb2 as pb

        special = set(self.tokenizer.all_special_tokens)
        pieces = {
            piece: row
            for piece, row in {**added, **rows}.items()
            if piece not in special and not is_marian_tag(piece)
        }
        model = processor.serialized_model_proto()
        if new := [
            p for p in added if p in pieces and processor.is_unknown(processor.piece_to_id(p))
        ]:
            proto = pb.ModelProto.FromString(model)  # type: ignore[attr-defined]
            for piece in new:
                proto.pieces.add(piece=piece, type="USER_DEFINED")
            model = proto.SerializeToString()
        return SentencePiece(model, pieces, rows[self.tokenizer.unk_token])


def coded_vocabulary(
    checkpoint: Checkpoint,
    tokenizer: Tokenizer,
    tags: Mapping[str, int],
    scheme: Scheme = "codes",
    countries: bool = True,
) -> Vocabulary:
    """Every language has a tag, and any translates into any other."""
    rows, languages = checkpoint.config.vocab_size, dict[str, Language]()
    for name, spelling in language_names(tags, countries).items():
        if (tag := tags[spelling]) < rows:
            languages[name] = Language(tokenizer, tokenizer, tag, ((0, rows),), spelling)
    return Vocabulary(languages, rows, checkpoint.framing.changed(scheme=scheme))


def declared_languages(
    base: Base, sources: Sequence[str], targets: Sequence[str]
) -> tuple[list[str], list[str]]:
    """The languages that the checkpoint states, and those that the plan's corpora add.

    A corpus adds its `directions`. Without them it only fills a side of which nothing is stated.
    """
    reads, writes = dict.fromkeys(sources), dict.fromkeys(targets)

    def fit(direction: Direction) -> int:
        return bool(closest(direction.source, reads)) + bool(closest(direction.target, writes))

    for corpus in base.corpora:
        for direction in (
            corpus.used_directions if corpus.directions else [max(corpus.used_directions, key=fit)]
        ):
            for code, known, stated in zip(
                direction, (reads, writes), (sources, targets), strict=True
            ):
                if corpus.directions or not stated:
                    known[closest(code, known) or code] = None
    if not (reads and writes):
        raise InputError(
            "it does not say which languages it translates; list them under base, as in "
            "corpora: [{languages: [en, de], directions: [en-de], valid: data/val}]"
        )
    return list(reads), list(writes)


def stated_languages(code: str | None) -> list[str]:
    """Marian's source_lang or target_lang, unless it names a group such as `mul` or `ROMANCE`."""
    try:
        names = [canonical(_MISSPELT.get(part, part)) for part in (code or "").split("+")]
    except InputError:
        return []
    return [] if any(map(is_group, names)) else names


def language_names(spellings: Iterable[str], countries: bool = True) -> dict[str, str]:
    """The family's codes by our names. Of two with one name, one keeps its own spelling.

    That is the later, unless its spelling is the name: NLLB's `ajp_Arab` gives way to `apc_Arab`.
    """
    names: dict[str, str] = {}
    for spelling in spellings:
        name = language_name(spelling if countries else spelling.partition("_")[0])
        if name in names:
            name = spelling.replace("_", "-")
        if name in names:
            names[names[name].replace("_", "-")] = names[name]
        names[name] = spelling
    return names


def language_name(spelling: str) -> str:
    try:
        return canonical(_MISSPELT.get(spelling, spelling))
    except InputError:
        return spelling.replace("_", "-")


def is_marian_tag(piece: str) -> bool:
    return len(piece) > 4 and piece.startswith(">>") and piece.endswith("<<")
