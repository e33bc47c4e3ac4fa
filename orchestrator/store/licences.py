"""The licence of a pretrained base, which binds every version that is built on it."""

from dataclasses import dataclass
from typing import Self

from orchestrator.store.models import StoredModel
from orchestrator.store.records import Version

NLLB_LICENCE = "cc-by-nc-4.0"


@dataclass(frozen=True)
class Licence:
    checkpoint: str
    names: tuple[str, ...]  # as the hub spells them; empty if none was found

    @classmethod
    def of(cls, model: StoredModel, version: Version) -> Self | None:
        """The licence of a version's base, or None for a base that Lingraft trained."""
        base = model.ancestry(version.version)[0]
        if not (checkpoint := str(base.settings.get("pretrained") or "")):
            return None
        by_name = NLLB_LICENCE if "nllb" in checkpoint.lower() else None  # if none was recorded
        recorded = base.settings.get("license", by_name)
        return cls(checkpoint, tuple(str(recorded).split(", ")) if recorded else ())

    @property
    def name(self) -> str:
        return ", ".join(self.names) or "unknown"

    def __str__(self) -> str:
        if not self.names:
            return f"It builds on {self.checkpoint}, whose licence applies but is not recorded."
        is_non_commercial = any("nc" in name.split("-") for name in self.names)
        limit = ": non-commercial use only" if is_non_commercial else ""
        return f"It builds on {self.checkpoint}, whose licence applies ({self.name}{limit})."
