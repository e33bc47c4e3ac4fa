"""A pretend CUDA device, for finding without one what would fail or wait on a real one.

Its tensors are CPU tensors whose storage carries a mark, so real code runs on real values, which
the meta device cannot offer to a beam search. It refuses what CUDA refuses, lists the operations
for which the host would wait, and counts its memory. It knows nothing of kernels or streams.
"""

import warnings
import weakref
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils import checkpoint
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

CARD, CPU = torch.device("cuda", 0), torch.device("cpu")
ANYWHERE = "anywhere"  # made inside one of torch's own operations, which puts it where it belongs

INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}
READS_VALUES = {"_local_scalar_dense", "equal", "nonzero", "masked_select", "bincount"}
READS_VALUES |= {"_unique2", "unique_dim", "unique_consecutive", "repeat_interleave"}


class WrongDevice(AssertionError):
    pass


class SimulatedGpu:
    def __init__(self, capacity):
        self.capacity, self.used, self.peak = capacity, 0, 0
        self.waits = []  # the names of the operations

    def put(self, tensor, place):
        storage = tensor.untyped_storage()
        if place == CARD and place_of(tensor) != CARD:
            if self.used + storage.nbytes() > self.capacity:
                raise torch.OutOfMemoryError("the simulated GPU is full")
            self._count(storage.nbytes())
            weakref.finalize(storage, self._count, -storage.nbytes())
        storage.place = place
        return tensor

    def _count(self, size):
        self.used += size
        self.peak = max(self.peak, self.used)


def place_of(tensor):
    return getattr(tensor.untyped_storage(), "place", CPU)


def tensors_in(*trees):
    return [leaf for leaf in tree_leaves(trees) if isinstance(leaf, Tensor)]


class _Calls(TorchFunctionMode):
    """Python's view: where a tensor is, and the calls that name a device."""

    def __init__(self, gpu):
        super().__init__()
        self.gpu = gpu

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, function.__name__
        if name == "__get__":
            on_card = {"device": CARD, "is_cpu": False, "is_cuda": True}
            if (key := function.__self__.__name__) in on_card and place_of(args[0]) == CARD:
                return on_card[key]
        elif name in ("to", "cpu"):
            return self._move(*args, **kwargs) if name == "to" else self._move(args[0], CPU)
        elif name == "pin_memory":
            pinned = args[0].clone()
            pinned.untyped_storage().pinned = True
            return pinned
        elif name == "backward":  # by way of the engine, so that hooks stay in this mode
            with self:
                roots = (args[0],), (torch.ones_like(args[0]),), False, False, ()
                return torch.autograd.graph._engine_run_backward(*roots, True, True)
        elif name in ("numpy", "__array__") and place_of(args[0]) == CARD:
            raise WrongDevice("numpy cannot read a tensor on the GPU")
        elif name == "tolist" and place_of(args[0]) == CARD:
            self.gpu.waits.append(name)
        return self._call(function, args, kwargs)

    def _call(self, function, args, kwargs):
        kwargs.pop("pin_memory", None)
        if wanted := kwargs.get("device") and _resolved(kwargs["device"]):
            kwargs = kwargs | {"device": CPU}
            if wanted == CARD and function in (torch.tensor, torch.as_tensor):
                self.gpu.waits.append("a copy from pageable memory")
        result = function(*args, **kwargs)
        if isinstance(result, Tensor) and (wanted or place_of(result) == ANYWHERE):
            self.gpu.put(result, wanted or CPU)
        return result

    def _move(self, tensor, *args, copy=False, **kwargs):
        device, dtype, non_blocking, _ = torch._C._nn._parse_to(*args, **kwargs)
        like = tensors_in(args)
        source = CARD if place_of(tensor) == CARD else CPU
        target = place_of(like[0]) if like else _resolved(device or source)
        moved = tensor.to(dtype or tensor.dtype, copy=copy or source != target)
        if source != target:
            if not (non_blocking and hasattr(tensor.untyped_storage(), "pinned")):
                self.gpu.waits.append(f"a copy to {target}")
            self.gpu.put(moved, target)
        return moved


def _resolved(device):
    return CARD if torch.device(device).type == "cuda" else torch.device(device)


class _Operations(TorchDispatchMode):
    """The dispatcher's view, the backward pass included: results lie where their inputs do."""

    def __init__(self, gpu):
        super().__init__()
        self.gpu = gpu

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        with torch._C.DisableTorchFunction():
            inputs = tensors_in(args, kwargs)
            places = {place_of(tensor) for tensor in inputs}
            if CARD in places:
                self._check(operation.overloadpacket.__name__, args[0], inputs)
            result = operation(*args, **(kwargs or {}))
            old = {id(tensor.untyped_storage()) for tensor in inputs}
            for tensor in tensors_in(result):
                if id(tensor.untyped_storage()) not in old:
                    self.gpu.put(tensor, next((p for p in (CARD, CPU) if p in places), ANYWHERE))
                elif CARD in places and place_of(tensor) == ANYWHERE:  # filled in place
                    self.gpu.put(tensor, CARD)
            return result

    def _check(self, name, first, inputs):
        on_host = [tensor for tensor in inputs if place_of(tensor) == CPU and tensor.ndim]
        is_indexing = name in INDEXING and place_of(first) == CARD
        only_indices = is_indexing and not any(t.is_floating_point() for t in on_host)
        if on_host and not (name == "copy_" or only_indices):
            raise WrongDevice(f"{name} got a CPU tensor of shape {list(on_host[0].shape)}")
        if name == "bmm" and first.shape[2] == 1:
            raise AssertionError("torch gives this product to Triton, which needs a C compiler")
        by_mask = is_indexing and any(tensor.dtype == torch.bool for tensor in inputs[1:])
        if on_host or by_mask or name in READS_VALUES:
            self.gpu.waits.append(name)


@contextmanager
def simulated_gpu(capacity=2**40, bf16=False):
    gpu = SimulatedGpu(capacity)
    with ExitStack() as stack:
        stack.enter_context(
            mock.patch.multiple(
                torch.cuda,
                is_available=lambda: True,
                current_device=lambda: 0,
                is_current_stream_capturing=lambda: False,
                is_bf16_supported=lambda **_: bf16,
                mem_get_info=lambda device: (gpu.capacity - gpu.used, gpu.capacity),
            )
        )
        # Activation checkpointing reads the devices of saved tensors where `_Calls` is suspended.
        checks = checkpoint._allowed_determinism_checks_to_fns
        stack.enter_context(mock.patch.dict(checks, default=checks["none"]))
        stack.enter_context(_Operations(gpu))
        stack.enter_context(_Calls(gpu))
        yield gpu


@contextmanager
def real_gpu():
    """The machine's own card, with torch's warnings of synchronisation as its `waits`."""
    with warnings.catch_warnings(record=True) as waits, ExitStack() as stack:
        warnings.simplefilter("ignore")
        warnings.filterwarnings("always", "called a synchronizing")
        torch.cuda.set_sync_debug_mode("warn")
        stack.callback(torch.cuda.set_sync_debug_mode, "default")
        yield SimpleNamespace(waits=waits)
