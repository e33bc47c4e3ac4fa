"""Training a causal model on one row without padding, in which a shared prompt stands once.

Only attention looks across tokens, so only there is the row taken apart into its sequences.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding, scaled_dot_product_attention

from orchestrator.batches.packing import Sequences, Side
from orchestrator.families.products import needs_widening

_ATTENTION = "in_sequences"


def keep_rope_exact(network: Any, device: torch.device) -> None:
    """As buffers, RoPE's frequencies would be rounded to bf16 along with the weights."""
    rotary = network.model.rotary_emb
    for name, frequencies in list(rotary.named_buffers(remove_duplicate=False)):
        delattr(rotary, name)
        setattr(rotary, name, frequencies.to(device, copy=True))


def causal_states(network: Any, row: Side, sequences: Sequences) -> Tensor:
    """From the first call on, the network takes nothing but such rows."""
    if network.config._attn_implementation != _ATTENTION:
        from transformers import AttentionInterface

        AttentionInterface.register(_ATTENTION, _attention)
        network.set_attn_implementation(_ATTENTION)
    positions = torch.arange(sequences.keys.shape[1], device=row.ids.device)
    is_ahead = positions > row.positions[0, sequences.queries][:, None, :, None]
    states: Tensor = network.model(
        input_ids=row.ids,
        position_ids=row.positions,
        # transformers hands on a mask with four dimensions as it is.
        attention_mask=torch.where(is_ahead, -torch.inf, 0).to(network.dtype),
        sequences=sequences,
        use_cache=False,
    ).last_hidden_state
    return states


def capped(scores: Tensor, cap: float | None) -> Tensor:
    """Gemma 2's soft-capping."""
    return (scores / cap).tanh() * cap if cap else scores


def _attention(
    module: Any,
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    mask: Tensor,
    *,
    scaling: float,
    sequences: Sequences,
    softcap: float | None = None,
    **unused: object,
) -> tuple[Tensor, None]:
    """No sequence is longer than a sliding window, so there is none here."""
    heads, groups = queries.shape[1], queries.shape[1] // keys.shape[1]
    keys, values = _gathered(keys, sequences.keys), _gathered(values, sequences.keys)
    # The heads that share their keys become one head with more queries.
    queries = _gathered(queries, sequences.queries).unflatten(1, (-1, groups)).flatten(2, 3)
    mask = mask.repeat(1, 1, groups, 1)
    if needs_widening(queries):
        queries, keys, values = queries.float(), keys.float(), values.float()
    if softcap or queries.is_cpu:  # where the fused kernel's bf16 backward pass is slow
        mixed = (capped(queries @ keys.mT * scaling, softcap) + mask).softmax(-1) @ values
    else:
        mixed = scaled_dot_product_attention(queries, keys, values, mask, scale=scaling)
    by_group = mixed.to(mask.dtype).unflatten(2, (groups, -1))
    by_token = by_group.permute(0, 3, 1, 2, 4).flatten(2).flatten(0, 1)
    return embedding(sequences.places, by_token).unflatten(1, (heads, -1))[None], None


def _gathered(row: Tensor, places: Tensor) -> Tensor:
    """From [1, head, token, feature] to [sequence, head, n, feature].

    Unlike an index's, an embedding's backward pass sums in a fixed order on every device.
    """
    by_token = row[0].transpose(0, 1).flatten(1)
    return embedding(places, by_token).view(*places.shape, row.shape[1], -1).transpose(1, 2)
