"""Makes TensorRT's builder take a few samples of each tactic, instead of a hundred.

The builder repeats a tactic until its samples add up to about a millisecond, and no setting lowers that. A test's
kernels take microseconds, and on a shared GPU each sample waits for every other worker's turn. So while an engine is
built, the clock that TensorRT reads runs fast. Every tactic is still run and timed, and the fastest still wins.
"""

from __future__ import annotations

import ctypes
import os
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

FULL_TIMING = "AUTOSCAN_FULL_TACTIC_TIMING"
SPEED_UP = 64
_Clock = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_float), ctypes.c_void_p, ctypes.c_void_p)
_PT_LOAD, _PT_GNU_RELRO, _PF_W = 1, 0x6474E552, 2


class TacticClock:
    """The driver's clock, as one library calls it: through addresses that it looks up on its first use of CUDA."""

    def __init__(self, library: ctypes.CDLL, addresses: Sequence[int]) -> None:
        read = _Clock(addresses[0])

        def read_fast(milliseconds: Any, start: int, end: int) -> int:
            if (status := read(milliseconds, start, end)) == 0:
                milliseconds[0] *= SPEED_UP
            return status

        self._addresses, self._fast = set(addresses), _Clock(read_fast)
        self._segments = _writable_words(library)

    @contextmanager
    def running_fast(self) -> Iterator[None]:
        """Only for a build on this thread: the fast clock is Python, and another thread would wait for the GIL."""
        places = [(words, np.flatnonzero(words == real), real) for words in self._segments for real in self._addresses]
        for words, at, _ in places:
            words[at] = ctypes.cast(self._fast, ctypes.c_void_p).value
        try:
            yield
        finally:
            for words, at, real in places:
                words[at] = real


@contextmanager
def brief_timing() -> Iterator[None]:
    """Where the clock is not found, builds take as long as they do for anyone."""
    if os.environ.get(FULL_TIMING) or (clock := _tensorrt_clock()) is None:
        yield
    else:
        with clock.running_fast():
            yield


@cache
def _tensorrt_clock() -> TacticClock | None:
    try:
        driver, handed_out = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
        # CUDA's runtime asks the driver for an address, which need not be that of the exported symbol.
        driver.cuGetProcAddress(b"cuEventElapsedTime", ctypes.byref(handed_out), 2000, ctypes.c_uint64(0))
        exported = ctypes.cast(driver.cuEventElapsedTime, ctypes.c_void_p)
        return TacticClock(ctypes.CDLL("libnvinfer.so"), [at.value for at in (exported, handed_out) if at.value])
    except (OSError, AttributeError):
        return None


def _writable_words(library: ctypes.CDLL) -> list[np.ndarray]:
    """A loaded ELF library's variables, as arrays of addresses."""
    base = ctypes.c_uint64.from_address(library._handle).value  # The handle is a link_map, which starts with it.
    table, size, count = struct.unpack_from("<32xQ14xHH", ctypes.string_at(base, 64))
    headers = [struct.unpack_from("<II8xQ16xQ", ctypes.string_at(base + table + n * size, size)) for n in range(count)]
    sealed = max((start + length for kind, _, start, length in headers if kind == _PT_GNU_RELRO), default=0)
    spans = [(max(at, sealed), at + length) for kind, flags, at, length in headers if kind == _PT_LOAD and flags & _PF_W]
    spans = [(start + -start % 8, end) for start, end in spans if end > start + 8]
    return [np.asarray((ctypes.c_uint64 * ((end - start) // 8)).from_address(base + start)) for start, end in spans]
