"""Cuts the costs of TensorRT's builds that no setting reaches."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from ctypes import POINTER, c_float, c_int, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

from autoscan.targets.tensorrt.native.detours import Detour
from autoscan.targets.tensorrt.native.kernel_cache import KernelCache, Shelf
from autoscan.targets.tensorrt.native.tactics import FirstTactic

PLAIN_BUILDS, KERNEL_FOLDER = "AUTOSCAN_PLAIN_BUILDS", "AUTOSCAN_KERNEL_CACHE"
QUICK = (
    "Quick builds were on: TensorRT timed its tactics briefly, tried one for each elementwise layer, and shared its "
    "compiled kernels. A finding is confirmed with plain builds."
)
_CLOCK_SPEED = 1024
_attributes: dict[tuple[int, int], int] = {}


def _fast_clock(read: Callable[..., int], milliseconds: Any, start: int, end: int) -> int:
    """The builder repeats a tactic until the samples add up to a millisecond, which for a test's tensors takes a
    hundred. By this clock one does. Every tactic is still run and timed, and the fastest still wins."""
    if (status := read(milliseconds, start, end)) == 0:
        milliseconds[0] *= _CLOCK_SPEED
    return status


def _remembered_attribute(ask: Callable[..., int], answer: Any, attribute: int, device: int) -> int:
    """TensorRT asks for the card's properties many times for each engine, and the driver asks the card."""
    if (attribute, device) not in _attributes:
        if status := ask(answer, attribute, device):
            return status
        _attributes[attribute, device] = answer[0]
    answer[0] = _attributes[attribute, device]
    return 0


@contextmanager
def quick_builds() -> Iterator[None]:
    """Where TensorRT calls the driver in another way, builds take as long as they do for anyone."""
    with ExitStack() as stack:
        for shortcut in shortcuts():
            stack.enter_context(shortcut.taken())
        yield


@cache
def shortcuts() -> list[Detour | KernelCache | FirstTactic]:
    found: list[Detour | KernelCache | FirstTactic] = []
    with suppress(OSError, AttributeError, ValueError, KeyError):
        if not os.environ.get(PLAIN_BUILDS):
            libraries = ctypes.CDLL("libnvinfer.so"), ctypes.CDLL("libcuda.so.1")
            found += [
                Detour(*libraries, "cuEventElapsedTime", (POINTER(c_float), c_void_p, c_void_p), _fast_clock),
                Detour(*libraries, "cuDeviceGetAttribute", (POINTER(c_int), c_int, c_int), _remembered_attribute),
            ]
            # The card's architecture is among the compiler's options.
            found.append(KernelCache(libraries[0], _build_of(libraries[0]), Shelf(Path(os.environ[KERNEL_FOLDER]))))
            found.append(FirstTactic(libraries[0]))
    return found


def _build_of(library: ctypes.CDLL) -> str:
    """Its version, and that of the compiler in it."""
    major, minor = c_int(), c_int()
    ctypes.CFUNCTYPE(c_int, POINTER(c_int), POINTER(c_int)).in_dll(library, "_ZN5pwgen12nvrtcVersionE")(major, minor)
    return f"{library.getInferLibVersion()} {major.value}.{minor.value}"
