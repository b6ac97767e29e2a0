"""Shortens TensorRT's list of tactics for an elementwise layer, each of which costs half a second to compile.

They differ in how many elements a thread takes, and not in what is computed.
"""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager

from autoscan.targets.tensorrt.native.detours import base_of

#: For each release: where the function lies that gives the list, and its code up to the first return.
_GETTERS = {
    8503: (
        0xE65180,
        "530fb605b8ab291c84c0743c488b05c5ab291c482b05b6ab291c48bacdcccccccccccccc48c1f802480fafc2483dfeff00000f87c1"
        "000000488d0591ab291c5bc3",
    )
}
TACTIC_BYTES = 20


class Vector(ctypes.Structure):
    _fields_ = (("begin", ctypes.c_size_t), ("end", ctypes.c_size_t))


class FirstTactic:
    """Raises KeyError or ValueError for any library but the very one that is known."""

    def __init__(self, library: ctypes.CDLL) -> None:
        offset, code = _GETTERS[library.getInferLibVersion()]
        if ctypes.string_at(getter := base_of(library) + offset, len(code) // 2).hex() != code:
            raise ValueError("this is another build of TensorRT")
        self.tactics = ctypes.CFUNCTYPE(ctypes.POINTER(Vector))(getter)().contents

    @contextmanager
    def taken(self) -> Iterator[None]:
        """An engine names its tactic by its place in the list, so it loads anywhere."""
        end, self.tactics.end = self.tactics.end, self.tactics.begin + TACTIC_BYTES
        try:
            yield
        finally:
            self.tactics.end = end
