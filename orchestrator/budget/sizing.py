"""The choices that `lingraft add` makes for an episode: its method, its text and its steps."""

import math
from collections.abc import Sequence
from typing import Any

from orchestrator.budget.estimate import (
    estimates,
    preparing_seconds,
    scoring_seconds,
    validation_seconds,
)
from orchestrator.budget.speed import Speed
from orchestrator.budget.workload import Workload
from orchestrator.corpora.twins import WANTED_HELD_OUT, usual_held_out
from orchestrator.methods.delta import Delta
from orchestrator.plan.schema import Episode
from orchestrator.plan.settings import Training

MARGIN = 1.04  # an estimate may be this much too low, and the work still ends in time
# The `training` of a new episode until `choose_training` fills it in. It counts no steps.
UNCHOSEN = {"max_steps": 0}

_NEW_PASSES, _KNOWN_PASSES = 30, 6  # over the text, with and without a new language
_FEWEST_STEPS = 20
_SHORT_TOKENS = 1_000_000  # a new language with time for fewer gains by cheaper steps
_PASSES_FOR_ALL_LAYERS = 2  # with time for so many, freezing layers gains nothing
_PASSES_WITHOUT_DROPOUT = 2  # nothing is learned by heart in so few
# In so few passes a new language's translations improve to the end, even if its loss does not.
_PASSES_WITHOUT_STOPPING = 5
_STEPS_BEFORE_LARGER_BATCHES = 500
_SMALLEST_BATCH = 256  # tokens; or the network's width, since a step costs by the weights too
_PROBE_SHARE = 1 / 3  # of the episode's own steps

_WANTED_OF_CORRECTIONS = 20  # pairs to hold out; the rest are wanted in the model
_SCORING_SHARE, _PREPARING_SHARE, _VALIDATION_SHARE = 0.05, 0.2, 0.03  # of the time, at most

# Learning rates for some hundred steps on a pretrained base of width 512, as they suit t5-small:
# by whether the language is new, and whether every weight trains.
_SHORT_RATES = {(True, True): 7e-4, (True, False): 2e-3, (False, True): 3e-4, (False, False): 5e-4}
_SHORT_STEPS, _RATED_WIDTH = 500, 512
_NARROWEST = 128  # a network that is narrower still gets no higher rate


def choose_method(work: Workload, speed: Speed) -> tuple[str, str]:
    """The name of the best method, and the reason. See docs/choosing.md."""
    if work.pending.plan.base.modular:
        return "modules", "the only one for a modular base"
    training = Training(batch_tokens=max(_SMALLEST_BATCH, work.shape.width))
    for need in work.with_overrides(method="delta", training=training).memory.needs(speed.device):
        if need.role == "training" and not need.fits(speed.device):
            return (
                "lora",
                f"since delta, which learns more, does not fit: {need.describe(speed.device)}",
            )
    return "delta", (
        "which learns as fine-tuning does, and spends no steps on a probe. "
        "Other directions keep their output"
    )


def choose_text(work: Workload, speed: Speed, seconds: float | None) -> dict[str, Any]:
    """Keys for the episode's one corpus: how much to hold out, and what part there is time for."""
    [corpus], keys = work.pending.corpora, dict[str, Any]()
    pairs = work.pairs + corpus.stats["train"].dropped.get("held_out", 0)
    if seconds:
        parts = math.ceil(preparing_seconds(work, speed) / (_PREPARING_SHARE * seconds))
        keys |= {"part": [1, parts]} if parts > 1 else {}
        pairs //= parts
    if corpus.spec.valid:
        return keys
    count = usual_held_out(pairs)
    if _episode(work).continues:
        count = min(count, max(_WANTED_OF_CORRECTIONS, pairs // 20))
    if seconds:
        per_pair = scoring_seconds(work, work.train * (1 / work.train.sentences), speed)
        per_pair *= 1 + bool(work.adapted) + work.scales  # the parent translates it too
        count = min(count, max(WANTED_HELD_OUT, 10 * int(_SCORING_SHARE * seconds / per_pair / 10)))
    return keys | {"held_out": count}


def choose_savings(sized: Workload, seconds: float | None) -> dict[str, Any]:
    """Keys that give a new language more steps, if the work has time for few.

    An encoder that knows the source needs no change, and the decoder's upper half can learn the
    target. Examples for glossaries would take a third of the text.
    """
    episode, shape = _episode(sized), sized.shape
    is_short = seconds and sized.tokens < min(_SHORT_TOKENS, 0.9 * _useful_tokens(sized))
    if not (is_short and sized.new_languages and sized.pending.plan.base.pretrained):
        return {}
    writes_new = any(direction.target in sized.new_languages for direction in episode.trained)
    keys: dict[str, Any] = {"shown_terms": False} if writes_new else {}
    encoder_stays = shape.encoder_layers and sized.knows_sources and not episode.monolingual
    if episode.method_class is Delta and encoder_stays:
        if sized.passes < _PASSES_FOR_ALL_LAYERS:
            keys["frozen_layers"] = (shape.layers + shape.encoder_layers) // 2
        keys["bits"] = 4
    return keys


def has_outgrown_savings(work: Workload) -> bool:
    """Whether its steps are now too many for what `choose_savings` and no dropout were for."""
    lacks_dropout = _episode(work).training.given().get("dropout") == 0
    return (lacks_dropout and work.passes > _PASSES_WITHOUT_DROPOUT) or (
        bool(work.frozen_layers) and work.tokens > 2 * _SHORT_TOKENS
    )


def choose_training(
    work: Workload, others: Sequence[Workload], speed: Speed, seconds: float | None
) -> Workload:
    """The work with the steps that its text can use, or that fit `seconds` with the `others`.

    An episode that has steps already keeps its other settings, apart from the number of steps of
    its probe and between validations where it states them.
    """
    low, high = 0.0, _useful_tokens(work)
    if seconds is None or fits([*others, _training_on(high, work, speed)], speed, seconds):
        return _training_on(high, work, speed)
    while high - low > _SMALLEST_BATCH / 2:
        middle = (low + high) / 2
        is_in_time = fits([*others, _training_on(middle, work, speed)], speed, seconds)
        low, high = (middle, high) if is_in_time else (low, middle)
    return _training_on(low, work, speed)


def fits(work: Sequence[Workload], speed: Speed, seconds: float) -> bool:
    return seconds_to_allow(work, speed) <= seconds


def seconds_to_allow(work: Sequence[Workload], speed: Speed) -> float:
    return MARGIN * sum(cost.seconds for cost in estimates(work, speed))


def _useful_tokens(work: Workload) -> float:
    """The tokens to train on: no more than a plan's default, nor than the text can teach."""
    episode = _episode(work).model_copy(update={"training": Training()})
    usual = episode.training_settings(work.pending.plan.base, work.pairs)[1]
    passes = _NEW_PASSES if work.new_languages else _KNOWN_PASSES
    most = work.with_overrides(training=usual)
    return most.tokens if episode.continues else min(most.tokens, passes * most.epoch.target)


def _batch(tokens: float, work: Workload) -> int:
    """The tokens in a batch. Small ones give a short run more steps; corrections need few."""
    episode, batch = _episode(work), max(_SMALLEST_BATCH, work.shape.width)
    steps = _FEWEST_STEPS if episode.continues else _STEPS_BEFORE_LARGER_BATCHES
    while 2 * batch * steps <= tokens:
        batch *= 2
    usual = episode.training_settings(work.pending.plan.base, work.pairs)[1].batch_tokens
    return min(batch, usual) if _is_unchosen(episode) else usual


def _training_on(tokens: float, work: Workload, speed: Speed) -> Workload:
    episode, base = _episode(work), work.pending.plan.base
    given, method = episode.training.given(), episode.method_class
    probe, usual = episode.training_settings(base, work.pairs)
    batch = _batch(tokens, work)
    steps = max(_FEWEST_STEPS, round(tokens / batch))

    def rate(stated: dict[str, Any], default: Training, dense: bool) -> dict[str, Any]:
        """A learning rate for a short run: above a plan's default, and falling with the width."""
        if "learning_rate" in stated or episode.continues or not base.pretrained:
            return {}
        width = max(_NARROWEST, work.shape.width)
        short = _SHORT_RATES[bool(work.new_languages), dense] * _RATED_WIDTH / width
        scaled = short * min(1, _SHORT_STEPS / steps) ** 0.5
        return {"learning_rate": float(f"{max(scaled, default.learning_rate):.1g}")}

    chosen = given | {"max_steps": steps, "batch_tokens": batch} | rate(given, usual, method.dense)
    passes, is_new = steps * batch / work.epoch.target, work.new_languages and base.pretrained
    if is_new and passes <= _PASSES_WITHOUT_DROPOUT and _is_unchosen(episode):
        chosen["dropout"] = 0
    keys = {"training": Training.model_validate(chosen)}
    if method.probed and (_is_unchosen(episode) or "max_steps" in episode.probe.given()):
        stated = episode.probe.given()
        stated |= {"max_steps": math.ceil(steps * _PROBE_SHARE)} | rate(stated, probe, True)
        keys["probe"] = Training(**stated)
    work = work.with_overrides(**keys)
    if not (_is_unchosen(episode) or "validate_every" in given):
        return work
    once = work.with_overrides(training=Training.model_validate(chosen | {"validate_every": steps}))
    if is_new and passes <= _PASSES_WITHOUT_STOPPING:
        return once
    affordable = _VALIDATION_SHARE * estimates([once], speed)[0].training
    per_validation = validation_seconds(once, once.trials[0], method.dense, speed)
    validations = max(1, min(10, int(affordable / per_validation)))
    return once.with_overrides(
        training=Training.model_validate(chosen | {"validate_every": -(-steps // validations)})
    )


def _is_unchosen(episode: Episode) -> bool:
    """Whether an episode is new, and all its training settings are still to be chosen."""
    return episode.training.given() == UNCHOSEN


def _episode(work: Workload) -> Episode:
    assert isinstance(work.entry, Episode)
    return work.entry
