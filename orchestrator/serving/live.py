"""The versions that a replica serves: the one in production, and any that callers pin."""

import logging
import threading
import time
from dataclasses import dataclass
from functools import cached_property, lru_cache

from orchestrator.corpora.heldout import load_held_out
from orchestrator.corpora.identification import Detector, samples_of
from orchestrator.engines.pool import EnginePool
from orchestrator.engines.translator import Translator
from orchestrator.errors import InputError
from orchestrator.languages import everyday
from orchestrator.store.models import StoredModel

_POLL_SECONDS = 0.2
_S3_POLL_SECONDS = 2.0
_RETRY_SECONDS = 30
_PINNED_VERSIONS = 8

logger = logging.getLogger("ray.serve")


@dataclass(frozen=True, eq=False)
class Served:
    number: int
    translator: Translator

    @cached_property
    def detector(self) -> Detector:
        lineage = self.translator.lineage
        return Detector(lineage.vocabulary.languages, samples_of(load_held_out(lineage.folders)))

    @cached_property
    def listed_codes(self) -> dict[str, str]:
        """Each language's code in answers: the one that clients know, if it leads back to it."""
        vocabulary = self.translator.lineage.vocabulary
        known = {name: everyday(name) for name in vocabulary.languages}
        return {
            name: code if vocabulary.find(code) == name else name for name, code in known.items()
        }


class LiveModel:
    """A model's loaded versions. A new one replaces `current` once it has translated something.

    The store is the only channel, so a promotion reaches every deployment of the model, on
    whichever Ray it runs, and a restarted replica comes back with the right version.
    """

    def __init__(self, model: StoredModel, fixed: int | None, memory: int) -> None:
        self.name = model.name
        self.model = model
        self._pool = EnginePool(memory=memory)
        self._pinned = lru_cache(_PINNED_VERSIONS)(self._open)
        self._poll = _POLL_SECONDS if model.store.path else _S3_POLL_SECONDS
        self._offered_in = lru_cache(1)(self._offered)
        self.current = self._warm(model.resolve(fixed))
        if fixed is None:
            threading.Thread(target=self._follow, daemon=True).start()

    def offered(self) -> list[int]:
        """The versions that a caller may pin, which are none that the gate holds back."""
        return self._offered_in(time.monotonic() // self._poll, self.current.number)

    def _offered(self, period: float, current: int) -> list[int]:
        model, promoted = self.model, {current, *self.model.promotions().stack}
        standings = model.standings(model.numbers())
        return [n for n, standing in standings.items() if n in promoted or standing.is_accepted]

    def pinned(self, number: int) -> Served:
        if number not in (offered := self.offered()):
            listed = ", ".join(map(str, offered))
            raise InputError(f"version {number} is not served; the versions are {listed}")
        return self._pinned(number)

    def _open(self, number: int) -> Served:
        translator = Translator.served(self.model, number, self._pool)
        return Served(number, translator.with_engines_assigned())

    def _warm(self, number: int) -> Served:
        served = self._open(number)
        served.translator.try_out()
        if warning := self.model.gate_warning(number):
            logger.warning("%s", warning)
        return served

    def _follow(self) -> None:
        failed, retry_at = None, 0.0
        while True:
            time.sleep(self._poll)
            number = None
            try:
                number = self.model.resolve(None)
                if number != self.current.number and (
                    number != failed or time.monotonic() > retry_at
                ):
                    self.current = self._warm(number)
            except Exception:
                if time.monotonic() > retry_at:
                    logger.exception("Still serving %s", self.model.label(self.current.number))
                failed, retry_at = number, time.monotonic() + _RETRY_SECONDS
