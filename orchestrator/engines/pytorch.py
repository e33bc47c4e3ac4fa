"""Beam search on torch, through transformers' `generate`."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import GenerationConfig

from orchestrator.models.network import best_device, build_network
from orchestrator.models.view import View

_BATCH_SENTENCES = 32


def generation_settings(view: View, rows: int) -> dict[str, Any]:
    """What makes `generate` search as CTranslate2 does, on a network with `rows` outputs."""
    framing, (start, *forced) = view.vocabulary.framing, view.frame.start
    return {
        "decoder_start_token_id": start,
        "forced_bos_token_id": forced[0] if forced else None,
        "eos_token_id": framing.end,
        "pad_token_id": framing.pad,
        "min_new_tokens": 1,
        # Together these two equal a softmax over the language's own rows, as in training.
        "suppress_tokens": sorted(set(range(rows)).difference(view.target.outputs)) or None,
        "renormalize_logits": True,
        "early_stopping": True,
    }


class TorchEngine:
    """The plain implementation, against which CTranslate2's is tested."""

    def __init__(self, view: View) -> None:
        self._network = build_network(view.architecture, view.weights(), best_device()).eval()
        self._network.generation_config = GenerationConfig()  # none of the family's defaults
        self.size: int = self._network.get_memory_footprint()

    def generate(
        self, view: View, sources: Sequence[list[int]], beam: int, limit: int, count: int
    ) -> list[list[list[int]]]:
        settings = generation_settings(view, view.vocabulary.size)
        settings |= {"num_beams": beam, "max_new_tokens": limit, "early_stopping": beam > 1}
        settings["num_return_sequences"] = count
        config, framing, outputs = GenerationConfig(**settings), view.vocabulary.framing, []
        for start in range(0, len(sources), _BATCH_SENTENCES):
            chunk = [torch.tensor(ids) for ids in sources[start : start + _BATCH_SENTENCES]]
            batch = pad_sequence(chunk, batch_first=True, padding_value=framing.pad)
            batch = batch.to(self._network.device)
            for row in self._network.generate(batch, config, attention_mask=batch != framing.pad):
                tokens = [*row[len(view.frame.start) :].tolist(), framing.end]
                outputs.append(tokens[: tokens.index(framing.end)])
        return [outputs[start : start + count] for start in range(0, len(outputs), count)]
