"""Beam search on CTranslate2, with a model that is assembled from a view in memory."""

import math
import tempfile
from collections.abc import Sequence
from typing import Any

import ctranslate2
import torch
from ctranslate2.specs import TransformerSpec
from torch import Tensor

from orchestrator.data.vocabulary import EOS, PAD, UNK
from orchestrator.models.lineage import View
from orchestrator.models.weights import EMBEDDING, MAX_POSITIONS, Weights

_BATCH_SENTENCES = 64


class CTranslate2Engine:
    """Tokens are named by their ids, and the output layer holds only the target language's."""

    def __init__(self, view: View) -> None:
        with tempfile.TemporaryDirectory() as folder:
            _assemble(view).save(folder)
            self._translator = ctranslate2.Translator(
                folder,
                device="cuda" if torch.cuda.is_available() else "cpu",
                compute_type="float32",
                intra_threads=torch.get_num_threads(),
            )

    def generate(self, sources: Sequence[list[int]], beam: int, limit: int) -> list[list[int]]:
        results = self._translator.translate_batch(
            [list(map(str, source)) for source in sources],
            beam_size=beam,
            length_penalty=1.0,
            max_batch_size=_BATCH_SENTENCES,
            max_input_length=0,
            max_decoding_length=limit,
        )
        return [list(map(int, result.hypotheses[0])) for result in results]


def _assemble(view: View) -> TransformerSpec:
    weights, size = view.weights(), view.dimensions
    language = view.vocabulary[view.direction.target]
    embedding = weights[EMBEDDING]
    # The decoder reads its tag and CTranslate2 insists on an unknown token; neither is output.
    targets = [UNK, language.tag, *language.outputs]

    spec = TransformerSpec.from_config((size.encoder_layers, size.decoder_layers), size.heads)
    spec.encoder.embeddings[0].weight = embedding
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = embedding[targets]
    spec.decoder.projection.bias = torch.tensor([-1e9] * 2 + [0.0] * len(language.outputs))
    for side in ("encoder", "decoder"):
        _fill_stack(getattr(spec, side), weights, f"model.{side}", size.width)

    spec.register_source_vocabulary(list(map(str, range(len(embedding)))))
    spec.register_target_vocabulary(list(map(str, targets)))
    spec.config.unk_token, spec.config.eos_token = str(UNK), str(EOS)
    spec.config.bos_token = spec.config.decoder_start_token = str(language.tag)
    spec.validate()
    return spec


def _fill_stack(stack: Any, weights: Weights, prefix: str, width: int) -> None:
    def norm(spec: Any, name: str) -> None:
        spec.gamma, spec.beta = weights[f"{name}.weight"], weights[f"{name}.bias"]

    def linear(spec: Any, *names: str) -> None:
        spec.weight = torch.cat([weights[f"{name}.weight"] for name in names])
        spec.bias = torch.cat([weights[f"{name}.bias"] for name in names])

    def attention(spec: Any, name: str, fused: Sequence[str]) -> None:
        norm(spec.layer_norm, f"{name}_layer_norm")
        for part, letters in zip(spec.linear[:-1], fused, strict=True):
            linear(part, *(f"{name}.{letter}_proj" for letter in letters))
        linear(spec.linear[-1], f"{name}.out_proj")

    stack.position_encodings.encodings = _positions(width)
    norm(stack.layer_norm, f"{prefix}.layer_norm")
    for index, layer in enumerate(stack.layer):
        name = f"{prefix}.layers.{index}"
        attention(layer.self_attention, f"{name}.self_attn", fused=["qkv"])
        if prefix.endswith("decoder"):
            attention(layer.attention, f"{name}.encoder_attn", fused=["q", "kv"])
        norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")
        linear(layer.ffn.linear_0, f"{name}.fc1")
        linear(layer.ffn.linear_1, f"{name}.fc2")


def _positions(width: int) -> Tensor:
    """M2M-100's sinusoids, whose first position comes after the padding id."""
    frequencies = torch.exp(torch.arange(width // 2) * -(math.log(10_000) / (width // 2 - 1)))
    angles = torch.outer(torch.arange(MAX_POSITIONS) + PAD + 1, frequencies)
    return torch.cat([angles.sin(), angles.cos()], dim=1)
