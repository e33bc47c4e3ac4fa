"""The peer of `languages.py`: `Seq2SeqTrainer` with the better of LoRA and fine-tuning.

Each method tries its rates in short runs, which are not timed. The entry with the lowest loss on
validation text then gets all the minutes.
"""

import time
from typing import NamedTuple

import torch

from orchestrator.batches.tokens import Bitext
from orchestrator.families.network import Network
from orchestrator.languages import Direction
from orchestrator.plan.settings import Training
from races import by_hand
from races.workload import T5, Figures, Workload

_METHODS = {"lora": by_hand.with_lora, "finetune": by_hand.with_new_rows}
_RATES = {"lora": (6e-3, 2e-2), "finetune": (1e-3, 3e-3)}
_BATCH_TOKENS = 512
_SEARCH_STEPS = 40
_TIMING_STEPS = 10
_VALID_PAIRS = 200


class Entry(NamedTuple):
    method: str
    rate: float


def best_entry(peer: "Peer") -> Entry:
    losses = {}
    for method, rates in _RATES.items():
        for entry in (Entry(method, rate) for rate in rates):
            losses[entry] = peer.valid_loss(peer.train(entry, _SEARCH_STEPS)[0])
            print(f"{entry}: validation loss {losses[entry]:.3f}", flush=True)
    return min(losses, key=losses.__getitem__)


def within(minutes: float, peer: "Peer", entry: Entry) -> tuple[list[str], Figures]:
    """Its translations of the test text, and its figures. Only its steps are timed."""
    steps = round(60 * minutes * _TIMING_STEPS / peer.train(entry, _TIMING_STEPS)[1])
    network, took = peer.train(entry, steps)
    figures = {"took": took / 60, "steps": steps, f"{entry.method}_rate": entry.rate}
    return peer.translate_test(network), figures


class Peer:
    """It gets Lingraft's tokenizer and first values for the new rows, outside its time."""

    def __init__(self, workload: Workload, direction: Direction) -> None:
        self._workload, self._direction, base = workload, direction, {"pretrained": T5}
        corpus = workload.corpus(direction.target, "train", "valid", directions=[str(direction)])
        self._inputs = workload.inputs(workload.make("t5", base), base, corpus)

    def train(self, entry: Entry, steps: int) -> tuple[Network, float]:
        """Without dropout, which only slows a run this short. Also returns the steps' seconds."""
        settings = Training(max_steps=steps, batch_tokens=_BATCH_TOKENS, learning_rate=entry.rate)
        network = _METHODS[entry.method](T5, self._inputs, settings.dropout)
        trainer = by_hand.trainer(network, self._inputs, settings, self._workload.folder)
        began = time.perf_counter()
        trainer.train()
        return network.eval(), time.perf_counter() - began

    @torch.inference_mode()
    def valid_loss(self, network: Network) -> float:
        examples = by_hand.examples_of(self._inputs, self._inputs.data.valid)[:_VALID_PAIRS]
        batch = by_hand.collate(self._inputs, examples)
        return float(network(**{key: ids.to(network.device) for key, ids in batch.items()}).loss)

    def translate_test(self, network: Network) -> list[str]:
        pairs = self._workload.pairs("test", *self._direction)
        vocabulary, target = self._inputs.data.vocabulary, self._direction.target
        text, frame = (
            Bitext.of(self._direction, pairs, vocabulary),
            vocabulary.frame(self._direction),
        )
        sources = [frame.around(text.sources[row]) for row in range(len(text))]
        foreign = set(range(vocabulary.size)).difference(vocabulary[target].outputs)
        outputs = by_hand.generate(network, sources, suppress_tokens=sorted(foreign))
        return list(map(vocabulary.target_tokenizer(target).decode, outputs))
