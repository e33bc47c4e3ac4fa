"""CTranslate2's copies of views, in a folder of bounded size, so that each is converted once."""

import os
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

from orchestrator.errors import InputError
from orchestrator.store.files import DRAFT, building, expand_home, fingerprint, sha256
from orchestrator.store.path import AlreadyBuilt

T = TypeVar("T")

FOLDER_VARIABLE, SIZE_VARIABLE = "LINGRAFT_CONVERSIONS", "LINGRAFT_CONVERSIONS_GB"

_MOST_BYTES = 20 * 10**9  # of one model, and by default of the folder
_MOST_TENSOR_BYTES = 2**32 - 1
_DRAFT_SECONDS = 24 * 3600  # after which an unfinished copy counts as abandoned
_CONVERTING_PACKAGES = ("families", "overlays", "engines")


def can_hold(tensor_bytes: int) -> bool:
    """Whether CTranslate2's file has room for a tensor. It gives the size in 32 bits."""
    return tensor_bytes <= _MOST_TENSOR_BYTES


def is_worth_converting(model_bytes: int) -> bool:
    """Converting holds the whole model in host memory, which is too dear for a very large one."""
    return model_bytes <= _MOST_BYTES


def load_converted(key: object, convert: Callable[[str], None], load: Callable[[str], T]) -> T:
    """`load` the folder that `convert` fills, which is kept under `key`."""
    root, room = _root(), _room()
    folder = root / fingerprint(key, _converter())
    try:
        if folder.is_dir():
            with suppress(OSError):
                os.utime(folder)  # it is now the last to be evicted
            with suppress(RuntimeError, ValueError):  # it is damaged, or has just been evicted
                return load(str(folder))
            shutil.rmtree(folder, ignore_errors=True)
        with suppress(AlreadyBuilt), building(folder) as draft:  # another process may be first
            convert(str(draft))
            loaded = load(str(draft))  # now, since a finished copy may be evicted at any time
        return loaded
    except OSError:  # the home folder may be read-only or full
        with tempfile.TemporaryDirectory() as scratch:
            convert(scratch)
            return load(scratch)
    finally:
        with suppress(OSError):  # another process is evicting too
            _evict(root, room)


def _evict(root: Path, room: float) -> None:
    """Keep the most recently used models, as far as they fit."""
    for folder in sorted(root.iterdir(), key=lambda path: -path.stat().st_mtime_ns):
        if folder.name.startswith(DRAFT):
            if time.time() - folder.stat().st_mtime > _DRAFT_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)
        elif (size := sum(file.stat().st_size for file in folder.iterdir())) <= room:
            room -= size
        else:
            shutil.rmtree(folder, ignore_errors=True)


def _root() -> Path:
    """Always a folder of our own, since whatever it holds may be evicted."""
    if chosen := os.environ.get(FOLDER_VARIABLE):
        return expand_home(chosen) / "lingraft-ctranslate2"
    from platformdirs import user_cache_path  # `make gpu-check` runs without it

    return user_cache_path("lingraft") / "ctranslate2"


def _room() -> float:
    stated = os.environ.get(SIZE_VARIABLE)
    with suppress(ValueError):
        if (room := float(stated) * 1e9 if stated else _MOST_BYTES) >= 0:
            return room
    raise InputError(f"{SIZE_VARIABLE} should be a number of gigabytes, not {stated!r}")


@cache
def _converter() -> str:
    """A hash of the code that converts, so that no copy outlives an upgrade."""
    root = Path(__file__).parents[1]
    files = (file for name in _CONVERTING_PACKAGES for file in (root / name).glob("*.py"))
    return fingerprint(version("ctranslate2"), list(map(sha256, sorted(files))))
