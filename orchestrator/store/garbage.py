"""What a model's folder holds beyond its versions."""

from contextlib import suppress

from orchestrator.store.disk import OnDisk
from orchestrator.store.models import StoredModel
from orchestrator.store.path import Damaged, StorePath
from orchestrator.store.stages import VERSIONS, Stage

OUTPUTS = "outputs"  # the kind of stage that spares later episodes from decoding old directions
MLFLOW_ARTIFACTS = "mlflow-artifacts"  # beside `models`, unless a tracking server keeps them

PRECOMPUTED = "precomputed"  # the kind of stage that a method computes before it trains
MASK = "mask"  # the kind of stage that holds an untrained overlay, made in seconds from a probe
# The kinds of stage that hold only weights and scores.
_WITHOUT_TEXT = {"base", "modularbase", "probe", MASK, "method", "scaled", "search"}


def tidy(model: StoredModel) -> None:
    """At the end of a run, remove what would spare a later one no work."""
    stages = model.stages.folder
    names = stages.names()
    for version in model.versions():
        for name in set(version.stages).intersection(names):
            with suppress(Damaged):  # which is for a run that needs the stage to report
                Stage(stages / name).share_with(version)
    for name in names:
        if _kind(name) == MASK:
            (stages / name).remove()


def garbage(model: StoredModel, everything: bool = False) -> list[StorePath]:
    """Checkpoints, and the stages that led to no version: lost trials and abandoned episodes.

    With `everything`, also the caches of finished versions. Their tokens always stay: post-edits
    mix them in, and test text is compared with them.
    """
    parts = ("trials", "probes", "cache") if everything else ("trials",)
    return [
        *(model.checkpoints / name for name in model.checkpoints.names()),
        *(model.stages.folder / name for name, part in _parts(model).items() if part in parts),
    ]


def cached_text(model: StoredModel) -> list[StorePath]:
    """The stages that may hold sentences, apart from the tokens that versions trained on."""
    return [
        model.stages.folder / name
        for name, part in _parts(model).items()
        if part != "tokens" and _kind(name) not in _WITHOUT_TEXT
    ]


def room(model: StoredModel) -> dict[str, int]:
    """The bytes of each part of a model. `gc` removes the last two, and with `--all` two more."""
    sizes = dict.fromkeys(("tokens", "probes", "cache", "trials"), 0)
    for name, part in _parts(model).items():
        sizes[part] += (model.stages.folder / name).size()
    return {
        "versions": (model.folder / VERSIONS).size(),
        "mlflow": _unlinked_size(model.store.root / MLFLOW_ARTIFACTS / model.name),
        **sizes,
        "checkpoints": model.checkpoints.size(),
    }


def _unlinked_size(folder: StorePath) -> int:
    """Without the files that are hard links to those of a version."""
    if not isinstance(folder, OnDisk):
        return folder.size()
    files = (path.stat() for path in folder.path.rglob("*") if path.is_file())
    return sum(file.st_size for file in files if file.st_nlink == 1)


def _parts(model: StoredModel) -> dict[str, str]:
    """For each stage, by name, the part of `room` that it counts towards."""
    versions, names = model.versions(), model.stages.folder.names()
    parts = {name: "cache" if _kind(name) == OUTPUTS else "trials" for name in names}
    for version in versions:
        for name in parts.keys() & version.stages:
            parts[name] = "probes" if _kind(name) in ("probe", PRECOMPUTED) else "cache"
    return parts | dict.fromkeys(parts.keys() & {v.data_stage for v in versions}, "tokens")


def _kind(stage: str) -> str:
    return stage.partition("-")[0]
