"""Beam search on torch, through transformers' `generate`."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import GenerationConfig

from orchestrator.data.vocabulary import EOS, PAD
from orchestrator.models.lineage import View
from orchestrator.models.network import build_network

_BATCH_SENTENCES = 32


class TorchEngine:
    """The plain implementation, against which CTranslate2's is tested."""

    def __init__(self, view: View) -> None:
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._network: Any = build_network(view.dimensions, view.weights(), self._device).eval()
        language = view.vocabulary[view.direction.target]
        self._tag = language.tag
        # A bias acts before the softmax, as in training; `suppress_tokens` would act after it.
        bias = torch.full((view.vocabulary.size,), -torch.inf, device=self._device)
        bias[list(language.outputs)] = 0
        self._network.lm_head.bias = torch.nn.Parameter(bias)

    def generate(self, sources: Sequence[list[int]], beam: int, limit: int) -> list[list[int]]:
        config = GenerationConfig(
            num_beams=beam,
            max_new_tokens=limit,
            min_new_tokens=1,
            decoder_start_token_id=self._tag,
            eos_token_id=EOS,
            pad_token_id=PAD,
        )
        outputs = []
        for start in range(0, len(sources), _BATCH_SENTENCES):
            chunk = [torch.tensor(ids) for ids in sources[start : start + _BATCH_SENTENCES]]
            batch = pad_sequence(chunk, batch_first=True, padding_value=PAD).to(self._device)
            rows = self._network.generate(batch, config, attention_mask=batch != PAD).tolist()
            outputs += [[token for token in row[1:] if token not in (EOS, PAD)] for row in rows]
        return outputs
