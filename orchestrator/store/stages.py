"""Stages: results kept under the hash of their inputs, so that resuming is skipping."""

from dataclasses import dataclass
from pathlib import Path

from orchestrator.store.files import fingerprint


@dataclass(frozen=True)
class Stages:
    """The working folder of a model. A stage is finished exactly when its path exists."""

    folder: Path

    def path(self, kind: str, *inputs: object) -> Path:
        return self.folder / f"{kind}-{fingerprint(*inputs)}"
