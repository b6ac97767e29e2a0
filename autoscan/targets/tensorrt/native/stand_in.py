"""Fixed answers to the three questions that Paddle's TensorRT passes ask of the machine.

They ask for TensorRT's version, for its plugins and for the GPU's compute capability. CPU workers
answer with the version that Paddle was compiled against, no plugins, and 8.0. Nothing is computed,
and those workers never load a real TensorRT for Paddle. Each answer is a function that returns a
constant, in a shared library that is assembled in memory, so that no compiler is needed.
"""

from __future__ import annotations

import ctypes
import os
import platform
import struct
from collections.abc import Mapping
from pathlib import Path

from autoscan.paddle import wheel

DESCRIPTION = "tensorrt-plan used a stand-in: TensorRT {version} as compiled, no plugins, compute capability 8.0."
_GPU_ANSWERS = {
    "_ZN3phi8backends3gpu18GetCurrentDeviceIdEv": 0,
    "_ZN3phi8backends3gpu23GetGPUComputeCapabilityEi": 80,
}
#: A C++ object whose every virtual method answers null: a plugin registry with nothing in it.
_NOTHING = ctypes.CFUNCTYPE(ctypes.c_void_p)(lambda: None)
_METHODS = (ctypes.c_void_p * 32)(*[ctypes.cast(_NOTHING, ctypes.c_void_p)] * 32)
_REGISTRY = ctypes.c_void_p(ctypes.addressof(_METHODS))


def install(links: Path) -> None:
    """Call before Paddle is imported. `links` is the first folder on the library search path."""
    if platform.machine() != "x86_64":
        return
    ctypes.CDLL(_library(_GPU_ANSWERS), ctypes.RTLD_GLOBAL)
    if compiled := wheel.trt_compiled():
        major, minor, patch = map(int, compiled.split("."))
        answers = {
            "getInferLibVersion": major * 1000 + minor * 100 + patch,
            "getPluginRegistry": ctypes.addressof(_REGISTRY),
        }
        (links / "libnvinfer.so").unlink(missing_ok=True)
        (links / "libnvinfer.so").symlink_to(_library(answers))


def _library(answers: Mapping[str, int]) -> str:
    """The path of an x86-64 ELF library in which each named function returns its number."""
    count = len(answers) + 1  # The symbol table starts with an empty entry.
    dynamic_at = 64 + 3 * 56
    hash_at = dynamic_at + 6 * 16
    hashes = struct.pack(f"<{3 + count}I", 1, count, count - 1, 0, *range(count - 1))
    hashes += bytes(-len(hashes) % 8)
    symbols_at = hash_at + len(hashes)
    code_at = symbols_at + 24 * count
    symbols, code, names = bytes(24), b"", b"\0"
    for name, answer in answers.items():
        symbols += struct.pack("<IBBHQQ", len(names), 0x12, 0, 1, code_at + len(code), 11)
        code += b"\x48\xb8" + struct.pack("<Q", answer) + b"\xc3"  # mov rax, answer; ret
        names += name.encode() + b"\0"
    names_at = code_at + len(code)
    size = names_at + len(names)
    header = (
        b"\x7fELF\x02\x01\x01" + bytes(9) + struct.pack("<HHIQQQIHHHHHH", 3, 62, 1, 0, 64, 0, 0, 64, 56, 3, 0, 0, 0)
    )
    segments = b"".join(
        struct.pack("<IIQQQQQQ", kind, flags, at, at, at, length, length, alignment)
        # PT_LOAD, PT_DYNAMIC and PT_GNU_STACK.
        for kind, flags, at, length, alignment in (
            (1, 7, 0, size, 4096),
            (2, 6, dynamic_at, 96, 8),
            (0x6474E551, 6, 0, 0, 16),
        )
    )
    # DT_HASH, DT_STRTAB, DT_SYMTAB, DT_STRSZ, DT_SYMENT and the end.
    dynamic = struct.pack("<12Q", 4, hash_at, 5, names_at, 6, symbols_at, 10, len(names), 11, 24, 0, 0)
    descriptor = os.memfd_create("autoscan-stand-in")
    os.write(descriptor, header + segments + dynamic + hashes + symbols + code + names)
    return f"/proc/self/fd/{descriptor}"
