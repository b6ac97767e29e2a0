"""What NVIDIA's libraries say of the machine."""

from __future__ import annotations

import ctypes
import os

from autoscan.oracle.failure import Failure
from autoscan.targets.tensorrt.native.libraries import find_libraries


def has_nvidia_libraries() -> bool:
    return bool({"libcuda", "libnvinfer"} & find_libraries().keys()) or os.path.exists("/dev/nvidiactl")


def probe_tensorrt() -> str | None:
    """The version of the TensorRT that a GPU worker's Paddle would load."""
    try:
        number = ctypes.CDLL("libnvinfer.so").getInferLibVersion()
    except OSError:
        return None
    major, rest = divmod(number, 10_000 if number >= 100_000 else 1000)  # The encoding changed with TensorRT 10.
    return ".".join(map(str, (major, *divmod(rest, 100))))


def probe_gpus() -> tuple[str, ...]:
    """The visible GPUs, asked of the driver alone. This process can never fork a GPU worker afterwards."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return ()
    count, name = ctypes.c_int(), ctypes.create_string_buffer(256)
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return ()
    names = []
    for device in range(count.value):
        driver.cuDeviceGetName(name, len(name), device)
        names.append(name.value.decode())
    return tuple(names)


def gpu_memory(count: int) -> int:
    """In bytes, counting each GPU as the smallest, since workers are spread evenly. Call `probe_gpus` first."""
    sizes = [ctypes.c_size_t() for _ in range(count)]
    for device, size in enumerate(sizes):
        ctypes.CDLL("libcuda.so.1").cuDeviceTotalMem_v2(ctypes.byref(size), device)
    return count * min((size.value for size in sizes), default=0)


def is_cuda_error(failure: Failure) -> bool:
    return "cuda" in (failure.message + failure.log).lower()
