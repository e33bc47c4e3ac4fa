"""The boundary to transformers: a pre-norm Transformer with one shared embedding matrix."""

from typing import Any

import torch
from torch import Tensor
from torch.utils.hooks import RemovableHandle
from transformers import M2M100Config, M2M100ForConditionalGeneration

from orchestrator.data.batches import Batch, Side
from orchestrator.data.vocabulary import EOS, PAD
from orchestrator.models.weights import EMBEDDING, MAX_POSITIONS, Weights
from orchestrator.plan.settings import Dimensions

Network = M2M100ForConditionalGeneration


def initial_weights(dimensions: Dimensions, vocabulary_size: int, seed: int) -> Weights:
    torch.manual_seed(seed)
    network = Network(_config(dimensions, vocabulary_size))
    return {name: parameter.detach() for name, parameter in network.named_parameters()}


def build_network(
    dimensions: Dimensions, weights: Weights, device: torch.device, dropout: float = 0.0
) -> Network:
    """A network that holds a copy of `weights`."""
    config = _config(dimensions, len(weights[EMBEDDING]))
    config.dropout = dropout
    # On a CPU the fused kernel's bf16 backward pass is much slower than plain products.
    config._attn_implementation = "eager" if device.type == "cpu" else "sdpa"
    network = Network(config)
    with torch.no_grad():
        for name, parameter in network.named_parameters():
            parameter.copy_(weights[name])
    torch.nn.Module.to(network, device)
    return network


def decoder_states(network: Network, batch: Batch) -> Tensor:
    """The decoder's output for packed rows, as if each sentence had been alone."""
    source, target = batch.source, batch.target
    encoder, decoder = network.model.encoder, network.model.decoder

    def bias(queries: Side, keys: Side, causal: bool = False) -> Tensor:
        visible = queries.sentences[:, None, :, None] == keys.sentences[:, None, None, :]
        visible = visible.tril() if causal else visible
        return torch.where(visible, 0, torch.finfo(network.dtype).min).to(network.dtype)

    with _positions(encoder, source), _positions(decoder, target):
        memory = encoder(input_ids=source.ids, attention_mask=bias(source, source))
        states: Tensor = decoder(
            input_ids=target.ids,
            attention_mask=bias(target, target, causal=True),
            encoder_hidden_states=memory.last_hidden_state,
            encoder_attention_mask=bias(target, source),
            use_cache=False,
        ).last_hidden_state
    return states


def _positions(stack: Any, side: Side) -> RemovableHandle:
    """While the handle is held, positions restart with each sentence instead of each row."""
    handle: RemovableHandle = stack.embed_positions.register_forward_hook(
        lambda table, inputs, output: table.weights[side.positions + table.offset]
    )
    return handle


def _config(dimensions: Dimensions, vocabulary_size: int) -> M2M100Config:
    return M2M100Config(
        vocab_size=vocabulary_size,
        d_model=dimensions.width,
        encoder_layers=dimensions.encoder_layers,
        decoder_layers=dimensions.decoder_layers,
        encoder_attention_heads=dimensions.heads,
        decoder_attention_heads=dimensions.heads,
        encoder_ffn_dim=dimensions.feed_forward,
        decoder_ffn_dim=dimensions.feed_forward,
        max_position_embeddings=MAX_POSITIONS,
        dropout=0.0,
        attention_dropout=0.0,
        encoder_layerdrop=0.0,
        decoder_layerdrop=0.0,
        pad_token_id=PAD,
        bos_token_id=EOS,
        eos_token_id=EOS,
    )
