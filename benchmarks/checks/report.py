"""The JSON file, which is written again after each stage so that a crash loses no result."""

import gc
import json
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from resource import RUSAGE_SELF, getrusage
from typing import Any

import torch

from orchestrator.families.network import best_device
from orchestrator.families.products import compute_dtype

Figures = dict[str, Any]


class Report:
    def __init__(self, path: Path, **facts: object) -> None:
        self._path, self._device = path, best_device()
        self._stages: dict[str, Figures] = {}
        self._facts = {
            "device": torch.cuda.get_device_name() if self._device.type == "cuda" else "cpu",
            "precision": str(compute_dtype(self._device)).removeprefix("torch."),
            "versions": {name: version(name) for name in ("torch", "transformers", "peft")},
            "cuda": torch.version.cuda,
            **facts,
        }

    @property
    def failed(self) -> list[str]:
        return [name for name, figures in self._stages.items() if "error" in figures]

    @contextmanager
    def stage(self, name: str) -> Iterator[Figures]:
        """Takes the block's figures, its time and its peak memory. An error ends only the block."""
        figures = self._stages[name] = {"error": "it did not finish"}
        self._write()
        gc.collect()
        if self._device.type == "cuda":
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
        began = time.perf_counter()
        try:
            yield figures
            del figures["error"]
        except Exception as error:
            traceback.print_exc()
            figures["error"] = f"{type(error).__name__}: {error}"
        figures |= {"seconds": time.perf_counter() - began, "peak_bytes": self._peak_bytes()}
        self._write()
        print(name, json.dumps(figures), file=sys.stderr)

    def _peak_bytes(self) -> int:
        """Of the card during the stage. Without one, of the process so far."""
        if self._device.type == "cuda":
            return torch.cuda.max_memory_allocated()
        return 1024 * getrusage(RUSAGE_SELF).ru_maxrss

    def _write(self) -> None:
        content = self._facts | {"failed": self.failed, "stages": self._stages}
        self._path.write_text(json.dumps(content, indent=2))


def require(holds: bool, fault: str) -> None:
    if not holds:
        raise AssertionError(fault)
