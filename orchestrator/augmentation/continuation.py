"""Continues directions from post-edits, which alone would make the model forget all else.

So the text that a direction last trained on is mixed in, less what the post-edits contradict. The
direction keeps its validation text, and the episode's own becomes a second set beside it.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from orchestrator.augmentation.mixing import Mixture, mixed_stage, mixing
from orchestrator.augmentation.synthetic import Teacher
from orchestrator.batches.tokens import Bitext
from orchestrator.corpora.heldout import CORRECTIONS, load_held_out, put_held_out, put_renamed
from orchestrator.corpora.renames import has_any, renamed_words
from orchestrator.engines.pool import EnginePool
from orchestrator.languages import Direction
from orchestrator.plan.schema import EARLIER_PER_NEW_PAIR
from orchestrator.progress import Progress, Watcher
from orchestrator.store.stages import Stage
from orchestrator.workspace.data_index import DataIndex
from orchestrator.workspace.evaluators import translator_of
from orchestrator.workspace.workspace import Workspace

_EARLIER_PAIRS = 100_000  # of each corpus
COMPARED_PAIRS = 2000  # of each corpus of post-edits, with the model's own translations


@dataclass(frozen=True)
class Continuation:
    name: str
    workspace: Workspace
    directions: Sequence[Direction]

    @property
    def output(self) -> Stage:
        earlier = [(direction, stage.name) for direction, stage in self._earlier.items()]
        return mixed_stage(
            self.workspace, "earlier", self.directions, earlier, EARLIER_PER_NEW_PAIR
        )

    def __call__(self, watch: Watcher) -> None:
        translator = translator_of(self.workspace.model, self.workspace.built_on, EnginePool())
        with mixing(self.workspace, self.output) as mixture:
            for direction in self.directions:
                task = f"{self.name}: continuing {direction}"
                teacher = Teacher(translator, direction, self.workspace, task, watch)
                renamed = _renamed_words(teacher, mixture)
                mixture.index = mixture.index.changed(renamed=mixture.index.renamed | renamed)
                notes = [
                    *(f"{old} becomes {new}" for old, new in renamed.items()),
                    self._mix_in_earlier(direction, renamed, mixture),
                    self._keep_validation(direction, renamed, mixture),
                ]
                watch(Progress(task, 1, 1, "; ".join(filter(None, notes)), finished=True))

    @cached_property
    def _earlier(self) -> dict[Direction, Stage]:
        """The data stage that last trained each direction, if the store still has it."""
        model = self.workspace.model
        stages = {
            direction: model.data_stage(version)
            for version in map(model.version, self.workspace.built_on)
            for direction in version.trained
            if direction in self.directions
        }
        return {direction: stage for direction, stage in stages.items() if stage}

    def _mix_in_earlier(
        self, direction: Direction, renamed: Collection[str], mixture: Mixture
    ) -> str:
        if direction not in self._earlier:
            return "warning: the store has none of its earlier training text to mix in"
        vocabulary, folder = mixture.vocabulary, self._earlier[direction].folder()
        edits, pairs = mixture.text_of(direction), 0
        valid = Bitext.of(
            direction, load_held_out([mixture.folder])["valid"][direction], vocabulary
        )
        corrected = {tuple(b.sources[row]) for b in [*edits, valid] for row in range(len(b))}
        earlier = DataIndex.of(folder).without_anchors().read_text(folder, vocabulary, [direction])
        # By the root of their sizes, so that a large corpus does not drown last week's post-edits.
        roots = [math.sqrt(len(bitext)) for bitext in earlier]
        total = EARLIER_PER_NEW_PAIR * sum(map(len, edits))
        for bitext, root in zip(earlier, roots, strict=True):
            rows = bitext.spread(_EARLIER_PAIRS)
            targets = bitext.text(direction.target, rows, vocabulary)
            still_right = [
                row
                for row, target in zip(rows, targets, strict=True)
                if not (has_any(target, renamed) or tuple(bitext.sources[row]) in corrected)
            ]
            most = total * root / sum(roots)
            pairs += mixture.add("earlier", direction, [bitext.take(still_right)], most)
        return f"mixed in {pairs:,} earlier pairs"

    def _keep_validation(
        self, direction: Direction, renamed: Collection[str], mixture: Mixture
    ) -> str:
        folders = self.workspace.start().folders
        put_renamed(mixture.folder, direction, renamed)
        if not (old := load_held_out(folders)["valid"].get(direction)):
            return "warning: it has no earlier valid text, so the gate cannot see what it forgets"
        corrections = load_held_out([mixture.folder])["valid"][direction]
        put_held_out(mixture.folder, CORRECTIONS, direction, corrections)
        put_held_out(mixture.folder, "valid", direction, [])
        outdated = len(old) - len(load_held_out([*folders, mixture.folder])["valid"][direction])
        return f"{outdated:,} of {len(old):,} old valid pairs are outdated" if outdated else ""


def _renamed_words(teacher: Teacher, mixture: Mixture) -> dict[str, str]:
    sources, post_edits = (
        [
            line
            for bitext in mixture.text_of(teacher.direction)
            for line in bitext.text(code, bitext.spread(COMPARED_PAIRS), mixture.vocabulary)
        ]
        for code in teacher.direction
    )
    outputs = (line for line, _ in teacher.translate(sources, len(sources)))
    return renamed_words(outputs, post_edits)
