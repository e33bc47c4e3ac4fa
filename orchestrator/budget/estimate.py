"""From workloads and a machine's speed to time, memory and disk, for `check` and `add`.

The constants were fitted to `t5-small` on two cores of an Intel Ice Lake Xeon, the reference
machine. `Speed.python` scales those that are in seconds.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from orchestrator.budget.speed import Speed, measure
from orchestrator.budget.workload import Amount, Workload
from orchestrator.engines.translator import BEAM
from orchestrator.episode.memory import Need
from orchestrator.methods.delta import Delta
from orchestrator.methods.regmean import tokens_to_read
from orchestrator.plan.entry import Base
from orchestrator.plan.settings import Training
from orchestrator.precision import BYTES
from orchestrator.training.memory import Device

_START_SECONDS = 20  # Ray, the first worker's imports, and MLflow's database
_PHASE_SECONDS = 2  # handing a phase to the worker, which is kept from one to the next
_TUNE_SECONDS = 30  # Ray Tune, and the processes that train and score its trials
_VERSION_SECONDS = 5  # the gate and the record in MLflow
_PAIR_SECONDS = 6e-4  # finding a training pair's protected spans, tokenising and aligning it
_SCORED_SECONDS = 8e-3  # the text layer and the metrics, for a sentence

_BESIDE_RAY = 1.1  # a step's time beside Ray's own processes
# The work on the weights in a step, as multiples of `Speed.step`: under a mask or with frozen
# layers, with all weights, and with a penalty or a quantisation that goes over them all again.
_SPARSE_STEP, _DENSE_STEP, _REGULARISED_STEP = 0.7, 1.4, 1.7
_PADDING_PER_TOKEN, _LONGEST_PADDED = 0.003, 60  # long sentences fill a packed row less well
_SEARCH_WASTE = 2.5  # a search runs on for the longest hypothesis, in batches that shrink
_IN_HASTE, _FORCED = 0.12, 0.23  # greedy int8 and forced decoding, as shares of a search's time
_STEERED = 0.5  # scoring with a memory, as a share of the time without
_VALIDATION_BATCHES = 20
_LOADS = 12  # how often an entry reads or writes the whole network, training aside
_SCALE_LOADS = 4  # and for each scale of its overlay that it tries


@dataclass(frozen=True)
class Estimate:
    """Of one entry."""

    training: float  # seconds
    scoring: float
    other: float  # starting, tokenising, loading and storing
    kept: int  # bytes that stay in the store
    passing: int  # bytes of checkpoints and copies, which go when the entry is done
    memory: list[Need]
    device: Device  # that the memory is for

    @property
    def seconds(self) -> float:
        return self.training + self.scoring + self.other


class _Phase(NamedTuple):
    """One run of the training loop."""

    settings: Training
    dense: bool  # it trains all the layers
    step_cost: float


def speed_for(work: Sequence[Workload]) -> Speed:
    """Measured on the last entry's network and text."""
    last = work[-1]
    text = last.train if last.train.sentences else Amount(1, 20, 20)
    dropout = max((trial.dropout for trial in last.trials), default=0)
    return measure(last.shape, text, dropout, last.pending.plan.resources.training.cpus)


def estimates(work: Sequence[Workload], speed: Speed) -> list[Estimate]:
    """If one worker does it all, and no trial stops early."""
    found = []
    for index, workload in enumerate(work):
        network, overlay = 4 * workload.shape.weights, _overlay_bytes(workload)
        phases = [*_phases(workload), *(_phases(workload.first_run) if workload.first_run else ())]
        fixed = _START_SECONDS * (index == 0) + _VERSION_SECONDS + _PHASE_SECONDS * len(phases)
        fixed += _TUNE_SECONDS * (len(workload.trials) > 1)
        # The overlay of each trial, and the probe's weights.
        kept = overlay * max(1, len(workload.trials)) + network * bool(workload.probe)
        # A checkpoint is written before the last is removed.
        passing = [2 * _checkpoint_bytes(workload, p.dense) for p in phases if _saves(p.settings)]
        found.append(
            Estimate(
                training=sum(_phase_seconds(workload, phase, speed) for phase in phases)
                + _merging_seconds(workload, speed),
                scoring=scoring_seconds(workload, _translated(workload), speed),
                other=fixed * speed.python
                + preparing_seconds(workload, speed)
                + (_LOADS + _SCALE_LOADS * workload.scales) * network * speed.storing,
                kept=round(kept + 4 * (workload.train.source + workload.train.target)),
                passing=round(max(passing, default=0)),
                memory=workload.memory.needs(speed.device),
                device=speed.device,
            )
        )
    return found


def peak_bytes(found: Sequence[Estimate]) -> int:
    return sum(estimate.kept for estimate in found) + max(
        (estimate.passing for estimate in found), default=0
    )


def scoring_seconds(work: Workload, text: Amount, speed: Speed) -> float:
    products = work.shape.products(text.source, text.target * BEAM * _SEARCH_WASTE)
    return products * speed.decoding + text.sentences * _SCORED_SECONDS * speed.python


def preparing_seconds(work: Workload, speed: Speed) -> float:
    return work.pairs * _PAIR_SECONDS * speed.python


def validation_seconds(work: Workload, settings: Training, dense: bool, speed: Speed) -> float:
    """One validation during training, with the checkpoint that follows it."""
    valid = sum(work.valid.values(), Amount())
    valid *= min(1, _VALIDATION_BATCHES * settings.batch_tokens / valid.target)
    forward = work.shape.products(valid.source, valid.target) * speed.training / 3
    return forward + _checkpoint_bytes(work, dense) * speed.storing


def _translated(work: Workload) -> Amount:
    """All that it decodes, as the text that would take as long to translate as it is served."""
    general = work.anchors * (_IN_HASTE + _FORCED) + work.general * (1 + _FORCED)
    again = work.scales + _STEERED * work.entry.memory
    return work.scored + work.synthetic + general + sum(work.valid.values(), Amount()) * again


def _phases(work: Workload) -> list[_Phase]:
    probe = [_Phase(work.probe, True, _DENSE_STEP)] if work.probe else []
    return probe + [_Phase(trial, _is_dense(work), _step_cost(work)) for trial in work.trials]


def _step_cost(work: Workload) -> float:
    if not _is_dense(work):
        return _SPARSE_STEP
    if isinstance(entry := work.entry, Base):
        return _DENSE_STEP
    trained = entry.largest_method.trainable_share(work.shape)
    return _REGULARISED_STEP if trained.copies or trained.keeps_old else _DENSE_STEP


def _phase_seconds(work: Workload, phase: _Phase, speed: Speed) -> float:
    settings = phase.settings
    batch = work.train * (settings.batch_tokens / work.train.target)
    step = work.shape.weights * speed.step * phase.step_cost
    products = work.shape.training_products(batch.source, batch.target, work.frozen_layers)
    padding = _PADDING_PER_TOKEN * min(_LONGEST_PADDED, work.train.target / work.train.sentences)
    step += products * (1 + padding) * speed.training / 3
    step *= work.batches_per_step * _BESIDE_RAY
    validations = -(-settings.max_steps // settings.interval)
    validation = validation_seconds(work, settings, phase.dense, speed)
    return settings.max_steps * step + validations * validation


def _merging_seconds(work: Workload, speed: Speed) -> float:
    """RegMean reads two samples of text, at three quarters of the cost of training on them."""
    entry = work.entry
    if isinstance(entry, Base) or entry.method_class is not Delta or not work.anchors.target:
        return 0
    most = tokens_to_read(work.shape.feed_forward)
    read = sum((text * min(1, most / text.target) for text in (work.train, work.anchors)), Amount())
    return work.shape.products(read.source, read.target) * speed.training * 0.75 * len(work.trials)


def _is_dense(work: Workload) -> bool:
    entry = work.entry
    return isinstance(entry, Base) or (entry.method_class.dense and not work.frozen_layers)


def _saves(settings: Training) -> bool:
    return settings.interval < settings.max_steps


def _checkpoint_bytes(work: Workload, dense: bool) -> float:
    """The trained values, Adam's two moments, and the best values so far."""
    if work.frozen_layers:
        trained = work.shape.matrices_after(work.frozen_layers) + work.new_rows * work.shape.width
        return 16 * trained
    return 4 * (4 * work.shape.weights if dense else _overlay_bytes(work))


def _overlay_bytes(work: Workload) -> float:
    entry, shape = work.entry, work.shape
    rows = 4 * work.new_rows * shape.width
    if isinstance(entry, Base):
        stacks = len(entry.languages) if entry.modular else 1
        return BYTES[work.memory.base.stored_as] * (shape.weights + (stacks - 1) * shape.matrices)
    method = entry.largest_method
    if isinstance(method, Delta):
        changed = shape.matrices_after(work.frozen_layers) if work.frozen_layers else shape.weights
        return rows + changed * method.bits / 8
    if method.dense:
        return 4 * shape.weights
    # A mask takes a bit for each weight, besides its values.
    mask_bytes = 0 if method.adds_modules else 1 / 8
    return rows + (4 * method.trained_share(shape) + mask_bytes) * shape.matrices
