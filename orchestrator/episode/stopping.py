"""Early stopping of the trials that fall behind, on Ray Tune and without it."""

from collections.abc import Sequence

from orchestrator.plan.settings import Training
from orchestrator.store.records import Point

GRACE = 0.2  # the share of its steps that every trial gets
MARGIN = 0.02  # nats per token: about 2% of perplexity
WIDE_MARGIN = 0.25  # between different training settings: a high rate trails until it decays


class StopWhenBehind:
    """Stops a trial whose validation loss trails the best seen at the same step by `MARGIN`.

    ASHA would stop a fixed share of the trials however close they are, and with them the small
    b that does as well as a large one, which is the very trial that we are looking for.
    """

    def __init__(self, settings: Sequence[Training], stops: bool = True) -> None:
        self.curves: list[list[Point]] = [[] for _ in settings]
        self._settings, self._stops = settings, stops

    def observe(self, index: int, point: Point) -> bool:
        """Record a validation, and say whether the trial should go on."""
        # A trial that has lost a worker reports its earlier validations again.
        self.curves[index] = [*(p for p in self.curves[index] if p.step < point.step), point]
        observed, loss = self._settings[index], min(p.valid_loss for p in self.curves[index])
        if not (self._stops and GRACE * observed.max_steps <= point.step < observed.max_steps):
            return True
        return all(
            loss <= rival.valid_loss + (MARGIN if settings == observed else WIDE_MARGIN)
            for settings, curve in zip(self._settings, self.curves, strict=True)
            for rival in curve
            if rival.step <= point.step and settings.max_steps == observed.max_steps
        )
