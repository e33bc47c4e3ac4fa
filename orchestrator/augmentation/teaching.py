"""Teaches directions between a new language and an old one, from no text of the old one.

The model translates the English side of the episode's corpus into the old language, which makes
that parallel to the other side.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from orchestrator.augmentation.mixing import Mixture, mixed_stage, mixing
from orchestrator.augmentation.synthetic import Teacher, tokenised
from orchestrator.batches.tokens import Bitext
from orchestrator.corpora.heldout import load_held_out, put_held_out
from orchestrator.engines.pool import EnginePool
from orchestrator.engines.translator import Translator
from orchestrator.errors import LingraftError
from orchestrator.languages import Direction, Pair
from orchestrator.progress import Watcher
from orchestrator.store.stages import Stage
from orchestrator.vocabulary.vocabulary import Vocabulary
from orchestrator.workspace.evaluators import translator_of
from orchestrator.workspace.workspace import Workspace


@dataclass(frozen=True)
class Teaching:
    name: str
    workspace: Workspace
    taught: Mapping[Direction, Direction]  # each with the one whose English side it replaces
    most_pairs: int  # of a corpus

    @property
    def output(self) -> Stage:
        return mixed_stage(self.workspace, "taught", [*self.taught.items()], self.most_pairs)

    def __call__(self, watch: Watcher) -> None:
        translator = translator_of(self.workspace.model, self.workspace.built_on, EnginePool())
        with mixing(self.workspace, self.output) as mixture:
            mixture.vocabulary = mixture.vocabulary.grow([*self.taught], {})
            for direction in self.taught:
                self._teach(direction, mixture, translator, watch)

    def _teach(
        self, direction: Direction, mixture: Mixture, translator: Translator, watch: Watcher
    ) -> None:
        given, vocabulary = self.taught[direction], mixture.vocabulary
        order = 1 if given.target == direction.target else -1  # that puts English first
        (english, new), (old, _) = given[::order], direction[::order]
        task = f"{self.name}: teaching {direction}"
        teacher = Teacher(translator, Direction(english, old), self.workspace, task, watch)

        def turned(first: str, second: str) -> Pair:
            return (first, second) if order == 1 else (second, first)

        bitexts = mixture.text_of(given)
        total = sum(min(len(bitext), self.most_pairs) for bitext in bitexts)
        text = (pair for b in bitexts for pair in self._sample(b, english, new, vocabulary))
        pairs = (turned(*pair) for pair in teacher.pairs(text, total, new))
        if not mixture.add("taught", direction, tokenised(direction, pairs, vocabulary)):
            raise LingraftError(
                f"{self.name}: none of the model's {teacher.direction} translations is fit to "
                f"train on; improve that direction first, or remove {old} from teach"
            )

        valid, remark = load_held_out([mixture.folder])["valid"], ""
        if direction not in valid | load_held_out(translator.lineage.folders)["valid"]:
            sources, others = zip(*(turned(*pair) for pair in valid[given]), strict=True)
            made = (line for line, _ in teacher.translate(sources, len(sources)))
            put_held_out(mixture.folder, "valid", direction, list(map(turned, made, others)))
            remark = f"warning: the plan gives no valid text, so its {old} side is the model's own"
        teacher.finish(remark)

    def _sample(
        self, bitext: Bitext, english: str, new: str, vocabulary: Vocabulary
    ) -> Iterator[Pair]:
        rows = bitext.spread(self.most_pairs)
        sides = bitext.text(english, rows, vocabulary), bitext.text(new, rows, vocabulary)
        return zip(*sides, strict=True)
