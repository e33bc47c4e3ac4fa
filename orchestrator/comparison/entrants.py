"""From `--methods` to the episodes that each entrant runs."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from orchestrator.errors import InputError
from orchestrator.methods.method import Method
from orchestrator.methods.registry import METHODS, find_method
from orchestrator.plan.schema import Episode, Plan
from orchestrator.plan.settings import Training

_EXPONENTS = (0, 1, -1, 2, -2)  # trial n multiplies the usual value by factor ** exponent
_OTHER_KEYS = ("retention", "seed", "init_from")


@dataclass(frozen=True)
class Entrant:
    """A method, with any settings written after its name, as in `delta:bits=4`."""

    method: str
    settings: tuple[tuple[str, str], ...] = ()

    @classmethod
    def parse(cls, text: str) -> "Entrant":
        method, *parts = (part.strip() for part in text.split(":"))
        try:
            method_keys = find_method(method).model_fields
        except ValueError as error:
            raise InputError(str(error)) from None
        settings = [part.partition("=")[::2] for part in parts]
        keys = dict.fromkeys([*method_keys, *_OTHER_KEYS, *Training.model_fields])
        for key, value in settings:
            if key not in keys or not value:
                raise InputError(
                    f"{text}: write {method}:KEY=VALUE, with one of the keys {', '.join(keys)}"
                )
        return cls(method, tuple(settings))

    def __str__(self) -> str:
        return ":".join([self.method, *map("=".join, self.settings)])

    def size_reference(self, others: Iterable["Entrant"]) -> "Entrant | None":
        """The most similar BVP entrant. If this one states no size, it takes that one's ratio."""
        is_sized = dict(self.settings).keys() & {"ratio", "rank"}
        if is_sized or "ratio" not in METHODS[self.method].model_fields:
            return None
        stated = set(self.settings)
        size = {item for item in stated if item[0] in ("a", "b")}
        bvps = [other for other in others if other.method == "bvp" and size <= set(other.settings)]
        return min(bvps, key=lambda other: len(stated ^ set(other.settings)), default=None)


def entrants_of(methods: str, episodes: Sequence[Episode]) -> list[Entrant]:
    """Parse `--methods`. A method with a `b` is entered once for each b that the plan tunes."""
    sizes = dict.fromkeys(b for episode in episodes for b in episode.axes.get("b", ()))
    entrants = []
    for entrant in map(Entrant.parse, methods.split(",")):
        is_sized = dict(entrant.settings).keys() & {"b", "ratio", "rank"}
        if sizes and "b" in METHODS[entrant.method].model_fields and not is_sized:
            entrants += [
                Entrant(entrant.method, (*entrant.settings, ("b", f"{b:g}"))) for b in sizes
            ]
        else:
            entrants.append(entrant)
    return list(dict.fromkeys(entrants))


def plan_of(entrant: Entrant, plan: Plan, first: int, trials: int, ratios: Sequence[float]) -> Plan:
    """The plan with the entrant's method from episode `first` on, at `ratios` if given."""
    episodes = list(plan.episodes)
    for place, episode in enumerate(episodes[first:]):
        try:
            ratio = ratios[place] if ratios else None
            episodes[first + place] = _with_entrant(episode, entrant, plan, trials, ratio)
        except ValidationError as error:
            problem = error.errors()[0]
            where = "".join(f"{key}: " for key in problem["loc"][-1:])
            message = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
            raise InputError(f"{entrant}: {where}{message}") from None
    return plan.model_copy(update={"episodes": tuple(episodes)})


def _with_entrant(
    episode: Episode, entrant: Entrant, plan: Plan, trials: int, ratio: float | None
) -> Episode:
    """The episode under another method, with as many steps as its probe and own phase had."""
    method, settings = METHODS[entrant.method], dict(entrant.settings)
    foreign = episode.method_class.model_fields.keys() - method.model_fields.keys() - {"init_from"}
    foreign |= {"init_from"} if method.random_init else set()
    foreign |= set() if episode.retention in method.retentions else {"retention"}
    fields: dict[str, Any] = {k: getattr(episode, k) for k in episode.model_fields_set - foreign}
    probe, phase = episode.training_settings(plan.base)
    had_probe, has_probe = episode.method_class.probed, method.probed
    steps = phase.max_steps + (probe.max_steps if had_probe else 0)
    probe_steps = probe.max_steps if had_probe else steps // 2
    training = {key: value for key, value in settings.items() if key in Training.model_fields}
    fields |= {key: value for key, value in settings.items() if key not in training}
    fields |= {"ratio": round(ratio, 2)} if ratio else {}
    given, axes = episode.training.given(), episode.axes
    # The plan's rates suit its own method; a dense one needs lower rates than a sparse one.
    scale = _usual_rate(entrant.method, episode, plan) / _usual_rate(episode.method, episode, plan)
    if "learning_rate" in given:
        given["learning_rate"] = _rounded(given["learning_rate"] * scale)
    if "learning_rate" in axes:
        axes["learning_rate"] = [_rounded(rate * scale) for rate in axes["learning_rate"]]
    fields |= {
        "method": entrant.method,
        "probe": probe.override({"max_steps": probe_steps}).model_dump(exclude_none=True)
        if has_probe
        else {},
        "training": given | {"max_steps": steps - probe_steps if has_probe else steps} | training,
        "tune": {},
        "search": "each",
        "memory": False,  # methods are compared by the model's own scores
    }
    untuned = Episode.model_validate(fields)
    grid = {k: v for k, v in axes.items() if k in Training.model_fields.keys() - training}
    return Episode.model_validate(fields | {"tune": grid or _grid(untuned, settings, plan, trials)})


def _grid(episode: Episode, pinned: Container[str], plan: Plan, trials: int) -> dict[str, Any]:
    """Values to try for the method's main setting or, if the entrant fixes that, the rate."""
    values: dict[str, Any] = dict(episode.training_settings(plan.base)[1]) | episode.candidates[0]
    for key, factor in (episode.method_class.tuning, Method.tuning):
        if key not in pinned:
            return {key: [_rounded(values[key] * factor**power) for power in _EXPONENTS[:trials]]}
    return {}


def _usual_rate(method: str, episode: Episode, plan: Plan) -> float:
    bare = episode.model_copy(update={"method": method, "training": Training()})
    return bare.training_settings(plan.base)[1].learning_rate


def _rounded(value: float) -> float:
    return float(f"{value:.6g}")
