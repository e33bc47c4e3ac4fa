"""Several versions on one text, side by side: what `lingraft evaluate` measures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from orchestrator.engines.translator import Translator
from orchestrator.evaluation.metric import Metric, SentenceStats, paired_p
from orchestrator.evaluation.metrics import intact_percent
from orchestrator.languages import Direction
from orchestrator.memory.memory import Memory
from orchestrator.progress import Progress, Watcher
from orchestrator.text.layer import Text, TextTranslation

_CHUNK = 256  # sentences between two reports of progress


@dataclass(frozen=True)
class System:
    """One version's translations of the text, and their statistics under each metric."""

    label: str
    outputs: list[str]
    intact: float | None
    stats: dict[str, SentenceStats]

    @classmethod
    def measure(
        cls,
        translator: Translator,
        direction: Direction,
        sources: Sequence[str],
        metrics: Mapping[str, Metric],
        watch: Watcher,
        label: str,
        memory: Memory | None = None,
    ) -> Self:
        translations, stats = list[TextTranslation](), {}
        for done in range(0, len(sources), _CHUNK):
            watch(Progress(label, done, len(sources), "translating"))
            texts = [Text(source) for source in sources[done : done + _CHUNK]]
            translations += translator.translate_texts(texts, direction, memory=memory)
        outputs = [translation.candidates[0] for translation in translations]
        for name, metric in metrics.items():
            watch(Progress(label, note=metric.title))
            stats[name] = metric.measure(outputs)
        watch(Progress(label, finished=True))
        return cls(label, outputs, intact_percent(translations), stats)

    def p_against(self, other: "System") -> float:
        """The chance of so large a difference in BLEU between systems that are equally good."""
        return paired_p([self.stats["bleu"]], [other.stats["bleu"]])

    def gains_over(self, other: "System", count: int) -> list[int]:
        """The sentences that gain most chrF, which unlike BLEU is telling for a single one."""
        gains = self.stats["chrf"].by_sentence() - other.stats["chrf"].by_sentence()
        return [int(line) for line in np.argsort(-gains, kind="stable")[:count] if gains[line] > 0]

    def worst(self, count: int) -> list[int]:
        """The sentences with the lowest chrF, apart from perfect ones."""
        scores = self.stats["chrf"].by_sentence()
        return [
            int(line) for line in np.argsort(scores, kind="stable")[:count] if scores[line] < 100
        ]
