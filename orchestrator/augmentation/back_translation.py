"""Tagged back-translation (Caswell et al. 2019): training pairs from text in one language.

A first run trains the direction out of that language, and translates the text. The episode then
learns to write the text from those translations.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from orchestrator.augmentation.mixing import mixed_stage, mixing
from orchestrator.augmentation.synthetic import Teacher, tokenised
from orchestrator.corpora.monolingual import Monolingual
from orchestrator.engines.pool import EnginePool
from orchestrator.languages import Direction
from orchestrator.progress import Watcher
from orchestrator.store.files import sha256
from orchestrator.store.stages import Stage, Stages
from orchestrator.workspace.evaluators import translator_of
from orchestrator.workspace.workspace import Workspace

_PER_REAL_PAIR = 3  # back-translated pairs that are drawn, at the most
_LINES_FILE = "lines.txt"


@dataclass(frozen=True)
class PlainText:
    """The lines to back-translate, in a stage so that any node can read them."""

    stage: Stage
    lines: int
    left_out: int  # usable lines beyond what training can read

    @classmethod
    def of(cls, text: Monolingual, most: int, corpora: Stage, stages: Stages) -> "PlainText":
        """`corpora` is the episode's data stage, whose lines the text has been cleaned of."""
        lines = min(most, text.stats.kept)
        files = list(map(sha256, text.location.files()))
        stage = stages.stage("monolingual", files, corpora.name, lines, text.stats)
        if not stage.exists():
            with stage.building() as draft, (draft / _LINES_FILE).open("wb") as file:
                file.writelines(f"{line}\n".encode() for line in text.sample(lines))
        return cls(stage, lines, text.stats.kept - lines)

    def read(self) -> Iterator[str]:
        with (self.stage.folder() / _LINES_FILE).open("rb") as file:
            yield from (line.decode().removesuffix("\n") for line in file)


@dataclass(frozen=True)
class BackTranslation:
    """Adds back-translated text to `directions`, each of which is into a language of `texts`."""

    name: str
    workspace: Workspace
    directions: Sequence[Direction]
    texts: Mapping[str, PlainText]
    reverse: Stage  # the overlay of the first run

    @property
    def output(self) -> Stage:
        texts = {code: text.stage.name for code, text in self.texts.items()}
        return mixed_stage(self.workspace, "back_translated", texts, self.reverse.name)

    def __call__(self, watch: Watcher) -> None:
        workspace = self.workspace
        start = translator_of(workspace.model, workspace.built_on, EnginePool())
        # The precisions that were chosen for earlier weights do not hold for these.
        lineage = start.lineage.plus(self.reverse.folder())
        translator = replace(start, lineage=lineage, precisions={})
        with mixing(workspace, self.output) as mixture:
            # The tag is the end token, which every family has and no text is ever encoded as.
            vocabulary, tag = mixture.vocabulary, [mixture.vocabulary.framing.end]
            for direction in self.directions:
                text = self.texts[direction.target]
                task = f"{self.name}: back-translating {direction.reverse}"
                teacher = Teacher(translator, direction.reverse, workspace, task, watch)
                lines = ((line, line) for line in text.read())
                pairs = teacher.pairs(lines, text.lines, direction.target)
                most = _PER_REAL_PAIR * sum(real.size for real in mixture.text_of(direction))
                chunks = tokenised(direction, pairs, vocabulary, tag)
                mixture.add("back_translated", direction, chunks, most)
                surplus = f"left {text.left_out:,} more lines that max_steps has no room for"
                teacher.finish(surplus if text.left_out else "")
