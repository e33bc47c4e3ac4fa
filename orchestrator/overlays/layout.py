"""Where in the network a mask lies."""

import re

from orchestrator.families.weights import Masks

_NAME = re.compile(
    r"(encoder|decoder|^model)\.(?:layers|block)\.(\d+)\.(?:layer\.\d\.)?(.+)\.weight"
)
_BLOCKS = {
    "self_attn": "self",
    "SelfAttention": "self",
    "encoder_attn": "cross",
    "EncDecAttention": "cross",
}
_FEED_FORWARD = {"fc1": "in", "wi": "in", "wi_0": "gate", "wi_1": "in", "fc2": "out", "wo": "out"}
_FEED_FORWARD |= {"gate_proj": "gate", "up_proj": "in", "down_proj": "out"}
_ORDER = [f"{block} {part}" for block in ("self", "cross") for part in "qkvo"]
_ORDER += ["ffn gate", "ffn in", "ffn out"]


def shares_by_layer(masks: Masks) -> tuple[list[str], dict[str, list[float | None]]]:
    """The kinds of matrix, and for each layer the percentage of each that is masked."""
    shares = {}
    for name, mask in masks.items():
        match = _NAME.search(name)
        assert match, name
        block, _, matrix = match[3].rpartition(".")
        if block in _BLOCKS:
            kind = f"{_BLOCKS[block]} {matrix[0]}"
        else:  # a family with other names shows its own
            kind = f"ffn {_FEED_FORWARD[matrix]}" if matrix in _FEED_FORWARD else match[3]
        side = "encoder" if match[1] == "encoder" else "decoder"
        shares[(side, int(match[2]) + 1), kind] = 100 * int(mask.sum()) / mask.numel()
    found = dict.fromkeys(kind for _, kind in shares)
    kinds = [kind for kind in dict.fromkeys([*_ORDER, *found]) if kind in found]
    layers = sorted({layer for layer, _ in shares}, key=lambda key: (key[0] != "encoder", key[1]))
    return kinds, {
        f"{side} {number}": [shares.get(((side, number), kind)) for kind in kinds]
        for side, number in layers
    }
