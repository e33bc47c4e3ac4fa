"""Two measures of how far the languages share one space (Lyu et al. 2020, section 5.4)."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity
from torch.nn.utils.rnn import pad_sequence

from orchestrator.engines.translator import Translator
from orchestrator.evaluation.metrics import Bleu
from orchestrator.families.network import best_device, frozen_network, stacks_of
from orchestrator.languages import Direction, Pair
from orchestrator.overlays.view import View
from orchestrator.progress import Progress, Watcher
from orchestrator.store.records import Record

_BATCH_SENTENCES = 32


class Similarity(Record):
    """The mean cosine between sentences' pooled encoder outputs."""

    translations: float
    unrelated: float  # what any two sentences reach, and the first is to be read against


class Space(Record):
    similarity: dict[str, Similarity]  # by pair of languages
    same_language_bleu: dict[str, float]  # of a language's text against its own "translation"


def measure_space(
    translator: Translator, text: Mapping[Direction, Sequence[Pair]], watch: Watcher
) -> Space:
    """For each pair with `text` that the model translates directly, in both directions."""
    lineage, task = translator.lineage, "measuring the shared space"
    able = [code for code in lineage.languages if lineage.is_direct(Direction(code, code))]
    sides: dict[Direction, list[tuple[str, ...]]] = {}
    for direction, pairs in text.items():
        if set(direction) <= set(able) and all(
            map(lineage.is_direct, (direction, direction.reverse))
        ):
            # A shared encoder is told its target, so both sides get the same: the newer language.
            order = 1 if able.index(direction.source) < able.index(direction.target) else -1
            sides[Direction(*direction[::order])] = list(zip(*pairs, strict=True))[::order]
    lines = {
        code: side
        for direction in sides
        for code, side in zip(direction, sides[direction], strict=True)
    }

    similarity, bleus, total = dict[str, Similarity](), dict[str, float](), len(sides) + len(lines)
    for direction, (sources, targets) in sides.items():
        watch(Progress(task, len(similarity), total, str(direction)))
        view = lineage.view(direction)
        echo = replace(
            view, direction=Direction(direction.target, direction.target)
        )  # on the same weights
        first, second = pooled(view, sources), pooled(echo, targets)
        similarity[str(direction)] = Similarity(
            translations=float(cosine_similarity(first, second).mean()),
            unrelated=float(cosine_similarity(first, second.roll(len(second) // 2, 0)).mean()),
        )
    for code, side in lines.items():
        watch(Progress(task, len(sides) + len(bleus), total, code))
        echoes = translator.translate(side, Direction(code, code))
        bleus[code] = Bleu(side, code).measure(echoes).score()
    watch(Progress(task, total, total, finished=True))
    return Space(similarity=similarity, same_language_bleu=bleus)


@torch.no_grad()
def pooled(view: View, sentences: Sequence[str]) -> Tensor:
    """For each sentence, the mean of the outputs at its own tokens, of the stack that reads it."""
    device = best_device()
    encoder = stacks_of(frozen_network(view.architecture, view.weights()))[0].module
    framing, frame = view.vocabulary.framing, view.frame
    reader, first = view.vocabulary.source_tokenizer(view.direction.source), len(frame.before)
    room, means = view.vocabulary.room(view.direction), []
    for start in range(0, len(sentences), _BATCH_SENTENCES):
        encoded = [
            reader.encode(line)[:room] for line in sentences[start : start + _BATCH_SENTENCES]
        ]
        rows = [torch.tensor(frame.around(ids), device=device) for ids in encoded]
        batch = pad_sequence(rows, batch_first=True, padding_value=framing.pad)
        states = encoder(input_ids=batch, attention_mask=batch != framing.pad).last_hidden_state
        means += [
            states[n, first : first + max(1, len(ids))].mean(0) for n, ids in enumerate(encoded)
        ]
    return torch.stack(means).float()
