"""The boundary to transformers' networks: building one, and running it on packed batches.

transformers is imported late: it takes seconds, and most of Ray's processes build no network.
"""

from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from orchestrator.batches.packing import Batch, Sequences, Side
from orchestrator.families.adapters import attach_adapters
from orchestrator.families.architecture import BIAS, Architecture
from orchestrator.families.causal import causal_states
from orchestrator.families.products import compute_dtype, widen_linear_layers
from orchestrator.families.weights import Weights

Network = Any  # one of transformers' model classes, which share no precise type

_NO_NOISE = ("attention_dropout", "activation_dropout", "encoder_layerdrop", "decoder_layerdrop")


class StackModule(NamedTuple):
    """The encoder or the decoder of a network."""

    side: str  # "encoder" or "decoder"
    module: Any


def best_device() -> torch.device:
    """With its index, since torch's current card differs from thread to thread."""
    if torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    return torch.device("cpu")


def noise(dropout: float) -> dict[str, float]:
    """Configuration for any family that sets `dropout` and turns other kinds of it off."""
    return dict.fromkeys(_NO_NOISE, 0.0) | {"dropout": dropout, "dropout_rate": dropout}


def initial_weights(architecture: Architecture, rows: int, seed: int) -> Weights:
    torch.manual_seed(seed)
    network = _construct(architecture, rows, attention="eager")
    return {name: parameter.detach() for name, parameter in network.named_parameters()}


def build_network(
    architecture: Architecture,
    weights: Weights,
    device: torch.device,
    dtype: torch.dtype = torch.float32,
    shared: Collection[str] = (),
) -> Network:
    """A network that holds a copy of `weights`, tied as the architecture says. No dropout.

    The `shared` ones are not copied if their type and their device suit already.
    """
    from transformers.initialization import no_init_weights

    # On a CPU the fused kernel's bf16 backward pass is much slower than plain products.
    attention = "eager" if device.type == "cpu" else architecture.family.gpu_attention
    with no_init_weights():
        network = _construct(architecture, len(weights[architecture.tables[0]]), attention)
    architecture.family.prepare(network, device)
    attach_adapters(network, architecture, weights)
    parameters = {
        name: nn.Parameter(weight.to(device, dtype, copy=name not in shared))
        for name, weight in weights.items()
    }
    for name, _ in list(network.named_parameters(remove_duplicate=False)):
        owner, _, attribute = name.rpartition(".")
        setattr(network.get_submodule(owner), attribute, parameters[architecture.kept_as(name)])
    if BIAS in weights:
        network.final_logits_bias = weights[BIAS].T.clone()
    widen_linear_layers(nn.Module.to(network, device, dtype))
    return network


def frozen_network(architecture: Architecture, weights: Weights) -> Network:
    """A network on the best device, only to be run. On a CPU it is in the served precision."""
    device = best_device()
    dtype = torch.float32 if device.type == "cpu" else compute_dtype(device)
    dtype = dtype if architecture.precision == "float32" else torch.bfloat16
    return build_network(architecture, weights, device, dtype, shared=weights).eval()


def stacks_of(network: nn.Module) -> list[StackModule]:
    """Its encoder and its decoder: those of each language in a modular model, one in a causal."""
    named = ((name.rpartition(".")[2], module) for name, module in network.named_modules())
    found = [StackModule(name, module) for name, module in named if name in ("encoder", "decoder")]
    return found or [StackModule("decoder", network.model)]


def layers_of(stack: nn.Module) -> Any:
    return next(child for child in stack.children() if isinstance(child, nn.ModuleList))


def decoder_states(network: Network, batch: Batch, reader: Network | None = None) -> Tensor:
    """The decoder's last states. A row packs several sentences, which do not see each other.

    With a `reader`, its encoder takes the place of the network's own.
    """
    source, target = batch.source.to(network.device), batch.target.to(network.device)
    if isinstance(source, Sequences):
        return causal_states(network, target, source)
    encoder, decoder = (reader or network).get_encoder(), network.get_decoder()

    def bias(queries: Side, keys: Side, causal: bool = False) -> Tensor:
        visible = queries.sentences[:, None, :, None] == keys.sentences[:, None, None, :]
        visible = visible.tril() if causal else visible
        # Half the lowest number leaves room for T5 to add its own bias.
        return torch.where(visible, 0, torch.finfo(network.dtype).min / 2).to(network.dtype)

    with _positions(encoder, source), _positions(decoder, target):
        memory = encoder(input_ids=source.ids, attention_mask=bias(source, source))
        states: Tensor = decoder(
            input_ids=target.ids,
            attention_mask=bias(target, target, causal=True),
            encoder_hidden_states=memory.last_hidden_state,
            encoder_attention_mask=bias(target, source),
            use_cache=False,
        ).last_hidden_state
    is_scaled = getattr(network.config, "scale_decoder_outputs", False)
    return states * network.config.d_model**-0.5 if is_scaled else states


def output_layer(network: Network, rows: Tensor) -> tuple[Tensor, Tensor | None]:
    """The output layer's weights and bias, cut down to `rows`."""
    bias = getattr(network, BIAS, None)
    return network.lm_head.weight.index_select(0, rows), None if bias is None else bias[0, rows]


def logit_cap(network: Network) -> float | None:
    """See `Architecture.logit_cap`."""
    return getattr(network.config, "final_logit_softcapping", None)


def _positions(stack: Any, side: Side) -> AbstractContextManager[object]:
    """Inside the block, positions restart with each sentence instead of each row."""
    if not hasattr(stack, "embed_positions"):  # T5's are relative, and packing keeps distances
        return nullcontext()

    def look_up(module: Any, inputs: object, output: object) -> Any:
        table = module.weight if isinstance(module, nn.Embedding) else module.weights
        return nn.functional.embedding(side.positions + getattr(module, "offset", 0), table)

    handle: AbstractContextManager[object] = stack.embed_positions.register_forward_hook(look_up)
    return handle


def _construct(architecture: Architecture, rows: int, attention: str) -> Network:
    import transformers

    settings: dict[str, Any] = architecture.config_for(rows) | noise(0.0)
    config = transformers.AutoConfig.for_model(**settings)
    return getattr(transformers, architecture.family.auto_class).from_config(
        config, attn_implementation=attention, dtype=torch.float32
    )
