"""A view as a CTranslate2 model. Specs are not a stable API: parity with torch is tested."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from ctranslate2.specs import (
    Activation,
    TransformerDecoderModelSpec,
    TransformerDecoderSpec,
    TransformerEncoderSpec,
    TransformerSpec,
)

from orchestrator.engines.balance import NormedOutput
from orchestrator.engines.conversions import can_hold
from orchestrator.families.architecture import BIAS, HEAD
from orchestrator.families.family import Family, SpecWriter
from orchestrator.families.weights import Weights, dtype_of
from orchestrator.overlays.view import View
from orchestrator.precision import Precision

_ACTIVATIONS = {
    "relu": Activation.RELU,
    "gelu": Activation.GELU,
    "gelu_new": Activation.GELUTanh,
    "gelu_pytorch_tanh": Activation.GELUTanh,
    "silu": Activation.SWISH,
    "swish": Activation.SWISH,
}
_NEVER = -1e9  # the output bias of a token that must not be produced


def is_expressible(view: View, precision: Precision = "float32") -> bool:
    """Whether CTranslate2 has all the layers of the view's network, and room for its table."""
    family, table = view.architecture.family, view.vocabulary.size * view.architecture.width
    if not can_hold(table * dtype_of(precision).itemsize):
        return False
    return family.suits_ctranslate2 and family.activation in _ACTIVATIONS and not view.has_adapters


def assemble(
    view: View, source_names: Sequence[str], target_names: Sequence[str], precision: Precision
) -> TransformerSpec | TransformerDecoderModelSpec:
    """A model whose output layer holds only the target language's rows.

    For int8 it is in float32, which CTranslate2 quantises as it loads it.
    """
    weights, for_int8 = view.weights_in(precision), precision == "int8"
    if view.architecture.is_causal:
        return _assemble_causal(view, weights, target_names, for_int8)
    architecture, framing = view.architecture, view.vocabulary.framing
    family = architecture.family
    spec = TransformerSpec(*(_stack(family, side, weights) for side in ("encoder", "decoder")))

    # The decoder reads its first token and CTranslate2 insists on an unknown one.
    outputs, start = set(view.target.outputs), view.frame.start[0]
    rows = sorted(outputs | {start, framing.unknown})
    bias = torch.tensor([0.0 if row in outputs else _NEVER for row in rows])
    spec.encoder.embeddings[0].weight = weights[architecture.embedding("encoder")]
    tables = architecture.embedding("decoder"), architecture.kept_as(HEAD)
    whole = len(rows) == view.vocabulary.size
    cut = {name: weights[name] if whole else weights[name][rows] for name in set(tables)}
    spec.decoder.embeddings.weight, spec.decoder.projection.weight = map(cut.get, tables)
    spec.decoder.projection.bias = bias + weights[BIAS][rows, 0] if BIAS in weights else bias
    if family.output_scale != 1:
        spec.decoder.scale_outputs = family.output_scale
    if for_int8:
        _balance(spec.decoder)

    spec.register_source_vocabulary(list(source_names))
    spec.register_target_vocabulary([target_names[row] for row in rows])
    spec.config.unk_token = target_names[framing.unknown]
    spec.config.eos_token = target_names[framing.end]
    spec.config.bos_token = spec.config.decoder_start_token = target_names[start]
    spec.config.layer_norm_epsilon = family.norm_epsilon
    spec.validate()
    spec.optimize()  # stores tied tables once
    return spec


def _assemble_causal(
    view: View, weights: Weights, names: Sequence[str], for_int8: bool
) -> TransformerDecoderModelSpec:
    """Its one vocabulary begins with the rows that it may write, which are its output layer."""
    architecture, framing = view.architecture, view.vocabulary.framing
    decoder = _stack(architecture.family, "decoder", weights)
    outputs = set(view.target.outputs)
    written = sorted(outputs.union(view.frame.start))  # a search's first token must be among them
    rows = written + sorted(set(range(view.vocabulary.size)).difference(written))
    decoder.embeddings.weight = weights[architecture.embedding("decoder")][rows]
    decoder.projection.weight = weights[architecture.kept_as(HEAD)][written]
    decoder.projection.bias = torch.tensor([0.0 if row in outputs else _NEVER for row in written])
    if cap := architecture.logit_cap:
        decoder.final_logit_softcapping = np.float32(cap)
    elif for_int8:  # balancing shifts the logits, which a cap would notice
        _balance(decoder)

    spec = TransformerDecoderModelSpec(decoder)
    spec.register_vocabulary([names[row] for row in rows])
    spec.config.unk_token = spec.config.bos_token = names[framing.unknown]
    spec.config.eos_token = names[framing.end]
    spec.config.layer_norm_epsilon = architecture.family.norm_epsilon
    spec.validate()
    spec.optimize()
    return spec


def _stack(family: Family, side: str, weights: Weights) -> Any:
    kind = TransformerEncoderSpec if side == "encoder" else TransformerDecoderSpec
    make = partial(kind, activation=_ACTIVATIONS[family.activation])
    return family.spec(side, make, SpecWriter(weights))


def _balance(decoder: TransformerDecoderSpec) -> None:
    norm = decoder.layer_norm if decoder.pre_norm else decoder.layer[-1].ffn.layer_norm
    shift = getattr(norm, "beta", torch.zeros_like(norm.gamma))
    layer = NormedOutput(norm.gamma, shift, decoder.projection.weight).balanced()
    norm.gamma, decoder.projection.weight = layer.gain, layer.rows
    if hasattr(norm, "beta"):
        norm.beta = layer.shift
