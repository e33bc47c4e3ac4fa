"""The version that a replica serves, which follows the store's production pointer."""

import logging
import threading
import time
from dataclasses import dataclass, field

from orchestrator.engines.translator import Translator
from orchestrator.models.lineage import Lineage
from orchestrator.store.models import StoredModel

_POLL_SECONDS = 0.5
_RETRY_SECONDS = 10

logger = logging.getLogger("ray.serve")


@dataclass(frozen=True)
class Loaded:
    number: int
    translator: Translator
    lock: threading.Lock = field(default_factory=threading.Lock)


class LiveVersion:
    """A new version replaces `current` only once it has translated something.

    The store is the only channel, so a promotion reaches every deployment of the model, on
    whichever Ray it runs, and a restarted replica comes back with the right version.
    """

    def __init__(self, model: StoredModel, pinned: int | None) -> None:
        self._model = model
        self.current = self._load(model.resolve(pinned))
        if pinned is None:
            threading.Thread(target=self._follow, daemon=True).start()

    def _load(self, number: int) -> Loaded:
        lineage = Lineage.open(self._model.lineage(number))
        translator = Translator(lineage)
        translator.translate(["1"], lineage.grafts[-1].header.trained[0])
        return Loaded(number, translator)

    def _follow(self) -> None:
        while True:
            time.sleep(_POLL_SECONDS)
            try:
                if (number := self._model.resolve(None)) != self.current.number:
                    self.current = self._load(number)
            except Exception:
                logger.exception("Still serving %s", self._model.label(self.current.number))
                time.sleep(_RETRY_SECONDS)
