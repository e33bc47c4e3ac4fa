"""A version as an MLflow model, for `mlflow.pyfunc.load_model`.

The model's data is a store with the version's own overlay. It refers to the models of its
ancestors for theirs, so MLflow holds the base once however many languages are added.
"""

import logging
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version as installed_version
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow import MlflowClient, pyfunc
from mlflow.artifacts import download_artifacts
from mlflow.exceptions import MlflowException
from mlflow.models import Model as MlflowModel
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

from orchestrator.engines.pool import EnginePool
from orchestrator.engines.translator import BEAM, Translator
from orchestrator.errors import InputError, LingraftError
from orchestrator.store.models import Store, StoredModel
from orchestrator.store.records import Record
from orchestrator.store.stages import VERSIONS
from orchestrator.text.layer import Text
from orchestrator.tracking.experiment import ID_TAG, Logged

logger = logging.getLogger("orchestrator")

_STORE = "store"
_ANCESTORS_FILE = "ancestors.json"
_PARAMETERS = [
    ParamSpec("source", "string", ""),
    ParamSpec("target", "string", ""),
    ParamSpec("beam", "long", BEAM),
]


class _Ancestors(Record):
    logged: list[Logged] = []


def write_model(
    model: StoredModel, number: int, folder: Path, logged: Sequence[Logged] = ()
) -> None:
    """Write a version as an MLflow model. Ancestors that are not `logged` are copied in."""
    copy = Store.at(folder / _STORE).model(model.name)
    known, referred = {entry.version: entry for entry in logged}, []
    for version in model.parts(number):
        if version.version in known:
            referred.append(known[version.version])
        else:
            source = model.version_folder(version.version)
            copy.add(version, [source / name for name in version.files])
    _Ancestors(logged=referred).write(folder / _STORE / _ANCESTORS_FILE)
    # No inputs: MLflow would then turn away either plain texts or tables, and both are taken.
    signature = ModelSignature(outputs=Schema([ColSpec("string")]), params=ParamSchema(_PARAMETERS))
    description = MlflowModel(signature=signature)
    pyfunc.add_to_model(description, loader_module=__name__, data=_STORE)
    description.save(str(folder / "MLmodel"))
    # A comment, since a bare name would fetch whichever package has it on a public index.
    note = f"# Install Lingraft {installed_version('lingraft')} or later from its repository.\n"
    (folder / "requirements.txt").write_text(note, encoding="utf-8")


class _Predictor:
    def __init__(self, packed: StoredModel) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="lingraft-model-")  # holds only links
        whole = Store.at(self._scratch.name).model(packed.name)
        ancestors = _Ancestors.find(packed.store.root / _ANCESTORS_FILE) or _Ancestors()
        folders = {entry.version: _download(packed.name, entry) for entry in ancestors.logged}
        folders |= {number: packed.version_folder(number) for number in packed.numbers()}
        (versions := Path(str(whole.folder / VERSIONS))).mkdir(parents=True)
        for number, folder in folders.items():
            (versions / str(number)).symlink_to(folder)
        self._translator = Translator.served(whole, max(folders), EnginePool())

    def predict(self, model_input: Any, params: Mapping[str, Any] | None = None) -> list[str]:
        """Translate texts, or a table's column `text`. Languages are columns or parameters."""
        params = params or {}
        if isinstance(model_input, dict):
            model_input = pd.DataFrame(model_input | {"text": _listed(model_input.get("text"))})
        table = pd.DataFrame(_listed(model_input)).rename(columns={0: "text"}).reset_index()
        for key in ("text", "source", "target"):
            if key not in table and not params.get(key):
                raise InputError(
                    f"give {key}: texts with params source and target, or a table of all three"
                )
            table[key] = table.get(key, params.get(key))
        outputs: dict[int, str] = {}
        for (source, target), rows in table.groupby(["source", "target"], dropna=False):
            direction = self._translator.lineage.direction(str(source), str(target))
            texts = list(rows["text"].fillna(""))
            beam = params.get("beam", BEAM)
            results = self._translator.translate_texts(list(map(Text, texts)), direction, beam)
            for index, result in zip(rows.index, results, strict=True):
                outputs[index] = result.candidates[0]
                for warning in result.warnings:
                    logger.warning("text %d: %s", index + 1, warning)
        return [outputs[index] for index in table.index]


def _download(name: str, ancestor: Logged) -> Path:
    """Fetch an ancestor's folder from where it was logged, or else by way of the registry."""
    inside = f"{_STORE}/models/{name}/{VERSIONS}/{ancestor.version}"
    with suppress(MlflowException, OSError):
        if any((folder := Path(download_artifacts(f"{ancestor.source}/{inside}"))).iterdir()):
            return folder
    wanted = f"name = '{name}' AND tags.`{ID_TAG}` = '{ancestor.id}'"
    for entry in MlflowClient().search_model_versions(wanted):
        return Path(download_artifacts(f"{entry.source}/{inside}"))
    raise LingraftError(
        f"this model is built on {name}@{ancestor.version}, which is neither at {ancestor.source} "
        f"nor in the registry; set MLFLOW_TRACKING_URI, or run: lingraft mlflow {name}"
    )


def _listed(texts: Any) -> Any:
    return [texts] if isinstance(texts, str) else texts


def _load_pyfunc(path: str) -> _Predictor:
    """MLflow's entry point. Its name and this module's are part of the stored format."""
    [model] = Store.at(path).models()
    return _Predictor(model)
