"""How fast this machine is, measured in a few seconds on a thin slice of the network."""

import multiprocessing
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from orchestrator.batches.tokens import Bitext, Sentences
from orchestrator.budget.workload import Amount
from orchestrator.errors import LingraftError
from orchestrator.families.architecture import Architecture
from orchestrator.families.network import best_device, initial_weights
from orchestrator.families.shape import Shape
from orchestrator.languages import Direction
from orchestrator.plan.resources import Resources
from orchestrator.plan.settings import Training
from orchestrator.store.files import sha256
from orchestrator.training.hardware import describe
from orchestrator.training.memory import Device
from orchestrator.training.setup import TrainingSetup
from orchestrator.training.trainer import Trainer, TrainingData
from orchestrator.training.workers import SINGLE_WORKER
from orchestrator.vocabulary.vocabulary import Language, Vocabulary

_BATCH_TOKENS = {"cpu": 512, "cuda": 8192}  # enough for the cost of a token to show
_SENTENCE_TOKENS = 16  # they fill a packed row, which long ones of a single length would not
_HYPOTHESES = 256  # that a beam search multiplies at once
_FILE_BYTES = 2**25
_REFERENCE_LOOP_SECONDS = 0.02  # of `_loop` on the machine that `estimate.py` was timed on


@dataclass(frozen=True)
class Speed:
    """Seconds, except for the last two."""

    training: float  # for each multiplication of the forward pass, with its backward pass
    step: float  # for each weight, what a step costs whatever its batch
    decoding: float  # for each multiplication in float32
    storing: float  # for each byte, written and hashed
    python: float  # how many times as long as on the reference machine plain Python takes
    device: Device


def measure(shape: Shape, text: Amount, dropout: float, cpus: int | None) -> Speed:
    """In a process that ends, and so gives back its memory and the GPU."""
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            return process.submit(_measure, shape, text, dropout, cpus).result()
    except BrokenProcessPool:
        raise LingraftError(
            "the process that times this machine was killed, most likely for want of memory; "
            "`lingraft doctor PLAN` says how much the plan needs"
        ) from None


def _measure(shape: Shape, text: Amount, dropout: float, cpus: int | None) -> Speed:
    """Train one layer of each kind, with a share of the rows, and sides as long as `text`'s."""
    rows, outputs = (max(8, round(2 * n / shape.layers)) for n in (shape.rows, shape.outputs))
    thin = replace(Architecture.of(shape.size).family.shape, rows=rows, outputs=outputs)
    longer = max(sides := (text.source, text.target))
    lengths = [max(3, round(_SENTENCE_TOKENS * tokens / longer)) for tokens in sides]
    sentences = _BATCH_TOKENS[best_device().type] // lengths[1] + 2
    torch.set_num_threads(cpus or torch.get_num_threads())
    one = _step_seconds(_trainer(thin, lengths, 1, dropout), at_least=0.7)
    many = _step_seconds(_trainer(thin, lengths, sentences, dropout), at_least=3)
    per_sentence = max(many - one, many / 4) / (sentences - 1)  # the floor is against noise
    return Speed(
        training=per_sentence / thin.products(*lengths),
        step=(many - per_sentence * sentences) / thin.weights,
        decoding=_product_seconds(shape.width, shape.feed_forward),
        storing=_storing_seconds(),
        python=_seconds(_loop, at_least=0.3) / _REFERENCE_LOOP_SECONDS,
        device=describe(best_device()),
    )


def _seconds(work: Callable[[], object], at_least: float) -> float:
    """The median over `at_least` seconds, since a shared machine stalls now and then."""
    work()  # warms caches
    times = [time.perf_counter()]
    while times[-1] - times[0] < at_least:
        work()
        times.append(time.perf_counter())
    return float(np.median(np.diff(times)))


def _step_seconds(trainer: Trainer, at_least: float) -> float:
    with closing(trainer.steps(seed=0)) as steps:
        return _seconds(lambda: next(steps).tolist(), at_least)


def _trainer(shape: Shape, lengths: list[int], sentences: int, dropout: float) -> Trainer:
    """For batches of random sentences. The lengths include the frame's tokens."""
    language = Language(tag=3, output_ranges=((0, shape.outputs),))
    vocabulary = Vocabulary({"a": replace(language, output_ranges=()), "b": language}, shape.rows)
    random = np.random.default_rng(0)
    sources, targets = (
        Sentences.of(random.integers(4, shape.outputs, (sentences, length - frame)).tolist())
        for length, frame in zip(lengths, (2, 1), strict=True)
    )
    bitexts = [Bitext(Direction("a", "b"), sources, targets)]
    architecture = Architecture.of(shape.size)
    weights = initial_weights(architecture, shape.rows, seed=0)
    return Trainer(
        architecture,
        TrainingSetup(weights, dict.fromkeys(weights)),
        TrainingData(vocabulary, bitexts, bitexts),
        Training(max_steps=10**6, batch_tokens=sentences * lengths[1], dropout=dropout),
        Resources(),
        SINGLE_WORKER,
    )


def _product_seconds(width: int, feed_forward: int) -> float:
    states, matrix = (
        torch.rand(size, device=best_device())
        for size in ((_HYPOTHESES, width), (width, feed_forward))
    )
    seconds = _seconds(lambda: float((states @ matrix)[0, 0]), at_least=0.3)
    return seconds / (_HYPOTHESES * width * feed_forward)


def _storing_seconds() -> float:
    with tempfile.TemporaryDirectory() as folder:
        file, content = Path(folder, "weights"), bytes(_FILE_BYTES)
        return _seconds(lambda: (file.write_bytes(content), sha256(file)), 0.2) / _FILE_BYTES


def _loop() -> int:
    return sum(len(str(number)) for number in range(200_000))
