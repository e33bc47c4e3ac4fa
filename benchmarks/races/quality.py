"""The peer of `languages.py`: `Seq2SeqTrainer` with the better of LoRA and fine-tuning.

Each method tries its rates in runs of a tenth of the minutes, which are not timed. The entry with
the best chrF on validation text then gets all the minutes.
"""

import itertools
import time
from collections.abc import Sequence
from typing import NamedTuple

from sacrebleu import corpus_chrf

from orchestrator.batches.tokens import Bitext
from orchestrator.families.network import Network
from orchestrator.languages import Direction, Pair
from orchestrator.plan.settings import Training
from races import by_hand
from races.workload import T5, Figures, Workload

_METHODS = {"lora": by_hand.with_lora, "finetune": by_hand.with_new_rows}
_RATES = {"lora": (6e-3, 2e-2), "finetune": (1e-3, 3e-3)}
_BATCH_TOKENS = 512
_SEARCH_SHARE = 0.1
_TIMING_STEPS = 4
_VALID_PAIRS = 60


class Entry(NamedTuple):
    method: str
    rate: float


def best_peer(workload: Workload, code: str, minutes: float) -> tuple[list[str], Figures]:
    """Its translations of the test text, and its figures."""
    peer, seconds = Peer(workload, Direction("en", code)), 60 * minutes
    valid = workload.pairs("val", "en", code)
    valid = valid[:: len(valid) // _VALID_PAIRS + 1]
    chrf, step_seconds = dict[Entry, float](), dict[str, float]()
    for method, rates in _RATES.items():
        step_seconds[method] = peer.train(Entry(method, rates[0]), _TIMING_STEPS)[1] / _TIMING_STEPS
        for entry in itertools.starmap(Entry, itertools.product([method], rates)):
            steps = round(_SEARCH_SHARE * seconds / step_seconds[method])
            network, took = peer.train(entry, steps)
            step_seconds[method] = took / steps
            outputs = peer.translate(network, valid)
            chrf[entry] = corpus_chrf(outputs, [[target for _, target in valid]]).score
            print(f"{entry}: {chrf[entry]:.1f} chrF after {steps} steps", flush=True)
    best = max(chrf, key=chrf.__getitem__)
    network, took = peer.train(best, steps := round(seconds / step_seconds[best.method]))
    figures = {"took": took / 60, "steps": steps, f"{best.method}_rate": best.rate}
    return peer.translate(network, workload.pairs("test", "en", code)), figures


class Peer:
    """It gets Lingraft's tokenizer and first values for the new rows, outside its time."""

    def __init__(self, workload: Workload, direction: Direction) -> None:
        self._folder, self._direction, base = workload.folder, direction, {"pretrained": T5}
        corpus = workload.corpus(direction.target, "train", "valid", directions=[str(direction)])
        self._inputs = workload.inputs(workload.make("t5", base), base, corpus)

    def train(self, entry: Entry, steps: int) -> tuple[Network, float]:
        """Without dropout, which only slows a run this short. Also returns the steps' seconds."""
        settings = Training(max_steps=steps, batch_tokens=_BATCH_TOKENS, learning_rate=entry.rate)
        network = _METHODS[entry.method](T5, self._inputs, settings.dropout)
        trainer = by_hand.trainer(network, self._inputs, settings, self._folder)
        began = time.perf_counter()
        trainer.train()
        return network.eval(), time.perf_counter() - began

    def translate(self, network: Network, pairs: Sequence[Pair]) -> list[str]:
        vocabulary, target = self._inputs.data.vocabulary, self._direction.target
        text, frame = (
            Bitext.of(self._direction, pairs, vocabulary),
            vocabulary.frame(self._direction),
        )
        sources = [frame.around(text.sources[row]) for row in range(len(text))]
        foreign = set(range(vocabulary.size)).difference(vocabulary[target].outputs)
        outputs = by_hand.generate(network, sources, suppress_tokens=sorted(foreign))
        return list(map(vocabulary.target_tokenizer(target).decode, outputs))
