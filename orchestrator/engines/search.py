"""Beam search by CTranslate2's rules, so that the two engines give the same translations.

- Each step ranks twice as many candidates as the beam holds. Those among the best `beam` that
  end are finished, and the best `beam` that do not end go on.
- A sentence is done once it has `beam` finished hypotheses. At its length limit, the best `beam`
  candidates are finished as they are.
- Finished hypotheses are ranked by their log probability, divided by their length to the power of
  `length_penalty`. The length counts the end marker and a forced language tag.
- A search `without_repeats` lets no hypothesis have the same `REPEATED_TOKENS` tokens twice.
"""

from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

import torch
from torch import Tensor

from orchestrator.batches.packing import upload
from orchestrator.engines.decoder import Decoder
from orchestrator.errors import LingraftError
from orchestrator.text.search import Beam, Hypothesis

Limit = int | Sequence[int]  # the most tokens in an output: for all sources, or for each

REPEATED_TOKENS = 2


class Capacity(NamedTuple):
    """What keeps an engine busy: a batch of this many sentences for each of its decoders."""

    decoders: int
    sentences: int


def limit_of_each(limit: Limit, sources: int) -> Sequence[int]:
    return [limit] * sources if isinstance(limit, int) else limit


class Overflow(LingraftError):
    """The network's output is not a number, as happens to some models in float16."""


def beam_search(
    decoder: Decoder,
    start: Sequence[int],
    stops: Sequence[int],
    beam: int,
    limits: Sequence[int],
    length_penalty: float,
    without_repeats: bool,
) -> list[Beam]:
    """For each sentence its finished hypotheses, best first, without `start` and the end marker.

    `start` is the decoder's first token, and then any that it is forced to produce. `stops`
    is the end marker, and then any pieces that finish a hypothesis and stay in it.
    """
    device, sentences, forced = decoder.tokens.device, len(limits), len(start) - 1
    vocabulary, stopping = decoder.tokens.cpu(), torch.tensor(stops)
    for token in start:
        logits = decoder.step(torch.full((sentences, 1), token, device=device))
    if not forced:  # an output has at least one token
        logits.masked_fill_(upload(torch.isin(vocabulary, stopping), device), -torch.inf)

    # These stay on the host, so that a step waits for a GPU in one place only.
    finished: list[list[tuple[float, Hypothesis]]] = [[] for _ in limits]  # each with its merit
    active = list(range(sentences))  # the sentence that each row of the tensors belongs to
    scores = torch.zeros(sentences, 1)  # [row, hypothesis]
    outputs = torch.zeros(sentences, 1, 0, dtype=torch.long)  # [row, hypothesis, position]
    for length in range(forced + 1, max(limits) + 1):
        width = scores.shape[1]
        if without_repeats and outputs.shape[2] >= REPEATED_TOKENS:
            logits.masked_fill_(upload(_repeats(outputs, vocabulary), device), -torch.inf)
        scores, parents, columns = _best_candidates(logits, scores, 2 * beam)
        tokens, rows = vocabulary[columns], torch.arange(len(active))[:, None]
        outputs = torch.cat([outputs[rows, parents], tokens[..., None]], dim=2)
        ends = torch.isin(tokens, stopping)
        if forced and length == forced + 1:  # an empty output counts only as the best candidate
            scores[:, 1:].masked_fill_(ends[:, 1:], -torch.inf)
            ends[:, 1:] = False

        at_limit = torch.tensor([length == limits[sentence] for sentence in active])
        finishing = (ends | at_limit[:, None])[:, :beam].nonzero(as_tuple=True)
        for row, score, output in zip(
            *(part.tolist() for part in (finishing[0], scores[finishing], outputs[finishing])),
            strict=True,
        ):
            output = output[:-1] if output[-1] == stops[0] else output
            merit = score / length**length_penalty
            finished[active[row]].append((merit, Hypothesis(output, score / length)))
        alive = [
            row
            for row, sentence in enumerate(active)
            if len(finished[sentence]) < beam and length < limits[sentence]
        ]
        if not alive:
            break

        active, rows = [active[row] for row in alive], rows[alive]
        ranks = ends[alive].byte().argsort(stable=True)[:, :beam]  # those that go on come first
        scores, outputs = scores.masked_fill(ends, -torch.inf)[rows, ranks], outputs[rows, ranks]
        hypotheses = rows * width + parents[rows, ranks]
        decoder.keep(upload(rows.flatten(), device), upload(hypotheses.flatten(), device))
        logits = decoder.step(upload(tokens[rows, ranks], device))
    ranked = (sorted(found, key=itemgetter(0), reverse=True) for found in finished)
    return [[hypothesis for _, hypothesis in found] for found in ranked]


def _repeats(outputs: Tensor, vocabulary: Tensor) -> Tensor:
    """[row, hypothesis, column]: whether that token would end a run that the hypothesis has."""
    runs = outputs.unfold(2, REPEATED_TOKENS, 1)  # [row, hypothesis, run, token]
    starts_alike = (runs[..., :-1] == outputs[:, :, None, 1 - REPEATED_TOKENS :]).all(3)
    columns = torch.searchsorted(vocabulary, runs[..., -1].contiguous())
    counts = torch.zeros(*outputs.shape[:2], len(vocabulary))
    return counts.scatter_add_(2, columns, starts_alike.float()) > 0


def _best_candidates(logits: Tensor, scores: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Each sentence's best continuations, on the host: their scores, hypotheses and columns."""
    totals = logits.log_softmax(2).add_(upload(scores, logits.device)[..., None]).flatten(1)
    best, places = (part.cpu() for part in totals.topk(min(count, totals.shape[1])))
    if best.isnan().any():
        raise Overflow("the network's output is not a number; serve it with precision: float32")
    return best, places // logits.shape[2], places % logits.shape[2]
