"""What `add` is asked for."""

import math
import re
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.errors import InputError
from orchestrator.languages import Direction, canonical, closest
from orchestrator.methods.registry import find_method
from orchestrator.plan.schema import NAME_PATTERN


@dataclass(frozen=True)
class Request:
    """Its arguments, with all text as paths."""

    model: str
    languages: tuple[str, str]
    train: Sequence[str]
    valid: Sequence[str] = ()
    test: Sequence[str] = ()
    monolingual: Sequence[str] = ()
    general: Sequence[str] = ()
    both: bool = False  # the reverse direction too
    base: str | None = None
    prompt: str | None = None
    plan: Path | None = None
    method: str | None = None
    minutes: float | None = None
    strip_accelerators: bool = False
    promote: bool = True
    dry_run: bool = False
    started: float = field(default_factory=lambda: time.monotonic())

    def __post_init__(self) -> None:
        """Refuses what is wrong in itself, before the slow imports."""
        if self.direction == self.direction.reverse:
            raise InputError(f"--from and --to are both {self.direction.source}")
        if not re.fullmatch(NAME_PATTERN, self.model):
            raise InputError(
                f"{self.model!r} is no name for a model; use up to 64 ASCII letters, digits, "
                "dots, dashes and underscores"
            )
        if self.minutes is not None and not 0 < self.minutes < math.inf:
            raise InputError("--minutes should be a number above 0; for no limit, leave it out")
        try:
            if self.method:
                find_method(self.method)
        except ValueError as error:
            raise InputError(f"--method: {error}") from None

    @property
    def direction(self) -> Direction:
        return Direction(*map(canonical, self.languages))

    @property
    def directions(self) -> list[Direction]:
        return [self.direction, self.direction.reverse] if self.both else [self.direction]

    def seconds_left(self) -> float | None:
        return self.minutes and max(1, 60 * self.minutes - (time.monotonic() - self.started))

    def among(self, directions: Iterable[Direction]) -> Direction | None:
        """The direction that is meant, or else one that would serve it, as en-pt does en-pt-BR."""
        source, target = self.direction
        found = [
            d for d in directions if closest(source, [d.source]) and closest(target, [d.target])
        ]
        return self.direction if self.direction in found else next(iter(found), None)
