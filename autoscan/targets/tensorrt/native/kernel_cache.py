"""Keeps the kernels that TensorRT compiles, for other workers and later scans.

TensorRT 8.5 writes CUDA source for each tactic of an elementwise layer, and keeps what it compiles only in its process.
An entry is named by that whole source, its options and the compiler, so a changed converter can only miss.
"""

from __future__ import annotations

import ctypes
import hashlib
import mmap
import os
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_void_p
from dataclasses import dataclass, field
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

from autoscan.errors import UsageError
from autoscan.files import write_whole

MOST_BYTES = 512 << 20
_TEXTS = POINTER(c_char_p)
#: What NVRTC makes of a program. For each there is nvrtcGetXSize and nvrtcGetX.
_PRODUCTS = ("PTX", "CUBIN", "ProgramLog")
_ARGUMENTS: dict[str, tuple[Any, ...]] = {
    "CreateProgram": (POINTER(c_void_p), c_char_p, c_char_p, c_int, _TEXTS, _TEXTS),
    "AddNameExpression": (c_void_p, c_char_p),
    "CompileProgram": (c_void_p, c_int, _TEXTS),
    "GetLoweredName": (c_void_p, c_char_p, _TEXTS),
    "DestroyProgram": (POINTER(c_void_p),),
    **{f"Get{product}Size": (c_void_p, POINTER(c_size_t)) for product in _PRODUCTS},
    **{f"Get{product}": (c_void_p, c_void_p) for product in _PRODUCTS},
}


class Shelf:
    """A folder of entries, from which the least recently used go. What cannot be read or written is a miss."""

    def __init__(self, folder: Path, most_bytes: int = MOST_BYTES) -> None:
        self._folder, self._most_bytes = folder, most_bytes

    def recall(self, key: str) -> dict[str, bytes] | None:
        with suppress(Exception), zipfile.ZipFile(self._folder / key) as entry:  # Its checksums tell a damaged one.
            parts = {name: entry.read(name) for name in entry.namelist()}
            os.utime(self._folder / key)
            return parts
        return None

    def keep(self, key: str, parts: dict[str, bytes]) -> None:
        with zipfile.ZipFile(packed := BytesIO(), "w", zipfile.ZIP_DEFLATED) as entry:
            for name, content in parts.items():
                entry.writestr(name, content)
        with suppress(OSError, UsageError):
            write_whole(self._folder / key, packed.getvalue())
            room = self._most_bytes
            for path in sorted(self._folder.iterdir(), key=os.path.getmtime, reverse=True):
                if (room := room - path.stat().st_size) < 0:
                    path.unlink()


@dataclass
class _Program:
    text: list[bytes | None]
    kernels: list[bytes] = field(default_factory=list)
    #: Its products and its kernels' lowered names, where they came from the shelf.
    recalled: dict[str, bytes] = field(default_factory=dict)


class KernelCache:
    """TensorRT calls its own copy of NVRTC through exported variables. Raises ValueError where it has none."""

    def __init__(self, library: ctypes.CDLL, build: str, shelf: Shelf) -> None:
        """`build` tells the compiler from any other."""
        self._build, self._shelf = build, shelf
        self._programs: dict[int, _Program] = {}
        prototypes = {name: ctypes.CFUNCTYPE(c_int, *arguments) for name, arguments in _ARGUMENTS.items()}
        self._variables = {
            name: c_void_p.in_dll(library, f"_ZN5pwgen{len(name) + 5}nvrtc{name}E") for name in prototypes
        }
        for variable in self._variables.values():
            _unseal(variable)
        self._real = {name: prototypes[name](variable.value or 0) for name, variable in self._variables.items()}
        ours: dict[str, Callable[..., int]] = {
            "CreateProgram": self._create,
            "AddNameExpression": self._add_kernel,
            "CompileProgram": self._compile,
            "GetLoweredName": self._give_name,
            "DestroyProgram": self._destroy,
            **{f"Get{product}Size": partial(self._give_size, product) for product in _PRODUCTS},
            **{f"Get{product}": partial(self._give, product) for product in _PRODUCTS},
        }
        self._stand_ins = {name: prototypes[name](function) for name, function in ours.items()}

    @contextmanager
    def taken(self) -> Iterator[None]:
        """Only around calls on this thread: another one would wait for the GIL, which Paddle may hold."""
        self._point_to(self._stand_ins)
        try:
            yield
        finally:
            self._point_to(self._real)
            self._programs.clear()

    def _point_to(self, functions: dict[str, Any]) -> None:
        for name, variable in self._variables.items():
            variable.value = ctypes.cast(functions[name], c_void_p).value

    def _create(self, handle: Any, source: bytes, name: bytes | None, count: int, headers: Any, names: Any) -> int:
        if (status := self._real["CreateProgram"](handle, source, name, count, headers, names)) == 0:
            self._programs[handle[0]] = _Program([source, name, *headers[:count], *names[:count]])
        return status

    def _add_kernel(self, handle: int, kernel: bytes) -> int:
        if handle in self._programs:
            self._programs[handle].kernels.append(kernel)
        return self._real["AddNameExpression"](handle, kernel)

    def _compile(self, handle: int, count: int, options: Any) -> int:
        if (program := self._programs.get(handle)) is None:
            return self._real["CompileProgram"](handle, count, options)
        asked = self._build, os.environ.get("NVRTC_APPEND_FLAGS"), program.text, program.kernels, options[:count]
        key = hashlib.sha256(repr(asked).encode()).hexdigest()
        recalled = self._shelf.recall(key) or {}
        if recalled.keys() == {*_PRODUCTS, *(kernel.hex() for kernel in program.kernels)}:
            program.recalled = recalled
            return 0
        if (status := self._real["CompileProgram"](handle, count, options)) == 0:
            with suppress(LookupError):
                self._shelf.keep(key, dict(self._made_of(handle, program)))
        return status

    def _made_of(self, handle: int, program: _Program) -> Iterator[tuple[str, bytes]]:
        def ask(function: str, *arguments: Any) -> None:
            if self._real[function](handle, *arguments):
                raise LookupError(function)

        size, lowered = c_size_t(), c_char_p()
        for product in _PRODUCTS:
            ask(f"Get{product}Size", size)
            content = ctypes.create_string_buffer(size.value)
            if size.value:
                ask(f"Get{product}", content)
            yield product, content.raw
        for kernel in program.kernels:
            ask("GetLoweredName", kernel, lowered)
            yield kernel.hex(), lowered.value or b""

    def _recalled(self, handle: int, part: str) -> bytes | None:
        return self._programs[handle].recalled.get(part) if handle in self._programs else None

    def _give_size(self, product: str, handle: int, size: Any) -> int:
        if (content := self._recalled(handle, product)) is None:
            return self._real[f"Get{product}Size"](handle, size)
        size[0] = len(content)
        return 0

    def _give(self, product: str, handle: int, room: int) -> int:
        if (content := self._recalled(handle, product)) is None:
            return self._real[f"Get{product}"](handle, room)
        ctypes.memmove(room, content, len(content))
        return 0

    def _give_name(self, handle: int, kernel: bytes, lowered: Any) -> int:
        if (name := self._recalled(handle, kernel.hex())) is None:
            return self._real["GetLoweredName"](handle, kernel, lowered)
        lowered[0] = name  # It stays valid for as long as the program, as NVRTC's does.
        return 0

    def _destroy(self, handle: Any) -> int:
        self._programs.pop(handle[0], None)
        return self._real["DestroyProgram"](handle)


def _unseal(variable: c_void_p) -> None:
    """The loader has made it read-only."""
    page = ctypes.addressof(variable) // mmap.PAGESIZE * mmap.PAGESIZE
    if ctypes.CDLL(None).mprotect(c_void_p(page), c_size_t(mmap.PAGESIZE), mmap.PROT_READ | mmap.PROT_WRITE):
        raise ValueError("the system keeps TensorRT's variables read-only")
