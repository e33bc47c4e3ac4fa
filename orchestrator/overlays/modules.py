"""The modules of an M2 model: for each language an embedding, an encoder and a decoder.

A language's three modules together are the weights of one ordinary network. Each module is a
file in the overlay that trained it, and never changes.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from orchestrator.families.architecture import SHARED
from orchestrator.families.weights import Weights
from orchestrator.languages import Direction
from orchestrator.vocabulary.vocabulary import Vocabulary

_PREFIXES = {"embedding": SHARED, "encoder": "model.encoder.", "decoder": "model.decoder."}


class Module(NamedTuple):
    language: str
    part: Literal["embedding", "encoder", "decoder"]

    @property
    def file(self) -> str:
        return f"{self.language}.{self.part}.safetensors"

    def within(self, network: Weights) -> Weights:
        """This module's weights, picked out of those of its language's network."""
        return {name: w for name, w in network.items() if name.startswith(_PREFIXES[self.part])}

    def exists_in(self, vocabulary: Vocabulary) -> bool:
        able = {"encoder": vocabulary.sources, "decoder": vocabulary.targets}
        return self.language in able.get(self.part, vocabulary.languages)

    def find(self, folders: Sequence[Path]) -> Path:
        """Its file, which lies in one of these overlays' folders."""
        [file] = filter(Path.exists, (folder / self.file for folder in folders))
        return file


def modules_of(directions: Iterable[Direction]) -> list[Module]:
    """The modules that these directions use."""
    modules = []
    for source, target in directions:
        modules += [Module(source, "embedding"), Module(source, "encoder")]
        modules += [Module(target, "embedding"), Module(target, "decoder")]
    return list(dict.fromkeys(modules))
