"""The memory of this machine, and the settings of torch and glibc that train fastest on it."""

import ctypes
from pathlib import Path

import psutil
import torch

from orchestrator.families.products import compute_dtype
from orchestrator.training.memory import Device

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h
_USABLE_SHARE = 0.9  # of a card's free memory; fragmentation and libraries take the rest


def describe(device: torch.device) -> Device:
    card = total_memory(device) if device.type == "cuda" else None
    return Device(total_memory(torch.device("cpu")), card, compute_dtype(device) == torch.bfloat16)


def total_memory(device: torch.device) -> int:
    """The bytes that the card has, or that this machine or container may use."""
    if device.type == "cuda":
        return int(torch.cuda.get_device_properties(device).total_memory)
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.is_file() else "max"
    return int(min(psutil.virtual_memory().total, int(limit) if limit != "max" else 2**63))


def free_memory(device: torch.device) -> int:
    """The bytes that torch can still allocate on a GPU."""
    torch.cuda.empty_cache()
    return int(_USABLE_SHARE * torch.cuda.mem_get_info(device)[0])


def avoid_attention_plans() -> None:
    """cuDNN's attention plans anew for each shape, and batches come in hundreds of shapes."""
    torch.backends.cuda.enable_cudnn_sdp(False)


def keep_freed_memory() -> None:
    """Stop glibc from returning freed activations to the kernel, which costs page faults."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_TRIM_THRESHOLD, 2**30)
        mallopt(_M_MMAP_THRESHOLD, 2**25)  # the largest value that glibc accepts
