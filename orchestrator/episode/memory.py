"""The memory that each part of an entry's work needs. `check`, `doctor` and `add` all go by it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from orchestrator.engines.conversions import can_hold, is_worth_converting
from orchestrator.episode.pending import Pending, new_pieces
from orchestrator.families.architecture import Architecture
from orchestrator.families.registry import family_of
from orchestrator.families.shape import Shape
from orchestrator.languages import Direction
from orchestrator.overlays.overlay import Header
from orchestrator.plan.entry import Base
from orchestrator.plan.schema import Episode, Plan
from orchestrator.plan.settings import Training
from orchestrator.precision import BYTES, HALF, Precision
from orchestrator.store.models import StoredModel
from orchestrator.store.records import HEADER_FILE, Version
from orchestrator.training.memory import (
    EVERYTHING,
    Device,
    TrainableShare,
    cpu_micro_batch,
    estimate_memory,
)
from orchestrator.vocabulary.vocabulary import Vocabulary

Role = Literal["training", "trials", "scoring"]  # the workers that do it, as in `Fleet`

_PROCESS_BYTES = 6 * 10**8  # Python, torch, transformers and a tokenizer
_CUDA_BYTES = 10**9  # of a card, for CUDA's context and its libraries
_FLOAT32_SHARE = 0.4  # of a device: scoring may hold a network twice, and a search its caches
_FEWEST_TOKENS = 256  # in a micro-batch on a GPU, where the trainer lowers it until it fits


class Need(NamedTuple):
    """A process's peak, in bytes."""

    title: str
    role: Role
    card: int
    host: int  # resident
    droppable: int  # the part of `host` that is a mapped file, read once, and need not fit

    def fits(self, device: Device, share: float = 1) -> bool:
        """`share` is a worker's part of the card."""
        return self.card <= share * (device.card or 0) and self.host - self.droppable <= device.host

    def describe(self, device: Device, share: float = 1) -> str:
        host = f"{_gigabytes(self.host)} of the machine's {_gigabytes(device.host)}"
        if not (self.card and device.card):
            return f"{self.title} needs about {host}"
        card = f"{_gigabytes(self.card)} of a worker's {_gigabytes(share * device.card)}"
        return f"{self.title} needs about {card} on the GPU, and {host}"

    @property
    def remedy(self) -> str:
        if self.role == "scoring":
            return "under base set precision: bfloat16, or choose a larger device"
        return (
            "under resources set activation_checkpointing, or fsdp with more workers, or choose a "
            "method that trains less, such as lora with a low rank, or a larger device"
        )


def default_precision(
    weights: int, stored_as: Precision, stated: Precision | None, device: Device
) -> Precision:
    """What a base of so many `weights` is scored and served in. `stated` is the plan's wish.

    A half precision that the base was not published in must pass a comparison with float32
    (`Evaluator.choose_precisions`), unless float32 does not fit.
    """
    fits = BYTES["float32"] * weights <= _FLOAT32_SHARE * device.memory
    if stated == "float32" or (stated in HALF and (stated == stored_as or not fits)):
        return stated
    is_faster = bool(device.card and device.has_bfloat16)
    return "bfloat16" if stored_as == "bfloat16" and (is_faster or not fits) else "float32"


@dataclass(frozen=True)
class BaseSize:
    """A plan's base, whether it is in the store yet or not."""

    shape: Shape  # with the rows that its embedding table has or will have
    stored_as: Precision = "float32"
    precision: Precision | None = "float32"  # None until it is imported

    @classmethod
    def of(cls, base: Version | Pending, model: StoredModel) -> "BaseSize":
        if isinstance(base, Version):
            file = model.version_folder(base.version, HEADER_FILE) / HEADER_FILE
            architecture = Header.read(file).architecture
            family, types = architecture.family, (architecture.stored_as, architecture.precision)
            rows = int(family.config.get("vocab_size") or base.settings["vocabulary_size"] or 0)
            return cls(replace(family.shape, rows=rows, tables=family.table_count), *types)
        if not (pretrained := base.pretrained):
            own = Architecture.of(base.plan.base.size).family
            return cls(replace(own.shape, rows=base.plan.base.pieces))
        family, rows = family_of(pretrained.config.to_dict()), pretrained.vocabulary.size
        shape = replace(family.shape, rows=rows, tables=family.table_count)
        return cls(shape, pretrained.stored_as, None)


@dataclass(frozen=True)
class EntryMemory:
    """What an entry's memory depends on, apart from the device. It can be sent to a worker."""

    base: BaseSize
    plan: Plan
    entry: Base | Episode
    pairs: int = 0
    new_rows: int = 0  # at most
    adapts: bool = False  # it trains a direction that the model has already

    def needs(self, device: Device) -> list[Need]:
        """In the order of the work. Of an episode's trials, only the largest is listed."""
        served = self.base.precision or default_precision(
            self.base.shape.weights, self.base.stored_as, self.plan.base.precision, device
        )
        name, serving = self.entry.name, self._translating(served, device)
        scoring = serving._replace(title=f"scoring {name}")
        if self.adapts:
            scoring = self._with_second_network(scoring, served, device)
        return [*self._making(served, device), scoring, serving._replace(title=f"serving {name}")]

    def _making(self, served: Precision, device: Device) -> Iterator[Need]:
        entry, plan = self.entry, self.plan

        def phase(title: str, role: Role, trainable: TrainableShare, settings: Training) -> Need:
            return self._training(title, role, trainable, settings, served, device)

        if isinstance(entry, Base):
            if entry.pretrained:
                yield Need(
                    "importing the base", "scoring", 0, _PROCESS_BYTES + self._file, self._file
                )
            else:
                yield phase("training the base", "training", EVERYTHING, entry.settings)
            return
        probe, settings = entry.training_settings(plan.base, self.pairs)
        if entry.method_class.probed:
            yield phase(f"the probe of {entry.name}", "training", TrainableShare(1), probe)
        methods = map(entry.method_class.from_settings, entry.candidates)
        largest = max(method.trainable_share(self.base.shape) for method in methods)
        role: Role = "trials" if len(entry.candidates) > 1 else "training"
        yield phase(f"{entry.method} in {entry.name}", role, largest, settings)

    def _training(
        self,
        title: str,
        role: Role,
        trainable: TrainableShare,
        settings: Training,
        served: Precision,
        device: Device,
    ) -> Need:
        resources = self.plan.resources
        workers = (resources.each_trial if role == "trials" else resources.training).workers
        estimate = estimate_memory(
            self.base.shape,
            trainable,
            resources,
            itemsize=2 if device.has_bfloat16 or served in HALF else 4,
            stored=BYTES[self.base.stored_as],
            on_gpu=bool(device.card),
            workers=workers,
            new_rows=self.new_rows,
            networks=len(self.entry.languages) if self.plan.base.modular else 1,
        )
        chosen = _FEWEST_TOKENS if device.card else cpu_micro_batch(estimate, device)
        tokens = min(settings.batch_tokens // workers, resources.micro_batch_tokens or chosen)
        host = _PROCESS_BYTES + estimate.host + estimate.mapped
        if device.card:
            return Need(title, role, _CUDA_BYTES + estimate.total(tokens), host, estimate.mapped)
        return Need(title, role, 0, host + estimate.total(tokens), 0)

    def _translating(self, precision: Precision, device: Device) -> Need:
        """An engine's weights, and what loading them takes. A search's caches come on top."""
        shape, size = (
            replace(self.base.shape, rows=self.base.shape.rows + self.new_rows),
            BYTES[precision],
        )
        network, table = size * shape.weights, size * shape.rows * shape.width
        on_torch = precision in HALF and not device.card
        if on_torch or not (can_hold(table) and is_worth_converting(network)):
            # The torch engine reads a tensor at a time.
            host, mapped = _PROCESS_BYTES + table + (0 if device.card else network), 0
        else:  # converting maps the file, and copies it
            host, mapped = _PROCESS_BYTES + self._file + network, self._file
        card = _CUDA_BYTES + network + table if device.card else 0
        return Need("translating", "scoring", card, host, mapped)

    def _with_second_network(self, engine: Need, served: Precision, device: Device) -> Need:
        """`ForcedDecoder` judges general text beside the engine."""
        is_narrow = served in HALF or (device.card and device.has_bfloat16)
        size = 2 if is_narrow else 4
        network = size * self.base.shape.weights
        if device.card:
            return engine._replace(card=engine.card + network)
        copy = 0 if size == BYTES[self.base.stored_as] else network
        host = engine.host - engine.droppable + self._file + copy
        return engine._replace(host=host, droppable=self._file if copy else 0)

    @property
    def _file(self) -> int:
        return self.base.shape.weights * BYTES[self.base.stored_as]


def entry_memories(items: Sequence[Version | Pending], model: StoredModel) -> list[EntryMemory]:
    """For the pending ones of `items`, as `resolve_plan` gives them."""
    if not any(isinstance(item, Pending) for item in items):
        return []
    base, imported = BaseSize.of(items[0], model), _imported_vocabulary(items[0], model)
    found, trained = [], set[Direction]()
    for item in items:
        if isinstance(item, Pending) and isinstance(entry := item.entry, Episode):
            known = {*imported.languages, *(code for pair in trained for code in pair)}
            new_rows = new_pieces(item, entry, imported) * len({*entry.languages} - known)
            adapts = any(one in trained or imported.covers(one) for one in entry.parallel)
            found.append(EntryMemory(base, item.plan, entry, item.pairs, new_rows, adapts))
        elif isinstance(item, Pending):
            found.append(EntryMemory(base, item.plan, item.entry))
        trained.update(item.trained if isinstance(item, Version) else item.entry.trained)
    return found


def _imported_vocabulary(base: Version | Pending, model: StoredModel) -> Vocabulary:
    """A pretrained base's. It is empty for a base that a plan trains."""
    if isinstance(base, Pending):
        return base.pretrained.vocabulary if base.pretrained else Vocabulary()
    if base.trained:
        return Vocabulary()
    return Vocabulary().load_changes(model.version_folder(base.version))


def _gigabytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB"
