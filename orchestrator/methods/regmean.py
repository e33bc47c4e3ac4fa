"""Keeps the part of a fine-tuning that its own text needs, and undoes the rest.

For each matrix it finds the weights that are closest, by least squares, to the trained ones on the
inputs that the episode's text gives it, and to the old ones on the inputs that general text gives
it. This is RegMean (Jin et al. 2023). One factor for the whole difference cannot tell those apart.
"""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from orchestrator.data.sampling import Sampler
from orchestrator.data.tokens import Bitext
from orchestrator.data.vocabulary import Vocabulary
from orchestrator.methods.inputs import EpisodeInputs
from orchestrator.models.network import Network, best_device, build_network, decoder_states
from orchestrator.models.weights import Weights

_GENERAL_WEIGHT = 0.3  # of a general token, beside one of the episode's own
_RIDGE = 0.01  # of a usual input's energy; an input that neither text has keeps its old weights
_TOKENS_PER_INPUT = 3  # to read of each text, for each input of the widest matrix
_FEWEST_TOKENS = 4096
_BATCH_TOKENS = 1024


def tokens_to_read(feed_forward: int) -> int:
    return max(_FEWEST_TOKENS, _TOKENS_PER_INPUT * feed_forward)


@torch.no_grad()
def merged_differences(inputs: EpisodeInputs, trained: Weights) -> Weights:
    """For each of `inputs.matrices`, what to add to it."""
    network = build_network(inputs.architecture, trained, best_device()).eval()
    matrices, vocabulary = inputs.matrices, inputs.data.vocabulary
    owns, generals = (
        _second_moments(network, matrices, text, vocabulary)
        for text in (inputs.own_text, inputs.anchors)
    )
    differences = {}
    for name, old in matrices.items():
        own, general = owns.pop(name), generals.pop(name)
        energies = general.diagonal()
        energies += _RIDGE * energies[energies > 0].median()
        learned = (trained[name] - old).to(own.device)
        merged = torch.linalg.solve(own + _GENERAL_WEIGHT * general, learned @ own, left=False)
        differences[name] = merged.cpu().contiguous()
    return differences


def _second_moments(
    network: Network, matrices: Weights, text: Sequence[Bitext], vocabulary: Vocabulary
) -> Weights:
    """For each matrix, the mean of x xᵀ over its inputs x on a sample of the text."""
    widths = {name: matrix.shape[1] for name, matrix in matrices.items()}
    sums = {name: torch.zeros(n, n, device=network.device) for name, n in widths.items()}
    counts = dict.fromkeys(matrices, 0)

    def add(name: str, layer: torch.nn.Module, arguments: tuple[Tensor, ...]) -> None:
        rows = arguments[0].flatten(0, -2)
        sums[name].addmm_(rows.T, rows)
        counts[name] += len(rows)

    layers = {name: network.get_submodule(name.removesuffix(".weight")) for name in matrices}
    hooks = [layer.register_forward_pre_hook(partial(add, name)) for name, layer in layers.items()]
    sampler = Sampler(text, vocabulary)
    drawn = next(sampler.steps(tokens_to_read(max(widths.values())), temperature=1, seed=0))
    for batch in sampler.batches(dict.fromkeys(drawn), _BATCH_TOKENS):
        decoder_states(network, batch)
    for hook in hooks:
        hook.remove()
    return {name: sums[name].div_(counts[name]) for name in matrices}
