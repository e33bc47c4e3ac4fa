"""Whether this process can do a plan's work. `doctor` prints the findings; a worker obeys them."""

import platform
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import ctranslate2
import psutil
import torch

from orchestrator.cluster.requirements import Demands
from orchestrator.engines import cuda
from orchestrator.engines.self_test import try_ctranslate2, try_torch
from orchestrator.errors import LingraftError
from orchestrator.families.network import best_device
from orchestrator.families.products import compute_dtype
from orchestrator.precision import BYTES, Precision
from orchestrator.store.path import StorePath
from orchestrator.training.hardware import describe, total_memory
from orchestrator.training.memory import Device


class Diagnosis(NamedTuple):
    subject: str
    text: str  # of a fault, with its remedy
    ok: bool = True

    @classmethod
    def of(cls, subject: str, check: Callable[[], str]) -> "Diagnosis":
        """Run `check`, and take as the text what it returns, or the error that it raises."""
        try:
            return cls(subject, check())
        except Exception as error:
            return cls(subject, str(error), ok=False)


def examine(has_gpu: bool, demands: Demands) -> Iterator[Diagnosis]:
    if demands.marker:
        yield Diagnosis.of("store", partial(_store, demands.marker))
    if has_gpu and (fault := cuda.cuda_fault()):
        yield Diagnosis("GPU", f"{fault}. To work on the CPU, set gpus to 0", ok=False)
        return
    device = best_device() if has_gpu else torch.device("cpu")
    yield Diagnosis("device", _device(device))
    yield Diagnosis.of("torch", partial(_torch, device))
    yield Diagnosis.of("CTranslate2", partial(_ctranslate2, device, demands.precisions))
    if demands.entries:
        yield from _memory(describe(device), demands)


def require_able(has_gpu: bool, demands: Demands) -> None:
    if faults := [finding for finding in examine(has_gpu, demands) if not finding.ok]:
        lines = "".join(f"\n  {fault.subject}: {fault.text}" for fault in faults)
        given = " was given a GPU, and" if has_gpu else ""
        raise LingraftError(f"a worker on {platform.node()}{given} cannot do the work:{lines}")


def _store(marker: StorePath) -> str:
    if marker.read() is None:
        raise LingraftError(
            f"this node cannot see {marker}; on a cluster, the store must be s3:// or a folder "
            "that every node mounts"
        )
    marker.parent.try_writing()
    return "can be read and written"


def _device(device: torch.device) -> str:
    memory = f"{total_memory(device) / 1e9:,.1f} GB"
    if device.type == "cpu":
        return f"CPU, {len(psutil.Process().cpu_affinity())} cores, {memory}"
    found = cuda.driver()
    version = f", driver {found.version}" if found else ""
    return f"{torch.cuda.get_device_name(device)}, {memory}{version}, CUDA {torch.version.cuda}"


def _torch(device: torch.device) -> str:
    try_torch(device, dtype := compute_dtype(device))
    return f"{torch.__version__} trains here in {str(dtype).removeprefix('torch.')}"


def _ctranslate2(device: torch.device, wanted: Sequence[Precision]) -> str:
    """Try the `wanted` precisions. Only a missing int8 is a fault: torch runs the others."""
    supported = ctranslate2.get_supported_compute_types(device.type)
    if "int8" in wanted and "int8" not in supported:
        raise LingraftError("it has no int8 on this device; choose another precision in the plan")
    for precision in supported & {"float32", *wanted}:
        try_ctranslate2(device, precision)
    names = ", ".join(name for name in BYTES if name in supported)
    return f"{ctranslate2.__version__} translates here, and has {names}"


def _memory(device: Device, demands: Demands) -> Iterator[Diagnosis]:
    for need in (need for entry in demands.entries for need in entry.needs(device)):
        if share := demands.shares.get(need.role):
            text, fits = need.describe(device, share), need.fits(device, share)
            yield Diagnosis("memory", text if fits else f"{text}; {need.remedy}", fits)
