"""Sending one library's calls of a CUDA driver function through Python."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

_PT_LOAD, _PT_GNU_RELRO, _PF_W = 1, 0x6474E552, 2
#: Asks the driver for a function's first form, which is the one that it exports under the plain name.
_FIRST_CUDA = 2000
#: A search reads 18 MiB, which would take a third of the time of a check that makes no engine.
_EARLY_USES, _USES_A_SEARCH = 4, 16


class Detour:
    """CUDA's runtime looks the driver's functions up on its first use, and keeps their addresses in variables.

    A library that links it statically has its own, so nothing else in the process is affected.
    """

    def __init__(
        self, library: ctypes.CDLL, driver: ctypes.CDLL, name: str, arguments: tuple[Any, ...], via: Callable[..., int]
    ) -> None:
        """`via` takes the real function and then its arguments."""
        prototype, handed_out = ctypes.CFUNCTYPE(ctypes.c_int, *arguments), ctypes.c_void_p()
        driver.cuGetProcAddress(name.encode(), ctypes.byref(handed_out), _FIRST_CUDA, ctypes.c_uint64(0))
        real = prototype((name, driver))
        self._addresses = {handed_out.value, _address(real)} - {None}
        self._stand_in = prototype(lambda *given: via(real, *given))
        self._variables = _writable_words(library)
        self._places: list[tuple[np.ndarray, np.ndarray, int | None]] = []
        self._uses = 0

    @contextmanager
    def taken(self) -> Iterator[None]:
        """Only around calls on this thread: another one would wait for the GIL, which Paddle may hold."""
        # Sought again, since parts of TensorRT fill in their own variables only when a layer first needs them.
        if self._uses < _EARLY_USES or self._uses % _USES_A_SEARCH == 0:
            self._places = [(w, np.flatnonzero(w == real), real) for w in self._variables for real in self._addresses]
        self._uses += 1
        places = [(words, at[words[at] == real], real) for words, at, real in self._places]
        for words, at, _ in places:
            words[at] = _address(self._stand_in)
        try:
            yield
        finally:
            for words, at, real in places:
                words[at] = real


def _address(function: Any) -> int | None:
    return ctypes.cast(function, ctypes.c_void_p).value


def base_of(library: ctypes.CDLL) -> int:
    return ctypes.c_uint64.from_address(library._handle).value  # The handle is a link_map, which starts with it.


def _writable_words(library: ctypes.CDLL) -> list[np.ndarray]:
    """A loaded 64-bit ELF library's variables, as arrays of addresses."""
    base = base_of(library)
    table, size, count = struct.unpack_from("<32xQ14xHH", ctypes.string_at(base, 64))
    headers = [struct.unpack_from("<II8xQ16xQ", ctypes.string_at(base + table + n * size, size)) for n in range(count)]
    sealed = max((at + length for kind, _, at, length in headers if kind == _PT_GNU_RELRO), default=0)
    writable = [(at, at + length) for kind, flags, at, length in headers if kind == _PT_LOAD and flags & _PF_W]
    spans = [(-(-max(start, sealed) // 8), end // 8) for start, end in writable]
    return [np.asarray((ctypes.c_uint64 * (end - at)).from_address(base + 8 * at)) for at, end in spans if end > at]
