"""The Python functions that train, score and promote. Each imports its work only when it runs."""

import gc
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.errors import InputError, LingraftError
from orchestrator.operations.given_text import ParallelText, paths_of
from orchestrator.operations.results import Evaluation, VersionInfo
from orchestrator.store.models import Store

if TYPE_CHECKING:
    from orchestrator.operations.reporter import Reporter


def add(
    model: str,
    train: ParallelText,
    *,
    source: str,
    target: str,
    both: bool = False,
    base: str | Path | None = None,
    prompt: str | None = None,
    minutes: float | None = None,
    method: str | None = None,
    valid: ParallelText = (),
    test: ParallelText = (),
    columns: Sequence[str] | None = None,
    monolingual: str | Path | Sequence[str | Path] = (),
    general: str | Path | Sequence[str | Path] = (),
    strip_accelerators: bool = False,
    plan: str | Path | None = None,
    promote: bool = True,
    store: str | Path | None = None,
) -> VersionInfo:
    """Teach a model a direction: write an episode into its plan, train, score and promote.

    `train`, `valid` and `test` are paths, pairs, a DataFrame or a Hugging Face dataset, whose
    `columns` may be named. Text from memory is written to `MODEL-text/` beside the plan.
    """
    from orchestrator.operations.adding import episodes
    from orchestrator.operations.adding.request import Request

    request = Request(
        model=model,
        languages=(source, target),
        train=(),
        both=both,
        monolingual=_listed(monolingual),
        general=_listed(general),
        base=str(base) if base else None,
        prompt=prompt,
        plan=Path(plan) if plan else None,
        method=method,
        minutes=minutes,
        strip_accelerators=strip_accelerators,
        promote=promote,
    )
    _refuse_columns_of_a_file(train, columns)
    folder, where = (Path(plan).parent if plan else Path()) / f"{model}-text", Store.at(store)
    with _reporting() as reporter, _torch_restored():
        paths = [paths_of(text, (source, target), columns, folder) for text in (train, valid, test)]
        request = replace(request, train=_required(paths[0]), valid=paths[1], test=paths[2])
        version = episodes.add(request, where, reporter)
    assert version, "only a dry run makes none"
    return VersionInfo.of(where.model(model), version.version)


def run(
    plan: str | Path, *, promote: bool = True, store: str | Path | None = None
) -> list[VersionInfo]:
    """Run what is not done yet of a plan. Returns a version for the base and for each episode."""
    from orchestrator.operations import running

    with _reporting() as reporter, _torch_restored():
        model, versions = running.run(Path(plan), Store.at(store), reporter, promote)
    return [VersionInfo.of(model, version.version) for version in versions]


def evaluate(
    models: str | Sequence[str],
    *,
    source: str,
    target: str,
    test: ParallelText,
    columns: Sequence[str] | None = None,
    metrics: str | Sequence[str] = (),
    store: str | Path | None = None,
) -> list[Evaluation]:
    """Score versions on parallel text, each against the first. Trains nothing and needs no Ray."""
    found = [Store.at(store).find(model) for model in _listed(models)]
    from orchestrator.operations import evaluating

    with _reporting() as reporter, tempfile.TemporaryDirectory(prefix="lingraft-") as scratch:
        paths = _required(paths_of(test, (source, target), columns, Path(scratch)))
        if any(Path(scratch).iterdir()):  # the new file names its columns for their languages
            columns = None
        measured = evaluating.evaluate(
            found, (source, target), paths, columns, _listed(metrics), reporter
        )
        return measured.results()


def remember(
    model: str,
    pairs: ParallelText,
    *,
    source: str,
    target: str,
    columns: Sequence[str] | None = None,
    promote: bool = True,
    store: str | Path | None = None,
) -> VersionInfo:
    """Put reviewed pairs into the translation memory, as a new version. Trains nothing."""
    _refuse_columns_of_a_file(pairs, columns)
    stored, start = Store.at(store).find(model)
    from orchestrator.operations import production

    with _reporting() as reporter, tempfile.TemporaryDirectory(prefix="lingraft-") as scratch:
        paths = _required(paths_of(pairs, (source, target), columns, Path(scratch)))
        number = production.remember(stored, start, (source, target), paths, reporter, promote)
    return VersionInfo.of(stored, number)


def promote(model: str, *, force: bool = False, store: str | Path | None = None) -> VersionInfo:
    """Put `name@3` into production. `force` overrules the gate."""
    stored, number = Store.at(store).find(model)
    from orchestrator.operations import production

    with _reporting() as reporter:
        return VersionInfo.of(stored, production.promote(stored, number, force, reporter))


def rollback(model: str, *, force: bool = False, store: str | Path | None = None) -> VersionInfo:
    """Undo the latest promotion, and return the version that is in production again."""
    stored, number = Store.at(store).find(model)
    from orchestrator.operations import production

    with _reporting() as reporter:
        return VersionInfo.of(stored, production.roll_back(stored, number, force, reporter))


def _listed(given: str | Path | Sequence[str | Path]) -> list[str]:
    return [str(given)] if isinstance(given, str | Path) else list(map(str, given))


def _refuse_columns_of_a_file(text: ParallelText, columns: Sequence[str] | None) -> None:
    if columns and isinstance(text, str | Path):
        raise InputError(
            "columns is for a table in memory; read the file with pandas, or name its columns "
            "for their languages"
        )


def _required(paths: list[str]) -> list[str]:
    if not paths:
        raise InputError("the text is empty; give paths, pairs or a table with some rows")
    return paths


@contextmanager
def _reporting() -> Iterator["Reporter"]:
    """In the block, a failure of the disk is a `LingraftError`, as it is to the command."""
    from orchestrator.operations.reporter import Reporter

    try:
        yield Reporter()
    except OSError as error:
        raise LingraftError(str(error)) from error


@contextmanager
def _torch_restored() -> Iterator[None]:
    """Give the caller back what a run changes: torch's threads and seed, and garbage collection."""
    import torch

    torch.cuda.is_available()  # CUDA looks for cards only once, and a run hides them from here
    threads, was_frozen = torch.get_num_threads(), gc.get_freeze_count()
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        torch.set_num_threads(threads)
        if not was_frozen:
            gc.unfreeze()
