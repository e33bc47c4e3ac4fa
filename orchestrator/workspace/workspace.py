"""What the stages of an episode start from, named so that any node can find it."""

import platform
from dataclasses import dataclass
from functools import cached_property

from orchestrator.corpora.heldout import HELD_OUT_FILE, load_held_out
from orchestrator.errors import LingraftError
from orchestrator.methods.inputs import EpisodeInputs
from orchestrator.overlays.lineage import Lineage
from orchestrator.store.models import StoredModel
from orchestrator.store.stages import Stage
from orchestrator.workspace.data_index import load_training_data


@dataclass(frozen=True)
class Workspace:
    """An episode's start and its data stage, by name. Workers get it, and fetch the files."""

    model: StoredModel
    built_on: tuple[int, ...]  # the versions whose overlays the episode is trained on top of
    data: Stage

    @cached_property
    def old_text_checksums(self) -> list[str]:
        """Checksums of those versions' held-out text, which can change while weights do not."""
        return [self.model.version(number).files[HELD_OUT_FILE] for number in self.built_on]

    def start(self) -> Lineage:
        require_visible(self.data)
        return Lineage.open(map(self.model.version_folder, self.built_on))

    def inputs(self, seed: int) -> EpisodeInputs:
        start = self.start()
        data = load_training_data(self.data.folder(), start)
        # Only the directions that run on the starting weights can be harmed by changing them.
        exposed = {
            direction: pairs
            for direction, pairs in load_held_out(start.folders)["valid"].items()
            if start.graph.owner(direction) == len(start.overlays) - 1
        }
        # If the episode trains all of them, what there is to protect is their earlier quality.
        untrained = {d: pairs for d, pairs in exposed.items() if d not in data.directions}
        return EpisodeInputs(start, data, untrained or exposed, seed)


def require_visible(stage: Stage) -> None:
    """Raise unless this node sees a stage that the controller has finished."""
    if not stage.exists():
        raise LingraftError(
            f"the node {platform.node()} cannot see {stage.path}; on a cluster, the store "
            "must be s3:// or a folder that every node mounts"
        )
