"""Keeps the part of a fine-tuning that its own text needs, and undoes the rest.

For each matrix it finds the weights that are closest, by least squares, to the trained ones on the
inputs that the episode's text gives it, and to the old ones on the inputs that general text gives
it. This is RegMean (Jin et al. 2023). One factor for the whole difference cannot tell those apart.
"""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle

from orchestrator.batches.packing import Batch
from orchestrator.batches.sampling import Sampler
from orchestrator.batches.tokens import Bitext
from orchestrator.families.architecture import HEAD
from orchestrator.families.network import Network, best_device, build_network, decoder_states
from orchestrator.families.weights import Weights
from orchestrator.methods.inputs import EpisodeInputs
from orchestrator.training.loss import TranslationLoss

_ANCHOR_WEIGHT = 0.7  # of an anchor's token that training drew, beside one of the episode's own
_RIDGE = 0.01  # of a usual input's energy; an input that neither text has keeps its old weights
_TOKENS_PER_INPUT = 3  # to read of each text, for each input of the widest matrix
_FEWEST_TOKENS = 4096
_MOST_BYTES = 8e9  # of both texts' moments, which a network of about a billion weights reaches
_JUDGED_TOKENS = 1500
_BATCH_TOKENS = 1024


def tokens_to_read(feed_forward: int) -> int:
    return max(_FEWEST_TOKENS, _TOKENS_PER_INPUT * feed_forward)


@torch.no_grad()
def merged(inputs: EpisodeInputs, trained: Weights) -> Weights:
    """`trained`, with its matrices and its output layer merged with those that it started from.

    The layers are merged one by one, which fails if they have moved far and depend on each other's
    changes. So `trained` is returned as it is unless the merge lowers its loss.
    """
    if sum(2 * 4 * matrix.shape[1] ** 2 for matrix in inputs.matrices.values()) > _MOST_BYTES:
        return trained
    network = build_network(inputs.architecture, trained, best_device()).eval()
    specifics, generals = (
        _moments(network, text, inputs) for text in (inputs.own_text, inputs.anchors)
    )
    anchor_weight = _ANCHOR_WEIGHT * _drawn(inputs.anchors) / _drawn(inputs.own_text)
    weights = dict(trained)
    for name in list(specifics):
        start, specific, general = (
            inputs.initial_weights[name],
            specifics.pop(name),
            generals.pop(name),
        )
        energies = general.diagonal()
        energies += _RIDGE * energies[energies > 0].median()
        learned = (trained[name] - start).to(specific)
        needed = torch.linalg.solve(
            specific + anchor_weight * general, learned @ specific, left=False
        )
        weights[name] = start + needed.cpu()
    unmerged_loss = _loss(network, inputs)
    for name, weight in network.named_parameters():
        weight.copy_(weights[inputs.architecture.kept_as(name)])
    return weights if _loss(network, inputs) < unmerged_loss else trained


def _drawn(text: Sequence[Bitext]) -> float:
    """In proportion to the target tokens that training draws from the text."""
    return sum(bitext.labels * bitext.weight for bitext in text)


def _loss(network: Network, inputs: EpisodeInputs) -> float:
    """That of a token of validation text, plus that of a token of general text."""
    loss_of, total = TranslationLoss(network, inputs.data.vocabulary, 0), 0.0
    for text in (inputs.data.valid, inputs.anchors):
        losses, tokens = zip(*map(loss_of, _sample(text, _JUDGED_TOKENS, inputs)), strict=True)
        total += float(sum(losses)) / sum(tokens)
    return total


def _moments(network: Network, text: Sequence[Bitext], inputs: EpisodeInputs) -> Weights:
    """For each matrix and the output layer, the mean of x xᵀ over its inputs x on a sample."""
    head, matrices = inputs.architecture.kept_as(HEAD), inputs.matrices
    widths = {name: inputs.old_weights[name].shape[1] for name in (*matrices, head)}
    sums = {name: torch.zeros(n, n, device=network.device) for name, n in widths.items()}
    counts = dict.fromkeys(widths, 0)

    def add(name: str, states: Tensor) -> None:
        rows = states.flatten(0, -2)
        sums[name].addmm_(rows.T, rows)
        counts[name] += len(rows)

    def watch(name: str) -> RemovableHandle:
        layer: nn.Module = network.get_submodule(name.removesuffix(".weight"))
        return layer.register_forward_pre_hook(lambda _, arguments: add(name, arguments[0]))

    hooks = list(map(watch, matrices))
    for batch in _sample(text, tokens_to_read(max(widths.values())), inputs):
        add(head, decoder_states(network, batch))
    for hook in hooks:
        hook.remove()
    return {name: sums[name].div_(counts[name]) for name in widths}


def _sample(text: Sequence[Bitext], tokens: int, inputs: EpisodeInputs) -> Iterator[Batch]:
    """At most about so many target tokens, mixed as in training."""
    sampler = Sampler(text, inputs.data.vocabulary)
    drawn = next(sampler.steps(tokens, temperature=1, seed=0))
    return sampler.batches(dict.fromkeys(drawn), _BATCH_TOKENS)
