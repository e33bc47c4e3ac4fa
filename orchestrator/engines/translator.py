"""Text in, text out: the one path that scoring, the command line and the endpoint share."""

import itertools
from collections.abc import Sequence
from typing import Literal, Protocol

from orchestrator.data.text import normalize
from orchestrator.errors import InputError
from orchestrator.languages import Direction
from orchestrator.models.lineage import Lineage, View
from orchestrator.models.weights import MAX_POSITIONS

EngineName = Literal["ctranslate2", "torch"]

BEAM = 4
MAX_BEAM = 32
MAX_SOURCE_TOKENS = 500
_LOADED_VIEWS = 8


class Engine(Protocol):
    def generate(self, sources: Sequence[list[int]], beam: int, limit: int) -> list[list[int]]:
        """The best continuation of each framed source, in at most `limit` tokens."""


class LineTooLong(InputError):
    """A line has more tokens than the model takes. `index` counts from 0."""

    def __init__(self, index: int, tokens: int) -> None:
        super().__init__(
            f"line {index + 1} has {tokens} tokens and the limit is {MAX_SOURCE_TOKENS}; "
            "put each sentence on a line of its own"
        )
        self.index, self.tokens = index, tokens


class Translator:
    """Translates between any two languages of one version. Not for use by two threads at once."""

    def __init__(self, lineage: Lineage, engine: EngineName = "ctranslate2") -> None:
        self.lineage = lineage
        self._engine_name = engine
        self._engines: dict[str, Engine] = {}  # the least recently used first

    def translate(
        self, lines: Sequence[str], direction: Direction, beam: int = BEAM, *, clip: bool = False
    ) -> list[str]:
        """One translation for each line. A blank line gives an empty one.

        An overlong line is refused, or with `clip` is translated as far as the limit.
        """
        if not 1 <= beam <= MAX_BEAM:
            raise InputError(f"the beam must be from 1 to {MAX_BEAM}, not {beam}")
        view = self.lineage.view(direction)
        vocabulary = view.vocabulary
        sources = {}
        for index, line in enumerate(lines):
            if normalize(line):
                ids = vocabulary[direction.source].tokenizer.encode(line)
                if len(ids) > MAX_SOURCE_TOKENS and not clip:
                    raise LineTooLong(index, len(ids))
                sources[index] = vocabulary.frame(direction, ids[:MAX_SOURCE_TOKENS])

        outputs = [""] * len(lines)
        by_length = sorted(sources, key=lambda index: len(sources[index]))
        for limit, group in itertools.groupby(by_length, lambda i: _output_limit(sources[i])):
            indices = list(group)
            generated = self._engine(view).generate([sources[i] for i in indices], beam, limit)
            for index, ids in zip(indices, generated, strict=True):
                outputs[index] = vocabulary[direction.target].tokenizer.decode(ids)
        return outputs

    def _engine(self, view: View) -> Engine:
        """The view's engine, loaded if it is not among the recently used."""
        engine = self._engines.pop(view.key, None) or _load(view, self._engine_name)
        self._engines[view.key] = engine
        if len(self._engines) > _LOADED_VIEWS:
            del self._engines[next(iter(self._engines))]
        return engine


def _output_limit(source: list[int]) -> int:
    """Depends on the line alone, so that its neighbours in a batch cannot cut it short."""
    return min(MAX_POSITIONS, 1 << (3 * len(source) + 8).bit_length())


def _load(view: View, name: EngineName) -> Engine:
    # Each engine's library takes seconds to import, and a process needs only one of them.
    if name == "torch":
        from orchestrator.engines.pytorch import TorchEngine

        return TorchEngine(view)
    from orchestrator.engines.ctranslate import CTranslate2Engine

    return CTranslate2Engine(view)
