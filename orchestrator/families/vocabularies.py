"""The vocabulary of a pretrained checkpoint, read from its family's tokenizer."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sentencepiece import sentencepiece_model_pb2 as pb
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES

from orchestrator.errors import InputError
from orchestrator.families.architecture import CAUSAL_FAMILIES
from orchestrator.families.chat import chat_vocabulary, check_network
from orchestrator.languages import Direction, bare, canonical, closest, is_group
from orchestrator.plan.entry import Base
from orchestrator.vocabulary.framing import DEFAULT_PROMPT, Framing
from orchestrator.vocabulary.tokenizer import SentencePiece, Tokenizer, TokenizerJson
from orchestrator.vocabulary.vocabulary import Language, Vocabulary, ranges_of

FAMILIES = "mBART-50, NLLB, M2M-100, Marian, T5, MADLAD-400, Llama, Qwen 2 or 3, or Gemma 1 to 3"

# Codes that mean something else, or nothing, outside their family.
_MISSPELT = {
    "ns": "nso",  # M2M-100
    "twi_Latn": "tw",  # NLLB; CLDR files Twi under Akan
    "pob": "pt-BR",  # Marian, which has this and the next two from OPUS
    "zhs": "zh-Hans",
    "zht": "zh-Hant",
}
_NLLB_CODE = re.compile("[a-z]{3}_[A-Z][a-z]{3}")
_MADLAD_TAG = re.compile("<2[A-Za-z_]*>")  # also of scripts, countries and tasks
_MADLAD_LANGUAGE = re.compile("<2[a-z]{2,3}(_[A-Z][a-z]{3})?(_[A-Z]{2})?>")
_T5_POSITIONS = 512  # its positions are relative; this is the length that it was trained on


def read_vocabulary(config: Any, tokenizer: Any, base: Base, states_ids: bool) -> Vocabulary:
    """Raises `InputError` with a clause that says what is wrong with the checkpoint.

    `states_ids` is whether its files give the ids of added tokens, or transformers made them up.
    """
    if config.model_type in CAUSAL_FAMILIES:
        check_network(config)
        return chat_vocabulary(config, tokenizer, base)
    start = getattr(config, "decoder_start_token_id", None)
    framing = Framing(
        unknown=tokenizer.unk_token_id,
        pad=config.pad_token_id,
        end=tokenizer.eos_token_id,
        start=tokenizer.eos_token_id if start is None else start,
        positions=getattr(config, "max_position_embeddings", _T5_POSITIONS),
    )
    match config.model_type, type(tokenizer).__name__.removesuffix("Fast"):
        case "mbart", "MBart50Tokenizer":
            tags = tokenizer.lang_code_to_id
            return _coded(config, _adopt(tokenizer), tags, framing, countries=False)
        case "m2m_100", "NllbTokenizer":
            tags = _nllb_tags(config, tokenizer, states_ids)
            vocabulary = _coded(config, _adopt(tokenizer), tags, framing)
            scheme = "codes_last" if tokenizer.legacy_behaviour else "codes"
            return replace(vocabulary, framing=vocabulary.framing.changed(scheme=scheme))
        case "m2m_100", "M2M100Tokenizer":
            tags = tokenizer.lang_code_to_id
            # transformers may give an added token the id of a language's code.
            added = {p: n for p, n in tokenizer.get_added_vocab().items() if n not in tags.values()}
            shared = _sentencepiece(tokenizer.sp_model, tokenizer.encoder, added, tokenizer)
            return _coded(config, shared, tags, framing)
        case "marian", "MarianTokenizer":
            return _marian(config, tokenizer, framing, base)
        case "t5", _ if hasattr(tokenizer, "backend_tokenizer"):
            rows = tokenizer.get_vocab()
            if any(map(_MADLAD_LANGUAGE.fullmatch, rows)) and not base.prompt:
                return _madlad(config, tokenizer, rows, framing)
            return _t5(config, _adopt(tokenizer), framing, base)
    raise InputError(
        f"it pairs {config.model_type} with {type(tokenizer).__name__}, which is not supported; "
        f"use {FAMILIES} with its own tokenizer"
    )


def _coded(
    config: Any,
    tokenizer: Tokenizer,
    tags: Mapping[str, int],
    framing: Framing,
    countries: bool = True,
) -> Vocabulary:
    """Every language has a code, and any translates into any other."""
    everything, languages = ((0, config.vocab_size),), dict[str, Language]()
    for name, spelling in _names(tags, countries).items():
        if (tag := tags[spelling]) < config.vocab_size:
            languages[name] = Language(tokenizer, tokenizer, tag, everything, spelling)
    return Vocabulary(languages, config.vocab_size, framing.changed(scheme="codes"))


def _nllb_tags(config: Any, tokenizer: Any, states_ids: bool) -> dict[str, int]:
    """Without stated ids, the codes are where NLLB has them: in one order, after the pieces."""
    added = dict(sorted(tokenizer.get_added_vocab().items()))
    if states_ids:
        tags = {code: row for code, row in added.items() if _NLLB_CODE.fullmatch(code)}
    else:
        first = tokenizer.backend_tokenizer.get_vocab_size(with_added_tokens=False)
        tags = dict(sorted((code, row) for row, code in enumerate(FAIRSEQ_LANGUAGE_CODES, first)))
        is_plain = added.keys() <= {*tags, *tokenizer.special_tokens_map.values()}
        tags = tags if is_plain and max(tags.values()) < config.vocab_size else {}
    if not tags:
        raise InputError(
            "its files do not give the ids of its language codes; add the tokenizer.json that it "
            "was trained with"
        )
    return tags


def _madlad(config: Any, tokenizer: Any, rows: Mapping[str, int], framing: Framing) -> Vocabulary:
    """A tag before the source names the target. The source's language is never named."""
    hidden = set(filter(_MADLAD_TAG.fullmatch, rows))
    tags = {bare(tag): rows[tag] for tag in sorted(hidden) if _MADLAD_LANGUAGE.fullmatch(tag)}
    vocabulary = _coded(config, _adopt(tokenizer, hidden), tags, framing)
    return replace(vocabulary, framing=framing.changed(scheme="madlad"))


def _marian(config: Any, tokenizer: Any, framing: Framing, base: Base) -> Vocabulary:
    split = tokenizer.separate_vocabs or not config.share_encoder_decoder_embeddings
    target_rows = config.decoder_vocab_size if split else config.vocab_size
    written = tokenizer.target_encoder if tokenizer.separate_vocabs else tokenizer.encoder
    added = tokenizer.get_added_vocab()
    reader = _sentencepiece(tokenizer.spm_source, tokenizer.encoder, added, tokenizer)
    writer = _sentencepiece(tokenizer.spm_target, written, {} if split else added, tokenizer)
    spans = ranges_of(row for row in range(target_rows) if row != framing.pad)

    tags = {bare(code): row for code, row in tokenizer.encoder.items() if _is_marian_tag(code)}
    spellings = _names(sorted(tags, key=tags.__getitem__))  # the commonest first
    sources, targets = _declared(
        base, _stated(tokenizer.source_lang), list(spellings) or _stated(tokenizer.target_lang)
    )
    if tags and (untagged := [code for code in targets if code not in spellings]):
        raise InputError(f"it has no tag for {untagged[0]}, only for {', '.join(spellings)}")
    if not tags and len(targets) > 1:
        raise InputError(f"it has no tags, so it cannot write both {' and '.join(targets[:2])}")
    languages = {code: Language(reader) for code in sources}
    for code in targets:
        spelling = spellings.get(code)
        tag = tags[spelling] if spelling else None
        languages[code] = Language(
            reader if code in sources else None, writer, tag, spans, spelling
        )
    size = max(config.vocab_size, target_rows)
    return Vocabulary(languages, size, framing.changed(scheme="marian", split=split))


def _t5(config: Any, tokenizer: Tokenizer, framing: Framing, base: Base) -> Vocabulary:
    prompts = {}
    for task, settings in (getattr(config, "task_specific_params", None) or {}).items():
        if (match := re.fullmatch("translation_(.+)_to_(.+)", task)) and "prefix" in settings:
            prompts[Direction(*map(_name, match.groups()))] = settings["prefix"]
    sources, targets = _declared(base, [w.source for w in prompts], [w.target for w in prompts])
    languages = {code: Language(tokenizer) for code in sources}
    for code in targets:
        reader = tokenizer if code in sources else None
        languages[code] = Language(reader, tokenizer, output_ranges=((0, config.vocab_size),))
    start = getattr(config, "decoder_start_token_id", None)
    framing = framing.changed(
        scheme="prompt",
        start=framing.pad if start is None else start,
        prompt=base.prompt or DEFAULT_PROMPT,
        prompts={}
        if base.prompt
        else {str(direction): prompt for direction, prompt in prompts.items()},
    )
    return Vocabulary(languages, config.vocab_size, framing)


def _declared(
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


def _stated(code: str | None) -> list[str]:
    """Marian's source_lang or target_lang, unless it names a group such as `mul` or `ROMANCE`."""
    try:
        names = [canonical(_MISSPELT.get(part, part)) for part in (code or "").split("+")]
    except InputError:
        return []
    return [] if any(map(is_group, names)) else names


def _names(spellings: Iterable[str], countries: bool = True) -> dict[str, str]:
    """The family's codes by our names. Of two with one name, one keeps its own spelling.

    That is the later, unless its spelling is the name: NLLB's `ajp_Arab` gives way to `apc_Arab`.
    """
    names: dict[str, str] = {}
    for spelling in spellings:
        name = _name(spelling if countries else spelling.partition("_")[0])
        if name in names:
            name = spelling.replace("_", "-")
        if name in names:
            names[names[name].replace("_", "-")] = names[name]
        names[name] = spelling
    return names


def _name(spelling: str) -> str:
    try:
        return canonical(_MISSPELT.get(spelling, spelling))
    except InputError:
        return spelling.replace("_", "-")


def _is_marian_tag(piece: str) -> bool:
    return len(piece) > 4 and piece.startswith(">>") and piece.endswith("<<")


def _adopt(tokenizer: Any, tags: Collection[str] = ()) -> Tokenizer:
    return TokenizerJson.adopt(tokenizer.backend_tokenizer, tokenizer.unk_token_id, tags)


def _sentencepiece(
    processor: Any, rows: Mapping[str, int], added: Mapping[str, int], tokenizer: Any
) -> Tokenizer:
    """Tokens that were `added` to the checkpoint become pieces that are never split."""
    special = set(tokenizer.all_special_tokens)
    pieces = {
        piece: row
        for piece, row in {**added, **rows}.items()
        if piece not in special and not _is_marian_tag(piece)
    }
    model = processor.serialized_model_proto()
    if new := [p for p in added if p in pieces and processor.is_unknown(processor.piece_to_id(p))]:
        proto = pb.ModelProto.FromString(model)  # type: ignore[attr-defined]
        for piece in new:
            proto.pieces.add(piece=piece, type="USER_DEFINED")
        model = proto.SerializeToString()
    return SentencePiece(model, pieces, rows[tokenizer.unk_token])
