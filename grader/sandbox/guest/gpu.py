"""A stand-in for the GPU: what torch is asked to do on `cuda` or `mps`, it does on the CPU.

`torch.cuda.is_available()` stays False, so libraries, and code that can do without a GPU, run as they would
without this. gpu_asserts.py deals with code that insists on one.
"""

from __future__ import annotations

import functools
import importlib
import re
from collections.abc import Callable
from types import BuiltinFunctionType, MethodType, SimpleNamespace
from typing import Any

from grader.sandbox.guest.patches import redirect
from grader.sandbox.guest.stand_ins import Idle

GPU_NAME = re.compile(r"(cuda|mps)(:\d+)?")
NAME, MEMORY_BYTES = "CPU in place of a GPU", 16 << 30
# What each function of `torch.cuda` and `torch.mps` returns, of those that fail without a GPU.
ANSWERS = {
    **dict.fromkeys(("init", "set_device", "synchronize", "ipc_collect", "empty_cache"), None),
    **dict.fromkeys(("reset_peak_memory_stats", "reset_accumulated_memory_stats"), None),
    **dict.fromkeys(("reset_max_memory_allocated", "set_per_process_memory_fraction"), None),
    **dict.fromkeys(("current_device", "current_allocated_memory", "driver_allocated_memory"), 0),
    **dict.fromkeys(("current_stream", "default_stream"), Idle()),
    "get_device_name": NAME,
    "memory_summary": NAME,
    "get_device_capability": (7, 5),
    "get_device_properties": SimpleNamespace(
        name=NAME, total_memory=MEMORY_BYTES, major=7, minor=5, multi_processor_count=1
    ),
    "mem_get_info": (MEMORY_BYTES, MEMORY_BYTES),
    "is_bf16_supported": False,
}


class Wrapper:
    """Runs `call(real, ...)` in place of a built-in function. It equals that function, for torch's tables of them."""

    def __init__(self, real: Any, call: Callable[..., Any]) -> None:
        functools.update_wrapper(self, real)
        self._real, self._call = real, call

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._call(self._real, *args, **kwargs)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        is_bound = instance is not None and not isinstance(self._real, BuiltinFunctionType)
        return MethodType(self, instance) if is_bound else self

    def __eq__(self, other: object) -> bool:
        return other is self or other is self._real

    def __hash__(self) -> int:
        return hash(self._real)

    def __reduce__(self) -> Any:
        return self._real.__reduce__()


class Unused(Idle):
    """A stream, an event, or a block that chooses a GPU."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def elapsed_time(self, end: object) -> float:
        return 1.0


def _answer(answer: Any, *args: Any, **kwargs: Any) -> Any:
    return answer


class Gpu:
    """Patches torch, and notes whether any code has asked for a GPU."""

    def __init__(self) -> None:
        self.was_used = False

    def install(self, torch: Any) -> None:
        self._torch = torch
        self._patch_factories()
        self._patch_moves()
        self._patch_generator()
        for module in (torch.cuda, getattr(torch, "mps", Idle())):
            for name in ANSWERS.keys() & vars(module).keys():
                setattr(module, name, functools.partial(_answer, ANSWERS[name]))
            for name in {"Stream", "Event", "stream", "device"} & vars(module).keys():
                setattr(module, name, Unused)
        for name in [name for name in vars(torch.cuda) if name.endswith("Tensor") and hasattr(torch, name)]:
            setattr(torch.cuda, name, getattr(torch, name))
        torch.cuda.get_rng_state = lambda *args, **kwargs: torch.get_rng_state()
        torch.cuda.set_rng_state = lambda state, *args, **kwargs: torch.set_rng_state(state)
        torch.serialization.register_package(
            1, lambda storage: None, lambda storage, saved_on: storage if self._is_gpu(saved_on) else None
        )
        torch.jit.load = Wrapper(torch.jit.load, self._load_script)
        if hasattr(torch, "set_default_device"):
            default_device = importlib.import_module("torch.utils._device").DeviceContext
            redirect(default_device, "__init__", lambda context: context, self._on_cpu)

    def _is_gpu(self, device: Any) -> bool:
        """Return whether `device` names a GPU, and if so note that one was used."""
        is_name = isinstance(device, (str, self._torch.device))
        is_gpu = bool(GPU_NAME.fullmatch(str(device))) if is_name else type(device) is int
        self.was_used |= is_gpu
        return is_gpu

    def _on_cpu(self, device: Any) -> Any:
        return "cpu" if self._is_gpu(device) else device

    def _patch_factories(self) -> None:
        """Wrap each function that takes `device=`. TorchScript has to be told that it is still the same operator."""
        torch, operators = self._torch, importlib.import_module("torch.jit._builtins")
        for owner in (torch, torch.fft):
            for name, real in list(vars(owner).items()):
                takes_device = type(real) is BuiltinFunctionType and "device=" in (real.__doc__ or "")
                if (takes_device or name == "normal") and (operator := operators._find_builtin(real)):
                    setattr(owner, name, Wrapper(real, self._create))
                    operators._register_builtin(getattr(owner, name), operator)
        for name in (name for name in dir(torch.Tensor) if name.startswith("new_")):
            setattr(torch.Tensor, name, Wrapper(getattr(torch.Tensor, name), self._create))

    def _create(self, real: Any, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("pin_memory"):
            kwargs["pin_memory"] = False
        if kwargs.get("device") is None or not self._is_gpu(kwargs["device"]):
            return real(*args, **kwargs)
        tensor = real(*args, **{**kwargs, "device": "cpu"})
        # `as_tensor` has shared an array's memory.
        return self._moved(tensor, to_gpu=True, may_share=not real.__name__.startswith("as"))

    def _patch_moves(self) -> None:
        tensor = self._torch.Tensor
        tensor.to, tensor.type = Wrapper(tensor.to, self._to), Wrapper(tensor.type, self._type)
        tensor.cuda = Wrapper(tensor.cuda, lambda real, own, *args, **kwargs: own.to("cuda"))
        tensor.cpu = Wrapper(tensor.cpu, self._cpu)
        tensor.pin_memory = Wrapper(tensor.pin_memory, lambda real, own, *args, **kwargs: own)
        # `Module.to(0)` means the first GPU.
        redirect(self._torch._C._nn, "_parse_to", lambda first: "cuda" if type(first) is int else first)

    def _to(self, real: Any, tensor: Any, *args: Any, **kwargs: Any) -> Any:
        device = kwargs.get("device", args[0] if args else None)
        if self._is_gpu(device):
            args, kwargs = (
                (args, {**kwargs, "device": "cpu"}) if "device" in kwargs else (("cpu", *args[1:]), kwargs)
            )
            return self._moved(real(tensor, *args, **kwargs), to_gpu=True)
        result = real(tensor, *args, **kwargs)
        # A `torch.device` may be another tensor's, which says "cpu" even on the stand-in.
        return self._moved(result, to_gpu=False) if self.was_used and isinstance(device, str) else result

    def _cpu(self, real: Any, *args: Any, **kwargs: Any) -> Any:
        result = real(*args, **kwargs)
        return self._moved(result, to_gpu=False) if self.was_used else result

    def _type(self, real: Any, *args: Any, **kwargs: Any) -> Any:
        return real(*(each.replace(".cuda.", ".") if type(each) is str else each for each in args), **kwargs)

    def _moved(self, tensor: Any, *, to_gpu: bool, may_share: bool = False) -> Any:
        """Copy a tensor that changes sides, as a real move does: a later change in place reaches only one side.

        A tensor that needs a gradient may be on the GPU unmarked, and a copy of it would be no leaf.
        """
        try:
            changes_sides = getattr(tensor.untyped_storage(), "is_on_gpu", False) != to_gpu
            if changes_sides and not (may_share or (to_gpu and tensor.requires_grad)):
                tensor = tensor.clone()
            tensor.untyped_storage().is_on_gpu = to_gpu
        except (RuntimeError, AttributeError, ValueError):
            # Sparse tensors, lazy parameters and those of old versions have no storage to mark.
            pass
        return tensor

    def _load_script(self, real: Any, f: Any, map_location: Any = None, *args: Any, **kwargs: Any) -> Any:
        return real(f, self._on_cpu(map_location or "cpu"), *args, **kwargs)

    def _patch_generator(self) -> None:
        real = self._torch.Generator

        def make(kind: type, device: Any = "cpu") -> Any:
            return real(self._on_cpu(device))

        methods = {"__call__": make, "__instancecheck__": lambda kind, value: isinstance(value, real)}
        self._torch.Generator = type("GeneratorType", (type(real),), methods)("Generator", (real,), {})
