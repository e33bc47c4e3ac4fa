"""What the endpoint counts. Ray exports it for Prometheus, with `ray_` before each name."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ray.serve import metrics

from orchestrator.text.layer import TextTranslation

_LABELS = ("model", "model_version", "direction")
_SECONDS = [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60]


@dataclass
class Usage:
    """A request's labels and tokens, filled in as it goes. None is text that a caller chose."""

    version: int
    direction: str = "none"
    source_tokens: int = 0
    target_tokens: int = 0

    def count(self, results: Sequence[TextTranslation]) -> None:
        self.source_tokens += sum(result.source_tokens for result in results)
        self.target_tokens += sum(result.target_tokens for result in results)


class Meters:
    def __init__(self, model: str) -> None:
        self._model = model
        self._requests = metrics.Counter("lingraft_requests", "Translation requests.", _labels())
        self._errors = metrics.Counter("lingraft_errors", "Failed ones.", _labels("status"))
        self._tokens = metrics.Counter("lingraft_tokens", "Tokens translated.", _labels("side"))
        self._latency = metrics.Histogram(
            "lingraft_latency_seconds", "Time in the replica.", _SECONDS, _labels()
        )

    def record(self, usage: Usage, status: int, seconds: float) -> None:
        labels = dict(zip(_LABELS, (self._model, str(usage.version), usage.direction), strict=True))
        self._requests.inc(tags=labels)
        self._latency.observe(seconds, tags=labels)
        if status >= 400:
            self._errors.inc(tags=labels | {"status": str(status)})
        for side, tokens in (("source", usage.source_tokens), ("target", usage.target_tokens)):
            if tokens:
                self._tokens.inc(tokens, tags=labels | {"side": side})


def _labels(*more: str) -> Any:  # Ray's annotation admits only one label
    return (*_LABELS, *more)
