"""Deletes a version that nothing needs."""

from orchestrator.errors import InputError
from orchestrator.store.models import StoredModel
from orchestrator.store.path import StorePath
from orchestrator.store.stages import VERSIONS, Stage
from orchestrator.workspace.revisions import revision_file


class Deletion:
    """Refuses a version that is needed. The caller holds the model's lock."""

    def __init__(self, model: StoredModel, number: int) -> None:
        self.model, self.version = model, model.manifest(number)
        self._promotions = model.promotions()
        label = model.label(number)
        if self._promotions.current == number:
            raise InputError(f"{label} is in production; promote another version first")
        others = [model.manifest(other) for other in model.numbers() if other != number]
        if users := [
            model.label(other.version)
            for other in reversed(others)
            if number in (part.version for part in model.parts(other.version))
        ]:
            raise InputError(
                f"{label} has an overlay or a memory that is part of {', '.join(users)}; delete "
                "that first. To be rid of a language, begin with lingraft remove"
            )
        unused = set(self.version.stages).difference(*(other.stages for other in others))
        stages = [Stage(model.stages.folder / name) for name in model.stages.folder.names()]
        self._extras: list[StorePath] = [
            stage.path for stage in stages if stage.name in unused or stage.is_shared_with(number)
        ]
        if all(other.overlay_files != self.version.overlay_files for other in others):
            self._extras.append(revision_file(model, self.version))

    @property
    def size(self) -> int:
        folder = self.model.folder / VERSIONS / str(self.version.version)
        return sum(place.size() for place in [folder, *self._extras])

    @property
    def is_rollback_target(self) -> bool:
        """Whether a rollback could return to it."""
        return self.version.version in self._promotions.stack

    def carry_out(self) -> None:
        model, number = self.model, self.version.version
        if self.is_rollback_target or model.promotions() != self._promotions:
            model.move_production(self._promotions, self._promotions.without(number))
        model.delete(number)
        for place in self._extras:
            place.remove()
