"""Puts a packed model into a store. All of it is checked in a folder of its own first."""

import gzip
import json
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from orchestrator.controller.kept_plans import narrowed
from orchestrator.corpora.heldout import load_held_out
from orchestrator.errors import InputError
from orchestrator.lifecycle.archive import FILE_NAME, STAGE_NAME, BadArchive, Index, extract_archive
from orchestrator.memory.index import read_entries
from orchestrator.plan.schema import NAME_PATTERN
from orchestrator.store.files import scratch_folder
from orchestrator.store.models import Store, StoredModel
from orchestrator.store.records import HEADER_FILE, KeptPlan, Version
from orchestrator.store.stages import Stage
from orchestrator.workspace.revisions import Revision

_VOCABULARY_FILE = "vocabulary.json"
_MOST_COMPRESSION = 200  # of a memory, which is held in RAM unpacked; real text has under 10
# Keys of a transformers configuration that make the library import or download code.
_LOADS_CODE = re.compile(
    "(attn|experts)_implementation(_internal)?$|remote_code|quantization|kernels"
)


def unpack(file: Path, store: Store, name: str | None) -> tuple[StoredModel, Index]:
    """Promotes the version if the gate's verdict allows. An interrupted call can be repeated."""
    if not file.is_file():
        raise InputError(f"there is no file {file}; lingraft pack writes one")
    if name and not re.fullmatch(NAME_PATTERN, name):
        raise InputError(f"{name!r} is no name for a model; use letters, digits, dots and dashes")
    if store.path:
        store.path.mkdir(parents=True, exist_ok=True)  # on one disk the weights are then linked
    with scratch_folder(store.path) as scratch:
        (folder := scratch / "models" / "packed").mkdir(parents=True)
        index, packed = extract_archive(file, folder), Store.at(scratch).model(folder.name)
        model = store.model(name or index.model)
        try:
            _check(packed, folder, index)
            plans = dict(_plans(packed, origin=file.name))
        except Exception as error:  # whatever a wrong file makes its reader raise
            problem = str(error).replace(f"{folder}/", "").partition("; ")[0]
            raise BadArchive(file, problem or repr(error)) from error
        with model.claim():
            _install(packed, folder, plans, model)
            if model.standing(index.version).is_accepted:
                model.move_production(seen := model.promotions(), seen.promoted(index.version))
    return model, index


def _check(packed: StoredModel, folder: Path, index: Index) -> None:
    """Raise unless the version translates, and no name in it leads outside its folders."""
    from orchestrator.engines.pool import EnginePool  # imports torch
    from orchestrator.engines.translator import Translator

    for file in folder.rglob(_VOCABULARY_FILE):
        for code, language in json.loads(file.read_bytes())["languages"].items():
            _require_names([code, language["reader"], language["writer"]], FILE_NAME)
    for file in folder.rglob(HEADER_FILE):
        if key := next(_keys_that_load_code(json.loads(file.read_bytes())["architecture"]), None):
            raise ValueError(f"its network's configuration has {key!r}, which can load code")
    checked: list[int] = []
    for number in packed.numbers():
        version = packed.manifest(number)
        _require_names(version.stages, STAGE_NAME)
        _require_names(list(version.files), FILE_NAME)
        holders = {file.version for file in version.memory} - {number}
        if version.version != number or not {version.parent, *holders} <= {None, *checked}:
            raise ValueError(f"version {number} refers to one that is not before it")
        own_folder = packed.version_folder(number)
        load_held_out([own_folder] if version.has_overlay else [])
        for memory in version.memory:
            path = packed.memory_path(memory)
            if memory.version == number:
                _check_memory(path, memory.pairs)
        packed.standing(number)  # reads its verdict
        checked.append(number)
    for file in folder.glob("retests/text-*"):
        Revision.read(file)
    Translator.of(packed, index.version, EnginePool()).try_out()


def _check_memory(path: Path, pairs: int) -> None:
    with gzip.open(path) as file:
        file.seek(_MOST_COMPRESSION * path.stat().st_size)
        if file.read(1):
            raise ValueError(f"{path.name} unpacks to far more than text does")
    if sum(1 for _ in read_entries(path)) != pairs:
        raise ValueError(f"{path.name} does not have the pairs that its version lists")


def _require_names(names: list[Any], pattern: str) -> None:
    for name in filter(None, names):
        if not re.fullmatch(pattern, name):
            raise ValueError(f"{name!r} is no name of a model's file")


def _keys_that_load_code(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from (key for key, item in value.items() if item and _LOADS_CODE.search(key))
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _keys_that_load_code(item)


def _plans(packed: StoredModel, origin: str) -> Iterator[tuple[int, KeptPlan]]:
    """Each plan is marked as stored anew, so that no run reads a path or a URL that it names."""
    for version in packed.versions():
        if version.has_overlay and (kept := packed.kept_plan(version.version)):
            content = narrowed(kept.content, packed.ancestry(version.version))
            yield version.version, KeptPlan(content=content, origin=origin)


def _install(
    packed: StoredModel, folder: Path, plans: dict[int, KeptPlan], model: StoredModel
) -> None:
    versions = [packed.manifest(number) for number in packed.numbers()]
    present = [model.manifest(number).identity for number in model.numbers()]
    is_a_repeat = present == [version.identity for version in versions[: len(present)]]
    if not is_a_repeat or model.production() or model.removals().versions:
        raise InputError(
            f"{model.store.root} has a model {model.name} already; choose another name by --name"
        )
    # Any other stage, verdict or retest would count for a version that is made here later.
    tokens = {version.data_stage for version in versions}
    for stage in (stage for stage in folder.glob("stages/*") if stage.name in tokens):
        with Stage(model.stages.folder / stage.name).building() as draft:
            shutil.copytree(stage, draft, dirs_exist_ok=True)
    records = (f"{part}/{v.version}.json" for part in ("verdicts", "retests") for v in versions)
    for pattern in (*records, "retests/text-*", "suggestions/*"):
        for file in folder.glob(pattern):
            (model.folder / file.parent.name / file.name).write(file.read_bytes())
    for number, plan in plans.items():
        plan.write(model.plan_file(number))
    for version in versions[len(present) :]:
        _copy(version, packed, model)


def _copy(version: Version, packed: StoredModel, model: StoredModel) -> None:
    folder = packed.version_folder(version.version)
    model.add(version, [folder / name for name in version.files])
