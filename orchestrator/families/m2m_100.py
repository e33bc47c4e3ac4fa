"""M2M-100 and NLLB. The bases that Lingraft trains have this network too."""

import math
import re

import torch
from torch import Tensor

from orchestrator.errors import InputError
from orchestrator.families.bart import Bart
from orchestrator.families.vocabularies import (
    Checkpoint,
    coded_vocabulary,
)
from orchestrator.families.weights import Weights
from orchestrator.vocabulary.framing import Scheme
from orchestrator.vocabulary.vocabulary import Vocabulary

_NLLB_CODE = re.compile("[a-z]{3}_[A-Z][a-z]{3}")


class M2M100(Bart):
    title = "NLLB, M2M-100"

    def read_vocabulary(self, checkpoint: Checkpoint) -> Vocabulary:
        tokenizer = checkpoint.tokenizer
        if checkpoint.require_tokenizer("NllbTokenizer", "M2M100Tokenizer") == "NllbTokenizer":
            scheme: Scheme = "codes_last" if tokenizer.legacy_behaviour else "codes"
            return coded_vocabulary(
                checkpoint, checkpoint.adopted(), _nllb_tags(checkpoint), scheme
            )
        tags = tokenizer.lang_code_to_id
        # transformers may give an added token the id of a language's code.
        added = {p: n for p, n in tokenizer.get_added_vocab().items() if n not in tags.values()}
        shared = checkpoint.sentencepiece(tokenizer.sp_model, tokenizer.encoder, added)
        return coded_vocabulary(checkpoint, shared, tags)

    def positions(self, side: str, weights: Weights) -> Tensor:
        """Sinusoids, which are not stored. The first position comes after the padding id."""
        config, half = self.config, self.config["d_model"] // 2
        frequencies = torch.exp(torch.arange(half) * -(math.log(10_000) / (half - 1)))
        places = torch.arange(config["max_position_embeddings"]) + config["pad_token_id"] + 1
        angles = torch.outer(places, frequencies)
        return torch.cat([angles.sin(), angles.cos()], dim=1)


def _nllb_tags(checkpoint: Checkpoint) -> dict[str, int]:
    """Without stated ids, the codes are where NLLB has them: in one order, after the pieces."""
    from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES

    config, tokenizer = checkpoint.config, checkpoint.tokenizer
    added = dict(sorted(tokenizer.get_added_vocab().items()))
    if checkpoint.states_ids:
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
