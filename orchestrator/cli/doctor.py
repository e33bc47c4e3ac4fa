"""The `doctor` command."""

import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from orchestrator.cli.console import out, watching
from orchestrator.cluster.checks import Diagnosis
from orchestrator.cluster.demands import with_demands
from orchestrator.cluster.doctor import Granter, Report, on_the_cluster, on_this_machine
from orchestrator.cluster.hardware import Fleet
from orchestrator.cluster.requirements import Demands
from orchestrator.controller.planning import resolve_plan
from orchestrator.errors import LingraftError
from orchestrator.plan.schema import Plan
from orchestrator.runtime import cluster_address, ray_session
from orchestrator.store.files import DRAFT
from orchestrator.store.models import Store
from orchestrator.store.path import StorePath
from orchestrator.tracking.experiment import try_tracking


def doctor(plan: Plan | None, store: Store) -> None:
    faults = 0
    for title, findings in _reports(plan, store):
        out.print(title, style="bold")
        for subject, text, ok in findings:
            faults += not ok
            line = f"  {'ok' if ok else 'FAULT':6}{subject:13}{text}"
            out.print(line, style=None if ok else "red")
    if faults:
        raise LingraftError(f"found {faults} faults" if faults > 1 else "found 1 fault")


def _reports(plan: Plan | None, store: Store) -> Iterator[Report]:
    with ExitStack() as stack:
        marker = None

        def try_store() -> str:
            nonlocal marker
            marker = stack.enter_context(_marked(store))
            return f"{store.root} can be read and written"

        records = [
            Diagnosis.of("store", try_store),
            Diagnosis.of("MLflow", lambda: try_tracking(store)),
        ]
        yield "Records", records
        shared = marker if cluster_address() else None
        grant = _granter(plan, store, shared) if plan and marker else None
        if not cluster_address():
            yield from on_this_machine(grant)
            return
        try:
            stack.enter_context(ray_session())
        except LingraftError as error:
            yield "The cluster", [Diagnosis("Ray", str(error), ok=False)]
            return
        yield from on_the_cluster(grant, Demands(marker=shared))


@contextmanager
def _marked(store: Store) -> Iterator[StorePath]:
    """A file in the store, for the nodes to look for. It leaves no store where there was none."""
    marker = store.root / f"{DRAFT}{uuid.uuid4().hex}"
    is_new = store.path and not store.path.exists()
    try:
        marker.names()  # some servers would create a missing bucket for a write
        marker.write(b"")
    except OSError as error:
        raise LingraftError(
            f"cannot write in {store.root}: {error.strerror}; name another with --store"
        ) from None
    try:
        store.root.try_writing()
        yield marker
    finally:
        marker.remove()
        if is_new and store.path and not store.root.names():
            store.path.rmdir()


def _granter(plan: Plan, store: Store, marker: StorePath | None) -> Granter:
    model = store.model(plan.model)
    with watching() as watch:
        items = resolve_plan(plan, model, watch)
    return lambda nodes: with_demands(Fleet.granted(plan.resources, nodes), items, model, marker)
