"""Views: plain weights, two tokenizers and a frame, whichever method and architecture made them."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from orchestrator.families.architecture import SHARED, Architecture
from orchestrator.families.weights import Weights, dtype_of
from orchestrator.languages import Direction
from orchestrator.overlays.edits import AddRows, Edited, Loader, Opener, edits_of, materialised
from orchestrator.overlays.modules import Module
from orchestrator.overlays.overlay import Overlay
from orchestrator.precision import Precision
from orchestrator.store.files import fingerprint
from orchestrator.vocabulary.framing import Frame
from orchestrator.vocabulary.vocabulary import Language, Vocabulary


@dataclass(frozen=True)
class View:
    """One direction of a version, with all that an engine needs to translate it."""

    direction: Direction
    overlays: tuple[Overlay, ...]  # the base, and the overlays that this direction runs on
    pruned_by: tuple[Overlay, ...]  # later `pruned` overlays, whose masked weights are zero here

    @property
    def architecture(self) -> Architecture:
        return self.overlays[0].header.architecture

    @property
    def vocabulary(self) -> Vocabulary:
        return self.overlays[-1].vocabulary

    @property
    def has_adapters(self) -> bool:
        return self.overlays[-1].header.adapters

    @property
    def target(self) -> Language:
        return self.vocabulary[self.direction.target]

    @cached_property
    def frame(self) -> Frame:
        """The tokens that surround a source sentence, and those that start the decoder."""
        return self.vocabulary.frame(self.direction)

    @property
    def input_frame(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The ids before and after a sentence in what another library's search is given."""
        before, after, start = self.frame
        return before, after + start if self.architecture.is_causal else after

    @cached_property
    def ends(self) -> list[int]:
        """The tokens that finish a translation: the end marker, and any that end a line."""
        framing = self.vocabulary.framing
        return [framing.end, *sorted({*framing.line_ends}.intersection(self.target.outputs))]

    @property
    def length_penalty(self) -> float:
        return self.architecture.length_penalty or 1.0

    @property
    def output_growth(self) -> tuple[int, int]:
        """The tokens that an output may have for each of its framed source, and besides."""
        if not self.architecture.is_causal:
            return 3, 8
        writer = self.vocabulary.target_tokenizer(self.direction.target)
        slope = 12 if self.vocabulary.is_any_language(writer) else 4  # a letter may be three bytes
        return slope, 16 - slope * len(self.frame.around([]))  # its prompt does not count

    def output_limit(self, source: list[int]) -> int:
        """Depends on the framed sentence alone, so that others in a batch cannot cut it short."""
        slope, offset = self.output_growth
        free = (
            self.vocabulary.framing.positions
            - 1
            - (len(source) if self.architecture.is_causal else 0)
        )
        return min(free, 1 << (slope * len(source) + offset).bit_length())

    @cached_property
    def key(self) -> str:
        """A hash of the weights and the output layer. Views that share it share an engine."""
        return fingerprint(self._digests, self.target.output_ranges, self.frame.start[0])

    @cached_property
    def weights_key(self) -> str:
        """A hash of the weights alone. Going between views that share it switches no overlay."""
        return fingerprint(self._digests)

    @property
    def _digests(self) -> list[list[str]]:
        return [
            [overlay.header.digest for overlay in part] for part in (self.overlays, self.pruned_by)
        ]

    @property
    def patches(self) -> list[Overlay]:
        """The overlays that `edits` loads."""
        return [*self.overlays[1:], *self.pruned_by]

    def edits(self, load: Loader, open_file: Opener) -> dict[str, Edited]:
        return edits_of(self.overlays, self.pruned_by, load, open_file)

    def weights(self) -> Weights:
        """The whole network. What no overlay changes is mapped, in the type of the base's file."""
        return materialised(self.edits, dtype_of(self.architecture.precision))

    def weights_in(self, precision: Precision) -> Weights:
        """The whole network in one type, rounded as the torch engine rounds it."""
        dtype = dtype_of(precision)
        return {name: w.to(dtype) for name, w in materialised(self.edits, dtype).items()}


class ModularView(View):
    """One language's encoder and another's decoder as an ordinary network.

    Its one table has the target's rows and then the source's, so the source's ids are shifted.
    """

    @cached_property
    def vocabulary(self) -> Vocabulary:
        whole, code = super().vocabulary, self.direction.source
        source = replace(whole[code], reader=whole.source_tokenizer(code).shifted(self._shift))
        size = self._shift + whole.rows_of(code)
        return replace(whole, languages={**whole.languages, code: source}, size=size)

    @cached_property
    def frame(self) -> Frame:
        frame = self.vocabulary.frame(self.direction)
        return frame._replace(after=tuple(row + self._shift for row in frame.after))

    @cached_property
    def key(self) -> str:
        return fingerprint([overlay.header.digest for overlay in self.overlays], self.direction)

    @cached_property
    def weights_key(self) -> str:
        return self.key

    @property
    def patches(self) -> list[Overlay]:
        return []

    @property
    def module_files(self) -> list[Path]:
        """The source's embedding and encoder, and the target's embedding and decoder."""
        (source, target), folders = self.direction, [overlay.folder for overlay in self.overlays]
        modules = [Module(source, "embedding"), Module(source, "encoder")]
        modules += [Module(target, "embedding"), Module(target, "decoder")]
        return [module.find(folders) for module in modules]

    def edits(self, load: Loader, open_file: Opener) -> dict[str, Edited]:
        source, encoder, target, decoder = (open_file(path).tensors() for path in self.module_files)
        table = Edited(target[SHARED], (AddRows(source[SHARED]),))
        return {name: Edited(stored) for name, stored in (encoder | decoder).items()} | {
            SHARED: table
        }

    @property
    def _shift(self) -> int:
        return super().vocabulary.rows_of(self.direction.target)
