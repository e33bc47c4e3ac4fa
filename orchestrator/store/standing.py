"""Where a version stands with the gate. Whatever shows or acts on a verdict goes through this."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Self

from orchestrator.store.records import Verdict, Version

Answer = Literal["pending", "unscored", "passed", "refused"]
Overruling = Literal["forced", "unenforced"]

_OVERRULED_BRIEFLY = {"forced": "forced", "unenforced": "not enforced"}
_OVERRULED = {
    "forced": "was accepted by force",
    "unenforced": "was accepted because its plan does not enforce the gate",
}


@dataclass(frozen=True)
class Standing:
    """A version holds its ancestors' overlays too, so a refusal of one of them counts for it."""

    version: int
    gate: Answer
    refused: int | None = None  # the version whose verdict refuses this one: itself or an ancestor
    overruled: Overruling | None = None  # why it may be in production all the same

    @classmethod
    def of(
        cls,
        ancestry: Sequence[Version],
        verdicts: Mapping[int, Verdict | None],
        forced: Collection[int],
    ) -> Self:
        """The standing of the last of `ancestry`. `forced` has all that forced versions include."""
        version, number = ancestry[-1], ancestry[-1].version
        refusals: dict[int, Overruling | None] = {}  # the nearest first
        for included in (ancestor.version for ancestor in reversed(ancestry)):
            if (verdict := verdicts[included]) and not verdict.passed:
                by_plan: Overruling | None = None if verdict.enforced else "unenforced"
                refusals[included] = "forced" if included in forced else by_plan
        if binding := [included for included, overruled in refusals.items() if not overruled]:
            return cls(number, "refused", binding[0])
        # A version from `remember` gets no verdict, and stands as the weights that it has.
        judged = number if version.has_overlay else ancestry[-2].version
        if verdicts[judged] is None:
            return cls(number, "pending", overruled="forced" if judged in forced else None)
        if refusals:
            return cls(number, "refused", *next(iter(refusals.items())))
        return cls(number, "passed" if version.assessment.scores["valid"] else "unscored")

    @property
    def is_accepted(self) -> bool:
        """Whether it may be promoted without `--force`, and later episodes may build on it."""
        return self.gate in ("passed", "unscored") or self.overruled is not None

    @property
    def label(self) -> str:
        """The standing in a table: `passed`, or `includes refused @3, forced`."""
        words: str = "not scored" if self.gate == "unscored" else self.gate
        if self.refused not in (None, self.version):
            words = f"includes refused @{self.refused}"
        return f"{words}, {_OVERRULED_BRIEFLY[self.overruled]}" if self.overruled else words

    @property
    def predicate(self) -> str:
        """What follows the version's name in a sentence."""
        words = {
            "pending": "has not been judged by the gate yet",
            "unscored": "was not scored",
            "passed": "passed the gate",
            "refused": "was refused by the gate",
        }[self.gate]
        if self.refused not in (None, self.version):
            words = f"includes version {self.refused}, which {words}"
        return f"{words} but {_OVERRULED[self.overruled]}" if self.overruled else words
