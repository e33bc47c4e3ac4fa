"""What an overlay costs the directions that the model had, beyond their validation text."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from orchestrator.corpora.heldout import GENERAL, HELD_OUT_FILE, KeptText, load_renamed, load_texts
from orchestrator.evaluation.evaluator import Evaluator
from orchestrator.evaluation.gate import FEWEST_SENTENCES
from orchestrator.evaluation.general import Unmeasured, changed_directions, general_loss
from orchestrator.evaluation.generalist import Generalist
from orchestrator.evaluation.guards import guards, validation_entries
from orchestrator.languages import Direction
from orchestrator.plan.entry import Base
from orchestrator.plan.schema import Episode
from orchestrator.progress import Progress, Watcher
from orchestrator.store.models import StoredModel
from orchestrator.store.records import Assessment, GeneralLoss, Version
from orchestrator.store.stages import Stage


@dataclass(frozen=True)
class Harm:
    """Measures an entry's overlay on earlier validation text and on general text."""

    entry: Base | Episode
    model: StoredModel
    earlier: Sequence[Version]  # those whose overlays the evaluator's parent has
    evaluator: Evaluator
    data: Stage  # has the entry's held-out text

    def added_to(
        self, assessment: Assessment, watch: Watcher, only: Sequence[Direction] | None = None
    ) -> Assessment:
        """The assessment with guards and general losses, for all directions or `only` some."""
        texts = [text for text in self._texts if only is None or text.direction in only]
        names = [*(version.episode for version in self.earlier), self.entry.name]
        directions = changed_directions(self.evaluator, texts)
        directions = [one for one in directions if only is None or one in only]
        task, found = f"{self.entry.name}: general text", {}
        for done, direction in enumerate(directions):
            watch(Progress(task, done, len(directions), str(direction)))
            found[direction] = self._general_loss(direction)
        if directions:
            watch(Progress(task, 1, 1, finished=True))
        unmeasured = {one: why for one, why in found.items() if isinstance(why, Unmeasured)}
        guarded = [t for t in texts if not (t.split == GENERAL and self._is_waived(t.direction))]
        return assessment.changed(
            valid_of=validation_entries(texts, names),
            guards=list(guards(self.evaluator, guarded, names, self.model, self.earlier)),
            general={str(one): found[one] for one in found if one not in unmeasured},
            no_general={str(one): why.reason for one, why in unmeasured.items()},
            unguarded=[
                str(one)
                for one, why in unmeasured.items()
                if why.is_at_risk and not (self._is_waived(one) or self._has_other_guard(one))
            ],
        )

    def _general_loss(self, direction: Direction) -> GeneralLoss | Unmeasured:
        parent, candidate = self.evaluator.parent, self.evaluator.candidate
        renamed, precision = load_renamed(self._folders, direction), candidate.precision(direction)
        generalist = Generalist(parent, direction, self.model.stages, renamed, precision)
        overlays = (*generalist.view.overlays, *generalist.view.pruned_by)
        version = self.earlier[max(self._folders.index(overlay.folder) for overlay in overlays)]
        loss = general_loss(self.evaluator, generalist, self._texts, version.version)
        if isinstance(loss, Unmeasured):
            return loss
        return loss.changed(waived=self._is_waived(direction))

    def _is_waived(self, direction: Direction) -> bool:
        entry = self.entry
        return isinstance(entry, Episode) and entry.specialist and direction in entry.trained

    def _has_other_guard(self, direction: Direction) -> bool:
        """Whether a direction is scored on references from outside this entry's own text."""
        return any(
            (text.split == GENERAL and text.is_translated)
            or (text.split == "valid" and text.entry < len(self.earlier))
            for text in self._texts
            if text.direction == direction and len(text.pairs) >= FEWEST_SENTENCES
        )

    @cached_property
    def _folders(self) -> list[Path]:
        return [*self.evaluator.parent.lineage.folders, self.data.folder(HELD_OUT_FILE)]

    @cached_property
    def _texts(self) -> list[KeptText]:
        return load_texts(self._folders)
