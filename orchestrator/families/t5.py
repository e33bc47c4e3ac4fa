"""T5, FLAN-T5, MADLAD-400 and mT5."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from orchestrator.families.family import Family, SpecWriter
from orchestrator.families.shape import ATTENDED_TOKENS, Shape
from orchestrator.families.stack import Attend, Stack
from orchestrator.families.vocabularies import (
    Checkpoint,
    coded_vocabulary,
    declared_languages,
    language_name,
)
from orchestrator.families.weights import Weights
from orchestrator.languages import Direction, bare
from orchestrator.vocabulary.framing import DEFAULT_PROMPT
from orchestrator.vocabulary.vocabulary import Language, Vocabulary

_MADLAD_TAG = re.compile("<2[A-Za-z_]*>")  # also of scripts, countries and tasks
_MADLAD_LANGUAGE = re.compile("<2[a-z]{2,3}(_[A-Z][a-z]{3})?(_[A-Z]{2})?>")
_ATTENTION = "keyed_dropout"


class T5(Family):
    title = "T5, MADLAD-400"
    gpu_attention = "eager"  # transformers has no other for it
    dropout_before = (".wo",)
    dropout_after = ".o", ".wo", "final_layer_norm"

    def read_vocabulary(self, checkpoint: Checkpoint) -> Vocabulary:
        if not hasattr(checkpoint.tokenizer, "backend_tokenizer"):
            checkpoint.require_tokenizer("T5Tokenizer")
        rows = checkpoint.tokenizer.get_vocab()
        if checkpoint.base.prompt or not any(map(_MADLAD_LANGUAGE.fullmatch, rows)):
            return _prompted_vocabulary(checkpoint)
        # In MADLAD a tag before the source names the target, and nothing names the source.
        hidden = set(filter(_MADLAD_TAG.fullmatch, rows))
        tags = {bare(tag): rows[tag] for tag in sorted(hidden) if _MADLAD_LANGUAGE.fullmatch(tag)}
        return coded_vocabulary(checkpoint, checkpoint.adopted(hidden), tags, "madlad")

    def prefix(self, side: str) -> str:
        return side

    def layers(self, side: str) -> list[str]:
        count = self.config["num_layers" if side == "encoder" else "num_decoder_layers"]
        return [f"{side}.block.{n}" for n in range(count)]

    @property
    def activation(self) -> str:
        return str(self.config["dense_act_fn"])

    @property
    def norm_epsilon(self) -> float:
        return float(self.config["layer_norm_epsilon"])

    @property
    def output_scale(self) -> float:
        return self.config["d_model"] ** -0.5 if self.config.get("scale_decoder_outputs") else 1.0

    @property
    def shape(self) -> Shape:
        config, is_gated = self.config, self.config["is_gated_act"]
        width, hidden, heads = config["d_model"], config["d_ff"], config["num_heads"]
        inner, weights, activations, layers, lora = heads * config["d_kv"], {}, 0, 0, 0
        # It keeps more than other families: for more dropout, norms in fp32 and unfused attention.
        attention = 5 * width + 4 * inner + 3 * heads * ATTENDED_TOKENS
        feed_forward = 5 * width + (10 if is_gated else 3) * hidden
        for side, attentions in (("encoder", 1), ("decoder", 2)):
            layers += (count := len(self.layers(side)))
            projections, dense = 4 * attentions * count, (3 if is_gated else 2) * count
            weights[side] = width * (projections * inner + dense * hidden)
            lora += projections * (width + inner) + dense * (width + hidden)
            activations += count * (attentions * attention + feed_forward)
        sizes = weights | {"activations": activations, "lora_weights": lora}
        return Shape(width, hidden, heads, layers, encoder_layers=config["num_layers"], **sizes)

    @property
    def table_count(self) -> int:
        """transformers calls every T5 tied, but scales the output only of one that is."""
        return 1 if self.config.get("scale_decoder_outputs") else 2

    def use_attention_dropout(self, stack: Any) -> dict[Any, bool]:
        from transformers import AttentionInterface

        AttentionInterface.register(_ATTENTION, _attention_with_dropout)
        stack.set_attn_implementation(_ATTENTION)
        return {
            module: name.endswith(".EncDecAttention")
            for name, module in stack.named_modules()
            if name.endswith((".SelfAttention", ".EncDecAttention"))
        }

    def stack(self, side: str, weights: Weights, table: str) -> Stack:
        return _T5Stack(self, side, weights, table)

    def spec(self, side: str, make: Any, writer: SpecWriter) -> Any:
        config = self.config
        stack = make(
            len(self.layers(side)),
            config["num_heads"],
            ffn_glu=config["is_gated_act"],
            relative_attention_bias=True,
            rms_norm=True,
        )
        stack.scale_embeddings = False
        writer.norm(stack.layer_norm, f"{side}.final_layer_norm")
        distances = f"{side}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
        for index, layer in enumerate(stack.layer):
            blocks = [(layer.self_attention, "SelfAttention")]
            blocks += [(layer.attention, "EncDecAttention")] if side == "decoder" else []
            for place, (attention, block) in enumerate(blocks):
                name = f"{side}.block.{index}.layer.{place}"
                writer.attention(
                    attention, f"{name}.layer_norm", [f"{name}.{block}.{x}" for x in "qkvo"]
                )
                attention.queries_scale = 1.0
            layer.self_attention.relative_attention_bias = writer.weights[distances]
            layer.self_attention.relative_attention_max_distance = np.int32(
                config["relative_attention_max_distance"]
            )
            name = f"{side}.block.{index}.layer.{len(blocks)}"
            writer.norm(layer.ffn.layer_norm, f"{name}.layer_norm")
            inner = (
                {"linear_0": "wi_0", "linear_0_noact": "wi_1"}
                if config["is_gated_act"]
                else {"linear_0": "wi"}
            )
            for attribute, matrix in (inner | {"linear_1": "wo"}).items():
                writer.linear(getattr(layer.ffn, attribute), f"{name}.DenseReluDense.{matrix}")
        return stack


class MT5(T5):
    """It was never trained to translate. Unless the plan names others, its language is English."""

    title = "mT5"

    def read_vocabulary(self, checkpoint: Checkpoint) -> Vocabulary:
        return _prompted_vocabulary(checkpoint, () if checkpoint.base.corpora else ["en"])


def _prompted_vocabulary(checkpoint: Checkpoint, known: Sequence[str] = ()) -> Vocabulary:
    """Its languages are those of its own prompts, of the base's corpora, and the `known` ones."""
    config, base, framing = checkpoint.config, checkpoint.base, checkpoint.framing
    tokenizer, prompts = checkpoint.adopted(), {}
    for task, settings in (getattr(config, "task_specific_params", None) or {}).items():
        if (match := re.fullmatch("translation_(.+)_to_(.+)", task)) and "prefix" in settings:
            prompts[Direction(*map(language_name, match.groups()))] = settings["prefix"]
    sources, targets = declared_languages(
        base, [*known, *(w.source for w in prompts)], [*known, *(w.target for w in prompts)]
    )
    languages = {code: Language(tokenizer) for code in sources}
    for code in targets:
        reader = tokenizer if code in sources else None
        languages[code] = Language(reader, tokenizer, output_ranges=((0, config.vocab_size),))
    start = getattr(config, "decoder_start_token_id", None)
    framing = framing.changed(
        scheme="prompt",
        start=framing.pad if start is None else start,
        prompt=base.prompt or DEFAULT_PROMPT,
        full_names=True,
        prompts={}
        if base.prompt
        else {str(direction): prompt for direction, prompt in prompts.items()},
    )
    return Vocabulary(languages, config.vocab_size, framing)


def _attention_with_dropout(
    module: Any,
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    mask: Tensor,
    position_bias: Tensor,
    **unused: object,
) -> tuple[Tensor, Tensor]:
    weights = (queries @ keys.mT + position_bias + mask).softmax(-1)
    if module.training:
        weights = module.drop_weights(weights)
    return (weights @ values).transpose(1, 2), weights


class _T5Stack(Stack):
    _projections = ("q", "k", "v", "o")
    _attention_scale = 1.0

    def __init__(self, family: T5, side: str, weights: Weights, table: str) -> None:
        self._config, self._side, self._epsilon = family.config, side, family.norm_epsilon
        heads = family.config["num_heads"]
        super().__init__(weights, table, family.layers(side), heads, family.activation)

    def position_bias(self, queries: Tensor, keys: Tensor) -> Tensor:
        """Each distance falls into a bucket: near ones singly, far ones on a logarithmic scale."""
        buckets, behind = self._config["relative_attention_num_buckets"], queries[:, None] - keys
        if self._side == "encoder":  # the second half of its buckets is for the keys ahead
            buckets //= 2
        else:  # a decoder does not attend to those
            behind = behind.clamp(min=0)
        near, farthest = buckets // 2, self._config["relative_attention_max_distance"]
        distance = behind.abs()
        scaled = (distance.clamp(min=near) / near).log() / math.log(farthest / near)
        far = (near + (scaled * (buckets - near)).long()).clamp(max=buckets - 1)
        bucket = torch.where(distance < near, distance, far) + buckets * (behind < 0)
        table = f"{self._layers[0]}.layer.0.SelfAttention.relative_attention_bias.weight"
        return self._weights[table][bucket].float().permute(2, 0, 1)[None]

    def _start(self, embedded: Tensor, first: int) -> Tensor:
        return embedded

    def _layer(
        self, name: str, states: Tensor, to_self: Attend, to_source: Attend | None
    ) -> Tensor:
        blocks = [("SelfAttention", to_self)]
        if to_source:
            blocks.append(("EncDecAttention", to_source))
        for index, (block, run) in enumerate([*blocks, ("DenseReluDense", self._feed_forward)]):
            part = f"{name}.layer.{index}"
            normalised = self._rms_norm(f"{part}.layer_norm", states, self._epsilon)
            states = states + run(f"{part}.{block}", normalised)
        return states

    def _finish(self, states: Tensor) -> Tensor:
        return self._rms_norm(f"{self._side}.final_layer_norm", states, self._epsilon)

    def _feed_forward(self, name: str, states: Tensor) -> Tensor:
        if self._config["is_gated_act"]:
            gate = self._activation(self._linear(f"{name}.wi_0", states))
            return self._linear(f"{name}.wo", gate * self._linear(f"{name}.wi_1", states))
        return self._linear(f"{name}.wo", self._activation(self._linear(f"{name}.wi", states)))
