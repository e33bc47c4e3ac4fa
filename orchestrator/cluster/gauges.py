"""A run's progress and scores as Prometheus gauges. Ray exports them, with `ray_` in front."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from orchestrator.progress import Progress
from orchestrator.store.records import Version
from orchestrator.store.standing import Standing

_SECONDS = 1.0  # Ray forgets a gauge that is not set again

_Reading = tuple[str, dict[str, str], float]  # a name, labels and a value


class Gauges:
    def __init__(self, model: str) -> None:
        self._model = model
        self._readings: dict[object, list[_Reading]] = {}

    def watch(self, progress: Progress) -> None:
        if progress.finished:
            self._readings.pop(progress.task, None)
        elif progress.total:
            values = {"progress": progress.done / progress.total, **progress.measures}
            labels = {"task": progress.task}
            self._readings[progress.task] = [(name, labels, v) for name, v in values.items()]

    def judged(self, version: Version, standing: Standing) -> None:
        """Set a version's gauges. `gate_passed` ignores ancestors, so a refusal alerts once."""
        labels, assessment = {"model_version": str(version.version)}, version.assessment
        readings: list[_Reading] = []
        if standing.gate != "unscored":
            readings.append(("gate_passed", labels, float(standing.refused != version.version)))
        for direction, score in assessment.scores["valid"].items():
            readings.append(("bleu", labels | {"direction": direction}, score.bleu))
        for direction, loss in assessment.forgetting.items():
            readings.append(("forgetting", labels | {"direction": direction}, loss.bleu))
        for trial in version.trials:
            tags = labels | {"trial": trial.label, "outcome": trial.outcome}
            readings.append(("trial_pruned_percent", tags, trial.pruned_percent))
            if trial.bleu is not None:
                readings.append(("trial_bleu", tags, trial.bleu))
        self._readings[version.version] = readings

    @contextmanager
    def exported(self) -> Iterator[None]:
        from ray.util.metrics import Gauge

        ended = threading.Event()

        @cache
        def gauge(name: str, *labels: str) -> Gauge:
            return Gauge(f"lingraft_{name}", name.replace("_", " "), ("model", *labels))

        def export() -> None:
            last_round = False
            while not last_round:
                last_round = ended.wait(_SECONDS)
                for readings in list(self._readings.values()):
                    for name, labels, value in readings:
                        gauge(name, *labels).set(value, {"model": self._model, **labels})

        thread = threading.Thread(target=export, daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()
