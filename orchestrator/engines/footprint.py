"""How many bytes of weights an engine will hold, worked out from files before it is loaded."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path

from safetensors.torch import load_file

from orchestrator.overlays.changes import Whole, load_changes
from orchestrator.overlays.overlay import WEIGHTS_FILE
from orchestrator.overlays.patch import CHANGES_FILE, VALUES_FILE
from orchestrator.overlays.view import ModularView, View
from orchestrator.precision import BYTES, Precision

Footprint = Mapping[tuple[str, ...], int]  # by part; engines that name the same part share it


def own_copy(view: View, precision: Precision) -> Footprint:
    """On CTranslate2: the whole network, and the target language's rows a second time."""
    rows = sum(end - start for start, end in view.target.output_ranges)
    shares_table = rows == view.vocabulary.size and precision != "int8"
    extra = 0 if shares_table else rows * view.architecture.width
    return {("copy", view.key, precision): (weight_count(view) + extra) * BYTES[precision]}


def on_shared_base(view: View, precision: Precision) -> Footprint:
    """On torch: the base, and each of the view's overlays."""
    base = view.overlays[0].header.digest
    return {("base", base, precision): weight_count(view) * BYTES[precision]} | {
        ("overlay", base, precision, overlay.header.digest): _overlay_bytes(overlay.folder)
        for overlay in view.patches
    }


def part_sizes(footprints: Iterable[Footprint]) -> list[int]:
    """With each shared part once, at the largest size that an engine gives it."""
    sizes: dict[tuple[str, ...], int] = {}
    for footprint in footprints:
        for part, size in footprint.items():
            sizes[part] = max(size, sizes.get(part, 0))
    return list(sizes.values())


def weight_count(view: View) -> int:
    if isinstance(view, ModularView):
        return sum(path.stat().st_size for path in view.module_files) // BYTES["float32"]
    base, architecture = view.overlays[0], view.architecture
    new_rows = (view.vocabulary.size - base.vocabulary.size) * len(architecture.tables)
    stored = (base.folder / WEIGHTS_FILE).stat().st_size // BYTES[architecture.stored_as]
    return stored + new_rows * architecture.width


@lru_cache(1024)
def _overlay_bytes(folder: Path) -> int:
    """The files are mapped and not read. A mask's value comes with a place of the same size."""
    values = load_file(folder / VALUES_FILE).values()
    size = sum(tensor.nbytes * (2 if tensor.ndim == 1 else 1) for tensor in values)
    changes = load_changes(path) if (path := folder / CHANGES_FILE).exists() else {}
    differences = (change for change in changes.values() if not isinstance(change, Whole))
    return size + sum(part.nbytes for change in differences for part in vars(change).values())
