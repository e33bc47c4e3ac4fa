"""Marian, the network of the OPUS-MT models."""

from orchestrator.errors import InputError
from orchestrator.families.bart import Bart
from orchestrator.families.vocabularies import (
    Checkpoint,
    declared_languages,
    is_marian_tag,
    language_names,
    stated_languages,
)
from orchestrator.languages import bare
from orchestrator.vocabulary.vocabulary import Language, Vocabulary, ranges_of


class Marian(Bart):
    title = "Marian"
    pre_norm = False

    def is_learned(self, name: str) -> bool:
        return "embed_positions" not in name  # they are sinusoids

    def read_vocabulary(self, checkpoint: Checkpoint) -> Vocabulary:
        checkpoint.require_tokenizer("MarianTokenizer")
        config, tokenizer, framing = checkpoint.config, checkpoint.tokenizer, checkpoint.framing
        split = tokenizer.separate_vocabs or not config.share_encoder_decoder_embeddings
        target_rows = config.decoder_vocab_size if split else config.vocab_size
        written = tokenizer.target_encoder if tokenizer.separate_vocabs else tokenizer.encoder
        added = tokenizer.get_added_vocab()
        reader = checkpoint.sentencepiece(tokenizer.spm_source, tokenizer.encoder, added)
        writer = checkpoint.sentencepiece(tokenizer.spm_target, written, {} if split else added)
        spans = ranges_of(row for row in range(target_rows) if row != framing.pad)

        tags = {bare(code): row for code, row in tokenizer.encoder.items() if is_marian_tag(code)}
        spellings = language_names(sorted(tags, key=tags.__getitem__))  # the commonest first
        sources, targets = declared_languages(
            checkpoint.base,
            stated_languages(tokenizer.source_lang),
            list(spellings) or stated_languages(tokenizer.target_lang),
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
