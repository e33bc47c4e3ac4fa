"""Wall time until t5-small translates into Czech as well as the better peer ever makes it.

Lingraft's `delta`, PEFT's LoRA and full fine-tuning get the same search, which is not timed: each
of two rates on the whole schedule, and then shorter schedules for as long as they reach the goal.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import attrgetter

from sacrebleu import corpus_bleu

from orchestrator.families.network import Network
from orchestrator.languages import Direction
from orchestrator.plan.settings import Training
from races import by_hand
from races.workload import NEW_PIECES, T5, Rounds, Workload

_WAY = Direction("en", "cs")
_BASE = {"pretrained": T5}
_VALID_PAIRS = 300
_BATCH_TOKENS = 384
_SCHEDULES = (50, 40, 30, 20)  # steps

_OURS = "delta"
_PEERS = {"lora": by_hand.with_lora, "finetune": by_hand.with_new_rows}
_RATES = {"lora": (6e-3, 2e-2), "finetune": (3e-3, 1e-2), _OURS: (1e-3, 3e-3)}


@dataclass(frozen=True)
class Entry:
    method: str
    rate: float
    steps: int = _SCHEDULES[0]

    @property
    def training(self) -> Training:
        """Without dropout, which only slows a run this short."""
        return Training(
            max_steps=self.steps,
            batch_tokens=_BATCH_TOKENS,
            learning_rate=self.rate,
            validate_every=self.steps,
        )


@dataclass(frozen=True)
class Run:
    entry: Entry
    bleu: float
    seconds: float


Runner = Callable[[Entry], Run]

# The two that the search chooses. `--quick` times them without searching again.
_WINNERS = Entry("finetune", 3e-3), Entry(_OURS, 1e-3, steps=20)


def rounds(workload: Workload) -> Rounds:
    run = Race(workload).run
    theirs, our_entry = _WINNERS if workload.quick else search(run)
    while True:
        peer = run(theirs)
        for steps in sorted(steps for steps in _SCHEDULES if steps >= our_entry.steps):
            if (ours := run(replace(our_entry, steps=steps))).bleu >= peer.bleu:
                break
        yield {
            "time_to_quality_speedup": peer.seconds / ours.seconds if ours.bleu >= peer.bleu else 0,
            "peer_bleu": peer.bleu,
            "peer_seconds": peer.seconds,
            "our_steps": ours.entry.steps,
            "our_bleu": ours.bleu,
            "our_seconds": ours.seconds,
        }


def search(run: Runner) -> tuple[Entry, Entry]:
    """The quickest way to the peers' best BLEU, for them and for Lingraft."""
    best = {
        method: max((run(Entry(method, rate)) for rate in rates), key=attrgetter("bleu"))
        for method, rates in _RATES.items()
    }
    ours, peer = best.pop(_OURS), max(best.values(), key=attrgetter("bleu"))
    return _shortest(run, peer.entry, peer.bleu), _shortest(run, ours.entry, peer.bleu)


def _shortest(run: Runner, entry: Entry, goal: float) -> Entry:
    for steps in _SCHEDULES[1:]:
        if run(shorter := replace(entry, steps=steps)).bleu < goal:
            break
        entry = shorter
    return entry


class Race:
    """Trains an entry, and scores it on the first of Multi30k's validation pairs."""

    def __init__(self, workload: Workload) -> None:
        self._workload, model = workload, workload.make("t5", _BASE)
        sources, self._references = zip(*workload.pairs("val", *_WAY)[:_VALID_PAIRS], strict=True)
        for code, lines in zip(_WAY, (sources, self._references), strict=True):
            (workload.folder / f"valid.{code}").write_text("\n".join(lines), encoding="utf-8")
        self._corpus = workload.corpus(
            _WAY.target, "train", valid=str(workload.folder / "valid"), directions=[str(_WAY)]
        )
        self._inputs = workload.inputs(model, _BASE, self._corpus)

    def run(self, entry: Entry) -> Run:
        made = self._ours(entry) if entry.method == _OURS else self._peer(entry)
        print(f"{entry}: BLEU {made.bleu:.1f} in {made.seconds:.0f} s", flush=True)
        return made

    def _ours(self, entry: Entry) -> Run:
        """The whole of `lingraft run` is timed."""
        episode = {"name": "czech", "method": _OURS, "bits": 4, "vocabulary_size": NEW_PIECES}
        episode |= {"corpora": [self._corpus], "training": entry.training.model_dump()}
        made, seconds = self._workload.time_run("t5", _BASE, episode)
        return Run(entry, made.assessment.scores["valid"][str(_WAY)].bleu, seconds)

    def _peer(self, entry: Entry) -> Run:
        """Loading, training and translating are timed. Imports and the tokenizer are not."""
        began = time.perf_counter()
        network = _PEERS[entry.method](T5, self._inputs, entry.training.dropout)
        by_hand.trainer(network, self._inputs, entry.training, self._workload.folder).train()
        return Run(entry, self._bleu(network.eval()), time.perf_counter() - began)

    def _bleu(self, network: Network) -> float:
        vocabulary, [text] = self._inputs.data.vocabulary, self._inputs.data.valid
        frame, writer = vocabulary.frame(_WAY), vocabulary.target_tokenizer(_WAY.target)
        sources = [frame.around(text.sources[row]) for row in range(len(text))]
        foreign = set(range(vocabulary.size)).difference(vocabulary[_WAY.target].outputs)
        outputs = by_hand.generate(network, sources, suppress_tokens=sorted(foreign))
        return corpus_bleu(list(map(writer.decode, outputs)), [self._references]).score
