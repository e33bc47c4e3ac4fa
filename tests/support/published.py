"""The shapes of published checkpoints, for estimates that need no weights."""

from dataclasses import replace

import transformers as hf

from orchestrator.episode.memory import BaseSize
from orchestrator.families.registry import family_of


def _bart(kind, rows, layers, feed_forward, width=1024):
    sides = {"layers": layers, "ffn_dim": feed_forward, "attention_heads": 16}
    sizes = {f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in sides.items()}
    return kind(vocab_size=rows, d_model=width, **sizes)


def _gemma3(width, feed_forward, layers, heads, shared_heads, head_width):
    return hf.Gemma3TextConfig(
        hidden_size=width,
        intermediate_size=feed_forward,
        num_hidden_layers=layers,
        num_attention_heads=heads,
        num_key_value_heads=shared_heads,
        head_dim=head_width,
    )


_CONFIGS = {
    "mbart-50": (_bart(hf.MBartConfig, 250_054, 12, 4096), "float32"),
    "nllb-600m": (_bart(hf.M2M100Config, 256_206, 12, 4096), "float32"),
    "nllb-3.3b": (_bart(hf.M2M100Config, 256_206, 24, 8192, width=2048), "float32"),
    "gemma3-4b": (_gemma3(2560, 10_240, 34, 8, 4, 256), "bfloat16"),
    "gemma3-27b": (_gemma3(5376, 21_504, 62, 32, 16, 128), "bfloat16"),
}


def base_size(name):
    config, stored_as = _CONFIGS[name]
    shape = replace(family_of(config.to_dict()).shape, rows=config.vocab_size)
    return BaseSize(shape, stored_as, precision=None)
