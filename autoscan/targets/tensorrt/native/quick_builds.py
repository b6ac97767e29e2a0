"""Cuts two costs of TensorRT that no setting reaches, and that many workers on one GPU have to queue for."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from ctypes import POINTER, c_float, c_int, c_void_p
from functools import cache
from typing import Any

from autoscan.targets.tensorrt.native.detours import Detour

PLAIN_BUILDS = "AUTOSCAN_PLAIN_BUILDS"
_CLOCK_SPEED = 64
_attributes: dict[tuple[int, int], int] = {}


def _fast_clock(read: Callable[..., int], milliseconds: Any, start: int, end: int) -> int:
    """The builder repeats a tactic until the samples add up to a millisecond, which for a test's tensors takes a
    hundred. By this clock a few do. Every tactic is still run and timed, and the fastest still wins."""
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
        for detour in () if os.environ.get(PLAIN_BUILDS) else _detours():
            stack.enter_context(detour.taken())
        yield


@cache
def _detours() -> list[Detour]:
    try:
        libraries = ctypes.CDLL("libnvinfer.so"), ctypes.CDLL("libcuda.so.1")
        return [
            Detour(*libraries, "cuEventElapsedTime", (POINTER(c_float), c_void_p, c_void_p), _fast_clock),
            Detour(*libraries, "cuDeviceGetAttribute", (POINTER(c_int), c_int, c_int), _remembered_attribute),
        ]
    except (OSError, AttributeError):
        return []
